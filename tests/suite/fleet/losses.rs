//! A ClickHouse that has lost rows is noticed, whether or not a request has failed meanwhile.

use serde_json::json;

use super::faults::assert_stuck;
use super::{WHOLE_LOG, shop, wait_until_shipped, web};
use crate::history::simulation::{HOUR, MINUTE, Simulation};
use crate::history::world::World;
use crate::support::objects::pod;
use crate::support::{ClickHouse, each, eventually};

#[track_caller]
fn assert_whole(database: &ClickHouse, store: &Simulation) {
    store.wait_until_shipped(database);
    for line in [WHOLE_LOG, "vpas -A", "sizing -A"] {
        assert_ne!(database.assert_agrees("a", &store.url(), line), json!([]), "{line}");
    }
}

#[test]
fn a_database_that_is_dropped_and_made_again_is_filled_again() {
    let database = ClickHouse::start();
    let service = shop(&database.url(), "a", &[]);
    wait_until_shipped(&database, || service.get("/v1/status"));
    database.sql("DROP DATABASE fleet SYNC");
    assert_stuck(&service, "Refused", "fleet init");
    let database = database.initialised();
    wait_until_shipped(&database, || service.get("/v1/status"));
    [WHOLE_LOG, "findings -A"]
        .iter()
        .for_each(|line| assert_ne!(database.assert_agrees("a", &service.url, line), json!([])));
}

#[test]
fn a_database_that_is_replaced_without_a_failed_request_is_filled_again() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    World::after(30, 10, &mut store);
    store.put(&[web("Off")]);
    store.ship(&database, "a");
    for table in ["log", "answers", "heartbeats"] {
        database.sql(&format!("TRUNCATE TABLE {table}"));
    }
    assert_whole(&database, &store);
}

#[test]
fn a_database_that_is_restored_from_a_backup_while_the_service_is_down_gets_the_rest_again() {
    let (mut database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let mut world = World::after(20, 11, &mut store);
    store.ship(&database, "a");
    store.stop_export();
    database.back_up();
    (0..20).for_each(|_| world.step(&mut store));
    store.put(&[web("Off")]);
    store.ship(&database, "a");
    store.while_closed(|_| database.restore());
    store.ship(&database, "a");
    assert_whole(&database, &store);
}

#[test]
fn what_the_database_has_lost_and_the_store_has_pruned_is_a_gap() {
    let (mut database, mut store) = (ClickHouse::start(), Simulation::new(&["--retain-pods=2h"]));
    store.put(&[pod("shop", "backed-up", "web")]);
    store.ship(&database, "a");
    store.stop_export();
    database.back_up();
    store.advance(MINUTE);
    store.put(&[pod("shop", "lost", "web")]);
    store.ship(&database, "a");
    store.stop_export();
    store.seal().unwrap();
    (0..6).for_each(|_| store.pass(HOUR));
    store.put(&[pod("shop", "kept", "web")]);
    database.restore();
    store.ship(&database, "a");
    let events = database.json("events -A --since 2020-01-01 --class pods")["items"].take();
    assert_eq!(each(&events, "/name"), ["backed-up", "", "kept"]);
    assert_eq!(events[1]["gap"]["reason"], "NotShipped");
}

#[test]
fn a_database_that_only_restarts_gets_nothing_again() {
    let mut database = ClickHouse::start();
    let service = shop(&database.url(), "a", &[]);
    wait_until_shipped(&database, || service.get("/v1/status"));
    database.process.kill();
    eventually("the failure", || service.get("/v1/status")["export"]["error"].is_string());
    database.restart();
    wait_until_shipped(&database, || service.get("/v1/status"));
    assert!(!service.process.log().contains("has lost rows"));
}
