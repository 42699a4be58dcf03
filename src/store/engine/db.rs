//! All use of sled: named trees, one way to write, and its panics turned into errors.

use std::collections::BTreeMap;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use sled::transaction::{TransactionError, TransactionalTree, UnabortableTransactionError};
use sled::{IVec, Transactional};

use super::read_cache::ReadCache;
use crate::rules::{Read, ReadError};
use crate::store::format::codec::{self, damaged};
use crate::store::format::head::Head;
use crate::store::format::{REVISION, keys, patch};

/// Not a cap: sled uses several times this.
const CACHE_BYTES: u64 = 8 << 20;
/// sled's own threads can hold its file lock for a moment after it is dropped.
const LOCK_TIMEOUT: Duration = Duration::from_secs(30);
/// Sixteen values make one of sled's pages. It writes a page above 128 KiB to a file of its own at
/// every few changes, and is slow to remove the outdated files.
const PIECE_BYTES: usize = 4 << 10;
pub const MAX_CACHED_TARGETS: usize = 32;
const HEAD_KEY: &[u8] = b"head";

/// The first byte of a value in the state tree.
const WHOLE: u8 = 0;
const PATCH: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Tree {
    Meta,
    /// One value. Beside the head, sled would write it again at every few commits.
    Catalogue,
    /// Source → where its watch resumes.
    Checkpoints,
    /// Object → its current version. Callers never see that a large one is stored as a patch.
    State,
    /// Object → what its state is a patch to, in pieces.
    Anchors,
    /// Index key and object → nothing.
    Index,
    /// Class and sequence number → a commit's rows up to it, in pieces, until they are sealed.
    Log,
    /// Id → a claim that no event has confirmed yet. Only a kill makes anyone read it.
    Claims,
}

impl Tree {
    pub const ALL: [Self; 8] = [
        Self::Meta,
        Self::Catalogue,
        Self::Checkpoints,
        Self::State,
        Self::Anchors,
        Self::Index,
        Self::Log,
        Self::Claims,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Meta => "meta",
            Self::Catalogue => "catalogue",
            Self::Checkpoints => "checkpoints",
            Self::State => "state",
            Self::Anchors => "anchors",
            Self::Index => "index",
            Self::Log => "log",
            Self::Claims => "claims",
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

    /// Puts a value of any size under keys that are `key` and a number.
    pub fn put_in_pieces(&mut self, tree: Tree, key: &[u8], value: &[u8]) {
        (0..).zip(value.chunks(PIECE_BYTES)).for_each(|(number, piece)| self.put(tree, piece_key(key, number), piece));
    }

    pub fn remove(&mut self, tree: Tree, key: Vec<u8>) {
        self.bytes += key.len() as u64;
        self.writes.insert((tree, key), None);
    }

    pub fn len(&self) -> usize {
        self.writes.len()
    }

    pub fn absorb(&mut self, later: Self) {
        self.writes.extend(later.writes);
        self.bytes += later.bytes;
    }

    pub fn written(&self) -> impl Iterator<Item = (Tree, &[u8])> {
        self.writes.keys().map(|(tree, key)| (*tree, &key[..]))
    }

    pub fn puts(&self) -> impl Iterator<Item = (Tree, &[u8], &[u8])> {
        self.writes.iter().filter_map(|((tree, key), value)| Some((*tree, &key[..], &value.as_ref()?[..])))
    }

    /// The keys that `db` will hold under a prefix once this is applied, in no order.
    pub fn keys(&self, db: &Db, tree: Tree, prefix: &[u8]) -> Read<Vec<Vec<u8>>> {
        let written = self.writes.range((tree, prefix.to_vec())..(tree, keys::beyond(prefix)));
        let mut keys = Vec::from_iter(written.filter(|(_, value)| value.is_some()).map(|((_, key), _)| key.clone()));
        for entry in db.scan(tree, prefix, &[]) {
            keys.extend(Some(entry?.0.to_vec()).filter(|key| !self.writes.contains_key(&(tree, key.clone()))));
        }
        Ok(keys)
    }

    /// What `db` will hold once this is applied.
    pub fn get(&self, db: &Db, tree: Tree, key: &[u8]) -> Read<Option<IVec>> {
        match self.writes.get(&(tree, key.to_vec())) {
            Some(written) => Ok(written.clone()),
            None => db.get(tree, key),
        }
    }
}

/// The milliseconds between the turns of sled's own thread. Each frees 512 KiB of its file, which
/// otherwise grows to many times its contents. Each also syncs, so an idle store takes few.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Load {
    #[default]
    Usual = 500,
    Heavy = 5,
}

/// A sled database with whatever trees, for the readers of older formats too.
pub struct Sled(sled::Db);

impl Sled {
    pub fn open(path: &Path) -> Read<Self> {
        Self::open_for(path, Load::Usual)
    }

    pub fn open_for(path: &Path, load: Load) -> Read<Self> {
        // A kill during an earlier open leaves these, and sled can then fail to open.
        let files = std::fs::read_dir(path).into_iter().flatten().flatten();
        for file in files.filter(|file| file.file_name().to_string_lossy().ends_with(".generating")) {
            guarded(|| Ok(std::fs::remove_file(file.path())?))?;
        }
        let config = || sled::Config::new().path(path).cache_capacity(CACHE_BYTES).flush_every_ms(Some(load as u64));
        let deadline = Instant::now() + LOCK_TIMEOUT;
        loop {
            match guarded(|| config().open()) {
                Err(ReadError::Unavailable(cause))
                    if cause.contains("could not acquire lock") && Instant::now() < deadline =>
                {
                    std::thread::sleep(Duration::from_millis(2));
                }
                opened => return opened.map(Self),
            }
        }
    }

    pub fn scan(
        &self,
        tree: &str,
        prefix: &[u8],
        start: &[u8],
    ) -> Read<impl Iterator<Item = Read<(IVec, IVec)>> + use<>> {
        Ok(scan(&guarded(|| self.0.open_tree(tree))?, prefix, start))
    }
}

pub struct Db {
    /// In the order of [`Tree::ALL`].
    trees: Vec<sled::Tree>,
    sled: sled::Db,
    /// Only a store that answers queries has one.
    pub cache: Option<ReadCache>,
    /// Point reads and scans so far, from memory or not.
    pub reads: AtomicU64,
}

impl Db {
    pub fn new(Sled(sled): Sled) -> Read<Self> {
        let trees = Tree::ALL.iter().map(|tree| guarded(|| sled.open_tree(tree.name())));
        Ok(Self { trees: trees.collect::<Read<_>>()?, sled, cache: None, reads: AtomicU64::new(0) })
    }

    fn tree(&self, tree: Tree) -> &sled::Tree {
        self.count_read();
        self.trees.get(tree as usize).unwrap_or(&self.sled)
    }

    fn count_read(&self) {
        if cfg!(feature = "harness") {
            self.reads.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn remembered(&self, key: &[u8], read: impl FnOnce() -> Read<IVec>) -> Read<IVec> {
        let Some(cache) = &self.cache else { return read() };
        let mut was_held = true;
        let value = cache.get_or(key, || {
            was_held = false;
            read()
        });
        if was_held {
            self.count_read();
        }
        value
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
        let read = || guarded(|| self.tree(tree).get(key));
        if tree != Tree::State {
            return read();
        }
        let state = self.remembered(key, || read()?.map_or(Ok(IVec::default()), |value| self.expand(key, &value)))?;
        Ok(Some(state).filter(|state| !state.is_empty()))
    }

    fn expand(&self, key: &[u8], stored: &IVec) -> Read<IVec> {
        match stored.split_first() {
            Some((&WHOLE, whole)) => Ok(stored.subslice(1, whole.len())),
            Some((&PATCH, patch)) => Ok(patch::apply(&joined(&self.anchor(key)?), patch)?.into()),
            _ => Err(damaged("an object's state has an unknown form")),
        }
    }

    /// The pieces of an object's anchor. Most objects have none, which a point read tells sooner.
    fn anchor(&self, key: &[u8]) -> Read<Vec<(IVec, IVec)>> {
        let anchors = self.trees.get(Tree::Anchors as usize).unwrap_or(&self.sled);
        match guarded(|| anchors.contains_key(piece_key(key, 0)))? {
            true => scan(anchors, key, &[]).collect(),
            false => Ok(Vec::new()),
        }
    }

    /// The keys of the objects that have a target, one after the other, up to [`MAX_CACHED_TARGETS`].
    pub fn with_target(&self, index_key: &[u8]) -> Read<IVec> {
        self.remembered(index_key, || {
            let mut objects = Vec::new();
            for entry in self.scan(Tree::Index, index_key, &[]).take(MAX_CACHED_TARGETS) {
                objects.extend_from_slice(keys::rest(&entry?.0, index_key).0);
            }
            Ok(objects.into())
        })
    }

    /// The entries under `prefix`, from `start` on.
    pub fn scan(&self, tree: Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<'_> {
        scan(self.tree(tree), prefix, start).map(move |entry| match entry? {
            (key, stored) if tree == Tree::State => self.expand(&key, &stored).map(|state| (key, state)),
            entry => Ok(entry),
        })
    }

    /// Applies the batch and the head in one transaction and hands them to the operating system.
    /// Returns the head with its byte count brought up to date.
    pub fn commit(&self, batch: &Batch, head: Head) -> Read<Head> {
        let (mut writes, has_anchors) = (Batch::default(), self.scan(Tree::Anchors, &[], &[]).next().is_some());
        for ((tree, key), value) in &batch.writes {
            match tree {
                Tree::State => {
                    let anchor = if has_anchors { self.anchor(key)? } else { Vec::new() };
                    pack(key, value.as_ref(), &anchor, &mut writes)?;
                }
                _ => drop(writes.writes.insert((*tree, key.clone()), value.clone())),
            }
        }
        let result = guarded(|| {
            let outcome = self.trees.as_slice().transaction(|trees| {
                let head = apply(trees, &writes, head.clone())?;
                let encoded = codec::encode(&(REVISION, &head)).or_else(sled::transaction::abort)?;
                trees.first().map(|meta| meta.insert(HEAD_KEY, encoded)).transpose()?;
                Ok(head)
            });
            match outcome {
                Ok(head) => self.sled.flush().map(|_| Ok(head)),
                Err(TransactionError::Abort(error)) => Ok(Err(error)),
                Err(TransactionError::Storage(error)) => Err(error),
            }
        });
        if let Some(cache) = &self.cache {
            for ((tree, key), value) in &batch.writes {
                match tree {
                    Tree::State => cache.set(key, value.as_ref()),
                    Tree::Index if let Some(index_key) = keys::target_index_key(key) => cache.set(index_key, None),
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

pub fn piece_key(key: &[u8], piece: u32) -> Vec<u8> {
    [key, &piece.to_be_bytes()].concat()
}

fn joined(pieces: &[(IVec, IVec)]) -> Vec<u8> {
    pieces.iter().map(|(_, piece)| &piece[..]).collect::<Vec<_>>().concat()
}

/// Adds the writes that put or remove an object's state.
fn pack(key: &[u8], state: Option<&IVec>, anchor: &[(IVec, IVec)], writes: &mut Batch) -> Read<()> {
    let large = state.filter(|state| state.len() >= patch::LARGE);
    let to_anchor = large.filter(|_| !anchor.is_empty()).map(|large| patch::between(&joined(anchor), large));
    let mut patch = to_anchor.transpose()?.filter(|patch| patch.len() < PIECE_BYTES);
    if patch.is_none() {
        anchor.iter().for_each(|(piece, _)| writes.remove(Tree::Anchors, piece.to_vec()));
        if let Some(large) = large {
            writes.put_in_pieces(Tree::Anchors, key, large);
            patch = Some(patch::between(large, large)?);
        }
    }
    match (patch, state) {
        (Some(patch), _) => writes.put(Tree::State, key.to_vec(), [&[PATCH], &patch[..]].concat()),
        (None, Some(whole)) => writes.put(Tree::State, key.to_vec(), [&[WHOLE], &whole[..]].concat()),
        (None, None) => writes.remove(Tree::State, key.to_vec()),
    }
    Ok(())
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

fn scan(tree: &sled::Tree, prefix: &[u8], start: &[u8]) -> impl Iterator<Item = Read<(IVec, IVec)>> + use<> {
    let (mut entries, prefix) = (Some(tree.range(prefix.max(start)..)), prefix.to_vec());
    std::iter::from_fn(move || {
        let next = guarded(|| entries.as_mut().and_then(Iterator::next).transpose());
        let next = next.map(|entry| entry.filter(|(key, _)| key.starts_with(&prefix)));
        if !matches!(next, Ok(Some(_))) {
            entries = None;
        }
        next.transpose()
    })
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
