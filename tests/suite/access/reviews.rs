//! The API server's reviews: remembered briefly, and never assumed.

use serde_json::json;

use super::tenants::{grant, serve};
use super::wire::Wire;
use super::{admission_review, assert_lacks, assert_problem};
use crate::support::objects::{deployment, vpa};
use crate::support::rbac::bind;
use crate::support::{ControlPlane, Service, command, eventually, settles};

const SHOP: &str = "/v1/vpas?namespace=shop";

pub fn callers_at_once_share_their_reviews(cluster: &ControlPlane) {
    let service = serve(cluster, "");
    assert_problem(&service.fetch(SHOP), 401, "a bearer token is needed");
    assert_problem(&service.with_token("made-up-token").fetch(SHOP), 401, "not valid");

    let reviews = || {
        let requests = cluster.requests_by("indexer");
        requests.iter().filter(|it| it["requestURI"].as_str().unwrap().contains("reviews")).count()
    };
    let (before, team) = (reviews(), service.with_token("team-a-token"));
    let callers = Vec::from_iter((0..60).map(|_| Wire::asking(&team, &format!("GET {SHOP}"), &[])));
    assert!(callers.into_iter().all(|mut caller| caller.status() == 200));
    // One caller alone takes about 30.
    let made = reviews() - before;
    assert!((1..150).contains(&made), "{made}");
}

pub fn without_the_right_to_review_nobody_gets_in(cluster: &ControlPlane) {
    let launch = || {
        let mut serve = command();
        serve.env("RUST_LOG", "trace,sled=off").args(["serve", "--auth=kubernetes", "--kubeconfig"]);
        Service::launch(serve.arg(cluster.kubeconfig("team-b")))
    };
    let service = launch();
    let admin = service.with_token("admin-token");
    for _ in 0..20 {
        assert_problem(&admin.fetch("/v1/status"), 503, "the TokenReview failed");
    }
    let rule = json!({"apiGroups": ["authentication.k8s.io"], "resources": ["tokenreviews"], "verbs": ["create"]});
    bind(cluster, "team-b", "half-a-reviewer", None, &rule);
    assert_problem(&admin.fetch("/v1/status"), 503, "the SubjectAccessReview failed");

    let log = service.process.log();
    assert!(log.contains("cannot create resource") && log.matches("a review failed").count() < 10);
    for token in ["admin-token", "team-b-token"] {
        assert_lacks("the log", &log, token);
    }
}

/// All changes are made first, so that the cache is waited out once.
pub fn changed_rights_take_hold(cluster: &ControlPlane, service: &Service) {
    let [team_a, team_b, reader] = ["team-a-token", "team-b-token", "reader-token"].map(|it| service.with_token(it));
    let mut stream = Wire::asking(&team_a, "GET /v1/events?follow=true&namespace=shop", &[]);
    assert_eq!(stream.status(), 200);
    grant(cluster, "team-a", Some("shop"), &["pods"]);
    grant(cluster, "reader", None, &["*"]);
    let paths = json!({"nonResourceURLs": ["/metrics", "/v1/admission"], "verbs": ["get", "post"]});
    for user in ["team-b", "reader"] {
        bind(cluster, user, &format!("paths-of-{user}"), None, &paths);
    }

    settles("the revoked right", 403, || team_a.fetch(SHOP).status);
    stream.read_until("event: error");
    assert!(stream.read_until("data: ").contains("you may not list VPAs in shop"));
    settles("the right to a backup", 200, || reader.fetch("/v1/backup").status);

    settles("the right to metrics", 200, || team_b.fetch("/metrics").status);
    assert_lacks("the metrics", &team_b.fetch("/metrics").text(), "shop");
    let findings_of =
        |namespace: &str| format!("vpa_index_namespace_findings{{namespace=\"{namespace}\",reason=\"Overlap\"");
    assert!(team_b.fetch("/metrics").text().contains(&findings_of("bank")));
    eventually("every namespace's findings", || reader.fetch("/metrics").text().contains(&findings_of("shop")));
    eventually("the series of VPAs", || {
        reader.fetch("/metrics").text().contains("namespace=\"shop\",verticalpodautoscaler")
    });
    let review = admission_review(&vpa("rival", &deployment("shop", "web"), "Recreate"));
    settles("the right to the webhook", 200, || team_b.post("/v1/admission", &review).status);
    assert_eq!(team_b.post("/v1/admission", &review).ok()["response"]["allowed"], false);
}

pub fn without_an_api_server_nobody_gets_in(cluster: &mut ControlPlane, service: &Service) {
    cluster.kill_apiserver();
    assert_problem(&service.with_token("indexer-token").fetch(SHOP), 503, "access cannot be checked");
    settles("a caller who was known", 503, || service.with_token("admin-token").fetch(SHOP).status);
    assert_eq!(["/livez", "/readyz"].map(|probe| service.fetch(probe).status), [200; 2]);
}
