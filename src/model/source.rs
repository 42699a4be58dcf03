//! Sources, and how much of the cluster they let the rules see.
//!
//! A source is one kind in one namespace, or in all. Its state is logged like any object, so a
//! question about the past also knows what could not be seen then.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use super::{Key, Kind, Text};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SourceId {
    pub kind: Kind,
    /// Empty for the whole cluster.
    pub namespace: Text,
}

impl SourceId {
    pub fn everywhere(kind: Kind) -> Self {
        Self { kind, namespace: Text::new() }
    }

    /// `None` for the whole cluster.
    pub fn scope(&self) -> Option<&str> {
        Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty())
    }

    pub fn has(&self, key: &Key) -> bool {
        key.kind == self.kind && !key.name.is_empty() && self.scope().is_none_or(|namespace| key.namespace == namespace)
    }

    /// Where the source's state is recorded.
    pub fn key(&self) -> Key {
        Kind::SOURCE.key(&self.namespace, &self.kind.to_string())
    }

    /// Where the source's gaps are logged: no object has an empty name.
    pub fn gap_key(&self) -> Key {
        self.kind.key(&self.namespace, "")
    }
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{}", self.kind),
            namespace => write!(f, "{} in {namespace}", self.kind),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum SourceState {
    /// No list has finished yet.
    Pending,
    Listed,
    NotServed,
    /// A custom owner kind whose scale read gives 404, so its objects don't matter.
    NotScalable,
    Forbidden,
    /// Outside the configured scope. Whatever is still stored of it is stale.
    Unwatched,
    /// The files hold nothing of the sort, which says nothing about the cluster.
    NotInFiles,
}

impl SourceState {
    /// Why the stored objects may not be the whole truth.
    pub fn blindness(self) -> Option<&'static str> {
        match self {
            Self::Listed | Self::NotServed | Self::NotScalable => None,
            Self::Pending => Some("its first list has not finished"),
            Self::Forbidden => Some("reading it is forbidden"),
            Self::Unwatched => Some("it is not watched"),
            Self::NotInFiles => Some("the files hold none"),
        }
    }
}

/// A kind in a namespace, or in all, whose stored objects may not be the whole truth.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BlindSpot {
    pub source: SourceId,
    pub state: SourceState,
}

impl BlindSpot {
    /// Whether this blind spot says all that `other` does, as a whole cluster's does for one namespace's.
    pub fn includes(&self, other: &Self) -> bool {
        let SourceId { kind, namespace } = &self.source;
        (kind, self.state) == (&other.source.kind, other.state)
            && (namespace.is_empty() || *namespace == other.source.namespace)
    }
}

impl fmt::Display for BlindSpot {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "cannot see {}: {}", self.source, self.state.blindness().unwrap_or_default())
    }
}

/// The state of every source at one moment.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Sources {
    /// The kinds are in order. There are few, and testing each for equality is quicker than a search.
    kinds: Vec<(Kind, Scopes)>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
struct Scopes {
    everywhere: Option<SourceState>,
    by_namespace: BTreeMap<Text, SourceState>,
}

impl Scopes {
    fn iter(&self) -> impl Iterator<Item = (&str, SourceState)> {
        let named = self.by_namespace.iter().map(|(namespace, state)| (namespace.as_str(), *state));
        self.everywhere.map(|state| ("", state)).into_iter().chain(named)
    }
}

impl Sources {
    pub fn set(&mut self, source: &SourceId, state: SourceState) {
        let place = self.kinds.partition_point(|(kind, _)| *kind < source.kind);
        if self.kinds.get(place).is_none_or(|(kind, _)| *kind != source.kind) {
            self.kinds.insert(place, (source.kind.clone(), Scopes::default()));
        }
        match self.kinds.get_mut(place) {
            Some((_, scopes)) if source.namespace.is_empty() => scopes.everywhere = Some(state),
            Some((_, scopes)) => drop(scopes.by_namespace.insert(source.namespace.clone(), state)),
            None => {}
        }
    }

    fn of(&self, wanted: &Kind) -> Option<&Scopes> {
        self.kinds.iter().find(|(kind, _)| kind == wanted).map(|(_, scopes)| scopes)
    }

    pub fn kinds(&self) -> impl Iterator<Item = &Kind> {
        self.kinds.iter().map(|(kind, _)| kind)
    }

    pub fn iter(&self) -> impl Iterator<Item = (SourceId, SourceState)> {
        self.kinds.iter().flat_map(|(kind, scopes)| {
            scopes
                .iter()
                .map(|(namespace, state)| (SourceId { kind: kind.clone(), namespace: namespace.into() }, state))
        })
    }

    /// The better of the namespace's own source and the cluster-wide one. Both exist while the
    /// scope is being changed, and the old one answers until the new one has listed.
    pub fn state(&self, kind: &Kind, namespace: &str) -> SourceState {
        let scopes = self.of(kind).into_iter().flat_map(|it| [it.by_namespace.get(namespace).copied(), it.everywhere]);
        scopes
            .flatten()
            .min_by_key(|state| (state.blindness().is_some(), *state == SourceState::Unwatched))
            .unwrap_or(SourceState::Unwatched)
    }

    /// Whether the stored objects of this kind in this namespace are current.
    pub fn shows(&self, kind: &Kind, namespace: &str) -> bool {
        self.state(kind, namespace) == SourceState::Listed
    }

    /// Files never give Events, and say so.
    pub fn are_files(&self) -> bool {
        self.iter().any(|(source, state)| source.kind == Kind::EVENT && state == SourceState::NotInFiles)
    }

    /// Why the absence of an object here would prove nothing.
    pub fn blind_spot(&self, kind: &Kind, namespace: &str) -> Option<BlindSpot> {
        let state = self.state(kind, namespace);
        state
            .blindness()
            .map(|_| BlindSpot { source: SourceId { kind: kind.clone(), namespace: namespace.into() }, state })
    }

    /// The namespaces in which a kind is watched; the empty one stands for all.
    pub fn scopes(&self, kind: &Kind) -> Vec<&str> {
        let scopes = self.of(kind).into_iter().flat_map(Scopes::iter);
        let watched = scopes.filter(|(_, state)| *state != SourceState::Unwatched);
        let scopes: Vec<&str> = watched.map(|(namespace, _)| namespace).collect();
        if scopes.is_empty() { vec![""] } else { scopes }
    }
}
