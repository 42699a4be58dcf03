//! `vpas`.

use clap::Args;
use itertools::Itertools;

use crate::cli::client::{Client, matching, with_recommendations_if_kept};
use crate::cli::flags::{Format, QueryFlags, SeveralFlags, formats, repeatable};
use crate::cli::kinds::kind_name;
use crate::cli::outcome::Outcome;
use crate::cli::render::table::{Table, age, amount, or_dash};
use crate::csv;
use crate::model::{Kind, reference, vpa_name};
use crate::query::parameters::VpaQuery;
use crate::query::vpas::ListVpas;
use crate::service::Reads;

#[derive(Args)]
#[command(mut_arg("output", |flag| flag.value_parser(formats(&[Format::Csv]))))]
#[command(mut_arg("context", repeatable))]
pub struct VpasArgs {
    /// Only VPAs with these labels, such as team=checkout
    #[arg(long, short = 'l', value_name = "SELECTOR")]
    selector: Option<String>,
    /// Only VPAs whose target has this kind
    #[arg(long, value_name = "KIND")]
    target_kind: Option<String>,
    /// Only VPAs whose target has this name
    #[arg(long, value_name = "NAME")]
    target_name: Option<String>,
    #[command(flatten)]
    query: QueryFlags,
    #[command(flatten)]
    several: SeveralFlags,
}

pub async fn run(args: VpasArgs) -> anyhow::Result<Outcome> {
    let client =
        Client::open_any(args.query.reading(Reads::Vpas), args.several.fleet, args.several.all_contexts).await?;
    let what = matching("VPAs", args.selector.is_some() || args.target_kind.is_some() || args.target_name.is_some());
    let target_kind = args.target_kind.as_deref().map(kind_name);
    let filter = VpaQuery { target_kind, target_name: args.target_name, label_selector: args.selector, deleted: None };
    let of_one = async |one: &Client| {
        let question = ListVpas { namespace: one.within(), query: filter.clone(), ..ListVpas::default() };
        with_recommendations_if_kept(async |wanted| one.all(&ListVpas { wanted, ..question.clone() }).await).await
    };
    let answer = client.list(of_one, async |fleet| fleet.vpas(client.scope(), &filter).await, |_| ()).await?;
    let sheet = client.sheet(&answer, |page| csv::vpas(&page.items, client.is_several()))?;
    let shown = client.show(answer, |answer| {
        if let Some(sheet) = sheet {
            return sheet;
        }
        let mut table =
            Table::new(&["CLUSTER", "NAMESPACE", "NAME", "TARGET", "MODE", "CPU", "MEMORY", "AGE", "CONTAINERS"])
                .with(client.columns());
        for vpa in &answer.body.items {
            let recommended = |resource: &str| {
                let containers = &vpa.recommendation.as_ref()?.containers;
                Some(
                    containers
                        .iter()
                        .map(|it| or_dash(it.target.get(resource).map(|it| amount(resource, it))))
                        .join(","),
                )
            };
            table.row([
                or_dash(vpa.cluster_name.as_ref()),
                vpa.key.namespace.to_string(),
                vpa_name(&vpa.key),
                or_dash(vpa.target.as_ref().map(reference)),
                or_dash(vpa.mode.as_ref()),
                or_dash(recommended("cpu")),
                or_dash(recommended("memory")),
                age(vpa.created, answer.as_of.time),
                or_dash(
                    vpa.recommendation.as_ref().map(|it| it.containers.iter().map(|it| &it.container_name).join(",")),
                ),
            ]);
        }
        table.render()
    })?;
    client.note_if_none(&shown.body, &what, Some(&Kind::VPA)).await;
    Ok(Outcome::Fine)
}
