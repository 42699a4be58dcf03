//! The logs of all classes together, and an object's state at any point of them.

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use bytes::Bytes;
use itertools::Itertools;

use super::log::Log;
use crate::budget;
use crate::model::{Class, Horizon, Key, Kind, Range, Read, Seq, Span, Time, Version};
use crate::store::format::catalogue::{ByClass, Catalogue};
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::format::part::{Iter, objects_during};
use crate::store::format::row::Row;
use crate::store::present::Current;
use crate::store::segment::Segment;

#[derive(Clone, Default)]
pub struct EventLog {
    pub(in crate::store) catalogue: Catalogue,
    pub(in crate::store) logs: ByClass<Log>,
    /// The time of the first entry ever written.
    pub(in crate::store) began: Time,
    /// Where one caller's history begins, in every class, although more is retained.
    pub(in crate::store) hidden: Option<Horizon>,
}

impl EventLog {
    /// Goes by another catalogue from now on. Returns the segments that it no longer lists.
    pub(in crate::store) fn adopt(&mut self, folder: &Path, catalogue: Catalogue) -> Vec<Arc<Segment>> {
        let mut known: HashMap<u64, Arc<Segment>> = self.segments().map(|it| (it.listing.id, Arc::clone(it))).collect();
        for class in Class::ALL {
            let (log, catalogued) = (&mut self.logs[class], &catalogue.classes[class]);
            log.segments = Vec::from_iter(catalogued.segments.iter().map(|listing| {
                known.remove(&listing.id).unwrap_or_else(|| Arc::new(Segment::open(folder, class, listing.clone())))
            }));
            let sealed = catalogued.sealed().seq;
            if log.recent.rows().next().is_some_and(|oldest| oldest.seq <= sealed) {
                log.recent = log.recent.after(sealed).cloned().collect();
            }
        }
        self.catalogue = catalogue;
        known.into_values().collect()
    }

    pub(in crate::store) fn segments(&self) -> impl Iterator<Item = &Arc<Segment>> {
        Class::ALL.into_iter().flat_map(|class| &self.logs[class].segments)
    }

    /// What is wrong with a segment that has not been set aside yet.
    pub fn damage(&self) -> Option<&str> {
        self.segments().find_map(|segment| segment.damage())
    }

    /// An object's last row of a class at or before `seq`. Before the horizon, only the last row
    /// that it had there is still found.
    pub(super) fn row_at(&self, class: Class, key: &Key, seq: Seq) -> Read<Option<Row>> {
        budget::check()?;
        let (object, retained) = (keys::object(key), seq.max(self.horizon_of(class, key).seq));
        self.logs[class].parts_at(retained).find_map(|part| part.row_at(&object, seq).transpose()).transpose()
    }

    /// An object's rows of a class beyond `after`, as far as they are retained.
    pub(super) fn rows_of(&self, class: Class, key: &Key, after: Seq) -> Iter<'_, Row> {
        let (object, after) = (keys::object(key), after.max(self.horizon_of(class, key).seq));
        Box::new(self.logs[class].parts_after(after).flat_map(move |(part, after)| part.rows_of(&object, after)))
    }

    /// An object as of `seq`, leaving recommendation updates aside.
    pub(in crate::store) fn current_at(&self, key: &Key, seq: Seq) -> Read<Option<Current>> {
        Current::of(&key.kind, |class| match class {
            Class::Recommendations => Ok(None),
            _ => self.row_at(class, key, seq),
        })
    }

    /// An object as of `seq`, recommendation included.
    pub fn version_at(&self, key: &Key, seq: Seq) -> Read<Option<Version>> {
        Ok(Current::of(&key.kind, |class| self.row_at(class, key, seq))?.map(|current| current.version()))
    }

    /// At least the objects at home in these classes at `seq`, under `prefix` and from `start` on.
    pub(in crate::store) fn objects_at(
        &self,
        classes: &[Class],
        prefix: &[u8],
        start: &[u8],
        seq: Seq,
    ) -> Iter<'_, Bytes> {
        let parts = classes.iter().flat_map(|class| self.logs[*class].parts_at(seq));
        objects_during(parts, (prefix, start), Span { after: seq, until: seq })
    }

    pub(in crate::store) fn logged_objects(&self, range: Range<'_>) -> Iter<'_, Key> {
        let (class, (prefix, start)) = (Class::primary(range.kind), keys::range(range));
        let span = Span { after: self.horizon(class).seq, until: Seq::MAX };
        let log = &self.logs[class];
        let parts = log.parts_at(span.after).chain(log.parts_during(span).map(|(part, _)| part));
        let objects = objects_during(parts, (&prefix, &start), span);
        Box::new(objects.map(|object| keys::Parts(&object?).object()))
    }

    /// An object's last row that is no deletion, in its primary class.
    pub(in crate::store) fn last_version_row(&self, key: &Key) -> Read<Option<Row>> {
        let (object, log) = (keys::object(key), &self.logs[Class::primary(&key.kind)]);
        for (part, _) in Vec::from_iter(log.parts_after(0)).into_iter().rev() {
            if let Some(row) = part.rows_of(&object, 0).filter_ok(|row| row.role.lasts()).last() {
                return row.map(Some);
            }
        }
        Ok(None)
    }

    /// The last known point that meets a condition which holds up to some point.
    fn last_point(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Point> {
        let mut last = Point::default();
        for class in Class::ALL {
            let catalogued = &self.catalogue.classes[class];
            let cuts = catalogued.cuts.values().map(|cut| cut.horizon);
            let losses =
                catalogued.losses.iter().flat_map(|loss| [Point { seq: loss.first, time: loss.since }, loss.until]);
            let known = cuts.chain(losses).chain([catalogued.horizon]).filter(|point| is_early(*point));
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
    pub fn logged_kinds(&self) -> Read<Vec<Kind>> {
        self.catalogue.kinds.iter().map(|kind| keys::Parts(kind).kind()).collect()
    }
}
