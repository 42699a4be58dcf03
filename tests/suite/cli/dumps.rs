//! Dumps that are large enough to be read in pieces.

use itertools::Itertools;
use serde_json::{Value, json};

use super::{Workdir, assert_refused};
use crate::support::objects::{Edit, app, deployment, list, vpa};
use crate::support::service::Ran;

/// 60 apps, each of which has a pod of 100 kB, and at the end a VPA that has lost its target.
fn objects() -> Vec<Value> {
    let apps = (0..60).flat_map(|index| {
        let [target, set, pod] = app("shop", &format!("app-{index}"));
        let pod = pod.with(json!({"metadata": {"annotations": {"note": "x".repeat(100_000)}}}));
        [vpa(&format!("app-{index}"), &target, "Recreate"), target, set, pod]
    });
    apps.chain([vpa("lost", &deployment("shop", "gone"), "Off")]).collect()
}

fn as_yaml_list(objects: &[Value]) -> String {
    format!("apiVersion: v1\nitems:\n{}kind: List\n", objects.iter().map(|object| format!("- {object}\n")).join(""))
}

fn as_documents(objects: &[Value]) -> String {
    objects.iter().map(|object| format!("---\n{object}\n")).join("")
}

fn forms(objects: &[Value]) -> [String; 4] {
    let yaml = as_yaml_list(objects);
    [list(objects).to_string(), yaml.replace('\n', "\r\n"), yaml, as_documents(objects)]
}

#[test]
fn each_form_gives_what_it_gives_when_read_whole() {
    let dir = Workdir::new();
    for text in forms(&objects()) {
        let file = std::fs::File::open(dir.write("dump", text)).unwrap();
        let whole = Ran::of(dir.command("sizing -A -o json --from -").stdin(file)).json();
        let in_pieces = dir.run("sizing -A -o json --from dump").json();
        assert_eq!(in_pieces["total"]["pods"], 60);
        assert_eq!(in_pieces["items"], whole["items"]);
    }
}

#[test]
fn a_finding_has_the_line_of_its_document_in_the_whole_file() {
    let dir = Workdir::new();
    dir.write("dump", as_documents(&objects()));
    let findings = dir.run("findings -A --reason TargetMissing -o json --from dump").json();
    assert_eq!(findings["items"][0]["line"], 2 * 241);
}

#[test]
fn an_object_that_makes_no_sense_is_named_by_its_number_in_the_whole_list() {
    let (dir, mut objects) = (Workdir::new(), objects());
    objects[239]["spec"]["containers"] = json!(7);
    for text in &forms(&objects)[..3] {
        dir.write("dump", text);
        assert_refused(&dir.run("vpas -A --from dump"), &["item 240", "spec.containers"]);
    }
}

#[test]
fn a_list_that_is_cut_short_is_refused() {
    let (dir, objects) = (Workdir::new(), objects());
    for text in [list(&objects).to_string(), as_yaml_list(&objects)] {
        dir.write("dump", &text[..text.len() - "kind: List\n".len()]);
        assert_refused(&dir.run("vpas -A --from dump"), &["cut short"]);
    }
}
