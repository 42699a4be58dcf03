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

#[test]
fn a_proposal_is_judged_against_the_present_and_leaves_no_trace() {
    let (web, api) = (app("shop", "web"), app("shop", "api"));
    let first = vpa("first", &web[0], "Recreate");
    let orphan = vpa("orphan", &deployment("shop", "gone"), "Recreate");
    let vpas = [first.clone().created("2025-01-01T00:00:00Z"), orphan.clone()];
    let service = Service::of(&plus(&[web.clone(), api].concat(), vpas), &[]);
    let before = service.get("/v1/findings");

    let unchanged = [web[0].clone(), first.clone(), orphan.clone()];
    assert_eq!(effects(&service, &unchanged), [[""; 0]; 3]);
    // The server dates a new VPA itself, so one copied from an old dump does not win.
    let duplicate = vpa("a-copy", &web[0], "Recreate").created("2020-01-01T00:00:00Z");
    assert_eq!(effects(&service, std::slice::from_ref(&duplicate)), [vec!["Overlap a-copy"], vec![], vec![]]);
    let off = first.with(json!({"spec": {"updatePolicy": {"updateMode": "Off"}}}));
    assert_eq!(
        effects(&service, &[off, duplicate]),
        [vec!["SharedTarget first"], vec![], vec!["web-pod: first > a-copy"]]
    );
    let retargeted = orphan.with(json!({"spec": {"targetRef": {"name": "api"}}}));
    assert_eq!(effects(&service, &[retargeted]), [vec![], vec!["TargetMissing orphan"], vec!["api-pod:  > orphan"]]);
    assert_eq!(effects(&service, &[hpa(&web[0], &[])]), [vec!["HpaConflict first/scaler"], vec![], vec![]]);

    let cleared = service.post("/v1/check", &deployment("shop", "gone")).ok();
    assert_eq!(cleared["removed"], before["items"]);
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
