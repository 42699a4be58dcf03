//! The state machine of one source.
//!
//! ```text
//!     ┌─► check identity ─► locate ─┬─ position: probe ─┬─► watch ─┐
//!     │                             └─ none: peer, list ──┘          │
//!     └───────── clean end, or a fault and a visible wait ◄──────────┘
//! ```
//!
//! Every reconnect goes through the checks. A position is given up only when it is known to be
//! useless, and the list that follows says why.

mod following;
mod lists;

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::client::Fault;
use super::connection::Connection;
use super::discovery;
use super::endpoint::Endpoint;
use super::retry::{FIRST_RETRY, RetryPolicy};
use crate::model::{
    Change, Cluster, Definition, GapCause, Position, SourceId, SourceState, Time, compare_versions, is_later_version,
};
use crate::source::project::Shape;
use crate::source::{Phase, SourceProgress, Stopped};

/// A resumed watch that says nothing for this long has caught up. No server marks the end of a replay.
const QUIET: Duration = Duration::from_secs(1);

/// What a watcher is to watch. A change of it means a new watcher.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    pub shape: Shape,
    pub cluster: Cluster,
    pub pinned_version: Option<String>,
    pub field_selector: Option<String>,
}

/// What the watch on CRDs knows of a kind.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum CrdState {
    Unknown,
    Undefined,
    Defined(Definition),
}

pub struct Watcher {
    connection: Arc<Connection>,
    source: SourceId,
    plan: Plan,
    crd_state: watch::Receiver<CrdState>,
    epoch: watch::Receiver<u64>,
    stalls: watch::Receiver<()>,
    reconcile_every: Duration,
    reconcile_at: Instant,
    position: Option<Position>,
    /// Why the position was given up, until a list has made a new one.
    lost: Option<GapCause>,
    /// The loss of the position has not been counted as a gap yet.
    is_loss_new: bool,
    /// The position that was given up, if it had only expired.
    expired: Option<Position>,
    /// The source is shown as current after a short silence, and a replay may yet go on.
    is_presumed: bool,
    /// The last list did not reach its end. A server cuts a whole one off after a minute, so the next is read in pages.
    was_list_cut: bool,
    retry: RetryPolicy,
}

impl Watcher {
    pub fn new(
        connection: Arc<Connection>,
        source: SourceId,
        plan: Plan,
        crd_state: watch::Receiver<CrdState>,
        (position, was_followed): (Option<Position>, bool),
        reconcile_every: Duration,
    ) -> Self {
        let (epoch, reconcile_at) = (connection.epoch.subscribe(), jittered(reconcile_every));
        let mut watcher = Self {
            stalls: connection.statuses.stalls(),
            connection,
            source,
            plan,
            crd_state,
            epoch,
            reconcile_every,
            reconcile_at,
            retry: RetryPolicy::new(was_followed),
            // A list of this source was cut short, or one of another scope has overtaken its position.
            lost: (was_followed && position.is_none()).then_some(GapCause::NotWatched),
            position,
            is_loss_new: false,
            expired: None,
            is_presumed: false,
            was_list_cut: false,
        };
        // The server would for ever answer 500 to a position that is no number.
        if watcher.position.as_ref().is_some_and(|it| compare_versions(&it.resource_version, "0").is_none()) {
            watcher.lose(GapCause::WatchExpired);
        }
        watcher.report(|progress| progress.phase = Phase::Connecting);
        watcher
    }

    /// Ends only if the store stops, or with the reason why the workload cluster is refused.
    pub async fn run(mut self) -> Option<String> {
        loop {
            let wait = match self.session().await {
                Ok(wait) => Ok(wait),
                Err(Fault::OtherCluster(cause)) if self.plan.cluster == Cluster::Workload => return Some(cause),
                Err(fault) => self.recover(fault).await,
            };
            let wait = wait.ok()?;
            tokio::select! {
                () = sleep(wait) => {}
                Ok(()) = self.crd_state.changed() => self.retry.renew(),
            }
        }
    }

    fn report(&self, edit: impl FnOnce(&mut SourceProgress)) {
        self.connection.statuses.update(&self.source, edit);
    }

    async fn send(&self, change: Change) -> Result<(), Stopped> {
        self.connection.sink.send(change).await
    }

    /// Shows a phase that promises something about the store, once the store has it.
    async fn settle(&self, phase: Phase, error: Option<String>) -> Result<(), Stopped> {
        self.connection.sink.committed().await?;
        self.report(|it| (it.phase, it.error, it.failures, it.contact) = (phase, error, 0, Some(Time::now())));
        Ok(())
    }

    fn lose(&mut self, cause: GapCause) {
        (self.position, self.lost, self.is_loss_new) = (None, Some(cause), true);
        self.report(|progress| progress.phase = Phase::Connecting);
    }

    /// Whether a peer has made the list needless, for now.
    async fn catch_up(&mut self, basis: &str) -> Result<bool, Stopped> {
        let has_only_stopped = matches!(self.lost, None | Some(GapCause::WatchExpired | GapCause::NotWatched));
        let Some(catch_up) = self.connection.catch_up.as_ref().filter(|_| has_only_stopped) else { return Ok(false) };
        if !catch_up(self.source.clone(), basis.to_owned()).await? {
            return Ok(false);
        }
        self.position = self.connection.sink.position(&self.source).await?;
        (self.lost, self.expired, self.is_loss_new) = (None, None, false);
        Ok(true)
    }

    /// Returns how long to wait.
    async fn recover(&mut self, fault: Fault) -> Result<Duration, Stopped> {
        let wait = self.retry.next_wait();
        match fault {
            Fault::Stopped(stopped) => return Err(stopped),
            Fault::Expired => {
                self.expired = self.position.take().or(self.expired.take());
                self.lose(GapCause::WatchExpired);
                if self.retry.is_first_expiry() {
                    return Ok(Duration::ZERO);
                }
            }
            Fault::Forbidden(message) if !self.retry.doubts(&self.connection.client).await => {
                if self.connection.statuses.phase(&self.source) != Some(Phase::Forbidden) {
                    tracing::warn!(source = %self.source, error = message, "going on without it");
                }
                self.send(Change::Unavailable { source: self.source.clone(), state: SourceState::Forbidden }).await?;
                self.settle(Phase::Forbidden, Some(message)).await?;
            }
            fault => {
                let wait = if let Fault::Throttled(asked) = fault { asked.max(wait) } else { wait };
                tracing::warn!(source = %self.source, error = %fault, retry_in = ?wait, "cannot watch");
                self.report(|it| {
                    (it.phase, it.error, it.failures) = (Phase::Failing, Some(fault.to_string()), it.failures + 1)
                });
                return Ok(wait);
            }
        }
        Ok(wait)
    }

    /// One connection. Returns how long to wait before the next.
    async fn session(&mut self) -> Result<Duration, Fault> {
        let identified = self.connection.check_identity().await;
        self.retry.note_server(identified.is_ok());
        identified?;
        let endpoint = match self.locate().await? {
            Ok(endpoint) => endpoint,
            Err((state, phase)) => {
                self.send(Change::Unavailable { source: self.source.clone(), state }).await?;
                (self.position, self.lost, self.expired) = (None, None, None);
                self.retry.forget_denials();
                self.settle(phase, None).await?;
                return Ok(self.retry.next_wait().max(QUIET));
            }
        };
        let epoch = *self.epoch.borrow_and_update();
        let era = format!("{} {epoch} ", self.plan.cluster);
        let basis = format!("{era}{}", endpoint.basis());
        if let Some(stale) = self.position.as_ref().filter(|position| position.basis != basis) {
            let was_restored =
                !stale.basis.starts_with(&era) && stale.basis.starts_with(&self.plan.cluster.to_string());
            self.lose(if was_restored { GapCause::ClusterRestored } else { GapCause::DefinitionChanged });
        }
        let (position, behind) = match self.position.clone() {
            Some(position) => {
                let current = endpoint.probe().await?;
                if is_later_version(&position.resource_version, &current) {
                    match endpoint.is_uncached() {
                        true => self.lose(GapCause::ClusterRestored),
                        false => self.connection.end_epoch(epoch).await?,
                    }
                    return Ok(Duration::ZERO);
                }
                self.report(|progress| progress.resumes += 1);
                (position, Some(current))
            }
            None if self.catch_up(&basis).await? => return Ok(Duration::ZERO),
            None => {
                if std::mem::take(&mut self.is_loss_new) {
                    let cause = self.lost.unwrap_or(GapCause::NotWatched);
                    tracing::warn!(source = %self.source, ?cause, "cannot resume; listing again");
                    self.report(|progress| progress.gaps += 1);
                }
                let listed = self.relist(&endpoint, basis).await;
                // A server or a proxy that refuses a list of metadata may still give a plain one.
                self.expired.take_if(|_| matches!(listed, Err(Fault::Refused(..))));
                (listed?, None)
            }
        };
        let opened = Instant::now();
        self.follow(&endpoint, position, behind).await?;
        // A proxy that closes every watch at once must not make this a busy loop.
        Ok(FIRST_RETRY.saturating_sub(opened.elapsed()))
    }

    /// The endpoint, or why there is none.
    async fn locate(&mut self) -> Result<Result<Endpoint, (SourceState, Phase)>, Fault> {
        let crd_state = self.crd_state.borrow_and_update().clone();
        let (client, pinned) = (&self.connection.client, self.plan.pinned_version.as_deref());
        let defined = match &crd_state {
            CrdState::Defined(crd) => match pinned {
                Some(pinned) => crd.served.iter().find(|version| version.name == pinned),
                None => crd.preferred(),
            },
            _ => None,
        };
        let version = pinned.or(defined.map(|version| version.name.as_str()));
        let Some(resource) = discovery::locate(client, &self.source.kind, version).await? else {
            if let Some(pinned) = pinned
                && let Some(other) = discovery::locate(client, &self.source.kind, None).await?
            {
                let cause = format!("CAPI_VERSION is {pinned}, which is not served; {} is", other.version);
                return Err(Fault::Refused(404, cause));
            }
            // Believing this deletes every object of the kind.
            let was_listed = self.position.is_some() || self.lost.is_some();
            return match defined.is_some() || was_listed && self.retry.doubts(client).await {
                true => Err(Fault::NotFound),
                false => Ok(Err((SourceState::NotServed, Phase::NotServed))),
            };
        };
        self.report(|progress| progress.plural = Some(resource.plural.clone()));
        let shape = match (&self.plan.shape, defined.and_then(|version| version.scale.clone())) {
            (Shape::Scalable(_), paths) if resource.namespaced && (resource.scalable || paths.is_some()) => {
                Shape::Scalable(paths)
            }
            (Shape::Scalable(_), _) => return Ok(Err((SourceState::NotScalable, Phase::NotScalable))),
            (shape, _) => shape.clone(),
        };
        Ok(Ok(Endpoint::new(client.clone(), &self.source, resource, shape, self.plan.field_selector.clone())))
    }
}

fn jittered(period: Duration) -> Instant {
    let century = Duration::from_secs(100 * 365 * 86_400);
    Instant::now() + period.min(century).mul_f64(1.0 + fastrand::f64() / 4.0)
}
