//! Several VPAs on one target, and VPAs that cannot be read as they are.

use serde_json::{Value, json};

use super::{edited, findings_of, fixed, plus, raises, raises_nothing, says, without};
use crate::support::objects::{Edit, app, deployment, katalyst_vpa, vpa};
use crate::support::{Service, each};

const VPA: &str = "VerticalPodAutoscaler";

/// The names sort against the ages, so that only age can pick the winner.
fn pair(older: &str, newer: &str) -> Vec<Value> {
    let web = app("shop", "web");
    let older = vpa("older", &web[0], older).created("2024-01-01T00:00:00Z");
    plus(&web, [older, vpa("newer", &web[0], newer).created("2025-01-01T00:00:00Z")])
}

#[test]
fn an_overlap_names_the_winner_and_either_fix_clears_it() {
    let objects = pair("Recreate", "Recreate");
    let found = raises(&objects, "Overlap", "error");
    assert_eq!(found["id"], "Overlap/VerticalPodAutoscaler/shop/newer");
    assert_eq!(
        found["object"],
        json!({"group": "autoscaling.k8s.io", "kind": VPA, "namespace": "shop", "name": "newer"})
    );
    says(&found["message"], "older, which wins");
    assert!(!found["message"].to_string().contains("updater"));
    raises(&fixed(&objects, &found), "SharedTarget", "info");
    raises_nothing(&without(&objects, "newer"));
}

#[test]
fn an_overlap_says_when_the_updater_picks_another() {
    says(&raises(&pair("Initial", "Recreate"), "Overlap", "error")["message"], "The updater picks newer instead");
}

#[test]
fn what_competes_even_when_off_is_not_told_to_turn_off() {
    let boosted = edited(
        &pair("Recreate", "Off"),
        VPA,
        "newer",
        json!({"spec": {"startupBoost": {"cpu": {"type": "Factor", "factor": 2}}}}),
    );
    let alone = without(&boosted, "newer");
    let with_katalyst = plus(&alone, [katalyst_vpa("newer", &alone[0])]);
    for objects in [boosted, with_katalyst] {
        let found = raises(&objects, "Overlap", "error");
        says(&found["fix"], "Delete newer or older");
        assert_eq!(found["patch"], json!(null));
    }
}

#[test]
fn an_off_vpa_only_shares_whatever_its_age() {
    let objects = pair("Off", "Recreate");
    let found = raises(&objects, "SharedTarget", "info");
    assert_eq!(found["object"]["name"], "older");
    says(&found["fix"], "Delete older");
    raises_nothing(&without(&objects, "older"));
}

#[test]
fn equal_names_in_other_namespaces_or_kinds_share_nothing() {
    let (shop, blog, longer) = (app("shop", "web"), app("blog", "web"), app("shop", "web-2"));
    let set = crate::support::objects::workload("StatefulSet", "shop", "web", "stateful");
    let vpas =
        [vpa("a", &shop[0], "Auto"), vpa("a", &blog[0], "Off"), vpa("b", &longer[0], "Auto"), vpa("c", &set, "Auto")];
    raises_nothing(&plus(&[shop, blog, longer].concat(), vpas.into_iter().chain([set])));
}

fn legacy(selector: Value) -> Value {
    vpa("old", &app("shop", "web")[0], "Auto")
        .with(json!({"apiVersion": "autoscaling.k8s.io/v1beta1", "spec": {"targetRef": null, "selector": selector}}))
}

#[test]
fn a_legacy_selector_gets_its_target_ref_from_pods_or_templates() {
    let web = app("shop", "web");
    for workload in [&web[..], &web[..1]] {
        let objects = plus(workload, [legacy(json!({"matchLabels": {"app": "web"}}))]);
        let found = raises(&objects, "LegacySelector", "warning");
        says(&found["fix"], "{apiVersion: apps/v1, kind: Deployment, name: web}");
        raises_nothing(&fixed(&objects, &found));
    }
}

#[test]
fn a_legacy_selector_beside_a_working_target_ref_only_has_to_go() {
    let web = app("shop", "web");
    let both = vpa("old", &web[0], "Auto").with(json!({"spec": {"selector": {"matchLabels": {"app": "other"}}}}));
    let objects = plus(&web, [both]);
    let found = raises(&objects, "LegacySelector", "warning");
    assert_eq!(found["patch"], json!({"spec": {"selector": null}}));
    raises_nothing(&fixed(&objects, &found));
}

#[test]
fn a_legacy_selector_of_several_workloads_needs_a_vpa_for_each() {
    let selector = json!({"matchExpressions": [{"key": "app", "operator": "Exists"}]});
    let objects = plus(&[app("shop", "api"), app("shop", "web")].concat(), [legacy(selector)]);
    says(&raises(&objects, "LegacySelector", "warning")["fix"], "one VPA each for Deployment api, Deployment web");
}

#[test]
fn an_old_api_version_with_a_target_ref_is_not_legacy() {
    let web = app("shop", "web");
    raises_nothing(&plus(
        &web,
        [vpa("old", &web[0], "Auto").with(json!({"apiVersion": "autoscaling.k8s.io/v1beta2"}))],
    ));
}

#[test]
fn findings_are_filtered_and_paged() {
    let orphan = |namespace: &str| vpa("orphan", &app(namespace, "gone")[0], "Auto");
    let objects = plus(&pair("Recreate", "Off"), [orphan("shop"), orphan("blog")]);
    let service = Service::of(&objects, &[]);
    let ids = |query: &str| each(&service.items(&format!("/v1/findings?{query}")), "/id");
    let all = [("TargetMissing", "blog/orphan"), ("SharedTarget", "shop/newer"), ("TargetMissing", "shop/orphan")];
    let all = all.map(|(reason, vpa)| format!("{reason}/{VPA}/{vpa}"));
    assert_eq!(ids("limit=1"), all);
    assert_eq!(ids("namespace=shop"), all[1..]);
    assert_eq!(ids("severity=info"), all[1..2]);
    assert_eq!(ids("reason=TargetMissing&namespace=blog"), all[..1]);
    says(&service.fetch("/v1/findings?reason=Typo").json()["detail"], "TargetMissing");
    assert_eq!(each(&findings_of(&objects), "/id"), all, "ids are the same in another store");
}

#[test]
fn an_updater_that_does_not_evict_is_not_said_to() {
    let web = deployment("shop", "web");
    let boosting =
        vpa("new", &web, "Off").with(json!({"spec": {"startupBoost": {"cpu": {"type": "Factor", "factor": 3}}}}));
    for (new, deed) in [(vpa("new", &web, "InPlace"), "keep resizing"), (boosting, "end the startup boost")] {
        let old = vpa("old", &web, "Initial").created("2026-01-01T00:00:00Z");
        says(&raises(&[web.clone(), old, new], "Overlap", "error")["message"], deed);
    }
}
