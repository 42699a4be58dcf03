//! sled behind a small door: named trees, one way to write, and its panics turned into errors.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use sled::transaction::{TransactionError, TransactionalTree};
use sled::{IVec, Transactional};

use super::codec::{self, damaged};
use super::head::Head;
use super::hot::Hot;
use super::keys;
use crate::rules::{Read, ReadError};

/// Not a cap: sled uses several times this.
const CACHE_BYTES: u64 = 8 << 20;
/// sled's own threads can hold its file lock for a moment after it is dropped.
const LOCK_PATIENCE: Duration = Duration::from_secs(30);
const HEAD_KEY: &[u8] = b"head";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Meta,
    /// Source → where its watch resumes.
    Checkpoints,
    /// Object → its current version.
    State,
    /// Term and object → the sequence number since which that holds.
    Index,
    /// Term, object and the sequence number at which that ended → the one at which it began.
    PastIndex,
    /// Stream → its newest items.
    Tails,
    /// Stream and a block's last sequence number → that block.
    Blocks,
}

impl Tree {
    pub const ALL: [Self; 7] =
        [Self::Meta, Self::Checkpoints, Self::State, Self::Index, Self::PastIndex, Self::Tails, Self::Blocks];

    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Checkpoints => "checkpoints",
            Self::State => "state",
            Self::Index => "index",
            Self::PastIndex => "past-index",
            Self::Tails => "log-tails",
            Self::Blocks => "log-blocks",
        }
    }
}

/// Values to set and keys to remove. Applying it twice does no more than applying it once.
#[derive(Default)]
pub struct Batch {
    writes: BTreeMap<(Tree, Vec<u8>), Option<IVec>>,
    pub bytes: u64,
}

impl Batch {
    pub fn put(&mut self, tree: Tree, key: Vec<u8>, value: impl Into<IVec>) {
        let value = value.into();
        self.bytes += (key.len() + value.len()) as u64;
        self.writes.insert((tree, key), Some(value));
    }

    pub fn remove(&mut self, tree: Tree, key: Vec<u8>) {
        self.bytes += key.len() as u64;
        self.writes.insert((tree, key), None);
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn puts(&self) -> impl Iterator<Item = (Tree, &[u8], &[u8])> {
        self.writes.iter().filter_map(|((tree, key), value)| Some((*tree, &key[..], &value.as_ref()?[..])))
    }

    /// What `db` will hold once this is applied.
    pub fn get(&self, db: &Db, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        match self.writes.get(&(tree, key.to_vec())) {
            Some(written) => Ok(written.clone()),
            None => db.get(tree, key),
        }
    }
}

pub struct Db {
    /// In the order of [`Tree::ALL`].
    trees: Vec<sled::Tree>,
    sled: sled::Db,
    /// Only a store that answers queries has one.
    pub hot: Option<Hot>,
    /// Point reads and scans so far, from memory or not.
    pub reads: AtomicU64,
}

impl Db {
    pub fn open(path: &Path) -> Read<Self> {
        let config = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES);
        let deadline = Instant::now() + LOCK_PATIENCE;
        let sled = loop {
            match guarded(|| config().open()) {
                Err(ReadError::Unavailable(cause))
                    if cause.contains("could not acquire lock") && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                opened => break opened?,
            }
        };
        let trees = Tree::ALL.iter().map(|tree| guarded(|| sled.open_tree(tree.name())));
        Ok(Self { trees: trees.collect::<Read<_>>()?, sled, hot: None, reads: AtomicU64::new(0) })
    }

    fn tree(&self, tree: Tree) -> &sled::Tree {
        self.count_read();
        self.trees.get(tree as usize).unwrap_or(&self.sled)
    }

    fn count_read(&self) {
        if cfg!(feature = "rig") {
            self.reads.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn remembered(&self, key: &[u8], read: impl FnOnce() -> Read<IVec>) -> Read<IVec> {
        let Some(hot) = &self.hot else { return read() };
        let mut was_held = true;
        let value = hot.get_or(key, || {
            was_held = false;
            read()
        });
        if was_held {
            self.count_read();
        }
        value
    }

    pub fn head(&self) -> Read<Head> {
        codec::decode(&self.get(Tree::Meta, HEAD_KEY)?.ok_or_else(|| damaged("its head record is gone"))?)
    }

    pub fn get(&self, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        let read = || guarded(|| self.tree(tree).get(key));
        match tree {
            Tree::State => {
                Ok(Some(self.remembered(key, || Ok(read()?.unwrap_or_default()))?).filter(|it| !it.is_empty()))
            }
            _ => read(),
        }
    }

    /// The keys of the objects that have a target, one after the other.
    pub fn with_target(&self, term: &[u8]) -> Read<IVec> {
        self.remembered(term, || {
            let mut objects = Vec::new();
            for entry in self.scan(Tree::Index, term, &[]) {
                objects.extend_from_slice(keys::rest(&entry?.0, term).0);
            }
            Ok(objects.into())
        })
    }

    /// The entries under `prefix`, from `start` on.
    pub fn scan(&self, tree: Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<> {
        let mut entries = Some(self.tree(tree).range(prefix.max(start)..));
        let prefix = prefix.to_vec();
        std::iter::from_fn(move || {
            let next = guarded(|| entries.as_mut().and_then(Iterator::next).transpose());
            let next = next.map(|entry| entry.filter(|(key, _)| key.starts_with(&prefix)));
            if !matches!(next, Ok(Some(_))) {
                entries = None;
            }
            next.transpose()
        })
    }

    /// The distinct values of the key part that follows `prefix`, at one seek each.
    pub fn distinct(&self, tree: Tree, prefix: &[u8], part: fn(&[u8]) -> Read<&[u8]>) -> Read<Vec<Vec<u8>>> {
        let (mut found, mut start) = (Vec::new(), Vec::new());
        while let Some((key, _)) = self.scan(tree, prefix, &start).next().transpose()? {
            let value = part(keys::rest(&key, prefix).0)?;
            start = keys::beyond(&[prefix, value].concat());
            found.push(value.to_vec());
        }
        Ok(found)
    }

    /// Applies the batch and the head in one transaction and hands them to the operating system.
    /// Returns the head with its byte counts brought up to date.
    pub fn commit(&self, batch: &Batch, head: Head) -> Read<Head> {
        let result = guarded(|| {
            let outcome = self.trees.as_slice().transaction(|trees| {
                let head = apply(trees, batch, head.clone())?;
                let encoded = codec::encode(&head).or_else(sled::transaction::abort)?;
                trees.first().map(|meta| meta.insert(HEAD_KEY, encoded)).transpose()?;
                Ok(head)
            });
            match outcome {
                Ok(head) => self.sled.flush().map(|_| Ok(head)),
                Err(TransactionError::Abort(error)) => Ok(Err(error)),
                Err(TransactionError::Storage(error)) => Err(error),
            }
        });
        if let Some(hot) = &self.hot {
            for ((tree, key), value) in &batch.writes {
                match tree {
                    Tree::State => hot.set(key, value.as_ref()),
                    Tree::Index if let Some(term) = keys::target_term(key) => hot.set(term, None),
                    _ => {}
                }
            }
        }
        result?
    }

    /// Fails if one of sled's own threads has met an I/O error, which it never recovers from.
    pub fn check(&self) -> Read<()> {
        guarded(|| self.sled.flush()).map(drop)
    }
}

fn apply(
    trees: &[TransactionalTree],
    batch: &Batch,
    mut head: Head,
) -> Result<Head, sled::transaction::UnabortableTransactionError> {
    // Counting from what is stored stays right when a batch is applied again after a fault.
    let stored = trees.first().map(|meta| meta.get(HEAD_KEY)).transpose()?.flatten();
    let stored = stored.and_then(|bytes| codec::decode::<Head>(&bytes).ok()).unwrap_or_default();
    (head.logical_bytes, head.present_bytes) = (stored.logical_bytes, stored.present_bytes);
    for ((tree, key), value) in &batch.writes {
        let Some(target) = trees.get(*tree as usize) else { continue };
        let old = match value {
            Some(value) => target.insert(key.as_slice(), value)?,
            None => target.remove(key.as_slice())?,
        };
        let size = |value: &Option<IVec>| value.as_ref().map_or(0, |it| (key.len() + it.len()) as u64);
        let count = |total: &mut u64| *total = (*total + size(value)).saturating_sub(size(&old));
        count(&mut head.logical_bytes);
        if matches!(tree, Tree::State | Tree::Index) {
            count(&mut head.present_bytes);
        }
    }
    Ok(head)
}

/// sled panics on many kinds of corruption, and reports others as plain I/O errors.
fn guarded<T>(call: impl FnOnce() -> sled::Result<T>) -> Read<T> {
    use std::io::ErrorKind::{InvalidData, NotFound, UnexpectedEof};
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(Ok(value)) => Ok(value),
        Ok(Err(sled::Error::Io(error))) if matches!(error.kind(), UnexpectedEof | NotFound | InvalidData) => {
            Err(damaged(format!("one of sled's files is truncated or gone: {error}")))
        }
        Ok(Err(sled::Error::Io(error))) => Err(ReadError::Unavailable(error.to_string())),
        Ok(Err(sled::Error::Corruption { .. })) => {
            Err(damaged("sled found a wrong checksum: bits have flipped, or a file was truncated"))
        }
        Ok(Err(error)) => Err(damaged(format!("sled cannot make sense of its files: {error}"))),
        Err(panic) => {
            let text = panic.downcast_ref::<String>().map(String::as_str);
            let text = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no message");
            // It also panics on some failed writes, which say nothing about the data.
            if text.contains("Os {") {
                return Err(ReadError::Unavailable(text.to_owned()));
            }
            Err(damaged(format!("sled panicked on its files: {}", text.lines().next().unwrap_or(""))))
        }
    }
}
