//! Renders a [`Layer`].

use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;
use serde_json::{Value, json};

use super::fields::text_at;
use super::files::Checkout;
use super::hints;
use super::layer::Layer;
use super::rendered::Rendered;
use crate::model::{Kind, OWN_GROUP};
use crate::source::files::error::Loaded;
use crate::source::files::manifest::Manifest;
use crate::source::files::manifests::{Manifests, Origin};
use crate::source::files::part::{Lead, Note};
use crate::source::files::programs::{Programs, Stage};

/// The annotation by which an object is known again in the output.
const SOURCE: &str = "vpa-index/source";

pub fn render(checkout: &Checkout<'_>, layer: &Layer) -> Loaded<Rendered> {
    let (layers, tree, mut rendered) = (layer.all(), &checkout.tree, Rendered::default());
    let name = tree.shown(&layer.folder);
    for layer in &layers {
        rendered.inputs.extend(layer.inputs.iter().cloned());
        rendered.notes.extend(layer.notes.iter().cloned());
        layer.resources.iter().for_each(|(path, plain)| rendered.add(path, plain));
    }
    // Starting kustomize takes longer than all else here, and most kustomizations have no need of it.
    let is_read = rendered.manifests.objects.iter().any(|it| checkout.matters(it));
    let has_stand_ins = layers.iter().any(|it| !it.stand_ins.is_empty());
    let needs_kustomize = (is_read || has_stand_ins) && layers.iter().any(|it| it.transforms);
    let built = match (layer.fault.clone(), &checkout.reader.programs) {
        (Some(fault), Some(_)) => Err(fault),
        (None, Some(programs)) if needs_kustomize => build(checkout, programs, &layers),
        _ => {
            for layer in &layers {
                let list = Value::from(layer.stand_ins.clone()).to_string();
                rendered.manifests.read(Origin::stream(&name), &list)?;
            }
            if needs_kustomize {
                let text = format!("{name} is read as it is written, and not as `kustomize build {name}` prints it");
                rendered.notes.push(Note { text, files: rendered.inputs.iter().map(|it| tree.shown(it)).collect() });
                let moves = |it: &&Layer| it.fields.keys().any(|field| field.starts_with("name"));
                if layers.iter().any(moves) {
                    rendered.leads.extend(leads(&rendered.manifests));
                }
            }
            return Ok(rendered);
        }
    };
    Ok(match built {
        Ok(manifests) => Rendered { manifests, ..rendered },
        Err(cause) => {
            rendered.leads.extend(leads(&rendered.manifests));
            let charts = layers.iter().flat_map(|it| &it.stand_ins).filter_map(|it| text_at(it, "/metadata/name"));
            rendered.leads.extend(charts.map(|name| Lead { name: name.into(), by: "chart", is_exact: false }));
            let patches = rendered.inputs.iter().filter_map(|path| tree.text(path).ok()).collect_vec();
            rendered.leads.extend(patches.iter().flat_map(|text| hints::in_yaml("unrendered", text)));
            rendered.failed(tree, format!("{name} is not rendered: {cause}"))
        }
    })
}

fn leads(manifests: &Manifests) -> Vec<Lead> {
    let may_make = |it: &&Manifest| {
        Kind::WELL_KNOWN.contains(&it.kind) || it.kind.group.contains('.') && !it.kind.group.ends_with("k8s.io")
    };
    let names = manifests.objects.iter().filter(may_make).filter_map(|it| it.key(""));
    names.map(|key| Lead { name: key.name.into(), by: "unrendered", is_exact: false }).collect()
}

fn build(checkout: &Checkout<'_>, programs: &Programs<'_>, layers: &[&Layer]) -> Result<Manifests, String> {
    let (mut stage, mut sources) = (Stage::new(), HashMap::new());
    for layer in layers.iter().unique_by(|it| &it.id) {
        let objects = layer.resources.iter().flat_map(|(_, plain)| &plain.manifests.objects).enumerate();
        let objects = objects.map(|(place, manifest)| {
            let source = format!("{}/{place}", layer.id);
            let object = marked(manifest, &source);
            sources.insert(source, manifest);
            object
        });
        let objects: String = objects.chain(layer.stand_ins.clone()).map(|it| format!("---\n{it}\n")).collect();
        let files = [("kustomization.yaml".into(), kustomization(layer).to_string()), ("objects.yaml".into(), objects)];
        let files = files.into_iter().chain(layer.files.iter().cloned());
        stage.extend(files.map(|(name, text): (String, String)| ([&layer.id, &name].iter().collect(), text.into())));
    }
    let Some(top) = layers.first() else { return Ok(Manifests::default()) };
    let name = checkout.tree.shown(&top.folder);
    let commands = [["kustomize", "build"], ["kubectl", "kustomize"]];
    let commands = commands.map(|[program, verb]| vec![program.into(), verb.into(), top.id.clone()]);
    let named =
        |cause: String| layers.iter().fold(cause, |text, it| text.replace(&it.id, &checkout.tree.shown(&it.folder)));
    let printed = programs.run(&name, &commands, &stage).map_err(named)?;

    let mut manifests = Manifests::default();
    let origin = format!("what kustomize makes of {name}");
    manifests.read(Origin { is_kustomized: true, ..Origin::stream(&origin) }, &printed).map_err(|it| it.to_string())?;
    for manifest in &mut manifests.objects {
        let mut object = manifest.value();
        let source = unmark(&mut object).and_then(|source| sources.get(source.as_str()?));
        *manifest = source.map_or(&*manifest, |it| it).replaced_by(manifest.kind.clone(), &object);
    }
    Ok(manifests)
}

fn kustomization(layer: &Layer) -> Value {
    let paths = |layers: &[Arc<Layer>]| layers.iter().map(|it| format!("../{}", it.id)).collect_vec();
    let (kind, version) = if layer.is_component { ("Component", "v1alpha1") } else { ("Kustomization", "v1beta1") };
    let mut fields = layer.fields.clone();
    fields.extend([
        ("apiVersion".into(), format!("kustomize.config.k8s.io/{version}").into()),
        ("kind".into(), kind.into()),
        ("resources".into(), [paths(&layer.bases), vec!["objects.yaml".into()]].concat().into()),
        ("components".into(), paths(&layer.components).into()),
    ]);
    fields.into()
}

fn marked(manifest: &Manifest, source: &str) -> Value {
    let mut object = manifest.value();
    let Some(fields) = object.as_object_mut() else { return object };
    if manifest.kind.group == OWN_GROUP {
        fields.extend([
            ("apiVersion".into(), format!("{OWN_GROUP}/v1").into()),
            ("kind".into(), json!(manifest.kind.name)),
        ]);
    }
    // No secret is to reach a temporary folder. The keys stay, since a patch may name one.
    for name in ["data", "stringData"].into_iter().filter(|_| manifest.kind.name == "Secret") {
        let data = fields.get_mut(name).and_then(Value::as_object_mut);
        data.into_iter().flat_map(|it| it.values_mut()).for_each(|value| *value = "".into());
    }
    if let Some(metadata) = fields.get_mut("metadata").and_then(Value::as_object_mut) {
        let mut annotations = metadata.get("annotations").and_then(Value::as_object).cloned().unwrap_or_default();
        annotations.insert(SOURCE.into(), source.into());
        metadata.insert("annotations".into(), annotations.into());
    }
    object
}

fn unmark(object: &mut Value) -> Option<Value> {
    let metadata = object.get_mut("metadata")?.as_object_mut()?;
    let annotations = metadata.get_mut("annotations")?.as_object_mut()?;
    let source = annotations.remove(SOURCE);
    if annotations.is_empty() {
        metadata.remove("annotations");
    }
    source
}
