//! Ships one store to the fleet's database.
//!
//! The log is the queue. Each turn reads one batch beyond the cursor, sends it, sends a heartbeat, and moves
//! the cursor once both are acknowledged. A batch that fails is dropped and read again, so nothing piles up in
//! memory, and the writer never waits.
//!
//! ClickHouse refuses a heartbeat if it lacks the one before. It has then lost rows, and all is shipped again.

mod answers;
mod asking;
mod cursor;
mod heartbeat;
mod log;
mod repeats;

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio::task::block_in_place;

use super::batch::Batch;
use super::database::{Database, Failure, Login};
use super::records::{Route, Sender, Sent};
use crate::config::ExportFlags;
use crate::model::{Class, ReadError, Time};
use crate::rules::history::attribution::Users;
use crate::service::{ExportFault, ExportStatus, State};
use answers::{Answers, Shipment};
use cursor::Cursor;
use log::{LogReader, Outgoing};

/// So many events are sent without waiting for their time, while they are still in the store's memory.
const EARLY_BATCH: u64 = 5_000;

pub struct Shipper {
    database: Database,
    cluster: String,
    classes: Vec<Class>,
    every: Duration,
}

struct Shipping {
    to: Shipper,
    state: Arc<State>,
    cursor: Cursor,
    answers: [Answers; 3],
    status: ExportStatus,
    /// Whether ClickHouse has refused the last heartbeat for lack of the one before.
    suspects_loss: bool,
    answers_due: Instant,
}

fn no_answers() -> [Answers; 3] {
    [Route::Findings, Route::Vpas, Route::Workloads].map(Answers::new)
}

impl Shipper {
    /// `None` without `--export`. It makes no request.
    pub fn new(flags: &ExportFlags) -> anyhow::Result<Option<Self>> {
        let Some((url, cluster)) = flags.export.as_ref().zip(flags.cluster_name.clone()) else { return Ok(None) };
        let login = Login {
            credentials_file: flags.export_credentials_file.as_deref(),
            credentials_flag: "--export-credentials-file",
            ca_file: flags.export_ca_file.as_deref(),
            ca_flag: "--export-ca-file",
        };
        let (classes, every) = (flags.export_classes.clone(), flags.export_every);
        Ok(Some(Self { database: Database::new(url, &login)?, cluster, classes, every }))
    }

    /// The returned work goes on until the service is stopping.
    pub fn start(self, state: Arc<State>) -> anyhow::Result<impl Future<Output = Option<()>>> {
        let cursor = state.store.export_cursor().and_then(|it| serde_json::from_slice(&it).ok()).unwrap_or_default();
        let cluster_name = self.cluster.clone();
        let status = ExportStatus { cluster_name, seq: 0, time: Time(0), error: None, cause: None, gaps: 0 };
        let (answers, suspects_loss, answers_due) = (no_answers(), false, Instant::now());
        let mut shipping = Shipping { to: self, state, cursor, answers, status, suspects_loss, answers_due };
        shipping.adapt_cursor()?;
        shipping.report(None);
        Ok(shipping.state.stopping.clone().run_until_cancelled_owned(shipping.run()))
    }
}

impl Shipping {
    async fn run(mut self) {
        let mut commits = self.state.store.commits();
        loop {
            let turn = self.turn().await;
            self.report(turn.as_ref().err());
            match turn {
                Ok(None) => {
                    let gathered = commits.wait_for(|seq| *seq >= self.status.seq + EARLY_BATCH);
                    tokio::time::timeout_at(self.answers_due.into(), gathered).await.ok();
                }
                // However long the backlog, it takes no more than half a core.
                Ok(Some(spent)) => tokio::time::sleep(spent).await,
                Err(_) => tokio::time::sleep(self.to.every).await,
            }
        }
    }

    /// With a backlog left, returns how long the batch took to read.
    async fn turn(&mut self) -> anyhow::Result<Option<Duration>> {
        let (started, now) = (Instant::now(), Time::now());
        let Outgoing { batch, mut cursor, gaps, is_all } = block_in_place(|| self.read_log())?;
        let spent = started.elapsed();
        self.to.database.insert("log", batch).await?;
        // The heartbeat goes last, so that it vouches only for what has arrived, and also if answers have not.
        let answered = self.send_answers().await;
        let shipped = if is_all { now } else { self.shipped_until(&cursor) };
        cursor.beat = cursor.beat.saturating_add(1);
        match self.send_heartbeat(&cursor, shipped).await? {
            Ok(()) => self.suspects_loss = false,
            // One refusal may come from a replica that lags, or be of another service's heartbeat.
            Err(failure) if failure.has_forgotten && std::mem::replace(&mut self.suspects_loss, true) => {
                tracing::warn!("ClickHouse has lost rows, as after a restore; all is shipped again");
                block_in_place(|| self.rewind())?;
                return Ok(Some(spent));
            }
            Err(failure) => return Err(failure.into()),
        }
        if gaps > 0 {
            tracing::warn!("events were pruned before they could be shipped; the fleet has a gap in their place");
        }
        block_in_place(|| self.keep(cursor));
        self.status.gaps += gaps;
        self.status.time = shipped;
        answered.map(|()| (!is_all).then_some(spent))
    }

    /// The time up to which all is acknowledged, while there is a backlog.
    fn shipped_until(&self, cursor: &Cursor) -> Time {
        cursor.reached(&self.to.classes).1.max(self.status.time).min(Time::now())
    }

    fn rewind(&mut self) -> anyhow::Result<()> {
        let mut cursor = self.cursor.clone();
        cursor.rewind(&self.state.store.snapshot()?);
        self.start_over();
        self.keep(cursor);
        Ok(())
    }

    fn start_over(&mut self) {
        (self.answers, self.answers_due) = (no_answers(), Instant::now());
        (self.status.time, self.suspects_loss) = (Time(0), false);
    }

    fn sender(&self) -> Sender {
        Sender { cluster: self.to.cluster.clone(), store: self.cursor.store.clone() }
    }

    fn adapt_cursor(&mut self) -> anyhow::Result<()> {
        let (mut cursor, destination) =
            (self.cursor.clone(), format!("{} as {}", self.to.database.url(), self.to.cluster));
        cursor.adapt(&self.state.store.snapshot()?, &destination, &self.to.classes);
        if cursor.store != self.cursor.store {
            self.start_over();
        }
        self.keep(cursor);
        Ok(())
    }

    fn read_log(&mut self) -> anyhow::Result<Outgoing> {
        self.adapt_cursor()?;
        let (snapshot, sender) = (&self.state.store.snapshot()?, &self.sender());
        let users = Users::new(snapshot, !self.state.settings().no_identities)?;
        let mut reader = LogReader { snapshot, sender, users, restored: self.cursor.restored };
        let outgoing = reader.read(self.cursor.clone(), &self.to.classes)?;
        // Without this, a power cut could give these events' numbers to others, which the cursor would pass over.
        self.state.store.make_durable(snapshot.head().seq)?;
        Ok(outgoing)
    }

    fn keep(&mut self, cursor: Cursor) {
        let stored = || anyhow::Ok(self.state.store.set_export_cursor(&serde_json::to_vec(&cursor)?)?);
        if cursor != self.cursor
            && let Err(error) = stored()
        {
            tracing::warn!(%error, "cannot note how far the log is shipped; a restart will send some again");
        }
        (self.status.seq, self.status.time) = (cursor.reached(&self.to.classes).0, self.shipped_until(&cursor));
        self.cursor = cursor;
    }

    /// A route that fails holds up no other.
    async fn send_answers(&mut self) -> anyhow::Result<()> {
        if Instant::now() < self.answers_due {
            return Ok(());
        }
        self.answers_due = Instant::now() + self.to.every;
        let (sender, database, mut outcome) = (&self.sender(), &self.to.database, Ok(()));
        let shipment = Shipment { state: &self.state, database, sender };
        for answers in &mut self.answers {
            outcome = outcome.and(answers.ship_if_due(&shipment).await);
        }
        outcome
    }

    /// The inner result is ClickHouse's.
    async fn send_heartbeat(&self, cursor: &Cursor, shipped: Time) -> anyhow::Result<Result<(), Failure>> {
        let (mut batch, database) = (Batch::default(), &self.to.database);
        batch.push(&Sent { by: &self.sender(), row: block_in_place(|| self.heartbeat(cursor, shipped))? })?;
        Ok(if self.suspects_loss {
            database.insert_alone("beats", batch).await
        } else {
            database.insert("beats", batch).await
        })
    }

    /// Logs only when the cause changes.
    fn report(&mut self, error: Option<&anyhow::Error>) {
        if let Some(ReadError::Damaged(cause)) = error.and_then(anyhow::Error::downcast_ref) {
            self.state.store.report_damage(cause);
        }
        let cause = error.map(|error| error.downcast_ref().map_or(ExportFault::Store, |it: &Failure| it.cause));
        self.status.error = error.map(|error| format!("{error:#}"));
        match (std::mem::replace(&mut self.status.cause, cause) != cause, &self.status.error) {
            (true, Some(error)) => {
                tracing::warn!(error, "cannot ship to the fleet; the log keeps the events meanwhile")
            }
            (true, None) => tracing::info!("shipping goes on"),
            (false, _) => {}
        }
        *self.state.export.lock() = Some(self.status.clone());
    }
}
