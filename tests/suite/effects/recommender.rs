//! `NoRecommendation`.

use super::*;
use crate::findings::raises_nothing;
use crate::support::objects::{app, vpa};

fn waited(patch: Value) -> Stage {
    let mut stage = Stage::web(2, "Recreate");
    stage.edit(patch);
    stage.wait(10 * MINUTE);
    stage
}

#[test]
fn it_opens_after_ten_minutes_with_nothing_else_happening() {
    let mut stage = Stage::web(2, "Recreate");
    stage.wait(10 * MINUTE - 6);
    stage.raises_nothing();
    stage.wait(1);
    let finding = stage.raises("NoRecommendation", "warning");
    says(&finding["message"], "\"default\", has never reported");
    assert_eq!(finding["since"], stage.now());
}

#[test]
fn it_names_the_recommender_and_quotes_its_condition() {
    let condition = json!({"type": "ConfigUnsupported", "status": "True", "message": "Cannot read targetRef"});
    let stage = waited(json!({"spec": {"recommenders": [{"name": "frugal"}]}}).with(conditions(json!([condition]))));
    says(
        &stage.raises("NoRecommendation", "warning")["message"],
        r#""frugal", says ConfigUnsupported=True: "Cannot read targetRef""#,
    );
}

#[test]
fn a_recommendation_clears_it() {
    let mut stage = waited(json!({}));
    stage.recommend(100, 128);
    stage.raises_nothing();
}

#[test]
fn a_missing_target_explains_it() {
    assert_eq!(waited(json!({"spec": {"targetRef": {"name": "gone"}}})).reasons(), ["TargetMissing"]);
}

#[test]
fn none_is_due_for_containers_that_are_off() {
    assert_eq!(waited(policy(json!({"mode": "Off"}))).reasons(), ["PolicyIgnored"]);
}

#[test]
fn the_ten_minutes_begin_with_the_first_running_pod() {
    let mut stage = Stage::web(0, "Off");
    stage.wait(HOUR);
    stage.start("first", json!({}));
    stage.wait(9 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn the_time_that_a_pod_waited_for_a_node_does_not_count() {
    let mut stage = Stage::web(0, "Off");
    stage.start("first", json!({"status": {"phase": "Pending"}}));
    stage.wait(HOUR);
    stage.patch("Pod", "first", json!({"status": {"phase": "Running"}}));
    stage.wait(9 * MINUTE);
    stage.raises_nothing();
    stage.wait(MINUTE);
    stage.raises("NoRecommendation", "warning");
}

#[test]
fn a_proposal_to_move_a_vpa_has_had_no_time_yet() {
    let mut stage = Stage::web(2, "Off");
    let old = vpa("old", &app("shop", "gone")[0], "Off");
    stage.apply(&old);
    stage.wait(HOUR);
    let moved = old.with(json!({"spec": {"targetRef": {"name": "web"}}}));
    let (_, answer) = stage.request("/v1/check", Some(&moved.to_string())).unwrap();
    let added = each(&serde_json::from_slice::<Value>(&answer).unwrap()["added"], "/reason");
    assert!(added.iter().all(|reason| reason == "SharedTarget") && !added.is_empty(), "{added:?}");
}

#[test]
fn manifests_without_times_are_innocent() {
    let [web, set, pod] = app("shop", "web");
    raises_nothing(&[vpa("web", &web, "Recreate"), web, set, pod.with(json!({"status": {"phase": "Running"}}))]);
}

fn blind(replicas: usize) -> Stage {
    let mut stage = Stage::web(replicas, "Off");
    stage.recommend(100, 128);
    stage.edit(conditions(json!([{"type": "NoPodsMatched", "status": "True", "lastTransitionTime": stage.now()}])));
    stage.wait(89);
    stage.raises_nothing();
    stage.wait(1);
    stage
}

#[test]
fn a_recommender_that_sees_no_pods_while_some_run_leaves_a_stale_recommendation() {
    says(&blind(2).raises("RecommendationStale", "warning")["message"], "says NoPodsMatched");
}

#[test]
fn a_restarted_recommender_that_sees_them_clears_that() {
    let mut stage = blind(2);
    stage.edit(conditions(json!([])));
    stage.raises_nothing();
}

#[test]
fn a_workload_that_has_just_come_back_from_zero_is_innocent() {
    let mut stage = blind(0);
    stage.start("first", json!({}));
    stage.wait(MINUTE);
    stage.raises_nothing();
}
