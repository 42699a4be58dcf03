//! What the writer and the questions share: the open store behind its lock, and how it is doing.

use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use tokio::sync::watch;

use super::engine::folder::{Folder, Mode};
use super::error::StoreError;
use super::live::Live;
use crate::budget;
use crate::model::{Seq, Time};
use crate::rules::{Read, ReadError};

pub struct Store {
    /// `None` only while sled cannot be opened again after a fault.
    pub(super) current: RwLock<Option<Live>>,
    pub(super) committed: watch::Sender<Seq>,
    /// The last entry that is safe from power loss.
    pub(super) durable: Mutex<Seq>,
    pub(super) health: watch::Sender<Health>,
    /// The most that the folder may take up for its volume's sake, once the upkeep has measured that.
    pub(super) volume_cap: Mutex<Option<u64>>,
    /// Last, so that the folder stays locked until sled is closed.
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
    pub(super) fn new(folder: Folder, live: Live) -> Self {
        Self {
            committed: watch::Sender::new(live.head.seq),
            durable: Mutex::new(folder.mark()),
            current: RwLock::new(Some(live)),
            health: watch::Sender::default(),
            volume_cap: Mutex::default(),
            folder,
        }
    }

    /// Holds up the writer until dropped. Never take two at once.
    pub(super) fn read(&self) -> Read<MappedRwLockReadGuard<'_, Live>> {
        let current = loop {
            budget::check()?;
            match budget::deadline() {
                Some(deadline) if let Some(current) = self.current.try_read_until(deadline) => break current,
                Some(_) => {}
                None => break self.current.read(),
            }
        };
        RwLockReadGuard::try_map(current, Option::as_ref)
            .map_err(|_| ReadError::Unavailable("it is being reopened after a disk fault".into()))
    }

    /// Whether the first sync has finished, if that can be told without waiting.
    pub fn is_ready(&self) -> Option<bool> {
        Some(self.current.try_read()?.as_ref()?.head.ready)
    }

    /// `None` while sled is being reopened.
    pub fn last_event_time(&self) -> Option<Time> {
        Some(self.current.read().as_ref()?.head.time)
    }

    /// Whether it outlasts the process, and so has a past.
    pub fn is_kept(&self) -> bool {
        self.folder.mode != super::Mode::Temporary
    }

    /// Point reads and scans since sled was opened.
    #[cfg(feature = "harness")]
    pub fn reads(&self) -> Read<u64> {
        Ok(self.read()?.db.reads.load(std::sync::atomic::Ordering::Relaxed))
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
