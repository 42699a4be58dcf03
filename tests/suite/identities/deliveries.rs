//! Who is named when reports go astray on their way to a service that watches a real API server.

use rustix::process::Signal;
use serde_json::{Value, json};

use super::{SECOND, users, with_response};
use crate::access::wire::Wire;
use crate::support::chance::unique;
use crate::support::http::Http;
use crate::support::objects::{Edit, audit_entry, deployment, pod, vpa, workload};
use crate::support::{ControlPlane, Service, command, eventually, settles};

const ADMISSION: &str = "/v1/admission/the-key";

#[test]
fn a_report_that_may_be_missing_rules_out_its_rivals() {
    let mut cluster = ControlPlane::start();
    std::fs::write(cluster.path("keys"), "the-key").unwrap();
    an_unread_review_casts_doubt_on_its_own_object_alone(&cluster);
    a_review_whose_connection_breaks_casts_doubt_on_all(&cluster);
    a_batch_that_breaks_off_keeps_what_needs_no_other_entry(&cluster);
    what_waited_out_a_short_pause_is_marked_and_unnamed(&cluster);
    a_replica_that_is_refused_by_its_peer_names_only_who_creates(&cluster);
    a_replica_finds_the_others_in_its_own_workload(&cluster);
    a_review_whose_token_cannot_be_checked_casts_doubt_on_all(&mut cluster);
}

/// Runs the service as the pod `indexer-0` in `default` would. Also returns a client that asks as `admin`.
fn serve(cluster: &ControlPlane, flags: &[&str]) -> (Service, Http) {
    let mut serve = command();
    serve.current_dir(&cluster.folder).env("HOSTNAME", "indexer-0");
    serve.args(["serve", "--webhook-key-file=keys", "--kubeconfig", &cluster.kubeconfig("admin")]);
    let service = Service::launch(serve.args(flags));
    let admin = service.with_token("admin-token");
    eventually("a sync", || admin.fetch("/v1/status").json()["synced"] == true);
    (service, admin)
}

fn create(cluster: &ControlPlane, name: &str) -> Value {
    cluster.apply(&vpa(name, &deployment("shop", name), "Off"))
}

/// An AdmissionReview, with its fields in the order in which an API server writes them.
pub fn review(operation: &str, user: &str, object: &Value) -> String {
    let (old, new) = if operation == "CREATE" { (&Value::Null, object) } else { (object, &Value::Null) };
    let heading = json!({"uid": "1", "kind": {"group": "autoscaling.k8s.io", "kind": "VerticalPodAutoscaler"},
        "namespace": "shop", "name": object["metadata"]["name"], "operation": operation, "userInfo": {"username": user}});
    format!(r#"{{"request":{},"object":{new},"oldObject":{old}}}}}"#, heading.to_string().strip_suffix('}').unwrap())
}

fn review_deletion(service: &Http, user: &str, object: &Value) {
    service.send("POST", ADMISSION, &[], review("DELETE", user, object).as_bytes()).ok();
}

/// Waits until a claim has been held against the object's event of this type, and returns that event.
#[track_caller]
fn joined(service: &Http, object: &Value, kind: &str) -> Value {
    let find = || {
        let records = service.items("/v1/events?kind=Identity");
        let mut events = records.as_array().unwrap().iter().map(|record| &record["about"]);
        events.rfind(|event| event["uid"] == object["metadata"]["uid"] && event["type"] == kind).cloned()
    };
    eventually("a claim to be joined", || find().is_some());
    find().unwrap()
}

#[track_caller]
fn author(service: &Http, object: &Value, kind: &str) -> String {
    users(&json!([joined(service, object, kind)])).remove(0)
}

/// Who is named when `team-a`'s is the only review of the deletion that the service has read.
#[track_caller]
fn deleter(cluster: &ControlPlane, service: &Http, object: &Value) -> String {
    review_deletion(service, "team-a", object);
    cluster.delete(object);
    author(service, object, "Deleted")
}

fn await_refusal(service: &Http, via: &str) {
    let series = format!("vpa_index_reports_refused_total{{via=\"{via}\"}} 1");
    eventually("the refusal to be counted", || service.fetch("/metrics").text().contains(&series));
}

fn an_unread_review_casts_doubt_on_its_own_object_alone(cluster: &ControlPlane) {
    let [large, other] = ["large", "other"].map(|name| create(cluster, name));
    let (service, _) = serve(cluster, &[]);
    let oversized = review("DELETE", "team-b", &large.clone().with(json!({"padding": "x".repeat(8 << 20)})));
    review_deletion(&service, "team-a", &large);
    assert_eq!(service.send("POST", ADMISSION, &[], oversized.as_bytes()).status, 413);
    assert_eq!([large, other].map(|object| deleter(cluster, &service, &object)), ["-", "team-a"]);
}

fn a_review_whose_connection_breaks_casts_doubt_on_all(cluster: &ControlPlane) {
    let (object, (service, _)) = (create(cluster, "broken"), serve(cluster, &[]));
    let mut wire = Wire::asking(&service, &format!("POST {ADMISSION}"), &["Content-Length: 9", "Expect: 100-continue"]);
    assert_eq!(wire.status(), 100);
    drop(wire);
    await_refusal(&service, "admission");
    assert_eq!(deleter(cluster, &service, &object), "-");
}

fn a_batch_that_breaks_off_keeps_what_needs_no_other_entry(cluster: &ControlPlane) {
    let (service, _) = serve(cluster, &[]);
    let (time, created) = (jiff::Timestamp::now().to_string(), create(cluster, "patched"));
    let patched = cluster.patch("test", &created, "", &json!({"metadata": {"labels": {"a": "b"}}}));
    let entry =
        |verb: &str, object: &Value, time: &str| with_response(audit_entry(verb, object, "team-a", time), object);
    // The service reads a piece at a time, so the entry is followed by more than one.
    let begun =
        format!(r#"{{"kind":"EventList","items":[{},{}"#, entry("create", &created, &time), " ".repeat(1 << 20));
    let wire = Wire::posting(&service, "/v1/audit/the-key", begun.len() + 1, begun.as_bytes());
    assert_eq!(author(&service, &created, "Added"), "team-a");
    drop(wire);
    await_refusal(&service, "audit");
    service.post("/v1/audit/the-key", &json!({"kind": "EventList", "items": [entry("patch", &patched, &time)]})).ok();
    assert_eq!(author(&service, &patched, "Modified"), "-");
}

fn what_waited_out_a_short_pause_is_marked_and_unnamed(cluster: &ControlPlane) {
    let (object, (service, _)) = (create(cluster, "paused"), serve(cluster, &[]));
    review_deletion(&service, "team-a", &object);
    service.process.signal(Signal::STOP);
    let paused = std::time::Instant::now();
    eventually("the pause to outlast the join's tolerance", || paused.elapsed() > 5 * SECOND);
    cluster.delete(&object);
    service.process.signal(Signal::CONT);
    let event = joined(&service, &object, "Deleted");
    assert_eq!((&event["caughtUp"], &event["user"]), (&json!(true), &Value::Null));
}

fn a_replica_that_is_refused_by_its_peer_names_only_who_creates(cluster: &ControlPlane) {
    // This peer runs, and so may get reviews, but passes none on.
    let (stranger, _) = serve(cluster, &["--auth=kubernetes"]);
    let (service, _) = serve(cluster, &["--peer", &stranger.url]);
    // The UID is only known after the creation, and a review that comes over a second later is not held against it.
    eventually("a review to come in time", || {
        let object = create(cluster, &format!("shared-{}", unique()));
        service.send("POST", ADMISSION, &[], review("CREATE", "team-b", &object).as_bytes()).ok();
        assert_eq!(deleter(cluster, &service, &object), "-");
        users(&service.items("/v1/events?user=team-b")) == ["team-b"]
    });
}

fn a_replica_finds_the_others_in_its_own_workload(cluster: &ControlPlane) {
    let set = |replicas: u32| {
        cluster.apply(
            &workload("StatefulSet", "default", "indexer", "indexer").with(json!({"spec": {"replicas": replicas}})),
        )
    };
    cluster.apply(&pod("default", "indexer-0", "indexer").owned_by(&set(1)));
    let [alone, shared] = ["alone", "among-others"].map(|name| create(cluster, name));
    let (service, _) = serve(cluster, &[]);
    assert_eq!(deleter(cluster, &service, &alone), "team-a");
    set(2);
    settles("the scaling", 2, || service.items("/v1/events?kind=StatefulSet").as_array().unwrap().len());
    assert_eq!(deleter(cluster, &service, &shared), "-");
    set(1);
}

fn a_review_whose_token_cannot_be_checked_casts_doubt_on_all(cluster: &mut ControlPlane) {
    let object = create(cluster, "unchecked");
    let (service, admin) = serve(cluster, &["--auth=kubernetes"]);
    let post =
        |sender: &Http, user| sender.send("POST", "/v1/admission", &[], review("DELETE", user, &object).as_bytes());
    post(&admin, "team-a").ok();
    cluster.kill_apiserver();
    assert_eq!(post(&service.with_token("a-new-token"), "team-b").status, 503);
    cluster.start_apiserver();
    cluster.delete(&object);
    settles("the API server", 200, || admin.fetch("/v1/status").status);
    assert_eq!(author(&admin, &object, "Deleted"), "-");
}
