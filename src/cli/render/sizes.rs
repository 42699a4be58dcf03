//! Pods and containers, with what they really request.

use itertools::Itertools;

use super::checkpoints::learned;
use super::table::{Table, amount, or_dash, wrap};
use super::terminal::{RED, YELLOW, paint};
use crate::model::{Resource, Resources};
use crate::query::pods::PodSummary;
use crate::rules::sizing::sizes::ContainerSize;
use crate::rules::upstream::updater::{Action, Next};

/// A column that would be empty is left out, but for what the pods request.
pub fn sizes_table(containers: &[ContainerSize]) -> String {
    let has = |field: fn(&ContainerSize) -> &Resources| containers.iter().any(|it| !field(it).is_empty());
    let is_capped =
        |it: &ContainerSize| ![&Resources::new(), &it.recommended.target].contains(&&it.recommended.uncapped_target);
    let headings = [
        "CONTAINER",
        "RESOURCE",
        "REQUEST",
        "TEMPLATE",
        "LIMIT",
        "LOWER",
        "TARGET",
        "UPPER",
        "UNCAPPED",
        "MIN",
        "MAX",
        "LEARNED",
    ];
    let is_recommended = has(|it| &it.recommended.target);
    let mut table = ["LOWER", "TARGET", "UPPER"]
        .into_iter()
        .fold(Table::new(&headings), |table, it| table.only_if(is_recommended, it))
        .only_if(
            containers.iter().flat_map(|it| [&it.limits, &it.template_limits]).flatten().any(|it| !it.is_empty()),
            "LIMIT",
        )
        .only_if(containers.iter().any(is_capped), "UNCAPPED")
        .only_if(has(|it| &it.min_allowed), "MIN")
        .only_if(has(|it| &it.max_allowed), "MAX")
        .only_if(containers.iter().any(|it| it.learning.is_some()), "LEARNED");
    for it in containers {
        let requested = it.requests.iter().chain(&it.template_requests).flat_map(Resources::keys);
        let requested = requested.filter(|name| Resource::named(name).is_some());
        for resource in requested.chain(it.recommended.target.keys()).sorted().dedup() {
            let cell = |amounts: Option<&Resources>| {
                or_dash(amounts.and_then(|it| it.get(resource)).map(|it| amount(resource, it)))
            };
            let range = [&it.lowest_requests, &it.highest_requests]
                .map(|extreme| cell(extreme.as_ref().or(it.requests.as_ref())));
            let bounds = &it.recommended;
            let rest = [
                &bounds.lower_bound,
                &bounds.target,
                &bounds.upper_bound,
                &bounds.uncapped_target,
                &it.min_allowed,
                &it.max_allowed,
            ];
            let cells = [
                it.name.clone(),
                resource.to_string(),
                range.iter().dedup().join(" to "),
                cell(it.template_requests.as_ref()),
                limit_cell([&it.limits, &it.template_limits].map(|limits| limits.as_ref().map(|it| cell(Some(it))))),
            ];
            table.row(
                cells
                    .into_iter()
                    .chain(rest.map(|amounts| cell(Some(amounts))))
                    .chain([learned(it.learning)])
                    .collect_vec(),
            );
        }
    }
    let tentative = containers.iter().filter_map(|it| Some((&it.name, it.learning.filter(|it| it.tentative)?)));
    let notes =
        tentative.map(|(name, learning)| format!("! The target for {name} has only {learning}, and may be far off."));
    table.render() + &notes.map(|note| paint(YELLOW, wrap(&note, 0)) + "\n").join("")
}

/// From the pods' and the template's, where each is known.
fn limit_cell(limits: [Option<String>; 2]) -> String {
    match limits {
        [Some(limit), Some(of_template)] if limit != of_template && of_template != "-" => {
            format!("{limit} (template {of_template})")
        }
        [limit, of_template] => or_dash(limit.or(of_template)),
    }
}

/// `CrashLoopBackOff (OOM-killed)`.
pub fn pod_state(pod: &PodSummary) -> String {
    let state = or_dash(pod.state.as_ref().or(pod.phase.as_ref()));
    match pod.oom_killed.is_empty() {
        true if matches!(&*state, "CrashLoopBackOff" | "Unschedulable" | "ResizeInfeasible") => paint(RED, state),
        true => state,
        false => paint(RED, format_args!("{state} (OOM-killed)")),
    }
}

/// `Evict (BelowLowerBound)`.
pub fn next_step(Next { action, reason, .. }: &Next) -> String {
    match action {
        Action::Keep | Action::Unknown => action.to_string(),
        _ => paint(YELLOW, format_args!("{action} ({reason})")),
    }
}
