//! What the writer and the questions share: the last commit, sled, and how the store is doing.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use tokio::sync::watch;

use super::committed::Committed;
use super::engine::db::Db;
use super::engine::folder::{Folder, Mode};
use super::error::StoreError;
use crate::budget;
use crate::model::{Read, ReadError, Seq, Time};

pub struct Store {
    /// `None` only while a damaged store is being recovered.
    published: RwLock<Option<Arc<Committed>>>,
    /// `None` only while sled cannot be opened again after a fault. The writer holds the lock from the start of a
    /// transaction until it has published that, because sled's scans can see half of one.
    pub(super) db: RwLock<Option<Db>>,
    pub(super) committed: watch::Sender<Seq>,
    reads: AtomicU64,
    /// The last entry that is safe from power loss.
    pub(super) durable: Mutex<Seq>,
    pub(super) health: watch::Sender<Health>,
    /// The most that the folder may take up for its volume's sake, once the upkeep has measured that.
    pub(super) volume_cap: Mutex<Option<u64>>,
    /// The last field, so that the folder stays locked until sled is closed.
    pub(super) folder: Folder,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Why nothing can be written for now.
    pub stalled: Option<String>,
    /// Why `--max-disk` cannot be met.
    pub over_cap: Option<String>,
    pub damage: Option<String>,
}

impl Store {
    pub(super) fn new(folder: Folder, (db, committed): (Db, Committed)) -> Self {
        Self {
            committed: watch::Sender::new(committed.head.seq),
            durable: Mutex::new(folder.mark()),
            published: RwLock::new(Some(Arc::new(committed))),
            db: RwLock::new(Some(db)),
            reads: AtomicU64::new(0),
            health: watch::Sender::default(),
            volume_cap: Mutex::default(),
            folder,
        }
    }

    pub(super) fn read(&self) -> Read<Arc<Committed>> {
        self.published.read().clone().ok_or_else(|| ReadError::Unavailable("it is being recovered".into()))
    }

    pub(super) fn publish(&self, committed: Option<Committed>) {
        let seq = committed.as_ref().map(|committed| committed.head.seq);
        let replaced = self.replace(committed);
        seq.map(|seq| self.committed.send_replace(seq));
        drop(replaced);
    }

    /// Wakes nobody. Returns the old state, since freeing that can take a while and must not hold up a reader.
    pub(super) fn replace(&self, committed: Option<Committed>) -> Option<Arc<Committed>> {
        std::mem::replace(&mut *self.published.write(), committed.map(Arc::new))
    }

    /// Holds up the writer until dropped. Never take two at once.
    pub(super) fn db(&self) -> Read<MappedRwLockReadGuard<'_, Db>> {
        let db = loop {
            budget::check()?;
            match budget::deadline() {
                Some(deadline) if let Some(db) = self.db.try_read_until(deadline) => break db,
                Some(_) => {}
                None => break self.db.read(),
            }
        };
        RwLockReadGuard::try_map(db, Option::as_ref)
            .map_err(|_| ReadError::Unavailable("it is being reopened after a disk fault".into()))
    }

    /// Whether the first sync has finished. `None` while the store is being recovered.
    pub fn is_ready(&self) -> Option<bool> {
        Some(self.read().ok()?.head.ready)
    }

    /// `None` while the store is being recovered.
    pub fn last_event_time(&self) -> Option<Time> {
        Some(self.read().ok()?.head.time)
    }

    /// Whether the store outlasts the process, and so has a past.
    pub fn is_kept(&self) -> bool {
        self.folder.mode != Mode::Temporary
    }

    /// Reads are counted only for tests and benchmarks.
    pub(super) fn count_read(&self) {
        if cfg!(feature = "harness") {
            self.reads.fetch_add(1, Ordering::Relaxed);
        }
    }

    /// How many objects have been read from the present.
    #[cfg(feature = "harness")]
    pub fn reads(&self) -> u64 {
        self.reads.load(Ordering::Relaxed)
    }

    /// The last committed sequence number, as it moves.
    pub fn commits(&self) -> watch::Receiver<Seq> {
        self.committed.subscribe()
    }

    /// Returns once a committed entry is safe from power loss, and so keeps its number for good.
    pub fn make_durable(&self, seq: Seq) -> Result<(), StoreError> {
        let durable = self.durable.lock();
        if *durable < seq { self.sync(durable) } else { Ok(()) }
    }

    pub(super) fn sync(&self, mut durable: parking_lot::MutexGuard<'_, Seq>) -> Result<(), StoreError> {
        let committed = *self.committed.borrow();
        self.folder.sync(committed)?;
        *durable = committed;
        Ok(())
    }

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Whether changes are being committed.
    pub fn is_healthy(&self) -> bool {
        let health = self.health.borrow();
        health.stalled.is_none() && health.damage.is_none()
    }

    /// Notes damage to sled that was found while running, so that it is recovered from.
    pub fn report_damage(&self, cause: &str) {
        if self.folder.mode != Mode::Inspect {
            self.folder.note_damage(cause);
        }
        self.health.send_modify(|health| health.damage = Some(cause.to_owned()));
    }

    /// What [`Self::set_export_cursor`] was last given in this folder.
    pub fn export_cursor(&self) -> Option<Vec<u8>> {
        self.folder.export_cursor()
    }

    pub fn set_export_cursor(&self, cursor: &[u8]) -> Result<(), StoreError> {
        self.folder.set_export_cursor(cursor)
    }

    /// The cap that is in force on the folder's size.
    pub fn disk_cap(&self, max_disk: u64) -> u64 {
        self.volume_cap.lock().map_or(max_disk, |cap| cap.min(max_disk))
    }

    /// Walks the data folder.
    pub fn disk_bytes(&self) -> u64 {
        self.folder.size()
    }
}
