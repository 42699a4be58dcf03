//! What the log claims of itself: when it was watching, and that each event is there once.

use serde_json::json;

use super::simulation::{DAY, HOUR, MINUTE, Simulation, upkeep};
use crate::support::objects::{Edit, deployment, pod, vpa};

fn is_synced(store: &Simulation, at: impl std::fmt::Display) -> bool {
    store.ok(&format!("/v1/vpas?at={at}"))["asOf"]["synced"] == true
}

#[test]
fn a_time_that_has_not_come_is_not_synced() {
    let mut store = Simulation::new(&[]);
    store.put(&[deployment("shop", "web")]);
    assert_eq!([store.now().as_str(), "2999-01-01T00:00:00Z"].map(|at| is_synced(&store, at)), [true, false]);
}

#[test]
fn the_gap_before_a_relist_is_not_synced() {
    let mut store = Simulation::new(&[]);
    let before = store.put(&[deployment("shop", "web")]);
    store.advance(HOUR);
    let listed = ["a", "b", "c"].map(|name| store.stamp(&vpa(name, &deployment("shop", name), "Off")).to_string());
    store.list("VerticalPodAutoscaler", listed).unwrap();
    let moments = Vec::from_iter((before..=store.seq()).map(|seq| is_synced(&store, seq)));
    assert_eq!(moments, [true, false, true, true, true], "before it, its gap, and the three VPAs for its end");
}

#[test]
fn verify_notices_a_resource_version_that_is_logged_twice() {
    let mut store = Simulation::new(&[]);
    let versions =
        ["Off", "Initial"].map(|mode| store.stamp(&vpa("web", &deployment("shop", "web"), mode)).to_string());
    store.watch("VerticalPodAutoscaler", &versions).unwrap();
    store.seal().unwrap();
    store.run("verify");

    store.advance(MINUTE);
    store.watch("VerticalPodAutoscaler", &versions[..1]).unwrap();
    let ran = store.while_closed(|data| upkeep("verify", data));
    assert!(
        ran.code == 1 && ran.out.contains("resourceVersion 1 of VerticalPodAutoscaler shop/web is logged twice"),
        "{ran:?}"
    );
}

#[test]
fn a_reader_that_names_its_event_is_refused_if_the_number_is_now_anothers() {
    let mut store = Simulation::new(&[]);
    let edit = |store: &mut Simulation, count: u64| {
        store.advance(MINUTE);
        store.put(&[deployment("shop", "web").with(json!({"spec": {"replicas": count}}))])
    };
    edit(&mut store, 1);
    let mut rolled_back = store.while_closed(Simulation::of);
    let next = format!("/v1/events?after={}&afterTime={}", edit(&mut store, 2), store.now());
    rolled_back.advance(HOUR);
    (3..6).for_each(|count| _ = edit(&mut rolled_back, count));
    assert_eq!([&store, &rolled_back].map(|store| store.get(&next).unwrap().0), [200, 410]);
}

#[test]
fn a_watched_time_stays_synced_when_the_events_before_it_are_pruned() {
    let mut store = Simulation::new(&[]);
    store.put(&[pod("shop", "web", "web")]);
    store.advance(HOUR);
    store.while_closed(|_| ());
    store.advance(HOUR);
    let watched = store.now();
    store.advance(HOUR);
    store.put(&[pod("shop", "later", "web")]);
    store.pass(20 * DAY);
    assert!(store.reach()[1] > 0 && is_synced(&store, watched));
}
