//! The nine VPA series that kube-state-metrics dropped in 2.9, under the same names.

use std::collections::BTreeMap;

use itertools::Itertools;
use prometheus::proto::MetricFamily;
use serde::Deserialize;
use serde_json::Value;

use super::metrics::{Sample, family, labels};
use crate::model::{Kind, Labels, Resources};
use crate::rules::{Range, Read, View};

const MODES: [&str; 6] = ["Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace"];
const SERIES: [(&str, &str); 9] = [
    ("labels", "Kubernetes labels converted to Prometheus labels."),
    ("annotations", "Kubernetes annotations converted to Prometheus labels."),
    ("spec_updatepolicy_updatemode", "Update mode of the VPA."),
    ("spec_resourcepolicy_container_policies_minallowed", "The least that the VPA may set for a container."),
    ("spec_resourcepolicy_container_policies_maxallowed", "The most that the VPA may set for a container."),
    ("status_recommendation_containerrecommendations_target", "What the VPA recommends for a container."),
    ("status_recommendation_containerrecommendations_lowerbound", "The lower bound of the recommendation."),
    ("status_recommendation_containerrecommendations_upperbound", "The upper bound of the recommendation."),
    ("status_recommendation_containerrecommendations_uncappedtarget", "The recommendation before the policy's limits."),
];

/// The labels and annotations to export. `*` allows all.
pub struct VpaMetrics {
    pub labels: Vec<String>,
    pub annotations: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Policy {
    container_name: String,
    min_allowed: Resources,
    max_allowed: Resources,
}

impl VpaMetrics {
    pub(super) fn families(&self, view: &dyn View) -> Read<Vec<MetricFamily>> {
        let mut samples: [Vec<Sample>; 9] = Default::default();
        let [own_labels, annotations, mode, min, max, target, lower, upper, uncapped] = &mut samples;
        for object in view.list(Range::of(&Kind::VPA, None)) {
            let Some(version) = view.with_recommendation(&object?.key)?.map(|it| it.version) else { continue };
            let (key, Some(vpa)) = (&version.object.key, version.object.vpa()) else { continue };
            let link = vpa.target.clone().unwrap_or_default();
            let base = labels([
                ("namespace", &key.namespace),
                ("verticalpodautoscaler", &key.name),
                ("target_api_version", &link.api_version),
                ("target_kind", &link.kind),
                ("target_name", &link.name),
            ]);
            let with = |more: Vec<(String, String)>| [base.clone(), more].concat();
            let amounts = |container: &str, resources: &Resources| -> Vec<Sample> {
                let known = [("cpu", "core"), ("memory", "byte")].into_iter().filter_map(|(resource, unit)| {
                    Some((
                        with(labels([("container", container), ("resource", resource), ("unit", unit)])),
                        resources.get(resource)?.value()?,
                    ))
                });
                known.collect()
            };
            let manifest: Value = serde_json::from_slice(&vpa.manifest).unwrap_or_default();
            let annotated = manifest.pointer("/metadata/annotations").and_then(|it| Labels::deserialize(it).ok());
            own_labels.push((with(allowed("label", &version.object.meta.labels, &self.labels)), 1.0));
            annotations.push((with(allowed("annotation", &annotated.unwrap_or_default(), &self.annotations)), 1.0));
            mode.extend(MODES.map(|name| (with(labels([("update_mode", name)])), f64::from(vpa.mode == name))));

            // Prometheus refuses a whole scrape that has one series twice.
            let policies = manifest
                .pointer("/spec/resourcePolicy/containerPolicies")
                .and_then(|it| Vec::<Policy>::deserialize(it).ok());
            for policy in policies.iter().flatten().unique_by(|it| &it.container_name) {
                min.extend(amounts(&policy.container_name, &policy.min_allowed));
                max.extend(amounts(&policy.container_name, &policy.max_allowed));
            }
            for it in version.recommendation.containers.iter().unique_by(|it| &it.container_name) {
                target.extend(amounts(&it.container_name, &it.target));
                lower.extend(amounts(&it.container_name, &it.lower_bound));
                upper.extend(amounts(&it.container_name, &it.upper_bound));
                uncapped.extend(amounts(&it.container_name, &it.uncapped_target));
            }
        }
        let named = SERIES.into_iter().zip(samples);
        Ok(named
            .map(|((name, help), samples)| family(&format!("kube_verticalpodautoscaler_{name}"), help, samples))
            .collect())
    }
}

/// As kube-state-metrics names them: snake case, with `_conflictN` where keys then collide.
fn allowed(prefix: &str, given: &Labels, allow_list: &[String]) -> Vec<(String, String)> {
    let mut by_name: BTreeMap<String, Vec<&String>> = BTreeMap::new();
    for (key, value) in given.iter().filter(|(key, _)| allow_list.iter().any(|it| it == "*" || it == *key)) {
        let mut name = format!("{prefix}_");
        for c in key.chars() {
            if c.is_ascii_uppercase() && name.ends_with(|last: char| last.is_ascii_lowercase() || last.is_ascii_digit())
            {
                name.push('_');
            }
            name.push(if c.is_ascii_alphanumeric() { c } else { '_' });
        }
        by_name.entry(name.to_ascii_lowercase()).or_default().push(value);
    }
    let named = by_name.into_iter().flat_map(|(name, values)| {
        let collides = values.len() > 1;
        (1..).zip(values).map(move |(number, value): (usize, _)| {
            (if collides { format!("{name}_conflict{number}") } else { name.clone() }, value.clone())
        })
    });
    named.collect::<BTreeMap<String, String>>().into_iter().collect()
}
