//! Evictions by VPA that keep coming and settle nothing: each replacement is due again at its birth, or the target
//! keeps swinging back.
//!
//! The pods that were evicted are gone, so this reads the log.
//!
//! The finding closes when a new pod comes out right, when no VPA on the target evicts any more, or an hour after
//! the last eviction. A target that swings is put down to replicas of the recommender without `--leader-elect`,
//! where those are seen.

use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::context::{HOUR, Since};
use super::lives::{self, Evicted, Life};
use super::working_vpa::WorkingVpa;
use super::{RuleContext, Unchecked};
use crate::model::{
    Class, Flag, IndexKey, Key, Kind, Meta, Object, Range, Read, Resource, Span, Time, go_bool, show_duration,
};
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::circumstances;
use crate::rules::history::log::field_changes;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::Roles;
use crate::rules::upstream::overlap;
use crate::rules::upstream::recommender::named_by;
use crate::rules::upstream::size::PodSize;
use crate::rules::upstream::updater::due_at_birth;

const FUTILE_EVICTIONS: usize = 4;
/// The longest that so many evictions in an hour are apart, on average. After that, a loop is no longer acute.
const PAUSE: Duration = Duration::from_mins(20);
/// How often a size must turn around, and by what factor it must have moved each time.
const REVERSALS: usize = 3;
const SWING: f64 = 1.2;
const STOP: &str = "Until then, set updateMode to Initial.";

/// Notes what cannot be seen, if the VPA could be in a loop.
pub(super) fn note_blind_spots(working: &WorkingVpa<'_, '_>) {
    if working.vpa.record.evicts() && working.managed.live().any(|(_, pod)| pod.is_running()) {
        match working.context.scope.log.is_kept {
            true => drop(working.context.sees(&Kind::EVENT, Unchecked::Evictions)),
            false => working.context.could_not_check(Unchecked::History),
        }
    }
}

/// The loops of the whole namespace, since an Event names only a pod.
pub fn examine(context: &RuleContext<'_>) -> Read<Vec<Finding>> {
    let (view, namespace, mut findings) = (context.view(), context.scope.namespace, Vec::new());
    if ![Kind::EVENT, Kind::POD].iter().all(|kind| view.sources().shows(kind, namespace)) {
        return Ok(findings);
    }
    let reports = context.evictions()?;
    let newest = reports.iter().map(|(time, _)| *time).max().filter(|_| reports.len() >= FUTILE_EVICTIONS);
    if newest.is_some_and(|newest| !context.has_passed(newest.plus(HOUR))) {
        let span = context.span_since(context.scope.now.minus(2 * HOUR))?;
        let (workloads, unfound) = lives::evicted(context, span)?;
        if unfound >= FUTILE_EVICTIONS {
            context.could_not_check(if context.scope.log.is_kept { Unchecked::Gap } else { Unchecked::History });
        }
        for mut workload in workloads {
            // In a loop, VPA evicts pods that it has brought about itself.
            let evicted = || workload.pods.iter().filter(|life| life.evicted.is_some());
            if evicted().count() >= FUTILE_EVICTIONS && evicted().any(|life| life.born > 0) {
                workload.complete(context, span)?;
                findings.extend(of_workload(context, &workload, span)?);
            }
        }
    }
    let carried = after_gap(context, &findings)?;
    Ok([findings, carried].concat())
}

/// The VPA that evicts on a target, and the one that sizes there if that is another.
fn actors(context: &RuleContext<'_>, target: &IndexKey) -> Read<Option<(Arc<Object>, Option<Key>)>> {
    let mut vpas = context.view().members(target, Some(&Kind::VPA))?;
    overlap::sort_by_age(&mut vpas);
    let mut roles = Roles::default();
    vpas.iter().for_each(|vpa| roles.offer(vpa));
    let evictor = vpas.into_iter().find(|vpa| Some(&vpa.key) == roles.updater.as_ref() && evicts(vpa));
    Ok(evictor.map(|evictor| (Arc::clone(&evictor), roles.sizer.filter(|sizer| *sizer != evictor.key))))
}

fn evicts(vpa: &Object) -> bool {
    vpa.vpa().is_some_and(|record| record.evicts())
}

/// Whether a pod of this size is due under a VPA as it is now. Without the LimitRanges, that cannot be told.
fn is_due_now(context: &RuleContext<'_>, vpa: &Key, size: &PodSize) -> Read<Option<bool>> {
    let vpa = Autoscaler::read(context.view(), vpa)?;
    let sees_caps = context.view().sources().shows(&Kind::LIMIT_RANGE, context.scope.namespace);
    let ranges = context.around.ranges()?;
    Ok(vpa.filter(|_| sees_caps).map(|vpa| due_at_birth(&vpa, size, ranges).is_some()))
}

fn of_workload(context: &RuleContext<'_>, workload: &Evicted, span: Span) -> Read<Option<Finding>> {
    let Some((evictor, sizer)) = actors(context, &IndexKey::target(context.scope.namespace, &workload.link))? else {
        return Ok(None);
    };
    // An earlier loop ended when the VPA stopped evicting.
    let since = match context.since(&evictor, context.scope.now.minus(2 * HOUR), evicts)? {
        Since::Known(since) if context.is_live() => since,
        Since::NotYet => return Ok(None),
        _ => Time::default(),
    };
    let is_loop = |times: &Vec<Time>| {
        times.iter().zip(times.iter().skip(FUTILE_EVICTIONS - 1)).any(|(a, b)| b.since(*a) <= HOUR)
            && times.last().is_some_and(|last| !context.has_passed(last.plus(HOUR)))
    };
    let mut times = futile(context, workload, &evictor.key, span)?;
    times.retain(|time| *time >= since);
    let (times, (effect, fix, mode)) = match is_loop(&times) {
        true => (times, why_futile(workload, sizer)),
        false => match swings(&workload.pods, since.max(last_edit(context, &evictor.key, span)?)) {
            Some((times, resource, range)) if is_loop(&times) => {
                (times, why_swinging(context, &evictor, resource, range))
            }
            _ => return Ok(None),
        },
    };
    let (Some(first), Some(last)) = (times.first(), times.last()) else { return Ok(None) };
    let (link, count, lasted) = (&workload.link, times.len(), show_duration(last.since(*first)));
    let message = format!("VPA has evicted pods of {link} {count} times in {lasted}, and {effect}.");
    let finding = Finding::new(Reason::EvictionLoop, &evictor.key, message, fix);
    let finding = Finding { harming: !context.has_passed(last.plus(PAUSE)), ..finding };
    Ok(Some(finding.patched_to_mode(mode)))
}

/// The evictions since the last pod that came out right. One did not if it was due at its birth, or if it asks for
/// just what the pod that was evicted last did.
fn futile(context: &RuleContext<'_>, Evicted { pods, .. }: &Evicted, evictor: &Key, span: Span) -> Read<Vec<Time>> {
    let history = context.scope.log.history;
    let evicted =
        pods.iter().filter_map(|life| Some((life.evicted?, life))).sorted_by_key(|(time, _)| *time).collect_vec();
    let is_due =
        pods.last().map(|newest| is_due_now(context, evictor, &newest.size)).transpose()?.flatten() == Some(true);
    let limit_ranges =
        circumstances::keys_since(context.view(), history, &Kind::LIMIT_RANGE, context.scope.namespace, span.after)?;
    let was_due = |life: &Life| -> Read<bool> {
        let vpa = history.version_before(evictor, life.born)?.as_ref().and_then(Autoscaler::of_version);
        let ranges = circumstances::ranges_before(history, &limit_ranges, life.born)?;
        Ok(vpa.is_some_and(|vpa| due_at_birth(&vpa, &life.size, &ranges).is_some()))
    };
    let (mut streak, mut is_borne_out, mut settled) = (0, false, None);
    for life in pods.iter().rev() {
        let by_then = life.last.meta.created.map(|created| created.plus(2 * Meta::WEBHOOK_LAG));
        let before = evicted.get(..evicted.partition_point(|(time, _)| Some(*time) <= by_then)).unwrap_or_default();
        let old = before.iter().rfind(|(_, old)| !std::ptr::eq(*old, life));
        let is_same = old.is_some_and(|(_, old)| old.size.main_requests() == life.size.main_requests());
        if life.born == 0 || !(is_same || is_due && was_due(life)?) {
            settled = life.last.meta.created;
            break;
        }
        (streak, is_borne_out) = (streak + 1, is_borne_out || life.evicted.is_some());
    }
    let times = evicted.iter().map(|(time, _)| *time).filter(|time| is_borne_out && Some(*time) > settled);
    // An eviction counts once its replacement has come.
    Ok(times.take(streak).collect())
}

/// What comes of the evictions, the fix, and the mode that stops them.
type Explanation = (String, String, &'static str);

fn why_futile(workload: &Evicted, sizer: Option<Key>) -> Explanation {
    let (cause, fix, mode) = match sizer {
        _ if workload.pods.last().is_some_and(|newest| !newest.last.meta.is_admitted()) => (
            "VPA's admission webhook does not see the replacements".to_owned(),
            format!("Make sure that the API server can reach vpa-admission-controller. {STOP}"),
            "Initial",
        ),
        Some(Key { name: sizer, .. }) => (
            format!(
                "The winners are split: the webhook sizes new pods by VPA {sizer}, and the updater judges \
                 them by this one"
            ),
            format!("Set this VPA's updateMode to \"Off\", or delete {sizer}."),
            "Off",
        ),
        None => (
            "The webhook sees the replacements, so something undoes its work, or the updater goes by other numbers"
                .to_owned(),
            format!("Look for another mutating webhook that sets resources. {STOP}"),
            "Initial",
        ),
    };
    (format!("each replacement is due again. {cause}"), fix, mode)
}

/// What people do to a spec explains the swings before it.
fn last_edit(context: &RuleContext<'_>, vpa: &Key, span: Span) -> Read<Time> {
    let mut last = Time::default();
    for logged in context.scope.log.history.entries_during(vpa, &[Class::Changes], span) {
        let entry = logged?.entry;
        if field_changes(&entry.action).iter().any(|change| change.path.starts_with("/spec")) {
            last = entry.time;
        }
    }
    Ok(last)
}

/// The pods' sizes at their births trace the target. Returns the evictions, and the least and most of what swings.
fn swings(pods: &[Life], since: Time) -> Option<(Vec<Time>, Resource, (u64, u64))> {
    let is_counted = |life: &&Life| life.evicted.is_some_and(|time| time >= since) && life.last.meta.is_admitted();
    let evicted = pods.iter().filter(is_counted).collect_vec();
    let swinging = Resource::ALL.into_iter().rev().find_map(|resource| {
        let sizes = evicted.iter().copied().chain(pods.last()).map(|life| life.size.main_requests()[resource]);
        let levels = sizes.dedup_by(|a, b| (*a.max(b) as f64) < *a.min(b) as f64 * SWING || a == b).collect_vec();
        let reversals = levels.iter().tuple_windows().filter(|(a, b, c)| (a < b) != (b < c)).count();
        levels.into_iter().minmax().into_option().filter(|_| reversals >= REVERSALS).map(|range| (resource, range))
    });
    swinging
        .map(|(resource, range)| (evicted.iter().filter_map(|life| life.evicted).sorted().collect(), resource, range))
}

fn why_swinging(context: &RuleContext<'_>, vpa: &Object, resource: Resource, (least, most): (u64, u64)) -> Explanation {
    let installation = &context.scope.platform.installation;
    let recommender = context.around.setup.recommender(named_by(vpa).as_deref());
    let elects = go_bool(installation.setting(recommender, Flag::LeaderElect).0) == Some(true);
    let [least, most] = [least, most].map(|amount| resource.show_units(amount));
    let effect = format!("its target for {resource} keeps swinging between {least} and {most}");
    match recommender.filter(|it| it.has_several_ready && !elects) {
        Some(it) => (
            format!("{effect}. Several replicas of {} run without --leader-elect, and overwrite each other", it.key),
            format!("Run one replica of the recommender, or give it --leader-elect. {STOP}"),
            "Initial",
        ),
        None => (
            effect,
            format!(
                "Look for a second recommender that writes to this VPA, or raise minAllowed.{resource} to \
                 {most}. {STOP}"
            ),
            "Initial",
        ),
    }
}

/// A loop that was open stays so while a gap may hide its evictions, unless its pods show that it has ended.
fn after_gap(context: &RuleContext<'_>, found: &[Finding]) -> Read<Vec<Finding>> {
    let (view, namespace, prefix) = (context.view(), context.scope.namespace, format!("{}/", Reason::EvictionLoop));
    let records =
        view.scan(Range { after: Some((namespace, Some(&prefix))), ..Range::of(&Kind::FINDING, Some(namespace)) });
    let mut carried = Vec::new();
    for record in records.take_while(|it| it.as_ref().map_or(true, |it| it.key.name.starts_with(&prefix))) {
        let id = record?.key.name.clone();
        let vpa = view.get(&Kind::VPA.key(namespace, id.rsplit('/').next().unwrap_or_default()))?;
        let Some((vpa, link)) = vpa.as_ref().and_then(|vpa| Some((vpa, vpa.target()?))) else { continue };
        if found.iter().any(|finding| finding.id == id) || !evicts(vpa) {
            continue;
        }
        let Some(gap) = context.recent_gap(&[Kind::POD, Kind::EVENT])? else { break };
        let target = view.get(&link.key(namespace))?;
        let owned = target.map(|target| context.around.pods.borrow_mut().owned_by(&target)).transpose()?;
        let live = owned.iter().flatten().filter_map(|it| Some((&it.object.meta, it.object.live_pod()?)));
        let Some((meta, pod)) = live.max_by_key(|(meta, _)| meta.created) else { continue };
        let is_young = meta.created.is_some_and(|created| !context.has_passed(created.plus(PAUSE)));
        let may_be_due = is_due_now(context, &vpa.key, &PodSize::of(meta, pod))? != Some(false);
        if is_young || may_be_due {
            let message =
                format!("VPA was evicting pods of {link} in a loop. A gap hides whether that has ended: {gap}.");
            let fix = "Its earlier events have the cause. To be safe, set updateMode to Initial.".to_owned();
            carried.push(Finding {
                harming: is_young && may_be_due,
                ..Finding::new(Reason::EvictionLoop, &vpa.key, message, fix)
            });
        }
    }
    Ok(carried)
}
