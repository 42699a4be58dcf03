//! Which cluster or stage a root is for, by the usual names of folders.

use itertools::Itertools;

use crate::source::files::part::Environment;

/// Each folder in one of these is for another cluster or stage.
const HOLDERS: [&str; 6] = ["clusters", "env", "environments", "envs", "overlays", "stages"];
const SHARED: [&str; 6] = ["all", "base", "bases", "common", "components", "shared"];
const STAGES: [&[&str]; 5] =
    [&["dev", "development"], &["prod", "production", "prd"], &["staging", "stage", "stg"], &["preprod"], &["qa"]];

/// `path` is that of a folder or a file, from the folder that the user named.
pub fn of(path: &str) -> Environment {
    let (names, mut environment) = (path.split('/').collect_vec(), Environment::new());
    for (place, (holder, name)) in names.iter().tuple_windows().enumerate() {
        if HOLDERS.contains(holder) && !SHARED.contains(&name.trim_start_matches('_')) && !name.ends_with("ml") {
            environment.insert(names.iter().take(place + 1).join("/") + "/", name.to_string());
        }
    }
    let words =
        names.iter().map(|it| it.trim_start_matches("values").trim_end_matches(".yaml").trim_start_matches(['-', '.']));
    let stage = words.into_iter().find_map(|word| STAGES.iter().find(|it| it.contains(&word))?.first());
    environment.extend(stage.map(|it| ("stage".into(), it.to_string())));
    environment
}
