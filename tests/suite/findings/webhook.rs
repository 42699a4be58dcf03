//! The validating webhook: registered with a real API server, and asked directly.

use std::sync::Barrier;

use serde_json::{Value, json};

use super::{hpa, plus, says};
use crate::support::certificates::issue_certificate;
use crate::support::objects::{Edit, admission_review, app, deployment, katalyst_vpa, list, recommendation, vpa};
use crate::support::service::Ran;
use crate::support::{ControlPlane, Service, command, crds, each, eventually, rounds, settles};

/// The webhook fails closed, so that a call which does not get through cannot pass for an approval.
fn register(cluster: &ControlPlane, name: &str, url: &str, ca_bundle: &str) {
    cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "vpa-index"},
        "webhooks": [{"name": name, "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Fail", "timeoutSeconds": 30,
            "clientConfig": {"url": format!("{url}/v1/admission"), "caBundle": ca_bundle},
            "rules": [{"apiGroups": ["autoscaling.k8s.io", "autoscaling.katalyst.kubewharf.io"], "apiVersions": ["*"],
                "operations": ["CREATE", "UPDATE", "DELETE"], "resources": ["*"]}]}]}));
    let duplicate = vpa("probe", &deployment("shop", "web"), "Recreate");
    eventually("the webhook to deny", || {
        let reply = cluster.try_apply("test&dryRun=All", "", &duplicate);
        reply.status == 403 && reply.text().contains(name)
    });
}

fn kubectl_apply(cluster: &ControlPlane, objects: &[Value]) -> Ran {
    let file = cluster.path("manifest.json");
    std::fs::write(&file, list(objects).to_string()).unwrap();
    cluster.kubectl(&["apply", "--validate=false", "-f", file.to_str().unwrap()])
}

/// `web`, and two VPAs that already overlap on it.
fn overlapping() -> [Value; 3] {
    let web = deployment("shop", "web");
    [vpa("first", &web, "Recreate"), vpa("second", &web, "Recreate"), web]
}

/// An API server that holds [`overlapping`], and the service that it asks about every write of a VPA.
fn guarded_cluster() -> (ControlPlane, Service) {
    let cluster = ControlPlane::start();
    cluster.install(&[crds::katalyst_vpa()]);
    cluster.apply_all(&overlapping());
    let ca_bundle = issue_certificate(cluster.folder.path());
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| cluster.path(name).to_str().unwrap().to_owned());
    let service = Service::on(&cluster, &["--tls-cert", &cert, "--tls-key", &key]);
    register(&cluster, "overlap.vpa-index.test", &service.url, &ca_bundle);
    (cluster, service)
}

#[test]
fn an_api_server_gets_a_rotated_certificate_without_a_restart() {
    let (cluster, service) = guarded_cluster();
    // The new registration trusts only the new certificate, and waits for a denial under its own name.
    register(&cluster, "rotated.vpa-index.test", &service.url, &issue_certificate(cluster.folder.path()));
}

#[test]
fn kubectl_is_refused_a_duplicate_of_either_kind_and_only_warned_of_lesser_faults() {
    let (cluster, _service) = &guarded_cluster();
    let web = deployment("shop", "web");
    let (upstream, katalyst) = (vpa("third", &web, "Initial"), katalyst_vpa("third", &web));
    let ran = kubectl_apply(cluster, &[upstream.clone(), katalyst.clone()]);
    assert_eq!(ran.code, 1);
    let denial = "denied the request: Deployment web is already the target of VerticalPodAutoscaler shop/first";
    assert_eq!(ran.err.matches(denial).count(), 2, "{ran:?}");
    assert_eq!([upstream, katalyst].map(|it| cluster.api.fetch(&cluster.path_of(&it)).status), [404, 404]);

    let lesser = [vpa("observer", &web, "Off"), vpa("orphan", &deployment("shop", "gone"), "Recreate")];
    let ran = kubectl_apply(cluster, &lesser);
    assert_eq!(ran.code, 0, "{ran:?}");
    assert!(ran.err.contains("Warning: vpa-index: SharedTarget: Deployment web"), "{ran:?}");
    assert!(ran.err.contains("Warning: vpa-index: TargetMissing: Its target, Deployment gone"), "{ran:?}");
}

#[test]
fn a_katalyst_vpa_is_a_rival_to_an_upstream_one() {
    let api = deployment("shop", "api");
    let service = Service::of(&[katalyst_vpa("theirs", &api), api.clone()], &[]);
    let refused = review(&service, &Value::Null, &vpa("ours", &api, "Recreate"));
    assert_eq!(refused["allowed"], false);
    says(&refused["status"]["message"], "KatalystVerticalPodAutoscaler shop/theirs");
}

#[test]
fn an_existing_overlap_can_be_repaired() {
    let service = Service::of(&overlapping(), &[]);
    let second = |mode: &str| vpa("second", &deployment("shop", "web"), mode);
    let edited = review(&service, &second("Recreate"), &second("Initial"));
    assert_eq!(edited["allowed"], true);
    says(&edited["warnings"][0], "Overlap: Deployment web");
    for repaired in [second("Initial").with(recommendation(100)), second("Off")] {
        assert_eq!(review(&service, &second("Initial"), &repaired)["allowed"], true, "{repaired}");
    }
    let turned_on = review(&service, &second("Off"), &second("Recreate"));
    assert_eq!(turned_on["status"]["code"], 403, "turning it on again is a new conflict");
    assert_eq!(review(&service, &second("Off"), &Value::Null)["allowed"], true);
}

#[test]
fn one_of_several_creates_at_once_gets_through() {
    let (cluster, _service) = &guarded_cluster();
    for round in 0..rounds(10, 200) {
        let (target, start) = (deployment("shop", &format!("raced-{round}")), Barrier::new(3));
        let name = |side: &str| format!("{side}-{round}");
        let rivals = [
            vpa(&name("a"), &target, "Recreate"),
            vpa(&name("b"), &target, "Recreate"),
            katalyst_vpa(&name("c"), &target),
        ];
        let mut statuses = std::thread::scope(|scope| {
            let create = |rival| {
                start.wait();
                cluster.try_apply("test", "", rival).status
            };
            rivals.each_ref().map(|rival| scope.spawn(move || create(rival))).map(|it| it.join().unwrap())
        });
        statuses.sort_unstable();
        assert_eq!(statuses, [201, 403, 403]);
    }
}

#[test]
fn a_dry_run_reserves_nothing() {
    let (service, target) = (Service::of(&overlapping(), &[]), deployment("shop", "tried"));
    let tried = service.post("/v1/admission", &admission_review(&vpa("dry", &target, "Recreate"))).ok();
    assert_eq!(tried["response"]["allowed"], true);
    assert_eq!(review(&service, &Value::Null, &vpa("real", &target, "Recreate"))["allowed"], true);
}

/// Each write follows the one that makes room for it sooner than a watch reports that.
#[test]
fn a_vpa_can_be_replaced_without_a_pause() {
    let (cluster, service) = &guarded_cluster();
    let version = |number: usize, mode: &str| vpa(&format!("v{number}"), &deployment("shop", "replaced"), mode);
    cluster.apply(&version(0, "Recreate"));
    for number in 0..10 {
        settles("the VPA", 200, || service.fetch(&format!("/v1/namespaces/shop/vpas/v{number}")).status);
        match number % 2 {
            0 => cluster.delete(&version(number, "Recreate")),
            _ => drop(cluster.apply(&version(number, "Off"))),
        }
        cluster.apply(&version(number + 1, "Recreate"));
    }
}

/// The response to an AdmissionReview of a change from `old` to `new`, either of which may be null.
pub fn review(service: &Service, old: &Value, new: &Value) -> Value {
    let (operation, subject) = match (old.is_null(), new.is_null()) {
        (true, _) => ("CREATE", new),
        (_, true) => ("DELETE", old),
        _ => ("UPDATE", new),
    };
    let (group, version) = subject["apiVersion"].as_str().unwrap().split_once('/').unwrap();
    let request = json!({"uid": "17", "kind": {"group": group, "version": version, "kind": subject["kind"]},
        "operation": operation, "namespace": subject["metadata"]["namespace"], "object": new, "oldObject": old});
    let answer = service
        .post(
            "/v1/admission",
            &json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request}),
        )
        .ok();
    assert_eq!((&answer["kind"], &answer["response"]["uid"]), (&json!("AdmissionReview"), &json!("17")));
    answer["response"].clone()
}

#[test]
fn the_policy_any_denies_even_an_off_vpa_but_no_repair() {
    let (web, api) = (deployment("shop", "web"), deployment("shop", "api"));
    let (off, lone) = (vpa("off", &web, "Off"), vpa("lone", &api, "Off"));
    let objects = [vpa("first", &web, "Recreate"), off.clone(), lone.clone(), web.clone(), api];
    let service = Service::of(&objects, &["--overlap-policy", "any"]);
    let denied = review(&service, &json!(null), &vpa("new", &web, "Off"));
    assert_eq!((&denied["allowed"], &denied["status"]["code"]), (&json!(false), &json!(403)));
    says(&denied["status"]["message"], "shop/first");
    assert_eq!(review(&service, &lone, &vpa("lone", &web, "Off"))["allowed"], false);

    let edited = review(&service, &off, &off.clone().with(json!({"spec": {"recommenders": [{"name": "other"}]}})));
    assert_eq!(edited["allowed"], true);
    says(&edited["warnings"][0], "SharedTarget");
    assert_eq!(review(&service, &off, &json!(null)), json!({"uid": "17", "allowed": true}));
}

#[test]
fn a_write_that_never_lands_can_be_retried_and_still_holds_its_target() {
    let (web, none) = (app("shop", "web"), json!(null));
    let service = Service::of(&plus(&web, [hpa(&web[0], &[])]), &[]);
    for _ in 0..2 {
        let allowed = review(&service, &none, &vpa("first", &web[0], "Recreate"));
        assert_eq!(allowed["allowed"], true);
        assert!(each(&allowed["warnings"], "")[0].starts_with("vpa-index: HpaConflict: "), "{allowed}");
    }
    assert_eq!(review(&service, &none, &vpa("second", &web[0], "Recreate"))["allowed"], false);
}

#[test]
fn a_rival_whose_deletion_never_lands_still_counts() {
    let (held, none) = (vpa("held", &deployment("shop", "api"), "Recreate"), json!(null));
    let service = Service::of(&plus(&app("shop", "web"), [held.clone()]), &[]);
    assert_eq!(review(&service, &held, &none)["allowed"], true);
    assert_eq!(review(&service, &none, &held.with(json!({"metadata": {"name": "heir"}})))["allowed"], false);
}

#[test]
fn what_it_cannot_judge_is_allowed_with_a_warning() {
    let web = deployment("shop", "web");
    let service = Service::of(&[vpa("first", &web, "Recreate")], &["--namespace", "shop"]);
    let undecodable = vpa("odd", &web, "Recreate").with(json!({"spec": {"updatePolicy": 3}}));
    for (new, cause) in [(undecodable, "updatePolicy"), (vpa("far", &deployment("blog", "web"), "Auto"), "not watched")]
    {
        let response = review(&service, &json!(null), &new);
        assert_eq!(response["allowed"], true);
        says(&response["warnings"][0], cause);
    }
    says(&service.post("/v1/admission", &json!({})).json()["detail"], "not an AdmissionReview");
}

#[test]
fn unsynced_it_allows_with_a_warning() {
    let mut cluster = ControlPlane::start();
    let duplicate = vpa("second", &deployment("shop", "web"), "Recreate");
    cluster.apply(&duplicate.clone().with(json!({"metadata": {"name": "first"}})));
    let service = Service::on(&cluster, &[]);
    assert_eq!(review(&service, &json!(null), &duplicate)["allowed"], false);

    cluster.kill_apiserver();
    eventually("the loss to be noticed", || review(&service, &json!(null), &duplicate)["allowed"] == true);
    says(&review(&service, &json!(null), &duplicate)["warnings"][0], "not synced");
    let never_synced = Service::launch(command().args(["serve", "--kubeconfig", &cluster.kubeconfig("admin")]));
    let response = review(&never_synced, &json!(null), &duplicate);
    assert_eq!(response["allowed"], true);
    says(&response["warnings"][0], "first sync has not finished");
}
