//! An edit in one line, and what is worth telling of a VPA's target.

use itertools::Itertools;
use serde_json::Value;

use super::item::{Item, ItemType};
use crate::model::diff::FieldChange;
use crate::model::{Action, Entry, Logged, Object, Origin, ReplicaFailure, Resource, abridged, clipped};
use crate::rules::history::log::field_changes;

/// ` (field manager helm)`, where that is certain.
pub fn author(entry: &Entry) -> String {
    let manager = entry.manager.as_deref().filter(|_| entry.origin.is_watched());
    manager.map(|name| format!(" (field manager {})", clipped(name))).unwrap_or_default()
}

/// What an entry changed under `/spec`, if anything.
pub fn of_spec(entry: &Entry) -> Option<String> {
    let changes = field_changes(&entry.action);
    let is_unkept = changes.iter().any(|change| change.path == "/metadata/generation");
    let described = changes.iter().filter_map(describe).collect_vec();
    let text = match described.is_empty() {
        true => is_unkept.then(|| "edited in a field that is not kept, such as an image".to_owned())?,
        false => abridged(described, "; "),
    };
    Some(text + &author(entry))
}

/// `created with {hard: {requests.cpu: 2}}`.
pub fn creation(object: &Object, entry: &Entry) -> String {
    let mut spec = object.body.kept().and_then(|kept| Some(kept.document(&object.key.kind).get_mut("spec")?.take()));
    let is_set = |_: &String, value: &mut Value| !matches!(value, Value::Null | Value::Bool(false));
    spec.iter_mut().filter_map(Value::as_object_mut).for_each(|fields| fields.retain(is_set));
    let spec = spec.map(|spec| format!(" with {}", clipped(&show("", &spec, true)))).unwrap_or_default();
    format!("created{spec}{}", author(entry))
}

/// `maxAllowed.memory of cart: 2Gi to 256Mi`.
fn describe(FieldChange { path, from, to, item }: &FieldChange) -> Option<String> {
    let steps = path.strip_prefix("/spec/")?.split('/').collect_vec();
    let is_index = |step: &&str| item.is_some() && step.parse::<usize>().is_ok();
    let field = steps.rsplit(is_index).next()?.join(".").replace("~1", "/").replace("~0", "~");
    let whose = item.as_ref().map(|item| format!(" of {item}")).unwrap_or_default();
    let [exact, rounded] = [false, true].map(|rounds| [from, to].map(|it| show(&field, it, rounds)));
    let [from, to] = if rounded.iter().all_equal() { exact } else { rounded };
    Some(format!("{field}{whose}: {from} to {to}"))
}

/// With `rounds`, memory that is written in bytes is shown as people would write it.
fn show(field: &str, value: &Value, rounds: bool) -> String {
    let text = match value {
        Value::Null => return "none".to_owned(),
        Value::Object(fields) => {
            let fields = fields.iter().map(|(name, value)| format!("{name}: {}", show(name, value, rounds)));
            return format!("{{{}}}", fields.format(", "));
        }
        Value::Array(items) => return format!("[{}]", items.iter().map(|it| show(field, it, rounds)).format(", ")),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    let bytes = text.parse::<u64>().ok().filter(|_| rounds && field.ends_with(Resource::Memory.name()));
    bytes.map_or(text, |bytes| Resource::Memory.show(bytes as f64))
}

pub fn of_target(before: Option<&Object>, logged: &Logged) -> Vec<Item> {
    let edit = match &logged.entry.action {
        Action::Added(_) if logged.entry.origin == Origin::FirstList => None,
        Action::Added(_) => Some(format!("created{}", author(&logged.entry))),
        Action::Deleted { .. } => Some("deleted".to_owned()),
        _ => of_spec(&logged.entry),
    };
    let after = logged.entry.action.object();
    let [was, is] = [before, after].map(|object| object?.workload()?.failure.as_deref());
    let failure = match is {
        _ if was.map(cause) == is.map(cause) || after.is_none() => None,
        Some(failure) => Some(format!("cannot keep its pods: {}", cause(failure))),
        None => Some("no longer reports ReplicaFailure".to_owned()),
    };
    let created = after.filter(|_| before.is_none()).and_then(|target| target.meta.created);
    let item = |message: String| Item::of(logged, ItemType::TargetChanged, message);
    edit.map(|edit| item(edit).happened_at(created)).into_iter().chain(failure.map(item)).collect()
}

fn cause(ReplicaFailure { reason, quota }: &ReplicaFailure) -> String {
    let quota = quota.as_ref().map(|quota| format!(", exceeded quota {}", quota.name)).unwrap_or_default();
    format!("ReplicaFailure, {reason}{quota}")
}
