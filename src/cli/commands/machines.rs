//! `machines`.

use clap::Args;

use crate::cli::client::{Client, FileNotes, matching};
use crate::cli::flags::QueryFlags;
use crate::cli::outcome::Outcome;
use crate::cli::render::table::{Table, age, or_dash};
use crate::model::{Kind, Settings};
use crate::query::Answer;
use crate::query::machines::{ListMachines, MachineSummary, PodMachine};
use crate::query::parameters::MachineQuery;
use crate::rules::node_groups::placement::PlacementReason;
use crate::service::Reads;

#[derive(Args)]
pub struct MachinesArgs {
    /// The node, Machine and node group that run this pod
    #[arg(long, value_name = "NAME", conflicts_with_all = ["of_cluster", "node_group", "node", "provider_id", "all_namespaces"])]
    pod: Option<String>,
    /// Only Machines of this cluster
    #[arg(long = "cluster", value_name = "NAME")]
    of_cluster: Option<String>,
    /// Only Machines of this node group
    #[arg(long, value_name = "ID")]
    node_group: Option<String>,
    /// Only the Machines of nodes with this name
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
    /// In full, or the part after the last slash
    #[arg(long, value_name = "ID")]
    provider_id: Option<String>,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn run(args: MachinesArgs) -> anyhow::Result<Outcome> {
    if let Some(pod) = &args.pod {
        return machine_of(pod, args.query).await;
    }
    let client = Client::open(args.query.reading(Reads::Machines)).await?;
    let what = matching(
        "Machines",
        [&args.of_cluster, &args.node_group, &args.node, &args.provider_id].iter().any(|it| it.is_some()),
    );
    let filter = MachineQuery {
        cluster: args.of_cluster,
        node_group: args.node_group,
        node: args.node,
        provider_id: args.provider_id,
    };
    let answer = client.all(&ListMachines { namespace: client.within(), query: filter }).await?;
    let shown = client.show(answer, |answer| {
        let mut table = Table::new(&["NAMESPACE", "NAME", "CLUSTER", "NODE", "PHASE", "NODE GROUP", "AGE", "DELETION"])
            .only_if(answer.body.items.iter().any(|it| deletion(it).is_some()), "DELETION")
            .only_if(client.scope().is_none(), "NAMESPACE");
        for machine in &answer.body.items {
            let [cluster, node, phase, group] =
                [&machine.cluster, &machine.node, &machine.phase, &machine.node_group].map(|it| or_dash(it.as_ref()));
            table.row([
                machine.key.namespace.to_string(),
                machine.key.name.to_string(),
                cluster,
                node,
                phase,
                group,
                age(machine.created, answer.as_of.time),
                or_dash(deletion(machine)),
            ]);
        }
        table.render()
    })?;
    client.note_if_none(&shown.body, &what, Some(&client.flags.rules.settings().cluster_api.machine())).await;
    Ok(Outcome::Fine)
}

fn deletion(machine: &MachineSummary) -> Option<&'static str> {
    if machine.deleting.is_some() { Some("under way") } else { machine.marked_for_deletion.then_some("marked") }
}

async fn machine_of(pod: &str, flags: QueryFlags) -> anyhow::Result<Outcome> {
    // The Machine is hardly ever in the pod's namespace.
    let settings = Settings { namespaces: vec![flags.default_namespace()], ..flags.rules.settings() };
    let client = Client::open_with(flags, settings, FileNotes::default(), None).await?;
    let answer = client.get(&PodMachine { pod: Kind::POD.key(&client.namespace, pod) }).await?;
    let shown = client.show(answer, |Answer { body, .. }| {
        let mut table = Table::new(&["NODE", "MACHINE", "NODE GROUP", "HOW"]);
        let machine = body.machine.as_ref().map(|key| format!("{}/{}", key.namespace, key.name));
        table.row([
            or_dash(body.node.as_ref()),
            or_dash(machine),
            or_dash(body.node_group.as_ref()),
            body.message.clone(),
        ]);
        table.render()
    })?;
    anyhow::ensure!(shown.body.reason != PlacementReason::Unknown, "the Machine is unknown: {}", shown.body.message);
    Ok(Outcome::Fine)
}
