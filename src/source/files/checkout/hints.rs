//! What can be guessed of a file that cannot be read as manifests: Terraform, Jsonnet, a template.

use std::path::Path;
use std::sync::LazyLock;

use itertools::Itertools;
use regex::Regex;

use super::tree::is_manifest;
use crate::source::files::part::Lead;

const TERRAFORM: [&str; 3] = ["tf", "hcl", "tofu"];
const TEMPLATES: [&str; 13] =
    ["cue", "dhall", "erb", "gotmpl", "j2", "jinja", "jsonnet", "libsonnet", "pkl", "template", "tftpl", "tmpl", "tpl"];

/// A pattern that does not compile matches nothing, which a test would show.
pub type Pattern = LazyLock<Option<Regex>>;

static VPA: Pattern = LazyLock::new(|| Regex::new(r#"kind["']?\s*[:=]\s*["']?VerticalPodAutoscaler\b"#).ok());
static MAKER: Pattern = LazyLock::new(|| {
    Regex::new(r"(?i)deployment|stateful_?set|daemon_?set|cron_?job|rollout|helm|chart|kubectl_manifest").ok()
});
static ANY_NAME: Pattern =
    LazyLock::new(|| Regex::new(r#"\b(?:name|chart|release_?[nN]ame)["']?\s*[:=]\s*["']?([a-z0-9][a-z0-9.-]*)"#).ok());
/// In YAML, the name of a workload or a release, up to the end of its line or of its flow mapping.
static OWN_NAME: Pattern = LazyLock::new(|| {
    let kind = r#"^kind: *["']?(?:Deployment|StatefulSet|DaemonSet|CronJob|Rollout|HelmRelease|Application)\b"#;
    Regex::new(&format!(r#"(?m){kind}(?s:.*?)\bname: *["']?([a-z0-9.-]*)(\{{\{{)?"#)).ok()
});

fn has_extension(path: &Path, known: &[&str]) -> bool {
    path.extension().is_some_and(|extension| known.iter().any(|it| extension == *it))
}

/// Whether a file is of a type that manifests are made from.
pub fn is_foreign(path: &Path) -> bool {
    has_extension(path, &TERRAFORM) || has_extension(path, &TEMPLATES)
}

/// YAML also names the kind in CRDs, rights and selectors, but none of those has a target.
pub fn seems_to_hold_vpa(path: &Path, text: &str) -> bool {
    VPA.as_ref().is_some_and(|it| it.is_match(text))
        && (!is_manifest(path) || text.contains("targetRef") && !text.contains("CustomResourceDefinition"))
}

pub fn in_foreign(path: &Path, text: &str) -> Vec<Lead> {
    if !MAKER.as_ref().is_some_and(|it| it.is_match(text)) {
        return Vec::new();
    }
    let by = if has_extension(path, &TERRAFORM) { "Terraform's" } else { "template" };
    let names = ANY_NAME.iter().flat_map(|it| it.captures_iter(text)).filter_map(|it| it.get(1));
    let is_exact = !text.contains("helm") && !text.contains("chart");
    names.map(|it| it.as_str()).unique().map(|name| Lead { name: name.into(), by, is_exact }).collect()
}

/// An overlay or a release may put words around the names.
pub fn in_yaml(by: &'static str, text: &str) -> Vec<Lead> {
    let names = OWN_NAME.iter().flat_map(|it| it.captures_iter(text)).filter_map(|it| it.get(1));
    let names = names.map(|it| it.as_str().trim_matches('-')).filter(|it| !it.is_empty());
    names.map(|name| Lead { name: name.into(), by, is_exact: false }).collect()
}

/// Whether a template has a workload whose name begins with an expression.
pub fn has_nameless_workload(text: &str) -> bool {
    let mut names = OWN_NAME.iter().flat_map(|it| it.captures_iter(text));
    names.any(|it| it.get(1).is_none_or(|name| name.is_empty()) && it.get(2).is_some())
}
