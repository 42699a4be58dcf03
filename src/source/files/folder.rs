//! A folder of a repository, which holds much besides manifests.
//!
//! What has yet to be rendered is skipped and called that. It then counts as an installer, since it
//! may make any workload. A broken file is refused only if it is meant as a manifest that matters.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use glob::Pattern;
use serde_json::{Map, Value};

use super::error::{FileError, Loaded};
use super::manifests::{Manifests, Origin};
use super::text::{decode, documents};
use crate::model::Kind;

const KUSTOMIZATIONS: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];
/// The fields of a kustomization that leave its workloads and VPAs as they are written.
const HARMLESS: [&str; 8] = [
    "apiVersion",
    "kind",
    "metadata",
    "resources",
    "bases",
    "configMapGenerator",
    "secretGenerator",
    "generatorOptions",
];

/// A pattern fits the whole path or any end of it, so that `vendor` and `dev/*.yaml` fit at any depth.
pub fn is_excluded(path: &Path, patterns: &[Pattern]) -> bool {
    let mut ends = std::iter::successors(Some(path.components()), |rest| {
        let mut rest = rest.clone();
        rest.next().map(|_| rest)
    });
    ends.any(|end| patterns.iter().any(|pattern| pattern.matches_path(end.as_path())))
}

fn is_kustomization(path: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| path.ends_with(name))
}

pub fn has_kustomization(folder: &Path) -> bool {
    KUSTOMIZATIONS.iter().any(|name| folder.join(name).exists())
}

pub fn read(root: &Path, excluded: &[Pattern], manifests: &mut Manifests) -> Loaded<()> {
    let (files, mut folder) =
        (files_in(root, excluded)?, Folder { root, manifests, unrendered: HashSet::new(), listed: HashSet::new() });
    for (path, parent) in files.iter().filter_map(|path| Some((path, path.parent()?))) {
        if is_kustomization(path) {
            folder.note_kustomization(path, parent)?;
        } else if path.ends_with("Chart.yaml") && parent.join("templates").is_dir() {
            folder.unrendered.insert(parent.join("templates"));
            folder.skip(parent, "chart", "a Helm chart", &format!("helm template {}", parent.display()));
        }
    }
    for path in &files {
        if !path.ancestors().any(|it| folder.unrendered.contains(it)) {
            folder.read_manifests(path)?;
        }
    }
    Ok(())
}

pub fn read_file(path: &Path) -> Loaded<Vec<u8>> {
    std::fs::read(path).map_err(|cause| FileError::Io { place: path.display().to_string(), cause })
}

fn files_in(root: &Path, excluded: &[Pattern]) -> Loaded<Vec<PathBuf>> {
    let is_wanted = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || !entry.file_name().to_string_lossy().starts_with('.') && !is_excluded(entry.path(), excluded)
    };
    let mut files = Vec::new();
    for entry in walkdir::WalkDir::new(root).sort_by_file_name().into_iter().filter_entry(is_wanted) {
        let path = entry
            .map_err(|error| FileError::Io { place: root.display().to_string(), cause: error.into() })?
            .into_path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let is_known = ["yaml", "yml", "json"].iter().any(|known| extension == *known) || is_kustomization(&path);
        if is_known && path.is_file() {
            files.push(path);
        }
    }
    Ok(files)
}

struct Folder<'a> {
    root: &'a Path,
    manifests: &'a mut Manifests,
    /// Patches and templates, which are no objects as they stand.
    unrendered: HashSet<PathBuf>,
    /// What the kustomizations name as resources, and the folders of those that name any. Both are canonical.
    listed: HashSet<PathBuf>,
}

impl Folder<'_> {
    fn skip(&mut self, path: &Path, kind: &str, what: &str, command: &str) {
        self.manifests
            .skipped
            .push(format!("{} is {what} that is not rendered; pass what `{command}` prints", path.display()));
        // Below the root, so that it has one name in two checkouts.
        let name = Path::new(".").join(path.strip_prefix(self.root).unwrap_or(path));
        self.manifests.add_stand_in("", kind, &name.display().to_string());
    }

    fn note_kustomization(&mut self, path: &Path, parent: &Path) -> Loaded<()> {
        let first =
            documents(&decode(&read_file(path)?)).ok().and_then(|all| all.into_iter().find(|it| it.json != "null"));
        let fields: Map<String, Value> = first.and_then(|it| serde_json::from_str(&it.json).ok()).unwrap_or_default();
        let named = |lists: &[&str]| -> Vec<PathBuf> {
            let entries = lists.iter().filter_map(|list| fields.get(*list)?.as_array()).flatten();
            entries.filter_map(|it| Some(parent.join(it.get("path").unwrap_or(it).as_str()?))).collect()
        };
        let resources = named(&["resources", "bases"]);
        self.listed.extend(resources.iter().filter_map(|it| it.canonicalize().ok()).filter(|it| it.is_file()));
        self.listed.extend(parent.canonicalize().ok().filter(|_| fields.contains_key("resources")));
        let root = self.root.canonicalize().unwrap_or_default();
        let is_here = |path: &PathBuf| path.canonicalize().is_ok_and(|it| it.starts_with(&root));
        if fields.keys().any(|it| !HARMLESS.contains(&it.as_str())) || !resources.iter().all(is_here) {
            let patches = named(&["patches", "patchesStrategicMerge", "patchesJson6902"]);
            // The walk spells paths from the root as it was given, and a patch may be named through `..`.
            let below_root = |path: PathBuf| Some(self.root.join(path.canonicalize().ok()?.strip_prefix(&root).ok()?));
            self.unrendered.extend(patches.into_iter().filter_map(below_root));
            self.skip(parent, "overlay", "a kustomize overlay", &format!("kustomize build {}", parent.display()));
        }
        Ok(())
    }

    fn read_manifests(&mut self, path: &Path) -> Loaded<()> {
        let (bytes, name) = (read_file(path)?, path.display().to_string());
        let text = decode(&bytes);
        if !text.contains("apiVersion")
            && !text.contains("\"kind\"")
            && !text.lines().any(|line| line.starts_with("kind:"))
        {
            return Ok(());
        }
        let is_listed = |path: &Path| path.canonicalize().is_ok_and(|it| self.listed.contains(&it));
        if path.parent().is_some_and(is_listed) && !is_listed(path) {
            let matters = !is_kustomization(path) && has_kind_that_matters(&text);
            self.manifests.skipped.extend(matters.then(|| format!("skipped {name}: no kustomization lists it")));
            return Ok(());
        }
        let is_template = text.lines().any(|line| line.split('#').next().is_some_and(|it| it.contains("{{")));
        let mut folders = path.ancestors().skip(1).take_while(|it| it.starts_with(self.root));
        let is_kustomized = folders.any(has_kustomization);
        let mut own = Manifests::default();
        match own.read(Origin { is_kustomized, ..Origin::file(&name) }, &text) {
            Ok(()) if !own.has_template() => self.manifests.append(own),
            Err(error @ FileError::Exhausted(_)) => return Err(error),
            Err(error) if !has_kind_that_matters(&text) => self.manifests.skipped.push(format!("skipped {error}")),
            Err(error) if !is_template => return Err(error),
            _ => self.skip(path, "template", "a template", "helm template"),
        }
        Ok(())
    }
}

/// By its lines, since it cannot be parsed. An indented `kind` in YAML is that of a reference.
fn has_kind_that_matters(text: &str) -> bool {
    let kinds = [&Kind::VPAS[..], &Kind::WELL_KNOWN, &[Kind::HPA, Kind::SCALED_OBJECT]].concat();
    let is_list = text.contains("items:");
    let lines = text.lines().map(|line| if is_list { line.trim_start_matches([' ', '-']) } else { line });
    let values = lines.filter_map(|line| line.strip_prefix("kind:")).chain(text.split("\"kind\":").skip(1));
    let mut words =
        values.filter_map(|it| it.split(|c: char| !c.is_ascii_alphanumeric()).find(|word| !word.is_empty()));
    words.any(|word| kinds.iter().any(|kind| kind.name.eq_ignore_ascii_case(word)))
}
