//! The writer's thread. Whatever has queued up is committed together, so a slow disk makes for
//! larger commits and, once the queue is full, slower watches.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::runtime::Handle;
use tokio::sync::{mpsc, watch};

use super::timekeeper::Timekeeper;
use crate::model::{Change, Clock, Coverage, Origin, Settings, Time};
use crate::rules::history::attribution::LAG;
use crate::source::{Message, QUEUE, Question, SourceStatuses};
use crate::store::{StoreError, Writer};

const TIDY_EVERY: Duration = Duration::from_secs(1);
const POLL_JOB_EVERY: Duration = Duration::from_millis(50);
/// A commit survives a kill at once. Against a power cut, a stream of them is synced this often.
const SYNC_EVERY: Duration = Duration::from_millis(500);
/// Each commit has a cost of its own, however small it is. Without this pause, a steady stream of events would be
/// committed one by one, back to back.
pub const PAUSE_AFTER_COMMIT: Duration = Duration::from_millis(4);
/// A turn that takes longer, as on a full disk or a suspended machine, was no time of watching. The join takes an
/// event that is not marked to be at most [`LAG`] late, and the watch needs a little of that itself.
const STALL: Duration = LAG.saturating_sub(Duration::from_millis(500));

/// Tells the store when the sources were current, less the time in which nothing could be stored.
struct CoverageTracker<'a> {
    statuses: &'a SourceStatuses,
    /// The last turn by both clocks: the monotonic one stands still while the machine sleeps, and the other can be set
    /// back.
    last_turn: Option<(Time, Instant)>,
    /// When the last stall ended. What the watchers had received by then had been waiting.
    stalled_until: Option<Time>,
}

impl CoverageTracker<'_> {
    fn coverage(&mut self, now: Time) -> Coverage {
        // The first turn ends the span that the last run left open.
        let lost_since = self.last_turn.replace((now, Instant::now())).map_or(Some(now), |(last, instant)| {
            (now.since(last).max(last.since(now)).max(instant.elapsed()) > STALL).then(|| {
                let since = last.min(now);
                self.statuses.note_stall(since, now);
                self.stalled_until = Some(Time::now());
                since
            })
        });
        let coverage = self.statuses.take_coverage();
        Coverage { lost_since: lost_since.into_iter().chain(coverage.lost_since).min(), ..coverage }
    }

    fn mark_if_late(&self, mut change: Change) -> Change {
        if let Change::Watched { position, origin, .. } | Change::Deleted { position, origin, .. } = &mut change
            && self.stalled_until.is_some_and(|until| position.contact <= until)
        {
            *origin = Origin::CaughtUp;
        }
        change
    }
}

/// Returns when every sink is gone.
pub fn run(
    writer: &mut Writer,
    mut queue: mpsc::Receiver<Message>,
    settings: &watch::Receiver<Arc<Settings>>,
    statuses: &SourceStatuses,
    mut timekeeper: Timekeeper,
) -> Result<(), StoreError> {
    let (runtime, mut messages) = (Handle::current(), Vec::with_capacity(QUEUE));
    let (mut tidy_at, mut sync_at) = (Instant::now() + TIDY_EVERY, Instant::now());
    let mut tracker = CoverageTracker { statuses, last_turn: None, stalled_until: None };
    writer.set_retention(Clock::confirmed(), &settings.borrow().retention);
    let now = timekeeper.now(writer)?;
    writer.note_coverage(now, tracker.coverage(now), false)?;
    loop {
        let waited = runtime.block_on(tokio::time::timeout_at(tidy_at.into(), queue.recv_many(&mut messages, QUEUE)));
        let now = timekeeper.now(writer)?;
        writer.note_coverage(now, tracker.coverage(now), waited == Ok(0))?;
        if waited == Ok(0) {
            writer.store_spares()?;
            writer.store_positions()?;
            return writer.sync();
        }
        let (mut changes, mut questions) = (Vec::new(), Vec::new());
        for message in messages.drain(..) {
            match message {
                Message::Change(change) => changes.push(tracker.mark_if_late(change)),
                Message::Question(question) => questions.push(question),
            }
        }
        let has_changes = !changes.is_empty();
        writer.apply(now, changes)?;
        questions.into_iter().try_for_each(|question| answer(writer, question))?;
        if tidy_at <= Instant::now() {
            writer.store_positions()?;
            let retention = settings.borrow().retention;
            let has_more = writer.tidy(Clock::confirmed(), &retention)?;
            tidy_at = Instant::now()
                + if has_more {
                    Duration::ZERO
                } else if writer.is_busy() {
                    POLL_JOB_EVERY
                } else {
                    TIDY_EVERY
                };
        }
        if sync_at <= Instant::now() {
            writer.sync()?;
            sync_at = Instant::now() + SYNC_EVERY;
        }
        if has_changes && waited.is_ok_and(|received| received < QUEUE) {
            std::thread::sleep(PAUSE_AFTER_COMMIT);
        }
    }
}

/// A caller that has stopped waiting needs no answer.
fn answer(writer: &mut Writer, question: Question) -> Result<(), StoreError> {
    match question {
        Question::Barrier(done) => {
            writer.store_positions()?;
            done.send(()).ok()
        }
        Question::Position(source, answer) => answer.send(writer.position(&source)?).ok(),
        Question::AreStored(listed_versions, answer) => answer.send(writer.are_stored(&listed_versions)?).ok(),
    };
    Ok(())
}
