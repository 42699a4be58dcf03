//! Workloads, VPAs, plans and findings as rows.

use std::sync::Arc;

use itertools::Itertools;

use super::cells::{by_cluster, in_cluster, optional, table, text};
use crate::model::{ContainerRecommendation, Resource, vpa_name};
use crate::query::vpas::VpaSummary;
use crate::rules::findings::Finding;
use crate::rules::learning::Learning;
use crate::rules::plans::{ContainerResources, Plan};
use crate::rules::sizing::{Amount, Amounts, Balance, Balances, SizedContainer, Totals, WorkloadSize};

const BOUNDS: [&str; 4] = ["Target", "LowerBound", "UpperBound", "UncappedTarget"];
const BALANCE: [&str; 6] = ["Requested", "Recommended", "Excess", "Shortfall", "Uncovered", "Undetermined"];
const LEARNING: [&str; 2] = ["learnedSeconds", "tentative"];

/// The figures come once for each resource, with their unit: `cpuTargetCores`.
fn headings(first: &[&str], figures: &[&str]) -> Vec<String> {
    let units = [("cpu", "Cores"), ("memory", "Bytes")].into_iter().cartesian_product(figures);
    let figures = units.map(|((resource, unit), figure)| format!("{resource}{figure}{unit}"));
    first.iter().map(ToString::to_string).chain(figures).collect()
}

fn row<F: IntoIterator<Item = Option<Amount>>>(first: &[String], figures: impl Fn(Resource) -> F) -> Vec<String> {
    let number = |amount: Option<Amount>| amount.map(|it| serde_json::json!(it).to_string()).unwrap_or_default();
    first.iter().cloned().chain(Resource::ALL.into_iter().flat_map(figures).map(number)).collect()
}

fn shown(value: Option<impl ToString>) -> String {
    value.map(|it| it.to_string()).unwrap_or_default()
}

fn figures(balance: &Balance) -> [Option<Amount>; 6] {
    let Balance { requested, recommended, excess, shortfall, uncovered, undetermined } = *balance;
    [requested, recommended, excess, shortfall, uncovered, undetermined]
}

fn learned(learning: Option<Learning>) -> Vec<String> {
    vec![shown(learning.map(|it| it.seconds)), shown(learning.map(|it| it.tentative))]
}

/// A row for each container. The sums of a template's row are empty, so that a column adds up to what runs.
pub fn workloads(workloads: &[Arc<WorkloadSize>], is_several: bool) -> anyhow::Result<String> {
    let first = ["namespace", "kind", "name", "vpa", "mode", "pods", "fromTemplate", "container"];
    let mut headings = headings(&first, &[&["Request", "TemplateRequest"][..], &BOUNDS, &BALANCE].concat());
    headings.extend(LEARNING.map(String::from));
    let rows = workloads.iter().flat_map(|workload| {
        let vpa = workload.vpa.as_ref().map(vpa_name).or(workload.vpa_unknown.is_none().then(|| "(none)".into()));
        let of = |container: Option<&SizedContainer>, balances: Balances| {
            let first = [
                text(&workload.key.namespace),
                text(&workload.key.kind.name),
                text(&workload.key.name),
                optional(vpa.as_deref()),
                optional(workload.mode.as_deref()),
                shown(workload.pods),
                workload.from_template.to_string(),
                optional(container.map(|it| it.name.as_str())),
            ];
            let of_one_pod = container.map(|it| {
                [&it.requests, &it.template_requests, &it.target, &it.lower_bound, &it.upper_bound, &it.uncapped_target]
            });
            let balances = if workload.from_template { Balances::default() } else { balances };
            let cells = row(&first, |resource| {
                let each = of_one_pod.map(|all| all.map(|it| it.as_ref()?.get(resource))).unwrap_or_default();
                [each, figures(balances.get(resource))].concat()
            });
            [cells, learned(container.and_then(|it| it.learning))].concat()
        };
        let rest = workload.beside_containers();
        let has_rest = workload.containers.is_empty() || rest != Balances::zero() && workload.pods.is_some();
        let of_containers = workload.containers.iter().map(|it| of(Some(it), it.balances));
        let rows = of_containers.chain(has_rest.then(|| of(None, rest)));
        rows.map(|row| in_cluster(workload.cluster_name.as_deref(), row)).collect_vec()
    });
    table([by_cluster(is_several, headings)].into_iter().chain(rows))
}

pub fn totals(totals: &[Totals], is_several: bool) -> anyhow::Result<String> {
    let rows = totals.iter().map(|it| {
        let first =
            [optional(it.namespace.as_deref()), it.workloads.to_string(), it.without_vpa.to_string(), shown(it.pods)];
        in_cluster(it.cluster_name.as_deref(), row(&first, |resource| figures(it.balances.get(resource))))
    });
    let headings = headings(&["namespace", "workloads", "withoutVpa", "pods"], &BALANCE);
    table([by_cluster(is_several, headings)].into_iter().chain(rows))
}

/// A row for each container in a recommendation, and for each VPA that has none.
pub fn vpas(vpas: &[VpaSummary], is_several: bool) -> anyhow::Result<String> {
    let first = ["namespace", "kind", "name", "targetKind", "targetName", "mode", "created", "container"];
    let rows = vpas.iter().flat_map(|vpa| {
        let of = |container: Option<&ContainerRecommendation>| {
            let first = [
                text(&vpa.key.namespace),
                text(&vpa.key.kind.name),
                text(&vpa.key.name),
                optional(vpa.target.as_ref().map(|it| &*it.kind.name)),
                optional(vpa.target.as_ref().map(|it| it.name.as_str())),
                optional(vpa.mode.as_deref()),
                shown(vpa.created),
                optional(container.map(|it| it.container_name.as_str())),
            ];
            let bounds = container.map(|it| [&it.target, &it.lower_bound, &it.upper_bound, &it.uncapped_target]);
            let figures = |resource| bounds.map(|all| all.map(|it| Amounts::of(it).get(resource))).unwrap_or_default();
            in_cluster(vpa.cluster_name.as_deref(), row(&first, figures))
        };
        match &vpa.recommendation {
            Some(recommendation) => recommendation.containers.iter().map(|it| of(Some(it))).collect(),
            None => vec![of(None)],
        }
    });
    table([by_cluster(is_several, headings(&first, &BOUNDS))].into_iter().chain(rows))
}

/// A row for each container of the next pod. What is of the whole plan is in its first row, so that a column adds up.
pub fn plans(plans: &[Plan], is_several: bool) -> anyhow::Result<String> {
    let of_row = ["namespace", "name", "mode", "verdict", "container"];
    let of_plan = [
        "pods",
        "evictionsAtOnce",
        "evictions",
        "resizesAtOnce",
        "resizes",
        "refused",
        "risks",
        "findings",
        "unknown",
        "pastSince",
        "pastEvictions",
        "pastResizes",
        "pastApproximate",
    ];
    let figures =
        ["Request", "NextRequest", "Limit", "NextLimit", "Freed", "Added", "PastRequested", "PastWouldRequest"];
    let rows = plans.iter().flat_map(|plan| {
        let next = plan.next_pod.iter().flat_map(|pod| &pod.containers).map(Some).pad_using(1, |_| None);
        next.enumerate().map(move |(place, next)| {
            let (whole, past) = (Some(plan).filter(|_| place == 0), plan.past.as_ref().filter(|_| place == 0));
            let [evictions, resizes] = [plan.evictions, plan.resizes].map(|tally| whole.and(tally));
            let first = [
                text(&plan.vpa.namespace),
                text(&plan.vpa.name),
                optional(plan.mode.as_deref()),
                plan.verdict.to_string(),
                optional(next.map(|it| it.name.as_str())),
                shown(whole.and(plan.pods)),
                shown(evictions.map(|it| it.first_pass)),
                shown(evictions.map(|it| it.total)),
                shown(resizes.map(|it| it.first_pass)),
                shown(resizes.map(|it| it.total)),
                optional(whole.and_then(|it| it.next_pod.as_ref()?.refused.as_deref())),
                shown(whole.map(|it| it.risks.iter().map(|risk| risk.reason).join(", "))),
                shown(whole.map(|it| it.findings.iter().map(|finding| finding.reason).join(", "))),
                shown(whole.map(|it| text(&it.unknown.join("; ")))),
                shown(past.map(|it| it.since)),
                shown(past.map(|it| it.evictions)),
                shown(past.map(|it| it.resizes)),
                shown(past.map(|it| it.approximate)),
            ];
            let today = plan.containers.iter().find(|today| next.is_some_and(|next| next.name == today.name));
            let figures = |resource: Resource| {
                let request = |it: Option<&ContainerResources>| Amounts::of(&it?.requests).get(resource);
                let limit = |it: Option<&ContainerResources>| Amounts::of(&it?.limits).get(resource);
                let change = whole.map(|it| it.counted_change(resource)).unwrap_or_default();
                let (was, would) =
                    past.map(|it| it.averages(resource)).map(|it| (it.requested, it.would_request)).unzip();
                [request(today), request(next), limit(today), limit(next), change.freed, change.added, was, would]
            };
            let cells = [row(&first, figures), learned(whole.and_then(|it| it.learning))].concat();
            in_cluster(plan.cluster_name.as_deref(), cells)
        })
    });
    let mut headings = headings(&[&of_row[..], &of_plan].concat(), &figures);
    headings.extend(LEARNING.map(String::from));
    table([by_cluster(is_several, headings)].into_iter().chain(rows))
}

pub fn findings(findings: &[Finding], is_several: bool) -> anyhow::Result<String> {
    let first = [
        "severity",
        "namespace",
        "kind",
        "name",
        "reason",
        "since",
        "message",
        "fix",
        "accepted",
        "file",
        "line",
        "id",
    ];
    let rows = findings.iter().map(|it| {
        let row = vec![
            it.severity.to_string(),
            text(&it.object.namespace),
            text(&it.object.kind.name),
            text(&it.object.name),
            it.reason.to_string(),
            shown(it.since),
            text(&it.message),
            text(&it.fix),
            optional(it.accepted.as_deref()),
            optional(it.file.as_deref()),
            shown(it.line),
            text(&it.id),
        ];
        in_cluster(it.cluster_name.as_deref(), row)
    });
    table([by_cluster(is_several, headings(&first, &[]))].into_iter().chain(rows))
}
