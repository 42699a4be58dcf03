//! What `/v1/audit` takes, and from whom, without a cluster.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::web;
use crate::support::http::Reply;
use crate::support::objects::{Edit, audit_entry};
use crate::support::{Service, eventually};

const KEYED: &str = "/v1/audit/the-key";

fn file(text: &str) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    std::fs::write(&file, text).unwrap();
    file
}

fn serve(flags: &[&str]) -> (Service, NamedTempFile) {
    let keys = file("the-key");
    (Service::of(&[web("Off")], &[&["--webhook-key-file", keys.path().to_str().unwrap()], flags].concat()), keys)
}

fn entry() -> Value {
    audit_entry("patch", &web("Off"), "team-a", "2026-03-01T03:00:00Z")
}

fn post(service: &Service, body: impl AsRef<[u8]>) -> Reply {
    service.send("POST", KEYED, &[], body.as_ref())
}

/// Entries read, and writes among them.
fn counts(reply: &Reply) -> [u64; 2] {
    ["entries", "writes"].map(|field| reply.ok()[field].as_u64().unwrap())
}

#[track_caller]
fn assert_refused(reply: &Reply, status: u16, cause: &str) {
    assert!(reply.status == status && reply.text().contains(cause), "{}: {}", reply.status, reply.text());
}

fn claims(service: &Service, series: &str) -> u64 {
    let text = service.fetch("/metrics").text();
    text.lines().find_map(|line| line.strip_prefix(series)?.trim().parse().ok()).unwrap()
}

#[test]
fn a_log_is_read_however_it_was_saved() {
    let ((service, _keys), two) = (serve(&[]), [entry(), entry()]);
    let lines = format!("\u{feff}{}\r\n\r\n{}", two[0], two[1]);
    let bodies = [
        lines.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        lines.into_bytes(),
        format!("{:#}\n{:#}\n", two[0], two[1]).into_bytes(),
        json!(two).to_string().into_bytes(),
        json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": two}).to_string().into_bytes(),
    ];
    assert_eq!(bodies.map(|body| counts(&post(&service, body))), [[2, 2]; 5]);
}

#[test]
fn only_completed_writes_of_logged_kinds_count() {
    let (service, _keys) = serve(&[]);
    let others = [
        json!({"verb": "get"}),
        json!({"stage": "RequestReceived", "responseStatus": null}),
        json!({"responseStatus": {"code": 403}}),
        json!({"requestURI": "/web?fieldManager=helm&dryRun=All"}),
        json!({"verb": "delete", "requestObject": {"dryRun": ["All"]}}),
        json!({"objectRef": {"apiGroup": null, "resource": "secrets"}}),
        json!({"verb": "create", "objectRef": {"apiGroup": null, "resource": "pods", "subresource": "exec"}}),
        json!({"objectRef": null}),
    ];
    assert_eq!(counts(&post(&service, itertools::join(others.map(|patch| entry().with(patch)), "\n"))), [8, 0]);
}

#[test]
fn a_line_that_was_cut_short_is_named_and_costs_no_other() {
    let (service, _keys) = serve(&[]);
    let reply = post(&service, format!("{0}\n{1}[Truncated...]\n{0}\n{{}}", entry(), &entry().to_string()[..90]));
    let lines = crate::support::each(&reply.ok()["unreadable"], "").into_iter().map(|fault| fault[..7].to_owned());
    assert_eq!((counts(&reply), lines.collect()), ([2, 2], vec!["line 2:".to_owned(), "line 4:".to_owned()]));
}

#[test]
fn a_body_that_is_something_else_is_refused() {
    let (service, _keys) = serve(&[]);
    let wrapped = json!({"events": [{"message": entry().to_string()}]});
    assert_refused(
        &post(&service, wrapped.to_string()),
        400,
        "no audit entry, so nothing was taken; line 1: missing field",
    );
    assert_refused(&post(&service, format!("{}\n{}", entry(), "[\n".repeat(100_000))), 400, "over 100 faults");
    assert_refused(&post(&service, vec![b' '; 9 << 20]), 413, "8 MiB");
}

#[test]
fn a_reader_cannot_write_a_name() {
    let tokens = file("reader");
    let keys = file("the-key");
    let review = json!({"request": {"uid": "1", "operation": "DELETE", "userInfo": {"username": "admin"},
        "kind": {"group": "autoscaling.k8s.io", "kind": "VerticalPodAutoscaler"}, "namespace": "shop",
        "oldObject": web("Off").with(json!({"metadata": {"uid": "u", "resourceVersion": "1"}}))}});
    let manifest = file(&web("Off").to_string());
    let [tokens, keys, manifest] = [&tokens, &keys, &manifest].map(|file| file.path().to_str().unwrap());
    for auth in [&["--auth=none"][..], &["--auth=token", "--token-file", tokens]] {
        let service = Service::launch(
            crate::support::command().args(["serve", "--from", manifest, "--webhook-key-file", keys]).args(auth),
        );
        let reader = service.with_token("reader");
        eventually("a sync", || reader.fetch("/readyz").status == 200);
        assert_refused(&reader.post("/v1/audit", &entry()), 403, "/v1/audit/KEY");
        assert_refused(&reader.post("/v1/audit/reader", &entry()), 401, "not a key");
        let reviewed = ["/v1/admission", "/v1/admission/the-key"].map(|path| {
            reader.post(path, &review).ok();
            reader.fetch("/metrics").text().contains("vpa_index_claims_total{via=\"admission\"} 1")
        });
        assert_eq!(reviewed, [false, true]);
    }
}

#[test]
fn with_identities_off_nothing_is_taken() {
    let (service, _keys) = serve(&["--no-identities"]);
    assert_refused(&service.post(KEYED, &entry()), 403, "--no-identities");
}

#[test]
fn pending_claims_are_bounded_and_give_way_once_joined() {
    let (service, _keys) = serve(&[]);
    let heavy = entry().with(json!({"user": {"groups": vec!["g"; 100]}}));
    let body = |round: usize| {
        itertools::join((0..4_000).map(|line| heavy.clone().with(json!({"auditID": format!("{round}-{line}")}))), "\n")
    };
    for body in (0..4).map(body) {
        eventually("room", || post(&service, &body).status == 200);
    }
    assert_eq!(claims(&service, "vpa_index_claims_total{via=\"audit\"}"), 16_000);
    assert!(claims(&service, "vpa_index_claims_pending") <= 12_000);
}

#[test]
fn one_namespace_cannot_take_the_room_of_all_reviews() {
    let mut shop = super::shop(&[]);
    let review = |namespace: &str| {
        let old = web("Off").with(json!({"metadata": {"namespace": namespace, "uid": "u", "resourceVersion": "1"}}));
        json!({"operation": "DELETE", "userInfo": {"username": "team-a", "groups": vec!["g".repeat(500); 100]}, "oldObject": old})
    };
    let taken = (0..100).take_while(|_| shop.review(&review("shop")).is_ok()).count();
    assert!((30..50).contains(&taken), "{taken}");
    shop.review(&review("bank")).unwrap();
}
