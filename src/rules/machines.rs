//! From a pod to its Node, its Machine and its node group.
//!
//! A management cluster holds the Machines of many clusters, whose node names and short provider
//! ids can collide. So a Machine is found by the full provider id first, and by name only where
//! there is no other cluster to confuse it with.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::node_groups::{self, filtered_out, owner_named};
use super::{Range, Read, Sight, View, owners};
use crate::model::{Body, DiscoverySpec, Key, Kind, Link, Object, Settings, Term, normalise_provider_id};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Placement {
    pub node: Option<String>,
    pub machine: Option<Key>,
    pub node_group: Option<String>,
    pub reason: PlacementReason,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum PlacementReason {
    Found,
    NotScheduled,
    NoMachine,
    /// Machines of several clusters fit.
    Ambiguous,
    Unknown,
}

impl Placement {
    pub fn nowhere(node: Option<String>, reason: PlacementReason, message: String) -> Self {
        Self { node, machine: None, node_group: None, reason, message }
    }
}

/// The id of the node group that a Machine belongs to.
pub fn group_of(view: &dyn View, machine: &Object, settings: &Settings) -> Read<Option<String>> {
    let (api, namespace) = (&settings.cluster_api, machine.key.namespace.as_str());
    let owner = |object: &Object, kind: Kind| match owner_named(object, &kind.name) {
        Some(name) => view.find(&kind.key(namespace, name)).map(Sight::found),
        None => Ok(None),
    };
    let discovered = |pool: &Object| filtered_out(pool, settings).is_none();

    let mut pools = match machine.machine().and_then(|machine| machine.provider_id.as_deref()) {
        Some(id) => with_provider_id(view, id, &api.machine_pool())?,
        None => Vec::new(),
    };
    pools.retain(|pool| pool.key.namespace == namespace && cluster_of(pool) == cluster_of(machine));
    pools.extend(owner(machine, api.machine_pool())?);
    let candidate = match (pools.into_iter().next(), owner(machine, api.machine_set())?) {
        (Some(pool), _) => Some(pool).filter(discovered),
        (None, None) => None,
        (None, Some(set)) => {
            // A MachineDeployment that is out of sight is not a missing one.
            if let Some(name) = owner_named(&set, "MachineDeployment")
                && let Sight::Unknown(_) = view.find(&api.machine_deployment().key(namespace, name))?
            {
                return Ok(None);
            }
            let reaches =
                |it: &Object| discovered(it) && (discovered(&set) || node_groups::fixed(settings, &it.key).is_some());
            // A missing or filtered MachineDeployment leaves the MachineSet as the candidate.
            owner(&set, api.machine_deployment())?.filter(reaches).or_else(|| discovered(&set).then(|| set.clone()))
        }
    };
    candidate.map_or(Ok(None), |pool| id_if_fit(view, &pool, settings))
}

fn id_if_fit(view: &dyn View, pool: &Object, settings: &Settings) -> Read<Option<String>> {
    Ok(node_groups::unfit(view, pool, settings)?.is_none().then(|| node_groups::id(&pool.key)))
}

fn cluster_of(object: &Object) -> &str {
    object.machine().map(|it| it.cluster.as_str()).or(object.pool().map(|it| it.cluster.as_str())).unwrap_or("")
}

/// Those with exactly this id or, failing that, with the same short one.
pub fn with_provider_id(view: &dyn View, id: &str, kind: &Kind) -> Read<Vec<Object>> {
    let (exact, short): (Vec<Object>, Vec<Object>) =
        view.members(&Term::provider_id(id), Some(kind))?.into_iter().partition(|object| {
            let own = object.machine().and_then(|machine| machine.provider_id.as_deref());
            own == Some(id) || object.pool().is_some_and(|pool| pool.provider_ids.iter().any(|it| it == id))
        });
    Ok(if exact.is_empty() && !normalise_provider_id(id).is_empty() { short } else { exact })
}

/// The Machines that might be in a group: those below it, and those that it lists.
pub fn in_reach_of(view: &dyn View, group: &Key, settings: &Settings) -> Read<Vec<Object>> {
    let kind = settings.cluster_api.machine();
    let link = Link { kind: group.kind.name.to_string(), name: group.name.clone(), ..Link::default() };
    let through = [settings.cluster_api.machine_set(), kind.clone()];
    let below = owners::descendants_among(view, &group.namespace, &link, Some(&through))?;
    let below = below.iter().filter(|key| key.kind == kind).filter_map(|key| view.get(key).transpose());
    let mut machines: Vec<Object> = below.try_collect()?;
    let pool = view.find(group)?.found();
    for id in pool.iter().filter_map(Object::pool).flat_map(|pool| &pool.provider_ids) {
        machines.extend(with_provider_id(view, id, &kind)?);
    }
    Ok(machines)
}

pub fn place(view: &dyn View, pod: &Object, settings: &Settings) -> Read<Placement> {
    use PlacementReason::{Ambiguous, Found, NoMachine, NotScheduled, Unknown};
    let Some(name) = pod.pod().and_then(|pod| pod.node.as_deref()) else {
        return Ok(Placement::nowhere(None, NotScheduled, "the pod has no node".into()));
    };
    let nowhere = |reason: PlacementReason, message: String| Placement::nowhere(Some(name.to_owned()), reason, message);
    let api = &settings.cluster_api;
    let node = view.find(&Kind::NODE.key("", name))?.found();
    let annotation = |key: &str| node.as_ref()?.meta.annotations.get(&api.key(key));
    let is_ours = |object: &Object| {
        annotation("cluster-namespace").is_none_or(|namespace| *namespace == object.key.namespace)
            && annotation("cluster-name").is_none_or(|cluster| cluster == cluster_of(object))
    };
    let provider_id = match &node {
        Some(Object { body: Body::Node { provider_id }, .. }) => provider_id.as_deref(),
        _ => None,
    };
    let by_provider_id = |kind: Kind| -> Read<Vec<Object>> {
        let found = provider_id.map(|id| with_provider_id(view, id, &kind)).transpose()?;
        let mut found: Vec<Object> = found.into_iter().flatten().filter(is_ours).collect();
        if found.len() > 1 && found.iter().any(|it| may_be_discovered(it, settings)) {
            found.retain(|it| may_be_discovered(it, settings));
        }
        Ok(found)
    };

    let (mut machines, mut how) = (by_provider_id(api.machine())?, "provider id");
    if let (true, Some(namespace), Some(machine)) =
        (machines.len() != 1, annotation("cluster-namespace"), annotation("machine"))
        && let Some(machine) = view.find(&api.machine().key(namespace, machine))?.found()
    {
        (machines, how) = (vec![machine], "annotations");
    }
    if machines.is_empty() && provider_id.is_none() {
        (machines, how) = (view.members(&Term::Node(name.to_owned()), Some(&api.machine()))?, "name");
        machines.retain(|machine| is_ours(machine) && may_be_discovered(machine, settings));
        let is_pinned = annotation("cluster-name").is_some();
        if !machines.is_empty() && !is_pinned && has_several_clusters(view, settings)? {
            return Ok(nowhere(
                Ambiguous,
                format!(
                    "Node {name} gives no provider id, and another cluster may have a node of that name; \
                     name the cluster with --node-group-auto-discovery clusterapi:clusterName=NAME"
                ),
            ));
        }
    }
    let pools = by_provider_id(api.machine_pool())?;
    if machines.len() > 1 || pools.len() > 1 {
        let rivals = machines.iter().chain(&pools).map(|it| &it.key).join(", ");
        return Ok(nowhere(Ambiguous, format!("the node's {how} fits {rivals}")));
    }
    let machine = machines.first();
    let node_group = match (pools.first(), machine) {
        // cluster-autoscaler ignores a Node without a provider id.
        _ if node.is_some() && provider_id.is_none() => None,
        (Some(pool), _) if filtered_out(pool, settings).is_some() => None,
        (Some(pool), _) => id_if_fit(view, pool, settings)?,
        (None, Some(machine)) => group_of(view, machine, settings)?,
        (None, None) => None,
    };
    let blind_spot = view.blind_spots(&[api.machine()], None).into_iter().next();
    let placement = match (machine, blind_spot) {
        (Some(machine), _) => {
            Placement { machine: Some(machine.key.clone()), ..nowhere(Found, format!("found by the node's {how}")) }
        }
        (None, Some(cause)) => nowhere(Unknown, cause),
        (None, None) => nowhere(NoMachine, format!("no Machine stands for Node {name}")),
    };
    Ok(Placement { node_group, ..placement })
}

/// Discovery that names clusters or namespaces says where this autoscaler's Nodes can be.
fn may_be_discovered(object: &Object, settings: &Settings) -> bool {
    let fits = |spec: &DiscoverySpec| {
        spec.cluster.as_ref().is_none_or(|it| it == cluster_of(object))
            && spec.namespace.as_ref().is_none_or(|it| *it == object.key.namespace)
    };
    settings.discovery.is_empty() || settings.discovery.iter().any(fits)
}

fn has_several_clusters(view: &dyn View, settings: &Settings) -> Read<bool> {
    view.list(Range::of(&settings.cluster_api.machine(), None)).process_results(|machines| {
        let ours = machines.filter(|machine| may_be_discovered(machine, settings));
        !ours.map(|machine| (cluster_of(&machine).to_owned(), machine.key.namespace)).all_equal()
    })
}
