//! How VPA is installed: its components, their flags, and its webhook.
//!
//! Only Deployments in namespaces that no tenant can choose are believed: the one that the user names, or else those
//! that VPA's webhook configuration points to and the two that the platform owns.

use std::sync::Arc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{
    Body, Component, Flag, GivenFlag, Key, Kind, Lease, Object, Range, Read, Role, Settings, SourceState, Text, Time,
    View, Webhook, dump_key, unless_pruned,
};

pub const SYSTEM: &str = "kube-system";
const OPENSHIFT: &str = "openshift-vertical-pod-autoscaler";
/// From this version on, GKE's updater evicts a single replica, and waits for a day.
const GKE_OWN_DEFAULTS: [u32; 3] = [1, 35, 2];

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Installation {
    pub components: Vec<Installed>,
    /// VPA's entries in the configurations that can be seen.
    pub webhooks: Vec<Webhook>,
    /// The configurations that hold them.
    pub configurations: Vec<Key>,
    /// The kubelet's version, on GKE.
    pub gke: Option<Text>,
    /// When the dump was taken, if the state is a dump that shows that.
    pub dumped_at: Option<Time>,
    /// Whether the state is read from files, so that no time passes in it.
    pub is_of_files: bool,
    /// Whether no component was found, and a namespace in which one would be believed may not be read.
    pub is_hidden: bool,
    given: Vec<GivenFlag>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Installed {
    pub key: Key,
    pub component: Component,
    /// Whether a replica is ready. A manifest does not say.
    pub is_up: Option<bool>,
    pub has_several_ready: bool,
    /// For an updater, the state of the admission controller's Lease, which the updater checks before each pass.
    pub lease: LeaseState,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LeaseState {
    Held,
    /// The Lease has lapsed since its last renewal, at this time.
    Lapsed(Time),
    Missing,
    Unknown,
}

/// Where a setting comes from.
///
/// - `given`: It is from a flag of vpa-index.
/// - `read`: It is from the component's command line, where a flag that is absent has its default.
/// - `assumed`: The component was not found, or the flag's value is a variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[schema(as = SettingBasis)]
pub enum Basis {
    Given,
    Read,
    Assumed,
}

pub fn webhooks_in<'a>(objects: impl IntoIterator<Item = &'a Object>) -> Vec<Webhook> {
    let entries =
        |object: &'a Object| if let Body::Webhooks(entries) = &object.body { entries.as_slice() } else { &[] };
    objects.into_iter().flat_map(entries).cloned().collect()
}

pub fn webhooks(view: &dyn View) -> Read<Vec<Webhook>> {
    Ok(webhooks_in(all(view, &Kind::WEBHOOKS, None)?.iter().map(Arc::as_ref)))
}

/// Where components are believed, the likeliest first.
pub fn namespaces(settings: &Settings, webhooks: &[Webhook]) -> Vec<String> {
    let served_from = webhooks.iter().filter_map(|webhook| webhook.namespace.as_deref());
    match &settings.vpa_namespace {
        Some(given) => vec![given.clone()],
        None => served_from.chain([SYSTEM, OPENSHIFT]).unique().map(String::from).collect(),
    }
}

fn all(view: &dyn View, kind: &Kind, namespace: Option<&str>) -> Read<Vec<Arc<Object>>> {
    unless_pruned(view.list(Range::of(kind, namespace)).collect())
}

impl Installation {
    /// `view` is the whole of a state: the installation is the same for every caller.
    pub fn of(view: &dyn View, settings: &Settings) -> Read<Self> {
        let mut configurations = all(view, &Kind::WEBHOOKS, None)?;
        configurations.retain(|it| matches!(&it.body, Body::Webhooks(entries) if !entries.is_empty()));
        let dump = unless_pruned(view.get(&dump_key()))?;
        let mut installation = Self {
            webhooks: webhooks_in(configurations.iter().map(Arc::as_ref)),
            configurations: configurations.iter().map(|it| it.key.clone()).collect(),
            is_of_files: dump.is_some() || view.sources().are_files(),
            dumped_at: dump.and_then(|dump| if let Body::Dump(taken) = dump.body { Some(taken) } else { None }),
            given: settings.vpa_flags.clone(),
            ..Self::default()
        };
        let believed = namespaces(settings, &installation.webhooks);
        for namespace in &believed {
            for deployment in all(view, &Kind::DEPLOYMENT, Some(namespace))? {
                let Some((workload, component)) =
                    deployment.workload().and_then(|it| Some((it, it.component.as_deref()?)))
                else {
                    continue;
                };
                let is_up = (!deployment.meta.uid.is_empty()).then(|| workload.status.ready_replicas > Some(0));
                let is_updater = component.role == Role::Updater;
                let lease = if is_updater { installation.lease(view, namespace)? } else { LeaseState::Unknown };
                installation.components.push(Installed {
                    key: deployment.key.clone(),
                    component: component.clone(),
                    is_up,
                    has_several_ready: workload.status.ready_replicas > Some(1),
                    lease,
                });
            }
        }
        let is_forbidden = |it: &String| view.sources().state(&Kind::DEPLOYMENT, it) == SourceState::Forbidden;
        installation.is_hidden = installation.components.is_empty() && believed.iter().any(is_forbidden);
        let node = unless_pruned(view.list(Range::of(&Kind::NODE, None)).next().transpose())?;
        installation.gke =
            node.and_then(|node| if let Body::Node(node) = &node.body { node.gke_version.clone() } else { None });
        Ok(installation)
    }

    /// The Lease is in the components' own namespace if their environment says so, and otherwise in `kube-system`.
    fn lease(&self, view: &dyn View, namespace: &str) -> Read<LeaseState> {
        let mut states = Vec::new();
        for key in [namespace, SYSTEM].map(|namespace| Kind::LEASE.key(namespace, Lease::NAME)) {
            let stored = unless_pruned(view.get(&key).map(Some))?.filter(|_| view.shows(&key));
            states.push(match stored.as_ref().map(|lease| lease.as_ref().map(|lease| &lease.body)) {
                Some(Some(Body::Lease(Lease::Lapsed(renewed)))) => LeaseState::Lapsed(*renewed),
                Some(Some(Body::Lease(_))) => LeaseState::Held,
                Some(None) if !self.is_of_files => LeaseState::Missing,
                _ => LeaseState::Unknown,
            });
        }
        let rank = |state: &LeaseState| match state {
            LeaseState::Held => 0,
            LeaseState::Lapsed(_) => 1,
            LeaseState::Unknown => 2,
            LeaseState::Missing => 3,
        };
        Ok(states.into_iter().min_by_key(rank).unwrap_or(LeaseState::Unknown))
    }

    pub fn in_role(&self, role: Role) -> impl Iterator<Item = &Installed> {
        self.components.iter().filter(move |installed| installed.component.role == role)
    }

    /// A flag of a component, or of one that was not found.
    pub fn setting<'a>(&'a self, of: Option<&'a Installed>, flag: Flag) -> (&'a str, Basis) {
        if let Some(GivenFlag(_, value)) = self.given.iter().rfind(|given| given.0 == flag) {
            return (value, Basis::Given);
        }
        match of.map(|installed| installed.component.flags.get(flag.name())) {
            Some(None) => (flag.default_value(), Basis::Read),
            Some(Some(value)) if flag.takes(value) => (value, Basis::Read),
            None if flag == Flag::MinReplicas && self.has_gke_defaults() => ("1", Basis::Assumed),
            None if flag == Flag::InRecommendationBoundsEvictionLifetimeThreshold && self.has_gke_defaults() => {
                ("24h", Basis::Assumed)
            }
            _ => (flag.default_value(), Basis::Assumed),
        }
    }

    fn has_gke_defaults(&self) -> bool {
        let numbers = self.gke.iter().flat_map(|version| version.trim_start_matches('v').split(['.', '-']));
        numbers.map_while(|number| number.parse::<u32>().ok()).ge(GKE_OWN_DEFAULTS)
    }

    /// The component that has a namespace's VPAs, preferring one that is up. It is an error if all ignore the
    /// namespace.
    pub fn serving<'a>(
        &'a self,
        candidates: impl Iterator<Item = &'a Installed>,
        namespace: &str,
    ) -> Result<Option<&'a Installed>, Ignored> {
        let serves = |of: &Option<&Installed>| {
            let [only, ignored] =
                [Flag::VpaObjectNamespace, Flag::IgnoredVpaObjectNamespaces].map(|flag| self.setting(*of, flag).0);
            ["", namespace].contains(&only) && !ignored.split(',').contains(&namespace)
        };
        let candidates = candidates.map(Some).pad_using(1, |_| None);
        candidates.filter(serves).min_by_key(|of| of.is_some_and(|it| it.is_up == Some(false))).ok_or(Ignored)
    }

    /// The recommender that a VPA names, or the default one.
    pub fn recommender(&self, name: Option<&str>, namespace: &str) -> Result<Option<&Installed>, Ignored> {
        let is_named = |it: &&Installed| self.setting(Some(it), Flag::RecommenderName).0 == name.unwrap_or("default");
        self.serving(self.in_role(Role::Recommender).filter(is_named), namespace)
    }
}

/// A component's flags leave a namespace out.
#[derive(Clone, Copy, Debug)]
pub struct Ignored;
