//! Whether other replicas take some of the admission reviews.

use crate::model::{Key, Object, Read, View};
use crate::rules::upstream::owners;

pub struct Replicas {
    /// As the flags give it.
    pub declared: u32,
    /// The pod that this process would be running in.
    pub pod: Option<Key>,
}

impl Replicas {
    /// The pod's own workload shows what the flags cannot: a `kubectl scale`, or the overlap of a rolling update.
    pub fn are_several(&self, view: &dyn View) -> Read<bool> {
        if self.declared > 1 {
            return Ok(true);
        }
        let Some(pod) = self.pod.as_ref().map(|key| view.get(key)).transpose()?.flatten() else { return Ok(false) };
        let walk = owners::walk(view, &pod.key.namespace, pod.controller())?;
        let mut workloads = walk.0.iter().filter_map(|link| link.object.as_deref().and_then(Object::workload));
        Ok(workloads.any(|workload| workload.replicas.max(workload.status.replicas) > Some(1)))
    }
}
