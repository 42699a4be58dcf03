//! The log in sled: the rows that are not sealed yet, and the catalogue of those that are.
//!
//! A value is a checksum and one commit's rows of one class, under the last one's sequence
//! number. So the log is only ever appended to, and trimmed from its start.

use std::collections::HashMap;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::batch::{Batch, Tree, piece_key};
use super::db::Db;
use crate::model::{Class, Seq, Time};
use crate::rules::Read;
use crate::store::format::catalogue::Catalogue;
use crate::store::format::codec::{self, damaged};
use crate::store::format::keys;
use crate::store::format::patch::{Anchor, Packed};
use crate::store::format::row::{Role, Row};

const CATALOGUE_KEY: &[u8] = b"catalogue";

/// A row as the log, a backup and a sort have it.
#[derive(Serialize, Deserialize)]
pub struct StoredRow<'a> {
    #[serde(with = "serde_bytes")]
    object: &'a [u8],
    seq: Seq,
    time: Time,
    role: Role,
    is_patch: bool,
    #[serde(with = "serde_bytes")]
    record: &'a [u8],
}

impl<'a> StoredRow<'a> {
    pub fn of(row: &'a Row) -> Self {
        let Row { object, seq, time, role, record } = row;
        Self { object, seq: *seq, time: *time, role: *role, is_patch: record.anchor.is_some(), record: &record.bytes }
    }
}

/// The anchors of the large objects in a run of rows, for whoever writes or reads it in order.
#[derive(Default)]
pub struct Anchors(HashMap<Bytes, Anchor>);

impl Anchors {
    pub fn pack(&mut self, mut row: Row) -> Read<Row> {
        if row.record.is_large() {
            row.record = self.0.entry(row.object.clone()).or_default().pack(row.record)?;
        }
        Ok(row)
    }

    pub fn unpack(&mut self, stored: &StoredRow<'_>) -> Read<Row> {
        let (object, bytes) = (Bytes::copy_from_slice(stored.object), Bytes::copy_from_slice(stored.record));
        let mut record = Packed::whole(bytes);
        if stored.is_patch || record.is_large() {
            record = self.0.entry(object.clone()).or_default().unpack(record.bytes, stored.is_patch)?;
        }
        Ok(Row { object, seq: stored.seq, time: stored.time, role: stored.role, record })
    }
}

fn key(class: Class, seq: Seq) -> Vec<u8> {
    keys::Builder::new(&[keys::class_byte(class)]).seq(seq).0
}

/// The rows must have been packed by the same [`Anchors`] as all others since the last seal.
pub fn append(batch: &mut Batch, class: Class, rows: &[Row]) -> Read<()> {
    if let Some(last) = rows.last() {
        let value = codec::encode(&Vec::from_iter(rows.iter().map(StoredRow::of)))?;
        batch.put_in_pieces(Tree::Log, &key(class, last.seq), &codec::with_checksum(&value));
    }
    Ok(())
}

pub fn load(db: &Db, class: Class, sealed: Seq, mut push: impl FnMut(Row)) -> Read<()> {
    let (mut anchors, mut value) = (Anchors::default(), Vec::new());
    let mut pieces = db.scan(Tree::Log, &[keys::class_byte(class)], &key(class, sealed.saturating_add(1))).peekable();
    while let Some(piece) = pieces.next() {
        value.extend_from_slice(&piece?.1);
        if matches!(pieces.peek(), Some(Ok((next, _))) if !next.ends_with(&piece_key(&[], 0))) {
            continue;
        }
        let rows = codec::checked(&value).ok_or_else(|| damaged("a part of the log has a wrong checksum"))?;
        for stored in codec::decode::<Vec<StoredRow<'_>>>(rows)? {
            push(anchors.unpack(&stored)?);
        }
        value.clear();
    }
    Ok(())
}

/// Removes up to `limit` pieces that have been sealed. Returns whether there were any.
pub fn trim(db: &Db, batch: &mut Batch, class: Class, sealed: Seq, limit: usize) -> Read<bool> {
    let (unsealed, before) = (key(class, sealed.saturating_add(1)), batch.len());
    for piece in db.scan(Tree::Log, &[keys::class_byte(class)], &[]).take(limit) {
        match piece? {
            (key, _) if *key < *unsealed => batch.remove(Tree::Log, key.to_vec()),
            _ => break,
        }
    }
    Ok(batch.len() > before)
}

pub fn put_catalogue(batch: &mut Batch, catalogue: &Catalogue) -> Read<()> {
    batch.put(Tree::Catalogue, CATALOGUE_KEY.to_vec(), codec::with_checksum(&codec::encode(catalogue)?));
    Ok(())
}

pub fn catalogue(db: &Db) -> Read<Catalogue> {
    let stored = db.get(Tree::Catalogue, CATALOGUE_KEY)?.unwrap_or_default();
    codec::decode(codec::checked(&stored).ok_or_else(|| damaged("its catalogue is gone or has a wrong checksum"))?)
}
