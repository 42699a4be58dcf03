//! The fields of an upstream VPA that only some rules need. They are read from its manifest on
//! demand, so that matching does not pay for them.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::vpa::Vpa;
use crate::model::{Resource, Resources, Time, or_default};

#[derive(Default)]
pub struct VpaSettings {
    pub min_replicas: Option<i64>,
    pub eviction_requirements: Vec<EvictionRequirement>,
    pub recommender: Option<String>,
    pub conditions: Vec<VpaCondition>,
    by_container: HashMap<String, SizingPolicy>,
    by_default: SizingPolicy,
}

#[derive(Default, Deserialize)]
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
}

#[derive(Default, Deserialize)]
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

#[derive(Deserialize)]
struct Manifest {
    spec: Option<Spec>,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    update_policy: Option<UpdatePolicy>,
    resource_policy: Option<ResourcePolicy>,
    recommenders: Option<Vec<Recommender>>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdatePolicy {
    min_replicas: Option<i64>,
    eviction_requirements: Option<Vec<EvictionRequirement>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourcePolicy {
    container_policies: Option<Vec<SizingPolicy>>,
}

#[derive(Deserialize)]
struct Recommender {
    name: Option<String>,
}

#[derive(Deserialize)]
struct Status {
    conditions: Option<Vec<VpaCondition>>,
}

impl Vpa {
    /// `None` if one of them has the wrong type, which no API server accepts.
    pub fn settings(&self) -> Option<VpaSettings> {
        let Manifest { spec, status } = serde_json::from_slice(&self.manifest).ok()?;
        let Spec { update_policy, resource_policy, recommenders } = spec.unwrap_or_default();
        let UpdatePolicy { min_replicas, eviction_requirements } = update_policy.unwrap_or_default();
        let mut settings = VpaSettings {
            min_replicas,
            eviction_requirements: eviction_requirements.unwrap_or_default(),
            recommender: recommenders.into_iter().flatten().find_map(|recommender| recommender.name),
            conditions: status.and_then(|status| status.conditions).unwrap_or_default(),
            ..VpaSettings::default()
        };
        // Of two policies for one container the first counts, but of two for `*` the last.
        for mut policy in resource_policy.and_then(|it| it.container_policies).into_iter().flatten() {
            match policy.container_name.take().unwrap_or_default() {
                name if name == "*" => settings.by_default = policy,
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

    /// The `containerName` of that policy.
    pub fn policy_name<'a>(&self, container: &'a str) -> &'a str {
        if self.by_container.contains_key(container) { container } else { "*" }
    }
}

impl SizingPolicy {
    pub fn controls(&self, resource: Resource) -> bool {
        self.mode.as_deref() != Some("Off")
            && self.controlled_resources.as_ref().is_none_or(|listed| listed.iter().any(|it| it == resource.name()))
    }

    pub fn scales_limits(&self) -> bool {
        self.controlled_values.as_deref() != Some("RequestsOnly")
    }
}
