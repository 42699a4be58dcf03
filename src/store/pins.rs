//! What lets a question read one state of sled while the writer goes on.
//!
//! Each question has an [`Undo`]. Before a commit, the writer notes in each the values that it is
//! about to replace. The question reads sled in short steps, and prefers what is noted.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};

use parking_lot::Mutex;
use sled::IVec;

use super::engine::batch::{Batch, Tree};
use super::engine::db::Db;
use super::format::keys;
use crate::rules::{Read, ReadError};

/// A question that the writer outruns by more than this is given up.
const MAX_UNDO_BYTES: usize = 16 << 20;
const OVERHEAD_BYTES: usize = 100;
/// A step of a scan ends with the entry that reaches this.
const STEP_BYTES: usize = 256 << 10;

type Entry = (IVec, IVec);

#[derive(Default)]
pub struct Pins(Mutex<Vec<Weak<Mutex<Undo>>>>);

#[derive(Default)]
pub struct Undo {
    replaced: BTreeMap<(Tree, Vec<u8>), Option<IVec>>,
    bytes: usize,
}

impl Pins {
    /// It is kept up for as long as it is held.
    pub fn add(&self) -> Arc<Mutex<Undo>> {
        let (undo, mut pins) = (Arc::default(), self.0.lock());
        pins.retain(|pin| pin.strong_count() > 0);
        pins.push(Arc::downgrade(&undo));
        undo
    }

    pub fn note_replaced(&self, db: &Db, batch: &Batch) -> Read<()> {
        let pins = Vec::from_iter(self.0.lock().iter().filter_map(Weak::upgrade));
        let is_read = |tree: &Tree| !pins.is_empty() && matches!(tree, Tree::State | Tree::Index | Tree::Checkpoints);
        for (tree, key) in batch.written().filter(|(tree, _)| is_read(tree)) {
            let old = db.get(tree, key)?;
            pins.iter().for_each(|undo| undo.lock().note(tree, key, &old));
        }
        Ok(())
    }
}

impl Undo {
    fn note(&mut self, tree: Tree, key: &[u8], old: &Option<IVec>) {
        if self.bytes > MAX_UNDO_BYTES {
            return self.replaced.clear();
        }
        self.replaced.entry((tree, key.to_vec())).or_insert_with(|| {
            self.bytes += OVERHEAD_BYTES + key.len() + old.as_ref().map_or(0, |old| old.len());
            old.clone()
        });
    }

    pub fn require_whole(&self) -> Read<()> {
        match self.bytes {
            ..=MAX_UNDO_BYTES => Ok(()),
            _ => Err(ReadError::Unavailable("too much changed while it was being read; try again".into())),
        }
    }

    fn between(&self, tree: Tree, start: &[u8], end: Vec<u8>) -> impl Iterator<Item = (&Vec<u8>, &Option<IVec>)> {
        let (start, end) = ((tree, start.to_vec()), (tree, end));
        self.replaced.range(start.clone()..end.max(start)).map(|((_, key), old)| (key, old))
    }

    pub fn has_under(&self, tree: Tree, prefix: &[u8]) -> bool {
        !self.replaced.is_empty() && self.between(tree, prefix, keys::beyond(prefix)).next().is_some()
    }

    pub fn get(&self, db: &Db, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        let noted = (!self.replaced.is_empty()).then(|| self.replaced.get(&(tree, key.to_vec()))).flatten();
        noted.map_or_else(|| db.get(tree, key), |old| Ok(old.clone()))
    }

    /// About `count` entries under `prefix` from `start` on, and where any more begin.
    pub fn scan(
        &self,
        db: &Db,
        (tree, prefix): (Tree, &[u8]),
        start: &[u8],
        count: usize,
    ) -> Read<(Vec<Entry>, Option<Vec<u8>>)> {
        let (mut entries, mut bytes, mut next) = (Vec::new(), 0, None);
        for entry in db.scan(tree, prefix, start) {
            let (key, value) = entry?;
            bytes += key.len() + value.len();
            entries.push((key.clone(), value));
            if entries.len() == count || bytes >= STEP_BYTES {
                next = Some([&key[..], &[0]].concat());
                break;
            }
        }
        if self.has_under(tree, prefix) {
            let mut merged = BTreeMap::from_iter(entries);
            for (key, old) in
                self.between(tree, prefix.max(start), next.clone().unwrap_or_else(|| keys::beyond(prefix)))
            {
                match old {
                    Some(old) => merged.insert(key[..].into(), old.clone()),
                    None => merged.remove(&key[..]),
                };
            }
            entries = merged.into_iter().collect();
        }
        Ok((entries, next))
    }
}
