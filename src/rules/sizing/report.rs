//! A namespace's report: a row for each top controller, with one for each of its containers.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::{Amount, Amounts, Balance, Balances, Cover};
use crate::model::{Key, Resource};
use crate::rules::learning::Learning;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadSize {
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    #[serde(flatten)]
    pub key: Key,
    /// The one that controls its pods or, failing that, one that only recommends.
    pub vpa: Option<Key>,
    /// That VPA's.
    pub mode: Option<String>,
    /// Why a null `vpa` proves nothing.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub vpa_unknown: Option<String>,
    /// Without those that are finished, terminating or unschedulable. Null where that is unknown.
    pub pods: Option<usize>,
    /// It has no pod, so its figures are for one pod of its template, and count in no total.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub from_template: bool,
    /// The exact recommendation has been thinned away, and this is one from up to an hour before.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approximate: bool,
    /// By name.
    #[schema(value_type = Vec<SizedContainer>)]
    pub containers: Box<[SizedContainer]>,
    #[serde(flatten)]
    pub balances: Balances,
}

impl WorkloadSize {
    /// What is in none of `containers`: the requests of pods and native sidecars that no VPA on this workload would
    /// size.
    pub fn beside_containers(&self) -> Balances {
        let [cpu, memory] = Resource::ALL.map(|resource| {
            let inside = self.containers.iter().filter_map(|it| it.balances.get(resource).requested);
            let rest = self.balances.get(resource).requested.map(|all| inside.fold(all, Amount::minus));
            rest.map(|rest| Balance::of(rest, 1, Cover::Uncovered)).unwrap_or_default()
        });
        Balances { cpu, memory }
    }
}

/// The recommendation has only the resources that the VPA controls.
#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct SizedContainer {
    pub name: String,
    /// In force in most of the pods. Null where none has this container.
    pub requests: Option<Amounts>,
    pub template_requests: Option<Amounts>,
    /// What VPA's webhook would give it, after every cap.
    pub target: Option<Amounts>,
    pub lower_bound: Option<Amounts>,
    pub upper_bound: Option<Amounts>,
    pub uncapped_target: Option<Amounts>,
    /// The resources whose target is only the least that the recommender gives. No shortfall is counted up to that.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub at_floor: Vec<String>,
    /// VPA's webhook never sees this container, so its requests count as `uncovered`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub never_applied: bool,
    /// How much is behind the target. No excess is counted against one that is `tentative`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learning: Option<Learning>,
    #[serde(flatten)]
    pub balances: Balances,
}

/// The sizing of one namespace.
pub struct Report {
    pub workloads: Vec<Arc<WorkloadSize>>,
    /// The pods that have no top controller, or none that is known.
    pub loose_pods: usize,
    pub loose: Balances,
    /// Why a pod's workload is unknown.
    pub doubts: Vec<String>,
    pub sees_pods: bool,
}
