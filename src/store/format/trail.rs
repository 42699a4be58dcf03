//! The stretches in which one source was watched without a gap, which is all that a replica can vouch for.

use serde::{Deserialize, Serialize};

use crate::model::{GapCause, Position, Seq, Time};

/// The trail is written with each position. A replica that has missed more gaps than this gets one wider gap.
const MAX_ENDED: usize = 16;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Trail {
    /// The stretches that have ended, oldest first, each with its first and its last mark.
    pub ended: Vec<(Mark, Mark)>,
    /// Where the stretch began that reaches the source's position.
    pub current: Option<Mark>,
    /// The last contact before the latest restore of etcd that was noticed, and when that restore was noticed.
    pub restore: Option<(Time, Time)>,
    /// The version of a peer's state that is partly taken in.
    pub awaited: Option<String>,
    /// The kind is no longer served, and its position is kept only for peers.
    pub is_retired: bool,
}

/// A position, and the entry up to which the log has the source's events from before it.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Mark {
    pub version: String,
    pub time: Time,
    pub seq: Seq,
}

impl Mark {
    pub fn of(position: &Position, seq: Seq) -> Self {
        Self { version: position.resource_version.clone(), time: position.contact, seq }
    }
}

impl Trail {
    pub fn end(&mut self, at: Mark) {
        self.ended.extend(self.current.take().map(|from| (from, at)));
        self.ended.drain(..self.ended.len().saturating_sub(MAX_ENDED));
        self.awaited = None;
    }

    /// Only a watch that has merely stopped leaves the stretches before it true and their versions comparable.
    pub fn note_gap(&mut self, cause: GapCause, last_contact: Time, now: Time) {
        if !matches!(cause, GapCause::WatchExpired | GapCause::NotWatched) {
            self.ended.clear();
        }
        if cause == GapCause::ClusterRestored {
            self.restore = Some((last_contact, now));
        }
    }
}
