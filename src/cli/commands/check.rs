//! `check`.

use std::collections::HashSet;
use std::path::PathBuf;

use anyhow::Context;
use clap::Args;
use clap::builder::NonEmptyStringValueParser;
use itertools::Itertools;

use crate::cli::client::{Client, Fetched, FileNotes, narrowed, odd_namespaces};
use crate::cli::flags::{QueryFlags, formats};
use crate::cli::gate::{self, GateFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::cli::render::plans::{assumptions, plans_table};
use crate::cli::render::progress;
use crate::cli::render::report::Report;
use crate::cli::render::table::{Columns, Table, or_dash};
use crate::cli::render::terminal::{self, BOLD, paint, severity};
use crate::model::{ClusterApi, OWN_GROUP, count, reference, vpa_name};
use crate::rules::proposals::proposal::Checked;
use crate::source::files::{self, Change, Manifests, Proposed, Revision};

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&gate::FORMATS))))]
pub struct CheckArgs {
    /// The manifests: files or folders; - is standard input [default with --base-ref: .]
    #[arg(long = "filename", short, value_name = "FILE", required_unless_present = "base_ref", num_args = 1..)]
    files: Vec<PathBuf>,
    /// The manifests before the change. What only they have is deleted. With no other source, they are the cluster
    #[arg(long, value_name = "PATH", num_args = 1..)]
    base: Vec<PathBuf>,
    /// Take the base from git: the same paths at this revision
    #[arg(long, value_name = "REF", conflicts_with = "base", value_parser = NonEmptyStringValueParser::new())]
    base_ref: Option<String>,
    /// kubectl needs this for the subfolders that are always read here
    #[arg(long = "recursive", short = 'R', hide = true)]
    _recursive: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(CheckArgs { files, base, base_ref, gate, query, .. }: CheckArgs) -> anyhow::Result<Outcome> {
    let readers_of_input = files.iter().chain(&base).chain(&query.cluster.from).filter(|path| path.as_os_str() == "-");
    anyhow::ensure!(readers_of_input.count() < 2, "standard input can be read only once; put one of them in a file");
    let (settings, namespace) = (query.rules.settings(), query.default_namespace());
    let files = if files.is_empty() { vec![".".into()] } else { files };
    let revision =
        base_ref.map(|it| Revision::export(&it, &files).with_context(|| format!("--base-ref {it}"))).transpose()?;
    let base = revision.as_ref().map_or_else(|| base.iter().map_into().collect(), |it| it.paths.clone());
    let is_own_world = !base.is_empty() && !query.names_source();
    let Change { worlds, notes, unread, hides_vpas } = progress::rendering(|progress| {
        let reader = query.cluster.reader(&settings.cluster_api, &namespace, progress);
        files::read_change(&files, &base, &reader, !is_own_world)
    })?;
    let (has_base, mut file_notes) = (!base.is_empty(), FileNotes::default());
    file_notes.warn(notes);

    let (mut last, mut whole) = (None, Checked::default());
    let mut source = None;
    if !is_own_world {
        let namespaces = namespaces(worlds.iter().map(|it| &it.manifests), &settings.cluster_api, &namespace);
        let settings = narrowed(settings.clone(), namespaces);
        source = Some(Client::open_with(query.clone(), settings, FileNotes::default(), None).await?);
    }
    for mut world in worlds {
        world.base.iter().chain([&world.contents]).for_each(|side| file_notes.locate(side));
        let client = match source.take().filter(|_| !is_own_world) {
            Some(source) => source,
            None => Client::open_with(query.clone(), settings.clone(), FileNotes::default(), world.base.take()).await?,
        };
        let mut answer = judge(&client, &world, &settings.cluster_api, &mut file_notes).await?;
        whole.append(std::mem::take(answer.verbatim()));
        (source, last) = (Some(client), Some(answer));
    }
    let (mut client, mut answer) = source.zip(last).context("the files hold nothing")?;
    client.files.doubts.splice(..0, file_notes.doubts);
    (whole.added, whole.removed) = (gate::distinct(whole.added), gate::distinct(whole.removed));
    whole.vpas.unread = unread;
    gate.amend(whole.added.iter_mut().chain(&mut whole.removed), &mut whole.unknown, &client.files);
    *answer.verbatim() = whole;

    let shown = client.show(answer, |answer| {
        let effects @ Checked { added: findings, removed: cleared, unmanaged, plan, unknown, vpas, .. } = &answer.body;
        let summary = summary(effects, has_base);
        let report = Report { summary, findings, cleared, unmanaged, plan, unknown, tally: Some(vpas) };
        report.render(client.flags.output).unwrap_or_else(|| tables(effects))
    })?;
    if client.is_table() && shown.body.added.is_empty() {
        terminal::note(&summary(&shown.body, has_base));
    }
    gate::note_tally(&shown.body.vpas, client.flags.output);
    Ok(gate.outcome(&shown.body.added, hides_vpas || !shown.body.unchecked.is_empty()))
}

/// The answer for one world, with each finding put in its file.
async fn judge(
    client: &Client,
    world: &Proposed,
    api: &ClusterApi,
    notes: &mut FileNotes,
) -> anyhow::Result<Fetched<Checked>> {
    let Proposed { manifests, contents, places, .. } = world;
    let touched = manifests.objects.iter().filter_map(|it| it.key(&client.namespace));
    notes.warn(odd_namespaces(touched.filter_map(|key| Some(contents.objects.get_key_value(&key)?.0))));
    let mut answer = client.check(manifests.for_sending(api)).await?;
    let Checked { added, removed, .. } = answer.verbatim();
    for finding in added.iter_mut().chain(&mut *removed) {
        [&client.files, notes].iter().for_each(|notes| notes.place(finding, None));
    }
    for finding in added {
        let vpa = contents.objects.get(&finding.object).map(|seen| &seen.version.object);
        let target = vpa.and_then(|vpa| vpa.target()).map(|link| link.key(&finding.object.namespace));
        notes.place(finding, places.of(&finding.object, target.as_ref(), vpa.is_some()));
    }
    Ok(answer)
}

/// The namespaces to read of a cluster. None stands for all, since a CRD can change an owner walk in any.
fn namespaces<'a>(proposals: impl Iterator<Item = &'a Manifests>, api: &ClusterApi, default: &str) -> Vec<String> {
    let own = proposals
        .flat_map(|proposal| proposal.sent(api))
        .filter(|it| it.kind.group != OWN_GROUP)
        .map(|it| it.key(default).map_or_else(|| default.to_owned(), |key| key.namespace.into()));
    match own.unique().collect_vec() {
        none if none.is_empty() => vec![default.to_owned()],
        some if some.contains(&String::new()) => Vec::new(),
        some => some,
    }
}

fn summary(Checked { added, removed, pods, unmanaged, unknown, .. }: &Checked, has_base: bool) -> String {
    let scope = if unknown.is_empty() { "" } else { " in what could be seen" };
    let findings = match (added.len(), removed.len()) {
        (0, 0) if pods.is_empty() && unmanaged.is_empty() => {
            format!("No finding is added or cleared{scope}, and no pod changes its VPA.")
        }
        (0, _) => format!("No finding is added{scope}."),
        (added, _) => format!("The change adds {}.", count(added, "finding")),
    };
    if has_base { findings } else { findings + " Deletions were not checked: that takes --base or --base-ref." }
}

fn tables(effects: &Checked) -> String {
    let mut removed = Table::new(&["SEVERITY", "NAMESPACE", "OBJECT", "REASON"]);
    for it in &effects.removed {
        removed.row([
            severity(it.severity),
            it.object.namespace.to_string(),
            reference(&it.object),
            it.reason.to_string(),
        ]);
    }
    let mut unmanaged = Table::new(&["NAMESPACE", "WORKLOAD"]);
    for it in &effects.unmanaged {
        unmanaged.row([it.namespace.to_string(), reference(it)]);
    }
    let mut pods = Table::new(&["NAMESPACE", "POD", "FROM", "TO"]);
    for it in &effects.pods {
        let [from, to] = [&it.from, &it.to].map(|vpa| or_dash(vpa.as_ref().map(vpa_name)));
        pods.row([it.pod.namespace.to_string(), it.pod.name.to_string(), from, to]);
    }
    let (columns, mut plans) = (Columns { cluster: false, namespace: true }, effects.plan.clone());
    let added: HashSet<&String> = effects.added.iter().map(|finding| &finding.id).collect();
    plans.iter_mut().for_each(|plan| plan.findings.retain(|finding| !added.contains(&finding.id)));
    let sections = [
        (format!("Adds {}:", count(effects.added.len(), "finding")), findings_table(&effects.added, columns, None)),
        (format!("Clears {}:", count(effects.removed.len(), "finding")), removed.render()),
        (
            format!("Leaves {} unmanaged, without an active VPA:", count(effects.unmanaged.len(), "workload")),
            unmanaged.render(),
        ),
        (format!("Changes the VPA of {}:", count(effects.pods.len(), "pod")), pods.render()),
        (
            format!("Alters the plan of {}:", count(plans.len(), "VPA")),
            plans_table(&plans, columns) + &assumptions(&plans),
        ),
    ];
    let filled = sections.iter().filter(|(_, table)| !table.is_empty());
    filled.map(|(title, table)| format!("{}\n{table}", paint(BOLD, title))).join("\n")
}
