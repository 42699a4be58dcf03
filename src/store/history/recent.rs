//! The rows of one class that are not sealed yet: a copy of the log in sled, indexed in memory.
//!
//! A clone shares them with the original, so each snapshot has its own at no cost.

use std::collections::BTreeSet;
use std::sync::Arc;

use bytes::Bytes;
use imbl::{OrdMap, OrdSet};
use itertools::Itertools;
use parking_lot::Mutex;

use crate::budget;
use crate::model::{IndexKey, Read, Seq, Span};
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::format::part::{Iter, Part};
use crate::store::format::row::Row;

#[derive(Clone, Default)]
pub struct Recent {
    /// By sequence number and object: rows that a rebuilt base has made up may share a number.
    rows: OrdMap<(Seq, Bytes), Row>,
    by_object: OrdSet<(Bytes, Seq)>,
    weight: u64,
    /// The index entries of the rows up to a sequence number. Only a question about the past fills
    /// it, for all clones: an entry of a later row is only one more candidate.
    filed: Arc<Mutex<(Seq, BTreeSet<Vec<u8>>)>>,
}

impl FromIterator<Row> for Recent {
    fn from_iter<I: IntoIterator<Item = Row>>(rows: I) -> Self {
        let mut recent = Self::default();
        rows.into_iter().for_each(|row| recent.push(row));
        recent
    }
}

impl Recent {
    pub fn push(&mut self, row: Row) {
        self.weight += row.weight();
        self.by_object.insert((row.object.clone(), row.seq));
        self.rows.insert((row.seq, row.object.clone()), row);
    }

    /// The rows, in the order of their sequence numbers.
    pub fn rows(&self) -> impl ExactSizeIterator<Item = &Row> {
        self.rows.values()
    }

    pub fn after(&self, seq: Seq) -> impl Iterator<Item = &Row> {
        self.rows.range((seq.saturating_add(1), Bytes::new())..).map(|(_, row)| row)
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }

    /// The last row of each object from `start` on, in the order of their keys.
    pub fn last_rows(&self, start: &[u8]) -> Iter<'_, Row> {
        let places = self.by_object.range((Bytes::copy_from_slice(start), 0)..);
        let last =
            places.coalesce(|earlier, later| if earlier.0 == later.0 { Ok(later) } else { Err((earlier, later)) });
        Box::new(last.filter_map(|place| self.row(place).cloned().map(Ok)))
    }

    fn row(&self, (object, seq): &(Bytes, Seq)) -> Option<&Row> {
        self.rows.get(&(*seq, object.clone()))
    }

    fn last_row(&self, object: Bytes, seq: Seq) -> Option<&Row> {
        self.row(self.by_object.get_prev(&(object.clone(), seq)).filter(|(found, _)| *found == object)?)
    }

    fn is_alive(&self, object: &Bytes, span: Span) -> bool {
        self.last_row(object.clone(), span.until).is_some_and(|row| row.role.lasts() || row.seq > span.after)
    }

    fn first_object_from(&self, start: &[u8]) -> Option<&Bytes> {
        self.by_object.get_next(&(Bytes::copy_from_slice(start), 0)).map(|(object, _)| object)
    }
}

impl Part for Recent {
    fn all_rows(&self) -> Iter<'_, Row> {
        Box::new(self.by_object.iter().filter_map(|place| self.row(place).cloned().map(Ok)))
    }

    fn rows_of(&self, object: &[u8], after: Seq) -> Iter<'_, Row> {
        let object = Bytes::copy_from_slice(object);
        let places = self.by_object.range((object.clone(), after.saturating_add(1))..=(object, Seq::MAX));
        Box::new(places.filter_map(|place| self.row(place).cloned().map(Ok)))
    }

    fn row_at(&self, object: &[u8], seq: Seq) -> Read<Option<Row>> {
        Ok(self.last_row(Bytes::copy_from_slice(object), seq).cloned())
    }

    fn events(&self, groups: Option<&[Vec<u8>]>, after: Seq) -> Iter<'_, Row> {
        let has_rows = |group: &&Vec<u8>| self.first_object_from(group).is_some_and(|it| it.starts_with(group));
        let groups = groups.map(|groups| Vec::from_iter(groups.iter().filter(has_rows).cloned()));
        if groups.as_ref().is_some_and(Vec::is_empty) {
            return Box::new(std::iter::empty());
        }
        let is_wanted = move |row: &&Row| {
            row.is_event() && groups.as_ref().is_none_or(|groups| groups.iter().any(|it| row.object.starts_with(it)))
        };
        Box::new(self.after(after).filter(is_wanted).cloned().map(Ok))
    }

    fn groups(&self, kind: &[u8]) -> Read<Vec<Bytes>> {
        let (mut groups, mut start) = (Vec::new(), kind.to_vec());
        while let Some(object) = self.first_object_from(&start).filter(|object| object.starts_with(kind)) {
            let group = keys::Parts(object).group_bytes()?;
            start = keys::beyond(group);
            groups.push(object.slice_ref(group));
        }
        Ok(groups)
    }

    fn objects_during(&self, prefix: &[u8], start: &[u8], span: Span) -> Iter<'_, (Bytes, bool)> {
        let next = |object: &&Bytes| self.first_object_from(&[object, &[0][..]].concat());
        let (objects, prefix) =
            (std::iter::successors(self.first_object_from(prefix.max(start)), next), prefix.to_vec());
        let objects = objects.take_while(move |object| object.starts_with(&prefix));
        Box::new(objects.map(move |object| Ok((object.clone(), self.is_alive(object, span)))))
    }

    fn filed_during(&self, index_key: &[u8], span: Span) -> Read<Vec<Bytes>> {
        let (done, filed) = &mut *self.filed.lock();
        for row in self.after(*done) {
            budget::check()?;
            let entry = |index_key: &IndexKey| [&keys::index_key(index_key).0, &row.object[..]].concat();
            budget::uncounted(|| row.index_keys().map(|keys| filed.extend(keys.iter().map(entry))))?;
            *done = row.seq;
        }
        let objects = filed.range(index_key.to_vec()..).map_while(|entry| entry.strip_prefix(index_key));
        Ok(objects.map(Bytes::copy_from_slice).filter(|object| self.is_alive(object, span)).collect())
    }

    fn last_event(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Option<Point>> {
        // A binary search for the first sequence number from which on no row is early.
        let (mut low, mut high) = (0, self.rows.get_max().map_or(0, |(_, last)| last.seq + 1));
        while low < high {
            let middle = low.midpoint(high);
            match self.rows.get_next(&(middle, Bytes::new())) {
                Some((_, row)) if is_early(row.point()) => low = row.seq + 1,
                _ => high = middle,
            }
        }
        Ok(self.rows.range(..(low, Bytes::new())).map(|(_, row)| row).rfind(|row| row.is_event()).map(Row::point))
    }
}
