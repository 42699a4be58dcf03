//! What a real API server reported of single writes, replayed beside the events that they caused.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};

use super::users;
use crate::history::simulation::{MINUTE, Simulation};
use crate::support::objects::Edit;

fn cases(file: &str) -> Vec<Value> {
    let text =
        std::fs::read_to_string(format!("{}/tests/recordings/audit/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn commit(cluster: &mut Simulation, event: &Value) {
    let object = &event["object"];
    match event["type"].as_str().unwrap() {
        "DELETED" => drop(cluster.remove(object)),
        _ => cluster.watch(object["kind"].as_str().unwrap(), [object.to_string()]).unwrap(),
    }
}

/// Returns the users of the events that the case caused.
fn replay(cluster: &mut Simulation, case: &Value, report: impl FnOnce(&mut Simulation)) -> String {
    let after = cluster.seq();
    report(cluster);
    cluster.advance(Duration::from_millis(3));
    case["watch"].as_array().unwrap().iter().for_each(|event| commit(cluster, event));
    cluster.settle();
    let mut events = cluster.items(&format!("/v1/events?after={after}"));
    events.as_array_mut().unwrap().retain(|event| event["type"] != "Identified");
    users(&events).join(" ").replace("@example.com", "")
}

/// The recording begins after some objects were made.
fn create_if_missing(cluster: &mut Simulation, object: &Value) {
    let [kind, namespace, name] =
        [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap());
    if cluster.items(&format!("/v1/events?kind={kind}&namespace={namespace}&name={name}")) == json!([]) {
        let earlier =
            json!({"metadata": {"resourceVersion": "1", "deletionTimestamp": null, "labels": {"earlier": "yes"}}});
        commit(cluster, &json!({"type": "ADDED", "object": object.clone().with(earlier)}));
        cluster.wait(MINUTE).unwrap();
    }
}

#[test]
fn each_audit_entry_names_the_events_that_it_caused_and_no_other() {
    let (mut cluster, mut found) = (Simulation::new(&[]), BTreeMap::new());
    for case in cases("entries.jsonl") {
        let existing = case["watch"].as_array().unwrap().iter().filter(|event| event["type"] != "ADDED");
        existing.for_each(|event| create_if_missing(&mut cluster, &event["object"]));
        let mut entry = case["audit"].clone();
        let time = |text: &Value| text.as_str().unwrap().parse::<Timestamp>().unwrap();
        let took = time(&entry["stageTimestamp"]).duration_since(time(&entry["requestReceivedTimestamp"]));
        entry["requestReceivedTimestamp"] = cluster.now().into();
        entry["stageTimestamp"] = (time(&entry["requestReceivedTimestamp"]) + took).to_string().into();
        let named = replay(&mut cluster, &case, |cluster| _ = cluster.audit(&entry.to_string()).unwrap());
        found.extend((!named.is_empty()).then(|| (case["case"].as_str().unwrap().to_owned(), named)));
    }
    let expected = [
        ("Metadata create", "alice?"),
        ("Metadata create-generateName", "alice?"),
        ("Metadata update", "alice?"),
        ("Metadata patch", "alice?"),
        ("Metadata impersonated", "carol?"),
        ("Metadata client-audit-id", "alice?"),
        ("Metadata apply-creates", "alice?"),
        ("Metadata delete", "alice?"),
        ("Metadata deletecollection", "alice? alice?"),
        ("RequestResponse create", "alice"),
        ("RequestResponse create-generateName", "alice"),
        ("RequestResponse patch", "alice"),
        ("RequestResponse patch-status", "alice"),
        ("RequestResponse delete", "alice"),
        ("RequestResponse delete-with-finalizer", "alice"),
        // The other user only removed the finalizer.
        ("RequestResponse finalizer-removed", "alice"),
        ("RequestResponse deletecollection", "alice alice"),
        ("RequestResponse scale", "alice"),
        ("RequestResponse resize", "alice"),
        ("RequestResponse eviction", "alice? alice?"),
        ("RequestResponse pod-final-delete", "- alice?"),
    ];
    assert_eq!(found, BTreeMap::from(expected.map(|(case, named)| (case.to_owned(), named.to_owned()))));
    let everyone = cluster.items("/v1/events").to_string();
    assert!(!everyone.contains("bob@") && !everyone.contains("\"admin\""), "their writes all did nothing");
    assert_eq!(
        cluster.items("/v1/events?user=carol@example.com")[0]["user"],
        json!({"name": "carol@example.com",
        "groups": ["system:masters", "system:authenticated"], "impersonatedBy": "alice@example.com", "via": "audit", "certain": false})
    );
}

#[test]
fn each_review_names_the_events_that_it_caused_and_no_other() {
    let (mut cluster, mut found) = (Simulation::new(&[]), Vec::new());
    for case in cases("reviews.jsonl") {
        let requests = case["requests"].as_array().unwrap();
        // The recording leaves out some writes between its cases.
        for old in requests.iter().map(|request| &request["oldObject"]).filter(|old| !old.is_null()) {
            commit(&mut cluster, &json!({"type": "MODIFIED", "object": old}));
        }
        let named = replay(&mut cluster, &case, |cluster| requests.iter().for_each(|it| cluster.review(it).unwrap()));
        found.push(format!("{}: {named}", case["case"].as_str().unwrap()));
    }
    assert_eq!(
        found,
        [
            "create-generateName: alice",
            "create-exists: ",
            "patch: alice",
            "patch-no-op: ",
            "impersonated: carol",
            "denied-by-other-webhook: ",
            "delete: alice",
            "deletecollection: alice alice",
        ]
    );
    assert!(!cluster.items("/v1/events").to_string().contains("bob@"));
}
