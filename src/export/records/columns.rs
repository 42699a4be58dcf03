//! How values are written into columns, and read back.
//!
//! A column is text or a whole number, which every ClickHouse reads alike. Anything richer is JSON
//! in a text column, and may gain fields within a version.

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

use crate::model::Time;

pub const VERSION: u8 = 1;

/// ClickHouse quotes 64-bit numbers or not, by its version and by a setting that a reader may not change.
pub fn number<'de, D: Deserializer<'de>>(deserializer: D) -> Result<u64, D::Error> {
    let value = Value::deserialize(deserializer)?;
    value.as_u64().or_else(|| value.as_str()?.parse().ok()).ok_or_else(|| Error::custom("expected a whole number"))
}

pub mod millis {
    use super::*;

    pub fn serialize<S: Serializer>(time: &Time, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_i64(time.0.max(0))
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Time, D::Error> {
        number(deserializer).map(|millis| Time(millis.cast_signed()))
    }
}

/// A value as JSON in a text column, which is empty for the default.
pub mod json {
    use super::*;

    pub fn serialize<S: Serializer>(value: &impl Serialize, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&serde_json::to_string(value).map_err(serde::ser::Error::custom)?)
    }

    pub fn deserialize<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
        deserializer: D,
    ) -> Result<T, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "" => Ok(T::default()),
            text => serde_json::from_str(text).map_err(Error::custom),
        }
    }
}
