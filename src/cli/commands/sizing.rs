//! `sizing`.

use clap::Args;

use crate::cli::client::{Client, matching};
use crate::cli::flags::{Format, QueryFlags, SeveralFlags, formats, repeatable};
use crate::cli::outcome::Outcome;
use crate::cli::render::sizing::{totals_table, workloads_table};
use crate::config::one_of;
use crate::csv;
use crate::query::parameters::SizingQuery;
use crate::query::workloads::{ListWorkloads, Sizing};
use crate::rules::sizing::Order;
use crate::service::Reads;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
#[command(mut_arg("context", repeatable))]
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
    #[command(flatten)]
    several: SeveralFlags,
}

fn parse_percentage(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').parse().ok();
    number.filter(|it| (0.0..f64::INFINITY).contains(it)).ok_or("it is no percentage such as 50")
}

pub async fn run(
    SizingArgs { sort, without_vpa, off_by, totals, query, several }: SizingArgs,
) -> anyhow::Result<Outcome> {
    let client = Client::open_any(query.reading(Reads::Pods), several.fleet, several.all_contexts).await?;
    let query = SizingQuery { sort: Some(sort), without_vpa: Some(without_vpa), off_by, totals: None };
    let of_one = async |one: &Client| {
        let question = ListWorkloads { namespace: one.within(), query };
        if totals { one.first(&question).await } else { one.all(&question).await }
    };
    let order = |sizing: &mut Sizing| sizing.page.items.sort_by_cached_key(|it| sort.rank(it));
    let mut answer =
        client.list(of_one, async |fleet| fleet.workloads(client.scope(), query, !totals).await, order).await?;
    let columns = client.columns();
    if totals {
        let page = &mut answer.verbatim().page;
        (page.items, page.r#continue) = (Vec::new(), None);
    }
    let sheet = client.sheet(&answer, |it| {
        if totals { csv::totals(&it.totals, columns.cluster) } else { csv::workloads(&it.page.items, columns.cluster) }
    })?;
    let shown = client.show(answer, |answer| {
        sheet.unwrap_or_else(|| {
            let Sizing { page, totals, total } = &answer.body;
            let tables = [workloads_table(&page.items, columns), totals_table(totals, total, columns.cluster)];
            itertools::join(tables.iter().filter(|table| !table.is_empty()), "\n")
        })
    })?;
    if shown.body.totals.is_empty() {
        client.note_if_none(&shown.body.page, &matching("workloads", without_vpa || off_by.is_some()), None).await;
    }
    Ok(Outcome::Fine)
}
