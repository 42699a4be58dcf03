//! A segment's file: sorted sections of keys and values, in compressed and checksummed pages.
//!
//! ```text
//! page … page │ index │ summary │ index offset, summary offset │ signature
//! ```
//!
//! No file is held open and nothing is held in memory for a table, beyond one cache that all share.
//! A table that fails a check remembers it, so that upkeep can set it aside.
//!
//! The format is our own. That of `grenad` has no checksums, panics on damage, and decompresses a block anew for
//! every seek, so only its sorter is used, by the migration.

use std::fs::File;
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::os::unix::fs::{FileExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, OnceLock};

use bytes::Bytes;
use itertools::Itertools;
use quick_cache::Weighter;
use quick_cache::sync::Cache;
use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::model::{Read, ReadError};
use crate::store::format::{codec, compression, varint};

const SIGNATURE: &[u8; 8] = b"vpaseg02";
const TRAILER_BYTES: u64 = 24;
/// The size of a page before compression.
const PAGE_BYTES: usize = 32 << 10;
const LEVEL: i32 = 3;
const CACHE_BYTES: u64 = 12 << 20;

#[derive(Clone, Copy)]
pub enum Section {
    Rows,
    Objects,
    Groups,
    Postings,
    Journal,
}

impl Section {
    pub const ALL: [Self; 5] = [Self::Rows, Self::Objects, Self::Groups, Self::Postings, Self::Journal];
}

#[derive(Serialize, Deserialize)]
struct PageRef {
    first_key: ByteBuf,
    /// The positions of the page's entries in their section.
    entries: Range<u64>,
    place: Range<u64>,
}

type Index = Vec<Vec<PageRef>>;
type Page = Vec<(Bytes, Bytes)>;

#[derive(Clone)]
enum Cached {
    Index(Arc<Index>),
    Page(Arc<Page>),
}

#[derive(Clone)]
struct BySize;

impl Weighter<(u64, u64), (Cached, usize)> for BySize {
    fn weight(&self, _: &(u64, u64), (_, size): &(Cached, usize)) -> u64 {
        *size as u64
    }
}

/// By table and offset.
type SharedCache = Cache<(u64, u64), (Cached, usize), BySize>;

static CACHE: LazyLock<SharedCache> = LazyLock::new(|| Cache::with_weighter(256, CACHE_BYTES, BySize));
static TABLES: AtomicU64 = AtomicU64::new(0);

pub struct Table {
    pub path: PathBuf,
    /// Tells this table's pages from others in the cache.
    number: u64,
    pub damage: OnceLock<String>,
}

impl Table {
    pub fn new(path: PathBuf) -> Self {
        Self { path, number: TABLES.fetch_add(1, Ordering::Relaxed), damage: OnceLock::new() }
    }

    /// To a caller this is a passing fault: the rest of the store is sound.
    pub fn damaged(&self, cause: impl std::fmt::Display) -> ReadError {
        let name = self.path.file_name().unwrap_or_default().display();
        ReadError::Unavailable(self.damage.get_or_init(|| format!("segment {name} is damaged: {cause}")).clone())
    }

    fn failed(&self, error: io::Error) -> ReadError {
        match error.kind() {
            io::ErrorKind::NotFound => self.damaged("it is gone"),
            io::ErrorKind::UnexpectedEof => self.damaged("it is truncated"),
            _ => ReadError::Unavailable(format!("cannot read {}: {error}", self.path.display())),
        }
    }

    pub fn read(&self, place: Range<u64>) -> Read<Vec<u8>> {
        let mut bytes = vec![0; place.end.saturating_sub(place.start) as usize];
        let read = File::open(&self.path).and_then(|file| file.read_exact_at(&mut bytes, place.start));
        read.map(|()| bytes).map_err(|error| self.failed(error))
    }

    fn checked(&self, place: Range<u64>) -> Read<Bytes> {
        let stored = Bytes::from(self.read(place)?);
        Ok(stored.slice_ref(codec::checked(&stored).ok_or_else(|| self.damaged("a page has a wrong checksum"))?))
    }

    fn block(&self, place: Range<u64>) -> Read<Vec<u8>> {
        compression::decompress(&self.checked(place)?).map_err(|cause| self.damaged(cause))
    }

    /// Where the index and the summary are.
    fn places(&self) -> Read<(Range<u64>, Range<u64>)> {
        let length = self.size()?;
        let end = length.saturating_sub(TRAILER_BYTES);
        match self.read(end..length)?.as_chunks() {
            ([index, summary, signature], []) if signature == SIGNATURE => {
                let (index, summary) = (u64::from_le_bytes(*index).min(end), u64::from_le_bytes(*summary).min(end));
                Ok((index..summary, summary..end))
            }
            _ => Err(self.damaged("its end is missing")),
        }
    }

    pub fn size(&self) -> Read<u64> {
        Ok(std::fs::metadata(&self.path).map_err(|error| self.failed(error))?.len())
    }

    /// Checks every checksum, and returns the summary.
    pub fn check(&self) -> Read<Vec<u8>> {
        self.index()?.0.iter().flatten().try_for_each(|page| self.checked(page.place.clone()).map(drop))?;
        self.block(self.places()?.1)
    }

    fn index(&self) -> Read<(Index, usize)> {
        let bytes = self.block(self.places()?.0)?;
        let index: Index = codec::decode(&bytes).map_err(|error| self.damaged(error))?;
        let size = bytes.len() + index.iter().flatten().count() * size_of::<PageRef>();
        Ok((index, size))
    }

    fn page(&self, place: Range<u64>) -> Read<(Page, usize)> {
        let mut bytes = Bytes::from(self.block(place)?);
        let (size, mut entries) = (bytes.len(), Page::new());
        while !bytes.is_empty() {
            let mut take = || varint::take_bytes(&mut bytes).map_err(|error| self.damaged(error));
            entries.push((take()?, take()?));
        }
        let size = size + entries.capacity() * size_of::<(Bytes, Bytes)>();
        Ok((entries, size))
    }

    /// A whole section, past the cache: it would only push out what queries need.
    pub fn pass(&self, section: Section) -> Read<impl Iterator<Item = Read<(Bytes, Bytes)>>> {
        let pages = self.index()?.0.into_iter().nth(section as usize).unwrap_or_default();
        let places: Vec<Range<u64>> = pages.iter().map(|page| page.place.clone()).collect();
        Ok(places.into_iter().map(|place| Ok(self.page(place)?.0)).flatten_ok())
    }

    pub fn section(&self, section: Section) -> Read<SectionReader<'_>> {
        let load = || self.index().map(|(index, size)| (Cached::Index(Arc::new(index)), size));
        match CACHE.get_or_insert_with(&(self.number, u64::MAX), load)? {
            (Cached::Index(index), _) => Ok(SectionReader { table: self, index, section }),
            _ => Err(self.damaged("its index is out of place")),
        }
    }
}

#[derive(Clone)]
pub struct SectionReader<'a> {
    table: &'a Table,
    index: Arc<Index>,
    section: Section,
}

impl<'a> SectionReader<'a> {
    fn pages(&self) -> &[PageRef] {
        self.index.get(self.section as usize).map_or(&[], Vec::as_slice)
    }

    fn load(&self, page: &PageRef) -> Read<Arc<Page>> {
        let load = || self.table.page(page.place.clone()).map(|(page, size)| (Cached::Page(Arc::new(page)), size));
        match CACHE.get_or_insert_with(&(self.table.number, page.place.start), load)? {
            (Cached::Page(page), _) => Ok(page),
            _ => Err(self.table.damaged("a page is out of place")),
        }
    }

    /// How many keys, from the first on, meet a condition that holds up to some key.
    pub fn count_while(&self, is_before: impl Fn(&[u8]) -> bool) -> Read<u64> {
        let pages = self.pages();
        let last = pages.partition_point(|page| is_before(&page.first_key)).checked_sub(1);
        let Some(page) = last.and_then(|last| pages.get(last)) else { return Ok(0) };
        Ok(page.entries.start + self.load(page)?.partition_point(|(key, _)| is_before(key)) as u64)
    }

    /// The last entry whose key meets a condition that holds up to some key.
    pub fn last_while(&self, is_before: impl Fn(&[u8]) -> bool) -> Read<Option<(Bytes, Bytes)>> {
        self.count_while(is_before)?.checked_sub(1).map(|position| self.nth(position)).transpose()
    }

    pub fn nth(&self, position: u64) -> Read<(Bytes, Bytes)> {
        self.clone().starting_at(position).next().unwrap_or_else(|| Err(self.table.damaged("an entry is missing")))
    }

    pub fn starting_at(self, mut position: u64) -> impl Iterator<Item = Read<(Bytes, Bytes)>> + use<'a> {
        let mut current: Option<(Range<u64>, Arc<Page>)> = None;
        std::iter::from_fn(move || {
            if current.as_ref().is_none_or(|(entries, _)| !entries.contains(&position)) {
                let page = self.pages().get(self.pages().partition_point(|page| page.entries.end <= position))?;
                match self.load(page) {
                    Ok(loaded) => current = Some((page.entries.clone(), loaded)),
                    Err(error) => {
                        position = u64::MAX;
                        return Some(Err(error));
                    }
                }
            }
            let (entries, page) = current.as_ref()?;
            position += 1;
            page.get(position.checked_sub(entries.start + 1)? as usize).cloned().map(Ok)
        })
    }

    /// The entries under `prefix`, from `start` on.
    pub fn scan(self, prefix: &[u8], start: &[u8]) -> Read<impl Iterator<Item = Read<(Bytes, Bytes)>> + use<'a>> {
        let (position, prefix) = (self.count_while(|key| key < prefix.max(start))?, prefix.to_vec());
        let entries = self.starting_at(position);
        Ok(entries.take_while(move |entry| entry.as_ref().map_or(true, |(key, _)| key.starts_with(&prefix))))
    }
}

/// Fills all sections at once, each in the order of its keys.
pub struct TableWriter {
    file: BufWriter<File>,
    offset: u64,
    compressor: zstd::bulk::Compressor<'static>,
    sections: [OpenSection; Section::ALL.len()],
}

#[derive(Default)]
struct OpenSection {
    pages: Vec<PageRef>,
    first_key: Vec<u8>,
    page: Vec<u8>,
    entries: Range<u64>,
    /// The section's size at the end of each page, before compression and after.
    sizes: Vec<(u64, u64)>,
}

impl TableWriter {
    pub fn create(path: &Path) -> io::Result<Self> {
        let file = File::options().write(true).create(true).truncate(true).mode(0o600).open(path)?;
        let compressor = zstd::bulk::Compressor::new(LEVEL)?;
        Ok(Self { file: BufWriter::new(file), offset: 0, compressor, sections: Default::default() })
    }

    pub fn push(&mut self, section: Section, key: &[u8], value: &[u8]) -> io::Result<()> {
        let Some(open) = self.sections.get_mut(section as usize) else { return Ok(()) };
        if open.page.is_empty() {
            open.first_key = key.to_vec();
        }
        varint::put_bytes(&mut open.page, key);
        varint::put_bytes(&mut open.page, value);
        open.entries.end += 1;
        if open.page.len() >= PAGE_BYTES { self.end_page(section) } else { Ok(()) }
    }

    /// A section's size so far, before compression.
    pub fn size(&self, section: Section) -> u64 {
        let open = self.sections.get(section as usize);
        open.map_or(0, |open| open.sizes.last().map_or(0, |(size, _)| *size) + open.page.len() as u64)
    }

    /// About what the first `size` bytes of a section were compressed to, once their page has ended.
    pub fn compressed(&self, section: Section, size: u64) -> u64 {
        let sizes = self.sections.get(section as usize).map_or(&[][..], |open| &open.sizes);
        let (earlier, later) = sizes.split_at(sizes.partition_point(|(end, _)| *end <= size));
        let start = earlier.last().copied().unwrap_or_default();
        start.1 + later.first().map_or(0, |end| (size - start.0) * (end.1 - start.1) / (end.0 - start.0))
    }

    pub fn end_page(&mut self, section: Section) -> io::Result<()> {
        let page = self.sections.get_mut(section as usize).map(|open| std::mem::take(&mut open.page));
        let Some(page) = page.filter(|page| !page.is_empty()) else { return Ok(()) };
        let place = self.block(&page)?;
        if let Some(open) = self.sections.get_mut(section as usize) {
            let (before, first_key) = (open.sizes.last().copied().unwrap_or_default(), open.first_key.clone().into());
            open.sizes.push((before.0 + page.len() as u64, before.1 + place.end - place.start));
            open.pages.push(PageRef { first_key, entries: open.entries.clone(), place });
            open.entries.start = open.entries.end;
        }
        Ok(())
    }

    fn block(&mut self, bytes: &[u8]) -> io::Result<Range<u64>> {
        let (stored, start) = (codec::with_checksum(&self.compressor.compress(bytes)?), self.offset);
        self.file.write_all(&stored)?;
        self.offset += stored.len() as u64;
        Ok(start..self.offset)
    }

    /// Returns the file, which is complete but not synced, and its size.
    pub fn finish(mut self, summary: &[u8]) -> io::Result<(File, u64)> {
        Section::ALL.into_iter().try_for_each(|section| self.end_page(section))?;
        let index: Index = self.sections.iter_mut().map(|open| std::mem::take(&mut open.pages)).collect();
        let index = self.block(&codec::encode(&index).map_err(io::Error::other)?)?;
        let summary = self.block(summary)?;
        self.file.write_all([index.start.to_le_bytes(), summary.start.to_le_bytes(), *SIGNATURE].as_flattened())?;
        Ok((self.file.into_inner()?, self.offset + TRAILER_BYTES))
    }
}
