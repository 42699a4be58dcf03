//! A part of one class's log: a segment, or the rows that are not sealed yet.
//!
//! Objects, groups and index keys are given as their encoded keys.

use bytes::Bytes;
use itertools::Itertools;

use super::head::Point;
use super::row::Row;
use crate::model::{Read, Seq, Span};

pub type Iter<'a, T> = Box<dyn Iterator<Item = Read<T>> + 'a>;

pub trait Part {
    /// Every row, in the order of object and sequence number.
    fn all_rows(&self) -> Iter<'_, Row>;

    fn rows_of(&self, object: &[u8], after: Seq) -> Iter<'_, Row>;

    /// An object's last row at or before `seq`.
    fn row_at(&self, object: &[u8], seq: Seq) -> Read<Option<Row>>;

    /// The events beyond `after` in order: all, or those of objects whose key has such a prefix,
    /// which is a kind or a group.
    fn events(&self, groups: Option<&[Vec<u8>]>, after: Seq) -> Iter<'_, Row>;

    /// The groups of a kind: one for each namespace.
    fn groups(&self, kind: &[u8]) -> Read<Vec<Bytes>>;

    /// The objects under `prefix` and from `start` on, in order, each with whether it may exist at the start of a span
    /// or in it.
    fn objects_during(&self, prefix: &[u8], start: &[u8], span: Span) -> Iter<'_, (Bytes, bool)>;

    /// At least the objects that are filed under an index key at the start of a span, or in it.
    fn filed_during(&self, index_key: &[u8], span: Span) -> Read<Vec<Bytes>>;

    /// The last event that meets a condition which holds up to some point.
    fn last_event(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Option<Point>>;
}

/// At least the objects of these parts that exist at the start of a span or in it, in order.
///
/// The dead are dropped after the merge. Before it, a part would pass over all of its dead to find its first item,
/// however few items are then read, and a reader that seeks to each namespace would pay that every time.
pub fn objects_during<'a>(
    parts: impl Iterator<Item = &'a dyn Part>,
    (prefix, start): (&[u8], &[u8]),
    span: Span,
) -> Iter<'a, Bytes> {
    let objects = merged(parts.map(|part| part.objects_during(prefix, start, span)), Ord::cmp);
    Box::new(objects.filter_map_ok(|(object, may_exist)| may_exist.then_some(object)))
}

/// Makes the failure to begin reading the first thing that is read.
pub fn flattened<'a, T: 'a>(items: Read<impl Iterator<Item = Read<T>> + 'a>) -> Iter<'a, T> {
    match items {
        Ok(items) => Box::new(items),
        Err(error) => Box::new(std::iter::once(Err(error))),
    }
}

/// Merges sorted streams. Of equal items, that of the first stream stays. An error goes ahead of
/// all else, so that nothing is read past it.
pub fn merged<'a, T: 'a>(
    streams: impl IntoIterator<Item = Iter<'a, T>>,
    order: fn(&T, &T) -> std::cmp::Ordering,
) -> Iter<'a, T> {
    let numbered = streams.into_iter().enumerate().map(|(number, items)| items.map(move |item| (item, number)));
    let items = numbered.kmerge_by(move |a, b| match (a, b) {
        ((Ok(a), first), (Ok(b), second)) => order(a, b).then(first.cmp(second)).is_lt(),
        ((a, _), _) => a.is_err(),
    });
    Box::new(items.map(|(item, _)| item).dedup_by(move |a, b| matches!((a, b), (Ok(a), Ok(b)) if order(a, b).is_eq())))
}
