//! A request that is held below what the recommender wants.
//!
//! A cap is usually meant, so it is worth a word and no more. Too little CPU only slows a container;
//! too little memory kills it.

use std::collections::HashMap;
use std::time::Duration;

use super::working_vpa::WorkingVpa;
use crate::model::{Container, Meta, Object, Read, Resource, Severity, abridged, clipped};
use crate::rules::findings::finding::MAX_PER_REASON;
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::capping::{Cap, Ranges};

/// A pod shows its last OOM kill for as long as it lives.
const OOM_COUNTS_FOR: Duration = Duration::from_secs(7 * 86_400);
/// Upstream rounds what it scales.
const ROUNDING: f64 = 0.99;
/// The least memory that upstream recommends, shared among a pod's containers. It says nothing of their need.
const POD_MINIMUM: f64 = 250.0 * 1024.0 * 1024.0;
/// How a fix begins.
const OPTIONAL: &str = "None is needed if that is meant. Otherwise";
const NEEDED: &str = "To give it more,";

pub(super) fn examine(working: &WorkingVpa<'_>) -> Read<Vec<Finding>> {
    let (ranges, _) = working.context.ranges()?;
    let containers = working.next_pod(ranges).into_iter().filter(|container| !container.init);
    containers.filter_map(|it| of_container(working, &it, ranges).transpose()).take(MAX_PER_REASON).collect()
}

fn of_container(working: &WorkingVpa<'_>, container: &Container, ranges: &Ranges) -> Read<Option<Finding>> {
    let name = clipped(&container.name);
    let (mut held, mut fixes, mut killed, mut memory) = (Vec::new(), Vec::new(), Vec::new(), None);
    for (capping, recommended, target) in working.sized(container, ranges) {
        let resource = capping.resource;
        // The target in the status has been through the policy already, and perhaps an older one.
        let wanted = resource.of(&recommended.uncapped_target).unwrap_or(target);
        let (granted, Some(cap)) = capping.apply(wanted) else { continue };
        if granted >= wanted * ROUNDING {
            continue;
        }
        let (by, fix) = match cap {
            Cap::MaxAllowed => {
                let policy = clipped(working.settings.policy_name(&container.name));
                ("maxAllowed", format!("raise maxAllowed.{resource} in the policy for {policy:?}"))
            }
            Cap::Limit => (
                "the container's limit, under RequestsOnly,",
                format!(
                    "raise the {resource} limit of {name} in {}, or set controlledValues to RequestsAndLimits",
                    working.link
                ),
            ),
            Cap::LimitRange => (
                "a LimitRange",
                format!("raise the LimitRange's max {resource}, or bring the limit of {name} closer to its request"),
            ),
        };
        let [at, of] = [granted, wanted].map(|value| resource.show(value));
        held.push(format!("{by} holds {resource} at {at} where the recommender wants {of}"));
        fixes.push(fix);
        if resource == Resource::Memory {
            killed = killed_at(working, &container.name, capping.limit_for(granted).unwrap_or(granted))?;
            let is_minimum = (wanted * working.recommended.len() as f64 / POD_MINIMUM - 1.0).abs() < 1.0 - ROUNDING;
            memory = (!is_minimum).then(|| (granted, wanted, resource.of(&recommended.lower_bound)));
        }
    }
    if held.is_empty() {
        return Ok(None);
    }

    let (severity, harm) = match memory {
        _ if !killed.is_empty() => {
            (Severity::Error, format!(" It was OOM-killed at that size, in {}.", abridged(killed, ", ")))
        }
        Some((granted, wanted, _)) if granted < wanted / 2.0 => {
            (Severity::Warning, " That is under half the memory.".into())
        }
        _ => (Severity::Info, String::new()),
    };
    let lead = if severity == Severity::Info { OPTIONAL } else { NEEDED };
    let message = format!("For the container {name}, {}.{harm}", held.join(", and "));
    let finding = working.finding(Reason::RecommendationCapped, message, format!("{lead} {}.", fixes.join("; and ")));
    let starved_at = memory.and_then(|(granted, _, lower)| (granted < lower? * ROUNDING).then_some(granted));
    Ok(Some(Finding { severity, starved_at, ..finding.about(name) }))
}

/// The pods in which a container ran out of memory though it had as much as the next one will.
fn killed_at<'a>(working: &'a WorkingVpa<'_>, name: &str, allowed: f64) -> Read<Vec<&'a str>> {
    let had_enough = |pod: &Object| {
        let container = pod.pod().and_then(|pod| pod.sized_containers().find(|container| container.name == name));
        let had = container.and_then(|it| Resource::Memory.of(&it.limits).or(Resource::Memory.of(&it.requests)));
        had.is_some_and(|had| had >= allowed * ROUNDING)
    };
    let (context, mut killed) = (working.context, Vec::new());
    for pod in working.pods.selected.iter().map(|counted| &counted.object) {
        let status = pod.pod().and_then(|pod| pod.status.containers.iter().find(|status| status.name == name));
        let Some(kill) = status.and_then(|status| status.oom_kill).filter(|_| had_enough(pod)) else { continue };
        if kill.time.is_some_and(|time| context.has_passed(time.plus(OOM_COUNTS_FOR))) {
            continue;
        }
        // A resize in place may have cured it since, and the kill still shows.
        let then = kill.time.map(|time| context.as_it_was(pod, time)).transpose()?.flatten();
        if then.map_or(!pod.meta.annotations.contains_key(Meta::UPDATED_IN_PLACE), |then| had_enough(&then)) {
            killed.push(pod.key.name.as_str());
        }
    }
    Ok(killed)
}

/// Makes it an error where a proposal caps memory below the lower bound, and lower than it was.
pub fn newly_starved(before: &[Finding], after: &mut [Finding]) {
    let earlier: HashMap<&str, f64> = before.iter().filter_map(|it| Some((it.id.as_str(), it.starved_at?))).collect();
    for finding in after {
        if finding.starved_at.is_some_and(|new| earlier.get(finding.id.as_str()).is_none_or(|old| new < *old)) {
            finding.severity = Severity::Error;
            finding.message += " That is below today's lower bound, so its pods would run short of memory.";
            finding.fix = finding.fix.replace(OPTIONAL, NEEDED);
        }
    }
}
