//! Writes a kustomization anew, so that kustomize can be trusted with it.
//!
//! kustomize follows any path or URL that a kustomization names, and has no switch against that. So it never sees the
//! checkout. Each field is known here, what it names is read here, and the copy names only files of our own making.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use serde_json::{Value, json};

use super::fields::{Fields, documents, items, only, text_at};
use super::files::Checkout;
use super::layer::{KUSTOMIZATIONS, Layer, kustomization_in};
use crate::model::{OWN_GROUP, clipped};
use crate::source::files::error::Loaded;
use crate::source::files::part::Note;
use crate::source::files::programs::digest;

const MAX_DEPTH: usize = 50;
/// The fields that name no file, and so are copied as they are.
const TRANSFORMING: [&str; 10] = [
    "commonAnnotations",
    "commonLabels",
    "imageTags",
    "images",
    "labels",
    "namePrefix",
    "nameSuffix",
    "namespace",
    "replicas",
    "vars",
];
/// The fields that change nothing that a rule reads.
const IGNORED: [&str; 7] =
    ["apiVersion", "buildMetadata", "helmGlobals", "kind", "metadata", "sortOptions", "validators"];
/// The built-in transformers that read no file, each without the ending `Transformer`.
const SELF_CONTAINED: [&str; 8] =
    ["Annotations", "ImageTag", "Label", "Namespace", "Prefix", "PrefixSuffix", "ReplicaCount", "Suffix"];

/// The error says why the kustomization cannot be rendered.
type Staged<T> = Result<T, String>;

/// The layer of the kustomization in a folder. `above` are the folders that lead to it.
pub fn in_folder(checkout: &Checkout<'_>, folder: &Path, above: &[&Path]) -> Loaded<Arc<Layer>> {
    let faulty =
        |fault: String, inputs| Layer { folder: folder.into(), fault: Some(fault), inputs, ..Layer::default() };
    let (shown, known) = (checkout.tree.shown(folder), checkout.layers.lock().get(folder).cloned());
    let layer = match (known, kustomization_in(folder)) {
        (Some(known), _) => return Ok(known),
        _ if above.contains(&folder) => faulty(format!("{shown} includes itself"), Vec::new()),
        _ if above.len() > MAX_DEPTH => faulty(format!("{shown} is over {MAX_DEPTH} bases deep"), Vec::new()),
        (_, None) => faulty(format!("{shown} has no kustomization"), vec![folder.join(KUSTOMIZATIONS[0])]),
        (_, Some(file)) => match checkout.tree.text(&file).and_then(|text| documents(&text)) {
            Ok(all) => {
                let fields = all.first().and_then(Value::as_object).cloned().unwrap_or_default();
                of(checkout, &fields, (folder, file), &[above, &[folder]].concat())?
            }
            Err(cause) => faulty(format!("{}: {cause}", checkout.tree.shown(&file)), vec![file]),
        },
    };
    let layer = Arc::new(layer);
    checkout.layers.lock().insert(folder.into(), Arc::clone(&layer));
    Ok(layer)
}

/// The layer of a kustomization that is written in `file`, and whose paths start from `folder`.
pub fn of(
    checkout: &Checkout<'_>,
    fields: &Fields,
    (folder, file): (&Path, PathBuf),
    above: &[&Path],
) -> Loaded<Layer> {
    let is_component = fields.get("kind").is_some_and(|kind| kind == "Component");
    let layer = Layer { folder: folder.into(), inputs: vec![file], is_component, ..Layer::default() };
    let mut copy = Rewriter { checkout, layer };
    for field in ["resources", "bases", "components"] {
        for reference in items(fields.get(field)).filter_map(Value::as_str) {
            copy.resource(reference, field == "components", above)?;
        }
    }
    // Patches need to know whether anything is left out.
    let (first, rest): (Vec<_>, Vec<_>) =
        fields.iter().partition(|(name, _)| name.starts_with("helmChart") || *name == "generators");
    for (name, value) in first.into_iter().chain(rest).filter(|(_, value)| !value.is_null()) {
        if let Err(cause) = copy.field(name, value) {
            copy.layer.fault.get_or_insert(format!("in {}, {cause}", checkout.tree.shown(folder)));
        }
    }
    let mut layer = copy.layer;
    let names = layer.resources.iter().map(|(path, _)| checkout.tree.name(path));
    let own = json!([layer.fields, layer.files, layer.stand_ins, is_component, Vec::from_iter(names)]).to_string();
    let objects = layer.resources.iter().flat_map(|(_, plain)| &plain.manifests.objects).map(|it| it.json.as_bytes());
    let below = layer.bases.iter().chain(&layer.components).map(|it| it.id.as_bytes());
    layer.id = digest([own.as_bytes()].into_iter().chain(objects).chain(below));
    Ok(layer)
}

struct Rewriter<'a> {
    checkout: &'a Checkout<'a>,
    layer: Layer,
}

impl Rewriter<'_> {
    fn resource(&mut self, reference: &str, is_component: bool, above: &[&Path]) -> Loaded<()> {
        let tree = &self.checkout.tree;
        match tree.resolve(&self.layer.folder, reference) {
            Ok(path) if tree.excludes(&path) => self.layer.is_partial = true,
            Ok(path) if path.is_dir() => {
                let below = in_folder(self.checkout, &path, above)?;
                self.layer.is_partial |= below.is_partial;
                self.layer.fault = self.layer.fault.take().or(below.fault.clone());
                self.layer.transforms |= is_component;
                if is_component { &mut self.layer.components } else { &mut self.layer.bases }.push(below);
            }
            Ok(path) => {
                let plain = self.checkout.plain(&path, true)?;
                self.layer.is_partial |= plain.note.is_some();
                self.layer.resources.push((path, plain));
            }
            // A component may patch anything.
            Err(cause) if is_component => self.layer.fault = Some(cause),
            Err(cause) => {
                let mut files = Vec::from_iter(self.layer.inputs.iter().map(|it| tree.shown(it)));
                let text = format!("{} is rendered without a resource: {cause}", tree.shown(&self.layer.folder));
                files.extend(cause.ends_with("exist").then(|| tree.shown(&self.layer.folder.join(reference))));
                self.layer.notes.push(Note { text, files });
                let name = reference.rsplit('@').next().unwrap_or(reference);
                self.leave_out("resource", name, None);
            }
        }
        Ok(())
    }

    fn leave_out(&mut self, kind: &str, name: &str, namespace: Option<&str>) {
        self.layer.is_partial = true;
        let is_inert =
            kind != "HelmChart" && ["secret", "sops", "crd"].iter().any(|it| name.to_lowercase().contains(it));
        // kustomize refuses two objects of one name, and two bases may each lack a `generated.yaml`.
        let place = if kind == "HelmChart" {
            String::new()
        } else {
            format!(" of {}", self.checkout.tree.name(&self.layer.folder))
        };
        let metadata = json!({"name": format!("{}{place}", clipped(name)), "namespace": namespace.unwrap_or_default()});
        let stand_in = json!({"apiVersion": format!("{OWN_GROUP}/v1"), "kind": kind, "metadata": metadata});
        if !is_inert && !self.layer.stand_ins.contains(&stand_in) {
            self.layer.stand_ins.push(stand_in);
        }
    }

    fn field(&mut self, name: &str, value: &Value) -> Staged<()> {
        let entries = || items(Some(value));
        let copy: Value = match name {
            "resources" | "bases" | "components" => return Ok(()),
            _ if IGNORED.contains(&name) => return Ok(()),
            _ if TRANSFORMING.contains(&name) || name == "generatorOptions" => value.clone(),
            "patches" | "patchesJson6902" | "patchesStrategicMerge" => {
                let mut patches = Vec::new();
                entries().try_for_each(|entry| self.patches(entry).map(|more| patches.extend(more)))?;
                // Only the first takes a target, and kustomize applies the last right before it.
                let field = if name == "patchesJson6902" { name } else { "patches" };
                patches.extend(items(self.layer.fields.get(field)).cloned());
                self.layer.transforms = true;
                self.layer.fields.insert(field.into(), patches.into());
                return Ok(());
            }
            "replacements" => {
                let mut inline = Vec::new();
                for entry in entries() {
                    let in_file = text_at(entry, "/path").map(|path| documents(&self.read(path)?)).transpose()?;
                    let written = in_file.unwrap_or_else(|| vec![entry.clone()]).into_iter();
                    let written = written.flat_map(|it| it.as_array().cloned().unwrap_or_else(|| vec![it]));
                    inline.extend(written.map(|it| Value::from(only(&it, &["source", "sourceValue", "targets"]))));
                }
                inline.into()
            }
            "configurations" | "crds" => {
                entries().filter_map(Value::as_str).map(|path| self.copy_file(path)).collect::<Staged<_>>()?
            }
            "openapi" => match text_at(value, "/path") {
                Some(path) => json!({"path": self.copy_file(path)?}),
                None => only(value, &["version"]).into(),
            },
            "configMapGenerator" | "secretGenerator" => {
                let is_own = |it: &&Value| text_at(it, "/behavior").is_none_or(|behavior| behavior == "create");
                let kept = Vec::from_iter(entries().filter(|it| !self.layer.is_partial || is_own(it)));
                kept.into_iter().map(|entry| self.generator(entry, name == "secretGenerator")).collect()
            }
            "helmCharts" | "helmChartInflationGenerator" => {
                entries().for_each(|chart| self.chart(chart));
                return Ok(());
            }
            "generators" => {
                for config in self.configs(value)? {
                    match text_at(&config, "/kind").unwrap_or_default() {
                        "HelmChartInflationGenerator" => self.chart(&config),
                        "ConfigMapGenerator" => self.layer.is_partial = true,
                        kind => self.leave_out("plugin", kind, None),
                    }
                }
                return Ok(());
            }
            "transformers" => self.configs(value)?.iter().map(|it| self.transformer(it)).collect::<Staged<_>>()?,
            _ => return Err(format!("the field {:?} is unknown", clipped(name))),
        };
        self.layer.transforms |= !name.to_lowercase().contains("generator");
        self.layer.fields.insert(name.into(), copy);
        Ok(())
    }

    fn read(&mut self, reference: &str) -> Staged<String> {
        let found = self.checkout.tree.resolve(&self.layer.folder, reference);
        let is_deleted = found.as_ref().is_err_and(|cause| cause.ends_with("exist"));
        self.layer.inputs.extend(found.clone().ok().or_else(|| is_deleted.then(|| self.layer.folder.join(reference))));
        self.checkout.tree.text(&found?)
    }

    fn add_file(&mut self, text: String) -> String {
        let name = format!("{}.yaml", self.layer.files.len());
        self.layer.files.push((name.clone(), text));
        name
    }

    fn copy_file(&mut self, reference: &str) -> Staged<String> {
        self.read(reference).map(|text| self.add_file(text))
    }

    /// The documents of an entry that is either YAML or the path of some.
    fn inline_or_file(&mut self, entry: &str) -> Staged<Vec<Value>> {
        documents(&if entry.contains('\n') || entry.contains(": ") { entry.to_owned() } else { self.read(entry)? })
    }

    fn configs(&mut self, list: &Value) -> Staged<Vec<Value>> {
        let each = items(Some(list)).filter_map(Value::as_str).map(|entry| self.inline_or_file(entry));
        Ok(each.collect::<Staged<Vec<_>>>()?.concat())
    }

    /// A patch without a target fails if its object is left out, and one with a target does not.
    fn patches(&mut self, entry: &Value) -> Staged<Vec<Value>> {
        let written = match (entry.as_str(), text_at(entry, "/path")) {
            (Some(either), _) => self.inline_or_file(either)?,
            (_, Some(path)) => documents(&self.read(path)?)?,
            _ => documents(text_at(entry, "/patch").unwrap_or_default())?,
        };
        let inline = |patch: Value| {
            let mut copy = only(entry, &["target", "options"]);
            if let Some(name) = text_at(&patch, "/metadata/name").filter(|_| self.layer.is_partial) {
                copy.entry("target").or_insert(json!({"kind": patch.get("kind"), "name": regex::escape(name)}));
            }
            copy.insert("patch".into(), patch.to_string().into());
            Value::from(copy)
        };
        Ok(written.into_iter().map(inline).collect())
    }

    /// A ConfigMap keeps what may be a release's values or a variable. A Secret keeps nothing.
    fn generator(&mut self, entry: &Value, is_secret: bool) -> Value {
        let mut copy = only(entry, &["name", "namespace", "behavior", "options"]);
        if is_secret {
            return copy.into();
        }
        let named = |list: &str| items(entry.get(list)).filter_map(Value::as_str);
        let mut literals = Vec::from_iter(named("literals").map(str::to_owned));
        for text in named("envs").filter_map(|path| self.read(path).ok()).collect::<Vec<_>>() {
            let lines = text.lines().map(str::trim).filter(|line| !line.starts_with('#') && line.contains('='));
            literals.extend(lines.map(str::to_owned));
        }
        for file in named("files") {
            let (key, path) = file.split_once('=').unwrap_or((file.rsplit('/').next().unwrap_or(file), file));
            let text = [".yaml", ".yml"].iter().any(|end| path.ends_with(end)).then(|| self.read(path).ok());
            literals.push(format!("{key}={}", text.flatten().unwrap_or_default()));
        }
        copy.insert("literals".into(), literals.into());
        copy.into()
    }

    fn chart(&mut self, chart: &Value) {
        let first = |pointers: &[&str]| pointers.iter().find_map(|pointer| text_at(chart, pointer));
        let name = first(&["/valuesInline/fullnameOverride", "/releaseName", "/name", "/chartName"]);
        self.leave_out("HelmChart", name.unwrap_or("chart"), first(&["/namespace", "/releaseNamespace"]));
    }

    fn transformer(&mut self, config: &Value) -> Staged<String> {
        let kind = text_at(config, "/kind").unwrap_or_default();
        let stem = kind.strip_suffix("Transformer").filter(|_| text_at(config, "/apiVersion") == Some("builtin"));
        let bodies = match stem {
            Some(stem) if SELF_CONTAINED.contains(&stem) => vec![config.clone()],
            Some("Patch") => self.patches(config)?,
            _ => return Err(format!("the transformer {:?} is a plugin or reads files, and is not run", clipped(kind))),
        };
        let copies = bodies.iter().filter_map(Value::as_object).enumerate().map(|(place, body)| {
            let mut copy = body.clone();
            copy.retain(|name, _| !["apiversion", "kind", "metadata"].contains(&name.to_lowercase().as_str()));
            // An annotation could make it a function. A NamespaceTransformer has its namespace here.
            let name = format!("t{}-{place}", self.layer.files.len());
            let metadata = json!({"name": name, "namespace": text_at(config, "/metadata/namespace").unwrap_or("")});
            copy.extend(only(config, &["apiVersion", "kind"]).into_iter().chain([("metadata".into(), metadata)]));
            format!("---\n{}\n", Value::from(copy))
        });
        let text = copies.collect();
        Ok(self.add_file(text))
    }
}
