//! Why a targetRef does not work. Of the five reasons, only the first that applies is reported.

use std::collections::BTreeSet;

use super::{Finding, Reason};
use crate::model::{Key, Kind, Link, Object, Selection, Selector, Term, group_of};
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
    Unknown(String),
    /// A v1beta1 VPA without a target, or Katalyst's, to which upstream's other rules don't apply.
    NotApplicable,
}

pub fn examine(view: &dyn View, vpa: &Object) -> Read<Standing> {
    let namespace = vpa.key.namespace.as_str();
    let finding = |reason: Reason, message: String, fix: &str| Finding::new(reason, &vpa.key, message, fix.to_owned());
    let broken = |finding: Finding| Ok(Standing::Broken(Box::new(finding)));
    let missing = |message: String, link: &Link| {
        let fix = "Delete the VPA, or point spec.targetRef at a workload that exists.";
        let better = near_miss(view, namespace, link)?;
        broken(finding(Reason::TargetMissing, message, fix).retargeted(view, vpa, better.as_ref())?)
    };
    let miscased = |link: &Link| {
        let message =
            format!("Kinds are case-sensitive: no pod's controller is a {:?}, so it controls nothing.", link.kind);
        missing(message, link)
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
        Resolution::Missing => {
            return missing(format!("Its target, {link}, does not exist, so it controls nothing."), link);
        }
        Resolution::NotServed => {
            return missing(format!("Its target cannot exist: {}.", resolve::not_served(link)), link);
        }
        Resolution::Unknown(cause) => return Ok(Standing::Unknown(cause)),
        _ if vpa.key.kind != Kind::VPA => return Ok(Standing::NotApplicable),
        // `daemonset` is read through a scale subresource, which only the right spelling can do without.
        Resolution::NotScalable if Kind::WELL_KNOWN.iter().any(|kind| is_spelling_of(link, kind)) => {
            return miscased(link);
        }
        Resolution::NotScalable => {
            let message = format!("It controls nothing: {}, so {link} cannot be a target.", resolve::no_scale(link));
            let fix = "Point spec.targetRef at the workload that controls the pods.";
            return broken(not_scalable(view, vpa, link, finding(Reason::TargetNotScalable, message, fix))?);
        }
        Resolution::ScaleFails(cause) => {
            let message = format!(
                "It controls nothing, because it cannot get a pod selector: {}.",
                resolve::scale_fails(link, &cause)
            );
            return broken(finding(Reason::SelectorUnusable, message, &scale_fix(link)));
        }
        Resolution::Found(target) => target,
    };
    // Discovery takes `deployment`, so the recommender is content. But no ownerReference says so.
    if link.kind != target.key.kind.name
        && view.lookup(&Term::owner(namespace, &link.kind, &link.name), None)?.is_empty()
    {
        return miscased(link);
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
        return broken(finding(Reason::OwnerWalkFails, message, &fix));
    }
    let Some(top) = walk.top() else {
        return Ok(Standing::Unknown(walk.0.last().and_then(|link| link.detail.clone()).unwrap_or_default()));
    };
    if !top.link.names_same(link) {
        let message = format!(
            "It controls nothing: {link} is owned by {}, and a VPA only works on the topmost controller that can be scaled.",
            top.link
        );
        let mut finding = finding(Reason::TargetNotTopmost, message, "").retargeted(view, vpa, Some(&top.link))?;
        if let Resolution::Found(top) = resolve::resolve(view, namespace, &top.link)?
            && let Some(Selection::Unusable(cause)) = top.workload().map(|it| &it.selection)
        {
            finding.fix.push_str(&format!(" That also needs a selector: {cause}."));
        }
        return broken(finding);
    }

    let Some(workload) = target.workload() else { return Ok(Standing::NotApplicable) };
    let selector = match &workload.selection {
        Selection::Selector(selector) => Some(selector.clone()),
        Selection::Nothing => {
            let message = format!(
                "It controls nothing: the pod template of {link} has no labels, which VPA takes to match no pod."
            );
            let fix = format!("Add a label under spec.jobTemplate.spec.template.metadata.labels of {link}.");
            return broken(finding(Reason::SelectorUnusable, message, &fix));
        }
        // Some operators publish a selector only while there are pods.
        Selection::Unusable(cause) if workload.replicas != Some(0) => {
            return broken(finding(
                Reason::SelectorUnusable,
                format!("It controls nothing, because {link} has no usable pod selector: {cause}."),
                &scale_fix(link),
            ));
        }
        _ => None,
    };
    Ok(Standing::Works { target, selector })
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

fn not_scalable(view: &dyn View, vpa: &Object, link: &Link, mut finding: Finding) -> Read<Finding> {
    let namespace = vpa.key.namespace.as_str();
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
    finding = finding.retargeted(view, vpa, workloads.first())?;
    if let [_, others @ ..] = workloads.as_slice()
        && !others.is_empty()
    {
        finding
            .fix
            .push_str(&format!(" {link} also owns {}; each needs a VPA of its own.", itertools::join(others, ", ")));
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
