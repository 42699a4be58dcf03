//! A log entry as a reader is shown it: what changed, and who is known to have changed it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::attribution::{AuditedWrite, MAX_WRITES_IN_GAP};
use crate::model::diff::{FieldChange, diff};
use crate::model::{
    Action, Body, Gap, History, Key, Kind, Logged, OpenFinding, Origin, Read, Recommended, Seq, Severity, Thinned,
    Time, User, Version,
};
use crate::rules::findings::Finding;

#[derive(Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    pub seq: Seq,
    /// When vpa-index recorded it. It never falls, even if the clock does.
    pub time: Time,
    pub r#type: EventType,
    /// A gap has no name, and no namespace if it touches all.
    #[serde(flatten)]
    pub key: Key,
    pub uid: String,
    pub resource_version: String,
    /// A difference that a list showed, which may stand for several changes.
    pub inferred: bool,
    /// The object was already there when its kind was first listed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub initial: bool,
    /// It was replayed after a break in the watch, so it happened before `time`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub caught_up: bool,
    /// With `caughtUp`, when it happened according to `managedFields`, to the second.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object_time: Option<Time>,
    /// It stands for an hour of recommendations.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// The field manager: a name that the client chose, not an identity. Null unless certain.
    pub manager: Option<String>,
    /// Who made it, as the API server knows them. Null unless that is known.
    pub user: Option<User>,
    pub changes: Vec<FieldChange>,
    /// What it was, for people, where `changes` is empty. Of a finding, its message.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    /// Of a finding: from this event on, or the last that it had.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub severity: Option<Severity>,
    /// The whole finding at this event. With `Deleted`, as it was last logged.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub finding: Option<Box<Finding>>,
    /// With `Added`, what is kept of the object. With a pod's `Deleted`, its last state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
    /// With `Gap`, the first 1,000 audited writes that fell inside it, oldest first.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub writes: Vec<AuditedWrite>,
    /// How many more there are.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub more_writes: Option<usize>,
    /// With `Identified`, the earlier event with its `user`, or the gap with its one new write.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(no_recursion)]
    pub about: Option<Box<Event>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum EventType {
    Added,
    #[default]
    Modified,
    Deleted,
    Gap,
    /// More has become known of who made an earlier event.
    Identified,
}

impl Event {
    /// The event without users, which a [`Reader`](super::reader::Reader) adds.
    pub fn of(history: &dyn History, logged: Logged) -> Read<Self> {
        let (mut event, update) = Self::as_logged(history, logged)?;
        update.map(|update| event.describe(history, update)).transpose()?;
        event.put_in_words();
        Ok(event)
    }

    /// The fields that a new VPA begins with, unless a path has chosen others.
    pub fn initial_spec(&self) -> Vec<FieldChange> {
        let object = self.object.as_ref().filter(|_| self.key.kind.is_vpa() && self.changes.is_empty());
        let spec = object.and_then(|object| object.get("spec"));
        spec.map(|spec| diff(&Value::Null, &serde_json::json!({"spec": spec}))).unwrap_or_default()
    }

    /// The event with no more than the entry itself says. An update of a recommendation says only its numbers, which
    /// are returned beside the event.
    pub fn as_logged(history: &dyn History, Logged { seq, key, entry }: Logged) -> Read<(Self, Option<Recommended>)> {
        let mut update = None;
        let mut event = Self {
            seq,
            time: entry.time,
            key,
            inferred: entry.origin == Origin::Inferred,
            initial: entry.origin == Origin::FirstList,
            caught_up: entry.caught_up().is_some(),
            object_time: entry.caught_up().flatten(),
            approximate: matches!(entry.action, Action::Thinned(_)),
            manager: entry.manager.map(String::from),
            ..Self::default()
        };
        match entry.action {
            Action::Added(version) => {
                (event.r#type, event.object) = (EventType::Added, Some(version.document()));
                event.note_finding(&version);
                (event.uid, event.resource_version) =
                    (version.object.meta.uid.into(), version.object.meta.resource_version.into());
            }
            Action::Modified { version, changes } => {
                event.changes = serde_json::from_slice(&changes).unwrap_or_default();
                event.note_finding(&version);
                (event.uid, event.resource_version) =
                    (version.object.meta.uid.into(), version.object.meta.resource_version.into());
            }
            Action::Deleted { uid, resource_version } => {
                (event.r#type, event.uid, event.resource_version) =
                    (EventType::Deleted, uid.into(), resource_version.into());
                if [Kind::POD, Kind::FINDING].contains(&event.key.kind)
                    && let Some(last) = history.version_before(&event.key, seq)?
                {
                    event.object = (event.key.kind == Kind::POD).then(|| last.document());
                    event.note_finding(&last);
                }
            }
            Action::Gap(gap) => (event.r#type, event.gap) = (EventType::Gap, Some(gap)),
            Action::Recommended(last) | Action::Thinned(Thinned { last, .. }) => {
                event.resource_version = last.resource_version.to_string();
                update = Some(last);
            }
            Action::Identity(identity) => (event.r#type, event.user) = (EventType::Identified, identity.user()),
        }
        if update.is_none() {
            event.doubt_manager();
        }
        Ok((event, update))
    }

    /// Gives the event a message if it has no changes to show.
    pub fn put_in_words(&mut self) {
        if self.changes.is_empty() && self.key.kind != Kind::FINDING {
            self.message = Some(self.in_words());
        }
    }

    /// The document of its object just before it.
    pub fn document_before(&self, history: &dyn History) -> Read<Option<Value>> {
        Ok(history.version_before(&self.key, self.seq)?.map(|version| version.document()))
    }

    /// Lists the first of a gap's writes, and counts the others.
    pub fn with_writes(self, mut writes: Vec<AuditedWrite>) -> Self {
        let more_writes = writes.len().checked_sub(MAX_WRITES_IN_GAP).filter(|more| *more > 0);
        writes.truncate(MAX_WRITES_IN_GAP);
        Self { writes, more_writes, ..self }
    }

    fn note_finding(&mut self, version: &Version) {
        if let Body::Finding(OpenFinding { summary, details, .. }) = &version.object.body {
            (self.severity, self.message) = summary.clone().unzip();
            self.finding = details.as_ref().and_then(|details| serde_json::from_str(&details.json).ok());
        }
    }

    /// Whether the event is of a finding that has this severity, or had it just before.
    pub fn is_of_severity(&self, severity: Severity) -> bool {
        let was = |change: &FieldChange| change.path == "/severity" && change.from == severity.to_string();
        self.severity.is_some_and(|own| own == severity || self.changes.iter().any(was))
    }

    fn in_words(&self) -> String {
        let words = match self.r#type {
            _ if let Some(gap) = &self.gap => return gap.describe(&self.key.kind),
            EventType::Identified => return format!("says who made event {}", self.key.name),
            EventType::Added if self.initial => "was there when its kind was first listed",
            EventType::Added => "created",
            EventType::Deleted => "deleted",
            _ if self.key.kind.is_vpa() => "only its managedFields or its last-applied annotation changed",
            _ => "only fields that are not kept changed, such as an annotation or a part of its status",
        };
        words.to_owned()
    }

    /// Leaves only the changes under a JSON Pointer. Returns whether the event touches it.
    /// `last` gives the document of what a deletion removed.
    pub fn narrow_to(&mut self, path: &str, last: impl FnOnce(&Self) -> Read<Option<Value>>) -> Read<bool> {
        let below = |outer: &str, inner: &str| {
            inner.strip_prefix(outer).filter(|it| it.is_empty() || it.starts_with('/')).map(str::to_owned)
        };
        let has_it = |object: &Value| object.pointer(path).is_some_and(|value| !value.is_null());
        if self.r#type == EventType::Added {
            let Some(object) = self.object.as_ref().filter(|object| has_it(object)) else { return Ok(false) };
            self.changes = diff(&Value::Null, object);
        }
        // Only the generation shows an edit to a field that is not kept, such as an image.
        let is_generation_enough = path == "/spec"
            && !self.key.kind.is_vpa()
            && !self.changes.iter().any(|change| below(path, &change.path).is_some());
        self.changes.retain(|change| {
            let differs_there = |rest: String| change.from.pointer(&rest) != change.to.pointer(&rest);
            below(path, &change.path).is_some()
                || below(&change.path, path).is_some_and(differs_there)
                || is_generation_enough && change.path == "/metadata/generation"
        });
        Ok(match self.r#type {
            EventType::Deleted => last(self)?.as_ref().is_some_and(has_it),
            EventType::Added | EventType::Gap => true,
            EventType::Modified | EventType::Identified => !self.changes.is_empty(),
        })
    }

    /// An update is logged as its numbers alone, so what it changed is worked out here.
    fn describe(&mut self, history: &dyn History, update: Recommended) -> Read<()> {
        if let Some(mut version) = history.version_before(&self.key, self.seq)? {
            let before = version.document();
            version.advance(update);
            self.changes = diff(&before, &version.document());
            self.uid = version.object.meta.uid.into();
        }
        self.doubt_manager();
        Ok(())
    }

    /// Drops a manager that is not certain. Where a list shows one changed field, that field's owner wrote it last.
    /// Where it shows more, someone else may have removed or set some.
    pub fn doubt_manager(&mut self) {
        if self.approximate || self.inferred && self.changes.len() != 1 {
            self.manager = None;
        }
    }
}
