//! `UpdateBlocked` and `EvictsAllAtOnce`.

use super::*;
use crate::support::objects::{app, pod, vpa, workload};

/// A workload whose pods are below the bounds.
fn undersized(replicas: usize, mode: &str) -> Stage {
    let mut stage = Stage::web(replicas, mode);
    stage.recommend(600, 800);
    stage
}

fn exhausted(stage: &Stage, spec: Value) -> Value {
    let condition = json!({"type": "DisruptionAllowed", "status": "False", "lastTransitionTime": stage.now()});
    budget("guard", spec, json!({"disruptionsAllowed": 0, "conditions": [condition]}))
}

#[test]
fn an_assumed_minimum_of_replicas_is_reported_once_the_pod_has_outlasted_three_passes() {
    let mut stage = undersized(1, "Recreate");
    stage.wait(3 * MINUTE - 1);
    stage.raises_nothing();
    stage.wait(1);
    let finding = stage.raises("UpdateBlocked", "warning");
    says(&finding["message"], "memory 128Mi for main, below the lower bound of 400Mi");
    says(&finding["message"], "has 1 live pod, and the updater's --min-replicas is assumed to be 2");
}

#[test]
fn too_few_replicas_get_a_patch_unless_that_would_expose_an_only_pod() {
    for (replicas, mode, is_patched) in [(2, "Recreate", true), (1, "InPlace", true), (1, "InPlaceOrRecreate", false)] {
        let mut stage = Stage::empty(&["--updater-min-replicas", "3"]).with_web(replicas, mode);
        stage.recommend(600, 800);
        let finding = stage.raises("UpdateBlocked", "warning");
        if is_patched {
            stage.fix(&finding);
            stage.raises_nothing();
        } else {
            assert_eq!(finding["patch"], Value::Null);
            says(&finding["fix"], "take down the only pod");
        }
    }
}

#[test]
fn a_pod_that_never_starts_holds_the_updater_up_until_it_is_mended() {
    let mut stage = undersized(2, "Recreate");
    stage.patch("Pod", "web-0", admitted("600m", "800Mi").with(json!({"status": {"phase": "Pending"}})));
    stage.raises_nothing();
    stage.wait(10 * MINUTE);
    says(&stage.raises("UpdateBlocked", "warning")["fix"], "the pods that do not run");
    stage.patch("Pod", "web-0", json!({"status": {"phase": "Running"}}));
    stage.raises_nothing();
}

#[test]
fn the_updaters_own_minimum_is_a_flag() {
    for (replicas, minimum, expected) in [(1, "1", &[][..]), (2, "3", &["UpdateBlocked"][..])] {
        let mut stage = Stage::empty(&["--updater-min-replicas", minimum]).with_web(replicas, "Recreate");
        stage.recommend(600, 800);
        assert_eq!(stage.reasons(), expected);
    }
}

#[test]
fn a_missing_bound_is_no_bound() {
    let mut stage = Stage::web(1, "Recreate");
    stage.edit(recommending(json!({"target": amounts("90m", "128Mi")})));
    stage.raises_nothing();
}

#[test]
fn a_single_replica_of_the_right_size_is_innocent() {
    let mut stage = Stage::web(1, "Recreate");
    stage.recommend(150, 200);
    stage.raises_nothing();
}

#[test]
fn modes_that_never_update_are_not_blocked() {
    ["Off", "Initial"].into_iter().for_each(|mode| undersized(1, mode).raises_nothing());
}

#[test]
fn a_direction_that_its_owner_has_ruled_out_is_not_blocked() {
    let mut stage = undersized(1, "Recreate");
    let only = |change| json!({"spec": {"updatePolicy": {"evictionRequirements": [{"resources": ["cpu"], "changeRequirement": change}]}}});
    stage.edit(only("TargetLowerThanRequests"));
    stage.raises_nothing();
    stage.edit(only("TargetHigherThanRequests"));
    stage.wait(3 * MINUTE);
    stage.raises("UpdateBlocked", "warning");
}

#[test]
fn a_drain_that_leaves_one_of_two_is_innocent() {
    let mut stage = undersized(2, "Recreate");
    stage.evict("web-0", false);
    stage.raises_nothing();
}

#[test]
fn a_rolling_update_is_innocent() {
    let mut stage = undersized(1, "Recreate");
    let next = workload("ReplicaSet", "shop", "web-next", "web").owned_by(&app("shop", "web")[0]);
    stage.apply(&next);
    stage.start("next", admitted("600m", "800Mi").owned_by(&next));
    stage.raises_nothing();
}

#[test]
fn a_budget_that_can_never_allow_a_disruption_blocks_at_once() {
    for spec in [json!({"minAvailable": 2}), json!({"minAvailable": "51%"}), json!({"maxUnavailable": 0})] {
        let mut stage = undersized(2, "Recreate");
        stage.apply(&exhausted(&stage, spec));
        says(&stage.raises("UpdateBlocked", "warning")["message"], "PodDisruptionBudget guard allows no disruption");
        stage.remove("PodDisruptionBudget", "guard");
        stage.apply(&budget("guard", json!({"maxUnavailable": 1}), json!({"disruptionsAllowed": 1})));
        stage.raises_nothing();
    }
}

#[test]
fn a_budget_that_is_used_up_blocks_only_after_ten_minutes() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&exhausted(&stage, json!({"maxUnavailable": 1})));
    stage.wait(10 * MINUTE - 1);
    stage.raises_nothing();
    stage.wait(1);
    says(&stage.raises("UpdateBlocked", "warning")["fix"], "unready pods");
}

#[test]
fn a_budget_over_other_pods_or_beside_resizes_in_place_is_innocent() {
    for (mode, app) in [("Recreate", "api"), ("InPlaceOrRecreate", "web")] {
        let mut stage = undersized(2, mode);
        stage.apply(&exhausted(&stage, json!({"maxUnavailable": 0, "selector": {"matchLabels": {"app": app}}})));
        stage.raises_nothing();
    }
}

#[test]
fn two_budgets_over_one_pod_block() {
    let mut stage = undersized(2, "Recreate");
    ["a", "b"]
        .into_iter()
        .for_each(|name| stage.apply(&budget(name, json!({"maxUnavailable": 1}), json!({"disruptionsAllowed": 1}))));
    says(&stage.raises("UpdateBlocked", "warning")["message"], "several PodDisruptionBudgets: a, b");
}

#[test]
fn with_two_causes_both_are_named_and_there_is_no_patch() {
    let mut stage = undersized(1, "Recreate");
    stage.apply(&exhausted(&stage, json!({"minAvailable": 1})));
    let finding = stage.raises("UpdateBlocked", "warning");
    says(&finding["message"], "to be 2; and PodDisruptionBudget guard");
    assert_eq!(finding["patch"], Value::Null);
}

#[test]
fn budgets_that_are_out_of_sight_are_unknown_only_where_they_matter() {
    let mut stage = Stage::web(2, "Recreate");
    stage.forbid("PodDisruptionBudget").unwrap();
    stage.recommend(100, 128);
    stage.save("web", 48 * HOUR);
    assert_eq!(stage.unknown(), "null");
    stage.recommend(600, 800);
    says(&stage.unknown(), "cannot see PodDisruptionBudget");
}

#[test]
fn an_infeasible_resize_blocks_only_where_nothing_evicts() {
    let mut stage = undersized(2, "InPlace");
    let in_force = json!([{"name": "main", "resources": {"requests": amounts("100m", "128Mi")}}]);
    let refused = conditions(json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]));
    let asked = resources(json!({"requests": amounts("600m", "800Mi")}));
    stage.patch("Pod", "web-0", asked.with(refused).with(json!({"status": {"containerStatuses": in_force}})));
    says(
        &stage.raises("UpdateBlocked", "warning")["message"],
        "memory 128Mi for main, below the lower bound of 400Mi, and the updater cannot act: its node finds the resize infeasible",
    );
    stage.edit(mode("InPlaceOrRecreate"));
    stage.raises_nothing();
}

/// A Rollout with this many pods, which are its own or its ReplicaSet's.
fn custom(pods: usize, is_direct: bool, mode: &str) -> Stage {
    let mut stage = Stage::empty(&[]);
    stage.define_rollouts("example.test");
    let rollout = object("example.test/v1", "Rollout", "shop", "web")
        .with(json!({"spec": {"replicas": pods}, "status": {"selector": "app=web"}}));
    let set = workload("ReplicaSet", "shop", "web-rs", "web").owned_by(&rollout);
    let owner = if is_direct { &rollout } else { &set };
    let pods = (0..pods).map(|number| pod("shop", &format!("web-{number}"), "web").owned_by(owner));
    pods.chain([vpa("web", &rollout, mode), rollout.clone(), set.clone()]).for_each(|it| stage.apply(&it));
    stage
}

#[test]
fn a_custom_controller_that_owns_its_pods_is_at_risk_until_the_patch() {
    let mut stage = custom(4, true, "Recreate");
    stage.fix(&stage.raises("EvictsAllAtOnce", "warning"));
    stage.raises_nothing();
}

#[test]
fn a_budget_over_its_pods_holds_the_updater_back() {
    let mut stage = custom(4, true, "Recreate");
    stage.apply(&budget("guard", json!({"maxUnavailable": 1}), json!({"disruptionsAllowed": 1})));
    stage.raises_nothing();
}

#[test]
fn a_replica_set_between_or_a_single_pod_or_no_evicting_is_innocent() {
    [custom(4, false, "Recreate"), custom(1, true, "Recreate"), custom(4, true, "InPlace")]
        .iter()
        .for_each(Stage::raises_nothing);
}

#[test]
fn a_single_replica_at_what_a_limit_range_rounds_down_to_is_innocent() {
    let mut stage = Stage::web(1, "Recreate");
    stage.apply(&limit_range(json!({"max": {"cpu": "500m"}})));
    let size = json!({"requests": amounts("166m", "128Mi"), "limits": {"cpu": "498m"}});
    stage.patch("Pod", "web-0", resources(size));
    stage.recommend(600, 128);
    stage.raises("RecommendationCapped", "info");
}
