//! `timeline`.

use anyhow::Context;
use clap::Args;

use crate::cli::client::{Client, note_coverage};
use crate::cli::flags::{Format, QueryFlags, formats, parse_time};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::timeline::timeline_table;
use crate::cli::render::{csv, terminal};
use crate::model::{Moment, Time};
use crate::query::timeline::VpaTimeline;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
pub struct TimelineArgs {
    /// The VPA; kvpa/NAME for Katalyst's
    name: String,
    /// From a time, a date, or a while ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Up to a time, a date, or a while ago
    #[arg(long, value_name = "WHEN", value_parser = parse_time, conflicts_with = "at")]
    until: Option<Time>,
    /// A line for each item, with no repeats folded
    #[arg(long)]
    unfolded: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(TimelineArgs { name, since, until, unfolded, query }: TimelineArgs) -> anyhow::Result<Outcome> {
    query.require_history()?;
    query.require_one_namespace()?;
    let (kind, name) =
        parse_vpa(&name).context("`timeline` takes a VPA; `vpas --target-name NAME` finds a workload's VPAs")?;
    let client = Client::open(QueryFlags { at: until.map(Moment::Time).or(query.at), ..query }).await?;
    let (vpa, period) = (kind.key(&client.namespace, name), client.period(since, None).await?);
    let answer = client.logged(&VpaTimeline { vpa, period }, |item| item.seq).await?;
    let rows = client.sheet(&answer, |page| csv::timeline(&page.items))?;
    let shown = client.show(answer, |answer| rows.unwrap_or_else(|| timeline_table(&answer.body.items, !unfolded)))?;
    if shown.body.items.is_empty() && client.is_table() {
        let is_whole = shown.as_of.synced
            && shown.body.unknown.is_empty()
            && shown.body.coverage.is_some_and(|coverage| coverage.gaps == 0 && period.since >= Some(coverage.since));
        terminal::note(if is_whole { "Nothing happened in that period." } else { "Nothing was seen in that period." });
    }
    note_coverage(&client, shown.body.coverage, period);
    Ok(Outcome::Fine)
}
