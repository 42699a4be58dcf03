//! What the writer does between changes, one short step at a time.
//!
//! In order of urgency: finish a scheduled sweep, move horizons by age, move them to meet the disk
//! cap, rewrite the store to give space back, and reopen sled so that the next start is quick.

use std::time::{Duration, Instant};

use super::db::{Batch, Db, Tree};
use super::head::Head;
use super::retention::Relief;
use super::sweep::Sweep;
use super::{Mode, StoreError, Writer, migrate};
use crate::model::{Retention, Time};

/// sled replays at each start whatever was written since it was last opened.
const REOPEN_AFTER_KEYS: usize = 60_000;
const REOPEN_IDLE_AFTER_KEYS: usize = 5_000;
const IDLE: Duration = Duration::from_secs(2);
const KEYS_PER_COPY: usize = 500;

#[derive(Default)]
pub struct Upkeep {
    sweep: Option<Sweep>,
    relief: Option<Relief>,
    keys_since_open: usize,
    last_write: Option<Instant>,
    /// The folder's size after the last rewrite. Another is futile until it has grown.
    rewritten_to: u64,
}

impl Upkeep {
    pub fn note_written(&mut self, keys: usize) {
        // Every commit also writes the head.
        self.keys_since_open += keys + 1;
        self.last_write = Some(Instant::now());
    }

    pub fn note_opened(&mut self) {
        self.keys_since_open = 0;
    }

    fn is_reopen_due(&self) -> bool {
        let is_idle = self.last_write.is_some_and(|last| last.elapsed() >= IDLE);
        self.keys_since_open >= if is_idle { REOPEN_IDLE_AFTER_KEYS } else { REOPEN_AFTER_KEYS }
    }
}

impl Writer {
    /// Takes one step. Returns whether there may be more to do right away.
    pub fn tidy(&mut self, now: Time, retention: &Retention) -> Result<bool, StoreError> {
        self.persist(0, Self::mend)?;
        let head = self.store.read()?.head.clone();
        let will_restart = self.store.folder.mode == Mode::Serve && head.ready;
        if will_restart && self.upkeep.is_reopen_due() && self.has_room(0) {
            self.persist(0, |writer| writer.reopen(|| Ok(())))?;
        }
        if !head.unswept.is_empty() {
            let sweep = self.upkeep.sweep.take();
            self.upkeep.sweep = self.write(|snapshot, draft| Sweep::step(sweep, snapshot, draft))?;
            return Ok(true);
        }
        let mut relief = self.upkeep.relief.take();
        let scheduled = self.write(|snapshot, draft| {
            Ok(retention.expire(snapshot, draft, now)? || retention.relieve(snapshot, draft, &mut relief)?)
        })?;
        self.upkeep.relief = relief;
        if !scheduled {
            self.give_space_back(&head, retention)?;
        }
        Ok(scheduled)
    }

    fn reserve_bytes(head: &Head) -> u64 {
        (3 << 20) + head.logical_bytes / 32
    }

    fn has_room(&self, bytes: u64) -> bool {
        let reserve = self.store.read().map_or(0, |snapshot| Self::reserve_bytes(&snapshot.head));
        self.store.folder.free_bytes() > reserve + bytes
    }

    fn give_space_back(&mut self, head: &Head, retention: &Retention) -> Result<(), StoreError> {
        if let Err(error) = self.store.folder.keep_reserve(Self::reserve_bytes(head)) {
            tracing::warn!(%error, "cannot set disk space aside");
        }
        let mut size = self.store.folder.size();
        let has_grown = size > self.upkeep.rewritten_to + self.upkeep.rewritten_to / 4;
        if size > retention.rewrite_above() && has_grown && self.has_room(4 * head.logical_bytes) {
            let (before, started) = (size, Instant::now());
            let rewritten = self.rewrite();
            size = self.store.folder.size();
            self.upkeep.rewritten_to = size;
            match rewritten {
                Ok(()) => tracing::info!(before, after = size, took = ?started.elapsed(), "rewrote the store"),
                Err(error) if error.damage().is_some() => return Err(error),
                Err(error) => tracing::warn!(%error, "cannot rewrite the store"),
            }
        }
        let over_cap = retention.shortfall(head, size);
        self.store.health.send_if_modified(|health| {
            if let (None, Some(cause)) = (&health.over_cap, &over_cap) {
                tracing::warn!(cause, "the disk cap is too low");
            }
            std::mem::replace(&mut health.over_cap, over_cap) != health.over_cap
        });
        Ok(())
    }

    /// Deleting never shrinks sled's file; copying what is left does. Queries go on meanwhile.
    pub fn rewrite(&mut self) -> Result<(), StoreError> {
        let store = std::sync::Arc::clone(&self.store);
        store.folder.build(migrate::FORMAT, |new| {
            let snapshot = store.read()?;
            copy(&snapshot.db, new, &snapshot.head, |_, _| true, &|_, _| ())
        })?;
        self.reopen(|| store.folder.swap_in())
    }
}

/// Copies the keys that `wanted` picks, as they are.
pub fn copy(
    old: &Db,
    new: &Db,
    head: &Head,
    wanted: fn(Tree, &[u8]) -> bool,
    progress: super::Progress<'_>,
) -> Result<(), StoreError> {
    let mut batch = Batch::default();
    for tree in Tree::ALL.into_iter().filter(|tree| *tree != Tree::Meta && wanted(*tree, &[])) {
        for entry in old.scan(tree, &[], &[]) {
            let (key, value) = entry?;
            if wanted(tree, &key) {
                batch.put(tree, key.to_vec(), value);
            }
            if batch.len() >= KEYS_PER_COPY {
                progress(batch.bytes, head.logical_bytes);
                new.commit(&std::mem::take(&mut batch), head.clone())?;
            }
        }
    }
    new.commit(&batch, head.clone())?;
    Ok(())
}
