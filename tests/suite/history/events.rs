//! `/v1/events`: filters, pages and times.

use itertools::{Itertools, iproduct};
use serde_json::{Value, json};

use super::simulation::{HOUR, MINUTE, Simulation, seqs};
use super::world::World;
use crate::support::objects::{audit_entry, deployment, pod, vpa};
use crate::support::{each, rounds};

/// Some of the log is in segments, and some is not.
fn partly_sealed() -> Simulation {
    let mut store = Simulation::new(&[]);
    let mut world = World::new(1, &mut store);
    for _ in 0..4 {
        store.seal().unwrap();
        (0..15).for_each(|_| world.step(&mut store));
    }
    store
}

#[test]
fn every_filter_picks_what_a_scan_of_the_log_would() {
    let store = partly_sealed();
    let log = store.items("/v1/events");
    assert_eq!(seqs(&log), Vec::from_iter(1..=store.seq()));
    let mut types = each(&log, "/type");
    types.sort();
    types.dedup();
    assert_eq!(types, ["Added", "Deleted", "Gap", "Modified"]);

    let log = log.as_array().unwrap();
    let [early, late] = [2, 3].map(|part| log[log.len() * part / 5]["time"].as_str().unwrap());
    let starts = [(None, Some(early), Some(late)), (Some(log.len() as u64 * 4 / 5), None, None)];
    let kinds = [None, Some("VerticalPodAutoscaler"), Some("Pod"), Some("Deployment"), Some("Machine")];
    let mut found = 0;
    for (kind, namespace, name, (after, since, until)) in
        iproduct!(kinds, [None, Some("shop")], [None, Some("web"), Some("web-2-pod")], starts)
    {
        let is_wanted = |event: &&Value| {
            let has = |field: &str, wanted: Option<&str>| wanted.is_none_or(|wanted| event[field] == wanted);
            let time = event["time"].as_str().unwrap();
            has("kind", kind)
                && (event["type"] == "Gap" || has("namespace", namespace) && has("name", name))
                && after.is_none_or(|after| event["seq"].as_u64().unwrap() > after)
                && since.is_none_or(|since| time >= since)
                && until.is_none_or(|until| time <= until)
        };
        let expected: Value = log.iter().filter(is_wanted).cloned().collect();
        let parameters = [("kind", kind), ("namespace", namespace), ("name", name), ("since", since), ("until", until)];
        let query = serde_urlencoded::to_string((
            parameters[0],
            parameters[1],
            parameters[2],
            parameters[3],
            parameters[4],
            ("after", after),
        ));
        let path = format!("/v1/events?limit=17&{}", query.unwrap());
        assert_eq!(store.items(&path), expected, "{path}");
        found += usize::from(expected != json!([]));
    }
    assert!(found > 20, "{found}");
    assert_eq!(store.items("/v1/events?kind=deployment.apps"), store.items("/v1/events?kind=Deployment"));
}

#[test]
fn each_event_is_of_one_class() {
    let store = partly_sealed();
    let of_class = |class: &str| seqs(&store.items(&format!("/v1/events?class={class}")));
    let mut all = ["changes", "pods", "recommendations"].map(of_class).concat();
    all.sort_unstable();
    assert_eq!(all, Vec::from_iter(1..=store.seq()));
}

#[test]
fn order_and_times_hold_when_the_clock_steps_back() {
    let mut store = Simulation::new(&[]);
    let web = |mode| [vpa("web", &deployment("shop", "web"), mode)];
    store.advance(2 * HOUR);
    let first = store.put(&web("Off"));
    store.step_back(HOUR);
    store.put(&web("Initial"));
    store.advance(HOUR + MINUTE);
    store.put(&web("Recreate"));

    let history = store.items("/v1/namespaces/shop/vpas/web/history");
    assert_eq!(seqs(&history), [first, first + 1, first + 2]);
    assert_eq!(each(&history, "/time"), ["02:00", "02:00", "02:01"].map(|time| format!("2026-01-01T{time}:00.000Z")));
    assert_eq!(store.ok("/v1/namespaces/shop/vpas/web?at=2026-01-01T02:00:30Z")["mode"], "Initial");
    assert_eq!(store.get("/v1/namespaces/shop/vpas/web?at=2026-01-01T01:30:00Z").unwrap().0, 404);
}

#[test]
fn bad_questions_are_refused_by_cause() {
    let (store, other) = (Simulation::new(&[]), Simulation::new(&[]));
    let foreign = other.ok("/v1/events?limit=1")["continue"].as_str().unwrap().to_owned();
    for (path, status, cause) in [
        ("/v1/events?after=99999", 400, "beyond"),
        ("/v1/events?after=soon", 400, "after"),
        ("/v1/events?since=noon", 400, "RFC 3339"),
        ("/v1/events?since=2026-01-02T00:00:00Z&until=2026-01-01T00:00:00Z", 400, "later than until"),
        ("/v1/events?class=all", 400, "class"),
        ("/v1/events?at=1", 400, "at"),
        (&format!("/v1/events?continue={foreign}"), 400, "another store"),
        ("/v1/namespaces/shop/vpas/web/history", 404, "none in the retained history"),
        ("/v1/namespaces/shop/vpas/web/recommendations", 404, "none in the retained history"),
    ] {
        let (actual, problem) = store.get(path).unwrap();
        assert!(actual == status && problem["detail"].as_str().unwrap().contains(cause), "{path}: {problem}");
    }
    let unwatched = store.ok("/v1/events?kind=Secret");
    assert!(unwatched["items"] == json!([]) && unwatched["unknown"][0].as_str().unwrap().contains("Secret"));
}

#[test]
fn a_gap_with_many_audited_writes_lists_the_oldest_and_counts_the_rest() {
    let (mut store, count) = (Simulation::new(&[]), rounds(3_000, 120_000));
    store.advance(HOUR);
    store.list("Pod", [""; 0]).unwrap();
    // The newest are uploaded first.
    let entry = |number: usize| {
        let time = jiff::Timestamp::from_millisecond(1_767_225_660_000 + number as i64).unwrap().to_string();
        audit_entry("create", &pod(&format!("ci-{}", number % 20), &number.to_string(), "ci"), "jobs", &time)
            .to_string()
    };
    for numbers in &(0..count).rev().chunks(5_000) {
        store.audit(&numbers.map(entry).join("\n")).unwrap();
        store.advance(MINUTE);
        store.log_identities().unwrap();
    }
    let gap = store.items("/v1/events?kind=Pod")[0].take();
    assert_eq!(each(&gap["writes"], "/name"), Vec::from_iter((0..1_000).map(|number| number.to_string())));
    assert_eq!(gap["moreWrites"], count - 1_000);
}
