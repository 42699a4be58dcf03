//! What an ownerReference or targetRef leads to, as upstream reads it.
//!
//! A well-known kind is read directly, by its kind string alone. Any other is read through its
//! scale subresource, by group and kind.

use std::sync::Arc;

use super::absence::{self, Absence};
use crate::model::{
    Body, Definition, IndexKey, Kind, Link, Object, Presence, Read, Selection, Selector, SourceState, Unknown, View,
    builtin, common_definitions, group_of,
};

pub enum Resolution {
    Found(Arc<Object>),
    Missing,
    /// The kind is served, but has no scale subresource in a namespace.
    NotScalable,
    NotServed,
    ScaleFails(String),
    Unknown(Unknown),
}

pub fn resolve(view: &dyn View, namespace: &str, link: &Link) -> Read<Resolution> {
    let kind = match Kind::well_known(&link.kind) {
        Some(kind) => kind,
        None => match scalable_kind(view, namespace, link)? {
            Ok(kind) => kind,
            Err(Resolution::Unknown(_)) if view.is_ruled_out(&link.key(namespace)) => return Ok(Resolution::Missing),
            Err(resolution) => return Ok(resolution),
        },
    };
    let key = kind.key(namespace, &link.name);
    Ok(match view.find(&key)? {
        Presence::Missing => match absence::of(view, &key)? {
            Absence::Unknown(cause) => Resolution::Unknown(cause),
            Absence::Certain | Absence::NearMiss(_) => Resolution::Missing,
        },
        Presence::Unknown(_) if view.is_ruled_out(&key) => Resolution::Missing,
        Presence::Unknown(cause) => Resolution::Unknown(cause),
        Presence::Found(object) => match object.workload().map(|workload| &workload.selection) {
            Some(Selection::ScaleFails(cause)) => Resolution::ScaleFails(cause.clone()),
            Some(Selection::ScaleHidden(cause)) => Resolution::Unknown(Unknown::ScaleHidden(cause.clone())),
            Some(_) => Resolution::Found(object),
            None => Resolution::Unknown(Unknown::NotAnOwner(kind)),
        },
    })
}

pub fn definition(view: &dyn View, group: &str, spelling: &str) -> Read<Option<Definition>> {
    let crds = view.members(&IndexKey::defines(group, spelling), None)?;
    let defined = crds.into_iter().find_map(|crd| match &crd.body {
        Body::Definition(definition) if definition.kind.answers_to(spelling) => Some(definition.clone()),
        _ => None,
    });
    if defined.is_some() || builtin::is_builtin_group(group) || !absence::is_repository(view)? {
        return Ok(defined);
    }
    let is_it = |it: &Definition| it.kind.group == group && it.kind.answers_to(spelling);
    // A store may have been filled by a release that did not know the kind.
    Ok(common_definitions().find(is_it).filter(|it| view.sources().kinds().any(|listed| *listed == it.kind)))
}

/// The kind that a scale read would reach, or else how that read ends.
fn scalable_kind(view: &dyn View, namespace: &str, link: &Link) -> Read<Result<Kind, Resolution>> {
    let Some(group) = group_of(&link.api_version) else { return Ok(Err(Resolution::NotServed)) };
    // Upstream's client also knows the list of each kind, and gets 404 for its scale.
    if let Some(item) = link.kind.strip_suffix("List")
        && definition(view, group, &link.kind)?.is_none()
        && (builtin::kind(group, item).is_some() || definition(view, group, item)?.is_some())
    {
        return Ok(Err(Resolution::NotScalable));
    }
    if builtin::is_builtin_group(group) {
        return Ok(match builtin::kind(group, &link.kind) {
            Some(kind) if builtin::has_scale(&kind) => Ok(kind),
            Some(_) => Err(Resolution::NotScalable),
            None => Err(Resolution::NotServed),
        });
    }
    let sources = view.sources();
    if let Some(crd) = definition(view, group, &link.kind)? {
        return Ok(match (crd.preferred(), crd.scale()) {
            (None, _) => Err(Resolution::NotServed),
            (_, None) => Err(Resolution::NotScalable),
            // Its watch has yet to catch up with the CRD, so what is stored proves nothing.
            _ if sources.blind_spot(&crd.kind, namespace).is_none() && !sources.shows(&crd.kind, namespace) => {
                Err(Resolution::Unknown(Unknown::NotListedYet(crd.kind)))
            }
            _ => Ok(crd.kind),
        });
    }
    // An aggregated API has no CRD, and CRDs may be out of reach. Then discovery decides.
    let spelled = Kind::new(group, &link.kind);
    let mut known = sources.kinds();
    let kind = known.find(|kind| kind.group == group && kind.answers_to(&link.kind));
    let kind = kind.unwrap_or(&spelled);
    Ok(match sources.state(kind, namespace) {
        SourceState::NotServed => Err(without_definition(view, namespace, kind, link)?),
        SourceState::NotScalable => Err(Resolution::NotScalable),
        SourceState::Unwatched => Err(match sources.blind_spot(&Kind::CRD, "") {
            None if absence::is_repository(view)? || !has_every_definition(view, kind)? => {
                Resolution::Unknown(Unknown::NoDefinition(kind.clone(), None))
            }
            None => without_definition(view, namespace, kind, link)?,
            spot => Resolution::Unknown(Unknown::NoDefinition(kind.clone(), spot)),
        }),
        _ => Ok(kind.clone()),
    })
}

/// Whether the list of CRDs can be taken for complete. It can if it has VPA's own CRD, or the wanted kind under another
/// group, which shows that the list was made with that kind in mind.
fn has_every_definition(view: &dyn View, wanted: &Kind) -> Read<bool> {
    let has_namesake = view.sources().kinds().any(|it| it.name == wanted.name && view.sources().shows(it, ""));
    let definitions = Kind::VPAS.map(|kind| definition(view, &kind.group, &kind.name));
    definitions.into_iter().try_fold(has_namesake, |any, found| Ok(any || found?.is_some()))
}

/// What makes the object may bring its CRD too.
fn without_definition(view: &dyn View, namespace: &str, kind: &Kind, link: &Link) -> Read<Resolution> {
    Ok(match absence::of(view, &kind.key(namespace, &link.name))? {
        Absence::Unknown(cause) => Resolution::Unknown(cause),
        Absence::Certain | Absence::NearMiss(_) => Resolution::NotServed,
    })
}

/// The selector that upstream applies for a VPA.
pub enum TargetSelector {
    Selector(Selector),
    /// The selector is obtained, and matches no pod.
    Nothing,
    Unobtainable(String),
    Unknown(String),
}

pub fn target_selector(view: &dyn View, vpa: &Object) -> Read<TargetSelector> {
    use TargetSelector::{Unknown, Unobtainable};
    if let Body::Unreadable { cause, .. } = &vpa.body {
        return Ok(Unknown(format!("{} could not be decoded: {cause}", vpa.key)));
    }
    let Some(link) = vpa.target() else { return Ok(Unobtainable("it has no targetRef".into())) };
    let target = match resolve(view, &vpa.key.namespace, link)? {
        Resolution::Found(target) => target,
        Resolution::Missing => return Ok(Unobtainable(format!("{link} does not exist"))),
        Resolution::NotScalable => return Ok(Unobtainable(no_scale(link))),
        Resolution::NotServed => return Ok(Unobtainable(not_served(link))),
        Resolution::ScaleFails(cause) => return Ok(Unobtainable(scale_fails(link, &cause))),
        Resolution::Unknown(cause) => return Ok(Unknown(cause.to_string())),
    };
    Ok(selector_of(link, &target))
}

pub fn selector_of(link: &Link, target: &Object) -> TargetSelector {
    use TargetSelector::{Unknown, Unobtainable};
    match target.workload().map(|workload| &workload.selection) {
        Some(Selection::Selector(selector)) => TargetSelector::Selector(selector.clone()),
        Some(Selection::Nothing) => TargetSelector::Nothing,
        Some(Selection::Unusable(cause)) => Unobtainable(format!("{link} has no usable selector: {cause}")),
        _ => Unknown(format!("the selector of {link} is only set once it is in a cluster")),
    }
}

pub fn no_scale(link: &Link) -> String {
    format!("{} has no scale subresource in a namespace", link.kind)
}

pub fn not_served(link: &Link) -> String {
    format!("the cluster serves no kind {:?} in apiVersion {:?}", link.kind, link.api_version)
}

pub fn scale_fails(link: &Link, cause: &str) -> String {
    format!("reading the scale of {link} fails: {cause}")
}

/// A link without the part of its apiVersion that makes no difference to where it leads.
pub fn significant(view: &dyn View, namespace: &str, link: &Link) -> Read<Link> {
    let api_version = match Kind::well_known(&link.kind) {
        Some(_) => "",
        // The message about a kind that is not served quotes the whole apiVersion.
        None if matches!(scalable_kind(view, namespace, link)?, Err(Resolution::NotServed)) => &link.api_version,
        None => link.api_version.split_inclusive('/').next().filter(|group| group.ends_with('/')).unwrap_or(""),
    };
    Ok(Link { api_version: api_version.into(), ..link.clone() })
}
