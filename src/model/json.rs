//! JSON that is only passed on, and the limits on JSON that is decoded.
//!
//! A tree of small maps takes up to a hundred times the memory of its text.

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

/// A JSON value, kept as text.
#[derive(Clone, Debug, Serialize)]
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

/// By way of a tree, because serde cannot give the text of a value inside a flattened field.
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
