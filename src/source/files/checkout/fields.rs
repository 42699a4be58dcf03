//! Reads loosely typed YAML: kustomizations, charts, and the objects of Flux and Argo CD.

use serde_json::{Map, Value};

use crate::source::files::text::{self, Booleans};

pub type Fields = Map<String, Value>;

pub fn documents(text: &str) -> Result<Vec<Value>, String> {
    let documents = text::manifests(text, Booleans::TrueAndFalse).map_err(|cause| cause.to_string())?;
    Ok(documents
        .iter()
        .filter_map(|it| serde_json::from_str(&it.json).ok())
        .filter(|it: &Value| !it.is_null())
        .collect())
}

pub fn items(list: Option<&Value>) -> impl Iterator<Item = &Value> {
    list.and_then(Value::as_array).into_iter().flatten().filter(|it| !it.is_null())
}

pub fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str().filter(|it| !it.is_empty())
}

/// Only these fields of an entry. kustomize would take `Path` for `path`, so removing the others by name is no guard.
pub fn only(entry: &Value, kept: &[&str]) -> Fields {
    kept.iter().filter_map(|name| Some((name.to_string(), entry.get(name)?.clone()))).collect()
}
