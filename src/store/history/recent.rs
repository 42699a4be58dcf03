//! The rows of one class that are not sealed yet: a copy of the log in sled, indexed in memory.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Bound;

use bytes::Bytes;
use itertools::Itertools;
use parking_lot::Mutex;

use crate::model::Seq;
use crate::rules::Read;
use crate::store::format::head::Point;
use crate::store::format::keys;
use crate::store::format::part::{Iter, Part};
use crate::store::format::row::Row;
use crate::store::segment::terms_of;

#[derive(Default)]
pub struct Recent {
    /// In the order of their sequence numbers.
    rows: Vec<Row>,
    /// Each object's places in `rows`.
    objects: BTreeMap<Bytes, Vec<usize>>,
    weight: u64,
    /// Index keys of the first so many rows. Only a question about the past fills it.
    filed: Mutex<(usize, BTreeSet<Vec<u8>>)>,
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
        self.objects.entry(row.object.clone()).or_default().push(self.rows.len());
        self.rows.push(row);
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn after(&self, seq: Seq) -> &[Row] {
        self.rows.split_at(self.rows.partition_point(|row| row.seq <= seq)).1
    }

    pub fn weight(&self) -> u64 {
        self.weight
    }

    fn places(&self, object: &[u8]) -> &[usize] {
        self.objects.get(object).map_or(&[], Vec::as_slice)
    }

    /// Whether the last of these rows up to `seq` leaves its object alive.
    fn lasts(&self, places: &[usize], seq: Seq) -> bool {
        self.split(places, seq).0.last().and_then(|place| self.rows.get(*place)).is_some_and(|row| row.role.lasts())
    }

    /// The places of rows up to `seq`, and beyond.
    fn split<'a>(&self, places: &'a [usize], seq: Seq) -> (&'a [usize], &'a [usize]) {
        places.split_at(places.partition_point(|place| self.rows.get(*place).is_some_and(|row| row.seq <= seq)))
    }

    fn at<'a>(&'a self, places: impl Iterator<Item = &'a usize> + 'a) -> Iter<'a, Row> {
        Box::new(places.filter_map(|place| self.rows.get(*place).cloned().map(Ok)))
    }

    fn objects_under<'a>(
        &'a self,
        prefix: &[u8],
        start: &[u8],
    ) -> impl Iterator<Item = (&'a Bytes, &'a Vec<usize>)> + use<'a> {
        let objects = self.objects.range::<[u8], _>((Bound::Included(prefix.max(start)), Bound::Unbounded));
        let prefix = prefix.to_vec();
        objects.take_while(move |(object, _)| object.starts_with(&prefix))
    }
}

impl Part for Recent {
    fn all_rows(&self) -> Iter<'_, Row> {
        self.at(self.objects.values().flatten())
    }

    fn rows_of(&self, object: &[u8], after: Seq) -> Iter<'_, Row> {
        self.at(self.split(self.places(object), after).1.iter())
    }

    fn row_at(&self, object: &[u8], seq: Seq) -> Read<Option<Row>> {
        self.at(self.split(self.places(object), seq).0.last().into_iter()).next().transpose()
    }

    fn events(&self, groups: Option<&[Vec<u8>]>, after: Seq) -> Iter<'_, Row> {
        let groups = groups.map(<[_]>::to_vec);
        let is_wanted = move |row: &&Row| {
            row.is_event() && groups.as_ref().is_none_or(|groups| groups.iter().any(|it| row.object.starts_with(it)))
        };
        Box::new(self.after(after).iter().filter(is_wanted).cloned().map(Ok))
    }

    fn groups(&self, kind: &[u8]) -> Read<Vec<Bytes>> {
        let groups =
            self.objects_under(kind, &[]).map(|(object, _)| Ok(object.slice_ref(keys::Parts(object).group_bytes()?)));
        groups.process_results(|groups| groups.dedup().collect())
    }

    fn objects_at(&self, prefix: &[u8], start: &[u8], seq: Seq) -> Iter<'_, Bytes> {
        let objects = self.objects_under(prefix, start).filter(move |(_, places)| self.lasts(places, seq));
        Box::new(objects.map(|(object, _)| Ok(object.clone())))
    }

    fn filed_at(&self, term: &[u8], seq: Seq) -> Read<Vec<Bytes>> {
        let (count, filed) = &mut *self.filed.lock();
        for row in self.rows.iter().skip(*count) {
            filed.extend(terms_of(row)?.iter().map(|term| [&keys::term(term).0, &row.object[..]].concat()));
            *count += 1;
        }
        let objects = filed.range(term.to_vec()..).map_while(|key| key.strip_prefix(term));
        let lasting =
            objects.filter_map(|object| self.objects.get_key_value(object)).filter(|(_, it)| self.lasts(it, seq));
        Ok(lasting.map(|(object, _)| object.clone()).collect())
    }

    fn last_event(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Option<Point>> {
        let (early, _) = self.rows.split_at(self.rows.partition_point(|row| is_early(row.point())));
        Ok(early.iter().rfind(|row| row.is_event()).map(Row::point))
    }
}
