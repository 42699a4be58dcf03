//! Which answer and which heartbeat stands does not depend on the service's clock.

use std::path::Path;

use super::web;
use crate::history::simulation::{Simulation, copy};
use crate::support::objects::{deployment, vpa};
use crate::support::{ClickHouse, each};

/// Leaves the rows as a service would have whose clock was a year ahead.
fn date_a_year_ahead(database: &ClickHouse) {
    for table in ["answers", "heartbeats"] {
        let ahead = "clock_ms + 31536000000 AS clock_ms";
        database.sql(&format!("INSERT INTO {table} SELECT * REPLACE ({ahead}) FROM {table} FINAL"));
    }
}

/// `meanwhile` gets the closed data folder, and a copy of it from before the last shipments.
#[track_caller]
fn assert_goes_on_after(meanwhile: impl FnOnce(&Path, &Path)) {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    let (earlier, gone) = (store.scratch.path().join("earlier"), vpa("web", &deployment("gone", "web"), "Off"));
    store.put(&[web("Off"), gone.clone()]);
    store.ship(&database, "a");
    store.while_closed(|data| copy(data, &earlier));
    store.put(&[web("Initial")]);
    store.ship(&database, "a");
    store.while_closed(|data| {
        date_a_year_ahead(&database);
        meanwhile(data, &earlier);
    });
    store.put(&[web("Recreate")]);
    store.remove(&gone);
    store.ship(&database, "a");
    assert_eq!(each(&database.json("vpas -A")["items"], "/mode"), ["Recreate"]);
    assert_eq!(database.number("SELECT count() FROM clusters WHERE sent_ms < (toUInt64(now()) + 86400) * 1000"), 1);
}

#[test]
fn rows_dated_in_the_future_give_way_after_a_restart() {
    assert_goes_on_after(|_, _| ());
}

#[test]
fn rows_dated_in_the_future_give_way_after_the_cursor_is_lost() {
    assert_goes_on_after(|data, _| std::fs::remove_file(data.join("export")).unwrap());
}

#[test]
fn rows_dated_in_the_future_give_way_after_the_volume_is_rolled_back() {
    assert_goes_on_after(|data, earlier| {
        std::fs::remove_dir_all(data).unwrap();
        copy(earlier, data);
    });
}
