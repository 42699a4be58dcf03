//! `vpas`, `machines` and `node-groups`.

use clap::Args;
use itertools::Itertools;

use super::Outcome;
use super::args::QueryFlags;
use super::query::{Query, matching, with_recommendations_if_kept};
use super::table::{Table, age, amount, or_dash, reference, vpa_name};
use super::terminal::{GREEN, YELLOW, paint};
use super::why::kind_name;
use crate::api::routes::machines::MachineSummary;
use crate::api::routes::vpas::VpaSummary;
use crate::api::{Answer, Page};
use crate::model::{Kind, Settings};
use crate::rules::machines::{Placement, PlacementReason};
use crate::rules::node_groups::NodeGroup;

#[derive(Args)]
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
}

pub async fn vpas(args: VpasArgs) -> anyhow::Result<Outcome> {
    let query = Query::open(args.query).await?;
    let what = matching("VPAs", &[&args.selector, &args.target_kind, &args.target_name]);
    let question = query
        .list("/v1/vpas")
        .with("labelSelector", args.selector)
        .with("targetKind", args.target_kind.as_deref().map(kind_name))
        .with("targetName", args.target_name);
    let answer = with_recommendations_if_kept(question, async |question| query.all(question).await).await?;
    let shown = query.show(answer, |answer: &Answer<Page<VpaSummary>>| {
        let mut table = Table::new(&["NAMESPACE", "NAME", "TARGET", "MODE", "CPU", "MEMORY", "AGE"])
            .only_if(query.scope().is_none(), "NAMESPACE");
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
                vpa.key.namespace.clone(),
                vpa_name(&vpa.key),
                or_dash(vpa.target.as_ref().map(reference)),
                or_dash(vpa.mode.as_ref()),
                or_dash(recommended("cpu")),
                or_dash(recommended("memory")),
                age(vpa.created, answer.as_of.time),
            ]);
        }
        table.render()
    })?;
    query.note_if_none(&shown.body, &what, Some(&Kind::VPA)).await;
    Ok(Outcome::Fine)
}

#[derive(Args)]
pub struct MachinesArgs {
    /// The node, Machine and node group that run this pod
    #[arg(long, value_name = "NAME", conflicts_with_all = ["in_cluster", "node_group", "node", "provider_id", "all_namespaces"])]
    pod: Option<String>,
    /// Only Machines of this cluster
    #[arg(long = "cluster", value_name = "NAME")]
    in_cluster: Option<String>,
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

pub async fn machines(args: MachinesArgs) -> anyhow::Result<Outcome> {
    if let Some(pod) = &args.pod {
        return machine_of(pod, args.query).await;
    }
    let query = Query::open(args.query).await?;
    let what = matching("Machines", &[&args.in_cluster, &args.node_group, &args.node, &args.provider_id]);
    let question = query.list("/v1/machines").with("cluster", args.in_cluster).with("nodeGroup", args.node_group);
    let answer = query.all(&question.with("node", args.node).with("providerID", args.provider_id)).await?;
    let shown = query.show(answer, |answer: &Answer<Page<MachineSummary>>| {
        let mut table = Table::new(&["NAMESPACE", "NAME", "CLUSTER", "NODE", "PHASE", "NODE GROUP", "AGE"])
            .only_if(query.scope().is_none(), "NAMESPACE");
        for machine in &answer.body.items {
            let [cluster, node, phase, group] =
                [&machine.cluster, &machine.node, &machine.phase, &machine.node_group].map(|it| or_dash(it.as_ref()));
            table.row([
                machine.key.namespace.clone(),
                machine.key.name.clone(),
                cluster,
                node,
                phase,
                group,
                age(machine.created, answer.as_of.time),
            ]);
        }
        table.render()
    })?;
    query.note_if_none(&shown.body, &what, Some(&query.flags.rules.settings().cluster_api.machine())).await;
    Ok(Outcome::Fine)
}

async fn machine_of(pod: &str, flags: QueryFlags) -> anyhow::Result<Outcome> {
    // The Machine is hardly ever in the pod's namespace.
    let settings = Settings { namespaces: vec![flags.default_namespace()], ..flags.rules.settings() };
    let query = Query::open_with(flags, settings).await?;
    let answer = query.get(&query.state(query.about_pod(pod, "/machine"))).await?;
    let shown = query.show(answer, |Answer::<Placement> { body, .. }| {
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

#[derive(Args)]
pub struct NodeGroupsArgs {
    /// Also the candidates that are not node groups, and why
    #[arg(long)]
    all: bool,
    #[command(flatten)]
    query: QueryFlags,
}

pub async fn node_groups(args: NodeGroupsArgs) -> anyhow::Result<Outcome> {
    let query = Query::open(args.query).await?;
    let answer = query.all(&query.list("/v1/node-groups").with("all", Some(args.all))).await?;
    let shown = query.show(answer, |answer: &Answer<Page<NodeGroup>>| {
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
    query.note_if_none(&shown.body, "node groups", Some(&query.flags.rules.settings().cluster_api.machine_set())).await;
    Ok(Outcome::Fine)
}
