//! The nine VPA series that kube-state-metrics dropped in 2.9, under the same names.
//!
//! A series' samples must stand together, so each is a pass over the VPAs, read a chunk at a time.
//!
//! The series of one scrape may therefore be of slightly different moments. Only upstream's VPAs are covered. Each
//! makes 8 series, up to 8 more for each recommended container, and 4 for each container policy.

use std::collections::BTreeMap;

use itertools::Itertools;
use serde::Deserialize;
use serde_json::Value;

use crate::api::app::VpaMetrics;
use crate::api::exposition::{self, Sample, family, labels};
use crate::model::{ContainerRecommendation, Key, Kind, Labels, Object, Range, Read, Resources, Text, View, clipped};
use crate::query::{Context, Problem};

const CHUNK_LABELS: usize = 10_000;
/// The most containers that are exported for one VPA. No pod has as many.
const MAX_CONTAINERS: usize = 100;
const MODES: [&str; 6] = ["Off", "Initial", "Recreate", "Auto", "InPlaceOrRecreate", "InPlace"];
const SERIES: [(&str, &str, Part); 9] = [
    ("labels", "Kubernetes labels converted to Prometheus labels.", Part::Labels),
    ("annotations", "Kubernetes annotations converted to Prometheus labels.", Part::Annotations),
    ("spec_updatepolicy_updatemode", "Update mode of the VPA.", Part::Mode),
    (
        "spec_resourcepolicy_container_policies_minallowed",
        "The least that the VPA may set for a container.",
        Part::Policy(|it| &it.min_allowed),
    ),
    (
        "spec_resourcepolicy_container_policies_maxallowed",
        "The most that the VPA may set for a container.",
        Part::Policy(|it| &it.max_allowed),
    ),
    (
        "status_recommendation_containerrecommendations_target",
        "What the VPA recommends for a container.",
        Part::Recommendation(|it| &it.target),
    ),
    (
        "status_recommendation_containerrecommendations_lowerbound",
        "The lower bound of the recommendation.",
        Part::Recommendation(|it| &it.lower_bound),
    ),
    (
        "status_recommendation_containerrecommendations_upperbound",
        "The upper bound of the recommendation.",
        Part::Recommendation(|it| &it.upper_bound),
    ),
    (
        "status_recommendation_containerrecommendations_uncappedtarget",
        "The recommendation before the policy's limits.",
        Part::Recommendation(|it| &it.uncapped_target),
    ),
];

/// The part of a VPA that a series shows.
#[derive(Clone, Copy)]
enum Part {
    Labels,
    Annotations,
    Mode,
    Policy(fn(&Policy) -> &Resources),
    Recommendation(fn(&ContainerRecommendation) -> &Resources),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Policy {
    container_name: String,
    min_allowed: Resources,
    max_allowed: Resources,
}

/// How far a scrape has got.
#[derive(Default)]
pub struct Cursor {
    series: usize,
    after: Option<Key>,
}

impl Cursor {
    /// The next chunk, and where any more begin.
    pub fn read(self, context: &Context<'_>, exported: Option<&VpaMetrics>) -> Result<(String, Option<Self>), Problem> {
        let Some(((name, help, part), exported)) = SERIES.get(self.series).zip(exported) else {
            return Ok((String::new(), None));
        };
        let after = self.after.as_ref().map(|key| (key.namespace.as_str(), Some(key.name.as_str())));
        let (mut chunk, mut size, mut next) = (Vec::new(), 0, Self { series: self.series + 1, after: None });
        for vpa in context.view.list(Range { kind: &Kind::VPA, namespace: None, after }) {
            let vpa = vpa?;
            let samples = samples(context.view, &vpa, *part, exported)?;
            // A long value, such as an annotation, counts as several labels.
            size +=
                samples.iter().flat_map(|(labels, _)| labels).map(|(_, value)| 1 + value.len() / 100).sum::<usize>();
            chunk.extend(samples);
            if size >= CHUNK_LABELS {
                next = Self { series: self.series, after: Some(vpa.key.clone()) };
                break;
            }
        }
        let text = exposition::text(vec![family(&format!("kube_verticalpodautoscaler_{name}"), help, chunk)])?;
        // Only a series' first chunk has the lines HELP and TYPE.
        let text = if self.after.is_some() { text.split_inclusive('\n').skip(2).collect() } else { text };
        Ok((text, Some(next)))
    }
}

fn samples(view: &dyn View, object: &Object, part: Part, exported: &VpaMetrics) -> Read<Vec<Sample>> {
    let (key, Some(vpa)) = (&object.key, object.vpa()) else { return Ok(Vec::new()) };
    let link = vpa.target.clone().unwrap_or_default();
    let base = labels([
        ("namespace", &key.namespace),
        ("verticalpodautoscaler", &key.name),
        ("target_api_version", clipped(&link.api_version)),
        ("target_kind", clipped(&link.kind)),
        ("target_name", clipped(&link.name)),
    ]);
    let with = |more: Vec<(String, String)>| [base.clone(), more].concat();
    let amounts = |containers: &mut dyn Iterator<Item = (&str, &Resources)>| {
        // Prometheus refuses a whole scrape that has one series twice.
        let containers = containers.map(|(name, resources)| (clipped(name), resources)).unique_by(|(name, _)| *name);
        let pairs = containers.take(MAX_CONTAINERS).cartesian_product([("cpu", "core"), ("memory", "byte")]);
        Vec::from_iter(pairs.filter_map(|((container, resources), (resource, unit))| {
            let value = resources.get(resource)?.value()?;
            Some((with(labels([("container", container), ("resource", resource), ("unit", unit)])), value))
        }))
    };
    let in_manifest =
        |pointer: &str| serde_json::from_slice::<Value>(&vpa.manifest).ok()?.pointer_mut(pointer).map(Value::take);
    Ok(match part {
        Part::Labels => vec![(with(allowed("label", &object.meta.labels, &exported.labels)), 1.0)],
        Part::Annotations => {
            let annotations = in_manifest("/metadata/annotations").and_then(|it| Labels::deserialize(it).ok());
            vec![(with(allowed("annotation", &annotations.unwrap_or_default(), &exported.annotations)), 1.0)]
        }
        Part::Mode => MODES.map(|name| (with(labels([("update_mode", name)])), f64::from(vpa.mode == name))).into(),
        Part::Policy(_) if vpa.policies.is_empty() => Vec::new(),
        Part::Policy(bound) => {
            let policies = in_manifest("/spec/resourcePolicy/containerPolicies")
                .and_then(|it| Vec::<Policy>::deserialize(it).ok());
            amounts(&mut policies.iter().flatten().map(|it| (it.container_name.as_str(), bound(it))))
        }
        Part::Recommendation(bound) => {
            let containers = view.with_recommendation(key)?.map(|it| it.version.recommendation.containers);
            amounts(&mut containers.iter().flatten().map(|it| (it.container_name.as_str(), bound(it))))
        }
    })
}

/// The allowed labels, as kube-state-metrics names them: snake case, with `_conflictN` where keys then collide.
fn allowed(prefix: &str, given: &Labels, allow_list: &[String]) -> Vec<(String, String)> {
    let mut by_name: BTreeMap<String, Vec<&Text>> = BTreeMap::new();
    for (key, value) in given.iter().filter(|(key, _)| allow_list.iter().any(|it| it == "*" || it == key)) {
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
            (if collides { format!("{name}_conflict{number}") } else { name.clone() }, value.to_string())
        })
    });
    named.collect::<BTreeMap<String, String>>().into_iter().collect()
}
