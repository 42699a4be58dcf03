//! The objects that own pods, and the HPAs that scale those.

use serde::Serialize;

use super::{Container, Labels, Link, List, Requirements, Resources, Selector};

/// A well-known owner, or a custom resource with a scale subresource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    pub selection: Selection,
    pub replicas: Option<i64>,
    pub template_labels: Labels,
    /// Empty where a custom kind has no pod template in the usual place.
    pub containers: List<Container>,
    /// The template's pod-level `resources`.
    pub resources: Requirements,
    pub status: WorkloadStatus,
    pub failure: Option<Box<ReplicaFailure>>,
}

/// The condition of a workload that cannot create or delete pods. Its message may quote a pod's
/// spec, so only a quota's figures are kept of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaFailure {
    pub reason: String,
    pub quota: Option<QuotaRefusal>,
}

/// The amounts go by the quota's names, such as `requests.cpu`, and are those that did not fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct QuotaRefusal {
    pub name: String,
    pub requested: Resources,
    pub used: Resources,
    pub limited: Resources,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadStatus {
    pub replicas: Option<i64>,
    pub ready_replicas: Option<i64>,
}

/// What upstream gets when it asks a workload for its pods' selector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    Selector(Selector),
    /// A success that matches no pod: a CronJob whose template has no labels.
    Nothing,
    /// No selector can be had, though the object still counts as an owner.
    Unusable(String),
    /// The scale read itself fails, which also ends an owner walk.
    ScaleFails(String),
    /// Only a cluster could tell, as for a manifest whose controller has yet to fill it in.
    #[default]
    Unset,
    /// The scale subresource may not be read, so whether the read succeeds is unknown too.
    ScaleHidden(String),
}

impl Selection {
    /// The one cause of an unusable selector that holds with or without pods.
    pub const NO_SELECTOR_PATH: &str = "its CRD sets no labelSelectorPath";
}

impl Workload {
    pub fn same_spec(&self, other: &Self) -> bool {
        let Self { selection, replicas, template_labels, containers, resources, status: _, failure: _ } = self;
        (selection, replicas) == (&other.selection, &other.replicas)
            && (template_labels, containers, resources) == (&other.template_labels, &other.containers, &other.resources)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hpa {
    pub target: Link,
    /// Only those on a container resource: no other metric can collide with a VPA.
    pub metrics: Vec<ResourceMetric>,
    /// The replica count, where `minReplicas` and `maxReplicas` leave no other.
    pub pinned_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceMetric {
    pub resource: String,
    /// `None` means the whole pod.
    pub container: Option<String>,
    /// Relative to the requests, rather than an absolute average.
    pub utilization: bool,
}
