//! Katalyst's choice of VPA: the one on the pod's nearest owner. Labels and modes play no part.
//!
//! Katalyst itself may also pick a VPA from another namespace. That is not reproduced.

use std::collections::HashSet;

use crate::model::{IndexKey, Key, Kind, Link, Object, Range, Read, View};

/// On a workload, it names the only VPA that Katalyst considers for it.
const NAME_ANNOTATION: &str = "vpa.katalyst.kubewharf.io/name";

pub fn vpa_of(view: &dyn View, pod: &Object) -> Read<Option<Key>> {
    let namespace = pod.key.namespace.as_str();
    let has_any = || view.scan(Range::of(&Kind::KATALYST_VPA, Some(namespace))).next().transpose();
    if !view.sources().shows(&Kind::KATALYST_VPA, namespace) || has_any()?.is_none() {
        return Ok(None);
    }
    // Depth first through every ownerReference, controller or not, but only through workloads.
    let owners =
        |object: &Object| -> Vec<Link> { object.meta.owners.iter().rev().map(|owner| owner.link.clone()).collect() };
    let mut pending = owners(pod);
    let mut visited = HashSet::new();
    while let Some(link) = pending.pop() {
        let key = link.key(namespace);
        if !visited.insert(key.clone()) {
            continue;
        }
        let owner = view.find(&key)?.found().filter(|owner| owner.workload().is_some());
        if let Some(vpa) = vpa_on(view, namespace, &link, owner.as_deref())? {
            return Ok(Some(vpa));
        }
        pending.extend(owner.as_deref().into_iter().flat_map(owners));
    }
    Ok(None)
}

fn vpa_on(view: &dyn View, namespace: &str, link: &Link, owner: Option<&Object>) -> Read<Option<Key>> {
    let mut vpas = view.members(&IndexKey::target(namespace, link), Some(&Kind::KATALYST_VPA))?;
    if let Some(name) = owner.and_then(|owner| owner.meta.annotations.get(NAME_ANNOTATION)) {
        vpas.retain(|vpa| vpa.key.name == *name);
    }
    // Katalyst prefers an exact apiVersion and is arbitrary beyond that. Age keeps this stable.
    let best = vpas.iter().min_by_key(|vpa| (vpa.target() != Some(link), vpa.seniority()));
    Ok(best.map(|vpa| vpa.key.clone()))
}
