//! `RecommendationStale`, by a checkpoint that nobody writes.

use super::*;

const STALE: &str = "RecommendationStale";

fn unwritten(flags: &[&str], minutes: u64) -> Stage {
    let mut stage = Stage::empty(flags).with_web(2, "Off");
    stage.recommend(100, 128);
    stage.save("web", 8 * DAY);
    stage.wait(minutes * MINUTE);
    stage
}

#[test]
fn it_comes_after_five_passes() {
    unwritten(&[], 4).raises_nothing();
    says(&unwritten(&[], 6).raises(STALE, "warning"), &["since 2026-01-01T00:01:05Z"]);
}

#[test]
fn a_write_clears_it() {
    let mut stage = unwritten(&[], 6);
    stage.learn(MINUTE, MINUTE);
    stage.raises_nothing();
}

#[test]
fn deleting_the_checkpoint_does_not_clear_it() {
    let mut stage = unwritten(&[], 6);
    stage.wait(MINUTE);
    stage.remove(CHECKPOINT, "web-main");
    stage.raises(STALE, "warning");
}

#[test]
fn a_recommender_with_a_long_interval_gets_its_time() {
    let mut stage = unwritten(&["--vpa-flag=recommender-interval=10m"], 45);
    stage.raises_nothing();
    stage.wait(10 * MINUTE);
    stage.raises(STALE, "warning");
}

#[test]
fn a_recommender_of_many_checkpoints_gets_its_time() {
    let mut stage = unwritten(&[], 0);
    let now = stage.now().parse().unwrap();
    let other =
        |number| checkpoint(&vpa(&format!("vpa-{number}"), &deployment("bank", "api"), "Off"), "main", now, now);
    stage.watch(CHECKPOINT, (0..3_000).map(|number| other(number).to_string())).unwrap();
    stage.wait(15 * MINUTE);
    stage.raises_nothing();
    stage.wait(10 * MINUTE);
    stage.raises(STALE, "warning");
}

#[test]
fn a_recommender_that_was_down_gets_its_time_again() {
    let mut stage = unwritten(&[], 0);
    let recommender = crate::plans::component("kube-system", "recommender", &[]);
    stage.apply(&recommender.clone().with(json!({"status": {"readyReplicas": 0}})));
    stage.wait(HOUR);
    stage.apply(&recommender);
    let reasons = [4, 2].map(|minutes| {
        stage.wait(minutes * MINUTE);
        stage.reasons()
    });
    assert_eq!(reasons, [vec![], vec![STALE]]);
}

#[test]
fn a_recommendation_that_still_moves_is_not_stale() {
    let mut stage = unwritten(&[], 6);
    stage.recommend(110, 128);
    stage.raises_nothing();
}

#[test]
fn without_pods_nothing_is_stale() {
    let mut stage = unwritten(&[], 0);
    ["web-0", "web-1"].into_iter().for_each(|pod| stage.remove("Pod", pod));
    stage.wait(HOUR);
    stage.raises_nothing();
}

#[test]
fn writes_that_a_restart_has_lost_are_no_lapse() {
    let mut stage = unwritten(&[], 0);
    stage.learn(30 * MINUTE, MINUTE);
    let mut stage = stage.restarted();
    stage.wait(MINUTE);
    stage.raises_nothing();
}

#[test]
fn a_recommender_that_keeps_none_is_unknown() {
    let mut without = Stage::web(2, "Off");
    without.recommend(100, 128);
    for stage in [without, unwritten(&["--vpa-flag=storage=prometheus"], 60)] {
        stage.raises_nothing();
        let unknown = stage.unknown().to_string();
        assert!(
            unknown.contains("not checked for LearningLost, RecommendationStale: the recommender keeps no"),
            "{unknown}"
        );
    }
}

/// In a dump whose checkpoint was written at 00:01:05, and whose latest time is in this object.
fn dumped_with(latest: Value, taken: &str) -> Vec<String> {
    let stage = unwritten(&[], 0);
    let objects =
        [("Deployment", "web"), ("ReplicaSet", "web-rs"), ("Pod", "web-0"), (VPA, "web"), (CHECKPOINT, "web-main")];
    let latest = latest.with(json!({"metadata": {"uid": "u", "creationTimestamp": format!("2026-01-01T{taken}:00Z")}}));
    let dir = crate::cli::Workdir::new();
    dir.dump("dump.json", &[&objects.map(|(kind, name)| stage.object(kind, name))[..], &[latest]].concat());
    each(&dir.run("findings -A --from dump.json -o json").json()["items"], "/reason")
}

#[test]
fn a_dump_is_judged_by_its_own_time() {
    let reasons = ["00:02", "00:10"].map(|taken| dumped_with(crate::effects::stage::node("node-1", "4", "8Gi"), taken));
    assert_eq!(reasons, [vec![], vec![STALE]]);
}

#[test]
fn where_the_number_of_checkpoints_is_unknown_it_gets_an_hour() {
    assert_eq!(["00:55", "01:05"].map(|taken| dumped_with(deployment("shop", "api"), taken)), [vec![], vec![STALE]]);
}
