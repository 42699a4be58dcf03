//! Workloads and namespaces, with what their pods request beside what is recommended.

use std::sync::Arc;

use itertools::Itertools;

use super::checkpoints::learned;
use super::table::{Columns, Table, or_dash, wrap};
use super::terminal::{BOLD, DIM, YELLOW, paint};
use crate::model::{Resource, reference, vpa_name};
use crate::rules::learning::Learning;
use crate::rules::sizing::{Amount, Balance, Totals, WorkloadSize};

/// For a figure that is unknown, or that there is nothing to work out from.
const NONE: &str = "-";

pub fn show(resource: Resource, amount: Option<Amount>) -> String {
    match amount.map(Amount::value) {
        None => NONE.into(),
        Some(cores @ 10.0..) if resource == Resource::Cpu && cores.fract() > 0.0 => format!("{cores:.1}"),
        Some(value) => resource.show(value),
    }
}

/// What following the recommendation would free and add, which are not set off against each other.
pub fn change(resource: Resource, freed: Option<Amount>, added: Option<Amount>) -> String {
    let part = |sign: &str, amount: Option<Amount>| {
        amount.filter(|it| *it > Amount::default()).map(|it| format!("{sign}{}", show(resource, Some(it))))
    };
    let parts = [part("-", freed), part("+", added).map(|it| paint(YELLOW, it))];
    match parts.iter().flatten().join(" ") {
        none if none.is_empty() => show(resource, freed),
        parts => parts,
    }
}

fn is_partial(balance: &Balance) -> bool {
    balance.recommended.is_some() && balance.undetermined > Some(Amount::default())
}

fn is_at_floor(workload: &WorkloadSize, resource: Resource) -> bool {
    workload.containers.iter().any(|container| container.at_floor.iter().any(|name| name == resource.name()))
}

pub fn workloads_table(workloads: &[Arc<WorkloadSize>], columns: Columns) -> String {
    let headings = [
        "CLUSTER",
        "NAMESPACE",
        "WORKLOAD",
        "VPA",
        "MODE",
        "PODS",
        "CPU",
        "TARGET",
        "CHANGE",
        "MEMORY",
        "TARGET",
        "CHANGE",
        "LEARNED",
    ];
    let learning = |workload: &WorkloadSize| Learning::least(workload.containers.iter().filter_map(|it| it.learning));
    let mut table =
        Table::new(&headings).with(columns).only_if(workloads.iter().any(|it| learning(it).is_some()), "LEARNED");
    for it in workloads {
        let vpa = it.vpa.as_ref().map_or_else(|| if it.vpa_unknown.is_some() { "?" } else { "none" }.into(), vpa_name);
        let pods = it.pods.map_or("?".into(), |pods| format!("{pods}{}", if it.from_template { "*" } else { "" }));
        let figures = Resource::ALL.into_iter().flat_map(|resource| {
            let balance = it.balances.get(resource);
            let target = show(resource, balance.recommended) + if is_partial(balance) { "?" } else { "" };
            let target = target + if is_at_floor(it, resource) { "_" } else { "" };
            [show(resource, balance.requested), target, change(resource, balance.excess, balance.shortfall)]
        });
        let mode = it.mode.clone().unwrap_or_else(|| NONE.into());
        table.row(
            [or_dash(it.cluster_name.as_ref()), it.key.namespace.to_string(), reference(&it.key), vpa, mode, pods]
                .into_iter()
                .chain(figures)
                .chain([learned(learning(it))])
                .collect_vec(),
        );
    }
    let notes = [
        (
            workloads.iter().any(|it| learning(it).is_some_and(|learning| learning.tentative)),
            "! It has learned for under a day, or was reset. Its target may be far off, so nothing counts as freed.",
        ),
        (
            workloads.iter().any(|it| it.from_template),
            "* No pod runs. The figures are for one pod of the template, and count in no total.",
        ),
        (
            workloads.iter().any(|it| Resource::ALL.iter().any(|resource| is_partial(it.balances.get(*resource)))),
            "? after a target: a container has no recommendation yet, and counts with what it requests.",
        ),
        (
            workloads.iter().any(|it| Resource::ALL.iter().any(|resource| is_at_floor(it, *resource))),
            "_ after a target: a container's is only the recommender's floor, so no shortfall is counted up to it.",
        ),
        (
            workloads.iter().flat_map(|it| &it.containers).any(|container| container.never_applied),
            "Containers that VPA's webhook never sees, such as sidecars injected after it, count as without a VPA.",
        ),
    ];
    table.render() + &notes.iter().filter(|it| it.0).map(|(_, note)| paint(DIM, wrap(note, 0)) + "\n").join("")
}

pub fn totals_table(totals: &[Totals], total: &Totals, with_cluster: bool) -> String {
    let is_undetermined = Resource::ALL.iter().any(|it| total.balances.get(*it).undetermined > Some(Amount::default()));
    let headings =
        ["CLUSTER", "NAMESPACE", "RESOURCE", "REQUESTED", "COULD BE FREED", "SHORT", "NO VPA", "NO RECOMMENDATION"];
    let mut table =
        Table::new(&headings).only_if(is_undetermined, "NO RECOMMENDATION").only_if(with_cluster, "CLUSTER");
    for of in totals.iter().chain((totals.len() > 1).then_some(total)) {
        for resource in Resource::ALL {
            let Balance { requested, excess, shortfall, uncovered, undetermined, .. } = *of.balances.get(resource);
            let figures = [requested, excess, shortfall, uncovered, undetermined].map(|it| show(resource, it));
            let name = of.namespace.clone().unwrap_or_else(|| paint(BOLD, "(total)"));
            table.row(
                [or_dash(of.cluster_name.as_ref()), name, resource.to_string()]
                    .into_iter()
                    .chain(figures)
                    .collect_vec(),
            );
        }
    }
    table.render()
}
