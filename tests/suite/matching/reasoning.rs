//! The pod lookup's reasons, and the rules that the upstream cases leave out.

use serde_json::{Value, json};

use super::in_order_of_age;
use crate::support::objects::{Edit, app, deployment, katalyst_vpa, object, pod, reference, vpa, workload};
use crate::support::{Service, crds, each};

fn ask(service: &Service, pod: &str) -> Value {
    service.get(&format!("/v1/namespaces/shop/pods/{pod}/vpa"))
}

/// An answer as `REASON | LINK STATE, ... | VPA VERDICT, ...`.
fn brief(answer: &Value) -> String {
    let pairs = |list: &str, left: &str, right: &str| {
        let pairs = each(&answer[list], left).into_iter().zip(each(&answer[list], right));
        Vec::from_iter(pairs.map(|(left, right)| format!("{left} {right}"))).join(", ")
    };
    let (chain, candidates) = (pairs("ownerChain", "/kind", "/state"), pairs("candidates", "/vpa/name", "/verdict"));
    format!("{} | {chain} | {candidates}", answer["reason"].as_str().unwrap())
}

/// Five VPAs, and beside `web-pod` one pod that the selector leaves out and one that has finished.
fn contested() -> Service {
    let [web, set, web_pod] = app("shop", "web");
    let vpas = in_order_of_age([
        vpa("on-set", &set, "Recreate"),
        vpa("off", &web, "Off"),
        vpa("winner", &web, "Initial"),
        vpa("evictor", &web, "InPlaceOrRecreate"),
        vpa("elsewhere", &deployment("shop", "web-2"), "Recreate"),
    ]);
    let stray = pod("shop", "stray", "other").owned_by(&set);
    let done = pod("shop", "done", "web").owned_by(&set).with(json!({"status": {"phase": "Succeeded"}}));
    Service::of(&[&vpas[..], &[web, set, web_pod, stray, done]].concat(), &[])
}

#[test]
fn each_vpa_that_loses_is_told_why() {
    let answer = ask(&contested(), "web-pod");
    assert_eq!(
        brief(&answer),
        "Matched | ReplicaSet Followed, Deployment Top | on-set NotTopController, off ModeOff, winner Controls, evictor NotOldest"
    );
    assert_eq!(
        answer["vpa"],
        json!({"group": "autoscaling.k8s.io", "kind": "VerticalPodAutoscaler", "namespace": "shop", "name": "winner"})
    );
    assert_eq!(answer.get("katalystUnknown"), None);
}

#[test]
fn the_updater_has_its_own_vpa_for_a_pod_until_that_has_finished() {
    let service = contested();
    assert_eq!(ask(&service, "web-pod")["updaterVpa"]["name"], "evictor");
    assert_eq!(ask(&service, "done")["updaterVpa"], Value::Null);
}

#[test]
fn a_pod_that_its_owners_selector_leaves_out_is_told_the_missing_label() {
    let stray = ask(&contested(), "stray");
    assert!(brief(&stray).starts_with("NoEligibleVpa") && brief(&stray).ends_with("evictor SelectorMismatch"));
    assert_eq!(stray["candidates"][2]["detail"], "its target's selector needs app=web");
}

#[test]
fn a_pod_that_is_yet_to_be_made_is_matched_in_the_namespace_that_is_given() {
    let (service, [.., web_pod]) = (contested(), app("shop", "web"));
    let unborn = web_pod.with(json!({"metadata": {"name": null, "generateName": "web-", "namespace": null}}));
    assert_eq!(service.post("/v1/match?namespace=shop", &unborn).ok(), ask(&service, "web-pod"));
    assert_eq!(brief(&service.post("/v1/match", &unborn).ok()), "OwnerWalkFails | ReplicaSet Broken | ");
}

#[test]
fn only_a_pod_is_matched() {
    let service = contested();
    assert_eq!(service.post("/v1/match", &deployment("shop", "web")).status, 400);
    assert_eq!(service.fetch("/v1/namespaces/shop/pods/web/vpa").status, 404);
}

#[test]
fn the_walk_stops_or_fails_at_each_kind_of_owner_as_upstreams_does() {
    let rollout = |name: &str, spec: Value, selector: &str| {
        object("argoproj.io/v1alpha1", "Rollout", "shop", name)
            .with(json!({"spec": spec, "status": {"selector": selector}}))
    };
    let mut unserved = crds::custom("example.com", "Retired", &["v1"], &crds::scale());
    unserved["spec"]["versions"][0]["served"] = json!(false);
    let mut objects = vec![
        crds::rollout(),
        unserved,
        deployment("shop", "web"),
        workload("DaemonSet", "shop", "web", "web"),
        rollout("web", json!({"replicas": 0}), "app in (web)"),
        rollout("unsized", json!({}), "app=web"),
        rollout("unequal", json!({"replicas": 1}), "app!=db"),
        rollout("blank", json!({"replicas": 1}), " "),
    ];
    // The owner of a pod's ReplicaSet, the state of that link, and which of the two's VPAs wins.
    let owners = [
        ("a/b/c", "Deployment", "web", "Top", "upper"),
        ("apps/v9", "deployment", "web", "Top", "upper"),
        ("v1", "deployment", "web", "Broken", ""),
        ("extensions/v1beta1", "deployment", "web", "Broken", ""),
        ("apps/v1", "deployment", "missing", "Skipped", "lower"),
        ("apps/v1", "DEPLOYMENT", "web", "Broken", ""),
        ("apps/v1", "daemonset", "web", "Skipped", "lower"),
        ("v1", "ConfigMap", "web", "Skipped", "lower"),
        ("v1", "node", "web", "Skipped", "lower"),
        ("example.com/v1", "Node", "web", "Broken", ""),
        ("example.com/v1", "Retired", "web", "Broken", ""),
        ("argoproj.io/v7", "Rollout", "web", "Top", "upper"),
        ("argoproj.io/v1alpha1", "rollout", "web", "Top", "upper"),
        ("argoproj.io", "Rollout", "web", "Broken", ""),
        ("argoproj.io/v1/x", "Rollout", "web", "Broken", ""),
        ("argoproj.io/v1alpha1", "Rollout", "unsized", "Broken", ""),
        ("argoproj.io/v1alpha1", "Rollout", "unequal", "Broken", ""),
        ("argoproj.io/v1alpha1", "Rollout", "blank", "Top", ""),
    ];
    for (index, (version, kind, name, ..)) in owners.iter().enumerate() {
        let owner = object(version, kind, "shop", name);
        let set = workload("ReplicaSet", "shop", &format!("set-{index}"), "web").owned_by(&owner);
        let pod = pod("shop", &format!("pod-{index}"), "web").owned_by(&set);
        objects.extend([
            vpa(&format!("upper-{index}"), &owner, "Auto"),
            vpa(&format!("lower-{index}"), &set, "Auto"),
            set,
            pod,
        ]);
    }
    let service = Service::of(&objects, &[]);
    for (index, owner @ (.., state, winner)) in owners.iter().enumerate() {
        let answer = ask(&service, &format!("pod-{index}"));
        let (link, name) = (&answer["ownerChain"][1], answer["vpa"]["name"].as_str().unwrap_or(""));
        assert_eq!(
            (link["state"].as_str().unwrap(), name.split('-').next().unwrap()),
            (*state, *winner),
            "{owner:?}: {answer}"
        );
        assert_eq!(link["detail"].is_string(), *state != "Top", "{answer}");
    }
}

#[test]
fn katalyst_takes_the_vpa_on_the_nearest_owner() {
    let ([web, set, web_pod], [api, api_set, api_pod]) = (app("shop", "web"), app("shop", "api"));
    let adopted = pod("shop", "adopted", "unrelated")
        .with(json!({"metadata": {"ownerReferences": [reference(&api_set).with(json!({"controller": false}))]}}));
    let child = pod("shop", "child", "web").owned_by(&web_pod);
    let api = api.with(json!({"metadata": {"annotations": {"vpa.katalyst.kubewharf.io/name": "named"}}}));
    let vpas = in_order_of_age([
        katalyst_vpa("far", &web),
        katalyst_vpa("near", &set),
        katalyst_vpa("older", &api),
        katalyst_vpa("named", &api),
        katalyst_vpa("foreign", &workload("ReplicaSet", "bank", "api-rs", "api")),
    ]);
    let service = Service::of(&[&vpas[..], &[web, set, web_pod, api, api_set, api_pod, adopted, child]].concat(), &[]);
    let answers = json!(["web-pod", "api-pod", "adopted", "child"].map(|pod| ask(&service, pod)));
    assert_eq!(each(&answers, "/katalystVpa/name"), ["near", "named", "named", ""]);
    assert_eq!(each(&answers, "/vpa"), [""; 4]);
    let pods = service.items("/v1/namespaces/shop/vpas/named/pods?kind=KatalystVerticalPodAutoscaler");
    assert_eq!(each(&pods, "/name"), ["adopted", "api-pod"]);
}

#[test]
fn a_legacy_selector_counts_only_with_the_flag_and_without_a_usable_target() {
    let legacy = |name: &str, target: Value, selector: Value| {
        object("autoscaling.k8s.io/v1beta1", "VerticalPodAutoscaler", "shop", name)
            .with(json!({"spec": {"targetRef": target, "selector": selector}}))
    };
    let (web, of) = (app("shop", "web"), |app: &str| json!({"matchLabels": {"app": app}}));
    let vpas = in_order_of_age([
        legacy("invalid", Value::Null, json!({"matchExpressions": [{"key": "app", "operator": "Near"}]})),
        legacy("misshapen", reference(&app("shop", "api")[0]), json!("app=bare")),
        legacy("targeted", reference(&web[0]), of("bare")),
        legacy("targetless", Value::Null, of("bare")),
        legacy(
            "dangling",
            reference(&deployment("shop", "gone")),
            json!({"matchExpressions": [{"key": "app", "operator": "In", "values": ["x", "lost"]}]}),
        ),
        legacy("everything", Value::Null, json!({})),
    ]);
    let pods = ["bare", "lost", "other"].map(|name| pod("shop", name, name));
    let objects = [&vpas[..], &web, &app("shop", "api"), &pods, &[pod("bank", "bare", "bare")]].concat();
    let winners = |service: &Service| {
        each(&json!(["web-pod", "api-pod", "bare", "lost", "other"].map(|pod| ask(service, pod))), "/vpa/name")
    };

    assert_eq!(winners(&Service::of(&objects, &[])), ["targeted", "misshapen", "", "", ""]);
    let service = Service::of(&objects, &["--legacy-selectors"]);
    assert_eq!(winners(&service), ["targeted", "misshapen", "targetless", "dangling", "everything"]);
    assert_eq!(service.get("/v1/namespaces/bank/pods/bare/vpa")["vpa"], Value::Null);
    assert_eq!(each(&service.items("/v1/namespaces/shop/vpas/everything/pods"), "/name"), ["other"]);
}
