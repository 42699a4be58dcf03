//! `ReplacementFailed`.

use super::*;

const REASON: &str = "ReplacementFailed";

/// A workload whose pods `web-rs-a` and `web-rs-b` are below the bounds.
fn undersized() -> Stage {
    let mut stage = Stage::web(0, "Recreate");
    [("Deployment", "web"), ("ReplicaSet", "web-rs")]
        .into_iter()
        .for_each(|(kind, name)| stage.patch(kind, name, json!({"spec": {"replicas": 2}})));
    ["web-rs-a", "web-rs-b"].into_iter().for_each(|pod| stage.start(pod, admitted("100m", "128Mi")));
    stage.wait(2 * MINUTE);
    stage.recommend(600, 800);
    stage
}

fn refused(by_vpa: bool) -> Stage {
    let mut stage = undersized();
    stage.evict("web-rs-a", by_vpa);
    let failure =
        json!({"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": "denied by a policy"});
    stage.patch("Deployment", "web", conditions(json!([failure])));
    stage.raises_nothing();
    stage.wait(MINUTE);
    stage
}

#[test]
fn a_replacement_that_is_refused_for_a_minute_is_an_error() {
    says(&refused(true).raises(REASON, "error")["message"], "lacks 1 pod since VPA's eviction: new ones are refused");
}

#[test]
fn an_event_that_arrives_after_its_pod_is_gone_counts() {
    let mut stage = undersized();
    let event = eviction_event(&stage.object("Pod", "web-rs-a"));
    stage.remove("Pod", "web-rs-a");
    stage.apply(&event);
    stage.wait(3 * MINUTE);
    stage.raises(REASON, "error");
}

#[test]
fn it_outlasts_its_patch_and_a_day_and_closes_when_the_pod_is_back() {
    let mut stage = refused(true);
    stage.fix(&stage.raises(REASON, "error"));
    stage.wait(24 * HOUR);
    stage.raises(REASON, "error");
    stage.start("web-rs-c", admitted("600m", "800Mi"));
    stage.raises_nothing();
}

#[test]
fn a_drain_is_innocent() {
    refused(false).raises_nothing();
}

#[test]
fn a_scale_up_that_is_refused_after_a_good_replacement_is_innocent() {
    let mut stage = undersized();
    stage.evict("web-rs-a", true);
    stage.start("web-rs-c", admitted("600m", "800Mi"));
    stage.patch("Deployment", "web", json!({"spec": {"replicas": 3}}));
    stage.wait(5 * MINUTE);
    stage.raises_nothing();
}

fn replaced_by(patch: Value) -> Stage {
    let mut stage = undersized();
    stage.evict("web-rs-a", true);
    stage.start("web-rs-c", admitted("600m", "800Mi").with(patch));
    stage
}

#[test]
fn a_replacement_gets_five_minutes_to_find_a_node() {
    let mut stage = replaced_by(unschedulable());
    stage.wait(5 * MINUTE - 1);
    stage.raises_nothing();
    stage.wait(1);
    let finding = stage.raises(REASON, "error");
    says(&finding["message"], "finds no node: web-rs-c. VPA has raised it from cpu 100m");
    says(&finding["fix"], "Then delete the Pending pods");
}

fn crashing() -> Value {
    let status = json!({"name": "main", "restartCount": 3, "state": {"waiting": {"reason": "CrashLoopBackOff"}}});
    json!({"status": {"containerStatuses": [status]}})
}

#[test]
fn a_replacement_that_crashes_is_an_error() {
    says(&replaced_by(crashing()).raises(REASON, "error")["message"], "is in a crash loop: web-rs-c");
}

#[test]
fn a_workload_that_was_crashing_before_is_innocent() {
    let mut stage = undersized();
    stage.patch("Pod", "web-rs-a", crashing());
    stage.wait(2 * MINUTE);
    stage.evict("web-rs-a", true);
    stage.start("web-rs-c", admitted("600m", "800Mi").with(crashing()));
    stage.raises_nothing();
}

#[test]
fn it_is_foreseen_where_not_even_the_templates_pod_would_be_let_in() {
    let mut stage = undersized();
    stage.apply(&quota(json!({"requests.cpu": "150m"})));
    let finding = stage.raises(REASON, "warning");
    says(&finding["message"], "is assumed to run with --min-replicas=2");
    stage.fix(&finding);
    stage.raises_nothing();
}

#[test]
fn a_drain_that_takes_a_good_replacement_is_innocent() {
    let mut stage = replaced_by(json!({}));
    stage.edit(mode("Initial"));
    stage.wait(HOUR);
    stage.evict("web-rs-c", false);
    stage.wait(5 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn a_rollout_that_fails_just_after_a_good_replacement_is_innocent() {
    let mut stage = replaced_by(json!({}));
    stage.edit(mode("Initial"));
    stage.wait(MINUTE);
    stage.start("web-rs-surge", admitted("600m", "800Mi").with(json!({"status": {"phase": "Pending"}})));
    stage.wait(15 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn a_replacement_that_never_becomes_ready_is_an_error_until_it_does() {
    let mut stage = replaced_by(conditions(json!([{"type": "Ready", "status": "False"}])));
    stage.edit(mode("Initial"));
    stage.wait(10 * MINUTE);
    says(&stage.raises(REASON, "error")["message"], "does not become ready: web-rs-c");
    stage.patch("Pod", "web-rs-c", conditions(json!([])));
    stage.raises_nothing();
}
