//! The timeline.

use super::*;
use crate::support::objects::{app, job, pod, pod_template, vpa};

/// An edit, a recommendation, and a pod's eviction, replacement and OOM kill, a minute apart.
fn incident() -> Stage {
    let mut stage = Stage::web(2, "Initial");
    stage.edit_as("helm", mode("Recreate"));
    stage.wait(MINUTE);
    stage.recommend(600, 800);
    stage.wait(MINUTE);
    stage.evict("web-0", true);
    stage.start("web-2", admitted("600m", "800Mi"));
    stage.wait(MINUTE);
    stage.patch("Pod", "web-2", oom_killed(1, &stage.now()));
    stage
}

const INCIDENT: [&str; 6] = ["Created", "SpecChanged", "RecommendationMoved", "PodEvicted", "PodAdmitted", "OomKilled"];

fn messages(stage: &Stage, r#type: &str) -> Vec<String> {
    each(&stage.told(r#type), "/message")
}

#[test]
fn it_tells_one_story_oldest_first() {
    let items = incident().timeline("");
    assert_eq!(each(&items, "/type"), INCIDENT);
    assert_eq!(each(&items, "/object/name"), ["web", "web", "web", "web-0", "web-2", "web-2"]);
    assert_eq!(items[1]["message"], "updatePolicy.updateMode: Initial to Recreate (field manager helm)");
    assert_eq!(items[4]["message"], "admitted by VPA web with cpu 600m, memory 800Mi");
}

#[test]
fn it_is_the_same_from_sealed_history_and_page_by_page() {
    let mut stage = incident();
    for round in 0..5 {
        let ready = conditions(
            json!([{"type": "RecommendationProvided", "status": (if round % 2 == 0 { "True" } else { "False" })}]),
        );
        stage.edit(ready.with(recommending(json!({"target": {"cpu": round + 1}}))));
        stage.evict("web-2", true);
        stage.start("web-2", admitted(&(round + 1).to_string(), "1Gi"));
        stage.wait(HOUR);
        let before = stage.timeline("");
        stage.seal().unwrap();
        assert_eq!(stage.timeline(""), before);
    }
    let (mut items, mut query) = (Vec::new(), Some(String::new()));
    while let Some(token) = query {
        let page = stage.ask(&format!("/v1/namespaces/shop/vpas/web/timeline?limit=1{token}"));
        items.extend(page["items"].as_array().unwrap().clone());
        query = page["continue"].as_str().map(|token| format!("&continue={token}"));
    }
    assert_eq!((items.len(), Value::from(items)), (26, stage.timeline("")));
}

#[test]
fn it_keeps_to_a_period() {
    let stage = incident();
    let times = each(&stage.timeline(""), "/time");
    assert_eq!(each(&stage.timeline(&format!("?since={}&until={}", times[2], times[3])), "/type"), INCIDENT[2..5]);
}

#[test]
fn the_command_ends_at_an_event() {
    let stage = incident();
    let shown = stage.run(&format!("timeline web -n shop --at {}", stage.told("PodEvicted")[0]["seq"]));
    assert!(shown.lines().last().unwrap().contains("Pod/web-0   evicted by VPA"), "{shown}");
}

#[test]
fn it_outlives_the_vpa_and_its_workload_and_ends_with_them() {
    let mut stage = incident();
    stage.remove(VPA, "web");
    stage.evict("web-1", false);
    [("Pod", "web-2"), ("ReplicaSet", "web-rs"), ("Deployment", "web")]
        .into_iter()
        .for_each(|(kind, name)| stage.remove(kind, name));
    stage.seal().unwrap();
    assert_eq!(each(&stage.timeline(""), "/type"), [&INCIDENT[..], &["Deleted"]].concat());
}

#[test]
fn it_follows_the_vpa_to_another_target() {
    let mut stage = Stage::web(2, "Recreate");
    let [api, set, pod] = app("shop", "api");
    [&api, &set, &pod].into_iter().for_each(|it| stage.apply(it));
    stage.evict("web-0", true);
    stage.edit(json!({"spec": {"targetRef": {"name": "api"}}}));
    ["web-1", "api-pod"].into_iter().for_each(|name| stage.evict(name, true));
    assert_eq!(each(&stage.told("PodEvicted"), "/object/name"), ["web-0", "api-pod"]);
}

#[test]
fn it_finds_the_pods_of_a_cron_jobs_dead_jobs() {
    let mut stage = Stage::empty(&[]);
    let cron = object("batch/v1", "CronJob", "shop", "web")
        .with(json!({"spec": {"jobTemplate": {"spec": {"template": pod_template("web")}}}}));
    [vpa("web", &cron, "Initial"), cron.clone()].iter().for_each(|it| stage.apply(it));
    for run in ["run-1", "run-2"] {
        let job = job("shop", run).owned_by(&cron);
        [job.clone(), pod("shop", run, "web").owned_by(&job).with(admitted("1", "1Gi"))]
            .iter()
            .for_each(|it| stage.apply(it));
        ["Pod", "Job"].into_iter().for_each(|kind| stage.remove(kind, run));
        stage.seal().unwrap();
    }
    assert_eq!(each(&stage.told("PodAdmitted"), "/object/name"), ["run-1", "run-2"]);
}

fn by_vpa(stage: &Stage) -> Value {
    stage.told("PodEvicted").as_array().unwrap().iter().map(|item| item.get("byVpa").unwrap().clone()).collect()
}

#[test]
fn an_eviction_without_an_event_is_someone_elses_once_the_event_is_overdue() {
    let mut stage = Stage::web(2, "Recreate");
    stage.evict("web-0", false);
    assert_eq!(by_vpa(&stage), json!([null]));
    stage.wait(3);
    assert_eq!(by_vpa(&stage), json!([false]));
}

#[test]
fn an_event_counts_however_late_and_only_for_its_own_pod() {
    let mut stage = Stage::web(2, "Recreate");
    let event = eviction_event(&stage.object("Pod", "web-0"));
    for _ in 0..2 {
        stage.evict("web-0", false);
        stage.start("web-0", admitted("1", "1Gi"));
        stage.wait(MINUTE);
        stage.seal().unwrap();
    }
    stage.apply(&event);
    assert_eq!(by_vpa(&stage), json!([true, false]));
}

#[test]
fn who_evicted_is_unknown_while_events_were_out_of_sight() {
    let mut stage = Stage::web(3, "Recreate");
    stage.evict("web-0", false);
    stage.wait(MINUTE);
    stage.list("Event", [""; 0]).unwrap();
    stage.wait(MINUTE);
    stage.evict("web-1", false);
    stage.wait(MINUTE);
    stage.forbid("Event").unwrap();
    stage.evict("web-2", false);
    stage.wait(MINUTE);
    assert_eq!(by_vpa(&stage), json!([null, false, null]));
}

#[test]
fn a_preemption_is_named_and_a_plain_deletion_is_no_eviction() {
    let mut stage = Stage::web(2, "Recreate");
    stage.patch(
        "Pod",
        "web-0",
        conditions(json!([{"type": "DisruptionTarget", "status": "True", "reason": "PreemptionByScheduler"}])),
    );
    stage.remove("Pod", "web-1");
    assert_eq!(messages(&stage, "PodEvicted"), ["evicted by Kubernetes (PreemptionByScheduler)"]);
}

#[test]
fn one_oom_kill_is_told_once_on_its_way_through_a_restart() {
    let mut stage = Stage::web(2, "Off");
    for restarts in [0, 1] {
        stage.wait(MINUTE);
        let ended = json!({"terminated": {"reason": "OOMKilled", "finishedAt": stage.now()}});
        for status in [
            json!({"restartCount": restarts, "state": ended}),
            json!({"restartCount": restarts, "state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended}),
            json!({"restartCount": restarts + 1, "state": {"running": {}}, "lastState": ended}),
        ] {
            stage.patch(
                "Pod",
                "web-0",
                json!({"status": {"containerStatuses": [status.with(json!({"name": "main"}))]}}),
            );
        }
    }
    assert_eq!(messages(&stage, "OomKilled"), ["OOM-killed in the container main, with no limit"; 2]);
}

#[test]
fn a_drift_is_told_when_it_adds_up_to_a_fifth() {
    let mut stage = Stage::web(2, "Off");
    [100, 105, 110, 115, 125, 130].into_iter().for_each(|millicores| stage.recommend(millicores, 128));
    stage.edit(json!({"status": null}));
    let moves = ["cpu 100m, memory 128Mi", "cpu 100m to 125m", "cleared"].map(|it| format!("target for main: {it}"));
    assert_eq!(messages(&stage, "RecommendationMoved"), moves);
}

#[test]
fn edits_of_the_target_are_told_and_its_counts_are_not() {
    let mut stage = Stage::web(2, "Off");
    stage.patch("Deployment", "web", json!({"status": {"readyReplicas": 2}}));
    stage.patch(
        "Deployment",
        "web",
        json!({"spec": {"template": resources(json!({"requests": amounts("2", "128Mi")}))}}),
    );
    assert_eq!(messages(&stage, "TargetChanged"), ["resources.requests.cpu of main: 100m to 2"]);
}

#[test]
fn a_gap_in_the_targets_kind_is_told() {
    let mut stage = Stage::web(0, "Off");
    let target = stage.object("Deployment", "web").to_string();
    stage.list("Deployment", [target]).unwrap();
    assert_eq!(each(&stage.told("Gap"), "/object/kind"), ["Deployment"]);
    assert_eq!(stage.ask("/v1/namespaces/shop/vpas/web/timeline")["coverage"]["gaps"], 1);
}

#[test]
fn a_gap_in_the_pods_is_told() {
    let mut stage = Stage::web(0, "Off");
    stage.list("Pod", [""; 0]).unwrap();
    assert_eq!(each(&stage.told("Gap"), "/object/kind"), ["Pod"]);
}

#[test]
fn beyond_the_pods_retention_it_tells_the_rest_and_says_so() {
    let mut stage = incident();
    for _ in 0..3 {
        stage.seal().unwrap();
        stage.wait(9 * 24 * HOUR);
        stage.patch("Pod", "web-1", json!({"metadata": {"labels": {"seen": stage.seq().to_string()}}}));
    }
    stage.seal().unwrap();
    let answer = stage.ask("/v1/namespaces/shop/vpas/web/timeline");
    // The workload's other pod has waited for the updater all that time.
    assert_eq!(each(&answer["items"], "/type"), [&INCIDENT[..3], &["FindingOpened"]].concat());
    says(&answer["unknown"][0], "the history of class pods starts at");
}

#[test]
fn the_command_folds_repeats_until_an_edit() {
    let mut stage = Stage::web(2, "Recreate");
    for mode_after in ["Auto", "Off"] {
        for _ in 0..3 {
            stage.wait(10);
            stage.evict("web-0", true);
            stage.start("web-0", admitted("1", "1Gi"));
        }
        stage.edit(mode(mode_after));
    }
    assert_eq!(stage.run("timeline web -n shop").matches("evicted 3 times in 20 s by VPA").count(), 2);
    assert_eq!(stage.run("timeline web -n shop --unfolded").matches("evicted by VPA").count(), 6);
}
