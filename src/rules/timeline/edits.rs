//! An edit in one line, and what is worth telling of a VPA's target.

use itertools::Itertools;
use serde_json::Value;

use super::{Item, ItemType};
use crate::model::diff::FieldChange;
use crate::model::{Action, Entry, Logged, Object, Origin, ReplicaFailure, abridged, clipped};

/// ` (field manager helm)`, where that is certain.
pub fn author(entry: &Entry) -> String {
    let manager = entry.manager.as_deref().filter(|_| entry.origin.is_watched());
    manager.map(|name| format!(" (field manager {})", clipped(name))).unwrap_or_default()
}

/// What an entry changed under `/spec`, if anything.
pub fn of_spec(entry: &Entry) -> Option<String> {
    let Action::Modified { changes, .. } = &entry.action else { return None };
    let changes: Vec<FieldChange> = serde_json::from_slice(changes).ok()?;
    let is_unkept = changes.iter().any(|change| change.path == "/metadata/generation");
    let described = changes.iter().filter_map(describe).collect_vec();
    let text = match described.is_empty() {
        true => is_unkept.then(|| "edited in a field that is not kept, such as an image".to_owned())?,
        false => abridged(described, "; "),
    };
    Some(text + &author(entry))
}

/// `maxAllowed.memory of cart: 2Gi to 256Mi`.
fn describe(FieldChange { path, from, to, item }: &FieldChange) -> Option<String> {
    let steps = path.strip_prefix("/spec/")?.split('/').collect_vec();
    let is_index = |step: &&str| item.is_some() && step.parse::<usize>().is_ok();
    let field = steps.rsplit(is_index).next()?.join(".").replace("~1", "/").replace("~0", "~");
    let whose = item.as_ref().map(|item| format!(" of {item}")).unwrap_or_default();
    let show = |value: &Value| match value {
        Value::Null => "none".to_owned(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    Some(format!("{field}{whose}: {} to {}", show(from), show(to)))
}

pub fn of_target(before: Option<&Object>, logged: &Logged) -> Vec<Item> {
    let edit = match &logged.entry.action {
        Action::Added(_) if logged.entry.origin == Origin::FirstList => None,
        Action::Added(_) => Some(format!("created{}", author(&logged.entry))),
        Action::Deleted { .. } => Some("deleted".to_owned()),
        _ => of_spec(&logged.entry),
    };
    let after = logged.entry.action.object();
    let [was, is] = [before, after].map(|object| object?.workload()?.failure.as_ref());
    let failure = match is {
        _ if was.map(cause) == is.map(cause) || after.is_none() => None,
        Some(failure) => Some(format!("cannot keep its pods: {}", cause(failure))),
        None => Some("no longer reports ReplicaFailure".to_owned()),
    };
    edit.into_iter().chain(failure).map(|message| Item::of(logged, ItemType::TargetChanged, message)).collect()
}

fn cause(ReplicaFailure { reason, quota }: &ReplicaFailure) -> String {
    let quota = quota.as_ref().map(|quota| format!(", exceeded quota {}", quota.name)).unwrap_or_default();
    format!("ReplicaFailure, {reason}{quota}")
}
