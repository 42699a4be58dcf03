//! An updater that cannot act, or that nothing holds back.

use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::Unchecked;
use super::working_vpa::WorkingVpa;
use crate::budget;
use crate::model::{Kind, Meta, Read, Resize, Time};
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::setup::Idle;
use crate::rules::upstream::updater::{Obstacle, Step};

/// A rollout, a drain or a busy node holds the updater up for a while. After this long, it is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

pub(super) fn blocked(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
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
    // In a rollout the old pods are leaving anyway, and the counts mean nothing.
    let is_settled = managed.live().map(|(pod, _)| pod.controller()).all_equal();
    for (pod, motive, obstacles) in forecast.stuck.iter().filter(|(_, motive, _)| motive.is_outside_bounds()) {
        let fixes = obstacles.iter().filter_map(|obstacle| fix(working, obstacle, is_settled)).collect_vec();
        if fixes.is_empty() {
            continue;
        }
        let causes = obstacles.iter().join("; and ");
        let message = format!("The pod {pod} {}, and the updater cannot act: {causes}.", motive.describe(false));
        let finding = working.finding(Reason::UpdateBlocked, message, fixes.join(" "));
        return Ok(Some(match obstacles[..] {
            // Upstream's webhook refuses an `updatePolicy` without a mode.
            [Obstacle::TooFewReplicas { pods, .. }] => {
                finding.patched(json!({"spec": {"updatePolicy": {"updateMode": record.mode, "minReplicas": pods}}}))
            }
            _ => finding,
        }));
    }
    Ok(None)
}

/// `None` for an obstacle that goes by itself, or that another finding is about.
fn fix(working: &WorkingVpa<'_, '_>, obstacle: &Obstacle, is_settled: bool) -> Option<String> {
    let (evicts, wanted) = (working.vpa.record.evicts(), working.managed.replicas().unwrap_or(0));
    let is_stuck = |since: &Time| working.context.has_passed(since.plus(PATIENCE));
    let or_evict = |other: &str| (!evicts).then(|| format!("Set updateMode to InPlaceOrRecreate, or {other}."));
    match obstacle {
        Obstacle::UpdaterIdle(Idle::Ignores(_)) => Some(
            "Change the updater's --vpa-object-namespace or --ignored-vpa-object-namespaces, or set updateMode to \"Off\".".into(),
        ),
        Obstacle::FeatureGateOff(gate) => Some(format!("Run the updater with --feature-gates={gate}=true, or choose another mode.")),
        // A workload that only lacks pods for now has enough.
        Obstacle::TooFewReplicas { pods, min, .. } if is_settled && wanted < *min => {
            let price = if *pods == 1 && evicts { ", if it may be down while its pod is replaced" } else { "" };
            Some(format!("Set spec.updatePolicy.minReplicas to {pods}{price}; or run {min} replicas."))
        }
        Obstacle::NoneReady => Some("Delete its pods, so that the webhook sizes their replacements.".into()),
        Obstacle::DisruptionBudget { is_permanent: true, .. } if is_settled => {
            Some("Let that budget allow one disruption, or run more replicas than it needs.".into())
        }
        Obstacle::DisruptionBudget { since: Some(since), .. } if is_settled && is_stuck(since) => {
            Some("Mend the unready pods under that budget.".into())
        }
        Obstacle::SeveralBudgets(_) if is_settled => Some("Leave one budget over these pods.".into()),
        Obstacle::ResizeUnfinished(Resize::Infeasible, _) | Obstacle::ResizeRefused(_) => or_evict("maxAllowed to what there is room for"),
        Obstacle::ResizeUnfinished(Resize::Deferred | Resize::Error, since) if since.as_ref().is_none_or(is_stuck) => {
            or_evict("delete the pod")
        }
        Obstacle::QosClassChanges(..) => or_evict("delete the pods once, so that the webhook sizes their replacements"),
        _ => None,
    }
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
    Ok((exposed > 1).then(|| {
        working
            .finding(Reason::EvictsAllAtOnce, message, fix.into())
            .patched(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}))
    }))
}
