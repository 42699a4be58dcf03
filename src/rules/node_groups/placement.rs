//! From a pod to its Node, its Machine and its node group.
//!
//! A management cluster holds the Machines of many clusters, whose node names and short provider
//! ids can collide. So a Machine is found by the full provider id first, and by the short one or by
//! name only where there is no other cluster to confuse it with.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::groups::filtered_out;
use super::machines::{cluster_of, group_of, has_in_full, home, id_if_fit, with_provider_id};
use crate::model::{
    Body, ClusterApi, DiscoverySpec, IndexKey, Key, Kind, Object, Presence, Range, Read, Settings, Text, View, abridged,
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

/// Whether a pod's Machine was found.
///
/// - `Found`: `machine` is the pod's. The message says how it was found, and whether its group is unknown.
/// - `NotScheduled`: The pod has no node yet.
/// - `NoMachine`: No Machine in the watched namespaces fits. `nodeGroup` is still set if a MachinePool lists the
///   node.
/// - `Ambiguous`: Several Machines fit, or only the name or the short id fits while Machines of several clusters
///   are watched. The Node's annotation `cluster.x-k8s.io/cluster-name`, or a discovery term `clusterName=`,
///   settles that.
/// - `Unknown`: The pod, the Nodes or the Machines cannot be seen, or the Node names a namespace that is not
///   watched.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum PlacementReason {
    Found,
    NotScheduled,
    NoMachine,
    Ambiguous,
    Unknown,
}

impl Placement {
    pub fn nowhere(node: Option<String>, reason: PlacementReason, message: String) -> Self {
        Self { node, machine: None, node_group: None, reason, message }
    }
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
        let annotation = |key: &str| node?.meta.annotations.get(&api.key(key)).map(Text::as_str);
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
    ) -> Read<(Vec<Arc<Object>>, Hint)> {
        let Some(id) = self.provider_id else { return Ok((Vec::new(), Hint::ProviderId)) };
        let is_plausible = |it: &Object| has_in_full(it, id) || may_be_discovered(it, settings);
        let mut found = with_provider_id(view, id, kind, |it| self.allow(it) && is_eligible(it) && is_plausible(it))?;
        if found.iter().any(|it| may_be_discovered(it, settings)) {
            found.retain(|it| may_be_discovered(it, settings));
        }
        let is_exact = found.iter().all(|it| has_in_full(it, id));
        Ok((found, if is_exact { Hint::ProviderId } else { Hint::ShortProviderId }))
    }

    fn machines(&self, view: &dyn View, settings: &Settings) -> Read<(Vec<Arc<Object>>, Hint)> {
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
        let mut named = view.members(&IndexKey::Node(self.name.into()), Some(&kind))?;
        named.retain(|machine| self.allow(machine) && may_be_discovered(machine, settings));
        Ok((named, Hint::Name))
    }

    /// Why what a hint has found may be another cluster's.
    fn doubt(&self, view: &dyn View, settings: &Settings, found: &[Arc<Object>], hint: Hint) -> Read<Option<String>> {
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
        Presence::Unknown(cause) => (None, Some(cause.to_string())),
        sight => (sight.found(), None),
    };
    let hints = NodeHints::of(name, node.as_deref(), api);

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
            match view.blind_spots(&[api.machine()], hints.namespace).first().map(ToString::to_string).or(hidden_node) {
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
