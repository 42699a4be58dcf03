//! Rows as sled holds them: many to a block, which is compressed, checksummed and cut into pieces.

use bytes::Bytes;
use itertools::Itertools;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree};
use super::db::Db;
use crate::model::{Read, ReadError, Seq, Time};
use crate::store::format::codec::{self, damaged};
use crate::store::format::compression;
use crate::store::format::patch::Packed;
use crate::store::format::row::{Role, Row};

/// Sixteen values make one of sled's pages. It writes a page above 128 KiB to a file of its own at
/// every few changes, and is slow to remove the outdated files.
const PIECE_BYTES: usize = 4 << 10;
const COMPRESSION_LEVEL: i32 = 1;

/// A row as a block, a backup and a sort have it.
#[derive(Serialize, Deserialize)]
pub struct StoredRow<'a> {
    #[serde(with = "serde_bytes")]
    object: &'a [u8],
    seq: Seq,
    time: Time,
    role: Role,
    pub is_patch: bool,
    #[serde(with = "serde_bytes")]
    record: &'a [u8],
}

impl<'a> StoredRow<'a> {
    pub fn of(row: &'a Row) -> Self {
        let Row { object, seq, time, role, record } = row;
        Self { object, seq: *seq, time: *time, role: *role, is_patch: record.anchor.is_some(), record: &record.bytes }
    }

    /// A record that is a patch comes without its anchor, which the caller must give it.
    pub fn to_row(&self, keep: impl Fn(&[u8]) -> Bytes) -> Row {
        let Self { seq, time, role, .. } = *self;
        Row { object: keep(self.object), seq, time, role, record: Packed::whole(keep(self.record)) }
    }
}

pub struct Block {
    /// Each piece is under this key and its own number.
    pub key: Vec<u8>,
    pieces: u32,
    /// The block's bytes without the checksum, which has been found right.
    pub bytes: Vec<u8>,
}

impl Block {
    pub fn put(batch: &mut Batch, tree: Tree, key: &[u8], rows: &[Row]) -> Read<()> {
        let encoded = codec::encode(&Vec::from_iter(rows.iter().map(StoredRow::of)))?;
        let compressed = compression::compress(&encoded, COMPRESSION_LEVEL)
            .map_err(|error| ReadError::Unavailable(format!("rows cannot be compressed: {error}")))?;
        for (number, piece) in (0..).zip(codec::with_checksum(&compressed).chunks(PIECE_BYTES)) {
            batch.put(tree, piece_key(key, number), piece);
        }
        Ok(())
    }

    /// The blocks under `prefix`, from `start` on.
    #[expect(clippy::result_large_err, reason = "`coalesce` returns the items that it keeps apart as an `Err`")]
    pub fn scan<'a>(db: &'a Db, tree: Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<Self>> + use<'a> {
        let pieces = db.scan(tree, prefix, start).map_ok(|(key, piece)| {
            let key = key.split_last_chunk::<4>().map_or(&key[..], |(key, _number)| key).to_vec();
            Self { key, pieces: 1, bytes: piece.to_vec() }
        });
        let blocks = pieces.coalesce(|block, next| match (block, next) {
            (Ok(mut block), Ok(next)) if block.key == next.key => {
                block.bytes.extend(next.bytes);
                Ok(Ok(Self { pieces: block.pieces + 1, ..block }))
            }
            // The rest of the block may be what could not be read.
            (Ok(_), Err(error)) => Ok(Err(error)),
            separate => Err(separate),
        });
        blocks.map(move |block| {
            let block = block?;
            let wrong = || damaged(format!("a part of the {} has a wrong checksum", tree.name()));
            Ok(Self { bytes: codec::checked(&block.bytes).ok_or_else(wrong)?.to_vec(), ..block })
        })
    }

    pub fn remove(&self, batch: &mut Batch, tree: Tree) {
        (0..self.pieces).for_each(|number| batch.remove(tree, piece_key(&self.key, number)));
    }

    /// The encoded list of the block's [`StoredRow`]s.
    pub fn decompress(&self) -> Read<Bytes> {
        compression::decompress(&self.bytes)
            .map(Bytes::from)
            .map_err(|cause| damaged(format!("a block cannot be read: {cause}")))
    }
}

fn piece_key(key: &[u8], number: u32) -> Vec<u8> {
    [key, &number.to_be_bytes()].concat()
}
