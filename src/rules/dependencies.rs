//! Which results must be worked out again after a change, or because time has passed.
//!
//! A rule reads through a [`Tracked`] view, which notes an edge from each thing read to the result
//! that is being worked out. Results may read other results. Edges are never removed: a stale one
//! only causes needless work, and so does a collision of ids.

use std::cell::{Cell, RefCell};
use std::collections::HashSet;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use imbl::OrdSet;

use super::{Objects, Range, Read, Recommending, View};
use crate::model::{IndexKey, Key, Kind, Object, Sources, Time};

/// Stands for an object's key, an index key, a kind, or a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Id(u32);

impl Id {
    pub fn of(thing: &impl Hash) -> Self {
        Self(foldhash::quality::FixedState::default().hash_one(thing) as u32)
    }

    /// What a change to this object outdates at first hand. `now` is `None` if it is gone.
    pub fn changed_with(key: &Key, now: Option<&Object>) -> impl Iterator<Item = Self> + use<> {
        let filed = now.map(Object::index_keys).into_iter().flatten().map(|index_key| Self::of(&index_key));
        [Self::of(key), Self::of(&key.kind)].into_iter().chain(filed)
    }
}

/// Several values under each id. A clone costs nothing.
#[derive(Clone, Default)]
pub struct ById<T: Ord + Clone>(OrdSet<(Id, T)>);

/// `T`'s default must be its least value.
impl<T: Ord + Clone + Default> ById<T> {
    pub fn insert(&mut self, id: Id, value: T) {
        // Inserting what is there would still copy the nodes that are shared with a clone.
        let pair = (id, value);
        if !self.0.contains(&pair) {
            self.0.insert(pair);
        }
    }

    pub fn get(&self, id: Id) -> impl Iterator<Item = &T> {
        self.0.range((id, T::default())..).map_while(move |(found, value)| (*found == id).then_some(value))
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }
}

#[derive(Clone, Default)]
pub struct Dependencies {
    readers: ById<Id>,
    due: OrdSet<(Time, Id)>,
}

impl Dependencies {
    /// These, and all that has read them, directly or not.
    pub fn outdated_by(&self, changed: impl IntoIterator<Item = Id>) -> HashSet<Id> {
        let mut outdated = HashSet::from_iter(changed);
        let mut pending = Vec::from_iter(outdated.iter().copied());
        while let Some(id) = pending.pop() {
            pending.extend(self.readers.get(id).filter(|reader| outdated.insert(**reader)));
        }
        outdated
    }

    /// When the first result must be looked at again, even if nothing changes.
    pub fn next_due(&self) -> Option<Time> {
        self.due.get_min().map(|(time, _)| *time)
    }

    pub fn take_due(&mut self, now: Time) -> Vec<Id> {
        std::iter::from_fn(|| self.next_due().filter(|due| *due <= now).and_then(|_| Some(self.due.remove_min()?.1)))
            .collect()
    }

    pub fn len(&self) -> usize {
        self.readers.len()
    }
}

pub struct Tracked<'a> {
    pub base: &'a dyn View,
    pub dependencies: RefCell<Dependencies>,
    namespace: &'a str,
    now: Time,
    reader: Cell<Id>,
}

impl<'a> Tracked<'a> {
    pub fn new(base: &'a dyn View, namespace: &'a str, now: Time, dependencies: Dependencies) -> Self {
        Self { base, dependencies: RefCell::new(dependencies), namespace, now, reader: Cell::default() }
    }

    /// Notes what `work` reads as what `result` depends on.
    pub fn reading_for<T>(&self, result: Id, work: impl FnOnce() -> T) -> T {
        let outer = self.reader.replace(result);
        let outcome = work();
        self.reader.set(outer);
        outcome
    }

    pub fn note_read(&self, id: Id) {
        self.note_edge(id, self.reader.get());
    }

    pub fn note_edge(&self, read: Id, reader: Id) {
        if read != reader {
            self.dependencies.borrow_mut().readers.insert(read, reader);
        }
    }

    /// How a rule reads the clock. If the time is yet to come, the result falls due then.
    pub fn has_passed(&self, time: Time) -> bool {
        if self.now < time {
            self.dependencies.borrow_mut().due.insert((time, self.reader.get()));
        }
        time <= self.now
    }
}

impl View for Tracked<'_> {
    fn sources(&self) -> &Sources {
        self.base.sources()
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        self.note_read(Id::of(key));
        self.base.get(key)
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        self.note_read(Id::of(vpa));
        self.base.with_recommendation(vpa)
    }

    /// An object that joins shows by its index keys, and one that leaves by its own key.
    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let objects = self.base.filed(index_key, kind)?;
        self.note_read(Id::of(index_key));
        let keys = objects.iter().map(|object| &object.key);
        keys.filter(|key| key.namespace == self.namespace).for_each(|key| self.note_read(Id::of(key)));
        Ok(objects)
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        self.note_read(Id::of(range.kind));
        self.base.scan(range)
    }

    fn is_removed(&self, key: &Key) -> bool {
        self.note_read(Id::of(key));
        self.base.is_removed(key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::memory::Memory;

    const RESULT: Id = Id(1);

    fn after(read: impl FnOnce(&Tracked<'_>)) -> Dependencies {
        let cluster = Memory::of(&[]);
        let view = Tracked::new(&cluster, "shop", Time(1_000), Dependencies::default());
        view.reading_for(RESULT, || read(&view));
        view.dependencies.into_inner()
    }

    #[test]
    fn an_object_outdates_those_who_found_it_missing() {
        let [web, api] = ["web", "api"].map(|name| Kind::DEPLOYMENT.key("shop", name));
        let dependencies = after(|view| drop(view.get(&web)));
        let outdates = |key| dependencies.outdated_by(Id::changed_with(key, None)).contains(&RESULT);
        assert_eq!([outdates(&web), outdates(&api)], [true, false]);
    }

    #[test]
    fn a_result_falls_due_at_the_time_that_it_waits_for() {
        let mut dependencies = after(|view| assert!(view.has_passed(Time(1_000)) && !view.has_passed(Time(5_000))));
        assert_eq!(dependencies.next_due(), Some(Time(5_000)));
        assert_eq!([Time(4_999), Time(5_000), Time(5_001)].map(|now| dependencies.take_due(now).len()), [0, 1, 0]);
    }
}
