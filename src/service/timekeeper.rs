//! Gives the writer its time: it asks the API server when the [`Clock`] is in doubt, has the log's times corrected,
//! and says when a clock is off.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use tokio::runtime::Handle;
use utoipa::ToSchema;

use crate::model::{CLOCK_TOLERANCE, Clock, Time, show_duration};
use crate::source::cluster::Client;
use crate::store::{Store, StoreError, Writer};

/// The writer waits this long for the API server's time.
const PATIENCE: Duration = Duration::from_secs(2);
/// A clock counts as off beyond this many seconds.
const OFF_BEYOND: f64 = 5.0;

/// By how many seconds each clock is ahead of the time at which events are dated.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ClockStatus {
    pub machine: f64,
    /// Null until it has answered.
    pub api_server: Option<f64>,
    /// The time of the last event, where that has not come yet. Otherwise 0.
    pub log: f64,
    /// Which clocks are off, and what follows from that.
    pub error: Option<String>,
}

impl ClockStatus {
    /// `None` in a process that keeps no history.
    pub fn of(last_event: Time) -> Option<Self> {
        let (offsets, seconds) = (Clock::offsets()?, |millis: i64| millis as f64 / 1e3);
        let (machine, api_server) = (seconds(offsets.machine), offsets.server.map(seconds));
        let log = last_event.since(Time::now()).as_secs_f64();
        let clocks = [
            ("this machine's clock", machine, "it is not followed"),
            ("the API server's clock", api_server.unwrap_or(0.0), "it is not followed"),
            ("the last event's time", log, "later events repeat it, and are marked caughtUp"),
        ];
        let off =
            clocks.into_iter().filter(|(_, offset, _)| offset.abs() > OFF_BEYOND).map(|(name, offset, effect)| {
                let length = show_duration(Duration::from_secs(offset.abs().round() as u64));
                format!("{name} is {length} {}; {effect}", if offset > 0.0 { "ahead" } else { "behind" })
            });
        let error = Some({ off }.join("; ")).filter(|text| !text.is_empty());
        Some(Self { machine, api_server, log, error })
    }
}

#[derive(Clone)]
pub struct Timekeeper {
    store: Arc<Store>,
    /// `None` with files, and for a store that is thrown away.
    server: Option<Client>,
    /// How far ahead this machine's clock was when that was last looked into, in milliseconds.
    machine_offset: i64,
    was_off: bool,
}

impl Timekeeper {
    /// Starts the clock of a store that is kept. A start must not date anything before it has asked the time.
    pub async fn start(store: &Arc<Store>, server: Option<&mut Client>) -> Result<Self, StoreError> {
        let server = server.filter(|_| store.is_kept()).map(|server| {
            server.tells_time = true;
            server.clone()
        });
        if store.is_kept() {
            Clock::start(Some(store.snapshot()?.head().contact).filter(|contact| *contact > Time(0)));
        }
        let mut timekeeper = Self { store: Arc::clone(store), server, machine_offset: 0, was_off: false };
        timekeeper.ask().await;
        Ok(timekeeper)
    }

    /// Any answer tells the time, and without one the clock goes on as it was.
    async fn ask(&mut self) {
        if let Some(server) = &self.server {
            tokio::time::timeout(PATIENCE, server.get_bytes("/version")).await.ok();
        }
        self.machine_offset = Clock::offsets().map_or(0, |offsets| offsets.machine);
    }

    /// The time for what is committed next. It blocks, and so belongs on the writer's thread.
    pub fn now(&mut self, writer: &mut Writer) -> Result<Time, StoreError> {
        let Some(offsets) = Clock::offsets() else { return Ok(Time::now()) };
        // Only the API server can tell a machine that has slept from a clock that has leapt.
        if u128::from(offsets.machine.abs_diff(self.machine_offset)) > CLOCK_TOLERANCE.as_millis() {
            Handle::current().block_on(self.ask());
        }
        if offsets.server.is_some() || self.server.is_none() {
            writer.correct_times(Time::now())?;
        }
        // A store that is being mended is looked at again on a later turn.
        if let Some(last_event) = self.store.last_event_time() {
            let error = ClockStatus::of(last_event).and_then(|status| status.error);
            match (std::mem::replace(&mut self.was_off, error.is_some()), error) {
                (false, Some(cause)) => tracing::warn!(cause, "a clock is off"),
                (true, None) => tracing::info!("the clocks agree again"),
                _ => {}
            }
        }
        Ok(Time::now())
    }
}
