//! A stored VPA as it can be applied again, to the cluster as it is now or to another.

use serde_json::{Map, Value};

use super::terminal;

/// The rest of `metadata` is the API server's, or a controller's. An owner's UID is worse than useless: if
/// that owner has gone, the VPA is collected at once.
const APPLIED_METADATA: [&str; 4] = ["name", "namespace", "labels", "annotations"];

pub fn manifest(object: &Value) -> anyhow::Result<String> {
    anyhow::ensure!(object.get("spec").is_some(), "the VPA could not be decoded, so its manifest was not kept");
    let only = |value: &Value, names: &[&str]| -> Map<String, Value> {
        names.iter().filter_map(|name| Some(((*name).to_owned(), value.get(name)?.clone()))).collect()
    };
    let mut manifest = only(object, &["apiVersion", "kind", "spec"]);
    manifest.extend(object.get("metadata").map(|it| ("metadata".to_owned(), only(it, &APPLIED_METADATA).into())));
    terminal::yaml(&manifest)
}

/// What was left out that somebody had set.
pub fn left_out(object: &Value) -> Vec<&'static str> {
    let is_set = |name: &&str| object.get("metadata").and_then(|it| it.get(name)).is_some();
    ["ownerReferences", "finalizers"].into_iter().filter(is_set).collect()
}
