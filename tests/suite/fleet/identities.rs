//! Who made a change comes later than the change, and reaches its row.

use serde_json::{Value, json};

use super::WHOLE_LOG;
use crate::history::simulation::{MINUTE, Simulation};
use crate::identities::gaps::eventful_gap;
use crate::identities::{shop, web};
use crate::support::objects::Edit;
use crate::support::{ClickHouse, each};

fn users(database: &ClickHouse, store: &Simulation) -> Vec<String> {
    store.wait_until_shipped(database);
    each(&database.assert_agrees("a", &store.url(), "history web -n shop"), "/user/name")
}

fn shipping(flags: &[&'static str]) -> (ClickHouse, Simulation) {
    let (database, mut store) = (ClickHouse::start(), shop(flags));
    store.ship(&database, "a");
    (database, store)
}

#[test]
fn a_user_who_is_learned_after_the_event_was_shipped_is_added_to_it() {
    let (database, mut store) = shipping(&[]);
    let entry = store.edit(&web("Recreate"), "admin").with(json!({"impersonatedUser": {"username": "bob"}}));
    assert_eq!(users(&database, &store), ["", ""]);
    store.report(&[entry]);
    assert_eq!(users(&database, &store), ["", "bob"]);
    for user in ["admin", "bob"] {
        let events = database.assert_agrees("a", &store.url(), &format!("{WHOLE_LOG} --user {user}"));
        assert_eq!(each(&events, "/user/impersonatedBy"), ["admin"]);
    }
}

#[test]
fn a_name_that_is_taken_back_is_taken_back_in_the_fleet() {
    let (database, mut store) = shipping(&[]);
    let entry = store.edit(&web("Recreate"), "alice");
    store.report(std::slice::from_ref(&entry));
    assert_eq!(users(&database, &store), ["", "alice"]);
    store.report(&[entry.with(json!({"user": {"username": "bob"}}))]);
    assert_eq!(users(&database, &store), ["", ""]);
}

#[test]
fn a_name_that_was_learned_while_the_clock_was_ahead_can_be_taken_back() {
    let (database, mut store) = shipping(&[]);
    let entry = store.edit(&web("Recreate"), "alice");
    store.report(std::slice::from_ref(&entry));
    assert_eq!(users(&database, &store), ["", "alice"]);
    // The last release put the time at which it knew the user into the low 48 bits. This is one in 2096.
    let ahead = "bitOr(bitAnd(precedence, bitNot(toUInt64(0xFFFFFFFFFFFF))), 4000000000000) AS precedence";
    database.sql(&format!("INSERT INTO log SELECT * REPLACE ({ahead}) FROM log WHERE user = 'alice'"));
    store.report(&[entry.with(json!({"user": {"username": "bob"}}))]);
    assert_eq!(users(&database, &store), ["", ""]);
}

#[test]
fn a_deferred_deletion_is_the_doing_of_whoever_began_it_however_late_that_is_learned() {
    let (database, mut store) = shipping(&[]);
    let marked = web("Off").with(json!({"metadata": {"deletionTimestamp": store.now(), "finalizers": ["a/b"]}}));
    let entry = store.edit(&marked, "alice").with(json!({"verb": "delete"}));
    store.advance(MINUTE);
    store.remove(&marked);
    assert_eq!(users(&database, &store), ["", "", ""]);
    store.report(&[entry]);
    assert_eq!(users(&database, &store), ["", "alice", "alice"]);
}

#[test]
fn the_user_stands_when_only_one_replica_has_learned_it() {
    let (database, mut told, mut other) = (ClickHouse::start(), shop(&[]), shop(&[]));
    other.edit(&web("Recreate"), "alice");
    told.advance(MINUTE);
    let entry = told.edit(&web("Recreate"), "alice");
    told.report(&[entry]);
    told.ship(&database, "a");
    other.ship(&database, "a");
    assert_eq!(each(&database.json("history web -n shop")["items"], "/user/name"), ["", "alice"]);
}

#[test]
fn the_writes_inside_a_gap_are_listed_and_filtered_as_the_service_does() {
    let (database, (mut store, entries)) = (ClickHouse::start(), eventful_gap());
    store.ship(&database, "a");
    store.report(&entries);
    store.wait_until_shipped(&database);
    let writes = |line: &str| {
        let events = database.assert_agrees("a", &store.url(), line);
        let lists = events.as_array().unwrap().iter().filter_map(|event| event["writes"].as_array());
        lists.flatten().map(|write| write["user"]["name"].clone()).collect::<Value>()
    };
    assert_eq!(writes(WHOLE_LOG), json!(["team-a", "team-a", "team-b", "admin"]));
    assert_eq!(writes("events -n shop --since 2020-01-01 --user team-a"), json!(["team-a", "team-a"]));
    assert_eq!(writes("history web -n shop"), json!(["team-a", "admin"]));
}

#[test]
fn with_no_identities_none_is_shipped_even_of_those_on_record() {
    let (database, mut store) = (ClickHouse::start(), shop(&[]));
    let entry = store.edit(&web("Recreate"), "alice");
    store.report(&[entry]);
    store.reopen_with(&["--no-identities"]);
    store.ship(&database, "a");
    assert!(!database.sql("SELECT * FROM log").contains("alice"));
}
