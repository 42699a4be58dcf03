//! The only code that knows sled and bincode.
//!
//! ```text
//! Change ─ingest─► Draft ─one transaction─► log (streams of blocks) ◄─ events, the past
//!                                           state, indexes          ◄─ the present
//!                                           checkpoints, head
//! ```
//!
//! The log is the truth; state and indexes are derived from it. There is one [`Writer`]. It holds
//! the lock from the start of a transaction until that is flushed, so a [`Snapshot`] is consistent
//! and shows nothing that a kill could take back. `docs/architecture.md` has the layout.

mod backup;
mod block;
mod codec;
mod db;
mod derive;
mod draft;
mod events;
mod folder;
mod head;
mod hot;
mod ingest;
mod keys;
mod log;
mod migrate;
mod recorder;
mod retention;
mod stream;
mod sweep;
mod upkeep;
mod verify;
mod view;
mod writer;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{MappedRwLockReadGuard, RwLock, RwLockReadGuard};
use tokio::sync::watch;

pub use backup::{Backup, restore};
pub use derive::rebuild;
pub use events::{EventFilter, Logged};
pub use head::{Head, Horizon};
pub use verify::verify;
pub use view::Moment;
pub use writer::Writer;

use crate::model::{Checkpoint, Class, Kind, Need, Seq, SourceId, Sources};
use crate::rules::{Range, Read, ReadError, View};
use db::{Db, Tree};
use folder::Folder;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} is in use by another vpa-index; stop that one, or ask it with --server", .0.display())]
    InUse(PathBuf),
    #[error("{} holds store format {found}, but this vpa-index reads formats up to {known}; upgrade it", path.display())]
    TooNew { path: PathBuf, found: u32, known: u32 },
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: std::io::Error },
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl StoreError {
    pub fn damage(&self) -> Option<&str> {
        if let Self::Read(ReadError::Damaged(cause)) = self { Some(cause) } else { None }
    }
}

/// Told how many more bytes of a long job are done, and of how many in all.
pub type Progress<'a> = &'a dyn Fn(u64, u64);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Create the store if there is none, and set a damaged one aside.
    Serve,
    /// As `Serve`, for a folder that is thrown away afterwards: nothing is synced or reserved.
    Temporary,
    /// The store must exist, and damage is an error.
    Inspect,
}

pub struct Store {
    folder: Folder,
    /// `None` only while sled cannot be opened again after a fault.
    current: RwLock<Option<Snapshot>>,
    committed: watch::Sender<Seq>,
    health: watch::Sender<Health>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Health {
    /// Why nothing can be written for now.
    pub stalled: Option<String>,
    /// Why `--max-disk` cannot be met.
    pub over_cap: Option<String>,
    pub damage: Option<String>,
}

/// The store between two commits.
pub struct Snapshot {
    db: Db,
    head: Head,
    sources: Sources,
    /// The last change that the rules could notice, by namespace, since the store was opened.
    touched: HashMap<String, Seq>,
}

pub type Reader<'a> = MappedRwLockReadGuard<'a, Snapshot>;

impl Store {
    pub fn open(path: &Path, mode: Mode) -> Result<(Arc<Self>, Writer), StoreError> {
        let folder = Folder::lock(path, mode)?;
        let snapshot = match Snapshot::open(&folder) {
            Err(error) if mode != Mode::Inspect && error.damage().is_some() => {
                folder.set_aside(error.damage().unwrap_or_default())?;
                Snapshot::open(&folder)?
            }
            opened => opened?,
        };
        let store = Arc::new(Self {
            folder,
            committed: watch::Sender::new(snapshot.head.seq),
            current: RwLock::new(Some(snapshot)),
            health: watch::Sender::default(),
        });
        let mut writer = Writer::new(Arc::clone(&store));
        // Asking the folder, not this run, also covers a kill just after setting a store aside.
        if mode != Mode::Inspect && store.read()?.head.seq == 0 && store.folder.has_set_aside() {
            writer.record_lost_history()?;
        }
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

    pub fn health(&self) -> watch::Receiver<Health> {
        self.health.subscribe()
    }

    /// Whether changes are being committed.
    pub fn is_healthy(&self) -> bool {
        let health = self.health.borrow();
        health.stalled.is_none() && health.damage.is_none()
    }

    /// Notes damage found while running, so that the next open sets the store aside.
    pub fn report_damage(&self, cause: &str) {
        self.folder.mark_damaged(cause);
        self.health.send_modify(|health| health.damage = Some(cause.to_owned()));
    }

    pub fn disk_bytes(&self) -> u64 {
        self.folder.size()
    }
}

impl Snapshot {
    fn open(folder: &Folder) -> Result<Self, StoreError> {
        migrate::to_current_format(folder)?;
        let mut db = folder.open_db()?;
        db.hot = Some(hot::Hot::new());
        let head = db.head()?;
        folder.check_mark(head.seq)?;
        let mut snapshot = Self { db, head, sources: Sources::default(), touched: HashMap::new() };
        snapshot.load_sources()?;
        Ok(snapshot)
    }

    fn load_sources(&mut self) -> Read<()> {
        let mut sources = Sources::default();
        for record in self.scan(Range::of(&Kind::SOURCE, None)) {
            sources.note(&record?);
        }
        self.sources = sources;
        Ok(())
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn checkpoint(&self, source: &SourceId) -> Read<Option<Checkpoint>> {
        let stored = self.db.get(Tree::Checkpoints, &keys::object(&source.gap_key()))?;
        stored.map(|bytes| codec::decode(&bytes)).transpose()
    }

    /// Whether objects of a kind are read here, as opposed to known only by name.
    pub fn holds_kind(&self, kind: &Kind, namespace: &str) -> bool {
        self.sources.shows(kind, namespace)
    }

    /// The kinds of which the log has any entry.
    pub fn logged_kinds(&self) -> Read<std::collections::BTreeSet<Kind>> {
        let mut kinds = std::collections::BTreeSet::new();
        for class in [Class::Changes, Class::Pods] {
            let found =
                self.db.distinct(Tree::Tails, &keys::entries_of(class), |rest| keys::Parts(rest).kind_bytes())?;
            for bytes in found {
                kinds.insert(keys::Parts(&bytes).kind()?);
            }
        }
        Ok(kinds)
    }

    /// The kinds that stored objects depend on: one seek per kind, however many objects.
    pub fn needed_kinds(&self, need: Need) -> Read<Vec<Kind>> {
        let prefix = keys::needs(need);
        let kinds = self.db.distinct(Tree::Index, &prefix, |rest| keys::Parts(rest).kind_bytes())?;
        kinds.iter().map(|bytes| keys::Parts(bytes).kind()).collect()
    }

    /// The namespaces whose revision is beyond `seq`, or `None` if all have moved.
    pub fn revised_since(&self, seq: Seq) -> Option<Vec<String>> {
        let revised = self.touched.iter().filter(|(_, touched)| **touched > seq);
        revised.map(|(scope, _)| (!scope.is_empty()).then(|| scope.clone())).collect()
    }

    /// Point reads and scans since sled was opened.
    #[cfg(feature = "rig")]
    pub fn reads(&self) -> u64 {
        self.db.reads.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Moves whenever a rule's answer about this namespace might. Cluster-wide changes count.
    pub fn revision(&self, namespace: &str) -> Seq {
        let touched = |scope: &str| self.touched.get(scope).copied().unwrap_or(0);
        touched(namespace).max(touched(""))
    }
}
