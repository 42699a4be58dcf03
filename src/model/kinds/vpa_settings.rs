//! The fields of an upstream VPA that only some rules need. They are read from its manifest on
//! demand, so that matching does not pay for them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::vpa::Vpa;
use crate::model::{Quantity, Resource, Resources, Time, or_default};

#[derive(Clone, Default)]
pub struct VpaSettings {
    pub min_replicas: Option<i64>,
    pub eviction_requirements: Vec<EvictionRequirement>,
    pub evict_after_oom_seconds: Option<u64>,
    startup_boost: Option<StartupBoost>,
    pub recommender: Option<String>,
    pub conditions: Vec<VpaCondition>,
    by_container: HashMap<String, SizingPolicy>,
    by_default: SizingPolicy,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct SizingPolicy {
    container_name: Option<String>,
    mode: Option<String>,
    #[serde(deserialize_with = "or_default")]
    pub min_allowed: Resources,
    #[serde(deserialize_with = "or_default")]
    pub max_allowed: Resources,
    controlled_resources: Option<Vec<String>>,
    controlled_values: Option<String>,
    startup_boost: Option<StartupBoost>,
}

#[derive(Clone, Deserialize)]
struct StartupBoost {
    cpu: Option<CpuBoost>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct CpuBoost {
    pub r#type: Option<String>,
    pub factor: Option<f64>,
    pub quantity: Option<Quantity>,
    pub duration_seconds: Option<i64>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct EvictionRequirement {
    pub resources: Vec<String>,
    pub change_requirement: String,
}

/// A condition that upstream's recommender has set.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default)]
pub struct VpaCondition {
    pub r#type: String,
    pub status: String,
    pub message: Option<String>,
    pub last_transition_time: Option<Time>,
}

#[derive(Clone, Deserialize)]
struct Manifest {
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    update_policy: Option<UpdatePolicy>,
    resource_policy: Option<ResourcePolicy>,
    recommenders: Option<Vec<Recommender>>,
    startup_boost: Option<StartupBoost>,
}

#[derive(Clone, Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdatePolicy {
    min_replicas: Option<i64>,
    eviction_requirements: Option<Vec<EvictionRequirement>>,
    #[serde(rename = "evictAfterOOMSeconds")]
    evict_after_oom_seconds: Option<i64>,
}

#[derive(Clone, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourcePolicy {
    container_policies: Option<Vec<SizingPolicy>>,
}

#[derive(Clone, Deserialize)]
struct Recommender {
    name: Option<String>,
}

#[derive(Clone, Deserialize)]
struct Status {
    conditions: Option<Vec<VpaCondition>>,
}

impl Vpa {
    /// `None` if one of the settings has the wrong type, which no API server accepts.
    pub fn settings(&self) -> Option<VpaSettings> {
        let Manifest { spec, status } = serde_json::from_slice(&self.manifest).ok()?;
        let Spec { update_policy, resource_policy, recommenders, startup_boost } = spec.unwrap_or_default();
        let UpdatePolicy { min_replicas, eviction_requirements, evict_after_oom_seconds } =
            update_policy.unwrap_or_default();
        let mut settings = VpaSettings {
            min_replicas,
            eviction_requirements: eviction_requirements.unwrap_or_default(),
            evict_after_oom_seconds: evict_after_oom_seconds.and_then(|seconds| seconds.try_into().ok()),
            startup_boost,
            recommender: recommenders.into_iter().flatten().find_map(|recommender| recommender.name),
            conditions: status.and_then(|status| status.conditions).unwrap_or_default(),
            ..VpaSettings::default()
        };
        // Of two policies for one container the first counts, but of two for `*` the last. Only GKE takes a policy
        // that names no container, and means the same as `*` by it.
        for mut policy in resource_policy.and_then(|it| it.container_policies).into_iter().flatten() {
            match policy.container_name.take().unwrap_or_default() {
                name if matches!(name.as_str(), "*" | "") => settings.by_default = policy,
                name => drop(settings.by_container.entry(name).or_insert(policy)),
            }
        }
        Some(settings)
    }
}

impl VpaSettings {
    /// A container's own policy inherits nothing from `*`.
    pub fn policy(&self, container: &str) -> &SizingPolicy {
        self.by_container.get(container).unwrap_or(&self.by_default)
    }

    pub fn condition(&self, r#type: &str, status: &str) -> Option<&VpaCondition> {
        self.conditions.iter().find(|it| it.r#type == r#type && it.status == status)
    }

    /// A container's own boost replaces the VPA's.
    pub fn boost(&self, container: &str) -> Option<&CpuBoost> {
        self.policy(container).startup_boost.as_ref().or(self.startup_boost.as_ref())?.cpu.as_ref()
    }

    /// The `containerName` of the policy that applies to a container.
    pub fn policy_name<'a>(&self, container: &'a str) -> &'a str {
        if self.by_container.contains_key(container) { container } else { "*" }
    }
}

impl SizingPolicy {
    pub fn is_off(&self) -> bool {
        self.mode.as_deref() == Some("Off")
    }

    pub fn controls(&self, resource: Resource) -> bool {
        !self.is_off()
            && self.controlled_resources.as_ref().is_none_or(|listed| listed.iter().any(|it| it == resource.name()))
    }

    pub fn scales_limits(&self) -> bool {
        self.controlled_values.as_deref() != Some("RequestsOnly")
    }
}
