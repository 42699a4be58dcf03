//! The trees, and the writes to them that one commit makes.

use std::collections::BTreeMap;

use sled::IVec;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Meta,
    /// The catalogue alone. In the same tree as the head, sled would write it again at every few commits.
    Catalogue,
    /// Source → where its watch resumes.
    Positions,
    /// Class, kind, namespace and name → a page of the live objects' last rows.
    State,
    /// Index key and object → nothing.
    Index,
    /// Class and sequence number → a commit's rows up to it, until they are sealed.
    Log,
    /// Id → a claim that no event has confirmed yet. Only a kill makes anyone read it.
    Claims,
    /// Checkpoint → a later status than the log has. Only a start reads it.
    Spares,
}

impl Tree {
    pub const ALL: [Self; 8] =
        [Self::Meta, Self::Catalogue, Self::Positions, Self::State, Self::Index, Self::Log, Self::Claims, Self::Spares];

    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Catalogue => "catalogue",
            Self::Positions => "positions",
            Self::State => "state",
            Self::Index => "index",
            Self::Log => "log",
            Self::Claims => "claims",
            Self::Spares => "spares",
        }
    }
}

/// Values to set and keys to remove. Applying a batch twice does no more than applying it once.
#[derive(Default)]
pub struct Batch {
    pub(super) writes: BTreeMap<(Tree, Vec<u8>), Option<IVec>>,
    pub bytes: u64,
}

impl Batch {
    pub fn put(&mut self, tree: Tree, key: Vec<u8>, value: impl Into<IVec>) {
        let value = value.into();
        self.bytes += (key.len() + value.len()) as u64;
        self.writes.insert((tree, key), Some(value));
    }

    pub fn remove(&mut self, tree: Tree, key: Vec<u8>) {
        self.bytes += key.len() as u64;
        self.writes.insert((tree, key), None);
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }
}
