//! Cluster API's Machines and node groups.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::pods::find_pod;
use crate::api::ask::{Answer, Ask, Context, Reply};
use crate::api::extract::{Named, Query, When, Within};
use crate::api::paging::{Page, Paging};
use crate::model::{Condition, Key, Object, Term, Time};
use crate::rules::machines::{self, Placement, PlacementReason};
use crate::rules::node_groups::{self, NodeGroup};
use crate::rules::{Objects, Range, Read};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct MachineSummary {
    #[serde(flatten)]
    pub key: Key,
    pub cluster: Option<String>,
    pub node: Option<String>,
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
    pub phase: Option<String>,
    pub node_group: Option<String>,
    pub created: Option<Time>,
    /// When its deletion was asked for.
    pub deleting: Option<Time>,
    pub conditions: Vec<Condition>,
}

#[derive(Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct MachineFilter {
    cluster: Option<String>,
    /// A node group's id.
    node_group: Option<String>,
    node: Option<String>,
    /// In full, or the part after the last slash.
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
}

impl MachineFilter {
    /// All but the group, which takes further reads, and the provider id, which is looked up.
    fn admits(&self, object: &Object, namespace: Option<&str>) -> bool {
        let machine = object.machine();
        namespace.is_none_or(|namespace| namespace == object.key.namespace)
            && self.cluster.as_ref().is_none_or(|cluster| machine.is_some_and(|it| it.cluster == *cluster))
            && (self.node.is_none() || machine.is_some_and(|it| it.node == self.node))
    }
}

/// By the narrowest index that the filter allows.
fn candidates<'a>(context: &Context<'a>, filter: &MachineFilter, range: Range<'_>) -> Read<Objects<'a>> {
    let (view, kind) = (context.view, Some(range.kind));
    let mut found = if let Some(id) = &filter.provider_id {
        machines::with_provider_id(view, id, range.kind, |machine| filter.admits(machine, range.namespace))?
    } else if let Some(node) = &filter.node {
        view.members(&Term::Node(node.clone()), kind)?
    } else if let Some(id) = &filter.node_group {
        let group = node_groups::parse_id(id, &context.settings.cluster_api);
        group.map_or(Ok(Vec::new()), |group| machines::in_reach_of(view, &group, &context.settings))?
    } else if let Some(cluster) = &filter.cluster {
        view.members(&Term::Cluster(cluster.clone()), kind)?
    } else {
        return Ok(view.list(range));
    };
    found.retain(|machine| range.contains(&machine.key));
    found.sort_by(|a, b| a.key.cmp(&b.key));
    found.dedup_by(|a, b| a.key == b.key);
    Ok(Box::new(found.into_iter().map(Ok)))
}

fn summarise(context: &Context<'_>, object: Object) -> Read<MachineSummary> {
    let machine = object.machine().cloned();
    Ok(MachineSummary {
        node_group: machines::group_of(context.view, &object, &context.settings)?,
        cluster: machine.as_ref().map(|it| it.cluster.clone()),
        node: machine.as_ref().and_then(|it| it.node.clone()),
        provider_id: machine.as_ref().and_then(|it| it.provider_id.clone()),
        phase: machine.as_ref().and_then(|it| it.phase.clone()),
        conditions: machine.map(|it| it.conditions).unwrap_or_default(),
        created: object.meta.created,
        deleting: object.meta.deleting,
        key: object.key,
    })
}

/// Why Machines may be missing or, failing that, their groups.
fn blind_spots(context: &Context<'_>, filter: &MachineFilter, namespace: Option<&str>) -> Vec<String> {
    let api = &context.settings.cluster_api;
    let group = filter.node_group.as_ref().and_then(|id| node_groups::parse_id(id, api));
    let namespace = namespace.or(group.as_ref().map(|group| group.namespace.as_str()));
    let of_machines = context.view.blind_spots(&[api.machine()], namespace);
    if of_machines.is_empty() { context.view.blind_spots(&api.pools(), namespace) } else { of_machines }
}

/// Machines
#[utoipa::path(get, path = "/v1/machines", params(Within, MachineFilter, When, Paging),
    responses((status = 200, description = "A page of Machines", body = Answer<Page<MachineSummary>>)))]
pub async fn list_machines(
    ask: Ask,
    (Query(Within { namespace }), Query(filter)): (Query<Within>, Query<MachineFilter>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply<Page<MachineSummary>> {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (kind, pager) =
            (context.settings.cluster_api.machine(), paging.of::<(String, String)>(context, "machines")?);
        let after = pager.after.as_ref().map(|(namespace, name)| (namespace.as_str(), Some(name.as_str())));
        let found = candidates(context, &filter, Range { kind: &kind, namespace: namespace.as_deref(), after })?;
        let found = found.filter_ok(|machine| filter.admits(machine, namespace.as_deref()));
        let found = found.map(|machine| summarise(context, machine?));
        let found = found.filter_ok(|it| filter.node_group.is_none() || it.node_group == filter.node_group);
        let page = pager.page(found, |it| (it.key.namespace.clone(), it.key.name.clone()))?;
        Ok(page.missing(blind_spots(context, &filter, namespace.as_deref())))
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupFilter {
    /// Also the candidates that are not node groups, each with its `reason`.
    #[param(default = false)]
    all: Option<bool>,
}

/// The node groups that cluster-autoscaler would find
#[utoipa::path(get, path = "/v1/node-groups", params(Within, GroupFilter, When, Paging),
    responses((status = 200, description = "A page of node groups, by id", body = Answer<Page<NodeGroup>>)))]
pub async fn list_node_groups(
    ask: Ask,
    (Query(Within { namespace }), Query(filter)): (Query<Within>, Query<GroupFilter>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply<Page<NodeGroup>> {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (settings, namespace) = (&context.settings, namespace.as_deref());
        let mut groups = node_groups::candidates(context.view, settings, namespace)?;
        // A configured group has a name and bounds even where its object is hidden from the caller.
        groups.retain(|group| {
            let key = node_groups::parse_id(&group.id, &settings.cluster_api);
            key.map_or(context.rights.is_none(), |key| context.may_read(&key.kind, &key.namespace))
        });
        let mut unknown = context.view.blind_spots(&settings.cluster_api.pools(), namespace);
        if filter.all != Some(true) {
            let undecided = groups.iter().filter(|group| group.reason == Some(node_groups::Rejection::Unknown));
            unknown.extend(
                undecided.map(|group| format!("{}: {}", group.id, group.message.as_deref().unwrap_or_default())),
            );
            groups.retain(|group| group.reason.is_none());
        }
        let page = paging
            .of::<String>(context, "node-groups")?
            .page(groups.into_iter().map(Read::Ok), |group| group.id.clone())?;
        Ok(page.missing(unknown))
    })
    .await
}

/// The node, Machine and node group that run a pod
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/machine",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "Each, or null", body = Answer<Placement>)))]
pub async fn pod_machine(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply<Placement> {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.answer(move |context| match find_pod(context, &namespace, &name)? {
        Ok(pod) => Ok(machines::place(context.view, &pod, &context.settings)?),
        Err(cause) => Ok(Placement::nowhere(None, PlacementReason::Unknown, cause)),
    })
    .await
}
