//! The store as of one commit, for as long as a question takes.
//!
//! A snapshot holds no lock. History is immutable, and sled is read in steps of bounded size, each
//! of which takes the lock anew and is corrected by the snapshot's [`Undo`].

use std::sync::Arc;

use itertools::Itertools;
use parking_lot::Mutex;

use super::engine::batch::Tree;
use super::engine::db::{Db, MAX_CACHED_TARGETS};
use super::engine::state::{self, Current, Position};
use super::format::head::Head;
use super::format::{Record, codec, keys, records};
use super::history::{EventLog, Past};
use super::live::Committed;
use super::pins::{Pins, Undo};
use super::revisions::Revisions;
use super::shared::Store;
use crate::budget;
use crate::model::{
    Checkpoint, Claim, Class, Identity, IndexKey, Key, Kind, Logged, Moment, Need, Object, Seq, SourceId, Sources,
    Time, Version,
};
use crate::rules::{
    Entries, EventFilter, History, Horizon, Objects, Range, Read, ReadError, Recommending, Span, View, loads,
};

/// Many scans want only their first entry, so their steps start small.
const FIRST_STEP: usize = 4;
const LARGEST_STEP: usize = 128;

type Entry = (Vec<u8>, Vec<u8>);

pub struct Snapshot<'a> {
    store: &'a Store,
    committed: Arc<Committed>,
    pins: Arc<Pins>,
    undo: Arc<Mutex<Undo>>,
}

impl Store {
    pub fn snapshot(&self) -> Read<Snapshot<'_>> {
        let live = self.read()?;
        Ok(Snapshot { store: self, committed: live.committed(), pins: Arc::clone(&live.pins), undo: live.pins.add() })
    }
}

impl Snapshot<'_> {
    /// `keep` runs without the lock.
    fn step<T, Kept>(
        &self,
        read: impl FnOnce(&Db, &Undo) -> Read<T>,
        keep: impl FnOnce(&T) -> Read<Kept>,
    ) -> Read<Kept> {
        let live = self.store.read()?;
        if !Arc::ptr_eq(&live.pins, &self.pins) {
            return Err(ReadError::Unavailable("it was reopened after a disk fault; try again".into()));
        }
        let read = move || {
            let undo = self.undo.lock();
            undo.require_whole().and_then(|()| read(&live.db, &undo))
        };
        budget::filling_caches(read, keep)
    }

    fn value<T>(&self, tree: Tree, key: &[u8], decode: impl FnOnce(&[u8]) -> Read<T>) -> Read<Option<T>> {
        self.step(|db, undo| undo.get(db, tree, key), |value| value.as_deref().map(decode).transpose())
    }

    pub(super) fn entries(&self, tree: Tree, prefix: Vec<u8>, start: Vec<u8>) -> impl Iterator<Item = Read<Entry>> {
        let (mut next, mut count) = (Some(start), FIRST_STEP);
        let steps = std::iter::from_fn(move || {
            let (start, size) = (next.take()?, count);
            Some(self.step(
                |db, undo| undo.scan(db, (tree, &prefix), &start, size),
                |(entries, more)| {
                    (next, count) = (more.clone(), LARGEST_STEP.min(4 * count));
                    Ok(Vec::from_iter(entries.iter().map(|(key, value)| (key.to_vec(), value.to_vec()))))
                },
            ))
        });
        steps.flatten_ok()
    }

    pub fn head(&self) -> &Head {
        &self.committed.head
    }

    pub fn log(&self) -> &EventLog {
        &self.committed.history
    }

    pub fn revisions(&self) -> &Revisions {
        &self.committed.revisions
    }

    /// The same state, with no history from before a horizon.
    pub fn hiding(&self, before: Horizon) -> Self {
        let mut committed = Committed::clone(&self.committed);
        committed.history.hidden = Some(before);
        let (pins, undo) = (Arc::clone(&self.pins), Arc::clone(&self.undo));
        Self { store: self.store, committed: Arc::new(committed), pins, undo }
    }

    /// A moment in the middle of a [load](loads) gets the state at its end.
    pub fn at(&self, moment: Moment) -> Read<Past<'_>> {
        let past = Past::at(self.log(), self.head(), moment)?;
        match loads::around(self, self.sources(), past.seq)? {
            Some(load) => past.with_state_at(load.until),
            None => Ok(past),
        }
    }

    /// The size of all keys and values in sled, and of the segments.
    pub fn logical_bytes(&self) -> u64 {
        self.head().sled_bytes + self.log().catalogue.segment_bytes()
    }

    fn position(&self, source: &SourceId) -> Read<Option<Position>> {
        self.value(Tree::Checkpoints, &keys::object(&source.gap_key()), Position::decode)
    }

    /// Where a source's watch can resume.
    pub fn checkpoint(&self, source: &SourceId) -> Read<Option<Checkpoint>> {
        Ok(self.position(source)?.filter(|position| !position.is_void).map(|position| position.checkpoint))
    }

    /// Whether a source was followed, and so has something to lose, even if it cannot resume.
    pub fn was_followed(&self, source: &SourceId) -> Read<bool> {
        Ok(self.position(source)?.is_some() || self.scan(Range::of_source(source)).next().transpose()?.is_some())
    }

    /// The claims that were pending when the last run ended. They are only of use for moments, so one
    /// that cannot be read is passed over.
    pub fn claims(&self) -> Read<Vec<Claim>> {
        let stored = self.entries(Tree::Claims, Vec::new(), Vec::new());
        stored.filter_map_ok(|(_, claim)| codec::decode(&claim).ok().map(records::Claim::model)).collect()
    }

    /// The kinds that stored objects depend on: one seek per kind, however many objects.
    pub fn needed_kinds(&self, need: Need) -> Read<Vec<Kind>> {
        let (prefix, mut start, mut kinds) = (keys::needs(need).to_vec(), Vec::new(), Vec::new());
        while let Some((key, _)) = self.entries(Tree::Index, prefix.clone(), start).next().transpose()? {
            let kind = keys::rest(&key, &prefix).kind()?;
            start = keys::beyond(&[&prefix[..], &keys::kind(&kind)].concat());
            kinds.push(kind);
        }
        Ok(kinds)
    }

    /// From the cache, if that has the target's whole list as it was.
    fn with_target(&self, index_key: &[u8]) -> Read<Option<Vec<Key>>> {
        let read = |db: &Db, undo: &Undo| {
            (!undo.has_under(Tree::Index, index_key)).then(|| db.with_target(index_key)).transpose()
        };
        self.step(read, |objects| {
            let Some(mut rest) = objects.as_deref().map(keys::Parts) else { return Ok(None) };
            let keys: Vec<Key> = std::iter::from_fn(|| (!rest.0.is_empty()).then(|| rest.object())).try_collect()?;
            Ok(Some(keys).filter(|keys| keys.len() < MAX_CACHED_TARGETS))
        })
    }
}

impl View for Snapshot<'_> {
    fn sources(&self) -> &Sources {
        &self.committed.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Object>> {
        self.value(Tree::State, &keys::object(key), |stored| Current::decode_object(key.clone(), stored))
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        let current = state::read(vpa, |key| self.value(Tree::State, key, |stored| Ok(stored.to_vec())))?;
        Ok(current.map(|current| Recommending { version: current.version, approximate: false }))
    }

    fn lookup(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Key>> {
        let filed_under = keys::index_key(index_key).0;
        if let IndexKey::Target { .. } = index_key
            && let Some(mut keys) = self.with_target(&filed_under)?
        {
            keys.retain(|key| kind.is_none_or(|kind| key.kind == *kind));
            return Ok(keys);
        }
        let prefix = [&filed_under[..], &kind.map(keys::kind).unwrap_or_default()].concat();
        self.entries(Tree::Index, prefix, Vec::new())
            .map(|entry| keys::rest(&entry?.0, &filed_under).object())
            .collect()
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let (prefix, start) = keys::range(range);
        Box::new(self.entries(Tree::State, prefix, start).map(|entry| {
            let (key, stored) = entry?;
            Current::decode_object(keys::Parts(&key).object()?, &stored)
        }))
    }
}

impl History for Snapshot<'_> {
    fn events(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>> {
        self.log().events(self.sources(), filter, after)
    }

    fn gaps(&self, filter: &EventFilter, after: Seq) -> Read<Entries<'_>> {
        self.log().gaps(self.sources(), filter, after)
    }

    fn visit_identities(
        &self,
        about: (Class, Option<&str>, Seq),
        limit: usize,
        visit: &mut dyn FnMut(Identity),
    ) -> Read<usize> {
        self.log().visit_identities(about, limit, visit)
    }

    fn entries_of(&self, key: &Key, classes: &[Class], after: Seq) -> Entries<'_> {
        self.log().entries_of(self.sources(), key, classes, after)
    }

    fn entries_during(&self, key: &Key, classes: &[Class], span: Span) -> Entries<'_> {
        self.log().entries_during(key, classes, span)
    }

    fn filed_during(&self, index_key: &IndexKey, span: Span) -> Read<Vec<Key>> {
        self.log().filed_during(index_key, span)
    }

    fn breaks(&self) -> Vec<Seq> {
        self.log().breaks()
    }

    fn next_entry(&self, key: &Key, seq: Seq) -> Read<Option<Logged>> {
        self.log().next_entry(key, seq)
    }

    fn version_before(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        self.log().version_at(key, seq.saturating_sub(1))
    }

    fn object_before(&self, key: &Key, seq: Seq) -> Read<Option<(Seq, Object)>> {
        Ok(self.log().current_at(key, seq.saturating_sub(1))?.map(|current| (current.seq, current.version.object)))
    }

    fn seq_at(&self, time: Time) -> Read<Seq> {
        self.log().seq_at(time)
    }

    fn time_at(&self, seq: Seq) -> Read<Time> {
        self.log().time_at(seq)
    }

    fn logged_kinds(&self) -> Read<Vec<Kind>> {
        self.log().logged_kinds()
    }

    fn horizon(&self, class: Class, kinds: Option<&[Kind]>, namespace: Option<&str>) -> Horizon {
        namespace.map_or_else(|| self.log().horizon(class), |_| self.log().horizon_for(class, kinds, namespace))
    }

    fn cuts(&self, class: Class, kinds: Option<&[Kind]>, namespace: Option<&str>) -> Vec<Horizon> {
        self.log().cuts_of(class, kinds, namespace).collect()
    }

    fn caught_up_after(&self, time: Time) -> Seq {
        let mut watched = self.log().catalogue.watched.iter().chain(&self.head().watching);
        match watched.find(|span| time <= span.until.time) {
            Some(span) if span.from.time <= time => 0,
            Some(span) => span.from.seq,
            None => self.head().seq,
        }
    }

    fn unthinned(&self, horizon: Horizon) -> Horizon {
        self.log().unthinned(horizon)
    }

    fn losses(&self, class: Class) -> Vec<(Time, Horizon)> {
        self.log().losses(class).collect()
    }
}
