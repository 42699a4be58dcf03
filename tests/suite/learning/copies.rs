//! Which of the recommender's writes are kept.

use super::*;

#[test]
fn the_present_has_the_last_write() {
    let mut stage = Stage::learned("Off");
    let last = stage.learn(10 * MINUTE, MINUTE);
    let found = &stage.checkpoints("manifests=true")[0];
    assert_eq!([&found["manifest"]["status"], &found["samples"]], [&last, &last["totalSamplesCount"]]);
}

#[test]
fn the_log_gets_one_a_day() {
    let mut stage = Stage::learned("Off");
    let before = stage.seq();
    stage.learn(3 * DAY, 30 * MINUTE);
    assert_eq!((stage.seq() - before, stage.checkpoints("")[0]["copies"].as_array().unwrap().len()), (3, 4));
}

#[test]
fn the_last_before_a_reset_holds_from_when_it_was_written() {
    let mut stage = Stage::learned("Off");
    let (last, written) = (stage.learn(10 * MINUTE, MINUTE), stage.now());
    stage.wait(MINUTE);
    stage.start_over("web");
    stage.seal().unwrap();
    assert_eq!(stage.status_at(&written), last);
    assert_eq!(each(&stage.checkpoints("")[0]["copies"], "/before"), ["", "Reset", ""]);
}

#[test]
fn a_reset_in_the_same_instant_leaves_a_moment_at_which_the_last_holds() {
    let mut stage = Stage::learned("Off");
    let last = stage.learn(DAY, DAY);
    stage.save("web", MINUTE);
    let copies = stage.checkpoints("")[0]["copies"].take();
    let before = copies.as_array().unwrap().iter().find(|copy| copy["before"] == "Reset").unwrap();
    assert_eq!(stage.status_at(before["time"].as_str().unwrap()), last);
}

#[test]
fn a_deleted_one_is_listed_with_its_last_copy() {
    let mut stage = Stage::learned("Off");
    let last = stage.learn(10 * MINUTE, MINUTE);
    stage.wait(MINUTE);
    stage.remove(CHECKPOINT, "web-main");
    stage.seal().unwrap();
    let found = &stage.checkpoints("name=web")[0];
    assert_eq!([&found["deleted"], &found["copies"][1]["before"]], [&json!(true), &json!("Deletion")]);
    assert_eq!(stage.status_at(found["copies"][1]["time"].as_str().unwrap()), last);
    assert_eq!(stage.checkpoints("manifests=true"), json!([]));
}

#[test]
fn after_a_restart_the_copy_before_a_reset_is_at_most_an_hour_older() {
    let mut stage = Stage::learned("Off");
    let (first_of_hour, written) = (stage.learn(5 * HOUR, HOUR), stage.now());
    stage.learn(50 * MINUTE, MINUTE);
    let mut stage = stage.restarted();
    stage.advance(std::time::Duration::from_secs(HOUR));
    let now: Timestamp = stage.now().parse().unwrap();
    let young = checkpoint(&stage.object(VPA, "web"), "main", now, now);
    let listed = stage.object(CHECKPOINT, "web-main").with(young).to_string();
    stage.list(CHECKPOINT, [listed]).unwrap();
    assert_eq!(stage.status_at(&written), first_of_hour);
}

#[test]
fn copies_go_when_recommendations_do() {
    let mut stage = Stage::empty(&["--retain-recommendations=3d"]).with_web(1, "Off");
    stage.save("web", 8 * DAY);
    for _ in 0..10 {
        stage.learn(DAY, 12 * HOUR);
        stage.tidy().unwrap();
    }
    assert_eq!(stage.checkpoints("")[0]["copies"].as_array().unwrap().len(), 4);
}

#[test]
fn a_damaged_history_does_not_keep_a_new_checkpoint_out() {
    let mut stage = Stage::learned("Off");
    stage.remove(CHECKPOINT, "web-main");
    stage.seal().unwrap();
    let segments = std::fs::read_dir(stage.data_dir().join("store/segments")).unwrap();
    let cut = segments.map(|file| std::fs::write(file.unwrap().path(), "cut").unwrap()).count();
    let mut stage = stage.restarted();
    let now = stage.now().parse().unwrap();
    let young = checkpoint(&stage.object(VPA, "web"), "main", now, now);
    stage.watch(CHECKPOINT, [young.to_string()]).unwrap();
    stage.tidy().unwrap();
    assert!(cut > 1 && stage.checkpoints("manifests=true")[0]["manifest"]["status"] == young["status"]);
}

#[test]
fn a_status_with_an_unknown_field_comes_back_whole() {
    let mut stage = Stage::learned("Off");
    stage.patch(CHECKPOINT, "web-main", json!({"status": {"gpuHistogram": {"bucketWeights": {"700": 70_000}}}}));
    assert_eq!(stage.status_at(&stage.now()), stage.object(CHECKPOINT, "web-main")["status"]);
}

#[test]
fn a_name_selects_no_vpa_whose_name_only_begins_with_it() {
    let mut stage = Stage::learned("Off");
    stage.save("web-api", DAY);
    assert_eq!(each(&stage.checkpoints("name=web"), "/checkpoint/name"), ["web-main"]);
}

#[test]
fn writes_that_the_log_lacks_are_no_gap_to_the_periodic_comparison() {
    let mut stage = Stage::learned("Off");
    stage.learn(10 * MINUTE, MINUTE);
    let mut stage = stage.restarted();
    let listed = stage.object(CHECKPOINT, "web-main").to_string();
    stage.compare(CHECKPOINT, [listed]).unwrap();
    assert_eq!(each(&stage.ask(&format!("/v1/events?kind={CHECKPOINT}"))["items"], "/type"), ["Added"]);
}

#[test]
fn a_manifest_can_be_addressed_to_another_vpa() {
    let stage = Stage::learned("Off");
    let printed: Value =
        serde_saphyr::from_str(&stage.run("checkpoints web -n shop --for bank/api -o manifest")).unwrap();
    let heir = json!({"metadata": {"namespace": "bank", "name": "api-main"}, "spec": {"vpaObjectName": "api"}});
    let original = stage.object(CHECKPOINT, "web-main").with(json!({"metadata": null}));
    assert_eq!(printed, original.with(heir));
}
