//! `status`.

use clap::Args;

use crate::cli::client::{Client, merged};
use crate::cli::flags::{FleetFlags, QueryFlags};
use crate::cli::outcome::Outcome;
use crate::cli::render::fleet::members_table;
use crate::cli::render::status::status_tables;
use crate::cli::render::terminal::{self};
use crate::export::fleet::{Fleet, Part};
use crate::model::{Kind, Time};
use crate::query::Page;
use crate::query::status::GetStatus;
use crate::query::status::SourceStatus;
use crate::source::Phase;

#[derive(Args)]
pub struct StatusArgs {
    #[command(flatten)]
    flags: QueryFlags,
    #[command(flatten)]
    fleet: FleetFlags,
}

fn of_fleet(client: &Client, fleet: &Fleet) -> anyhow::Result<Outcome> {
    let parts = fleet.status().into_iter();
    let parts =
        parts.map(|Part { freshness, body }| Part { freshness, body: Page { items: vec![body], ..Page::default() } });
    client.show(merged(parts.collect(), |_| ()), |answer| members_table(&answer.body.items, Time::now()))?;
    Ok(Outcome::Fine)
}

pub async fn run(StatusArgs { flags, fleet }: StatusArgs) -> anyhow::Result<Outcome> {
    anyhow::ensure!(flags.at.is_none(), "the status is of the present; `events --kind Source` shows its past");
    // The status is about the whole source, as a server's is, unless -n says otherwise.
    let client =
        Client::open_any(QueryFlags { all_namespaces: flags.namespace.is_none(), ..flags }, fleet, false).await?;
    if let Some(fleet) = client.fleet() {
        return of_fleet(&client, fleet);
    }
    let shown =
        client.show(client.get(&GetStatus).await?, |answer| status_tables(answer, client.flags.has_history()))?;
    let is_barred = |it: &SourceStatus| it.kind == Kind::VPA && it.state == Phase::Forbidden;
    if client.is_table() && !client.flags.has_history() && shown.body.sources.iter().any(is_barred) {
        terminal::note("With -n, only that namespace needs rights.");
    }
    Ok(Outcome::Fine)
}
