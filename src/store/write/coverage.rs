//! The spans in which every source was current, which is what `asOf.synced` says of the past.
//!
//! A span grows only while the service runs, and so a kill ends it by itself. It is taken back as
//! far as a source turns out not to have been current after all.
//!
//! A moment is therefore not synced while the service was stopped or could not write, during an outage, inside a
//! gap, or while a kind was being listed. A kill takes up to 5 seconds off the span before it.

use itertools::Itertools;

use super::PendingCommit;
use crate::model::Time;
use crate::store::format::head::{Point, WatchedSpan};

/// A source that flaps must not swell the catalogue. Forgetting a span errs on the safe side.
const MAX_SPANS: usize = 4_096;

/// Forgets whatever was thought to be watched after `since`.
pub fn retract(spans: &mut Vec<WatchedSpan>, since: Time) {
    spans.retain(|span| span.from.time <= since);
    spans.iter_mut().for_each(|span| span.until.time = span.until.time.min(since));
}

impl PendingCommit<'_> {
    pub fn begin_watching(&mut self, from: Point) {
        self.head.watching.get_or_insert(WatchedSpan { from, until: from });
    }

    pub fn extend_watching(&mut self, now: Time) {
        if let Some(span) = &mut self.head.watching {
            span.until = Point { seq: self.head.seq, time: now.max(self.head.time).max(span.until.time) };
        }
    }

    /// Ends the open span where it has got to, or at `since` if that is earlier.
    pub fn end_watching(&mut self, since: Time) {
        let open = self.head.watching.take();
        if open.is_some() || self.catalogue.watched.last().is_some_and(|span| span.until.time > since) {
            let spans = &mut self.catalogue.to_mut().watched;
            spans.extend(open);
            retract(spans, since);
            if spans.len() > MAX_SPANS
                && let Some(shortest) = spans.iter().position_min_by_key(|span| span.until.time.since(span.from.time))
            {
                spans.remove(shortest);
            }
        }
    }
}
