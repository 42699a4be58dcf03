//! One class's log: its segments, then its recent rows.

use std::sync::Arc;

use itertools::Itertools;

use super::recent::Recent;
use crate::model::{Read, Seq, Span};
use crate::store::format::head::Point;
use crate::store::format::part::{Iter, Part, merged};
use crate::store::format::row::Row;
use crate::store::segment::Segment;

#[derive(Clone, Default)]
pub struct Log {
    pub segments: Vec<Arc<Segment>>,
    pub recent: Recent,
}

impl Log {
    fn segments_beyond(&self, seq: Seq) -> &[Arc<Segment>] {
        self.segments.split_at(self.segments.partition_point(|segment| segment.listing.last.seq <= seq)).1
    }

    /// The parts that have the state at `seq`, the later first: one segment, or the recent rows on
    /// top of the newest.
    pub fn parts_at(&self, seq: Seq) -> impl Iterator<Item = &dyn Part> {
        let (recent, segment) = match self.segments_beyond(seq).first() {
            Some(segment) => (None, Some(segment).filter(|segment| segment.listing.after.seq <= seq)),
            None => (Some(&self.recent as &dyn Part), self.segments.last()),
        };
        recent.into_iter().chain(segment.map(|segment| &**segment as &dyn Part))
    }

    /// The last row of each object that the newest segment or the recent rows have, in the order of their keys.
    #[expect(clippy::result_large_err, reason = "`coalesce` returns the items that it keeps apart as an `Err`")]
    pub fn last_rows(&self) -> Iter<'_, Row> {
        let rows = merged(self.parts_at(Seq::MAX).map(Part::all_rows), Row::by_object_and_seq);
        Box::new(rows.coalesce(|earlier, later| match (&earlier, &later) {
            (Ok(a), Ok(b)) if a.object == b.object => Ok(later),
            _ => Err((earlier, later)),
        }))
    }

    /// The parts with rows beyond `seq`, oldest first, each with where its own begin.
    pub fn parts_after(&self, seq: Seq) -> impl Iterator<Item = (&dyn Part, Seq)> {
        let segments = self.segments_beyond(seq).iter();
        let segments = segments.map(move |segment| (&**segment as &dyn Part, seq.max(segment.listing.after.seq)));
        segments.chain([(&self.recent as &dyn Part, seq)])
    }

    /// The parts with rows in a span, oldest first, each with where its own begin.
    pub fn parts_during(&self, span: Span) -> impl Iterator<Item = (&dyn Part, Seq)> {
        self.parts_after(span.after).take_while(move |(_, after)| *after < span.until)
    }

    /// The parts that may hold an event's identities, oldest first, each with where those begin.
    pub fn parts_identifying(&self, event: Seq) -> impl Iterator<Item = (&dyn Part, Seq)> {
        let (first, later) = self.segments_beyond(event).split_first().unzip();
        let may_have = move |it: &&Arc<Segment>| it.listing.oldest_identified.is_some_and(|oldest| oldest <= event);
        let later = later.into_iter().flatten().filter(may_have).map(|segment| (segment, segment.listing.after.seq));
        let segments = first.map(|segment| (segment, event)).into_iter().chain(later);
        segments.map(|(segment, after)| (&**segment as &dyn Part, after)).chain([(&self.recent as &dyn Part, event)])
    }

    /// The last event that meets a condition which holds up to some point.
    pub fn last_event(&self, is_early: &dyn Fn(Point) -> bool) -> Read<Option<Point>> {
        if let Some(recent) = self.recent.last_event(is_early)? {
            return Ok(Some(recent));
        }
        match self.segments.iter().rfind(|it| it.listing.events > 0 && is_early(it.listing.first_event)) {
            Some(segment) if is_early(segment.listing.last_event) => Ok(Some(segment.listing.last_event)),
            Some(segment) => segment.last_event(is_early),
            None => Ok(None),
        }
    }
}
