//! Flipped bits, truncation and silent rollback, done to real files.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::simulation::{Simulation, copy, text, upkeep};
use super::world::World;
use crate::support::chance::noise;
use crate::support::objects::{Edit, app, deployment, object, vpa};
use crate::support::{ControlPlane, Service, cli, command, each, eventually, rounds, settles};
use crate::watching::proxy::Proxy;

const DB: &str = "store/sled/db";

type Fault<'a> = &'a dyn Fn(&Path);

fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let all = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    all.filter(|path| path.file_name().unwrap().to_str().unwrap().starts_with(prefix)).collect()
}

/// The cause noted with each part that was set aside.
pub fn set_aside(data: &Path) -> Vec<String> {
    entries(data, "damaged-").iter().map(|aside| fs::read_to_string(aside.join("cause")).unwrap()).collect()
}

/// Flips bits in place, as a disk would.
pub fn flip_throughout(file: &Path) {
    let mut bytes = fs::read(file).unwrap();
    bytes.iter_mut().skip(30).step_by(61).filter(|byte| **byte != 0).for_each(|byte| *byte ^= 4);
    fs::File::options().write(true).open(file).unwrap().write_all_at(&bytes, 0).unwrap();
}

fn truncate(file: &Path, length: u64) {
    fs::File::options().write(true).open(file).unwrap().set_len(length).unwrap();
}

#[test]
fn damage_is_reported_by_cause_and_set_aside() {
    let mut store = Simulation::new(&[]);
    let mut world = World::after(10, 5, &mut store);
    let earlier = store.scratch.path().join("earlier");
    store.while_closed(|data| copy(&data.join("store"), &earlier));
    (0..10).for_each(|_| world.step(&mut store));
    store.close();

    let roll_back = |data: &Path| {
        fs::remove_dir_all(data.join("store")).unwrap();
        copy(&earlier, &data.join("store"));
    };
    let cut_in_half = |data: &Path| {
        let used = fs::read(data.join(DB)).unwrap().iter().rposition(|byte| *byte != 0).unwrap();
        truncate(&data.join(DB), used as u64 / 2);
    };
    let faults: [(&str, Fault, &[&str]); 7] = [
        ("flipped", &|data| flip_throughout(&data.join(DB)), &["checksum", "sled panicked", "rolled back"]),
        ("snapshot", &|data| flip_throughout(&entries(&data.join("store/sled"), "snap.")[0]), &["checksum"]),
        ("halved", &cut_in_half, &["truncated", "sled panicked", "checksum"]),
        ("emptied", &|data| truncate(&data.join(DB), 0), &["truncated"]),
        ("rolled-back", &roll_back, &["rolled back"]),
        ("removed", &|data| fs::remove_dir_all(data.join("store")).unwrap(), &["rolled back"]),
        ("format", &|data| fs::write(data.join("store/format"), "\u{11}\n").unwrap(), &["format file"]),
    ];
    for (name, fault, causes) in faults {
        let names_cause = |said: &str| causes.iter().any(|cause| said.contains(cause));
        let [checked, served] = ["checked", "served"].map(|role| {
            let data = store.scratch.path().join(format!("{name}-{role}"));
            copy(&store.data, &data);
            fault(&data);
            data
        });
        let ran = upkeep("verify", &checked);
        assert!(ran.code == 1 && names_cause(&ran.out) && ran.err.is_empty(), "{name}: {ran:?}");
        let ran = cli(&["vpas", "-A", "--data-dir", text(&checked)]);
        assert!(ran.code == 2 && ran.err.contains("damaged"), "{name}: {ran:?}");
        assert_eq!(set_aside(&checked), [""; 0], "only serve sets a store aside");

        let service = Service::of(&[vpa("fresh", &deployment("shop", "web"), "Off")], &["--data-dir", text(&served)]);
        // A store with segments can only be of one format, so nothing is lost with that file.
        if name == "format" {
            assert_eq!(set_aside(&served), [""; 0]);
            assert!(!service.items("/v1/events").to_string().contains("StoreDamaged"));
            continue;
        }
        assert!(matches!(&set_aside(&served)[..], [cause] if names_cause(cause)), "{name}: {:?}", set_aside(&served));
        assert_eq!(entries(&served, "damaged-")[0].join(DB).exists(), name != "removed");
        assert_eq!(each(&service.items("/v1/vpas"), "/name"), ["fresh"]);
        assert_eq!(service.items("/v1/namespaces/shop/vpas/fresh/history")[0]["gap"]["reason"], "StoreDamaged");
    }
}

/// sled's file also holds dead pages, where a flip does no harm.
#[test]
fn one_flipped_bit_is_found_or_changes_no_answer() {
    let mut store = Simulation::new(&[]);
    let mut world = World::after(10, 6, &mut store);
    store.seal().unwrap();
    (0..3).for_each(|_| world.step(&mut store));
    let answers = |store: &Simulation| ["/v1/events", "/v1/vpas", "/v1/overlaps"].map(|path| store.items(path));
    let before = answers(&store);
    store.close();

    let (bytes, mut random, mut found) = (fs::read(store.data.join(DB)).unwrap(), fastrand::Rng::with_seed(1), 0);
    let used = Vec::from_iter((0..bytes.len()).filter(|place| bytes[*place] > 1));
    for _ in 0..rounds(12, 300) {
        let (scratch, place) = (tempfile::tempdir().unwrap(), *random.choice(&used).unwrap());
        let (data, mut flipped) = (scratch.path().join("data"), bytes.clone());
        copy(&store.data, &data);
        flipped[place] ^= 1 << random.u8(..8);
        fs::write(data.join(DB), flipped).unwrap();
        let ran = upkeep("verify", &data);
        match ran.code {
            0 => assert_eq!(answers(&Simulation::of(&data)), before, "byte {place}"),
            1 => found += 1,
            _ => panic!("byte {place}: {ran:?}"),
        }
    }
    assert!(found > 0);
}

#[test]
fn damage_found_while_serving_is_recovered_from() {
    let cluster = ControlPlane::start();
    let (objects, proxy) = (app("damaged", "web"), Proxy::to(cluster.port));
    cluster.apply_all(&[&objects[..], &[vpa("web", &objects[0], "Recreate")]].concat());
    // Index entries that sled does not read until they change.
    let (mut store, mut random) = (Simulation::new(&[]), fastrand::Rng::with_seed(1));
    let padded = |index: usize| {
        let spec = json!({"spec": {"providerID": noise(&mut random, 1_000)}});
        object("cluster.x-k8s.io/v1beta2", "Machine", "old", &format!("machine-{index}")).with(spec)
    };
    store.put(&Vec::from_iter((0..500).map(padded)));
    let sealed = store.put(&[vpa("old", &objects[0], "Off")]);
    store.seal().unwrap();
    store.while_closed(|_| ());
    store.close();

    let (kubeconfig, data) = (cluster.kubeconfig_with("admin-token", proxy.port, "default"), text(&store.data));
    proxy.freeze_beyond(0);
    let service = Service::launch(command().args(["serve", "--kubeconfig", &kubeconfig, "--data-dir", data]));
    let first = service.get("/v1/status")["storeId"].clone();
    flip_throughout(&store.data.join(DB));
    // The cluster has none of the Machines, and taking them out of the index reads the damage.
    proxy.thaw();
    eventually("the recovery", || service.process.log().contains("made sled again from memory"));
    settles("a sync", true, || service.fetch("/v1/status").json()["synced"] == true);
    assert_eq!(service.get("/v1/namespaces/damaged/pods/web-pod/vpa")["vpa"]["name"], "web");
    let history = service.items("/v1/namespaces/damaged/vpas/old/history");
    assert_eq!((&history[0]["seq"], &service.get("/v1/status")["storeId"]), (&json!(sealed), &first));
    assert!(!history.to_string().contains("StoreDamaged"), "{history}");
    service.stop();
    assert_eq!(upkeep("verify", &store.data).code, 0);
}

#[test]
fn segments_that_went_with_their_folder_are_set_aside() {
    let mut store = Simulation::new(&[]);
    store.put(&[vpa("web", &deployment("shop", "web"), "Off")]);
    store.seal().unwrap();
    store.while_closed(|data| fs::remove_dir_all(data.join("store/segments")).unwrap());
    assert!(store.ok("/v1/status")["store"]["error"].to_string().contains("it is gone"));
    store.tidy().unwrap();
    assert_eq!(store.ok("/v1/status")["store"]["error"], json!(null));
    assert!(store.items("/v1/events?class=changes").to_string().contains("StoreDamaged"));
    store.run("verify");
}
