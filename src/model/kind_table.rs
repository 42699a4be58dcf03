//! What is true of each kind, in one table. A kind without a row is a VPA, Cluster API's, a custom owner, or a record
//! of vpa-index's own.

use super::decode::protobuf::Schema;
use super::decode::{Decoded, Encoded, Parsed};
use super::kinds::{
    checkpoint, config_map, definition, disruption_budget, eviction, hpa, lease, limit_range, node, pod, quota,
    webhook, workload,
};
use super::{Body, Class, ClusterApi, Kind, OWN_GROUP};

pub type Decode = fn(Encoded<'_>, &Kind) -> Decoded<Parsed<Body>>;

#[derive(Clone, Copy)]
pub struct Facts {
    /// The kind's API version and resource name, where those never change.
    pub resource: Option<(&'static str, &'static str)>,
    pub is_namespaced: bool,
    /// The class that holds an object's creation and deletion.
    pub class: Class,
    /// Whether updates of an object's status or recommendation alone are logged, in a class of their own.
    has_minor_updates: bool,
    pub in_findings: InFindings,
    /// The decoder, for a kind whose decoding needs no setting.
    pub decode: Option<Decode>,
    /// The schema, for the kinds that a cluster has many of. Custom resources have no protobuf.
    pub protobuf: Option<Schema>,
}

/// The part that a kind plays in a namespace's findings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InFindings {
    /// A change to one object alters no finding. Nodes count only together, as the cluster's capacity, and the same
    /// goes for what shows how VPA is installed.
    Never,
    /// A change may alter the findings, but they name no object of the kind.
    Indirectly,
    /// The findings name an object that cannot be decoded, so reading them takes the right to list the kind.
    WhenUndecodable,
    /// The findings are incomplete while the kind cannot be seen.
    Examined,
}

const CUSTOM: Facts = Facts {
    resource: None,
    is_namespaced: true,
    class: Class::Changes,
    has_minor_updates: true,
    in_findings: InFindings::Examined,
    decode: None,
    protobuf: None,
};
const OWN: Facts = Facts { has_minor_updates: false, in_findings: InFindings::Indirectly, ..CUSTOM };

const fn row(version: &'static str, plural: &'static str, in_findings: InFindings, decode: Decode) -> Facts {
    Facts { resource: Some((version, plural)), has_minor_updates: false, in_findings, decode: Some(decode), ..CUSTOM }
}

const fn owner(plural: &'static str, schema: Schema) -> Facts {
    let decode: Decode = |encoded, kind| Ok(workload::decode(encoded, kind)?.map(Body::Workload));
    Facts { has_minor_updates: true, protobuf: Some(schema), ..row("v1", plural, InFindings::Examined, decode) }
}

#[rustfmt::skip]
static TABLE: [(Kind, Facts); 20] = {
    use InFindings::{Examined, Indirectly, Never};
    [
        (Kind::POD, Facts {
            class: Class::Pods,
            protobuf: Some(pod::protobuf::POD),
            ..row("v1", "pods", Examined, |encoded, _| Ok(pod::decode(encoded)?.map(Body::Pod)))
        }),
        (Kind::DEPLOYMENT, owner("deployments", workload::protobuf::DEPLOYMENT)),
        (Kind::REPLICA_SET, owner("replicasets", workload::protobuf::REPLICA_SET)),
        (Kind::STATEFUL_SET, owner("statefulsets", workload::protobuf::STATEFUL_SET)),
        (Kind::DAEMON_SET, owner("daemonsets", workload::protobuf::DAEMON_SET)),
        (Kind::REPLICATION_CONTROLLER, owner("replicationcontrollers", workload::protobuf::REPLICATION_CONTROLLER)),
        (Kind::JOB, owner("jobs", workload::protobuf::JOB)),
        (Kind::CRON_JOB, owner("cronjobs", workload::protobuf::CRON_JOB)),
        (Kind::HPA, row("v2", "horizontalpodautoscalers", Examined, |encoded, _| {
            Ok(hpa::decode(encoded)?.map(Body::Hpa))
        })),
        (Kind::EVENT, Facts {
            class: Class::Pods,
            ..row("v1", "events", Indirectly, |encoded, _| Ok(eviction::decode(encoded)?.map(Body::Eviction)))
        }),
        (Kind::DISRUPTION_BUDGET, Facts {
            has_minor_updates: true,
            ..row("v1", "poddisruptionbudgets", Indirectly, |encoded, _| {
                Ok(disruption_budget::decode(encoded)?.map(Body::DisruptionBudget))
            })
        }),
        (Kind::LIMIT_RANGE, row("v1", "limitranges", Indirectly, |encoded, _| {
            Ok(limit_range::decode(encoded)?.map(Body::LimitRange))
        })),
        (Kind::QUOTA, row("v1", "resourcequotas", Indirectly, |encoded, _| {
            Ok(quota::decode(encoded)?.map(Body::Quota))
        })),
        (Kind::CHECKPOINT, Facts {
            class: Class::Checkpoints,
            decode: Some(|encoded, _| Ok(checkpoint::decode(encoded)?.map(Body::Checkpoint))),
            ..OWN
        }),
        (Kind::LEASE, row("v1", "leases", Never, |encoded, _| Ok(lease::decode(encoded)?.map(Body::Lease)))),
        (Kind::WEBHOOKS, Facts {
            is_namespaced: false,
            ..row("v1", "mutatingwebhookconfigurations", Never, |encoded, _| {
                Ok(webhook::decode(encoded)?.map(Body::Webhooks))
            })
        }),
        (Kind::CONFIG_MAP, row("v1", "configmaps", Indirectly, |encoded, _| {
            Ok(config_map::decode(encoded)?.map(|settings| Body::ConfigMap { settings }))
        })),
        (Kind::CRD, Facts {
            is_namespaced: false,
            ..row("v1", "customresourcedefinitions", Indirectly, |encoded, _| {
                Ok(definition::decode(encoded)?.map(Body::Definition))
            })
        }),
        (Kind::NODE, Facts {
            resource: Some(("v1", "nodes")),
            is_namespaced: false,
            in_findings: Never,
            protobuf: Some(node::protobuf::NODE),
            ..OWN
        }),
        (Kind::FINDING, Facts { in_findings: Never, ..OWN }),
    ]
};

impl Kind {
    /// For Cluster API's kinds, whose group is a setting, ask [`ClusterApi::facts`].
    pub fn facts(&self) -> Facts {
        match TABLE.iter().find(|(kind, _)| kind == self) {
            Some((_, facts)) => *facts,
            None if self.group == OWN_GROUP => OWN,
            None => CUSTOM,
        }
    }

    /// The kinds whose row says how to decode them.
    pub fn built_in() -> impl Iterator<Item = &'static Self> {
        TABLE.iter().filter(|(_, facts)| facts.decode.is_some()).map(|(kind, _)| kind)
    }
}

impl ClusterApi {
    pub fn facts(&self, kind: &Kind) -> Facts {
        match &*kind.name {
            _ if kind.group != self.group => kind.facts(),
            "Machine" => Facts { has_minor_updates: false, in_findings: InFindings::WhenUndecodable, ..CUSTOM },
            _ => Facts { has_minor_updates: false, ..CUSTOM },
        }
    }

    /// The classes that hold a kind's events. Gaps are changes, so every kind has those.
    pub fn classes_of(&self, kind: &Kind) -> impl Iterator<Item = Class> + use<> {
        let minor = Class::secondary(kind).filter(|_| self.facts(kind).has_minor_updates);
        [Class::Changes, Class::primary(kind)].into_iter().chain(minor)
    }
}

impl Class {
    pub fn primary(kind: &Kind) -> Self {
        kind.facts().class
    }

    /// The primary class, with the one that takes its place for a Job that no VPA targets.
    pub fn homes(kind: &Kind) -> &'static [Self] {
        match Self::primary(kind) {
            Self::Pods => &[Self::Pods],
            Self::Checkpoints => &[Self::Checkpoints],
            _ if *kind == Kind::JOB => &[Self::Changes, Self::Pods],
            _ => &[Self::Changes],
        }
    }

    /// The class that holds a kind's minor updates, if it has any.
    pub fn secondary(kind: &Kind) -> Option<Self> {
        if kind.is_vpa() {
            Some(Self::Recommendations)
        } else {
            (Self::primary(kind) == Self::Changes && kind.group != OWN_GROUP).then_some(Self::Pods)
        }
    }

    pub fn of(kind: &Kind) -> impl Iterator<Item = Self> + Clone + use<> {
        std::iter::once(Self::primary(kind)).chain(Self::secondary(kind))
    }
}
