//! Why a targetRef does not work. Of the five reasons, only the first that applies is reported.

use std::collections::BTreeSet;
use std::sync::Arc;

use itertools::Itertools;

use super::Reason;
use crate::model::builtin::is_builtin_group;
use crate::model::{IndexKey, Key, Kind, Link, Object, Read, Selection, Selector, Unknown, View, abridged, group_of};
use crate::rules::upstream::absence::{self, Absence};
use crate::rules::upstream::owners::{self, LinkState};
use crate::rules::upstream::resolve::{self, Resolution};

pub enum TargetState {
    /// The selector is `None` where only a cluster could tell.
    Works {
        target: Arc<Object>,
        selector: Option<Selector>,
    },
    Broken(Fault),
    Unknown(Unknown),
    /// A v1beta1 VPA without a target, or Katalyst's, to which upstream's other rules don't apply.
    NotApplicable,
}

/// A finding, before it is put on a VPA.
pub struct Fault {
    pub reason: Reason,
    pub message: String,
    pub fix: String,
    /// The target that was probably meant. Moving there takes the place of `fix`.
    pub better: Option<Link>,
    /// Follows either fix.
    pub note: String,
}

fn fault(reason: Reason, message: String, fix: &str) -> Fault {
    Fault { reason, message, fix: fix.to_owned(), better: None, note: String::new() }
}

fn missing(view: &dyn View, namespace: &str, link: &Link, message: String) -> Read<TargetState> {
    let mut fix = "Delete the VPA, or point spec.targetRef at a workload that exists.".to_owned();
    let mut better = near_miss(view, namespace, link)?;
    match absence::of(view, &link.key(namespace))? {
        Absence::NearMiss(meant) if meant.namespace != namespace => {
            fix =
                format!("Move the VPA to namespace {}, where {link} is: a VPA reaches only its own.", meant.namespace);
        }
        Absence::NearMiss(meant) if better.is_none() => better = working_target(view, &meant)?,
        _ => {}
    }
    if let Some(foreign) = foreign_namesake(view, link)?.filter(|_| better.is_none()) {
        fix += &format!(" A {foreign} cannot be one: VPA takes any {} for the built-in kind.", link.kind);
    }
    Ok(TargetState::Broken(Fault { better, ..fault(Reason::TargetMissing, message, &fix) }))
}

/// A custom kind that has a built-in kind's name, as OpenKruise's do, and that the target may be of.
fn foreign_namesake(view: &dyn View, link: &Link) -> Read<Option<Kind>> {
    let groups = group_of(&link.api_version).into_iter().chain(["apps.kruise.io"]);
    let groups = groups.filter(|group| Kind::well_known(&link.kind).is_some() && !is_builtin_group(group));
    let mut definitions = groups.filter_map(|group| resolve::definition(view, group, &link.kind).transpose());
    Ok(definitions.next().transpose()?.map(|crd| crd.kind))
}

/// The state of a VPA that has no targetRef.
pub fn absent(view: &dyn View, vpa: &Object) -> Read<TargetState> {
    if vpa.vpa().is_some_and(|vpa| vpa.legacy_selector.is_some()) {
        return Ok(TargetState::NotApplicable);
    }
    let namesake = Link { name: vpa.key.name.clone(), ..Link::default() };
    missing(view, &vpa.key.namespace, &namesake, "It has no targetRef, so it controls nothing.".into())
}

pub fn examine(view: &dyn View, namespace: &str, vpa_kind: &Kind, link: &Link) -> Read<TargetState> {
    let broken = |fault: Fault| Ok(TargetState::Broken(fault));
    let missing = |message: String| missing(view, namespace, link, message);
    let miscased = || {
        missing(format!("Kinds are case-sensitive: no pod's controller is a {:?}, so it controls nothing.", link.kind))
    };

    let target = match resolve::resolve(view, namespace, link)? {
        Resolution::Missing => {
            return missing(format!("Its target, {link}, does not exist, so it controls nothing."));
        }
        Resolution::NotServed => {
            return missing(format!("Its target cannot exist: {}.", resolve::not_served(link)));
        }
        Resolution::Unknown(cause) => return Ok(TargetState::Unknown(cause)),
        _ if *vpa_kind != Kind::VPA => return Ok(TargetState::NotApplicable),
        // `daemonset` is read through a scale subresource, which only the right spelling can do without.
        Resolution::NotScalable if Kind::WELL_KNOWN.iter().any(|kind| is_spelling_of(link, kind)) => {
            return miscased();
        }
        Resolution::NotScalable => {
            let message = format!("It controls nothing: {}, so {link} cannot be a target.", resolve::no_scale(link));
            let fix = "Point spec.targetRef at the workload that controls the pods.";
            return broken(not_scalable(view, namespace, link, fault(Reason::TargetNotScalable, message, fix))?);
        }
        Resolution::ScaleFails(cause) => {
            let message = format!(
                "It controls nothing, because it cannot get a pod selector: {}.",
                resolve::scale_fails(link, &cause)
            );
            return broken(fault(Reason::SelectorUnusable, message, &scale_fix(link)));
        }
        Resolution::Found(target) => target,
    };
    // Discovery takes `deployment`, so the recommender is content. But no ownerReference says so.
    if link.kind != *target.key.kind.name
        && view.lookup(&IndexKey::owner(namespace, &link.kind, &link.name), None)?.is_empty()
    {
        return miscased();
    }

    let walk = owners::walk(view, namespace, Some(link))?;
    if let Some(failed) = walk.at(LinkState::Broken) {
        let message = format!(
            "It controls nothing, because VPA cannot follow the owners of {link} to the top: {}.",
            failed.detail.as_deref().unwrap_or_default()
        );
        let fix = match resolve::resolve(view, namespace, &failed.link)? {
            Resolution::ScaleFails(_) => scale_fix(&failed.link),
            _ => format!("Remove the controller ownerReference to {}, or restore that owner.", failed.link),
        };
        return broken(fault(Reason::OwnerWalkFails, message, &fix));
    }
    let Some(top) = walk.top() else {
        let cause = walk.0.into_iter().find_map(|owner| owner.unknown);
        return Ok(cause.map_or(TargetState::NotApplicable, |cause| TargetState::Unknown(*cause)));
    };
    if !top.link.names_same(link) {
        let message = format!(
            "It controls nothing: {link} is owned by {}, and a VPA only works on the topmost controller that \
             can be scaled.",
            top.link
        );
        let mut fault = Fault { better: Some(top.link.clone()), ..fault(Reason::TargetNotTopmost, message, "") };
        if let Resolution::Found(top) = resolve::resolve(view, namespace, &top.link)?
            && let Some(Selection::Unusable(cause)) = top.workload().map(|it| &it.selection)
        {
            fault.note = format!(" That also needs a selector: {cause}.");
        }
        return broken(fault);
    }

    let Some(workload) = target.workload() else { return Ok(TargetState::NotApplicable) };
    let selector = match &workload.selection {
        Selection::Selector(selector) => Some(selector.clone()),
        Selection::Nothing => {
            let message = format!(
                "It controls nothing: the pod template of {link} has no labels, which VPA takes to match no pod."
            );
            let fix = format!("Add a label under spec.jobTemplate.spec.template.metadata.labels of {link}.");
            return broken(fault(Reason::SelectorUnusable, message, &fix));
        }
        // Some operators publish a selector only while there are pods.
        Selection::Unusable(cause) if workload.replicas != Some(0) || cause == Selection::NO_SELECTOR_PATH => {
            return broken(fault(
                Reason::SelectorUnusable,
                format!("It controls nothing, because {link} has no usable pod selector: {cause}."),
                &scale_fix(link),
            ));
        }
        _ => None,
    };
    Ok(TargetState::Works { target, selector })
}

fn is_spelling_of(link: &Link, kind: &Kind) -> bool {
    group_of(&link.api_version) == Some(&kind.group) && kind.answers_to(&link.kind)
}

fn scale_fix(link: &Link) -> String {
    format!(
        "Make the scale subresource of {link} work: it needs a number at its CRD's specReplicasPath, \
         and a selector such as app=web (without !=, > or <) at its labelSelectorPath."
    )
}

fn not_scalable(view: &dyn View, namespace: &str, link: &Link, fault: Fault) -> Read<Fault> {
    let below = owners::descendants_among(view, namespace, std::slice::from_ref(link), Some(&owner_kinds(view)))?;
    let tops = below.iter().filter_map(|key| working_target(view, key).transpose());
    let mut workloads = tops.process_results(|tops| tops.unique().collect_vec())?;
    if link.kind == *Kind::POD.name
        && let Some(pod) = view.find(&Kind::POD.key(namespace, &link.name))?.found()
    {
        workloads.extend(owners::walk(view, namespace, pod.controller())?.top().map(|top| top.link.clone()));
    }
    if workloads.is_empty() {
        workloads.extend(near_miss(view, namespace, link)?);
    }
    let note = match workloads.as_slice() {
        [] | [_] => String::new(),
        [_, others @ ..] => format!(" {link} also owns {}; each needs a VPA of its own.", abridged(others, ", ")),
    };
    Ok(Fault { better: workloads.into_iter().next(), note, ..fault })
}

/// The well-known kinds first, then the custom ones that are in sight and can be scaled.
pub fn owner_kinds(view: &dyn View) -> Vec<Kind> {
    let custom = view.sources().kinds().filter(|kind| !is_builtin_group(&kind.group) && !kind.is_of_vpa());
    Kind::WELL_KNOWN.into_iter().chain(custom.cloned().collect::<BTreeSet<Kind>>()).collect()
}

/// The targetRef that reaches a workload's pods: its own, or its top controller's.
pub fn working_target(view: &dyn View, key: &Key) -> Read<Option<Link>> {
    if view.find(key)?.found().is_none_or(|object| object.workload().is_none()) {
        return Ok(None);
    }
    let crd = resolve::definition(view, &key.kind.group, &key.kind.name)?;
    let version = crd.as_ref().and_then(|crd| crd.preferred()).map_or("v1", |version| &version.name);
    let api_version =
        if key.kind.group.is_empty() { version.to_owned() } else { format!("{}/{version}", key.kind.group) };
    let link = Link { api_version: api_version.into(), kind: key.kind.name.clone().into(), name: key.name.clone() };
    Ok(owners::walk(view, &key.namespace, Some(&link))?.top().map(|top| top.link.clone()))
}

/// A workload of the same name: of the same kind if case and group are set aside, else of any.
fn near_miss(view: &dyn View, namespace: &str, link: &Link) -> Read<Option<Link>> {
    let mut kinds = owner_kinds(view);
    kinds.sort_by_key(|kind| !kind.name.eq_ignore_ascii_case(&link.kind));
    for kind in kinds {
        if let Some(target) = working_target(view, &kind.key(namespace, &link.name))? {
            return Ok(Some(target));
        }
    }
    Ok(None)
}
