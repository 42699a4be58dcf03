//! Writes a segment from rows in the order of object and sequence number.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Range;
use std::path::{Path, PathBuf};

use bytes::Bytes;

use super::files;
use super::moments::{self, Moments};
use super::summary::{Group, Origin, Summary};
use super::table::{Section, TableWriter};
use crate::model::{Class, IndexKey, Seq};
use crate::store::engine::files::private_folder;
use crate::store::error::{Doing, StoreError};
use crate::store::format::catalogue::SegmentListing;
use crate::store::format::chunk::ChunkWriter;
use crate::store::format::head::Point;
use crate::store::format::row::{Role, Row};
use crate::store::format::{REVISION, Record, codec, keys, varint};

const EVENTS_PER_JOURNAL_ENTRY: usize = 512;

pub struct Builder {
    path: PathBuf,
    table: TableWriter,
    class: Class,
    listing: SegmentListing,
    object: Option<OpenObject>,
    objects: u64,
    /// The groups, the journal and the postings are complete, or in order, only at the end.
    groups: Vec<OpenGroup>,
    journal: Vec<(Point, u64)>,
    postings: Vec<(Box<[u8]>, Moments)>,
}

struct OpenGroup {
    key: Vec<u8>,
    group: Group,
    /// Where in their section the rows are that the disk cap could take.
    rows: Option<Range<u64>>,
}

struct OpenObject {
    key: Bytes,
    chunk: Option<(Seq, ChunkWriter)>,
    exists: Option<Moments>,
    index_keys: BTreeMap<IndexKey, Moments>,
    live_weight: u64,
}

impl Builder {
    pub fn create(folder: &Path, class: Class, id: u64, after: Point, last: Point) -> Result<Self, StoreError> {
        // The folder may have gone with the segments that are being replaced.
        private_folder(folder)?;
        let path = files::path(folder, class, id);
        let table = TableWriter::create(&path).doing("write", &path)?;
        let listing = SegmentListing { id, after, last, ..SegmentListing::default() };
        let (object, groups, objects, journal, postings) = Default::default();
        Ok(Self { path, table, class, listing, object, groups, objects, journal, postings })
    }

    fn put(&mut self, section: Section, key: &[u8], value: &[u8]) -> Result<(), StoreError> {
        self.table.push(section, key, value).doing("write", &self.path)
    }

    pub fn push(&mut self, row: &Row) -> Result<(), StoreError> {
        let mut object = match self.object.take() {
            Some(object) if object.key == row.object => object,
            finished => {
                finished.map(|object| self.end_object(object)).transpose()?;
                self.begin_object(&row.object)?
            }
        };
        if object.chunk.as_ref().is_some_and(|(_, chunk)| chunk.is_full()) {
            self.end_chunk(&mut object)?;
        }
        let (_, chunk) = object.chunk.get_or_insert_with(|| (row.seq, ChunkWriter::default()));
        chunk.push(row)?;
        if row.seq > self.listing.after.seq
            && let Some(open) = self.groups.last_mut()
        {
            open.group.events += u64::from(row.is_event());
            self.listing.new_weight += row.weight();
            self.listing.oldest_identified = self.listing.oldest_identified.into_iter().chain(row.identified()?).min();
            self.journal.extend(row.is_event().then_some((row.point(), self.objects)));
        }
        object.note(row)?;
        self.object = Some(object);
        Ok(())
    }

    fn begin_object(&mut self, key: &Bytes) -> Result<OpenObject, StoreError> {
        if self.groups.last().is_none_or(|open| !key.starts_with(&open.key)) {
            let group = Group { objects: self.objects..self.objects, ..Group::default() };
            self.groups.push(OpenGroup { key: keys::Parts(key).group_bytes()?.to_vec(), group, rows: None });
        }
        Ok(OpenObject { key: key.clone(), chunk: None, exists: None, index_keys: BTreeMap::new(), live_weight: 0 })
    }

    fn end_chunk(&mut self, object: &mut OpenObject) -> Result<(), StoreError> {
        let Some((first, chunk)) = object.chunk.take() else { return Ok(()) };
        let start = self.table.size(Section::Rows);
        self.put(Section::Rows, &keys::Builder::new(&object.key).seq(first).0, &chunk.bytes)?;
        if let Some(open) = self.groups.last_mut().filter(|_| !keys::is_spared(&object.key)) {
            open.rows.get_or_insert(start..start).end = self.table.size(Section::Rows);
        }
        Ok(())
    }

    fn end_object(&mut self, mut object: OpenObject) -> Result<(), StoreError> {
        self.end_chunk(&mut object)?;
        self.put(Section::Objects, &object.key, &moments::encode(object.exists.unwrap_or_default()))?;
        for (index_key, moments) in object.index_keys {
            self.postings.push((keys::index_key(&index_key).seq(self.objects).0.into(), moments));
        }
        self.listing.live_weight += object.live_weight;
        self.objects += 1;
        self.groups.last_mut().into_iter().for_each(|open| open.group.objects.end = self.objects);
        Ok(())
    }

    fn write_groups(&mut self) -> Result<(), StoreError> {
        self.table.end_page(Section::Rows).doing("write", &self.path)?;
        for OpenGroup { key, group, rows } in std::mem::take(&mut self.groups) {
            let compressed = |size: u64| self.table.compressed(Section::Rows, size);
            let bytes = rows.map_or(0, |rows| (compressed(rows.end) - compressed(rows.start)).max(1));
            self.put(Section::Groups, &key, &codec::encode(&Group { bytes, ..group })?)?;
        }
        Ok(())
    }

    fn write_journal(&mut self) -> Result<(), StoreError> {
        let mut journal = std::mem::take(&mut self.journal);
        journal.sort_unstable();
        self.listing.events = journal.len() as u64;
        self.listing.first_event = journal.first().map(|(point, _)| *point).unwrap_or_default();
        self.listing.last_event = journal.last().map(|(point, _)| *point).unwrap_or_default();
        for events in journal.chunks(EVENTS_PER_JOURNAL_ENTRY) {
            let first = events.first().map(|(point, _)| *point).unwrap_or_default();
            let (mut steps, mut before) = (Vec::new(), (first, 0));
            for &(point, object) in events {
                varint::put(&mut steps, point.seq - before.0.seq);
                varint::put_step(&mut steps, before.0.time.0, point.time.0);
                varint::put_step(&mut steps, before.1, object.cast_signed());
                before = (point, object.cast_signed());
            }
            self.put(Section::Journal, &codec::encode(&first)?, &steps)?;
        }
        Ok(())
    }

    /// Completes the file and makes it safe from power loss. It counts only once it is listed.
    pub fn finish(mut self, origin: &Origin) -> Result<SegmentListing, StoreError> {
        self.object.take().map(|object| self.end_object(object)).transpose()?;
        self.write_groups()?;
        self.write_journal()?;
        self.postings.sort_unstable();
        for (key, moments) in std::mem::take(&mut self.postings) {
            self.put(Section::Postings, &key, &moments::encode(moments))?;
        }
        let (class, listing, origin) = (Record::of(&self.class), self.listing.clone(), origin.clone());
        let summary = codec::encode(&Summary { revision: REVISION, class, listing, origin })?;
        let (file, file_bytes) = self.table.finish(&summary).doing("write", &self.path)?;
        let folder = self.path.parent().unwrap_or(&self.path);
        file.sync_all().and_then(|()| File::open(folder)?.sync_all()).doing("sync", &self.path)?;
        Ok(SegmentListing { file_bytes, ..self.listing })
    }
}

impl OpenObject {
    /// Widens the moments at which the object, and each of its index keys, may exist.
    fn note(&mut self, row: &Row) -> Result<(), StoreError> {
        self.live_weight =
            if row.role.lasts() { row.weight() + row.record.anchor.as_ref().map_or(0, Bytes::len) as u64 } else { 0 };
        if row.role == Role::Update {
            return Ok(());
        }
        for (_, until) in self.index_keys.values_mut().chain(&mut self.exists) {
            *until = row.seq.min(*until);
        }
        if row.role == Role::Version {
            self.exists.get_or_insert((row.seq, 0)).1 = Seq::MAX;
            for index_key in row.index_keys()? {
                self.index_keys.entry(index_key).or_insert((row.seq, 0)).1 = Seq::MAX;
            }
        }
        Ok(())
    }
}
