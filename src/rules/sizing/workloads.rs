//! Owners of pods: which kinds they can be of, and which VPA their pods get.

use itertools::Itertools;

use crate::model::{
    Body, ClusterApi, Key, Kind, Labels, Link, Meta, OWN_GROUP, Object, Owner, Pod, Read, Selection, Settings, View,
};
use crate::rules::upstream::matching::{PodMatch, match_pod};
use crate::rules::upstream::owners;

/// The well-known kinds, owners before what they usually own, and the custom ones that are watched.
pub fn kinds(view: &dyn View, api: &ClusterApi) -> Vec<Kind> {
    let is_custom = |kind: &&Kind| {
        kind.facts().resource.is_none() && !kind.is_of_vpa() && kind.group != OWN_GROUP && kind.group != api.group
    };
    Kind::WELL_KNOWN.iter().chain(view.sources().kinds().filter(is_custom)).cloned().collect()
}

/// Upstream never reads a link's version, so any will do.
pub fn link_to(Key { kind, name, .. }: &Key) -> Link {
    Link { api_version: format!("{}/v1", kind.group).into(), kind: kind.name.clone().into(), name: name.clone() }
}

/// The match of a workload's newest live pod or, without one, of a pod as it would make them.
pub fn match_workload(view: &dyn View, workload: &Object, settings: &Settings) -> Read<PodMatch> {
    let (link, namespace) = (link_to(&workload.key), workload.key.namespace.as_str());
    let below = view.objects(owners::pods_below(view, namespace, std::slice::from_ref(&link))?);
    let newest =
        below.filter_ok(|pod| pod.live_pod().is_some()).process_results(|it| it.max_by_key(|it| it.meta.created))?;
    let labels = newest.map_or_else(|| labels_given_by(workload), |pod| pod.meta.labels.clone());
    let meta = Meta { labels, owners: [Owner { link, controller: true }].into(), ..Meta::default() };
    match_pod(view, &Object { key: Kind::POD.key(namespace, ""), meta, body: Body::Pod(Pod::default()) }, settings)
}

/// A custom kind may have no template, and a controller may add labels that its selector needs.
fn labels_given_by(owner: &Object) -> Labels {
    let Some(workload) = owner.workload() else { return Labels::new() };
    let selector = if let Selection::Selector(selector) = &workload.selection { Some(selector) } else { None };
    let needed = selector.into_iter().flat_map(|it| it.anchors());
    let needed = needed.filter_map(|(key, values)| Some((key.into(), values.first()?.clone())));
    needed.chain(workload.template_labels.clone()).collect()
}
