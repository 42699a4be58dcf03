//! A container that keeps being OOM-killed, and why VPA does not cure it.
//!
//! `kills` decides when the finding opens and closes. The finding is harming while the container backs off, and for
//! 15 minutes after a kill. A cap that kills is reported as `RecommendationCapped` instead, unless that finding is
//! accepted or the kills outlast the cap.

use std::collections::BTreeSet;

use itertools::Itertools;

use super::kills::{self, Starving};
use super::remedies::{DELETE_PODS, Remedies};
use super::working_vpa::WorkingVpa;
use super::{capped, limits};
use crate::model::{Object, Read, Resource, Severity, Text, clipped};
use crate::rules::findings::finding::MAX_PER_REASON;
use crate::rules::findings::pods::sample;
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::size::{PodSize, is_below, observed_containers};
use crate::rules::upstream::updater::Step;

/// Why the kills go on.
struct Diagnosis {
    cause: String,
    fix: String,
    /// Whether the cause is an obstacle of the updater's.
    is_blocked: bool,
}

/// Adds to `found`, where a cap's finding may say it already. Returns whether it has named the updater's obstacle.
pub(super) fn examine(working: &WorkingVpa<'_, '_>, is_served: bool, found: &mut Vec<Finding>) -> Read<bool> {
    let is_open = working.logged(Reason::OutOfMemory)?.is_some();
    let statuses = working.managed.pods.iter().filter_map(|pod| pod.pod()).flat_map(|pod| &pod.status.containers);
    let mut names = BTreeSet::from_iter(statuses.filter(|it| it.oom_kill.is_some()).map(|it| &it.name));
    names.extend(working.containers.main.iter().filter(|_| is_open));
    let (mut own, is_main) = (None, |name: &&Text| working.containers.any_main.contains(*name));
    for name in names.into_iter().filter(is_main).take(MAX_PER_REASON) {
        let Some(starving) = kills::starving(working, name, &answered_for(working, name, is_served)?, is_open)? else {
            continue;
        };
        let id = format!("{}/{}", Finding::id_of(Reason::RecommendationCapped, &working.object.key), clipped(name));
        let mut of_cap = found.iter_mut().find(|it| it.id == id && it.severity == Severity::Error);
        // Whoever accepts a cap has not accepted a crash loop.
        of_cap.iter_mut().for_each(|it| it.accept_by(&working.object.meta));
        match of_cap.filter(|it| it.accepted.is_none()) {
            Some(of_cap) => of_cap.harming = starving.is_acute,
            None if own.as_ref().is_none_or(|(_, other): &(_, Starving<'_>)| other.pods.is_empty()) => {
                own = Some((name, starving));
            }
            None => {}
        }
    }
    let Some((name, Starving { pods, is_acute })) = own else { return Ok(false) };
    let (finding, is_blocked) = match pods.first() {
        Some(pod) => describe(working, name, pod, pods.len())?,
        None => {
            let message = format!(
                "The container {} kept being OOM-killed. Those pods were replaced or resized, and have yet to last.",
                clipped(name)
            );
            (
                working.finding(Reason::OutOfMemory, message, "Wait: it closes once they have run for a while.".into()),
                false,
            )
        }
    };
    found.push(Finding { harming: is_acute, ..finding });
    Ok(is_blocked)
}

/// The pods that the VPA answers for: all while it controls the container's memory, and later those that it has
/// lowered.
fn answered_for<'a>(working: &'a WorkingVpa<'_, '_>, name: &str, is_served: bool) -> Read<Vec<&'a Object>> {
    let vpa = working.vpa;
    let controls =
        is_served && vpa.record.applies_recommendations() && vpa.settings.policy(name).controls(Resource::Memory);
    let mut pods = Vec::new();
    for pod in &working.managed.pods {
        // VPA never sizes a container that another webhook adds after its own.
        let is_observed = || observed_containers(&pod.meta).is_none_or(|names| names.contains(name));
        if controls && is_observed() || working.lowered(pod, name, Resource::Memory)?.is_some() {
            pods.push(&**pod);
        }
    }
    Ok(pods)
}

/// `pod` is the last to be killed, of so many.
fn describe(working: &WorkingVpa<'_, '_>, name: &Text, pod: &Object, pods: usize) -> Read<(Finding, bool)> {
    let show = |bytes: u64| Resource::Memory.show_units(bytes);
    let size = pod.pod().map(|it| PodSize::of(&pod.meta, it)).unwrap_or_default();
    let limit = size.container(name).and_then(|container| container.limits.memory);
    let lowered = working.lowered(pod, name, Resource::Memory)?;
    let at = match (lowered, limit) {
        (Some([from, to]), _) => format!("VPA lowered its memory limit from {} to {}.", show(from), show(to)),
        (None, Some(limit)) => format!("Its memory limit is {}.", show(limit)),
        (None, None) => "It has no memory limit, so its node runs out.".to_owned(),
    };
    let Diagnosis { cause, fix, is_blocked } = diagnose(working, name, pod, limit.is_some())?;
    let message = format!(
        "The container {} keeps being OOM-killed, in {}. {at} {cause}",
        clipped(name),
        sample(&pod.key.name, pods, false)
    );
    let finding = working.finding(Reason::OutOfMemory, message, fix);
    Ok(match limits::restoring(working, name, Resource::Memory)?.filter(|_| lowered.is_some() && !is_blocked) {
        Some((restore, patch)) => (Finding { fix: format!("{restore} {}", finding.fix), patch, ..finding }, false),
        None => (finding, is_blocked),
    })
}

fn diagnose(working: &WorkingVpa<'_, '_>, name: &Text, pod: &Object, has_limit: bool) -> Read<Diagnosis> {
    let plain = |cause: String, fix: &str| Diagnosis { cause, fix: fix.to_owned(), is_blocked: false };
    let next = working.next_pod()?.sized.container(name).and_then(|it| it.limits.or(it.requests).memory);
    let has = kills::memory_of(pod, name).unwrap_or(0);
    let Some(next) = next.filter(|next| is_below(has, *next)) else {
        let (cause, fix) = why_no_more(working, name)?;
        return Ok(plain(cause, &fix));
    };
    let gets = format!("A new pod would get {}", Resource::Memory.show_units(next));
    let step = working.forecast()?.steps.iter().find(|(name, _)| *name == pod.key.name).map(|(_, step)| step);
    Ok(match step {
        // More of a request does not surely cure what a node kills, so the obstacle stays a finding of its own.
        Some(Step::Blocked(_, obstacles)) if has_limit => {
            let remedies = Remedies::new(working);
            let fix =
                obstacles.iter().map(|obstacle| remedies.for_obstacle(&pod.key.name, obstacle)).unique().join(" ");
            Diagnosis { cause: format!("{gets}, but {}.", obstacles.iter().join("; and ")), fix, is_blocked: true }
        }
        Some(Step::Keep(rest)) => plain(format!("{gets}, but the updater leaves this one: {rest}."), DELETE_PODS),
        Some(Step::Evict(..) | Step::Resize(_)) => plain(
            format!("{gets}, and the updater is due to see to that."),
            "If it does not within minutes, delete the pods, and look at the updater's log.",
        ),
        _ => plain(format!("{gets}."), DELETE_PODS),
    })
}

/// Why the next pod would have no more memory, and the fix.
fn why_no_more(working: &WorkingVpa<'_, '_>, name: &Text) -> Read<(String, String)> {
    const MEND: &str =
        "Until the recommender works, give the container more memory with minAllowed, and delete the pods.";
    let (vpa, next_pod) = (working.vpa, working.next_pod()?);
    let grants = vpa.grants(&next_pod.plain, working.context.around.ranges()?);
    let grant = grants.iter().find(|grant| grant.container.name == *name && grant.resource == Resource::Memory);
    let idle = working.context.around.setup.recommender_idle(vpa.settings.recommender.as_deref());
    let in_template = format!("Raise the memory limit of {} in {}", clipped(name), working.link);
    Ok(match (next_pod.skipped.or(idle), grant) {
        (Some(idle), _) => (format!("It gets no more while {idle}."), "Mend that first, then delete the pods.".into()),
        (_, None) => {
            ("It has no recommendation for its memory.".into(), format!("{in_template}, or mend the recommender."))
        }
        (_, Some(grant)) if is_below(grant.target.value, grant.wanted) => {
            let (held, fix) = capped::describe(working, grant);
            (format!("It gets no more, since {held}."), format!("To give it more, {fix}."))
        }
        (_, Some(grant)) if grant.container.limits.memory.is_some() && !vpa.settings.policy(name).scales_limits() => (
            "Under RequestsOnly, VPA leaves that as it is.".into(),
            format!("{in_template}, or set controlledValues to RequestsAndLimits."),
        ),
        _ if vpa.settings.condition("NoPodsMatched", "True").is_some() => {
            ("Its recommender says NoPodsMatched, and so does not see the kills.".into(), MEND.into())
        }
        _ => (
            "The recommender has not raised its target. One that works does so within minutes of a kill.".into(),
            "Make sure that the recommender runs. Until it raises the target, minAllowed gives the container more."
                .into(),
        ),
    })
}
