//! One file of a checkout, which may be anything besides a manifest.
//!
//! A broken file is refused only if it is meant as a manifest that matters.

use std::path::Path;

use super::hints;
use super::tree::Tree;
use crate::model::{ANYWHERE, Kind};
use crate::source::files::error::{FileError, Loaded};
use crate::source::files::manifests::{Manifests, Origin};
use crate::source::files::part::{Lead, Note};

#[derive(Default)]
pub struct Plain {
    pub manifests: Manifests,
    /// Why the file was passed over.
    pub note: Option<Note>,
    /// The workloads' names, if the file is a template.
    pub leads: Vec<Lead>,
}

/// With `is_lenient`, no broken file is refused.
pub fn read(tree: &Tree<'_>, path: &Path, is_kustomized: bool, is_lenient: bool) -> Loaded<Plain> {
    let (name, mut plain) = (tree.shown(path), Plain::default());
    let note = |text: String| Some(Note { text, files: vec![name.clone()] });
    let text = match tree.text(path) {
        Ok(text) => text,
        Err(cause) if path.is_symlink() => return Ok(Plain { note: note(format!("skipped {cause}")), ..plain }),
        Err(cause) => return Err(FileError::Unreadable(cause)),
    };
    if !text.contains("apiVersion") && !text.contains("\"kind\"") && !text.lines().any(|it| it.starts_with("kind:")) {
        return Ok(plain);
    }
    let is_template = text.lines().any(|line| line.split('#').next().is_some_and(|it| it.contains("{{")));
    let mut manifests = Manifests::default();
    match manifests.read(Origin { is_kustomized, ..Origin::file(&name) }, &text) {
        Ok(()) if !manifests.has_template() => plain.manifests = manifests,
        Err(error @ FileError::Exhausted(_)) => return Err(error),
        Err(_) if is_template && !has_kind_that_matters(&text) => {}
        Err(error) if !has_kind_that_matters(&text) || is_lenient && !is_template => {
            plain.note = note(format!("skipped {error}"));
        }
        Err(error) if !is_template => return Err(error),
        _ => {
            plain.note =
                note(format!("{name} is a template of no chart; pass what `helm template` or its own tool prints"));
            plain.leads = hints::in_yaml("template", &text);
            if hints::has_nameless_workload(&text) {
                plain.manifests.add_stand_in(ANYWHERE, "template", &tree.name(path));
            }
        }
    }
    Ok(plain)
}

/// Judges a text by its lines, since it cannot be parsed. An indented `kind` in YAML is that of a reference.
fn has_kind_that_matters(text: &str) -> bool {
    let kinds = [&Kind::VPAS[..], &Kind::WELL_KNOWN, &[Kind::HPA, Kind::SCALED_OBJECT]].concat();
    let is_list = text.contains("items:");
    let lines = text.lines().map(|line| if is_list { line.trim_start_matches([' ', '-']) } else { line });
    let values = lines.filter_map(|line| line.strip_prefix("kind:")).chain(text.split("\"kind\":").skip(1));
    let mut words =
        values.filter_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty()));
    words.any(|word| kinds.iter().any(|kind| kind.name.eq_ignore_ascii_case(word)))
}
