//! What Argo CD would render for an Application.
//!
//! An Application gives its destination's namespace, and its `helm`, `kustomize` or `directory` options. A plugin
//! is never run, so an Application that has one stays an installer.

use std::path::{Path, PathBuf};

use glob::Pattern;
use serde_json::Value;

use super::deployer::{Deployer, Followed, Job, Source, kustomize_fields, unseen};
use super::fields::{items, text_at};
use super::helm::{self, CHART, Release, Values};
use super::layer::{is_kustomization, kustomization_in};
use super::tree::is_manifest;
use crate::source::files::error::Loaded;
use crate::source::files::part::Environment;

impl Deployer<'_> {
    pub fn application(&self) -> Loaded<Followed> {
        let sources =
            Vec::from_iter(items(self.object.pointer("/spec/sources")).chain(self.object.pointer("/spec/source")));
        let mut followed = Followed { jobs: Vec::new(), is_whole: !sources.is_empty() };
        let namespace = self.text("/spec/destination/namespace");
        for source in sources.iter().filter(|it| it.get("ref").is_none() || it.get("path").is_some()) {
            let path = text_at(source, "/path").filter(|_| source.get("chart").is_none());
            let Some(folder) = path.and_then(|path| self.folder(text_at(source, "/repoURL"), path, false)) else {
                followed.is_whole = false;
                continue;
            };
            // A plugin mostly fills in secrets, but it may also make more.
            followed.is_whole &= source.get("plugin").is_none();
            let rendering = if folder.join(CHART).is_file() {
                Source::Chart(self.argo_release(source.get("helm").unwrap_or(&Value::Null), &folder, namespace))
            } else if kustomization_in(&folder).is_some() {
                self.kustomization(&folder, source.get("kustomize").map(kustomize_fields).unwrap_or_default())?
            } else {
                Source::Files(self.directory(source.get("directory").unwrap_or(&Value::Null), &folder)?)
            };
            let (namespace, environment) = (namespace.map(str::to_owned), self.destination());
            followed.jobs.push(Job { namespace, environment, ..Job::new(rendering, &folder) });
        }
        Ok(followed)
    }

    fn destination(&self) -> Environment {
        let named = ["server", "name"].map(|field| (field, self.text(&format!("/spec/destination/{field}"))));
        let is_own =
            named.iter().any(|(_, it)| it.is_some_and(|it| it == "in-cluster" || it.contains("kubernetes.default")));
        named.into_iter().filter_map(|(field, it)| Some((field.into(), if is_own { "" } else { it? }.into()))).collect()
    }

    fn argo_release(&self, options: &Value, chart: &Path, namespace: Option<&str>) -> Release {
        let (tree, mut values) = (&self.checkout.tree, Vec::new());
        for file in items(options.get("valueFiles")).filter_map(Value::as_str) {
            // `$values/a.yaml` and `/a.yaml` start from the top of a repository.
            let path = match file.split_once('/').filter(|(start, _)| start.is_empty() || start.starts_with('$')) {
                Some((_, rest)) => tree.repository_file(rest),
                None => tree.resolve(chart, file).ok(),
            };
            let is_optional = options.get("ignoreMissingValueFiles") == Some(&true.into());
            values.extend(path.map(Values::File).or_else(|| (!is_optional).then(|| unseen(file))));
        }
        let inline =
            options.get("valuesObject").map(Value::to_string).or(text_at(options, "/values").map(str::to_owned));
        values.extend(inline.map(Values::Text));
        values.extend(items(options.get("parameters")).filter_map(|it| {
            let value = it.get("value").map(|it| it.as_str().map_or_else(|| it.to_string(), str::to_owned))?;
            let value = if value.starts_with('{') { value } else { value.replace(',', "\\,") };
            let is_string = it.get("forceString") == Some(&true.into());
            Some(Values::Parameter { assignment: format!("{}={value}", text_at(it, "/name")?), is_string })
        }));
        let name = text_at(options, "/releaseName").or(self.text("/metadata/name")).unwrap_or(helm::UNNAMED);
        let namespace = namespace.unwrap_or(self.checkout.reader.namespace);
        Release { chart: chart.into(), name: name.into(), namespace: namespace.into(), values }
    }

    fn directory(&self, options: &Value, folder: &Path) -> Loaded<Vec<PathBuf>> {
        let fits = |field: &str, path: &Path| {
            let mut patterns = text_at(options, field)?.trim_matches(['{', '}']).split(',');
            Some(patterns.any(|it| Pattern::new(it.trim()).is_ok_and(|it| it.matches_path(path))))
        };
        let is_taken = |path: &Path| {
            (options.get("recurse") == Some(&true.into()) || path.iter().count() == 1)
                && fits("/include", path) != Some(false)
                && fits("/exclude", path) != Some(true)
        };
        let mut files = self.checkout.tree.files_in(folder)?;
        files.retain(|it| is_manifest(it) && !is_kustomization(it) && it.strip_prefix(folder).is_ok_and(is_taken));
        Ok(files)
    }
}
