//! What the last release left in ClickHouse and in the data folder, after `fleet init` is run again.

use serde_json::{Value, json};

use super::web;
use crate::history::simulation::Simulation;
use crate::support::{ClickHouse, each};

const DATABASE: &str = include_str!("../../clickhouse/second-release/database.sql");
/// The items that its commands printed, by command.
const ANSWERS: &str = include_str!("../../clickhouse/second-release/answers.json");

fn upgraded() -> ClickHouse {
    let database = ClickHouse::empty();
    database.run_script(DATABASE);
    database.initialised()
}

#[test]
fn its_rows_give_the_answers_that_they_gave() {
    let (database, answers) = (upgraded(), serde_json::from_str::<Value>(ANSWERS).unwrap());
    for (line, items) in answers.as_object().unwrap() {
        assert_ne!(*items, json!([]), "{line}");
        assert_eq!(database.json(line)["items"], *items, "{line}");
    }
}

#[test]
fn its_tables_become_like_new_ones() {
    let columns = "SELECT table, name, type, default_expression FROM system.columns WHERE database = 'fleet'";
    assert_eq!(upgraded().sql(columns), ClickHouse::start().sql(columns));
}

#[test]
fn rows_that_it_dated_in_the_future_give_way() {
    let (database, mut store) = (ClickHouse::empty(), Simulation::new(&[]));
    let id = store.ok("/v1/status")["storeId"].take();
    database.run_script(DATABASE);
    let ahead = format!("'{}' AS store, sent_ms + 315360000000 AS sent_ms", id.as_str().unwrap());
    for table in ["answers", "heartbeats"] {
        database.sql(&format!("INSERT INTO {table} SELECT * REPLACE ('a' AS cluster, {ahead}) FROM {table}"));
    }
    let database = database.initialised();
    store.put(&[web("InPlaceOrRecreate")]);
    store.ship(&database, "a");
    assert_eq!(each(&database.assert_agrees("a", &store.url(), "vpas -A"), "/mode"), ["InPlaceOrRecreate"]);
}

#[test]
fn shipping_goes_on_from_its_cursor() {
    let (database, mut store) = (upgraded(), Simulation::new(&[]));
    let position = json!({"seq": store.seq(), "time": store.now(), "since": "1970-01-01T00:00:00.000Z", "known": []});
    let cursor = json!({
        "store": store.ok("/v1/status")["storeId"],
        "destination": format!("{} as a", database.url()),
        "classes": {"changes": position, "pods": position, "recommendations": position},
    });
    store.while_closed(|data| std::fs::write(data.join("export"), cursor.to_string()).unwrap());
    store.put(&[web("Off")]);
    store.ship(&database, "a");
    assert_eq!(database.sql("SELECT name FROM log WHERE cluster = 'a'"), "web\n");
}
