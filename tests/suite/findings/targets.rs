//! The five reasons why a target does not work, and their order.

use serde_json::{Value, json};

use super::{cron_job, edited, findings_of, fixed, plus, raises, raises_nothing, rollout, says, without};
use crate::support::objects::{Edit, app, deployment, katalyst_vpa, object, pod, vpa, workload};
use crate::support::{crds, each};

fn aimed(api_version: &str, kind: &str, name: &str) -> Value {
    vpa("sizer", &object(api_version, kind, "shop", name), "Recreate")
}

fn database_crd(subresources: &Value) -> Value {
    crds::custom("example.com", "Database", &["v1"], subresources)
}

/// An operator's resource `main`, its StatefulSet `db`, and that one's pod.
fn database(subresources: &Value) -> Vec<Value> {
    let resource = object("example.com/v1", "Database", "shop", "main")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=db"}}));
    let set = workload("StatefulSet", "shop", "db", "db").owned_by(&resource);
    vec![database_crd(subresources), resource, pod("shop", "db-0", "db").owned_by(&set), set]
}

#[test]
fn a_vpa_left_behind_by_a_move_to_rollouts_is_pointed_at_the_rollout() {
    let objects = plus(&rollout("web"), [crds::rollout(), aimed("apps/v1", "Deployment", "web")]);
    let found = raises(&objects, "TargetMissing", "error");
    assert_eq!(found["fix"], "Set spec.targetRef to {apiVersion: argoproj.io/v1alpha1, kind: Rollout, name: web}.");
    raises_nothing(&fixed(&objects, &found));
}

#[test]
fn a_kind_in_the_wrong_case_is_a_missing_target() {
    let others = [workload("DaemonSet", "shop", "agent", "agent"), cron_job("report"), crds::rollout()];
    let workloads = plus(&[app("shop", "web"), rollout("canary")].concat(), others);
    for (api_version, spelling, kind, name) in [
        ("apps/v1", "deployment", "Deployment", "web"),
        ("apps/v1", "DEPLOYMENT", "Deployment", "web"),
        ("apps/v1", "daemonset", "DaemonSet", "agent"),
        ("batch/v1", "Cronjob", "CronJob", "report"),
        ("argoproj.io/v1alpha1", "rollout", "Rollout", "canary"),
    ] {
        let objects = plus(&workloads, [aimed(api_version, spelling, name)]);
        let found = raises(&objects, "TargetMissing", "error");
        assert_eq!(found["patch"]["spec"]["targetRef"]["kind"], kind);
        raises_nothing(&fixed(&objects, &found));
    }
}

#[test]
fn an_orphan_of_either_kind_is_told_to_go() {
    let gone = deployment("shop", "gone");
    for orphan in [vpa("sizer", &gone, "Off"), katalyst_vpa("sizer", &gone)] {
        let objects = plus(&[app("shop", "gone-2"), app("blog", "gone")].concat(), [orphan]);
        let found = raises(&objects, "TargetMissing", "error");
        says(&found["fix"], "Delete the VPA");
        assert_eq!(found["patch"], json!(null));
        raises_nothing(&without(&objects, "sizer"));
    }
}

#[test]
fn a_target_without_pods_is_not_missing() {
    let (idle, at_zero) = (cron_job("report"), deployment("shop", "web").with(json!({"spec": {"replicas": 0}})));
    let silent = rollout("canary")[0].clone().with(json!({"spec": {"replicas": 0}, "status": {"selector": null}}));
    let vpas = [vpa("a", &idle, "Initial"), vpa("b", &at_zero, "Auto"), vpa("c", &silent, "Auto")];
    raises_nothing(&plus(&[idle, at_zero, silent, crds::rollout(), app("shop", "other")[2].clone()], vpas));
}

#[test]
fn manifests_prove_nothing_about_what_they_leave_out() {
    let unreconciled = rollout("canary")[0].clone().with(json!({"spec": {"replicas": null}, "status": null}));
    let on_rollout = vpa("sizer", &unreconciled, "Auto");
    raises_nothing(&[aimed("apps/v1", "Deployment", "elsewhere")]);
    raises_nothing(&[deployment("shop", "web"), unreconciled.clone(), on_rollout.clone()]);
    raises_nothing(&[crds::rollout(), unreconciled, on_rollout]);
}

#[test]
fn a_built_in_kind_works_whatever_its_api_version() {
    raises_nothing(&plus(&app("shop", "web"), [aimed("extensions/v1beta1", "Deployment", "web")]));
}

#[test]
fn a_vpa_below_the_top_is_pointed_at_the_top() {
    let objects = plus(&app("shop", "web"), [aimed("apps/v1", "ReplicaSet", "web-rs")]);
    let found = raises(&objects, "TargetNotTopmost", "error");
    says(&found["message"], "ReplicaSet web-rs is owned by Deployment web");
    raises_nothing(&fixed(&objects, &found));
}

#[test]
fn a_fix_never_makes_an_overlap() {
    let web = app("shop", "web");
    let objects = plus(&web, [aimed("apps/v1", "ReplicaSet", "web-rs"), vpa("right", &web[0], "Auto")]);
    let found = raises(&objects, "TargetNotTopmost", "error");
    says(&found["fix"], "Delete this VPA");
    says(&found["fix"], "VPA right already has it");
    assert_eq!(found["patch"], json!(null));
}

#[test]
fn an_operators_workload_is_the_top_until_its_crd_gains_scale() {
    let on_set = || [aimed("apps/v1", "StatefulSet", "db")];
    raises_nothing(&plus(&database(&json!({})), on_set()));
    let objects = plus(&database(&crds::scale()), on_set());
    raises_nothing(&fixed(&objects, &raises(&objects, "TargetNotTopmost", "error")));
}

#[test]
fn a_target_too_high_names_the_workloads_below_it() {
    let on_database = || [aimed("example.com/v1", "Database", "main")];
    let objects = plus(&database(&json!({})), on_database());
    let found = raises(&objects, "TargetNotScalable", "error");
    says(&found["fix"], "{apiVersion: apps/v1, kind: StatefulSet, name: db}");
    raises_nothing(&fixed(&objects, &found));
    raises_nothing(&plus(&database(&crds::scale()), on_database()));

    let two = plus(&objects, [workload("DaemonSet", "shop", "proxy", "proxy").owned_by(&objects[1])]);
    says(&raises(&two, "TargetNotScalable", "error")["fix"], "also owns DaemonSet proxy");
}

#[test]
fn a_vpa_on_a_pod_is_pointed_at_its_top_controller() {
    let objects = plus(&app("shop", "web"), [aimed("v1", "Pod", "web-pod")]);
    raises_nothing(&fixed(&objects, &raises(&objects, "TargetNotScalable", "error")));
}

#[test]
fn a_scalable_owner_without_replicas_breaks_the_walk() {
    let healthy = plus(&database(&crds::scale()), [aimed("apps/v1", "StatefulSet", "db")]);
    let objects = edited(&healthy, "Database", "main", json!({"spec": {"replicas": null}}));
    let found = raises(&objects, "OwnerWalkFails", "error");
    says(&found["message"], "no number at .spec.replicas");
    says(&found["fix"], "Database main");
    // With the number, the walk goes on and shows what is wrong next.
    raises_nothing(&fixed(&healthy, &raises(&healthy, "TargetNotTopmost", "error")));
}

#[test]
fn a_missing_owner_breaks_the_walk_only_if_it_is_built_in() {
    let objects = plus(&app("shop", "web")[1..], [aimed("apps/v1", "ReplicaSet", "web-rs")]);
    says(&raises(&objects, "OwnerWalkFails", "error")["fix"], "Remove the controller ownerReference to Deployment web");
    raises_nothing(&edited(&objects, "ReplicaSet", "web-rs", json!({"metadata": {"ownerReferences": null}})));
    raises_nothing(&plus(&without(&database(&crds::scale()), "main"), [aimed("apps/v1", "StatefulSet", "db")]));
}

#[test]
fn a_cron_job_needs_a_label_in_its_template() {
    let labels =
        |labels: Value| json!({"spec": {"jobTemplate": {"spec": {"template": {"metadata": {"labels": labels}}}}}});
    let objects = [cron_job("report").with(labels(json!(null))), aimed("batch/v1", "CronJob", "report")];
    says(&raises(&objects, "SelectorUnusable", "error")["fix"], "spec.jobTemplate.spec.template.metadata.labels");
    raises_nothing(&edited(&objects, "CronJob", "report", labels(json!({"job": "report"}))));
}

#[test]
fn a_custom_target_needs_a_selector_that_upstream_can_use() {
    let healthy = plus(&rollout("web"), [crds::rollout(), aimed("argoproj.io/v1alpha1", "Rollout", "web")]);
    for (selector, cause) in
        [(json!(null), "gives no selector"), (json!("app!=db"), "app!=db"), (json!({}), "not a string")]
    {
        let objects = edited(&healthy, "Rollout", "web", json!({"status": {"selector": selector}}));
        let found = raises(&objects, "SelectorUnusable", "error");
        says(&found["message"], cause);
        says(&found["fix"], "labelSelectorPath");
    }
    raises_nothing(&healthy);
}

#[test]
fn only_the_first_reason_that_applies_is_reported() {
    // Each VPA is named after its reason, and the next reason in the order applies to it too.
    let unlabelled = |name: &str| cron_job(name).with(json!({"spec": {"jobTemplate": null}}));
    let middle = deployment("shop", "middle").owned_by(&deployment("shop", "gone"));
    let top = deployment("shop", "top");
    let targets = [
        ("TargetNotScalable", object("example.com/v1", "Database", "shop", "absent")),
        ("TargetMissing", object("apps/v1", "deployment", "shop", "middle")),
        ("OwnerWalkFails", unlabelled("under-middle").owned_by(&middle)),
        ("TargetNotTopmost", unlabelled("under-top").owned_by(&top)),
        ("SelectorUnusable", unlabelled("alone")),
    ];
    let mut objects = vec![database_crd(&json!({})), middle, top];
    objects.extend(targets[2..].iter().map(|(_, target)| target.clone()));
    objects.extend(targets.iter().map(|(reason, target)| vpa(reason, target, "Auto")));
    let found = findings_of(&objects);
    assert_eq!(each(&found, "/reason").len(), 5, "{found:#}");
    assert_eq!(each(&found, "/reason"), each(&found, "/object/name"));
}

#[test]
fn a_crd_without_a_selector_path_makes_a_dead_target_at_zero_too() {
    let idle = edited(&database(&crds::scale()), "Database", "main", json!({"spec": {"replicas": 0}, "status": null}));
    let idle = plus(&without(&idle, "db-0")[1..], [aimed("example.com/v1", "Database", "main")]);
    raises_nothing(&plus(&idle, [database_crd(&crds::scale())]));
    let without_path = database_crd(&crds::scale().with(json!({"scale": {"labelSelectorPath": null}})));
    says(&raises(&plus(&idle, [without_path]), "SelectorUnusable", "error")["message"], "no labelSelectorPath");
}

#[test]
fn a_custom_kind_with_a_built_in_name_cannot_be_a_target() {
    let custom = object("apps.kruise.io/v1alpha1", "DaemonSet", "shop", "edge");
    let crd = crds::custom("apps.kruise.io", "DaemonSet", &["v1alpha1"], &json!({}));
    let objects = [crd, pod("shop", "edge-0", "edge").owned_by(&custom), custom, aimed("apps/v1", "DaemonSet", "edge")];
    says(&raises(&objects, "TargetMissing", "error")["fix"], "VPA takes any DaemonSet for the built-in kind");
}

#[test]
fn an_owner_that_is_a_list_ends_the_walk_without_failing_it() {
    let owned_by = |kind: &str| {
        let set = workload("StatefulSet", "shop", "db", "db").owned_by(&object("apps/v1", kind, "shop", "x"));
        [vpa("sizer", &set, "Recreate"), set]
    };
    raises_nothing(&owned_by("DeploymentList"));
    raises(&owned_by("DeploymentX"), "OwnerWalkFails", "error");
}
