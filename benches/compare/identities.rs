//! Learning who made a change, on the standard cluster: from audit logs, from the webhook, and asking by user.

use std::time::Duration;

use itertools::Itertools;
use serde_json::{Value, json};

use crate::generated::STANDARD;
use crate::measure::{Samples, figure, show, time};
use crate::standard_cluster;
use crate::support::certificates::issue_certificate;
use crate::support::objects::{Edit, audit_entry, vpa};
use crate::support::{ControlPlane, Service, eventually};

/// An API server's default for its audit webhook.
const ENTRIES_IN_BATCH: usize = 400;
const TIMED_WRITES: usize = 1_000;
const AUDITED_USER: &str = "deployer";

pub fn run() {
    let cluster = standard_cluster::with_faults();
    let ca_bundle = issue_certificate(cluster.folder.path());
    std::fs::write(cluster.path("keys"), "the-key").unwrap();
    let files = [("--tls-cert", "tls.crt"), ("--tls-key", "tls.key"), ("--webhook-key-file", "keys")];
    let flags = files.map(|(flag, file)| format!("{flag}={}", cluster.path(file).display()));
    let service = Service::on(&cluster, &flags.each_ref().map(String::as_str));
    take_audit_log(&cluster, &service);

    let writes = |cpu: &str| Samples::of(TIMED_WRITES, |app| drop(edit(&cluster, app * 7 + 1, cpu)));
    let without = writes("8");
    register(&cluster, &format!("{}/v1/admission/the-key", service.url), &ca_bundle);
    let with = writes("9");
    let shown = |samples: &Samples| format!("{}; {}", show(samples.median()), show(samples.p99()));
    figure(
        "A write to a VPA through the webhook: median; p99",
        &shown(&with),
        &format!("without it: {}", shown(&without)),
    );
    eventually("the webhook's users", || events_of(&service, "admin") == TIMED_WRITES);
}

fn edit(cluster: &ControlPlane, app: usize, cpu: &str) -> Value {
    let policy = json!({"containerName": "*", "maxAllowed": {"cpu": cpu}});
    cluster.patch("helm", &STANDARD.vpa(app), "", &json!({"spec": {"resourcePolicy": {"containerPolicies": [policy]}}}))
}

fn events_of(service: &Service, user: &str) -> usize {
    service.items(&format!("/v1/events?class=changes&limit=5000&user={user}")).as_array().unwrap().len()
}

/// Every VPA is edited, and the log of that is delivered as fast as the service takes it.
fn take_audit_log(cluster: &ControlPlane, service: &Service) {
    let entry = |app: usize| {
        let (received, stored) = (jiff::Timestamp::now().to_string(), edit(cluster, app, "7"));
        let answered = json!({"level": "RequestResponse", "stageTimestamp": jiff::Timestamp::now().to_string()});
        audit_entry("patch", &stored, AUDITED_USER, &received).with(answered).with(json!({"responseObject": stored}))
    };
    let entries = (0..STANDARD.apps).map(entry).collect_vec();
    let batch = |items: &[Value]| json!({"kind": "EventList", "apiVersion": "audit.k8s.io/v1", "items": items});
    let bodies = entries.chunks(ENTRIES_IN_BATCH).map(|items| batch(items).to_string()).collect_vec();
    let taken = time(|| {
        let writes =
            |body: &String| service.send("POST", "/v1/audit/the-key", &[], body.as_bytes()).ok()["writes"].as_u64();
        assert_eq!(bodies.iter().map(writes).sum::<Option<u64>>(), Some(STANDARD.apps as u64));
    });
    let named: Duration = time(|| eventually("the users", || events_of(service, AUDITED_USER) == STANDARD.apps));
    let mib = bodies.iter().map(String::len).sum::<usize>() >> 20;
    figure(
        &format!("An audit log of 10,000 writes and {mib} MiB: stored; all of them named"),
        &format!("{}; {}", show(taken), show(taken + named)),
        "",
    );
    let asked = |user: &str, count: usize| Samples::of(5, |_| assert_eq!(events_of(service, user), count)).median();
    let ours = format!("{}; {}", show(asked(AUDITED_USER, STANDARD.apps)), show(asked("nobody", 0)));
    figure("… the changes of that user; of one who made none", &ours, "");
}

/// The webhook fails closed, so that no write passes without a call.
fn register(cluster: &ControlPlane, url: &str, ca_bundle: &str) {
    let rule =
        json!({"apiGroups": ["autoscaling.k8s.io"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]});
    cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "vpa-index"},
        "webhooks": [{"name": "bench.vpa-index.test", "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun",
            "failurePolicy": "Fail", "clientConfig": {"url": url, "caBundle": ca_bundle}, "rules": [rule]}]}));
    let rival = vpa("rival", &STANDARD.deployment(1), "Recreate");
    eventually("the webhook to deny", || cluster.try_apply("test&dryRun=All", "", &rival).status == 403);
}
