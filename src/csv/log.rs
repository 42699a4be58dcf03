//! Events and timeline items as rows.

use super::cells::{by_cluster, in_cluster, optional, table, text, value};
use crate::model::diff::FieldChange;
use crate::model::{Key, Seq, Time, User};
use crate::rules::history::event::Event;
use crate::rules::history::timeline::{Item, ItemType};

const OF_EVERY_ROW: [&str; 12] =
    ["seq", "time", "type", "group", "kind", "namespace", "name", "user", "groups", "impersonatedBy", "via", "certain"];
const OF_EVENTS: [&str; 8] = ["manager", "path", "item", "from", "to", "severity", "message", "seen"];

fn headings(further: &[&str]) -> Vec<String> {
    OF_EVERY_ROW.iter().chain(further).map(ToString::to_string).collect()
}

fn row(seq: Seq, time: Time, r#type: &str, key: &Key, user: Option<&User>, further: &[String]) -> Vec<String> {
    let who = user.map(|User { name, groups, impersonated_by, via, certain }| {
        [
            name.clone(),
            groups.join(", "),
            impersonated_by.clone().unwrap_or_default(),
            via.to_string(),
            certain.to_string(),
        ]
    });
    let who = who.unwrap_or_default();
    let texts = [r#type, &key.kind.group, &key.kind.name, &key.namespace, &key.name]
        .into_iter()
        .chain(who.iter().map(String::as_str));
    [seq.to_string(), time.to_string()].into_iter().chain(texts.map(text)).chain(further.iter().cloned()).collect()
}

/// A row for each changed field, each write in a gap, and each event that has neither.
pub fn events(events: &[Event], is_several: bool) -> anyhow::Result<String> {
    table([by_cluster(is_several, headings(&OF_EVENTS))].into_iter().chain(events.iter().flat_map(event_rows)))
}

/// One more event's rows, without headings.
pub fn further_event(event: &Event) -> anyhow::Result<String> {
    table(event_rows(event))
}

/// The first of these ways that applies.
fn how_seen(ways: &[(bool, &'static str)]) -> &'static str {
    ways.iter().find(|(applies, _)| *applies).map_or("live", |(_, how)| how)
}

fn event_rows(record: &Event) -> Vec<Vec<String>> {
    let event = record.about.as_deref().unwrap_or(record);
    let seen = [
        (event.initial, "initial"),
        (event.inferred, "inferred"),
        (event.caught_up, "caughtUp"),
        (event.approximate, "approximate"),
    ];
    let seen = how_seen(&seen);
    let of_change = |change: Option<&FieldChange>| {
        let field = change.map(|it| [text(&it.path), optional(it.item.as_deref()), value(&it.from), value(&it.to)]);
        let rest = [
            event.severity.map(|it| it.to_string()).unwrap_or_default(),
            optional(event.message.as_deref()),
            seen.to_owned(),
        ];
        let further = [&[optional(event.manager.as_deref())][..], &field.unwrap_or_default(), &rest].concat();
        row(event.seq, event.time, &format!("{:?}", event.r#type), &event.key, event.user.as_ref(), &further)
    };
    let created = event.initial_spec();
    let mut rows = Vec::from_iter(event.changes.iter().chain(&created).map(|change| of_change(Some(change))));
    if rows.is_empty() {
        rows.push(of_change(None));
    }
    rows.extend(event.writes.iter().map(|write| {
        let mut further = vec![String::new(); OF_EVENTS.len() - 2];
        further.extend([write.verb.to_string(), "inGap".to_owned()]);
        row(event.seq, write.time, "Write", &write.key, Some(&write.user), &further)
    }));
    rows.into_iter().map(|row| in_cluster(record.cluster_name.as_deref(), row)).collect()
}

pub fn timeline(items: &[Item]) -> anyhow::Result<String> {
    let rows = items.iter().map(|item| {
        let seen =
            [(item.inferred, "inferred"), (item.caught_up, "caughtUp"), (item.r#type == ItemType::Write, "inGap")];
        let object_time = item.object_time.map(|time| time.to_string()).unwrap_or_default();
        let (reason, cause) =
            item.cause.iter().flatten().map(|it| (it.reason.as_str(), it.message.as_str())).next().unzip();
        let further = [text(&item.message), how_seen(&seen).to_owned(), object_time, optional(reason), optional(cause)];
        row(item.seq, item.time, &item.r#type.to_string(), &item.object, item.user.as_ref(), &further)
    });
    table([headings(&["message", "seen", "objectTime", "causeReason", "cause"])].into_iter().chain(rows))
}
