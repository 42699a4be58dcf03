//! `EvictionLoop`.

use super::*;
use crate::support::Service;
use crate::support::objects::{app, vpa};

/// Evicts `web-0` this many times, this far apart. Each replacement has its name, as in a StatefulSet.
fn churn(stage: &mut Stage, times: usize, seconds: u64, replacement: &Value) {
    for _ in 0..times {
        stage.wait(seconds);
        stage.evict("web-0", true);
        stage.start("web-0", replacement.clone());
    }
}

fn evicting() -> Stage {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(600, 800);
    stage
}

fn looping() -> Stage {
    let mut stage = evicting();
    churn(&mut stage, 4, MINUTE, &json!({}));
    stage
}

fn loops(stage: &Stage) -> bool {
    stage.reasons().contains(&"EvictionLoop".into())
}

#[test]
fn four_evictions_that_change_nothing_name_the_webhook() {
    let message = &looping().finding("EvictionLoop", "error")["message"];
    says(message, "4 times in 180 s");
    says(message, "webhook does not see the replacements");
}

#[test]
fn split_winners_are_named_and_the_patch_ends_it() {
    let mut stage = evicting();
    stage.edit(mode("Initial"));
    stage.apply(&vpa("evictor", &app("shop", "web")[0], "Recreate"));
    churn(&mut stage, 5, MINUTE, &admitted("600m", "800Mi"));
    let finding = stage.finding("EvictionLoop", "error");
    assert_eq!(finding["object"]["name"], "evictor");
    says(&finding["message"], "sizes new pods by VPA web");
    stage.fix(&finding);
    assert_eq!(stage.reasons(), ["SharedTarget"]);
}

#[test]
fn it_closes_once_a_replacement_comes_out_right() {
    let mut stage = looping();
    churn(&mut stage, 1, MINUTE, &admitted("600m", "800Mi"));
    stage.raises_nothing();
}

#[test]
fn it_closes_after_an_hours_quiet_and_not_before() {
    let mut stage = looping();
    stage.wait(HOUR - 1);
    assert!(loops(&stage));
    stage.wait(1);
    assert!(!loops(&stage));
    assert_eq!(each(&stage.told("FindingClosed"), "/message").last().unwrap(), "cleared: EvictionLoop");
}

#[test]
fn it_outlasts_its_events_and_the_sealing_of_its_pods() {
    let mut stage = looping();
    stage.list("Event", [""; 0]).unwrap();
    stage.seal().unwrap();
    assert!(loops(&stage));
}

#[test]
fn a_past_moment_knows_only_the_evictions_before_it() {
    let mut stage = evicting();
    churn(&mut stage, 3, MINUTE, &json!({}));
    let third = stage.seq();
    churn(&mut stage, 1, MINUTE, &json!({}));
    assert!(loops(&stage));
    assert_eq!(stage.ask(&format!("/v1/findings?reason=EvictionLoop&at={third}"))["items"], json!([]));
}

#[test]
fn four_that_take_longer_than_an_hour_are_no_loop() {
    let mut stage = evicting();
    churn(&mut stage, 4, 21 * MINUTE, &json!({}));
    assert!(!loops(&stage));
}

#[test]
fn resizing_many_pods_once_each_is_no_loop() {
    let mut stage = Stage::web(6, "Recreate");
    stage.recommend(600, 800);
    (0..6).for_each(|number| stage.evict(&format!("web-{number}"), true));
    (0..6).for_each(|number| stage.start(&format!("new-{number}"), admitted("600m", "800Mi")));
    stage.raises_nothing();
}

#[test]
fn a_drain_is_no_loop() {
    let mut stage = evicting();
    for _ in 0..6 {
        stage.evict("web-0", false);
        stage.start("web-0", admitted("600m", "800Mi"));
    }
    stage.raises_nothing();
}

#[test]
fn without_the_right_to_events_it_is_unknown() {
    let mut stage = looping();
    stage.forbid("Event").unwrap();
    assert!(!loops(&stage));
    says(
        &stage.unknown(),
        "not checked for EvictionLoop, ReplacementFailed: cannot see Event: reading it is forbidden",
    );
}

#[test]
fn without_history_it_is_unknown_where_pods_could_be_evicted() {
    let unknown = |mode: &str, phase: Value| {
        let [web, set, pod] = app("shop", "web");
        let objects = [vpa("web", &web, mode), web, set, pod.with(json!({"status": {"phase": phase}}))];
        Service::of(&objects, &[]).get("/v1/findings")["unknown"].take()
    };
    says(&unknown("Recreate", json!("Running"))[0], "SpecFlapping, UpdateOverdue: that takes the history");
    assert_eq!([unknown("Initial", json!("Running")), unknown("Recreate", Value::Null)], [Value::Null, Value::Null]);
}

#[test]
fn evicting_pods_whose_resize_in_place_failed_is_no_loop() {
    let mut stage = Stage::web(4, "InPlaceOrRecreate");
    stage.recommend(600, 800);
    let in_force = json!({"name": "main", "resources": {"requests": amounts("100m", "128Mi")}});
    let unresized = admitted("600m", "800Mi").with(json!({"status": {"containerStatuses": [in_force]}}));
    for pod in ["web-0", "web-1", "web-2", "web-3"] {
        stage.patch("Pod", pod, unresized.clone());
        stage.evict(pod, true);
        stage.start(&format!("new-{pod}"), admitted("600m", "800Mi"));
    }
    stage.raises_nothing();
}

#[test]
fn one_round_of_evictions_after_an_outage_of_the_webhook_is_no_loop() {
    let mut stage = evicting();
    let names = ["a", "b", "c", "d", "e"];
    names.into_iter().for_each(|name| stage.start(name, json!({})));
    for name in names {
        stage.wait(MINUTE);
        stage.evict(name, true);
        stage.start(&format!("new-{name}"), admitted("600m", "800Mi"));
        assert!(!loops(&stage));
    }
}

/// The target moves to each of these sizes, and the pod follows.
fn following(mebibytes: &[u64]) -> Stage {
    let mut stage = evicting();
    for size in mebibytes {
        stage.recommend(600, *size);
        churn(&mut stage, 1, MINUTE, &admitted("600m", &format!("{size}Mi")));
    }
    stage
}

#[test]
fn a_target_that_keeps_swinging_back_is_a_loop_until_the_patch() {
    let mut stage = following(&[300, 1_000, 310, 1_050, 290]);
    let finding = stage.finding("EvictionLoop", "error");
    says(&finding["message"], "keeps swinging between 290Mi and 1050Mi");
    stage.fix(&finding);
    stage.raises_nothing();
}

#[test]
fn a_target_that_climbs_and_comes_down_once_is_no_loop() {
    assert!(!loops(&following(&[300, 700, 1_500, 3_200, 1_400, 600])));
}

fn after_a_gap(newest: Value) -> Stage {
    let mut stage = looping();
    let other = stage.object("Pod", "web-1");
    stage.advance(std::time::Duration::from_secs(3 * HOUR));
    let created = format!("{}Z", &stage.now()[..19]);
    let newest = stage.object("Pod", "web-0").with(json!({"metadata": {"uid": "new"}})).created(&created).with(newest);
    stage.list("Pod", [newest.to_string(), other.to_string()]).unwrap();
    stage.wait(1);
    stage
}

#[test]
fn a_gap_does_not_close_it_and_is_named() {
    let stage = after_a_gap(json!({}));
    says(
        &stage.finding("EvictionLoop", "error")["message"],
        "A gap hides whether that has ended: changes to Pod since",
    );
    assert!(!stage.told("FindingClosed").to_string().contains("EvictionLoop"));
}

#[test]
fn after_a_gap_pods_that_last_close_it() {
    let mut stage = after_a_gap(admitted("600m", "800Mi"));
    stage.wait(20 * MINUTE);
    assert!(!loops(&stage));
}
