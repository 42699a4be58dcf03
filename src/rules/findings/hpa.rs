//! A VPA and an HPA that react to the same resource of the same workload.
//!
//! Utilization is usage over requests, so a VPA that moves the requests moves the HPA's signal.
//! An average value does not depend on them, but both still answer the same load.

use std::collections::BTreeSet;

use itertools::Itertools;
use serde_json::{Value, json};

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::policies::{self, Controlled, names_container};
use crate::budget;
use crate::model::{Body, Kind, Object, ResourceMetric, Severity, Vpa, abridged};
use crate::rules::Read;

/// For an HPA that contests more, the fix is only described.
const MAX_PATCHED_METRICS: usize = 100;

/// `hpas` have a target of the same kind and name. `containers` is empty where they are unknown.
pub fn examine(vpa: &Object, record: &Vpa, hpas: &[Object], containers: &BTreeSet<String>) -> Read<Vec<Finding>> {
    // With a startup boost, `Off` competes for pods, but still applies no recommendation.
    let Some(link) = vpa.target().filter(|_| vpa.key.kind == Kind::VPA && record.mode != "Off" && !hpas.is_empty())
    else {
        return Ok(Vec::new());
    };
    let (controlled, target, mut findings) = (Controlled::by(record, containers), link.key(""), Vec::new());
    for object in hpas {
        budget::check()?;
        let Body::Hpa(hpa) = &object.body else { continue };
        let contested =
            hpa.metrics.iter().filter(|it| controlled.includes(it.container.as_deref(), &it.resource)).collect_vec();
        if contested.is_empty() || hpa.target.key("") != target {
            continue;
        }
        let name = &object.key.name;
        let resources = abridged(contested.iter().map(|metric| &metric.resource).unique().collect_vec(), " and ");
        let signals = abridged(contested.iter().map(|metric| signal(metric)).unique().collect_vec(), " and ");
        let (severity, effect) = match contested.iter().any(|metric| metric.utilization) {
            true => (Severity::Error, "Utilization is relative to the requests, so each keeps undoing the other."),
            false => (Severity::Warning, "Both react to the same load, and may overshoot together."),
        };
        let message =
            format!("It sets the {resources} requests of {link}, while HPA {name} scales on {signals}. {effect}");
        let fix = format!(
            "Take {resources} out of controlledResources in the VPA's container policies, or have HPA {name} scale on another metric."
        );
        let edit = |policies: &mut Vec<Value>| contested.iter().for_each(|metric| release(policies, metric));
        let patch = (contested.len() <= MAX_PATCHED_METRICS).then(|| policies::patch(record, edit)).flatten();
        findings.push(Finding {
            severity,
            patch,
            ..Finding::new(Reason::HpaConflict, &vpa.key, message, fix).about(name)
        });
        if findings.len() == MAX_PER_REASON {
            break;
        }
    }
    Ok(findings)
}

fn signal(ResourceMetric { resource, container, utilization }: &ResourceMetric) -> String {
    let whose = container.as_ref().map(|name| format!(" in container {name}")).unwrap_or_default();
    if *utilization { format!("{resource} utilization{whose}") } else { format!("average {resource} use{whose}") }
}

/// Edits the policies so that the VPA leaves a metric's resource alone.
fn release(policies: &mut Vec<Value>, metric: &ResourceMetric) {
    let name = metric.container.as_deref().unwrap_or("*");
    if !policies.iter().any(|policy| names_container(policy, name)) {
        let default = policies.iter().find(|policy| names_container(policy, "*")).and_then(Value::as_object);
        let mut policy = default.cloned().unwrap_or_default();
        policy.insert("containerName".into(), name.into());
        policies.push(policy.into());
    }
    let affected = policies.iter_mut().filter(|policy| name == "*" || names_container(policy, name));
    for policy in affected.filter_map(Value::as_object_mut) {
        let listed = policy.get("controlledResources").and_then(Value::as_array).cloned();
        let mut left = listed.unwrap_or_else(|| vec![json!("cpu"), json!("memory")]);
        left.retain(|resource| *resource != metric.resource);
        if left.is_empty() {
            // Upstream's webhook refuses `Off` beside `controlledValues: RequestsAndLimits`.
            policy.retain(|field, _| !field.starts_with("controlled"));
            policy.insert("mode".into(), "Off".into());
        } else {
            policy.insert("controlledResources".into(), left.into());
        }
    }
}
