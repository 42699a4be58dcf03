//! Where in a pull request's diff a finding belongs.
//!
//! A finding goes on the VPA if that changed, or else on its target or the target's successor, or else on another
//! autoscaler of that target. Where the object's own file is unchanged, the place is the first changed line of a
//! patch, a kustomization or the values.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use itertools::Itertools;
use path_clean::PathClean;

use super::checkout::Given;
use super::manifest::{Location, Manifest};
use super::text::decode;
use super::world::World;
use crate::model::Key;

/// At most this many new objects are tried as the new name of a deleted one.
const MAX_SUCCESSORS: usize = 100;
/// How alike, in percent, the old and the new name must be of an object that has also moved to another file.
const MIN_LIKENESS: u64 = 75;

/// The paths of the head, each with its counterpart in the base.
pub struct Paths<'a> {
    pub head: &'a [Given],
    /// Empty if there is no base.
    pub base: &'a [Given],
}

/// Reads a file, but not through a link, which may leave the checkout.
fn read(path: &Path) -> Option<String> {
    let bytes = path.symlink_metadata().ok().filter(|it| it.is_file()).and_then(|_| std::fs::read(path).ok())?;
    Some(decode(&bytes).into_owned())
}

impl Paths<'_> {
    /// Where a file of the head would be in the base, and how it would be shown.
    fn in_base(&self, file: &str) -> Option<[PathBuf; 2]> {
        let absolute = |path: &Path| -> PathBuf { std::path::absolute(path).unwrap_or_default().clean() };
        let names = self.head.iter().zip(self.base).filter_map(|(head, base)| {
            Some((pathdiff::diff_paths(absolute(file.as_ref()), absolute(&head.shown))?, base))
        });
        let (name, base) = names.min_by_key(|(name, _)| name.starts_with(".."))?;
        Some([&base.path, &base.shown].map(|path| path.join(&name).clean()))
    }

    fn is_same_file(&self, new: &Manifest, old: &Manifest) -> bool {
        let shown = new.location.as_ref().and_then(|it| self.in_base(&it.file)).map(|[_, shown]| shown);
        shown.is_some() && shown == old.location.as_ref().map(|it| Path::new(&*it.file).clean())
    }

    /// The first line at which a file of the head differs from the base's. `None` if they are the same.
    pub fn first_difference(&self, file: &str) -> Option<u64> {
        let Some([earlier, _]) = self.in_base(file) else { return Some(1) };
        let (new, old) = (read(file.as_ref()), read(&earlier));
        let [new_lines, old_lines] = [&new, &old].map(|text| text.iter().flat_map(|it| it.lines()));
        let same = new_lines.clone().zip(old_lines).take_while(|(new, old)| new == old).count();
        (new != old).then(|| (same + 1).min(new_lines.count()).max(1) as u64)
    }
}

/// Where the change to each object was made.
#[derive(Default)]
pub struct Places {
    by_key: HashMap<Key, Location>,
    /// The autoscalers' places, by their target.
    by_target: HashMap<Key, Location>,
    /// The change's first place in each namespace.
    by_namespace: HashMap<String, Location>,
}

/// Objects with their keys.
pub type Keyed<'a> = Vec<(Key, &'a Manifest)>;

impl Places {
    pub fn new(
        [applied, deleted]: [&Keyed<'_>; 2],
        head: &World<'_>,
        base: Option<&World<'_>>,
        paths: &Paths<'_>,
    ) -> Self {
        let (mut places, mut differences) = (Self::default(), HashMap::new());
        let mut changed = |file: &str| {
            let line = *differences.entry(file.to_owned()).or_insert_with(|| paths.first_difference(file));
            line.map(|line| Location { file: file.into(), line })
        };
        for (key, manifest) in applied {
            let own = manifest.location.clone().filter(|it| base.is_none() || changed(&it.file).is_some());
            let inputs = head.parts.get(key).into_iter().flat_map(|part| &part.inputs);
            let names_it =
                |it: &Location| read((*it.file).as_ref()).is_some_and(|text| text.contains(key.name.as_str()));
            // Nearly every change to a chart also raises its version.
            let by_input = || {
                inputs
                    .filter_map(|file| changed(file))
                    .min_by_key(|it| (it.file.ends_with("Chart.yaml"), !names_it(it)))
            };
            let Some(location) = own.or_else(by_input).or(manifest.location.clone()) else { continue };
            places.by_target.extend(manifest.target(&key.namespace).map(|target| (target, location.clone())));
            places.by_namespace.entry(key.namespace.to_string()).or_insert(location.clone());
            places.by_key.insert(key.clone(), location);
        }
        let new = applied.iter().filter(|(key, _)| base.is_none_or(|base| !base.parts.contains_key(key)));
        let successors = new.into_group_map_by(|(key, _)| &key.namespace);
        for (key, old) in deleted {
            // A workload is renamed, or keeps its name under another kind.
            let candidates = successors.get(&key.namespace).into_iter().flatten();
            let candidates = candidates
                .filter(|(new, it)| new.kind == key.kind || new.name == key.name && it.json.contains("\"containers\""));
            let rated = candidates.take(MAX_SUCCESSORS).map(|(new, manifest)| {
                (paths.is_same_file(manifest, old), (strsim::jaro_winkler(&new.name, &key.name) * 100.0) as u64, new)
            });
            let renamed = rated.max().filter(|(is_same_file, likeness, _)| *is_same_file || *likeness >= MIN_LIKENESS);
            let location = renamed.and_then(|(.., new)| places.by_key.get(new)).cloned();
            // An object without a successor may have been taken out of a kustomization's list.
            let inputs = head
                .parts
                .values()
                .filter(|it| base.and_then(|base| base.parts.get(key)).is_some_and(|old| old.id == it.id));
            let location =
                location.or_else(|| inputs.take(1).flat_map(|part| &part.inputs).find_map(|file| changed(file)));
            places.by_key.extend(location.map(|it| (key.clone(), it)));
        }
        places
    }

    /// The place for a finding on an object with this target. An object that `is_in_files` has a better place than a
    /// guess.
    pub fn of(&self, object: &Key, target: Option<&Key>, is_in_files: bool) -> Option<&Location> {
        let near_target = || self.by_key.get(target?).or_else(|| self.by_target.get(target?));
        let in_namespace = || self.by_namespace.get(object.namespace.as_str()).filter(|_| !is_in_files);
        self.by_key.get(object).or_else(near_target).or_else(in_namespace)
    }
}
