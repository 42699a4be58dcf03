//! JSON that is only passed on, the limits on JSON that is decoded, and helpers for reading and building it.
//!
//! A tree of small maps takes up to a hundred times the memory of its text.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value, json};

/// A JSON value, kept as text.
#[derive(Clone, Debug)]
pub struct JsonText(Box<RawValue>);

impl From<Value> for JsonText {
    fn from(value: Value) -> Self {
        Self(to_raw_value(&value).unwrap_or_default())
    }
}

impl PartialEq for JsonText {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

/// The text is written by way of a tree, so that it can also be written as YAML.
impl Serialize for JsonText {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serde_json::from_str::<Value>(self.0.get()).map_err(serde::ser::Error::custom)?.serialize(serializer)
    }
}

/// The text is read by way of a tree, because serde cannot give the text of a value inside a flattened field.
impl<'de> Deserialize<'de> for JsonText {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

#[derive(Default)]
pub struct JsonSize {
    pub values: usize,
    pub depth: usize,
}

impl JsonSize {
    /// Measures without parsing, so the text need not be valid. An empty map or list counts twice.
    pub fn of(json: &[u8]) -> Self {
        let (mut bytes, mut size, mut depth, mut is_quoted) = (json.iter(), Self::default(), 0_usize, false);
        while let Some(byte) = bytes.next() {
            match (byte, is_quoted) {
                (b'"', _) => is_quoted = !is_quoted,
                (b'\\', true) => drop(bytes.next()),
                (b',', false) => size.values += 1,
                (b'{' | b'[', false) => (size.values, depth) = (size.values + 1, depth + 1),
                (b'}' | b']', false) => depth = depth.saturating_sub(1),
                _ => continue,
            }
            size.depth = size.depth.max(depth);
        }
        size
    }
}

/// Takes a null for an absent field.
pub fn or_default<'de, D: Deserializer<'de>, T: Deserialize<'de> + Default>(deserializer: D) -> Result<T, D::Error> {
    Ok(Option::deserialize(deserializer)?.unwrap_or_default())
}

/// Sets a field, creating the objects on the way to it.
pub fn place(document: &mut Value, path: &[&str], value: Value) {
    let Some((field, rest)) = path.split_first() else {
        *document = value;
        return;
    };
    if !document.is_object() {
        *document = json!({});
    }
    if let Some(fields) = document.as_object_mut() {
        place(fields.entry(*field).or_insert(Value::Null), rest, value);
    }
}

/// As [`place`], unless there is nothing to say.
pub fn place_any(document: &mut Value, path: &[&str], value: Value) {
    if ![Value::Null, json!({}), json!([])].contains(&value) {
        place(document, path, value);
    }
}

/// A condition in a document.
pub fn condition(r#type: &str, status: &str, reason: Option<&str>) -> Value {
    json!({"type": r#type, "status": status, "reason": reason})
}
