//! `events`.

use std::time::Duration;

use clap::Args;
use itertools::Itertools;

use crate::api::parameters::EventQuery;
use crate::cli::client::{Client, request};
use crate::cli::flags::{QueryFlags, one_of, parse_time};
use crate::cli::kinds::kind_name;
use crate::cli::outcome::Outcome;
use crate::cli::render::events::describe;
use crate::model::{Class, Kind, Time};

const EVENTS_SHOWN_FOR: Duration = Duration::from_secs(3_600);

#[derive(Args)]
pub struct EventsArgs {
    /// From a time, or a while ago such as 2h [default: the hour up to --at, or up to now]
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<Time>,
    /// Only objects of this kind
    #[arg(long)]
    kind: Option<String>,
    /// Only objects with this name
    #[arg(long)]
    name: Option<String>,
    /// The retention class [default: changes, or any with --kind Pod or Job]
    #[arg(long, value_parser = one_of::<Class>())]
    class: Option<Class>,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: EventsArgs) -> anyhow::Result<Outcome> {
    args.query.require_history()?;
    let client = Client::open(args.query).await?;
    let kind = args.kind.as_deref().map(kind_name);
    let is_among_pods = [Kind::POD, Kind::JOB].iter().any(|it| kind.as_deref() == Some(&it.name));
    let class = args.class.or((!is_among_pods).then_some(Class::Changes));
    let filter = EventQuery { kind, name: args.name, class, ..EventQuery::default() };
    let period = client.period(args.since, Some(EVENTS_SHOWN_FOR)).await?;
    let answer = client.logged(&request::events(client.within(), filter, period)).await?;
    let shown =
        client.show(answer, |answer| answer.body.items.iter().rev().map(|event| describe(event, true)).join("\n"))?;
    client.note_if_none(&shown.body, "events in that period", None).await;
    Ok(Outcome::Fine)
}
