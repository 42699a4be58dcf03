//! Events, which read like `git log -p`.

use serde_json::Value;

use super::table::wrap;
use super::terminal::{self, BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::model::diff::FieldChange;
use crate::model::{Kind, User, reference};
use crate::rules::history::attribution::AuditedWrite;
use crate::rules::history::event::{Event, EventType};

pub fn describe(event: &Event, names_object: bool) -> String {
    if let Some(about) = &event.about {
        let preface = paint(DIM, format_args!("event {}  more is known of event {}:", event.seq, about.seq));
        return format!("{preface}\n{}", describe(about, names_object));
    }
    let what = match (event.r#type, event.key.kind == Kind::FINDING) {
        (EventType::Added, true) => "Found".to_owned(),
        (EventType::Modified, true) => "Changed".to_owned(),
        (EventType::Deleted, true) => "Cleared".to_owned(),
        _ if event.initial => "First seen".to_owned(),
        (other, _) => format!("{other:?}"),
    };
    let mut heading =
        vec![paint(YELLOW, format_args!("event {}", event.seq)), event.time.in_seconds(), paint(BOLD, what)];
    heading.splice(0..0, event.cluster_name.as_ref().map(|cluster| paint(BOLD, cluster)));
    if names_object && event.r#type != EventType::Gap {
        heading.push(if event.key.kind == Kind::FINDING { event.key.name.to_string() } else { reference(&event.key) });
        heading.extend((!event.key.namespace.is_empty()).then(|| format!("in {}", event.key.namespace)));
    }
    heading.extend(event.user.as_ref().map(|it| format!("by {}", paint(BOLD, user(it)))));
    heading.extend(event.manager.as_ref().map(|manager| format!("(field manager {manager})")));
    heading.extend(event.inferred.then(|| "(inferred from a list)".to_owned()));
    heading.extend(event.caught_up.then(|| match event.object_time {
        Some(time) => format!("(caught up on; made at {})", time.in_seconds()),
        None => "(caught up on)".to_owned(),
    }));
    heading.extend(event.approximate.then(|| "(the last of its hour)".to_owned()));

    let mut lines = vec![heading.join("  ")];
    if let Some(gap) = &event.gap {
        lines.push(format!("  {:?}: {}.", gap.reason, gap.extent(&event.key.kind)));
    }
    for AuditedWrite { time, verb, key, user: by } in &event.writes {
        let object = if key.name.is_empty() { format!("{}s", key.kind.name) } else { reference(key) };
        let place =
            if names_object && !key.namespace.is_empty() { format!(" in {}", key.namespace) } else { String::new() };
        lines.push(format!("  {}  {verb} {object}{place}  by {}", time.in_seconds(), user(by)));
    }
    lines.extend(
        event.more_writes.map(|more| format!("  and {more} more writes, which `events --kind Identity` lists")),
    );
    if let Some(message) =
        event.message.as_ref().filter(|_| event.r#type == EventType::Modified || event.severity.is_some())
    {
        let severity = event.severity.map(|it| format!("{}: ", terminal::severity(it))).unwrap_or_default();
        lines.push(format!("  {}", wrap(&(severity + message), 2)));
    }
    for FieldChange { path, from, to, item } in event.initial_spec().iter().chain(&event.changes) {
        let item = item.as_ref().map(|item| paint(DIM, format_args!("  # {item}"))).unwrap_or_default();
        let sides = [(RED, '-', from), (GREEN, '+', to)].into_iter().filter(|(.., value)| !value.is_null());
        lines.extend(
            sides.map(|(style, sign, value)| paint(style, format_args!("{sign} {path}: {}", plain(value))) + &item),
        );
    }
    lines.join("\n") + "\n"
}

/// `alice`, `alice as bob`, or with a join by name and time `alice (probably)`.
pub fn user(User { name, impersonated_by, certain, .. }: &User) -> String {
    let caller = impersonated_by.as_ref().map(|caller| format!("{caller} as ")).unwrap_or_default();
    format!("{caller}{name}{}", if *certain { "" } else { " (probably)" })
}

fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
