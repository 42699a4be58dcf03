//! A ClickHouse that is absent, refuses or hangs holds up nothing, and the service says which it is.

use std::io::{Read, Write};
use std::net::TcpListener;

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{WHOLE_LOG, export_flags, shop, strs, wait_until_shipped};
use crate::history::simulation::Simulation;
use crate::history::world::World;
use crate::support::{ClickHouse, Service, cli, eventually, settles};

/// Returns `export` of the status.
#[track_caller]
pub fn assert_stuck(service: &Service, cause: &str, part: &str) -> Value {
    let export = || service.get("/v1/status")["export"].take();
    eventually(part, || export()["error"].as_str().is_some_and(|error| error.contains(part)));
    assert_eq!(export()["cause"], cause);
    assert!(service.fetch("/metrics").text().contains(&format!("vpa_index_export_failing{{cause=\"{cause}\"}} 1\n")));
    export()
}

#[test]
fn while_clickhouse_is_absent_or_has_no_tables_the_status_says_so_and_then_all_arrives() {
    let mut database = ClickHouse::empty();
    database.process.kill();
    let service = shop(&database.url(), "a", &[]);
    assert_eq!(assert_stuck(&service, "Unreachable", "cannot reach")["seq"], 0);
    assert!(cli(&["status", "--server", &service.url]).out.contains("cannot reach"));
    database.restart();
    assert_eq!(assert_stuck(&service, "Refused", "fleet init")["seq"], 0);

    let database = database.initialised();
    wait_until_shipped(&database, || service.get("/v1/status"));
    database.assert_agrees("a", &service.url, WHOLE_LOG);
    settles("no error", Value::Null, || service.get("/v1/status")["export"]["error"].take());
    assert_eq!(service.process.log().matches("cannot ship").count(), 2, "each cause is logged once");
}

#[test]
fn a_column_that_the_table_lacks_is_refused_and_not_skipped() {
    let database = ClickHouse::start();
    database.sql("ALTER TABLE log DROP COLUMN message");
    assert_eq!(assert_stuck(&shop(&database.url(), "a", &[]), "Refused", "message")["seq"], 0);
}

#[test]
fn a_clickhouse_that_hangs_holds_up_neither_the_writer_nor_a_stop() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    store.ship(&database, "a");
    let (shipped, service) = (store.seq(), shop(&database.url(), "b", &[]));
    database.process.signal(Signal::STOP);
    World::after(50, 5, &mut store);
    assert_eq!(store.ok("/v1/status")["export"]["seq"], shipped);
    eventually("the lag to grow", || {
        let metrics = service.fetch("/metrics").text();
        metrics
            .lines()
            .find_map(|line| line.strip_prefix("vpa_index_export_lag_seconds "))
            .unwrap()
            .parse::<f64>()
            .unwrap()
            > 1.0
    });
    service.stop();
    database.process.signal(Signal::CONT);
    database.assert_agrees("a", &store.url(), WHOLE_LOG);
}

#[test]
fn a_page_with_status_200_is_no_acknowledgement() {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}/fleet", listener.local_addr().unwrap());
    std::thread::spawn(move || {
        for mut stream in listener.incoming().flatten() {
            stream.read_exact(&mut [0; 4]).ok();
            stream.write_all(b"HTTP/1.1 200 OK\r\ncontent-length: 7\r\nconnection: close\r\n\r\nSign in").ok();
            std::io::copy(&mut stream, &mut std::io::sink()).ok();
        }
    });
    assert_eq!(assert_stuck(&shop(&url, "a", &[]), "Refused", "does not answer as ClickHouse")["seq"], 0);
}

#[test]
fn services_that_watch_different_things_under_one_name_are_pointed_out() {
    let database = ClickHouse::start();
    let _services = ["shop", "data"].map(|namespace| shop(&database.url(), "a", &["--namespace", namespace]));
    eventually("a warning", || database.ask("vpas -A").err.contains("give each its own --cluster-name"));
}

#[test]
fn a_namespace_that_a_cluster_does_not_watch_is_unknown() {
    let database = ClickHouse::start();
    let flags = export_flags(&database.url(), "a");
    let mut store = Simulation::new(&["--namespace=shop"]);
    store.export(&strs(&flags)).unwrap();
    store.wait_until_shipped(&database);
    for line in ["findings -n data", "events -n data"] {
        assert_eq!(database.json(line)["unknown"], json!(["cluster a: namespace data is not watched"]));
    }
}
