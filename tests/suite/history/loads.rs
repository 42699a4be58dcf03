//! A moment in the middle of a relist or of a dump, whose state never was.

use serde_json::{Value, json};

use super::simulation::{HOUR, MINUTE, Simulation, text};
use crate::support::objects::{Edit, app, deployment, vpa};
use crate::support::{Service, each};

const SECOND: std::time::Duration = std::time::Duration::from_secs(1);

/// For each name, a Deployment and its VPA. Only a dump has UIDs.
fn apps(names: &[&str]) -> Vec<Value> {
    let of_name = |name: &&str| {
        let workload = deployment("shop", name).with(json!({"metadata": {"uid": name}}));
        [vpa(name, &workload, "Off"), workload]
    };
    names.iter().flat_map(of_name).collect()
}

/// Lists each kind in turn, a second apart.
fn relist(store: &mut Simulation, objects: &[Value], kinds: &[&str]) {
    for kind in kinds {
        store.advance(SECOND);
        let listed = objects.iter().filter(|object| object["kind"] == *kind);
        let listed = Vec::from_iter(listed.map(|object| store.stamp(object).to_string()));
        store.list(kind, listed).unwrap();
    }
}

/// During an outage, two apps are replaced by twenty. Returns the number of the first gap.
fn outage(store: &mut Simulation) -> u64 {
    let gap = store.put(&apps(&["a", "b"])) + 1;
    store.advance(HOUR);
    let names = Vec::from_iter((0..20).map(|number| format!("app-{number}")));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    relist(store, &apps(&names), &["VerticalPodAutoscaler", "Deployment", "Job"]);
    gap
}

#[test]
fn a_number_inside_a_relist_stands_for_its_end() {
    let mut store = Simulation::new(&[]);
    let (gap, end) = (outage(&mut store), store.seq());
    store.advance(SECOND);
    store.remove(&deployment("shop", "app-0"));
    for _ in ["recent", "sealed"] {
        for seq in gap + 1..=end {
            let answer = store.ok(&format!("/v1/findings?at={seq}"));
            assert_eq!((&answer["items"], &answer["asOf"]["seq"]), (&json!([]), &json!(end)), "at {seq}");
        }
        store.seal().unwrap();
    }
}

#[test]
fn a_time_inside_a_relist_gets_its_end_and_is_not_synced() {
    let mut store = Simulation::new(&[]);
    outage(&mut store);
    let answer = store.ok("/v1/findings?at=2026-01-01T01:00:01.500Z");
    assert_eq!((&answer["items"], &answer["asOf"]["synced"]), (&json!([]), &json!(false)));
}

#[test]
fn a_relist_does_not_reach_into_the_next() {
    let mut store = Simulation::new(&[]);
    let (gap, end) = (outage(&mut store), store.seq());
    relist(&mut store, &apps(&["z"]), &["Deployment", "VerticalPodAutoscaler"]);
    assert_eq!(store.ok(&format!("/v1/vpas?at={}", gap + 1))["asOf"]["seq"], end);
}

#[test]
fn a_vpa_that_went_during_an_outage_is_shown_with_its_pods_from_before_it() {
    let (mut store, objects) = (Simulation::new(&[]), app("shop", "web"));
    let whole = store.put(&[&objects[..], &[vpa("web", &objects[0], "Recreate")]].concat());
    store.advance(10 * MINUTE);
    relist(&mut store, &[], &["ReplicaSet", "Pod", "Deployment", "VerticalPodAutoscaler"]);
    let (_, problem) = store.get("/v1/namespaces/shop/vpas/web").unwrap();
    assert_eq!(problem["deleted"]["withPodsAt"], whole);
}

/// Serves the second of two dumps. Returns the first's last event and its time.
fn two_dumps(data: &std::path::Path) -> (Service, Value) {
    let flags = ["--data-dir", text(data)];
    let first = Service::of(&apps(&["a", "b"]), &flags);
    let as_of = first.get("/v1/vpas")["asOf"].take();
    first.stop();
    (Service::of(&apps(&["c", "d"]), &flags), as_of)
}

#[test]
fn a_number_inside_a_dump_stands_for_its_end() {
    let data = tempfile::tempdir().unwrap();
    let (service, first) = two_dumps(data.path());
    let end = service.get("/v1/vpas")["asOf"]["seq"].as_u64().unwrap();
    for seq in first["seq"].as_u64().unwrap() + 2..=end {
        assert_eq!(service.items(&format!("/v1/findings?at={seq}")), json!([]), "at {seq}");
        assert_eq!(each(&service.items(&format!("/v1/vpas?at={seq}")), "/name"), ["c", "d"], "at {seq}");
    }
}

#[test]
fn every_gap_between_dumps_begins_at_the_dump_before() {
    let data = tempfile::tempdir().unwrap();
    let (service, first) = two_dumps(data.path());
    let mut starts = each(&service.items("/v1/events"), "/gap/since");
    starts.retain(|since| !since.is_empty());
    assert_eq!(starts, [first["time"].as_str().unwrap(); 2]);
}
