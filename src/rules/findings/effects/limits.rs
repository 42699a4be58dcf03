//! A limit that VPA lowers along with the request, since it keeps their ratio.
//!
//! The harm is seen when a container whose CPU limit is below its template's has restarted twice, not for want of
//! memory, and has backed off in the last five minutes. It is foreseen when a cap takes the next pod's memory limit
//! below both today's limit and what the recommender wants.

use serde_json::Value;

use super::capped;
use super::working_vpa::WorkingVpa;
use crate::model::{JsonText, Read, Resource, Severity, clipped, place};
use crate::rules::findings::pods::sample;
use crate::rules::findings::{Finding, Reason, policies};
use crate::rules::upstream::size::{Part, Units, is_below};

pub(super) fn examine(working: &WorkingVpa<'_, '_>, found: &[Finding]) -> Read<Option<Finding>> {
    if let Some(seen) = throttled(working)? {
        return Ok(Some(seen));
    }
    let says_more = |it: &Finding| {
        matches!(it.reason, Reason::OutOfMemory | Reason::RecommendationCapped) && it.severity == Severity::Error
    };
    if !working.is_sizing() || found.iter().any(says_more) { Ok(None) } else { foreseen(working, found) }
}

/// Whether a finding is of a crash loop under a lowered limit.
pub(super) fn is_seen(finding: &Finding) -> bool {
    finding.reason == Reason::LimitLowered && finding.id.ends_with(Resource::Cpu.name())
}

/// Too little CPU makes a container miss its probes, most of all while it starts.
fn throttled(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let mut looping = Vec::new();
    for (object, pod) in working.managed.live() {
        for status in pod.status.containers.iter().filter(|status| status.restarts > 1) {
            if let Some(limits) = working.lowered(object, &status.name, Resource::Cpu)?
                && working.context.crash_loops(object, status)?
            {
                looping.push((&object.key.name, &status.name, limits));
                break;
            }
        }
    }
    let Some((pod, name, limits)) = looping.first() else { return Ok(None) };
    let [from, to] = limits.map(|limit| Resource::Cpu.show_units(limit));
    let message = format!(
        "The container {} is in a crash loop, in {}. VPA lowered its CPU limit from {from} to {to}, which may make it \
         miss its probes.",
        clipped(name),
        sample(pod, looping.len(), false)
    );
    let (restore, patch) = restoring(working, name, Resource::Cpu)?.unwrap_or_default();
    let fix = format!("{restore} Delete the pods if the updater does not replace them.").trim_start().to_owned();
    // Any crash loop may be under such a limit, so it is urgent only once an eviction has been seen to begin it.
    let finding = working.finding(Reason::LimitLowered, message, fix).about(Resource::Cpu.name());
    let harming = working.context.logged(&finding.id)?.and_then(|open| open.details).is_some_and(|it| it.is_harming);
    Ok(Some(Finding { patch, harming, ..finding }))
}

/// Only a cap takes the next pod's limit below what the recommender wants.
fn foreseen(working: &WorkingVpa<'_, '_>, found: &[Finding]) -> Read<Option<Finding>> {
    let (vpa, around, memory) = (working.vpa, &working.context.around, Resource::Memory);
    for grant in vpa.grants(&working.next_pod()?.plain, around.ranges()?) {
        let (name, request) = (&grant.container.name, grant.target.value);
        let is_sized = grant.resource == memory && grant.container.part == Part::Main;
        let Some(limit) = grant.limit_for(request).filter(|limit| is_sized && is_below(*limit, grant.wanted)) else {
            continue;
        };
        let in_force = working.managed.live().filter_map(|(_, pod)| pod.sized_containers().find(|it| it.name == *name));
        let today = in_force.filter_map(|container| Units::of(&container.limits).memory).max();
        let Some(today) = today.filter(|today| is_below(limit, *today)) else { continue };
        if vpa.is_at_floor(name, memory, &around.setup) || !vpa.settings.policy(name).controls(memory) {
            continue;
        }
        let ([from, to], (held, fix)) =
            ([today, limit].map(|it| memory.show_units(it)), capped::describe(working, &grant));
        let message = format!(
            "The memory limit of the container {} falls from {from} to {to}, so it may be OOM-killed: {held}.",
            clipped(name)
        );
        let fix = format!("To keep the limit, {fix}; or set controlledValues to RequestsOnly.");
        // A proposal that starves the pods gets one error for that.
        let starved_at = found.iter().all(|it| it.starved_at.is_none()).then_some(request as f64);
        return Ok(Some(Finding {
            starved_at,
            ..working.finding(Reason::LimitLowered, message, fix).about(memory.name())
        }));
    }
    Ok(None)
}

/// How to give the next pod its template's limit again, if it would not have that, with a patch where no cap is in the
/// way.
pub(super) fn restoring(
    working: &WorkingVpa<'_, '_>,
    name: &str,
    resource: Resource,
) -> Read<Option<(String, Option<JsonText>)>> {
    let next_pod = working.next_pod()?;
    let [planned, sized] = [&next_pod.plain, &next_pod.sized].map(|pod| pod.container(name)?.limits[resource]);
    let request = next_pod.plain.container(name).and_then(|container| container.requests[resource]);
    let is_lowered = sized.zip(planned).is_some_and(|(sized, planned)| is_below(sized, planned));
    let Some(request) = request.filter(|_| is_lowered) else { return Ok(None) };
    let least = resource.quantity(request).0;
    let is_capped =
        Units::of(&working.vpa.settings.policy(name).max_allowed)[resource].is_some_and(|most| most < request);
    let bounds = if is_capped { format!("maxAllowed.{resource} and minAllowed") } else { "minAllowed".to_owned() };
    let fix = format!(
        "To restore the limit, raise {bounds}.{resource} for {} to {least}, or set controlledValues to RequestsOnly.",
        clipped(name)
    );
    let patch = policies::patch(&working.vpa.record, |all| {
        policies::add_own(all, name);
        let own = all.iter_mut().find(|policy| policies::names_container(policy, name));
        own.into_iter().for_each(|own| place(own, &["minAllowed", resource.name()], Value::from(least.as_str())));
    });
    Ok(Some((fix, patch.filter(|_| !is_capped))))
}
