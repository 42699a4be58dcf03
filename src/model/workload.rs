//! Pods, the objects that own them, and the HPAs that scale those.

use serde::{Deserialize, Serialize};

use super::{Labels, Link, Resources, Selector};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pod {
    pub node: Option<String>,
    pub phase: Option<String>,
    pub containers: Vec<Container>,
}

impl Pod {
    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_deref(), Some("Succeeded" | "Failed"))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Container {
    pub name: String,
    pub init: bool,
    pub requests: Resources,
    pub limits: Resources,
}

/// A well-known owner, or a custom resource with a scale subresource.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Workload {
    pub selection: Selection,
    pub replicas: Option<i64>,
    pub template_labels: Labels,
    /// Empty where a custom kind has no pod template in the usual place.
    pub containers: Vec<Container>,
    pub status: WorkloadStatus,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct WorkloadStatus {
    pub replicas: Option<i64>,
    pub ready_replicas: Option<i64>,
}

/// What upstream gets when it asks a workload for its pods' selector.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Selection {
    Selector(Selector),
    /// A success that matches no pod: a CronJob whose template has no labels.
    Nothing,
    /// No selector can be had, though the object still counts as an owner.
    Unusable(String),
    /// The scale read itself fails, which also ends an owner walk.
    ScaleFails(String),
    /// Only a cluster could tell, as for a manifest whose controller has yet to fill it in.
    Unset,
    /// The scale subresource may not be read, so whether the read succeeds is unknown too.
    ScaleHidden(String),
}

impl Workload {
    pub fn same_spec(&self, other: &Self) -> bool {
        let Self { selection, replicas, template_labels, containers, status: _ } = self;
        (selection, replicas) == (&other.selection, &other.replicas)
            && (template_labels, containers) == (&other.template_labels, &other.containers)
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hpa {
    pub target: Link,
    /// Only those on a container resource: no other metric can collide with a VPA.
    pub metrics: Vec<ResourceMetric>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceMetric {
    pub resource: String,
    /// `None` means the whole pod.
    pub container: Option<String>,
    /// Relative to the requests, rather than an absolute average.
    pub utilization: bool,
}
