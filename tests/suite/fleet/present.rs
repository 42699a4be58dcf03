//! The present is whole in the fleet, or says what it lacks.

use serde_json::{Value, json};

use super::{export_flags, strs, wait_until_shipped, web};
use crate::history::simulation::Simulation;
use crate::support::chance::noise;
use crate::support::objects::{Edit, deployment, pod, vpa};
use crate::support::{ClickHouse, ControlPlane, Service, command, each, eventually};
use crate::watching::proxy::Proxy;

/// So many VPAs with a megabyte of labels each.
fn fat_vpas(count: usize) -> Vec<Value> {
    let labels = json!({"metadata": {"labels": {"note": "x".repeat(1 << 20)}}});
    let target = |number: usize| deployment("noisy", &format!("app-{number}"));
    Vec::from_iter((0..count).map(|number| vpa(&format!("vpa-{number}"), &target(number), "Off").with(labels.clone())))
}

#[test]
fn a_namespace_whose_answer_is_too_large_is_cut_short_and_said_to_be() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    store.put(&[fat_vpas(20), vec![web("Off")]].concat());
    store.start_shipping(&database.url(), "a", &["--export-classes=pods"]);
    store.wait_until_shipped(&database);
    assert!(database.number("SELECT max(length(items)) FROM answers") <= 16 << 20);
    let cause = "the vpas of namespace noisy beyond the first 15";
    for line in ["vpas -A", "vpas -n noisy"] {
        assert!(database.ask(line).err.contains(cause), "{line}");
    }
    assert!(database.sql("SELECT cause FROM unknown WHERE route = 'vpas' AND namespace = 'noisy'").starts_with(cause));
    assert_eq!(each(&database.assert_agrees("a", &store.url(), "vpas -n shop"), "/name"), ["web"]);
}

#[test]
fn a_refusal_that_passes_is_not_shipped_as_an_answer() {
    let (database, cluster) = (ClickHouse::start(), ControlPlane::start());
    let note = noise(&mut fastrand::Rng::with_seed(1), 250_000);
    cluster
        .apply_all(&[web("Off"), pod("shop", "large", "x").with(json!({"metadata": {"annotations": {"note": note}}}))]);
    // The list of pods stalls, and with it the first sync.
    let proxy = Proxy::to(cluster.port);
    proxy.freeze_beyond(150_000);
    let kubeconfig = cluster.kubeconfig_with("admin-token", proxy.port, "default");
    let flags = export_flags(&database.url(), "a");
    let service = Service::launch(command().args(["serve", "--kubeconfig", &kubeconfig]).args(strs(&flags)));
    eventually("the VPA to arrive", || database.number("SELECT count() FROM events WHERE name = 'web'") > 0);
    eventually("its namespace to be asked about", || {
        database.number("SELECT count() FROM answers WHERE namespace = 'vpas' AND items LIKE '%shop%'") > 0
    });
    assert_eq!(database.sql("SELECT * FROM current_answers"), "");
    assert!(database.sql("SELECT cause FROM unknown WHERE route = 'vpas'").contains("the first sync has not finished"));
    assert!(database.ask("vpas -n shop").err.contains("the first sync has not finished"));

    proxy.thaw();
    wait_until_shipped(&database, || service.get("/v1/status"));
    assert_eq!(each(&database.assert_agrees("a", &service.url, "vpas -n shop"), "/name"), ["web"]);
}

#[test]
fn sql_says_what_a_service_cannot_see() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    store.put(&[web("Recreate")]);
    store.ship(&database, "a");
    assert_eq!(database.sql("SELECT * FROM unknown"), "");
    store.forbid("HorizontalPodAutoscaler").unwrap();
    store.wait_until_shipped(&database);
    let causes =
        database.sql("SELECT cause FROM unknown WHERE cluster = 'a' AND route = 'findings' AND namespace = 'shop'");
    assert!(causes.contains("cannot see HorizontalPodAutoscaler"), "{causes}");
}

#[test]
fn sql_says_that_a_clusters_answers_have_expired() {
    let (database, mut store) = (ClickHouse::start(), Simulation::new(&[]));
    store.ship(&database, "a");
    store.stop_export();
    database.sql("TRUNCATE TABLE answers");
    assert_eq!(database.sql("SELECT cause FROM unknown WHERE route = 'findings'"), "the fleet holds no answer of it\n");
}
