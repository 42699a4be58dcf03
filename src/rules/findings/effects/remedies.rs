//! What gets the updater past an obstacle.
//!
//! An obstacle that cannot pass by itself is reported at once: a missing feature gate, a DaemonSet with no ready
//! pod, two budgets, or one that would allow no disruption with every pod healthy. A budget that is only used up, a
//! Pending pod and an unfinished resize are reported after [`PATIENCE`].

use std::time::Duration;

use itertools::Itertools;

use super::working_vpa::WorkingVpa;
use crate::model::{Object, Pod, Resize, Time};
use crate::rules::upstream::updater::Obstacle;

/// A rollout, a drain or a busy node holds the updater up for a while. After this long, it is stuck.
const PATIENCE: Duration = Duration::from_secs(600);
pub const DELETE_PODS: &str = "Delete the pods, so that the webhook sizes their replacements.";

pub struct Remedies<'a, 'scope> {
    working: &'a WorkingVpa<'a, 'scope>,
    /// In a rollout the old pods are leaving anyway, and the counts mean nothing.
    is_settled: bool,
    /// The creation of the oldest pod that has yet to run.
    waiting_since: Option<Time>,
}

impl<'a, 'scope> Remedies<'a, 'scope> {
    pub fn new(working: &'a WorkingVpa<'a, 'scope>) -> Self {
        let waiting = working.managed.live().filter(|(_, pod)| pod.phase.as_deref() == Some("Pending"));
        Self {
            working,
            is_settled: working.managed.live().map(|(pod, _)| pod.controller()).all_equal(),
            waiting_since: waiting.filter_map(|(pod, _)| pod.meta.created).min(),
        }
    }

    pub fn may_take_pods_down(&self) -> bool {
        self.working.vpa.record.evicts() || self.working.managed.live().any(|(_, pod)| pod.restarts_on_resize)
    }

    /// `None` for an obstacle that goes by itself, or that another finding is about.
    pub fn if_lasting(&self, pod: &str, obstacle: &Obstacle) -> Option<String> {
        let Self { working, is_settled, waiting_since } = *self;
        let is_stuck = |since: Time| working.context.has_passed(since.plus(PATIENCE));
        let lasts = match obstacle {
            // A workload that only lacks pods for now has enough.
            Obstacle::TooFewReplicas { min, .. } => {
                is_settled && working.managed.wanted().unwrap_or(working.managed.live().count() as i64) < *min
            }
            Obstacle::Tolerance { .. } => is_settled && waiting_since.is_some_and(is_stuck),
            Obstacle::NotStarted => working.pod(pod).and_then(|pod| pod.meta.created).is_some_and(is_stuck),
            Obstacle::DisruptionBudget { is_permanent, since, .. } => {
                is_settled && (*is_permanent || since.is_some_and(is_stuck))
            }
            Obstacle::SeveralBudgets(_) => is_settled,
            // A mode that evicts gives up on a resize by itself.
            Obstacle::ResizeUnfinished(..) | Obstacle::ResizeRefused(_) | Obstacle::QosClassChanges(..)
                if working.vpa.record.evicts() =>
            {
                false
            }
            Obstacle::ResizeUnfinished(Resize::InProgress, since) => since.is_some_and(is_stuck),
            Obstacle::ResizeUnfinished(Resize::Deferred | Resize::Error, since) => since.is_none_or(is_stuck),
            Obstacle::UpdaterIdle(_) | Obstacle::ScaledToZero => false,
            _ => true,
        };
        lasts.then(|| self.for_obstacle(pod, obstacle))
    }

    pub fn for_obstacle(&self, pod: &str, obstacle: &Obstacle) -> String {
        let or_evict = |other: &str| format!("Set updateMode to InPlaceOrRecreate, or {other}.");
        let is_ready = || self.working.pod(pod).and_then(Object::pod).is_some_and(Pod::is_ready);
        match obstacle {
            Obstacle::FeatureGateOff(gate) => {
                format!("Run the updater with --feature-gates={gate}=true, or choose another mode.")
            }
            Obstacle::TooFewReplicas { pods: 1, min, .. } if self.may_take_pods_down() => format!(
                "Run {min} replicas, or delete the pod at a time that suits. Setting \
                 spec.updatePolicy.minReplicas to 1 would let the updater take down the only pod at any time."
            ),
            Obstacle::TooFewReplicas { pods, min, .. } => {
                format!("Set spec.updatePolicy.minReplicas to {pods}, or run {min} replicas.")
            }
            Obstacle::Tolerance { .. } => "Mend or delete the pods that do not run.".into(),
            Obstacle::DisruptionBudget { .. } if !is_ready() => {
                "Delete the unready pods, or set unhealthyPodEvictionPolicy: AlwaysAllow in that budget.".into()
            }
            Obstacle::DisruptionBudget { is_permanent: true, .. } => {
                "Let that budget allow one disruption, or run more replicas than it needs.".into()
            }
            Obstacle::DisruptionBudget { .. } => "Mend the unready pods under that budget.".into(),
            Obstacle::SeveralBudgets(_) => "Leave one budget over these pods.".into(),
            _ if self.working.vpa.record.evicts() => DELETE_PODS.into(),
            Obstacle::ResizeUnfinished(Resize::Infeasible, _) | Obstacle::ResizeRefused(_) => {
                or_evict("maxAllowed to what there is room for")
            }
            Obstacle::ResizeUnfinished(..) => or_evict("delete the pod"),
            Obstacle::QosClassChanges(..) => {
                or_evict("delete the pods once, so that the webhook sizes their replacements")
            }
            Obstacle::UpdaterIdle(_) | Obstacle::NoneReady | Obstacle::ScaledToZero | Obstacle::NotStarted => {
                DELETE_PODS.into()
            }
        }
    }
}
