//! Fields of a VPA that are known, but misplaced or one slip off. Other unknown fields may be a later VPA's.

use itertools::Itertools;
use serde_json::Value;

use super::finding::{Finding, MAX_PER_REASON, Reason};
use crate::model::{Key, clipped};

const POLICY: &str = "spec.resourcePolicy.containerPolicies[]";
const BOOST: &str = "durationSeconds factor quantity type";
/// The fields of each part of the manifest.
const FIELDS: [(&str, &str); 12] = [
    ("", "apiVersion kind metadata spec status"),
    ("spec", "recommenders resourcePolicy selector startupBoost targetRef updatePolicy"),
    ("spec.targetRef", "apiVersion kind name"),
    ("spec.updatePolicy", "evictAfterOOMSeconds evictionRequirements minReplicas updateMode"),
    ("spec.resourcePolicy", "containerPolicies"),
    (
        POLICY,
        "containerName controlledResources controlledValues maxAllowed memoryAggregationIntervalCount \
         memoryAggregationIntervalSeconds minAllowed mode oomBumpUpRatio oomMinBumpUp startupBoost",
    ),
    ("spec.recommenders[]", "name"),
    ("spec.updatePolicy.evictionRequirements[]", "changeRequirement resources"),
    ("spec.startupBoost", "cpu"),
    ("spec.startupBoost.cpu", BOOST),
    ("spec.resourcePolicy.containerPolicies[].startupBoost", "cpu"),
    ("spec.resourcePolicy.containerPolicies[].startupBoost.cpu", BOOST),
];

pub fn examine(vpa: &Key, manifest: &Value) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (part, known) in FIELDS {
        let written = values_at(manifest, part).into_iter().filter_map(Value::as_object).flat_map(|it| it.keys());
        for field in written.filter(|field| !known.split(' ').contains(field.as_str())).unique() {
            let home = FIELDS.iter().find(|(_, fields)| fields.split(' ').contains(field.as_str()));
            let fix = match (known.split(' ').find(|meant| is_slip(field, meant)), home) {
                (Some(meant), _) => format!("Spell it {meant}."),
                (None, Some(("", _))) => "Move it to the top level, or remove it.".to_owned(),
                (None, Some((home, _))) => format!("Move it under {home}."),
                (None, None) => continue,
            };
            let path = [part, clipped(field)].into_iter().filter(|it| !it.is_empty()).join(".");
            let message = format!("There is no field {path}. kubectl would refuse the VPA, and Helm drop the field.");
            findings.push(Finding::new(Reason::InvalidSpec, vpa, message, fix).about(&path));
        }
    }
    findings.truncate(MAX_PER_REASON);
    findings
}

fn values_at<'a>(manifest: &'a Value, part: &str) -> Vec<&'a Value> {
    part.split_terminator('.').fold(vec![manifest], |values, step| match step.strip_suffix("[]") {
        Some(list) => values.into_iter().filter_map(|it| it.get(list)?.as_array()).flatten().collect(),
        None => values.into_iter().filter_map(|it| it.get(step)).collect(),
    })
}

/// One letter off, in another case, or singular for plural.
fn is_slip(written: &str, meant: &str) -> bool {
    let [written, meant] =
        [written, meant].map(|it| clipped(it).to_ascii_lowercase().replace(['_', '-'], "").replace("ies", "y"));
    strsim::osa_distance(&written, &meant) <= 1
}
