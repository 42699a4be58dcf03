//! `RecommendationCapped`.

use super::*;

const REASON: &str = "RecommendationCapped";

/// The recommender wants 600m and 800Mi.
fn capped(max_allowed: Value) -> Stage {
    let (mut stage, wanted) = (Stage::web(2, "Initial"), amounts("600m", "800Mi"));
    let target = wanted.clone().with(max_allowed.clone());
    stage.edit(
        policy(json!({"maxAllowed": max_allowed}))
            .with(recommending(json!({"target": target, "uncappedTarget": wanted}))),
    );
    stage
}

fn template(requirements: Value) -> Value {
    json!({"spec": {"template": resources(requirements)}})
}

fn resize(stage: &mut Stage, limit: &str) {
    stage.wait(MINUTE);
    stage.patch("Pod", "web-0", resources(json!({"requests": {"memory": limit}, "limits": {"memory": limit}})));
}

fn killed_at(stage: &mut Stage, limit: &str) {
    resize(stage, limit);
    stage.wait(MINUTE);
    stage.patch("Pod", "web-0", oom_killed(1, &stage.now()));
}

#[test]
fn a_cap_on_cpu_is_no_more_than_info_even_beside_an_oom_kill() {
    let mut stage = capped(json!({"cpu": "50m"}));
    killed_at(&mut stage, "800Mi");
    says(&stage.raises(REASON, "info")["message"], "maxAllowed holds cpu at 50m where the recommender wants 600m");
}

#[test]
fn memory_is_a_warning_under_half() {
    capped(json!({"memory": "400Mi"})).raises(REASON, "info");
    capped(json!({"memory": "399Mi"})).raises(REASON, "warning");
}

#[test]
fn an_oom_kill_at_the_cap_is_an_error_for_a_week() {
    let mut stage = capped(json!({"memory": "500Mi"}));
    killed_at(&mut stage, "500Mi");
    says(&stage.raises(REASON, "error")["message"], "OOM-killed at that size, in web-0");
    stage.wait(7 * 24 * HOUR);
    stage.raises(REASON, "info");
}

#[test]
fn an_oom_kill_below_the_cap_is_not_its_doing() {
    let mut stage = capped(json!({"memory": "500Mi"}));
    killed_at(&mut stage, "128Mi");
    stage.raises(REASON, "info");
}

#[test]
fn an_oom_kill_that_a_resize_in_place_has_cured_is_not_its_doing() {
    let mut stage = capped(json!({"memory": "500Mi"}));
    killed_at(&mut stage, "128Mi");
    resize(&mut stage, "500Mi");
    stage.raises(REASON, "info");
}

#[test]
fn an_oom_kill_below_the_next_pods_limit_is_not_its_doing() {
    let mut stage = capped(json!({"memory": "500Mi"}));
    stage.patch("Deployment", "web", template(json!({"requests": {"memory": "125Mi"}, "limits": {"memory": "500Mi"}})));
    killed_at(&mut stage, "500Mi");
    stage.raises(REASON, "info");
}

#[test]
fn a_cap_below_the_least_that_upstream_recommends_is_no_more_than_info() {
    let (mut stage, least) = (Stage::web(2, "Initial"), amounts("25m", "262144k"));
    stage.edit(recommending(json!({"lowerBound": least, "target": least, "uncappedTarget": least})));
    assert_eq!(proposing(&stage, policy(json!({"maxAllowed": {"memory": "100Mi"}}))), ["info"]);
}

#[test]
fn the_fix_names_the_policy_that_holds_the_cap() {
    let mut stage = capped(json!({}));
    stage.edit(policy(json!({"containerName": "*", "maxAllowed": {"cpu": "50m"}})));
    says(&stage.raises(REASON, "info")["fix"], r#"maxAllowed.cpu in the policy for "*""#);
}

#[test]
fn raising_the_cap_clears_it_before_the_recommender_has_noticed() {
    let mut stage = capped(json!({"memory": "200Mi"}));
    stage.edit(policy(json!({"maxAllowed": {"memory": "1Gi"}})));
    stage.raises_nothing();
}

#[test]
fn a_vpa_that_is_off_holds_nothing_down() {
    let mut stage = capped(json!({"memory": "200Mi"}));
    stage.edit(mode("Off"));
    stage.raises_nothing();
}

#[test]
fn a_limit_caps_only_under_requests_only() {
    let mut stage = capped(json!({}));
    stage.patch("Deployment", "web", template(json!({"limits": {"memory": "300Mi"}})));
    stage.raises_nothing();
    stage.edit(policy(json!({"controlledValues": "RequestsOnly"})));
    says(&stage.raises(REASON, "warning")["message"], "limit, under RequestsOnly, holds memory at 300Mi");
}

#[test]
fn a_limit_range_caps_the_request_in_proportion_to_the_limit() {
    let mut stage = capped(json!({}));
    stage.apply(&limit_range(json!({"max": {"memory": "1Gi"}})));
    stage.patch("Deployment", "web", template(json!({"requests": {"memory": "128Mi"}, "limits": {"memory": "512Mi"}})));
    says(&stage.raises(REASON, "warning")["message"], "LimitRange caps holds memory at 256Mi");
    stage.patch("Deployment", "web", template(json!({"requests": {"memory": "128Mi"}, "limits": {"memory": "128Mi"}})));
    stage.raises_nothing();
}

#[test]
fn a_limit_range_on_whole_pods_caps_too() {
    let mut stage = capped(json!({}));
    stage.apply(&limit_range(json!({"type": "Pod", "max": {"memory": "300Mi"}})));
    stage.patch("Deployment", "web", template(json!({"requests": {"memory": "128Mi"}, "limits": {"memory": "128Mi"}})));
    says(&stage.raises(REASON, "warning")["message"], "LimitRange caps holds memory at 300Mi");
}

/// The severities that a proposal adds.
fn proposing(stage: &Stage, patch: Value) -> Vec<String> {
    each(&stage.proposing(patch)["added"], "/severity")
}

#[test]
fn proposing_to_cap_memory_below_the_lower_bound_is_an_error() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(600, 800);
    assert_eq!(proposing(&stage, policy(json!({"maxAllowed": {"memory": "390Mi"}}))), ["error"]);
    assert_eq!(proposing(&stage, policy(json!({"maxAllowed": {"memory": "410Mi"}}))), ["info"]);
    assert_eq!(proposing(&stage, policy(json!({"maxAllowed": {"cpu": "10m"}}))), ["info"]);
}

#[test]
fn a_cap_that_is_there_already_fails_no_proposal() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(600, 800);
    stage.edit(policy(json!({"maxAllowed": {"memory": "200Mi"}})));
    assert_eq!(proposing(&stage, mode("Recreate")), [""; 0]);
    assert_eq!(proposing(&stage, policy(json!({"maxAllowed": {"memory": "300Mi"}}))), [""; 0]);
}
