//! Findings that compare a working VPA with its pods.

use serde_json::{Value, json};

use super::{cron_job, edited, fixed, plus, policies, raises, raises_nothing, rollout, says, without};
use crate::support::crds;
use crate::support::objects::{Edit, app, object, pod, pod_template, recommendation, vpa, workload};

fn labels(labels: Value) -> Value {
    json!({"metadata": {"labels": labels}})
}

fn sized_web() -> Vec<Value> {
    let web = app("shop", "web");
    plus(&web, [vpa("sizer", &web[0], "Recreate")])
}

fn with_vpa(objects: &[Value], patch: Value) -> Vec<Value> {
    edited(objects, "VerticalPodAutoscaler", "sizer", patch)
}

/// The Rollout's selector fits only the blue pod.
fn blue_green() -> Vec<Value> {
    let [rollout, set, blue] = rollout("web");
    let green = pod("shop", "green", "web").owned_by(&set).with(labels(json!({"hash": "green"})));
    let rollout = rollout.with(json!({"status": {"selector": "app=web,hash=blue"}}));
    vec![
        crds::rollout(),
        vpa("sizer", &rollout, "Auto"),
        rollout,
        set,
        blue.with(labels(json!({"hash": "blue"}))),
        green,
    ]
}

#[test]
fn a_blue_green_rollout_has_pods_outside_its_selector() {
    let objects = blue_green();
    says(&raises(&objects, "PodsOutsideSelector", "warning")["message"], "those: green.");
    raises_nothing(&without(&objects, "green"));
    raises_nothing(&edited(&objects, "Rollout", "web", json!({"status": {"selector": "app=web"}})));
}

#[test]
fn a_pod_that_is_finished_or_leaving_is_not_missed() {
    for over in
        [json!({"status": {"phase": "Failed"}}), json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}})]
    {
        raises_nothing(&edited(&blue_green(), "Pod", "green", over));
    }
}

#[test]
fn a_rolling_update_raises_nothing_even_if_it_renames_a_container() {
    let old = with_vpa(&sized_web(), policies(json!([{"containerName": "main"}, {"containerName": "server"}])));
    let renamed = json!({"containers": [{"name": "server"}]});
    let updating = edited(&old, "Deployment", "web", json!({"spec": {"template": {"spec": renamed}}}));
    raises_nothing(&updating);
    let set = workload("ReplicaSet", "shop", "web-new", "web")
        .with(json!({"spec": {"selector": {"matchLabels": {"pod-template-hash": "new"}}}}))
        .owned_by(&old[0]);
    let new = pod("shop", "web-new-pod", "web").with(labels(json!({"pod-template-hash": "new"}))).owned_by(&set);
    raises_nothing(&plus(&updating, [set, new.with(json!({"spec": renamed}))]));
}

fn migration() -> [Value; 2] {
    let job = object("batch/v1", "Job", "shop", "migrate").with(json!({"spec": {"template": pod_template("web")}}));
    [pod("shop", "migrate-pod", "web").owned_by(&job), job]
}

#[test]
fn a_selector_that_catches_another_workloads_pods_leaks() {
    let objects = plus(&sized_web(), migration());
    let found = raises(&objects, "SelectorLeak", "warning");
    says(&found["message"], "pods of Job migrate");
    says(&found["message"], "migrate-pod");
    raises_nothing(&edited(&objects, "Pod", "migrate-pod", labels(json!({"app": "migrate"}))));

    let own = json!({"role": "server"});
    let narrowed = edited(&objects, "Deployment", "web", json!({"spec": {"selector": {"matchLabels": own}}}));
    raises_nothing(&edited(&narrowed, "Pod", "web-pod", labels(own)));
}

#[test]
fn finished_pods_and_other_namespaces_do_not_leak() {
    let objects = plus(&plus(&sized_web(), migration()), app("blog", "web"));
    raises_nothing(&edited(&objects, "Pod", "migrate-pod", json!({"status": {"phase": "Succeeded"}})));
}

#[test]
fn a_policy_for_a_container_that_is_gone_is_stale() {
    let kept = json!({"containerName": "main", "maxAllowed": {"cpu": "2"}});
    let objects = with_vpa(&sized_web(), policies(json!([{"containerName": "app"}, kept, {"containerName": "*"}])));
    let found = raises(&objects, "StaleContainer", "warning");
    assert_eq!(found["id"], "StaleContainer/VerticalPodAutoscaler/shop/sizer/app");
    assert_eq!(found["patch"], policies(json!([kept, {"containerName": "*"}])));
    raises_nothing(&fixed(&objects, &found));
}

#[test]
fn a_recommendation_for_a_container_that_is_gone_is_stale() {
    let mut stale = recommendation(100);
    stale["status"]["recommendation"]["containerRecommendations"][0]["containerName"] = json!("app");
    let found = raises(&with_vpa(&sized_web(), stale), "StaleContainer", "warning");
    says(&found["fix"], "Stop the recommender, delete the VerticalPodAutoscalerCheckpoint sizer-app");
    says(&found["message"], "recommendation names the container \"app\", but Deployment web has only main");
    raises_nothing(&with_vpa(&sized_web(), recommendation(100)));
}

#[test]
fn an_injected_sidecar_is_not_stale_with_or_without_pods() {
    let for_sidecar = policies(json!([{"containerName": "istio-proxy", "mode": "Off"}]));
    let objects = with_vpa(&sized_web(), for_sidecar.clone());
    let sidecar = json!({"name": "istio-proxy"});
    for spec in [json!({"containers": [{"name": "main"}, sidecar]}), json!({"initContainers": [sidecar]})] {
        raises_nothing(&edited(&objects, "Pod", "web-pod", json!({"spec": spec})));
    }
    let idle = cron_job("report");
    raises_nothing(&plus(&without(&objects, "web-pod"), [vpa("idle", &idle, "Initial").with(for_sidecar), idle]));
}

#[test]
fn a_policy_for_a_renamed_container_is_renamed_where_pods_rule_out_a_sidecar() {
    let capped = |name: &str| policies(json!([{"containerName": name, "maxAllowed": {"memory": "2Gi"}}]));
    let objects = with_vpa(&sized_web(), capped("store"));
    let found = raises(&objects, "StaleContainer", "warning");
    assert_eq!(found["patch"], capped("main"));
    raises_nothing(&fixed(&objects, &found));
    assert_eq!(raises(&without(&objects, "web-pod"), "StaleContainer", "warning")["patch"], Value::Null);
}

#[test]
fn no_patch_guesses_between_two_containers() {
    let two = json!({"spec": {"template": {"spec": {"containers": [{"name": "main"}, {"name": "cache"}]}}}});
    let objects =
        edited(&with_vpa(&sized_web(), policies(json!([{"containerName": "store"}]))), "Deployment", "web", two);
    assert_eq!(raises(&objects, "StaleContainer", "warning")["patch"], Value::Null);
}

fn recommending(container: &str) -> Value {
    json!({"status": {"recommendation": {"containerRecommendations": [{"containerName": container}]}}})
}

#[test]
fn without_pods_a_recommendation_is_stale_only_if_there_should_be_some() {
    let with = |container: &str, workload: Value| {
        edited(&with_vpa(&without(&sized_web(), "web-pod"), recommending(container)), "Deployment", "web", workload)
    };
    raises(&with("backup", json!({"spec": {"replicas": 1}})), "StaleContainer", "warning");
    raises_nothing(&with("istio-proxy", json!({"spec": {"replicas": 1}})));
    raises_nothing(&with("backup", json!({"spec": {"replicas": 0}})));
    raises_nothing(&with("backup", json!({"spec": {"replicas": 1}, "status": {"replicas": 1}})));
}

#[test]
fn a_container_that_comes_from_leaked_pods_is_not_stale() {
    raises(&with_vpa(&plus(&sized_web(), migration()), recommending("migrate")), "SelectorLeak", "warning");
}
