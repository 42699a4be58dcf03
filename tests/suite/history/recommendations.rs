//! A VPA's recommendations as a series.

use serde_json::{Value, json};

use super::simulation::{DAY, HOUR, MINUTE, Simulation, seqs};
use crate::support::each;
use crate::support::objects::{Edit, deployment, recommendation, vpa};

const WEB: &str = "/v1/namespaces/shop/vpas/web";

fn points(store: &Simulation, query: &str) -> Value {
    let pages = store.pages(&format!("{WEB}/recommendations?{query}"));
    pages.iter().flat_map(|page| page["containers"][0]["points"].as_array().cloned().unwrap_or_default()).collect()
}

fn web(mode: &str, millicores: u64) -> Value {
    vpa("web", &deployment("shop", "web"), mode).with(recommendation(millicores))
}

#[test]
fn each_point_stands_beside_the_requests_of_its_time() {
    // Upstream finds a built-in target by its kind alone.
    for api_version in ["apps/v1", "extensions/v1beta1"] {
        let web =
            |mode, millicores| web(mode, millicores).with(json!({"spec": {"targetRef": {"apiVersion": api_version}}}));
        let (mut store, mut resized) = (Simulation::new(&[]), deployment("shop", "web"));
        resized["spec"]["template"]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = json!("250m");
        for object in
            [deployment("shop", "web"), web("Off", 200), web("Off", 300), web("Initial", 300), resized, web("Off", 400)]
        {
            store.advance(MINUTE);
            store.put(&[object]);
        }
        let all = points(&store, "");
        assert_eq!(each(&all, "/target/cpu"), ["200m", "300m", "300m", "400m"]);
        assert_eq!(each(&all, "/upperBound/cpu"), ["400m", "600m", "600m", "800m"]);
        assert_eq!(each(&all, "/requests/cpu"), ["100m", "100m", "250m", "250m"], "{api_version}");
        assert_eq!(points(&store, "limit=1"), all);
        let period = points(&store, "since=2026-01-01T00:03:30Z&until=2026-01-01T00:05:00Z");
        assert_eq!(period, json!([all[1].clone().with(json!({"time": "2026-01-01T00:03:30.000Z"})), all[2]]));
        assert_eq!(store.ok(&format!("{WEB}/recommendations"))["containers"][0]["requests"]["cpu"], "250m");

        store.remove(&web("Off", 400));
        assert_eq!(points(&store, ""), all);
    }
}

#[test]
fn containers_have_a_series_each() {
    let mut store = Simulation::new(&[]);
    let mut both = web("Off", 300);
    let containers = both["status"]["recommendation"]["containerRecommendations"].as_array_mut().unwrap();
    containers.insert(0, json!({"containerName": "proxy", "target": {"cpu": "10m"}}));
    store.put(&[web("Off", 200), both]);
    let series = &store.ok(&format!("{WEB}/recommendations"))["containers"];
    assert_eq!(each(series, "/name"), ["main", "proxy"]);
    assert_eq!(each(&series[0]["points"], "/target/cpu"), ["200m", "300m"]);
    assert_eq!(each(&series[1]["points"], "/target/cpu"), ["10m"]);
}

/// Nine recommendations in two hours and then an edit, with the sequence numbers of the nine.
fn two_hours() -> (Simulation, Vec<u64>) {
    let mut store = Simulation::new(&[]);
    store.put(&[web("Off", 10)]);
    let mut updates = Vec::new();
    for (index, millicores) in [500, 90, 1_200, 700, 600, 2_000, 300, 400, 800].into_iter().enumerate() {
        store.advance(if index == 0 { MINUTE } else { 15 * MINUTE });
        updates.push(store.put(&[web("Off", millicores)]));
    }
    store.put(&[web("Initial", 800)]);
    (store, updates)
}

/// Lets [`two_hours`] grow old, at last in steps that cut the hours in two.
fn thin(store: &mut Simulation) {
    store.pass(DAY + 21 * HOUR);
    (0..12).for_each(|_| store.pass(25 * MINUTE));
    store.put(&[web("Initial", 900)]);
}

#[test]
fn every_recommendation_is_kept_for_two_days() {
    let (mut store, updates) = two_hours();
    store.pass(DAY + 21 * HOUR);
    assert_eq!(seqs(&points(&store, ""))[1..], updates);
}

#[test]
fn after_two_days_an_hour_keeps_its_lowest_highest_and_last() {
    let (mut store, _) = two_hours();
    thin(&mut store);
    let series = points(&store, "");
    assert_eq!(each(&series, "/target/cpu"), ["10m", "700m", "400m", "800m", "900m"]);
    assert_eq!(each(&series, "/lowest/target/cpu"), ["", "90m", "300m", "", ""]);
    assert_eq!(each(&series, "/highest/target/cpu"), ["", "1200m", "2000m", "", ""]);
    assert_eq!(each(&series, "/approximate"), ["false", "true", "true", "false", "false"]);
    assert_eq!(points(&store, "limit=2"), series);
    store.run("verify");
}

#[test]
fn thinning_leaves_the_edits_as_they_were() {
    let (mut store, _) = two_hours();
    let changes = store.items(&format!("{WEB}/history"));
    thin(&mut store);
    assert_eq!(store.items(&format!("{WEB}/history")), changes);
}

#[test]
fn a_moment_inside_a_thinned_hour_is_approximate_and_its_events_are_refused() {
    let (mut store, updates) = two_hours();
    thin(&mut store);
    let then = |seq: u64| {
        let vpa = store.ok(&format!("{WEB}?at={seq}"));
        (vpa["recommendation"]["containerRecommendations"][0]["target"]["cpu"].clone(), vpa["approximate"] == true)
    };
    assert_eq!([then(updates[3]), then(updates[5])], [(json!("700m"), false), (json!("700m"), true)]);
    assert_eq!(store.pruned(&format!("/v1/events?after={}", updates[0])), "recommendations");
}

#[test]
fn thinning_keeps_a_recreated_vpa_apart_from_its_namesake() {
    let mut store = Simulation::new(&[]);
    let life =
        |uid: &str, base: u64| [1, 3, 2].map(|step| web("Off", base * step).with(json!({"metadata": {"uid": uid}})));
    store.put(&[life("old", 100), life("new", 1_000)].concat());
    store.pass(3 * DAY);
    let series = points(&store, "");
    assert_eq!(each(&series, "/target/cpu"), ["100m", "200m", "1000m", "2000m"]);
    assert_eq!(each(&series, "/lowest/target/cpu"), ["", "200m", "", "2000m"]);
}
