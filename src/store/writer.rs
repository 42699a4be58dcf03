//! The one writer: commits, and what it takes to keep committing.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use bytesize::ByteSize;

use super::draft::{Commit, Draft};
use super::folder::MIN_FREE_BYTES;
use super::ingest::{self, Ingest};
use super::recorder::Recorder;
use super::upkeep::Upkeep;
use super::{Snapshot, Store, StoreError};
use crate::model::{Change, Gap, GapCause, Kind, Time};
use crate::rules::{Read, ReadError};

const RETRY_EVERY: Duration = Duration::from_millis(250);
/// sled writes whole pages for small changes, so a batch takes up more than its own size.
const WRITE_AMPLIFICATION: u64 = 8;

pub struct Writer {
    pub(super) store: Arc<Store>,
    ingest: Ingest,
    pub(super) upkeep: Upkeep,
    unsynced: bool,
    /// While false, a write that fails for want of a working disk is tried again and again.
    impatient: Arc<AtomicBool>,
}

impl Writer {
    pub(super) fn new(store: Arc<Store>) -> Self {
        let impatient = Arc::new(AtomicBool::new(true));
        Self { store, ingest: Ingest::default(), upkeep: Upkeep::default(), unsynced: false, impatient }
    }

    /// From now on, waits out disk faults until the returned flag is set.
    pub fn wait_out_faults(&mut self) -> Arc<AtomicBool> {
        self.impatient.store(false, Ordering::Relaxed);
        Arc::clone(&self.impatient)
    }

    /// Commits the changes in order, in as many transactions as it takes to keep each short.
    pub fn apply(&mut self, now: Time, changes: impl IntoIterator<Item = Change>) -> Result<(), StoreError> {
        let mut queue = VecDeque::from_iter(changes);
        while !queue.is_empty() {
            let mut ingest = std::mem::take(&mut self.ingest);
            let written = self.write(|snapshot, draft| {
                while let Some(change) = queue
                    .pop_front_if(|change| draft.is_empty() || !draft.is_full() && !ingest::needs_empty_draft(change))
                {
                    if let Some(rest) = ingest.apply(draft, now, change)? {
                        queue.push_front(rest);
                    }
                }
                // On their own, checkpoints can wait: replaying events that changed nothing is harmless.
                if !draft.is_empty() || draft.head != snapshot.head {
                    ingest.store_checkpoints(draft)?;
                }
                Ok(())
            });
            self.ingest = ingest;
            written?;
        }
        Ok(())
    }

    /// Stores the checkpoints that were waiting for a commit.
    pub fn store_checkpoints(&mut self) -> Result<(), StoreError> {
        let mut ingest = std::mem::take(&mut self.ingest);
        let written = match ingest.has_checkpoints() {
            true => self.write(|_, draft| ingest.store_checkpoints(draft)),
            false => Ok(()),
        };
        self.ingest = ingest;
        written
    }

    /// Makes what is committed safe from power loss too.
    pub fn sync(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.unsynced) {
            let seq = *self.store.committed.borrow();
            self.persist(0, |writer| writer.store.folder.sync(seq))?;
        }
        Ok(())
    }

    /// Sets a store that turned out to be damaged aside, and goes on with an empty one.
    pub fn start_afresh(&mut self, cause: &str) -> Result<(), StoreError> {
        let store = Arc::clone(&self.store);
        self.reopen(|| store.folder.set_aside(cause))?;
        (self.ingest, self.upkeep) = Default::default();
        store.health.send_replace(super::Health::default());
        self.record_lost_history()
    }

    pub(super) fn record_lost_history(&mut self) -> Result<(), StoreError> {
        let gap = Gap { reason: GapCause::StoreDamaged, since: None };
        self.write(|_, draft| Recorder::new(draft, Time::now()).gap(&Kind::STORE.key("", ""), gap))
    }

    /// Commits whatever `fill` puts into a draft, if anything.
    pub(super) fn write<T>(
        &mut self,
        fill: impl FnOnce(&Snapshot, &mut Draft<'_>) -> Read<T>,
    ) -> Result<T, StoreError> {
        let snapshot = self.store.read()?;
        let mut draft = Draft::new(&snapshot.db, snapshot.head.clone());
        let outcome = fill(&snapshot, &mut draft)?;
        if draft.is_empty() && draft.head == snapshot.head {
            return Ok(outcome);
        }
        let commit = draft.finish()?;
        drop(snapshot);
        let room = MIN_FREE_BYTES + WRITE_AMPLIFICATION * commit.batch.bytes;
        self.persist(room, |writer| writer.commit(&commit))?;
        self.unsynced = true;
        self.upkeep.note_written(commit.batch.len());
        Ok(outcome)
    }

    fn commit(&self, commit: &Commit) -> Result<(), StoreError> {
        let mut current = self.store.current.write();
        let Some(snapshot) = current.as_mut() else {
            return Err(ReadError::Unavailable("it is closed".into()).into());
        };
        let committed = snapshot.db.commit(&commit.batch, commit.head.clone()).and_then(|head| {
            snapshot.touched.extend(commit.touched.iter().map(|scope| (scope.clone(), head.seq)));
            snapshot.head = head;
            if commit.touched.contains("") { snapshot.load_sources() } else { Ok(()) }
        });
        match committed {
            Ok(()) => drop(self.store.committed.send_replace(snapshot.head.seq)),
            // sled now shows writes that may not be on disk. Nobody may see those.
            Err(_) => *current = None,
        }
        Ok(committed?)
    }

    /// Runs a write once the disk has `room`, and again after each fault, saying why it waits.
    pub(super) fn persist(
        &mut self,
        room: u64,
        attempt: impl Fn(&mut Self) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        loop {
            let free = self.store.folder.free_bytes();
            let result = if free < room {
                let (folder, free) = (self.store.folder.path().display(), ByteSize(free));
                Err(StoreError::Refused(format!("the disk that holds {folder} is full ({free} free)")))
            } else {
                attempt(self)
            };
            let stalled = result.as_ref().err().map(|error| format!("cannot write: {error}"));
            self.set_stalled(stalled);
            match result {
                Err(error) if error.damage().is_none() && !self.impatient.load(Ordering::Relaxed) => {}
                done => return done,
            }
            match self.mend() {
                Err(error) if error.damage().is_some() => return Err(error),
                _ => std::thread::sleep(RETRY_EVERY),
            }
        }
    }

    fn set_stalled(&self, stalled: Option<String>) {
        self.store.health.send_if_modified(|health| {
            match (&health.stalled, &stalled) {
                (None, Some(cause)) => tracing::error!(cause, "ingestion is paused"),
                (Some(_), None) => tracing::info!("ingestion goes on"),
                _ => {}
            }
            std::mem::replace(&mut health.stalled, stalled) != health.stalled
        });
    }

    /// sled never recovers from an I/O error, but opening it again does.
    pub(super) fn mend(&mut self) -> Result<(), StoreError> {
        if self.store.read().and_then(|snapshot| snapshot.db.check()).is_ok() {
            return Ok(());
        }
        self.store.folder.release_reserve();
        self.reopen(|| Ok(()))
    }

    /// Closes sled, runs `meanwhile`, and opens it again. Readers wait.
    pub(super) fn reopen(&mut self, meanwhile: impl FnOnce() -> Result<(), StoreError>) -> Result<(), StoreError> {
        let mut current = self.store.current.write();
        let before = current.take().map(|snapshot| (snapshot.head, snapshot.touched, snapshot.db.hot));
        let done = meanwhile();
        let mut snapshot = Snapshot::open(&self.store.folder)?;
        match before.filter(|(head, ..)| (&head.store_id, head.seq) == (&snapshot.head.store_id, snapshot.head.seq)) {
            Some((_, touched, hot)) => (snapshot.touched, snapshot.db.hot) = (touched, hot),
            // After a failed commit, what it touched is unknown, so everything counts as touched.
            None => snapshot.touched = [(String::new(), snapshot.head.seq)].into(),
        }
        *current = Some(snapshot);
        self.upkeep.note_opened();
        done
    }
}
