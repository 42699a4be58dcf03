//! Builds and supervises the running service.
//!
//! ```text
//! supervisor ─starts─► watchers ─┐
//! files, peers ──────────────────┼─ Sink ─► writer_loop ─► store
//! findings, identities, settings ┘
//! ```
//!
//! All of them share one [`State`] with the API, which answers from the moment that the store is
//! open, whatever the sources are doing.

mod audit;
mod claims;
mod derived;
mod finding_log;
mod finding_rounds;
mod identity_log;
mod incidents;
mod input;
mod loading;
mod paged_states;
mod peers;
mod plan;
mod reconfigure;
mod replay;
mod reservations;
mod state;
mod supervisor;
mod timekeeper;
mod writer_loop;

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use anyhow::{Context, bail};
use futures::future::join_all;
use tokio::runtime::Handle;
use tokio::task::{JoinSet, spawn_blocking};
use tokio_util::sync::CancellationToken;

pub use derived::Pinned;
pub use incidents::IncidentCounts;
pub use input::{Input, Reads};
pub use peers::all::Peers;
pub use peers::answering::reply as reply_to_peer;
pub use peers::seed::seed;
pub use peers::status::{PeerState, PeerStatus};
pub use replay::Replay;
pub use state::{ConfigStatus, ExportFault, ExportStatus, State};
pub use timekeeper::ClockStatus;
#[cfg(feature = "harness")]
pub use writer_loop::PAUSE_AFTER_COMMIT;

use crate::model::{Change, ReadError, Settings, Time, dump_key};
use crate::source::Sink;
use crate::store::{Mode, Progress, StoreError, Writer};
use identity_log::IdentityLog;
use peers::catch_up;
use peers::following::Follower;
use supervisor::Supervisor;
use timekeeper::Timekeeper;

pub struct Service {
    pub state: Arc<State>,
    writer: Writer,
    flags: Settings,
}

impl Service {
    /// With `overridden`, the last good live overrides apply from the start.
    pub fn open(
        path: &Path,
        mode: Mode,
        flags: Settings,
        overridden: bool,
        progress: Progress<'_>,
    ) -> anyhow::Result<Self> {
        let (store, writer) = Writer::open(path, mode, progress)?;
        let settings = if overridden { reconfigure::last_good(&store.snapshot()?, &flags)? } else { flags.clone() };
        Ok(Self { state: Arc::new(State::new(store, settings)), writer, flags })
    }

    /// Ingests until told to stop, and then commits what is queued.
    pub async fn run(self, input: Input, stop: CancellationToken) -> anyhow::Result<()> {
        let Self { state, mut writer, flags } = self;
        let (mut clusters, mut files) = match input {
            Input::Clusters(clusters) => (Some(clusters), None),
            Input::Files(contents) => (None, Some(contents)),
            Input::Example => {
                let replay =
                    Replay { state: &state, writer: &mut writer, runtime: &Handle::current(), now: Time::now() };
                tokio::task::block_in_place(|| replay.example())?;
                state.statuses.declare_synced();
                (None, None)
            }
        };
        let timekeeper =
            Timekeeper::start(&state.store, clusters.as_mut().map(|clusters| &mut clusters.workload)).await?;
        loop {
            let (sink, queue) = Sink::channel();
            let (give_up, settings, statuses) =
                (writer.wait_out_faults(), state.settings.subscribe(), Arc::clone(&state.statuses));
            let timekeeper = timekeeper.clone();
            let writer_loop = spawn_blocking(move || {
                (writer_loop::run(&mut writer, queue, &settings, &statuses, timekeeper), writer)
            });
            // A store that cannot be read is found out by the supervisor.
            let pending = state.store.snapshot().and_then(|snapshot| snapshot.claims()).unwrap_or_default();
            state.claims.open(sink.downgrade(), pending, Time::now());
            let identities = IdentityLog::new(Time::now());
            identities.note_outage(&state);
            state.derived.set_partial(clusters.is_some());
            let mut helpers = JoinSet::new();
            let sources = async {
                let peers = state.peers.get().into_iter().flat_map(Peers::others);
                let followers = join_all(peers.map(|peer| Follower::start(Arc::clone(&state), Arc::clone(peer))));
                // The log's times never fall, so nothing else may be logged before the peers' events.
                let (followers, caught_up) = tokio::join!(followers, catch_up::at_start(&state, &sink));
                caught_up?;
                followers.into_iter().for_each(|follower| drop(helpers.spawn(follower.run())));
                helpers.spawn(identities.run(Arc::clone(&state), sink.clone()));
                match (&clusters, files.take()) {
                    (Some(clusters), _) => {
                        // The folder may have held a dump, whose time would stop the clock.
                        sink.send(Change::Recorded { key: dump_key(), seen: None }).await?;
                        Supervisor::new(&state, clusters, &flags, &sink)?.run().await
                    }
                    (None, Some(contents)) => loading::load(&state, *contents, &sink).await,
                    (None, None) => Ok(()),
                }
            };
            let mut health = state.store.health();
            let outcome = tokio::select! {
                biased;
                () = stop.cancelled() => Ok(()),
                () = sink.closed() => Ok(()),
                _ = health.wait_for(|health| health.damage.is_some()) => Ok(()),
                Err(error) = sources => Err(error),
            };
            drop((sink, helpers));
            give_up.store(true, Ordering::Relaxed);
            let written;
            (written, writer) = writer_loop.await.context("the writer crashed")?;

            let outcome = written.map_err(anyhow::Error::from).and(outcome);
            let Some(cause) = damage_in(&outcome).or_else(|| health.borrow().damage.clone()) else { return outcome };
            state.store.report_damage(&cause);
            if stop.is_cancelled() || clusters.is_none() {
                bail!("the store is damaged: {cause}; the next start recovers what it can");
            }
            tokio::task::block_in_place(|| writer.recover(&cause))?;
        }
    }
}

fn damage_in(outcome: &anyhow::Result<()>) -> Option<String> {
    let error = outcome.as_ref().err()?;
    match error.downcast_ref::<ReadError>() {
        Some(ReadError::Damaged(cause)) => Some(cause.clone()),
        _ => error.downcast_ref::<StoreError>()?.damage().map(str::to_owned),
    }
}
