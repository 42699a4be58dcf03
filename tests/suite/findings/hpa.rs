//! A VPA beside an HPA.

use serde_json::{Value, json};

use super::{edited, fixed, hpa, plus, policies, raises, raises_nothing, says, without};
use crate::support::objects::{Edit, app, object, vpa};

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
fn utilization_is_an_error_and_an_average_info() {
    let found = is_cleared_by_its_patch(&both(json!(null), &[on_pod("cpu", "Utilization")]), "error");
    says(&found["message"], "HPA scaler scales on cpu utilization");
    assert_eq!(found["patch"], policies(json!([{"containerName": "*", "controlledResources": ["memory"]}])));
    is_cleared_by_its_patch(&both(json!(null), &[on_pod("memory", "AverageValue")]), "info");
}

#[test]
fn an_hpa_without_metrics_scales_on_cpu_utilization() {
    let v1 = json!({"apiVersion": "autoscaling/v1", "spec": {"metrics": null, "targetCPUUtilizationPercentage": 70}});
    is_cleared_by_its_patch(&edited(&both(json!(null), &[]), "HorizontalPodAutoscaler", "scaler", v1), "error");
}

#[test]
fn no_patch_leaves_a_container_with_nothing() {
    let metrics = [on_pod("cpu", "Utilization"), on_pod("memory", "AverageValue")];
    let found = raises(&both(json!(null), &metrics), "HpaConflict", "error");
    says(&found["message"], "cpu utilization and average memory use");
    says(&found["fix"], "nothing left to control");
    // Turning the container off would also end its startup boost.
    let one_left_empty = both(json!([{"containerName": "main", "controlledResources": ["cpu"]}]), &metrics[..1]);
    assert_eq!([&found["patch"], &raises(&one_left_empty, "HpaConflict", "error")["patch"]], [&Value::Null; 2]);
}

#[test]
fn a_patch_adds_no_default_where_every_container_has_a_policy() {
    let off = json!({"containerName": "proxy", "mode": "Off"});
    let found = is_cleared_by_its_patch(
        &both(json!([{"containerName": "main"}, off]), &[on_pod("memory", "AverageValue")]),
        "info",
    );
    assert_eq!(found["patch"], policies(json!([{"containerName": "main", "controlledResources": ["cpu"]}, off])));
}

#[test]
fn the_number_that_is_set_counts_and_not_the_type() {
    for (r#type, number, severity) in
        [("AverageValue", "averageUtilization", "error"), ("Utilization", "averageValue", "info")]
    {
        let metric = on_pod("cpu", r#type).with(json!({"resource": {"target": {number: 70}}}));
        raises(&both(json!(null), &[metric]), "HpaConflict", severity);
    }
}

#[test]
fn an_hpa_that_cannot_scale_is_no_conflict() {
    let pinned = json!({"spec": {"minReplicas": 5}});
    raises_nothing(&edited(
        &both(json!(null), &[on_pod("cpu", "Utilization")]),
        "HorizontalPodAutoscaler",
        "scaler",
        pinned,
    ));
}

#[test]
fn a_v1_hpa_has_the_metrics_of_its_annotation() {
    let v1 = |metrics: Value| {
        let annotations = json!({"autoscaling.alpha.kubernetes.io/metrics": metrics.to_string()});
        let patch = json!({"apiVersion": "autoscaling/v1", "metadata": {"annotations": annotations}, "spec": {"metrics": null}});
        edited(&both(json!(null), &[]), "HorizontalPodAutoscaler", "scaler", patch)
    };
    raises_nothing(&v1(json!([{"type": "External", "external": {"metricName": "queue"}}])));
    let memory = v1(json!([{"type": "Resource", "resource": {"name": "memory", "targetAverageUtilization": 70}}]));
    says(&raises(&memory, "HpaConflict", "error")["message"], "scales on memory utilization.");
}

#[test]
fn a_native_sidecar_is_not_contested() {
    let sidecar =
        json!({"spec": {"template": {"spec": {"initContainers": [{"name": "mesh", "restartPolicy": "Always"}]}}}});
    raises_nothing(&edited(&both(json!(null), &[on_container("mesh")]), "Deployment", "web", sidecar));
}

#[test]
fn a_pod_level_request_is_not_contested_but_is_a_fault_of_its_own() {
    let pod_level = json!({"spec": {"template": {"spec": {"resources": {"requests": {"cpu": "1"}}}}}});
    let objects = edited(&both(json!(null), &[on_pod("cpu", "Utilization")]), "Deployment", "web", pod_level);
    raises(&objects, "PodLevelResources", "warning");
    raises_nothing(&edited(
        &objects,
        "VerticalPodAutoscaler",
        "sizer",
        json!({"spec": {"updatePolicy": {"updateMode": "Off"}}}),
    ));
}

#[test]
fn a_scaled_object_has_one_finding_with_or_without_the_hpa_that_keda_makes() {
    let objects = both(json!(null), &[on_pod("memory", "Utilization")]);
    let scaled = |trigger: Value| {
        object("keda.sh/v1alpha1", "ScaledObject", "shop", "web")
            .with(json!({"spec": {"scaleTargetRef": {"name": "web"}, "triggers": [trigger]}}))
    };
    let (on_memory, manifests) =
        (scaled(json!({"type": "memory", "metricType": "Utilization"})), without(&objects, "scaler"));
    let made = objects[1].clone().with(json!({"metadata": {"name": "keda-hpa-web"}})).owned_by(&on_memory);
    for more in [vec![on_memory.clone()], vec![made.clone()], vec![on_memory, made]] {
        let found = is_cleared_by_its_patch(&plus(&manifests, more), "error");
        assert_eq!(found["id"], "HpaConflict/VerticalPodAutoscaler/shop/sizer/keda-hpa-web");
        says(&found["fix"], "have ScaledObject web scale on another metric");
    }
    raises_nothing(&plus(&manifests, [scaled(json!({"type": "cron"}))]));
    let paused = json!({"metadata": {"annotations": {"autoscaling.keda.sh/paused-replicas": "2"}}});
    raises_nothing(&plus(&manifests, [scaled(json!({"type": "cpu", "metricType": "Utilization"})).with(paused)]));
}

#[test]
fn one_container_is_enough_to_conflict_with_a_pod_metric() {
    let memory_only = |name: &str| json!({"containerName": name, "controlledResources": ["memory"]});
    let cpu = [on_pod("cpu", "Utilization")];
    is_cleared_by_its_patch(&both(json!([memory_only("main")]), &cpu), "error");
    is_cleared_by_its_patch(
        &both(json!([memory_only("*"), {"containerName": "proxy", "controlledResources": ["cpu", "memory"]}]), &cpu),
        "error",
    );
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
