//! Whether a dump's Lease was held when the dump was taken. The clock of whoever reads it says nothing of that.

use std::collections::BTreeMap;

use crate::model::{Body, Key, Kind, Lease, Observed, Time, manager};

/// Also drops the Leases that are not VPA's, as a cluster's watch does.
pub fn judge(objects: &mut BTreeMap<Key, Box<Observed>>) {
    if objects.range(Kind::LEASE.key("", "")..).next().is_none_or(|(key, _)| key.kind != Kind::LEASE) {
        return;
    }
    let taken = objects.values().filter_map(|seen| latest_time(seen)).max().unwrap_or_default();
    objects.retain(|key, _| key.kind != Kind::LEASE || key.name == Lease::NAME);
    for seen in objects.values_mut() {
        if let Body::Lease(lease) = &mut seen.version.object.body
            && let Lease::Renewed(renewed) = *lease
        {
            let lapsed = Some(Lease::at(renewed, taken)).filter(|judged| *judged != Lease::Held);
            *lease = lapsed.unwrap_or(Lease::HeldInDump(taken));
        }
    }
}

fn latest_time(Observed { version, managed_fields, last_transition }: &Observed) -> Option<Time> {
    let in_status = match &version.object.body {
        Body::Lease(Lease::Renewed(renewed)) => Some(*renewed),
        Body::Vpa(_) => managed_fields.as_deref().and_then(|it| manager::recommender(it).time),
        Body::Pod(pod) => pod.status.containers.iter().filter_map(|it| it.oom_kill?.time).max(),
        _ => *last_transition,
    };
    version.object.meta.created.max(in_status)
}
