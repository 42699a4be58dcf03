//! `ComponentDown`, `UpdateOverdue`, and a namespace that VPA ignores.

use super::*;
use crate::plans::component;
use crate::support::objects::{app, vpa};

const DOWN: &str = "ComponentDown";
const OVERDUE: &str = "UpdateOverdue";

fn installed(mode: &str) -> Stage {
    let mut stage = Stage::web(2, mode);
    ["recommender", "admission-controller"]
        .into_iter()
        .for_each(|role| stage.apply(&component("kube-system", role, &[])));
    stage.apply(&component("kube-system", "updater", &["--use-admission-controller-status=false"]));
    stage.recommend(100, 128);
    stage
}

fn scale(stage: &mut Stage, role: &str, replicas: u8) {
    let patch = json!({"spec": {"replicas": replicas}, "status": {"readyReplicas": replicas}});
    stage.patch("Deployment", &format!("vpa-{role}"), patch);
}

fn without(mode: &str, roles: &[&str]) -> Stage {
    let mut stage = installed(mode);
    roles.iter().for_each(|role| scale(&mut stage, role, 0));
    stage.wait(MINUTE);
    stage
}

#[test]
fn components_that_are_down_are_one_finding_for_all_namespaces() {
    let mut stage = without("Recreate", &["updater", "recommender"]);
    let [api, ..] = app("other", "api");
    [api.clone(), vpa("api", &api, "Recreate")].iter().for_each(|it| stage.apply(it));
    let finding = stage.raises(DOWN, "error");
    ["recommender has no ready replica", "updater has no ready replica"]
        .iter()
        .for_each(|it| says(&finding["message"], it));
    assert_eq!(each(&stage.ask("/v1/events?kind=Finding")["items"], "/name"), [finding["id"].as_str().unwrap()]);
}

#[test]
fn a_namespace_is_told_only_if_its_own_vpas_need_the_component() {
    let mut stage = without("Recreate", &["updater"]);
    let [api, ..] = app("other", "api");
    [vpa("api", &api, "Initial"), api].iter().for_each(|it| stage.apply(it));
    let told = |namespace: &str| each(&stage.ask(&format!("/v1/findings?namespace={namespace}"))["items"], "/reason");
    assert_eq!([told("shop"), told("other")], [vec![DOWN], vec![]]);
    says(&stage.run("why vpa web -n shop").into(), DOWN);
}

#[test]
fn one_vpa_is_told_of_its_own_findings_and_the_outage_now_and_in_the_past() {
    let mut stage = without("Recreate", &["updater"]);
    let [gone, ..] = app("shop", "gone");
    ["first", "second"].iter().for_each(|name| stage.apply(&vpa(name, &gone, "Off")));
    stage.wait(MINUTE);
    for at in [String::new(), format!("&at={}", stage.seq())] {
        let told = |name: &str| stage.ask(&format!("/v1/findings?namespace=shop&vpa={name}{at}"));
        let all = stage.ask(&format!("/v1/findings?namespace=shop{at}"));
        let of = |name: &str| {
            let findings = all["items"].as_array().unwrap().iter();
            Value::from_iter(findings.filter(|it| it["object"]["name"] == name || it["reason"] == DOWN).cloned())
        };
        assert_eq!(each(&told("web")["items"], "/reason"), [DOWN]);
        assert!(each(&of("first"), "/reason").contains(&"TargetMissing".to_owned()));
        ["first", "second", "absent"].iter().for_each(|name| assert_eq!(told(name)["items"], of(name)));
        assert_eq!(told("first")["vpas"]["read"], 1);
    }
}

#[test]
fn scaling_it_up_clears_it() {
    let mut stage = without("Recreate", &["updater"]);
    scale(&mut stage, "updater", 1);
    stage.raises_nothing();
    assert_eq!(each(&stage.ask("/v1/events?kind=Finding")["items"], "/type"), ["Added", "Deleted"]);
}

#[test]
fn a_restart_is_innocent() {
    let mut stage = installed("Recreate");
    stage.wait(HOUR);
    scale(&mut stage, "updater", 0);
    stage.wait(MINUTE - 1);
    stage.raises_nothing();
}

#[test]
fn an_installation_that_only_recommends_is_innocent() {
    without("Off", &["updater", "admission-controller"]).raises_nothing();
}

#[test]
fn such_an_installation_without_its_recommender_is_a_warning() {
    without("Off", &["recommender"]).raises(DOWN, "warning");
}

#[test]
fn a_component_that_drops_out_of_sight_is_unknown_and_is_not_logged_as_mended() {
    let mut stage = without("Recreate", &["updater"]);
    stage.forbid("Deployment").unwrap();
    stage.wait(1);
    stage.raises_nothing();
    assert_eq!(each(&stage.ask("/v1/events?kind=Finding")["items"], "/type"), ["Added"]);
}

#[test]
fn components_that_are_not_found_are_unknown_where_a_pod_waits_for_them() {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(600, 800);
    stage.raises_nothing();
    says(&stage.unknown(), "not checked for ComponentDown: VPA's components were not found");
}

fn waiting() -> Stage {
    let mut stage = installed("Recreate");
    stage.wait(HOUR);
    stage.recommend(600, 800);
    stage.wait(10 * MINUTE - 1);
    stage.raises_nothing();
    stage
}

#[test]
fn a_pod_that_is_due_for_ten_passes_is_overdue_however_the_target_drifts() {
    let mut stage = waiting();
    stage.recommend(620, 820);
    stage.wait(1);
    says(&stage.raises(OVERDUE, "warning")["message"], "the updater has not evicted it in 10 min");
}

#[test]
fn an_eviction_clears_it() {
    let mut stage = waiting();
    stage.wait(1);
    stage.evict("web-0", true);
    stage.start("new", admitted("600m", "800Mi"));
    stage.raises_nothing();
}

#[test]
fn the_time_behind_a_budget_does_not_count() {
    let mut stage = waiting();
    stage.apply(&budget("guard", json!({"maxUnavailable": 0}), json!({})));
    stage.wait(HOUR);
    stage.remove("PodDisruptionBudget", "guard");
    stage.wait(9 * MINUTE);
    stage.raises_nothing();
}

#[test]
fn an_updater_that_is_down_is_not_also_overdue() {
    let mut stage = waiting();
    scale(&mut stage, "updater", 0);
    stage.wait(HOUR);
    stage.raises(DOWN, "error");
}

#[test]
fn a_namespace_that_vpa_ignores_gets_one_warning_until_it_is_covered() {
    let mut stage = installed("Recreate");
    stage.apply(&component("kube-system", "admission-controller", &["--ignored-vpa-object-namespaces=shop"]));
    stage.start("late", json!({}));
    says(&stage.raises("PolicyIgnored", "warning")["message"], "told to ignore it in namespace shop");
    stage.apply(&component("kube-system", "admission-controller", &[]));
    stage.raises("NotAdmitted", "error");
}
