//! The reader of format 1, for its stores and its backups. That format is frozen, and so is this.
//!
//! Its log is *streams* in sled, one for each object and class, as sealed blocks and one tail. Other
//! streams, the state and the indexes say nothing more, and are not read. Keys are as they are now,
//! and so are the records below an object.

use serde::Deserialize;
use serde_bytes::ByteBuf;

use super::framing::Records;
use super::import::Import;
use super::progress::Progress;
use crate::model::{self, Class, Key, Read, Seq, SourceId, Text, Time};
use crate::store::committed::Contents;
use crate::store::engine::folder::Folder;
use crate::store::engine::guarded::Load;
use crate::store::engine::positions::{self, StoredPosition};
use crate::store::error::StoreError;
use crate::store::format::codec::{self, damaged};
use crate::store::format::head::{self, Point};
use crate::store::format::{Record, keys, records};

const MAX_BLOCK_BYTES: usize = 256 << 20;
/// sled's cache takes a large page for a small one, and only closing sled makes it let go of them.
const REOPEN_AFTER_BYTES: u64 = 32 << 20;

#[derive(Deserialize)]
struct Head {
    store_id: String,
    seq: Seq,
    time: Time,
    began: Time,
    contact: Time,
    ready: bool,
    clusters: Vec<(records::Cluster, records::ClusterIdentity)>,
    horizons: Vec<(records::Class, Point)>,
    thinned: Point,
    _unswept: Vec<records::Class>,
    _thinned_before: Seq,
    logical_bytes: u64,
}

#[derive(Deserialize)]
struct Entry {
    time: Time,
    origin: records::Origin,
    manager: Option<Text>,
    action: Action,
}

#[derive(Deserialize)]
enum Action {
    Added(Version),
    Modified(Version, ByteBuf),
    Deleted(Text, Text),
    Recommended(Recommended),
    Thinned(Seq, Recommended, Recommendation, Recommendation),
    Gap(records::Gap),
}

#[derive(Deserialize)]
struct Version(records::Meta, records::Body, Recommendation);

#[derive(Deserialize)]
struct Recommended(Text, i64, Recommendation);

#[derive(Deserialize)]
struct Recommendation(Vec<records::ContainerRecommendation>);

#[derive(Deserialize)]
enum BackupRecord {
    Items(ByteBuf, Vec<(Seq, ByteBuf)>),
    Position(ByteBuf, ByteBuf),
    Head(Head),
    End(u32),
}

impl Recommendation {
    fn model(self) -> model::Recommendation {
        records::Recommendation::Plain(self.0).model()
    }
}

impl Recommended {
    fn model(self) -> model::Recommended {
        model::Recommended { resource_version: self.0, generation: self.1, recommendation: self.2.model() }
    }
}

impl Version {
    fn model(self) -> model::Version {
        model::Version { object: records::Object::Plain(self.0, self.1).model(), recommendation: self.2.model() }
    }
}

impl Entry {
    fn model(self) -> model::Entry {
        let action = match self.action {
            Action::Added(version) => model::Action::Added(version.model()),
            Action::Modified(version, changes) => {
                model::Action::Modified { version: version.model(), changes: changes.into_vec() }
            }
            Action::Deleted(uid, resource_version) => model::Action::Deleted { uid, resource_version },
            Action::Recommended(update) => model::Action::Recommended(update.model()),
            Action::Thinned(first, last, lowest, highest) => {
                let (last, lowest, highest) = (last.model(), lowest.model(), highest.model());
                model::Action::Thinned(model::Thinned { first, last, lowest, highest })
            }
            Action::Gap(gap) => model::Action::Gap(gap.model()),
        };
        model::Entry { time: self.time, object_time: None, origin: self.origin.model(), manager: self.manager, action }
    }
}

impl Head {
    fn fill(self, contents: &mut Contents) {
        let Self { store_id, seq, time, began, contact, ready, .. } = self;
        let clusters = self.clusters.model();
        contents.head = head::Head { store_id, seq, time, began, contact, ready, clusters, ..head::Head::default() };
        contents.history.began = began;
        contents.history.catalogue.thinned = self.thinned;
        for (class, horizon) in self.horizons {
            contents.history.catalogue.classes[class.model()].horizon = horizon;
        }
    }
}

fn position(source: &[u8], stored: &[u8]) -> Read<(SourceId, StoredPosition)> {
    let position = codec::decode::<records::Position>(stored)?.model();
    Ok((
        positions::source(source)?,
        StoredPosition { position, listed: None, is_void: false, trail: Default::default() },
    ))
}

/// The class and object of a stream of entries. Its name is `e`, the class's letter and the key.
fn entries_of(stream: &[u8]) -> Read<Option<(Class, Key)>> {
    let [b'e', letter, object @ ..] = stream else { return Ok(None) };
    let class = Class::ALL.into_iter().find(|class| keys::class_byte(*class) == *letter);
    Ok(Some((class.ok_or_else(|| damaged("a stream has an unknown name"))?, keys::Parts(object).object()?)))
}

/// A block is `crc32 | layout | payload`, where layout 1 is zstd. The payload is the sequence number
/// before its first, each item's distance from the last and its length, and then the items.
fn read_block(stored: &[u8], mut each: impl FnMut(Seq, &[u8]) -> Result<(), StoreError>) -> Result<(), StoreError> {
    let unreadable = || damaged("a log block cannot be read");
    let payload = match codec::checked(stored).ok_or_else(|| damaged("a log block has a wrong checksum"))? {
        [0, payload @ ..] => payload.to_vec(),
        [1, packed @ ..] => {
            let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten().ok_or_else(unreadable)?;
            zstd::bulk::decompress(packed, MAX_BLOCK_BYTES.min(size as usize)).map_err(|_| unreadable())?
        }
        _ => return Err(unreadable().into()),
    };
    let (mut seq, sizes): (Seq, Vec<(Seq, usize)>) = codec::decode(&payload)?;
    let total = sizes.iter().fold(0, |total: usize, (_, size)| total.saturating_add(*size));
    let mut items = payload.len().checked_sub(total).and_then(|start| payload.get(start..)).ok_or_else(unreadable)?;
    sizes.into_iter().try_for_each(|(distance, size)| {
        seq = seq.wrapping_add(distance);
        each(seq, items.split_off(..size).ok_or_else(unreadable)?)
    })
}

pub fn read_store(folder: &Folder, import: &mut Import, progress: Progress<'_>) -> Result<Contents, StoreError> {
    let (mut sled, mut contents) = (folder.open_sled(Load::Usual)?, Contents::default());
    let (_, head) = sled.scan("meta", b"head", &[])?.next().ok_or_else(|| damaged("its head record is gone"))??;
    let (head, mut done, mut opened_at) = (codec::decode::<Head>(&head)?, 0, 0);
    for tree in ["log-blocks", "log-tails"] {
        let mut blocks = sled.scan(tree, b"e", &[])?;
        while let Some((stream, block)) = blocks.next().transpose()? {
            if let Some((class, key)) = entries_of(&stream)? {
                read_block(&block, |seq, item| import.push(class, &key, seq, &codec::decode::<Entry>(item)?.model()))?;
            }
            done += (stream.len() + block.len()) as u64;
            progress("reading", done.min(head.logical_bytes), head.logical_bytes);
            if done - opened_at >= REOPEN_AFTER_BYTES {
                drop((blocks, sled));
                (sled, opened_at) = (folder.open_sled(Load::Usual)?, done);
                blocks = sled.scan(tree, b"e", &[&stream[..], &[0]].concat())?;
            }
        }
    }
    for entry in sled.scan("checkpoints", &[], &[])? {
        contents.positions.extend([entry.and_then(|(source, stored)| position(&source, &stored))?]);
    }
    head.fill(&mut contents);
    Ok(contents)
}

pub fn read_backup(records: &mut Records<'_>, import: &mut Import) -> Result<Contents, StoreError> {
    let mut contents = Contents::default();
    loop {
        match codec::decode(records.read()?)? {
            BackupRecord::Items(stream, items) => {
                let Some((class, key)) = entries_of(&stream)? else { continue };
                for (seq, item) in items {
                    import.push(class, &key, seq, &codec::decode::<Entry>(&item)?.model())?;
                }
            }
            BackupRecord::Position(source, stored) => contents.positions.extend([position(&source, &stored)?]),
            BackupRecord::Head(head) => head.fill(&mut contents),
            BackupRecord::End(checksum) => return records.end(checksum).map(|()| contents),
        }
    }
}
