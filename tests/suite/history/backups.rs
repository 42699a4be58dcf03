//! `backup`, `restore`, `verify` and `rebuild`, through the binary.

use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use super::simulation::{Simulation, restore, seqs, text, upkeep};
use super::world::World;
use crate::support::objects::{Edit, deployment, vpa};
use crate::support::{ControlPlane, Service, cli, command, each, rounds, settles};

/// Backs up while edits flow, and goes on from the copy.
pub fn a_backup_taken_while_serving_is_a_prefix_that_catches_up(cluster: &ControlPlane, service: &Service) {
    let (scratch, web) = (tempfile::tempdir().unwrap(), vpa("web", &deployment("backed-up", "web"), "Off"));
    let (file, data) = (scratch.path().join("backup"), scratch.path().join("data"));
    let edit = |count: usize| {
        drop(cluster.apply(&web.clone().with(json!({"metadata": {"labels": {"edit": count.to_string()}}}))))
    };
    let mut edits = 0;
    let ran = std::thread::scope(|scope| {
        let backup = scope.spawn(|| cli(&["backup", text(&file), "--server", &service.url]));
        while edits < 5 || !backup.is_finished() {
            edit(edits);
            edits += 1;
        }
        backup.join().unwrap()
    });
    assert_eq!(ran.code, 0, "{ran:?}");
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o077, 0);
    assert_eq!(cli(&["restore", text(&file), "--data-dir", text(&data)]).code, 0);

    let (original, restored) = (service.items("/v1/events"), Simulation::of(&data).items("/v1/events"));
    let restored = restored.as_array().unwrap();
    assert!(restored.len() > 20 && restored[..] == original.as_array().unwrap()[..restored.len()]);

    let copy = Service::on(cluster, &["--data-dir", text(&data)]);
    assert_ne!(copy.get("/v1/status")["storeId"], service.get("/v1/status")["storeId"]);
    settles("each edit once", edits, || {
        let events = copy.items("/v1/events?kind=VerticalPodAutoscaler&namespace=backed-up");
        each(&events, "/type").iter().filter(|it| *it != "Gap").count()
    });
    for command in ["verify", "rebuild"] {
        let ran = upkeep(command, &data);
        assert!(ran.code == 2 && ran.err.contains("in use"), "{ran:?}");
    }
}

#[test]
fn a_stopped_store_goes_through_a_pipe_whole() {
    let mut store = Simulation::new(&[]);
    World::after(30, 2, &mut store);
    let (events, copy) = (store.items("/v1/events"), store.scratch.path().join("copy"));
    store.close();

    let backup = command().args(["backup", "-", "--data-dir", text(&store.data)]).output().unwrap();
    assert!(backup.status.success(), "{backup:?}");
    let mut restore = command();
    restore.args(["restore", "-", "--data-dir", text(&copy)]).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut restore = restore.spawn().unwrap();
    restore.stdin.take().unwrap().write_all(&backup.stdout).unwrap();
    let said = String::from_utf8(restore.wait_with_output().unwrap().stdout).unwrap();
    assert!(said.ends_with(&format!("up to event {}.\n", seqs(&events).len())), "{said}");
    assert_eq!(Simulation::of(&copy).items("/v1/events"), events);
}

#[test]
fn upkeep_never_overwrites_or_invents_a_store() {
    let mut store = Simulation::new(&[]);
    let (backup, missing) = (store.backup(), store.scratch.path().join("missing"));
    let ran = store.while_closed(|data| restore(&backup, data));
    assert!(ran.code == 2 && ran.err.contains("not empty"), "{ran:?}");

    let file = store.scratch.path().join("backup");
    std::fs::write(&file, "an earlier backup").unwrap();
    for args in [&["verify"][..], &["rebuild"], &["backup", text(&file)]] {
        let ran = cli(&[args, &["--data-dir", text(&missing)]].concat());
        assert!(ran.code == 2 && ran.err.contains("holds no vpa-index store"), "{ran:?}");
    }
    let newer = zstd::encode_all(&b"vpa-index backup 999\n"[..], 0).unwrap();
    for (bytes, cause) in [(&b""[..], "no vpa-index backup"), (b"kind: Pod", "no vpa-index backup"), (&newer, "newer")]
    {
        let ran = restore(bytes, &missing);
        assert!(ran.code == 2 && ran.err.contains(cause), "{ran:?}");
    }
    assert!(!missing.exists());
    assert_eq!(std::fs::read_to_string(&file).unwrap(), "an earlier backup");
}

#[test]
fn a_damaged_or_cut_backup_is_refused() {
    let mut store = Simulation::new(&[]);
    let mut world = World::after(10, 3, &mut store);
    store.seal().unwrap();
    (0..3).for_each(|_| world.step(&mut store));
    let (backup, target) = (store.backup(), store.scratch.path().join("restored"));
    let (content, mut random) = (zstd::decode_all(&backup[..]).unwrap(), fastrand::Rng::with_seed(1));
    for case in 0..rounds(48, 1_500) {
        // Damage inside a sound zstd stream gets past its checksum, to ours.
        let is_inside = case % 2 == 1;
        let mut bytes = if is_inside { content.clone() } else { backup.clone() };
        let length = bytes.len();
        // The signature and the last records are small, and would seldom be hit.
        let place = [random.usize(..24), random.usize(length - 80..length), random.usize(..length)][case % 3];
        match random.u8(..6) {
            0 => bytes.truncate(place),
            1 => drop(bytes.drain(place..length.min(place + random.usize(1..100)))),
            2 => bytes.insert(place + 1, random.u8(..)),
            _ => bytes[place] ^= 1 << random.u8(..8),
        }
        if is_inside {
            bytes = zstd::encode_all(&bytes[..], 0).unwrap();
        }
        // A few bits of a zstd frame carry nothing.
        if zstd::decode_all(&bytes[..]).is_ok_and(|it| it == content) {
            continue;
        }
        let ran = restore(&bytes, &target);
        assert!(ran.code == 2 && ran.err.contains("backup") && !ran.err.contains("panicked"), "case {case}: {ran:?}");
        assert!(!target.join("store").exists());
    }
    assert_eq!(restore(&backup, &target).code, 0);
}

/// Edits one of sled's trees behind the store's back.
fn tamper(data: &std::path::Path, tree: &str, edit: impl FnOnce(&sled::Tree)) {
    let mut db = None;
    crate::support::eventually("sled's lock", || {
        db = sled::open(data.join("store/sled")).ok();
        db.is_some()
    });
    let db = db.unwrap();
    edit(&db.open_tree(tree).unwrap());
    db.flush().unwrap();
}

#[test]
fn verify_finds_what_differs_from_the_log_and_rebuild_mends_it() {
    let mut store = Simulation::new(&[]);
    World::after(30, 4, &mut store);
    store.seal().unwrap();
    store.put(&[vpa("unsealed", &deployment("shop", "web"), "Off")]);
    let answers =
        |store: &Simulation| ["/v1/vpas", "/v1/overlaps", "/v1/events?namespace=shop"].map(|it| store.items(it));
    let before = answers(&store);
    let lose: fn(&sled::Tree) = |tree| drop(tree.pop_max().unwrap().unwrap());
    let lose_first: fn(&sled::Tree) = |tree| drop(tree.pop_min().unwrap().unwrap());
    let garble: fn(&sled::Tree) = |tree| drop(tree.insert(tree.first().unwrap().unwrap().0, &[0xff]).unwrap());
    for (tree, edit) in [("state", lose_first), ("state", garble), ("index", garble), ("index", lose)] {
        let ran = store.while_closed(|data| {
            tamper(data, tree, edit);
            let ran = upkeep("verify", data);
            assert_eq!(upkeep("rebuild", data).code, 0);
            ran
        });
        assert!(ran.code == 1 && ran.out.contains(tree) && ran.out.contains("`rebuild` mends"), "{tree}: {ran:?}");
    }
    store.run("verify");
    assert_eq!(answers(&store), before);

    store.close();
    tamper(&store.data, "log", |tree| {
        let (key, block) = tree.first().unwrap().unwrap();
        let mut block = block.to_vec();
        block[10] ^= 1;
        tree.insert(key, block).unwrap();
    });
    let ran = upkeep("verify", &store.data);
    assert!(ran.code == 1 && ran.out.contains("wrong checksum") && ran.out.contains("Restore a backup"), "{ran:?}");
    assert_eq!(upkeep("rebuild", &store.data).code, 2);
    let file = store.scratch.path().join("backup");
    assert_eq!(cli(&["backup", text(&file), "--data-dir", text(&store.data)]).code, 2);
    assert!(!file.exists());
}

#[test]
fn damaged_state_is_rebuilt_without_asking() {
    let mut store = Simulation::new(&[]);
    World::after(30, 4, &mut store);
    store.seal().unwrap();
    let answers = |store: &Simulation| ["/v1/vpas", "/v1/events"].map(|path| store.items(path));
    let (before, id) = (answers(&store), store.ok("/v1/status")["storeId"].take());
    store.while_closed(|data| {
        tamper(data, "state", |tree| drop(tree.insert(tree.first().unwrap().unwrap().0, &[0xff]).unwrap()))
    });
    assert_eq!((answers(&store), store.ok("/v1/status")["storeId"].take()), (before, id));
    assert_eq!(super::damage::set_aside(&store.data), [""; 0]);
}
