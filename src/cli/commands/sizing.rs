//! `sizing`.

use clap::Args;

use crate::api::parameters::SizingQuery;
use crate::cli::client::{Client, matching, request};
use crate::cli::flags::{Format, QueryFlags, formats, one_of};
use crate::cli::outcome::Outcome;
use crate::cli::render::csv;
use crate::cli::render::sizing::{totals_table, workloads_table};
use crate::rules::sizing::Order;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
pub struct SizingArgs {
    /// The largest first; cpu and memory go by excess and shortfall together
    #[arg(long, value_name = "BY", default_value = "name", value_parser = one_of::<Order>())]
    sort: Order,
    /// Only workloads without a VPA
    #[arg(long, conflicts_with = "off_by")]
    without_vpa: bool,
    /// Only workloads with a container whose target is more than this far from its request
    #[arg(long, value_name = "PERCENT", value_parser = parse_percentage)]
    off_by: Option<f64>,
    /// Only the totals of each namespace
    #[arg(long)]
    totals: bool,
    #[command(flatten)]
    query: QueryFlags,
}

fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|it| (0.0..f64::INFINITY).contains(it)).ok_or("it is no percentage such as 50")
}

pub async fn run(SizingArgs { sort, without_vpa, off_by, totals, query }: SizingArgs) -> anyhow::Result<Outcome> {
    let client = Client::open(query).await?;
    let query = SizingQuery { sort: Some(sort), without_vpa: Some(without_vpa), off_by };
    let mut answer = client.all(&request::workloads(client.within(), query)).await?;
    if totals {
        answer =
            answer.amended(|answer| answer.get_mut("items").into_iter().for_each(|it| *it = serde_json::json!([])))?;
    }
    let sheet =
        client.sheet(&answer, |it| if totals { csv::totals(&it.totals) } else { csv::workloads(&it.page.items) })?;
    let shown = client.show(answer, |answer| {
        sheet.unwrap_or_else(|| {
            let (sizing, all) = (&answer.body, client.scope().is_none());
            let tables = [workloads_table(&sizing.page.items, all), totals_table(&sizing.totals, &sizing.total)];
            itertools::join(tables.iter().filter(|table| !table.is_empty()), "\n")
        })
    })?;
    if shown.body.totals.is_empty() {
        client.note_if_none(&shown.body.page, &matching("workloads", without_vpa || off_by.is_some()), None).await;
    }
    Ok(Outcome::Fine)
}
