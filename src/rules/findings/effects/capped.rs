//! A request that is held below what the recommender wants.
//!
//! A cap is usually meant, so it is worth a word and no more. Too little CPU only slows a container;
//! too little memory kills it.

use std::collections::HashMap;
use std::time::Duration;

use super::kills::Kill;
use super::working_vpa::WorkingVpa;
use crate::model::{Read, Resource, Severity, Text, abridged, clipped};
use crate::rules::findings::finding::MAX_PER_REASON;
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::capping::{Cap, Grant};
use crate::rules::upstream::size::{Part, is_below};

/// A pod shows its last OOM kill for as long as it lives.
const OOM_COUNTS_FOR: Duration = Duration::from_secs(7 * 86_400);
/// How a fix begins.
const OPTIONAL: &str = "None is needed if that is meant. Otherwise";
const NEEDED: &str = "To give it more,";

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Vec<Finding>> {
    working.sees_caps();
    let mut grants = working.vpa.grants(&working.next_pod()?.plain, working.context.around.ranges()?);
    let is_controlled = |grant: &Grant<'_>| working.vpa.settings.policy(&grant.container.name).controls(grant.resource);
    let is_held = |grant: &Grant<'_>| is_below(grant.of_wanted.value, grant.wanted);
    grants.retain(|grant| grant.container.part == Part::Main && is_held(grant) && is_controlled(grant));
    let by_container = grants.chunk_by(|a, b| a.place == b.place).take(MAX_PER_REASON);
    by_container.filter_map(|held| of_container(working, held).transpose()).collect()
}

fn of_container(working: &WorkingVpa<'_, '_>, grants: &[Grant<'_>]) -> Read<Option<Finding>> {
    let Some(container) = grants.first().map(|grant| &grant.container.name) else { return Ok(None) };
    let (name, mut held, mut fixes) = (clipped(container), Vec::new(), Vec::new());
    for grant in grants {
        let (words, fix) = describe(working, grant);
        held.push(words);
        fixes.push(fix);
    }
    let memory = grants.iter().find(|grant| grant.resource == Resource::Memory);
    let Harm { severity, words, starved_at } = memory.map(|grant| harm(working, grant)).transpose()?.unwrap_or(NO_HARM);
    let lead = if severity == Severity::Info { OPTIONAL } else { NEEDED };
    let message = format!("For the container {name}, {}.{words}", held.join(", and "));
    let finding = working.finding(Reason::RecommendationCapped, message, format!("{lead} {}.", fixes.join("; and ")));
    Ok(Some(Finding { severity, starved_at, ..finding.about(name) }))
}

/// What holds a request below what the recommender wants, and how to lift that.
pub(super) fn describe(working: &WorkingVpa<'_, '_>, grant: &Grant<'_>) -> (String, String) {
    let (Grant { container, resource, wanted, of_wanted, target, .. }, link) = (grant, working.link);
    let (name, mut held) = (clipped(&container.name), of_wanted.value);
    let (by, fix) = match &of_wanted.cap {
        _ if !is_below(held, *wanted) => {
            held = target.value;
            let fix = format!("raise the recommender's --container-recommendation-max-allowed-{resource}");
            ("a flag of the recommender".to_owned(), fix)
        }
        Some(Cap::Limit) => (
            "the container's limit, under RequestsOnly,".to_owned(),
            format!("raise the {resource} limit of {name} in {link}, or set controlledValues to RequestsAndLimits"),
        ),
        Some(cap @ Cap::LimitRange(_)) => (
            cap.to_string(),
            format!("raise the LimitRange's max {resource}, or bring the limit of {name} closer to its request"),
        ),
        _ => {
            let policy = clipped(working.vpa.settings.policy_name(&container.name));
            ("maxAllowed".to_owned(), format!("raise maxAllowed.{resource} in the policy for {policy:?}"))
        }
    };
    let [at, of] = [held, *wanted].map(|amount| resource.show_units(amount));
    (format!("{by} holds {resource} at {at} where the recommender wants {of}"), fix)
}

/// What comes of a cap on memory.
struct Harm {
    severity: Severity,
    words: String,
    starved_at: Option<f64>,
}

const NO_HARM: Harm = Harm { severity: Severity::Info, words: String::new(), starved_at: None };

fn harm(working: &WorkingVpa<'_, '_>, grant: &Grant<'_>) -> Read<Harm> {
    let (name, granted, wanted) = (&grant.container.name, grant.of_wanted.value, grant.wanted);
    let limit = grant.limit_for(granted);
    let killed = killed_at(working, name, limit.unwrap_or(granted))?;
    if !killed.is_empty() {
        let words = format!(" It was OOM-killed at that size, in {}.", abridged(killed, ", "));
        return Ok(Harm { severity: Severity::Error, words, ..NO_HARM });
    }
    if working.vpa.is_at_floor(name, Resource::Memory, &working.context.around.setup) {
        return Ok(NO_HARM);
    }
    // A container that is held at its own limit has as much as it had before.
    let lower = working
        .vpa
        .advice(name)
        .and_then(|advice| advice.lower.memory)
        .filter(|_| grant.of_wanted.cap != Some(Cap::Limit));
    let starved_at = lower.filter(|lower| is_below(granted, *lower)).map(|_| granted as f64);
    Ok(match granted < wanted / 2 {
        true => Harm { severity: Severity::Warning, words: " That is under half the memory.".into(), starved_at },
        false => Harm { starved_at, ..NO_HARM },
    })
}

/// The pods in which a container ran out of memory though it had as much as the next one will.
fn killed_at(working: &WorkingVpa<'_, '_>, name: &str, allowed: u64) -> Read<Vec<Text>> {
    let mut killed = Vec::new();
    for pod in &working.managed.pods {
        if let Some(kill) = Kill::shown(working.context, pod, name)?
            && kill.memory.is_some_and(|had| !is_below(had, allowed))
            && !kill.time.is_some_and(|time| working.context.has_passed(time.plus(OOM_COUNTS_FOR)))
        {
            killed.push(kill.pod);
        }
    }
    Ok(killed)
}

/// Makes it an error where a proposal caps memory below what the pods need, and lower than it was.
pub fn newly_starved(before: &[Finding], after: &mut [Finding]) {
    let earlier: HashMap<&str, f64> = before.iter().filter_map(|it| Some((it.id.as_str(), it.starved_at?))).collect();
    for finding in after {
        if finding.starved_at.is_some_and(|new| earlier.get(finding.id.as_str()).is_none_or(|old| new < *old)) {
            finding.severity = Severity::Error;
            finding.message += " That is less than its pods need today.";
            finding.fix = finding.fix.replace(OPTIONAL, NEEDED);
        }
    }
}
