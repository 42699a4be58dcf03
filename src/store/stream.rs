//! A stream: items in order of sequence number, as a run of sealed blocks and one small tail.
//!
//! Appending rewrites only the tail. When that outgrows its limit, all but its newest item move
//! into the last block, or start a new one. So the number of keys follows the number of streams,
//! and a stream exists exactly as long as its tail does.

use itertools::Itertools;

use super::block::{Block, Item, weight};
use super::db::{Batch, Db, Tree};
use super::keys::{self, Bytes};
use crate::model::Seq;
use crate::rules::Read;

const TAIL_BYTES: usize = 1_500;
/// Before compression. Sixteen blocks make one of sled's leaves, and a leaf above 128 KiB would go
/// to a file of its own that sled never syncs.
const BLOCK_BYTES: usize = 12_000;
/// Blocks removed in one transaction.
const BLOCKS_PER_STEP: usize = 100;

pub struct Stream<'a> {
    db: &'a Db,
    id: Vec<u8>,
    tail: Block,
}

impl<'a> Stream<'a> {
    /// Empty if there is no such stream.
    pub fn open(db: &'a Db, id: Vec<u8>) -> Read<Self> {
        let tail = db.get(Tree::Tails, &id)?.map(|bytes| Block::decode(&bytes)).transpose()?;
        Ok(Self { db, id, tail: tail.unwrap_or_default() })
    }

    /// The streams whose id has this prefix, from `start` on.
    pub fn scan(db: &'a Db, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<Self>> + use<'a> {
        db.scan(Tree::Tails, prefix, start).map(move |entry| {
            let (id, tail) = entry?;
            Ok(Self { db, id: id.to_vec(), tail: Block::decode(&tail)? })
        })
    }

    pub fn id(&self) -> &[u8] {
        &self.id
    }

    pub fn last(&self) -> Option<&Item> {
        self.tail.items.last()
    }

    /// About what it takes up in the store. For showing progress.
    pub fn stored_bytes(&self) -> Read<u64> {
        let tail = self.db.get(Tree::Tails, &self.id)?.map_or(0, |tail| self.id.len() + tail.len());
        let blocks = (self.tail.previous != 0).then(|| self.db.scan(Tree::Blocks, &self.id, &[]));
        let mut sizes = blocks.into_iter().flatten().map_ok(|(key, block)| key.len() + block.len());
        Ok(sizes.fold_ok(tail, |total, size| total + size)? as u64)
    }

    /// The sealed blocks that reach `seq` or beyond.
    fn blocks_from(&self, seq: Seq) -> impl Iterator<Item = Read<Block>> + use<> {
        let exist = self.tail.previous != 0 && seq <= self.tail.previous;
        let stored = exist.then(|| self.db.scan(Tree::Blocks, &self.id, &block_key(&self.id, seq)));
        stored.into_iter().flatten().map(|entry| Block::decode(&entry?.1))
    }

    /// The items beyond `seq`, in order.
    pub fn after(&self, seq: Seq) -> impl Iterator<Item = Read<Item>> + use<> {
        let blocks = self.blocks_from(seq.saturating_add(1)).chain([Ok(self.tail.clone())]);
        blocks.map_ok(|block| block.items).flatten_ok().filter_ok(move |item| item.seq > seq)
    }

    /// The last item at or before `seq`.
    pub fn at(&self, seq: Seq) -> Read<Option<Item>> {
        let reaching = self.blocks_from(seq).next().transpose()?;
        let block = reaching.as_ref().unwrap_or(&self.tail);
        if let Some(item) = block.items.iter().rfind(|item| item.seq <= seq) {
            return Ok(Some(item.clone()));
        }
        let before = self.db.get(Tree::Blocks, &block_key(&self.id, block.previous))?;
        let before = before.map(|bytes| Block::decode(&bytes)).transpose()?;
        Ok(before.and_then(|mut block| block.items.pop()))
    }

    /// Removes items before `seq`. Returns false if there were too many for one step.
    pub fn drop_before(mut self, batch: &mut Batch, seq: Seq) -> Read<bool> {
        for (count, block) in self.blocks_from(0).enumerate() {
            let mut block = block?;
            if count == BLOCKS_PER_STEP {
                return Ok(false);
            }
            let key = block_key(&self.id, block.last_seq());
            match trim(&mut block, seq) {
                false => return Ok(true),
                true if block.items.is_empty() => batch.remove(Tree::Blocks, key),
                true => batch.put(Tree::Blocks, key, block.encode()?),
            }
        }
        if trim(&mut self.tail, seq) {
            write_tail(batch, self.id, &self.tail)?;
        }
        Ok(true)
    }

    /// Rewrites the items from `first` through `last`, with the others in their blocks. `edit` must
    /// keep the last item's sequence number, which names its block.
    pub fn edit(
        self,
        batch: &mut Batch,
        first: Seq,
        last: Seq,
        edit: impl FnOnce(Vec<Item>) -> Read<Vec<Item>>,
    ) -> Read<()> {
        let mut run: Option<Block> = None;
        for block in self.blocks_from(first) {
            let block = block?;
            batch.remove(Tree::Blocks, block_key(&self.id, block.last_seq()));
            let is_last = block.last_seq() > last;
            let run = run.get_or_insert(Block { previous: block.previous, items: Vec::new() });
            run.items.extend(block.items);
            if is_last {
                let items = edit(std::mem::take(&mut run.items))?;
                return seal(batch, &self.id, run.previous, items).map(drop);
            }
        }
        let mut run = run.unwrap_or(Block { previous: self.tail.previous, items: Vec::new() });
        run.items.extend(self.tail.items);
        let mut items = edit(run.items)?;
        let newest = items.pop();
        let previous = seal(batch, &self.id, run.previous, items)?;
        write_tail(batch, self.id, &Block { previous, items: Vec::from_iter(newest) })
    }
}

fn block_key(id: &[u8], last: Seq) -> Vec<u8> {
    Bytes::new(id).seq(last).0
}

/// Returns whether anything was removed.
fn trim(block: &mut Block, seq: Seq) -> bool {
    let before = block.items.len();
    block.items.retain(|item| item.seq >= seq);
    block.items.len() < before
}

/// Writes items as blocks, and returns the last one's sequence number.
fn seal(batch: &mut Batch, id: &[u8], previous: Seq, items: Vec<Item>) -> Read<Seq> {
    let mut block = Block { previous, items: Vec::new() };
    let (mut items, mut size) = (items.into_iter().peekable(), 0);
    while let Some(item) = items.next() {
        size += weight(std::slice::from_ref(&item));
        block.items.push(item);
        if size >= BLOCK_BYTES || items.peek().is_none() {
            batch.put(Tree::Blocks, block_key(id, block.last_seq()), block.encode()?);
            (block, size) = (Block { previous: block.last_seq(), items: Vec::new() }, 0);
        }
    }
    Ok(block.previous)
}

fn write_tail(batch: &mut Batch, id: Vec<u8>, tail: &Block) -> Read<()> {
    if tail.items.is_empty() {
        batch.remove(Tree::Tails, id);
    } else {
        batch.put(Tree::Tails, id, tail.encode()?);
    }
    Ok(())
}

/// Stores a tail that has been appended to, sealing its older items if it has grown too large.
pub fn store_tail(db: &Db, batch: &mut Batch, id: Vec<u8>, mut tail: Block) -> Read<()> {
    if weight(&tail.items) > TAIL_BYTES && tail.items.len() > 1 {
        let newest = tail.items.pop();
        let key = block_key(&id, tail.previous);
        let last = if tail.previous == 0 { None } else { db.get(Tree::Blocks, &key)? };
        let last = last.map(|bytes| Block::decode(&bytes)).transpose()?;
        if let Some(mut last) = last.filter(|last| weight(&last.items) < BLOCK_BYTES) {
            batch.remove(Tree::Blocks, key);
            last.items.append(&mut tail.items);
            tail = last;
        }
        let previous = seal(batch, &id, tail.previous, tail.items)?;
        tail = Block { previous, items: Vec::from_iter(newest) };
    }
    write_tail(batch, id, &tail)
}

/// The id of the stream that a block belongs to, and the block's last sequence number.
pub fn split_block_key(key: &[u8]) -> Read<(&[u8], Seq)> {
    let last = keys::trailing_seq(key)?;
    Ok((key.get(..key.len() - size_of::<Seq>()).unwrap_or_default(), last))
}
