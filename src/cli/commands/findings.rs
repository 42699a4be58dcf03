//! `findings`.

use clap::Args;

use crate::api::parameters::FindingQuery;
use crate::api::{Answer, Page};
use crate::cli::client::{Client, matching, request};
use crate::cli::flags::{Format, QueryFlags, formats, one_of};
use crate::cli::gate::{self, GateFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::csv;
use crate::cli::render::findings::findings_table;
use crate::cli::render::report::Report;
use crate::model::{Kind, Severity, count};
use crate::rules::findings::Reason;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[&gate::FORMATS[..], &[Format::Csv]].concat()))))]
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
}

pub async fn run(FindingsArgs { severity, reason, gate, query }: FindingsArgs) -> anyhow::Result<Outcome> {
    let (client, is_filtered) = (Client::open(query).await?, severity.is_some() || reason.is_some());
    let answer = client.all(&request::findings(client.within(), FindingQuery { severity, reason })).await?;
    let answer = gate.amend(answer, &["items"], &client.files)?;
    let sheet = client.sheet(&answer, |page| csv::findings(&page.items))?;
    let shown = client.show(answer, |answer| {
        let Answer { body: Page { items: findings, unknown, .. }, as_of } = answer;
        let scope = if unknown.is_empty() { "" } else { " in what could be seen" };
        let summary = format!("{}{scope}.", count(findings.len(), &matching("finding", is_filtered)));
        let report = Report { summary, findings, unknown, ..Report::default() };
        sheet.or_else(|| report.render(client.flags.output)).unwrap_or_else(|| {
            findings_table(findings, client.scope().is_none(), client.flags.has_history().then_some(as_of.time))
        })
    })?;
    client.note_if_none(&shown.body, &matching("findings", is_filtered), Some(&Kind::VPA)).await;
    Ok(gate.outcome(&shown.body.items))
}
