//! The kept part of an object: metadata that all kinds share, and a body for its kind.

use super::{
    Definition, DisruptionBudget, Eviction, Hpa, Key, Labels, Limits, Link, List, Machine, Node, OpenFinding, Pod,
    Pool, Quota, Recommendation, Resources, SourceState, Text, Time, Vpa, Workload,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Object {
    pub key: Key,
    pub meta: Meta,
    pub body: Body,
}

/// An object at one moment, with the part of a VPA that matching never reads.
#[derive(Clone, Debug, PartialEq)]
pub struct Version {
    pub object: Object,
    pub recommendation: Recommendation,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Meta {
    /// Empty in a manifest, like the resourceVersion.
    pub uid: Text,
    pub resource_version: Text,
    pub generation: i64,
    pub created: Option<Time>,
    pub deleting: Option<Time>,
    pub labels: Labels,
    /// Only those that a rule reads: others may hold secrets.
    pub annotations: Labels,
    pub owners: List<Owner>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Owner {
    pub link: Link,
    pub controller: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Vpa(Vpa),
    Pod(Pod),
    Workload(Workload),
    Definition(Definition),
    Hpa(Hpa),
    Machine(Machine),
    Pool(Pool),
    /// An infrastructure template's `status.capacity`.
    Template(Resources),
    Node(Node),
    Eviction(Eviction),
    DisruptionBudget(DisruptionBudget),
    LimitRange(Vec<Limits>),
    Quota(Quota),
    /// It exists but could not be decoded. A VPA keeps its target if that much is legible.
    Unreadable {
        cause: String,
        target: Option<Link>,
    },
    Source(SourceState),
    Finding(OpenFinding),
    Installer,
    /// The live overrides in force, as JSON.
    Settings(String),
    /// The ConfigMap that they come from, valid or not.
    ConfigMap {
        settings: Option<String>,
    },
}

impl Object {
    /// A record of vpa-index's own, which has no Kubernetes metadata.
    pub fn own(key: Key, body: Body) -> Self {
        Self { key, meta: Meta::default(), body }
    }

    pub fn controller(&self) -> Option<&Link> {
        self.meta.owners.iter().find(|owner| owner.controller).map(|owner| &owner.link)
    }

    /// What a VPA or an HPA points at.
    pub fn target(&self) -> Option<&Link> {
        match &self.body {
            Body::Vpa(Vpa { target, .. }) | Body::Unreadable { target, .. } => target.as_ref(),
            Body::Hpa(hpa) => Some(&hpa.target),
            _ => None,
        }
    }

    /// The way from it towards a top controller: an autoscaler's target, and any other object's controller.
    pub fn above(&self) -> Option<&Link> {
        self.target().or_else(|| self.controller())
    }

    pub fn vpa(&self) -> Option<&Vpa> {
        if let Body::Vpa(vpa) = &self.body { Some(vpa) } else { None }
    }

    pub fn pod(&self) -> Option<&Pod> {
        if let Body::Pod(pod) = &self.body { Some(pod) } else { None }
    }

    /// A pod that is finished or leaving is neither resized nor measured.
    pub fn live_pod(&self) -> Option<&Pod> {
        self.pod().filter(|pod| self.meta.deleting.is_none() && !pod.is_finished())
    }

    pub fn workload(&self) -> Option<&Workload> {
        if let Body::Workload(workload) = &self.body { Some(workload) } else { None }
    }

    pub fn machine(&self) -> Option<&Machine> {
        if let Body::Machine(machine) = &self.body { Some(machine) } else { None }
    }

    pub fn pool(&self) -> Option<&Pool> {
        if let Body::Pool(pool) = &self.body { Some(pool) } else { None }
    }

    /// Sorts VPAs as upstream ranks them: oldest first, then by name. One not yet created is last.
    pub fn seniority(&self) -> (i64, &str) {
        let second = self.meta.created.map_or(i64::MAX, |time| time.0.div_euclid(1000));
        (second, &self.key.name)
    }
}

impl Meta {
    /// Followed by a reason, it accepts the object's findings of that reason. Its value says why.
    pub const ACCEPT: &str = "vpa-index/accept-";

    /// Equality apart from the two counters that every write may move.
    pub fn same_content(&self, other: &Self) -> bool {
        let Self { uid, resource_version: _, generation: _, created, deleting, labels, annotations, owners } = self;
        (uid, created, deleting) == (&other.uid, &other.created, &other.deleting)
            && (labels, annotations, owners) == (&other.labels, &other.annotations, &other.owners)
    }
}

impl From<Object> for Version {
    fn from(object: Object) -> Self {
        Self { object, recommendation: Recommendation::default() }
    }
}
