//! The state in sled: for each class, the last row of every live object, by kind, namespace and name.
//!
//! sled's cost follows its number of keys, so the rows are packed into pages. A page is a block under the key of its
//! last object. An event does not rewrite one: it is in the log, which a reader lays over the pages, and it is folded
//! into its page only before a seal takes it out of the log.

use itertools::Itertools;

use super::batch::{Batch, Tree};
use super::blocks::{Block, StoredRow};
use super::db::Db;
use crate::model::{Class, Read};
use crate::store::format::part::{Iter, flattened};
use crate::store::format::patch::Packed;
use crate::store::format::row::Row;
use crate::store::format::{codec, keys};

/// The size of a page's rows. Compressed, they usually fit one of sled's values.
const PAGE_BYTES: usize = 32 << 10;
/// A step of folding ends once it has packed this much.
const STEP_BYTES: usize = 4 << 20;

fn key(class: Class, object: &[u8]) -> Vec<u8> {
    [&[keys::class_byte(class)], object].concat()
}

/// The pages that may hold objects from `start` on.
pub fn pages<'a>(db: &'a Db, class: Class, start: &[u8]) -> impl Iterator<Item = Read<Block>> + use<'a> {
    Block::scan(db, Tree::State, &key(class, &[]), &key(class, start))
}

fn last_object(page: &Block) -> &[u8] {
    page.key.get(1..).unwrap_or_default()
}

pub fn rows(page: &Block) -> Read<Vec<Row>> {
    let bytes = page.decompress()?;
    let stored: Vec<StoredRow<'_>> = codec::decode(&bytes)?;
    Ok(stored.iter().map(|row| row.to_row(|part| bytes.slice_ref(part))).collect())
}

/// The rows of one class's pages, from an object on.
pub fn rows_from(pages: &[Block], start: Vec<u8>) -> Iter<'_, Row> {
    let (_, later) = pages.split_at(pages.partition_point(|page| *last_object(page) < *start));
    let rows = later.iter().flat_map(|page| flattened(rows(page).map(|rows| rows.into_iter().map(Ok))));
    Box::new(rows.skip_while(move |row| row.as_ref().is_ok_and(|row| *row.object < *start)))
}

/// Takes some rows off the start of `changed`, and adds the writes that bring their pages up to date. `changed` has
/// one row for each object, in the order of their keys. The batch must be committed before the next step.
pub fn fold_some(db: &Db, batch: &mut Batch, class: Class, changed: &mut &[Row]) -> Read<()> {
    let mut packed = 0;
    while let Some(first) = changed.first().filter(|_| packed < STEP_BYTES) {
        let page = pages(db, class, &first.object).next().transpose()?;
        let mut fresh = Vec::new();
        while packed < STEP_BYTES
            && changed.first().is_some_and(|row| page.as_ref().is_none_or(|page| *row.object <= *last_object(page)))
            && let Some(row) = changed.split_off_first()
        {
            let row = Row { record: Packed::whole(row.record.expand()?), ..row.clone() };
            packed += size(fresh.push_mut(row));
        }
        let old = page.as_ref().map(rows).transpose()?.unwrap_or_default();
        packed += old.iter().map(size).sum::<usize>();
        page.iter().for_each(|page| page.remove(batch, Tree::State));
        let latest = fresh.into_iter().merge_join_by(old, |a, b| a.object.cmp(&b.object)).map(|both| both.into_left());
        put_pages(batch, class, &latest.filter(|row| row.role.lasts()).collect_vec())?;
    }
    Ok(())
}

/// The pages are of about equal size, so that a full one that grows does not leave a tiny one behind.
fn put_pages(batch: &mut Batch, class: Class, rows: &[Row]) -> Read<()> {
    let total: usize = rows.iter().map(size).sum();
    let (each, mut filled) = (total.div_ceil(total.div_ceil(PAGE_BYTES).max(1)), 0);
    let ends_page = |row: &Row| {
        filled = if filled >= each { size(row) } else { filled + size(row) };
        filled >= each
    };
    for page in rows.split_inclusive(ends_page) {
        page.last().map_or(Ok(()), |last| Block::put(batch, Tree::State, &key(class, &last.object), page))?;
    }
    Ok(())
}

fn size(row: &Row) -> usize {
    row.object.len() + row.record.bytes.len()
}
