//! Ships one store to the fleet's database.
//!
//! The log is the queue. Each turn reads one batch beyond the cursor, sends it, and moves the cursor
//! once it is acknowledged. A batch that fails is dropped and read again, so nothing piles up in memory,
//! and the writer never waits.

mod answers;
mod cursor;
mod log;

use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::Router;
use itertools::Itertools;
use tokio::task::block_in_place;

use super::batch::Batch;
use super::database::{Database, Failure, Login};
use super::records::{Heartbeat, HeartbeatDetails, Route, Sender, Sent};
use crate::api::{self, App};
use crate::config::ExportFlags;
use crate::model::{Class, Cluster, Time};
use crate::rules::attribution::Users;
use crate::rules::{ReadError, View};
use crate::service::{ExportFault, ExportStatus, State};
use answers::{Answers, Pass};
use cursor::Cursor;
use log::{LogReader, Outgoing};

/// So many events are sent without waiting for their time, while they are still in the store's memory.
const EARLY_BATCH: u64 = 5_000;
/// A cluster is stale after so many missed heartbeats, and no sooner than the minimum.
const MISSED_HEARTBEATS: u32 = 12;
const MIN_STALE_AFTER: Duration = Duration::from_secs(10);

pub struct Shipper {
    database: Database,
    cluster: String,
    classes: Vec<Class>,
    every: Duration,
}

struct Shipping {
    to: Shipper,
    state: Arc<State>,
    router: Router,
    cursor: Cursor,
    answers: [Answers; 3],
    status: ExportStatus,
    /// Of the last answers and heartbeat. It never falls, since the later row stands.
    sent: Time,
    heartbeat_due: Instant,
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
        let (cluster_name, router) = (self.cluster.clone(), api::router(App::new(Arc::clone(&state))?));
        let status = ExportStatus { cluster_name, seq: 0, time: Time(0), error: None, cause: None, gaps: 0 };
        let (answers, sent, heartbeat_due) = (no_answers(), Time(0), Instant::now());
        let mut shipping = Shipping { to: self, state, router, cursor, answers, status, sent, heartbeat_due };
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
            if turn.as_ref().is_err_and(|error| error.downcast_ref().is_some_and(|it: &Failure| it.lacks_tables)) {
                // What was shipped has gone with them. The next turn finds that this cursor is of no store.
                self.cursor.store.clear();
            }
            self.report(turn.as_ref().err());
            match turn {
                Ok(None) => {
                    let gathered = commits.wait_for(|seq| *seq >= self.status.seq + EARLY_BATCH);
                    tokio::time::timeout_at(self.heartbeat_due.into(), gathered).await.ok();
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
        let Outgoing { batch, cursor, gaps, is_all } = block_in_place(|| self.read_log())?;
        let spent = started.elapsed();
        self.to.database.insert("log", batch).await?;
        if gaps > 0 {
            tracing::warn!("events were pruned before they could be shipped; the fleet has a gap in their place");
        }
        block_in_place(|| self.keep(cursor));
        self.status.gaps += gaps;
        self.status.time = if is_all { now } else { self.status.time };
        if self.heartbeat_due <= Instant::now() {
            self.heartbeat_due = Instant::now() + self.to.every;
            self.send_present().await?;
        }
        Ok((!is_all).then_some(spent))
    }

    fn sender(&self) -> Sender {
        Sender { cluster: self.to.cluster.clone(), store: self.cursor.store.clone() }
    }

    fn adapt_cursor(&mut self) -> anyhow::Result<()> {
        let (mut cursor, destination) =
            (self.cursor.clone(), format!("{} as {}", self.to.database.url(), self.to.cluster));
        cursor.adapt(&self.state.store.snapshot()?, &destination, &self.to.classes);
        if cursor.store != self.cursor.store {
            (self.answers, self.status.time) = (no_answers(), Time(0));
        }
        self.keep(cursor);
        Ok(())
    }

    fn read_log(&mut self) -> anyhow::Result<Outgoing> {
        self.adapt_cursor()?;
        let (snapshot, sender) = (&self.state.store.snapshot()?, &self.sender());
        let users = Users::new(snapshot, !self.state.settings().no_identities)?;
        let outgoing = LogReader { snapshot, sender, users }.read(self.cursor.clone(), &self.to.classes)?;
        // Or a power cut could give these events' numbers to others, which the cursor would pass over.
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
        let (seq, time) = cursor.reached(&self.to.classes);
        (self.cursor, self.status.seq, self.status.time) = (cursor, seq, time.max(self.status.time));
    }

    /// The heartbeat goes last, so that it vouches only for answers that have arrived.
    async fn send_present(&mut self) -> anyhow::Result<()> {
        self.sent = Time::now().max(self.sent.plus(Duration::from_millis(1)));
        let (sender, database) = (&self.sender(), &self.to.database);
        let pass = Pass { state: &self.state, router: &self.router, database, sender, now: self.sent };
        for answers in &mut self.answers {
            answers.ship_if_due(&pass).await?;
        }
        let mut batch = Batch::default();
        batch.push(&Sent { by: sender, row: block_in_place(|| self.heartbeat())? })?;
        Ok(database.insert("heartbeats", batch).await?)
    }

    fn heartbeat(&self) -> anyhow::Result<Heartbeat> {
        let (state, snapshot) = (&self.state, self.state.store.snapshot()?);
        let (head, view, health): (_, &dyn View, _) =
            (snapshot.head(), &snapshot, state.store.health().borrow().clone());
        let failing =
            state.statuses.sources().into_values().filter(|it| !it.phase.is_settled()).filter_map(|it| it.error);
        let shipped = self.cursor.classes.iter().filter(|(class, _)| self.to.classes.contains(class));
        let began = if head.seq == 0 { self.sent } else { head.began };
        let unseen = |kind| view.blind_spots(std::slice::from_ref(kind), None);
        Ok(Heartbeat {
            sent_ms: self.sent,
            stale_after_seconds: (MISSED_HEARTBEATS * self.to.every).max(MIN_STALE_AFTER).as_secs(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            began_ms: head.began,
            synced: u8::from(state.is_synced_at(head)),
            seq: head.seq,
            contact_ms: state.last_contact(head),
            shipped_seq: self.status.seq,
            shipped_ms: self.status.time,
            answers_since_ms: self.answers.iter().map(|it| it.refreshed).min().unwrap_or_default(),
            details: HeartbeatDetails {
                cluster_uid: head.clusters.get(&Cluster::Workload).and_then(|it| it.uid.clone()),
                namespaces: state.settings().namespaces.iter().cloned().sorted().collect(),
                kinds: view.sources().kinds().map(|kind| (kind.clone(), unseen(kind))).collect(),
                classes: shipped.map(|(class, position)| (*class, position.since.max(began))).collect(),
                answered: self.answers.iter().map(|it| (it.route, it.compared)).collect(),
                errors: health.damage.into_iter().chain(health.stalled).chain(failing).take(1).collect(),
            },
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
