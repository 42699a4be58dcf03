//! A view with proposed objects laid over it, as if they had been applied or deleted.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use crate::budget;
use crate::model::builtin::is_builtin_group;
use crate::model::{
    BY_NAME, Body, IndexKey, Key, Kind, Object, Objects, Range, Read, Recommending, Selection, SourceId, SourceState,
    Sources, Version, View,
};
use crate::rules::upstream::{absence, recommender, resolve};

pub struct Overlay<'a> {
    base: &'a dyn View,
    proposed: BTreeMap<Key, Arc<Object>>,
    deleted: BTreeSet<Key>,
    /// The installers that the proposal adds, and does not only edit or leave.
    new_installers: Vec<Key>,
    /// Targets that the proposal names by mistake.
    mistaken: BTreeSet<Key>,
    index: HashMap<IndexKey, Vec<Key>>,
    sources: Sources,
}

impl<'a> Overlay<'a> {
    pub fn new(base: &'a dyn View, objects: impl IntoIterator<Item = Object>) -> Read<Self> {
        let sources = base.sources().clone();
        let mut overlay = Self {
            base,
            proposed: BTreeMap::new(),
            deleted: BTreeSet::new(),
            new_installers: Vec::new(),
            mistaken: BTreeSet::new(),
            index: HashMap::new(),
            sources,
        };
        for mut object in objects {
            let existing = base.find(&object.key)?.found();
            inherit(&mut object, existing.map(Arc::unwrap_or_clone));
            // A kind that the proposal itself brings has no other objects.
            let new_kind = match &object.body {
                Body::Definition(crd) => {
                    let is_new = base.sources().shows(&Kind::CRD, "")
                        && resolve::definition(base, &crd.kind.group, &crd.kind.name)?.is_none();
                    Some(&crd.kind).filter(|kind| is_new && !is_builtin_group(&kind.group))
                }
                _ => Some(&object.key.kind)
                    .filter(|kind| base.sources().state(kind, &object.key.namespace) == SourceState::NotServed),
            };
            if let Some(kind) = new_kind {
                overlay.sources.set(&SourceId::everywhere(kind.clone()), SourceState::Listed);
            }
            for index_key in object.index_keys() {
                overlay.index.entry(index_key).or_default().push(object.key.clone());
            }
            overlay.proposed.insert(object.key.clone(), Arc::new(object));
        }
        Ok(overlay)
    }

    /// Deletes these too and, as the garbage collector would, all that is left without an owner.
    pub fn without(mut self, mut keys: Vec<Key>) -> Read<Self> {
        while let Some(key) = keys.pop() {
            budget::check()?;
            if self.proposed.contains_key(&key) || !self.deleted.insert(key.clone()) {
                continue;
            }
            let as_owner = IndexKey::owner(&key.namespace, &key.kind.name, &key.name);
            for owned in self.base.members(&as_owner, None)? {
                let mut owners = owned.meta.owners.iter().map(|it| it.link.key(&key.namespace));
                keys.extend(owners.all(|owner| self.deleted.contains(&owner)).then(|| owned.key.clone()));
            }
        }
        Ok(self)
    }

    /// New installers may take over from what is deleted.
    pub fn installing(self, new_installers: Vec<Key>) -> Self {
        Self { new_installers, ..self }
    }

    pub fn ruling_out(self, mistaken: Vec<Key>) -> Self {
        Self { mistaken: mistaken.into_iter().collect(), ..self }
    }

    /// What is applied or deleted.
    pub fn changed(&self) -> impl Iterator<Item = &Key> {
        self.proposed.keys().chain(&self.deleted)
    }

    fn hides(&self, key: &Key) -> bool {
        self.proposed.contains_key(key) || self.deleted.contains(key)
    }
}

/// Applying a manifest leaves alone what the server and the controllers have filled in.
fn inherit(proposed: &mut Object, existing: Option<Object>) {
    // The server dates a new object itself, whatever its manifest says.
    proposed.meta.created = existing.as_ref().and_then(|existing| existing.meta.created);
    let Some(existing) = existing else {
        proposed.meta.generation = 1;
        return;
    };
    if proposed.meta.owners.is_empty() {
        proposed.meta.owners = existing.meta.owners;
    }
    match (&mut proposed.body, existing.body) {
        (Body::Vpa(_), _) => proposed.meta.generation = existing.meta.generation.max(1).saturating_add(1),
        (Body::DisruptionBudget(new), Body::DisruptionBudget(old)) => {
            let is_same = (&new.min_available, &new.max_unavailable) == (&old.min_available, &old.max_unavailable);
            new.exhausted = old.exhausted.filter(|_| is_same);
        }
        (Body::Workload(new), Body::Workload(old)) => {
            // A scale read that failed for want of a replica count says nothing once there is one.
            let is_mended = old.replicas.is_none() && new.replicas.is_some();
            if new.selection == Selection::Unset && !is_mended {
                new.selection = old.selection;
            }
            (new.replicas, new.status, new.failure) = (new.replicas.or(old.replicas), old.status, old.failure);
        }
        (Body::Pool(new), Body::Pool(old)) => new.replicas = new.replicas.or(old.replicas),
        _ => {}
    }
}

impl View for Overlay<'_> {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        budget::check()?;
        if self.hides(key) { Ok(self.proposed.get(key).cloned()) } else { self.base.get(key) }
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        let existing = self.base.with_recommendation(vpa)?.filter(|_| !self.deleted.contains(vpa));
        let Some(object) = self.proposed.get(vpa).map(|proposed| Object::clone(proposed)) else { return Ok(existing) };
        // On another target, the recommender would start over.
        let existing = existing.map(|it| it.version).filter(|it| it.object.target() == object.target());
        let recommendation = existing.map(|old| recommender::under_new_policy(old, &object)).unwrap_or_default();
        Ok(Some(Recommending { version: Version { object, recommendation }, approximate: false }))
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let mut objects = self.base.filed(index_key, kind)?;
        objects.retain(|object| !self.hides(&object.key));
        let keys = self.index.get(index_key).into_iter().flatten().unique();
        let keys = keys.filter(|key| kind.is_none_or(|kind| key.kind == *kind));
        objects.extend(keys.filter_map(|key| self.proposed.get(key)).cloned());
        Ok(objects)
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let from_start = self.proposed.range(range.kind.key(range.namespace.unwrap_or(""), "")..);
        let whole = Range { after: None, ..range };
        let proposed = from_start.take_while(|(key, _)| whole.contains(key)).filter(|(key, _)| range.contains(key));
        let proposed =
            proposed.collect_vec().into_iter().map(|(_, object)| Ok(budget::check().map(|()| object.clone())?));
        let existing = self.base.scan(range).filter_ok(|object| !self.hides(&object.key));
        Box::new(
            existing.merge_by(proposed, |a, b| a.as_ref().ok().map(|it| &it.key) <= b.as_ref().ok().map(|it| &it.key)),
        )
    }

    /// A mistaken target is ruled out, and so is one that is deleted, alone or with its release, unless something
    /// new makes it.
    fn is_ruled_out(&self, key: &Key) -> bool {
        if self.mistaken.contains(key) {
            return true;
        }
        let is_for_it = |installer: &Key| absence::is_named_after(key, installer);
        if self.deleted.contains(key) {
            return !self.new_installers.iter().any(is_for_it);
        }
        let mut gone = self.deleted.range(Kind::INSTALLER.key("", "")..).take_while(|it| it.kind == Kind::INSTALLER);
        let is_made_by =
            |other: Read<Arc<Object>>| other.is_ok_and(|it| absence::is_release(&it.key) && is_for_it(&it.key));
        !self.new_installers.iter().any(|it| it.namespace != BY_NAME || is_for_it(it))
            && gone.any(|it| absence::is_release(it) && is_for_it(it))
            && !self.scan(Range::of(&Kind::INSTALLER, None)).any(is_made_by)
    }
}
