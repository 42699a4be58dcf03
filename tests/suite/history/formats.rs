//! A store and a backup of every format, kept in `tests/stores/` with the answers that they gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::older_answers;
use super::simulation::{Simulation, copy, restore, text, upkeep};
use crate::support::objects::{Edit, app, checkpoint, deployment, list, vpa};
use crate::support::{cli, each};

pub fn archive(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/{name}.tar.gz"))
}

pub fn tar(mode: &str, archive: &Path, folder: &Path, members: &[&str]) {
    let status = Command::new("tar").args([mode, text(archive), "-C", text(folder)]).args(members).status();
    assert!(status.unwrap().success(), "{} is missing or broken; tests/stores/make makes it", archive.display());
}

/// An answer may gain fields, but neither lose nor change one.
fn covers(actual: &Value, recorded: &Value) -> bool {
    match (actual, recorded) {
        (Value::Object(_), Value::Object(fields)) => fields.iter().all(|(name, field)| covers(&actual[name], field)),
        (Value::Array(actual), Value::Array(recorded)) => {
            actual.len() == recorded.len() && actual.iter().zip(recorded).all(|(a, b)| covers(a, b))
        }
        _ => actual == recorded,
    }
}

/// An archive's `data`, `backup` and `answers.json`.
pub fn unpack(name: &str) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    tar("-xzf", &archive(name), folder.path(), &[]);
    folder
}

/// A finding's `fix` is for people, and its wording may change.
fn without_advice(mut recorded: Value) -> Value {
    let items = recorded.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    items.filter_map(Value::as_object_mut).for_each(|item| _ = item.remove("fix"));
    recorded
}

#[track_caller]
pub fn assert_answers_as_recorded(store: &Simulation, format: &str, unpacked: &Path) {
    let answers: Map<String, Value> =
        serde_json::from_slice(&fs::read(unpacked.join("answers.json")).unwrap()).unwrap();
    for (path, recorded) in &answers {
        // A list stands for all the items of all pages.
        let actual = if recorded.is_array() { store.items(path) } else { store.get(path).unwrap().1 };
        let (actual, expected) = match format < "format-3" {
            true => older_answers::aligned(actual, recorded, &answers, store),
            false => (actual, recorded.clone()),
        };
        let expected = without_advice(expected);
        assert!(covers(&actual, &expected), "{format}, {path}:\n{actual}\n{expected}");
    }
}

#[test]
fn a_store_and_a_backup_of_each_format_open_whole() {
    if let Ok(name) = std::env::var("VPA_INDEX_TEST_MAKE_STORE") {
        super::fixture::make(&name);
    }
    for format in ["format-1", "format-1-full", "format-2", "format-3"] {
        let folder = unpack(format);
        let [data, restored, backup] = ["data", "restored", "backup"].map(|it| folder.path().join(it));
        for ran in [restore(&fs::read(backup).unwrap(), &restored), upkeep("verify", &data)] {
            assert_eq!(ran.code, 0, "{format}: {ran:?}");
        }
        for mut store in [data, restored].map(|data| Simulation::of(&data)) {
            assert_answers_as_recorded(&store, format, folder.path());
            store.run("verify");
        }
    }
}

#[test]
fn a_comparison_fills_in_what_format_1_did_not_keep_without_a_gap() {
    let mut store = Simulation::of(&unpack("format-1-full").path().join("data"));
    let added = store.items("/v1/events?kind=Pod&namespace=live&after=523")[0].clone();
    let identity = json!({"namespace": "live", "name": added["name"], "uid": added["uid"], "generation": 1});
    let status = json!({"containerStatuses": [{"name": "main", "restartCount": 2}]});
    let pod = [added["object"].clone().with(json!({"metadata": identity, "status": status})).to_string()];
    let changes = |store: &Simulation| store.items("/v1/events?kind=Pod&namespace=live&after=524");
    let before = changes(&store);
    store.compare("Pod", &pod).unwrap();
    assert_eq!(each(&changes(&store), "/type")[before.as_array().unwrap().len()..], ["Modified"]);
}

#[test]
fn a_folder_of_format_3_keeps_the_write_of_a_checkpoint_that_is_not_in_its_log() {
    let mut store = Simulation::of(&unpack("format-3").path().join("data"));
    let samples = |store: &Simulation| store.items("/v1/checkpoints?namespace=unsealed")[0]["samples"].as_u64();
    let (logged, now) = (samples(&store).unwrap(), store.now().parse().unwrap());
    store.put(&[checkpoint(&vpa("other", &deployment("other", "web"), "Off"), "main", now, now)]);
    assert!(samples(&store) > Some(logged), "{logged}");
}

#[test]
fn only_serve_and_rebuild_migrate_a_folder_in_place() {
    let folder = unpack("format-1-full");
    let (data, file) = (folder.path().join("data"), folder.path().join("again"));
    let format_after = |args: &[&str]| {
        let ran = cli(&[args, &["--data-dir", text(&data)]].concat());
        assert_eq!(ran.code, 0, "{ran:?}");
        fs::read_to_string(data.join("store/format")).unwrap()
    };
    let commands = [&["verify"][..], &["vpas", "-A"], &["backup", text(&file)], &["rebuild"]];
    assert_eq!(commands.map(format_after), ["1\n", "1\n", "1\n", "3\n"]);
}

#[test]
fn a_newer_format_is_refused_and_left_as_it_was() {
    let mut store = Simulation::new(&[]);
    store.close();
    fs::write(store.data.join("store/format"), "999\n").unwrap();
    let [before, file] = ["before", "objects.json"].map(|name| store.scratch.path().join(name));
    copy(&store.data, &before);
    fs::write(&file, list(&app("shop", "web")).to_string()).unwrap();
    for args in [&["serve", "--listen=127.0.0.1:0", "--from", text(&file)][..], &["verify"], &["rebuild"]] {
        let ran = cli(&[args, &["--data-dir", text(&store.data)]].concat());
        assert!(ran.code == 2 && ran.err.contains("format 999") && ran.err.contains("upgrade"), "{ran:?}");
    }
    assert!(Command::new("diff").arg("-r").args([&before, &store.data]).status().unwrap().success());
}
