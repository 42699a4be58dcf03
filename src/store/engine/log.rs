//! The log in sled: the rows that are not sealed yet, and the catalogue of those that are.
//!
//! A block is one commit's rows of one class, under the last one's sequence number. So the log is
//! only ever appended to, and trimmed from its start.

use std::collections::HashMap;

use bytes::Bytes;
use itertools::Itertools;
use serde::de::DeserializeOwned;

use super::batch::{Batch, Tree};
use super::blocks::{Block, StoredRow};
use super::db::Db;
use crate::model::{Class, Read, Seq};
use crate::store::format::catalogue::Catalogue;
use crate::store::format::codec::{self, damaged};
use crate::store::format::keys;
use crate::store::format::patch::Anchor;
use crate::store::format::row::Row;

const CATALOGUE_KEY: &[u8] = b"catalogue";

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
        let mut row = stored.to_row(Bytes::copy_from_slice);
        if stored.is_patch || row.record.is_large() {
            row.record = self.0.entry(row.object.clone()).or_default().unpack(row.record.bytes, stored.is_patch)?;
        }
        Ok(row)
    }
}

fn key(class: Class, seq: Seq) -> Vec<u8> {
    keys::Builder::new(&[keys::class_byte(class)]).seq(seq).0
}

/// The rows must have been packed by the same [`Anchors`] as all others since the last seal.
pub fn append(batch: &mut Batch, class: Class, rows: &[Row]) -> Read<()> {
    rows.last().map_or(Ok(()), |last| Block::put(batch, Tree::Log, &key(class, last.seq), rows))
}

/// The blocks that have not been sealed.
pub fn blocks(db: &Db, class: Class, sealed: Seq) -> impl Iterator<Item = Read<Block>> {
    Block::scan(db, Tree::Log, &[keys::class_byte(class)], &key(class, sealed.saturating_add(1)))
}

/// The rows of a class's unsealed blocks. Each block is given as its encoded list.
pub fn rows<Rows: FromIterator<Row>>(lists: impl Iterator<Item = Read<Bytes>>) -> Read<Rows> {
    let mut anchors = Anchors::default();
    let unpack = |list: Read<Bytes>| -> Read<Vec<Row>> {
        codec::decode::<Vec<StoredRow<'_>>>(&list?)?.iter().map(|stored| anchors.unpack(stored)).collect()
    };
    lists.map(unpack).flatten_ok().collect()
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

/// `C` is the catalogue as the store's format has it.
pub fn catalogue<C: DeserializeOwned>(db: &Db) -> Read<C> {
    let stored = db.get(Tree::Catalogue, CATALOGUE_KEY)?.unwrap_or_default();
    codec::decode(codec::checked(&stored).ok_or_else(|| damaged("its catalogue is gone or has a wrong checksum"))?)
}
