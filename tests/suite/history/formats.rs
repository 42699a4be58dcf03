//! A store and a backup of every format, kept in `tests/stores/` with the answers that they gave.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde_json::{Map, Value, json};

use super::simulation::{Simulation, copy, restore, text, upkeep};
use super::world::World;
use crate::support::objects::{app, deployment, list, vpa};
use crate::support::{Service, cli, crds};

fn archive(format: u32) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/stores/format-{format}.tar.gz"))
}

fn current_format() -> u32 {
    fs::read_to_string(Simulation::new(&[]).data.join("store/format")).unwrap().trim().parse().unwrap()
}

fn tar(mode: &str, archive: &Path, folder: &Path, members: &[&str]) {
    let status = Command::new("tar").args([mode, text(archive), "-C", text(folder)]).args(members).status();
    assert!(status.unwrap().success(), "{} is missing or broken; tests/stores/make makes it", archive.display());
}

/// It has packed, pruned and thinned entries, gaps, and the findings that `serve` logs.
fn make(format: u32) {
    let mut store = Simulation::new(&["--retain-pods=15h", "--retain-full-recommendations=5h"]);
    store.put(&[crds::rollout()]);
    World::after(70, 1, &mut store);
    store.tidy().unwrap();
    let then = store.seq();
    store.while_closed(|data| {
        let objects = [vpa("orphan", &deployment("files", "missing"), "Recreate"), deployment("files", "other")];
        let forever =
            ["changes", "pods", "recommendations", "full-recommendations"].map(|it| format!("--retain-{it}=36500d"));
        Service::of(&objects, &[&["--data-dir", text(data)], &forever.each_ref().map(String::as_str)[..]].concat())
            .stop();
    });
    store.rewrite().unwrap();

    let paths = [
        "/v1/events?limit=5000".to_owned(),
        "/v1/events?namespace=shop&kind=Pod".to_owned(),
        "/v1/vpas".to_owned(),
        format!("/v1/vpas?at={then}"),
        format!("/v1/machines?at={then}"),
        "/v1/namespaces/shop/vpas/web/history?recommendations=true".to_owned(),
        "/v1/namespaces/shop-2/vpas/web/history?recommendations=true".to_owned(),
    ];
    let answers: Map<String, Value> = paths.into_iter().map(|path| (path.clone(), store.items(&path))).collect();
    let (answers, folder) = (json!(answers).to_string(), store.scratch.path().to_owned());
    for part in ["\"approximate\":true", "\"Gap\"", "\"Finding\"", "\"Machine\""] {
        assert!(answers.contains(part), "no answer has {part}");
    }
    fs::write(folder.join("answers.json"), answers).unwrap();
    fs::write(folder.join("backup"), store.backup()).unwrap();
    store.close();
    tar("-czf", &archive(format), &folder, &["answers.json", "backup", "data/mark", "data/store"]);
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

#[test]
fn a_store_and_a_backup_of_each_format_open_whole() {
    let current = current_format();
    if std::env::var_os("VPA_INDEX_TEST_MAKE_STORE").is_some() {
        make(current);
    }
    for format in 1..=current {
        let folder = tempfile::tempdir().unwrap();
        tar("-xzf", &archive(format), folder.path(), &[]);
        let [data, restored, answers, backup] =
            ["data", "restored", "answers.json", "backup"].map(|it| folder.path().join(it));
        let answers: Map<String, Value> = serde_json::from_slice(&fs::read(answers).unwrap()).unwrap();
        for ran in [restore(&fs::read(backup).unwrap(), &restored), upkeep("verify", &data)] {
            assert_eq!(ran.code, 0, "format {format}: {ran:?}");
        }
        for store in [data, restored].map(|data| Simulation::of(&data)) {
            for (path, recorded) in &answers {
                assert!(covers(&store.items(path), recorded), "format {format}: {path}");
            }
        }
    }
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
