//! How a peer is doing, as the status shows it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::Time;

/// How another replica is doing.
///
/// - `Connecting`: The peer has not been asked yet.
/// - `Current`: The peer answers, and is synced.
/// - `Behind`: The peer answers, and is not synced.
/// - `Unreachable`: No usable answer came in time.
/// - `Refused`: The peer runs, but its certificate, our rights, its version, its cluster or its clock is wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display, strum::VariantArray)]
pub enum PeerState {
    Connecting,
    Current,
    Behind,
    Unreachable,
    Refused,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PeerStatus {
    pub url: String,
    pub state: PeerState,
    /// Why the peer is `Unreachable` or `Refused`.
    pub error: Option<String>,
    pub store_id: Option<String>,
    pub last_contact: Option<Time>,
    /// Whether this run's store began as the peer's backup.
    pub seeded: bool,
    /// How many events this run has taken from the peer.
    pub events: u64,
    /// How many reported writes this run has taken from the peer.
    pub claims: u64,
}

impl PeerStatus {
    pub fn of(url: String) -> Self {
        let (error, store_id, last_contact, seeded, events, claims) = Default::default();
        Self { url, state: PeerState::Connecting, error, store_id, last_contact, seeded, events, claims }
    }
}
