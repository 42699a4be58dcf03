//! The log, read by object and by time.
//!
//! Entries are stored by object: one stream per object and class. An object's history is then a
//! few adjacent reads, and pruning it touches nothing else. A journal per class restores the order
//! across objects, and since times never fall, it is also the index from time to sequence number.

use serde::{Deserialize, Serialize};

use super::block::Item;
use super::db::Db;
use super::head::Horizon;
use super::stream::Stream;
use super::{Snapshot, codec, keys};
use crate::model::{Class, Entry, Key, Seq, Time, Version, What};
use crate::rules::Read;

/// Sequence numbers per span: the unit in which the journal is indexed by kind and namespace.
pub const SPAN: Seq = 2_048;

#[derive(Serialize, Deserialize)]
pub struct JournalLine<'a> {
    pub time: Time,
    #[serde(with = "serde_bytes")]
    pub object: &'a [u8],
}

impl Item {
    pub fn entry(&self, key: &Key) -> Read<Entry> {
        let mut entry: Entry = codec::decode(&self.bytes)?;
        if let What::Added(version) | What::Modified { version, .. } = &mut entry.what {
            version.object.key = key.clone();
        }
        Ok(entry)
    }

    /// Entries and journal lines both start with their time.
    pub fn horizon(&self) -> Read<Horizon> {
        Ok(Horizon { seq: self.seq, time: codec::decode(&self.bytes)? })
    }

    pub fn journal_key(&self) -> Read<Key> {
        keys::Parts(codec::decode::<JournalLine<'_>>(&self.bytes)?.object).object()
    }
}

pub fn entries<'a>(db: &'a Db, class: Class, key: &Key) -> Read<Stream<'a>> {
    Stream::open(db, keys::entries(class, key))
}

/// The object as of `seq` and the entry that made it so, leaving recommendation updates aside.
pub fn version_at(db: &Db, key: &Key, seq: Seq) -> Read<Option<(Seq, Version)>> {
    let Some(mut latest) = entries(db, Class::primary(&key.kind), key)?.at(seq)? else {
        return Ok(None);
    };
    if Class::secondary(&key.kind) == Some(Class::Pods) {
        let minor = entries(db, Class::Pods, key)?.at(seq)?;
        latest = minor.filter(|minor| minor.seq > latest.seq).unwrap_or(latest);
    }
    Ok(latest.entry(key)?.what.into_version().map(|version| (latest.seq, version)))
}

/// Brings a VPA's version, made at `made`, up to a recommendation update if that came later.
pub fn with_update((made, mut version): (Seq, Version), update: Option<&Item>) -> Read<Version> {
    if let Some(item) = update.filter(|item| item.seq > made)
        && let Some(update) = item.entry(&version.object.key)?.what.into_recommended()
    {
        version.advance(update);
    }
    Ok(version)
}

/// The last item of a stream that is no later than `time`, by bisection.
pub fn last_until(stream: &Stream<'_>, time: Time) -> Read<Option<Horizon>> {
    let Some(last) = stream.last().map(Item::horizon).transpose()? else { return Ok(None) };
    if last.time <= time {
        return Ok(Some(last));
    }
    let (mut found, mut low, mut high) = (None, 0, last.seq);
    while low + 1 < high {
        let middle = low.midpoint(high);
        match stream.at(middle)?.as_ref().map(Item::horizon).transpose()? {
            Some(item) if item.time > time => high = item.seq,
            earlier => (found, low) = (earlier.or(found), middle),
        }
    }
    Ok(found)
}

impl Snapshot {
    /// The streams that tie sequence numbers of a class to times.
    pub(super) fn clocks(&self, class: Class) -> Read<Vec<Stream<'_>>> {
        let thinnings = (class == Class::Recommendations).then(keys::thinnings);
        let ids = [keys::journal(class)].into_iter().chain(thinnings);
        ids.map(|id| Stream::open(&self.db, id)).collect()
    }

    /// The last known entry of a class that is no later than `time`.
    pub(super) fn last_of_class_until(&self, class: Class, time: Time) -> Read<Horizon> {
        let horizon = self.head.horizon(class);
        let mut last = Some(horizon).filter(|horizon| horizon.time <= time);
        for clock in self.clocks(class)? {
            last = last.max(last_until(&clock, time)?);
        }
        Ok(last.unwrap_or_default())
    }

    /// The last retained entry that is no later than `time`, or 0.
    pub fn seq_at(&self, time: Time) -> Read<Seq> {
        Class::ALL.into_iter().try_fold(0, |last, class| Ok(last.max(self.last_of_class_until(class, time)?.seq)))
    }

    /// The time of the last retained entry up to `seq`.
    pub fn time_at(&self, seq: Seq) -> Read<Time> {
        let mut last = Horizon::default();
        for class in Class::ALL {
            last = last.max(Some(self.head.horizon(class)).filter(|it| it.seq <= seq).unwrap_or_default());
            for clock in self.clocks(class)? {
                last = last.max(clock.at(seq)?.as_ref().map(Item::horizon).transpose()?.unwrap_or_default());
            }
        }
        Ok(last.time)
    }
}
