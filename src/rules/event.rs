//! A log entry as a reader is shown it: what changed, and who is known to have changed it.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::{History, Read};
use crate::model::diff::{FieldChange, diff};
use crate::model::{Action, Gap, Key, Kind, Logged, Origin, Recommended, Seq, Time};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Event {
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
    pub changes: Vec<FieldChange>,
    /// With `Added`, what is kept of the object. With a pod's `Deleted`, its last state.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub object: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gap: Option<Gap>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum EventType {
    Added,
    Modified,
    Deleted,
    Gap,
}

impl Event {
    pub fn of(history: &dyn History, Logged { seq, key, entry }: Logged) -> Read<Self> {
        let mut event = Self {
            seq,
            time: entry.time,
            r#type: EventType::Modified,
            key,
            uid: String::new(),
            resource_version: String::new(),
            inferred: entry.origin == Origin::Inferred,
            initial: entry.origin == Origin::FirstList,
            caught_up: entry.origin == Origin::CaughtUp,
            object_time: entry.object_time.filter(|_| entry.origin == Origin::CaughtUp),
            approximate: matches!(entry.action, Action::Thinned(_)),
            manager: entry.manager,
            changes: Vec::new(),
            object: None,
            gap: None,
        };
        match entry.action {
            Action::Added(version) => {
                (event.r#type, event.object) = (EventType::Added, Some(version.document()));
                (event.uid, event.resource_version) = (version.object.meta.uid, version.object.meta.resource_version);
            }
            Action::Modified { version, changes } => {
                event.changes = serde_json::from_slice(&changes).unwrap_or_default();
                (event.uid, event.resource_version) = (version.object.meta.uid, version.object.meta.resource_version);
            }
            Action::Deleted { uid, resource_version } => {
                (event.r#type, event.uid, event.resource_version) = (EventType::Deleted, uid, resource_version);
                if event.key.kind == Kind::POD {
                    event.object = history.version_before(&event.key, seq)?.map(|last| last.document());
                }
            }
            Action::Gap(gap) => (event.r#type, event.gap) = (EventType::Gap, Some(gap)),
            Action::Recommended(update) => event.describe(history, update)?,
            Action::Thinned(hour) => event.describe(history, hour.last)?,
        }
        // Of one field, its owner wrote it last. Of more, someone else may have removed or set some.
        if event.approximate || event.inferred && event.changes.len() != 1 {
            event.manager = None;
        }
        Ok(event)
    }

    /// An update is logged as its numbers alone, so what it changed is worked out here.
    fn describe(&mut self, history: &dyn History, update: Recommended) -> Read<()> {
        self.resource_version.clone_from(&update.resource_version);
        if let Some(mut version) = history.version_before(&self.key, self.seq)? {
            let before = version.document();
            version.advance(update);
            self.changes = diff(&before, &version.document());
            self.uid = version.object.meta.uid;
        }
        Ok(())
    }
}
