//! Cluster API's Machines and node groups.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::{GroupQuery, MachineQuery};
use super::{Context, Page, Problem, Question};
use crate::model::{ClusterApi, Condition, Key, Object, Read, Time, worded};
use crate::rules::listing::MachineFilter;
use crate::rules::node_groups::groups::{self, NodeGroup};
use crate::rules::node_groups::placement::{self, Placement, PlacementReason};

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

#[derive(Clone)]
pub struct ListMachines {
    pub namespace: Option<String>,
    pub query: MachineQuery,
}

impl Question for ListMachines {
    type Answer = Page<MachineSummary>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let Self { namespace, query: MachineQuery { cluster, node_group, node, provider_id } } = self.clone();
        let filter = MachineFilter { namespace, cluster, node_group, node, provider_id };
        let pager = context.pager::<(String, String)>("machines")?;
        let after = pager.after.as_ref().map(|(namespace, name)| (namespace.as_str(), Some(name.as_str())));
        let found = filter
            .list(context.view, context.settings, after)?
            .map_ok(|it| summarise(it, &context.settings.cluster_api));
        let page = pager.page(found, |it| (it.key.namespace.to_string(), it.key.name.to_string()))?;
        let kind = context.settings.cluster_api.machine();
        Ok(page.missing(context.unknown(&kind, filter.blind_spots(context.view, context.settings))))
    }
}

#[derive(Clone)]
pub struct ListNodeGroups {
    pub namespace: Option<String>,
    pub query: GroupQuery,
}

impl Question for ListNodeGroups {
    type Answer = Page<NodeGroup>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (settings, namespace) = (context.settings, self.namespace());
        let mut groups = groups::candidates(context.view, settings, namespace)?;
        // A configured group has a name and bounds even where its object is hidden from the caller.
        groups.retain(|group| {
            let key = groups::parse_id(&group.id, &settings.cluster_api);
            key.map_or(context.rights.is_none(), |key| context.may_read(&key.kind, &key.namespace))
        });
        let mut unknown = worded(context.view.blind_spots(&settings.cluster_api.pools(), namespace));
        if self.query.all != Some(true) {
            unknown.extend(groups::keep_groups(&mut groups));
        }
        let page =
            context.pager::<String>("node-groups")?.page(groups.into_iter().map(Read::Ok), |group| group.id.clone())?;
        Ok(page.missing(context.unknown(&settings.cluster_api.machine_deployment(), unknown)))
    }
}

#[derive(Clone)]
pub struct PodMachine {
    pub pod: Key,
}

impl Question for PodMachine {
    type Answer = Placement;

    fn namespace(&self) -> Option<&str> {
        Some(&self.pod.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        match context.find_pod(&self.pod)? {
            Ok(pod) => Ok(placement::place(context.view, &pod, context.settings)?),
            Err(cause) => Ok(Placement::nowhere(None, PlacementReason::Unknown, cause)),
        }
    }
}
