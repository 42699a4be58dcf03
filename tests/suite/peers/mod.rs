//! Replicas that catch up from each other, on a real API server.
//!
//! Most tests turn the watch cache off, so that a compaction of etcd expires a position at once. A quiet kind then
//! has no bookmarks, and its position expires on every replica, so those tests speak of VPAs and pods.

mod catching_up;
mod claims;
mod faults;
mod gaps;
mod in_turn;
mod seeding;

use std::cell::Cell;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::failpoints::Failpoints;
use crate::support::objects::{Edit, deployment, pod, vpa};
use crate::support::process::free_port;
use crate::support::{ControlPlane, Service, command, crds, eventually, settles};
use crate::watching::{VPA, events, source};

const KINDS: [&str; 2] = [VPA, "Pod"];

fn cluster() -> ControlPlane {
    let cluster = ControlPlane::start_with(&["--watch-cache=false"]);
    cluster.install(&[crds::checkpoint()]);
    cluster
}

/// An address and a volume, on which a replica can be started again and again.
struct Replica {
    kubeconfig: String,
    port: u16,
    folder: TempDir,
    failpoints: Failpoints,
}

impl Replica {
    fn of(cluster: &ControlPlane) -> Self {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("keys"), "the-key").unwrap();
        Self { kubeconfig: cluster.kubeconfig("indexer"), port: free_port(), folder, failpoints: Failpoints::new() }
    }

    fn url(&self) -> String {
        format!("http://127.0.0.1:{}", self.port)
    }

    fn as_peer(&self) -> String {
        format!("--peer={}", self.url())
    }

    fn command(&self, flags: &[&str]) -> Command {
        let mut serve = command();
        self.failpoints.apply_to(&mut serve).current_dir(&self.folder);
        serve.args(["serve", "--data-dir=data", "--webhook-key-file=keys", "--kubeconfig", &self.kubeconfig]);
        serve.arg(format!("--listen=127.0.0.1:{}", self.port)).args(flags);
        serve
    }

    #[track_caller]
    fn launch(&self, flags: &[&str]) -> Service {
        Service::launch(&mut self.command(flags))
    }

    #[track_caller]
    fn start(&self, flags: &[&str]) -> Service {
        let service = self.launch(flags);
        service.wait_until_synced();
        service
    }

    fn lose_volume(&self) {
        std::fs::remove_dir_all(self.folder.path().join("data")).unwrap();
    }
}

/// A namespace of one test's own, in a cluster that several share.
struct Scene<'a> {
    cluster: &'a ControlPlane,
    namespace: &'static str,
    marks: Cell<u32>,
}

impl<'a> Scene<'a> {
    fn new(cluster: &'a ControlPlane, namespace: &'static str) -> Self {
        Self { cluster, namespace, marks: Cell::new(0) }
    }

    fn vpa(&self, name: &str, mode: &str) -> Value {
        vpa(name, &deployment(self.namespace, name), mode)
    }

    /// Writes a VPA and a pod named `mark`, and waits until the services have stored both. Returns the later version.
    #[track_caller]
    fn mark(&self, services: &[&Service]) -> u64 {
        let label = json!({"metadata": {"labels": {"mark": self.marks.replace(self.marks.get() + 1).to_string()}}});
        let objects = [self.vpa("mark", "Off"), pod(self.namespace, "mark", "mark")];
        let versions = objects.map(|object| version(&self.cluster.apply(&object.with(label.clone()))["metadata"]));
        for (service, (kind, written)) in itertools::iproduct!(services, KINDS.into_iter().zip(versions)) {
            eventually("a mark", || version(&source(service, kind)) >= written);
        }
        versions[1]
    }

    /// Expires every position but those of these services.
    #[track_caller]
    fn expire_all_but(&self, services: &[&Service]) {
        // etcd still replays the version at which it was compacted.
        self.mark(services);
        let passed = self.mark(services);
        self.mark(services);
        self.cluster.etcdctl(&["compact", &passed.to_string()]);
    }

    /// A kind's events here, the marks' aside, as lines such as `Gap WatchExpired` or `Added web, caughtUp`.
    fn story(&self, service: &Service, kind: &str, after: u64) -> Vec<String> {
        let line = |event: &Value| {
            let subject = event["gap"]["reason"].as_str().or(event["name"].as_str()).unwrap();
            let how = ["inferred", "caughtUp", "approximate"].into_iter().filter(|mark| event[mark] == true);
            how.fold(format!("{} {subject}", event["type"].as_str().unwrap()), |line, mark| format!("{line}, {mark}"))
        };
        self.events(service, kind, after).iter().map(line).collect()
    }

    fn events(&self, service: &Service, kind: &str, after: u64) -> Vec<Value> {
        let mut events = events(service, kind, after);
        events.retain(|it| it["type"] == "Gap" || it["namespace"] == self.namespace && it["name"] != "mark");
        events
    }
}

fn version(of: &Value) -> u64 {
    of["resourceVersion"].as_str().map_or(0, |text| text.parse().unwrap())
}

/// The first peer in a service's status.
fn peer(service: &Service) -> Value {
    service.get("/v1/status")["peers"][0].take()
}

#[track_caller]
fn await_peer(service: &Service, state: &str) {
    settles("the peer's state", json!(state), || peer(service)["state"].take());
}
