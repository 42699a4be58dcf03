//! A pod that fits as its template has it, and does not as VPA sizes it.
//!
//! The sums leave out overhead and other workloads, and count init containers only against the template.
//! So they err on the side of not blaming VPA.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::working_vpa::WorkingVpa;
use crate::model::{Container, Kind, Object, Pod, QuotaRefusal, Read, Resource, Severity, abridged, clipped, count};
use crate::rules::findings::{Finding, Reason};
use crate::rules::node_groups::capacity::Size;
use crate::rules::upstream::capping::Ranges;
use crate::rules::upstream::owners;

/// Time enough for an autoscaler to add a node of a size that is not known.
const SCALE_UP: Duration = Duration::from_secs(600);

/// A pod's sums.
#[derive(Default)]
struct Footprint {
    requests: BTreeMap<Resource, f64>,
    limits: BTreeMap<Resource, f64>,
}

impl Footprint {
    /// With `sizer`, the least that its webhook would make of it. Without, the most that it takes as it is.
    fn of(containers: &[Container], sizer: Option<(&WorkingVpa<'_>, &Ranges)>) -> Self {
        let mut sums = Self::default();
        for (container, resource) in
            containers.iter().filter(|it| !it.init || sizer.is_none()).cartesian_product(Resource::ALL)
        {
            let sized = sizer
                .and_then(|(working, ranges)| working.sized(container, ranges).find(|it| it.0.resource == resource));
            let (request, limit) = match sized {
                Some((capping, _, target)) => {
                    let (request, _) = capping.apply(target);
                    (Some(request), capping.limit_for(request))
                }
                None => (resource.of(&container.requests), resource.of(&container.limits)),
            };
            *sums.requests.entry(resource).or_default() += request.unwrap_or(0.0);
            *sums.limits.entry(resource).or_default() += limit.unwrap_or(0.0);
        }
        sums
    }

    fn size(&self) -> Size {
        Resource::ALL.map(|resource| self.requests.get(&resource).copied().unwrap_or(0.0))
    }

    /// By a quota's name for it, such as `limits.memory`.
    fn counted_as(&self, name: &str) -> Option<(Resource, f64)> {
        let (sums, resource) = match name.strip_prefix("limits.") {
            Some(resource) => (&self.limits, resource),
            None => (&self.requests, name.trim_start_matches("requests.")),
        };
        sums.get_key_value(&Resource::named(resource)?).map(|(resource, sum)| (*resource, *sum))
    }
}

fn show(size: Size) -> String {
    Resource::ALL
        .into_iter()
        .zip(size)
        .map(|(resource, value)| format!("{resource} {}", resource.show(value)))
        .join(", ")
}

pub(super) fn examine(working: &WorkingVpa<'_>) -> Read<Vec<Finding>> {
    let (ranges, is_exact) = working.context.ranges()?;
    let containers = working.next_pod(ranges);
    let (plain, sized) = (Footprint::of(&containers, None), Footprint::of(&containers, Some((working, ranges))));
    let findings = [on_nodes(working, &plain, &sized), in_quota(working, &plain, &sized)?];
    // A cap that is out of sight may yet make it fit.
    Ok(findings.into_iter().flatten().filter(|it| is_exact || it.severity == Severity::Error).collect())
}

fn on_nodes(working: &WorkingVpa<'_>, plain: &Footprint, sized: &Footprint) -> Option<Finding> {
    let capacity = working.context.scope.capacity;
    let pending =
        working.live().filter(|(counted, pod)| pod.status.is_unschedulable && counted.object.meta.is_admitted());
    let size = |pod: &Pod| Footprint::of(&pod.sized_containers().collect_vec(), None).size();
    let pending = pending.map(|(counted, pod)| (&counted.object, size(pod))).collect_vec();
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
    // Once the target fits again, an updater that may evict replaces a stuck pod by itself.
    let is_replaced = working.record.evicts() && working.live().count() as i64 >= working.min_replicas();
    let left_behind = stuck.first().filter(|_| !is_replaced).map(|(_, size)| *size);
    let size = Some(sized.size()).filter(|size| is_too_large(*size)).or(left_behind)?;
    if is_too_large(plain.size()) {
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
    let fix = format!("Set maxAllowed below what a node has free beside its DaemonSets, or add larger nodes.{then}");
    Some(Finding { severity, ..working.finding(Reason::DoesNotFit, message, fix).about("nodes") })
}

fn in_quota(working: &WorkingVpa<'_>, plain: &Footprint, sized: &Footprint) -> Read<Option<Finding>> {
    let replicas = working.replicas().unwrap_or(1).max(0);
    let exceeded = working.context.quotas()?.iter().find_map(|(name, (hard, quota))| {
        let ((resource, before), (_, after)) = (plain.counted_as(name)?, sized.counted_as(name)?);
        let is_cause = before * replicas as f64 <= *hard && after * replicas as f64 > hard * (1.0 + 1e-9);
        is_cause.then_some((name.as_str(), quota.as_str(), [after, *hard].map(|value| resource.show(value))))
    });
    // A rolling update's extra pod may be refused for a while, and so may one whose predecessor has yet to leave.
    let is_leaving = working.pods.selected.iter().any(|pod| pod.object.meta.deleting.is_some());
    let is_short = (working.live().count() as i64) < replicas && (!is_leaving || exceeded.is_some());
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
        (None, None) => return Ok(None),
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

/// A Deployment repeats its ReplicaSet's failure, but a custom owner need not.
fn refusal(working: &WorkingVpa<'_>) -> Read<Option<QuotaRefusal>> {
    let of = |owner: &Object| owner.workload()?.failure.clone()?.quota;
    if Kind::WELL_KNOWN.contains(&working.target.key.kind) {
        return Ok(of(working.target));
    }
    let (view, links) = (working.context.view(), std::slice::from_ref(working.link));
    let sets = owners::descendants_among(view, &working.vpa.key.namespace, links, Some(&[Kind::REPLICA_SET]))?;
    let mut of_sets = view.objects(sets).filter_map_ok(|set| of(&set));
    of(working.target).map(Ok).or_else(|| of_sets.next()).transpose()
}

/// The resource, the quota and the figures, if the template's own pod would have been let in.
fn refused_for_size<'a>(refusal: &'a QuotaRefusal, plain: &Footprint) -> Option<(&'a str, &'a str, String)> {
    let figures = refusal.requested.iter().map(|(name, requested)| {
        let (resource, own) = plain.counted_as(name)?;
        let [used, limited] = [&refusal.used, &refusal.limited].map(|amounts| amounts.get(name)?.value());
        let [requested, used, limited] = [requested.value()?, used?, limited?];
        let [asks, taken, all] = [requested, used, limited].map(|value| resource.show(value));
        let effect = format!("a new pod asks for {asks}, with {taken} of {all} in use, and is refused");
        (used + own <= limited * (1.0 + 1e-9)).then_some((name.as_str(), refusal.name.as_str(), effect))
    });
    figures.collect::<Option<Vec<_>>>()?.into_iter().next()
}
