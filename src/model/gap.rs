//! Gaps in the log, and their causes.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Kind, Time};

/// A stretch in which changes may have been missed. Without `until`, it ends at the time of its event.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Gap {
    pub reason: GapCause,
    /// The last moment at which the source is known to have been current.
    pub since: Option<Time>,
    /// The time from which a peer had seen every change.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub until: Option<Time>,
}

impl Gap {
    pub fn since(since: Option<Time>, reason: GapCause) -> Self {
        Self { reason, since, until: None }
    }

    /// The gap in words, with its reason. `kind` is the kind whose changes may have been missed.
    pub fn describe(&self, kind: &Kind) -> String {
        format!("{} ({:?})", self.extent(kind), self.reason)
    }

    /// The gap in words, without its reason.
    pub fn extent(&self, kind: &Kind) -> String {
        let since = self.since.map_or_else(|| "an unknown time".into(), Time::in_seconds);
        let until = self.until.map(|until| format!(" and until {}", until.in_seconds())).unwrap_or_default();
        let of = if *kind == Kind::STORE { "anything" } else { &kind.name };
        format!("changes to {of} since {since}{until} may have been missed")
    }
}

/// Why changes may have been missed.
///
/// - `WatchExpired`: The API server no longer had the events since the position.
/// - `ClusterRestored`: The cluster went back in time, as after an etcd restore.
/// - `DefinitionChanged`: The kind's served version or scale paths changed, or it stopped being served.
/// - `NotWatched`: The kind was out of scope or watched in another scope, or a list was cut short.
/// - `Reconciled`: The periodic comparison found changes that the watch had not reported. The gap begins at the
///   list before.
/// - `NewSnapshot`: Files were loaded again. They show states, and not what happened between them.
/// - `StoreDamaged`: A damaged part of the store was set aside, with the history that it held.
/// - `NotShipped`: In a fleet, the service pruned events before it could ship them.
/// - `StoreReplaced`: In a fleet, one store of a cluster ended before the next began, as after the loss of a
///   volume. No differences are logged for such a gap.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum GapCause {
    WatchExpired,
    ClusterRestored,
    DefinitionChanged,
    NotWatched,
    Reconciled,
    NewSnapshot,
    StoreDamaged,
    NotShipped,
    StoreReplaced,
}
