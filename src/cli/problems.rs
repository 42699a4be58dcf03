//! `findings`, `overlaps` and `check`: the commands whose exit status can gate a pipeline.

use std::path::PathBuf;

use clap::Args;
use clap::builder::PossibleValuesParser;
use itertools::Itertools;

use super::Outcome;
use super::args::QueryFlags;
use super::local::doubts;
use super::query::{Query, Question, matching, narrowed};
use super::table::{Table, age, count, or_dash, reference, vpa_name};
use super::terminal::{self, BOLD, DIM, paint, severity};
use crate::api::routes::findings::Checked;
use crate::api::{Answer, Page};
use crate::model::{Kind, Severity, Time};
use crate::rules::findings::{Finding, Reason};
use crate::rules::is_builtin_group;
use crate::rules::overlap::Overlap;
use crate::source::files;

#[derive(Args)]
pub struct FindingsArgs {
    /// Only findings of this severity
    #[arg(long, value_parser = ["error", "warning", "info"])]
    severity: Option<String>,
    /// Only findings for this reason
    #[arg(long, value_parser = PossibleValuesParser::new(Reason::ALL.map(|reason| format!("{reason:?}"))))]
    reason: Option<String>,
    #[command(flatten)]
    query: QueryFlags,
}

/// The worst first. `now` is `None` where there is no history to date them by.
pub fn findings_table(findings: &[Finding], with_namespace: bool, now: Option<Time>) -> String {
    let table = Table::new(&["SEVERITY", "NAMESPACE", "OBJECT", "REASON", "AGE"]);
    let mut table = table.only_if(with_namespace, "NAMESPACE").only_if(now.is_some(), "AGE");
    for finding in findings.iter().sorted_by_key(|it| (it.severity, &it.object.namespace, &it.object.name)) {
        let cells = [
            severity(finding.severity),
            finding.object.namespace.clone(),
            reference(&finding.object),
            format!("{:?}", finding.reason),
            age(finding.since, now.unwrap_or_default()),
        ];
        table.row_with(cells, vec![finding.message.clone(), paint(DIM, format_args!("Fix: {}", finding.fix))]);
    }
    table.render()
}

fn has_error(findings: &[Finding]) -> Outcome {
    Outcome::error_if(findings.iter().any(|finding| finding.severity == Severity::Error))
}

pub async fn findings(args: FindingsArgs) -> anyhow::Result<Outcome> {
    let query = Query::open(args.query).await?;
    let what = matching("findings", &[&args.severity, &args.reason]);
    let answer =
        query.all(&query.list("/v1/findings").with("severity", args.severity).with("reason", args.reason)).await?;
    let shown = query.show(answer, |answer: &Answer<Page<Finding>>| {
        findings_table(
            &answer.body.items,
            query.scope().is_none(),
            query.flags.has_history().then_some(answer.as_of.time),
        )
    })?;
    query.note_if_none(&shown.body, &what, Some(&Kind::VPA)).await;
    Ok(has_error(&shown.body.items))
}

pub async fn overlaps(flags: QueryFlags) -> anyhow::Result<Outcome> {
    let query = Query::open(flags).await?;
    let shown = query.show(query.all(&query.list("/v1/overlaps")).await?, |answer: &Answer<Page<Overlap>>| {
        let mut table = Table::new(&["SEVERITY", "NAMESPACE", "TARGET", "VPAS", "WINNER"])
            .only_if(query.scope().is_none(), "NAMESPACE");
        for overlap in &answer.body.items {
            let updater = overlap.updater_winner.as_ref().map(|key| format!(" (the updater picks {})", key.name));
            let winner = or_dash(overlap.winner.as_ref().map(vpa_name)) + &updater.unwrap_or_default();
            let vpas = overlap.vpas.iter().map(vpa_name).join(",");
            table.row([
                severity(overlap.severity),
                overlap.target.namespace.clone(),
                reference(&overlap.target),
                vpas,
                winner,
            ]);
        }
        table.render()
    })?;
    query.note_if_none(&shown.body, "overlaps", Some(&Kind::VPA)).await;
    Ok(Outcome::error_if(shown.body.items.iter().any(|overlap| overlap.severity == Severity::Error)))
}

#[derive(Args)]
pub struct CheckArgs {
    /// The manifests: files or folders; - is standard input
    #[arg(long = "filename", short, value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// kubectl needs this for the subfolders that are always read here
    #[arg(long = "recursive", short = 'R', hide = true)]
    _recursive: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn check(args: CheckArgs) -> anyhow::Result<Outcome> {
    let readers_of_input = args.files.iter().chain(&args.query.cluster.from).filter(|path| path.as_os_str() == "-");
    anyhow::ensure!(readers_of_input.count() < 2, "standard input can be read only once; put one of them in a file");
    let (settings, namespace) = (args.query.rules.settings(), args.query.default_namespace());
    let manifests = files::read(&args.files).map_err(anyhow::Error::msg)?;
    // Read here as well, so that a fault is named by its file and line.
    let contents = manifests.contents(&settings.cluster_api, &namespace, |_| None).map_err(anyhow::Error::msg)?;
    doubts(&contents).for_each(|doubt| terminal::complain("warning", &doubt));
    let custom = manifests
        .objects
        .iter()
        .filter_map(|it| it.namespace(&namespace).filter(|_| !is_builtin_group(&it.kind.group)));
    let mut namespaces = contents.objects.keys().map(|key| key.namespace.clone()).chain(custom).unique().collect_vec();
    // A CRD can change an owner walk in any namespace.
    if namespaces.contains(&String::new()) {
        namespaces.clear();
    } else if namespaces.is_empty() {
        namespaces.push(namespace.clone());
    }
    let body = manifests.for_sending(&settings.cluster_api);

    let query = Query::open_with(args.query, narrowed(settings, namespaces)).await?;
    let answer = query.post(&query.state(Question::to("/v1/check").with("namespace", Some(namespace))), body).await?;
    let is_partial = answer.get("unknown").is_some();
    let effects = query
        .show(answer, |answer: &Answer<Checked>| {
            let effects = &answer.body.effects;
            let mut removed = Table::new(&["SEVERITY", "NAMESPACE", "OBJECT", "REASON"]);
            for it in &effects.removed {
                removed.row([
                    severity(it.severity),
                    it.object.namespace.clone(),
                    reference(&it.object),
                    format!("{:?}", it.reason),
                ]);
            }
            let mut pods = Table::new(&["NAMESPACE", "POD", "FROM", "TO"]);
            for it in &effects.pods {
                let [from, to] = [&it.from, &it.to].map(|vpa| or_dash(vpa.as_ref().map(vpa_name)));
                pods.row([it.pod.namespace.clone(), it.pod.name.clone(), from, to]);
            }
            let sections = [
                (
                    format!("Adds {}:", count(effects.added.len(), "finding")),
                    findings_table(&effects.added, true, None),
                ),
                (format!("Clears {}:", count(effects.removed.len(), "finding")), removed.render()),
                (format!("Changes the VPA of {}:", count(effects.pods.len(), "pod")), pods.render()),
            ];
            sections
                .iter()
                .filter(|(_, table)| !table.is_empty())
                .map(|(title, table)| format!("{}\n{table}", paint(BOLD, title)))
                .join("\n")
        })?
        .body
        .effects;
    if query.is_table() && effects.added.len() + effects.removed.len() + effects.pods.len() == 0 {
        let scope = if is_partial { " in what could be seen" } else { "" };
        terminal::note(&format!("No finding is added or cleared{scope}, and no pod changes its VPA."));
    }
    Ok(has_error(&effects.added))
}
