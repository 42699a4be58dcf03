//! How a peer is doing, as the status shows it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Time;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::VariantArray)]
pub enum PeerState {
    /// It has not been asked yet.
    Connecting,
    /// It answers, and is synced.
    Current,
    /// It answers, and is not synced.
    Behind,
    /// No usable answer came in time.
    Unreachable,
    /// It runs, but its certificate, our rights, its version, its cluster or its clock is wrong.
    Refused,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeerStatus {
    pub url: String,
    pub state: PeerState,
    /// Why it is `Unreachable` or `Refused`.
    pub error: Option<String>,
    pub store_id: Option<String>,
    pub last_contact: Option<Time>,
    /// Whether this run's store began as its backup.
    pub seeded: bool,
    /// How many events this run has taken from it.
    pub events: u64,
    /// How many reported writes.
    pub claims: u64,
}

impl PeerStatus {
    pub fn of(url: String) -> Self {
        let (error, store_id, last_contact, seeded, events, claims) = Default::default();
        Self { url, state: PeerState::Connecting, error, store_id, last_contact, seeded, events, claims }
    }
}
