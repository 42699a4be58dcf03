//! Ingest on a clock that the caller sets, and on the caller's thread. The example and the harness use it.

use std::sync::Arc;

use tokio::runtime::Handle;

use super::finding_log::FindingLog;
use super::identity_log::IdentityLog;
use super::loading;
use super::state::State;
use crate::model::{Claim, Coverage, Time};
use crate::source::example::{self, Step};
use crate::source::{Message, Question, Sink};
use crate::store::Writer;

pub struct Replay<'a> {
    pub state: &'a Arc<State>,
    pub writer: &'a mut Writer,
    pub runtime: &'a Handle,
    pub now: Time,
}

impl Replay<'_> {
    /// Logs the findings that have opened or closed, as the service does after a commit. Returns when time alone may
    /// next change one.
    pub fn log_findings(&mut self) -> anyhow::Result<Option<Time>> {
        let (mut log, now) = (FindingLog::default(), self.now);
        self.beside_writer(
            |state, sink| async move { log.record(&state, &sink).await.map(|_| log.next_due(&state, now)) },
        )
    }

    pub fn claim(&mut self, claims: Vec<Claim>) -> anyhow::Result<()> {
        let now = self.now;
        self.beside_writer(|state, sink| async move {
            state.claims.open(sink.downgrade(), Vec::new(), now);
            claims.into_iter().try_for_each(|claim| state.claims.note(&Arc::new(claim), now))?;
            Ok(state.claims.store().await?)
        })
    }

    /// Logs the identities that the pending claims give by now.
    pub fn log_identities(&mut self, listening_since: Time) -> anyhow::Result<()> {
        let (mut log, now) = (IdentityLog::new(listening_since), self.now);
        self.beside_writer(|state, sink| async move { log.record(&state, &sink, now).await })
    }

    /// Runs one of the service's tasks to its end, and commits what it sends.
    fn beside_writer<T: Send + 'static, F>(&mut self, task: impl FnOnce(Arc<State>, Sink) -> F) -> anyhow::Result<T>
    where
        F: Future<Output = anyhow::Result<T>> + Send + 'static,
    {
        let (sink, mut queue) = Sink::channel();
        let running = self.runtime.spawn(task(Arc::clone(self.state), sink));
        while let Some(message) = queue.blocking_recv() {
            match message {
                Message::Change(change) => self.writer.apply(self.now, [change])?,
                Message::Question(Question::Barrier(done)) => done.send(()).unwrap_or_default(),
                Message::Question(_) => {}
            }
        }
        self.runtime.block_on(running)?
    }

    /// Fills a new store with the day that ends at `self.now`.
    pub fn example(mut self) -> anyhow::Result<()> {
        let steps = example::day(self.now, &self.state.settings().cluster_api)?;
        let began = steps.first().map_or(self.now, |(time, _)| *time);
        for (time, step) in steps {
            self.now = time;
            match step {
                Step::Audit(entry) => self.claim(self.state.read_audit(&entry)?.claims)?,
                Step::Changes(changes) => {
                    loading::set_phases(self.state, loading::phases_after(&changes));
                    self.writer.apply(time, changes)?;
                    self.writer.note_coverage(time, Coverage { current_since: Some(began), lost_since: None }, true)?;
                    self.writer.store_positions()?;
                    self.log_identities(began)?;
                    self.log_findings()?;
                }
            }
        }
        Ok(())
    }
}
