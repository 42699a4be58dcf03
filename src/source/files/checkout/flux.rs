//! What Flux would render for a Kustomization or a HelmRelease.
//!
//! A Kustomization gives its `targetNamespace`, patches, components, prefix and suffix, and the `postBuild`
//! variables that are inline or in a ConfigMap of the checkout. A HelmRelease of a local chart gives its name, its
//! namespace, its `valuesFiles`, its `valuesFrom` a ConfigMap of the checkout, and its `values`.

use std::path::{Path, PathBuf};

use serde_json::Value;

use super::deployer::{Deployer, Followed, Job, Source, kustomize_fields, unseen};
use super::fields::{items, text_at};
use super::helm::{CHART, Release, Values};
use crate::source::files::error::Loaded;
use crate::source::files::installers::FLUX_OWN;

impl Deployer<'_> {
    pub fn flux_kustomization(&self) -> Loaded<Followed> {
        let Some(spec) = self.object.get("spec") else { return Ok(Followed::default()) };
        let Some(folder) = self.flux_folder(spec.get("sourceRef"), text_at(spec, "/path").unwrap_or(".")) else {
            return Ok(Followed::default());
        };
        let mut overrides = kustomize_fields(spec);
        overrides.extend(self.text("/spec/targetNamespace").map(|it| ("namespace".into(), it.into())));
        overrides
            .extend(spec.pointer("/commonMetadata/annotations").map(|it| ("commonAnnotations".into(), it.clone())));
        let mut job = Job::new(self.kustomization(&folder, overrides)?, &folder);
        job.post_build = spec.get("postBuild").cloned();
        job.environment.extend(self.text("/spec/kubeConfig/secretRef/name").map(|it| ("server".into(), it.into())));
        Ok(Followed { jobs: vec![job], is_whole: true })
    }

    pub fn flux_release(&self) -> Option<Followed> {
        let (tree, chart) = (&self.checkout.tree, self.object.pointer("/spec/chart/spec")?);
        let folder = self.flux_folder(chart.get("sourceRef"), text_at(chart, "/chart")?)?;
        let (own_name, target) = (self.text("/metadata/name")?, self.text("/spec/targetNamespace"));
        let name = target.map_or(own_name.to_owned(), |target| format!("{target}-{own_name}"));
        let namespace = target.or(self.text("/metadata/namespace")).unwrap_or(self.checkout.reader.namespace);
        let mut release = Release {
            chart: folder.clone(),
            name: self.text("/spec/releaseName").map_or(name, str::to_owned),
            namespace: namespace.into(),
            ..Release::default()
        };
        for file in items(chart.get("valuesFiles")).filter_map(Value::as_str) {
            release.values.push(tree.repository_file(file).map_or_else(|| unseen(file), Values::File));
        }
        let mut is_whole = true;
        for source in items(self.object.pointer("/spec/valuesFrom")) {
            let map = self.lookup.find("ConfigMap", None, text_at(source, "/name")?);
            let map = map.filter(|_| text_at(source, "/kind") == Some("ConfigMap"));
            let key = text_at(source, "/valuesKey").unwrap_or("values.yaml");
            let text = map.as_ref().and_then(|map| map.get("data")?.get(key)?.as_str());
            match (text, text_at(source, "/targetPath")) {
                (Some(text), None) => release.values.push(Values::Text(text.into())),
                (Some(text), Some(path)) => {
                    release.values.push(Values::Parameter { assignment: format!("{path}={text}"), is_string: false });
                }
                // A Secret holds passwords, and hardly ever a workload's name.
                (None, _) if text_at(source, "/kind") == Some("Secret") => is_whole = false,
                (None, _) => release.values.push(unseen(&format!("the ConfigMap {}", text_at(source, "/name")?))),
            }
        }
        release.values.extend(self.object.pointer("/spec/values").map(|it| Values::Text(it.to_string())));
        if items(self.object.pointer("/spec/postRenderers")).next().is_some() {
            release.values.push(Values::Unknown("its release has a post-renderer, which is not run".into()));
        }
        let job = Job { namespace: Some(namespace.into()), ..Job::new(Source::Chart(release), &folder) };
        folder.join(CHART).is_file().then_some(Followed { jobs: vec![job], is_whole })
    }

    fn flux_folder(&self, source: Option<&Value>, path: &str) -> Option<PathBuf> {
        let (kind, name) = (text_at(source?, "/kind")?, text_at(source?, "/name")?);
        let repository =
            self.lookup.find(kind, text_at(source?, "/namespace"), name).filter(|_| kind == "GitRepository");
        // An artifact is often made of one folder of the repository, with paths that start there.
        let is_packed = |top: &Path| self.checkout.tree.resolve(top, path).ok().filter(|it| it.is_dir() && it != top);
        let packed = || self.file.ancestors().skip(1).find_map(is_packed).filter(|_| kind != "GitRepository");
        let url = repository.as_ref().and_then(|it| text_at(it, "/spec/url"));
        self.folder(url, path, name == FLUX_OWN).or_else(packed).filter(|_| kind != "HelmRepository")
    }
}
