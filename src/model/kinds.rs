//! What is true of each kind, in one table. A kind without a row is a custom owner or a template.

use super::cluster_api::ClusterApi;
use super::entry::Class;
use super::key::{Kind, OWN_GROUP};

#[derive(Clone, Copy)]
pub struct Facts {
    /// Its API version and resource name, where those never change.
    pub resource: Option<(&'static str, &'static str)>,
    pub is_namespaced: bool,
    /// Whether updates of its status or recommendation alone are logged, in a class of their own.
    pub has_minor_updates: bool,
    pub in_findings: InFindings,
}

/// The part that a kind plays in a namespace's findings.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum InFindings {
    /// A change to one object alters none. Nodes count only together, as the cluster's capacity.
    Never,
    /// A change may alter them, but they name none of its objects.
    Indirectly,
    /// They name one that cannot be decoded, so reading them takes the right to list it.
    WhenUndecodable,
    /// They are incomplete while it cannot be seen.
    Examined,
}

const fn row(version: &'static str, plural: &'static str, has_minor_updates: bool, in_findings: InFindings) -> Facts {
    Facts { resource: Some((version, plural)), is_namespaced: true, has_minor_updates, in_findings }
}

const CUSTOM: Facts = Facts { resource: None, ..row("", "", true, InFindings::Examined) };
const OWN: Facts = Facts { has_minor_updates: false, in_findings: InFindings::Indirectly, ..CUSTOM };

static TABLE: [(Kind, Facts); 17] = {
    use InFindings::{Examined, Indirectly, Never};
    [
        (Kind::POD, row("v1", "pods", false, Examined)),
        (Kind::DEPLOYMENT, row("v1", "deployments", true, Examined)),
        (Kind::REPLICA_SET, row("v1", "replicasets", true, Examined)),
        (Kind::STATEFUL_SET, row("v1", "statefulsets", true, Examined)),
        (Kind::DAEMON_SET, row("v1", "daemonsets", true, Examined)),
        (Kind::REPLICATION_CONTROLLER, row("v1", "replicationcontrollers", true, Examined)),
        (Kind::JOB, row("v1", "jobs", true, Examined)),
        (Kind::CRON_JOB, row("v1", "cronjobs", true, Examined)),
        (Kind::HPA, row("v2", "horizontalpodautoscalers", false, Examined)),
        (Kind::EVENT, row("v1", "events", false, Indirectly)),
        (Kind::DISRUPTION_BUDGET, row("v1", "poddisruptionbudgets", true, Indirectly)),
        (Kind::LIMIT_RANGE, row("v1", "limitranges", false, Indirectly)),
        (Kind::QUOTA, row("v1", "resourcequotas", false, Indirectly)),
        (Kind::CONFIG_MAP, row("v1", "configmaps", false, Indirectly)),
        (Kind::CRD, Facts { is_namespaced: false, ..row("v1", "customresourcedefinitions", false, Indirectly) }),
        (Kind::NODE, Facts { is_namespaced: false, ..row("v1", "nodes", false, Never) }),
        (Kind::FINDING, Facts { in_findings: Never, ..OWN }),
    ]
};

impl Kind {
    /// For Cluster API's kinds, whose group is a setting, ask [`ClusterApi::facts`].
    pub fn facts(&self) -> Facts {
        let unlisted = if self.group == OWN_GROUP { OWN } else { CUSTOM };
        TABLE.iter().find(|(kind, _)| kind == self).map_or(unlisted, |(_, facts)| *facts)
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
