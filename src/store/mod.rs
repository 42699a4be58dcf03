//! The only code that knows sled and bincode.
//!
//! ```text
//! Change ─► write ─one commit─► sled: log, state, indexes, checkpoints, catalogue ◄─ the present
//!                                 │ retention: seal, merge, thin, cut, expire
//!                                 ▼
//!                               segments ◄─ history: events, the past
//! ```
//!
//! The log is the truth; state and indexes are derived from it. There is one [`Writer`]. It holds
//! the lock from the start of a transaction until that is flushed, so a [`Snapshot`] is consistent
//! and shows nothing that a kill could take back. `docs/architecture.md` has the layout.

mod admin;
mod engine;
mod error;
mod format;
mod history;
mod retention;
mod segment;
mod snapshot;
mod write;

use std::path::Path;
use std::sync::Arc;

use parking_lot::{MappedRwLockReadGuard, Mutex, RwLock, RwLockReadGuard};
use tokio::sync::watch;

pub use admin::{Backup, Progress, rebuild, restore, verify};
pub use engine::folder::Mode;
pub use error::StoreError;
pub use format::head::Head;
pub use history::{EventFilter, Horizon, Logged, Moment};
pub use snapshot::Snapshot;
pub use write::Writer;

use crate::model::Seq;
use crate::rules::{Read, ReadError};
use engine::folder::Folder;

pub struct Store {
    /// `None` only while sled cannot be opened again after a fault.
    current: RwLock<Option<Snapshot>>,
    committed: watch::Sender<Seq>,
    /// The last entry that is safe from power loss.
    durable: Mutex<Seq>,
    health: watch::Sender<Health>,
    /// Last, so that the folder stays locked until sled is closed.
    folder: Folder,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Why nothing can be written for now.
    pub stalled: Option<String>,
    /// Why `--max-disk` cannot be met.
    pub over_cap: Option<String>,
    pub damage: Option<String>,
}

pub type Reader<'a> = MappedRwLockReadGuard<'a, Snapshot>;

impl Store {
    /// `progress` is that of a migration, if there is one.
    pub fn open(path: &Path, mode: Mode, progress: Progress<'_>) -> Result<(Arc<Self>, Writer), StoreError> {
        let (folder, snapshot) = admin::open(path, mode, progress)?;
        let store = Arc::new(Self {
            committed: watch::Sender::new(snapshot.head.seq),
            durable: Mutex::new(folder.mark()),
            current: RwLock::new(Some(snapshot)),
            health: watch::Sender::default(),
            folder,
        });
        let writer = Writer::new(Arc::clone(&store))?;
        Ok((store, writer))
    }

    /// Holds up the writer until dropped, so keep it for one query. Never take two at once.
    pub fn read(&self) -> Read<Reader<'_>> {
        RwLockReadGuard::try_map(self.current.read(), Option::as_ref)
            .map_err(|_| ReadError::Unavailable("it is being reopened after a disk fault".into()))
    }

    /// A reader, if one can be had without waiting.
    pub fn try_read(&self) -> Option<Reader<'_>> {
        RwLockReadGuard::try_map(self.current.try_read()?, Option::as_ref).ok()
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

    fn sync(&self, mut durable: parking_lot::MutexGuard<'_, Seq>) -> Result<(), StoreError> {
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

    pub fn disk_bytes(&self) -> u64 {
        self.folder.size()
    }
}
