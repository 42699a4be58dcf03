//! A store whose times a wrong clock has written, once the clock is right again.

use serde_json::{Value, json};

use super::simulation::{DAY, HOUR, MINUTE, Simulation};
use crate::support::each;
use crate::support::objects::{Edit, deployment, pod, recommendation, vpa};

const HISTORY: &str = "/v1/namespaces/shop/vpas/web/history";

fn web(min_replicas: u64) -> Value {
    vpa("web", &deployment("shop", "gone"), "Off")
        .with(json!({"spec": {"updatePolicy": {"minReplicas": min_replicas}}}))
}

/// One edit is made before a leap of two years, and two during it, of which the first is sealed. An hour has passed.
fn after_a_leap() -> Simulation {
    let mut store = Simulation::new(&["--retain-changes=9999d"]);
    store.put(&[deployment("shop", "other"), web(1)]);
    store.advance(730 * DAY);
    store.put(&[web(2), web(2).with(recommendation(100)), pod("shop", "web", "web")]);
    store.log_findings().unwrap();
    store.seal().unwrap();
    store.put(&[web(3)]);
    store.step_back(730 * DAY - HOUR);
    store.correct_times().unwrap();
    store
}

#[test]
fn what_was_logged_during_a_leap_is_dated_back_and_marked() {
    let history = after_a_leap().items(HISTORY);
    let (before, after) = ("2026-01-01T00:00:00.000Z", "2026-01-01T01:00:00.000Z");
    assert_eq!(each(&history, "/time"), [before, after, after]);
    assert_eq!(each(&history, "/caughtUp"), ["", "true", "true"]);
}

#[test]
fn later_events_have_their_own_time() {
    let mut store = after_a_leap();
    store.advance(MINUTE);
    store.put(&[web(4)]);
    let last = store.items(HISTORY)[3].take();
    assert_eq!((&last["time"], &last["caughtUp"]), (&json!(store.now()), &Value::Null));
}

#[test]
fn the_time_of_a_leap_is_not_synced() {
    assert_eq!(after_a_leap().ok("/v1/vpas?at=2026-01-01T00:30:00Z")["asOf"]["synced"], false);
}

#[test]
fn a_finding_that_opened_during_a_leap_is_dated_back() {
    let store = after_a_leap();
    assert_eq!(each(&store.items("/v1/findings"), "/since"), [store.now()]);
}

#[test]
fn a_corrected_store_is_sound_and_stays_corrected() {
    let mut store = after_a_leap();
    let events = store.items("/v1/events");
    store.run("verify");
    store.back_up_and_restore();
    assert_eq!(store.items("/v1/events"), events);
    assert!(each(&events, "/time").iter().all(|time| time.starts_with("2026-01-01")), "{events}");
}

#[test]
fn a_clock_that_is_behind_changes_no_time_and_its_events_are_marked() {
    for behind in [3 * HOUR, 20_000 * DAY] {
        let mut store = Simulation::new(&[]);
        for count in 1..6 {
            store.advance(HOUR);
            store.put(&[web(count)]);
        }
        let (times, last) = (each(&store.items(HISTORY), "/time"), store.now());
        store.step_back(behind);
        store.correct_times().unwrap();
        store.put(&[web(6)]);
        let history = store.items(HISTORY);
        assert_eq!((each(&history, "/time"), &history[5]["caughtUp"]), ([times, vec![last]].concat(), &json!(true)));
    }
}
