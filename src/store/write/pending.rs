//! The next commit, while it is being put together. It reads its own writes.

use std::borrow::Cow;

use crate::model::{Action, Class, Entry, IndexKey, Key, Object, Seq};
use crate::rules::Read;
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::log::{self, Anchors};
use crate::store::engine::state::{self, Current};
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::head::Head;
use crate::store::format::keys;
use crate::store::format::row::{Role, Row};
use crate::store::live::Live;

/// Keys per transaction. A transaction blocks all reads, and a large one makes sled's memory soar.
const KEYS_PER_COMMIT: usize = 400;
/// Until the first sync ends, nothing is answered that could wait.
const KEYS_PER_FIRST_COMMIT: usize = 2_000;
const ROWS_PER_COMMIT: usize = 1_000;
const BYTES_PER_COMMIT: u64 = 1 << 20;

pub struct PendingCommit<'a> {
    pub live: &'a Live,
    pub db: &'a Db,
    pub head: Head,
    pub catalogue: Cow<'a, Catalogue>,
    pub batch: Batch,
    rows: Vec<(Class, Row)>,
    /// The objects of which a rule might now answer differently.
    touched: Vec<Key>,
}

pub struct Commit {
    pub batch: Batch,
    pub head: Head,
    pub catalogue: Option<Catalogue>,
    pub rows: ByClass<Vec<Row>>,
    pub touched: Vec<Key>,
}

impl Commit {
    /// Takes over the segments of a catalogue that has changed while this commit waited.
    pub fn rebase(&mut self, current: &Catalogue) -> Read<()> {
        let Some(catalogue) = &mut self.catalogue else { return Ok(()) };
        (catalogue.classes, catalogue.thinned) = (current.classes.clone(), current.thinned);
        log::put_catalogue(&mut self.batch, catalogue)
    }
}

impl<'a> PendingCommit<'a> {
    pub fn new(live: &'a Live) -> Self {
        let (batch, rows, touched) = Default::default();
        let (head, catalogue) = (live.head.clone(), Cow::Borrowed(&live.history.catalogue));
        Self { live, db: &live.db, head, catalogue, batch, rows, touched }
    }

    pub fn is_empty(&self) -> bool {
        self.batch.len() + self.rows.len() == 0
    }

    pub fn is_full(&self) -> bool {
        let keys = if self.head.ready { KEYS_PER_COMMIT } else { KEYS_PER_FIRST_COMMIT };
        self.batch.len() >= keys || self.rows.len() >= ROWS_PER_COMMIT || self.batch.bytes >= BYTES_PER_COMMIT
    }

    pub fn changes_nothing(&self) -> bool {
        self.is_empty() && self.head == self.live.head && matches!(self.catalogue, Cow::Borrowed(_))
    }

    pub fn finish(mut self, anchors: &mut ByClass<Anchors>) -> Read<Commit> {
        let mut rows = ByClass::<Vec<Row>>::default();
        for (class, row) in self.rows {
            rows[class].push(anchors[class].pack(row)?);
        }
        Class::ALL.into_iter().try_for_each(|class| log::append(&mut self.batch, class, &rows[class]))?;
        let catalogue = if let Cow::Owned(changed) = self.catalogue { Some(changed) } else { None };
        catalogue.as_ref().map(|catalogue| log::put_catalogue(&mut self.batch, catalogue)).transpose()?;
        Ok(Commit { batch: self.batch, head: self.head, catalogue, rows, touched: self.touched })
    }

    /// Gives an entry the next sequence number, and moves the state and the indexes with it. `home`
    /// is the class of the object's creation and deletion, and `old` the object until now.
    pub fn log(&mut self, class: Class, home: Class, key: &Key, old: Option<&Object>, entry: &Entry) -> Read<()> {
        if self.head.seq == 0 {
            self.head.began = entry.time;
        }
        (self.head.seq, self.head.time) = (self.head.seq + 1, entry.time);
        let kind = keys::kind(&key.kind);
        if !self.catalogue.kinds.contains(&kind) {
            self.catalogue.to_mut().kinds.insert(kind);
        }
        let row = Row::new(keys::object(key).into(), self.head.seq, Role::of(&entry.action, class == home), entry)?;
        self.rows.extend(row.marker(class, key));
        self.rows.push((class, row));
        self.store(self.head.seq, home, key, old, &entry.action)
    }

    fn store(&mut self, seq: Seq, home: Class, key: &Key, old: Option<&Object>, action: &Action) -> Read<()> {
        let object = keys::object(key);
        let latest_update = keys::latest_update(&object);
        match action {
            Action::Added(version) | Action::Modified { version, .. } => {
                self.batch.put(Tree::State, object, Current::encode(seq, home, version)?);
                state::reindex(&mut self.batch, key, old, Some(&version.object));
            }
            Action::Deleted { .. } => {
                self.batch.remove(Tree::State, object);
                state::reindex(&mut self.batch, key, old, None);
            }
            Action::Recommended(update) => {
                self.batch.put(Tree::State, latest_update, state::encode_update(seq, update)?);
                self.touched.push(key.clone());
                return Ok(());
            }
            Action::Thinned(_) | Action::Gap(_) | Action::Identity(_) => return Ok(()),
        }
        if key.kind.is_vpa() && old.is_some() {
            self.batch.remove(Tree::State, latest_update);
        }
        self.touched.push(key.clone());
        Ok(())
    }

    /// An object's current version, with its current recommendation.
    pub fn current(&self, key: &Key) -> Read<Option<Current>> {
        state::read(key, |key| self.db.get_after(&self.batch, Tree::State, key))
    }

    /// Whether a VPA's `targetRef` names the object.
    pub fn is_targeted(&self, Key { kind, namespace, name }: &Key) -> Read<bool> {
        let index_key =
            IndexKey::Target { namespace: namespace.clone(), kind: kind.name.to_string(), name: name.clone() };
        let index_key = keys::index_key(&index_key).0;
        let filed = self.db.keys_after(&self.batch, Tree::Index, &index_key)?;
        Ok(filed.iter().any(|entry| keys::rest(entry, &index_key).kind().is_ok_and(|kind| kind.is_vpa())))
    }
}
