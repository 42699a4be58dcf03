//! What the routes share: the service's state, and the API's own.

use std::sync::Arc;

use super::access::Access;
use super::capacity::Capacity;
use super::exposition::RequestMetrics;
use super::sent::Sent;
use crate::service::State;

pub struct App {
    pub state: Arc<State>,
    pub access: Access,
    pub vpa_metrics: Option<VpaMetrics>,
    /// The admission webhook only records who writes.
    pub never_denies: bool,
    /// False where a command asks its own process, and so can hold up nobody.
    pub is_shared: bool,
    pub is_example: bool,
    pub(super) capacity: Capacity,
    pub(super) sent: Sent,
    pub(super) requests: RequestMetrics,
}

/// The labels and annotations to export. `*` allows all.
pub struct VpaMetrics {
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
}

impl App {
    /// It trusts everyone, until `access` is set.
    pub fn new(state: Arc<State>) -> anyhow::Result<Self> {
        let (sent, requests) = (Sent::new(*state.store.commits().borrow()), RequestMetrics::new()?);
        Ok(Self {
            state,
            access: Access::default(),
            vpa_metrics: None,
            never_denies: false,
            is_shared: true,
            is_example: false,
            capacity: Capacity::default(),
            sent,
            requests,
        })
    }
}
