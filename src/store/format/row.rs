//! A row: one entry of the log as the store handles it, which is mostly without decoding it.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use bytes::Bytes;
use serde::{Deserialize, Serialize};

use super::head::Point;
use super::patch::Packed;
use super::{codec, keys, records};
use crate::model::{
    Action, Class, Entry, Gap, GapCause, Identity, IndexKey, Key, Kind, OWN_GROUP, Origin, Read, Seq, Time,
};

/// What a row takes up in memory beside its bytes, with its place in an index.
const OVERHEAD_BYTES: usize = 160;

#[derive(Clone, Debug)]
pub struct Row {
    /// The object's key, encoded.
    pub object: Bytes,
    pub seq: Seq,
    pub time: Time,
    pub role: Role,
    pub record: Packed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Role {
    /// The object, in its home class: the one that has its creation and deletion.
    Version,
    /// A status or a recommendation, in another class. It counts only while the object exists.
    Update,
    Deletion,
    Gap,
    /// Tells the class with an object's updates that it was deleted, so that each class can be
    /// sealed alone. It has the deletion's sequence number and no record, and is no event.
    Marker,
    /// Who made another row's event. Its object's name is that row's sequence number.
    Identity,
}

impl Role {
    pub const ALL: [Self; 6] = [Self::Version, Self::Update, Self::Deletion, Self::Gap, Self::Marker, Self::Identity];

    /// Whether later moments depend on the row, until the object has another.
    pub fn lasts(self) -> bool {
        matches!(self, Self::Version | Self::Update)
    }

    pub fn of(action: &Action, is_home: bool) -> Self {
        match action {
            Action::Deleted { .. } => Self::Deletion,
            Action::Gap(_) => Self::Gap,
            Action::Identity(_) => Self::Identity,
            _ if is_home => Self::Version,
            _ => Self::Update,
        }
    }
}

impl Row {
    pub fn new(object: Bytes, seq: Seq, role: Role, entry: &Entry) -> Read<Self> {
        let mut record = codec::encode(&records::Entry::of(entry))?;
        record.shrink_to_fit();
        Ok(Self { object, seq, time: entry.time, role, record: Packed::whole(record) })
    }

    /// The gap that stands for what damage to the store has cost.
    pub fn of_damage(place: Point, since: Option<Time>) -> Read<Self> {
        let gap = Entry::of_gap(place.time, Gap::since(since, GapCause::StoreDamaged));
        Self::new(keys::object(&Kind::STORE.key("", "")).into(), place.seq, Role::Gap, &gap)
    }

    /// The marker that goes with this row of `class`, and the class for it.
    pub fn marker(&self, class: Class, key: &Key) -> Option<(Class, Self)> {
        let other = Class::secondary(&key.kind).filter(|other| self.role == Role::Deletion && *other != class)?;
        Some((other, Self { role: Role::Marker, record: Packed::default(), ..self.clone() }))
    }

    /// Corrects a row whose time was in the future. Its event happened before `time`, and is marked so.
    pub fn dated_back_to(self, time: Time) -> Read<Self> {
        if !self.is_event() {
            return Ok(Self { time, ..self });
        }
        let mut entry = Entry { time, ..self.entry()? };
        match &mut entry.action {
            Action::Gap(gap) => [gap.since, gap.until] = [gap.since, gap.until].map(|end| end.filter(|it| *it <= time)),
            _ if entry.origin.is_timely() && self.key()?.kind.group != OWN_GROUP => {
                (entry.origin, entry.object_time) = (Origin::CaughtUp, entry.object_time.filter(|own| *own <= time));
            }
            _ => {}
        }
        Self::new(self.object, self.seq, self.role, &entry)
    }

    /// The order in which a segment has its rows.
    pub fn by_object_and_seq(&self, other: &Self) -> Ordering {
        (&self.object, self.seq).cmp(&(&other.object, other.seq))
    }

    pub fn point(&self) -> Point {
        Point { seq: self.seq, time: self.time }
    }

    pub fn is_event(&self) -> bool {
        self.role != Role::Marker
    }

    pub fn key(&self) -> Read<Key> {
        keys::Parts(&self.object).object()
    }

    pub fn kind(&self) -> Read<Kind> {
        keys::Parts(&self.object).kind()
    }

    /// The event that an identity's row is about.
    pub fn identified(&self) -> Read<Option<Seq>> {
        if self.role == Role::Identity { Ok(Identity::event_in(&self.key()?)) } else { Ok(None) }
    }

    pub fn entry(&self) -> Read<Entry> {
        let mut entry = codec::decode::<records::Entry>(&self.record.expand()?)?.model(self.time);
        if let Action::Added(version) | Action::Modified { version, .. } = &mut entry.action {
            version.object.key = self.key()?;
        }
        Ok(entry)
    }

    /// The index keys by which a question about the past can look the row's object up.
    pub fn index_keys(&self) -> Read<BTreeSet<IndexKey>> {
        let version =
            (self.role == Role::Version).then(|| self.entry()).transpose()?.and_then(|it| it.action.into_version());
        let mut index_keys = version.map(|version| version.object.index_keys()).unwrap_or_default();
        index_keys.retain(|index_key| !matches!(index_key, IndexKey::Needs(..)));
        Ok(index_keys)
    }

    /// About what the row takes up in memory.
    pub fn weight(&self) -> u64 {
        (self.object.len() + self.record.bytes.len() + OVERHEAD_BYTES) as u64
    }
}
