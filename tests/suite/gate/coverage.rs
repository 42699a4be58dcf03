//! Saying how much was checked, and failing on what was not.

use serde_json::{Value, json};

use super::{check, counts, findings, helm_release, sized};
use crate::cli::Workdir;
use crate::findings::plus;
use crate::support::objects::{Edit, app, deployment, vpa};
use crate::support::{Service, each};

/// One VPA that can be checked, and one that cannot.
fn half_known() -> Vec<Value> {
    plus(&sized("web"), [helm_release("cache"), sized("cache")[1].clone()])
}

#[test]
fn every_format_for_people_ends_with_the_count() {
    for format in ["table", "github", "markdown"] {
        let flags = format!("-o {format}");
        for ran in [findings(&half_known(), &flags), check(&half_known(), &half_known(), &flags)] {
            let text = if format == "table" { &ran.err } else { &ran.out };
            assert!(text.ends_with("\n2 VPAs: 1 checked, 1 unknown\n"), "{ran:?}");
        }
    }
}

#[test]
fn the_pages_of_findings_add_up() {
    let orphans = |namespace: &str| ["a", "b", "c"].map(|name| vpa(name, &deployment(namespace, name), "Off"));
    let objects = [&app("shop", "web")[..], &orphans("blog"), &orphans("shop"), &orphans("wiki")].concat();
    let service = Service::of(&objects, &[]);
    for limit in 1..=4 {
        let (mut read, mut next) = (0, Some(String::new()));
        while let Some(token) = next {
            let page = service.get(&format!("/v1/findings?limit={limit}{token}"));
            read += counts(&page)[0];
            next = page["continue"].as_str().map(|it| format!("&continue={it}"));
        }
        assert_eq!(read, 9, "{limit}");
    }
}

#[test]
fn an_unknown_vpa_fails_on_request_and_for_check_only_if_the_change_touches_it() {
    let mut edited = half_known();
    edited[3] = edited[3].clone().with(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}));
    let codes = |flags: &str| {
        [findings(&edited, flags).code, check(&half_known(), &edited, flags).code, check(&edited, &edited, flags).code]
    };
    assert_eq!([codes(""), codes("--fail-on unknown")], [[0, 0, 0], [1, 1, 0]]);
}

#[test]
fn check_is_silent_on_an_unknown_target_that_the_change_does_not_touch() {
    let answer = check(&half_known(), &plus(&half_known(), [deployment("shop", "new")]), "-o json").json();
    assert_eq!(answer["unknown"], Value::Null);
}

#[test]
fn a_sarif_result_has_a_file_even_if_it_is_from_a_server() {
    let service = Service::of(&plus(&app("shop", "web"), [sized("gone")[1].clone()]), &[]);
    let sarif = Workdir::new().run(&format!("findings -A -o sarif --server {}", service.url)).json();
    let files = each(&sarif["runs"][0]["results"], "/locations/0/physicalLocation/artifactLocation/uri");
    assert_eq!(files, ["cluster/shop/VerticalPodAutoscaler/gone"]);
}

#[test]
fn a_new_cap_below_the_request_is_said_to_be_unchecked_without_a_recommendation() {
    let capped = |memory: &str| {
        let ([target, vpa], policy) = (sized("web"), json!({"containerName": "*", "maxAllowed": {"memory": memory}}));
        [target, vpa.with(json!({"spec": {"resourcePolicy": {"containerPolicies": [policy]}}}))]
    };
    let unknown = |base: &[Value], cap: &str| check(base, &capped(cap), "-o json").json()["unknown"].to_string();
    assert!(unknown(&sized("web"), "50Mi").contains("whether memory 50Mi is enough for the container main"));
    assert_eq!([unknown(&sized("web"), "1Gi"), unknown(&capped("40Mi"), "50Mi")], ["null", "null"]);
}
