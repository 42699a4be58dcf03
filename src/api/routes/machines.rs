//! Cluster API's Machines and node groups.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query};
use crate::model::Kind;
use crate::query::machines::{ListMachines, ListNodeGroups, MachineSummary, PodMachine};
use crate::query::parameters::{GroupQuery, MachineQuery, Paging, When, Within};
use crate::query::{Answer, Page};
use crate::rules::node_groups::groups::NodeGroup;
use crate::rules::node_groups::placement::Placement;

/// Machines
#[utoipa::path(get, path = "/v1/machines", params(Within, MachineQuery, When, Paging),
    responses((status = 200, description = "A page of Machines", body = Answer<Page<MachineSummary>>)))]
pub async fn list_machines(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<MachineQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListMachines { namespace, query }).await
}

/// The node groups that cluster-autoscaler would find
#[utoipa::path(get, path = "/v1/node-groups", params(Within, GroupQuery, When, Paging),
    responses((status = 200, description = "A page of node groups, by id", body = Answer<Page<NodeGroup>>)))]
pub async fn list_node_groups(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<GroupQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListNodeGroups { namespace, query }).await
}

/// The node, Machine and node group that run a pod
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/machine",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "Each, or null", body = Answer<Placement>)))]
pub async fn pod_machine(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply {
    ask.at(&when).answer(PodMachine { pod: Kind::POD.key(&namespace, &name) }).await
}
