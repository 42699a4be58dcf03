//! The Applications of an Argo CD ApplicationSet, where its generators are lists or the checkout's own folders.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use glob::{MatchOptions, Pattern as Glob};
use regex::{Captures, Regex};
use serde_json::{Map, Value, json};

use super::fields::{items, text_at};
use super::hints::Pattern;
use super::tree::Tree;

static PARAMETER: Pattern =
    LazyLock::new(|| Regex::new(r"\{\{-?\s*(?:index \.path\.segments (\d+)|\.?([\w.\[\]]+))\s*-?\}\}").ok());
const MAX_APPLICATIONS: usize = 5_000;

type Parameters = Map<String, Value>;

/// `None` if the Applications cannot be told from the checkout.
pub fn applications(tree: &Tree<'_>, set: &Value) -> Option<Vec<Value>> {
    let template = set.pointer("/spec/template").filter(|_| set.pointer("/spec/templatePatch").is_none())?;
    let generated: Option<Vec<_>> = items(set.pointer("/spec/generators")).map(|it| generate(tree, it)).collect();
    let application = |parameters: Parameters| {
        let filled = PARAMETER
            .as_ref()?
            .replace_all(&template.to_string(), |found: &Captures<'_>| {
                let name = found
                    .get(1)
                    .map(|it| format!("path[{}]", it.as_str()))
                    .or(found.get(2).map(|it| it.as_str().into()));
                name.and_then(|name| parameters.get(&name)).map_or_else(|| "{{}}".to_owned(), within_quotes)
            })
            .into_owned();
        let filled: Value = serde_json::from_str(&filled).ok()?;
        let (spec, metadata) = (filled.get("spec")?, json!({"name": text_at(&filled, "/metadata/name")?}));
        let is_open = |field: &&str| spec.get(field).is_some_and(|it| it.to_string().contains("{{"));
        let application =
            json!({"apiVersion": set.get("apiVersion"), "kind": "Application", "metadata": metadata, "spec": spec});
        (!["source", "sources", "destination"].iter().any(is_open)).then_some(application)
    };
    let generated = generated?.concat();
    (1..=MAX_APPLICATIONS).contains(&generated.len()).then(|| generated.into_iter().map(application).collect())?
}

/// A parameter as it is spelled inside a JSON string.
fn within_quotes(parameter: &Value) -> String {
    let json = parameter.to_string();
    json.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(&json).to_owned()
}

fn generate(tree: &Tree<'_>, generator: &Value) -> Option<Vec<Parameters>> {
    if let Some(elements) = generator.pointer("/list/elements") {
        return Some(items(Some(elements)).filter_map(Value::as_object).cloned().collect());
    }
    if let Some([first, second]) = generator.pointer("/matrix/generators").and_then(Value::as_array).map(Vec::as_slice)
    {
        let (first, second) = (generate(tree, first)?, generate(tree, second)?);
        let pairs = (first.len().saturating_mul(second.len()) <= MAX_APPLICATIONS)
            .then(|| itertools::iproduct!(first, second))?;
        return Some(pairs.map(|(first, second)| first.into_iter().chain(second).collect()).collect());
    }
    let (excluded, included): (Vec<&Value>, Vec<_>) =
        items(Some(generator.pointer("/git/directories")?)).partition(|it| it.get("exclude") == Some(&true.into()));
    let [excluded, included] = [excluded, included].map(|all| {
        BTreeSet::from_iter(all.into_iter().filter_map(|it| text_at(it, "/path")).flat_map(|it| folders(tree, it)))
    });
    Some(included.difference(&excluded).map(|path| of_folder(path)).collect())
}

/// The folders that fit a pattern, as paths from the top of the repository.
fn folders(tree: &Tree<'_>, pattern: &str) -> Vec<PathBuf> {
    let start: PathBuf =
        Path::new(pattern).iter().take_while(|it| !it.to_string_lossy().contains(['*', '?', '['])).collect();
    let (Some(folder), Ok(glob)) = (tree.repository_folder(&start.to_string_lossy()), Glob::new(pattern)) else {
        return Vec::new();
    };
    let depth = Path::new(pattern).iter().count() - start.iter().count();
    let below = walkdir::WalkDir::new(&folder).min_depth(depth).max_depth(depth).into_iter().flatten();
    let below = below.filter(|it| it.file_type().is_dir());
    let paths =
        below.filter_map(|it| Some(start.iter().chain(it.path().strip_prefix(&folder).ok()?).collect::<PathBuf>()));
    let options =
        MatchOptions { require_literal_separator: true, require_literal_leading_dot: true, ..MatchOptions::new() };
    paths.filter(|path| glob.matches_path_with(path, options)).collect()
}

fn of_folder(path: &Path) -> Parameters {
    let (whole, last) = (path.to_string_lossy(), path.file_name().unwrap_or_default().to_string_lossy());
    let normalized = last.to_lowercase().replace(|it: char| !it.is_ascii_alphanumeric() && it != '.', "-").into();
    let named =
        [("path", &whole), ("path.path", &whole), ("path.basename", &last), ("path.basenameNormalized", &normalized)];
    let segments = whole.split('/').enumerate().map(|(place, it)| (format!("path[{place}]"), it.into()));
    named.into_iter().map(|(name, value)| (name.to_owned(), value.as_ref().into())).chain(segments).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::source::files::Given;

    #[test]
    fn a_parameter_may_end_in_a_quote() {
        let folder = tempfile::tempdir().unwrap();
        let given = Given::from(&folder.path().to_owned());
        let set = json!({"spec": {
            "generators": [{"list": {"elements": [{"values": "mode: \"Off\""}]}}],
            "template": {"metadata": {"name": "web"}, "spec": {"source": {"helm": {"values": "{{values}}"}}}},
        }});
        let made = applications(&Tree::new(&given, &[]).unwrap(), &set).unwrap();
        assert_eq!(made[0]["spec"]["source"]["helm"]["values"], "mode: \"Off\"");
    }
}
