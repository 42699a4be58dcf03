//! Finds what in a folder could be rendered: each kustomization that no other includes, each chart, each loose file.
//!
//! Loose files are those that end in `.yaml`, `.yml` or `.json`. A file that the kustomization beside it does not
//! list, and a template of no chart, are skipped with a warning. A chart that nothing installs is rendered under
//! its own name in the namespace of `-n`. If it can make a VPA, it is also rendered with each `values*` file, and
//! with each file in `ci/` that mentions VPA.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use itertools::Itertools;
use rayon::prelude::*;

use super::deployer::{Job, Source, deploys};
use super::fields::text_at;
use super::files::Checkout;
use super::helm::{self, CHART, Release, Values};
use super::layer::{Layer, is_kustomization};
use super::tree::is_manifest;
use super::{hints, rewriting};
use crate::model::Kind;
use crate::source::files::error::Loaded;
use crate::source::files::manifest::Manifest;
use crate::source::files::part::{Files, Lead, Note};

/// A whole VPA, HPA or workload has one of these fields.
const ESSENTIAL: [&str; 5] = [
    "/spec/targetRef",
    "/spec/scaleTargetRef",
    "/spec/selector",
    "/spec/schedule",
    "/spec/template/spec/restartPolicy",
];

pub struct Root {
    /// The kustomization, the `Chart.yaml` or the first file. Whatever renders that has the root in it.
    pub mark: PathBuf,
    /// The folder, or the file that tells the root from others there.
    pub place: PathBuf,
    pub job: Job,
}

/// What the text of a file shows before it is parsed.
#[derive(Default)]
pub struct Glance {
    pub has_vpa: bool,
    may_deploy: bool,
    pub leads: Vec<Lead>,
}

pub struct Survey<'a> {
    checkout: &'a Checkout<'a>,
    pub files: BTreeMap<PathBuf, Glance>,
    layers: HashMap<PathBuf, Arc<Layer>>,
    charts: HashSet<PathBuf>,
}

impl<'a> Survey<'a> {
    pub fn of(checkout: &'a Checkout<'a>) -> Loaded<Self> {
        let tree = &checkout.tree;
        let mut paths = tree.files_in(&tree.folder)?;
        paths.retain(|it| is_manifest(it) || is_kustomization(it) || hints::is_foreign(it));
        let folders_with =
            |is_it: fn(&Path) -> bool| paths.iter().filter(move |it| is_it(it)).filter_map(|it| it.parent());
        let charts: HashSet<PathBuf> = folders_with(|it| it.ends_with(CHART)).map(Path::to_owned).collect();
        let is_template = |path: &Path| path.ancestors().any(|it| is_templates_of(it, &charts));
        let folders = folders_with(is_kustomization).filter(|it| !is_template(it)).collect_vec();
        let layers = folders.into_par_iter().map(|it| Ok((it.to_owned(), rewriting::in_folder(checkout, it, &[])?)));
        let layers = layers.collect::<Loaded<_>>()?;
        let glance = |path: &PathBuf| {
            let text = tree.text(path).unwrap_or_default();
            let is_foreign = hints::is_foreign(path) && !is_template(path);
            let glance = Glance {
                has_vpa: hints::seems_to_hold_vpa(path, &text),
                may_deploy: text.contains("toolkit.fluxcd.io/") || text.contains("argoproj.io/v1alpha1"),
                leads: if is_foreign { hints::in_foreign(path, &text) } else { Vec::new() },
            };
            (path.clone(), glance)
        };
        Ok(Self { checkout, files: paths.par_iter().map(glance).collect(), layers, charts })
    }

    fn below(&self, folder: &Path) -> impl Iterator<Item = (&PathBuf, &Glance)> {
        self.files.range(folder.to_owned()..).take_while(move |(path, _)| path.starts_with(folder))
    }

    /// Each loose file is a root of its own.
    pub fn roots(&self, into: &mut Files) -> Loaded<Vec<Root>> {
        let all = self.layers.values().flat_map(|it| it.all()).unique_by(|it| &it.folder).collect_vec();
        let included: HashSet<&PathBuf> = all.iter().flat_map(|it| it.bases.iter().map(|base| &base.folder)).collect();
        let listed = all.iter().flat_map(|it| it.resources.iter().map(|(path, _)| path).chain(&it.inputs));
        let listed: HashSet<&PathBuf> = listed.collect();
        let mut roots = Vec::new();
        for path in self.files.keys() {
            let Some(folder) = path.parent() else { continue };
            let root = |source| Root { mark: path.clone(), place: folder.into(), job: Job::new(source, folder) };
            let beside = self.layers.get(folder);
            if path.ancestors().any(|it| is_templates_of(it, &self.charts)) {
                continue;
            } else if let Some(layer) = beside.filter(|it| it.inputs.first() == Some(path)) {
                let is_root = !layer.is_component && !included.contains(&layer.folder);
                roots.extend(is_root.then(|| root(Source::Kustomization(Arc::clone(layer)))));
            } else if path.ends_with(CHART) {
                roots.extend(
                    self.releases(folder).into_iter().map(|(place, it)| Root { place, ..root(Source::Chart(it)) }),
                );
            } else if is_manifest(path) && !is_kustomization(path) && !listed.contains(path) {
                let is_unlisted = beside.is_some_and(|it| !it.resources.is_empty() || !it.bases.is_empty());
                if is_unlisted || folder.ancestors().any(|it| self.layers.contains_key(it)) && self.is_patch(path)? {
                    into.notes.extend(self.unlisted(path));
                } else {
                    roots.push(Root { place: path.clone(), ..root(Source::Files(vec![path.clone()])) });
                }
            }
        }
        Ok(roots)
    }

    /// Whether a file that no kustomization lists is only a piece of an object.
    fn is_patch(&self, path: &Path) -> Loaded<bool> {
        let is_whole = |it: &Manifest| ESSENTIAL.iter().any(|field| it.value().pointer(field).is_some());
        Ok(self.checkout.plain(path, true)?.manifests.objects.iter().any(|it| is_judged(it) && !is_whole(it)))
    }

    fn unlisted(&self, path: &Path) -> Option<Note> {
        let (plain, name) = (self.checkout.plain(path, true).ok()?, self.checkout.tree.shown(path));
        let files = vec![name.clone(), self.checkout.tree.shown(self.layers.get(path.parent()?)?.inputs.first()?)];
        let note = Note { text: format!("skipped {name}: no kustomization lists it"), files };
        plain.manifests.objects.iter().any(is_judged).then_some(note)
    }

    /// A chart with its own values and, if it can make a VPA, with each other set that it keeps.
    fn releases(&self, chart: &Path) -> Vec<(PathBuf, Release)> {
        let (tree, described) =
            (&self.checkout.tree, helm::description(&self.checkout.tree, chart).unwrap_or_default());
        let is_subchart = chart.parent().filter(|it| it.ends_with("charts")).and_then(Path::parent);
        if text_at(&described, "/type") == Some("library") || is_subchart.is_some_and(|it| self.charts.contains(it)) {
            return Vec::new();
        }
        let name = text_at(&described, "/name").unwrap_or(helm::UNNAMED).to_lowercase().replace('_', "-");
        let own =
            Release { chart: chart.into(), name, namespace: self.checkout.reader.namespace.into(), values: Vec::new() };
        let is_values = |path: &&PathBuf| {
            let name = path.strip_prefix(chart).unwrap_or(path).to_string_lossy();
            let is_for_vpa = || {
                tree.text(path).is_ok_and(|it| ["vpa", "vertical"].iter().any(|word| it.to_lowercase().contains(word)))
            };
            name.ends_with("ml")
                && name != "values.yaml"
                && (name.starts_with("values") || name.starts_with("ci/") && is_for_vpa())
        };
        let has_vpa = self.below(chart).any(|(_, glance)| glance.has_vpa);
        let others = self.below(chart).map(|(path, _)| path).filter(|_| has_vpa).filter(is_values);
        let others =
            others.map(|path| (path.clone(), Release { values: vec![Values::File(path.clone())], ..own.clone() }));
        [(chart.to_owned(), own.clone())].into_iter().chain(others).collect()
    }

    pub fn may_deploy(&self, root: &Root) -> bool {
        match &root.job.source {
            Source::Kustomization(layer) => {
                let resources = layer.all().into_iter().flat_map(|it| &it.resources);
                resources
                    .flat_map(|(_, plain)| &plain.manifests.objects)
                    .any(|it| deploys(&it.kind) && !it.json.contains("HelmRepository") && !it.json.contains("chartRef"))
            }
            Source::Chart(release) => self.below(&release.chart).any(|(_, glance)| glance.may_deploy),
            Source::Files(_) => self.files.get(&root.mark).is_some_and(|it| it.may_deploy),
        }
    }
}

fn is_templates_of(folder: &Path, charts: &HashSet<PathBuf>) -> bool {
    folder.ends_with("templates") && folder.parent().is_some_and(|it| charts.contains(it))
}

fn is_judged(Manifest { kind, .. }: &Manifest) -> bool {
    kind.is_vpa() || *kind == Kind::HPA || Kind::WELL_KNOWN.contains(kind)
}
