//! The trees, and the writes to them that one commit makes.

use std::collections::BTreeMap;

use sled::IVec;

/// Sixteen values make one of sled's pages. It writes a page above 128 KiB to a file of its own at
/// every few changes, and is slow to remove the outdated files.
pub(super) const PIECE_BYTES: usize = 4 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Meta,
    /// One value. Beside the head, sled would write it again at every few commits.
    Catalogue,
    /// Source → where its watch resumes.
    Checkpoints,
    /// Object → its current version. Callers never see that a large one is stored as a patch.
    State,
    /// Object → what its state is a patch to, in pieces.
    Anchors,
    /// Index key and object → nothing.
    Index,
    /// Class and sequence number → a commit's rows up to it, in pieces, until they are sealed.
    Log,
    /// Id → a claim that no event has confirmed yet. Only a kill makes anyone read it.
    Claims,
}

impl Tree {
    pub const ALL: [Self; 8] = [
        Self::Meta,
        Self::Catalogue,
        Self::Checkpoints,
        Self::State,
        Self::Anchors,
        Self::Index,
        Self::Log,
        Self::Claims,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Catalogue => "catalogue",
            Self::Checkpoints => "checkpoints",
            Self::State => "state",
            Self::Anchors => "anchors",
            Self::Index => "index",
            Self::Log => "log",
            Self::Claims => "claims",
        }
    }
}

/// Values to set and keys to remove. Applying it twice does no more than applying it once.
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

    /// Puts a value of any size under keys that are `key` and a number.
    pub fn put_in_pieces(&mut self, tree: Tree, key: &[u8], value: &[u8]) {
        (0..).zip(value.chunks(PIECE_BYTES)).for_each(|(number, piece)| self.put(tree, piece_key(key, number), piece));
    }

    pub fn remove(&mut self, tree: Tree, key: Vec<u8>) {
        self.bytes += key.len() as u64;
        self.writes.insert((tree, key), None);
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn absorb(&mut self, later: Self) {
        self.writes.extend(later.writes);
        self.bytes += later.bytes;
    }

    pub fn written(&self) -> impl Iterator<Item = (Tree, &[u8])> {
        self.writes.keys().map(|(tree, key)| (*tree, &key[..]))
    }

    pub fn puts(&self) -> impl Iterator<Item = (Tree, &[u8], &[u8])> {
        self.writes.iter().filter_map(|((tree, key), value)| Some((*tree, &key[..], &value.as_ref()?[..])))
    }
}

pub fn piece_key(key: &[u8], piece: u32) -> Vec<u8> {
    [key, &piece.to_be_bytes()].concat()
}
