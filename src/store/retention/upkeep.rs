//! What the writer does between changes, one short step at a time.
//!
//! Two jobs may run beside it: a seal, which ingestion depends on, and one of any other kind.

use std::time::{Duration, Instant};

use bytesize::ByteSize;
use itertools::Itertools;

use super::job::{Edit, Job};
use super::plan::Planner;
use super::{Task, cap};
use crate::model::{Class, Retention, Time};
use crate::store::committed::Committed;
use crate::store::engine::folder::Mode;
use crate::store::engine::volume::MIN_FREE_BYTES;
use crate::store::engine::{log, state};
use crate::store::error::StoreError;
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::head::Point;
use crate::store::format::row::Row;
use crate::store::segment::Origin;
use crate::store::write::Writer;

/// Pieces of the log removed in one transaction.
const TRIMMED_PER_STEP: usize = 200;
/// At this many seals' worth of recent rows, ingestion waits for the sealing.
const MAX_BACKLOG: u64 = 4;

impl Committed {
    pub(in crate::store) fn origin(&self) -> Origin {
        let (mut sealed, mut now) = (ByClass::<Point>::default(), self.head.point());
        now.time =
            self.head.watching.map_or(now.time, |span| span.until.time).max(now.time.plus(Duration::from_millis(1)));
        for class in Class::ALL {
            let first = self.history.logs[class].recent.rows().next();
            sealed[class] = first.map_or(now, |row| Point { seq: row.seq - 1, time: row.time });
        }
        Origin { head: self.head.clone(), catalogue: self.history.catalogue.clone(), sealed }
    }
}

impl Writer {
    /// Says what may be freed if the disk is full. History is pruned by `now`, so that must be beyond doubt.
    pub fn set_retention(&mut self, now: Time, retention: &Retention) {
        self.upkeep.set_retention(now, *retention);
    }

    /// Takes one step, by such a time and retention. Returns whether there is more to do right away.
    pub fn tidy(&mut self, now: Time, retention: &Retention) -> Result<bool, StoreError> {
        self.set_retention(now, retention);
        self.persist(Self::mend)?;
        if self.try_to_set_damage_aside()? || self.keep_log_short(now)? || self.expire(now)? {
            return Ok(true);
        }
        if let Some(job) = self.upkeep.other.take_if(|job| job.is_finished()) {
            return self.install(job).or_else(|error| self.put_off(error)).map(|()| true);
        }
        if self.upkeep.other.is_none() && !self.upkeep.is_pausing() {
            self.start_other(now).or_else(|error| self.put_off(error))?;
        }
        Ok(false)
    }

    /// Whether a job is running, after which [`Self::tidy`] will have more to do.
    pub fn is_busy(&self) -> bool {
        self.upkeep.seal.is_some() || self.upkeep.other.is_some()
    }

    /// Starts to seal whatever is recent, due or not. Returns whether there is any such thing.
    #[cfg(feature = "harness")]
    pub fn seal_early(&mut self, now: Time) -> Result<bool, StoreError> {
        let task = self.plan(now, |planner| Class::ALL.into_iter().find_map(|class| planner.seal(class)))?;
        let has_recent = task.is_some();
        task.filter(|_| self.upkeep.seal.is_none()).map(|task| self.start_seal(task)).transpose()?;
        Ok(has_recent)
    }

    /// The part of upkeep that must keep pace with ingestion. Returns whether there is more to do.
    pub(in crate::store) fn keep_log_short(&mut self, now: Time) -> Result<bool, StoreError> {
        if self.plan(now, |planner| Class::ALL.iter().any(|class| planner.backlog(*class) >= MAX_BACKLOG))? {
            self.persist(|writer| writer.wait_for_seal(now))?;
        }
        if let Some(job) = self.upkeep.seal.take_if(|job| job.is_finished()) {
            self.install(job).or_else(|error| self.put_off(error))?;
        }
        if !self.upkeep.is_pausing() {
            self.start_due_seal(now).or_else(|error| self.put_off(error))?;
        }
        if !self.upkeep.is_trimmed {
            self.upkeep.is_trimmed = !self.write(|pending| {
                Class::ALL.into_iter().try_fold(false, |found, class| {
                    let sealed = pending.catalogue.classes[class].sealed().seq;
                    Ok(found || log::trim(pending.db, &mut pending.batch, class, sealed, TRIMMED_PER_STEP)?)
                })
            })?;
        }
        if self.upkeep.is_reopen_due()
            && self.store.read()?.head.ready
            && self.store.folder.volume().free_bytes() >= self.room_for_sled()?
        {
            let load = self.upkeep.note_reopening();
            self.persist(|writer| writer.mend().and_then(|()| writer.reopen(load)))?;
        }
        Ok(!self.upkeep.is_trimmed)
    }

    pub(super) fn plan<T>(&self, now: Time, plan: impl FnOnce(&Planner<'_>) -> T) -> Result<T, StoreError> {
        let jobs = self.upkeep.seal.iter().chain(&self.upkeep.other);
        let busy: Vec<u64> = jobs.flat_map(|job| &job.replaces).copied().collect();
        let retention = &Retention { max_disk: self.cap(), ..self.upkeep.retention };
        Ok(plan(&Planner { history: &self.store.read()?.history, retention, now, busy: &busy }))
    }

    pub(super) fn cap(&self) -> u64 {
        self.store.disk_cap(self.upkeep.retention.max_disk)
    }

    /// On a full disk it has to wait, and questions that need the segment get 503 meanwhile.
    fn try_to_set_damage_aside(&mut self) -> Result<bool, StoreError> {
        if self.upkeep.is_pausing() {
            return Ok(false);
        }
        self.set_damage_aside().or_else(|error| self.pause_after(error).map(|()| false))
    }

    fn wait_for_seal(&mut self, now: Time) -> Result<(), StoreError> {
        while self.set_damage_aside()? {}
        let task = self.due_seal(now)?.filter(|_| self.upkeep.seal.is_none());
        task.map(|task| self.room_for(&task).and_then(|room| self.make_room(room))).transpose()?;
        self.start_due_seal(now)?;
        self.upkeep.seal.take().map_or(Ok(()), |job| self.install(job))
    }

    fn start_due_seal(&mut self, now: Time) -> Result<(), StoreError> {
        if self.upkeep.seal.is_some() {
            return Ok(());
        }
        self.due_seal(now)?.map_or(Ok(()), |task| self.start_seal(task))
    }

    fn due_seal(&self, now: Time) -> Result<Option<Task>, StoreError> {
        self.plan(now, |planner| {
            let due = Class::ALL.into_iter().filter(|class| planner.is_seal_due(*class));
            planner.seal(due.max_by_key(|class| planner.backlog(*class))?)
        })
    }

    pub(super) fn start_seal(&mut self, task: Task) -> Result<(), StoreError> {
        // The rows that stay in sled must not be patches to those that go.
        self.anchors[task.class] = Default::default();
        let class = task.class;
        let job = self.start(task)?;
        self.fold_into_state(class)?;
        self.upkeep.seal = Some(job);
        Ok(())
    }

    /// Must come before a class's recent rows are sealed, since a start lays only the unsealed ones over the state.
    pub(super) fn fold_into_state(&mut self, class: Class) -> Result<(), StoreError> {
        let rows: Vec<Row> = self.store.read()?.history.logs[class].recent.last_rows(&[]).try_collect()?;
        let mut rest = &rows[..];
        while !rest.is_empty() {
            self.write(|pending| {
                pending.frees_room = true;
                state::fold_some(pending.db, &mut pending.batch, class, &mut rest)
            })?;
        }
        Ok(())
    }

    pub(super) fn start(&mut self, task: Task) -> Result<Job, StoreError> {
        self.store.folder.volume().require_free(self.room_for(&task)?)?;
        let (folder, id, origin) =
            (self.store.folder.segments(), self.upkeep.take_ids(&task), self.store.read()?.origin());
        Job::start(task.replaces.clone(), move |is_cancelled| {
            let written = task.run(&folder, id, &origin, is_cancelled)?;
            Ok(Box::new(move |catalogue: &mut _| task.install(written, catalogue)) as Edit)
        })
    }

    pub(super) fn install(&mut self, mut job: Job) -> Result<(), StoreError> {
        let edit = job.join()?;
        self.upkeep.is_trimmed = false;
        self.edit_segments(edit)
    }

    pub(super) fn edit_segments<T>(&mut self, edit: impl FnOnce(&mut Catalogue) -> T) -> Result<T, StoreError> {
        self.write(|pending| Ok(edit(pending.catalogue.to_mut())))
    }

    /// Upkeep that fails is tried again later, and ingestion goes on.
    pub(super) fn put_off(&mut self, error: StoreError) -> Result<(), StoreError> {
        // A damaged segment is set aside at the next step, which removes the cause.
        let has_damaged_segment = self.store.read()?.history.damage().is_some();
        if has_damaged_segment && error.damage().is_none() { Ok(()) } else { self.pause_after(error) }
    }

    fn pause_after(&mut self, error: StoreError) -> Result<(), StoreError> {
        if error.damage().is_some() {
            return Err(error);
        }
        tracing::warn!(%error, "cannot keep the history in order");
        self.upkeep.failed_at = Some(Instant::now());
        Ok(())
    }

    /// Moves the horizons by age, and forgets what lies before them. Returns whether it did.
    pub(super) fn expire(&mut self, now: Time) -> Result<bool, StoreError> {
        let horizons = self.plan(now, |planner| Class::ALL.map(|class| (class, planner.horizon(class))))?;
        self.write(|pending| {
            for (class, horizon) in horizons {
                let catalogued = &pending.catalogue.classes[class];
                let has_expired =
                    catalogued.segments.iter().rev().skip(1).any(|it| it.last.seq <= catalogued.horizon.seq);
                // A segment that cannot be read is set aside at the next step.
                let horizon = horizon.ok().flatten().map(|horizon| (horizon, false));
                if let Some((horizon, is_capped)) =
                    horizon.or(has_expired.then_some((catalogued.horizon, catalogued.is_capped)))
                {
                    let catalogue = pending.catalogue.to_mut();
                    catalogue.classes[class].expire(horizon, is_capped);
                    catalogue.watched.retain(|span| class != Class::Changes || span.until.seq >= horizon.seq);
                }
            }
            Ok(!pending.changes_nothing())
        })
    }

    fn start_other(&mut self, now: Time) -> Result<(), StoreError> {
        let size = self.measure()?;
        self.upkeep.other = self.choose_cuts(size)?;
        if self.upkeep.other.is_some() {
            return Ok(());
        }
        let is_cutting = cap::excess(&self.store.read()?.history.catalogue, size, self.cap()) > 0;
        self.report_cap(cap::shortfall(size, self.upkeep.retention.max_disk).filter(|_| !is_cutting));
        if self.store.folder.mode == Mode::Serve
            && let Err(error) = self.store.folder.volume().keep_reserve(reserve_bytes(&*self.store.read()?))
        {
            tracing::warn!(%error, "cannot set disk space aside");
        }
        self.upkeep.other = self.plan(now, |planner| planner.rewrite())??.map(|task| self.start(task)).transpose()?;
        Ok(())
    }

    /// Returns the folder's size, and brings the volume's cap up to date with it.
    pub(super) fn measure(&mut self) -> Result<u64, StoreError> {
        // Syncing lets the files of replaced segments go, which the folder's size must not count.
        self.sync()?;
        let (size, volume) = (self.store.folder.size(), self.store.folder.volume());
        if self.store.folder.mode == Mode::Serve {
            let cap = &mut *self.store.volume_cap.lock();
            *cap = Some(cap::of_volume(*cap, size, (volume.free_bytes(), volume.total_bytes())));
        }
        Ok(size)
    }

    /// Starts to choose cuts, if a folder of this size needs any and the last ones have been carried out.
    pub(super) fn choose_cuts(&self, size: u64) -> Result<Option<Job>, StoreError> {
        let history = &self.store.read()?.history;
        let excess = cap::excess(&history.catalogue, size, self.cap());
        if excess == 0 || history.catalogue.listings().any(|(_, listing)| listing.has_cut_rows) {
            return Ok(None);
        }
        let mut segments = ByClass::<Vec<_>>::default();
        Class::ALL.into_iter().for_each(|class| segments[class].clone_from(&history.logs[class].segments));
        tracing::info!(excess = %ByteSize(excess), cap = %ByteSize(self.cap()), "pruning early to stay under the disk cap");
        let job = Job::start(Vec::new(), move |_| {
            let cuts = cap::choose(&segments, excess)?;
            Ok(Box::new(move |catalogue: &mut _| cuts.install(catalogue)) as Edit)
        });
        job.map(Some)
    }

    fn report_cap(&self, over_cap: Option<String>) {
        self.store.health.send_if_modified(|health| {
            if let (None, Some(cause)) = (&health.over_cap, &over_cap) {
                tracing::warn!(cause, "the disk cap is too low");
            }
            std::mem::replace(&mut health.over_cap, over_cap) != health.over_cap
        });
    }

    fn room_for(&self, task: &Task) -> Result<u64, StoreError> {
        let inputs = task.inputs.iter().map(|input| input.listing.file_bytes);
        Ok(inputs.chain(task.recent.iter().map(Row::weight)).sum::<u64>() + self.room_for_sled()?)
    }

    /// Upkeep must not take this much.
    fn room_for_sled(&self) -> Result<u64, StoreError> {
        Ok(MIN_FREE_BYTES + reserve_bytes(&*self.store.read()?))
    }
}

/// About the size of the snapshot that sled writes when it is opened, with room to spare.
fn reserve_bytes(committed: &Committed) -> u64 {
    (3 << 20) + committed.head.sled_bytes / 32
}
