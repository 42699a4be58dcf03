//! Keeps the log in sled short: recent rows are folded into the state, sealed into a segment, and then trimmed.

use itertools::Itertools;

use super::Task;
use crate::model::{Class, Time};
use crate::store::engine::{log, state};
use crate::store::error::StoreError;
use crate::store::format::row::Row;
use crate::store::write::Writer;

/// Pieces of the log removed in one transaction.
const TRIMMED_PER_STEP: usize = 200;
/// At this many seals' worth of recent rows, ingestion waits for the sealing.
const MAX_BACKLOG: u64 = 4;

impl Writer {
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
}
