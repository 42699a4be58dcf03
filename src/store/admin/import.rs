//! Makes segments of an older format's entries, which may come in any order and any number.
//!
//! The entries are sorted on disk, and then sealed a batch at a time as the writer would have sealed them.
//!
//! Format 1 did not record when the service was stopped, so only its gaps and lists make a past moment unsynced.
//! Its history stays in the classes in which it was logged.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::convert::Infallible;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use grenad::{ChunkCreator, CompressionType, MergeFunction, Sorter};

use super::progress::Progress;
use crate::model::{Action, Body, Class, Entry, Key, Origin, Seq, SourceState, Time};
use crate::store::committed::Contents;
use crate::store::engine::blocks::StoredRow;
use crate::store::engine::log::Anchors;
use crate::store::error::{Doing, StoreError};
use crate::store::format::head::{Point, WatchedSpan};
use crate::store::format::row::{Role, Row};
use crate::store::format::{codec, keys};
use crate::store::retention::{Output, SEGMENT_AGE, Task};
use crate::store::segment;
use crate::store::write::retract;

const SORTED_IN_MEMORY: usize = 16 << 20;
/// The most that one segment's rows may weigh, since they are in memory together.
const BATCH_WEIGHT: u64 = 24 << 20;

pub struct Import {
    segments: PathBuf,
    sorter: Sorter<KeepFirst, FilesIn>,
    rows: u64,
    kinds: BTreeSet<Vec<u8>>,
}

struct KeepFirst;

impl MergeFunction for KeepFirst {
    type Error = Infallible;

    fn merge<'a>(&self, _: &[u8], values: &[Cow<'a, [u8]>]) -> Result<Cow<'a, [u8]>, Infallible> {
        Ok(values.first().cloned().unwrap_or_default())
    }
}

/// The system's temporary folder may be small, in memory, or read-only.
struct FilesIn(PathBuf);

impl ChunkCreator for FilesIn {
    type Chunk = File;
    type Error = std::io::Error;

    fn create(&self) -> std::io::Result<File> {
        tempfile::tempfile_in(&self.0)
    }
}

fn sorting<T>(outcome: grenad::Result<T>, folder: &Path) -> Result<T, StoreError> {
    outcome.map_err(std::io::Error::other).doing("sort the history in", folder)
}

impl Import {
    pub fn new(segments: &Path) -> Self {
        let mut sorter = Sorter::builder(KeepFirst).chunk_creator(FilesIn(segments.to_owned()));
        sorter.dump_threshold(SORTED_IN_MEMORY).allow_realloc(false).max_nb_chunks(64);
        sorter.chunk_compression_type(CompressionType::Snappy);
        Self { segments: segments.to_owned(), sorter: sorter.build(), rows: 0, kinds: BTreeSet::new() }
    }

    pub fn push(&mut self, class: Class, key: &Key, seq: Seq, entry: &Entry) -> Result<(), StoreError> {
        let role = Role::of(&entry.action, class == Class::primary(&key.kind));
        let row = Row::new(keys::object(key).into(), seq, role, entry)?;
        self.kinds.insert(keys::kind(&key.kind));
        for (class, row) in row.marker(class, key).into_iter().chain([(class, row)]) {
            let place = keys::Builder::new(&[class as u8]).seq(seq).0;
            sorting(self.sorter.insert(place, codec::encode(&StoredRow::of(&row))?), &self.segments)?;
            self.rows += 1;
        }
        Ok(())
    }

    /// Adds the history to contents that have only a head, horizons and positions.
    pub fn finish(self, mut contents: Contents, progress: Progress<'_>) -> Result<Contents, StoreError> {
        contents.history.catalogue.kinds = self.kinds;
        contents.history.catalogue.migrated = contents.head.seq;
        let mut sealer = Sealer { segments: &self.segments, contents, batch: Batch::default(), next_id: 1 };
        let (mut watched, mut class, mut done) = (Watched::default(), Class::Changes, 0);
        let mut sorted = sorting(self.sorter.into_stream_merger_iter(), &self.segments)?;
        while let Some((place, stored)) = sorting(sorted.next(), &self.segments)? {
            let row = Anchors::default().unpack(&codec::decode(stored)?)?;
            let of_row = Class::ALL.into_iter().find(|class| place.starts_with(&[*class as u8])).unwrap_or(class);
            if of_row != class || sealer.is_due(class, &row) {
                sealer.seal(std::mem::replace(&mut class, of_row))?;
            }
            if class == Class::Changes {
                watched.note(&row)?;
            }
            sealer.batch.weight += sealer.batch.rows.push_mut(sealer.batch.anchors.pack(row)?).weight();
            done += 1;
            progress("sealing", done, self.rows);
        }
        sealer.seal(class)?;
        let mut contents = sealer.contents;
        watched.finish(&mut contents);
        Ok(contents)
    }
}

#[derive(Default)]
struct Batch {
    rows: Vec<Row>,
    anchors: Anchors,
    weight: u64,
}

struct Sealer<'a> {
    segments: &'a Path,
    contents: Contents,
    batch: Batch,
    next_id: u64,
}

impl Sealer<'_> {
    /// Rows up to the horizon all belong to the first segment's base.
    fn is_due(&self, class: Class, next: &Row) -> bool {
        let horizon = self.contents.history.horizon(class).seq;
        let first = self.batch.rows.get(self.batch.rows.partition_point(|row| row.seq <= horizon));
        first.is_some_and(|first| self.batch.weight >= BATCH_WEIGHT || next.time.since(first.time) > SEGMENT_AGE)
    }

    fn seal(&mut self, class: Class) -> Result<(), StoreError> {
        let (recent, history) = (std::mem::take(&mut self.batch).rows, &mut self.contents.history);
        let Some(last) = recent.last().map(Row::point) else { return Ok(()) };
        let horizon = history.horizon(class);
        let after = history.catalogue.classes[class].sealed().max(Point { seq: horizon.seq, time: horizon.time });
        let inputs = Vec::from_iter(history.logs[class].segments.last().cloned());
        let outputs = vec![Output { after, last: last.max(after), is_thinned: false }];
        let task = Task { class, inputs, recent, replaces: Vec::new(), outputs };
        // Until all classes are there, no moment is whole.
        let (head, mut catalogue) = (self.contents.head.clone(), history.catalogue.clone());
        let origin = segment::Origin { head, catalogue: catalogue.clone(), sealed: Default::default() };
        task.install(task.run(self.segments, self.next_id, &origin, &AtomicBool::new(false))?, &mut catalogue);
        history.adopt(self.segments, catalogue);
        self.next_id += 1;
        Ok(())
    }
}

/// When every source was current, as far as the gaps and lists among the changes show.
#[derive(Default)]
struct Watched {
    spans: Vec<WatchedSpan>,
    open: Option<Point>,
    pending: BTreeSet<Key>,
    /// The last moment with no source pending, while only first lists have been seen.
    first_synced: Seq,
    is_past_first_sync: bool,
}

impl Watched {
    fn note(&mut self, row: &Row) -> Result<(), StoreError> {
        let Entry { origin, action, .. } = row.entry()?;
        let gap_since = if let Action::Gap(gap) = &action { Some(gap.since) } else { None };
        let state = action.into_version().and_then(|version| match version.object.body {
            Body::Source(state) => Some((version.object.key, state)),
            _ => None,
        });
        let was_pending = !self.pending.is_empty();
        self.is_past_first_sync |=
            state.is_none() && origin != Origin::FirstList && self.first_synced > 0 && !was_pending;
        match state {
            Some((source, SourceState::Pending)) => drop(self.pending.insert(source)),
            Some((source, _)) => drop(self.pending.remove(&source)),
            None => {}
        }
        if was_pending && self.pending.is_empty() && !self.is_past_first_sync {
            self.first_synced = row.seq;
        }
        if gap_since.is_some() || !origin.is_watched() || !self.pending.is_empty() {
            let until = Point { seq: row.seq - 1, time: Time(row.time.0.saturating_sub(1)) };
            // Between two entries of one list, nothing was current.
            let from = self.open.take().filter(|from| from.seq < until.seq || gap_since.is_some());
            self.spans.extend(from.map(|from| WatchedSpan { from, until }));
            // A gap of unknown length may have begun as soon as the span before it did.
            let since = gap_since.map(|since| since.or(from.map(|from| from.time)).unwrap_or(row.time));
            since.into_iter().for_each(|since| retract(&mut self.spans, since));
        }
        if self.pending.is_empty() {
            self.open.get_or_insert(row.point());
        }
        Ok(())
    }

    fn finish(mut self, contents: &mut Contents) {
        let head = &mut contents.head;
        let until = Point { seq: head.seq, time: head.time.max(head.contact) };
        self.spans.extend(self.open.filter(|_| head.ready).map(|from| WatchedSpan { from, until }));
        head.first_synced = if head.ready { self.first_synced.max(1) } else { 0 };
        contents.history.catalogue.watched = self.spans;
    }
}
