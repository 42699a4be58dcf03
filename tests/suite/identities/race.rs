//! Several users write at once to a real API server that reports to the service, which is killed meanwhile.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use serde_json::{Value, json};

use crate::support::certificates::issue_certificate;
use crate::support::http::{Http, Reply};
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::process::free_port;
use crate::support::rbac::bind;
use crate::support::{ControlPlane, Service, crds, eventually, rounds, settles};

const USERS: [&str; 3] = ["reader", "team-a", "team-b"];
const VPAS: &str = "/apis/autoscaling.k8s.io/v1/namespaces/shop/verticalpodautoscalers";
const POLICY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/deploy/audit-policy.yaml");
const PROMPTLY: &[&str] = &["--audit-webhook-batch-max-wait=200ms"];

#[derive(Clone, Copy, PartialEq)]
enum Reporting {
    Admission,
    /// At this level, and with these flags for its batches.
    Audit(&'static str, &'static [&'static str]),
}

/// A write that took effect.
struct Write {
    /// The event's UID, and its resourceVersion or `Deleted`.
    event: (String, String),
    user: &'static str,
    /// Whether one run of the service saw its whole request.
    was_running: bool,
}

struct Race {
    cluster: ControlPlane,
    flags: Vec<String>,
    /// Odd while the service runs.
    phase: AtomicUsize,
    edits: AtomicUsize,
}

impl Race {
    fn prepare(reporting: Reporting) -> (Self, tempfile::TempDir) {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let path = |name: &str| folder.path().join(name).to_str().unwrap().to_owned();
        let (ca_bundle, url) = (issue_certificate(folder.path()), format!("https://127.0.0.1:{port}/v1"));
        std::fs::write(path("keys"), "the-key").unwrap();
        let mut server_flags = Vec::new();
        if let Reporting::Audit(level, batching) = reporting {
            let target = json!({"apiVersion": "v1", "kind": "Config", "current-context": "it",
                "clusters": [{"name": "it", "cluster": {"server": format!("{url}/audit/the-key"), "certificate-authority": path("tls.crt")}}],
                "contexts": [{"name": "it", "context": {"cluster": "it"}}]});
            std::fs::write(path("target"), target.to_string()).unwrap();
            std::fs::write(path("policy"), std::fs::read_to_string(POLICY).unwrap().replace("RequestResponse", level))
                .unwrap();
            server_flags = vec![
                format!("--audit-policy-file={}", path("policy")),
                format!("--audit-webhook-config-file={}", path("target")),
                "--audit-webhook-initial-backoff=3s".into(),
            ];
            server_flags.extend(batching.iter().map(ToString::to_string));
        }
        let cluster = ControlPlane::bare(&Vec::from_iter(server_flags.iter().map(String::as_str)));
        cluster.install(&[crds::vpa()]);
        cluster.apply(&deployment("shop", "web"));
        let rule =
            json!({"apiGroups": ["autoscaling.k8s.io"], "resources": ["verticalpodautoscalers"], "verbs": ["*"]});
        USERS.iter().for_each(|user| bind(&cluster, user, user, Some("shop"), &rule));
        let ours = (reporting == Reporting::Admission)
            .then(|| json!({"url": format!("{url}/admission/the-key"), "caBundle": ca_bundle}));
        register_webhooks(&cluster, ours);
        let flags = [
            ("--data-dir", "data"),
            ("--webhook-key-file", "keys"),
            ("--tls-cert", "tls.crt"),
            ("--tls-key", "tls.key"),
        ];
        let flags = flags.iter().map(|(flag, name)| format!("{flag}={}", path(name)));
        let flags = flags.chain([format!("--listen=127.0.0.1:{port}"), "--webhook-never-denies".into()]).collect();
        (Self { cluster, flags, phase: AtomicUsize::new(0), edits: AtomicUsize::new(0) }, folder)
    }

    fn start_service(&self) -> Service {
        let service = Service::on(&self.cluster, &Vec::from_iter(self.flags.iter().map(String::as_str)));
        self.phase.fetch_add(1, SeqCst);
        service
    }

    /// Returns the writes, and the service that has seen their end.
    fn run(&self) -> (Vec<Write>, Service) {
        let (mut service, total) = (self.start_service(), rounds(100, 1_000));
        let writes = std::thread::scope(|scope| {
            let racers = USERS.map(|user| scope.spawn(move || self.race(user, total)));
            eventually("half the edits", || self.edits.load(SeqCst) >= total / 2);
            self.phase.fetch_add(1, SeqCst);
            service.process.kill();
            eventually("edits in the outage", || self.edits.load(SeqCst) >= total / 2 + 10);
            service = self.start_service();
            racers.into_iter().flat_map(|racer| racer.join().unwrap()).collect()
        });
        (writes, service)
    }

    /// Every VPA is edited by all, and created and deleted by the user whose name it has.
    fn race(&self, user: &'static str, total: usize) -> Vec<Write> {
        let (api, mut writes) = (self.cluster.api.with_token(&format!("{user}-token")), Vec::new());
        let (mut random, mut after_restart) = (fastrand::Rng::with_seed(user.bytes().map(u64::from).sum()), 0);
        for round in 0.. {
            let (phase, name) = (self.phase.load(SeqCst), USERS[random.usize(..USERS.len())]);
            after_restart += usize::from(phase == 3);
            if after_restart > 20 && self.edits.load(SeqCst) >= total {
                break;
            }
            let event = write(&api, user, name, round, random.u8(..10));
            self.edits.fetch_add(usize::from(event.is_some()), SeqCst);
            let was_running = phase % 2 == 1 && self.phase.load(SeqCst) == phase;
            writes.extend(event.map(|event| Write { event, user, was_running }));
        }
        writes
    }
}

/// Beside ours, one that cannot be reached, and so refuses what ours has allowed.
fn register_webhooks(cluster: &ControlPlane, ours: Option<Value>) {
    let webhook = |name: &str, client: Value, policy: &str| {
        json!({"name": format!("{name}.vpa-index.test"), "clientConfig": client,
        "admissionReviewVersions": ["v1"], "sideEffects": "NoneOnDryRun", "failurePolicy": policy, "timeoutSeconds": 30,
        "rules": [{"apiGroups": ["autoscaling.k8s.io"], "apiVersions": ["*"], "operations": ["*"], "resources": ["*"]}]})
    };
    let refusing = webhook("refusing", json!({"url": format!("https://127.0.0.1:{}", free_port())}), "Fail")
        .with(json!({"objectSelector": {"matchLabels": {"refused": "yes"}}}));
    let webhooks = Vec::from_iter(ours.map(|client| webhook("ours", client, "Ignore")).into_iter().chain([refusing]));
    cluster.apply(&json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "ValidatingWebhookConfiguration",
        "metadata": {"name": "both"}, "webhooks": webhooks}));
    let probe =
        vpa("probe", &deployment("shop", "web"), "Off").with(json!({"metadata": {"labels": {"refused": "yes"}}}));
    settles("the webhooks", 500, || cluster.try_apply("test&dryRun=All", "", &probe).status);
}

/// One request of a kind that `choice` picks. Returns the event that it causes, if any.
fn write(api: &Http, user: &str, name: &str, round: usize, choice: u8) -> Option<(String, String)> {
    let send = |method: &str, query: &str, body: Value| {
        let content = if method == "PATCH" { "application/merge-patch+json" } else { "application/json" };
        let path = if method == "POST" { VPAS.to_owned() } else { format!("{VPAS}/{name}") };
        let manager = if method == "DELETE" { String::new() } else { format!("fieldManager=tool-of-{user}") };
        api.send(method, &format!("{path}?{manager}{query}"), &[("content-type", content)], body.to_string().as_bytes())
    };
    let texts = |object: &Value, names: [&str; 2]| names.map(|name| object[name].as_str().unwrap().to_owned()).into();
    let version =
        |reply: Reply| (reply.status < 300).then(|| texts(&reply.json()["metadata"], ["uid", "resourceVersion"]));
    let edit = json!({"metadata": {"annotations": {user: round.to_string()}}});
    let options = json!({"apiVersion": "v1", "kind": "DeleteOptions"});
    let failed = match choice {
        0 => send("PATCH", "&dryRun=All", edit),
        1 => send("DELETE", "", options.with(json!({"dryRun": ["All"]}))),
        2 => send("PATCH", "", edit.with(json!({"metadata": {"labels": {"refused": "yes"}}}))),
        3 => send("PATCH", "", edit.with(json!({"metadata": {"resourceVersion": "1"}}))),
        4 => send("PATCH", "", json!({})),
        5 if name == user => {
            let reply = send("DELETE", "", options);
            return (reply.status == 200)
                .then(|| (reply.json()["details"]["uid"].as_str().unwrap().to_owned(), "Deleted".into()));
        }
        _ => {
            let create = || version(send("POST", "", vpa(name, &deployment("shop", "web"), "Recreate")));
            return version(send("PATCH", "", edit)).or_else(|| (name == user).then(create)?);
        }
    };
    assert!(failed.status >= 400 || matches!(choice, 0 | 1 | 4), "{}", failed.text());
    None
}

/// An event's UID, and its resourceVersion or `Deleted`.
fn key_of(event: &Value) -> (String, String) {
    let version = if event["type"] == "Deleted" { &event["type"] } else { &event["resourceVersion"] };
    [&event["uid"], version].map(|text| text.as_str().unwrap().to_owned()).into()
}

/// The user of each event.
fn named(service: &Service) -> HashMap<(String, String), Value> {
    let events = service.items("/v1/events?kind=VerticalPodAutoscaler");
    events.as_array().unwrap().iter().map(|event| (key_of(event), event["user"].clone())).collect()
}

/// Also checks the names that an event had only for a while.
fn assert_no_name_is_wrong(service: &Service, writes: &[Write]) {
    let (users, records) = (named(service), service.items("/v1/events?kind=Identity"));
    assert_eq!(users.len(), writes.len(), "each write is one event, and there is no other");
    let truth: HashMap<_, _> = writes.iter().map(|write| (&write.event, write.user)).collect();
    for event in records.as_array().unwrap().iter().map(|record| &record["about"]) {
        let key = key_of(event);
        assert!(
            event["user"].is_null() || truth.get(&key).is_none_or(|user| event["user"]["name"] == *user),
            "{event}"
        );
    }
}

fn everyone_is_named(reporting: Reporting, via: &str) {
    let (race, _folder) = Race::prepare(reporting);
    let (writes, service) = race.run();
    settles("every event", writes.len(), || named(&service).len());
    // A write that the kill kept from being seen cannot be told from one that passed unreviewed in the outage.
    let events = service.items("/v1/events?kind=VerticalPodAutoscaler");
    let is_caught_up = |write: &Write| {
        let mut late = events.as_array().unwrap().iter().filter(|event| event["caughtUp"] == true);
        late.any(|event| event["type"] != "Added" && key_of(event) == write.event)
    };
    // The audit webhook delivers later what it could not deliver in the outage.
    let due = Vec::from_iter(
        writes.iter().filter(|write| write.was_running && !is_caught_up(write) || reporting != Reporting::Admission),
    );
    assert!(due.iter().any(|write| write.event.1 == "Deleted") && writes.iter().any(|write| !write.was_running));
    settles("every name", Vec::new(), || {
        let users = named(&service);
        let is_named = |write: &Write| {
            users
                .get(&write.event)
                .is_some_and(|it| it["name"] == write.user && it["certain"] == true && it["via"] == via)
        };
        Vec::from_iter(due.iter().filter(|write| !is_named(write)).map(|write| (&write.event, write.user)))
    });
    assert_no_name_is_wrong(&service, &writes);
}

#[test]
fn the_audit_webhook_names_every_write() {
    everyone_is_named(Reporting::Audit("RequestResponse", PROMPTLY), "audit");
}

#[test]
fn admission_alone_names_every_write_made_while_it_ran() {
    everyone_is_named(Reporting::Admission, "admission");
}

#[test]
fn at_level_metadata_no_name_is_wrong() {
    let (race, _folder) = Race::prepare(Reporting::Audit("Metadata", PROMPTLY));
    let (mut writes, service) = race.run();
    // One write that has no rival shows that names are given at all, and that the join has got this far.
    let alone = race.cluster.apply(&vpa("alone", &deployment("shop", "web"), "Off"))["metadata"].take();
    let event: (String, String) = ["uid", "resourceVersion"].map(|it| alone[it].as_str().unwrap().to_owned()).into();
    settles("its name", Some([json!("admin"), json!(false)]), || {
        named(&service).get(&event).map(|user| [user["name"].clone(), user["certain"].clone()])
    });
    writes.push(Write { event, user: "admin", was_running: true });
    assert_no_name_is_wrong(&service, &writes);
}

#[test]
fn large_dry_runs_in_a_batch_cost_nobody_a_name() {
    let only_when_full = &["--audit-webhook-batch-max-size=30", "--audit-webhook-batch-max-wait=1h"];
    let (race, _folder) = Race::prepare(Reporting::Audit("RequestResponse", only_when_full));
    let (cluster, service) = (&race.cluster, race.start_service());
    cluster.apply(&vpa("vault", &deployment("bank", "vault"), "Off"));
    // Each is in its entry twice, so the batch that they fill has well over 8 MiB.
    let large = super::web("Off").with(json!({"metadata": {"annotations": {"a": "x".repeat(250_000)}}}));
    (0..30).for_each(|_| drop(cluster.try_apply("test&dryRun=All", "", &large).ok()));
    settles("its name", vec!["admin".to_owned()], || {
        super::users(&service.items("/v1/namespaces/bank/vpas/vault/history"))
    });
}
