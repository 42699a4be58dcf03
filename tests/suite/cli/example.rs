//! `serve --example`.

use serde_json::json;

use super::{Workdir, assert_refused};
use crate::support::{Service, cli, each};

#[test]
fn the_example_holds_an_incident_and_says_that_it_is_made_up() {
    let service = Service::start(&["--example"]);
    let timeline = service.get("/v1/namespaces/shop/vpas/web/timeline");
    assert_eq!(timeline["asOf"]["example"], true);
    let of = |r#type: &str| {
        json!(Vec::from_iter(timeline["items"].as_array().unwrap().iter().filter(|it| it["type"] == r#type)))
    };
    let editors = each(&of("SpecChanged"), "/user/name");
    assert!(editors.len() == 2 && editors[0].contains("argocd") && editors[1] == "kubernetes-admin", "{editors:?}");

    let kill = &of("OomKilled")[3]["time"];
    let errors = |at: &str| each(&service.items(&format!("/v1/findings?severity=error&at={at}")), "/reason");
    let capped = "RecommendationCapped".to_owned();
    assert!(errors(kill.as_str().unwrap()).contains(&capped) && !errors("").contains(&capped));
    assert!(cli(&["vpas", "-A", "--server", &service.url]).err.contains("made-up example"));
}

#[test]
fn the_example_ends_with_a_harm_that_goes_on() {
    let found = Service::start(&["--example"]).items("/v1/findings?reason=OutOfMemory");
    assert_eq!([each(&found, "/object/name"), each(&found, "/harming")], [["thumbnails"], ["true"]]);
}

#[test]
fn the_example_has_no_write_that_changes_nothing() {
    let history = Service::start(&["--example"]).items("/v1/namespaces/shop/vpas/web/history");
    assert!(history.as_array().unwrap().iter().skip(1).all(|event| event["changes"][0].is_object()), "{history:#}");
}

#[test]
fn the_example_never_goes_into_a_real_store() {
    assert_refused(&Workdir::new().run("serve --example --data-dir store"), &["--example", "--data-dir"]);
}

#[test]
fn the_example_has_vpas_that_are_off_with_each_verdict() {
    let plans = Service::start(&["--example"]).items("/v1/plan?currentMode=Off&mode=Recreate");
    assert_eq!(each(&plans, "/vpa/name"), ["catalog", "invoices", "ledger", "mailer"]);
    assert_eq!(each(&plans, "/verdict"), ["Safe", "Safe", "Risky", "Unknown"]);
}

#[test]
fn the_examples_series_shows_a_limit_being_lowered() {
    let series = Service::start(&["--example"]).get("/v1/namespaces/shop/vpas/thumbnails/recommendations");
    let mut limits = each(&series["containers"][0]["points"], "/limits/memory");
    limits.dedup();
    assert!(limits.ends_with(&["1Gi", "262144000"].map(String::from)), "{limits:?}");
    assert_eq!(series["containers"][0]["templateLimits"], json!({"memory": "1Gi"}));
}
