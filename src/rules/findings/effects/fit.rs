//! A pod that a node has room for as its template has it, and none as VPA sizes it.
//!
//! Overhead, DaemonSets and taints are left out, so it errs on the side of not blaming VPA.
//!
//! A node's free room is not followed. Where nodes are made to fit, or a node group is out of sight, nothing is
//! foreseen, and a pod must have waited for ten minutes.

use std::collections::HashSet;
use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Object, Range, Read, Resource, Text, abridged};
use crate::rules::findings::{Finding, Reason};
use crate::rules::node_groups::capacity::Size;
use crate::rules::upstream::size::{Footprint, Part, PodSize};
use crate::rules::upstream::surroundings::TooSmall;
use crate::rules::upstream::webhook::NoRoom;

/// Time enough for a cloud's node group at zero, which leaves no sign, to register a node.
const UNSEEN_SCALE_UP: Duration = Duration::from_mins(3);
/// Time enough for a node to be made and to become ready, where one is known to be on its way or may be.
pub const SCALE_UP: Duration = Duration::from_mins(10);
pub const SUBJECT: &str = "nodes";

/// A template does not show which init containers go on running, so all are counted.
pub fn at_most(pod: &PodSize) -> Footprint {
    let mut pod = pod.clone();
    pod.containers.iter_mut().for_each(|container| container.part = Part::Main);
    pod.footprint()
}

fn show(size: Size) -> String {
    let parts = Resource::ALL.into_iter().zip(size);
    parts.map(|(resource, value)| format!("{resource} {}", resource.show(value))).join(", ")
}

/// The unschedulable pods that VPA's webhook has seen, each with its size.
type Pending<'a> = [(&'a Object, Size)];

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let pending = working.managed.live().filter(|(it, pod)| pod.status.is_unschedulable && it.meta.is_admitted());
    let pending = pending.map(|(it, pod)| (&**it, PodSize::of(&it.meta, pod).footprint().on_node())).collect_vec();
    if pending.is_empty() && !working.changes_new_pods() {
        return Ok(None);
    }
    let (next_pod, is_exact) = (working.next_pod()?, working.sees_caps());
    let (plain, sized) = (at_most(&next_pod.plain).on_node(), next_pod.created().footprint().on_node());
    if working.context.scope.platform.capacity.fits(plain) == Some(false) {
        return Ok(None);
    }
    // A cap that is out of sight may yet make the next pod fit.
    let foreseen = Some(sized).filter(|_| is_exact);
    let found =
        too_large(working, &pending, foreseen).map_or_else(|| without_room(working, &pending), |it| Ok(Some(it)))?;
    let found = match found {
        None if is_exact => on_its_own_node(working, sized)?,
        found => found,
    };
    Ok(found.map(|finding| finding.about(SUBJECT)))
}

fn has_waited(working: &WorkingVpa<'_, '_>, pod: &Object, time: Duration) -> bool {
    pod.meta.created.is_none_or(|created| working.context.has_passed(created.plus(time)))
}

pub fn fix(working: &WorkingVpa<'_, '_>, has_pending: bool) -> String {
    // The updater never sees a pod that has no node, so a stuck one stays when the target fits again.
    let then = if has_pending { " Then delete the Pending pods." } else { "" };
    let lower = match working.vpa.record.startup_boost {
        true => "Lower the startup boost, which comes after the caps, or set",
        false => "Set",
    };
    format!("{lower} maxAllowed below what a node has free beside its DaemonSets, or add larger nodes.{then}")
}

fn finding(working: &WorkingVpa<'_, '_>, message: String, has_pending: bool) -> Finding {
    working.finding(Reason::DoesNotFit, message, fix(working, has_pending))
}

/// `from … to …`, if a pod asks for more than its template.
pub fn enlarged(working: &WorkingVpa<'_, '_>, object: &Object) -> Read<Option<String>> {
    let plain = at_most(&working.next_pod()?.plain).on_node();
    let size = object.pod().map(|pod| PodSize::of(&object.meta, pod).footprint().on_node());
    let size = size.filter(|size| object.meta.is_admitted() && size.iter().zip(plain).any(|(own, plain)| *own > plain));
    Ok(size.map(|size| format!("from {} to {}", show(plain), show(size))))
}

fn too_large(working: &WorkingVpa<'_, '_>, pending: &Pending<'_>, next: Option<Size>) -> Option<Finding> {
    let capacity = &working.context.scope.platform.capacity;
    let Ok(largest) = &capacity.largest else {
        if !pending.is_empty() {
            working.context.could_not_check(Unchecked::Nodes);
        }
        return None;
    };
    let is_too_large = |size: &Size| capacity.fits(*size) == Some(false);
    let pending = pending.iter().filter(|(_, size)| is_too_large(size)).collect_vec();
    let size = next.filter(is_too_large).or(pending.first().map(|(_, size)| *size))?;
    let patience = if capacity.is_partial { SCALE_UP } else { UNSEEN_SCALE_UP };
    let is_stuck = pending.iter().any(|(pod, _)| has_waited(working, pod, patience));
    let names = abridged(pending.iter().map(|(pod, _)| &pod.key.name), ", ");
    let effect = match is_stuck {
        true => format!("Pending for it: {names}."),
        false if capacity.is_partial => {
            working.context.could_not_check(Unchecked::Nodes);
            return None;
        }
        false if pending.is_empty() => "The next pod will stay Pending.".to_owned(),
        false => format!("Unless an autoscaler adds a larger one, these will stay Pending: {names}."),
    };
    let message = format!(
        "It sizes a pod of {} at {}, which fits no node or node group that is known. The largest can allocate \
         {}. {effect}",
        working.link,
        show(size),
        abridged(largest.iter().map(|size| show(*size)), "; or ")
    );
    Some(finding(working, message, !pending.is_empty()).happening(is_stuck))
}

/// Whether the template's pod would have found room is unknown. So it is an error only where the workload has no pod
/// left, or where a DaemonSet's pod is too large for one of the nodes that lack it.
fn without_room(working: &WorkingVpa<'_, '_>, pending: &Pending<'_>) -> Read<Option<Finding>> {
    let Some((oldest, _)) = pending.iter().min_by_key(|(pod, _)| pod.meta.created) else { return Ok(None) };
    let Some(growth) = enlarged(working, oldest)? else { return Ok(None) };
    let is_daemon = working.managed.target.key.kind == Kind::DAEMON_SET;
    let is_too_large = is_daemon && outgrows_a_node(working, oldest)?;
    if !is_too_large && !has_waited(working, oldest, SCALE_UP) {
        return Ok(None);
    }
    let message = format!(
        "It raised a pod of {} {growth}, and the scheduler finds no room for that. Pending: {}.",
        working.link,
        abridged(pending.iter().map(|(pod, _)| &pod.key.name), ", ")
    );
    let is_harm = match is_too_large {
        true => has_waited(working, oldest, UNSEEN_SCALE_UP),
        false => !working.managed.is_batch() && !working.managed.live().any(|(_, pod)| pod.is_running()),
    };
    Ok(Some(finding(working, message, true).happening(is_harm)))
}

fn outgrows_a_node(working: &WorkingVpa<'_, '_>, object: &Object) -> Read<bool> {
    let (around, plain) = (&working.context.around, at_most(&working.next_pod()?.plain));
    let size = object.pod().map(|pod| PodSize::of(&object.meta, pod).footprint()).unwrap_or_default();
    let served: HashSet<&Text> = working.managed.live().filter_map(|(_, pod)| pod.node.as_ref()).collect();
    for node in around.view.list(Range::of(&Kind::NODE, None)) {
        let name = &node?.key.name;
        if !served.contains(name)
            && around.too_small(Some(name), size)?.is_some()
            && around.too_small(Some(name), plain)?.is_none()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

fn on_its_own_node(working: &WorkingVpa<'_, '_>, sized: Size) -> Read<Option<Finding>> {
    let is_foreseen = working.managed.target.key.kind == Kind::DAEMON_SET
        && working.forecast()?.no_room == Some(NoRoom::NoNode(TooSmall::ItsOwn));
    Ok(is_foreseen.then(|| {
        let message = format!(
            "It sizes a pod of {} at {}, which is more than some of its nodes can allocate. Those will lose their pod.",
            working.link,
            show(sized)
        );
        finding(working, message, false).happening(false)
    }))
}
