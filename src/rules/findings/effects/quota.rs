//! A pod that the API server takes as its template has it, and refuses as VPA sizes it: for a quota, or for its limits.

use std::time::Duration;

use itertools::Itertools;

use super::Unchecked;
use super::fit::at_most;
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Object, QuotaRefusal, Read, Severity, clipped, count};
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::owners;
use crate::rules::upstream::quotas::OverQuota;
use crate::rules::upstream::size::{Footprint, PodSize};
use crate::rules::upstream::webhook::NoRoom;

/// A controller tries again as soon as a pod is gone, so a refusal that outlasts that by this long is current.
const RETRIED_AFTER: Duration = Duration::from_secs(5);

/// What a quota has too little of.
struct Excess {
    /// Such as `limits.memory`.
    name: String,
    quota: String,
    effect: String,
    is_happening: bool,
}

pub(super) fn examine(working: &WorkingVpa<'_, '_>) -> Read<Vec<Finding>> {
    let (lacking, mut findings) = (working.lacking(), Vec::new());
    let (of_quota, of_limits) = match working.changes_new_pods() {
        true => (in_quota(working, lacking > 0)?, in_ranges(working, lacking > 0)?),
        false => (None, None),
    };
    for (subject, finding) in [("quota", of_quota), ("limits", of_limits)] {
        let finding = match finding {
            Some(finding) if finding.harming => Some(finding),
            _ if lacking > 0 && was_happening(working, subject)? => Some(still_lacking(working, lacking)),
            // A cap that is out of sight may yet make it fit.
            finding => finding.filter(|_| working.sees_caps()),
        };
        findings.extend(finding.map(|finding| finding.about(subject)));
    }
    Ok(findings)
}

fn was_happening(working: &WorkingVpa<'_, '_>, subject: &str) -> Read<bool> {
    let id = format!("{}/{subject}", Finding::id_of(Reason::DoesNotFit, &working.object.key));
    Ok(working.context.logged(&id)?.is_some_and(|open| open.severity() == Some(Severity::Error)))
}

fn still_lacking(working: &WorkingVpa<'_, '_>, lacking: usize) -> Finding {
    let message = format!(
        "{} still lacks {}, since new ones were refused as VPA sized them. Its size no longer seems to be in the way.",
        working.link,
        count(lacking, "pod")
    );
    let fix = "A controller backs off for up to 17 minutes, and tries at once after any edit. Its Events have \
        the last refusal.";
    working.finding(Reason::DoesNotFit, message, fix.into()).happening(true)
}

fn in_quota(working: &WorkingVpa<'_, '_>, is_short: bool) -> Read<Option<Finding>> {
    working.context.sees(&Kind::QUOTA, Unchecked::Quotas);
    if !is_short && working.context.around.quotas()?.entries.is_empty() {
        return Ok(None);
    }
    let next_pod = working.next_pod()?;
    let (plain, sized) = (at_most(&next_pod.plain), next_pod.created().footprint());
    let refusal = if is_short { refusal(working)? } else { None };
    let is_refused = is_short && (refusal.is_some() || !working.reports_refusals());
    let mut excess = if is_short { for_what_is_left(working, plain, sized, is_refused)? } else { None };
    if excess.is_none() {
        let current = if refusal.is_some() && !is_making_room(working)? { refusal } else { None };
        excess = match current.as_ref().and_then(|refusal| by_its_figures(refusal, plain)) {
            // Where the refusal gives its figures, they have had their say.
            None => foreseen(working, plain, sized, current.is_some_and(|it| it.requested.is_empty()))?,
            excess => excess,
        };
    }
    let Some(Excess { name, quota, effect, is_happening }) = excess else { return Ok(None) };
    let (name, quota) = (clipped(&name), clipped(&quota));
    let message =
        format!("As it sizes them, the pods of {} exceed {name} in ResourceQuota {quota}: {effect}.", working.link);
    let fix = match name.starts_with("limits.") {
        true => format!(
            "Limits grow with requests. Set controlledValues to RequestsOnly, bring the template's limit closer to its \
             request, or raise {name} in the quota."
        ),
        false => format!("Set maxAllowed so that all its pods fit, or raise {name} in the quota."),
    };
    Ok(Some(working.finding(Reason::DoesNotFit, message, fix).happening(is_happening)))
}

impl Excess {
    fn of(over: &OverQuota, effect: String, is_happening: bool) -> Self {
        Self { name: over.entry.name.to_string(), quota: over.entry.quota.to_string(), effect, is_happening }
    }
}

/// The excess by the namespace's live pods, since a refusal's own figures count a pod that has left meanwhile.
fn for_what_is_left(
    working: &WorkingVpa<'_, '_>,
    plain: Footprint,
    sized: Footprint,
    is_refused: bool,
) -> Read<Option<Excess>> {
    let (around, quotas) = (&working.context.around, working.context.around.quotas()?);
    if quotas.entries.is_empty() {
        return Ok(None);
    }
    let (used, own) = (around.used()?, working.managed.live().map(|(it, pod)| PodSize::of(&it.meta, pod).footprint()));
    let without_vpa = own.fold(used, |used, own| used.minus(own).plus(plain));
    let over = quotas.refusal(used, sized).filter(|_| quotas.refusal(without_vpa, plain).is_none());
    let is = if is_refused { "is" } else { "will be" };
    Ok(over.map(|over| Excess::of(&over, format!("{}, and {is} refused", over.figures()), is_refused)))
}

/// Whether a pod is leaving or has just left, so that a refusal may have counted it.
fn is_making_room(working: &WorkingVpa<'_, '_>) -> Read<bool> {
    let (context, managed) = (working.context, &working.managed);
    let (span, mut left) = (context.span_since(context.scope.now.minus(RETRIED_AFTER))?, None);
    for key in context.pods_during(&managed.target.key, span)? {
        if context.is_live() && working.pod(&key.name).is_none() {
            left = left.max(context.began(&key, RETRIED_AFTER, |_| false)?);
        }
    }
    Ok(managed.pods.iter().any(|pod| pod.meta.deleting.is_some())
        || left.is_some_and(|left| !context.has_passed(left.plus(RETRIED_AFTER))))
}

/// The excess by a refusal's own figures, for a quota that is out of sight or has a scope.
/// The refusal is VPA's doing if the template's own pod would have been let in.
fn by_its_figures(refusal: &QuotaRefusal, plain: Footprint) -> Option<Excess> {
    let figures = refusal.requested.iter().map(|(name, requested)| {
        let (resource, own) = plain.counted_as(name)?;
        let [used, limited] = [&refusal.used, &refusal.limited].map(|amounts| amounts.get(name)?.value());
        let [requested, used, limited] = [requested.value()?, used?, limited?];
        let [asks, taken, all] = [requested, used, limited].map(|value| resource.show(value));
        let effect = format!("a new pod asks for {asks}, with {taken} of {all} in use, and is refused");
        let excess = Excess { name: name.to_string(), quota: refusal.name.clone(), effect, is_happening: true };
        (used + resource.value(own) <= limited * (1.0 + 1e-9)).then_some(excess)
    });
    figures.collect::<Option<Vec<_>>>()?.into_iter().next()
}

fn foreseen(
    working: &WorkingVpa<'_, '_>,
    plain: Footprint,
    sized: Footprint,
    is_refused: bool,
) -> Read<Option<Excess>> {
    let (entries, replicas) = (&working.context.around.quotas()?.entries, working.managed.wanted().unwrap_or(1).max(0));
    let all = |pod: Footprint| pod.times(replicas.unsigned_abs());
    if let Some(entry) = entries.iter().find(|it| it.of(all(plain)) <= it.hard && it.of(all(sized)) > it.hard) {
        let [each, hard] = [entry.of(sized), entry.hard].map(|amount| entry.resource.show_units(amount));
        let (pods, are) =
            (count(usize::try_from(replicas).unwrap_or(0), "pod"), if is_refused { "are" } else { "will be" });
        let effect = format!("{each} for each of {pods}, of {hard} in all. New pods {are} refused");
        let (name, quota) = (entry.name.to_string(), entry.quota.to_string());
        return Ok(Some(Excess { name, quota, effect, is_happening: is_refused }));
    }
    Ok(match &working.forecast()?.no_room {
        Some(NoRoom::OverQuota(over)) if over.used.saturating_add(over.entry.of(plain)) <= over.entry.hard => {
            Some(Excess::of(over, format!("after an eviction, {}, and will be refused", over.figures()), false))
        }
        _ => None,
    })
}

/// VPA's own caps come after a LimitRange's, and may push a pod out of it again.
fn in_ranges(working: &WorkingVpa<'_, '_>, is_short: bool) -> Read<Option<Finding>> {
    let (next_pod, ranges) = (working.next_pod()?, working.context.around.ranges()?);
    let Some(cause) = next_pod.invalid.as_ref().filter(|_| ranges.refusal(&next_pod.plain).is_none()) else {
        return Ok(None);
    };
    let is_refused = working.managed.target.workload().is_some_and(|workload| workload.failure.is_some())
        || is_short && !working.reports_refusals();
    let are = if is_refused { "are" } else { "will be" };
    let message = format!("As it sizes them, new pods of {} {are} refused: {cause}.", working.link);
    let fix =
        "Bring minAllowed, maxAllowed and any startup boost within that, or set controlledValues to RequestsOnly.";
    Ok(Some(working.finding(Reason::DoesNotFit, message, fix.into()).happening(is_refused)))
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
