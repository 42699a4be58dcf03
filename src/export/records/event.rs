//! An event as a row of `log`, and back.
//!
//! A recommendation's update travels as its numbers alone, as it is stored. Working out what it changed
//! would cost more than taking it in did, so a reader does that, from the row before.

use std::borrow::Cow;

use serde::de::value::StrDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::columns::{VERSION, json, millis, number};
use crate::model::diff::FieldChange;
use crate::model::{
    Class, Gap, History, Key, Kind, Logged, MissedWrite, Read, Recommendation, Seq, Severity, Time, User, Verb,
};
use crate::rules::findings::Finding;
use crate::rules::history::attribution::AuditedWrite;
use crate::rules::history::event::{Event, EventType};

/// In `precedence`, each outweighs those after it. Below them, an earlier time counts for more.
const WATCHED: u64 = 1 << 62;
const EXACT: u64 = 1 << 61;
const IDENTIFIED: u64 = 1 << 60;
const LATEST_TIME: u64 = (1 << 48) - 1;

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowType {
    Added,
    Modified,
    Deleted,
    Gap,
    /// An audited write inside a gap, whose number and time it has.
    Write,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Seen {
    Live,
    CaughtUp,
    Inferred,
    Initial,
}

#[derive(Serialize, Deserialize)]
pub struct LogRow {
    version: u8,
    /// The cluster is only read here. When a row is written, its [`Sender`](super::Sender) gives that column.
    #[serde(skip_serializing)]
    pub cluster: String,
    #[serde(deserialize_with = "number")]
    pub seq: Seq,
    #[serde(with = "millis")]
    pub time_ms: Time,
    pub class: Class,
    pub r#type: RowType,
    api_group: Cow<'static, str>,
    kind: Cow<'static, str>,
    namespace: String,
    name: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub uid: String,
    resource_version: String,
    seen: Seen,
    #[serde(skip_serializing_if = "String::is_empty")]
    manager: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    user: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    impersonated_by: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    severity: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    message: String,
    #[serde(with = "json", skip_serializing_if = "Vec::is_empty")]
    changes: Vec<FieldChange>,
    /// The object as it was added, or as it last was.
    #[serde(with = "json", skip_serializing_if = "Option::is_none")]
    object: Option<Value>,
    /// A VPA's recommendation after the event.
    #[serde(with = "json", skip_serializing_if = "Option::is_none")]
    recommendation: Option<Recommendation>,
    #[serde(with = "json", skip_serializing_if = "Details::is_empty")]
    details: Details,
    #[serde(skip_deserializing)]
    occurrence: String,
    #[serde(skip_deserializing)]
    precedence: u64,
    #[serde(flatten, skip_deserializing)]
    base: Option<Base>,
}

/// The version of its object from which an inferred edit starts, and when the store logged that.
#[derive(Serialize)]
struct Base {
    base_version: u64,
    #[serde(with = "millis")]
    base_ms: Time,
}

#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Details {
    #[serde(skip_serializing_if = "Option::is_none")]
    user: Option<User>,
    #[serde(skip_serializing_if = "Option::is_none")]
    gap: Option<Gap>,
    /// The event's `objectTime` or, for a write, when that was made.
    #[serde(skip_serializing_if = "Option::is_none")]
    object_time: Option<Time>,
    #[serde(skip_serializing_if = "Option::is_none")]
    verb: Option<Verb>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    approximate: bool,
    /// The fields of a VPA's status, where they say more than `recommendation`.
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    finding: Option<Box<Finding>>,
}

impl Details {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

fn earliest_first(time: Time) -> u64 {
    LATEST_TIME.saturating_sub(time.0.cast_unsigned())
}

/// Tells an event from its object's others by what the cluster says of it, where that is enough. The store's own
/// records go by number and time, which a restored copy shares.
fn occurrence(event: &Event) -> String {
    match event.r#type {
        EventType::Added | EventType::Deleted if !event.uid.is_empty() => format!("{:?}", event.r#type),
        EventType::Modified if !event.resource_version.is_empty() => event.resource_version.clone(),
        // What a pod's deletion showed of it had no version of its own.
        EventType::Modified if !event.uid.is_empty() && event.key.kind == Kind::POD => "Last".into(),
        _ => format!("{}@{}", event.seq, event.time.0),
    }
}

impl Base {
    fn of(history: &dyn History, class: Class, event: &Event) -> Read<Option<Self>> {
        let is_edit = event.r#type == EventType::Modified && class != Class::Recommendations;
        if !is_edit || !event.inferred || event.resource_version.parse::<u64>().is_err() {
            return Ok(None);
        }
        let Some((seq, before)) = history.object_before(&event.key, event.seq)? else { return Ok(None) };
        let (base_version, base_ms) = (before.meta.resource_version.parse().unwrap_or(0), history.time_at(seq)?);
        Ok((base_version > 0).then_some(Self { base_version, base_ms }))
    }
}

impl LogRow {
    /// The row of a log entry, without a user.
    pub fn of(history: &dyn History, class: Class, logged: Logged) -> Read<Self> {
        let of_version = logged.entry.action.version().filter(|_| logged.key.kind.is_vpa());
        let of_version = of_version.map(|version| version.recommendation.clone());
        let (mut event, update) = Event::as_logged(history, logged)?;
        if update.is_none() {
            event.put_in_words();
        }
        if event.r#type == EventType::Deleted && event.object.is_none() {
            event.object = event.document_before(history)?;
        }
        let base = Base::of(history, class, &event)?;
        let mut row = Self::of_event(class, event);
        if let Some(Base { base_version, .. }) = &base {
            // An inferred edit may sum up more than the watched edit of its version, so the view `inferred_edits`
            // compares them.
            row.occurrence = format!("{} since {base_version}", row.occurrence);
        }
        row.base = base;
        row.recommendation = update.map(|it| it.recommendation).or(of_version);
        row.details.status = row.recommendation.as_mut().and_then(|it| it.verbatim.take());
        Ok(row)
    }

    fn of_event(class: Class, event: Event) -> Self {
        let seen =
            [(event.initial, Seen::Initial), (event.inferred, Seen::Inferred), (event.caught_up, Seen::CaughtUp)];
        let rank = [(!event.initial && !event.inferred, WATCHED), (!event.approximate, EXACT)];
        let (occurrence, Key { kind, namespace, name }) = (occurrence(&event), event.key);
        Self {
            version: VERSION,
            cluster: String::new(),
            seq: event.seq,
            time_ms: event.time,
            class,
            r#type: match event.r#type {
                EventType::Added => RowType::Added,
                EventType::Modified | EventType::Identified => RowType::Modified,
                EventType::Deleted => RowType::Deleted,
                EventType::Gap => RowType::Gap,
            },
            api_group: kind.group,
            kind: kind.name,
            namespace: namespace.into(),
            name: name.into(),
            uid: event.uid,
            resource_version: event.resource_version,
            seen: seen.into_iter().find_map(|(applies, seen)| applies.then_some(seen)).unwrap_or(Seen::Live),
            manager: event.manager.unwrap_or_default(),
            user: String::new(),
            impersonated_by: String::new(),
            severity: event.severity.map(|it| it.to_string()).unwrap_or_default(),
            message: event.message.unwrap_or_default(),
            changes: event.changes,
            object: event.object,
            recommendation: None,
            details: Details {
                gap: event.gap,
                finding: event.finding,
                object_time: event.object_time,
                approximate: event.approximate,
                ..Details::default()
            },
            occurrence,
            precedence: rank.iter().filter(|it| it.0).map(|it| it.1).sum::<u64>() + earliest_first(event.time),
            base: None,
        }
    }

    /// `gap` is the number and the time of the gap that it fell inside.
    pub fn of_write((seq, time): (Seq, Time), write: MissedWrite) -> Self {
        // Of the writes that were answered with one version, only the first changed anything.
        let occurrence = format!("Write {}", write.version.clone().unwrap_or_else(|| format!("#{}", write.claim)));
        let AuditedWrite { time: made, verb, key, user } = write.into();
        let mut row = Self::of_event(Class::Changes, Event { seq, time, key, ..Event::default() }).by(Some(user));
        (row.details.object_time, row.details.verb) = (Some(made), Some(verb));
        Self { r#type: RowType::Write, occurrence, precedence: earliest_first(made), ..row }
    }

    /// Sets the row apart from so many earlier events of its object that have the same UID, type and version.
    pub fn repeating(self, earlier: usize) -> Self {
        if earlier == 0 { self } else { Self { occurrence: format!("{} again {earlier}", self.occurrence), ..self } }
    }

    /// The row with what is known of its author now. All such rows rank alike, so the last to arrive stands.
    pub fn by(self, user: Option<User>) -> Self {
        Self {
            user: user.as_ref().map(|it| it.name.clone()).unwrap_or_default(),
            impersonated_by: user.as_ref().and_then(|it| it.impersonated_by.clone()).unwrap_or_default(),
            precedence: self.precedence | IDENTIFIED | LATEST_TIME,
            details: Details { user, ..self.details },
            ..self
        }
    }

    pub fn key(&self) -> Key {
        Kind { group: self.api_group.clone(), name: self.kind.clone() }.key(&self.namespace, &self.name)
    }

    pub fn is_inferred(&self) -> bool {
        self.seen == Seen::Inferred
    }

    pub fn is_update(&self) -> bool {
        self.class == Class::Recommendations && self.r#type == RowType::Modified
    }

    pub fn gap(&self) -> Option<&Gap> {
        self.details.gap.as_ref()
    }

    pub fn recommendation(&self) -> Option<Recommendation> {
        Some(Recommendation { verbatim: self.details.status.clone(), ..self.recommendation.clone()? })
    }

    pub fn write(&self) -> Option<AuditedWrite> {
        let Details { user, object_time, verb, .. } = &self.details;
        Some(AuditedWrite { time: (*object_time)?, verb: (*verb)?, key: self.key(), user: user.clone()? })
    }

    /// Also returns the document of what a deletion removed.
    pub fn into_event(self) -> (Event, Option<Value>) {
        let (key, some) = (self.key(), |text: String| Some(text).filter(|it| !it.is_empty()));
        let (object, last) = match self.r#type {
            RowType::Deleted => (self.object.clone().filter(|_| key.kind == Kind::POD), self.object),
            _ => (self.object, None),
        };
        let event = Event {
            seq: self.seq,
            time: self.time_ms,
            r#type: match self.r#type {
                RowType::Added => EventType::Added,
                RowType::Modified | RowType::Write => EventType::Modified,
                RowType::Deleted => EventType::Deleted,
                RowType::Gap => EventType::Gap,
            },
            key,
            uid: self.uid,
            resource_version: self.resource_version,
            inferred: self.seen == Seen::Inferred,
            initial: self.seen == Seen::Initial,
            caught_up: self.seen == Seen::CaughtUp,
            object_time: self.details.object_time,
            approximate: self.details.approximate,
            manager: some(self.manager),
            user: self.details.user,
            changes: self.changes,
            message: some(self.message),
            severity: Severity::deserialize(StrDeserializer::<serde::de::value::Error>::new(&self.severity)).ok(),
            object,
            gap: self.details.gap,
            finding: self.details.finding,
            ..Event::default()
        };
        (event, last)
    }
}
