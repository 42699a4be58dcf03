//! `LearningLost`.

use itertools::Itertools;

use super::*;
use crate::effects::stage::{policy, recommending};

const LOST: &str = "LearningLost";

fn lost(mode: &str) -> Stage {
    let mut stage = Stage::learned(mode);
    stage.start_over("web");
    stage
}

#[test]
fn it_is_a_warning_while_the_vpa_only_recommends() {
    let found = lost("Off").raises(LOST, "warning");
    says(&found, &["at 2026-01-01T00:02:06Z", "5 min of samples where it had 8 days", "memory from 2400Mi to 360Mi"]);
}

#[test]
fn it_is_an_error_once_new_pods_get_the_memory() {
    let mut stage = lost("Off");
    stage.edit(mode("Initial"));
    stage.raises(LOST, "error");
}

#[test]
fn a_fall_of_cpu_alone_stays_a_warning() {
    let mut stage = Stage::learned("Initial");
    stage.recommend(30, 2_400);
    stage.save("web", MINUTE);
    stage.raises(LOST, "warning");
}

#[test]
fn the_command_in_its_fix_prints_the_last_copy_and_that_clears_it() {
    let mut stage = Stage::learned("Initial");
    let last = stage.learn(10 * MINUTE, MINUTE);
    stage.wait(MINUTE);
    stage.start_over("web");
    let command = &printing(&stage.raises(LOST, "error"));
    let printed: Value = serde_saphyr::from_str(&stage.run(command)).unwrap();
    assert_eq!(printed["status"], last);
    stage.remove(CHECKPOINT, "web-main");
    stage.apply(&printed);
    stage.raises_nothing();
}

#[test]
fn it_returns_if_a_running_recommender_overwrites_the_copy() {
    let mut stage = Stage::learned("Initial");
    let copy = stage.object(CHECKPOINT, "web-main");
    stage.start_over("web");
    stage.wait(MINUTE);
    stage.apply(&copy);
    stage.wait(MINUTE);
    stage.save("web", 7 * MINUTE);
    says(&stage.raises(LOST, "error"), &["from 2400Mi"]);
}

#[test]
fn it_closes_once_the_target_has_caught_up() {
    let mut stage = lost("Initial");
    let reasons = [1_800, 2_000].map(|mebibytes| {
        stage.recommend(100, mebibytes);
        stage.reasons().len()
    });
    assert_eq!(reasons, [1, 0]);
}

#[test]
fn it_closes_once_what_was_lost_would_no_longer_count() {
    let mut stage = lost("Initial");
    let reasons = [3 * DAY, DAY + HOUR].map(|time| {
        stage.learn(time, HOUR);
        stage.recommend(100, 360 + time / DAY);
        stage.reasons().len()
    });
    assert_eq!(reasons, [1, 0]);
}

#[test]
fn a_reset_that_leaves_the_target_alone_is_none() {
    let mut stage = Stage::learned("Initial");
    stage.save("web", MINUTE);
    stage.raises_nothing();
}

#[test]
fn a_fall_that_is_due_to_a_cap_is_none() {
    let mut stage = Stage::learned("Off");
    let bounds = json!({"target": {"memory": "360Mi"}, "uncappedTarget": {"memory": "2400Mi"}});
    stage.edit(policy(json!({"maxAllowed": {"memory": "360Mi"}})).with(recommending(bounds)));
    stage.save("web", MINUTE);
    assert!(!stage.reasons().contains(&LOST.into()), "{:#}", stage.findings());
}

#[test]
fn a_new_vpa_whose_first_guess_was_high_is_none() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(100, 2_400);
    stage.save("web", MINUTE);
    stage.learn(10 * MINUTE, MINUTE);
    stage.recommend(100, 360);
    stage.raises_nothing();
}

#[test]
fn old_samples_that_expire_are_none() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(100, 2_400);
    stage.save("web", 40 * DAY);
    stage.wait(MINUTE);
    stage.recommend(100, 360);
    stage.save("web", 9 * DAY);
    stage.raises_nothing();
    assert_eq!(stage.told("LearningReset"), json!([]));
}

#[test]
fn they_hide_no_reset_that_follows() {
    let mut stage = Stage::web(2, "Initial");
    for (mebibytes, days) in [(400, 40), (400, 9), (2_400, 9)] {
        stage.recommend(100, mebibytes);
        stage.wait(1);
        stage.save("web", days * DAY);
        stage.wait(MINUTE);
    }
    stage.start_over("web");
    says(&stage.raises(LOST, "error"), &["where it had 9 days", "from 2400Mi"]);
    assert_eq!(each(&stage.checkpoints("")[0]["copies"], "/before"), ["Expiry", "", "Reset", ""]);
}

#[test]
fn its_fix_gives_each_container_its_own_last_copy_and_leaves_the_others_alone() {
    let mut stage = Stage::learned("Initial");
    let containers = ["main", "side", "kept"].map(|name| json!({"name": name, "image": "app:1"}));
    stage.patch("Deployment", "web", json!({"spec": {"template": {"spec": {"containers": containers}}}}));
    ["web-0", "web-1"].iter().for_each(|pod| stage.patch("Pod", pod, json!({"spec": {"containers": containers}})));
    let mut last = Vec::new();
    for container in ["side", "kept", "main", "side", "kept"] {
        stage.wait(1);
        last.push(stage.save_of("web", container, 8 * DAY));
    }
    stage.wait(MINUTE);
    stage.start_over("web");
    stage.save_of("web", "side", MINUTE);
    let printed = printings(&stage.raises(LOST, "error")).into_iter().map(|command| stage.run(&command));
    let statuses = printed.map(|text| serde_saphyr::from_str::<Value>(&text).unwrap()["status"].take());
    assert_eq!(Vec::from_iter(statuses), last[2..4]);
}

#[test]
fn a_reset_while_the_service_was_down_is_noticed() {
    let mut stage = Stage::learned("Initial").restarted();
    stage.advance(std::time::Duration::from_secs(HOUR));
    let (now, vpa) = (stage.now().parse().unwrap(), stage.object(VPA, "web"));
    let young = stage.object(CHECKPOINT, "web-main").with(checkpoint(&vpa, "main", now, now));
    let fallen = vpa.with(recommending(json!({"target": {"memory": "360Mi"}})));
    stage.list(VPA, [fallen.with(json!({"metadata": {"resourceVersion": "99"}})).to_string()]).unwrap();
    stage.wait(1);
    stage.list(CHECKPOINT, [young.to_string()]).unwrap();
    stage.raises(LOST, "error");
}

#[track_caller]
fn blames(cause: &str, change: impl FnOnce(&mut Stage)) {
    let mut stage = Stage::learned("Initial");
    change(&mut stage);
    stage.wait(MINUTE);
    stage.start_over("web");
    says(&stage.raises(LOST, "error"), &[cause]);
}

#[test]
fn it_blames_a_vpa_that_was_made_again() {
    blames("deleted and made again", |stage| {
        stage.remove(VPA, "web");
        stage.apply(&vpa("web", &deployment("shop", "web"), "Initial"));
    });
}

#[test]
fn it_blames_another_recommender() {
    blames("another recommender", |stage| stage.edit(json!({"spec": {"recommenders": [{"name": "frugal"}]}})));
}

#[test]
fn it_blames_another_selector() {
    blames("another selector", |stage| {
        let any_app = json!({"matchLabels": null, "matchExpressions": [{"key": "app", "operator": "Exists"}]});
        stage.patch("Deployment", "web", json!({"spec": {"selector": any_app}}));
    });
}

#[test]
fn it_blames_a_deleted_checkpoint() {
    blames("its checkpoint was deleted", |stage| stage.remove(CHECKPOINT, "web-main"));
}

#[test]
fn a_renamed_vpa_is_offered_what_its_predecessor_knew() {
    let mut stage = Stage::learned("Initial");
    stage.remove(VPA, "web");
    stage.apply(&vpa("site", &deployment("shop", "web"), "Initial"));
    stage.start_over("site");
    stage.wait(MINUTE);
    stage.remove(CHECKPOINT, "web-main");
    let found = stage.raises(LOST, "error");
    says(&found, &["took the place of VPA web"]);
    let command = &printing(&found);
    stage.remove(CHECKPOINT, "site-main");
    stage.apply(&serde_saphyr::from_str(&stage.run(command)).unwrap());
    stage.raises_nothing();
}

fn site() -> Value {
    vpa("site", &deployment("shop", "web"), "Initial")
}

#[test]
fn a_rename_is_noticed_in_whatever_order_its_steps_arrive() {
    let steps: [fn(&mut Stage); 4] = [
        |stage| stage.remove(VPA, "web"),
        |stage| stage.remove(CHECKPOINT, "web-main"),
        |stage| stage.apply(&site().with(recommending(json!({"target": {"memory": "360Mi"}})))),
        |stage| drop(stage.save("site", MINUTE)),
    ];
    for (number, order) in steps.iter().permutations(steps.len()).enumerate() {
        let mut stage = Stage::learned("Initial");
        for step in order {
            step(&mut stage);
            stage.wait(1);
        }
        stage.save("site", 2 * MINUTE);
        assert_eq!(stage.reasons(), [LOST], "order {number}");
    }
}

#[test]
fn a_rename_loses_what_was_learned_up_to_the_last_write() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(100, 2_400);
    stage.save("web", MINUTE);
    let last = stage.learn(10 * HOUR, 10 * MINUTE);
    stage.remove(VPA, "web");
    stage.apply(&site());
    stage.start_over("site");
    let stage = stage.restarted();
    let found = stage.raises(LOST, "error");
    says(&found, &["where it had 10 h"]);
    assert_eq!(serde_saphyr::from_str::<Value>(&stage.run(&printing(&found))).unwrap()["status"], last);
}

#[test]
fn a_rename_is_a_reset_to_the_marks_and_the_timeline() {
    let mut stage = Stage::learned("Off");
    stage.remove(VPA, "web");
    stage.apply(&site());
    stage.save("site", 30 * HOUR);
    assert_eq!(stage.checkpoints("name=site")[0]["tentative"], true);
    let story = stage.ask("/v1/namespaces/shop/vpas/site/timeline")["items"].take();
    let reset = story.as_array().unwrap().iter().filter(|item| item["type"] == "LearningReset").exactly_one();
    says(reset.unwrap(), &["from that of VPA web", "in the place of 8 days"]);
}

#[test]
fn a_second_vpa_beside_one_that_has_learned_is_none() {
    let mut stage = Stage::learned("Initial");
    stage.apply(&vpa("trial", &deployment("shop", "web"), "Off"));
    stage.start_over("trial");
    assert!(!stage.reasons().contains(&LOST.into()), "{:#}", stage.findings());
}

#[test]
fn the_timeline_has_the_reset_and_the_restore() {
    let mut stage = Stage::learned("Off");
    let copy = stage.object(CHECKPOINT, "web-main");
    stage.start_over("web");
    stage.remove(CHECKPOINT, "web-main");
    stage.apply(&copy);
    let told = each(&stage.timeline(""), "/type").into_iter().filter(|it| it.starts_with("Learning"));
    assert_eq!(Vec::from_iter(told), ["LearningReset", "LearningRestored"]);
}
