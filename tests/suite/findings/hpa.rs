//! A VPA beside an HPA.

use serde_json::{Value, json};

use super::{edited, fixed, hpa, plus, policies, raises, raises_nothing, says};
use crate::support::objects::{Edit, app, vpa};

fn on_pod(resource: &str, target: &str) -> Value {
    json!({"type": "Resource", "resource": {"name": resource, "target": {"type": target}}})
}

fn on_container(container: &str) -> Value {
    json!({"type": "ContainerResource",
        "containerResource": {"name": "cpu", "container": container, "target": {"type": "Utilization"}}})
}

/// A Deployment with the containers `main` and `proxy`, a VPA and an HPA.
fn both(container_policies: Value, metrics: &[Value]) -> Vec<Value> {
    let containers = json!({"containers": [{"name": "main"}, {"name": "proxy"}]});
    let web = app("shop", "web")[0].clone().with(json!({"spec": {"template": {"spec": containers}}}));
    vec![vpa("sizer", &web, "Recreate").with(policies(container_policies)), hpa(&web, metrics), web]
}

#[track_caller]
fn is_cleared_by_its_patch(objects: &[Value], severity: &str) -> Value {
    let found = raises(objects, "HpaConflict", severity);
    raises_nothing(&fixed(objects, &found));
    found
}

#[test]
fn utilization_is_an_error_and_an_average_a_warning() {
    let found = is_cleared_by_its_patch(&both(json!(null), &[on_pod("cpu", "Utilization")]), "error");
    says(&found["message"], "HPA scaler scales on cpu utilization");
    assert_eq!(found["patch"], policies(json!([{"containerName": "*", "controlledResources": ["memory"]}])));
    is_cleared_by_its_patch(&both(json!(null), &[on_pod("memory", "AverageValue")]), "warning");
}

#[test]
fn an_hpa_without_metrics_scales_on_cpu_utilization() {
    let v1 = json!({"apiVersion": "autoscaling/v1", "spec": {"metrics": null, "targetCPUUtilizationPercentage": 70}});
    is_cleared_by_its_patch(&edited(&both(json!(null), &[]), "HorizontalPodAutoscaler", "scaler", v1), "error");
}

#[test]
fn a_policy_left_with_no_resource_is_turned_off_as_upstream_allows() {
    let metrics = [on_pod("cpu", "Utilization"), on_pod("memory", "AverageValue")];
    let objects = both(json!([{"containerName": "*", "controlledValues": "RequestsAndLimits"}]), &metrics);
    let found = is_cleared_by_its_patch(&objects, "error");
    says(&found["message"], "cpu utilization and average memory use");
    assert_eq!(found["patch"], policies(json!([{"containerName": "*", "mode": "Off"}])));
}

#[test]
fn one_container_is_enough_to_conflict_with_a_pod_metric() {
    let memory_only = |name: &str| json!({"containerName": name, "controlledResources": ["memory"]});
    let cpu = [on_pod("cpu", "Utilization")];
    is_cleared_by_its_patch(&both(json!([memory_only("main")]), &cpu), "error");
    is_cleared_by_its_patch(&both(json!([memory_only("*"), {"containerName": "proxy"}]), &cpu), "error");
    raises_nothing(&both(json!([memory_only("*")]), &cpu));
    raises_nothing(&both(json!([memory_only("main"), {"containerName": "proxy", "mode": "Off"}]), &cpu));
}

#[test]
fn a_container_metric_conflicts_only_in_its_container() {
    let default = json!({"containerName": "*", "maxAllowed": {"memory": "1Gi"}});
    let found = is_cleared_by_its_patch(&both(json!([default]), &[on_container("main")]), "error");
    let own = default.clone().with(json!({"containerName": "main", "controlledResources": ["memory"]}));
    assert_eq!(found["patch"], policies(json!([default, own])), "the container keeps the default's limits");
    raises_nothing(&both(json!([{"containerName": "proxy", "mode": "Off"}]), &[on_container("proxy")]));
}

#[test]
fn an_off_vpa_another_metric_or_another_target_is_no_conflict() {
    let conflicting = both(json!(null), &[on_pod("cpu", "Utilization")]);
    let off = json!({"spec": {"updatePolicy": {"updateMode": "Off"}}});
    raises_nothing(&edited(&conflicting, "VerticalPodAutoscaler", "sizer", off));
    raises_nothing(&both(json!(null), &[json!({"type": "External", "external": {"metric": {"name": "queue"}}})]));
    let elsewhere = json!({"spec": {"scaleTargetRef": {"name": "web-2"}}});
    raises_nothing(&plus(&edited(&conflicting, "HorizontalPodAutoscaler", "scaler", elsewhere), app("shop", "web-2")));
}
