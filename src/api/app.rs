//! What the routes share: the service's state, and the API's own.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use super::access::{Access, Caller};
use super::capacity::Capacity;
use super::exposition::RequestMetrics;
use super::sent::Sent;
use super::throttle::Throttle;
use crate::model::{Loss, Time, Via};
use crate::query::{Code, Problem};
use crate::service::State;
use crate::source::claims::stream::Bookmark;

pub struct App {
    pub state: Arc<State>,
    pub access: Access,
    pub vpa_metrics: Option<VpaMetrics>,
    /// The admission webhook only records who writes.
    pub never_denies: bool,
    pub is_example: bool,
    pub is_from_files: bool,
    pub(super) capacity: Capacity,
    pub(super) sent: Sent,
    pub(super) requests: RequestMetrics,
    warnings_of_strangers: Throttle,
    /// Whether a report has been believed for its token, and not for a key.
    is_reported_to_by_token: AtomicBool,
}

/// The labels and annotations to export. `*` allows all.
pub struct VpaMetrics {
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
}

impl App {
    /// The app trusts everyone, until `access` is set.
    pub fn new(state: Arc<State>) -> anyhow::Result<Self> {
        let (sent, requests) = (Sent::new(*state.store.commits().borrow()), RequestMetrics::new()?);
        Ok(Self {
            state,
            access: Access::default(),
            vpa_metrics: None,
            never_denies: false,
            is_example: false,
            is_from_files: false,
            capacity: Capacity::default(),
            sent,
            requests,
            warnings_of_strangers: Throttle::default(),
            is_reported_to_by_token: AtomicBool::new(false),
        })
    }

    /// Checks that a caller may post reports to this route.
    pub(super) async fn require_reporter(&self, caller: &Caller, via: Via) -> Result<(), Problem> {
        let checked = self.access.require_path(caller, "post", &format!("/v1/{via}")).await;
        checked.inspect_err(|problem| self.note_stranger(via, problem))?;
        self.is_reported_to_by_token.store(self.access.has_rights(), Ordering::Relaxed);
        Ok(())
    }

    /// Counts a report whose sender is not known to be entitled. Anyone can send one, so it must not be able to fill
    /// the log. It casts doubt on other reports only if it may be a true one whose token could not be checked.
    pub(super) fn note_stranger(&self, via: Via, problem: &Problem) {
        self.state.claims.count_refusal(via, 0);
        if problem.code == Code::ReviewFailed && self.is_reported_to_by_token.load(Ordering::Relaxed) {
            let now = Time::now();
            let losses = if via == Via::Admission { vec![Loss::of_review(now)] } else { Bookmark::default().rest(now) };
            self.state.claims.note_losses(losses, now);
        }
        if self.warnings_of_strangers.is_due() {
            tracing::warn!(%via, cause = problem.detail, "a report of writes was refused");
        }
    }
}
