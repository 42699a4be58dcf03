//! Which VPA controls a pod: the one that upstream's admission controller would pick.
//!
//! Of the active VPAs that target the pod's top controller and whose selector fits, the oldest
//! wins. VPAs on the other links of the chain are listed too, with the reason why they lose.

use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::owners::{self, LinkState, OwnerLink, Walk};
use super::resolve::{self, TargetSelector, selector_of, target_selector};
use super::{katalyst, overlap};
use crate::budget;
use crate::model::{IndexKey, Key, Kind, Link, Object, Objects, Range, Read, Selector, Settings, View, clipped};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodMatch {
    pub vpa: Option<Key>,
    pub reason: MatchReason,
    pub message: String,
    /// From the pod's own controller upwards.
    pub owner_chain: Vec<OwnerLink>,
    /// Oldest first.
    pub candidates: Vec<Candidate>,
    /// Set only where upstream's updater would pick another VPA than `vpa`.
    pub updater_vpa: Option<Key>,
    pub katalyst_vpa: Option<Key>,
    /// Why a null `katalystVpa` proves nothing, where Katalyst's VPAs can't be seen.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub katalyst_unknown: Option<String>,
}

/// Why a pod has the VPA that it has, or none. `vpa` is null with all but the first.
///
/// - `Matched`: `vpa` controls the pod.
/// - `NoTopController`: The pod has no controller, or none that VPA can read.
/// - `OwnerWalkFails`: A link of the pod's owner chain is broken.
/// - `NoVpa`: No VPA targets the top controller.
/// - `NoEligibleVpa`: The VPAs that target the top controller are off, or their selectors don't fit.
/// - `Unknown`: Something that decides the answer cannot be seen. `message` says what.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum MatchReason {
    Matched,
    NoTopController,
    OwnerWalkFails,
    NoVpa,
    NoEligibleVpa,
    Unknown,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Candidate {
    pub vpa: Key,
    pub verdict: Verdict,
    pub detail: String,
}

/// Why one VPA does or does not control a pod.
///
/// - `Controls`: The VPA controls the pod.
/// - `NotOldest`: The VPA fits, but so does one that is older, or as old with a smaller name.
/// - `ModeOff`: Its mode is `Off`, and it has no startup boost.
/// - `SelectorMismatch`: Its target's selector does not match the pod's labels.
/// - `SelectorUnusable`: Its target gives no selector that VPA can use.
/// - `NotTopController`: Its target is in the pod's owner chain, but is not the top controller.
/// - `OwnerWalkFails`: The pod's owner chain is broken.
/// - `Unknown`: Something that decides the verdict cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Verdict {
    Controls,
    NotOldest,
    ModeOff,
    SelectorMismatch,
    SelectorUnusable,
    NotTopController,
    OwnerWalkFails,
    Unknown,
}

impl PodMatch {
    pub fn unknown(cause: String) -> Self {
        Self {
            vpa: None,
            reason: MatchReason::Unknown,
            message: cause,
            owner_chain: Vec::new(),
            candidates: Vec::new(),
            updater_vpa: None,
            katalyst_vpa: None,
            katalyst_unknown: None,
        }
    }
}

pub fn match_pod(view: &dyn View, pod: &Object, settings: &Settings) -> Read<PodMatch> {
    let namespace = pod.key.namespace.as_str();
    let walk = owners::walk(view, namespace, pod.controller())?;
    let vpas = contenders(view, pod, &walk, settings)?;
    let mut candidates = Vec::with_capacity(vpas.len());
    // VPAs that differ in nothing that is judged share a verdict, which may take a long selector.
    let mut judged: HashMap<Link, (Verdict, String)> = HashMap::new();
    for vpa in &vpas {
        budget::check()?;
        let link = vpa.vpa().filter(|it| vpas.len() > 1 && it.active && it.legacy_selector.is_none()).and(vpa.target());
        let alike = link.map(|link| resolve::significant(view, namespace, link)).transpose()?;
        let known = alike.as_ref().and_then(|alike| judged.get(alike)).cloned();
        let (verdict, detail) = known.map_or_else(|| judge(view, pod, &walk, vpa, settings), Ok)?;
        judged.extend(alike.map(|alike| (alike, (verdict, detail.clone()))));
        candidates.push(Candidate { vpa: vpa.key.clone(), verdict, detail });
    }

    // What can't be seen may hold an older VPA, so nothing is certain until everything is seen.
    let in_the_running = |it: &&Candidate| matches!(it.verdict, Verdict::Controls | Verdict::Unknown);
    let first = candidates.iter().find(in_the_running);
    let doubt = (view.sources().blind_spot(&Kind::VPA, namespace).map(|spot| spot.to_string()))
        .or_else(|| walk.at(LinkState::Unknown)?.detail.clone())
        .or_else(|| Some(first.filter(|it| it.verdict == Verdict::Unknown)?.detail.clone()));
    let winner = first.filter(|_| doubt.is_none()).map(|candidate| candidate.vpa.clone());

    let updates = |(vpa, candidate): &(&Arc<Object>, &Candidate)| {
        in_the_running(candidate) && vpa.vpa().is_some_and(|vpa| vpa.updates_running_pods())
    };
    // A pod that has no node yet is about to be the updater's, so it counts.
    let is_over = pod.meta.deleting.is_some() || pod.pod().is_some_and(|pod| pod.is_finished());
    let updater_vpa = (vpas.iter().zip(&candidates).find(updates))
        .filter(|(_, candidate)| candidate.verdict == Verdict::Controls && !is_over)
        .map(|(vpa, _)| vpa.key.clone())
        .filter(|updater| winner.as_ref().is_some_and(|winner| winner != updater));

    for candidate in candidates.iter_mut().filter(|it| it.verdict == Verdict::Controls) {
        (candidate.verdict, candidate.detail) = match &winner {
            Some(winner) if *winner == candidate.vpa => continue,
            Some(winner) => (Verdict::NotOldest, format!("it fits, but {} comes first by age, then name", winner.name)),
            None => (Verdict::Unknown, "it fits, but one that cannot be seen may come first".into()),
        };
    }
    let (reason, message) = match doubt {
        Some(cause) => (MatchReason::Unknown, cause),
        None => conclude(&walk, &vpas, winner.as_ref()),
    };
    Ok(PodMatch {
        vpa: winner,
        reason,
        message,
        owner_chain: walk.0,
        candidates,
        updater_vpa,
        katalyst_vpa: katalyst::vpa_of(view, pod)?,
        katalyst_unknown: view.sources().blind_spot(&Kind::KATALYST_VPA, namespace).map(|spot| spot.to_string()),
    })
}

/// The VPAs that anyone might expect to control the pod, oldest first.
fn contenders(view: &dyn View, pod: &Object, walk: &Walk, settings: &Settings) -> Read<Vec<Arc<Object>>> {
    let namespace = pod.key.namespace.as_str();
    let mut vpas = Vec::new();
    for owner in &walk.0 {
        vpas.extend(view.members(&IndexKey::target(namespace, &owner.link), Some(&Kind::VPA))?);
    }
    if settings.legacy_selectors {
        for index_key in IndexKey::selecting(namespace, &pod.meta.labels) {
            for vpa in view.members(&index_key, Some(&Kind::VPA))? {
                let fits = legacy_selector(&vpa).is_some_and(|it| it.matches(&pod.meta.labels));
                if fits && !resolves(&target_selector(view, &vpa)?) {
                    vpas.push(vpa);
                }
            }
        }
    }
    overlap::sort_by_age(&mut vpas);
    vpas.dedup_by(|a, b| a.key == b.key);
    Ok(vpas)
}

fn legacy_selector(vpa: &Object) -> Option<&Selector> {
    vpa.vpa()?.legacy_selector.as_ref()?.as_ref().ok()
}

fn resolves(selector: &TargetSelector) -> bool {
    matches!(selector, TargetSelector::Selector(_) | TargetSelector::Nothing)
}

/// The verdict on one VPA as if it had no rival.
fn judge(view: &dyn View, pod: &Object, walk: &Walk, vpa: &Object, settings: &Settings) -> Read<(Verdict, String)> {
    if vpa.vpa().is_some_and(|vpa| !vpa.active) {
        return Ok((Verdict::ModeOff, "its mode is Off, so it only recommends".into()));
    }
    let fit = |selector: &Selector, whose: &str| match selector
        .0
        .iter()
        .find(|requirement| !requirement.holds(&pod.meta.labels))
    {
        None => (Verdict::Controls, format!("{whose} selector fits the pod")),
        Some(unmet) => (Verdict::SelectorMismatch, format!("{whose} selector needs {}", clipped(&unmet.to_string()))),
    };
    if let Some(legacy) = legacy_selector(vpa).filter(|_| settings.legacy_selectors) {
        match target_selector(view, vpa)? {
            TargetSelector::Unobtainable(_) => return Ok(fit(legacy, "its v1beta1")),
            TargetSelector::Unknown(cause) => return Ok((Verdict::Unknown, cause)),
            TargetSelector::Selector(_) | TargetSelector::Nothing => {}
        }
    }
    let detail = |state: LinkState| walk.at(state).and_then(|link| link.detail.clone());
    if let Some(cause) = detail(LinkState::Unknown) {
        return Ok((Verdict::Unknown, cause));
    }
    if let Some(cause) = detail(LinkState::Broken) {
        return Ok((Verdict::OwnerWalkFails, cause));
    }
    Ok(match walk.top() {
        None => (Verdict::NotTopController, detail(LinkState::Skipped).unwrap_or_default()),
        Some(top) if !targets(vpa, top) => (Verdict::NotTopController, format!("only a VPA on {} counts", top.link)),
        Some(top) => match selector_on(view, vpa, top)? {
            TargetSelector::Selector(selector) => fit(&selector, "its target's"),
            TargetSelector::Nothing => {
                (Verdict::SelectorMismatch, "its target's pod template has no labels, which matches nothing".into())
            }
            TargetSelector::Unobtainable(cause) => (Verdict::SelectorUnusable, cause),
            TargetSelector::Unknown(cause) => (Verdict::Unknown, cause),
        },
    })
}

/// A VPA's selector on the top controller. That name under another apiVersion may be another object, which has to be
/// read.
fn selector_on(view: &dyn View, vpa: &Object, top: &OwnerLink) -> Read<TargetSelector> {
    match top.object.as_deref().filter(|_| vpa.vpa().is_some_and(|vpa| vpa.target.as_ref() == Some(&top.link))) {
        Some(target) => Ok(selector_of(&top.link, target)),
        None => target_selector(view, vpa),
    }
}

fn targets(vpa: &Object, owner: &OwnerLink) -> bool {
    vpa.target().is_some_and(|target| target.names_same(&owner.link))
}

fn conclude(walk: &Walk, vpas: &[Arc<Object>], winner: Option<&Key>) -> (MatchReason, String) {
    let last_detail = walk.0.last().and_then(|link| link.detail.as_deref());
    match (winner, walk.top(), last_detail) {
        (Some(winner), ..) => {
            (MatchReason::Matched, format!("{} is the oldest active VPA that fits the pod", winner.name))
        }
        (None, Some(top), _) if vpas.iter().any(|vpa| targets(vpa, top)) => {
            (MatchReason::NoEligibleVpa, format!("no VPA on {} is both active and fits the pod", top.link))
        }
        (None, Some(top), _) => (MatchReason::NoVpa, format!("no VPA targets the top controller, {}", top.link)),
        (None, None, Some(cause)) if walk.at(LinkState::Broken).is_some() => {
            (MatchReason::OwnerWalkFails, format!("the walk to the top controller fails: {cause}"))
        }
        (None, None, Some(cause)) => (MatchReason::NoTopController, format!("the pod has no top controller: {cause}")),
        (None, None, None) => (MatchReason::NoTopController, "the pod has no controller".into()),
    }
}

/// The pods that a VPA of either kind might control, by name and beyond `after`.
pub fn pods_in_reach<'a>(
    view: &'a dyn View,
    vpa: &Object,
    settings: &Settings,
    after: Option<&str>,
) -> Read<Objects<'a>> {
    let namespace = vpa.key.namespace.as_str();
    let range =
        Range { kind: &Kind::POD, namespace: Some(namespace), after: after.map(|name| (namespace, Some(name))) };
    let has_legacy = settings.legacy_selectors && legacy_selector(vpa).is_some();
    if has_legacy && !resolves(&target_selector(view, vpa)?) {
        return Ok(view.list(range));
    }
    let mut below = owners::pods_below(view, namespace, &Vec::from_iter(vpa.target().cloned()))?;
    below.retain(|pod| range.contains(pod));
    Ok(view.objects(below))
}
