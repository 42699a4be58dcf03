//! Entries of the log. Each belongs to one object and one retention class.

use super::{Gap, Identity, Key, Object, Recommendation, Seq, Text, Time, Version};

/// An entry in its place in the log.
#[derive(Clone, Debug)]
pub struct Logged {
    pub seq: Seq,
    pub key: Key,
    pub entry: Entry,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    /// When the entry was committed, which is never before the entry ahead of it.
    pub time: Time,
    /// When the event happened according to `managedFields`. A change has this time, and so has any event that was
    /// caught up on or inferred. For a VPA in a first list, it is when the mode and the target were last written.
    pub object_time: Option<Time>,
    pub origin: Origin,
    pub manager: Option<Text>,
    pub action: Action,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Origin {
    Witnessed,
    /// The object was there before its source was first listed.
    FirstList,
    /// A difference between a list and the store, which may stand for several changes.
    Inferred,
    /// A watch event that was replayed after a break, and so happened before its time.
    CaughtUp,
    /// A peer witnessed the event at the entry's time.
    Relayed,
}

impl Origin {
    /// Whether the entry is one real event.
    pub fn is_watched(self) -> bool {
        matches!(self, Self::Witnessed | Self::CaughtUp | Self::Relayed)
    }

    /// Whether the event happened moments before the entry's time.
    pub fn is_timely(self) -> bool {
        matches!(self, Self::Witnessed | Self::Relayed)
    }
}

impl Entry {
    /// An entry that no object's manager wrote.
    pub fn own(time: Time, action: Action) -> Self {
        Self { time, object_time: None, origin: Origin::Witnessed, manager: None, action }
    }

    pub fn of_gap(time: Time, gap: Gap) -> Self {
        Self::own(time, Action::Gap(gap))
    }

    /// `Some` for an event that was logged late, with when it happened if that is known.
    pub fn caught_up(&self) -> Option<Option<Time>> {
        match self.origin {
            Origin::CaughtUp => Some(self.object_time),
            Origin::Relayed => Some(Some(self.time)),
            _ => None,
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Action {
    Added(Version),
    /// `changes` is JSON. It is stored because the version before may be pruned sooner.
    Modified {
        version: Version,
        changes: Vec<u8>,
    },
    Deleted {
        uid: Text,
        resource_version: Text,
    },
    Recommended(Recommended),
    /// An hour of `Recommended` entries, in the place of its last.
    Thinned(Thinned),
    Gap(Gap),
    Identity(Identity),
}

#[derive(Clone, Debug, PartialEq)]
pub struct Recommended {
    pub resource_version: Text,
    pub generation: i64,
    pub recommendation: Recommendation,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Thinned {
    /// The first of the entries that were thinned into this one.
    pub first: Seq,
    pub last: Recommended,
    pub lowest: Recommendation,
    pub highest: Recommendation,
}

impl Action {
    pub fn into_version(self) -> Option<Version> {
        match self {
            Self::Added(version) | Self::Modified { version, .. } => Some(version),
            _ => None,
        }
    }

    pub fn version(&self) -> Option<&Version> {
        match self {
            Self::Added(version) | Self::Modified { version, .. } => Some(version),
            _ => None,
        }
    }

    pub fn object(&self) -> Option<&Object> {
        self.version().map(|version| &version.object)
    }

    /// Empty where the entry had no version of its own.
    pub fn resource_version(&self) -> &str {
        match self {
            Self::Added(version) | Self::Modified { version, .. } => &version.object.meta.resource_version,
            Self::Deleted { resource_version, .. } => resource_version,
            Self::Recommended(last) | Self::Thinned(Thinned { last, .. }) => &last.resource_version,
            Self::Gap(_) | Self::Identity(_) => "",
        }
    }

    pub fn into_recommended(self) -> Option<Recommended> {
        match self {
            Self::Recommended(last) | Self::Thinned(Thinned { last, .. }) => Some(last),
            _ => None,
        }
    }
}

impl Version {
    pub fn advance(&mut self, update: Recommended) {
        self.object.meta.resource_version = update.resource_version;
        self.object.meta.generation = update.generation;
        self.recommendation = update.recommendation;
    }
}
