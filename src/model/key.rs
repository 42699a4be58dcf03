//! Names of kinds and objects. API versions are left out: they are views of one object.

use std::borrow::Cow;
use std::cmp::Ordering;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::ToSchema;

use super::Text;

/// The group of the records that describe vpa-index's own work.
pub const OWN_GROUP: &str = "vpa-index";

/// An API group and kind.
#[derive(Clone, Debug, Default, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[allow(clippy::derived_hash_with_manual_eq, reason = "it gives what the derived one would")]
pub struct Kind {
    /// Empty for the core group.
    #[schema(value_type = String)]
    pub group: Cow<'static, str>,
    #[serde(rename = "kind")]
    #[schema(value_type = String)]
    pub name: Cow<'static, str>,
}

impl PartialEq for Kind {
    fn eq(&self, other: &Self) -> bool {
        self.name == other.name && self.named_group() == other.named_group()
    }
}

impl Ord for Kind {
    fn cmp(&self, other: &Self) -> Ordering {
        (self.named_group(), &self.name).cmp(&(other.named_group(), &other.name))
    }
}

impl PartialOrd for Kind {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl Kind {
    pub const VPA: Self = Self::fixed("autoscaling.k8s.io", "VerticalPodAutoscaler");
    pub const CHECKPOINT: Self = Self::fixed("autoscaling.k8s.io", "VerticalPodAutoscalerCheckpoint");
    pub const KATALYST_VPA: Self = Self::fixed("autoscaling.katalyst.kubewharf.io", "KatalystVerticalPodAutoscaler");
    pub const POD: Self = Self::fixed("", "Pod");
    pub const DEPLOYMENT: Self = Self::fixed("apps", "Deployment");
    pub const REPLICA_SET: Self = Self::fixed("apps", "ReplicaSet");
    pub const STATEFUL_SET: Self = Self::fixed("apps", "StatefulSet");
    pub const DAEMON_SET: Self = Self::fixed("apps", "DaemonSet");
    pub const REPLICATION_CONTROLLER: Self = Self::fixed("", "ReplicationController");
    pub const JOB: Self = Self::fixed("batch", "Job");
    pub const CRON_JOB: Self = Self::fixed("batch", "CronJob");
    pub const CRD: Self = Self::fixed("apiextensions.k8s.io", "CustomResourceDefinition");
    pub const HPA: Self = Self::fixed("autoscaling", "HorizontalPodAutoscaler");
    pub const SCALED_OBJECT: Self = Self::fixed("keda.sh", "ScaledObject");
    pub const NODE: Self = Self::fixed("", "Node");
    pub const EVENT: Self = Self::fixed("", "Event");
    pub const DISRUPTION_BUDGET: Self = Self::fixed("policy", "PodDisruptionBudget");
    pub const LIMIT_RANGE: Self = Self::fixed("", "LimitRange");
    pub const QUOTA: Self = Self::fixed("", "ResourceQuota");
    pub const LEASE: Self = Self::fixed("coordination.k8s.io", "Lease");
    pub const WEBHOOKS: Self = Self::fixed("admissionregistration.k8s.io", "MutatingWebhookConfiguration");
    pub const CONFIG_MAP: Self = Self::fixed("", "ConfigMap");
    pub const SOURCE: Self = Self::fixed(OWN_GROUP, "Source");
    pub const FINDING: Self = Self::fixed(OWN_GROUP, "Finding");
    pub const SETTINGS: Self = Self::fixed(OWN_GROUP, "Settings");
    pub const STORE: Self = Self::fixed(OWN_GROUP, "Store");
    pub const IDENTITY: Self = Self::fixed(OWN_GROUP, "Identity");
    pub const DUMP: Self = Self::fixed(OWN_GROUP, "Dump");
    pub const INSTALLER: Self = Self::fixed(OWN_GROUP, "Installer");

    pub const VPAS: [Self; 2] = [Self::VPA, Self::KATALYST_VPA];

    /// The owners that upstream reads directly rather than through `/scale`.
    pub const WELL_KNOWN: [Self; 7] = [
        Self::DEPLOYMENT,
        Self::REPLICA_SET,
        Self::STATEFUL_SET,
        Self::DAEMON_SET,
        Self::REPLICATION_CONTROLLER,
        Self::JOB,
        Self::CRON_JOB,
    ];

    const fn fixed(group: &'static str, name: &'static str) -> Self {
        Self { group: Cow::Borrowed(group), name: Cow::Borrowed(name) }
    }

    pub fn new(group: &str, name: &str) -> Self {
        Self { group: group.to_owned().into(), name: name.to_owned().into() }
    }

    /// Kinds are compared at every read, and mostly have the empty group. With AVX-512, glibc's `memcmp` takes some
    /// 100 ns over the dangling pointer of an empty string, so comparisons take the empty group as `None`.
    fn named_group(&self) -> Option<&str> {
        Some(&*self.group).filter(|group| !group.is_empty())
    }

    /// Upstream recognises the well-known owners by the kind string alone, whatever the group.
    pub fn well_known(name: &str) -> Option<Self> {
        Self::WELL_KNOWN.into_iter().find(|kind| kind.name == name)
    }

    pub fn is_vpa(&self) -> bool {
        Self::VPAS.contains(self)
    }

    /// Whether the kind is a VPA or a checkpoint. Both come from CRDs, as custom owners of pods do.
    pub fn is_of_vpa(&self) -> bool {
        self.is_vpa() || *self == Self::CHECKPOINT
    }

    /// Whether discovery resolves `spelling` to this kind: it also accepts all lowercase.
    pub fn answers_to(&self, spelling: &str) -> bool {
        self.name == spelling || self.name.to_ascii_lowercase() == spelling
    }

    /// Whether someone who types `text` means this kind: `Kind` or `Kind.group`, in any case.
    pub fn is_typed_as(&self, text: &str) -> bool {
        self.name.eq_ignore_ascii_case(text) || self.to_string().eq_ignore_ascii_case(text)
    }

    /// No served kind has a dot in its name, and one that had would not survive [`Self::parse`].
    pub fn may_be_served(&self) -> bool {
        !self.name.contains('.')
    }

    /// Reads `Kind.group`, as `Display` writes it.
    pub fn parse(text: &str) -> Self {
        let (name, group) = text.split_once('.').unwrap_or((text, ""));
        Self::new(group, name)
    }

    pub fn key(&self, namespace: &str, name: &str) -> Key {
        Key { kind: self.clone(), namespace: namespace.into(), name: name.into() }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.group {
            "" => write!(f, "{}", self.name),
            group => write!(f, "{}.{group}", self.name),
        }
    }
}

/// The group in an `apiVersion`, or `None` if it is malformed.
pub fn group_of(api_version: &str) -> Option<&str> {
    match api_version.split_once('/') {
        None => Some(""),
        Some((group, version)) => (!version.contains('/')).then_some(group),
    }
}

/// A reference to an object.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, ToSchema)]
#[schema(as = ObjectReference)]
pub struct Key {
    #[serde(flatten)]
    pub kind: Kind,
    /// Empty for a cluster-scoped object.
    #[schema(value_type = String)]
    pub namespace: Text,
    #[schema(value_type = String)]
    pub name: Text,
}

/// A key is read field by field, because serde would first copy them into a tree to find those of the flattened kind.
impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Fields {
            group: String,
            kind: String,
            namespace: Text,
            name: Text,
        }
        let Fields { group, kind, namespace, name } = Fields::deserialize(deserializer)?;
        Ok(Self { kind: Kind { group: group.into(), name: kind.into() }, namespace, name })
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.namespace.as_str() {
            "" => write!(f, "{} {}", self.kind.name, self.name),
            namespace => write!(f, "{} {namespace}/{}", self.kind.name, self.name),
        }
    }
}

/// An ownerReference or targetRef as its author spelled it, which may name nothing.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Link {
    pub api_version: Text,
    pub kind: Text,
    pub name: Text,
}

impl Link {
    /// A link without an API version, which an index key does not have.
    pub fn named(kind: &str, name: &str) -> Self {
        Self { api_version: Text::new(), kind: kind.into(), name: name.into() }
    }

    /// The object that upstream would look for.
    pub fn key(&self, namespace: &str) -> Key {
        Kind::well_known(&self.kind)
            .unwrap_or_else(|| Kind::new(group_of(&self.api_version).unwrap_or(""), &self.kind))
            .key(namespace, &self.name)
    }

    /// Upstream compares links without their `apiVersion`.
    pub fn names_same(&self, other: &Self) -> bool {
        self.kind == other.kind && self.name == other.name
    }
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind, self.name)
    }
}

/// Whether a text holds a variable that Flux or `envsubst` has yet to fill in.
pub fn has_variable(text: &str) -> bool {
    text.contains('$')
}
