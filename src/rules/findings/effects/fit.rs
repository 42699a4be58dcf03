//! A pod that fits as its template has it, and does not as VPA sizes it.
//!
//! Overhead, DaemonSets and taints are left out, so it errs on the side of not blaming VPA.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Object, QuotaRefusal, Read, Resource, Severity, abridged, clipped, count};
use crate::rules::findings::{Finding, Reason};
use crate::rules::node_groups::capacity::Size;
use crate::rules::upstream::owners;
use crate::rules::upstream::size::{Footprint, Part, PodSize};
use crate::rules::upstream::webhook::NoRoom;

/// Time enough for an autoscaler to add a node of a size that is not known.
const SCALE_UP: Duration = Duration::from_secs(600);

/// A template does not show which init containers go on running, so all are counted.
fn at_most(pod: &PodSize) -> Footprint {
    let mut pod = pod.clone();
    pod.containers.iter_mut().for_each(|container| container.part = Part::Main);
    pod.footprint()
}

fn show(size: Size) -> String {
    Resource::ALL
        .into_iter()
        .zip(size)
        .map(|(resource, value)| format!("{resource} {}", resource.show(value)))
        .join(", ")
}

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Vec<Finding>> {
    let (next_pod, is_exact) = (working.next_pod()?, working.sees_caps());
    let (plain, sized) = (at_most(&next_pod.plain), next_pod.created().footprint());
    let findings = [on_nodes(working, plain, sized), in_quota(working, plain, sized)?, in_ranges(working)?];
    // A cap that is out of sight may yet make it fit.
    Ok(findings.into_iter().flatten().filter(|it| is_exact || it.severity == Severity::Error).collect())
}

fn on_nodes(working: &WorkingVpa<'_, '_>, plain: Footprint, sized: Footprint) -> Option<Finding> {
    let capacity = &working.context.scope.platform.capacity;
    let pending =
        working.managed.live().filter(|(object, pod)| pod.status.is_unschedulable && object.meta.is_admitted());
    let pending =
        pending.map(|(object, pod)| (object, PodSize::of(&object.meta, pod).footprint().on_node())).collect_vec();
    let Ok(largest) = &capacity.largest else {
        if !pending.is_empty() {
            working.context.could_not_check(Unchecked::Nodes);
        }
        return None;
    };
    let is_too_large = |size: Size| capacity.fits(size) == Some(false);
    let has_waited = |pod: &Object| pod.meta.created.is_some_and(|it| working.context.has_passed(it.plus(SCALE_UP)));
    let is_stuck =
        |(pod, size): &(&Arc<Object>, Size)| is_too_large(*size) && (!capacity.is_partial || has_waited(pod));
    let stuck = pending.into_iter().filter(is_stuck).collect_vec();
    // The updater never sees a pod that has no node, so a stuck one stays when the target fits again.
    let left_behind = stuck.first().map(|(_, size)| *size);
    let size = Some(sized.on_node()).filter(|size| is_too_large(*size)).or(left_behind)?;
    if is_too_large(plain.on_node()) {
        return None;
    }
    let (severity, effect) = match stuck.is_empty() {
        true if capacity.is_partial => {
            working.context.could_not_check(Unchecked::Nodes);
            return None;
        }
        true => (Severity::Warning, "The next pod will stay Pending.".to_owned()),
        false => {
            (Severity::Error, format!("Pending for it: {}.", abridged(stuck.iter().map(|it| &it.0.key.name), ", ")))
        }
    };
    let message = format!(
        "It sizes a pod of {} at {}, which fits no node or node group that is known. The largest can allocate {}. {effect}",
        working.link,
        show(size),
        abridged(largest.iter().map(|size| show(*size)), "; or ")
    );
    let then = if left_behind.is_some() { " Then delete the Pending pods." } else { "" };
    let lower = if working.vpa.record.startup_boost {
        "Lower the startup boost, which comes after the caps, or set"
    } else {
        "Set"
    };
    let fix =
        format!("{lower} maxAllowed below what a node has free beside its DaemonSets, or add larger nodes.{then}");
    Some(Finding { severity, ..working.finding(Reason::DoesNotFit, message, fix).about("nodes") })
}

fn in_quota(working: &WorkingVpa<'_, '_>, plain: Footprint, sized: Footprint) -> Read<Option<Finding>> {
    let (managed, replicas) = (&working.managed, working.managed.replicas().unwrap_or(1).max(0).unsigned_abs());
    working.context.sees(&Kind::QUOTA, Unchecked::Quotas);
    let entries = &working.context.around.quotas()?.entries;
    let exceeded = entries.iter().find_map(|entry| {
        let is_cause = entry.of(plain.times(replicas)) <= entry.hard && entry.of(sized.times(replicas)) > entry.hard;
        let figures = || [entry.of(sized), entry.hard].map(|amount| entry.resource.show_units(amount));
        is_cause.then(|| (entry.name.as_str(), entry.quota.as_str(), figures()))
    });
    // A rolling update's extra pod may be refused for a while, and so may one whose predecessor has yet to leave.
    let is_leaving = managed.pods.iter().any(|pod| pod.meta.deleting.is_some());
    let is_short = (managed.live().count() as u64) < replicas && (!is_leaving || exceeded.is_some());
    let refusal = if is_short { refusal(working)? } else { None };
    let (name, quota, severity, effect) = match (refusal.as_ref().and_then(|it| refused_for_size(it, plain)), exceeded)
    {
        (Some((name, quota, effect)), _) => (name, quota, Severity::Error, effect),
        (None, Some((name, quota, [each, hard]))) => {
            let pods = count(usize::try_from(replicas).unwrap_or(0), "pod");
            // Where the refusal gives its figures, they have had their say.
            let (severity, are) = match refusal.as_ref().is_some_and(|it| it.requested.is_empty()) {
                true => (Severity::Error, "are"),
                false => (Severity::Warning, "will be"),
            };
            (name, quota, severity, format!("{each} for each of {pods}, of {hard} in all. New pods {are} refused"))
        }
        (None, None) if entries.is_empty() => return Ok(None),
        (None, None) => match &working.forecast()?.no_room {
            Some(NoRoom::OverQuota(over)) if over.used.saturating_add(over.entry.of(plain)) <= over.entry.hard => (
                &*over.entry.name,
                &*over.entry.quota,
                Severity::Warning,
                format!("after an eviction, {}, and will be refused", over.figures()),
            ),
            _ => return Ok(None),
        },
    };
    let (name, quota) = (clipped(name), clipped(quota));
    let message =
        format!("As it sizes them, the pods of {} exceed {name} in ResourceQuota {quota}: {effect}.", working.link);
    let fix = match name.starts_with("limits.") {
        true => format!(
            "Limits grow with requests. Set controlledValues to RequestsOnly, bring the template's limit closer to its \
             request, or raise {name} in the quota."
        ),
        false => format!("Set maxAllowed so that all its pods fit, or raise {name} in the quota."),
    };
    Ok(Some(Finding { severity, ..working.finding(Reason::DoesNotFit, message, fix).about("quota") }))
}

/// VPA's own caps come after a LimitRange's, and may push a pod out of it again.
fn in_ranges(working: &WorkingVpa<'_, '_>) -> Read<Option<Finding>> {
    let (next_pod, ranges) = (working.next_pod()?, working.context.around.ranges()?);
    let Some(cause) = next_pod.invalid.as_ref().filter(|_| ranges.refusal(&next_pod.plain).is_none()) else {
        return Ok(None);
    };
    let is_refused = working.managed.target.workload().is_some_and(|workload| workload.failure.is_some());
    let (severity, are) = if is_refused { (Severity::Error, "are") } else { (Severity::Warning, "will be") };
    let message = format!("As it sizes them, new pods of {} {are} refused: {cause}.", working.link);
    let fix =
        "Bring minAllowed, maxAllowed and any startup boost within that, or set controlledValues to RequestsOnly.";
    Ok(Some(Finding { severity, ..working.finding(Reason::DoesNotFit, message, fix.into()).about("limits") }))
}

/// A Deployment repeats its ReplicaSet's failure, but a custom owner need not.
fn refusal(working: &WorkingVpa<'_, '_>) -> Read<Option<QuotaRefusal>> {
    let of = |owner: &Object| owner.workload()?.failure.clone()?.quota;
    if Kind::WELL_KNOWN.contains(&working.managed.target.key.kind) {
        return Ok(of(&working.managed.target));
    }
    let (view, links) = (working.context.view(), std::slice::from_ref(working.link));
    let sets = owners::descendants_among(view, &working.object.key.namespace, links, Some(&[Kind::REPLICA_SET]))?;
    let mut of_sets = view.objects(sets).filter_map_ok(|set| of(&set));
    of(&working.managed.target).map(Ok).or_else(|| of_sets.next()).transpose()
}

/// The resource, the quota and the figures, if the template's own pod would have been let in.
fn refused_for_size(refusal: &QuotaRefusal, plain: Footprint) -> Option<(&str, &str, String)> {
    let figures = refusal.requested.iter().map(|(name, requested)| {
        let (resource, own) = plain.counted_as(name)?;
        let [used, limited] = [&refusal.used, &refusal.limited].map(|amounts| amounts.get(name)?.value());
        let [requested, used, limited] = [requested.value()?, used?, limited?];
        let [asks, taken, all] = [requested, used, limited].map(|value| resource.show(value));
        let effect = format!("a new pod asks for {asks}, with {taken} of {all} in use, and is refused");
        (used + resource.value(own) <= limited * (1.0 + 1e-9)).then_some((name.as_str(), refusal.name.as_str(), effect))
    });
    figures.collect::<Option<Vec<_>>>()?.into_iter().next()
}
