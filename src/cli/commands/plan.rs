//! `plan`.

use anyhow::bail;
use clap::Args;

use crate::cli::client::{Client, matching};
use crate::cli::flags::{FleetFlags, Format, QueryFlags, formats, parse_time, repeatable};
use crate::cli::kinds::parse_vpa;
use crate::cli::outcome::Outcome;
use crate::cli::render::plans::{assumptions, plans_table};
use crate::config::one_of;
use crate::csv;
use crate::model::{Kind, Time, UpdateMode};
use crate::query::parameters::PlanQuery;
use crate::query::plan::ListPlans;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
#[command(mut_arg("context", repeatable))]
pub struct PlanArgs {
    /// Only this VPA
    name: Option<String>,
    /// Only the VPAs that have this updateMode now
    #[arg(long, value_name = "MODE", value_parser = one_of::<UpdateMode>())]
    current_mode: Option<UpdateMode>,
    /// As if the VPAs had this updateMode
    #[arg(long, value_parser = one_of::<UpdateMode>())]
    mode: Option<UpdateMode>,
    /// Also what would have happened since a time, a date, or a while ago such as 30d. Needs a service or its --data-dir
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    #[command(flatten)]
    query: QueryFlags,
    /// Read every context of the kubeconfig, side by side
    #[arg(long, conflicts_with = "context", help_heading = "Source")]
    all_contexts: bool,
}

pub async fn run(
    PlanArgs { name, current_mode, mode, since, query, all_contexts }: PlanArgs,
) -> anyhow::Result<Outcome> {
    if since.is_some() {
        query.require_history()?;
    }
    let name = match name.as_deref().map(parse_vpa) {
        Some(Some((kind, name))) if kind == Kind::VPA => {
            query.require_one_namespace().map(|()| Some(name.to_owned()))?
        }
        Some(_) => bail!("`plan` takes one of upstream's VPAs; `vpas --target-name NAME` finds a workload's"),
        None => None,
    };
    let client = Client::open_any(query, FleetFlags::default(), all_contexts).await?;
    let query = PlanQuery { name, current_mode, mode, since };
    let of_one = async |one: &Client| one.all(&ListPlans { namespace: one.within(), query: query.clone() }).await;
    let answer = client.list(of_one, async |_| bail!("a fleet's database holds no plans"), |_| ()).await?;
    let sheet = client.sheet(&answer, |page| csv::plans(&page.items, client.is_several()))?;
    let shown = client.show(answer, |answer| {
        sheet.unwrap_or_else(|| plans_table(&answer.body.items, client.columns()) + &assumptions(&answer.body.items))
    })?;
    client.note_if_none(&shown.body, &matching("VPAs", current_mode.is_some()), Some(&Kind::VPA)).await;
    Ok(Outcome::Fine)
}
