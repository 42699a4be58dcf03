//! The HTTP API. A route names its question, and [`ask::Ask`] does the rest: checks the caller's
//! rights, takes one consistent view of the present or the past, and dates the answer.

pub mod access;
mod ask;
mod event;
mod extract;
mod finding_cache;
mod guard;
mod limits;
mod metrics;
mod openapi;
mod page;
mod paging;
mod problem;
mod reloading;
pub mod routes;
mod server;
mod vpa_metrics;

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;
use utoipa::ToSchema;

pub use ask::Answer;
pub use event::{Event, EventType};
pub use guard::router;
pub use limits::MAX_PAGE;
pub use paging::Page;
pub use server::{Tls, crypto, serve};
pub use vpa_metrics::VpaMetrics;

use crate::model::{Settings, Time};
use crate::source::Board;
use crate::store::{Head, Store};
use ask::AsOf;

/// What the routes share with the service that feeds them.
pub struct App {
    pub store: Arc<Store>,
    pub board: Arc<Board>,
    pub settings: watch::Sender<Arc<Settings>>,
    pub config_status: Mutex<ConfigStatus>,
    pub findings: finding_cache::FindingCache,
    /// Ends the streams.
    pub stopping: CancellationToken,
    /// Without it, everyone is trusted: the router is only being called in this process.
    pub access: OnceLock<access::Access>,
    pub vpa_metrics: OnceLock<VpaMetrics>,
    capacity: limits::Capacity,
    reservations: routes::admission::Reservations,
    sent: routes::follow::Sent,
    was_ready: AtomicBool,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct ConfigStatus {
    /// Why the ConfigMap's current content is not in force.
    pub error: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl App {
    pub fn new(store: Arc<Store>, settings: Settings) -> Self {
        let was_ready = AtomicBool::new(store.read().is_ok_and(|snapshot| snapshot.head().ready));
        let sent = routes::follow::Sent::new(*store.commits().borrow());
        Self {
            store,
            sent,
            board: Arc::default(),
            settings: watch::Sender::new(Arc::new(settings)),
            config_status: Mutex::default(),
            findings: finding_cache::FindingCache::default(),
            stopping: CancellationToken::new(),
            access: OnceLock::new(),
            vpa_metrics: OnceLock::new(),
            capacity: limits::Capacity::default(),
            reservations: routes::admission::Reservations::default(),
            was_ready,
        }
    }

    pub fn settings(&self) -> Arc<Settings> {
        Arc::clone(&self.settings.borrow())
    }

    /// Never waits for the store, so that a probe doesn't either.
    pub fn is_ready(&self) -> bool {
        if let Some(snapshot) = self.store.try_read() {
            self.was_ready.store(snapshot.head().ready, Ordering::Relaxed);
        }
        self.was_ready.load(Ordering::Relaxed)
    }

    pub fn is_synced(&self) -> bool {
        self.board.is_synced() && self.store.is_healthy()
    }

    fn as_of(&self, head: &Head) -> AsOf {
        // A probe that meets a commit must not be behind an answer that was already given.
        if head.ready && !self.was_ready.load(Ordering::Relaxed) {
            self.was_ready.store(true, Ordering::Relaxed);
        }
        let time: Time = head.contact.max(self.board.contact());
        AsOf { seq: head.seq, time, synced: head.ready && self.is_synced() }
    }
}
