//! Renders a local chart. Helm gets a copy, without links that leave the checkout and without remote dependencies.

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};

use itertools::Itertools;
use serde_json::Value;

use super::fields::{documents, items, text_at};
use super::files::Checkout;
use super::hints;
use super::rendered::Rendered;
use super::tree::{Tree, is_manifest};
use crate::model::clipped;
use crate::source::files::manifest::Location;
use crate::source::files::manifests::{Manifests, Origin};
use crate::source::files::part::{Lead, Note};
use crate::source::files::programs::Stage;
use crate::source::files::text::decode;

pub const CHART: &str = "Chart.yaml";
pub const UNNAMED: &str = "release";
const MAX_CHART_BYTES: usize = 64 << 20;
const MAX_DEPTH: usize = 10;
/// Charts ask whether the cluster serves these before they make a VPA, or its rival.
const API_VERSIONS: &str = "autoscaling.k8s.io/v1,autoscaling.k8s.io/v1/VerticalPodAutoscaler,keda.sh/v1alpha1";

#[derive(Clone, Default)]
pub struct Release {
    pub chart: PathBuf,
    pub name: String,
    pub namespace: String,
    /// Later values override earlier ones.
    pub values: Vec<Values>,
}

#[derive(Clone)]
pub enum Values {
    File(PathBuf),
    Text(String),
    /// An assignment as `--set` or `--set-string` takes it.
    Parameter {
        assignment: String,
        is_string: bool,
    },
    /// Why the release cannot be rendered as it would be deployed.
    Unknown(String),
}

pub fn description(tree: &Tree<'_>, chart: &Path) -> Result<Value, String> {
    let described = documents(&tree.text(&chart.join(CHART))?).map_err(|cause| format!("{CHART}: {cause}"))?;
    Ok(described.into_iter().next().unwrap_or_default())
}

#[derive(Default)]
struct ChartCopy {
    files: BTreeMap<PathBuf, Vec<u8>>,
    /// Where each of those files came from.
    sources: HashMap<PathBuf, PathBuf>,
    /// Helm names a dependency's templates by its alias. Each is here with the folder that it stands for.
    aliases: Vec<(PathBuf, PathBuf)>,
    bytes: usize,
    /// The dependencies that are not in the checkout.
    missing: Vec<String>,
}

impl ChartCopy {
    fn add_chart(&mut self, tree: &Tree<'_>, chart: &Path, to: &Path, depth: usize) -> Result<(), String> {
        if depth > MAX_DEPTH {
            return Err(format!("its dependencies are over {MAX_DEPTH} deep"));
        }
        self.add_folder(tree, chart, to, depth)?;
        for listing in [CHART, "requirements.yaml"] {
            let Some(bytes) = self.files.get(&to.join(listing)) else { continue };
            let mut described = documents(&decode(bytes))?.into_iter().next().unwrap_or_default();
            let Some(dependencies) = described.get_mut("dependencies") else { continue };
            let mut kept = Vec::new();
            for dependency in items(Some(dependencies)) {
                let name = text_at(dependency, "/name").filter(|it| !it.contains(['/', '.'])).unwrap_or("unnamed");
                let (place, archive) = (to.join("charts").join(name), format!("{name}-"));
                let is_archive = |it: &PathBuf| {
                    it.parent() == place.parent()
                        && it.file_name().is_some_and(|it| it.to_string_lossy().starts_with(&archive))
                };
                let local = text_at(dependency, "/repository").and_then(|it| it.strip_prefix("file://"));
                match local.or(Some(&format!("charts/{name}"))).and_then(|path| tree.resolve(chart, path).ok()) {
                    Some(folder) if folder.is_dir() => {
                        self.files.retain(|path, _| !is_archive(path));
                        self.add_chart(tree, &folder, &place, depth + 1)?;
                    }
                    _ if self.files.keys().any(is_archive) => {}
                    _ => {
                        self.missing.push(clipped(text_at(dependency, "/alias").unwrap_or(name)).to_owned());
                        continue;
                    }
                }
                self.aliases
                    .extend(text_at(dependency, "/alias").map(|alias| (place.with_file_name(alias), place.clone())));
                kept.push(dependency.clone());
            }
            *dependencies = kept.into();
            self.files.insert(to.join(listing), described.to_string().into());
        }
        Ok(())
    }

    fn add_folder(&mut self, tree: &Tree<'_>, folder: &Path, to: &Path, depth: usize) -> Result<(), String> {
        let entries = std::fs::read_dir(folder).map_err(|cause| format!("{}: {cause}", tree.shown(folder)))?;
        for name in entries.filter_map(|entry| entry.ok()?.file_name().into_string().ok()) {
            // A schema may refer to a URL, which Helm would fetch.
            if name.starts_with('.') && name != ".helmignore" || name == "values.schema.json" {
                continue;
            }
            let path = tree.resolve(folder, &name)?;
            self.bytes += 4096;
            if self.bytes > MAX_CHART_BYTES || depth > 4 * MAX_DEPTH {
                return Err(format!("it is over {} MiB, or has a link in a circle", MAX_CHART_BYTES >> 20));
            } else if path.is_dir() {
                self.add_folder(tree, &path, &to.join(name), depth + 1)?;
            } else if !tree.excludes(&path) {
                let bytes = tree.bytes(&path)?;
                self.bytes += bytes.len();
                self.files.insert(to.join(&name), bytes);
                self.sources.insert(to.join(name), path);
            }
        }
        Ok(())
    }
}

pub fn render(checkout: &Checkout<'_>, release: &Release) -> Rendered {
    let (tree, mut copy, mut rendered) = (&checkout.tree, ChartCopy::default(), Rendered::default());
    let (name, copied) = (tree.shown(&release.chart), copy.add_chart(tree, &release.chart, "chart".as_ref(), 0));
    let files =
        release.values.iter().rev().filter_map(|it| if let Values::File(path) = it { Some(path) } else { None });
    let is_shared = |path: &&PathBuf| {
        path.ends_with("values.yaml") || path.ends_with(CHART) || path.extension().is_some_and(|it| it == "tpl")
    };
    rendered.inputs.extend(files.chain(copy.sources.values().filter(is_shared).sorted()).cloned());
    let is_rendered = |staged: &Path| staged.iter().nth(1).is_some_and(|it| it == "templates" || it == "charts");
    let sources = copy.sources.iter().filter(|(staged, _)| is_rendered(staged)).map(|(_, path)| path.clone());
    rendered.sources.extend(sources.chain([release.chart.join(CHART)]));
    match copied.and_then(|()| template(checkout, release, &copy)) {
        Ok(manifests) => rendered.manifests = manifests,
        Err(cause) => {
            let texts = copy.files.iter().filter(|(path, _)| is_manifest(path)).map(|(_, bytes)| decode(bytes));
            rendered.leads.extend(texts.flat_map(|text| hints::in_yaml("unrendered", &text)));
            rendered.leads.push(Lead { name: release.name.clone(), by: "chart", is_exact: false });
            return rendered.failed(tree, format!("{name} is not rendered: {cause}"));
        }
    }
    if !copy.missing.is_empty() {
        let missing = copy.missing.iter().unique().join(", ");
        let text =
            format!("{name} is rendered without its remote dependency {missing}; run `helm dependency build` first");
        rendered.notes.push(Note { text, files: vec![tree.shown(&release.chart.join(CHART))] });
        copy.missing
            .iter()
            .unique()
            .for_each(|it| rendered.manifests.add_stand_in(&release.namespace, "HelmChart", it));
    }
    rendered
}

fn template(checkout: &Checkout<'_>, release: &Release, copy: &ChartCopy) -> Result<Manifests, String> {
    let (name, mut manifests) = (checkout.tree.shown(&release.chart), Manifests::default());
    let has_templates =
        |path: &PathBuf| path.iter().any(|it| it == "templates") || path.extension() == Some("tgz".as_ref());
    if !copy.files.keys().any(has_templates) {
        return Ok(manifests);
    }
    let programs = checkout.reader.programs.as_ref().ok_or(format!("pass what `helm template {name}` prints"))?;
    let mut stage: Stage = copy.files.clone().into_iter().collect();
    let mut command = ["helm", "template", "--skip-tests", "--skip-schema-validation"].map(String::from).to_vec();
    command.extend([format!("--api-versions={API_VERSIONS}"), format!("--namespace={}", release.namespace)]);
    for (place, values) in release.values.iter().enumerate() {
        let text = match values {
            Values::File(path) => checkout.tree.text(path)?,
            Values::Text(text) => text.clone(),
            Values::Unknown(cause) => return Err(cause.clone()),
            Values::Parameter { assignment, is_string } => {
                command.push(format!("--set{}={assignment}", if *is_string { "-string" } else { "" }));
                continue;
            }
        };
        command.push(format!("--values={place}.yaml"));
        stage.push((format!("{place}.yaml").into(), text.into()));
    }
    command.extend(["--".into(), release.name.clone(), "./chart".into()]);
    let printed = programs.run(&name, &[command], &stage)?;
    let origin = format!("what Helm makes of {name}");
    manifests.read(Origin::file(&origin), &printed).map_err(|error| error.to_string())?;

    // Each document follows a comment that names its template, below the chart's name.
    let comments =
        (1..).zip(printed.lines()).filter_map(|(number, line)| Some((number, line.strip_prefix("# Source: ")?)));
    let templates: BTreeMap<u64, &str> = comments.collect();
    for manifest in &mut manifests.objects {
        let line = manifest.location.as_ref().map_or(0, |it| it.line);
        let template = templates.range(..=line).next_back().and_then(|(_, path)| path.split_once('/'));
        let staged = template.map(|(_, path)| Path::new("chart").join(path)).unwrap_or_default();
        let unaliased = |path: PathBuf, (alias, folder): &(PathBuf, PathBuf)| {
            path.strip_prefix(alias).map(|rest| folder.join(rest)).unwrap_or(path)
        };
        let staged = copy.aliases.iter().rev().fold(staged, unaliased);
        let text = copy.files.get(&staged).map(|bytes| decode(bytes)).unwrap_or_default();
        let kind = format!("kind: {}", manifest.kind.name);
        let line = (1..).zip(text.lines()).find(|(_, line)| line.trim_end() == kind).map_or(1, |(number, _)| number);
        let file = checkout.tree.shown(copy.sources.get(&staged).unwrap_or(&release.chart.join(CHART)));
        manifest.place = format!("{file}, as Helm renders it");
        manifest.location = Some(Location { file: file.into(), line });
    }
    Ok(manifests)
}
