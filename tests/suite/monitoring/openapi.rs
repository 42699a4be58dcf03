//! The OpenAPI document, and the manual against it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vpa_index::harness::Harness;

use super::manual;

fn document() -> Value {
    let folder = tempfile::tempdir().unwrap();
    let harness = Harness::open(folder.path(), &[]).unwrap();
    harness.get("/openapi.json").unwrap().1
}

#[test]
fn every_schema_is_used_and_every_reference_resolves() {
    let document = document();
    let text = document.to_string();
    let used = text.split("\"#/components/schemas/").skip(1).map(|rest| rest.split('"').next().unwrap());
    let defined = document["components"]["schemas"].as_object().unwrap().keys().map(String::as_str);
    assert_eq!(BTreeSet::from_iter(used), BTreeSet::from_iter(defined));
}

#[test]
fn each_list_names_its_own_items_and_is_dated() {
    let document = document();
    let reference = |name: &str| json!({"$ref": format!("#/components/schemas/{name}")});
    for (path, item) in [
        ("/v1/vpas", "VpaSummary"),
        ("/v1/findings", "Finding"),
        ("/v1/overlaps", "Overlap"),
        ("/v1/events", "Event"),
        ("/v1/machines", "MachineSummary"),
        ("/v1/node-groups", "NodeGroup"),
        ("/v1/namespaces/{ns}/vpas/{vpa}/pods", "PodSummary"),
    ] {
        let answer = &document["paths"][path]["get"]["responses"]["200"]["content"]["application/json"]["schema"];
        let parts = &document.pointer(&answer["$ref"].as_str().unwrap()[1..]).unwrap()["allOf"];
        assert_eq!(parts[0]["properties"]["items"]["items"], reference(item), "{path}");
        assert_eq!(parts[1]["properties"]["asOf"], reference("AsOf"), "{path}");
    }
    assert_eq!(document["components"]["schemas"]["AsOf"]["properties"]["seq"]["type"], "integer");
}

#[test]
fn the_manual_has_every_route_and_parameter() {
    let manual = manual("api.md");
    for (path, operations) in document()["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            let route = format!("| `{} {path}` |", method.to_uppercase());
            let row = manual.lines().find(|line| line.starts_with(&route)).unwrap_or_else(|| panic!("no row {route}"));
            let listed = row.split('|').nth(2).unwrap().split('`').skip(1).step_by(2);
            let taken = operation["parameters"].as_array().into_iter().flatten().filter(|it| it["in"] == "query");
            let taken = taken.map(|it| it["name"].as_str().unwrap()).filter(|name| *name != "continue");
            assert_eq!(BTreeSet::from_iter(listed), BTreeSet::from_iter(taken), "{route}");
        }
    }
}

#[test]
fn the_manual_has_every_closed_set() {
    let manual = manual("api.md");
    // findings.md, effects.md, history.md and node-groups.md have these.
    let elsewhere = ["FindingReason", "Severity", "TimelineType", "EventType", "GapCause", "Class", "Rejection"];
    for (name, schema) in document()["components"]["schemas"].as_object().unwrap() {
        let Some(values) = schema["enum"].as_array().filter(|_| !elsewhere.contains(&name.as_str())) else { continue };
        let section = manual.split("\n### ").find(|it| it.starts_with(name)).unwrap_or_else(|| panic!("no {name}"));
        let rows = section.split("\n## ").next().unwrap().lines();
        let listed = rows.filter_map(|line| line.strip_prefix("| `")?.split('`').next());
        assert_eq!(Vec::from_iter(listed), Vec::from_iter(values.iter().filter_map(Value::as_str)), "{name}");
    }
}
