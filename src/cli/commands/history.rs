//! `history`.

use anyhow::Context;
use clap::Args;
use itertools::Itertools;

use crate::api::parameters::{ChangeQuery, HistoryQuery};
use crate::cli::client::backend::Refusal;
use crate::cli::client::{Client, matching, note_coverage, request};
use crate::cli::flags::{ChangeFlags, Format, QueryFlags, formats, parse_time};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::events::describe;
use crate::cli::render::sparklines::sparklines;
use crate::cli::render::{csv, terminal};
use crate::model::Time;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
pub struct HistoryArgs {
    /// The VPA; kvpa/NAME for Katalyst's
    name: String,
    /// From a time, a date, or a while ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Also list each update of the recommendation
    #[arg(long)]
    recommendations: bool,
    #[command(flatten)]
    changes: ChangeFlags,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: HistoryArgs) -> anyhow::Result<Outcome> {
    args.query.require_history()?;
    anyhow::ensure!(!args.query.all_namespaces, "a name needs its namespace: use -n, not -A");
    let (kind, name) = parse_vpa(&args.name).context("`history` is for VPAs; `events` shows other kinds")?;
    let client = Client::open(args.query).await?;
    let (vpa, period) = (kind.key(&client.namespace, name), client.period(args.since, None).await?);
    let (query, changes) =
        (HistoryQuery { recommendations: Some(args.recommendations) }, ChangeQuery::from(args.changes));
    let answer = client.logged(&request::history(&vpa, query, &changes, period)).await?;
    let (is_filtered, mut series) = (changes.user.is_some() || changes.path.is_some(), Vec::new());
    if client.is_table() && !is_filtered {
        match client.pages(&request::recommendations(&vpa, period)).await {
            Ok(pages) => series.extend(pages.into_iter().flat_map(|page| page.containers)),
            Err(error) if error.is::<Refusal>() => terminal::complain("warning", &error.to_string()),
            Err(error) => return Err(error),
        }
    }
    for container in &mut series {
        container.points.retain(|point| client.has_reached(point.seq));
        container.ends.retain(|end| client.has_reached(end.seq));
    }
    let rows =
        (client.flags.output == Format::Csv).then(|| csv::events(&answer.verbatim()?.items, true)).transpose()?;
    let shown = client.show(answer, |answer| {
        let events = answer.body.items.iter().rev().map(|event| describe(event, false));
        rows.unwrap_or_else(|| {
            Some(sparklines(&series)).filter(|lines| !lines.is_empty()).into_iter().chain(events).join("\n")
        })
    })?;
    if shown.body.items.is_empty() && client.is_table() {
        terminal::note(&format!("No {} in that period.", matching("change", is_filtered)));
    }
    note_coverage(shown.body.coverage, period);
    Ok(Outcome::Fine)
}
