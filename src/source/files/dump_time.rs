//! When a dump was taken. The clock of whoever reads it says nothing of that.
//!
//! Most times in a dump may be arbitrarily old. Only a heartbeat, a held Lease or an Event, which expires within an
//! hour, shows that the latest of them is close to the truth.

use std::collections::BTreeMap;

use crate::model::{Body, Checkpoint, Key, Kind, Lease, Observed, Time, manager};

/// Returns when the dump was taken, if it shows that. Judges VPA's Lease and checkpoints by the dump's latest time, and
/// drops the other Leases and Events, as a cluster's watches do.
pub fn settle(objects: &mut BTreeMap<Key, Box<Observed>>) -> Option<Time> {
    let latest = objects.values().filter_map(|seen| latest_time(seen)).max().unwrap_or_default();
    let count = |kind: Kind| objects.keys().filter(|key| key.kind == kind).count();
    // Only a dump of the whole cluster is likely to have Nodes.
    let patience = Checkpoint::patience(count(Kind::CHECKPOINT), count(Kind::NODE) > 0);
    let mut is_shown = false;
    objects.retain(|key, seen| match &mut seen.version.object.body {
        Body::Lease(lease) => {
            if let Lease::Renewed(renewed) = *lease {
                *lease = Lease::at(renewed, latest);
            }
            is_shown |= *lease == Lease::Held;
            key.name == Lease::NAME
        }
        Body::Checkpoint(checkpoint) => {
            let is_dumped = !seen.version.object.meta.uid.is_empty();
            let is_lapsed = is_dumped && checkpoint.status.written.is_some_and(|it| latest.since(it) > patience);
            checkpoint.lapsed_after = is_lapsed.then_some(patience);
            true
        }
        Body::Eviction(eviction) => {
            is_shown |= seen.version.object.meta.created.is_some();
            !eviction.pod.is_empty()
        }
        _ => {
            is_shown |= key.kind == Kind::NODE && seen.last_transition.is_some();
            key.kind != Kind::EVENT
        }
    });
    Some(latest).filter(|latest| is_shown && *latest > Time::default())
}

fn latest_time(Observed { version, managed_fields, last_transition }: &Observed) -> Option<Time> {
    let in_status = match &version.object.body {
        Body::Lease(Lease::Renewed(renewed)) => Some(*renewed),
        Body::Checkpoint(checkpoint) => checkpoint.status.written,
        Body::Vpa(_) => managed_fields.as_deref().and_then(|it| manager::recommender(it).time),
        Body::Pod(pod) => pod.status.containers.iter().filter_map(|it| it.oom_kill?.time).max(),
        _ => *last_transition,
    };
    version.object.meta.created.max(in_status)
}
