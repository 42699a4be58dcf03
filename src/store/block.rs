//! A block: consecutive items of one stream, compressed and checksummed.
//!
//! `crc32 | layout | payload`. The payload is a list of (distance from the previous sequence
//! number, length), followed by the items' bytes.

use std::cell::RefCell;

use bytes::Bytes;

use super::codec::{self, damaged};
use crate::model::Seq;
use crate::rules::{Read, ReadError};

const PLAIN: u8 = 0;
const COMPRESSED: u8 = 1;
const LEVEL: i32 = 1;
/// Far above any block, which holds at most one oversized object. Stops a corrupt size.
const MAX_PAYLOAD: u64 = 256 << 20;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Item {
    pub seq: Seq,
    pub bytes: Bytes,
}

impl Item {
    pub fn of(seq: Seq, value: &impl serde::Serialize) -> Read<Self> {
        Ok(Self { seq, bytes: codec::encode(value)?.into() })
    }
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    /// The last sequence number of the block before, or 0. That block may have been pruned.
    pub previous: Seq,
    pub items: Vec<Item>,
}

thread_local! {
    // Setting up a context costs more than compressing a small block.
    static COMPRESSOR: RefCell<zstd::zstd_safe::CCtx<'static>> = RefCell::default();
    static DECOMPRESSOR: RefCell<zstd::zstd_safe::DCtx<'static>> = RefCell::default();
}

/// Roughly what items take up before compression.
pub fn weight(items: &[Item]) -> usize {
    items.iter().map(|item| item.bytes.len() + 4).sum()
}

impl Block {
    pub fn last_seq(&self) -> Seq {
        self.items.last().map_or(self.previous, |item| item.seq)
    }

    pub fn encode(&self) -> Read<Vec<u8>> {
        let mut before = self.previous;
        let sizes = self
            .items
            .iter()
            .map(|item| (item.seq.wrapping_sub(std::mem::replace(&mut before, item.seq)), item.bytes.len()));
        let mut payload = codec::encode(&(self.previous, sizes.collect::<Vec<_>>()))?;
        self.items.iter().for_each(|item| payload.extend_from_slice(&item.bytes));
        // One item has little to be compressed against, and most streams never get a second.
        let (layout, payload) = if self.items.len() > 1 { (COMPRESSED, compress(&payload)?) } else { (PLAIN, payload) };
        let mut checksum = crc32fast::Hasher::new();
        checksum.update(&[layout]);
        checksum.update(&payload);
        Ok([&checksum.finalize().to_le_bytes()[..], &[layout], &payload].concat())
    }

    pub fn decode(stored: &[u8]) -> Read<Self> {
        let cut_short = || damaged("a log block is cut short");
        let (checksum, body) = stored.split_first_chunk().ok_or_else(cut_short)?;
        if crc32fast::hash(body) != u32::from_le_bytes(*checksum) {
            return Err(damaged("a log block has a wrong checksum"));
        }
        let payload = Bytes::from(match body.split_first().ok_or_else(cut_short)? {
            (&PLAIN, payload) => payload.to_vec(),
            (&COMPRESSED, payload) => decompress(payload)?,
            _ => return Err(damaged("a log block has an unknown layout")),
        });
        let (previous, sizes): (Seq, Vec<(Seq, usize)>) = codec::decode(&payload)?;
        let total = sizes.iter().fold(0, |total: usize, (_, size)| total.saturating_add(*size));
        let mut rest = payload.slice(payload.len().checked_sub(total).ok_or_else(cut_short)?..);
        let mut seq = previous;
        let items = sizes.into_iter().map(|(distance, size)| {
            seq = seq.wrapping_add(distance);
            Item { seq, bytes: rest.split_to(size) }
        });
        Ok(Self { previous, items: items.collect() })
    }
}

fn compress(payload: &[u8]) -> Read<Vec<u8>> {
    let mut packed = Vec::with_capacity(zstd::zstd_safe::compress_bound(payload.len()));
    let result = COMPRESSOR.with_borrow_mut(|context| context.compress(&mut packed, payload, LEVEL));
    result.map_err(|code| ReadError::Unavailable(zstd::zstd_safe::get_error_name(code).into()))?;
    Ok(packed)
}

fn decompress(packed: &[u8]) -> Read<Vec<u8>> {
    let unreadable = || damaged("a log block does not decompress");
    let size = zstd::zstd_safe::get_frame_content_size(packed).ok().flatten();
    let size = size.filter(|size| *size <= MAX_PAYLOAD).ok_or_else(unreadable)?;
    let mut payload = Vec::with_capacity(usize::try_from(size).map_err(|_| unreadable())?);
    let result = DECOMPRESSOR.with_borrow_mut(|context| context.decompress(&mut payload, packed));
    result.map_err(|_| unreadable())?;
    Ok(payload)
}
