//! Why a pod was evicted or resized, and which edits around it are told.

use super::*;

#[test]
fn an_eviction_by_someone_else_has_no_cause_even_where_vpa_had_one() {
    let mut stage = undersized(2, "Recreate");
    stage.evict("web-0", true);
    stage.evict("web-1", false);
    stage.wait(5);
    let evictions = stage.told("PodEvicted");
    assert_eq!(evictions[0]["cause"]["message"], "it requested memory 128Mi for main, below the lower bound of 400Mi");
    assert_eq!(evictions[1].get("cause"), Some(&Value::Null));
}

#[test]
fn a_resize_has_a_cause_only_where_the_updater_made_it() {
    for (manager, reason) in [("vpa-updater", "BelowLowerBound"), ("kubectl-patch", "")] {
        let mut stage = undersized(2, "InPlaceOrRecreate");
        let fields = json!({"f:spec": {"f:containers": {r#"k:{"name":"main"}"#: {"f:resources": {"f:requests": {"f:cpu": {}, "f:memory": {}}}}}}});
        let managed = json!({"metadata": {"managedFields": [{"manager": manager, "fieldsV1": fields}]}});
        stage.patch("Pod", "web-0", resources(json!({"requests": amounts("600m", "800Mi")})).with(managed));
        assert_eq!(each(&stage.told("PodResized"), "/cause/reason"), [reason], "{manager}");
    }
}

#[test]
fn the_cause_is_the_recommendation_that_the_pass_began_with() {
    let mut stage = undersized(2, "Recreate");
    stage.wait(MINUTE);
    stage.recommend(100, 128);
    stage.wait(1);
    stage.evict("web-0", true);
    assert_eq!(each(&stage.told("PodEvicted"), "/cause/reason"), ["BelowLowerBound"]);
}

fn constraints(stage: &Stage) -> Vec<String> {
    each(&stage.told("ConstraintChanged"), "/object/kind")
}

#[test]
fn edits_that_leave_the_pods_alone_are_not_told() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&budget("other", json!({"maxUnavailable": 1, "selector": {"matchLabels": {"app": "api"}}}), json!({})));
    stage.apply(&limit_range(json!({"min": {"cpu": "1m"}})));
    stage.apply(&quota(json!({"requests.cpu": "100"})));
    stage.apply(&webhook("kube-system", leaving_out("shop")));
    assert_eq!(constraints(&stage), [""; 0]);
}

#[test]
fn edits_that_bear_on_the_pods_are_told() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&budget("guard", json!({"maxUnavailable": 1}), json!({})));
    stage.apply(&limit_range(json!({"min": {"cpu": "700m"}})));
    stage.apply(&quota(json!({"requests.cpu": "1"})));
    stage.apply(&webhook("kube-system", json!({})));
    stage.apply(&webhook("kube-system", leaving_out("shop")));
    let configuration = "MutatingWebhookConfiguration";
    assert_eq!(
        constraints(&stage),
        ["PodDisruptionBudget", "LimitRange", "ResourceQuota", configuration, configuration]
    );
    assert_eq!(stage.told("ConstraintChanged")[4]["message"], "edited, and no longer covers these pods");
}

#[test]
fn a_limit_range_that_binds_only_later_is_told() {
    let mut stage = undersized(2, "Recreate");
    stage.patch("Deployment", "web", template(json!({"limits": amounts("100m", "128Mi")})));
    stage.apply(&limit_range(json!({"max": {"memory": "1Gi"}})));
    assert_eq!(constraints(&stage), [""; 0]);
    stage.recommend(600, 2_000);
    assert_eq!(constraints(&stage), ["LimitRange"]);
}

#[test]
fn a_constraints_edit_names_its_user() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&limit_range(json!({"min": {"cpu": "700m"}})));
    let entry =
        crate::support::objects::audit_entry("create", &stage.object("LimitRange", "caps"), "alice", &stage.now());
    stage.audit(&entry.to_string()).unwrap();
    stage.wait(MINUTE);
    stage.log_identities().unwrap();
    assert_eq!(each(&stage.told("ConstraintChanged"), "/user/name"), ["alice"]);
}

#[test]
fn a_fold_does_not_reach_over_what_caused_its_later_items() {
    let mut stage = undersized(6, "Recreate");
    (0..3).for_each(|number| stage.evict(&format!("web-{number}"), true));
    stage.recommend(900, 1_200);
    (3..6).for_each(|number| stage.evict(&format!("web-{number}"), true));
    let shown = stage.run("timeline web -n shop");
    let last = Vec::from_iter(shown.lines().rev().take(3));
    assert!(
        last[2].contains("evicted 3 times")
            && last[1].contains("target for main")
            && last[0].contains("evicted 3 times"),
        "{shown}"
    );
}

#[test]
fn a_timeline_starts_from_a_deleted_pods_name_and_ends_soon_after_it() {
    let mut stage = undersized(2, "Recreate");
    stage.evict("web-0", true);
    stage.wait(HOUR);
    stage.evict("web-1", true);
    let shown = stage.run("timeline pod/web-0 -n shop");
    assert!(shown.contains("evicted by VPA: it requested memory 128Mi") && !shown.contains("web-1"), "{shown}");
}

#[test]
fn a_fold_of_oom_kills_does_not_reach_over_the_admission_of_their_pod() {
    let mut stage = undersized(0, "Recreate");
    for pod in ["first", "second"] {
        stage.start(pod, admitted("600m", "800Mi"));
        for restarts in 1..=3 {
            stage.wait(10);
            stage.patch("Pod", pod, oom_killed(restarts, &stage.now()));
        }
    }
    assert_eq!(stage.run("timeline web -n shop").matches("OOM-killed 3 times").count(), 2);
}
