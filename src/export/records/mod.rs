//! The tables' rows, as they are written and read back. `docs/fleet.md` describes them.
//!
//! A column is text or a whole number, which every ClickHouse reads alike. Anything richer is JSON
//! in a text column, and may gain fields within a version.

mod event;

use std::collections::BTreeMap;

use serde::de::{DeserializeOwned, Error};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

pub use event::{LogRow, RowType};

use crate::model::{Class, Kind, Seq, Time};
use crate::rules::sizing::Totals;

pub const VERSION: u8 = 1;
/// In the place of a namespace.
pub const WHOLE_CLUSTER: &str = "*";

/// Who sends a row.
#[derive(Clone, Serialize)]
pub struct Sender {
    pub cluster: String,
    pub store: String,
}

#[derive(Serialize)]
pub struct Sent<'a, T> {
    #[serde(flatten)]
    pub by: &'a Sender,
    #[serde(flatten)]
    pub row: T,
}

/// A list of the HTTP API, whose present answers are shipped.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Route {
    Findings,
    Vpas,
    Workloads,
}

#[derive(Serialize)]
pub struct AnswerRow<'a> {
    pub route: Route,
    pub namespace: &'a str,
    pub sent_ms: i64,
    pub items: &'a str,
    pub notes: &'a str,
}

/// An answer's fields beside its items.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Notes {
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub totals: Vec<Totals>,
    /// Why the service refused to answer.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    #[serde(with = "millis")]
    pub sent_ms: Time,
    pub stale_after_seconds: u64,
    pub release: String,
    #[serde(with = "millis")]
    pub began_ms: Time,
    pub synced: u8,
    #[serde(deserialize_with = "number")]
    pub seq: Seq,
    #[serde(with = "millis")]
    pub contact_ms: Time,
    #[serde(deserialize_with = "number")]
    pub shipped_seq: Seq,
    #[serde(with = "millis")]
    pub shipped_ms: Time,
    #[serde(with = "millis")]
    pub answers_since_ms: Time,
    #[serde(with = "json")]
    pub details: HeartbeatDetails,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HeartbeatDetails {
    /// Of `kube-system`, where that may be read.
    pub cluster_uid: Option<String>,
    /// Those that are watched, or none for all.
    pub namespaces: Vec<String>,
    /// Each that is watched, with why it cannot be seen.
    pub kinds: Vec<(Kind, Vec<String>)>,
    /// Those that are shipped, each with where its history began when shipping did.
    pub classes: BTreeMap<Class, Time>,
    /// When each route's answers were last compared with the store.
    pub answered: BTreeMap<Route, Time>,
    /// Why it is not in sync.
    pub errors: Vec<String>,
}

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
