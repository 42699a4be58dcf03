//! What one entry of a pod has to tell. Each message opens with what happened, in one word, and
//! leaves out the pod's name, so that the like of many pods can be folded into one line.

use std::collections::HashMap;

use itertools::Itertools;

use super::causes::Causes;
use super::edits;
use super::evictor::Evictor;
use super::item::{Item, ItemType};
use crate::model::{
    Container, Logged, Meta, Object, Origin, Pod, Read, Resize, Resource, Text, Time, abridged, clipped,
};
use crate::rules::history::lineage::TargetPeriod;

/// `cpu 250m, memory 512Mi`, with the containers' names where there are several.
fn requests(containers: impl Iterator<Item = Container>) -> String {
    match containers.filter(|container| !container.init).collect_vec().as_slice() {
        [only] => Resource::show_all(&only.requests),
        several => {
            abridged(several.iter().map(|it| format!("{} for {}", Resource::show_all(&it.requests), it.name)), "; ")
        }
    }
}

fn asked(pod: &Pod) -> String {
    requests(pod.containers.iter().cloned())
}

/// The items of a pod's entry, apart from its eviction.
pub fn items(
    before: Option<&Object>,
    logged: &Logged,
    target_period: &TargetPeriod,
    causes: &Causes<'_>,
) -> Read<Vec<Item>> {
    let mut items = without_causes(before, logged, target_period);
    let by_updater = logged.entry.manager.as_ref().is_none_or(|manager| manager.contains("updater"));
    let after = logged.entry.action.object().and_then(Object::pod);
    if let Some(before) = before
        .filter(|old| by_updater && old.pod().zip(after).is_some_and(|(old, new)| old.containers != new.containers))
        && let Some(resize) = items.first_mut()
    {
        resize.cause = Some(causes.of(before, logged, false)?);
    }
    Ok(items)
}

/// A resize that the entry asks for comes first.
fn without_causes(before: Option<&Object>, logged: &Logged, target_period: &TargetPeriod) -> Vec<Item> {
    let Some((object, pod)) = logged.entry.action.object().and_then(|it| Some((it, it.pod()?))) else {
        return Vec::new();
    };
    // What a first list finds happened at some time before.
    if logged.entry.origin == Origin::FirstList {
        return Vec::new();
    }
    let (old, mut said) = (before.and_then(Object::pod), Vec::new());
    match old {
        None => said.extend(admission(&object.meta, pod, target_period)),
        Some(old) => said.extend(resize(old, pod, logged).into_iter().map(|text| (ItemType::PodResized, text))),
    }
    if before.is_some_and(|old| {
        [old, object].map(|it| it.meta.annotations.contains_key(Meta::UPDATED_IN_PLACE)) == [false, true]
    }) {
        said.push((ItemType::PodResized, "marked by VPA as resized in place".into()));
    }
    if pod.status.is_unschedulable && old.is_none_or(|old| !old.status.is_unschedulable) {
        said.push((ItemType::PodUnschedulable, format!("unschedulable with {}", asked(pod))));
    }
    let created = object.meta.created.filter(|_| old.is_none());
    let said = said.into_iter().map(|(r#type, message)| Item::of(logged, r#type, message).happened_at(created));
    let kills = oom_kills(old, pod).into_iter();
    said.chain(kills.map(|(time, message)| Item::of(logged, ItemType::OomKilled, message).happened_at(time))).collect()
}

fn admission(meta: &Meta, pod: &Pod, target_period: &TargetPeriod) -> Option<(ItemType, String)> {
    if meta.is_admitted() {
        let by = meta.admitted_by().map(|vpa| format!(" by VPA {}", clipped(vpa))).unwrap_or_default();
        return Some((ItemType::PodAdmitted, format!("admitted{by} with {}", asked(pod))));
    }
    let is_later = target_period.active_after.is_some_and(|since| meta.is_due_for_admission(since));
    is_later.then(|| (ItemType::PodNotAdmitted, format!("missed by the webhook, and left at {}", asked(pod))))
}

fn resize(old: &Pod, new: &Pod, logged: &Logged) -> Vec<String> {
    let (is_asked, lags) =
        (old.containers != new.containers, |pod: &Pod| pod.status.containers.iter().any(|it| it.in_force.is_some()));
    let edit = is_asked.then(|| match (asked(old), asked(new)) {
        (from, to) if from == to => format!("resized in its limits{}", edits::author(&logged.entry)),
        (from, to) => format!("resized from {from} to {to}{}", edits::author(&logged.entry)),
    });
    let in_force = || requests(new.sized_containers());
    let outcome = match new.status.resize {
        Some(refusal @ (Resize::Infeasible | Resize::Deferred | Resize::Error))
            if old.status.resize != Some(refusal) =>
        {
            Some(format!("kept at {} by its node: the resize is {refusal}", in_force()))
        }
        None if !is_asked && !lags(new) && (lags(old) || old.status.resize.is_some()) && new.is_running() => {
            Some(format!("given {} by its node", in_force()))
        }
        _ => None,
    };
    edit.into_iter().chain(outcome).collect()
}

fn oom_kills(old: Option<&Pod>, new: &Pod) -> Vec<(Option<Time>, String)> {
    let limits = || new.containers.iter().cloned().chain(new.sized_containers()).map(|it| (it.name, it.limits));
    let (killed, memory) = (new.killed_since(old).collect_vec(), Resource::Memory);
    let limits: HashMap<Text, _> = if killed.is_empty() { HashMap::new() } else { limits().collect() };
    Vec::from_iter(killed.into_iter().map(|(name, kill)| {
        let limit = limits.get(name).and_then(|limits| memory.of(limits));
        let limit = limit.map_or_else(|| "no limit".into(), |limit| format!("a limit of {}", memory.show(limit)));
        (kill.time, format!("OOM-killed in the container {}, with {limit}", clipped(name)))
    }))
}

/// A pod's eviction, which is told where the pod is marked as disrupted or, failing that, where it begins to leave.
pub fn eviction(
    before: Option<&Object>,
    logged: &Logged,
    evictor: &mut Evictor<'_>,
    causes: &Causes<'_>,
) -> Read<Option<Item>> {
    let after = logged.entry.action.object();
    let [was, is] = [before, after].map(|object| object?.pod()?.status.disruption.as_deref());
    let Some(before) = before.filter(|old| was.is_none() && old.meta.deleting.is_none()) else { return Ok(None) };
    let by_vpa = match is {
        Some(Pod::EVICTED) => evictor.by_vpa(&before.meta.uid, logged)?,
        Some(_) => Some(false),
        None if after.is_some_and(|it| it.meta.deleting.is_none()) => return Ok(None),
        None if evictor.by_vpa(&before.meta.uid, logged)? == Some(true) => Some(true),
        None => return Ok(None),
    };
    let message = match (by_vpa, is) {
        (Some(true), _) => "evicted by VPA".to_owned(),
        (None, _) => "evicted by VPA or by someone else: its Events of that time are unknown".to_owned(),
        (Some(false), Some(Pod::EVICTED) | None) => "evicted by someone other than VPA, such as a drain".to_owned(),
        (Some(false), Some(reason)) => format!("evicted by Kubernetes ({reason})"),
    };
    let item = Item::of(logged, ItemType::PodEvicted, message).happened_at(evictor.reported_at(&before.meta.uid));
    let cause = if by_vpa == Some(true) { causes.of(before, logged, true)? } else { None };
    Ok(Some(Item { by_vpa: Some(by_vpa), cause: Some(cause), ..item }))
}
