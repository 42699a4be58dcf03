//! Following a real API server, through whatever it does.

mod chaos;
mod clock;
mod definitions;
mod encodings;
mod etcd;
mod expiry;
mod folders;
mod honesty;
mod lists;
mod partial;
pub mod proxy;
mod resuming;
mod rights;
mod workloads;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::objects::Edit;
use crate::support::rbac::bind;
use crate::support::{ControlPlane, Service, command, each, settles};

pub const VPA: &str = "VerticalPodAutoscaler";

/// A kubeconfig and a data folder, on which the service can be started again and again.
pub struct Installation {
    kubeconfig: String,
    data: TempDir,
}

impl Installation {
    pub fn new(kubeconfig: String) -> Self {
        Self { kubeconfig, data: tempfile::tempdir().unwrap() }
    }

    #[track_caller]
    pub fn launch(&self, flags: &[&str]) -> Service {
        let mut serve = command();
        serve.args(["serve", "--kubeconfig", &self.kubeconfig, "--data-dir"]).arg(self.data.path());
        Service::launch(serve.args(flags))
    }

    #[track_caller]
    pub fn start(&self, flags: &[&str]) -> Service {
        let service = self.launch(flags);
        service.wait_until_synced();
        service
    }
}

/// The name of a pod's VPA, or else the reason why there is none, or else the HTTP status.
pub fn lookup(service: &Service, namespace: &str, pod: &str) -> String {
    let reply = service.fetch(&format!("/v1/namespaces/{namespace}/pods/{pod}/vpa"));
    let answer = reply.json();
    let said = answer["vpa"]["name"].as_str().or(answer["reason"].as_str());
    said.filter(|_| reply.status == 200).map_or(reply.status.to_string(), str::to_owned)
}

#[track_caller]
pub fn await_lookup(service: &Service, namespace: &str, pod: &str, expected: &str) {
    settles(pod, expected.to_owned(), || lookup(service, namespace, pod));
}

/// A kind's entry in `/v1/status`, or null.
pub fn source(service: &Service, kind: &str) -> Value {
    let status = service.get("/v1/status");
    status["sources"].as_array().unwrap().iter().find(|it| it["kind"] == kind).cloned().unwrap_or_default()
}

#[track_caller]
pub fn await_state(service: &Service, kind: &str, state: &str) {
    settles(kind, json!(state), || source(service, kind)["state"].clone());
}

pub fn seq(service: &Service) -> u64 {
    service.get("/v1/status")["asOf"]["seq"].as_u64().unwrap()
}

pub fn events(service: &Service, kind: &str, after: u64) -> Vec<Value> {
    let events = service.items(&format!("/v1/events?kind={kind}&after={after}"));
    events.as_array().unwrap().iter().filter(|event| event["kind"] == kind).cloned().collect()
}

/// A kind's events as lines such as `Gap WatchExpired`, `Added web` or `Deleted web, inferred`.
pub fn story(service: &Service, kind: &str, after: u64) -> Vec<String> {
    let line = |event: &Value| {
        let subject = event["gap"]["reason"].as_str().or(event["name"].as_str()).unwrap();
        let how = if event["inferred"] == true { ", inferred" } else { "" };
        format!("{} {subject}{how}", event["type"].as_str().unwrap())
    };
    events(service, kind, after).iter().map(line).collect()
}

#[track_caller]
pub fn await_story(service: &Service, kind: &str, after: u64, expected: &[&str]) {
    settles(kind, expected.join("; "), || story(service, kind, after).join("; "));
}

#[track_caller]
pub fn assert_seamless(service: &Service, after: u64) {
    let events = service.items(&format!("/v1/events?after={after}"));
    assert!(
        !each(&events, "/type").contains(&"Gap".into()) && !each(&events, "/inferred").contains(&"true".into()),
        "{events}"
    );
}

/// The URIs of the lists that a user has asked for, in the audit log from entry `from` on.
pub fn lists_by(cluster: &ControlPlane, user: &str, from: usize) -> Vec<String> {
    let requests = cluster.requests_by(user).split_off(from);
    let lists = requests.iter().filter(|request| request["verb"] == "list");
    lists.map(|request| request["requestURI"].as_str().unwrap().to_owned()).collect()
}

/// Lets a user read these resources and no others, and waits until the API server agrees.
pub fn grant(cluster: &ControlPlane, user: &str, resources: &[&str]) {
    let rule = json!({"apiGroups": ["*"], "resources": resources, "verbs": ["get", "list", "watch"]});
    bind(cluster, user, user, None, &rule);
}

/// What the findings on VPA's effects read in a namespace.
pub const EFFECTS: [&str; 5] = ["events", "poddisruptionbudgets", "limitranges", "resourcequotas", "leases"];

/// The pods' owners that are built in, the pods and their HPAs.
pub const WORKLOADS: [&str; 9] = [
    "pods",
    "deployments",
    "replicasets",
    "statefulsets",
    "daemonsets",
    "replicationcontrollers",
    "jobs",
    "cronjobs",
    "horizontalpodautoscalers",
];
