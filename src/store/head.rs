//! The one record that every commit rewrites: how far the log goes, in both directions.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::model::{Class, Cluster, Identity, Seq, Time};
use crate::rules::ReadError;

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
    /// Whether a sync has ever finished.
    pub ready: bool,
    pub clusters: BTreeMap<Cluster, Identity>,
    pub(super) horizons: BTreeMap<Class, Horizon>,
    /// Recommendations up to here are kept by the hour.
    pub thinned: Horizon,
    /// The classes whose horizon has moved past entries that are yet to be removed.
    pub(super) unswept: Vec<Class>,
    /// Where thinning had got to when the pending sweep was scheduled.
    pub(super) thinned_before: Seq,
    /// The size of all keys and values, and of those that describe the present.
    pub logical_bytes: u64,
    pub(super) present_bytes: u64,
}

/// The state at this sequence number and all entries after it are retained.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Horizon {
    pub seq: Seq,
    pub time: Time,
}

impl Head {
    pub(super) fn of_new_store() -> Self {
        Self { store_id: Self::new_id(), ..Self::default() }
    }

    pub(super) fn new_id() -> String {
        format!("{:016x}", fastrand::u64(..))
    }

    pub fn horizon(&self, class: Class) -> Horizon {
        self.horizons.get(&class).copied().unwrap_or(Horizon { seq: 0, time: self.began })
    }

    /// After this, every event of the class is still there, one by one.
    pub fn event_horizon(&self, class: Class) -> Horizon {
        let thinned = (class == Class::Recommendations).then_some(self.thinned);
        self.horizon(class).max(thinned.unwrap_or_default())
    }
}

impl Horizon {
    pub fn pruned(self, class: Class) -> ReadError {
        ReadError::Pruned { class, seq: self.seq, time: self.time }
    }
}
