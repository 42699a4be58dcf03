//! An updater that cannot act, or that nothing holds back.
//!
//! `UpdateBlocked` is not raised for Jobs. `EvictsAllAtOnce` does not wait for a pod to fall due: it needs as many
//! pods as the updater's minimum of replicas, of which two or more have no PodDisruptionBudget.

use itertools::Itertools;
use serde_json::json;

use super::context::Since;
use super::working_vpa::WorkingVpa;
use super::{Unchecked, overdue, remedies};
use crate::budget;
use crate::model::{Kind, Meta, Read, Text};
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::installation::Basis;
use crate::rules::upstream::updater::{Obstacle, Step};

/// A pod that is still there after so many passes bears out an obstacle that rests on an assumed setting.
const PASSES_TO_BEAR_OUT: u32 = 3;

pub(super) fn blocked(working: &WorkingVpa<'_, '_>, found: &[Finding]) -> Read<Option<Finding>> {
    let (record, managed) = (&working.vpa.record, &working.managed);
    if working.vpa.recommended() == 0 || managed.is_batch() || !(record.evicts() || record.resizes_in_place()) {
        return Ok(None);
    }
    let forecast = working.forecast()?;
    if forecast.steps.iter().any(|(_, step)| matches!(step, Step::Evict(..))) {
        working.context.sees(&Kind::DISRUPTION_BUDGET, Unchecked::Budgets);
    }
    let was_capped = |annotation: &str| annotation.contains("LimitRange");
    if !working.sees_caps()
        && managed.live().any(|(pod, _)| pod.meta.annotations.get(Meta::UPDATES).is_some_and(|it| was_capped(it)))
    {
        return Ok(None);
    }
    // The updater waits for pods that are down, and the finding on those says what to do.
    let lacks_pods = |it: &Finding| it.harming && matches!(it.reason, Reason::DoesNotFit | Reason::ReplacementFailed);
    let (is_waiting, remedies) = (found.iter().any(lacks_pods), remedies::Remedies::new(working));
    let is_own = |obstacle: &&Obstacle| !is_waiting || !matches!(obstacle, Obstacle::Tolerance { .. });
    for (pod, motive, obstacles) in forecast.stuck.iter().filter(|(_, motive, _)| motive.is_outside_bounds()) {
        let fixes = obstacles.iter().filter(is_own).filter_map(|it| remedies.if_lasting(pod, it)).collect_vec();
        if fixes.is_empty() {
            continue;
        }
        let is_assumed = |it: &Obstacle| matches!(it, Obstacle::TooFewReplicas { basis: Some(Basis::Assumed), .. });
        if obstacles.iter().all(is_assumed) && !is_borne_out(working, pod)? {
            return Ok(None);
        }
        let causes = obstacles.iter().join("; and ");
        let message = format!("The pod {pod} {}, and the updater cannot act: {causes}.", motive.describe(false));
        let finding = working.finding(Reason::UpdateBlocked, message, fixes.join(" "));
        return Ok(Some(match obstacles[..] {
            // A patch may be applied unread, so none lets the updater take down an only pod.
            [Obstacle::TooFewReplicas { pods, .. }] if pods > 1 || !remedies.may_take_pods_down() => {
                // Upstream's webhook refuses an `updatePolicy` without a mode.
                finding.patched(json!({"spec": {"updatePolicy": {"updateMode": record.mode, "minReplicas": pods}}}))
            }
            _ => finding,
        }));
    }
    Ok(None)
}

/// Where the log does not reach back to when the pod fell due, there is nothing to wait for.
fn is_borne_out(working: &WorkingVpa<'_, '_>, pod: &Text) -> Read<bool> {
    let wait = working.context.around.setup.interval.saturating_mul(PASSES_TO_BEAR_OUT);
    Ok(match working.pod(pod).filter(|_| working.context.is_live()) {
        Some(pod) if working.logged(Reason::UpdateBlocked)?.is_none() => {
            match overdue::due_since(working, pod, wait)? {
                Since::Known(since) => working.context.has_passed(since.plus(wait)),
                Since::AtLeast(_) | Since::NotYet => true,
            }
        }
        _ => true,
    })
}

/// The updater counts the replicas of the built-in controllers alone. It takes any other for having
/// none, so that every pod is one to spare.
pub(super) fn all_at_once(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    if !working.vpa.record.evicts() || Kind::well_known(&working.link.kind).is_some() {
        return Ok(None);
    }
    let (around, pods) = (&working.context.around, working.managed.live().map(|(pod, _)| pod));
    let direct = pods.filter(|pod| pod.controller().is_some_and(|link| link.names_same(working.link))).collect_vec();
    if (direct.len() as i64) < working.vpa.settings.min_replicas.unwrap_or(around.setup.min_replicas).max(2)
        || !working.context.sees(&Kind::DISRUPTION_BUDGET, Unchecked::Budgets)
    {
        return Ok(None);
    }
    let mut exposed = 0;
    for (pods, labels) in direct.iter().map(|pod| &pod.meta.labels).dedup_with_count() {
        budget::check()?;
        exposed += if around.budgets_over(labels)?.is_empty() { pods } else { 0 };
    }
    let message = format!(
        "{} owns its pods directly, and the updater cannot count the replicas of such a kind. So it evicts at once \
         all pods that are outside the bounds, and no PodDisruptionBudget covers {exposed} of them.",
        working.link
    );
    let fix = "Add a PodDisruptionBudget with maxUnavailable: 1 over these pods, or set updateMode to Initial.";
    Ok((exposed > 1).then(|| working.finding(Reason::EvictsAllAtOnce, message, fix.into()).patched_to_mode("Initial")))
}
