//! What the running service knows, shared by the tasks that keep it and by those who ask.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

use super::claims::Claims;
use super::derived::Derived;
use super::incidents::Incidents;
use super::paged_states::PagedStates;
use super::peers::all::Peers;
use super::reservations::Reservations;
use crate::model::{Seq, Settings, Time};
use crate::source::SourceStatuses;
use crate::store::{Head, Store};

pub struct State {
    pub store: Arc<Store>,
    pub statuses: Arc<SourceStatuses>,
    pub settings: watch::Sender<Arc<Settings>>,
    pub config_status: Mutex<ConfigStatus>,
    /// `None` without `--export`.
    pub export: Mutex<Option<ExportStatus>>,
    pub derived: Derived,
    pub incidents: Incidents,
    pub paged_states: PagedStates,
    pub reservations: Reservations,
    pub claims: Claims,
    /// Only `serve` sets the peers.
    pub peers: OnceLock<Peers>,
    pub stopping: CancellationToken,
    was_ready: AtomicBool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ConfigStatus {
    /// Why the ConfigMap's current content is not in force.
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExportStatus {
    pub cluster_name: String,
    /// ClickHouse has acknowledged every chosen event up to this one.
    pub seq: Seq,
    /// And all that was recorded before this time.
    pub time: Time,
    /// Why it is stuck.
    pub error: Option<String>,
    pub cause: Option<ExportFault>,
    /// How often in this run pruning has overtaken it.
    pub gaps: u64,
}

/// Why shipping to the fleet is stuck.
///
/// - `Unreachable`: There is no connection to ClickHouse, or no answer within 30 s.
/// - `Denied`: ClickHouse refuses the credentials, or their user lacks a grant.
/// - `Refused`: ClickHouse gives any other error, such as a missing table or quorum.
/// - `Store`: The service's own store cannot be read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::VariantArray)]
pub enum ExportFault {
    Unreachable,
    Denied,
    Refused,
    Store,
}

impl State {
    pub fn new(store: Arc<Store>, settings: Settings) -> Self {
        Self {
            was_ready: AtomicBool::new(store.is_ready() == Some(true)),
            incidents: Incidents::after(*store.commits().borrow()),
            store,
            statuses: Arc::default(),
            settings: watch::Sender::new(Arc::new(settings)),
            config_status: Mutex::default(),
            export: Mutex::default(),
            derived: Derived::default(),
            paged_states: PagedStates::default(),
            reservations: Reservations::default(),
            claims: Claims::default(),
            peers: OnceLock::new(),
            stopping: CancellationToken::new(),
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    /// Never waits for the store, so that a probe doesn't either.
    pub fn is_ready(&self) -> bool {
        if let Some(is_ready) = self.store.is_ready() {
            self.was_ready.store(is_ready, Ordering::Relaxed);
        }
        self.was_ready.load(Ordering::Relaxed)
    }

    /// Whether this run has yet to catch up, while a peer may be serving callers better.
    pub fn lags_behind_peer(&self) -> bool {
        !self.statuses.was_synced() && self.peers.get().is_some_and(Peers::may_serve_better)
    }

    /// Keeps a probe that meets a commit from lagging behind an answer given from `head`.
    pub fn note_answered_from(&self, head: &Head) {
        if head.ready && !self.was_ready.load(Ordering::Relaxed) {
            self.was_ready.store(true, Ordering::Relaxed);
        }
    }

    pub fn is_synced(&self) -> bool {
        self.statuses.is_synced() && self.store.is_healthy()
    }

    /// Whether an answer from `head` may say that it is current.
    pub fn is_synced_at(&self, head: &Head) -> bool {
        head.ready && self.is_synced()
    }

    /// When a cluster was last heard from, in this run or an earlier one.
    pub fn last_contact(&self, head: &Head) -> Time {
        head.contact.max(self.statuses.contact())
    }

    /// Whether the VPAs are current, whatever trouble other kinds or the management cluster are in.
    pub fn has_current_vpas(&self) -> bool {
        let are_settled = || {
            let mut of_vpas = self.statuses.sources().into_iter().filter(|(source, _)| source.kind.is_vpa()).peekable();
            of_vpas.peek().is_some() && of_vpas.all(|(_, progress)| progress.phase.is_settled())
        };
        self.is_synced() || self.store.is_healthy() && are_settled()
    }

    /// The time for rules that read the clock. It stands still while no cluster is being followed.
    pub fn now(&self, head: &Head) -> Time {
        let is_following = self.is_synced() && self.statuses.contact() > Time(0);
        head.time.max(if is_following { Time::now() } else { head.contact })
    }
}
