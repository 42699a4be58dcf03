//! From manifests to the objects that the rules read, and to what they leave unknown.
//!
//! Files are a whole cluster if they hold a pod with a controller, or if all their workloads have a UID. Otherwise
//! they are a repository, and `rules/upstream/absence.rs` decides what a missing target means.
//!
//! - A whole cluster that holds VPA's own CRD is taken to hold every CRD, so a custom kind that it lacks is not
//!   served.
//! - Without any PodDisruptionBudget, LimitRange or ResourceQuota, there is none. Without any Node or checkpoint,
//!   the nodes' sizes or what VPA has learned are unknown.
//! - An old API version, such as `v1beta2` or `extensions/v1beta1`, is read as the current kind.
//! - An object without a namespace is in that of `-n` or of the context. For `serve`, it is in the `--namespace` if
//!   there is exactly one, and otherwise in `default`.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use itertools::Itertools;

use super::error::Loaded;
use super::manifest::{Location, Manifest};
use super::manifests::Manifests;
use super::repeats::{self, Repeat};
use super::{dump_time, installers, keda};
use crate::budget;
use crate::model::{
    Body, Change, ClusterApi, Definition, GapCause, Key, Kind, ListPurpose, Object, Observed, SourceId, SourceState,
    Sources, Time, common_definitions, dump_key, group_of, repository_key,
};
use crate::source::CHUNK;
use crate::source::project::{Projection, Shape, table};

/// The objects of the kinds that matter, each once.
#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<Key, Box<Observed>>,
    /// A dump has no installers, since it shows what they have made.
    pub installers: Vec<Object>,
    /// Where the objects that findings can be on are written.
    pub locations: HashMap<Key, Location>,
    /// The root from which each rendered VPA came.
    pub roots: HashMap<Key, String>,
    /// The files that seem to hold VPAs, and gave none.
    pub unread: Vec<String>,
    /// Whether these files are the base of a change that brings workloads. Having none is then no blind spot.
    pub(super) is_base_of_workloads: bool,
    pub(super) repeats: Vec<Repeat>,
    /// The files and fields that could not be read.
    pub unknown: Vec<String>,
    /// When the dump was taken, if it shows that.
    pub(super) taken: Option<Time>,
    /// The kinds that were looked for.
    pub(super) kinds: Vec<Projection>,
    /// Kinds that exist but cannot be read: targets and owners without their CRD, and absent templates.
    pub(super) undefined: Vec<Kind>,
}

impl Manifests {
    /// `namespace` is for objects that name none. `definition` supplies CRDs that are not here.
    pub fn contents(
        &self,
        api: &ClusterApi,
        namespace: &str,
        definition: impl Fn(&Kind) -> Option<Definition>,
    ) -> Loaded<Contents> {
        let mut contents = Contents::default();
        contents.add(&self.objects, table(api), namespace)?;
        let mut of_keda = Contents::default();
        of_keda.add(&Vec::from_iter(self.objects.iter().filter_map(keda::hpa)), table(api), namespace)?;
        contents.repeats.append(&mut of_keda.repeats);
        of_keda.objects.into_iter().for_each(|(key, hpa)| _ = contents.objects.entry(key).or_insert(hpa));

        // Which other kinds matter is said by the CRDs and the pools just read.
        let mut more: BTreeMap<Kind, Shape> = BTreeMap::new();
        let held: BTreeSet<&Kind> = self.objects.iter().map(|it| &it.kind).collect();
        let mut definitions: BTreeMap<Kind, Definition> =
            held.iter().filter_map(|kind| Some(((*kind).clone(), definition(kind)?))).collect();
        for common in common_definitions().filter(|_| !contents.is_dump()) {
            definitions.entry(common.kind.clone()).or_insert(common);
        }
        for observed in contents.objects.values() {
            match &observed.version.object.body {
                Body::Definition(crd) => drop(definitions.insert(crd.kind.clone(), crd.clone())),
                Body::Pool(pool) => more.extend(pool.template.clone().map(|(kind, _)| (kind, Shape::Template))),
                _ => {}
            }
        }
        let is_absent = |kind: &Kind, _: &mut Shape| !held.contains(kind);
        let absent: Vec<Kind> = more.extract_if(.., is_absent).map(|(kind, _)| kind).collect();
        let objects = contents.objects.values().map(|it| &it.version.object);
        let links = objects.flat_map(|it| it.meta.owners.iter().map(|owner| &owner.link).chain(it.target()));
        let named: BTreeSet<Kind> =
            links.filter_map(|it| Some(Kind::new(group_of(&it.api_version)?, &it.kind))).collect();
        let is_undefined =
            |kind: &&Kind| kind.group.contains('.') && named.contains(kind) && !definitions.contains_key(kind);
        contents.undefined =
            held.into_iter().filter(is_undefined).cloned().chain(absent).filter(Kind::may_be_served).collect();
        for (kind, crd) in definitions {
            if let Some(paths) = crd.scale() {
                more.entry(kind).or_insert_with(|| Shape::Scalable(Some(paths.clone())));
            }
        }
        more.retain(|kind, _| contents.kinds.iter().all(|row| row.kind != *kind));
        contents.add(
            &self.objects,
            more.into_iter().map(|(kind, shape)| Projection { kind, shape }).collect(),
            namespace,
        )?;
        contents.taken = dump_time::settle(&mut contents.objects);
        if !contents.is_dump() {
            contents.installers.extend(self.objects.iter().filter_map(|it| installers::of(it, api, namespace)));
        }
        Ok(contents)
    }

    /// What the deletions name, also of kinds that are not kept: those may own some that are.
    pub fn deleted(&self, api: &ClusterApi, namespace: &str) -> Loaded<Vec<Key>> {
        let mut keys = Vec::new();
        for manifest in &self.deletions {
            budget::check()?;
            keys.push(manifest.required_key(namespace)?);
            keys.extend(installers::of(manifest, api, namespace).map(|installer| installer.key));
            keys.extend(keda::hpa(manifest).and_then(|hpa| hpa.key(namespace)));
        }
        Ok(keys)
    }
}

impl Contents {
    /// Fails if an object is given twice and bears on a VPA that is judged. `is_judged` gets the VPA, its target and
    /// that object. Of any other, the first is read, and that is noted.
    pub fn refuse_repeats(&mut self, is_judged: impl Fn(&[&Key]) -> bool) -> Loaded<()> {
        self.unknown.extend(repeats::refuse(&self.objects, &self.repeats, is_judged)?);
        Ok(())
    }

    fn add(&mut self, manifests: &[Manifest], kinds: Vec<Projection>, namespace: &str) -> Loaded<()> {
        let mut places: foldhash::HashMap<Key, &str> = Default::default();
        let rows: HashMap<&Kind, &Projection> = kinds.iter().map(|row| (&row.kind, row)).collect();
        for manifest in manifests {
            budget::check()?;
            let Some(projection) = rows.get(&manifest.kind) else { continue };
            let (mut observed, variables) = manifest.project(projection, namespace)?;
            let key = &mut observed.version.object.key;
            if key.name.is_empty() {
                key.name = manifest.generated_name(places.len())?.into();
            }
            let key = key.clone();
            self.unknown.extend(
                variables.iter().map(|path| format!("{path} of {key}: it is a variable that is yet to be filled in")),
            );
            match places.get(&key) {
                Some(first) if self.objects.get(&key).is_some_and(|known| known.version != observed.version) => {
                    self.repeats.push(Repeat::new(observed.version.object, first, &manifest.place));
                }
                Some(_) => {}
                None => {
                    if key.kind.is_vpa() || matches!(projection.shape, Shape::Pool(_)) {
                        self.locations.extend(manifest.location.clone().map(|location| (key.clone(), location)));
                    }
                    places.insert(key.clone(), &manifest.place);
                    self.objects.insert(key, Box::new(observed));
                }
            }
        }
        self.kinds.extend(kinds);
        Ok(())
    }

    fn holds(&self, wanted: impl Fn(&Projection) -> bool) -> bool {
        let has_any = |kind: &Kind| self.objects.range(kind.key("", "")..).take(1).any(|(key, _)| key.kind == *kind);
        self.kinds.iter().any(|row| wanted(row) && has_any(&row.kind))
    }

    /// Only a cluster gives pods their owners, and every workload a UID.
    pub(super) fn is_dump(&self) -> bool {
        let objects = self.objects.values().map(|it| &it.version.object);
        let (pods, workloads) =
            (objects.clone().filter(|it| it.pod().is_some()), objects.filter(|it| it.workload().is_some()));
        pods.into_iter().any(|pod| pod.controller().is_some())
            || workloads.map(|it| !it.meta.uid.is_empty()).min() == Some(true)
    }

    /// Without any pod, workload or installer, the absence of a workload says nothing.
    pub(super) fn shows_workloads(&self) -> bool {
        self.holds(is_workload) || !self.installers.is_empty()
    }

    fn is_listed(&self, row: &Projection) -> bool {
        let is_cluster_api = |row: &Projection| matches!(row.shape, Shape::Machine(_) | Shape::Pool(_));
        match &row.kind {
            _ if is_workload(row) => self.is_base_of_workloads || self.shows_workloads(),
            _ if is_cluster_api(row) => self.holds(is_cluster_api),
            kind if [Kind::CRD, Kind::NODE, Kind::LEASE, Kind::WEBHOOKS, Kind::EVENT, Kind::CHECKPOINT]
                .contains(kind) =>
            {
                self.holds(|other| other.kind == *kind)
            }
            _ => true,
        }
    }

    /// `scopes` gives the namespaces to keep of a kind, where the empty one stands for all.
    pub fn into_changes(
        self,
        (stored, stored_installers): (&Sources, Vec<Key>),
        scopes: impl Fn(&Projection) -> Vec<String>,
    ) -> Vec<Change> {
        let repository = (!self.is_dump()).then(|| Object::own(repository_key(), Body::Installer));
        let listed: Vec<bool> = self.kinds.iter().map(|row| self.is_listed(row)).collect();
        let mut by_kind = self.objects.into_iter().map(|(key, seen)| (key.kind, seen)).into_group_map();
        let (mut changes, mut reported) = (Vec::new(), Vec::new());
        let mut installers: BTreeMap<Key, Option<Object>> =
            stored_installers.into_iter().map(|key| (key, None)).collect();
        installers.extend(self.installers.into_iter().chain(repository).map(|it| (it.key.clone(), Some(it))));
        changes.extend(
            installers.into_iter().map(|(key, it)| Change::Recorded { key, seen: it.map(|it| Box::new(it.into())) }),
        );
        let dump = self.taken.map(|taken| Box::new(Object::own(dump_key(), Body::Dump(taken)).into()));
        changes.push(Change::Recorded { key: dump_key(), seen: dump });
        for (row, is_listed) in self.kinds.iter().zip(listed) {
            let mut objects = by_kind.remove(&row.kind).unwrap_or_default();
            for namespace in scopes(row) {
                let source = SourceId { kind: row.kind.clone(), namespace: namespace.into() };
                reported.push(source.clone());
                if !is_listed {
                    changes.push(Change::Unavailable { source, state: SourceState::NotInFiles });
                    continue;
                }
                changes.push(Change::ListStarted {
                    source: source.clone(),
                    purpose: ListPurpose::Compare(GapCause::NewSnapshot),
                });
                let in_scope = |seen: &mut Box<Observed>| {
                    source.namespace.is_empty() || seen.version.object.key.namespace == source.namespace
                };
                for chunk in &objects.extract_if(.., in_scope).chunks(CHUNK) {
                    changes.push(Change::Listed { source: source.clone(), seen: chunk.map(|seen| *seen).collect() });
                }
                changes.push(Change::ListFinished { source, position: None });
            }
        }
        for kind in self.undefined.into_iter().filter(|kind| self.kinds.iter().all(|row| row.kind != *kind)) {
            reported.push(SourceId::everywhere(kind.clone()));
            changes.push(Change::Unavailable { source: SourceId::everywhere(kind), state: SourceState::NotInFiles });
        }
        let left = stored.iter().map(|(source, _)| source).filter(|source| !reported.contains(source));
        changes.extend(left.map(|source| Change::Unavailable { source, state: SourceState::Unwatched }));
        changes.push(Change::Synced);
        changes
    }
}

fn is_workload(row: &Projection) -> bool {
    row.kind == Kind::POD || row.owns_pods()
}
