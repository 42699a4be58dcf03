//! `node-groups`.

use clap::Args;

use crate::cli::client::Client;
use crate::cli::flags::QueryFlags;
use crate::cli::outcome::Outcome;
use crate::cli::render::table::{Table, or_dash};
use crate::cli::render::terminal::{self, GREEN, YELLOW, paint};
use crate::model::count;
use crate::query::machines::ListNodeGroups;
use crate::query::parameters::GroupQuery;
use crate::service::Reads;

#[derive(Args)]
pub struct NodeGroupsArgs {
    /// Also the candidates that are not node groups, and why
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: NodeGroupsArgs) -> anyhow::Result<Outcome> {
    let client = Client::open(args.query.reading(Reads::Machines)).await?;
    let groups = |all| ListNodeGroups { namespace: client.within(), query: GroupQuery { all: Some(all) } };
    let answer = client.all(&groups(args.all)).await?;
    let shown = client.show(answer, |answer| {
        let mut table = Table::new(&["ID", "CLUSTER", "MIN", "MAX", "REPLICAS", "STATE"]).only_if(args.all, "STATE");
        for group in &answer.body.items {
            let state = match group.reason {
                Some(reason) => paint(YELLOW, format_args!("{reason:?}")),
                None => paint(GREEN, "NodeGroup"),
            };
            table.row_with(
                [
                    group.id.clone(),
                    or_dash(group.cluster.as_ref()),
                    or_dash(group.min_size),
                    or_dash(group.max_size),
                    or_dash(group.replicas),
                    state,
                ],
                Vec::from_iter(group.message.clone().filter(|_| group.reason.is_some())),
            );
        }
        table.render()
    })?;
    if shown.body.items.is_empty() && client.is_table() && !args.all {
        let rejected = client.all(&groups(true)).await?;
        if let rejected @ 1.. = rejected.defused()?.items.len() {
            terminal::note(&format!("No node groups, but {}; --all says why.", count(rejected, "rejected candidate")));
            return Ok(Outcome::Fine);
        }
    }
    client
        .note_if_none(&shown.body, "node groups", Some(&client.flags.rules.settings().cluster_api.machine_set()))
        .await;
    Ok(Outcome::Fine)
}
