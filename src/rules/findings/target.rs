//! Why a targetRef does not work. Of the five reasons, only the first that applies is reported.

use std::collections::BTreeSet;

use super::{Finding, Reason};
use crate::model::{Key, Kind, Link, Object, Selection, Selector, Term};
use crate::rules::owners::{self, LinkState};
use crate::rules::resolve::{self, Resolution};
use crate::rules::{Read, View, is_builtin_group};

pub enum Standing {
    /// The selector is `None` where only a cluster could tell.
    Works {
        target: Box<Object>,
        selector: Option<Selector>,
    },
    Broken(Box<Finding>),
    Unknown,
    /// A v1beta1 VPA without a target, or Katalyst's, to which upstream's other rules don't apply.
    NotApplicable,
}

pub fn examine(view: &dyn View, vpa: &Object) -> Read<Standing> {
    let namespace = vpa.key.namespace.as_str();
    let finding = |reason: Reason, message: String, fix: &str| Finding::new(reason, &vpa.key, message, fix.to_owned());
    let broken = |finding: Finding| Ok(Standing::Broken(Box::new(finding)));
    let missing = |message: String, link: &Link| {
        let fix = "Delete the VPA, or point spec.targetRef at a workload that exists.";
        broken(finding(Reason::TargetMissing, message, fix).retargeted(near_miss(view, namespace, link)?))
    };

    let Some(link) = vpa.target() else {
        if vpa.vpa().is_some_and(|vpa| vpa.legacy_selector.is_some()) {
            return Ok(Standing::NotApplicable);
        }
        return missing(
            "It has no targetRef, so it controls nothing.".into(),
            &Link { name: vpa.key.name.clone(), ..Link::default() },
        );
    };
    let target = match resolve::resolve(view, namespace, link)? {
        Resolution::Missing => return missing(format!("Its target, {link}, does not exist."), link),
        Resolution::NotServed => {
            return missing(format!("Its target cannot exist: {}.", resolve::not_served(link)), link);
        }
        Resolution::Unknown(_) => return Ok(Standing::Unknown),
        _ if vpa.key.kind != Kind::VPA => return Ok(Standing::NotApplicable),
        Resolution::NotScalable => {
            let message = format!("{}, so VPA cannot use {link} as a target.", resolve::no_scale(link));
            let finding = finding(
                Reason::TargetNotScalable,
                message,
                "Point spec.targetRef at the workload that controls the pods.",
            );
            return broken(not_scalable(view, namespace, link, finding)?);
        }
        Resolution::ScaleFails(cause) => {
            let message = format!("No selector can be had: {}.", resolve::scale_fails(link, &cause));
            return broken(finding(Reason::SelectorUnusable, message, &scale_fix(link)));
        }
        Resolution::Found(target) => target,
    };
    // Discovery takes `deployment`, so the recommender is content. But no ownerReference says so.
    if link.kind != target.key.kind.name
        && view.lookup(&Term::owner(namespace, &link.kind, &link.name), None)?.is_empty()
    {
        return missing(
            format!(
                "Kinds are case-sensitive: no pod's controller is a {:?}, so its recommendations are never applied.",
                link.kind
            ),
            link,
        );
    }

    let walk = owners::walk(view, namespace, Some(link))?;
    if let Some(failed) = walk.at(LinkState::Broken) {
        let message = format!(
            "The walk from {link} to its top controller fails: {}.",
            failed.detail.as_deref().unwrap_or_default()
        );
        let fix = match resolve::resolve(view, namespace, &failed.link)? {
            Resolution::ScaleFails(_) => scale_fix(&failed.link),
            _ => format!("Remove the controller ownerReference to {}, or restore that owner.", failed.link),
        };
        return broken(finding(Reason::OwnerWalkFails, message, &fix));
    }
    let Some(top) = walk.top() else { return Ok(Standing::Unknown) };
    if !top.link.names_same(link) {
        let message = format!(
            "{link} is controlled by {}, and VPA only works on the topmost controller that can be scaled.",
            top.link
        );
        let mut finding = finding(Reason::TargetNotTopmost, message, "").retargeted(Some(top.link.clone()));
        if let Resolution::Found(top) = resolve::resolve(view, namespace, &top.link)?
            && let Some(Selection::Unusable(cause)) = top.workload().map(|it| &it.selection)
        {
            finding.fix.push_str(&format!(" That also needs a selector: {cause}."));
        }
        return broken(finding);
    }

    let Some(workload) = target.workload() else { return Ok(Standing::Unknown) };
    let selector = match &workload.selection {
        Selection::Selector(selector) => Some(selector.clone()),
        Selection::Nothing => {
            let message = format!("The pod template of {link} has no labels, and to VPA that matches no pod.");
            let fix = format!("Add a label under spec.jobTemplate.spec.template.metadata.labels of {link}.");
            return broken(finding(Reason::SelectorUnusable, message, &fix));
        }
        // Some operators publish a selector only while there are pods.
        Selection::Unusable(cause) if workload.replicas != Some(0) => {
            return broken(finding(
                Reason::SelectorUnusable,
                format!("{link} has no usable selector: {cause}."),
                &scale_fix(link),
            ));
        }
        _ => None,
    };
    Ok(Standing::Works { target, selector })
}

fn scale_fix(link: &Link) -> String {
    format!(
        "Give {link} a number at its CRD's specReplicasPath, and at labelSelectorPath a selector such as app=web, without !=, > or <."
    )
}

fn not_scalable(view: &dyn View, namespace: &str, link: &Link, mut finding: Finding) -> Read<Finding> {
    let mut workloads = Vec::new();
    let owner_kinds = owner_kinds(view);
    for key in owners::descendants_among(view, namespace, link, Some(&owner_kinds))? {
        workloads.extend(working_target(view, &key)?.filter(|top| !workloads.contains(top)));
    }
    if link.kind == Kind::POD.name
        && let Some(pod) = view.find(&Kind::POD.key(namespace, &link.name))?.found()
    {
        workloads.extend(owners::walk(view, namespace, pod.controller())?.top().map(|top| top.link.clone()));
    }
    if workloads.is_empty() {
        workloads.extend(near_miss(view, namespace, link)?);
    }
    finding = finding.retargeted(workloads.first().cloned());
    if let [_, others @ ..] = workloads.as_slice()
        && !others.is_empty()
    {
        finding.fix.push_str(&format!(" It also owns {}; each needs a VPA of its own.", itertools::join(others, ", ")));
    }
    Ok(finding)
}

/// The well-known kinds first, then the custom ones that are in sight and can be scaled.
pub fn owner_kinds(view: &dyn View) -> Vec<Kind> {
    let custom = view.sources().kinds().filter(|kind| !is_builtin_group(&kind.group) && !kind.is_vpa());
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
    let link = Link { api_version, kind: key.kind.name.to_string(), name: key.name.clone() };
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
