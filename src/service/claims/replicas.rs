//! How many replicas take admission reviews.

use crate::model::{Key, Object, Read, View};
use crate::rules::upstream::owners;

/// The pod's own workload shows what the flags cannot: a `kubectl scale`, or the overlap of a rolling update.
pub fn count(view: &dyn View, own_pod: &Key) -> Read<i64> {
    let Some(pod) = view.get(own_pod)? else { return Ok(1) };
    let walk = owners::walk(view, &pod.key.namespace, pod.controller())?;
    let workloads = walk.0.iter().filter_map(|link| link.object.as_deref().and_then(Object::workload));
    Ok(workloads.filter_map(|workload| workload.replicas.max(workload.status.replicas)).max().unwrap_or(1))
}
