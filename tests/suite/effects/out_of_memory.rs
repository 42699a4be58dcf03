//! `OutOfMemory` and `LimitLowered`.

use super::*;

const REASON: &str = "OutOfMemory";

fn limited(cpu: &str, memory: &str) -> Value {
    resources(json!({"requests": amounts(cpu, memory), "limits": amounts(cpu, memory)}))
}

fn sized(stage: &mut Stage, name: &str, memory: &str) {
    stage.start(name, admitted("200m", memory).with(limited("200m", memory)));
}

/// The workload's template has limits of one core and 1Gi. VPA has given the pods `a` and `b` 200m and 400Mi.
fn lowered(mode: &str) -> Stage {
    let mut stage = Stage::web(0, mode);
    stage.patch("Deployment", "web", json!({"spec": {"replicas": 2, "template": limited("1", "1Gi")}}));
    stage.patch("ReplicaSet", "web-rs", json!({"spec": {"replicas": 2, "template": limited("1", "1Gi")}}));
    stage.recommend(200, 400);
    ["a", "b"].into_iter().for_each(|name| sized(&mut stage, name, "400Mi"));
    stage
}

/// OOM-kills a pod's container after a run of so many seconds, and leaves the container running again.
fn kill(stage: &mut Stage, pod: &str, seconds: u64) {
    let (started, status) = (stage.now(), stage.object("Pod", pod)["status"]["containerStatuses"][0].clone());
    stage.wait(seconds);
    let mut killed = oom_killed(status["restartCount"].as_u64().unwrap_or(0) + 1, &stage.now());
    killed["status"]["containerStatuses"][0]["lastState"]["terminated"]["startedAt"] = started.into();
    stage.patch("Pod", pod, killed);
}

fn starving(mode: &str) -> Stage {
    let mut stage = lowered(mode);
    (0..3).for_each(|_| kill(&mut stage, "a", 20));
    stage
}

#[test]
fn the_third_kill_in_a_row_names_the_limit_that_vpa_lowered() {
    let finding = starving("Recreate").raises(REASON, "error");
    says(&finding["message"], "main keeps being OOM-killed, in a. VPA lowered its memory limit from 1Gi to 400Mi.");
    assert_eq!(finding["harming"], true);
}

#[test]
fn it_outlasts_its_patch_until_larger_pods_have_run_for_a_while() {
    let mut stage = starving("Recreate");
    stage.fix(&stage.raises(REASON, "error"));
    says(&stage.raises(REASON, "error")["message"], "A new pod would get 1Gi, and the updater is due");
    for (old, new) in [("a", "c"), ("b", "d")] {
        stage.evict(old, true);
        sized(&mut stage, new, "1Gi");
    }
    stage.raises(REASON, "error");
    stage.wait(MINUTE);
    stage.raises_nothing();
}

#[test]
fn it_outlasts_turning_the_vpa_off() {
    let mut stage = starving("Recreate");
    stage.edit(mode("Off"));
    says(&stage.raises(REASON, "error")["fix"], "Delete the pods");
}

#[test]
fn it_closes_once_the_container_has_gone_a_quarter_of_an_hour_without_a_kill() {
    let mut stage = starving("Initial");
    stage.wait(15 * MINUTE - 1);
    stage.raises(REASON, "error");
    stage.wait(1);
    stage.raises_nothing();
}

#[test]
fn one_kill_in_each_pod_that_vpa_then_cures_is_innocent() {
    let mut stage = lowered("Recreate");
    sized(&mut stage, "c", "400Mi");
    ["a", "b", "c"].into_iter().for_each(|pod| kill(&mut stage, pod, 20));
    stage.recommend(200, 900);
    for pod in ["a", "b", "c"] {
        stage.evict(pod, true);
        sized(&mut stage, &format!("new-{pod}"), "900Mi");
    }
    assert_eq!(stage.told("FindingOpened"), json!([]));
}

#[test]
fn one_kill_after_restarts_of_long_ago_is_innocent() {
    let mut stage = lowered("Initial");
    stage.patch("Pod", "a", json!({"status": {"containerStatuses": [{"name": "main", "restartCount": 7}]}}));
    stage.wait(30 * 24 * HOUR);
    kill(&mut stage, "a", 5 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn kills_count_across_the_pods_that_replace_each_other() {
    let mut stage = lowered("Recreate");
    for (old, new, memory) in [("a", "c", "480Mi"), ("c", "d", "570Mi")] {
        kill(&mut stage, old, 30);
        stage.evict(old, true);
        sized(&mut stage, new, memory);
    }
    stage.raises_nothing();
    kill(&mut stage, "d", 30);
    stage.raises(REASON, "error");
}

#[test]
fn kills_that_are_hours_apart_hold_it_open_and_are_acute_only_at_first() {
    let mut stage = lowered("Initial");
    (0..3).for_each(|_| kill(&mut stage, "a", 2 * HOUR));
    stage.wait(3 * HOUR);
    assert_eq!(stage.raises(REASON, "error")["harming"], Value::Null);
}

#[test]
fn memory_that_vpa_leaves_alone_is_not_its_doing() {
    for patch in [mode("Off"), policy(json!({"controlledResources": ["cpu"]}))] {
        let mut stage = Stage::web(2, "Initial");
        stage.edit(patch);
        (0..3).for_each(|_| kill(&mut stage, "web-0", 20));
        stage.raises_nothing();
    }
}

#[test]
fn a_sidecar_that_vpa_never_saw_is_not_its_doing() {
    let mut stage = lowered("Recreate");
    stage.patch(
        "Pod",
        "a",
        json!({"metadata": {"annotations": {"vpaObservedContainers": "other"}}}).with(limited("1", "1Gi")),
    );
    (0..3).for_each(|_| kill(&mut stage, "a", 20));
    stage.raises_nothing();
}

#[test]
fn it_is_reported_in_a_namespace_that_only_the_updater_ignores() {
    let mut stage = starving("Recreate");
    stage.apply(&crate::plans::component("kube-system", "updater", &["--vpa-object-namespace=other"]));
    assert_eq!(stage.reasons(), [REASON, "PolicyIgnored"]);
}

#[test]
fn a_cap_that_kills_is_one_finding_which_is_the_caps() {
    let mut stage = starving("Recreate");
    stage.edit(policy(json!({"maxAllowed": {"memory": "400Mi"}})));
    stage.recommend(200, 700);
    assert_eq!(stage.raises("RecommendationCapped", "error")["harming"], true);
}

#[test]
fn a_cap_of_the_recommenders_own_is_named() {
    let mut stage = starving("Recreate");
    stage.edit(recommending(json!({"target": amounts("200m", "400Mi"), "uncappedTarget": amounts("200m", "700Mi")})));
    says(&stage.raises(REASON, "error")["fix"], "--container-recommendation-max-allowed-memory");
}

#[test]
fn a_recommender_that_is_down_is_named() {
    let mut stage = starving("Recreate");
    stage.apply(&crate::plans::component("kube-system", "recommender", &[]).with(json!({"status": null})));
    says(&stage.finding(REASON, "error")["message"], "while VPA's recommender has no ready replica");
}

#[test]
fn a_cron_jobs_runs_that_fail_for_memory_hold_until_one_succeeds() {
    let (mut stage, job) = (Stage::empty(&[]), crate::support::objects::job("shop", "web"));
    stage.apply(&job);
    stage.apply(&crate::support::objects::vpa("web", &job, "Initial"));
    stage.recommend(200, 400);
    let run = |stage: &mut Stage, name: &str, status: Value| {
        stage.wait(MINUTE);
        stage.start(name, admitted("200m", "400Mi").owned_by(&job).with(status));
    };
    for name in ["first", "second"] {
        stage.raises_nothing();
        let failed = oom_killed(0, &stage.now()).with(json!({"status": {"phase": "Failed"}}));
        run(&mut stage, name, failed);
    }
    stage.raises(REASON, "error");
    run(&mut stage, "third", json!({"status": {"phase": "Succeeded"}}));
    stage.raises_nothing();
}

fn crashing(is_waiting: bool) -> Value {
    let state = if is_waiting { json!({"waiting": {"reason": "CrashLoopBackOff"}}) } else { json!({"running": {}}) };
    json!({"status": {"containerStatuses": [{"name": "main", "restartCount": 4, "state": state}]}})
}

#[test]
fn a_crash_loop_under_a_lowered_cpu_limit_is_a_warning_also_between_its_crashes() {
    let mut stage = lowered("Recreate");
    for is_waiting in [true, false] {
        stage.patch("Pod", "a", crashing(is_waiting));
        says(&stage.raises("LimitLowered", "warning")["message"], "VPA lowered its CPU limit from 1 to 200m");
    }
    stage.wait(5 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn its_patch_brings_a_pod_with_the_templates_cpu_limit() {
    let mut stage = lowered("Recreate");
    stage.patch("Pod", "a", crashing(true));
    stage.fix(&stage.raises("LimitLowered", "warning"));
    assert_eq!(stage.ask("/v1/plan")["items"][0]["nextPod"]["containers"][0]["limits"]["cpu"], "1");
    stage.evict("a", true);
    stage.start("c", admitted("1", "400Mi").with(limited("1", "400Mi")));
    stage.raises_nothing();
}

#[test]
fn a_crash_loop_under_the_templates_cpu_limit_is_innocent() {
    let mut stage = lowered("Initial");
    stage.start("c", admitted("1", "400Mi").with(limited("1", "400Mi")).with(crashing(true)));
    stage.raises_nothing();
}

#[test]
fn a_memory_limit_that_will_fall_below_what_is_wanted_is_foreseen_until_the_cap_is_raised() {
    let mut stage = lowered("Recreate");
    stage.edit(policy(json!({"maxAllowed": {"memory": "300Mi"}})));
    says(&stage.finding("LimitLowered", "warning")["message"], "falls from 400Mi to 300Mi");
    stage.edit(policy(json!({"maxAllowed": {"memory": "400Mi"}})));
    stage.raises_nothing();
}

#[test]
fn accepting_a_cap_does_not_accept_its_kills() {
    let mut stage = starving("Recreate");
    let accepting = json!({"metadata": {"annotations": {"vpa-index/accept-RecommendationCapped": "meant"}}});
    stage.edit(policy(json!({"maxAllowed": {"memory": "400Mi"}})).with(accepting));
    stage.recommend(200, 700);
    let finding = stage.finding(REASON, "error");
    assert_eq!((&finding["harming"], &finding["patch"]), (&json!(true), &Value::Null));
    says(&finding["fix"], "raise maxAllowed.memory and minAllowed.memory");
}

#[test]
fn curing_slow_kills_does_not_make_them_acute() {
    let mut stage = lowered("Initial");
    (0..3).for_each(|_| kill(&mut stage, "a", HOUR));
    stage.wait(30 * MINUTE);
    sized(&mut stage, "c", "2Gi");
    stage.remove("Pod", "a");
    assert_eq!(stage.raises(REASON, "error")["harming"], Value::Null);
}

#[test]
fn restarts_that_add_up_to_the_pods_age_need_no_history() {
    let mut stage = lowered("Initial");
    stage.wait(HOUR);
    stage.patch("Pod", "a", json!({"status": {"containerStatuses": [{"name": "main", "restartCount": 3}]}}));
    kill(&mut stage, "a", 16 * MINUTE);
    stage.raises(REASON, "error");
}

#[test]
fn a_crash_loop_that_an_eviction_began_is_harming_and_one_finding() {
    let mut stage = lowered("Recreate");
    sized(&mut stage, "web-rs-old", "400Mi");
    stage.wait(2 * MINUTE);
    stage.evict("web-rs-old", true);
    sized(&mut stage, "web-rs-new", "400Mi");
    stage.patch("Pod", "web-rs-new", crashing(true));
    stage.wait(3 * HOUR);
    assert_eq!(stage.raises("LimitLowered", "warning")["harming"], true);
}
