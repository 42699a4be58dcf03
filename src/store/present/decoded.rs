//! The live objects in memory, with their indexes.
//!
//! The sets are persistent: a change copies only the path to what it touches, so a clone is a snapshot.

use std::cmp::Ordering;
use std::sync::Arc;

use equivalent::{Comparable, Equivalent};
use imbl::OrdSet;
use itertools::Itertools;

use super::Current;
use crate::model::{Class, IndexKey, Key, Kind, Need, Object, Range, Recommended, Seq, Share, Text, Version};
use crate::store::format::keys;

#[derive(Clone, Default)]
pub struct Decoded {
    /// The kinds, in the order of their keys. There are few, and testing each for equality is quicker than a search.
    kinds: Vec<OfKind>,
}

#[derive(Clone)]
pub struct OfKind {
    kind: Kind,
    objects: OrdSet<ByName<Current>>,
    index: OrdSet<Filed>,
}

/// An entry of an index. None is stored without an object: `None` only sorts ahead of them all, where a search begins.
type Filed = (IndexKey, Option<ByName<Arc<Object>>>);

/// The index keys that a change has taken an object from, and those that it has put it under.
#[derive(Default)]
pub struct Refiled {
    pub removed: Vec<IndexKey>,
    pub added: Vec<IndexKey>,
    /// The version that the change has replaced or deleted.
    pub replaced: Option<Arc<Object>>,
}

impl FromIterator<OfKind> for Decoded {
    fn from_iter<I: IntoIterator<Item = OfKind>>(kinds: I) -> Self {
        Self { kinds: kinds.into_iter().sorted_by_cached_key(|of_kind| keys::kind(&of_kind.kind)).collect() }
    }
}

impl Decoded {
    fn of_kind(&self, kind: &Kind) -> Option<&OfKind> {
        self.kinds.iter().find(|of_kind| of_kind.kind == *kind)
    }

    fn edit<T>(&mut self, kind: &Kind, edit: impl FnOnce(&mut OfKind) -> T) -> T {
        match self.kinds.iter_mut().find(|of_kind| of_kind.kind == *kind) {
            Some(of_kind) => edit(of_kind),
            None => {
                let place = self.kinds.partition_point(|other| keys::kind(&other.kind) < keys::kind(kind));
                edit(self.kinds.insert_mut(place, OfKind::new(kind.clone())))
            }
        }
    }

    pub fn count(&self, kind: &Kind) -> usize {
        self.of_kind(kind).map_or(0, |of_kind| of_kind.objects.len())
    }

    pub fn get(&self, key: &Key) -> Option<&Current> {
        self.of_kind(&key.kind)?.objects.get(&Name::of(key)).map(|found| &found.0)
    }

    pub fn scan<'a>(&'a self, range: Range<'_>) -> impl Iterator<Item = &'a Current> + use<'a> {
        // A zero byte is the least that can make a text greater.
        let beyond = |text: &str| Text::from(text) + "\0";
        let after = range.after.map(|(namespace, name)| match name {
            Some(name) => (namespace.into(), beyond(name)),
            None => (beyond(namespace), Text::new()),
        });
        let only = range.namespace.map(Text::from);
        let (namespace, name) = after.max(only.clone().map(|only| (only, Text::new()))).unwrap_or_default();
        let objects = self.of_kind(range.kind).map(|of_kind| of_kind.objects.range(Name(&namespace, &name)..));
        let objects = objects.into_iter().flatten().map(|found| &found.0);
        objects.take_while(move |current| only.as_ref().is_none_or(|only| current.object.key.namespace == *only))
    }

    /// The objects under an index key, of one kind or of any, in the order in which the store has their keys.
    pub fn filed<'a>(&'a self, wanted: &'a IndexKey, kind: Option<&'a Kind>) -> impl Iterator<Item = &'a Arc<Object>> {
        let start: Filed = (wanted.clone(), None);
        let kinds = self.kinds.iter().filter(move |of_kind| kind.is_none_or(|kind| of_kind.kind == *kind));
        kinds.flat_map(move |of_kind| {
            let entries = of_kind.index.range::<_, Filed>(&start..);
            entries.map_while(move |(index_key, object)| Some(&object.as_ref().filter(|_| index_key == wanted)?.0))
        })
    }

    /// The least kind beyond `after` that some object depends on.
    pub fn next_needed(&self, wanted: Need, after: Option<&Kind>) -> Option<&Kind> {
        let start = after.map(|kind| Kind::new(&kind.group, &format!("{}\0", kind.name))).unwrap_or_default();
        let start: Filed = (IndexKey::Needs(wanted, start), None);
        let next = self.kinds.iter().filter_map(|of_kind| match of_kind.index.get_next(&start)? {
            (IndexKey::Needs(need, kind), _) if *need == wanted => Some(kind),
            _ => None,
        });
        next.min()
    }

    pub fn put(&mut self, seq: Seq, home: Class, version: Version) -> Refiled {
        let kind = version.object.key.kind.clone();
        self.edit(&kind, |of_kind| of_kind.insert(Current::new(seq, home, version)))
    }

    pub fn remove(&mut self, key: &Key) -> Refiled {
        self.edit(&key.kind, |of_kind| {
            let old = of_kind.objects.remove(&Name::of(key));
            of_kind.refile(old.map(|old| old.0.object), None)
        })
    }

    pub fn recommend(&mut self, vpa: &Key, update: Recommended) {
        if let Some(current) = self.get(vpa) {
            let current = Current { recommended: Some(Arc::new(update)), ..current.clone() };
            self.edit(&vpa.kind, |vpas| vpas.objects.insert(ByName(current)));
        }
    }
}

impl OfKind {
    pub fn new(kind: Kind) -> Self {
        Self { kind, objects: OrdSet::new(), index: OrdSet::new() }
    }

    pub fn insert(&mut self, mut current: Current) -> Refiled {
        // The neighbour is the object's last version or else, since objects sort by name, usually a sibling.
        let neighbour = self.objects.get_prev(&Name::of(&current.object.key));
        if let Some((own, neighbour)) = Arc::get_mut(&mut current.object).zip(neighbour) {
            own.share(&neighbour.0.object);
        }
        let new = Arc::clone(&current.object);
        let old = self.objects.insert(ByName(current));
        self.refile(old.map(|old| old.0.object), Some(new))
    }

    fn refile(&mut self, old: Option<Arc<Object>>, new: Option<Arc<Object>>) -> Refiled {
        let [before, after] = [&old, &new].map(|object| object.as_deref().map(Object::index_keys).unwrap_or_default());
        let removed = Vec::from_iter(before.difference(&after).cloned());
        let added = Vec::from_iter(after.difference(&before).cloned());
        for index_key in &removed {
            self.index.remove(&(index_key.clone(), old.clone().map(ByName)));
        }
        self.index.extend(after.into_iter().map(|index_key| (index_key, new.clone().map(ByName))));
        Refiled { removed, added, replaced: old }
    }
}

/// A namespace and a name, by which the objects of one kind are ordered.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Name<'a>(&'a str, &'a str);

impl<'a> Name<'a> {
    fn of(key: &'a Key) -> Self {
        Self(&key.namespace, &key.name)
    }
}

/// Orders what holds an object by that object's [`Name`].
#[derive(Clone)]
struct ByName<T>(T);

impl AsRef<Object> for Current {
    fn as_ref(&self) -> &Object {
        &self.object
    }
}

impl<T: AsRef<Object>> ByName<T> {
    fn name(&self) -> Name<'_> {
        Name::of(&self.0.as_ref().key)
    }
}

impl<T: AsRef<Object>> Ord for ByName<T> {
    fn cmp(&self, other: &Self) -> Ordering {
        self.name().cmp(&other.name())
    }
}

impl<T: AsRef<Object>> PartialOrd for ByName<T> {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl<T: AsRef<Object>> PartialEq for ByName<T> {
    fn eq(&self, other: &Self) -> bool {
        self.name() == other.name()
    }
}

impl<T: AsRef<Object>> Eq for ByName<T> {}

impl Comparable<ByName<Current>> for Name<'_> {
    fn compare(&self, other: &ByName<Current>) -> Ordering {
        self.cmp(&other.name())
    }
}

impl Equivalent<ByName<Current>> for Name<'_> {
    fn equivalent(&self, other: &ByName<Current>) -> bool {
        *self == other.name()
    }
}
