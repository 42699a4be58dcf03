//! Patches to a VPA's container policies.

use serde_json::{Value, json};

use crate::model::{JsonText, Vpa};

/// A merge patch repeats the whole list. For a longer one, the fix is only described.
const MAX_PATCHED: usize = 100;

/// The container policies as they are in the manifest.
pub fn written(record: &Vpa) -> Vec<Value> {
    let mut manifest: Value = serde_json::from_slice(&record.manifest).unwrap_or_default();
    let policies = manifest.pointer_mut("/spec/resourcePolicy/containerPolicies").and_then(Value::as_array_mut);
    policies.map(std::mem::take).unwrap_or_default()
}

pub fn patch(record: &Vpa, edit: impl FnOnce(&mut Vec<Value>)) -> Option<JsonText> {
    if record.policies.len() > MAX_PATCHED {
        return None;
    }
    let mut policies = written(record);
    edit(&mut policies);
    Some(json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}}).into())
}

/// The patch that removes a container's policies.
pub fn patch_without(record: &Vpa, name: &str) -> Option<JsonText> {
    patch(record, |policies| policies.retain(|policy| !names_container(policy, name)))
}

pub fn names_container(policy: &Value, name: &str) -> bool {
    policy.get("containerName").is_some_and(|named| named == name)
}

/// Gives a container a policy of its own if it has none. That inherits nothing, so it starts as a copy of the default.
pub fn add_own(policies: &mut Vec<Value>, name: &str) {
    if !policies.iter().any(|policy| names_container(policy, name)) {
        let default = policies.iter().rfind(|policy| names_container(policy, "*")).and_then(Value::as_object);
        let mut policy = default.cloned().unwrap_or_default();
        policy.insert("containerName".into(), name.into());
        policies.push(policy.into());
    }
}
