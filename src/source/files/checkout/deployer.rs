//! What Flux and Argo CD have in common: an object that names a path, and what is to be rendered there.
//!
//! A path is this repository's if it exists in the checkout, whatever the URL and the revision say. There are two
//! exceptions. A path of a single folder is not, if the URL's last part differs from that of every git remote. The
//! top of the repository is only if the URL matches a remote, or if the source is `flux-system`.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::fields::{Fields, only, text_at};
use super::files::Checkout;
use super::helm::{CHART, Release, Values};
use super::known::Lookup;
use super::layer::{Layer, kustomization_in};
use super::rewriting;
use super::tree::{is_manifest, repository_name};
use crate::model::Kind;
use crate::source::files::error::Loaded;
use crate::source::files::part::Environment;

pub enum Source {
    Kustomization(Arc<Layer>),
    Chart(Release),
    Files(Vec<PathBuf>),
}

/// One thing to render.
pub struct Job {
    pub source: Source,
    pub folder: PathBuf,
    /// The namespace for the objects that name none.
    pub namespace: Option<String>,
    pub post_build: Option<Value>,
    pub environment: Environment,
}

impl Job {
    pub fn new(source: Source, folder: &Path) -> Self {
        Self { source, folder: folder.into(), namespace: None, post_build: None, environment: Environment::new() }
    }
}

#[derive(Default)]
pub struct Followed {
    pub jobs: Vec<Job>,
    /// Whether the jobs are all that the deploying object makes. Otherwise that object stays, as an installer.
    pub is_whole: bool,
}

/// An object that deploys, with the file in which it is written.
pub struct Deployer<'a> {
    pub checkout: &'a Checkout<'a>,
    pub object: &'a Value,
    pub file: &'a Path,
    pub lookup: &'a Lookup<'a>,
}

pub fn deploys(kind: &Kind) -> bool {
    matches!(
        (&*kind.group, &*kind.name),
        ("kustomize.toolkit.fluxcd.io", "Kustomization")
            | ("helm.toolkit.fluxcd.io", "HelmRelease")
            | ("argoproj.io", "Application" | "ApplicationSet")
    )
}

impl Deployer<'_> {
    pub fn text(&self, pointer: &str) -> Option<&str> {
        text_at(self.object, pointer)
    }

    /// A long path that exists here is this repository's, whatever a mirror or a rename has done to the URL. Any
    /// repository may have a `deploy`, and each has a top.
    pub fn folder(&self, url: Option<&str>, path: &str, is_own: bool) -> Option<PathBuf> {
        let (tree, name) = (&self.checkout.tree, url.map(repository_name));
        let is_own = is_own || name.as_ref().is_some_and(|name| tree.remotes.contains(name));
        let is_likely = match path.split('/').filter(|it| !["", "."].contains(it)).count() {
            0 => is_own,
            1 => is_own || name.is_none() || tree.remotes.is_empty(),
            _ => true,
        };
        tree.repository_folder(path).filter(|_| is_likely)
    }

    /// The kustomization of a folder, or else the one that Flux would make for it, under the fields of `overrides`.
    pub fn kustomization(&self, folder: &Path, mut overrides: Fields) -> Loaded<Source> {
        let has_own = kustomization_in(folder).is_some();
        if has_own && overrides.is_empty() {
            return Ok(Source::Kustomization(rewriting::in_folder(self.checkout, folder, &[])?));
        }
        let mut resources = Vec::new();
        for file in if has_own { Vec::new() } else { self.checkout.tree.files_in(folder)? } {
            let above = file.ancestors().skip(1).take_while(|it| *it != folder);
            let resource = above.filter(|it| kustomization_in(it).is_some()).last();
            let resource = resource.or(Some(file.as_path()).filter(|it| is_manifest(it) && !it.ends_with(CHART)));
            resources.extend(resource.and_then(|it| it.strip_prefix(folder).ok()).map(|it| it.display().to_string()));
        }
        resources.dedup();
        overrides.insert("resources".into(), if has_own { json!(["."]) } else { resources.into() });
        Ok(Source::Kustomization(Arc::new(rewriting::of(self.checkout, &overrides, (folder, self.file.into()), &[])?)))
    }
}

pub fn unseen(values: &str) -> Values {
    Values::Unknown(format!("its values in {} are not in the checkout", values.rsplit('@').next().unwrap_or(values)))
}

/// The options that both Flux and Argo CD pass on to kustomize under its own names.
pub fn kustomize_fields(options: &Value) -> Fields {
    only(options, &["commonAnnotations", "components", "namePrefix", "nameSuffix", "namespace", "patches"])
}
