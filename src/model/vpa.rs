//! A VPA of either kind, and its recommendation, which changes far more often than the rest.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::{Link, List, Resources, Selector, Text, has_variable};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vpa {
    pub target: Option<Link>,
    /// `updateMode`, or Katalyst's `podUpdatingStrategy`, with the default filled in.
    pub mode: Text,
    /// Whether it competes for pods: all do but an upstream VPA that is `Off` without a boost.
    pub active: bool,
    pub startup_boost: bool,
    /// The v1beta1 `spec.selector`, or why it is invalid.
    pub legacy_selector: Option<Result<Selector, String>>,
    pub policies: List<ContainerPolicy>,
    /// The object as JSON, less `managedFields`, last-applied, the counters and the recommendation.
    pub manifest: Bytes,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerPolicy {
    /// `*` is the default for containers without a policy of their own.
    pub container: Text,
    pub off: bool,
    pub controlled_resources: Option<Vec<String>>,
}

impl Vpa {
    /// Whether it is known to apply its recommendations. With a startup boost, `Off` competes for pods, but does not.
    pub fn applies_recommendations(&self) -> bool {
        self.mode != "Off" && !has_variable(&self.mode)
    }

    /// Whether upstream's updater considers it.
    pub fn updates_running_pods(&self) -> bool {
        self.startup_boost || !matches!(self.mode.as_str(), "Off" | "Initial")
    }

    /// Whether the updater evicts pods to resize them, at first or when all else fails.
    pub fn evicts(&self) -> bool {
        matches!(self.mode.as_str(), "Recreate" | "Auto" | "InPlaceOrRecreate")
    }

    pub fn resizes_in_place(&self) -> bool {
        matches!(self.mode.as_str(), "InPlace" | "InPlaceOrRecreate")
    }
}

/// The Event by which upstream's updater says that it has evicted a pod.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: Text,
    pub pod_uid: Text,
}

impl Eviction {
    pub const REASON: &str = "EvictedByVPA";
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(default, deny_unknown_fields)]
pub struct Recommendation {
    #[serde(rename = "containerRecommendations")]
    #[schema(value_type = Vec<ContainerRecommendation>)]
    pub containers: List<ContainerRecommendation>,
    /// The fields of `status` that it came from, as JSON, where they say more than `containers`.
    #[serde(skip)]
    pub verbatim: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub struct ContainerRecommendation {
    #[schema(value_type = String)]
    pub container_name: Text,
    #[schema(value_type = BTreeMap<String, String>)]
    pub target: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub lower_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub upper_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub uncapped_target: Resources,
}

impl Recommendation {
    pub fn is_empty(&self) -> bool {
        self.containers.is_empty()
    }

    /// Of two containers with one name, the first.
    pub fn by_container(&self) -> HashMap<&str, &ContainerRecommendation> {
        self.containers.iter().rev().map(|container| (container.container_name.as_str(), container)).collect()
    }

    /// Takes each of `other`'s numbers that is new, or for which `better(new, held)` holds.
    pub fn absorb(&mut self, other: &Self, better: fn(f64, f64) -> bool) {
        let names = self.containers.iter().map(|held| held.container_name.clone());
        let mut places: HashMap<Text, usize> = names.enumerate().rev().map(|(place, name)| (name, place)).collect();
        for offered in &other.containers {
            let place = *places.entry(offered.container_name.clone()).or_insert(self.containers.len());
            match self.containers.make_mut().get_mut(place) {
                None => self.containers.push(offered.clone()),
                Some(held) => {
                    held.target.absorb(&offered.target, better);
                    held.lower_bound.absorb(&offered.lower_bound, better);
                    held.upper_bound.absorb(&offered.upper_bound, better);
                    held.uncapped_target.absorb(&offered.uncapped_target, better);
                }
            }
        }
    }
}
