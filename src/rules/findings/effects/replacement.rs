//! A pod that VPA took away, whose replacement does not run for any cause but its size.
//!
//! The finding needs VPA's Event for an eviction of the last two hours, and then holds until the workload has its
//! pods. Jobs are left out. A replacement gets this long:
//!
//! - If it is refused: one minute after the old pod's grace period.
//! - If it is never created: three minutes after that period. Without history, this is known for half an hour.
//! - If it finds no node: five minutes, or ten where nodes are made to fit.
//! - If it does not start, or never becomes ready though the evicted pod was well: ten minutes.
//! - If it crash-loops in its first half hour though the evicted pod was well: two restarts.

use std::time::Duration;

use itertools::Itertools;

use super::fit::{self, SCALE_UP};
use super::rounds::Round;
use super::working_vpa::WorkingVpa;
use super::{Unchecked, limits};
use crate::model::{Kind, Object, Pod, Read, Time, abridged, clipped, count};
use crate::rules::findings::{Finding, Reason};

/// A controller that says that it was refused has had its tries by then.
const AFTER_REFUSAL: Duration = Duration::from_mins(1);
const AFTER_SILENCE: Duration = Duration::from_mins(3);
/// Time enough for an autoscaler to add a node like those that there are.
const FOR_ROOM: Duration = Duration::from_mins(5);
/// What goes wrong with a pod that is older than this has nothing to do with its birth.
const INFANCY: Duration = Duration::from_mins(30);

/// What is wrong with a replacement that exists.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, strum::Display)]
enum Trouble {
    #[strum(to_string = "finds no node")]
    NoNode,
    #[strum(to_string = "does not start")]
    NoStart,
    #[strum(to_string = "does not become ready")]
    Unready,
    #[strum(to_string = "is in a crash loop")]
    CrashLoop,
}

/// `found` has the VPA's other findings. One on the size of its pods has the last word, unless it only guesses.
pub(super) fn examine(working: &WorkingVpa<'_, '_>, found: &mut Vec<Finding>) -> Read<()> {
    let of_size = |finding: &Finding| finding.reason == Reason::DoesNotFit;
    if working.managed.is_batch() || found.iter().any(|it| of_size(it) && it.harming) {
        return Ok(());
    }
    match seen(working)? {
        Some((_, Some(Trouble::CrashLoop)))
            if let Some(throttled) = found.iter_mut().find(|it| limits::is_seen(it)) =>
        {
            throttled.harming = true;
        }
        Some((finding, _)) => {
            found.retain(|it| !(of_size(it) && it.id.ends_with(fit::SUBJECT)));
            found.push(finding);
        }
        None if working.vpa.record.evicts() && working.is_sizing() && !found.iter().any(of_size) => {
            found.extend(foreseen(working)?);
        }
        None => {}
    }
    Ok(())
}

fn foreseen(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let Some(cause) = working.forecast()?.no_room.as_ref().filter(|_| working.sees_caps()) else { return Ok(None) };
    let message = format!(
        "The updater is due to evict a pod of {}, and its replacement will not run, even at the template's \
         size: {cause}.{}",
        working.link,
        working.assumptions()
    );
    Ok(Some(failed(working, message, "Make room for a new pod.").happening(false)))
}

fn failed(working: &WorkingVpa<'_, '_>, message: String, mend: &str) -> Finding {
    let finding = |fix: String| working.finding(Reason::ReplacementFailed, message, fix).happening(true);
    match working.vpa.record.evicts() {
        true => finding(format!("{mend} Until then, set updateMode to Initial, so that VPA takes no more pods."))
            .patched_to_mode("Initial"),
        false => finding(mend.to_owned()),
    }
}

/// The finding for a replacement that is missing or unwell, and what is wrong with one that exists.
fn seen(working: &WorkingVpa<'_, '_>) -> Read<Option<(Finding, Option<Trouble>)>> {
    let lacking = working.lacking();
    let is_suspect = |pod: &Pod| {
        pod.phase.is_some() && !pod.is_ready() || pod.status.containers.iter().any(|status| status.restarts > 1)
    };
    let suspects = working.managed.live().filter(|(_, pod)| is_suspect(pod)).map(|(it, _)| &**it).collect_vec();
    if lacking == 0 && suspects.is_empty() {
        return Ok(None);
    }
    // Without a recommendation, the updater has no cause to evict.
    if working.vpa.record.evicts() && working.is_sizing() {
        working.context.sees(&Kind::EVENT, Unchecked::Evictions);
    }
    let open = working.logged(Reason::ReplacementFailed)?;
    let mut down = Vec::new();
    // The evictions behind an open finding may lie too far back by now. The pods that are older than those cannot be
    // their replacements.
    if let Some(open) = open.filter(|open| open.details.as_ref().is_some_and(|it| it.is_harming)) {
        if lacking > 0 {
            return Ok(Some((missing(working, lacking), None)));
        }
        let since = open.since.min(working.context.around.now).minus(INFANCY);
        for pod in suspects.into_iter().filter(|pod| pod.meta.created >= Some(since)) {
            down.extend(trouble(working, pod)?.map(|trouble| (trouble, pod)));
        }
    } else if let Some(round) = Round::last(working)? {
        if lacking > 0 && round.lacks_replacements() && is_overdue(working, &round) {
            return Ok(Some((missing(working, lacking), None)));
        }
        for pod in suspects.into_iter().filter(|pod| round.has_brought(pod)) {
            if let Some(trouble) = trouble(working, pod)?
                && is_due_to_eviction(working, &round, pod, trouble)?
            {
                down.push((trouble, pod));
            }
        }
    }
    let Some((trouble, first)) = down.iter().min_by_key(|(trouble, _)| *trouble).copied() else { return Ok(None) };
    let names = abridged(down.iter().filter(|it| it.0 == trouble).map(|it| &it.1.key.name).collect_vec(), ", ");
    let message = format!("VPA evicted a pod of {}, and its replacement {trouble}: {names}.", working.link);
    let finding = match fit::enlarged(working, first)?.filter(|_| trouble == Trouble::NoNode) {
        Some(growth) => {
            let message = format!("{message} VPA has raised it {growth}.");
            working.finding(Reason::ReplacementFailed, message, fit::fix(working, true)).happening(true)
        }
        None => failed(working, message, &format!("Mend what `kubectl describe pod {}` says.", first.key.name)),
    };
    Ok(Some((finding, Some(trouble))))
}

/// What is wrong with a pod, apart from OOM kills, which have a finding of their own.
fn trouble(working: &WorkingVpa<'_, '_>, object: &Object) -> Read<Option<Trouble>> {
    let Some(pod) = object.pod() else { return Ok(None) };
    let statuses = || pod.status.containers.iter();
    let crashes = statuses().map(|status| working.context.crash_loops(object, status));
    Ok(match pod.is_running() {
        false if pod.node.is_none() => Some(Trouble::NoNode),
        false => Some(Trouble::NoStart),
        true if crashes.process_results(|mut all| all.any(|loops| loops))? => Some(Trouble::CrashLoop),
        true => (!pod.is_ready() && statuses().all(|status| status.oom_kill.is_none())).then_some(Trouble::Unready),
    })
}

/// Whether a replacement has had its time, and its trouble is new. A workload that was ill before is not VPA's doing.
fn is_due_to_eviction(working: &WorkingVpa<'_, '_>, round: &Round<'_>, pod: &Object, trouble: Trouble) -> Read<bool> {
    let (context, created) = (working.context, pod.meta.created.unwrap_or_default());
    let has_waited = |time: Duration| context.has_passed(created.plus(time));
    let is_unready = |then: &Object| then.pod().is_some_and(|then| !then.is_ready());
    Ok(match trouble {
        Trouble::NoNode if !context.scope.platform.capacity.is_partial => has_waited(FOR_ROOM),
        Trouble::NoNode | Trouble::NoStart => has_waited(SCALE_UP),
        Trouble::Unready => {
            has_waited(SCALE_UP)
                && context.began(&pod.key, context.scope.now.since(created), is_unready)?.is_none()
                && round.took_a_healthy_pod(context)?
        }
        Trouble::CrashLoop => !has_waited(INFANCY) && round.took_a_healthy_pod(context)?,
    })
}

/// Whether the controller has had its time to make the pods that a round lacks.
fn is_overdue(working: &WorkingVpa<'_, '_>, round: &Round<'_>) -> bool {
    let (context, managed) = (working.context, &working.managed);
    // A StatefulSet waits for the old pod, whose deletion timestamp is the end of its grace period.
    let gone = managed.pods.iter().filter_map(|pod| pod.meta.deleting).fold(round.ended, Time::max);
    if managed.target.workload().is_some_and(|workload| workload.failure.is_some()) {
        return context.has_passed(gone.plus(AFTER_REFUSAL));
    }
    // A StatefulSet may also wait for an earlier pod to be ready. A replacement may have come and gone before the log
    // began.
    let is_waiting = managed.target.key.kind == Kind::STATEFUL_SET && managed.live().any(|(_, pod)| !pod.is_ready());
    !is_waiting
        && context.has_passed(gone.plus(AFTER_SILENCE))
        && (round.is_logged || !context.has_passed(gone.plus(INFANCY)))
}

fn missing(working: &WorkingVpa<'_, '_>, lacking: usize) -> Finding {
    let failure = working.managed.target.workload().and_then(|workload| workload.failure.as_deref());
    let cause = match failure.map(|failure| (&failure.quota, clipped(&failure.reason))) {
        Some((Some(quota), _)) => format!("ResourceQuota {} refuses new ones", clipped(&quota.name)),
        Some((None, reason)) => format!("new ones are refused ({reason})"),
        None => "its controller has made no new one".to_owned(),
    };
    let message = format!("{} lacks {} since VPA's eviction: {cause}.", working.link, count(lacking, "pod"));
    failed(working, message, &format!("Mend what the Events of {} say.", working.link))
}
