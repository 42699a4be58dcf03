//! Dumps and manifests as a source.
//!
//! All files are read and checked before anything is reported, so a broken one changes nothing.
//! They are then reported as one list per kind, and the store logs how that differs from what it
//! holds.

mod error;
mod manifest;
mod text;

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io::Read;
use std::path::{Path, PathBuf};

use itertools::Itertools;

pub use error::{FileError, Loaded};
pub use manifest::Manifests;
pub use text::{decode, documents};

use super::CHUNK;
use super::project::{Projection, Shape, table};
use crate::budget;
use crate::model::{
    Body, Change, ClusterApi, Definition, GapCause, Key, Kind, ListPurpose, Observed, SourceId, SourceState, Sources,
    group_of,
};

const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];

/// Reads files, folders and, for `-`, standard input.
pub fn read(paths: &[PathBuf]) -> Loaded<Manifests> {
    let mut manifests = Manifests::default();
    for path in paths {
        if path.as_os_str() == "-" {
            let mut bytes = Vec::new();
            std::io::stdin()
                .read_to_end(&mut bytes)
                .map_err(|cause| FileError::Io { place: "standard input".into(), cause })?;
            read_named("standard input", &bytes, &mut manifests)?;
        } else if path.is_dir() {
            read_folder(path, &mut manifests)?;
        } else {
            read_named(&path.display().to_string(), &read_file(path)?, &mut manifests)?;
        }
    }
    // An empty pipe is a command that failed, not a cluster that was emptied.
    if manifests.objects.is_empty() && !manifests.has_list {
        let name =
            |path: &PathBuf| if path.as_os_str() == "-" { "standard input".into() } else { path.display().to_string() };
        return Err(FileError::Empty(paths.iter().map(name).join(", ")));
    }
    Ok(manifests)
}

fn read_named(origin: &str, bytes: &[u8], manifests: &mut Manifests) -> Loaded<()> {
    if bytes.starts_with(&GZIP_MAGIC) {
        return Err(FileError::Compressed(origin.to_owned()));
    }
    manifests.read(origin, &decode(bytes))
}

fn read_file(path: &Path) -> Loaded<Vec<u8>> {
    std::fs::read(path).map_err(|cause| FileError::Io { place: path.display().to_string(), cause })
}

fn read_folder(folder: &Path, manifests: &mut Manifests) -> Loaded<()> {
    let is_hidden =
        |entry: &walkdir::DirEntry| entry.depth() > 0 && entry.file_name().to_string_lossy().starts_with('.');
    for entry in walkdir::WalkDir::new(folder).sort_by_file_name().into_iter().filter_entry(|entry| !is_hidden(entry)) {
        let path = entry
            .map_err(|error| FileError::Io { place: folder.display().to_string(), cause: error.into() })?
            .into_path();
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        if path.is_file() && ["yaml", "yml", "json"].iter().any(|known| extension == *known) {
            let bytes = read_file(&path)?;
            let text = decode(&bytes);
            // A repository holds other YAML and JSON too, which is none of our business if broken.
            let has_kind = text.contains("\"kind\"") || text.lines().any(|line| line.starts_with("kind:"));
            if has_kind || text.contains("apiVersion") {
                manifests.read(&path.display().to_string(), &text)?;
            }
        }
    }
    Ok(())
}

/// The objects of the kinds that matter, each once.
pub struct Contents {
    pub objects: BTreeMap<Key, Observed>,
    /// The kinds that were looked for.
    kinds: Vec<Projection>,
    /// Kinds that exist but cannot be read: targets and owners without their CRD, and absent templates.
    undefined: Vec<Kind>,
}

impl Manifests {
    /// `namespace` is for objects that name none. `definition` supplies CRDs that are not here.
    pub fn contents(
        &self,
        api: &ClusterApi,
        namespace: &str,
        definition: impl Fn(&Kind) -> Option<Definition>,
    ) -> Loaded<Contents> {
        let mut contents = Contents { objects: BTreeMap::new(), kinds: Vec::new(), undefined: Vec::new() };
        contents.add(self, table(api), namespace)?;

        // Which other kinds matter is said by the CRDs and the pools just read.
        let mut more: BTreeMap<Kind, Shape> = BTreeMap::new();
        let held: BTreeSet<&Kind> = self.objects.iter().map(|it| &it.kind).collect();
        let mut definitions: BTreeMap<Kind, Definition> =
            held.iter().filter_map(|kind| Some(((*kind).clone(), definition(kind)?))).collect();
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
        contents.add(self, more.into_iter().map(|(kind, shape)| Projection { kind, shape }).collect(), namespace)?;
        Ok(contents)
    }
}

impl Contents {
    fn add(&mut self, manifests: &Manifests, kinds: Vec<Projection>, namespace: &str) -> Loaded<()> {
        let mut places: BTreeMap<Key, &str> = BTreeMap::new();
        let rows: HashMap<&Kind, &Projection> =
            kinds.iter().filter(|row| row.shape != Shape::Eviction).map(|row| (&row.kind, row)).collect();
        for manifest in &manifests.objects {
            budget::check()?;
            let Some(projection) = rows.get(&manifest.kind) else { continue };
            let mut observed = manifest.project(projection, namespace)?;
            let key = &mut observed.version.object.key;
            if key.name.is_empty() {
                key.name = manifest.generated_name(places.len())?;
            }
            let key = key.clone();
            if let Some(first) = places.insert(key.clone(), &manifest.place)
                && self.objects.get(&key).is_some_and(|it| it.version != observed.version)
            {
                return Err(FileError::Repeated {
                    key: Box::new(key),
                    first: first.to_owned(),
                    second: manifest.place.clone(),
                });
            }
            self.objects.insert(key, observed);
        }
        self.kinds.extend(kinds);
        Ok(())
    }

    fn holds(&self, wanted: impl Fn(&Shape) -> bool) -> bool {
        let kinds = self.kinds.iter().filter(|row| wanted(&row.shape));
        kinds.into_iter().any(|row| self.objects.keys().any(|key| key.kind == row.kind))
    }

    /// Files with any pod or workload count as a whole cluster. Without, their absence says nothing.
    fn is_listed(&self, shape: &Shape) -> bool {
        let is_workload = |shape: &Shape| matches!(shape, Shape::Pod | Shape::Workload | Shape::Scalable(_));
        let is_cluster_api = |shape: &Shape| matches!(shape, Shape::Machine(_) | Shape::Pool(_));
        match shape {
            _ if is_workload(shape) => self.holds(is_workload),
            _ if is_cluster_api(shape) => self.holds(is_cluster_api),
            Shape::Definition | Shape::Node(_) => self.holds(|other| other == shape),
            // An eviction says nothing without the pods that came and went, which files don't have.
            Shape::Eviction => false,
            _ => true,
        }
    }

    /// `scopes` gives the namespaces to keep of a kind, where the empty one stands for all.
    pub fn into_changes(self, stored: &Sources, scopes: impl Fn(&Projection) -> Vec<String>) -> Vec<Change> {
        let listed: Vec<bool> = self.kinds.iter().map(|row| self.is_listed(&row.shape)).collect();
        let mut by_kind = self.objects.into_iter().map(|(key, seen)| (key.kind, seen)).into_group_map();
        let (mut changes, mut reported) = (Vec::new(), Vec::new());
        for (row, is_listed) in self.kinds.iter().zip(listed) {
            let mut objects = by_kind.remove(&row.kind).unwrap_or_default();
            for namespace in scopes(row) {
                let source = SourceId { kind: row.kind.clone(), namespace };
                reported.push(source.clone());
                if !is_listed {
                    changes.push(Change::Unavailable { source, state: SourceState::NotInFiles });
                    continue;
                }
                changes.push(Change::ListStarted {
                    source: source.clone(),
                    purpose: ListPurpose::Compare(GapCause::NewSnapshot),
                });
                let in_scope = |seen: &mut Observed| {
                    source.namespace.is_empty() || seen.version.object.key.namespace == source.namespace
                };
                for chunk in &objects.extract_if(.., in_scope).chunks(CHUNK) {
                    changes.push(Change::Listed { source: source.clone(), seen: chunk.collect() });
                }
                changes.push(Change::ListFinished { source, checkpoint: None });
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
