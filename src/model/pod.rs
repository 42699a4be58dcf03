//! A pod: what it asks for, and what has become of it.

use std::time::Duration;

use super::{List, Meta, Resources, Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub node: Option<Text>,
    pub phase: Option<Text>,
    pub containers: List<Container>,
    /// The names of the init containers that go on running, in their order.
    pub sidecars: List<Text>,
    /// The pod-level `resources`.
    pub resources: Requirements,
    pub status: PodStatus,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub name: Text,
    pub init: bool,
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

/// Only what is out of the ordinary, so that a healthy pod's start adds nothing to the log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    /// The reason of its `DisruptionTarget` condition.
    pub disruption: Option<Text>,
    pub is_unschedulable: bool,
    pub resize: Option<Resize>,
    /// In the order of the spec.
    pub containers: List<ContainerStatus>,
}

/// How far the kubelet is with a change of the resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Resize {
    Deferred,
    Infeasible,
    InProgress,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerStatus {
    pub name: Text,
    pub restarts: i64,
    pub is_crash_looping: bool,
    /// Its latest end, if that was for want of memory.
    pub oom_kill: Option<OomKill>,
    /// What it runs with, where that is not what the spec says.
    pub in_force: Option<Requirements>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OomKill {
    pub time: Option<Time>,
}

impl Pod {
    /// The `disruption` of a pod that went through the eviction API, as VPA's and a drain's do.
    pub const EVICTED: &str = "EvictionByEvictionAPI";

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    pub fn is_running(&self) -> bool {
        self.phase.as_deref() == Some("Running")
    }

    pub fn sidecar_containers(&self) -> impl Iterator<Item = &Container> {
        let mut names = self.sidecars.iter().peekable();
        self.containers.iter().filter(move |it| it.init && names.next_if(|name| **name == it.name).is_some())
    }

    /// The containers that VPA may size, with the resources in force.
    pub fn sized_containers(&self) -> impl Iterator<Item = Container> {
        let mut statuses = self.status.containers.iter().filter(|status| status.in_force.is_some()).peekable();
        self.containers.iter().filter(|container| !container.init).map(move |container| {
            match statuses.next_if(|status| status.name == container.name).and_then(|it| it.in_force.clone()) {
                Some(Requirements { requests, limits }) => Container { requests, limits, ..container.clone() },
                None => container.clone(),
            }
        })
    }
}

/// What upstream's admission controller and updater write on a pod.
impl Meta {
    pub const UPDATES: &str = "vpaUpdates";
    pub const OBSERVED_CONTAINERS: &str = "vpaObservedContainers";
    pub const UPDATED_IN_PLACE: &str = "vpaInPlaceUpdated";
    pub const STARTUP_BOOST: &str = "vpaCpuStartupBoost/";
    /// The webhook takes a moment to learn of a VPA, and times of creation count whole seconds.
    pub const WEBHOOK_LAG: Duration = Duration::from_secs(1);

    /// Whether the webhook should have seen the pod, for a VPA that has been active since then.
    pub fn is_due_for_admission(&self, since: Time) -> bool {
        self.created.is_some_and(|created| created > since.plus(Self::WEBHOOK_LAG))
    }

    /// Whether VPA's webhook saw the pod, and found a VPA for it.
    pub fn is_admitted(&self) -> bool {
        [Self::OBSERVED_CONTAINERS, Self::UPDATES].iter().any(|key| self.annotations.contains_key(key))
    }

    /// The VPA that the webhook went by, where it says so.
    pub fn admitted_by(&self) -> Option<&str> {
        self.annotations.get(Self::UPDATES)?.strip_prefix("Pod resources updated by ")?.split(':').next()
    }

    pub fn is_boosted(&self) -> bool {
        self.annotations.keys().any(|key| key.starts_with(Self::STARTUP_BOOST))
    }
}
