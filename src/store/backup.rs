//! Backups: the log and the checkpoints, free of sled's files and of the log's own blocks.
//!
//! A backup is a zstd stream, with a checksum in each frame. Inside are the line
//! `vpa-index backup FORMAT`, then records, each a 32-bit length and bincode. The last record holds
//! a CRC-32 of all before it, so a backup that is cut short is refused.
//!
//! It is read a chunk at a time, up to the sequence number at which it began. Pruning goes on
//! meanwhile, so it is the horizons at the *end* that it records.

use std::io::{self, BufRead, BufReader, Read as _, Write};
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::block::Item;
use super::db::{Db, Tree};
use super::draft::Draft;
use super::folder::Folder;
use super::head::Head;
use super::keys::{self, StreamId};
use super::stream::Stream;
use super::{Mode, Progress, Snapshot, Store, StoreError, codec, derive, migrate};
use crate::model::{Class, Seq};
use crate::rules::{Read, ReadError};

const SIGNATURE: &str = "vpa-index backup ";
const CHUNK_BYTES: usize = 256 << 10;
/// A record is a chunk and at most one object more.
const MAX_RECORD_BYTES: u32 = 64 << 20;

#[derive(Serialize, Deserialize)]
enum Record {
    Items { stream: ByteBuf, items: Vec<(Seq, ByteBuf)> },
    Checkpoint { source: ByteBuf, checkpoint: ByteBuf },
    Head(Head),
    End { checksum: u32 },
}

/// Yields a backup's bytes.
pub struct Backup {
    store: Arc<Store>,
    pinned: Head,
    pending: Vec<u8>,
    checksum: crc32fast::Hasher,
    /// The stream to go on with and the last item sent of it; `None` once all is sent.
    cursor: Option<(Vec<u8>, Seq)>,
}

impl Backup {
    pub fn begin(store: Arc<Store>, snapshot: &Snapshot) -> Read<Self> {
        let mut backup = Self {
            store,
            pinned: snapshot.head.clone(),
            pending: format!("{SIGNATURE}{}\n", migrate::FORMAT).into_bytes(),
            checksum: crc32fast::Hasher::new(),
            cursor: Some((Vec::new(), 0)),
        };
        for entry in snapshot.db.scan(Tree::Checkpoints, &[], &[]) {
            let [source, checkpoint] = <[_; 2]>::from(entry?).map(|bytes| ByteBuf::from(bytes.to_vec()));
            backup.push(&Record::Checkpoint { source, checkpoint })?;
        }
        Ok(backup)
    }

    pub fn seq(&self) -> Seq {
        self.pinned.seq
    }

    fn push(&mut self, record: &Record) -> Read<()> {
        let bytes = codec::encode(record)?;
        self.checksum.update(&bytes);
        self.pending.extend(u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_le_bytes());
        self.pending.extend(bytes);
        Ok(())
    }

    fn fill(&mut self, snapshot: &Snapshot, (start, sent): (Vec<u8>, Seq)) -> Read<()> {
        if snapshot.head.store_id != self.pinned.store_id {
            return Err(ReadError::Unavailable("it was replaced during the backup; take another".into()));
        }
        for stream in Stream::scan(&snapshot.db, &[], &start) {
            let stream = stream?;
            let id = stream.id();
            if self.pending.len() >= CHUNK_BYTES {
                self.cursor = Some((id.to_vec(), 0));
                return Ok(());
            }
            if !derive::is_original(Tree::Tails, id) {
                continue;
            }
            // An object is read in one go: pruned halfway, it could lose its deletion.
            let may_pause = matches!(StreamId::decode(id)?, StreamId::Journal(_));
            let (mut items, mut size) = (Vec::new(), 0);
            for item in stream.after(if id == start { sent } else { 0 }) {
                let item = item?;
                if item.seq > self.pinned.seq {
                    break;
                }
                size += item.bytes.len();
                items.push((item.seq, ByteBuf::from(item.bytes)));
                if size >= CHUNK_BYTES {
                    self.push(&Record::Items { stream: ByteBuf::from(id), items: std::mem::take(&mut items) })?;
                    size = 0;
                    if may_pause {
                        self.cursor = Some((id.to_vec(), item.seq));
                        return Ok(());
                    }
                }
            }
            if !items.is_empty() {
                self.push(&Record::Items { stream: ByteBuf::from(id), items })?;
            }
        }
        self.end(&snapshot.head)
    }

    fn end(&mut self, now: &Head) -> Read<()> {
        if Class::ALL.iter().any(|class| now.event_horizon(*class).seq > self.pinned.seq) {
            return Err(ReadError::Unavailable("pruning overtook the backup; take another".into()));
        }
        let head = Head {
            horizons: now.horizons.clone(),
            thinned: now.thinned,
            unswept: Class::ALL.to_vec(),
            ..self.pinned.clone()
        };
        self.push(&Record::Head(head))?;
        self.push(&Record::End { checksum: self.checksum.clone().finalize() })
    }
}

impl Iterator for Backup {
    type Item = Read<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        let (cursor, store) = (self.cursor.take()?, Arc::clone(&self.store));
        let filled = store.read().and_then(|snapshot| self.fill(&snapshot, cursor));
        if let Err(ReadError::Damaged(cause)) = &filled {
            store.report_damage(cause);
        }
        Some(filled.and_then(|()| {
            compress(&std::mem::take(&mut self.pending)).map_err(|error| ReadError::Unavailable(error.to_string()))
        }))
    }
}

fn compress(bytes: &[u8]) -> io::Result<Vec<u8>> {
    let mut encoder = zstd::Encoder::new(Vec::new(), zstd::DEFAULT_COMPRESSION_LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.write_all(bytes)?;
    encoder.finish()
}

fn unusable(cause: impl std::fmt::Display) -> StoreError {
    StoreError::Refused(format!("the backup is damaged or cut short: {cause}"))
}

/// Makes a store in an empty folder, and checks it. Returns the last sequence number.
pub fn restore(backup: impl io::Read, path: &Path, progress: Progress<'_>) -> Result<Seq, StoreError> {
    // A fresh volume has a `lost+found`, and a failed restore leaves the lock.
    let mut entries = std::fs::read_dir(path).into_iter().flatten().flatten();
    if entries.any(|entry| {
        entry.file_name() != "lock" && entry.file_name() != "lost+found" && entry.file_name() != "store.new"
    }) {
        return Err(StoreError::Refused(format!("{} is not empty; restore into a new folder", path.display())));
    }
    let mut records = BufReader::new(zstd::Decoder::new(backup).map_err(unusable)?);
    read_signature(&mut records, path)?;
    let folder = Folder::lock(path, Mode::Serve)?;
    let mut seq = 0;
    let built = folder.build(migrate::FORMAT, |db| {
        seq = load(&mut records, db)?.seq;
        Ok(derive::derive_and_check(db, &|bytes, total| progress(bytes, 2 * total))?)
    });
    built.map_err(|error| error.damage().map(unusable).unwrap_or(error))?;
    folder.swap_in()?;
    folder.sync(seq)?;
    Ok(seq)
}

fn read_signature(records: &mut impl BufRead, path: &Path) -> Result<(), StoreError> {
    let mut line = String::new();
    let read = records.take(64).read_line(&mut line);
    let format = line.strip_prefix(SIGNATURE).and_then(|rest| rest.strip_suffix('\n')?.parse().ok());
    match format.filter(|format| *format > 0) {
        Some(format) => migrate::refuse_newer(path, Some(format))
            .map_err(|_| StoreError::Refused(format!("the backup has format {format}, which needs a newer vpa-index"))),
        None => {
            let cause = read.err().map(|error| format!(" ({error})")).unwrap_or_default();
            Err(StoreError::Refused(format!("this is no vpa-index backup, or a damaged one{cause}")))
        }
    }
}

fn load(records: &mut impl BufRead, db: &Db) -> Result<Head, StoreError> {
    let mut draft = Draft::new(db, Head::default());
    let mut running = crc32fast::Hasher::new();
    loop {
        let bytes = read_record(records).map_err(unusable)?;
        match codec::decode(&bytes)? {
            Record::Items { stream, items } => {
                StreamId::decode(&stream)?;
                for (seq, bytes) in items {
                    draft.append(stream.to_vec(), Item { seq, bytes: bytes.into_vec().into() })?;
                }
            }
            Record::Checkpoint { source, checkpoint } => {
                keys::Parts(&source).object()?;
                draft.batch.put(Tree::Checkpoints, source.into_vec(), checkpoint.into_vec());
            }
            // From here on its sequence numbers mean other events than the original's.
            Record::Head(head) => draft.head = Head { store_id: Head::new_id(), ..head },
            Record::End { checksum } => {
                // Reading on also makes zstd check the last frame.
                if checksum != running.finalize() || !records.fill_buf().map_err(unusable)?.is_empty() {
                    return Err(unusable("its checksum is wrong"));
                }
                return Ok(derive::finish(draft)?);
            }
        }
        running.update(&bytes);
        derive::roll(&mut draft)?;
    }
}

fn read_record(records: &mut impl BufRead) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    records.read_exact(&mut length)?;
    let length = u32::from_le_bytes(length);
    if length > MAX_RECORD_BYTES {
        return Err(io::Error::other("a record is too large"));
    }
    let mut bytes = vec![0; length as usize];
    records.read_exact(&mut bytes)?;
    Ok(bytes)
}
