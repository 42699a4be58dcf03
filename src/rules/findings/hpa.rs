//! A VPA and an HPA that react to the same resource of the same workload.
//!
//! Utilization is usage over requests, so a VPA that moves the requests moves the HPA's signal.
//! An average value does not depend on them, and some pair the two on purpose.

use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::finding::{Finding, MAX_PER_REASON, Reason};
use super::pods::Containers;
use super::policies;
use crate::budget;
use crate::model::{Body, JsonText, Kind, Object, Read, ResourceMetric, Severity, Vpa, abridged};
use crate::rules::upstream::controlled::Controlled;

/// For an HPA that contests more, the fix is only described.
const MAX_PATCHED_METRICS: usize = 100;

/// `hpas` have a target of the same kind and name.
pub fn examine(
    vpa: &Object,
    record: &Vpa,
    hpas: &[Arc<Object>],
    containers: &Containers,
    is_gke: Option<bool>,
) -> Read<Vec<Finding>> {
    let Some(link) =
        vpa.target().filter(|_| vpa.key.kind == Kind::VPA && record.applies_recommendations() && !hpas.is_empty())
    else {
        return Ok(Vec::new());
    };
    let (controlled, target, mut findings) = (Controlled::by(record, &containers.main), link.key(""), Vec::new());
    let shares_cpu = is_gke != Some(false) && works_with_cpu_hpa(record);
    for object in hpas {
        budget::check()?;
        let Body::Hpa(hpa) = &object.body else { continue };
        let is_controlled = |it: &&ResourceMetric| {
            controlled.includes(it.container.as_deref(), &it.resource) && !(shares_cpu && it.resource == "cpu")
        };
        let contested = hpa.metrics.iter().filter(is_controlled).filter(|it| is_moved(it, containers)).collect_vec();
        if contested.is_empty() || hpa.pinned_at.is_some() || hpa.target.key("") != target {
            continue;
        }
        let name = &object.key.name;
        // KEDA overwrites its HPA.
        let scaler = object.controller().filter(|owner| owner.kind == *Kind::SCALED_OBJECT.name);
        let scaler = scaler.map_or_else(|| format!("HPA {name}"), ToString::to_string);
        let resources = abridged(contested.iter().map(|metric| &metric.resource).unique().collect_vec(), " and ");
        let signals = abridged(contested.iter().map(|metric| signal(metric)).unique().collect_vec(), " and ");
        let (severity, effect) = match contested.iter().any(|metric| metric.utilization) {
            true => (Severity::Error, "Utilization is relative to the requests, so each keeps undoing the other."),
            false => (Severity::Info, "That does not depend on the requests, but both react to the same load."),
        };
        let message =
            format!("It sets the {resources} requests of {link}, while {scaler} scales on {signals}. {effect}");
        let of_pods = contested.iter().filter(|it| it.container.is_none()).map(|it| &*it.resource).collect_vec();
        let other_metric = format!("{scaler} scale on another metric");
        let (fix, patch) = match controlled.goes_beyond(&of_pods) {
            true => (
                format!(
                    "Take {resources} out of controlledResources in the VPA's container policies, or have \
                     {other_metric}."
                ),
                patch(record, &controlled, &contested),
            ),
            false => (
                format!(
                    "Have {other_metric}, or set the VPA's updateMode to \"Off\": without {resources} it \
                     would have nothing left to control."
                ),
                None,
            ),
        };
        let fix =
            if severity == Severity::Info { format!("None is needed if that is meant. Otherwise: {fix}") } else { fix };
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

/// With `gke.io/autoscaling-hpa-rightsizing-mode`, GKE's VPA keeps the CPU requests in step with an HPA.
fn works_with_cpu_hpa(record: &Vpa) -> bool {
    const POINTER: &str = "/metadata/annotations/gke.io~1autoscaling-hpa-rightsizing-mode";
    let manifest: Value = serde_json::from_slice(&record.manifest).unwrap_or_default();
    manifest.pointer(POINTER).is_some_and(|mode| mode == "gke-hpa-rightsizing-mode-policy")
}

fn signal(ResourceMetric { resource, container, utilization }: &ResourceMetric) -> String {
    let whose = container.as_ref().map(|name| format!(" in container {name}")).unwrap_or_default();
    if *utilization { format!("{resource} utilization{whose}") } else { format!("average {resource} use{whose}") }
}

/// VPA sizes no native sidecar, and leaves alone the pod-level request that an HPA would divide by.
fn is_moved(metric: &ResourceMetric, containers: &Containers) -> bool {
    match &metric.container {
        Some(name) => !containers.init.contains(name.as_str()),
        None => !(metric.utilization && containers.pod_level.requests.contains_key(&metric.resource)),
    }
}

/// `None` where it would leave a container with nothing, which is more than the fix says.
fn patch(record: &Vpa, controlled: &Controlled<'_>, contested: &[&ResourceMetric]) -> Option<JsonText> {
    let mut is_faithful = contested.len() <= MAX_PATCHED_METRICS;
    let patch = policies::patch(record, |policies| {
        is_faithful = is_faithful && contested.iter().all(|metric| release(policies, controlled, metric));
    });
    patch.filter(|_| is_faithful)
}

/// Takes a metric's resource from the policies that give it. Returns whether each has another left.
fn release(policies: &mut Vec<Value>, controlled: &Controlled<'_>, metric: &ResourceMetric) -> bool {
    let name = metric.container.as_deref().unwrap_or("*");
    if controlled.is_given_by("*", &metric.resource) {
        policies::add_own(policies, name);
    }
    let is_affected = |policy: &Value| match policy.get("containerName").and_then(Value::as_str) {
        Some(own) if name == "*" => controlled.is_given_by(own, &metric.resource),
        own => own == Some(name),
    };
    policies.iter_mut().filter(|policy| is_affected(policy)).filter_map(Value::as_object_mut).all(|policy| {
        let listed = policy.get("controlledResources").and_then(Value::as_array).cloned();
        let mut left = listed.unwrap_or_else(|| vec![json!("cpu"), json!("memory")]);
        left.retain(|resource| *resource != metric.resource);
        policy.insert("controlledResources".into(), left.clone().into());
        !left.is_empty()
    })
}
