//! Cluster API's node groups and Machines, and the live settings.
//!
//! The rules are tried on the harness and on files; all that involves watching, on real API servers.

mod bounds;
mod commands;
mod discovery;
mod findings;
pub mod fleet;
mod life;
mod placement;
mod scope;
mod settings;
mod split;
mod versions;

use std::collections::BTreeMap;

use serde_json::{Value, json};
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::findings::says;
use crate::support::objects::Edit;
use crate::support::{ControlPlane, Service, crds, each, settles};
use fleet::*;

const ALL: &str = "/v1/node-groups?all=true";

/// A harness that holds some objects.
struct Stocked {
    harness: Harness,
    _folder: TempDir,
}

impl Stocked {
    fn new(objects: &[Value], flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut stocked = Self { harness: Harness::open(folder.path(), flags).unwrap(), _folder: folder };
        stocked.add(objects);
        stocked
    }

    fn add(&mut self, objects: &[Value]) {
        for alike in objects.chunk_by(|a, b| a["kind"] == b["kind"]) {
            self.harness.watch(alike[0]["kind"].as_str().unwrap(), alike.iter().map(Value::to_string)).unwrap();
        }
    }

    #[track_caller]
    fn get(&self, path: &str) -> Value {
        let (status, answer) = self.harness.get(path).unwrap();
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }
}

/// Why `serve` refuses these flags.
#[track_caller]
fn refusal(flag: &str) -> String {
    let ran = crate::support::cli(&["serve", "--from", "/nonexistent", flag]);
    assert!(ran.code == 2 && ran.err.contains("invalid value"), "{flag}: {ran:?}");
    ran.err
}

/// The `name` of each item of a list.
fn names(page: &Value) -> Vec<String> {
    each(&page["items"], "/name")
}

/// A list of candidates, by the last part of their ids.
fn by_name(page: &Value) -> BTreeMap<String, Value> {
    let name = |group: &Value| group["id"].as_str().unwrap().rsplit('/').next().unwrap().to_owned();
    page["items"].as_array().unwrap().iter().map(|group| (name(group), group.clone())).collect()
}

/// A node group's bounds as `1-5`, or why it is none.
fn verdict(group: &Value) -> String {
    group["reason"].as_str().map_or_else(|| format!("{}-{}", group["minSize"], group["maxSize"]), str::to_owned)
}

/// Lines such as `workers 1-5` and `idle NoBounds`, by name.
fn verdicts(page: &Value) -> Vec<String> {
    by_name(page).iter().map(|(name, group)| format!("{name} {}", verdict(group))).collect()
}

#[track_caller]
fn await_verdicts(service: &Service, expected: &[&str]) {
    settles("the node groups", expected.join("; "), || verdicts(&service.get(ALL)).join("; "));
}

fn machine_path(pod: &str) -> String {
    format!("/v1/namespaces/shop/pods/{pod}/machine")
}

/// A pod's placement as `Found NAMESPACE/MACHINE GROUP`, less the parts that are null.
fn whereabouts(answer: &Value) -> String {
    let text = |value: &Value| value.as_str().map(str::to_owned);
    let machine = text(&answer["machine"]["namespace"]).zip(text(&answer["machine"]["name"]));
    let parts = [text(&answer["reason"]), machine.map(|(ns, name)| format!("{ns}/{name}")), text(&answer["nodeGroup"])];
    Vec::from_iter(parts.into_iter().flatten()).join(" ")
}

#[track_caller]
fn await_whereabouts(service: &Service, pod: &str, expected: &str) {
    settles(pod, expected.to_owned(), || whereabouts(&service.fetch(&machine_path(pod)).json()));
}

/// The namespaces in which a kind is being watched. The empty one stands for all.
fn scopes(service: &Service, kind: &str) -> Vec<String> {
    let mut sources = service.get("/v1/status")["sources"].take();
    sources.as_array_mut().unwrap().retain(|source| source["kind"] == kind);
    each(&sources, "/namespace")
}
