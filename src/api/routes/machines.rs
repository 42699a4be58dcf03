//! Cluster API's Machines and node groups.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ask::{Ask, Reply};
use crate::api::context::Answer;
use crate::api::extract::{Named, Query};
use crate::api::paging::Page;
use crate::api::parameters::{GroupQuery, MachineQuery, Paging, When, Within};
use crate::model::{ClusterApi, Condition, Key, Object, Time};
use crate::rules::Read;
use crate::rules::listing::MachineFilter;
use crate::rules::node_groups::{self, NodeGroup};
use crate::rules::placement::{self, Placement, PlacementReason};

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
    /// It has the `delete-machine` annotation, so it is the first to go when its group shrinks.
    #[serde(default)]
    pub marked_for_deletion: bool,
    pub conditions: Vec<Condition>,
}

fn summarise((object, node_group): (Arc<Object>, Option<String>), api: &ClusterApi) -> MachineSummary {
    let machine = object.machine().cloned();
    MachineSummary {
        node_group,
        cluster: machine.as_ref().map(|it| it.cluster.to_string()),
        node: machine.as_ref().and_then(|machine| machine.node.as_deref()).map(String::from),
        provider_id: machine.as_ref().and_then(|machine| machine.provider_id.as_deref()).map(String::from),
        phase: machine.as_ref().and_then(|machine| machine.phase.as_deref()).map(String::from),
        conditions: machine.map(|it| it.conditions).unwrap_or_default(),
        created: object.meta.created,
        deleting: object.meta.deleting,
        marked_for_deletion: object.meta.annotations.contains_key(&api.delete_machine_key()),
        key: object.key.clone(),
    }
}

/// Machines
#[utoipa::path(get, path = "/v1/machines", params(Within, MachineQuery, When, Paging),
    responses((status = 200, description = "A page of Machines", body = Answer<Page<MachineSummary>>)))]
pub async fn list_machines(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<MachineQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    let (ask, MachineQuery { cluster, node_group, node, provider_id }) =
        (ask.within(namespace.as_deref()).at(&when), query);
    let filter = MachineFilter { namespace, cluster, node_group, node, provider_id };
    ask.answer(move |context| {
        let pager = paging.of::<(String, String)>(context, "machines")?;
        let after = pager.after.as_ref().map(|(namespace, name)| (namespace.as_str(), Some(name.as_str())));
        let found = filter
            .list(context.view, context.settings, after)?
            .map_ok(|it| summarise(it, &context.settings.cluster_api));
        let page = pager.page(found, |it| (it.key.namespace.to_string(), it.key.name.to_string()))?;
        let kind = context.settings.cluster_api.machine();
        Ok(page.missing(context.unknown(&kind, filter.blind_spots(context.view, context.settings))))
    })
    .await
}

/// The node groups that cluster-autoscaler would find
#[utoipa::path(get, path = "/v1/node-groups", params(Within, GroupQuery, When, Paging),
    responses((status = 200, description = "A page of node groups, by id", body = Answer<Page<NodeGroup>>)))]
pub async fn list_node_groups(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<GroupQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    let ask = ask.within(namespace.as_deref()).at(&when);
    ask.answer(move |context| {
        let (settings, namespace) = (context.settings, namespace.as_deref());
        let mut groups = node_groups::candidates(context.view, settings, namespace)?;
        // A configured group has a name and bounds even where its object is hidden from the caller.
        groups.retain(|group| {
            let key = node_groups::parse_id(&group.id, &settings.cluster_api);
            key.map_or(context.rights.is_none(), |key| context.may_read(&key.kind, &key.namespace))
        });
        let mut unknown = context.view.blind_spots(&settings.cluster_api.pools(), namespace);
        if query.all != Some(true) {
            unknown.extend(node_groups::keep_groups(&mut groups));
        }
        let page = paging
            .of::<String>(context, "node-groups")?
            .page(groups.into_iter().map(Read::Ok), |group| group.id.clone())?;
        Ok(page.missing(context.unknown(&settings.cluster_api.machine_deployment(), unknown)))
    })
    .await
}

/// The node, Machine and node group that run a pod
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/machine",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "Each, or null", body = Answer<Placement>)))]
pub async fn pod_machine(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.answer(move |context| match context.find_pod(&namespace, &name)? {
        Ok(pod) => Ok(placement::place(context.view, &pod, context.settings)?),
        Err(cause) => Ok(Placement::nowhere(None, PlacementReason::Unknown, cause)),
    })
    .await
}
