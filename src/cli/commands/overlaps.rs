//! `overlaps`.

use itertools::Itertools;

use crate::cli::client::Client;
use crate::cli::flags::QueryFlags;
use crate::cli::outcome::Outcome;
use crate::cli::render::table::{Table, or_dash};
use crate::cli::render::terminal::severity;
use crate::model::{Kind, reference, vpa_name};
use crate::query::overlaps::ListOverlaps;
use crate::service::Reads;

pub async fn run(flags: QueryFlags) -> anyhow::Result<Outcome> {
    let client = Client::open(flags.reading(Reads::Targets)).await?;
    let shown = client.show(client.all(&ListOverlaps { namespace: client.within() }).await?, |answer| {
        let mut table = Table::new(&["SEVERITY", "NAMESPACE", "TARGET", "VPAS", "WINNER"])
            .only_if(client.scope().is_none(), "NAMESPACE");
        for overlap in &answer.body.items {
            let updater = overlap.updater_winner.as_ref().map(|key| format!(" (the updater picks {})", key.name));
            let winner = or_dash(overlap.winner.as_ref().map(vpa_name)) + &updater.unwrap_or_default();
            let vpas = overlap.vpas.iter().map(vpa_name).join(",");
            table.row([
                severity(overlap.severity),
                overlap.target.namespace.to_string(),
                reference(&overlap.target),
                vpas,
                winner,
            ]);
        }
        table.render()
    })?;
    client.note_if_none(&shown.body, "overlaps", Some(&Kind::VPA)).await;
    Ok(Outcome::of(shown.body.items.iter().map(|overlap| overlap.severity)))
}
