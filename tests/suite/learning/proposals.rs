//! `check`, on a change that would discard what a VPA has learned.

use super::*;
use crate::cli::Workdir;
use crate::support::objects::{app, pod_template, reference, workload};

fn warnings(answer: &Value) -> Vec<String> {
    let lost = answer["added"].as_array().unwrap().iter().filter(|it| it["reason"] == "LearningLost");
    each(&lost.cloned().collect(), "/message")
}

#[track_caller]
fn warns(answer: &Value, parts: &[&str]) {
    let found = warnings(answer);
    assert!(found.len() == 1 && parts.iter().all(|part| found[0].contains(part)), "{answer:#}");
}

#[test]
fn it_warns_of_another_target() {
    let mut stage = Stage::learned("Off");
    stage.apply(&deployment("shop", "api"));
    let answer = stage.proposing(json!({"spec": {"targetRef": {"name": "api"}}}));
    warns(&answer, &["from Deployment web to Deployment api", "8 days"]);
}

#[test]
fn another_target_with_the_same_selector_loses_nothing() {
    let (mut stage, twin) = (Stage::learned("Off"), workload("StatefulSet", "shop", "twin", "web"));
    stage.apply(&twin);
    assert_eq!(warnings(&stage.proposing(json!({"spec": {"targetRef": reference(&twin)}}))), [""; 0]);
}

#[test]
fn it_warns_of_another_recommender() {
    let answer = Stage::learned("Off").proposing(json!({"spec": {"recommenders": [{"name": "frugal"}]}}));
    warns(&answer, &["another recommender"]);
}

#[test]
fn naming_the_default_recommender_loses_nothing() {
    let answer = Stage::learned("Off").proposing(json!({"spec": {"recommenders": [{"name": "default"}]}}));
    assert_eq!(warnings(&answer), [""; 0]);
}

#[test]
fn a_vpa_that_has_learned_nothing_loses_nothing() {
    let answer = Stage::web(1, "Off").proposing(json!({"spec": {"recommenders": [{"name": "frugal"}]}}));
    assert_eq!(warnings(&answer), [""; 0]);
}

fn between_revisions(base: &[Value], head: &[Value]) -> Value {
    let dir = Workdir::new();
    dir.dump("base.json", base);
    dir.dump("head.json", head);
    dir.run("check --base base.json -f head.json -o json").json()
}

#[test]
fn in_a_repository_it_warns_of_a_new_name() {
    let [web, ..] = app("shop", "web");
    let answer = between_revisions(&[web.clone(), vpa("web", &web, "Off")], &[web.clone(), vpa("site", &web, "Off")]);
    warns(&answer, &["takes the place of VPA web", "whatever web has learned"]);
}

#[test]
fn in_a_repository_it_warns_of_another_selector() {
    let [web, ..] = app("shop", "web");
    let spec = json!({"selector": {"matchLabels": {"app": "site"}}, "template": pod_template("site")});
    let (own, relabelled) = (vpa("web", &web, "Off"), web.clone().with(json!({"spec": spec})));
    warns(&between_revisions(&[web, own.clone()], &[relabelled, own]), &["another selector"]);
}

#[test]
fn mending_a_misspelt_target_loses_nothing() {
    let [web, ..] = app("shop", "web");
    let misspelt = vpa("web", &deployment("shop", "wbe"), "Off");
    assert_eq!(
        warnings(&between_revisions(&[web.clone(), misspelt], &[web.clone(), vpa("web", &web, "Off")])),
        [""; 0]
    );
}
