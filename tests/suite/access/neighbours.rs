//! Whatever one team asks or writes, another's questions are answered, and the API server is spared.

use serde_json::{Value, json};

use super::admission_review;
use super::tenants::grant;
use super::wire::Wire;
use crate::support::failpoints::Failpoints;
use crate::support::http::Http;
use crate::support::objects::{Edit, app, deployment, object, vpa};
use crate::support::{ControlPlane, Service, command, each, eventually, settles};

#[test]
fn no_team_holds_up_another() {
    let cluster = ControlPlane::start();
    for (user, namespace) in [("team-a", "shop"), ("team-b", "bank")] {
        let web = app(namespace, "web");
        cluster.apply_all(&[&web[..], &[vpa("web", &web[0], "Recreate")]].concat());
        grant(&cluster, user, Some(namespace), &["*"]);
    }
    let flags = ["serve", "--auth=kubernetes", "--namespace=shop,bank", "--kubeconfig", &cluster.kubeconfig("indexer")];
    let failpoints = Failpoints::new();
    failpoints.hold("check");
    let service = Service::launch(failpoints.apply_to(command().args(flags)));
    eventually("a sync", || service.with_token("admin-token").fetch("/v1/status").json()["synced"] == true);

    a_long_question_stops_no_commit_lookup_or_webhook_call(&cluster, &service, &failpoints);
    a_team_that_takes_all_its_places_leaves_another_its_own(&service, &failpoints);
    a_question_ends_when_its_caller_hangs_up(&service, &failpoints);
    made_up_kinds_cost_no_requests_and_stay_in_their_namespace(&cluster, &service);
}

/// Asks as the shop's team. Returns once the questions are held in the middle of their work, with snapshots taken.
fn ask_endlessly<const N: usize>(service: &Service, failpoints: &Failpoints) -> [Wire; N] {
    let (shop, body) = (service.with_token("team-a-token"), vpa("new", &deployment("shop", "web"), "Off").to_string());
    settles("earlier questions to end", 0, || failpoints.held("check"));
    let questions = [(); N].map(|()| Wire::posting(&shop, "/v1/check", body.len(), body.as_bytes()));
    settles("the questions to run", N, || failpoints.held("check"));
    questions
}

fn controlling_vpa(bank: &Http) -> Value {
    bank.get("/v1/namespaces/bank/pods/web-pod/vpa")["vpa"]["name"].take()
}

fn a_long_question_stops_no_commit_lookup_or_webhook_call(
    cluster: &ControlPlane,
    service: &Service,
    failpoints: &Failpoints,
) {
    let ([mut question], bank) = (ask_endlessly(service, failpoints), service.with_token("team-b-token"));
    for (mode, controlling) in [("Off", Value::Null), ("Recreate", json!("web"))] {
        cluster.apply(&vpa("web", &deployment("bank", "web"), mode));
        settles("the edit", controlling, || controlling_vpa(&bank));
    }
    let review = admission_review(&vpa("rival", &deployment("bank", "web"), "Recreate"));
    assert_eq!(service.with_token("admin-token").post("/v1/admission", &review).ok()["response"]["allowed"], false);
    assert!(!question.is_answered(), "{}", question.read_until("}"));
}

fn a_team_that_takes_all_its_places_leaves_another_its_own(service: &Service, failpoints: &Failpoints) {
    let (mut questions, mut queued) = (ask_endlessly::<2>(service, failpoints), Vec::new());
    let (shop, bank) = (service.with_token("team-a-token"), service.with_token("team-b-token"));
    eventually("the shop to be refused", || {
        queued.push(Wire::asking(&shop, "GET /v1/vpas?namespace=shop", &[]));
        queued.extract_if(.., Wire::is_answered).any(|mut query| query.status() == 503)
    });
    assert_eq!(each(&bank.items("/v1/vpas?namespace=bank"), "/name"), ["web"]);
    assert_eq!(controlling_vpa(&bank), "web");
    assert!(!questions.iter_mut().any(Wire::is_answered));
}

fn a_question_ends_when_its_caller_hangs_up(service: &Service, failpoints: &Failpoints) {
    let shop = service.with_token("team-a-token");
    drop(ask_endlessly::<2>(service, failpoints));
    settles("both to end", 0, || failpoints.held("check"));
    // The two questions had both of the shop's turns.
    settles("a turn", 200, || shop.fetch("/v1/vpas?namespace=shop").status);
}

fn made_up_kinds_cost_no_requests_and_stay_in_their_namespace(cluster: &ControlPlane, service: &Service) {
    let (admin, bank) = (service.with_token("admin-token"), service.with_token("team-b-token"));
    let sources = || admin.get("/v1/status")["sources"].as_array().unwrap().len();
    let (watched, target) = (sources(), |n| object("made-up.example.com/v1", &format!("Secretive{n}"), "shop", "x"));
    cluster.apply_all(&Vec::from_iter((0..50).map(|n| vpa(&format!("made-up-{n}"), &target(n), "Recreate"))));
    cluster.apply(&vpa("typo", &deployment("bank", "web").with(json!({"apiVersion": "a.b/v1", "kind": "C"})), "Off"));
    let missing = || admin.items("/v1/findings?reason=TargetMissing").as_array().unwrap().len();
    settles("their findings", 51, missing);

    assert_eq!(sources(), watched);
    let asked = each(&cluster.requests_by("indexer").into(), "/requestURI");
    assert!(asked.len() > watched && !asked.iter().any(|uri| uri.contains("made-up")), "{asked:?}");
    for path in ["/v1/events?namespace=bank", "/v1/events?namespace=bank&kind=Source", "/v1/findings?namespace=bank"] {
        super::assert_lacks(path, &bank.get(path).to_string(), "Secretive");
    }
}
