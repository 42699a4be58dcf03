//! Evictions by VPA after which the replacement asks for the same as before.
//!
//! The pods that were evicted are gone, so this reads the log. Which pod replaced which is told by the
//! order of the pods' own entries, which no clock can upset: a replacement comes after its eviction.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::sync::Arc;

use itertools::Itertools;
use serde_json::json;

use super::context::HOUR;
use super::working_vpa::WorkingVpa;
use super::{RuleContext, Unchecked};
use crate::model::{
    IndexKey, Key, Kind, Link, Object, Origin, Pod, Read, Resource, Seq, Span, Text, Time, show_duration,
};
use crate::rules::findings::{Finding, Reason};
use crate::rules::history::{evictions, lineage};
use crate::rules::upstream::managed::Roles;
use crate::rules::upstream::{overlap, owners};

const FUTILE_EVICTIONS: usize = 4;
/// Of a namespace's evictions, only the latest so many are followed up.
const MAX_EVICTIONS: usize = 1_000;

/// One pod, from its creation on.
struct Life {
    last: Object,
    /// 0 if it was there before.
    born: Seq,
    left: Option<Seq>,
    /// When VPA evicted it.
    evicted: Option<Time>,
}

impl Life {
    /// Those in force. After a resize that failed, the spec is already what the replacement will get.
    fn requests(&self) -> Vec<(Text, [Option<f64>; 2])> {
        let containers = self.last.pod().into_iter().flat_map(Pod::sized_containers);
        containers.map(|it| (it.name, Resource::ALL.map(|resource| resource.of(&it.requests)))).collect()
    }
}

/// The pods that had a name in a span. A StatefulSet's replacement has the same.
fn lives(context: &RuleContext<'_>, pod: &Key, span: Span) -> Read<Vec<Life>> {
    let mut lives: Vec<Life> = Vec::new();
    let life = |last: &Object, born| Life { last: last.clone(), born, left: None, evicted: None };
    let first = lineage::follow(context.scope.log.history, pod, span, |before, logged| {
        let after = logged.entry.action.object();
        match (before, after) {
            (None, Some(new)) => {
                lives.push(life(new, if logged.entry.origin == Origin::FirstList { 0 } else { logged.seq }))
            }
            (Some(old), _) if lives.is_empty() => lives.push(life(old, 0)),
            _ => {}
        }
        if let Some(life) = lives.last_mut() {
            let is_leaving = after.and_then(Object::live_pod).is_none_or(|pod| pod.status.disruption.is_some());
            life.left = life.left.or(is_leaving.then_some(logged.seq));
            after.into_iter().for_each(|after| life.last.clone_from(after));
        }
        Ok(())
    })?;
    Ok(if lives.is_empty() { Vec::from_iter(first.map(|first| life(&first, 0))) } else { lives })
}

/// For a VPA that could be in a loop.
pub(super) fn note_blind_spots(working: &WorkingVpa<'_, '_>) {
    if working.vpa.record.evicts() && working.managed.live().any(|(_, pod)| pod.is_running()) {
        match working.context.scope.log.is_kept {
            true => drop(working.context.sees(&Kind::EVENT, Unchecked::Evictions)),
            false => working.context.could_not_check(Unchecked::History),
        }
    }
}

/// Those of the whole namespace, since an Event names only a pod.
pub fn examine(context: &RuleContext<'_>) -> Read<Vec<Finding>> {
    let (view, namespace, now) = (context.view(), context.scope.namespace, context.scope.now);
    if ![Kind::EVENT, Kind::POD].iter().all(|kind| view.sources().shows(kind, namespace)) {
        return Ok(Vec::new());
    }
    // An hour for the evictions, and an hour's quiet after them.
    let (span, mut reports) = (context.span_since(now.minus(2 * HOUR))?, VecDeque::new());
    for report in evictions::reported(context.scope.log.history, namespace, span)? {
        reports.push_back(report?);
        reports.drain(..reports.len().saturating_sub(MAX_EVICTIONS));
    }
    let newest = reports.iter().map(|(time, _)| *time).max().filter(|_| reports.len() >= FUTILE_EVICTIONS);
    if newest.is_none_or(|newest| context.has_passed(newest.plus(HOUR))) {
        return Ok(Vec::new());
    }

    let (mut by_top, mut tops) = (BTreeMap::<Key, (Link, Object, Vec<Life>)>::new(), HashMap::new());
    let mut unfound = reports.len();
    for (name, reports) in reports.iter().into_group_map_by(|(_, eviction)| &eviction.pod) {
        let times: HashMap<&Text, Time> = reports.into_iter().map(|(time, it)| (&it.pod_uid, *time)).collect();
        for life in lives(context, &Kind::POD.key(namespace, name), span)? {
            let life = Life { evicted: times.get(&life.last.meta.uid).copied(), ..life };
            unfound = unfound.saturating_sub(life.evicted.iter().len());
            let controller = life.last.controller().cloned();
            if !tops.contains_key(&controller) {
                tops.insert(controller.clone(), owners::walk(view, namespace, controller.as_ref())?.top().cloned());
            }
            if let Some(Some(top)) = tops.get(&controller)
                && let Some(object) = top.object.as_deref()
            {
                let known = by_top.entry(top.owner.clone());
                known.or_insert_with(|| (top.link.clone(), object.clone(), Vec::new())).2.push(life);
            }
        }
    }
    if unfound >= FUTILE_EVICTIONS {
        context.could_not_check(Unchecked::History);
    }

    let mut findings = Vec::new();
    for (link, target, mut pods) in by_top.into_values().filter(|(.., pods)| pods.len() >= FUTILE_EVICTIONS) {
        let oldest = pods.iter().map(|life| life.last.meta.created).min().flatten();
        let followed: HashSet<Key> = pods.iter().map(|life| life.last.key.clone()).collect();
        let owned = context.around.pods.borrow_mut().owned_by(&target)?;
        for pod in owned.iter().map(|counted| &counted.object) {
            if pod.meta.created >= oldest && !followed.contains(&pod.key) {
                pods.extend(lives(context, &pod.key, span)?);
            }
        }
        findings.extend(of_workload(context, &link, &pods)?);
    }
    Ok(findings)
}

/// The latest evictions that changed nothing, without a break, and the pod that came last.
fn futile(pods: &[Life]) -> Option<(Vec<Time>, &Life)> {
    let mut newcomers = pods.iter().sorted_by_key(|life| life.born);
    let evicted = pods.iter().filter_map(|life| Some((life.left?, life.evicted?, life)));
    let (mut times, mut last) = (Vec::new(), None);
    for (left, time, old) in evicted.sorted_by_key(|(left, ..)| *left) {
        let Some(new) = newcomers.find(|new| new.born > left) else { break };
        if new.requests() == old.requests() {
            times.push(time)
        } else {
            times.clear()
        }
        last = Some(new);
    }
    let newest = pods.iter().max_by_key(|life| life.born)?;
    times.sort();
    (newest.requests() == last?.requests()).then_some((times, newest))
}

fn of_workload(context: &RuleContext<'_>, link: &Link, pods: &[Life]) -> Read<Option<Finding>> {
    let Some((times, newest)) = futile(pods) else { return Ok(None) };
    let (Some(first), Some(last)) = (times.first(), times.last()) else { return Ok(None) };
    let is_dense = times.iter().zip(times.iter().skip(FUTILE_EVICTIONS - 1)).any(|(a, b)| b.since(*a) <= HOUR);
    if !is_dense || context.has_passed(last.plus(HOUR)) {
        return Ok(None);
    }
    let mut vpas = context.view().members(&IndexKey::target(context.scope.namespace, link), Some(&Kind::VPA))?;
    overlap::sort_by_age(&mut vpas);
    let mut roles = Roles::default();
    vpas.iter().for_each(|vpa| roles.offer(vpa));
    let evicts =
        |vpa: &&Arc<Object>| Some(&vpa.key) == roles.updater.as_ref() && vpa.vpa().is_some_and(|it| it.evicts());
    let Some(evictor) = vpas.iter().find(evicts).map(|vpa| &vpa.key) else { return Ok(None) };

    let (cause, fix, mode) = match roles.sizer.as_ref().filter(|sizer| *sizer != evictor) {
        _ if !newest.last.meta.is_admitted() => (
            "VPA's admission webhook does not see the replacements".to_owned(),
            "Make sure that the API server can reach vpa-admission-controller. Until then, set updateMode to Initial."
                .to_owned(),
            "Initial",
        ),
        Some(Key { name: sizer, .. }) => (
            format!(
                "The winners are split: the webhook sizes new pods by VPA {sizer}, and the updater judges them by this one"
            ),
            format!("Set this VPA's updateMode to \"Off\", or delete {sizer}."),
            "Off",
        ),
        None => (
            "The webhook sees the replacements, so something undoes its work, or the updater goes by other numbers"
                .to_owned(),
            "Look for another mutating webhook that sets resources. Until then, set updateMode to Initial.".to_owned(),
            "Initial",
        ),
    };
    let message = format!(
        "VPA has evicted pods of {link} {} times in {}, and each replacement asks for the same as before. {cause}.",
        times.len(),
        show_duration(last.since(*first))
    );
    let finding = Finding::new(Reason::EvictionLoop, evictor, message, fix);
    Ok(Some(finding.patched(json!({"spec": {"updatePolicy": {"updateMode": mode}}}))))
}
