//! The tables' rows, as they are written and read back. `docs/fleet.md` describes them.
//!
//! Rows that repeat an event fold into one:
//!
//! - Creations and deletions fold by UID and type. A watched one outranks an inferred one, then one that has its
//!   user, then the earliest.
//! - Watched edits fold by UID and resourceVersion. An inferred edit keeps only the changes that no other event in
//!   its span of versions has.
//! - A finding's events fold by its id and their changes, unless another of its events or a `StoreReplaced` gap
//!   lies between them.
//! - Gaps, the sources' states and the settings fold by sequence number and time, so each replica's own all stay.
//!
//! Two updates of a recommendation that share a resourceVersion fold even across a restore of etcd.

mod columns;
mod event;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use columns::{VERSION, json, millis, number};
pub use event::{LogRow, RowType};

use crate::model::{Class, Kind, Seq, Time};
use crate::rules::findings::Finding;
use crate::rules::sizing::Totals;

/// Stands in the place of a namespace, in the row about the whole cluster.
pub const WHOLE_CLUSTER: &str = "*";
/// Stands in the place of a route, in the row that lists a route's namespaces.
pub const NAMESPACES: &str = "namespaces";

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
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::Display, strum::IntoStaticStr)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Route {
    Findings,
    Vpas,
    Workloads,
}

#[derive(Serialize)]
pub struct AnswerRow<'a> {
    pub route: &'a str,
    pub namespace: &'a str,
    #[serde(with = "millis")]
    pub clock_ms: Time,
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
    /// `ComponentDown`, where this namespace's VPAs need the component. It is an item only of the whole cluster's
    /// answer, so that it is listed and counted once.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub outage: Option<Box<Finding>>,
    /// Why the items are not all there.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<String>,
}

#[derive(Serialize, Deserialize)]
pub struct Heartbeat {
    /// The table calls this column `clock_ms`, since its `sent_ms` is the row's version. The view `replicas` gives it
    /// back as `sent_ms`.
    #[serde(with = "millis", rename(serialize = "clock_ms"))]
    pub sent_ms: Time,
    #[serde(skip_deserializing)]
    pub beat: u64,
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
    #[serde(with = "json")]
    pub details: HeartbeatDetails,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct HeartbeatDetails {
    /// The UID of `kube-system`, where that may be read.
    pub cluster_uid: Option<String>,
    /// The namespaces that are watched, or none for all.
    pub namespaces: Vec<String>,
    /// Each kind that is watched, with why it cannot be seen.
    pub kinds: Vec<(Kind, Vec<String>)>,
    /// The classes that are shipped, each with where its history began when shipping did.
    pub classes: BTreeMap<Class, Time>,
    /// When each route's answers were last compared with the store.
    pub answered: BTreeMap<Route, Time>,
    /// Why a route's answers are older than they should be, or missing.
    pub unanswered: BTreeMap<Route, String>,
    /// Why the service is not in sync.
    pub errors: Vec<String>,
}
