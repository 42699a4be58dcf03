//! `NotAdmitted`.

use base64::prelude::{BASE64_STANDARD, Engine};

use super::*;
use crate::findings::findings_of;
use crate::support::certificates::ClientCa;
use crate::support::objects::{app, pod, vpa};

fn with_missed_pod() -> Stage {
    let mut stage = Stage::web(2, "Initial");
    stage.start("late", json!({}));
    stage
}

#[test]
fn a_pod_that_the_webhook_missed_is_an_error() {
    says(&with_missed_pod().raises("NotAdmitted", "error")["message"], "template: late.");
}

#[test]
fn it_may_not_be_installed_until_it_has_seen_a_pod_in_any_namespace() {
    let mut stage = with_missed_pod();
    let doubts = |stage: &Stage| stage.raises("NotAdmitted", "error").to_string().contains("may not be installed");
    assert!(doubts(&stage));
    let [api, set, pod] = app("other", "api");
    [vpa("api", &api, "Initial"), api, set, pod.with(admitted("1", "1Gi"))].iter().for_each(|it| stage.apply(it));
    assert!(!doubts(&stage));
}

#[test]
fn replacing_the_pod_clears_it() {
    let mut stage = with_missed_pod();
    stage.remove("Pod", "late");
    stage.start("later", admitted("1", "1Gi"));
    stage.raises_nothing();
}

#[test]
fn pods_older_than_the_vpa_or_of_its_first_moments_are_innocent() {
    let mut stage = Stage::web(2, "Initial");
    stage.remove(VPA, "web");
    stage.apply(&vpa("web", &app("shop", "web")[0], "Initial"));
    stage.start("twin", json!({}));
    stage.wait(1);
    stage.start("next", json!({}));
    stage.raises_nothing();
}

#[test]
fn only_pods_from_after_its_turning_on_count() {
    let mut stage = Stage::web(2, "Off");
    stage.start("while-off", json!({}));
    stage.wait(5);
    stage.edit(mode("Initial"));
    stage.raises_nothing();
    stage.wait(5);
    stage.start("while-on", json!({}));
    says(&stage.raises("NotAdmitted", "error")["message"], "template: while-on.");
}

#[test]
fn pods_from_before_it_came_to_this_target_are_innocent() {
    let mut stage = Stage::web(2, "Initial");
    stage.edit(json!({"spec": {"targetRef": {"name": "other"}}}));
    stage.start("meanwhile", json!({}));
    stage.wait(5);
    stage.edit(json!({"spec": {"targetRef": {"name": "web"}}}));
    stage.raises_nothing();
}

#[test]
fn a_pod_that_the_webhook_saw_and_left_alone_is_innocent() {
    let mut stage = Stage::web(2, "Initial");
    stage.start("seen", json!({"metadata": {"annotations": {"vpaObservedContainers": "main"}}}));
    stage.raises_nothing();
}

/// A dump in which the pod is a day younger than its VPA, which has this metadata.
fn dump(metadata: Value) -> Vec<Value> {
    let [web, set, _] = app("shop", "web");
    let late = pod("shop", "late", "web").owned_by(&set).created("2026-01-02T00:00:00Z");
    vec![
        vpa("web", &web, "Initial").created("2026-01-01T00:00:00Z").with(json!({"metadata": metadata})),
        web,
        set,
        late,
    ]
}

#[test]
fn without_history_an_unedited_vpa_was_on_from_its_creation() {
    assert_eq!(each(&findings_of(&dump(json!({"generation": 1}))), "/reason"), ["NotAdmitted"]);
}

#[test]
fn without_history_an_edited_one_is_unknown() {
    let answer = crate::support::Service::of(&dump(json!({"generation": 2})), &[]).get("/v1/findings");
    assert_eq!(answer["items"], json!([]));
    says(&answer["unknown"][0], "not checked for NotAdmitted");
}

#[test]
fn without_history_managed_fields_say_when_the_mode_was_written() {
    let written = |time: &str| {
        let fields = json!({"f:spec": {"f:updatePolicy": {"f:updateMode": {}}}});
        each(
            &findings_of(&dump(json!({"generation": 2, "managedFields": [{"time": time, "fieldsV1": fields}]}))),
            "/reason",
        )
    };
    assert_eq!(written("2026-01-01T12:00:00Z"), ["NotAdmitted"]);
    assert_eq!(written("2026-01-02T12:00:00Z"), [""; 0]);
}

#[test]
fn one_run_of_a_cron_job_may_race_the_webhook_and_two_in_a_row_may_not() {
    let (mut stage, cron_job) = (Stage::empty(&[]), crate::findings::cron_job("web"));
    stage.apply(&cron_job);
    stage.apply(&vpa("web", &cron_job, "Initial"));
    for name in ["first", "second"] {
        stage.raises_nothing();
        let job = crate::support::objects::job("shop", name).owned_by(&cron_job);
        stage.wait(MINUTE);
        stage.apply(&job);
        stage.start(name, json!({}).owned_by(&job));
    }
    stage.raises("NotAdmitted", "error");
}

fn trusting(until_year: i32) -> Value {
    let [certificate, _] = ClientCa::new().issue("ca", until_year);
    crate::plans::webhook("vpa", json!({"clientConfig": {"caBundle": BASE64_STANDARD.encode(certificate)}}))
}

fn missed_under(until_years: &[i32]) -> Value {
    let mut stage = Stage::web(2, "Initial");
    until_years.iter().for_each(|year| stage.apply(&trusting(*year)));
    stage.start("late", json!({}));
    stage.raises("NotAdmitted", "error")["message"].take()
}

#[test]
fn an_expired_certificate_is_named() {
    says(&missed_under(&[2025]), "caBundle expired at 2025-01-01T00:00:00Z");
}

#[test]
fn a_certificate_that_has_just_changed_is_named() {
    says(&missed_under(&[2030, 2031]), "caBundle was changed before that, at 2026-01-01T00:01:05Z");
}

#[test]
fn a_certificate_that_is_valid_and_unchanged_is_not() {
    assert!(!missed_under(&[2030]).to_string().contains("caBundle"));
}
