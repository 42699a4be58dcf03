//! A pod that VPA took away, whose replacement does not run for any cause but its size.

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::Unchecked;
use super::context::HOUR;
use super::fit::{self, SCALE_UP};
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Meta, Object, Pod, Read, Text, Time, abridged, clipped, count};
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::owners;

/// A controller that says that it was refused has had its tries by then.
const AFTER_REFUSAL: Duration = Duration::from_mins(1);
const AFTER_SILENCE: Duration = Duration::from_mins(3);
/// Time enough for an autoscaler to add a node like those that there are.
const FOR_ROOM: Duration = Duration::from_mins(5);
/// The evictions of a few passes count as one round.
const ROUND: Duration = Duration::from_mins(5);
/// A generated name is cut to so many bytes, and then gets five letters.
const NAME_STEM: usize = 58;

/// `found` has the VPA's other findings. One on the size of its pods has the last word, unless it only guesses.
pub(super) fn examine(working: &WorkingVpa<'_, '_>, found: &mut Vec<Finding>) -> Read<()> {
    let of_size = |finding: &Finding| finding.reason == Reason::DoesNotFit;
    if working.managed.is_batch() || found.iter().any(|it| of_size(it) && it.harming) {
        return Ok(());
    }
    let is_throttled = found.iter().any(|it| it.reason == Reason::LimitLowered);
    if let Some(finding) = seen(working, is_throttled)? {
        found.retain(|it| !(of_size(it) && it.id.ends_with(fit::SUBJECT)));
        found.push(finding);
    } else if working.vpa.record.evicts() && working.is_sizing() && !found.iter().any(of_size) {
        found.extend(foreseen(working)?);
    }
    Ok(())
}

fn foreseen(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let Some(cause) = working.forecast()?.no_room.as_ref().filter(|_| working.sees_caps()) else { return Ok(None) };
    let message = format!(
        "The updater is due to evict a pod of {}, and its replacement will not run, even at the template's size: {cause}.{}",
        working.link,
        working.assumptions()
    );
    let fix = "Make room for a new pod. Until then, set updateMode to Initial.";
    Ok(Some(without_evictions(working.finding(Reason::ReplacementFailed, message, fix.into())).happening(false)))
}

fn without_evictions(finding: Finding) -> Finding {
    finding.patched(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}))
}

fn seen(working: &WorkingVpa<'_, '_>, is_throttled: bool) -> Read<Option<Finding>> {
    let (context, lacking) = (working.context, working.lacking());
    let is_suspect = |pod: &Pod| {
        pod.phase.as_deref() == Some("Pending")
            || !is_throttled && pod.status.containers.iter().any(|it| it.restarts > 1)
    };
    let suspects = working.managed.live().filter(|(_, pod)| is_suspect(pod)).collect_vec();
    if lacking == 0 && suspects.is_empty() {
        return Ok(None);
    }
    if working.vpa.record.evicts() {
        context.sees(&Kind::EVENT, Unchecked::Evictions);
    }
    // Its evictions may lie too far back by now. The pods that are older than those cannot be their replacements.
    let open =
        working.logged(Reason::ReplacementFailed)?.filter(|open| open.details.as_ref().is_some_and(|it| it.is_harming));
    let open_since = open.map(|open| open.since.minus(2 * SCALE_UP));
    let evicted = if open_since.is_some() { Vec::new() } else { evictions(working)? };
    if lacking > 0 && (open_since.is_some() || is_unreplaced(working, &evicted)) {
        return Ok(Some(missing(working, lacking)));
    }

    let (mut down, mut state) = (Vec::new(), "");
    for (object, pod) in suspects {
        let Some(created) = object.meta.created else { continue };
        let replaces =
            |(time, _): &&(Time, &Text)| (time.minus(2 * Meta::WEBHOOK_LAG)..=time.plus(ROUND)).contains(&created);
        let before = evicted.iter().rfind(replaces);
        if before.is_none() && open_since.is_none_or(|since| created < since) {
            continue;
        }
        let is_made_to_fit = context.scope.platform.capacity.is_partial;
        let has_waited = |time: Duration| open_since.is_some() || context.has_passed(created.plus(time));
        let own = match pod.is_running() {
            false if pod.node.is_none() => {
                has_waited(if is_made_to_fit { SCALE_UP } else { FOR_ROOM }).then_some("finds no node")
            }
            false => has_waited(SCALE_UP).then_some("does not start"),
            true => crashes_anew(working, object, before)?.then_some("is in a crash loop"),
        };
        if let Some(own) = own {
            state = if down.is_empty() { own } else { state };
            down.push(&object.key.name);
        }
    }
    let Some(first) = down.first() else { return Ok(None) };
    let message =
        format!("VPA evicted a pod of {}, and its replacement {state}: {}.", working.link, abridged(&down, ", "));
    Ok(Some(failed(working, message, format!("Mend what `kubectl describe pod {first}` says."))))
}

fn failed(working: &WorkingVpa<'_, '_>, message: String, mend: String) -> Finding {
    let finding = |fix: String| working.finding(Reason::ReplacementFailed, message, fix).happening(true);
    match working.vpa.record.evicts() {
        true => without_evictions(finding(format!(
            "{mend} Until then, set updateMode to Initial, so that it takes no more."
        ))),
        false => finding(mend),
    }
}

fn missing(working: &WorkingVpa<'_, '_>, lacking: usize) -> Finding {
    let failure = working.managed.target.workload().and_then(|workload| workload.failure.as_deref());
    let cause = match failure.map(|failure| (&failure.quota, clipped(&failure.reason))) {
        Some((Some(quota), _)) => format!("ResourceQuota {} refuses new ones", clipped(&quota.name)),
        Some((None, reason)) => format!("new ones are refused ({reason})"),
        None => "its controller has made no new one".to_owned(),
    };
    let message = format!("{} lacks {} since VPA's eviction: {cause}.", working.link, count(lacking, "pod"));
    failed(working, message, format!("Mend what the Events of {} say.", working.link))
}

/// VPA's recent evictions of the workload's pods, oldest first. A pod's name tells its controller even where the
/// log does not have the pod.
fn evictions<'a>(working: &WorkingVpa<'a, '_>) -> Read<Vec<(Time, &'a Text)>> {
    let (context, reported) = (working.context, working.context.evictions()?);
    if reported.is_empty() {
        return Ok(Vec::new());
    }
    let links = std::slice::from_ref(working.link);
    let sets = owners::descendants_among(context.view(), context.scope.namespace, links, Some(&[Kind::REPLICA_SET]))?;
    let own = Some(&working.link.name).filter(|_| working.managed.target.key.kind != Kind::DEPLOYMENT);
    let stems = sets.iter().map(|key| &key.name).chain(own).map(|name| format!("{name}-")).collect_vec();
    let is_own = |pod: &str| {
        let suffix =
            |stem: &String| pod.strip_prefix(stem.as_str()).or_else(|| pod.strip_prefix(stem.get(..NAME_STEM)?));
        stems.iter().filter_map(suffix).any(|suffix| !suffix.contains('-'))
    };
    let recent = reported.iter().filter(|(time, it)| is_own(&it.pod) && !context.has_passed(time.plus(2 * HOUR)));
    Ok(recent.map(|(time, eviction)| (*time, &eviction.pod)).sorted().collect())
}

/// Whether the last round has taken more pods than have come since, and those have had their time.
fn is_unreplaced(working: &WorkingVpa<'_, '_>, evicted: &[(Time, &Text)]) -> bool {
    let (managed, Some((last, _))) = (&working.managed, evicted.last()) else { return false };
    let round = evicted.iter().map(|(time, _)| *time).filter(|time| last.since(*time) <= ROUND).collect_vec();
    let began = round.first().map(|time| time.minus(2 * Meta::WEBHOOK_LAG));
    let is_refused = managed.target.workload().is_some_and(|workload| workload.failure.is_some());
    // A StatefulSet waits for the old pod, whose deletion timestamp is the end of its grace period.
    let gone = managed.pods.iter().filter_map(|pod| pod.meta.deleting).fold(*last, Time::max);
    managed.live().filter(|(pod, _)| pod.meta.created >= began).count() < round.len()
        && working.context.has_passed(gone.plus(if is_refused { AFTER_REFUSAL } else { AFTER_SILENCE }))
}

/// A workload that was crashing already is not VPA's doing. `evicted` is the pod that this one replaced.
fn crashes_anew(working: &WorkingVpa<'_, '_>, pod: &Object, evicted: Option<&(Time, &Text)>) -> Read<bool> {
    let context = working.context;
    if let Some((time, name)) = evicted {
        let (key, before) =
            (Kind::POD.key(context.scope.namespace, name), context.span_since(time.minus(AFTER_REFUSAL))?);
        let then = context.scope.log.history.object_before(&key, before.after.saturating_add(1))?;
        if !then.is_some_and(|(_, then)| {
            then.pod().is_some_and(|it| it.is_ready() && it.status.containers.iter().all(|it| !it.is_crash_looping))
        }) {
            return Ok(false);
        }
    }
    let statuses = pod.pod().into_iter().flat_map(|pod| &pod.status.containers);
    statuses.map(|status| context.crash_loops(pod, status)).process_results(|mut all| all.any(|loops| loops))
}
