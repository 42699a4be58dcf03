//! The store's trees in sled: reads through the cache, and the one way to write.

use std::sync::atomic::{AtomicU64, Ordering};

use sled::transaction::{TransactionError, TransactionalTree, UnabortableTransactionError};
use sled::{IVec, Transactional};

use super::batch::{Batch, PIECE_BYTES, Tree, piece_key};
use super::guarded::{Sled, guarded, scan};
use super::read_cache::ReadCache;
use crate::rules::Read;
use crate::store::format::codec::{self, damaged};
use crate::store::format::head::Head;
use crate::store::format::{REVISION, keys, patch};

pub const MAX_CACHED_TARGETS: usize = 32;
const HEAD_KEY: &[u8] = b"head";

/// The first byte of a value in the state tree.
const WHOLE: u8 = 0;
const PATCH: u8 = 1;

pub struct Db {
    /// In the order of [`Tree::ALL`].
    trees: Vec<sled::Tree>,
    sled: sled::Db,
    /// Only a store that answers queries has one.
    pub cache: Option<ReadCache>,
    /// Point reads and scans so far, from memory or not.
    pub reads: AtomicU64,
}

impl Db {
    pub fn new(Sled(sled): Sled) -> Read<Self> {
        let trees = Tree::ALL.iter().map(|tree| guarded(|| sled.open_tree(tree.name())));
        Ok(Self { trees: trees.collect::<Read<_>>()?, sled, cache: None, reads: AtomicU64::new(0) })
    }

    fn tree(&self, tree: Tree) -> &sled::Tree {
        self.count_read();
        self.trees.get(tree as usize).unwrap_or(&self.sled)
    }

    fn count_read(&self) {
        if cfg!(feature = "harness") {
            self.reads.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn remembered(&self, key: &[u8], read: impl FnOnce() -> Read<IVec>) -> Read<IVec> {
        let Some(cache) = &self.cache else { return read() };
        let mut was_held = true;
        let value = cache.get_or(key, || {
            was_held = false;
            read()
        });
        if was_held {
            self.count_read();
        }
        value
    }

    /// The revision of the records, and the head if that is no later than this build's.
    pub fn head(&self) -> Read<(u32, Option<Head>)> {
        let stored = self.get(Tree::Meta, HEAD_KEY)?.ok_or_else(|| damaged("its head record is gone"))?;
        match codec::decode(&stored)? {
            revision @ ..=REVISION => Ok((revision, Some(codec::decode::<(u32, Head)>(&stored)?.1))),
            revision => Ok((revision, None)),
        }
    }

    pub fn get(&self, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        let read = || guarded(|| self.tree(tree).get(key));
        if tree != Tree::State {
            return read();
        }
        let state = self.remembered(key, || read()?.map_or(Ok(IVec::default()), |value| self.expand(key, &value)))?;
        Ok(Some(state).filter(|state| !state.is_empty()))
    }

    fn expand(&self, key: &[u8], stored: &IVec) -> Read<IVec> {
        match stored.split_first() {
            Some((&WHOLE, whole)) => Ok(stored.subslice(1, whole.len())),
            Some((&PATCH, patch)) => Ok(patch::apply(&joined(&self.anchor(key)?), patch)?.into()),
            _ => Err(damaged("an object's state has an unknown form")),
        }
    }

    /// The pieces of an object's anchor. Most objects have none, which a point read tells sooner.
    fn anchor(&self, key: &[u8]) -> Read<Vec<(IVec, IVec)>> {
        let anchors = self.trees.get(Tree::Anchors as usize).unwrap_or(&self.sled);
        match guarded(|| anchors.contains_key(piece_key(key, 0)))? {
            true => scan(anchors, key, &[]).collect(),
            false => Ok(Vec::new()),
        }
    }

    /// The keys of the objects that have a target, one after the other, up to [`MAX_CACHED_TARGETS`].
    pub fn with_target(&self, index_key: &[u8]) -> Read<IVec> {
        self.remembered(index_key, || {
            let mut objects = Vec::new();
            for entry in self.scan(Tree::Index, index_key, &[]).take(MAX_CACHED_TARGETS) {
                objects.extend_from_slice(keys::rest(&entry?.0, index_key).0);
            }
            Ok(objects.into())
        })
    }

    /// The entries under `prefix`, from `start` on.
    pub fn scan(&self, tree: Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<'_> {
        scan(self.tree(tree), prefix, start).map(move |entry| match entry? {
            (key, stored) if tree == Tree::State => self.expand(&key, &stored).map(|state| (key, state)),
            entry => Ok(entry),
        })
    }

    /// The keys that it will hold under a prefix once the batch is applied, in no order.
    pub fn keys_after(&self, batch: &Batch, tree: Tree, prefix: &[u8]) -> Read<Vec<Vec<u8>>> {
        let written = batch.writes.range((tree, prefix.to_vec())..(tree, keys::beyond(prefix)));
        let mut keys = Vec::from_iter(written.filter(|(_, value)| value.is_some()).map(|((_, key), _)| key.clone()));
        for entry in self.scan(tree, prefix, &[]) {
            keys.extend(Some(entry?.0.to_vec()).filter(|key| !batch.writes.contains_key(&(tree, key.clone()))));
        }
        Ok(keys)
    }

    /// What it will hold once the batch is applied.
    pub fn get_after(&self, batch: &Batch, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        match batch.writes.get(&(tree, key.to_vec())) {
            Some(written) => Ok(written.clone()),
            None => self.get(tree, key),
        }
    }

    /// Applies the batch and the head in one transaction and hands them to the operating system.
    /// Returns the head with its byte count brought up to date.
    pub fn commit(&self, batch: &Batch, head: Head) -> Read<Head> {
        let (mut writes, has_anchors) = (Batch::default(), self.scan(Tree::Anchors, &[], &[]).next().is_some());
        for ((tree, key), value) in &batch.writes {
            match tree {
                Tree::State => {
                    let anchor = if has_anchors { self.anchor(key)? } else { Vec::new() };
                    pack(key, value.as_ref(), &anchor, &mut writes)?;
                }
                _ => drop(writes.writes.insert((*tree, key.clone()), value.clone())),
            }
        }
        let result = guarded(|| {
            let outcome = self.trees.as_slice().transaction(|trees| {
                let head = apply(trees, &writes, head.clone())?;
                let encoded = codec::encode(&(REVISION, &head)).or_else(sled::transaction::abort)?;
                trees.first().map(|meta| meta.insert(HEAD_KEY, encoded)).transpose()?;
                Ok(head)
            });
            match outcome {
                Ok(head) => self.sled.flush().map(|_| Ok(head)),
                Err(TransactionError::Abort(error)) => Ok(Err(error)),
                Err(TransactionError::Storage(error)) => Err(error),
            }
        });
        if let Some(cache) = &self.cache {
            for ((tree, key), value) in &batch.writes {
                match tree {
                    Tree::State => cache.set(key, value.as_ref()),
                    Tree::Index if let Some(index_key) = keys::target_index_key(key) => cache.set(index_key, None),
                    _ => {}
                }
            }
        }
        result?
    }

    /// Fails if one of sled's own threads has met an I/O error, which it never recovers from.
    pub fn check(&self) -> Read<()> {
        guarded(|| self.sled.flush()).map(drop)
    }
}

fn joined(pieces: &[(IVec, IVec)]) -> Vec<u8> {
    pieces.iter().map(|(_, piece)| &piece[..]).collect::<Vec<_>>().concat()
}

/// Adds the writes that put or remove an object's state.
fn pack(key: &[u8], state: Option<&IVec>, anchor: &[(IVec, IVec)], writes: &mut Batch) -> Read<()> {
    let large = state.filter(|state| state.len() >= patch::LARGE);
    let to_anchor = large.filter(|_| !anchor.is_empty()).map(|large| patch::between(&joined(anchor), large));
    let mut patch = to_anchor.transpose()?.filter(|patch| patch.len() < PIECE_BYTES);
    if patch.is_none() {
        anchor.iter().for_each(|(piece, _)| writes.remove(Tree::Anchors, piece.to_vec()));
        if let Some(large) = large {
            writes.put_in_pieces(Tree::Anchors, key, large);
            patch = Some(patch::between(large, large)?);
        }
    }
    match (patch, state) {
        (Some(patch), _) => writes.put(Tree::State, key.to_vec(), [&[PATCH], &patch[..]].concat()),
        (None, Some(whole)) => writes.put(Tree::State, key.to_vec(), [&[WHOLE], &whole[..]].concat()),
        (None, None) => writes.remove(Tree::State, key.to_vec()),
    }
    Ok(())
}

fn apply(trees: &[TransactionalTree], writes: &Batch, mut head: Head) -> Result<Head, UnabortableTransactionError> {
    // Counting from what is stored stays right when a batch is applied again after a fault.
    let stored = trees.first().map(|meta| meta.get(HEAD_KEY)).transpose()?.flatten();
    let stored = stored.and_then(|bytes| codec::decode::<(u32, Head)>(&bytes).ok());
    head.sled_bytes = stored.map_or(0, |(_, head)| head.sled_bytes);
    for ((tree, key), value) in &writes.writes {
        let Some(target) = trees.get(*tree as usize) else { continue };
        let old = match value {
            Some(value) => target.insert(&key[..], value)?,
            None => target.remove(&key[..])?,
        };
        let size = |value: &Option<IVec>| value.as_ref().map_or(0, |it| (key.len() + it.len()) as u64);
        head.sled_bytes = (head.sled_bytes + size(value)).saturating_sub(size(&old));
    }
    Ok(head)
}
