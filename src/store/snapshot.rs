//! The store between two commits, and the present as the rules see it.

use std::collections::HashMap;
use std::path::Path;

use itertools::Itertools;

use super::engine::db::{Db, Sled, Tree};
use super::engine::log;
use super::engine::state::{self, Current, Position};
use super::error::StoreError;
use super::format::head::Head;
use super::format::keys;
use super::history::{EventFilter, History, Logged, Moment, Past};
use crate::model::{Checkpoint, Class, Key, Kind, Need, Object, Seq, SourceId, Sources, Term};
use crate::rules::{Objects, Range, Read, Recommending, View};

pub struct Snapshot {
    pub(super) db: Db,
    pub(super) head: Head,
    pub(super) history: History,
    sources: Sources,
    /// The last change that the rules could notice, by namespace, since the store was opened.
    pub(super) touched: HashMap<String, Seq>,
}

impl Snapshot {
    /// Reads the head and the log, but nothing of what is derived from them.
    pub(super) fn open(sled: Sled, segments: &Path) -> Result<Self, StoreError> {
        let db = Db::new(sled)?;
        let (revision, head) = db.head()?;
        let head = head.ok_or(StoreError::NewerRecords(revision))?;
        let mut history = History { began: head.began, ..History::default() };
        history.adopt(segments, log::catalogue(&db)?);
        for class in Class::ALL {
            let sealed = history.catalogue.classes[class].sealed().seq;
            log::load(&db, class, sealed, |row| history.logs[class].recent.push(row))?;
        }
        Ok(Self { db, head, history, sources: Sources::default(), touched: HashMap::new() })
    }

    /// Everything but sled, which is closed.
    pub(super) fn with_db(self, reopen: impl FnOnce() -> Result<Db, StoreError>) -> Result<Self, StoreError> {
        let Self { mut db, head, history, sources, touched } = self;
        let hot = db.hot.take();
        drop(db);
        let mut db = reopen()?;
        db.hot = hot;
        Ok(Self { db, head, history, sources, touched })
    }

    pub(super) fn load_sources(&mut self) -> Read<()> {
        let mut sources = Sources::default();
        for record in self.scan(Range::of(&Kind::SOURCE, None)) {
            sources.note(&record?);
        }
        self.sources = sources;
        Ok(())
    }

    pub fn head(&self) -> &Head {
        &self.head
    }

    pub fn history(&self) -> &History {
        &self.history
    }

    pub fn at(&self, moment: Moment) -> Read<Past<'_>> {
        Past::at(&self.history, &self.head, moment)
    }

    /// The retained entries beyond `after`, oldest first.
    pub fn events(&self, filter: &EventFilter, after: Seq) -> Read<impl Iterator<Item = Read<Logged>> + use<'_>> {
        self.history.events(&self.sources, filter, after)
    }

    /// One object's entries of these classes and its kind's gaps, oldest first. Unlike
    /// [`Self::events`], it has thinned entries, and the last change from before the horizon.
    pub fn entries_of(&self, key: &Key, classes: &[Class], after: Seq) -> impl Iterator<Item = Read<Logged>> + use<'_> {
        self.history.entries_of(&self.sources, key, classes, after)
    }

    /// The size of all keys and values in sled, and of the segments.
    pub fn logical_bytes(&self) -> u64 {
        self.head.sled_bytes + self.history.catalogue.segment_bytes()
    }

    fn position(&self, source: &SourceId) -> Read<Option<Position>> {
        self.db.get(Tree::Checkpoints, &keys::object(&source.gap_key()))?.map(|it| Position::decode(&it)).transpose()
    }

    /// Where a source's watch can resume.
    pub fn checkpoint(&self, source: &SourceId) -> Read<Option<Checkpoint>> {
        Ok(self.position(source)?.filter(|position| !position.is_void).map(|position| position.checkpoint))
    }

    /// Whether a source was followed, and so has something to lose, even if it cannot resume.
    pub fn was_followed(&self, source: &SourceId) -> Read<bool> {
        let (prefix, start) = keys::range(source.range());
        Ok(self.position(source)?.is_some() || self.db.scan(Tree::State, &prefix, &start).next().transpose()?.is_some())
    }

    /// Whether objects of a kind are read here, as opposed to known only by name.
    pub fn holds_kind(&self, kind: &Kind, namespace: &str) -> bool {
        self.sources.shows(kind, namespace)
    }

    /// Every kind that the log may hold.
    pub fn kinds(&self) -> Vec<Kind> {
        let own = [Kind::SOURCE, Kind::FINDING, Kind::SETTINGS, Kind::STORE];
        self.sources.kinds().cloned().chain(own).collect()
    }

    /// The kinds that stored objects depend on: one seek per kind, however many objects.
    pub fn needed_kinds(&self, need: Need) -> Read<Vec<Kind>> {
        let prefix = keys::needs(need);
        let kinds = self.db.distinct(Tree::Index, &prefix, |rest| keys::Parts(rest).kind_bytes())?;
        kinds.iter().map(|bytes| keys::Parts(bytes).kind()).collect()
    }

    /// The namespaces whose revision is beyond `seq`, or `None` if all have moved.
    pub fn revised_since(&self, seq: Seq) -> Option<Vec<String>> {
        let revised = self.touched.iter().filter(|(_, touched)| **touched > seq);
        revised.map(|(scope, _)| (!scope.is_empty()).then(|| scope.clone())).collect()
    }

    /// Point reads and scans since sled was opened.
    #[cfg(feature = "rig")]
    pub fn reads(&self) -> u64 {
        self.db.reads.load(std::sync::atomic::Ordering::Relaxed)
    }

    /// Moves whenever a rule's answer about this namespace might. Cluster-wide changes count.
    pub fn revision(&self, namespace: &str) -> Seq {
        let touched = |scope: &str| self.touched.get(scope).copied().unwrap_or(0);
        touched(namespace).max(touched(""))
    }
}

impl SourceId {
    pub(super) fn range(&self) -> Range<'_> {
        Range::of(&self.kind, Some(self.namespace.as_str()).filter(|namespace| !namespace.is_empty()))
    }
}

impl View for Snapshot {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Object>> {
        let stored = self.db.get(Tree::State, &keys::object(key))?;
        stored.map(|stored| Current::decode_object(key.clone(), &stored)).transpose()
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        let current = state::read(vpa, |key| self.db.get(Tree::State, key))?;
        Ok(current.map(|current| Recommending { version: current.version, approximate: false }))
    }

    fn lookup(&self, term: &Term, kind: Option<&Kind>) -> Read<Vec<Key>> {
        let filed_under = keys::term(term).0;
        if let Term::Target { .. } = term {
            let objects = self.db.with_target(&filed_under)?;
            let mut rest = keys::Parts(&objects);
            let all = std::iter::from_fn(|| (!rest.0.is_empty()).then(|| rest.object()));
            return all.filter_ok(|key| kind.is_none_or(|kind| key.kind == *kind)).collect();
        }
        let prefix = [&filed_under[..], &kind.map(keys::kind).unwrap_or_default()].concat();
        self.db.scan(Tree::Index, &prefix, &[]).map(|entry| keys::rest(&entry?.0, &filed_under).object()).collect()
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let (prefix, start) = keys::range(range);
        Box::new(self.db.scan(Tree::State, &prefix, &start).map(|entry| {
            let (key, stored) = entry?;
            Current::decode_object(keys::Parts(&key).object()?, &stored)
        }))
    }
}
