//! What a VPA does to its pods, or fails to do.
//!
//! A finding here is a harm that is seen, one that the model of upstream foresees, or a difference between that model
//! and what happens. A harm that is seen is reported whatever its cause, and holds until the pods have recovered, even
//! if the VPA has been turned off meanwhile. One harm is one finding, so each rule is told what the earlier ones found.
//!
//! Each kind that the rules need besides the pods is optional. Where one is out of sight, a rule that would
//! have read it says so through [`RuleContext::could_not_check`], and raises nothing.
//!
//! All of it is read from the traces that upstream leaves:
//!
//! - The webhook saw a pod: the annotation `vpaObservedContainers` or `vpaUpdates`.
//! - A pod was evicted: its condition `DisruptionTarget`. VPA did it if an Event `EvictedByVPA` has the pod's UID.
//! - A container ran out of memory: its state or its last state is `OOMKilled`.
//! - A resize took effect or did not: the resources in the container's status, and the pod's conditions.
//! - A replacement was refused: the workload's condition `ReplicaFailure`, which StatefulSets, DaemonSets and Jobs
//!   do not have.

mod admission;
mod capped;
mod context;
mod fit;
mod flapping;
mod kills;
mod learning;
mod left_out;
mod limits;
mod lives;
mod loops;
mod out_of_memory;
mod overdue;
mod quota;
mod recommender;
mod remedies;
mod replacement;
mod rounds;
mod unchecked;
mod updater;
mod working_vpa;

pub use admission::NO_WEBHOOK;
pub use capped::newly_starved;
pub use context::RuleContext;
pub use flapping::examine as flapping;
pub use loops::examine as loops;
pub use unchecked::{NOT_CHECKED, Unchecked};

use std::cell::OnceCell;
use std::rc::Rc;
use std::sync::Arc;

use super::finding::Finding;
use super::pods::TargetPods;
use crate::model::{Key, Object, Read};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::{Managed, Roles};
use working_vpa::WorkingVpa;

/// What the VPAs on one target each answer for.
#[derive(Default)]
pub struct Duties {
    pub roles: Roles,
    /// Where none is active any more, the oldest answers for the harm that the pods still suffer.
    pub oldest: Option<Key>,
}

pub fn examine(
    context: &RuleContext<'_>,
    object: &Object,
    Duties { roles, oldest }: &Duties,
    (target, pods): (&Arc<Object>, &TargetPods),
) -> Read<Vec<Finding>> {
    let recommendation = context.view().with_recommendation(&object.key)?.map(|it| it.version.recommendation);
    let vpa = Autoscaler::of(object, &recommendation.unwrap_or_default()).map(Rc::new);
    let (Some(vpa), Some(link)) = (&vpa, object.target()) else { return Ok(Vec::new()) };
    let selected = pods.selected.iter().map(|pod| Arc::clone(&pod.object)).collect();
    let managed = Managed::new(context.view(), Arc::clone(target), selected, roles, vpa)?;
    let (containers, next_pod, forecast) = (&pods.containers, OnceCell::new(), OnceCell::new());
    let working = WorkingVpa { context, object, vpa, link, containers, managed, next_pod, forecast };
    let is_own = |role: Option<&Key>| role == Some(&object.key);

    // Where a component is told to leave the VPA alone, only harm to the pods is worth more than saying so.
    let mut findings = Vec::from_iter(left_out::examine(&working));
    let is_served = findings.is_empty();
    if is_served {
        findings.extend(recommender::examine(&working)?);
        findings.extend(learning::examine(&working)?);
    }
    if is_served && is_own(roles.sizer.as_ref()) {
        working.note_hidden_components();
        findings.extend(admission::missed(&working)?);
    }
    let mut is_cure_blocked = false;
    if is_own(roles.sizer.as_ref().or(oldest.as_ref())) {
        if is_served && working.is_sizing() {
            findings.extend(capped::examine(&working)?);
        }
        is_cure_blocked = out_of_memory::examine(&working, is_served, &mut findings)?;
        findings.extend(limits::examine(&working, &findings)?);
        findings.extend(fit::examine(&working)?);
        findings.extend(quota::examine(&working)?);
    }
    if is_own(roles.updater.as_ref().or(roles.sizer.as_ref()).or(oldest.as_ref())) {
        replacement::examine(&working, &mut findings)?;
    }
    if is_served && is_own(roles.updater.as_ref()) {
        if !is_cure_blocked {
            findings.extend(updater::blocked(&working, &findings)?);
        }
        findings.extend(overdue::examine(&working)?);
        findings.extend(updater::all_at_once(&working)?);
        loops::note_blind_spots(&working);
    }
    Ok(findings)
}
