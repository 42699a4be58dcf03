//! From a Machine to its node group, and from a group to its Machines.
//!
//! A Machine is in the group that owns it, or in the MachinePool of its cluster that lists its provider id.
//!
//! So a group's Machines are found by ownership, whereas cluster-autoscaler lists them by the group's selector. A
//! Machine without a MachineSet or a MachinePool, such as one of the control plane, has no group.

use std::sync::Arc;

use itertools::Itertools;

use super::groups::{self, filtered_out, owner_named};
use crate::model::{IndexKey, Key, Kind, Link, Object, Presence, Read, Settings, View, normalise_provider_id};
use crate::rules::upstream::owners;

/// The id of the node group that a Machine belongs to.
pub fn group_of(view: &dyn View, machine: &Object, settings: &Settings) -> Read<Option<String>> {
    let (api, namespace) = (&settings.cluster_api, machine.key.namespace.as_str());
    let owner = |object: &Object, kind: Kind| match owner_named(object, &kind.name) {
        Some(name) => view.find(&kind.key(namespace, name)).map(Presence::found),
        None => Ok(None),
    };
    let discovered = |pool: &Object| filtered_out(pool, settings).is_none();

    let mut pools = match machine.machine().and_then(|machine| machine.provider_id.as_deref()) {
        Some(id) => with_provider_id(view, id, &api.machine_pool(), |pool| home(pool) == home(machine))?,
        None => Vec::new(),
    };
    pools.extend(owner(machine, api.machine_pool())?);
    let candidate = match (pools.into_iter().next(), owner(machine, api.machine_set())?) {
        (Some(pool), _) => Some(pool).filter(|pool| discovered(pool)),
        (None, None) => None,
        (None, Some(set)) => {
            // A MachineDeployment that is out of sight is not a missing one.
            if let Some(name) = owner_named(&set, "MachineDeployment")
                && let Presence::Unknown(_) = view.find(&api.machine_deployment().key(namespace, name))?
            {
                return Ok(None);
            }
            let reaches = |above: &Arc<Object>| {
                discovered(above) && (discovered(&set) || groups::fixed(settings, &above.key).is_some())
            };
            // A missing or filtered MachineDeployment leaves the MachineSet as the candidate.
            owner(&set, api.machine_deployment())?.filter(reaches).or_else(|| discovered(&set).then(|| set.clone()))
        }
    };
    candidate.map_or(Ok(None), |pool| id_if_fit(view, &pool, settings))
}

pub(super) fn id_if_fit(view: &dyn View, pool: &Object, settings: &Settings) -> Read<Option<String>> {
    Ok(groups::unfit(view, pool, settings)?.is_none().then(|| groups::id(&pool.key)))
}

pub(super) fn cluster_of(object: &Object) -> &str {
    object.machine().map(|it| it.cluster.as_str()).or(object.pool().map(|it| it.cluster.as_str())).unwrap_or("")
}

/// A cluster's name is unique only within its namespace.
pub(super) fn home(object: &Object) -> (&str, &str) {
    (&object.key.namespace, cluster_of(object))
}

pub(super) fn has_in_full(object: &Object, id: &str) -> bool {
    object.machine().is_some_and(|machine| machine.provider_id.as_deref() == Some(id))
        || object.pool().is_some_and(|pool| pool.provider_ids.iter().any(|it| it == id))
}

/// The eligible objects that have exactly this id or, failing that, the same short one.
pub fn with_provider_id(
    view: &dyn View,
    id: &str,
    kind: &Kind,
    is_eligible: impl Fn(&Object) -> bool,
) -> Read<Vec<Arc<Object>>> {
    let eligible =
        view.members(&IndexKey::provider_id(id), Some(kind))?.into_iter().filter(|object| is_eligible(object));
    let (exact, short): (Vec<Arc<Object>>, Vec<Arc<Object>>) = eligible.partition(|object| has_in_full(object, id));
    Ok(if exact.is_empty() && !normalise_provider_id(id).is_empty() { short } else { exact })
}

/// The Machines that might be in a group: those below it, and those that it lists.
pub fn in_reach_of(view: &dyn View, group: &Key, settings: &Settings) -> Read<Vec<Arc<Object>>> {
    let kind = settings.cluster_api.machine();
    let link = Link::named(&group.kind.name, &group.name);
    let through = [settings.cluster_api.machine_set(), kind.clone()];
    let below = owners::descendants_among(view, &group.namespace, &[link], Some(&through))?;
    let below = below.iter().filter(|key| key.kind == kind).filter_map(|key| view.get(key).transpose());
    let mut machines: Vec<Arc<Object>> = below.try_collect()?;
    if let Some(pool) = view.find(group)?.found() {
        for id in pool.pool().into_iter().flat_map(|pool| &pool.provider_ids) {
            machines.extend(with_provider_id(view, id, &kind, |machine| home(machine) == home(&pool))?);
        }
    }
    Ok(machines)
}
