//! The store's trees in sled, and the one way to write to them.

use sled::transaction::{TransactionError, TransactionalTree, UnabortableTransactionError};
use sled::{IVec, Transactional};

use super::batch::{Batch, Tree};
use super::guarded::{Sled, guarded, scan};
use crate::model::Read;
use crate::store::format::REVISION;
use crate::store::format::codec::{self, damaged};
use crate::store::format::head::Head;

const HEAD_KEY: &[u8] = b"head";

pub struct Db {
    /// The trees, in the order of [`Tree::ALL`].
    trees: Vec<sled::Tree>,
    sled: sled::Db,
}

impl Db {
    pub fn new(Sled(sled): Sled) -> Read<Self> {
        let trees = Tree::ALL.iter().map(|tree| guarded(|| sled.open_tree(tree.name())));
        Ok(Self { trees: trees.collect::<Read<_>>()?, sled })
    }

    fn tree(&self, tree: Tree) -> &sled::Tree {
        self.trees.get(tree as usize).unwrap_or(&self.sled)
    }

    /// The revision of the records, and the head if that is no later than this build's.
    pub fn head(&self) -> Read<(u32, Option<Head>)> {
        let stored = self.get(Tree::Meta, HEAD_KEY)?.ok_or_else(|| damaged("its head record is gone"))?;
        match codec::decode(&stored)? {
            revision @ ..=REVISION => Ok((revision, Some(codec::decode::<(u32, Head)>(&stored)?.1))),
            revision => Ok((revision, None)),
        }
    }

    pub fn get(&self, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        guarded(|| self.tree(tree).get(key))
    }

    /// The entries under `prefix`, from `start` on.
    pub fn scan(&self, tree: Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<'_> {
        scan(self.tree(tree), prefix, start)
    }

    /// Applies the batch and the head in one transaction and hands them to the operating system.
    /// Returns the head with its byte count brought up to date.
    pub fn commit(&self, batch: &Batch, head: Head) -> Read<Head> {
        guarded(|| {
            let outcome = self.trees.as_slice().transaction(|trees| {
                let head = apply(trees, batch, head.clone())?;
                let encoded = codec::encode(&(REVISION, &head)).or_else(sled::transaction::abort)?;
                trees.first().map(|meta| meta.insert(HEAD_KEY, encoded)).transpose()?;
                Ok(head)
            });
            match outcome {
                Ok(head) => self.sled.flush().map(|_| Ok(head)),
                Err(TransactionError::Abort(error)) => Ok(Err(error)),
                Err(TransactionError::Storage(error)) => Err(error),
            }
        })?
    }

    /// Fails if one of sled's own threads has met an I/O error, which it never recovers from.
    pub fn check(&self) -> Read<()> {
        guarded(|| self.sled.flush()).map(drop)
    }
}

fn apply(trees: &[TransactionalTree], writes: &Batch, mut head: Head) -> Result<Head, UnabortableTransactionError> {
    // Counting from what is stored stays right when a batch is applied again after a fault.
    let stored = trees.first().map(|meta| meta.get(HEAD_KEY)).transpose()?.flatten();
    let stored = stored.and_then(|bytes| codec::decode::<(u32, Head)>(&bytes).ok());
    head.sled_bytes = stored.map_or(0, |(_, head)| head.sled_bytes);
    for ((tree, key), value) in &writes.writes {
        let Some(target) = trees.get(*tree as usize) else { continue };
        let old = match value {
            Some(value) => target.insert(&key[..], value)?,
            None => target.remove(&key[..])?,
        };
        let size = |value: &Option<IVec>| value.as_ref().map_or(0, |it| (key.len() + it.len()) as u64);
        head.sled_bytes = (head.sled_bytes + size(value)).saturating_sub(size(&old));
    }
    Ok(head)
}
