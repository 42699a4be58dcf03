//! The next commit, while it is being put together. It reads its own writes.

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;

use crate::model::{
    Action, Class, Entry, Identity, IndexKey, Key, Kind, Link, Object, Read, Seq, Thinned, Time, Touch,
};
use crate::store::committed::{Committed, sources_in};
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::index;
use crate::store::engine::log::{self, Anchors};
use crate::store::engine::positions::Positions;
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::head::Head;
use crate::store::format::keys;
use crate::store::format::row::{Role, Row};
use crate::store::present::{Current, Decoded, Present, Refiled};
use crate::store::segment::Segment;

/// A large transaction makes sled's memory soar, and keeps its first event waiting for its last.
const KEYS_PER_COMMIT: usize = 1_000;
const WEIGHT_PER_COMMIT: u64 = 1 << 20;

pub struct PendingCommit<'a> {
    pub last: &'a Committed,
    pub db: &'a Db,
    pub head: Head,
    pub catalogue: Cow<'a, Catalogue>,
    pub positions: Positions,
    pub present: Cow<'a, Present>,
    pub batch: Batch,
    /// Whether the commit is a step towards more room on the disk, and so cannot wait for any.
    pub frees_room: bool,
    rows: Vec<(Class, Row)>,
    weight: u64,
    /// The objects of which a rule might now answer differently.
    touched: Vec<Touch>,
}

pub struct Commit {
    pub batch: Batch,
    pub head: Head,
    catalogue: Option<Catalogue>,
    positions: Positions,
    present: Present,
    rows: ByClass<Vec<Row>>,
    touched: Vec<Touch>,
}

impl Commit {
    /// Takes over the segments of a catalogue that has changed while this commit waited.
    pub fn rebase(&mut self, current: &Catalogue) -> Read<()> {
        let Some(catalogue) = &mut self.catalogue else { return Ok(()) };
        (catalogue.classes, catalogue.thinned) = (current.classes.clone(), current.thinned);
        log::put_catalogue(&mut self.batch, catalogue)
    }

    /// The store after this commit, and the segments that it no longer lists. `head` is the head as sled has stored it.
    pub fn applied_to(&self, last: &Committed, head: Head, segments: &Path) -> Read<(Committed, Vec<Arc<Segment>>)> {
        let (mut history, mut revisions) = (last.history.clone(), last.revisions.clone());
        // An attempt that seemed to fail may have been read back since.
        for class in Class::ALL.into_iter().filter(|_| last.head.seq < head.seq) {
            self.rows[class].iter().for_each(|row| history.logs[class].recent.push(row.clone()));
        }
        history.began = head.began;
        let unlisted = self.catalogue.clone().map(|catalogue| history.adopt(segments, catalogue)).unwrap_or_default();
        // A correction of the log's times outdates all that was dated by them.
        match last.head.ready && last.head.time <= head.time {
            true => self.touched.iter().for_each(|touch| revisions.note(touch, head.seq)),
            false => revisions.note_all("", head.seq),
        }
        let sources = match self.touched.iter().any(|touch| touch.key.kind == Kind::SOURCE) {
            true => sources_in(&self.present)?,
            false => Arc::clone(&last.sources),
        };
        // This lets go of the stored pages, once they are no longer needed.
        let present = self.present.if_decoded().cloned().map_or_else(|_| self.present.clone(), Present::Decoded);
        Ok((Committed { head, history, positions: self.positions.clone(), present, sources, revisions }, unlisted))
    }
}

impl<'a> PendingCommit<'a> {
    pub fn new(last: &'a Committed, db: &'a Db) -> Self {
        let (batch, frees_room, rows, weight, touched) = Default::default();
        let (catalogue, present) = (Cow::Borrowed(&last.history.catalogue), Cow::Borrowed(&last.present));
        let (head, positions) = (last.head.clone(), last.positions.clone());
        Self { last, db, head, catalogue, positions, present, batch, frees_room, rows, weight, touched }
    }

    pub fn is_full(&self) -> bool {
        self.batch.len() >= KEYS_PER_COMMIT || self.batch.bytes + self.weight >= WEIGHT_PER_COMMIT
    }

    pub fn changes_nothing(&self) -> bool {
        self.batch.len() + self.rows.len() == 0
            && self.head == self.last.head
            && matches!(self.catalogue, Cow::Borrowed(_))
    }

    pub fn finish(mut self, anchors: &mut ByClass<Anchors>) -> Read<Commit> {
        let mut rows = ByClass::<Vec<Row>>::default();
        for (class, row) in self.rows {
            rows[class].push(anchors[class].pack(row)?);
        }
        Class::ALL.into_iter().try_for_each(|class| log::append(&mut self.batch, class, &rows[class]))?;
        let catalogue = if let Cow::Owned(changed) = self.catalogue { Some(changed) } else { None };
        catalogue.as_ref().map(|catalogue| log::put_catalogue(&mut self.batch, catalogue)).transpose()?;
        let Self { batch, head, positions, touched, .. } = self;
        Ok(Commit { batch, head, catalogue, positions, present: self.present.into_owned(), rows, touched })
    }

    /// Gives an entry the next sequence number, and moves the present and the indexes with it. `home`
    /// is the class of the object's creation and deletion.
    pub fn log(&mut self, class: Class, home: Class, key: Key, entry: Entry) -> Read<()> {
        if self.head.seq == 0 {
            self.head.began = entry.time;
        }
        (self.head.seq, self.head.time) = (self.head.seq + 1, entry.time);
        let row = Row::new(keys::object(&key).into(), self.head.seq, Role::of(&entry.action, class == home), &entry)?;
        let kind = keys::Parts(&row.object).kind_bytes()?;
        if !self.catalogue.kinds.contains(kind) {
            self.catalogue.to_mut().kinds.insert(kind.to_vec());
        }
        self.weight += row.weight();
        self.rows.extend(row.marker(class, &key));
        self.rows.push((class, row));
        self.apply(self.head.seq, home, key, entry.action)
    }

    /// Logs an identity in its event's class, so that both are kept equally long.
    pub fn attribute(&mut self, class: Class, time: Time, identity: Identity) -> Read<()> {
        let key = Identity::key_of(&identity.written().namespace, identity.event);
        self.log(class, class, key, Entry::own(time, Action::Identity(identity)))
    }

    fn apply(&mut self, seq: Seq, home: Class, key: Key, action: Action) -> Read<()> {
        let refiled = match action {
            Action::Added(version) | Action::Modified { version, .. } => {
                self.edit(|present| present.put(seq, home, version))?
            }
            Action::Deleted { .. } => self.edit(|present| present.remove(&key))?,
            Action::Recommended(update) | Action::Thinned(Thinned { last: update, .. }) => {
                self.edit(|present| present.recommend(&key, update)).map(|()| Refiled::default())?
            }
            Action::Gap(_) | Action::Identity(_) => return Ok(()),
        };
        index::entries(refiled.removed, &key).for_each(|entry| self.batch.remove(Tree::Index, entry));
        index::entries(refiled.added, &key).for_each(|entry| self.batch.put(Tree::Index, entry, &[]));
        self.touched.push(Touch::of(key, refiled.replaced.as_deref()));
        Ok(())
    }

    /// Puts a later version of an object into the present, and nowhere else. It must have the same index keys.
    pub fn refresh(&mut self, object: Object) -> Read<()> {
        let Some(Current { seq, home, .. }) = self.current(&object.key)? else { return Ok(()) };
        self.edit(|present| drop(present.put(seq, home, object.into())))
    }

    /// After a start, the first change waits here until all objects are decoded.
    fn edit<T>(&mut self, edit: impl FnOnce(&mut Decoded) -> T) -> Read<T> {
        match self.present.to_mut() {
            Present::Decoded(decoded) => Ok(edit(decoded)),
            stored => {
                *stored = Present::Decoded(stored.decoded()?.clone());
                self.edit(edit)
            }
        }
    }

    /// The class of the last entry, if this commit has one.
    pub fn last_class(&self) -> Option<Class> {
        self.rows.last().map(|(class, _)| *class)
    }

    pub fn current(&self, key: &Key) -> Read<Option<Current>> {
        self.present.get(key)
    }

    /// An object's last version in the log, even if it has been deleted since.
    pub fn last_logged(&self, key: &Key) -> Read<Option<Object>> {
        let object = keys::object(key);
        let own = self.rows.iter().map(|(_, row)| row).rfind(|row| row.object == object && row.role.lasts());
        let row = own.map_or_else(|| self.last.history.last_version_row(key), |row| Ok(Some(row.clone())))?;
        Ok(row.map(|row| row.entry()).transpose()?.and_then(|entry| Some(entry.action.into_version()?.object)))
    }

    /// Whether a VPA's `targetRef` names the object.
    pub fn is_targeted(&self, Key { kind, namespace, name }: &Key) -> Read<bool> {
        let index_key = IndexKey::target(namespace, &Link::named(&kind.name, name));
        Ok(self.present.decoded()?.filed(&index_key, None).any(|object| object.key.kind.is_vpa()))
    }
}
