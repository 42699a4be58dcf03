//! The OpenAPI document, and the manual against it.

use std::collections::BTreeSet;

use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::cli::manual::{captured, pages, read};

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
fn every_route_and_query_parameter_is_described() {
    for (path, operations) in document()["paths"].as_object().unwrap() {
        for (method, operation) in operations.as_object().unwrap() {
            assert!(operation["summary"].is_string(), "{method} {path}");
            let parameters = operation["parameters"].as_array().into_iter().flatten();
            for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
                assert!(parameter["description"].is_string(), "{} of {path}", parameter["name"]);
            }
        }
    }
}

#[test]
fn every_route_that_the_manual_names_exists() {
    let manual: String = pages().iter().map(|page| read(page)).collect();
    let named = captured(r"(/v1/[\w/-]+)", &manual);
    assert!(named.len() > 5);
    let document = document();
    let routes = Vec::from_iter(document["paths"].as_object().unwrap().keys());
    let fits = |route: &str, path: &str| {
        route.split('/').count() == path.split('/').count()
            && route.split('/').zip(path.split('/')).all(|(part, given)| part == given || part.starts_with('{'))
    };
    for path in named {
        assert!(routes.iter().any(|route| fits(route, &path)), "{path}");
    }
}

#[test]
fn every_value_of_an_enum_is_explained_by_its_description_or_by_the_manual() {
    let document = document();
    let schemas = document["components"]["schemas"].as_object().unwrap();
    let enums = Vec::from_iter(schemas.iter().filter(|(_, schema)| schema["enum"].is_array()));
    assert!(enums.len() > 10);
    for (name, schema) in enums {
        let explanation = match name.as_str() {
            "FindingReason" => read("docs/findings.md"),
            "ProblemCode" => read("docs/api.md"),
            "Class" | "EventType" => read("docs/history.md"),
            _ => schema["description"].as_str().unwrap_or_default().to_owned(),
        };
        for value in schema["enum"].as_array().unwrap() {
            assert!(explanation.contains(&format!("`{}`", value.as_str().unwrap())), "{value} of {name}");
        }
    }
}
