//! Which field manager made a change.
//!
//! A write that changes a field takes it over, so the writer is whoever owns the changed fields
//! afterwards. The entries' timestamps are no help in finding it: they count whole seconds,
//! and a write through `/scale` has none. A removed field has no owner, so a removal names nobody.
//!
//! Nobody is named either where the changed fields have several owners or are not kept.

use std::collections::HashSet;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;
use serde_json::value::RawValue;

use super::diff::FieldChange;
use super::{Text, Time};

/// A write takes over all that it changes, so a few of its fields and list elements tell its author.
const SAMPLE: usize = 16;

/// Who made a change and when, as far as that is certain.
#[derive(Clone, Default)]
pub struct Author {
    pub manager: Option<Text>,
    pub time: Option<Time>,
}

#[derive(Deserialize)]
struct ManagedFields<'a> {
    manager: Option<Text>,
    #[serde(borrow)]
    time: Option<&'a RawValue>,
    #[serde(rename = "fieldsV1", borrow)]
    fields: Option<&'a RawValue>,
}

fn entries(managed_fields: &str) -> Vec<ManagedFields<'_>> {
    serde_json::from_str(managed_fields).unwrap_or_default()
}

fn author<'a>(entries: impl Iterator<Item = ManagedFields<'a>>) -> Author {
    let (names, times): (Vec<_>, Vec<_>) = entries.map(|entry| (entry.manager, entry.time)).unzip();
    let time = times.into_iter().flatten().filter_map(|time| serde_json::from_str(time.get()).ok()).max();
    Author { manager: names.into_iter().all_equal_value().ok().flatten(), time }
}

/// The manager of a new object.
pub fn creator(managed_fields: &str) -> Author {
    author(entries(managed_fields).into_iter())
}

/// The owners of any of these fields. This runs for nearly every event, so it looks for the fields' names rather
/// than walking the field sets.
fn owner_of_any(managed_fields: &str, names: &[&str]) -> Author {
    let has_one = |fields: &RawValue| names.iter().any(|name| fields.get().contains(name));
    author(entries(managed_fields).into_iter().filter(|entry| entry.fields.is_some_and(has_one)))
}

/// The manager of an update to a VPA's recommendation alone.
pub fn recommender(managed_fields: &str) -> Author {
    owner_of_any(managed_fields, &["\"f:containerRecommendations\"", "\"f:containerResources\""])
}

/// A time after which a VPA's mode and target did not change. A mode that is left to its default
/// may have been removed at any time, without a trace.
pub fn last_turned(managed_fields: &str) -> Author {
    let mode = owner_of_any(managed_fields, &["\"f:updateMode\""]).time;
    let others = owner_of_any(managed_fields, &["\"f:targetRef\"", "\"f:startupBoost\""]).time;
    Author { manager: None, time: mode.and_then(|mode| others.max(Some(mode))) }
}

/// The one manager that owns the changed fields of `document`.
pub fn editor(managed_fields: &str, document: &Value, changes: &[FieldChange]) -> Author {
    // Part of a status is kept only where it differs from the spec, so an edit can bring it out unchanged.
    let is_edit = changes.iter().any(|change| change.path.starts_with("/spec/"));
    let written = changes.iter().filter(|change| !(is_edit && change.path.starts_with("/status")));
    let changes = written.sorted_by_key(|change| change.to.is_null()).take(SAMPLE).collect_vec();
    author(entries(managed_fields).into_iter().filter(|entry| {
        let fields = entry.fields.and_then(|fields| serde_json::from_str(fields.get()).ok());
        fields.is_some_and(|fields| changes.iter().any(|change| owns(&fields, document, change)))
    }))
}

fn owns(mut fields: &Value, mut value: &Value, change: &FieldChange) -> bool {
    let is_leaf = |fields: &Value| fields.as_object().is_some_and(serde_json::Map::is_empty);
    // A map owned whole looks like one of which only the existence is owned. Of the kept maps,
    // those owned whole are the references, such as `targetRef`.
    let mut is_reference = false;
    for step in change.path.split('/').skip(1) {
        let step = step.replace("~1", "/").replace("~0", "~");
        let next = match value {
            // An atomic list is owned whole, so any edit inside it takes it over.
            Value::Array(_) if is_leaf(fields) => return true,
            Value::Array(elements) => {
                let element = step.parse().ok().and_then(|index: usize| elements.get(index));
                element.and_then(|element| Some((fields_of_element(fields, element)?, element)))
            }
            Value::Object(_) if is_leaf(fields) && is_reference => return true,
            _ => fields.get(format!("f:{step}")).zip(value.get(&step)),
        };
        let Some(next) = next else { return false };
        (fields, value) = next;
        is_reference = step.ends_with("Ref");
    }
    // Elements of a keyed list have owners of their own, who did not write the rest of it.
    !change.to.is_null() && (is_leaf(fields) || owns_new_element(fields, change))
}

fn owns_new_element(fields: &Value, change: &FieldChange) -> bool {
    let old: HashSet<&Value> = change.from.as_array().into_iter().flatten().collect();
    let mut added = change.to.as_array().into_iter().flatten().filter(|element| !old.contains(element)).take(SAMPLE);
    added.any(|element| fields_of_element(fields, element).is_some())
}

/// Finds the entry that stands for a list element: `k:{"name":"main"}`, or in a set `v:"value"`.
fn fields_of_element<'a>(fields: &'a Value, element: &Value) -> Option<&'a Value> {
    fields.as_object()?.iter().find_map(|(name, fields)| {
        if let Some(value) = name.strip_prefix("v:") {
            return (serde_json::from_str::<Value>(value).ok()? == *element).then_some(fields);
        }
        let key: serde_json::Map<String, Value> = serde_json::from_str(name.strip_prefix("k:")?).ok()?;
        key.iter().all(|(field, value)| element.get(field) == Some(value)).then_some(fields)
    })
}
