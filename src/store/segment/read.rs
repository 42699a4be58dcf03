//! Reads a segment. It needs no lock: the file never changes, and outlives its last reader.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use bytes::Bytes;
use itertools::Itertools;

use super::files;
use super::moments::overlaps;
use super::summary::{Group, Summary};
use super::table::{Section, Table};
use crate::model::{Class, Read, Seq, Span, Time};
use crate::store::format::catalogue::SegmentListing;
use crate::store::format::chunk::ChunkReader;
use crate::store::format::head::Point;
use crate::store::format::part::{Iter, Part, flattened};
use crate::store::format::row::Row;
use crate::store::format::{codec, keys, varint};

pub struct Segment {
    pub listing: SegmentListing,
    table: Table,
    is_obsolete: AtomicBool,
}

impl Drop for Segment {
    fn drop(&mut self) {
        // A file that cannot be removed now is removed at the next start.
        if *self.is_obsolete.get_mut() {
            std::fs::remove_file(&self.table.path).ok();
        }
    }
}

impl Segment {
    pub fn open(folder: &Path, class: Class, listing: SegmentListing) -> Self {
        let table = Table::new(files::path(folder, class, listing.id));
        // This notes a missing or truncated file, so that it is dealt with before anyone needs the segment.
        if table.size().is_ok_and(|size| size != listing.file_bytes) {
            table.damaged("it has a wrong size");
        }
        Self { listing, table, is_obsolete: AtomicBool::new(false) }
    }

    /// What a file says of itself if all its checksums are right, and otherwise the damage.
    pub fn check_file(path: PathBuf, decode: fn(&[u8]) -> Read<Summary>) -> Read<Result<Summary, String>> {
        let table = Table::new(path);
        let summary = table.check().and_then(|summary| {
            let mut summary = decode(&summary).map_err(|error| table.damaged(error))?;
            summary.listing.file_bytes = table.size()?;
            Ok(summary)
        });
        table.damage.get().map_or(summary.map(Ok), |cause| Ok(Err(cause.clone())))
    }

    pub fn path(&self) -> &Path {
        &self.table.path
    }

    /// What a read has found wrong with the segment.
    pub fn damage(&self) -> Option<&str> {
        self.table.damage.get().map(String::as_str)
    }

    /// Has the file removed once nobody reads it any more.
    pub fn make_obsolete(&self) {
        self.is_obsolete.store(true, Ordering::Relaxed);
    }

    /// Checks every checksum.
    pub fn check(&self) -> Read<()> {
        self.table.check().map(drop)
    }

    pub fn file_bytes(&self, place: Range<u64>) -> Read<Vec<u8>> {
        self.table.read(place)
    }

    /// Every group, by its key.
    pub fn all_groups(&self) -> Read<Vec<(Bytes, Group)>> {
        let entries = self.table.pass(Section::Groups)?;
        entries.map(|entry| entry.and_then(|(key, group)| Ok((key, codec::decode(&group)?)))).collect()
    }

    /// The events from about `after` on, each with its object's position.
    fn journal(&self, after: Seq) -> Read<impl Iterator<Item = Read<(Point, u64)>>> {
        let journal = self.table.section(Section::Journal)?;
        let start = journal.count_while(|key| codec::decode(key).is_ok_and(|first: Point| first.seq <= after))?;
        Ok(journal.starting_at(start.saturating_sub(1)).map(|entry| journal_lines(entry?)).flatten_ok())
    }

    /// The positions of the objects in these groups, unless those have no events.
    fn positions(&self, groups: &[Vec<u8>]) -> Read<Vec<Range<u64>>> {
        let mut positions = Vec::new();
        for prefix in groups {
            for entry in self.table.section(Section::Groups)?.scan(prefix, &[])? {
                let group: Group = codec::decode(&entry?.1)?;
                positions.extend((group.events > 0).then_some(group.objects));
            }
        }
        positions.sort_unstable_by_key(|range| range.start);
        Ok(positions)
    }
}

fn journal_lines((first, mut steps): (Bytes, Bytes)) -> Read<Vec<(Point, u64)>> {
    let (mut lines, mut point, mut object) = (Vec::new(), codec::decode::<Point>(&first)?, 0);
    while !steps.is_empty() {
        point.seq = point.seq.wrapping_add(varint::take(&mut steps)?);
        point.time = Time(varint::take_step(&mut steps, point.time.0)?);
        object = varint::take_step(&mut steps, object)?;
        lines.push((point, object.cast_unsigned()));
    }
    Ok(lines)
}

fn object_of(chunk_key: &Bytes) -> Bytes {
    chunk_key.slice(..chunk_key.len().saturating_sub(size_of::<Seq>()))
}

fn rows_in<'a>(chunks: impl Iterator<Item = Read<(Bytes, Bytes)>> + 'a, after: Seq) -> Iter<'a, Row> {
    let readers = chunks.map_ok(move |(key, chunk)| ChunkReader::new(object_of(&key), chunk, after));
    Box::new(readers.flatten_ok().map(|row| row?))
}

impl Part for Segment {
    fn all_rows(&self) -> Iter<'_, Row> {
        flattened(self.table.pass(Section::Rows).map(|chunks| rows_in(chunks, 0)))
    }

    fn rows_of(&self, object: &[u8], after: Seq) -> Iter<'_, Row> {
        flattened(self.table.section(Section::Rows).and_then(|rows| {
            let bound = keys::Builder::new(object).seq(after).0;
            let reaching = rows.last_while(|key| *key <= *bound)?.map(|(key, _)| key).unwrap_or_default();
            Ok(rows_in(rows.scan(object, &reaching)?, after))
        }))
    }

    fn row_at(&self, object: &[u8], seq: Seq) -> Read<Option<Row>> {
        let bound = keys::Builder::new(object).seq(seq).0;
        let chunk = self.table.section(Section::Rows)?.last_while(|key| *key <= *bound)?;
        let Some((key, chunk)) = chunk.filter(|(key, _)| key.starts_with(object)) else { return Ok(None) };
        ChunkReader::row_at(object_of(&key), chunk, seq)
    }

    fn events(&self, groups: Option<&[Vec<u8>]>, after: Seq) -> Iter<'_, Row> {
        let events = || -> Read<Iter<'_, Row>> {
            let wanted = groups.map(|groups| self.positions(groups)).transpose()?;
            if wanted.as_ref().is_some_and(Vec::is_empty) {
                return Ok(Box::new(std::iter::empty()));
            }
            let is_wanted = move |object: u64| {
                wanted.as_ref().is_none_or(|ranges| {
                    let reaching = ranges.get(ranges.partition_point(|range| range.end <= object));
                    reaching.is_some_and(|range| range.contains(&object))
                })
            };
            let lines = self.journal(after)?.filter_ok(move |(point, object)| point.seq > after && is_wanted(*object));
            let objects = self.table.section(Section::Objects)?;
            Ok(Box::new(lines.map(move |line| {
                let (point, object) = line?;
                let row = self.row_at(&objects.nth(object)?.0, point.seq)?.filter(|row| row.seq == point.seq);
                row.ok_or_else(|| self.table.damaged(format!("entry {} is missing", point.seq)))
            })))
        };
        flattened(events())
    }

    fn groups(&self, kind: &[u8]) -> Read<Vec<Bytes>> {
        self.table.section(Section::Groups)?.scan(kind, &[])?.map_ok(|(group, _)| group).collect()
    }

    fn objects_during(&self, prefix: &[u8], start: &[u8], span: Span) -> Iter<'_, (Bytes, bool)> {
        let objects = self.table.section(Section::Objects).and_then(|objects| objects.scan(prefix, start));
        Box::new(
            flattened(objects)
                .map(move |entry| entry.and_then(|(object, moments)| Ok((object, overlaps(&moments, span)?)))),
        )
    }

    fn filed_during(&self, index_key: &[u8], span: Span) -> Read<Vec<Bytes>> {
        let (objects, mut found) = (self.table.section(Section::Objects)?, Vec::new());
        for entry in self.table.section(Section::Postings)?.scan(index_key, &[])? {
            let (key, moments) = entry?;
            if let Some(position) = key.last_chunk().filter(|_| overlaps(&moments, span).unwrap_or(true)) {
                found.push(objects.nth(u64::from_be_bytes(*position))?.0);
            }
        }
        Ok(found)
    }

    fn last_event(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Option<Point>> {
        let entry = self.table.section(Section::Journal)?.last_while(|key| codec::decode(key).is_ok_and(is_early))?;
        let lines = entry.map(journal_lines).transpose()?.unwrap_or_default();
        Ok(lines.into_iter().map(|(point, _)| point).rfind(|point| is_early(*point)))
    }
}
