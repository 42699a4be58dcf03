//! Lists of VPAs, of a VPA's pods and of Machines, each read by the narrowest index that will do.

use std::sync::Arc;

use itertools::Itertools;

use super::node_groups::{groups, machines};
use super::upstream::matching::pods_in_reach;
use super::upstream::winners::Winners;
use crate::model::{BlindSpot, IndexKey, Kind, Labels, Link, Matcher, Object, Objects, Range, Read, Settings, View};

pub struct VpaFilter {
    pub target_kind: Option<String>,
    pub target_name: Option<String>,
    pub labels: Matcher,
}

impl VpaFilter {
    pub fn takes(&self, vpa: &Object) -> bool {
        self.takes_one_with(vpa.target().map(|it| (it.kind.as_str(), it.name.as_str())), &vpa.meta.labels)
    }

    /// `target` is a kind and a name.
    pub fn takes_one_with(&self, target: Option<(&str, &str)>, labels: &Labels) -> bool {
        let ((kind, name), has) = (target.unzip(), |wanted: Option<&str>, part| wanted.is_none() || wanted == part);
        has(self.target_kind.as_deref(), kind) && has(self.target_name.as_deref(), name) && self.labels.matches(labels)
    }
}

pub fn vpas<'a>(view: &'a dyn View, range: Range<'_>, filter: &'a VpaFilter) -> Read<Objects<'a>> {
    let candidates = match (&filter.target_kind, &filter.target_name) {
        (Some(kind), Some(name)) => {
            let (link, vpa_kind) = (Link::named(kind, name), range.kind.clone());
            let namespaces = match range.namespace {
                Some(namespace) => [namespace.to_owned()].into(),
                None => view.namespaces(std::slice::from_ref(range.kind))?,
            };
            let on_target =
                move |namespace: String| view.members(&IndexKey::target(&namespace, &link), Some(&vpa_kind));
            Box::new(namespaces.into_iter().map(on_target).flatten_ok())
        }
        _ => view.list(range),
    };
    Ok(Box::new(candidates.filter_ok(|vpa| filter.takes(vpa))))
}

/// The pods that a VPA controls, by name and beyond `after`. `doubt` is told why a pod's VPA is unknown.
pub fn pods_of<'a>(
    view: &'a dyn View,
    vpa: &'a Object,
    settings: &'a Settings,
    after: Option<&str>,
    mut doubt: impl FnMut(String) + 'a,
) -> Read<Objects<'a>> {
    let mut winners = Winners::new(view, settings);
    let mut controlled = move |pod: Arc<Object>| {
        let upstream = winners.upstream(&pod)?.map_err(&mut doubt).ok().flatten();
        let winner = if vpa.key.kind == Kind::VPA { upstream } else { winners.katalyst(&pod)? };
        Ok((winner.as_ref() == Some(&vpa.key)).then_some(pod))
    };
    Ok(Box::new(
        pods_in_reach(view, vpa, settings, after)?.filter_map(move |pod| pod.and_then(&mut controlled).transpose()),
    ))
}

pub struct MachineFilter {
    pub namespace: Option<String>,
    pub cluster: Option<String>,
    pub node_group: Option<String>,
    pub node: Option<String>,
    pub provider_id: Option<String>,
}

impl MachineFilter {
    /// The Machines beyond a namespace and name, each with the id of its node group.
    pub fn list<'a>(
        &'a self,
        view: &'a dyn View,
        settings: &'a Settings,
        after: Option<(&str, Option<&str>)>,
    ) -> Read<impl Iterator<Item = Read<(Arc<Object>, Option<String>)>> + use<'a>> {
        let range = Range { kind: &settings.cluster_api.machine(), namespace: self.namespace.as_deref(), after };
        let found = self.candidates(view, settings, range)?.filter_ok(|machine| self.admits(machine));
        let grouped =
            found.map(move |it| it.and_then(|it| machines::group_of(view, &it, settings).map(|group| (it, group))));
        Ok(grouped.filter_ok(|(_, group)| self.node_group.is_none() || *group == self.node_group))
    }

    /// Applies every filter but the group, which takes further reads, and the provider id, which is looked up.
    fn admits(&self, object: &Object) -> bool {
        let machine = object.machine();
        self.namespace.as_ref().is_none_or(|namespace| *namespace == object.key.namespace)
            && self.cluster.as_ref().is_none_or(|cluster| machine.is_some_and(|it| it.cluster == *cluster))
            && (self.node.is_none() || machine.is_some_and(|it| it.node.as_deref() == self.node.as_deref()))
    }

    fn candidates<'a>(&self, view: &'a dyn View, settings: &Settings, range: Range<'_>) -> Read<Objects<'a>> {
        let mut found = if let Some(id) = &self.provider_id {
            machines::with_provider_id(view, id, range.kind, |machine| self.admits(machine))?
        } else if let Some(node) = &self.node {
            view.members(&IndexKey::Node(node.as_str().into()), Some(range.kind))?
        } else if let Some(id) = &self.node_group {
            let group = groups::parse_id(id, &settings.cluster_api);
            group.map_or(Ok(Vec::new()), |group| machines::in_reach_of(view, &group, settings))?
        } else if let Some(cluster) = &self.cluster {
            view.members(&IndexKey::Cluster(cluster.as_str().into()), Some(range.kind))?
        } else {
            return Ok(view.list(range));
        };
        found.retain(|machine| range.contains(&machine.key));
        found.sort_by(|a, b| a.key.cmp(&b.key));
        found.dedup_by(|a, b| a.key == b.key);
        Ok(Box::new(found.into_iter().map(Ok)))
    }

    /// Why Machines may be missing or, failing that, their groups.
    pub fn blind_spots(&self, view: &dyn View, settings: &Settings) -> Vec<BlindSpot> {
        let api = &settings.cluster_api;
        let group = self.node_group.as_ref().and_then(|id| groups::parse_id(id, api));
        let namespace = self.namespace.as_deref().or(group.as_ref().map(|group| group.namespace.as_str()));
        let of_machines = view.blind_spots(&[api.machine()], namespace);
        if of_machines.is_empty() { view.blind_spots(&api.pools(), namespace) } else { of_machines }
    }
}
