//! `check`.

use std::collections::HashSet;
use std::path::PathBuf;

use clap::Args;
use itertools::Itertools;

use crate::cli::client::{Client, FileNotes, narrowed};
use crate::cli::flags::{QueryFlags, formats};
use crate::cli::gate::{self, GateFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::findings::findings_table;
use crate::cli::render::plans::{assumptions, plans_table};
use crate::cli::render::report::Report;
use crate::cli::render::table::{Columns, Table, or_dash, reference, vpa_name};
use crate::cli::render::terminal::{self, BOLD, paint, severity};
use crate::model::{ClusterApi, OWN_GROUP, count};
use crate::rules::proposals::proposal::Checked;
use crate::source::files::{self, Manifests};

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&gate::FORMATS))))]
pub struct CheckArgs {
    /// The manifests: files or folders; - is standard input
    #[arg(long = "filename", short, value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// The manifests before the change. What only they have is deleted. With no other source, they are the cluster
    #[arg(long, value_name = "PATH", num_args = 1..)]
    base: Vec<PathBuf>,
    /// kubectl needs this for the subfolders that are always read here
    #[arg(long = "recursive", short = 'R', hide = true)]
    _recursive: bool,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(CheckArgs { files, base, gate, query, .. }: CheckArgs) -> anyhow::Result<Outcome> {
    let readers_of_input = files.iter().chain(&base).chain(&query.cluster.from).filter(|path| path.as_os_str() == "-");
    anyhow::ensure!(readers_of_input.count() < 2, "standard input can be read only once; put one of them in a file");
    let (mut settings, namespace) = (query.rules.settings(), query.default_namespace());
    let (mut proposal, mut notes, mut world) =
        (files::read(&files, &query.cluster.exclude)?, FileNotes::default(), None);
    // Read here as well, so that a fault is named by its file and line.
    notes.add(&proposal.contents(&settings.cluster_api, &namespace, |_| None)?);
    if !base.is_empty() {
        let base = files::read(&base, &query.cluster.exclude)?.without_undecodable(&settings.cluster_api);
        proposal = proposal.changes_since(&base, &settings.cluster_api, &namespace);
        world =
            (!query.names_source()).then(|| base.contents(&settings.cluster_api, &namespace, |_| None)).transpose()?;
    }
    let body = proposal.for_sending(&settings.cluster_api);
    if world.is_none() {
        let namespaces = namespaces(&proposal, &settings.cluster_api, &namespace);
        settings = narrowed(settings, namespaces);
    }

    let client = Client::open_with(query, settings, notes, world).await?;
    let mut answer = client.check(body).await?;
    let Checked { added, removed, unknown, .. } = answer.verbatim();
    gate.amend(added.iter_mut().chain(removed), unknown, &client.files);
    let has_base = !base.is_empty();
    let shown = client.show(answer, |answer| {
        let effects @ Checked { added: findings, removed: cleared, unmanaged, plan, unknown, .. } = &answer.body;
        let report = Report { summary: summary(effects, has_base), findings, cleared, unmanaged, plan, unknown };
        report.render(client.flags.output).unwrap_or_else(|| tables(effects))
    })?;
    if client.is_table() && shown.body.added.is_empty() {
        terminal::note(&summary(&shown.body, has_base));
    }
    Ok(gate.outcome(&shown.body.added))
}

/// Those to read of a cluster. None stands for all, since a CRD can change an owner walk in any.
fn namespaces(proposal: &Manifests, api: &ClusterApi, default: &str) -> Vec<String> {
    let own = proposal
        .sent(api)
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
    if has_base { findings } else { findings + " Deletions were not checked: that takes --base." }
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
