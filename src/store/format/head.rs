//! The one record that every commit rewrites: how far the log goes.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::convert::as_record;
use super::records;
use crate::model::{Cluster, ClusterIdentity, Seq, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    pub store_id: String,
    /// The last entry and its time.
    pub seq: Seq,
    pub time: Time,
    /// The time of the first entry ever written.
    pub began: Time,
    /// The last contact with the cluster.
    pub contact: Time,
    /// Whether a sync has finished since the store was made or recovered.
    pub ready: bool,
    /// The last entry of the first sync, or 0.
    pub first_synced: Seq,
    #[serde(
        serialize_with = "as_record::serialize::<Clusters, _, _>",
        deserialize_with = "as_record::deserialize::<Clusters, _, _>"
    )]
    pub clusters: BTreeMap<Cluster, ClusterIdentity>,
    /// The stretch in which every source has been current, if it still goes on.
    pub watching: Option<WatchedSpan>,
    /// The size of all keys and values in sled.
    pub sled_bytes: u64,
}

type Clusters = Vec<(records::Cluster, records::ClusterIdentity)>;

/// A sequence number and a time at which it was the last.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub seq: Seq,
    pub time: Time,
}

/// Both ends included.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct WatchedSpan {
    pub from: Point,
    pub until: Point,
}

impl Head {
    pub fn new_id() -> String {
        format!("{:016x}", fastrand::u64(..))
    }

    pub fn point(&self) -> Point {
        Point { seq: self.seq, time: self.time }
    }
}
