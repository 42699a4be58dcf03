//! Which cluster or stage a root is for, by the names of folders.
//!
//! Two roots are for different environments in any of these cases:
//!
//! - They are in different folders of one `clusters`, `overlays` or the like, and neither folder is a shared one
//!   such as `base`.
//! - Their paths name different stages, such as `dev` and `prod`.
//! - Their paths have names, such as `eu` and `us`, that alone tell two alternatives apart elsewhere.
//! - Different Flux installations sync them, or their Applications have different destinations.

use std::collections::HashMap;

use itertools::Itertools;

use super::part::Environment;

/// Each folder in one of these is for another cluster or stage.
const HOLDERS: [&str; 6] = ["clusters", "env", "environments", "envs", "overlays", "stages"];
const SHARED: [&str; 8] = [".", "all", "base", "bases", "common", "components", "default", "shared"];
const STAGES: [&[&str]; 5] =
    [&["dev", "development"], &["prod", "production", "prd"], &["staging", "stage", "stg"], &["preprod"], &["qa"]];

fn stage(word: &str) -> Option<&'static str> {
    STAGES.iter().find(|spellings| spellings.contains(&word))?.first().copied()
}

fn is_own(folder: &str) -> bool {
    !SHARED.contains(&folder.trim_start_matches('_')) && !folder.ends_with(".yaml") && !folder.ends_with(".yml")
}

/// The environment that a path's usual names tell. `path` is that of a folder or a file, from the folder that the user
/// named.
pub fn of(path: &str) -> Environment {
    let (names, mut environment) = (path.split('/').collect_vec(), Environment::new());
    for (place, (holder, name)) in names.iter().tuple_windows().enumerate() {
        if HOLDERS.contains(holder) && is_own(name) {
            environment.insert(names.iter().take(place + 1).join("/") + "/", name.to_string());
        }
    }
    let words =
        names.iter().map(|it| it.trim_start_matches("values").trim_end_matches(".yaml").trim_start_matches(['-', '.']));
    environment.extend(words.into_iter().find_map(stage).map(|it| ("stage".into(), it.into())));
    environment
}

/// Names that stand for alternatives in one place of a repository, such as `eu` and `us`, and so in all places.
#[derive(Default)]
pub struct Rivals<'a> {
    /// Each name's way to the one that stands for its group.
    above: HashMap<&'a str, &'a str>,
}

impl<'a> Rivals<'a> {
    /// Learns from the paths of two alternatives, if they differ in one folder only.
    pub fn learn(&mut self, a: &'a str, b: &'a str) {
        let differing = a.split('/').zip_longest(b.split('/')).map(|it| it.or_default()).filter(|(a, b)| a != b);
        let Ok((a, b)) = differing.exactly_one() else { return };
        if [a, b].iter().all(|name| !name.is_empty() && is_own(name)) {
            let [a, b] = [a, b].map(|name| stage(name).unwrap_or(name)).map(|name| self.group(name).unwrap_or(name));
            self.above.extend([(a, a), (b, a)]);
        }
    }

    fn group(&self, name: &str) -> Option<&'a str> {
        let next = |name: &&'a str| self.above.get(name).copied().filter(|above| above != name);
        std::iter::successors(self.above.get(name).copied(), next).last()
    }

    pub fn environment(&self, path: &str) -> Environment {
        let names = path.rsplit('/').map(|name| stage(name).unwrap_or(name));
        names.filter_map(|name| Some((format!("like {}", self.group(name)?), name.to_owned()))).collect()
    }
}
