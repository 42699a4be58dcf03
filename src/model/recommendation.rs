//! A VPA's recommendation, which changes far more often than the rest of it, and so is kept apart.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Kind, List, Resources, Text, place};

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

    /// Where two containers have one name, the first counts.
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

    /// Adds the recommendation to the status in the document of a VPA of this kind.
    pub fn placed_in(&self, mut document: Value, kind: &Kind) -> Value {
        if let Some(verbatim) = &self.verbatim {
            let fields: serde_json::Map<String, Value> = serde_json::from_str(verbatim).unwrap_or_default();
            fields.into_iter().for_each(|(name, value)| place(&mut document, &["status", &name], value));
        } else if *kind == Kind::VPA && !self.is_empty() {
            let mut recommendation = json!(self);
            let containers = recommendation.get_mut("containerRecommendations");
            for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(fields) = container.as_object_mut() {
                    fields.retain(|_, value| *value != json!({}) && *value != json!(""));
                }
            }
            place(&mut document, &["status", "recommendation"], recommendation);
        }
        document
    }
}
