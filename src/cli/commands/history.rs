//! `history`.

use anyhow::Context;
use clap::Args;
use itertools::Itertools;

use crate::cli::client::{Client, matching, merged, note_coverage};
use crate::cli::flags::{ChangeFlags, FleetFlags, Format, QueryFlags, formats, parse_time};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::events::describe;
use crate::cli::render::sparklines::sparklines;
use crate::cli::render::terminal;
use crate::csv;
use crate::model::{Key, Time};
use crate::query::Problem;
use crate::query::events::VpaHistory;
use crate::query::parameters::{ChangeQuery, HistoryQuery, Period};
use crate::query::recommendations::Recommendations;
use crate::rules::history::series::ContainerSeries;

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
    #[command(flatten)]
    fleet: FleetFlags,
}

pub async fn run(args: HistoryArgs) -> anyhow::Result<Outcome> {
    if args.fleet.fleet.is_none() {
        args.query.require_history()?;
    }
    args.query.require_one_namespace()?;
    let (kind, name) = parse_vpa(&args.name).context("`history` is for VPAs; `events` shows other kinds")?;
    let client = Client::open_any(args.query, args.fleet, false).await?;
    let (vpa, period) = (kind.key(&client.namespace, name), client.period(args.since, None).await?);
    let changes = ChangeQuery::from(args.changes);
    let is_filtered = changes.is_filter();
    let wants_series = client.is_table() && !is_filtered;
    let (answer, series) = match client.fleet() {
        Some(fleet) => {
            let (parts, series) = fleet.history(&vpa, (&changes, period), (args.recommendations, wants_series)).await?;
            if wants_series && series.is_none() {
                terminal::note("Several clusters have this VPA; with --cluster-name, its recommendation is drawn too.");
            }
            let series = terminal::defuse(series.unwrap_or_default())?;
            (merged(parts, |page| page.items.sort_by_key(|event| event.time)), series)
        }
        None => {
            let query = HistoryQuery { recommendations: Some(args.recommendations) };
            let answer =
                client.logged(&VpaHistory { vpa: vpa.clone(), query, changes, period }, |event| event.seq).await?;
            (answer, if wants_series { series_of(&client, &vpa, period).await? } else { Vec::new() })
        }
    };
    let rows = client.sheet(&answer, |page| csv::events(&page.items, client.is_several()))?;
    let shown = client.show(answer, |answer| {
        let events = answer.body.items.iter().rev().map(|event| describe(event, false));
        rows.unwrap_or_else(|| {
            Some(sparklines(&series, !client.is_several()))
                .filter(|lines| !lines.is_empty())
                .into_iter()
                .chain(events)
                .join("\n")
        })
    })?;
    if shown.body.items.is_empty() && client.is_table() {
        terminal::note(&format!("No {} in that period.", matching("change", is_filtered)));
    }
    note_coverage(&client, shown.body.coverage, period);
    Ok(Outcome::Fine)
}

async fn series_of(client: &Client, vpa: &Key, period: Period) -> anyhow::Result<Vec<ContainerSeries>> {
    let mut series = Vec::new();
    match client.all(&Recommendations { vpa: vpa.clone(), period }).await {
        Ok(all) => series = all.defused()?.containers,
        Err(error) if error.is::<Problem>() => terminal::warning(&error.to_string()),
        Err(error) => return Err(error),
    }
    for container in &mut series {
        container.points.retain(|point| client.has_reached(point.seq));
        container.ends.retain(|end| client.has_reached(end.seq));
    }
    Ok(series)
}
