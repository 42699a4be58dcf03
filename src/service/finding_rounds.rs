//! Runs the finding log beside the supervisor, one round at a time, so that a slow namespace holds up no watcher.

use std::sync::Arc;
use std::time::Duration;

use tokio::task::JoinSet;

use super::finding_log::FindingLog;
use super::state::State;
use crate::model::{ReadError, Time};
use crate::source::Sink;

/// A result that falls due is looked at this much later, when its time has surely passed.
const MARGIN: Duration = Duration::from_millis(25);
const LONGEST_PAUSE: Duration = Duration::from_secs(2);

#[derive(Default)]
pub struct FindingRounds {
    /// Empty while a round runs, since the round has the log.
    log: FindingLog,
    running: JoinSet<(FindingLog, anyhow::Result<()>)>,
    /// Whether a round was asked for while one was running.
    is_outdated: bool,
}

impl FindingRounds {
    /// The sources must have settled: half a list would open findings that never held.
    pub fn start(&mut self, state: &Arc<State>, sink: &Sink) {
        self.is_outdated = !self.running.is_empty();
        if self.is_outdated {
            return;
        }
        let (mut log, state, sink) = (std::mem::take(&mut self.log), Arc::clone(state), sink.clone());
        self.running.spawn(async move {
            let took = log.record(&state, &sink).await;
            if let Ok(took) = &took {
                if state.derived.set_partial(false) {
                    state.statuses.changed.notify_one();
                }
                // On a busy cluster, findings get a tenth of a core at most.
                tokio::time::sleep(LONGEST_PAUSE.min(9 * *took)).await;
            }
            (log, took.map(drop))
        });
    }

    /// Returns when another round is needed, even if nothing changes from now on. It may be cancelled.
    pub async fn due(&mut self, state: &State) -> anyhow::Result<()> {
        if let Some(ended) = self.running.join_next().await {
            let outcome;
            (self.log, outcome) = ended?;
            // The writer is mending a store that is unavailable, and commits when it has.
            outcome.or_else(|error| {
                if let Some(ReadError::Unavailable(_)) = error.downcast_ref() { Ok(()) } else { Err(error) }
            })?;
        }
        if !std::mem::take(&mut self.is_outdated) {
            match self.log.next_due(state, Time::now()) {
                Some(due) => tokio::time::sleep(due.since(Time::now()) + MARGIN).await,
                None => std::future::pending().await,
            }
        }
        Ok(())
    }
}
