//! Backups: the segments as they are, the recent rows and the positions, free of sled's files.
//!
//! A backup is a zstd stream, with a checksum in each frame. Inside are the line
//! `vpa-index backup FORMAT`, then records, each a 32-bit length and bincode. The last record holds
//! a CRC-32 of all before it, so a backup that is cut short is refused.
//!
//! A backup's segments stay on disk until it is over, whatever is pruned.
//!
//! The lengths are little-endian, so a backup does not depend on the machine's byte order.

use std::collections::VecDeque;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use crate::model::{Class, Read, ReadError, Seq};
use crate::store::engine::blocks::StoredRow;
use crate::store::engine::positions;
use crate::store::format::catalogue::Catalogue;
use crate::store::format::head::Head;
use crate::store::format::row::Row;
use crate::store::format::{self, FORMAT, REVISION, codec, compression, records};
use crate::store::segment::Segment;
use crate::store::snapshot::Snapshot;

pub const SIGNATURE: &str = "vpa-index backup ";
const CHUNK_BYTES: usize = 256 << 10;

#[derive(Serialize, Deserialize)]
pub enum Record<'a> {
    /// The first record of every backup.
    Revision(u32),
    Head(Box<(Head, Catalogue)>),
    Position(ByteBuf, ByteBuf),
    Row(records::Class, #[serde(borrow)] StoredRow<'a>),
    /// A piece of a segment's file, with the segment's id and the piece's offset.
    Segment(u64, u64, ByteBuf),
    End {
        checksum: u32,
    },
}

/// Yields a backup's bytes.
pub struct Backup {
    seq: Seq,
    rows: VecDeque<(Class, Row)>,
    segments: VecDeque<Arc<Segment>>,
    /// How much of the first segment has been sent.
    sent: u64,
    pending: Vec<u8>,
    checksum: crc32fast::Hasher,
    is_over: bool,
}

impl Backup {
    pub fn begin(snapshot: &Snapshot<'_>) -> Read<Self> {
        let history = snapshot.log();
        let rows = Class::ALL.map(|class| history.logs[class].recent.rows().map(move |row| (class, row.clone())));
        let mut backup = Self {
            seq: snapshot.head().seq,
            rows: rows.into_iter().flatten().collect(),
            segments: history.segments().cloned().collect(),
            sent: 0,
            pending: format!("{SIGNATURE}{FORMAT}\n").into_bytes(),
            checksum: crc32fast::Hasher::new(),
            is_over: false,
        };
        backup.push(&Record::Revision(REVISION))?;
        backup.push(&Record::Head(Box::new((snapshot.head().clone(), history.catalogue.clone()))))?;
        for (source, stored) in &snapshot.committed.positions {
            backup.push(&Record::Position(positions::key(source).into(), stored.encode()?.into()))?;
        }
        Ok(backup)
    }

    pub fn seq(&self) -> Seq {
        self.seq
    }

    fn push(&mut self, record: &Record<'_>) -> Read<()> {
        let bytes = codec::encode(record)?;
        self.checksum.update(&bytes);
        self.pending.extend(u32::try_from(bytes.len()).unwrap_or(u32::MAX).to_le_bytes());
        self.pending.extend(bytes);
        Ok(())
    }

    fn fill(&mut self) -> Read<Vec<u8>> {
        while self.pending.len() < CHUNK_BYTES && !self.is_over {
            if let Some((class, row)) = self.rows.pop_front() {
                self.push(&Record::Row(format::Record::of(&class), StoredRow::of(&row)))?;
            } else if let Some(segment) = self.segments.pop_front() {
                self.push_piece_of(segment)?;
            } else {
                self.push(&Record::End { checksum: self.checksum.clone().finalize() })?;
                self.is_over = true;
            }
        }
        compression::checked_frame(&std::mem::take(&mut self.pending))
            .map_err(|error| ReadError::Unavailable(error.to_string()))
    }

    fn push_piece_of(&mut self, segment: Arc<Segment>) -> Read<()> {
        // Better to fail now than at the restore.
        if self.sent == 0 {
            segment.check()?;
        }
        let (start, size) = (std::mem::take(&mut self.sent), segment.listing.file_bytes);
        let end = size.min(start + CHUNK_BYTES as u64);
        self.push(&Record::Segment(segment.listing.id, start, segment.file_bytes(start..end)?.into()))?;
        if end < size {
            self.sent = end;
            self.segments.push_front(segment);
        }
        Ok(())
    }
}

impl Iterator for Backup {
    type Item = Read<Vec<u8>>;

    fn next(&mut self) -> Option<Self::Item> {
        (!self.is_over).then(|| self.fill().inspect_err(|_| self.is_over = true))
    }
}
