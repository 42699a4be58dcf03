//! The kept part of an object: metadata that all kinds share, and a body for its kind.

use std::collections::BTreeSet;

use super::{
    Checkpoint, Definition, DisruptionBudget, Eviction, Hpa, IndexKey, Kept, Key, Kind, Lease, Limits, Link, Machine,
    Meta, Node, OpenFinding, Pod, Pool, Quota, Recommendation, Share, SourceId, SourceState, Sources, TemplateCapacity,
    Text, Time, UpdateMode, Vpa, Webhook, Workload,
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

#[derive(Clone, Debug, PartialEq)]
pub enum Body {
    Vpa(Vpa),
    Pod(Pod),
    Workload(Workload),
    Definition(Definition),
    Hpa(Hpa),
    Machine(Machine),
    Pool(Pool),
    Template(TemplateCapacity),
    Node(Node),
    Eviction(Eviction),
    DisruptionBudget(DisruptionBudget),
    LimitRange(Vec<Limits>),
    Quota(Quota),
    Lease(Lease),
    Checkpoint(Checkpoint),
    Webhooks(Vec<Webhook>),
    /// The object exists but could not be decoded. A VPA keeps its target if that much is legible.
    Unreadable {
        cause: String,
        target: Option<Link>,
    },
    Source(SourceState),
    Finding(OpenFinding),
    Installer,
    /// When the files were dumped from a cluster.
    Dump(Time),
    /// The live overrides in force, as JSON.
    Settings(String),
    /// The ConfigMap that the overrides come from, valid or not.
    ConfigMap {
        settings: Option<String>,
    },
}

impl Body {
    /// `None` for a record of vpa-index's own, and for an object that could not be decoded.
    pub fn kept(&self) -> Option<&dyn Kept> {
        Some(match self {
            Self::Vpa(body) => body,
            Self::Pod(body) => body,
            Self::Workload(body) => body,
            Self::Definition(body) => body,
            Self::Hpa(body) => body,
            Self::Machine(body) => body,
            Self::Pool(body) => body,
            Self::Template(body) => body,
            Self::Node(body) => body,
            Self::Eviction(body) => body,
            Self::DisruptionBudget(body) => body,
            Self::LimitRange(body) => body,
            Self::Quota(body) => body,
            Self::Lease(body) => body,
            Self::Checkpoint(body) => body,
            Self::Webhooks(body) => body,
            Self::Unreadable { .. }
            | Self::Source(_)
            | Self::Finding(_)
            | Self::Installer
            | Self::Dump(_)
            | Self::Settings(_)
            | Self::ConfigMap { .. } => return None,
        })
    }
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

    /// The way from the object towards a top controller: an autoscaler's target, and any other object's controller.
    pub fn above(&self) -> Option<&Link> {
        self.target().or_else(|| self.controller())
    }

    pub fn vpa(&self) -> Option<&Vpa> {
        if let Body::Vpa(vpa) = &self.body { Some(vpa) } else { None }
    }

    /// A VPA as it would be in another mode. `None` if it is in that already, or is no VPA.
    pub fn in_mode(&self, mode: UpdateMode) -> Option<Self> {
        let mode = Text::from(mode.to_string());
        let mut vpa = self.vpa().filter(|vpa| vpa.mode != mode)?.clone();
        vpa.set_mode(mode);
        Some(Self { key: self.key.clone(), meta: self.meta.clone(), body: Body::Vpa(vpa) })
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

    pub fn checkpoint(&self) -> Option<&Checkpoint> {
        if let Body::Checkpoint(checkpoint) = &self.body { Some(checkpoint) } else { None }
    }

    pub fn machine(&self) -> Option<&Machine> {
        if let Body::Machine(machine) = &self.body { Some(machine) } else { None }
    }

    pub fn pool(&self) -> Option<&Pool> {
        if let Body::Pool(pool) = &self.body { Some(pool) } else { None }
    }

    pub fn index_keys(&self) -> BTreeSet<IndexKey> {
        let namespace = self.key.namespace.as_str();
        let owners =
            self.meta.owners.iter().map(|owner| IndexKey::owner(namespace, &owner.link.kind, &owner.link.name));
        let mut index_keys: BTreeSet<IndexKey> = owners.collect();
        index_keys.extend(self.target().map(|link| IndexKey::target(namespace, link)));
        index_keys.extend(self.body.kept().into_iter().flat_map(|body| body.index_keys(namespace)));
        match &self.body {
            Body::Pod(_) | Body::Workload(_) => index_keys.extend(self.controller().and_then(IndexKey::needed_by)),
            Body::Unreadable { .. } => index_keys.extend([IndexKey::Undecodable]),
            _ => {}
        }
        index_keys
    }

    /// Sorts VPAs as upstream ranks them: oldest first, then by name. Manifests have no date, and follow the VPAs that
    /// have one. The last are those that a proposal creates, which have no date but the first generation.
    pub fn seniority(&self) -> (i64, &str) {
        let undated = if self.meta.generation == 1 { i64::MAX } else { i64::MAX - 1 };
        let second = self.meta.created.map_or(undated, |time| time.0.div_euclid(1000));
        (second, &self.key.name)
    }
}

/// An object has much in common with the next one of its kind, such as the next pod of its workload.
impl Share for Object {
    fn share(&mut self, other: &Self) {
        self.key.namespace.share(&other.key.namespace);
        self.key.name.share(&other.key.name);
        self.meta.share(&other.meta);
        match (&mut self.body, &other.body) {
            (Body::Pod(own), Body::Pod(other)) => own.share(other),
            (Body::Workload(own), Body::Workload(other)) => {
                own.share(other);
                // A ReplicaSet's labels are those of its template.
                own.template_labels.share(&self.meta.labels);
            }
            (Body::Vpa(own), Body::Vpa(other)) => own.share(other),
            (Body::Checkpoint(own), Body::Checkpoint(other)) => own.vpa.share(&other.vpa),
            _ => {}
        }
    }
}

impl From<Object> for Version {
    fn from(object: Object) -> Self {
        Self { object, recommendation: Recommendation::default() }
    }
}

impl Sources {
    /// Takes in a stored source record, and ignores anything else.
    pub fn note(&mut self, record: &Object) {
        if let Body::Source(state) = record.body {
            let kind = Kind::parse(&record.key.name);
            self.set(&SourceId { kind, namespace: record.key.namespace.clone() }, state);
        }
    }
}
