//! A pod that the updater should have changed many passes ago, by the model, while nothing has moved.
//!
//! The wait starts again with any new pod, and with any change to the VPA's spec, a constraint or the updater. Jobs
//! are left out.

use std::time::Duration;

use super::Unchecked;
use super::context::Since;
use super::working_vpa::WorkingVpa;
use crate::model::{
    Class, EventFilter, Key, Kind, Lease, Object, Origin, Pod, Read, Role, Time, Version, show_duration,
};
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::lineage;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::installation::SYSTEM;
use crate::rules::upstream::updater::{Motive, Step, cause_for};

const PASSES: u32 = 10;
const LEAST_PATIENCE: Duration = Duration::from_mins(10);

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let (context, setup) = (working.context, &working.context.around.setup);
    if !working.is_sizing() || working.managed.is_batch() {
        return Ok(None);
    }
    // When a pod within the bounds falls due hangs on thresholds that installations often change.
    let due = working.forecast()?.steps.iter().find_map(|(name, step)| match step {
        Step::Evict(motive, _) | Step::Resize(motive)
            if !matches!(motive, Motive::Drifted { .. } | Motive::BoostOver) =>
        {
            Some((working.pod(name)?, motive, matches!(step, Step::Evict(..))))
        }
        _ => None,
    });
    let Some((pod, motive, is_eviction)) = due else { return Ok(None) };
    if matches!(setup.component(Role::Updater, None), Ok(None)) {
        context.could_not_check(Unchecked::Components);
    }
    if !context.is_live() {
        context.could_not_check(Unchecked::History);
        return Ok(None);
    }
    let sees_budgets = !is_eviction || context.sees(&Kind::DISRUPTION_BUDGET, Unchecked::Budgets);
    // Under a rate limit, a pod may wait its turn for any time.
    let is_limited = setup.eviction_rate_limit().is_some();
    let patience = setup.interval.saturating_mul(PASSES).max(LEAST_PATIENCE);
    if !sees_budgets || !working.sees_caps() || is_limited || !has_stood_still(working, pod, patience)? {
        return Ok(None);
    }
    let (verb, waited) = (if is_eviction { "evicted" } else { "resized" }, show_duration(patience));
    let message = format!(
        "The pod {} {}. Nothing that can be seen is in the way, and the updater has not {verb} it in {waited}.{}",
        pod.key.name,
        motive.describe(false),
        working.assumptions()
    );
    let fix = "Make sure that the updater runs, and look in its log for this pod. It may lack a right, a webhook may \
               refuse the change, or it may run with other flags.";
    Ok(Some(working.finding(Reason::UpdateOverdue, message, fix.into())))
}

/// Whether the pod has been due for so long, and nothing that could have held the updater up has changed meanwhile.
fn has_stood_still(working: &WorkingVpa<'_, '_>, pod: &Object, patience: Duration) -> Read<bool> {
    let (context, installation) = (working.context, &working.context.scope.platform.installation);
    let is_over = |since: Option<Time>| since.is_none_or(|since| context.has_passed(since.plus(patience)));
    let moved = working.managed.pods.iter().filter_map(|pod| pod.meta.deleting.or(pod.meta.created)).max();
    // GKE's updater usually leaves a pod alone for its first day.
    let is_spared = |created: Time| !context.has_passed(created.plus(context.around.setup.lifetime));
    if !is_over(moved.max(Some(context.log_began()?)))
        || installation.gke.is_some() && pod.meta.created.is_some_and(is_spared)
    {
        return Ok(false);
    }
    let (Since::Known(since) | Since::AtLeast(since)) = due_since(working, pod, patience)? else { return Ok(false) };
    // Once it is open, only a pod that is replaced or no longer due shows that the updater is back.
    if working.logged(Reason::UpdateOverdue)?.is_some() {
        return Ok(true);
    }

    let (history, span) = (context.scope.log.history, context.span_since(context.scope.now.minus(patience))?);
    let kinds = Some(vec![Kind::DISRUPTION_BUDGET, Kind::LIMIT_RANGE, Kind::QUOTA]);
    let filter = EventFilter { kinds, ..EventFilter::of(&Kind::QUOTA, context.scope.namespace, &[Class::Changes]) };
    let edited = span.clip(history.events(&filter, span.after)?).last().transpose()?;
    let mut last = edited.map(|logged| logged.entry.time).max(Some(since));
    let mut gates: Vec<Key> = context.around.budgets_over(&pod.meta.labels)?.into_iter().map(|(key, _)| key).collect();
    for updater in installation.in_role(Role::Updater) {
        gates.extend([&updater.key.namespace, SYSTEM].map(|namespace| Kind::LEASE.key(namespace, Lease::NAME)));
        gates.push(updater.key.clone());
    }
    for (other, _) in working.managed.live() {
        last = last.max(context.began(&other.key, patience, |then| then.pod().is_some_and(Pod::is_running))?);
    }
    for key in &gates {
        last = last.max(context.began(key, patience, |_| false)?);
    }
    Ok(is_over(last))
}

/// Since when the updater has had a motive to change a pod, looking no further back than `within`.
pub(super) fn due_since(working: &WorkingVpa<'_, '_>, pod: &Object, within: Duration) -> Read<Since> {
    let (context, from) = (working.context, working.context.scope.now.minus(within));
    let (history, span, ranges) = (context.scope.log.history, context.span_since(from)?, context.around.ranges()?);
    let is_due = |version: &Version| {
        let cause = |vpa: Autoscaler| cause_for(pod, vpa.record.evicts(), &vpa, ranges, &context.around.setup, from);
        Autoscaler::of_version(version).and_then(cause).is_some()
    };
    // A first list shows that something was so, and not since when.
    let (mut known, mut listed) = (pod.meta.created.max(Some(from)), None);
    let mut version = history.version_before(&working.object.key, span.after.saturating_add(1))?;
    let mut was_due = version.as_ref().is_some_and(is_due);
    for logged in history.entries_during(&working.object.key, &[Class::Changes, Class::Recommendations], span) {
        let entry = logged?.entry;
        let (time, is_listed) = (Some(entry.time), entry.origin == Origin::FirstList);
        let is_edit = entry.action.version().is_some();
        match entry.action.clone().into_recommended().zip(version.as_mut()) {
            Some((update, version)) => version.advance(update),
            None => version = entry.action.into_version(),
        }
        match is_listed {
            true => listed = time,
            false if is_edit || !was_due => known = known.max(time),
            false => {}
        }
        was_due = version.as_ref().is_some_and(is_due);
    }
    let is_as_now = |then: &Object| {
        then.pod().is_some_and(|it| Pod::is_running(it) && Some(&it.containers) == pod.pod().map(|now| &now.containers))
    };
    known = known.max(lineage::began(history, &pod.key, span, is_as_now)?);
    Ok(match (known.max(listed), version) {
        (Some(since), Some(version)) if version.object.vpa() == working.object.vpa() => match listed >= known {
            true => Since::AtLeast(since),
            false => Since::Known(since),
        },
        _ => Since::NotYet,
    })
}
