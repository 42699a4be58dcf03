//! A disk that really fills up, or cannot be written to: a tmpfs, mounted in a namespace of the test's own.

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::json;
use tempfile::TempDir;
use vpa_index::harness::Harness;

use super::damage::set_aside;
use super::simulation::{MINUTE, Simulation, copy, text, upkeep};
use crate::identities::intake::file;
use crate::support::chance::noise;
use crate::support::objects::{Edit, app, audit_entry, deployment, vpa};
use crate::support::process::Process;
use crate::support::{ControlPlane, Service, cli, command, each, eventually, settles};

struct SmallDisk {
    /// The mount, as seen through the process that holds it.
    path: PathBuf,
    _holder: Process,
    _mount_point: TempDir,
}

impl SmallDisk {
    fn of(mebibytes: u64) -> Self {
        Self::mounted_by(&format!(r#"mount -t tmpfs -o size={mebibytes}m tmpfs "$0""#))
    }

    /// With a copy of a folder as `data`.
    fn read_only(folder: &Path) -> Self {
        let fill = format!(r#"mount -t tmpfs tmpfs "$0" && cp -R '{}' "$0/data""#, text(folder));
        Self::mounted_by(&format!(r#"{fill} && mount -o remount,bind,ro "$0""#))
    }

    fn mounted_by(commands: &str) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let script = &format!("{commands} && echo mounted && exec sleep 1800");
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

#[test]
fn a_full_disk_pauses_ingestion_and_loses_nothing() {
    let cluster = ControlPlane::start();
    let (disk, objects) = (SmallDisk::of(24), app("shop", "web"));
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
}

#[test]
fn a_rebuild_with_no_room_for_its_copy_fails_and_leaves_the_store_as_it_was() {
    let disk = SmallDisk::of(24);
    let data = disk.path.join("data");
    Service::of(&app("shop", "web"), &["--data-dir", text(&data)]).stop();
    fs::remove_file(data.join("reserve")).ok();
    disk.fill();
    let ran = upkeep("rebuild", &data);
    assert!(ran.code == 2 && ran.err.contains("No space left"), "{ran:?}");
    disk.free();
    assert_eq!(upkeep("verify", &data).code, 0);
}

/// Edits a VPA in each of two namespaces, with about 300 kB that do not compress in the noisy one.
fn write_history(store: &mut Harness, round: u64) {
    let notes = [("noisy", noise(&mut fastrand::Rng::with_seed(round), 400_000)), ("quiet", round.to_string())];
    let edits = notes.map(|(namespace, note)| {
        let annotated = json!({"metadata": {"annotations": {"note": note}}});
        vpa("web", &deployment(namespace, "web"), "Off").with(annotated).to_string()
    });
    store.watch("VerticalPodAutoscaler", edits).unwrap();
    store.advance(MINUTE);
    store.tidy().unwrap();
}

fn quiet_events(store: &Harness) -> usize {
    store.get("/v1/namespaces/quiet/vpas/web/history").unwrap().1["items"].as_array().unwrap().len()
}

#[test]
fn history_stays_within_a_volume_that_is_smaller_than_the_cap() {
    let disk = SmallDisk::of(48);
    let mut store = Harness::open(&disk.path.join("data"), &[]).unwrap();
    (0..100).for_each(|round| write_history(&mut store, round));
    let (_, status) = store.get("/v1/status").unwrap();
    assert_eq!(each(&status["retention"]["changes"]["cut"], "/namespace"), ["noisy"]);
    assert_eq!((quiet_events(&store), &status["store"]["error"]), (100, &json!(null)));
}

/// A disk without room, of which a store of over 32 MiB takes up about this percentage.
fn full_of_history(percent: u64) -> (SmallDisk, PathBuf) {
    let mut store = Simulation::new(&[]);
    (0..60).for_each(|round| write_history(&mut store, round));
    let size = store.ok("/v1/status")["store"]["diskBytes"].as_u64().unwrap();
    store.close();
    let disk = SmallDisk::of((size * 100 / percent) >> 20);
    let data = disk.path.join("data");
    copy(&store.data, &data);
    disk.fill();
    (disk, data)
}

#[test]
fn a_volume_that_history_has_filled_recovers_and_spares_the_quiet() {
    for (percent, flags) in [(90, &[][..]), (30, &["--max-disk=32MiB"])] {
        let (_disk, data) = full_of_history(percent);
        let flags = [&["--data-dir", text(&data), "--retain-changes=9999d"], flags].concat();
        let service = Service::of(&[vpa("new", &deployment("quiet", "new"), "Off")], &flags);
        let history = service.items("/v1/namespaces/quiet/vpas/web/history");
        assert_eq!(each(&history, "/type").iter().filter(|kind| *kind == "Modified").count(), 59);
        service.stop();
        assert_eq!(upkeep("verify", &data).code, 0);
    }
}

#[test]
fn a_shorter_retention_frees_a_full_volume() {
    let (_disk, data) = full_of_history(30);
    let service = Service::of(&[deployment("shop", "web")], &["--data-dir", text(&data), "--retain-changes=10m"]);
    assert_eq!(service.get("/v1/status")["retention"]["changes"]["capped"], json!(null));
}

#[test]
fn a_neighbour_that_fills_the_disk_costs_no_history() {
    let (disk, data) = full_of_history(30);
    let service = Service::launch(command().args(["serve", "--from=examples/shop.yaml", "--data-dir", text(&data)]));
    settles("the cause", "is full".to_owned(), || {
        // The neighbour also takes the reserve, if the service has had to give that up.
        disk.fill();
        let error = service.fetch("/v1/status").json()["store"]["error"].to_string();
        if error.contains("is full") { "is full".to_owned() } else { error }
    });
    assert_eq!(service.get("/v1/status")["retention"]["changes"]["seq"], 0);
}

/// The disk has room for all but sled's large pages, as if a neighbour took it between the check and the write.
#[test]
#[ignore = "it takes over a minute; tests/run --long runs it"]
fn a_service_whose_sled_hangs_exits_with_its_store_whole() {
    let (mut store, web) = (Simulation::new(&[]), vpa("web", &deployment("shop", "web"), "Off"));
    store.put(std::slice::from_ref(&web));
    store.close();
    let fill = format!(r#"mount -t tmpfs tmpfs "$0" && cp -R '{}' "$0/data""#, text(&store.data));
    let disk =
        SmallDisk::mounted_by(&format!(r#"{fill} && mount -t tmpfs -o size=4k tmpfs "$0/data/store/sled/blobs""#));
    let (data, keys) = (disk.path.join("data"), file("the-key"));
    let flags = ["--from=examples/shop.yaml", "--data-dir", text(&data), "--webhook-key-file", text(keys.path())];
    let mut service = Service::start(&flags);

    // Rows are stored in small pieces, so it takes the claims of users in many groups to make a large page.
    let entries = (0..40).map(|seed| {
        let mut random = fastrand::Rng::with_seed(seed);
        let groups = Vec::from_iter((0..100).map(|_| noise(&mut random, 250)));
        audit_entry("patch", &web, &format!("user-{seed}"), &jiff::Timestamp::now().to_string())
            .with(json!({"user": {"groups": groups}}))
    });
    let reply = service.try_send("POST", "/v1/audit/the-key", &[], itertools::join(entries, "\n").as_bytes());
    assert!(!reply.is_ok_and(|reply| reply.status == 200), "the claims were stored");
    assert_eq!(service.exit_code(), Some(2));
    assert!(service.process.log().contains("sled has hung"), "{}", service.process.log());
    let ran = upkeep("verify", &data);
    assert_eq!(ran.code, 0, "{ran:?}");
}

#[test]
fn a_read_only_folder_can_be_verified_backed_up_and_asked() {
    let mut store = Simulation::new(&[]);
    store.put(&[vpa("sealed", &deployment("shop", "a"), "Off")]);
    store.seal().unwrap();
    store.put(&[vpa("recent", &deployment("shop", "b"), "Off")]);
    store.close();
    let (disk, backup) = (SmallDisk::read_only(&store.data), store.scratch.path().join("backup"));
    let data = disk.path.join("data");
    assert_eq!(File::create(data.join("probe")).unwrap_err().kind(), ErrorKind::ReadOnlyFilesystem);

    for arguments in [&["verify"][..], &["backup", text(&backup)]] {
        let ran = cli(&[arguments, &["--data-dir", text(&data)]].concat());
        assert_eq!(ran.code, 0, "{ran:?}");
    }
    let events = cli(&["events", "-A", "--kind=vpa", "--since=2026-01-01", "-o=json", "--data-dir", text(&data)]);
    assert_eq!(each(&events.json()["items"], "/name"), ["sealed", "recent"]);
    assert_eq!(upkeep("rebuild", &data).code, 2);
}
