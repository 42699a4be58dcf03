//! What a service says of itself: how far it has shipped, what it watches, and what is amiss.

use std::time::Duration;

use itertools::Itertools;

use super::Shipping;
use super::cursor::Cursor;
use crate::export::records::{Heartbeat, HeartbeatDetails};
use crate::model::{Cluster, Time, View, worded};

/// A cluster is stale after so many missed heartbeats, and no sooner than the minimum.
const MISSED_HEARTBEATS: u32 = 12;
const MIN_STALE_AFTER: Duration = Duration::from_secs(10);

impl Shipping {
    /// `cursor` and `shipped_ms` are what holds once the heartbeat is acknowledged.
    pub(super) fn heartbeat(&self, cursor: &Cursor, shipped_ms: Time) -> anyhow::Result<Heartbeat> {
        let (state, snapshot) = (&self.state, self.state.store.snapshot()?);
        let (head, view, health): (_, &dyn View, _) =
            (snapshot.head(), &snapshot, state.store.health().borrow().clone());
        let failing =
            state.statuses.sources().into_values().filter(|it| !it.phase.is_settled()).filter_map(|it| it.error);
        let shipped = cursor.classes.iter().filter(|(class, _)| self.to.classes.contains(class));
        let now = Time::now();
        let began = if head.seq == 0 { now } else { head.began };
        let unseen = |kind| worded(view.blind_spots(std::slice::from_ref(kind), None));
        Ok(Heartbeat {
            sent_ms: now,
            beat: cursor.beat,
            stale_after_seconds: (MISSED_HEARTBEATS * self.to.every).max(MIN_STALE_AFTER).as_secs(),
            release: env!("CARGO_PKG_VERSION").to_owned(),
            began_ms: head.began,
            synced: u8::from(state.is_synced_at(head)),
            seq: head.seq,
            contact_ms: state.last_contact(head),
            shipped_seq: cursor.reached(&self.to.classes).0,
            shipped_ms,
            details: HeartbeatDetails {
                cluster_uid: head.clusters.get(&Cluster::Workload).and_then(|it| it.uid.clone()),
                namespaces: state.settings().namespaces.iter().cloned().sorted().collect(),
                kinds: view.sources().kinds().map(|kind| (kind.clone(), unseen(kind))).collect(),
                classes: shipped.map(|(class, position)| (*class, position.since.max(began))).collect(),
                answered: self.answers.iter().map(|it| (it.route, it.compared)).collect(),
                unanswered: self
                    .answers
                    .iter()
                    .filter_map(|answers| Some((answers.route, answers.unanswered.clone()?)))
                    .collect(),
                errors: health.damage.into_iter().chain(health.stalled).chain(failing).take(1).collect(),
            },
        })
    }
}
