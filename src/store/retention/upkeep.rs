//! What the writer does between changes, one short step at a time.
//!
//! Two jobs may run beside it: a seal, which ingestion depends on, and one of any other kind.

use std::sync::atomic::AtomicBool;
use std::time::Instant;

use super::job::{Edit, Job};
use super::plan::Planner;
use super::{Task, cap};
use crate::model::{Class, Retention, Time};
use crate::store::committed::Committed;
use crate::store::engine::folder::Mode;
use crate::store::engine::volume::MIN_FREE_BYTES;
use crate::store::error::StoreError;
use crate::store::format::catalogue::{Catalogue, SegmentListing};
use crate::store::format::row::Row;
use crate::store::write::Writer;

impl Writer {
    /// Says what may be freed if the disk is full. History is pruned by `now`, so that must be beyond doubt.
    pub fn set_retention(&mut self, now: Time, retention: &Retention) {
        self.upkeep.set_retention(now, *retention);
    }

    /// Takes one step, with `now` and `retention` as for [`Self::set_retention`]. Returns whether there is more to do
    /// right away.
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

    pub(super) fn plan<T>(&self, now: Time, plan: impl FnOnce(&Planner<'_>) -> T) -> Result<T, StoreError> {
        let jobs = self.upkeep.seal.iter().chain(&self.upkeep.other);
        let busy: Vec<u64> = jobs.flat_map(|job| &job.replaces).copied().collect();
        let retention = &Retention { max_disk: self.cap(), ..self.upkeep.retention };
        Ok(plan(&Planner { history: &self.store.read()?.history, retention, now, busy: &busy }))
    }

    /// On a full disk, setting a segment aside has to wait, and questions that need the segment get 503 meanwhile.
    fn try_to_set_damage_aside(&mut self) -> Result<bool, StoreError> {
        if self.upkeep.is_pausing() {
            return Ok(false);
        }
        self.set_damage_aside().or_else(|error| self.pause_after(error).map(|()| false))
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

    /// Runs a task on the writer's own thread, however little room the disk has.
    pub(super) fn run_now(&mut self, task: &Task) -> Result<Vec<SegmentListing>, StoreError> {
        let (id, origin) = (self.upkeep.take_ids(task), self.store.read()?.origin());
        task.run(&self.store.folder.segments(), id, &origin, &AtomicBool::new(false))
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

    pub(super) fn room_for(&self, task: &Task) -> Result<u64, StoreError> {
        let inputs = task.inputs.iter().map(|input| input.listing.file_bytes);
        Ok(inputs.chain(task.recent.iter().map(Row::weight)).sum::<u64>() + self.room_for_sled()?)
    }

    /// The free space that upkeep must leave to sled.
    pub(super) fn room_for_sled(&self) -> Result<u64, StoreError> {
        Ok(MIN_FREE_BYTES + reserve_bytes(&*self.store.read()?))
    }
}

/// About the size of the snapshot that sled writes when it is opened, with room to spare.
fn reserve_bytes(committed: &Committed) -> u64 {
    (3 << 20) + committed.head.sled_bytes / 32
}
