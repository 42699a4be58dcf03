//! The log as it is read: by object, by time and in order, wherever its rows lie.

mod events;
mod log;
mod past;
mod reach;
mod recent;

use std::collections::{BTreeSet, HashMap};
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;

pub use events::{EventFilter, Logged};
pub use past::{Moment, Past};
pub use reach::Horizon;
pub use recent::Recent;

use super::engine::state::Current;
use super::format::catalogue::{ByClass, Catalogue};
use super::format::head::Point;
use super::format::keys;
use super::format::part::{Iter, merged};
use super::format::row::{Role, Row};
use super::segment::Segment;
use crate::model::{Class, Key, Kind, Recommended, Seq, Time, Version};
use crate::rules::Read;
use log::Log;

#[derive(Default)]
pub struct History {
    pub(super) catalogue: Catalogue,
    pub(super) logs: ByClass<Log>,
    /// The time of the first entry ever written.
    pub(super) began: Time,
}

impl History {
    /// Goes by another catalogue from now on. Returns the segments that it no longer lists.
    pub(super) fn adopt(&mut self, folder: &Path, catalogue: Catalogue) -> Vec<Arc<Segment>> {
        let mut known: HashMap<u64, Arc<Segment>> = self.segments().map(|it| (it.listing.id, Arc::clone(it))).collect();
        for class in Class::ALL {
            let (log, shelf) = (&mut self.logs[class], &catalogue.classes[class]);
            log.segments = Vec::from_iter(shelf.segments.iter().map(|listing| {
                known.remove(&listing.id).unwrap_or_else(|| Arc::new(Segment::open(folder, class, listing.clone())))
            }));
            let unsealed = log.recent.after(shelf.sealed().seq);
            if unsealed.len() < log.recent.rows().len() {
                log.recent = unsealed.iter().cloned().collect();
            }
        }
        self.catalogue = catalogue;
        known.into_values().collect()
    }

    pub(super) fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        Class::ALL.into_iter().flat_map(|class| &self.logs[class].segments)
    }

    /// An object's last row of a class at or before `seq`. Before the horizon, only the last row
    /// that it had there is still found.
    fn row_at(&self, class: Class, key: &Key, seq: Seq) -> Read<Option<Row>> {
        let (object, retained) = (keys::object(key), seq.max(self.horizon_of(class, key).seq));
        self.logs[class].parts_at(retained).find_map(|part| part.row_at(&object, seq).transpose()).transpose()
    }

    /// An object's rows of a class beyond `after`, as far as they are retained.
    fn rows_of(&self, class: Class, key: &Key, after: Seq) -> Iter<'_, Row> {
        let (object, after) = (keys::object(key), after.max(self.horizon_of(class, key).seq));
        Box::new(self.logs[class].parts_after(after).flat_map(move |(part, after)| part.rows_of(&object, after)))
    }

    /// An object as of `seq`, leaving recommendation updates aside.
    pub(super) fn current_at(&self, key: &Key, seq: Seq) -> Read<Option<Current>> {
        let primary = Class::primary(&key.kind);
        let mut latest = self.row_at(primary, key, seq)?.map(|row| (primary, row));
        if Class::secondary(&key.kind) == Some(Class::Pods)
            && let Some(row) = self.row_at(Class::Pods, key, seq)?
            && latest.as_ref().is_none_or(|(_, latest)| latest.seq < row.seq)
        {
            match row.role {
                Role::Version | Role::Deletion => latest = Some((Class::Pods, row)),
                Role::Update if latest.as_ref().is_some_and(|(_, it)| it.role.lasts()) => latest = Some((primary, row)),
                _ => {}
            }
        }
        let Some((home, row)) = latest.filter(|(_, row)| row.role.lasts()) else { return Ok(None) };
        Ok(row.entry()?.what.into_version().map(|version| Current { seq: row.seq, home, version }))
    }

    /// A VPA's last recommendation update up to `seq`, if that came after its version.
    pub(super) fn update_at(&self, current: &Current, seq: Seq) -> Read<Option<(Seq, Recommended)>> {
        let key = &current.version.object.key;
        let row = key.kind.is_vpa().then(|| self.row_at(Class::Recommendations, key, seq)).transpose()?.flatten();
        let Some(row) = row.filter(|row| row.role.lasts() && row.seq > current.seq) else { return Ok(None) };
        Ok(row.entry()?.what.into_recommended().map(|update| (row.seq, update)))
    }

    /// An object as of `seq`, recommendation included.
    fn version_at(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        let Some(mut current) = self.current_at(key, seq)? else { return Ok(None) };
        if let Some((_, update)) = self.update_at(&current, seq)? {
            current.version.advance(update);
        }
        Ok(Some(current.version))
    }

    /// An object as it was just before an entry.
    pub fn version_before(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        self.version_at(key, seq.saturating_sub(1))
    }

    /// At least the objects at home in these classes at `seq`, under `prefix` and from `start` on.
    pub(super) fn objects_at(&self, classes: &[Class], prefix: &[u8], start: &[u8], seq: Seq) -> Iter<'_, Bytes> {
        let parts = classes.iter().flat_map(|class| self.logs[*class].parts_at(seq));
        merged(parts.map(|part| part.objects_at(prefix, start, seq)), Ord::cmp)
    }

    /// The last known point that meets a condition which holds up to some point.
    fn last_point(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Point> {
        let mut last = Point::default();
        for class in Class::ALL {
            let shelf = &self.catalogue.classes[class];
            let cuts = shelf.cuts.values().map(|cut| cut.horizon);
            let losses = shelf.losses.iter().flat_map(|loss| [Point { seq: loss.first, time: loss.since }, loss.until]);
            let known = cuts.chain(losses).chain([shelf.horizon]).filter(|point| is_early(*point));
            last = known.chain(self.logs[class].last_event(is_early)?).fold(last, Ord::max);
        }
        Ok(last)
    }

    /// The last retained entry that is no later than `time`, or 0.
    pub fn seq_at(&self, time: Time) -> Read<Seq> {
        Ok(self.last_point(&|point| point.time <= time)?.seq)
    }

    /// The time of the last retained entry up to `seq`.
    pub fn time_at(&self, seq: Seq) -> Read<Time> {
        Ok(self.last_point(&|point| point.seq <= seq)?.time)
    }

    /// The kinds that have ever had an entry.
    pub fn logged_kinds(&self) -> Read<BTreeSet<Kind>> {
        self.catalogue.kinds.iter().map(|kind| keys::Parts(kind).kind()).collect()
    }
}
