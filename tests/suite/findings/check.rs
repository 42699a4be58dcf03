//! `POST /v1/check`.

use serde_json::{Value, json};

use super::{edited, hpa, plus, rollout, says};
use crate::support::objects::{Edit, app, deployment, list, object, vpa};
use crate::support::{Service, crds, each};

/// The ids added and removed, without their kind and namespace, and the pods that move.
#[track_caller]
fn effects(service: &Service, proposal: &[Value]) -> [Vec<String>; 3] {
    let answer = service.post("/v1/check", &list(proposal)).ok();
    let ids = |field: &str| {
        each(&answer[field], "/id").iter().map(|id| id.replace("/VerticalPodAutoscaler/shop/", " ")).collect()
    };
    let [pod, from, to] = ["/pod/name", "/from/name", "/to/name"].map(|pointer| each(&answer["pods"], pointer));
    [ids("added"), ids("removed"), (0..pod.len()).map(|at| format!("{}: {} > {}", pod[at], from[at], to[at])).collect()]
}

fn on_web(name: &str, mode: &str) -> Value {
    vpa(name, &deployment("shop", "web"), mode)
}

fn orphan(target: &str) -> Value {
    vpa("orphan", &deployment("shop", target), "Recreate")
}

/// `web` has the VPA `first`, `api` has none, and the target of `orphan` is gone.
fn present() -> Service {
    let vpas = [on_web("first", "Recreate").created("2025-01-01T00:00:00Z"), orphan("gone")];
    Service::of(&plus(&[app("shop", "web"), app("shop", "api")].concat(), vpas), &[])
}

#[test]
fn a_proposal_of_what_is_there_has_no_effect() {
    let unchanged = [deployment("shop", "web"), on_web("first", "Recreate"), orphan("gone")];
    assert_eq!(effects(&present(), &unchanged), [[""; 0]; 3]);
}

#[test]
fn a_new_vpa_is_the_youngest_whatever_date_it_was_copied_with() {
    let copy = on_web("a-copy", "Recreate").created("2020-01-01T00:00:00Z");
    assert_eq!(effects(&present(), &[copy]), [vec!["Overlap a-copy"], vec![], vec![]]);
}

#[test]
fn the_objects_of_a_proposal_are_judged_together() {
    assert_eq!(
        effects(&present(), &[on_web("first", "Off"), on_web("a-copy", "Recreate")]),
        [vec!["SharedTarget first"], vec![], vec!["web-pod: first > a-copy"]]
    );
}

#[test]
fn a_vpa_that_gets_a_target_loses_its_finding_and_takes_the_pods() {
    let expected = [vec![], vec!["TargetMissing orphan"], vec!["api-pod:  > orphan"]];
    assert_eq!(effects(&present(), &[orphan("api")]), expected);
}

#[test]
fn a_proposed_hpa_is_held_against_the_vpas_that_are_there() {
    let scaler = hpa(&deployment("shop", "web"), &[]);
    assert_eq!(effects(&present(), &[scaler]), [vec!["HpaConflict first/scaler"], vec![], vec![]]);
}

#[test]
fn a_proposal_leaves_no_trace() {
    let service = present();
    let before = service.get("/v1/findings");
    assert_eq!(service.post("/v1/check", &deployment("shop", "gone")).ok()["removed"], before["items"]);
    let after = service.get("/v1/findings");
    assert_eq!((&after["items"], &after["asOf"]["seq"]), (&before["items"], &before["asOf"]["seq"]));
}

#[test]
fn a_manifest_keeps_what_controllers_filled_in() {
    let web = rollout("web");
    let manifest = web[0].clone().with(json!({"status": null}));
    let healthy = plus(&web, [crds::rollout(), vpa("sizer", &web[0], "Auto")]);
    assert_eq!(effects(&Service::of(&healthy, &[]), std::slice::from_ref(&manifest)), [[""; 0]; 3]);

    let broken = Service::of(&edited(&healthy, "Rollout", "web", json!({"spec": {"replicas": null}})), &[]);
    assert_eq!(effects(&broken, &[manifest]), [vec![], vec!["SelectorUnusable sizer"], vec![]]);
}

#[test]
fn a_crd_is_checked_against_every_namespace() {
    let web = rollout("web");
    let service = Service::of(&plus(&web, [crds::rollout(), vpa("sizer", &web[0], "Auto")]), &[]);
    let without_scale = crds::custom("argoproj.io", "Rollout", &["v1alpha1"], &json!({}));
    assert_eq!(
        effects(&service, &[without_scale]),
        [vec!["TargetNotScalable sizer"], vec![], vec!["web-pod: sizer > "]]
    );
}

#[test]
fn a_target_that_could_not_be_examined_is_named() {
    let service = Service::of(&app("shop", "web"), &[]);
    let answer =
        service.post("/v1/check", &vpa("sizer", &object("example.com/v1", "Cache", "shop", "main"), "Auto")).ok();
    assert_eq!(answer["added"], json!([]));
    says(&answer["unknown"][0], "the target of VerticalPodAutoscaler shop/sizer");
}

#[test]
fn yaml_is_read_and_a_fault_in_it_is_named() {
    let service = Service::of(&app("shop", "web"), &[]);
    let send = |body: &str| service.send("POST", "/v1/check?namespace=shop", &[], body.as_bytes());
    let head = "apiVersion: autoscaling.k8s.io/v1\nkind: VerticalPodAutoscaler\nmetadata: {name: new}\n";
    let answer = send(&format!(
        "apiVersion: v1\nkind: Service\n---\n{head}spec: {{targetRef: {{kind: Deployment, name: typo}}}}"
    ))
    .ok();
    assert_eq!(each(&answer["added"], "/id"), ["TargetMissing/VerticalPodAutoscaler/shop/new"]);
    assert_eq!(answer["added"][0]["since"], json!(null));
    for (body, cause) in [
        (format!("{head}spec: {{targetRef: 3}}"), "spec.targetRef"),
        ("a: [".into(), "YAML"),
        ("# none".into(), "no Kubernetes object"),
    ] {
        let reply = send(&body);
        assert_eq!(reply.status, 400);
        says(&reply.json()["detail"], cause);
    }
}
