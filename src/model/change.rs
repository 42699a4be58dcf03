//! What a source tells the store.
//!
//! A list is `ListStarted`, any number of `Listed`, then `ListFinished`: only then is it known
//! what has gone. A watch is `Watched` and `Deleted`, each with the checkpoint it moves to, so
//! that both are committed together.

use std::sync::Arc;

use super::{Claim, Class, GapCause, Identity, Key, Origin, SourceId, SourceState, Time, Version};

#[derive(Debug)]
pub enum Change {
    ListStarted {
        source: SourceId,
        purpose: ListPurpose,
    },
    Listed {
        source: SourceId,
        seen: Vec<Observed>,
    },
    ListFinished {
        source: SourceId,
        checkpoint: Option<Checkpoint>,
    },
    Watched {
        source: SourceId,
        seen: Box<Observed>,
        checkpoint: Checkpoint,
        origin: Origin,
    },
    Deleted {
        source: SourceId,
        key: Key,
        /// A pod as the deletion showed it.
        last: Option<Box<Observed>>,
        checkpoint: Checkpoint,
        origin: Origin,
    },
    Bookmark {
        source: SourceId,
        checkpoint: Checkpoint,
    },
    /// `NotServed` also means that none of its objects is left.
    Unavailable {
        source: SourceId,
        state: SourceState,
    },
    /// Sets or, with `None`, removes a record of vpa-index's own.
    Recorded {
        key: Key,
        seen: Option<Box<Observed>>,
    },
    /// A claim to keep through a restart, until it is released by its id.
    Claimed(Arc<Claim>),
    Released(u64),
    /// In the class of its event, so that it is kept as long.
    Attributed(Class, Box<Identity>),
    Identified {
        cluster: Cluster,
        identity: ClusterIdentity,
    },
    /// Every source has been listed once, so the store may answer from now on.
    Synced,
}

#[derive(Debug)]
pub struct Observed {
    pub version: Version,
    /// `metadata.managedFields` as JSON. Read to attribute the change, never stored.
    pub managed_fields: Option<Box<str>>,
}

impl<T: Into<Version>> From<T> for Observed {
    fn from(version: T) -> Self {
        Self { version: version.into(), managed_fields: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListPurpose {
    /// The watch is lost. This is a gap, unless the source has never held anything.
    Recover(GapCause),
    /// Nothing is known to be missing. It is a gap only if the list differs from the store.
    Compare(GapCause),
}

/// Whether every source is current, and what has become known about that since it was last said.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Coverage {
    pub current_since: Option<Time>,
    /// A source stopped being current, and was last known to be at this time.
    pub lost_since: Option<Time>,
}

/// Where a watch resumes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    pub resource_version: String,
    /// All else that the stored objects depend on: cluster, epoch, API version and scale paths.
    /// When it differs, the checkpoint is void.
    pub basis: String,
    pub contact: Time,
}

/// Its name is part of a checkpoint's basis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Cluster {
    Workload,
    /// Where Cluster API's objects live, if that is elsewhere.
    Management,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterIdentity {
    /// Of the `kube-system` namespace, where that may be read.
    pub uid: Option<String>,
    /// Counts the times that the cluster was seen to go back in time.
    pub epoch: u64,
}
