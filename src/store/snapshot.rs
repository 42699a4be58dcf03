//! The store as of one commit, for as long as a question takes. It is a pointer, and holds up nobody.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use itertools::Itertools;

use super::committed::Committed;
use super::engine::batch::Tree;
use super::engine::db::Db;
use super::engine::index;
use super::format::head::Head;
use super::format::{Record, codec, records};
use super::history::{EventLog, Past};
use super::revisions::Revisions;
use super::shared::Store;
use crate::budget;
use crate::model::{
    Claim, Class, Entries, EventFilter, History, Horizon, Identity, IndexKey, Key, Kind, Logged, Moment, Need, Object,
    Objects, Position, Range, Read, Recommending, Seq, SourceId, Sources, Span, Time, Version, View, loads,
};

pub struct Snapshot<'a> {
    store: &'a Store,
    pub(super) committed: Arc<Committed>,
    /// How many reads the snapshot has made before the present was decoded.
    stored_reads: AtomicUsize,
}

/// A snapshot's state, which can outlive the question.
pub struct Commit(Arc<Committed>);

impl Store {
    pub fn snapshot(&self) -> Read<Snapshot<'_>> {
        Ok(Snapshot { store: self, committed: self.read()?, stored_reads: AtomicUsize::new(0) })
    }
}

impl Snapshot<'_> {
    pub fn head(&self) -> &Head {
        &self.committed.head
    }

    pub fn log(&self) -> &EventLog {
        &self.committed.history
    }

    pub fn revisions(&self) -> &Revisions {
        &self.committed.revisions
    }

    pub fn commit(&self) -> Commit {
        Commit(Arc::clone(&self.committed))
    }

    pub fn return_to(&mut self, Commit(committed): Commit) {
        self.committed = committed;
    }

    /// The same state, with no history from before a horizon.
    pub fn hiding(&self, before: Horizon) -> Self {
        let mut committed = Committed::clone(&self.committed);
        committed.history.hidden = Some(before);
        Self { store: self.store, committed: Arc::new(committed), stored_reads: AtomicUsize::new(0) }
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

    /// Where a source's watch can resume.
    pub fn position(&self, source: &SourceId) -> Option<Position> {
        let stored = self.committed.positions.get(source)?;
        (!stored.is_void).then(|| stored.position.clone())
    }

    /// Whether a source was followed, and so has something to lose, even if it cannot resume.
    pub fn was_followed(&self, source: &SourceId) -> Read<bool> {
        Ok(self.committed.positions.get(source).is_some_and(|stored| !stored.trail.is_retired)
            || self.scan(Range::of_source(source)).next().transpose()?.is_some())
    }

    /// The claims that were pending when the last run ended. They are only of use for moments, so one
    /// that cannot be read is passed over.
    pub fn claims(&self) -> Read<Vec<Claim>> {
        let db = self.store.db()?;
        let stored = db.scan(Tree::Claims, &[], &[]);
        stored.filter_map_ok(|(_, claim)| codec::decode(&claim).ok().map(records::Claim::model)).collect()
    }

    /// The kinds that stored objects depend on, in order.
    pub fn needed_kinds(&self, need: Need) -> Read<Vec<Kind>> {
        if let Some(kinds) = self.while_decoding(|db| index::needed_kinds(db, need))? {
            return Ok(kinds);
        }
        let decoded = self.committed.present.decoded()?;
        let kinds =
            std::iter::successors(decoded.next_needed(need, None), |last| decoded.next_needed(need, Some(last)));
        Ok(kinds.cloned().collect())
    }

    /// Reads sled's indexes, if the present is not decoded yet. Until it is, nothing changes those.
    fn while_decoding<T>(&self, read: impl FnOnce(&Db) -> Read<T>) -> Read<Option<T>> {
        if self.committed.present.if_decoded().is_ok() {
            return Ok(None);
        }
        let db = self.store.db()?;
        let is_as_pinned = self.store.read()?.head.seq == self.head().seq;
        is_as_pinned.then(|| budget::uncounted(|| read(&db))).transpose()
    }

    fn note_read(&self) -> Read<()> {
        self.store.count_read();
        let present = &self.committed.present;
        if let Err(stored) = present.if_decoded()
            && self.stored_reads.fetch_add(1, Ordering::Relaxed) >= stored.reads_worth_decoding()
        {
            stored.decoded()?;
        }
        Ok(budget::check()?)
    }

    /// Searches a namespace's stored objects, in place of an index that only the decoded present has. `None` if the
    /// present is decoded before the search ends.
    fn search_stored(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Option<Vec<Arc<Object>>>> {
        let (present, mut found) = (&self.committed.present, Vec::new());
        let Err(stored) = present.if_decoded() else { return Ok(None) };
        let kinds = stored.kinds().filter(|other| kind.is_none_or(|kind| kind == *other));
        for object in kinds.flat_map(|kind| self.scan(Range::of(kind, index_key.namespace()))) {
            if present.if_decoded().is_ok() {
                return Ok(None);
            }
            found.extend(Some(object?).filter(|object| object.index_keys().contains(index_key)));
        }
        Ok(Some(found))
    }
}

impl View for Snapshot<'_> {
    fn sources(&self) -> &Sources {
        &self.committed.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        self.note_read()?;
        Ok(self.committed.present.get(key)?.map(|current| current.object))
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        self.note_read()?;
        Ok(self
            .committed
            .present
            .get(vpa)?
            .map(|current| Recommending { version: current.version(), approximate: false }))
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        self.note_read()?;
        if index::is_stored(index_key)
            && let Some(keys) = self.while_decoding(|db| index::filed(db, index_key, kind))?
        {
            return keys.iter().filter_map(|key| self.get(key).transpose()).collect();
        }
        if let Some(found) = self.search_stored(index_key, kind)? {
            return Ok(found);
        }
        let filed = self.committed.present.decoded()?.filed(index_key, kind);
        Ok(filed.inspect(|_| self.store.count_read()).cloned().collect())
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        Box::new(
            self.committed.present.scan(range).map(|current| self.note_read().and(current).map(|found| found.object)),
        )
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

    fn logged_objects(&self, range: Range<'_>) -> Box<dyn Iterator<Item = Read<Key>> + '_> {
        self.log().logged_objects(range)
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

    fn object_before(&self, key: &Key, seq: Seq) -> Read<Option<(Seq, Arc<Object>)>> {
        Ok(self.log().current_at(key, seq.saturating_sub(1))?.map(|current| (current.seq, current.object)))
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
