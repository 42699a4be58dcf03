//! What `/v1/audit` takes, and from whom, without a cluster.

use serde_json::{Value, json};
use tempfile::NamedTempFile;

use super::web;
use crate::support::http::Reply;
use crate::support::objects::{Edit, audit_entry};
use crate::support::{Service, eventually};

const KEYED: &str = "/v1/audit/the-key";

pub fn file(text: &str) -> NamedTempFile {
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
}

#[test]
fn a_refusal_is_counted_and_logged() {
    let (service, _keys) = serve(&[]);
    assert_eq!([post(&service, "nonsense").status, service.post("/v1/audit/wrong", &entry()).status], [400, 401]);
    assert_eq!(claims(&service, "vpa_index_reports_refused_total{via=\"audit\"}"), 2);
    let log = service.process.log();
    assert!(log.contains("has no audit entry") && log.contains("not a key"), "{log}");
}

#[test]
fn a_batch_takes_little_memory_however_large_it_and_its_entries_are() {
    let (service, _keys) = serve(&[]);
    let item = json!({"metadata": {"name": "web", "uid": "u", "annotations": {"a": "x".repeat(250_000)}}}).to_string();
    let collection = entry().with(json!({"verb": "deletecollection", "responseObject": {"items": "ITEMS"}}));
    let collection = collection.to_string().replace("\"ITEMS\"", &format!("[{}]", vec![item; 200].join(",")));
    let batch = format!(r#"{{"kind":"EventList","items":[{collection},{collection},{}]}}"#, entry());
    let before = service.process.reset_peak_mib();
    assert_eq!(counts(&post(&service, batch)), [3, 401]);
    assert!(service.process.peak_mib() < before + 32, "{before} MiB rose to {}", service.process.peak_mib());
}

#[test]
fn no_request_that_a_tenant_can_make_costs_an_entry() {
    let (service, _keys) = serve(&[]);
    let requests = [
        format!("{}{}", "[".repeat(10_000), "]".repeat(10_000)),
        format!(r#"{{"metadata":{{"name":"{}"}}}}"#, "\\u003c".repeat(1_500_000)),
        r#"{"\ud800":1e999,"a":"\\","b":"\"}],{","items":[{"items":[]}],"dryRun":{"":":"}}"#.to_owned(),
    ];
    let template = entry().with(json!({"requestObject": "REQUEST"})).to_string();
    let items = requests.map(|request| template.replace("\"REQUEST\"", &request)).join(",");
    assert_eq!(counts(&post(&service, format!(r#"{{"kind":"EventList","items":[{items}]}}"#))), [3, 3]);
}

#[test]
fn a_list_without_items_is_no_fault() {
    let (service, _keys) = serve(&[]);
    let lists = [json!([]), Value::Null].map(|items| json!({"kind": "EventList", "items": items}));
    assert_eq!(lists.map(|list| counts(&service.post(KEYED, &list))), [[0, 0]; 2]);
}

#[test]
fn a_line_that_was_cut_anywhere_costs_no_other() {
    let (mut shop, line) = (super::shop(&[]), entry().with(json!({"requestObject": {"a": ["\"", 1]}})).to_string());
    for end in 1..line.len() {
        assert_eq!(shop.audit(&format!("{}\n{line}", &line[..end])).unwrap(), 1, "{}", &line[..end]);
    }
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
    assert!(claims(&service, "vpa_index_claims_total{via=\"audit\"}") >= 16_000);
    assert!(claims(&service, "vpa_index_claims_pending") <= 12_000);
}
