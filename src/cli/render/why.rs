//! The parts of an explanation: the verdict, the owner chain, the candidates and the pods.

use itertools::Itertools;

use super::sizes::{next_step, pod_state};
use super::table::{Table, or_dash, wrap};
use super::terminal::{BOLD, DIM, GREEN, RED, YELLOW, paint};
use crate::model::{Resource, VpaCondition, reference};
use crate::query::pods::PodSummary;
use crate::rules::upstream::matching::{MatchReason, PodMatch, Verdict};
use crate::rules::upstream::owners::{LinkState, OwnerLink};

const PODS_SHOWN: usize = 10;

pub fn chain(root: &str, links: &[OwnerLink]) -> String {
    let mut table = Table::default();
    table.row([root.to_owned()]);
    for (depth, link) in links.iter().enumerate() {
        let detail = link.detail.as_deref().unwrap_or_default();
        let remark = match link.state {
            LinkState::Followed => String::new(),
            LinkState::Top => paint(GREEN, "top controller"),
            LinkState::Skipped => paint(DIM, format_args!("skipped: {detail}")),
            LinkState::Broken => paint(RED, format_args!("broken: {detail}")),
            LinkState::Unknown => paint(YELLOW, format_args!("unknown: {detail}")),
        };
        table.row([format!("{}└─ {}", "   ".repeat(depth), reference(&link.owner)), remark]);
    }
    table.render()
}

pub fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).join("\n")
}

/// A sentence a line. `whom` is what was matched.
pub fn verdict(matched: &PodMatch, whom: &str) -> String {
    let verdict = match (&matched.vpa, matched.reason) {
        (Some(vpa), _) => paint(GREEN.bold(), format_args!("{} controls {whom}", reference(vpa))),
        (None, MatchReason::Unknown) => paint(YELLOW.bold(), "Unknown"),
        (None, _) => paint(BOLD, format_args!("No VPA controls {whom}")),
    };
    let mut lines = format!("{verdict}: {}.\n", matched.message);
    let [updater, katalyst] = [&matched.updater_vpa, &matched.katalyst_vpa].map(|vpa| vpa.as_ref().map(reference));
    lines.extend(updater.map(|vpa| format!("The updater picks {vpa} instead, and goes by that one's numbers.\n")));
    lines.extend(katalyst.map(|vpa| format!("Katalyst applies {vpa}.\n")));
    lines
}

pub fn wrapped(lines: &str) -> String {
    lines.lines().map(|line| wrap(line, 0) + "\n").collect()
}

pub fn candidates_table(matched: &PodMatch) -> String {
    let mut candidates = Table::new(&["VPA", "VERDICT", "WHY"]);
    for it in &matched.candidates {
        let style = if it.verdict == Verdict::Controls { GREEN } else { YELLOW };
        candidates.row([it.vpa.name.to_string(), paint(style, format_args!("{:?}", it.verdict)), it.detail.clone()]);
    }
    candidates.render()
}

pub fn conditions_table(conditions: &[VpaCondition]) -> String {
    let mut table = Table::new(&["CONDITION", "STATUS", "MESSAGE"])
        .only_if(conditions.iter().any(|it| it.message.is_some()), "MESSAGE");
    for it in conditions {
        table.row([it.r#type.clone(), it.status.clone(), it.message.clone().unwrap_or_default()]);
    }
    table.render()
}

/// A line for each thing that the updater does next, with the reasoning for the first such pod.
pub fn next_pass(pods: &[PodSummary]) -> String {
    let by_step = pods.iter().sorted_by_key(|pod| (pod.next.action, &pod.next.reason));
    let groups = by_step.dedup_by_with_count(|a, b| (a.next.action, &a.next.reason) == (b.next.action, &b.next.reason));
    let line = |(pods, first): (usize, &PodSummary)| {
        let others = if pods > 1 { format!(" and {} more", pods - 1) } else { String::new() };
        format!("{} for {}{others}: {}.\n", first.next.action, first.key.name, first.next.message)
    };
    groups.map(line).collect()
}

/// The troubled pods come first.
pub fn pods_table(pods: &[PodSummary]) -> String {
    let mut table = Table::new(&["POD", "STATE", "RESTARTS", "NODE", "NEXT", "REQUESTS"]);
    let troubled_first =
        pods.iter().sorted_by_key(|pod| (pod.state == pod.phase && pod.oom_killed.is_empty(), pod.next.action));
    for (shown, pod) in (1..=PODS_SHOWN).zip(troubled_first) {
        let more = (shown == PODS_SHOWN && pods.len() > shown).then(|| format!("and {} more", pods.len() - shown));
        table.row_with(
            [
                pod.key.name.to_string(),
                pod_state(pod),
                pod.restarts.to_string(),
                or_dash(pod.node.as_ref()),
                next_step(&pod.next),
                pod.requests.values().map(Resource::show_all).join("; "),
            ],
            Vec::from_iter(more),
        );
    }
    table.render()
}
