//! Plans: the safe apart from the risky, and what they add up to.

use itertools::Itertools;

use super::checkpoints::learned;
use super::sizing::{change, show};
use super::table::{Columns, Table, or_dash, wrap};
use super::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint, severity};
use crate::model::{Resource, Resources, count};
use crate::rules::plans::{Change, ContainerResources, Past, Plan, Verdict};
use crate::rules::sizing::Amount;
use crate::rules::upstream::updater::{Action, Tally};

/// `6 (3 at once, 2 passes)`.
fn tally(tally: Option<Tally>) -> String {
    match tally {
        None => "?".into(),
        Some(Tally { total: 0, .. }) => "0".into(),
        Some(Tally { first_pass, total, passes: 1 }) if first_pass == total => format!("{total} at once"),
        Some(Tally { first_pass, total, passes }) => {
            format!("{first_pass} at once, {total} in {passes} {}", if passes == 1 { "pass" } else { "passes" })
        }
    }
}

/// `app: cpu 100m → 587m, limit 200m → 1174m`, for each container that changes.
fn next_pod(plan: &Plan) -> Vec<String> {
    let Some(next) = &plan.next_pod else { return Vec::new() };
    let of_container = |new: &ContainerResources| {
        let old = plan.containers.iter().find(|old| old.name == new.name);
        let of_resource = |resource: Resource| {
            let step = |field: fn(&ContainerResources) -> &Resources| {
                let [from, to] = [old, Some(new)].map(|it| it.and_then(|it| resource.of(field(it))));
                [from, to].map(|value| value.map_or_else(|| "none".into(), |value| resource.show(value)))
            };
            let [request, limit] = [step(|it| &it.requests), step(|it| &it.limits)];
            let is_changed = !request.iter().all_equal() || !limit.iter().all_equal();
            let [request, limit] = [request, limit].map(|sides| sides.iter().dedup().join(" → "));
            let limit = if limit == "none" { String::new() } else { format!(" (limit {limit})") };
            is_changed.then(|| format!("{resource} {request}{limit}"))
        };
        let changes = Resource::ALL.into_iter().filter_map(of_resource).join(", ");
        (!changes.is_empty()).then(|| format!("Next pod's {}: {changes}", new.name))
    };
    let refused = next
        .refused
        .iter()
        .filter(|_| plan.risks.is_empty())
        .map(|cause| paint(RED, format_args!("The next pod is refused: {cause}.")));
    next.containers.iter().filter_map(of_container).chain(refused).collect()
}

fn past(past: &Past) -> String {
    let averages = Resource::ALL.map(|resource| {
        let averages = past.averages(resource);
        let [would, was] = [averages.would_request, averages.requested].map(|amount| show(resource, Some(amount)));
        format!("{resource} {would} instead of {was}")
    });
    format!(
        "Since {}: {}{} and {}; on average {}.",
        past.since.in_seconds(),
        if past.approximate { "about " } else { "" },
        count(past.evictions, "eviction"),
        count(past.resizes, "resize"),
        averages.join(", ")
    )
}

/// Why nothing happens yet to pods that are due or soon will be, unless a finding says so.
fn held_up(plan: &Plan) -> Option<String> {
    let mut idle = plan.next.iter().take_while(|it| ![Action::Evict, Action::Resize].contains(&it.next.action));
    let is_blocked = |action: Action| action == Action::Blocked && plan.findings.is_empty();
    let first = idle.find(|it| is_blocked(it.next.action) || ["AnotherVpa", "TooYoung"].contains(&&*it.next.reason))?;
    Some(format!("For now nothing happens to {}: {}.", count(first.pods, "pod"), first.next.message))
}

fn remarks(plan: &Plan) -> Vec<String> {
    let risks = plan.risks.iter().map(|risk| format!("{}: {}", paint(RED, risk.reason), risk.message));
    let findings = plan.findings.iter().filter(|finding| finding.accepted.is_none());
    let findings = findings.map(|it| format!("{} {}: {}", severity(it.severity), it.reason, it.message));
    let unknown = plan.unknown.iter().map(|cause| paint(YELLOW, format_args!("Unknown: {cause}.")));
    let outlook = next_pod(plan).into_iter().chain(held_up(plan)).chain(plan.past.as_ref().map(past));
    outlook.chain(risks).chain(findings).chain(unknown).collect()
}

/// The risky come last, since the end of a long output is what stays on the screen.
pub fn plans_table(plans: &[Plan], columns: Columns) -> String {
    let has_resizes = plans.iter().any(|plan| plan.resizes.is_some_and(|it| it.total > 0));
    let has_learning = plans.iter().any(|plan| plan.learning.is_some());
    let sections =
        [(Verdict::Safe, GREEN), (Verdict::Unknown, YELLOW), (Verdict::Risky, RED)].map(|(verdict, color)| {
            let headings =
                ["CLUSTER", "NAMESPACE", "VPA", "MODE", "PODS", "EVICTIONS", "RESIZES", "CPU", "MEMORY", "LEARNED"];
            let mut table =
                Table::new(&headings).with(columns).only_if(has_resizes, "RESIZES").only_if(has_learning, "LEARNED");
            let own = plans.iter().filter(|plan| plan.verdict == verdict).collect_vec();
            for plan in &own {
                let names =
                    [or_dash(plan.cluster_name.as_ref()), plan.vpa.namespace.to_string(), plan.vpa.name.to_string()];
                let pods = plan.pods.map_or_else(|| "?".into(), |pods| pods.to_string());
                let counts = [or_dash(plan.mode.as_ref()), pods, tally(plan.evictions), tally(plan.resizes)];
                let changes = Resource::ALL.map(|resource| (resource, plan.change(resource)));
                let changes = changes.map(|(resource, Change { freed, added })| change(resource, freed, added));
                table.row_with([&names[..], &counts, &changes, &[learned(plan.learning)]].concat(), remarks(plan));
            }
            let title = paint(color.bold(), format_args!("{verdict}: {}", count(own.len(), "VPA")));
            (!own.is_empty()).then(|| format!("{title}\n{}", table.render()))
        });
    let totals = (!plans.is_empty()).then(|| wrap(&paint(BOLD, totals(plans)), 0) + "\n");
    sections.into_iter().flatten().chain(totals).join("\n")
}

/// In a sentence or two, without color.
pub fn totals(plans: &[Plan]) -> String {
    let sum = |field: fn(&Plan) -> Option<Tally>| {
        plans.iter().filter_map(field).fold(Tally::default(), |sum, it| Tally {
            first_pass: sum.first_pass + it.first_pass,
            total: sum.total + it.total,
            passes: sum.passes.max(it.passes),
        })
    };
    let amounts = |field: fn(Change) -> Option<Amount>| {
        let sum = |resource| {
            plans.iter().filter_map(|plan| field(plan.counted_change(resource))).fold(Amount::default(), Amount::plus)
        };
        Resource::ALL.map(|resource| format!("{resource} {}", show(resource, Some(sum(resource))))).join(" and ")
    };
    let uncounted = plans.iter().filter(|plan| plan.evictions.is_none()).count();
    if uncounted == plans.len() {
        return "Evictions and resizes cannot be counted without the pods.".into();
    }
    let sums = [("evictions", sum(|plan| plan.evictions)), ("resizes", sum(|plan| plan.resizes))];
    let sums =
        sums.into_iter().filter(|(_, sum)| sum.total > 0).map(|(what, sum)| format!("{what}: {}", tally(Some(sum))));
    let mut text = match { sums }.join("; ") {
        none if none.is_empty() => "Nothing is evicted or resized now.".to_owned(),
        sums => format!("In all, {sums}. That frees {}, and adds {}.", amounts(|it| it.freed), amounts(|it| it.added)),
    };
    text.extend((uncounted > 0).then(|| format!(" {} could not be counted.", count(uncounted, "VPA"))));
    let pasts = plans.iter().filter_map(|plan| plan.past.as_ref()).map(|past| (past.evictions, past.resizes));
    text.extend(pasts.reduce(|a, b| (a.0 + b.0, a.1 + b.1)).map(|(evictions, resizes)| {
        format!(" Looking back: {} and {}.", count(evictions, "eviction"), count(resizes, "resize"))
    }));
    text
}

pub fn assumptions(plans: &[Plan]) -> String {
    let assumed = plans.iter().flat_map(|plan| &plan.assumed).unique();
    assumed.map(|what| paint(DIM, wrap(&format!("Note: {what}."), 0)) + "\n").collect()
}

/// For a report that has its own list of findings. `None` where there is nothing to tell.
pub fn summary(plan: &Plan) -> Option<String> {
    let counts = [("Evictions", plan.evictions), ("Resizes", plan.resizes)].into_iter();
    let counts =
        counts.filter(|(_, it)| it.is_some_and(|it| it.total > 0)).map(|(what, it)| format!("{what}: {}.", tally(it)));
    let sentences = counts.chain(plan.risks.iter().map(|risk| risk.message.clone())).join(" ");
    (!sentences.is_empty()).then_some(sentences)
}
