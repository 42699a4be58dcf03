//! A VPA and an HPA that react to the same resource of the same workload.
//!
//! Utilization is usage over requests, so a VPA that moves the requests moves the HPA's signal.
//! An average value does not depend on them, but both still answer the same load.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Finding, Reason, names_container, policies_patch};
use crate::model::{Body, Kind, Object, ResourceMetric, Severity, Term, Vpa};
use crate::rules::{Read, View};

/// `containers` is empty where they are unknown.
pub fn examine(view: &dyn View, vpa: &Object, record: &Vpa, containers: &[&str]) -> Read<Vec<Finding>> {
    // With a startup boost, `Off` competes for pods, but still applies no recommendation.
    let Some(link) = vpa.target().filter(|_| vpa.key.kind == Kind::VPA && record.mode != "Off") else {
        return Ok(Vec::new());
    };
    let mut findings = Vec::new();
    for object in view.members(&Term::target(&vpa.key.namespace, link), Some(&Kind::HPA))? {
        let Body::Hpa(hpa) = &object.body else { continue };
        let contested: Vec<&ResourceMetric> =
            hpa.metrics.iter().filter(|it| is_contested(it, record, containers)).collect();
        if contested.is_empty() || hpa.target.key("") != link.key("") {
            continue;
        }
        let name = &object.key.name;
        let resources = contested.iter().map(|metric| &metric.resource).unique().join(" and ");
        let signals = contested.iter().map(|metric| signal(metric)).unique().join(" and ");
        let (severity, effect) = match contested.iter().any(|metric| metric.utilization) {
            true => (Severity::Error, "Utilization is relative to the requests, so each keeps undoing the other."),
            false => (Severity::Warning, "Both react to the same load, and may overshoot together."),
        };
        let message =
            format!("It sets the {resources} requests of {link}, while HPA {name} scales on {signals}. {effect}");
        let fix = format!(
            "Take {resources} out of controlledResources in the VPA's container policies, or have HPA {name} scale on another metric."
        );
        let patch = policies_patch(record, |policies| contested.iter().for_each(|metric| release(policies, metric)));
        findings.push(Finding {
            severity,
            ..Finding::new(Reason::HpaConflict, &vpa.key, message, fix).about(name).patched(patch)
        });
    }
    Ok(findings)
}

fn signal(ResourceMetric { resource, container, utilization }: &ResourceMetric) -> String {
    let whose = container.as_ref().map(|name| format!(" in container {name}")).unwrap_or_default();
    if *utilization { format!("{resource} utilization{whose}") } else { format!("average {resource} use{whose}") }
}

fn is_contested(metric: &ResourceMetric, vpa: &Vpa, containers: &[&str]) -> bool {
    let controls = |container: &str| vpa.controls(container, &metric.resource);
    let mut named = vpa.policies.iter().map(|policy| policy.container.as_str()).filter(|name| *name != "*").peekable();
    match &metric.container {
        Some(container) => controls(container),
        None if !containers.is_empty() => containers.iter().copied().any(controls),
        // The policies may well name every container, and then the default applies to none.
        None if named.peek().is_some() => named.any(controls),
        None => controls("*"),
    }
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
