//! The next commit, while it is being put together. It reads its own writes.

use std::collections::{BTreeSet, HashMap, hash_map};

use bytes::Bytes;

use super::block::{Block, Item};
use super::db::{Batch, Db, Tree};
use super::head::Head;
use super::log::{self, JournalLine, SPAN};
use super::{codec, keys, stream};
use crate::model::{Class, Entry, Key, Kind, Object, Seq, Term, Version};
use crate::rules::Read;

/// Keys per transaction. A transaction blocks all reads, and a large one makes sled's memory soar.
const KEYS_PER_COMMIT: usize = 400;
const BYTES_PER_COMMIT: u64 = 1 << 20;

pub struct Draft<'a> {
    pub db: &'a Db,
    pub head: Head,
    pub batch: Batch,
    /// The tails read so far, and whether each has been appended to.
    tails: HashMap<Vec<u8>, (Block, bool)>,
    appended: usize,
    appended_bytes: u64,
    /// Namespaces in which a rule might now answer differently. The empty one stands for all.
    pub touched: BTreeSet<String>,
}

pub struct Commit {
    pub batch: Batch,
    pub head: Head,
    pub touched: BTreeSet<String>,
}

impl<'a> Draft<'a> {
    pub fn new(db: &'a Db, head: Head) -> Self {
        let (batch, tails, touched) = Default::default();
        Self { db, head, batch, tails, appended: 0, appended_bytes: 0, touched }
    }

    pub fn is_empty(&self) -> bool {
        self.batch.len() + self.appended == 0
    }

    pub fn is_full(&self) -> bool {
        self.batch.len() + self.appended >= KEYS_PER_COMMIT
            || self.batch.bytes + self.appended_bytes >= BYTES_PER_COMMIT
    }

    pub fn finish(mut self) -> Read<Commit> {
        for (id, (tail, _)) in self.tails.into_iter().filter(|(_, (_, appended))| *appended) {
            stream::store_tail(self.db, &mut self.batch, id, tail)?;
        }
        Ok(Commit { batch: self.batch, head: self.head, touched: self.touched })
    }

    fn tail(&mut self, id: Vec<u8>) -> Read<&mut (Block, bool)> {
        Ok(match self.tails.entry(id) {
            hash_map::Entry::Occupied(known) => known.into_mut(),
            hash_map::Entry::Vacant(unread) => {
                let stored = self.db.get(Tree::Tails, unread.key())?;
                let tail = stored.map(|bytes| Block::decode(&bytes)).transpose()?;
                unread.insert((tail.unwrap_or_default(), false))
            }
        })
    }

    pub fn append(&mut self, id: Vec<u8>, item: Item) -> Read<()> {
        self.appended_bytes += item.bytes.len() as u64;
        let (tail, appended) = self.tail(id)?;
        if item.seq <= tail.last_seq() {
            return Err(codec::damaged(format!("entry {} is out of order", item.seq)));
        }
        tail.items.push(item);
        self.appended += usize::from(!std::mem::replace(appended, true));
        Ok(())
    }

    /// Gives an entry the next sequence number.
    pub fn log(&mut self, class: Class, key: &Key, entry: &Entry) -> Read<Seq> {
        if self.head.seq == 0 {
            self.head.began = entry.time;
        }
        self.head.seq += 1;
        self.head.time = entry.time;
        let seq = self.head.seq;
        self.append(keys::entries(class, key), Item::of(seq, entry)?)?;
        let line = JournalLine { time: entry.time, object: &keys::object(key) };
        self.append(keys::journal(class), Item::of(seq, &line)?)?;
        self.mention(class, key, seq)?;
        Ok(seq)
    }

    /// Notes that this span of the journal has the object's kind, and that kind in its namespace.
    pub fn mention(&mut self, class: Class, key: &Key, seq: Seq) -> Read<()> {
        for namespace in [None, Some(key.namespace.as_str())] {
            let id = keys::mentions(class, &key.kind, namespace);
            let last = self.tail(id.clone())?.0.items.last().map(|item| item.seq / SPAN);
            if last != Some(seq / SPAN) {
                self.append(id, Item { seq, bytes: Bytes::new() })?;
            }
        }
        Ok(())
    }

    /// An object's current version, with its current recommendation.
    pub fn current(&mut self, key: &Key) -> Read<Option<Version>> {
        let Some(stored) = self.batch.get(self.db, Tree::State, &keys::object(key))? else {
            return Ok(None);
        };
        let mut stored: (Seq, Version) = codec::decode(&stored)?;
        stored.1.object.key = key.clone();
        let mut update = None;
        if key.kind == Kind::VPA {
            update = self.tail(keys::entries(Class::Recommendations, key))?.0.items.last();
        }
        log::with_update(stored, update).map(Some)
    }

    /// Moves the state and the indexes from one version of an object to the next, as of `seq`.
    pub fn replace(&mut self, key: &Key, old: Option<&Object>, new: Option<&Version>, seq: Seq) -> Read<()> {
        match new {
            Some(version) => self.batch.put(Tree::State, keys::object(key), codec::encode(&(seq, version))?),
            None => self.batch.remove(Tree::State, keys::object(key)),
        }
        let terms = |object: Option<&Object>| object.map(Object::terms).unwrap_or_default();
        let (before, after) = (terms(old), terms(new.map(|version| &version.object)));
        for term in before.difference(&after) {
            let entry = keys::term(term).object(key);
            let since = self.batch.get(self.db, Tree::Index, &entry.0)?;
            self.batch.remove(Tree::Index, entry.0.clone());
            if let Some(since) = since.filter(|_| !matches!(term, Term::Needs(..))) {
                let since: Seq = codec::decode(&since)?;
                let range = codec::encode(&(since, Class::primary(&key.kind)))?;
                self.batch.put(Tree::PastIndex, entry.seq(seq).0, range);
            }
        }
        for term in after.difference(&before) {
            self.batch.put(Tree::Index, keys::term(term).object(key).0, codec::encode(&seq)?);
        }
        Ok(())
    }

    pub fn touch(&mut self, key: &Key) {
        // No finding depends on these, and a Node, being in no namespace, would touch them all.
        if key.kind != Kind::FINDING && key.kind != Kind::NODE {
            let scope = if key.kind == Kind::SOURCE { "" } else { key.namespace.as_str() };
            if !self.touched.contains(scope) {
                self.touched.insert(scope.to_owned());
            }
        }
    }
}
