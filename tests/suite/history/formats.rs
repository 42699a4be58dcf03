//! A store and a backup of every format, kept in `tests/stores/` with the answers that they gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};
use tempfile::TempDir;

use super::simulation::{Simulation, copy, restore, text, upkeep};
use crate::support::objects::{Edit, app, list};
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

/// Format 1 gave the moment of a thinned event the time of an earlier one, though its own answers
/// show the event's.
fn corrected(recorded: &Value, answers: &Map<String, Value>) -> Value {
    let mut events = answers.values().filter_map(|answer| answer["items"].as_array()).flatten();
    match events.find(|event| event["approximate"] == true && event["seq"] == recorded["asOf"]["seq"]) {
        Some(event) => {
            let [wrong, right] = [&recorded["asOf"], event].map(|it| it["time"].to_string());
            let correct =
                |text: String, field| text.replace(&format!("\"{field}\":{wrong}"), &format!("\"{field}\":{right}"));
            serde_json::from_str(&["time", "since"].into_iter().fold(recorded.to_string(), correct)).unwrap()
        }
        None => recorded.clone(),
    }
}

/// A finding's `fix` is for people, and its wording may change. Format 2's release did not name a LimitRange, and what
/// it logged stays as it was.
fn without_advice(mut recorded: Value) -> Value {
    let items = recorded.get_mut("items").and_then(Value::as_array_mut).into_iter().flatten();
    for finding in items.filter(|item| item.get("fix").is_some()) {
        finding.as_object_mut().unwrap().remove("fix");
        let message = finding["message"].as_str().unwrap().replace("a LimitRange holds", "LimitRange caps holds");
        finding["message"] = json!(message);
    }
    recorded
}

/// Format 1's release gave the template's requests, and only where the recommendation moved.
fn as_series_was(mut actual: Value, recorded: &Value) -> Value {
    let containers = actual.get_mut("containers").and_then(Value::as_array_mut).into_iter().flatten();
    let pairs = containers.zip(recorded["containers"].as_array().into_iter().flatten());
    for (container, recorded) in pairs.filter(|(_, it)| it["points"].is_array() && it.get("templateRequests").is_none())
    {
        let moves = each(&recorded["points"], "/seq");
        container["requests"] = container["templateRequests"].take();
        let points = container["points"].as_array_mut().unwrap();
        points.retain(|point| moves.contains(&point["seq"].to_string()));
        points.iter_mut().for_each(|point| point["requests"] = point["templateRequests"].take());
    }
    actual
}

/// Format 2's release left the constraints out of a timeline, and a gap in the target's kind with the writes inside it.
fn as_timeline_was(mut actual: Value) -> Value {
    if let Some(items) = actual.get_mut("items").and_then(Value::as_array_mut) {
        items.retain(|item| item["type"] != "ConstraintChanged");
    }
    let Some(items) = actual["items"].as_array().filter(|items| items.iter().any(|it| it["type"] == "Write")) else {
        return actual;
    };
    let (gaps, rest): (Vec<_>, Vec<_>) = items
        .iter()
        .filter(|item| item["type"] != "Write")
        .cloned()
        .partition(|item| item["type"] == "Gap" && item["object"]["kind"] == "Deployment");
    actual["coverage"]["gaps"] = json!(actual["coverage"]["gaps"].as_u64().unwrap() - gaps.len() as u64);
    actual["items"] = json!(rest);
    actual
}

/// For a deletion that a list found, format 2's release pointed into the middle of that list.
fn pointing_before_the_gap(mut recorded: Value, store: &Simulation) -> Value {
    if let Some(deleted) = recorded.get_mut("deleted").filter(|deleted| deleted["withPodsAt"].is_u64()) {
        let events = store.items("/v1/events");
        let earlier = events.as_array().unwrap().iter().rev().skip_while(|event| event["seq"] != deleted["seq"]);
        let is_listed = |event: &Value| event["inferred"] == true || event["initial"] == true;
        let load = earlier.take_while(|it| is_listed(it) || it["type"] == "Gap" || it["group"] == "vpa-index");
        if let Some(gap) = load.filter(|event| event["type"] == "Gap").last() {
            deleted["withPodsAt"] = json!(gap["seq"].as_u64().unwrap() - 1);
        }
    }
    recorded
}

#[track_caller]
pub fn assert_answers_as_recorded(store: &Simulation, unpacked: &Path) {
    let answers: Map<String, Value> =
        serde_json::from_slice(&fs::read(unpacked.join("answers.json")).unwrap()).unwrap();
    for (path, recorded) in &answers {
        // A list stands for all the items of all pages.
        let actual = if recorded.is_array() { store.items(path) } else { store.get(path).unwrap().1 };
        let actual = as_timeline_was(as_series_was(actual, recorded));
        let expected = pointing_before_the_gap(without_advice(corrected(recorded, &answers)), store);
        assert!(covers(&actual, &expected), "{path}:\n{actual}\n{expected}");
    }
}

#[test]
fn a_store_and_a_backup_of_each_format_open_whole() {
    if let Ok(name) = std::env::var("VPA_INDEX_TEST_MAKE_STORE") {
        super::fixture::make(&name);
    }
    for format in ["format-1", "format-1-full", "format-2"] {
        let folder = unpack(format);
        let [data, restored, backup] = ["data", "restored", "backup"].map(|it| folder.path().join(it));
        for ran in [restore(&fs::read(backup).unwrap(), &restored), upkeep("verify", &data)] {
            assert_eq!(ran.code, 0, "{format}: {ran:?}");
        }
        for mut store in [data, restored].map(|data| Simulation::of(&data)) {
            assert_answers_as_recorded(&store, folder.path());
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
