//! A disk that really fills up: a small tmpfs, mounted in a namespace of the test's own.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;

use super::damage::{self, set_aside};
use super::simulation::{text, upkeep};
use crate::support::objects::{Edit, app, vpa};
use crate::support::process::Process;
use crate::support::{ControlPlane, Service, command, each, eventually, settles};

struct SmallDisk {
    /// The mount, as seen through the process that holds it.
    path: PathBuf,
    _holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script = r#"mount -t tmpfs -o size=24m tmpfs "$0" && echo mounted && exec sleep 1800"#;
        let mut unshare = Command::new("unshare");
        unshare.args(["--user", "--map-root-user", "--mount", "sh", "-c", script]).arg(folder.path());
        let mut holder = Process::spawn(&mut unshare, &folder.path().join("log"));
        eventually("the mount", || {
            assert!(holder.exit_status().is_none(), "this test needs user namespaces: {}", holder.log());
            holder.log().contains("mounted")
        });
        let path = format!("/proc/{}/root{}", holder.id(), text(folder.path())).into();
        Self { path, _holder: holder, _mount_point: folder }
    }

    /// To the last byte, as a neighbour's log would.
    fn fill(&self) {
        let mut file = File::options().create(true).append(true).open(self.path.join("filler")).unwrap();
        let error = std::iter::repeat_with(|| file.write_all(&[1; 1 << 16])).find_map(Result::err).unwrap();
        assert_eq!(error.kind(), ErrorKind::StorageFull);
    }

    fn free(&self) {
        fs::remove_file(self.path.join("filler")).unwrap();
    }
}

fn a_full_disk_pauses_ingestion_and_loses_nothing(cluster: &ControlPlane) {
    let (disk, objects) = (SmallDisk::new(), app("shop", "web"));
    let (data, web) = (disk.path.join("data"), vpa("web", &objects[0], "Recreate"));
    let flags = ["--kubeconfig", &cluster.kubeconfig("admin"), "--data-dir", text(&data)];
    let mut service = Service::start(&flags);
    cluster.apply_all(&objects);
    let mut made = Vec::new();
    let mut edit = || {
        let edited =
            cluster.apply(&web.clone().with(json!({"metadata": {"labels": {"edit": made.len().to_string()}}})));
        made.push(edited["metadata"]["resourceVersion"].as_str().unwrap().to_owned());
        made.clone()
    };
    let catches_up = |service: &Service, made: Vec<String>| {
        let path = "/v1/events?kind=VerticalPodAutoscaler&namespace=shop";
        settles("each edit once", made, || each(&service.items(path), "/resourceVersion"));
        service.wait_until_synced();
        assert_eq!(service.get("/v1/status")["store"]["error"], json!(null));
    };
    let answers_and_says_why = |service: &Service| {
        eventually("the cause", || {
            service.fetch("/v1/status").json()["store"]["error"].to_string().contains("is full")
        });
        let answer = service.get("/v1/namespaces/shop/pods/web-pod/vpa");
        assert_eq!((&answer["vpa"]["name"], &answer["asOf"]["synced"]), (&json!("web"), &json!(false)));
        assert_eq!(service.fetch("/readyz").status, 200);
        assert_eq!(service.fetch("/v1/backup").status, 200);
    };
    catches_up(&service, edit());
    eventually("the pod", || service.fetch("/v1/namespaces/shop/pods/web-pod/vpa").json()["vpa"]["name"] == "web");
    eventually("the reserve", || data.join("reserve").metadata().is_ok_and(|file| file.len() >= 3 << 20));

    disk.fill();
    edit();
    answers_and_says_why(&service);
    disk.free();
    catches_up(&service, edit());

    for _ in 0..3 {
        drop(service);
        disk.fill();
        edit();
        service = Service::launch(command().arg("serve").args(flags));
        answers_and_says_why(&service);
    }
    disk.free();
    catches_up(&service, edit());
    service.stop();
    assert_eq!(set_aside(&data), [""; 0]);
    assert_eq!(upkeep("verify", &data).code, 0);

    // With no room for its copy, a rebuild fails and leaves the store as it was.
    fs::remove_file(data.join("reserve")).ok();
    disk.fill();
    let ran = upkeep("rebuild", &data);
    assert!(ran.code == 2 && ran.err.contains("No space left"), "{ran:?}");
    disk.free();
    assert_eq!(upkeep("verify", &data).code, 0);
}

#[test]
fn disk_faults_under_a_running_service() {
    let cluster = ControlPlane::start();
    a_full_disk_pauses_ingestion_and_loses_nothing(&cluster);
    damage::damage_found_while_serving_is_recovered_from(&cluster);
}
