//! The one writer: commits, and what it takes to keep committing.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use super::checkpoints::put_spare;
use super::ingest::Ingest;
use super::pending::{Commit, PendingCommit};
use crate::model::{Change, Coverage, Kind, ListedVersion, Position, Range, Read, ReadError, SourceId, Time};
use crate::store::admin::{self, Progress};
use crate::store::committed::Committed;
use crate::store::engine::db::Db;
use crate::store::engine::folder::Mode;
use crate::store::engine::guarded::Load;
use crate::store::engine::log::Anchors;
use crate::store::engine::volume::MIN_FREE_BYTES;
use crate::store::error::StoreError;
use crate::store::format::catalogue::ByClass;
use crate::store::format::head::Point;
use crate::store::present::Present;
use crate::store::retention::Upkeep;
use crate::store::segment::Segment;
use crate::store::shared::{Health, Store};

const RETRY_EVERY: Duration = Duration::from_millis(250);
/// sled writes whole pages for small changes, so a batch takes up more than its own size.
const WRITE_AMPLIFICATION: u64 = 8;
/// With nothing else to commit, that the sources are current is stored this often.
const HEARTBEAT: Duration = Duration::from_secs(5);

pub struct Writer {
    /// The first field, so that the upkeep's threads end before the store is closed.
    pub(in crate::store) upkeep: Upkeep,
    pub(in crate::store) store: Arc<Store>,
    ingest: Ingest,
    /// The anchors of the rows since each class's last seal began.
    pub(in crate::store) anchors: ByClass<Anchors>,
    /// Segments that the catalogue no longer lists. A power cut could bring back one that does.
    unlisted: Vec<Arc<Segment>>,
    unsynced: bool,
    /// Room is being freed for a write that waits. That write's own loop does the trying again.
    is_freeing: bool,
    /// While false, a write that fails for want of a working disk is tried again and again.
    fails_fast: Arc<AtomicBool>,
}

impl Writer {
    /// `progress` is that of a migration, if there is one.
    pub fn open(path: &Path, mode: Mode, progress: Progress<'_>) -> Result<(Arc<Store>, Self), StoreError> {
        let (folder, opened) = admin::open(path, mode, progress)?;
        let store = Arc::new(Store::new(folder, opened));
        Ok((Arc::clone(&store), Self::new(store)?))
    }

    fn new(store: Arc<Store>) -> Result<Self, StoreError> {
        // A command on a stopped store may need only a few objects.
        if let Present::Stored(stored) = &store.read()?.present
            && store.folder.mode != Mode::Inspect
        {
            stored.start_decoding();
        }
        let (upkeep, fails_fast) = (Upkeep::new(&store)?, Arc::new(AtomicBool::new(true)));
        let (ingest, anchors, unlisted, unsynced, is_freeing) = Default::default();
        Ok(Self { upkeep, store, ingest, anchors, unlisted, unsynced, is_freeing, fails_fast })
    }

    /// From now on, waits out disk faults until the returned flag is set.
    pub fn wait_out_faults(&mut self) -> Arc<AtomicBool> {
        self.fails_fast.store(false, Ordering::Relaxed);
        Arc::clone(&self.fails_fast)
    }

    /// Commits the changes in order, in as many transactions as it takes to keep each short.
    pub fn apply(&mut self, now: Time, changes: impl IntoIterator<Item = Change>) -> Result<(), StoreError> {
        let mut queue = VecDeque::from_iter(changes);
        while !queue.is_empty() {
            self.write_with_ingest(|ingest, pending| {
                while let Some(change) = queue.pop_front_if(|_| !pending.is_full()) {
                    if let Some(rest) = ingest.apply(pending, now, change)? {
                        queue.push_front(rest);
                    }
                }
                // On their own, positions can wait: replaying events that changed nothing is harmless.
                if !pending.changes_nothing() {
                    pending.extend_watching(now);
                    ingest.store_positions(pending)?;
                }
                Ok(())
            })?;
            self.keep_log_short(now)?;
        }
        Ok(())
    }

    /// Notes whether every source is current. A run's first call must report a loss, or the span
    /// that the last run left open would take in the time between them.
    pub fn note_coverage(&mut self, now: Time, coverage: Coverage, is_last: bool) -> Result<(), StoreError> {
        self.write(|pending| {
            if let Some(since) = coverage.lost_since {
                pending.end_watching(since);
            }
            let is_due = |until: Point| is_last || now.since(until.time) >= HEARTBEAT;
            match (coverage.current_since.filter(|_| pending.head.ready), pending.head.watching) {
                (Some(since), None) => {
                    let since = since.min(now);
                    pending.begin_watching(Point { seq: pending.last.history.seq_at(since)?, time: since });
                    pending.extend_watching(now);
                }
                (Some(_), Some(span)) if is_due(span.until) => pending.extend_watching(now),
                (Some(_), Some(_)) => {}
                (None, _) => pending.end_watching(now),
            }
            Ok(())
        })
    }

    /// Stores the positions that were waiting for a commit.
    pub fn store_positions(&mut self) -> Result<(), StoreError> {
        if self.ingest.has_positions() { self.write_with_ingest(Ingest::store_positions) } else { Ok(()) }
    }

    fn write_with_ingest(
        &mut self,
        fill: impl FnOnce(&mut Ingest, &mut PendingCommit<'_>) -> Read<()>,
    ) -> Result<(), StoreError> {
        let mut ingest = std::mem::take(&mut self.ingest);
        let written = self.write(|pending| fill(&mut ingest, pending));
        self.ingest = ingest;
        written
    }

    /// Keeps the checkpoints' latest writes for the next run, whose watch resumes beyond them.
    pub fn store_spares(&mut self) -> Result<(), StoreError> {
        let last = self.store.read()?;
        // A present that is not yet decoded has taken no write.
        let Present::Decoded(present) = &last.present else { return Ok(()) };
        let checkpoints = present.scan(Range::of(&Kind::CHECKPOINT, None)).map(|current| &current.object);
        let mut unlogged = checkpoints.filter(|object| object.checkpoint().is_some_and(|it| it.is_unlogged)).peekable();
        while unlogged.peek().is_some() {
            self.write(|pending| {
                while let Some(checkpoint) = unlogged.next_if(|_| !pending.is_full()) {
                    put_spare(pending, checkpoint)?;
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    pub fn position(&mut self, source: &SourceId) -> Result<Option<Position>, StoreError> {
        self.store_positions()?;
        Ok(self.store.snapshot()?.position(source))
    }

    /// Says which of these versions are the stored ones. What an older format kept of an object is less than a list
    /// would bring, whatever its version.
    pub fn are_stored(&self, listed_versions: &[ListedVersion]) -> Result<Vec<bool>, StoreError> {
        let last = self.store.read()?;
        let (present, migrated) = (last.present.decoded()?, last.history.catalogue.migrated);
        let is_stored = |listed_version: &ListedVersion| {
            let current = present.get(&listed_version.key).filter(|current| current.seq > migrated);
            current.is_some_and(|current| listed_version.is_kept_as(&current.version().object.meta))
        };
        Ok(listed_versions.iter().map(is_stored).collect())
    }

    /// Makes what is committed safe from power loss too.
    pub fn sync(&mut self) -> Result<(), StoreError> {
        if std::mem::take(&mut self.unsynced) {
            self.persist(|writer| writer.store.sync(writer.store.durable.lock()))?;
        }
        self.unlisted.drain(..).for_each(|segment| segment.make_obsolete());
        Ok(())
    }

    /// Goes on with what can be saved of a store whose sled turned out to be damaged.
    pub fn recover(&mut self, cause: &str) -> Result<(), StoreError> {
        self.upkeep.cancel();
        let store = Arc::clone(&self.store);
        let last = store.read().ok();
        // Readers are refused meanwhile, since this can take a while.
        store.publish(None);
        *store.db.write() = None;
        let (mut durable, (db, committed)) =
            (store.durable.lock(), admin::recover(&store.folder, cause, last.as_deref())?);
        *durable = store.folder.mark();
        *store.db.write() = Some(db);
        store.publish(Some(committed));
        drop(durable);
        store.health.send_replace(Health::default());
        *self = Self::new(store)?;
        Ok(())
    }

    /// Commits whatever `fill` puts into a pending commit, if anything.
    pub(in crate::store) fn write<T>(
        &mut self,
        fill: impl FnOnce(&mut PendingCommit<'_>) -> Read<T>,
    ) -> Result<T, StoreError> {
        let (last, db) = (self.store.read()?, self.store.db()?);
        let mut pending = PendingCommit::new(&last, &db);
        let outcome = fill(&mut pending)?;
        if pending.changes_nothing() {
            if let Cow::Owned(refreshed) = pending.present {
                self.store.replace(Some(Committed { present: refreshed, ..Committed::clone(&last) }));
            }
            return Ok(outcome);
        }
        let frees_room = pending.frees_room
            || matches!(&pending.catalogue, Cow::Owned(new) if new.classes != last.history.catalogue.classes);
        // Should the commit fail, later rows must not be patches to any of its own.
        let mut anchors = std::mem::take(&mut self.anchors);
        let mut commit = pending.finish(&mut anchors)?;
        drop((last, db));
        if frees_room {
            let store = Arc::clone(&self.store);
            self.persist(|writer| store.folder.volume().drawing_on_reserve(|| writer.commit(&commit)))?;
        } else {
            let room = MIN_FREE_BYTES + WRITE_AMPLIFICATION * commit.batch.bytes;
            self.persist(|writer| {
                if writer.store.folder.volume().free_bytes() < room {
                    let made = writer.make_room(room);
                    commit.rebase(&writer.store.read()?.history.catalogue)?;
                    made?;
                }
                writer.commit(&commit)
            })?;
        }
        (self.anchors, self.unsynced) = (anchors, true);
        self.upkeep.note_written(&commit.batch);
        Ok(outcome)
    }

    fn commit(&mut self, commit: &Commit) -> Result<(), StoreError> {
        let mut locked = self.store.db.write();
        let db = locked.as_ref().ok_or_else(|| ReadError::Unavailable("it is closed".into()))?;
        // After a failure, sled shows writes that may not be on disk. Nobody may see those.
        let head = db.commit(&commit.batch, commit.head.clone()).inspect_err(|_| *locked = None)?;
        let (committed, unlisted) = commit.applied_to(&*self.store.read()?, head, &self.store.folder.segments())?;
        self.store.publish(Some(committed));
        self.unlisted.extend(unlisted);
        Ok(())
    }

    /// Frees what history may give until the disk has `room`, and fails if that is not enough.
    pub(in crate::store) fn make_room(&mut self, room: u64) -> Result<(), StoreError> {
        let mut freed = Ok(!self.is_freeing);
        while matches!(freed, Ok(true)) && self.store.folder.volume().free_bytes() < room {
            self.is_freeing = true;
            freed = self.free_room();
            self.is_freeing = false;
        }
        match freed {
            Err(error) if error.damage().is_some() => Err(error),
            _ => self.store.folder.volume().require_free(room),
        }
    }

    /// Runs a write, and again after each fault, saying why it waits.
    pub(in crate::store) fn persist(
        &mut self,
        mut attempt: impl FnMut(&mut Self) -> Result<(), StoreError>,
    ) -> Result<(), StoreError> {
        loop {
            let result = attempt(self);
            if self.is_freeing {
                return result;
            }
            let stalled = result.as_ref().err().map(|error| format!("cannot write: {error}"));
            self.set_stalled(stalled);
            match result {
                Err(error) if error.damage().is_none() && !self.fails_fast.load(Ordering::Relaxed) => {}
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
    pub(in crate::store) fn mend(&mut self) -> Result<(), StoreError> {
        if self.store.db().and_then(|db| db.check()).is_ok() {
            return Ok(());
        }
        self.store.folder.volume().release_reserve();
        let mut db = self.store.db.write();
        *db = None;
        let (reopened, committed) = admin::load(&self.store.folder)?;
        *db = Some(reopened);
        // The commit that seemed to fail may have reached the disk.
        if committed.head != self.store.read()?.head {
            self.store.publish(Some(committed));
        }
        Ok(())
    }

    /// Closes sled and opens it again, which is when it writes the snapshot that it starts from.
    pub(in crate::store) fn reopen(&mut self, load: Load) -> Result<(), StoreError> {
        if self.store.folder.mode == Mode::Serve {
            let mut db = self.store.db.write();
            *db = None;
            *db = Some(Db::new(self.store.folder.open_sled(load)?)?);
        }
        Ok(())
    }
}
