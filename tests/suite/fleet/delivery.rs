//! At least once on the way, and exactly once when read.

use serde_json::json;

use super::{WHOLE_LOG, shop, wait_until_shipped, web};
use crate::history::simulation::{DAY, HOUR, MINUTE, Simulation};
use crate::history::world::World;
use crate::support::objects::{Edit, pod, recommendation};
use crate::support::{ClickHouse, each};

/// Merges are stopped so that repeats stay in the table, and only the views can fold them.
fn without_merges() -> ClickHouse {
    let database = ClickHouse::start();
    database.sql("SYSTEM STOP MERGES");
    database
}

#[test]
fn a_restart_sends_nothing_again() {
    let (database, mut store) = (without_merges(), Simulation::new(&[]));
    World::after(30, 1, &mut store);
    store.ship(&database, "a");
    store.while_closed(|_| ());
    store.put(&[web("InPlaceOrRecreate")]);
    store.ship(&database, "a");
    assert_eq!(database.number("SELECT count() FROM log"), store.seq());
}

#[test]
fn a_restored_store_sends_all_again_and_it_reads_once() {
    let (database, mut store) = (without_merges(), Simulation::new(&[]));
    let mut world = World::after(60, 2, &mut store);
    store.log_findings().unwrap();
    store.ship(&database, "a");
    let before = store.seq();
    store.back_up_and_restore();
    (0..20).for_each(|_| world.step(&mut store));
    store.log_findings().unwrap();
    store.ship(&database, "a");
    assert_eq!(database.number("SELECT count() FROM log"), before + store.seq());
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
}

#[test]
fn a_cursor_that_is_torn_costs_only_a_repeat() {
    let (database, mut store) = (without_merges(), Simulation::new(&[]));
    World::after(20, 3, &mut store);
    store.ship(&database, "a");
    store.while_closed(|data| std::fs::write(data.join("export"), "{\"store\":").unwrap());
    store.ship(&database, "a");
    assert_eq!(database.number("SELECT count() FROM log"), 2 * store.seq());
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
}

#[test]
fn a_replica_that_starts_a_month_later_adds_no_creation_and_opens_no_finding_again() {
    let (database, mut first, mut second) = (without_merges(), Simulation::new(&[]), Simulation::new(&[]));
    let [created, edited] = ["Initial", "Recreate"].map(|mode| first.stamp(&web(mode)).to_string());
    first.watch("VerticalPodAutoscaler", [&created, &edited]).unwrap();
    first.log_findings().unwrap();
    second.advance(40 * DAY);
    second.list("VerticalPodAutoscaler", [&edited]).unwrap();
    second.log_findings().unwrap();
    for store in [&mut first, &mut second] {
        store.advance(MINUTE);
        store.delete("VerticalPodAutoscaler", "shop", "web").unwrap();
        store.ship(&database, "a");
    }
    let events = |kind: &str| {
        database.sql(&format!("SELECT type, seen FROM events WHERE kind = '{kind}' AND name != '' ORDER BY time, seq"))
    };
    assert_eq!(events("VerticalPodAutoscaler"), "Added\tlive\nModified\tlive\nDeleted\tlive\n");
    assert_eq!(events("Finding"), "Added\tlive\n");
}

fn recommend_for(store: &mut Simulation, hours: u64) {
    for step in 0..3 * hours {
        store.put(&[web("Off").with(recommendation(100 + store.seq() + step))]);
        store.pass(20 * MINUTE);
    }
    store.seal().unwrap();
}

#[test]
fn an_old_store_ships_its_retained_history_with_the_thinned_hours_and_no_gap() {
    let (database, mut store) =
        (ClickHouse::start(), Simulation::new(&["--retain-full-recommendations=2h", "--retain-pods=1h"]));
    store.put(&[pod("shop", "early", "web")]);
    recommend_for(&mut store, 8);
    assert!(store.reach()[1] > 0);
    store.ship(&database, "a");
    let events = database.assert_agrees("a", &store.url(), "history web -n shop --recommendations");
    assert!(each(&events, "/approximate").contains(&"true".into()));
    assert_eq!(database.number("SELECT count() FROM events WHERE kind = 'Store'"), 0);
}

#[test]
fn pruning_that_overtakes_the_cursor_is_shipped_as_a_gap() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&["--retain-pods=2h"]));
    store.put(&[pod("shop", "shipped", "web")]);
    store.ship(&database, "a");
    store.stop_export();
    let since = store.now();
    store.advance(MINUTE);
    store.put(&[pod("shop", "pruned", "web")]);
    store.seal().unwrap();
    (0..6).for_each(|_| store.pass(HOUR));
    store.put(&[pod("shop", "kept", "web")]);
    store.ship(&database, "a");

    let answer = database.json("events -A --since 2020-01-01 --class pods");
    assert_eq!(each(&answer["items"], "/name"), ["shipped", "", "kept"]);
    assert_eq!(answer["items"][1]["gap"], json!({"reason": "NotShipped", "since": since}));
    assert_eq!(store.ok("/v1/status")["export"]["gaps"], 1);
    let gaps =
        |line: &str| database.json(&format!("events -A --since 2020-01-01 --kind {line}"))["coverage"]["gaps"].take();
    assert_eq!((gaps("Pod"), gaps("vpa")), (json!(1), json!(0)));
}

#[test]
fn thinning_that_overtakes_the_cursor_is_a_gap_too() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&["--retain-full-recommendations=2h"]));
    store.ship(&database, "a");
    store.stop_export();
    recommend_for(&mut store, 6);
    store.ship(&database, "a");
    assert_eq!(database.sql("SELECT class FROM events WHERE kind = 'Store'"), "recommendations\n");
}

#[test]
fn a_class_that_is_left_out_is_said_to_be_and_is_caught_up_on_when_chosen() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    World::after(30, 4, &mut store);
    store.start_shipping(&database.url(), "a", &["--export-classes=changes"]);
    store.wait_until_shipped(&database);
    assert_eq!(database.sql("SELECT DISTINCT class FROM log"), "changes\n");
    assert_eq!(database.json("events -A --kind Pod")["unknown"], json!(["cluster a: it does not ship the class pods"]));
    database.assert_agrees("a", &store.url(), "sizing -A");

    store.ship(&database, "a");
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
}

#[test]
fn a_backlog_of_several_batches_arrives_whole() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let note = |number: usize| json!({"metadata": {"labels": {"note": format!("{number}{}", "x".repeat(100_000))}}});
    store.put(&Vec::from_iter((0..100).map(|number| web("Off").with(note(number)))));
    database.sql("SYSTEM STOP MERGES");
    store.ship(&database, "a");
    assert_eq!(database.number("SELECT count() FROM log"), store.seq());
    assert!(database.number("SELECT uniqExact(_part) FROM log") > 2);
}

#[test]
fn the_time_between_two_stores_is_a_gap_after_which_a_finding_opens_again() {
    let database = ClickHouse::start();
    for _ in 0..2 {
        let service = shop(&database.url(), "a", &[]);
        wait_until_shipped(&database, || service.get("/v1/status"));
        drop(service);
        // The last heartbeat is made as old as it will be once the next ones have been missed.
        database.sql("INSERT INTO heartbeats SELECT * REPLACE (received - 60 AS received, sent_ms + 1 AS sent_ms) FROM heartbeats FINAL");
    }
    // Objects in files have no UID, so each store's first sight of one stands.
    let history = database.json("history web -n shop");
    assert_eq!(
        (each(&history["items"], "/gap/reason"), &history["coverage"]["gaps"]),
        (vec!["".into(), "StoreReplaced".into(), "".into()], &json!(1))
    );
    assert_eq!(database.sql("SELECT type FROM events WHERE name LIKE 'TargetMissing/%/checkout'"), "Added\nAdded\n");
}
