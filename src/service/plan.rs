//! Which sources should be running, given the settings and what the store holds.

use std::collections::{BTreeMap, BTreeSet};

use itertools::Itertools;

use super::input::{Clusters, Reads};
use crate::config::parse_namespace;
use crate::model::builtin::is_builtin_group;
use crate::model::{Cluster, Eviction, IndexKey, Kind, Lease, Need, Read, Settings, SourceId, SourceState, View};
use crate::rules::node_groups::groups;
use crate::rules::upstream::{installation, resolve};
use crate::source::cluster::{CrdState, Plan, Served};
use crate::source::project::{Projection, Shape, table};
use crate::store::Snapshot;

/// Anyone who can create a pod can name a kind. Beyond this many, they stay unknown.
const MAX_KINDS_ON_DEMAND: usize = 200;
/// How many of the kinds that a namespace names, and nothing serves, are recorded as not served.
const MAX_UNSERVED_PER_NAMESPACE: usize = 10;

impl Reads {
    fn takes(self, row: &Projection) -> bool {
        let Projection { kind, shape } = row;
        match self {
            Self::Everything => true,
            Self::Vpas => kind.is_vpa(),
            Self::Targets => kind.is_vpa() || row.owns_pods() || *kind == Kind::CRD,
            Self::Pods => {
                Self::Targets.takes(row)
                    || [Kind::POD, Kind::LIMIT_RANGE, Kind::WEBHOOKS, Kind::CHECKPOINT].contains(kind)
            }
            Self::Checkpoints => *kind == Kind::CHECKPOINT,
            Self::Machines => is_cluster_api(shape) || matches!(shape, Shape::Node(_)),
        }
    }
}

#[derive(Default)]
pub struct Wanted {
    pub watchers: BTreeMap<SourceId, Plan>,
    /// The groups of the owner kinds that have no known CRD, which discovery must be asked about.
    pub groups: BTreeSet<String>,
    /// Where CRDs can't be read, only a record says that a kind is not served. It is kept in the
    /// namespace that made up the name.
    pub unserved: BTreeSet<SourceId>,
}

fn is_cluster_api(shape: &Shape) -> bool {
    matches!(shape, Shape::Machine(_) | Shape::Pool(_) | Shape::Template)
}

fn or_everywhere(namespaces: Vec<String>) -> Vec<String> {
    if namespaces.is_empty() { vec![String::new()] } else { namespaces.into_iter().sorted().dedup().collect() }
}

/// Files are read whole anyway, so Cluster API's are all kept, to be explained if filtered out.
/// `components` are the namespaces in which VPA's own are looked for.
pub fn scopes_in_files(row: &Projection, settings: &Settings, components: &[String]) -> Vec<String> {
    if !row.is_namespaced() || is_cluster_api(&row.shape) || settings.namespaces.is_empty() {
        return or_everywhere(Vec::new());
    }
    let shows_components = settings.looks_for_components && [Kind::DEPLOYMENT, Kind::LEASE].contains(&row.kind);
    or_everywhere([&settings.namespaces[..], if shows_components { components } else { &[] }].concat())
}

fn scopes(row: &Projection, settings: &Settings, components: &[String]) -> Vec<String> {
    let named: Option<Vec<&String>> = settings.discovery.iter().map(|spec| spec.namespace.as_ref()).collect();
    match named {
        Some(named) if is_cluster_api(&row.shape) && !named.is_empty() => {
            let fixed = settings.fixed_groups.iter().filter_map(|it| groups::parse_id(&it.id, &settings.cluster_api));
            let named = named.into_iter().cloned().chain(fixed.map(|key| key.namespace.into()));
            // A spec may name an impossible namespace, and then matches nothing. Neither does `_`, which takes its
            // place.
            or_everywhere(named.map(|name| parse_namespace(&name).unwrap_or_else(|_| "_".into())).collect())
        }
        _ => scopes_in_files(row, settings, components),
    }
}

pub fn config_map(clusters: &Clusters) -> Option<(SourceId, Plan)> {
    let (namespace, name) = clusters.config_map.clone()?;
    let field_selector = Some(format!("metadata.name={name}"));
    let plan = Plan { shape: Shape::BuiltIn, cluster: Cluster::Workload, pinned_version: None, field_selector };
    Some((SourceId { kind: Kind::CONFIG_MAP, namespace: namespace.into() }, plan))
}

pub fn wanted(snapshot: &Snapshot<'_>, settings: &Settings, clusters: &Clusters, served: &Served) -> Read<Wanted> {
    let mut wanted = Wanted { watchers: BTreeMap::from_iter(config_map(clusters)), ..Wanted::default() };
    let mut rows = table(&settings.cluster_api);
    let templates =
        snapshot.needed_kinds(Need::Template)?.into_iter().map(|kind| Projection { kind, shape: Shape::Template });
    let owners = custom_owners(snapshot, served, &mut wanted)?
        .into_iter()
        .map(|kind| Projection { kind, shape: Shape::Scalable(None) });
    // Templates first: a MachinePool's may be scalable, and would lose its capacity as an owner.
    let on_demand = templates.chain(owners).filter(|row| !is_builtin_group(&row.kind.group));
    rows.extend(on_demand.take(MAX_KINDS_ON_DEMAND));
    let components = match clusters.reads {
        Reads::Everything | Reads::Pods => installation::namespaces(settings, &installation::webhooks(snapshot)?),
        _ => Vec::new(),
    };

    for row in rows.into_iter().unique_by(|row| row.kind.clone()).filter(|row| clusters.reads.takes(row)) {
        let is_elsewhere = is_cluster_api(&row.shape) && clusters.management.is_some();
        let plan = Plan {
            shape: row.shape.clone(),
            cluster: if is_elsewhere { Cluster::Management } else { Cluster::Workload },
            pinned_version: clusters.capi_version.clone().filter(|_| row.kind.group == settings.cluster_api.group),
            field_selector: match &row.kind {
                kind if *kind == Kind::EVENT => Some(format!("reason={}", Eviction::REASON)),
                kind if *kind == Kind::LEASE => Some(format!("metadata.name={}", Lease::NAME)),
                _ => None,
            },
        };
        for namespace in scopes(&row, settings, &components) {
            wanted.watchers.insert(SourceId { kind: row.kind.clone(), namespace: namespace.into() }, plan.clone());
        }
    }
    Ok(wanted)
}

/// The custom kinds that an owner walk or a targetRef can lead to, those with a CRD first. One that
/// is only named, and was never served, costs no watcher.
fn custom_owners(snapshot: &Snapshot<'_>, served: &Served, wanted: &mut Wanted) -> Read<Vec<Kind>> {
    let sources = snapshot.sources();
    // Until the CRDs are in, it isn't known how to read any of them.
    if matches!(sources.state(&Kind::CRD, ""), SourceState::Pending | SourceState::Unwatched) {
        return Ok(Vec::new());
    }
    let known = sources.iter().filter(|(_, state)| matches!(state, SourceState::Listed | SourceState::Forbidden));
    let was_served = BTreeSet::from_iter(known.map(|(source, _)| source.kind));
    let (mut defined, mut undefined) = (Vec::new(), Vec::new());
    for kind in snapshot.needed_kinds(Need::Owner)? {
        match resolve::definition(snapshot, &kind.group, &kind.name)? {
            Some(crd) => defined.extend(crd.scale().is_some().then(|| crd.kind.clone())),
            None if was_served.contains(&kind) => undefined.push(kind),
            None => {
                wanted.groups.insert(kind.group.to_string());
                let Some(Some(of_group)) = served.get(&*kind.group) else { continue };
                match of_group.iter().find(|it| it.answers_to(&kind.name)) {
                    Some(found) => undefined.push(found.clone()),
                    None if !sources.shows(&Kind::CRD, "") && wanted.unserved.len() < MAX_KINDS_ON_DEMAND => {
                        note_unserved(snapshot, kind, &mut wanted.unserved)?;
                    }
                    None => {}
                }
            }
        }
    }
    // A kind that is watched stays so, or each return of its last user would be a gap.
    let watched =
        sources.iter().filter(|(it, state)| *state == SourceState::Listed && !is_builtin_group(&it.kind.group));
    for kind in watched.map(|(source, _)| source.kind).dedup() {
        let is_scalable =
            resolve::definition(snapshot, &kind.group, &kind.name)?.is_some_and(|crd| crd.scale().is_some());
        defined.extend(is_scalable.then_some(kind));
    }
    Ok([defined, undefined].concat())
}

fn note_unserved(snapshot: &Snapshot<'_>, kind: Kind, unserved: &mut BTreeSet<SourceId>) -> Read<()> {
    let naming = snapshot.filed(&IndexKey::Needs(Need::Owner, kind.clone()), None)?;
    for namespace in naming.iter().map(|object| object.key.namespace.clone()).unique() {
        if unserved.iter().filter(|source| source.namespace == namespace).count() < MAX_UNSERVED_PER_NAMESPACE {
            unserved.insert(SourceId { kind: kind.clone(), namespace });
        }
    }
    Ok(())
}

pub fn crd_state(snapshot: &Snapshot<'_>, kind: &Kind, plan: &Plan) -> Read<CrdState> {
    let is_visible = plan.cluster == Cluster::Workload && snapshot.sources().shows(&Kind::CRD, "");
    if !is_visible || is_builtin_group(&kind.group) {
        return Ok(CrdState::Unknown);
    }
    Ok(resolve::definition(snapshot, &kind.group, &kind.name)?.map_or(CrdState::Undefined, CrdState::Defined))
}
