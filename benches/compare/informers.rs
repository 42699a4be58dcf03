//! Go's informers, as the real kube-controller-manager runs them for its Deployment controller.
//!
//! They list pods, ReplicaSets and Deployments. They read no VPAs, which favours them.

use std::process::Command;
use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::peak_mib;
use crate::support::process::Process;
use crate::support::{ControlPlane, eventually};

pub struct Synced {
    pub after: Duration,
    /// The CPU time of the API server and etcd until then.
    pub cost: Duration,
    pub peak_mib: u64,
}

/// Timed from the start of its process. It may only read, so it leaves the cluster as it is.
pub fn sync(cluster: &ControlPlane) -> Synced {
    let named = |kind: &str| json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind, "metadata": {"name": "informers"}});
    let (mut role, mut binding) = (named("ClusterRole"), named("ClusterRoleBinding"));
    role["rules"] = json!([{"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list", "watch"]}]);
    binding["roleRef"] = json!({"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "informers"});
    binding["subjects"] = json!([{"kind": "User", "name": "reader"}]);
    cluster.apply_all(&[role, binding]);
    let reader = cluster.api.clone().with_token("reader-token");
    eventually("the right to read", || reader.fetch("/api/v1/namespaces/default").status == 200);

    let (mut command, log) = (Command::new("kube-controller-manager"), tempfile::NamedTempFile::new().unwrap());
    command.args(["--controllers=deployment-controller", "--leader-elect=false", "--secure-port=0", "-v=1"]);
    command.arg("--kubeconfig").arg(cluster.kubeconfig("reader"));
    let (before, started) = (cluster.cpu_time(), Instant::now());
    let process = Process::spawn(&mut command, log.path());
    while !process.log().lines().any(|line| line.contains("Caches are synced") && line.contains("deployment")) {
        assert!(started.elapsed() < Duration::from_secs(120), "they never synced: {}", process.log());
        std::thread::sleep(Duration::from_millis(10));
    }
    Synced { after: started.elapsed(), cost: cluster.cpu_time() - before, peak_mib: peak_mib(process.id()) }
}
