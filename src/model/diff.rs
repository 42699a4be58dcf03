//! Field-level differences between two documents.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;
use utoipa::ToSchema;

use super::clipped;

/// The fields by which Kubernetes lists tell their elements apart.
const IDENTITY_FIELDS: [&str; 3] = ["containerName", "name", "type"];

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct FieldChange {
    /// A JSON Pointer.
    pub path: String,
    /// Null where the field was absent.
    pub from: Value,
    /// Null where the field is gone.
    pub to: Value,
    /// The container or condition that the path's last list index stands for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub item: Option<String>,
}

/// A slash at the end is taken for a slip, since no field has an empty name.
pub fn parse_pointer(text: &str) -> Result<String, String> {
    let pointer = text.starts_with('/').then(|| text.trim_end_matches('/').to_owned());
    pointer.ok_or_else(|| format!("{text:?} is not a JSON Pointer such as /spec/updatePolicy"))
}

pub fn diff(from: &Value, to: &Value) -> Vec<FieldChange> {
    let mut changes = Vec::new();
    compare(from, to, "", None, &mut changes);
    changes
}

fn compare(from: &Value, to: &Value, path: &str, item: Option<&str>, out: &mut Vec<FieldChange>) {
    if from == to {
        return;
    }
    let fields: BTreeSet<&String> =
        [from, to].into_iter().filter_map(Value::as_object).flat_map(|map| map.keys()).collect();
    let is_map = |value: &Value| value.is_object() || value.is_null();
    match (from, to) {
        // A map that comes or goes is reported by field, so a path means the same either way.
        _ if is_map(from) && is_map(to) && !fields.is_empty() => {
            for field in fields {
                let path = format!("{path}/{}", field.replace('~', "~0").replace('/', "~1"));
                let [from, to] = [from, to].map(|side| side.get(field).unwrap_or(&Value::Null));
                compare(from, to, &path, item, out);
            }
        }
        (Value::Array(old), Value::Array(new)) if is_aligned(old, new) => {
            for (index, (from, to)) in old.iter().zip(new).enumerate() {
                compare(from, to, &format!("{path}/{index}"), identity(to).or(item), out);
            }
        }
        _ => out.push(FieldChange {
            path: path.to_owned(),
            from: from.clone(),
            to: to.clone(),
            item: item.map(|item| clipped(item).to_owned()),
        }),
    }
}

/// Comparing by position is only telling while each position holds the same thing.
fn is_aligned(old: &[Value], new: &[Value]) -> bool {
    old.len() == new.len() && old.iter().zip(new).all(|(a, b)| identity(a) == identity(b))
}

fn identity(element: &Value) -> Option<&str> {
    IDENTITY_FIELDS.iter().find_map(|field| element.get(field)?.as_str())
}
