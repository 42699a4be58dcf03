//! `checkpoints`.

use anyhow::{Context, ensure};
use clap::Args;
use itertools::Itertools;
use serde_json::{Value, json};

use crate::cli::client::Client;
use crate::cli::flags::{Format, QueryFlags, formats};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::checkpoints::{checkpoints_table, copies_table};
use crate::cli::render::terminal;
use crate::config::parse_namespace;
use crate::model::{Checkpoint, Key, Kind, count};
use crate::query::checkpoints::{CheckpointSummary, ListCheckpoints};
use crate::query::parameters::CheckpointQuery;
use crate::service::Reads;

const HOW_TO_LOAD: &str = "A running recommender overwrites checkpoints, and loads them only at its start. Stop it \
first, and use `kubectl replace --force -f -`: `apply` mixes a copy with a checkpoint that exists.";

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Manifest]))))]
pub struct CheckpointsArgs {
    /// Only those of this VPA, each with its copies
    name: Option<String>,
    /// Only those of this container
    #[arg(long, value_name = "NAME")]
    container: Option<String>,
    /// With -o manifest, address them to this VPA
    #[arg(long = "for", value_name = "[NS/]VPA", requires = "name", value_parser = parse_heir)]
    heir: Option<Heir>,
    #[command(flatten)]
    query: QueryFlags,
}

#[derive(Clone)]
struct Heir {
    namespace: Option<String>,
    name: String,
}

fn parse_heir(text: &str) -> Result<Heir, String> {
    let (namespace, name) = text.split_once('/').map_or((None, text), |(namespace, name)| (Some(namespace), name));
    let is_name = name.len() <= 253 && name.split('.').all(|label| parse_namespace(label).is_ok());
    let name = is_name.then(|| name.to_owned()).ok_or_else(|| format!("{name:?} is not a VPA's name"))?;
    Ok(Heir { namespace: namespace.map(parse_namespace).transpose()?, name })
}

pub async fn run(CheckpointsArgs { name, container, heir, query }: CheckpointsArgs) -> anyhow::Result<Outcome> {
    let wants_manifests = query.output == Format::Manifest;
    ensure!(wants_manifests || heir.is_none(), "--for needs -o manifest");
    let name = name.as_deref().map(|name| {
        query.require_one_namespace()?;
        let named = parse_vpa(name).filter(|(kind, _)| *kind == Kind::VPA);
        named.map(|(_, name)| name.to_owned()).context("`checkpoints` takes the name of one of upstream's VPAs")
    });
    let name = name.transpose()?;
    let client = Client::open(query.reading(Reads::Checkpoints)).await?;
    let query = CheckpointQuery { name, container, manifests: wants_manifests.then_some(true) };
    let question = ListCheckpoints { namespace: client.within(), query };
    let mut answer = client.all(&question).await?;
    if wants_manifests {
        let items = std::mem::take(&mut answer.verbatim().items);
        ensure!(!items.is_empty(), "{}", why_none(&client, question).await?);
        let manifests = items.into_iter().map(|item| terminal::yaml(&addressed(item, heir.as_ref())));
        let text = manifests.process_results(|mut all| all.join("\n---\n"))?;
        client.show(answer, |_| text)?;
        terminal::note(HOW_TO_LOAD);
        return Ok(Outcome::Fine);
    }
    let shown = client.show(answer, |answer| {
        let (items, is_of_one) = (&answer.body.items, question.query.name.is_some());
        let copies = (is_of_one && client.flags.has_history() && !items.is_empty()).then(|| copies_table(items));
        [checkpoints_table(items, client.columns(), answer.as_of.time)].into_iter().chain(copies).join("\n")
    })?;
    let what = question.query.name.map_or_else(|| "checkpoints".into(), |name| format!("checkpoints of VPA {name}"));
    client.note_if_none(&shown.body, &what, Some(&Kind::CHECKPOINT)).await;
    Ok(Outcome::Fine)
}

fn addressed(item: CheckpointSummary, heir: Option<&Heir>) -> Value {
    let mut manifest = item.manifest.unwrap_or_default();
    if let Some((Heir { namespace, name }, fields)) = heir.zip(manifest.as_object_mut()) {
        let vpa = Kind::VPA.key(namespace.as_deref().unwrap_or(&item.vpa.namespace), name);
        let Key { namespace, name, .. } = Checkpoint::key(&vpa, &item.container);
        fields.insert("metadata".into(), json!({"namespace": namespace, "name": name}));
        fields.insert("spec".into(), json!({"vpaObjectName": vpa.name, "containerName": item.container}));
    }
    manifest
}

/// An empty manifest in a pipe would look like a restore that has worked.
async fn why_none(client: &Client, mut question: ListCheckpoints) -> anyhow::Result<String> {
    question.query.manifests = None;
    let ever = client.get_at(&question, None).await?.defused()?.items;
    let copies = ever.iter().flat_map(|item| item.copies.iter().flatten()).map(|copy| copy.time).collect_vec();
    let when = if client.flags.at.is_some() { "existed at that moment" } else { "exists" };
    let of_vpa = question.query.name.map(|name| format!(" of VPA {name}")).unwrap_or_default();
    let of_container = question.query.container.map(|name| format!(" for container {name}")).unwrap_or_default();
    let place = client.scope().map(|namespace| format!(" in namespace {namespace}")).unwrap_or_default();
    let kept = copies
        .iter()
        .max()
        .map(|last| format!("; of {}, --at {last} gives the last", count(copies.len(), "kept version")));
    Ok(format!("no checkpoint{of_vpa}{of_container} {when}{place}{}", kept.unwrap_or_default()))
}
