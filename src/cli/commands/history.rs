//! `history`.

use anyhow::Context;
use clap::Args;
use itertools::Itertools;

use crate::api::parameters::HistoryQuery;
use crate::cli::client::backend::Refusal;
use crate::cli::client::{Client, request};
use crate::cli::flags::{QueryFlags, parse_time};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::events::describe;
use crate::cli::render::sparklines::sparklines;
use crate::cli::render::terminal;
use crate::model::Time;

#[derive(Args)]
pub struct HistoryArgs {
    /// The VPA; kvpa/NAME for Katalyst's
    name: String,
    /// From a time, or a while ago such as 2h
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Also list each update of the recommendation
    #[arg(long)]
    recommendations: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: HistoryArgs) -> anyhow::Result<Outcome> {
    args.query.require_history()?;
    anyhow::ensure!(!args.query.all_namespaces, "a name needs its namespace: use -n, not -A");
    let (kind, name) = parse_vpa(&args.name).context("`history` is for VPAs; `events` shows other kinds")?;
    let client = Client::open(args.query).await?;
    let (vpa, period) = (kind.key(&client.namespace, name), client.period(args.since, None).await?);
    let answer = client
        .logged(&request::history(&vpa, HistoryQuery { recommendations: Some(args.recommendations) }, period))
        .await?;
    let mut series = Vec::new();
    if client.is_table() {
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
    let shown = client.show(answer, |answer| {
        let events = answer.body.items.iter().rev().map(|event| describe(event, false));
        Some(sparklines(&series)).filter(|lines| !lines.is_empty()).into_iter().chain(events).join("\n")
    })?;
    if shown.body.items.is_empty() && client.is_table() {
        terminal::note("No change in that period.");
    }
    Ok(Outcome::Fine)
}
