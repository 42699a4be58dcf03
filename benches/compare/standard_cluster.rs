//! A real API server that holds [`STANDARD`], or other fleets, with their pods running. It is filled once, and kept as an etcd snapshot.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

use crate::generated::{Fleet, STANDARD};
use crate::running;
use crate::support::ControlPlane;
use crate::support::objects::{Edit, object, recommendation};

pub const WRITERS: usize = 8;

pub fn with_faults() -> ControlPlane {
    let cluster = holding("running", &[STANDARD]);
    STANDARD.faulty_vpas().for_each(|vpa| drop(cluster.apply(&vpa.with(recommendation(100)))));
    cluster
}

pub fn holding(name: &str, fleets: &[Fleet]) -> ControlPlane {
    let snapshot = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("{name}-cluster.etcd"));
    let mut cluster = ControlPlane::start_recent();
    let etcdctl = |cluster: &ControlPlane, verb: &str, more: &[&str]| {
        let mut command = Command::new("etcdctl-recent");
        command
            .current_dir(&cluster.folder)
            .args(["--endpoints", &cluster.etcd_url, "snapshot", verb])
            .arg(&snapshot)
            .args(more);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{output:?}");
    };
    if !snapshot.exists() {
        eprintln!("Filling the {name} cluster");
        fleets.iter().for_each(|fleet| fill(&cluster, *fleet));
        etcdctl(&cluster, "save", &[]);
    }
    cluster.kill_apiserver();
    cluster.kill_etcd();
    std::fs::remove_dir_all(cluster.path("etcd")).unwrap();
    etcdctl(&cluster, "restore", &["--data-dir", "etcd"]);
    cluster.start_etcd();
    cluster.start_apiserver();
    cluster
}

fn fill(cluster: &ControlPlane, fleet: Fleet) {
    let create = |object: Value| cluster.api.post(cluster.path_of(&object).rsplit_once('/').unwrap().0, &object).ok();
    for app in 0..fleet.namespaces {
        let mut namespace = object("v1", "Namespace", "", &fleet.namespace(app));
        namespace["metadata"]["namespace"] = Value::Null;
        create(namespace);
    }
    std::thread::scope(|threads| {
        for writer in 0..WRITERS {
            threads.spawn(move || {
                (writer..fleet.apps).step_by(WRITERS).for_each(|app| running::create(cluster, fleet, app))
            });
        }
    });
}
