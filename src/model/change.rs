//! What a source tells the store.
//!
//! A list is `ListStarted`, any number of `Listed`, then `ListFinished`: only then is it known
//! what has gone. A watch is `Watched` and `Deleted`, each with the position it moves to, so
//! that both are committed together.

use std::cmp::Ordering;
use std::sync::Arc;

use super::{
    Claim, Class, GapCause, Identity, Key, Link, Meta, MissedWrite, Object, Origin, Relayed, SourceId, SourceState,
    Text, Time, Version,
};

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
    /// Objects that the list has, by namespace and name, and that are known to be as the store has them.
    Unchanged {
        source: SourceId,
        names: Vec<(Text, Text)>,
    },
    ListFinished {
        source: SourceId,
        position: Option<Position>,
    },
    Watched {
        source: SourceId,
        seen: Box<Observed>,
        position: Position,
        origin: Origin,
    },
    Deleted {
        source: SourceId,
        key: Key,
        /// A pod as the deletion showed it.
        last: Option<Box<Observed>>,
        position: Position,
        origin: Origin,
    },
    Bookmark {
        source: SourceId,
        position: Position,
    },
    /// A peer's events, each of which moves its source's position.
    Relayed(Vec<Relayed>),
    /// A peer had no further event up to this position.
    Reached {
        source: SourceId,
        position: Position,
    },
    /// Takes the place of `ListStarted` for the objects with which a peer's watch began at this position.
    PeerListStarted {
        source: SourceId,
        position: Position,
        writes: Vec<MissedWrite>,
    },
    /// `NotServed` also means that none of the source's objects is left.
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
    /// An identity record, in the class of its event, so that it is kept as long as that event.
    Attributed(Class, Box<Identity>),
    /// As `Attributed`, but under the log's last time, so that a peer's events can still follow under their own times.
    AttributedEarlier(Class, Box<Identity>),
    Identified {
        cluster: Cluster,
        identity: ClusterIdentity,
    },
    /// Every source has been listed once, so the store may answer from now on.
    Synced,
}

#[derive(Clone, Debug)]
pub struct Observed {
    pub version: Version,
    /// `metadata.managedFields` as JSON. Read to attribute the change, never stored.
    pub managed_fields: Option<Box<str>>,
    /// The latest time in a workload's conditions, or a Node's last heartbeat. Read to date a dump, never stored.
    pub last_transition: Option<Time>,
}

/// What a list's metadata says of an object.
pub struct ListedVersion {
    pub key: Key,
    pub uid: Text,
    pub resource_version: Text,
    /// Whether the watch had passed this version before it was lost.
    pub was_reported: bool,
}

impl ListedVersion {
    /// A stored version stays behind while writes change nothing that is kept. One that is ahead
    /// was taken back by a restore of the cluster.
    pub fn is_kept_as(&self, stored: &Meta) -> bool {
        let order = compare_versions(&stored.resource_version, &self.resource_version);
        stored.uid == self.uid && order.is_some_and(|order| order.is_eq() || order.is_lt() && self.was_reported)
    }
}

/// resourceVersions of one resource are decimal numbers of any length. Others don't compare.
pub fn compare_versions(a: &str, b: &str) -> Option<Ordering> {
    let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    (is_number(a) && is_number(b)).then(|| (a.len(), a).cmp(&(b.len(), b)))
}

pub fn is_later_version(a: &str, b: &str) -> bool {
    compare_versions(a, b) == Some(Ordering::Greater)
}

impl<T: Into<Version>> From<T> for Observed {
    fn from(version: T) -> Self {
        Self { version: version.into(), managed_fields: None, last_transition: None }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListPurpose {
    /// The watch is lost. This is a gap, unless the source has never held anything.
    Recover(GapCause),
    /// Nothing is known to be missing. There is a gap only if the list differs from the store.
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
pub struct Position {
    pub resource_version: String,
    /// All else that the stored objects depend on: cluster, epoch, API version and scale paths.
    /// When it differs, the position is void.
    pub basis: String,
    pub contact: Time,
}

impl Position {
    /// Whether the two positions' bases agree but for the epoch, which each store counts for itself.
    pub fn has_definition_of(&self, other: &Self) -> bool {
        let [own, other] = [self, other].map(|position| position.basis.splitn(3, ' ').step_by(2));
        own.eq(other)
    }

    /// The same position, marked as one from before a restore of etcd.
    pub fn of_ended_epoch(self) -> Self {
        let parts = self.basis.splitn(3, ' ').enumerate().map(|(place, part)| if place == 1 { "ended" } else { part });
        Self { basis: itertools::join(parts, " "), ..self }
    }
}

/// One of the clusters that are watched. Its name is part of a position's basis.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
pub enum Cluster {
    Workload,
    /// Where Cluster API's objects live, if that is elsewhere.
    Management,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClusterIdentity {
    /// The UID of the `kube-system` namespace, where that may be read.
    pub uid: Option<String>,
    /// Counts the times that the cluster was seen to go back in time.
    pub epoch: u64,
}

/// An object that has changed. Together with its present version, this names every controller that it has touched.
#[derive(Clone)]
pub struct Touch {
    pub key: Key,
    /// What was [above](Object::above) the object before the change.
    pub was_under: Option<Link>,
}

impl Touch {
    pub fn of(key: Key, before: Option<&Object>) -> Self {
        Self { key, was_under: before.and_then(Object::above).cloned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_kept(listed: &str, was_reported: bool, (uid, stored): (&str, &str)) -> bool {
        let listed_version =
            ListedVersion { key: Key::default(), uid: "a".into(), resource_version: listed.into(), was_reported };
        listed_version.is_kept_as(&Meta { uid: uid.into(), resource_version: stored.into(), ..Meta::default() })
    }

    #[test]
    fn a_later_version_is_kept_only_if_the_watch_had_reported_it() {
        assert_eq!([true, false].map(|was_reported| is_kept("100", was_reported, ("a", "99"))), [true, false]);
    }

    #[test]
    fn a_version_that_a_restore_brought_back_is_not_kept() {
        assert!(!is_kept("99", true, ("a", "100")));
    }

    #[test]
    fn another_life_is_not_kept_whatever_its_version() {
        assert_eq!(["a", "b"].map(|uid| is_kept("100", false, (uid, "100"))), [true, false]);
    }
}
