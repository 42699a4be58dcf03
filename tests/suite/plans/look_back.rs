//! Had it been on.

use super::*;

/// An `Off` VPA on two pods of 100m, whose target is at each of these for an hour.
fn after(millicores: &[u64], flags: &[&str]) -> (Stage, String) {
    let mut stage = Stage::empty(flags).with_web(2, "Off");
    let since = stage.now();
    for target in millicores {
        stage.recommend(*target, 128);
        stage.wait(HOUR);
    }
    (stage, format!("mode=Recreate&since={since}"))
}

#[test]
fn a_restless_vpa_evicts_at_each_swing_and_a_calm_one_once() {
    let evictions = [[400, 410, 400, 410], [400, 2_000, 400, 2_000]].map(|targets| {
        let (stage, query) = after(&targets, &[]);
        stage.plan(&query)["past"]["evictions"].take()
    });
    assert_eq!(evictions, [2, 8]);
}

#[test]
fn the_averages_are_of_what_was_requested_and_what_would_have_been() {
    let (stage, query) = after(&[400, 2_000], &[]);
    let past = stage.plan(&query)["past"].take();
    assert_eq!((&past["cpu"]["requested"], &past["approximate"]), (&json!(0.2), &json!(false)));
    // The pods follow a minute or two late.
    assert!((2.3..2.4).contains(&past["cpu"]["wouldRequest"].as_f64().unwrap()), "{past}");
}

#[test]
fn without_a_mode_it_takes_those_that_the_vpa_had() {
    let (stage, query) = after(&[400, 2_000], &[]);
    let past = stage.plan(query.trim_start_matches("mode=Recreate&"))["past"].take();
    assert_eq!((&past["evictions"], &past["cpu"]["wouldRequest"]), (&json!(0), &json!(0.2)));
}

#[test]
fn a_drift_within_the_bounds_evicts_once_the_pods_are_old() {
    let (mut stage, query) = after(&[150], &[]);
    assert_eq!(stage.plan(&query)["past"]["evictions"], 0);
    stage.wait(12 * HOUR);
    assert_eq!(stage.plan(&query)["past"]["evictions"], 2);
}

#[test]
fn new_replicas_and_a_rollout_are_sized_without_evictions() {
    let (mut stage, query) = after(&[400], &[]);
    stage.recommend(500, 128);
    stage.patch("Deployment", "web", json!({"spec": {"replicas": 4}}));
    stage.patch(
        "Deployment",
        "web",
        json!({"spec": {"template": {"metadata": {"annotations": {"restarted": "now"}}}}}),
    );
    stage.wait(24 * HOUR);
    let past = stage.plan(&query)["past"].take();
    assert!(past["evictions"] == 2 && past["cpu"]["wouldRequest"].as_f64() > Some(1.9), "{past}");
}

#[test]
fn a_swing_inside_a_thinned_hour_still_counts_and_is_said_to_be_approximate() {
    let (mut stage, query) = after(&[400], &["--retain-full-recommendations=1h"]);
    stage.wait_until(&format!("{}:59:59Z", &stage.now()[..13]));
    for target in [410, 2_000, 400] {
        stage.wait(15 * MINUTE);
        stage.recommend(target, 128);
    }
    stage.wait(4 * HOUR);
    stage.seal().unwrap();
    stage.tidy().unwrap();
    let past = stage.plan(&query)["past"].take();
    assert_eq!((&past["evictions"], &past["approximate"]), (&json!(6), &json!(true)));
}

#[test]
fn a_period_that_begins_before_the_first_recommendation_says_where_it_really_does() {
    let (stage, query) = after(&[400], &[]);
    let since = stage.plan("mode=Recreate&since=2020-01-01")["past"]["since"].take();
    assert!(query.ends_with(since.as_str().unwrap()), "{since}");
}

#[test]
fn a_daemon_set_has_as_many_pods_as_it_had() {
    let mut stage = agents(2, "Off");
    stage.recommend(600, 800);
    stage.wait(HOUR);
    (2..8).for_each(|number| stage.start_agent(number));
    stage.wait(HOUR);
    assert_eq!(stage.plan("since=2026-01-01")["past"]["cpu"], json!({"requested": 0.5, "wouldRequest": 0.5}));
    assert_eq!(stage.plan("since=2026-01-01&mode=Recreate")["past"]["evictions"], 2);
}

#[test]
fn a_drained_pods_replacement_is_sized_and_needs_no_eviction_later() {
    let (mut stage, query) = after(&[150], &[]);
    stage.evict("web-0", false);
    stage.start("web-2", json!({}));
    stage.wait(13 * HOUR);
    assert_eq!(stage.plan(&query)["past"]["evictions"], 1);
}
