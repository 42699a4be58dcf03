//! Corrects the times that a clock which was ahead has left in the store.
//!
//! Times never fall, so one entry in the future would give its time to all that follow. The entries in the future
//! are therefore written again with the present time, and marked as having happened before it.

use super::{Task, plan};
use crate::model::{CLOCK_TOLERANCE, Class, Read, Time};
use crate::store::committed::Committed;
use crate::store::error::StoreError;
use crate::store::write::Writer;

impl Writer {
    /// `now` must be the best that is known. A correction that fails, or is cut short, is taken up again later.
    pub fn correct_times(&mut self, now: Time) -> Result<(), StoreError> {
        // A segment that cannot be read is set aside by the upkeep, and a store that is closed is opened by it.
        let has_leapt = !self.upkeep.is_pausing()
            && self.store.read().and_then(|committed| has_leapt(&committed, now)).unwrap_or(false);
        if has_leapt { self.date_back(now).or_else(|error| self.put_off(error)) } else { Ok(()) }
    }

    fn date_back(&mut self, now: Time) -> Result<(), StoreError> {
        for job in [self.upkeep.seal.take(), self.upkeep.other.take()].into_iter().flatten() {
            self.install(job)?;
        }
        let (ahead, last_right) = {
            let Committed { head, history, .. } = &*self.store.read()?;
            (head.time.max(head.contact), if head.time <= now { now } else { history.time_at(history.seq_at(now)?)? })
        };
        tracing::warn!(%ahead, "the store has times that have not come yet; correcting them");
        let ending_now = |mut task: Task| {
            for output in &mut task.outputs {
                (output.after.time, output.last.time) = (output.after.time.min(now), output.last.time.min(now));
            }
            task
        };
        // The oldest go first, so that a class's times never fall, wherever a kill ends this.
        for class in Class::ALL {
            let segments = self.store.read()?.history.logs[class].segments.clone();
            for segment in segments.into_iter().filter(|segment| segment.listing.last.time > now) {
                if let Some(task) = plan::rewriting(class, &[segment], None) {
                    let job = self.start(ending_now(task))?;
                    self.install(job)?;
                    self.sync()?;
                }
            }
            let seal = self.plan(now, |planner| planner.seal(class))?;
            if let Some(task) = seal.filter(|task| task.recent.last().is_some_and(|row| row.time > now)) {
                self.start_seal(ending_now(task))?;
                self.upkeep.seal.take().map(|job| self.install(job)).transpose()?;
            }
        }
        self.write(|pending| pending.date_back(now, last_right))
    }
}

/// Whether the store's times are ahead because they leapt, and not because the clock is now behind.
///
/// A leap leaves a hole: more time passes until the first entry in the future than all of those entries cover.
fn has_leapt(Committed { head, history, .. }: &Committed, now: Time) -> Read<bool> {
    let is_before_store = now < head.began && head.first_synced > 0;
    if head.time.max(head.contact).since(now) <= CLOCK_TOLERANCE || is_before_store {
        return Ok(false);
    }
    let mut first_ahead = head.time.max(head.contact);
    for log in Class::ALL.map(|class| &history.logs[class]) {
        let after = log.last_event(&|point| point.time <= now)?.map_or(0, |point| point.seq);
        let next = log.parts_after(after).flat_map(|(part, after)| part.events(None, after)).next().transpose()?;
        first_ahead = next.map_or(first_ahead, |row| row.time.min(first_ahead));
    }
    Ok(first_ahead.since(now) > head.time.since(first_ahead))
}
