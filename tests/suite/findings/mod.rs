//! Findings, the check of a proposal, and the webhook.
//!
//! Each reason is raised, cleared by its own fix, and not raised by its innocent look-alike.

mod advice;
mod check;
mod dates;
mod hpa;
mod pods;
mod policies;
mod sharing;
mod targets;
mod validation;
pub mod webhook;

use serde_json::{Value, json};

use crate::support::objects::{Edit, object, pod, pod_template, reference, workload};
use crate::support::{Service, each};

pub fn findings_of(objects: &[Value]) -> Value {
    Service::of(objects, &[]).items("/v1/findings")
}

/// The one finding that these objects raise.
#[track_caller]
pub fn raises(objects: &[Value], reason: &str, severity: &str) -> Value {
    let found = findings_of(objects);
    assert_eq!(each(&found, "/reason"), [reason], "{found:#}");
    assert_eq!(found[0]["severity"], severity);
    found[0].clone()
}

#[track_caller]
pub fn raises_nothing(objects: &[Value]) {
    assert_eq!(findings_of(objects), json!([]));
}

/// The objects, after a merge patch to the one of this kind and name.
#[track_caller]
pub fn edited(objects: &[Value], kind: &str, name: &str, patch: Value) -> Vec<Value> {
    let mut objects = objects.to_vec();
    let object = objects.iter_mut().find(|it| it["kind"] == kind && it["metadata"]["name"] == name).unwrap();
    *object = object.take().with(patch);
    objects
}

/// The objects, after a finding's own patch.
#[track_caller]
pub fn fixed(objects: &[Value], finding: &Value) -> Vec<Value> {
    assert!(finding["patch"].is_object(), "{finding:#}");
    let [kind, name] = ["kind", "name"].map(|field| finding["object"][field].as_str().unwrap());
    edited(objects, kind, name, finding["patch"].clone())
}

#[track_caller]
pub fn says(text: &Value, part: &str) {
    assert!(text.as_str().is_some_and(|text| text.contains(part)), "{text} does not say {part:?}");
}

fn without(objects: &[Value], name: &str) -> Vec<Value> {
    objects.iter().filter(|it| it["metadata"]["name"] != name).cloned().collect()
}

pub fn plus(objects: &[Value], more: impl IntoIterator<Item = Value>) -> Vec<Value> {
    objects.iter().cloned().chain(more).collect()
}

/// Rollout `NAME`, its ReplicaSet `NAME-rs` and that one's pod `NAME-pod`, in `shop`.
fn rollout(name: &str) -> [Value; 3] {
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "shop", name).with(json!({
        "spec": {"replicas": 1, "template": pod_template(name)},
        "status": {"replicas": 1, "selector": format!("app={name}")}}));
    let set = workload("ReplicaSet", "shop", &format!("{name}-rs"), name).owned_by(&rollout);
    let pod = pod("shop", &format!("{name}-pod"), name).owned_by(&set);
    [rollout, set, pod]
}

pub fn cron_job(name: &str) -> Value {
    object("batch/v1", "CronJob", "shop", name)
        .with(json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": {"template": pod_template(name)}}}}))
}

pub fn hpa(target: &Value, metrics: &[Value]) -> Value {
    object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "scaler")
        .with(json!({"spec": {"scaleTargetRef": reference(target), "maxReplicas": 5, "metrics": metrics}}))
}

/// A patch that gives a VPA these container policies.
pub fn policies(policies: Value) -> Value {
    json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}})
}
