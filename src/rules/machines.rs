//! From a pod to its Node, its Machine and its node group.
//!
//! A management cluster holds the Machines of many clusters, whose node names and short provider
//! ids can collide. So a Machine is found by the full provider id first, and by the short one or by
//! name only where there is no other cluster to confuse it with.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::node_groups::{self, filtered_out, owner_named};
use super::{Presence, Range, Read, View, owners};
use crate::model::{
    Body, ClusterApi, DiscoverySpec, IndexKey, Key, Kind, Link, Object, Settings, abridged, normalise_provider_id,
};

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
        (Some(pool), _) => Some(pool).filter(discovered),
        (None, None) => None,
        (None, Some(set)) => {
            // A MachineDeployment that is out of sight is not a missing one.
            if let Some(name) = owner_named(&set, "MachineDeployment")
                && let Presence::Unknown(_) = view.find(&api.machine_deployment().key(namespace, name))?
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

/// A cluster's name is unique only within its namespace.
fn home(object: &Object) -> (&str, &str) {
    (&object.key.namespace, cluster_of(object))
}

fn has_in_full(object: &Object, id: &str) -> bool {
    object.machine().is_some_and(|machine| machine.provider_id.as_deref() == Some(id))
        || object.pool().is_some_and(|pool| pool.provider_ids.iter().any(|it| it == id))
}

/// Of the eligible objects, those with exactly this id or, failing that, with the same short one.
pub fn with_provider_id(
    view: &dyn View,
    id: &str,
    kind: &Kind,
    is_eligible: impl Fn(&Object) -> bool,
) -> Read<Vec<Object>> {
    let eligible = view.members(&IndexKey::provider_id(id), Some(kind))?.into_iter().filter(is_eligible);
    let (exact, short): (Vec<Object>, Vec<Object>) = eligible.partition(|object| has_in_full(object, id));
    Ok(if exact.is_empty() && !normalise_provider_id(id).is_empty() { short } else { exact })
}

/// The Machines that might be in a group: those below it, and those that it lists.
pub fn in_reach_of(view: &dyn View, group: &Key, settings: &Settings) -> Read<Vec<Object>> {
    let kind = settings.cluster_api.machine();
    let link = Link { kind: group.kind.name.to_string(), name: group.name.clone(), ..Link::default() };
    let through = [settings.cluster_api.machine_set(), kind.clone()];
    let below = owners::descendants_among(view, &group.namespace, &[link], Some(&through))?;
    let below = below.iter().filter(|key| key.kind == kind).filter_map(|key| view.get(key).transpose());
    let mut machines: Vec<Object> = below.try_collect()?;
    if let Some(pool) = view.find(group)?.found() {
        for id in pool.pool().into_iter().flat_map(|pool| &pool.provider_ids) {
            machines.extend(with_provider_id(view, id, &kind, |machine| home(machine) == home(&pool))?);
        }
    }
    Ok(machines)
}

/// What a Node says of itself. One that is gone or out of sight says only its name.
struct NodeHints<'a> {
    name: &'a str,
    provider_id: Option<&'a str>,
    namespace: Option<&'a str>,
    cluster: Option<&'a str>,
    machine: Option<Key>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Hint {
    ProviderId,
    ShortProviderId,
    Annotations,
    Name,
}

impl Hint {
    fn name(self) -> &'static str {
        match self {
            Self::ProviderId => "provider id",
            Self::ShortProviderId => "short provider id",
            Self::Annotations => "annotations",
            Self::Name => "name",
        }
    }
}

impl<'a> NodeHints<'a> {
    fn of(name: &'a str, node: Option<&'a Object>, api: &ClusterApi) -> Self {
        let annotation = |key: &str| node?.meta.annotations.get(&api.key(key)).map(String::as_str);
        let provider_id = match node {
            Some(Object { body: Body::Node(node), .. }) => node.provider_id.as_deref(),
            _ => None,
        };
        let namespace = annotation("cluster-namespace");
        let machine = namespace.zip(annotation("machine")).map(|(namespace, name)| api.machine().key(namespace, name));
        Self { name, provider_id, namespace, cluster: annotation("cluster-name"), machine }
    }

    fn allow(&self, object: &Object) -> bool {
        self.namespace.is_none_or(|it| it == object.key.namespace)
            && self.cluster.is_none_or(|it| it == cluster_of(object))
    }

    fn by_provider_id(
        &self,
        view: &dyn View,
        kind: &Kind,
        settings: &Settings,
        is_eligible: impl Fn(&Object) -> bool,
    ) -> Read<(Vec<Object>, Hint)> {
        let Some(id) = self.provider_id else { return Ok((Vec::new(), Hint::ProviderId)) };
        let is_plausible = |it: &Object| has_in_full(it, id) || may_be_discovered(it, settings);
        let mut found = with_provider_id(view, id, kind, |it| self.allow(it) && is_eligible(it) && is_plausible(it))?;
        if found.iter().any(|it| may_be_discovered(it, settings)) {
            found.retain(|it| may_be_discovered(it, settings));
        }
        let is_exact = found.iter().all(|it| has_in_full(it, id));
        Ok((found, if is_exact { Hint::ProviderId } else { Hint::ShortProviderId }))
    }

    fn machines(&self, view: &dyn View, settings: &Settings) -> Read<(Vec<Object>, Hint)> {
        let kind = settings.cluster_api.machine();
        let (found, hint) = self.by_provider_id(view, &kind, settings, |_| true)?;
        let is_certain = found.len() == 1 && hint == Hint::ProviderId;
        if let Some(key) = self.machine.as_ref().filter(|_| !is_certain)
            && let Some(machine) = view.find(key)?.found()
        {
            return Ok((vec![machine], Hint::Annotations));
        }
        if self.provider_id.is_some() {
            return Ok((found, hint));
        }
        let mut named = view.members(&IndexKey::Node(self.name.to_owned()), Some(&kind))?;
        named.retain(|machine| self.allow(machine) && may_be_discovered(machine, settings));
        Ok((named, Hint::Name))
    }

    /// Why what a hint has found may be another cluster's.
    fn doubt(&self, view: &dyn View, settings: &Settings, found: &[Object], hint: Hint) -> Read<Option<String>> {
        let is_weak = matches!(hint, Hint::ShortProviderId | Hint::Name) && self.cluster.is_none();
        Ok(match found {
            [only] if is_weak && has_other_cluster(view, settings, only)? => Some(format!(
                "only the node's {} fits {}, and Machines of several clusters are watched; \
                 name this one with --node-group-auto-discovery clusterapi:clusterName=NAME",
                hint.name(),
                only.key
            )),
            [] | [_] => None,
            rivals => {
                Some(format!("the node's {} fits {}", hint.name(), abridged(rivals.iter().map(|it| &it.key), ", ")))
            }
        })
    }
}

pub fn place(view: &dyn View, pod: &Object, settings: &Settings) -> Read<Placement> {
    use PlacementReason::{Ambiguous, Found, NoMachine, NotScheduled, Unknown};
    let Some(name) = pod.pod().and_then(|pod| pod.node.as_deref()) else {
        return Ok(Placement::nowhere(None, NotScheduled, "the pod has no node".into()));
    };
    let nowhere = |reason: PlacementReason, message: String| Placement::nowhere(Some(name.to_owned()), reason, message);
    let api = &settings.cluster_api;
    let (node, hidden_node) = match view.find(&Kind::NODE.key("", name))? {
        Presence::Unknown(cause) => (None, Some(cause)),
        sight => (sight.found(), None),
    };
    let hints = NodeHints::of(name, node.as_ref(), api);

    let (machines, hint) = hints.machines(view, settings)?;
    if let Some(doubt) = hints.doubt(view, settings, &machines, hint)? {
        return Ok(nowhere(Ambiguous, doubt));
    }
    let machine = machines.first();
    let is_beside = |pool: &Object| machine.is_none_or(|machine| home(machine) == home(pool));
    let (pools, pool_hint) = hints.by_provider_id(view, &api.machine_pool(), settings, is_beside)?;
    // A Machine has settled which cluster it is.
    let pool_hint = if machine.is_some() { Hint::ProviderId } else { pool_hint };
    if let Some(doubt) = hints.doubt(view, settings, &pools, pool_hint)? {
        return Ok(nowhere(Ambiguous, doubt));
    }
    let node_group = match (pools.first(), machine) {
        // cluster-autoscaler ignores a Node without a provider id.
        _ if node.is_some() && hints.provider_id.is_none() => None,
        (Some(pool), _) if filtered_out(pool, settings).is_some() => None,
        (Some(pool), _) => id_if_fit(view, pool, settings)?,
        (None, Some(machine)) => group_of(view, machine, settings)?,
        (None, None) => None,
    };
    let placement = match machine {
        Some(machine) => {
            let mut message = format!("found by the node's {}", hint.name());
            let hidden = view.blind_spots(&api.pools(), Some(&machine.key.namespace));
            if let (None, Some(cause)) = (&node_group, hidden.first()) {
                message = format!("{message}, but its node group is unknown: {cause}");
            }
            Placement { machine: Some(machine.key.clone()), ..nowhere(Found, message) }
        }
        None => {
            let (kind, sources) = (api.machine(), view.sources());
            let scopes = sources.scopes(&kind);
            // Where no Machines are served, Nodes are not watched and could add nothing.
            let hidden_node = hidden_node.filter(|_| scopes.iter().any(|scope| sources.shows(&kind, scope)));
            let within = if scopes.contains(&"") { String::new() } else { format!(" in {}", scopes.join(" or ")) };
            match view.blind_spots(&[api.machine()], hints.namespace).into_iter().next().or(hidden_node) {
                Some(cause) => nowhere(Unknown, cause),
                None => {
                    let remark = hints.provider_id.filter(|_| pools.is_empty()).map(|id| near_miss(view, api, id));
                    let remark = remark.transpose()?.flatten().unwrap_or_default();
                    nowhere(NoMachine, format!("no Machine{within} stands for Node {name}{remark}"))
                }
            }
        }
    };
    Ok(Placement { node_group, ..placement })
}

/// A remark on a provider id that differs from the node's only in case, as Azure's resource groups may.
fn near_miss(view: &dyn View, api: &ClusterApi, id: &str) -> Read<Option<String>> {
    let kinds = [api.machine_pool(), api.machine()];
    for object in kinds.iter().flat_map(|kind| view.list(Range::of(kind, None))) {
        let object = object?;
        let of_pool = object.pool().into_iter().flat_map(|pool| &pool.provider_ids);
        let mut ids = of_pool.chain(object.machine().and_then(|machine| machine.provider_id.as_ref()));
        if let Some(other) = ids.find(|other| *other != id && other.eq_ignore_ascii_case(id)) {
            return Ok(Some(format!(
                "; a near miss: the node's provider id is {id}, and {} has {other}, but letter case counts",
                object.key
            )));
        }
    }
    Ok(None)
}

/// Discovery that names clusters or namespaces says where this autoscaler's Nodes can be.
fn may_be_discovered(object: &Object, settings: &Settings) -> bool {
    let fits = |spec: &DiscoverySpec| {
        spec.cluster.as_ref().is_none_or(|it| it == cluster_of(object))
            && spec.namespace.as_ref().is_none_or(|it| *it == object.key.namespace)
    };
    settings.discovery.is_empty() || settings.discovery.iter().any(fits)
}

/// A scan, which a Node that Cluster API has annotated never needs.
fn has_other_cluster(view: &dyn View, settings: &Settings, than: &Object) -> Read<bool> {
    let kinds = [settings.cluster_api.machine_pool(), settings.cluster_api.machine()];
    let objects = kinds.iter().flat_map(|kind| view.list(Range::of(kind, None)));
    objects.process_results(|mut objects| objects.any(|it| home(&it) != home(than) && may_be_discovered(&it, settings)))
}
