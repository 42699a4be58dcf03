//! `findings`.

use clap::Args;

use crate::cli::client::{Client, matching};
use crate::cli::flags::{Format, QueryFlags, SeveralFlags, formats, repeatable};
use crate::cli::gate::{self, GateFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::csv;
use crate::cli::render::findings::findings_table;
use crate::cli::render::report::Report;
use crate::config::one_of;
use crate::model::{Kind, Severity, abridged, count};
use crate::query::findings::ListFindings;
use crate::query::parameters::FindingQuery;
use crate::query::{Answer, Page};
use crate::rules::findings::Reason;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[&gate::FORMATS[..], &[Format::Csv]].concat()))))]
#[command(mut_arg("context", repeatable))]
pub struct FindingsArgs {
    /// Only findings of this severity
    #[arg(long, value_parser = one_of::<Severity>())]
    severity: Option<Severity>,
    /// Only findings for this reason
    #[arg(long, value_parser = one_of::<Reason>())]
    reason: Option<Reason>,
    #[command(flatten)]
    gate: GateFlags,
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    several: SeveralFlags,
}

pub async fn run(FindingsArgs { severity, reason, gate, query, several }: FindingsArgs) -> anyhow::Result<Outcome> {
    let client = Client::open_any(query, several.fleet, several.all_contexts).await?;
    let (query, is_filtered) = (FindingQuery { severity, reason }, severity.is_some() || reason.is_some());
    let of_one = async |one: &Client| one.all(&ListFindings { namespace: one.within(), query }).await;
    let mut answer = client.list(of_one, async |fleet| fleet.findings(client.scope(), query).await, |_| ()).await?;
    let Page { items, unknown, .. } = answer.verbatim();
    gate.amend(items, unknown, &client.files);
    let sheet = client.sheet(&answer, |page| csv::findings(&page.items, client.is_several()))?;
    let shown = client.show(answer, |answer| {
        let Answer { body: Page { items: findings, unknown, .. }, as_of } = answer;
        let scope = if unknown.is_empty() { "" } else { " in what could be seen" };
        let summary = format!("{}{scope}.", count(findings.len(), &matching("finding", is_filtered)));
        let report = Report { summary, findings, unknown, ..Report::default() };
        sheet.or_else(|| report.render(client.flags.output)).unwrap_or_else(|| {
            let is_dated = client.flags.has_history() || client.fleet().is_some();
            findings_table(findings, client.columns(), is_dated.then_some(as_of.time))
        })
    })?;
    client.note_if_none(&shown.body, &matching("findings", is_filtered), Some(&Kind::VPA)).await;
    let (outcome, unexamined) = (gate.outcome(&shown.body.items), &shown.body.unexamined);
    anyhow::ensure!(
        outcome == Outcome::FoundError || unexamined.is_empty(),
        "{} could not be examined: {}",
        count(unexamined.len(), "namespace"),
        abridged(unexamined, ", ")
    );
    Ok(outcome)
}
