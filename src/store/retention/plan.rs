//! Which upkeep is due, by the age and size of what there is.

use std::sync::Arc;
use std::time::Duration;

use super::{Output, Task};
use crate::model::{Class, Read, Retention, Time};
use crate::store::format::catalogue::SegmentListing;
use crate::store::format::head::Point;
use crate::store::history::EventLog;
use crate::store::segment::Segment;

const HOUR: Duration = Duration::from_secs(3_600);
/// History may outstay its retention by this fraction, so that commits are few: an hour in 48.
const SLACK: u32 = 48;
/// Recent rows are sealed at this weight or age, which is also the most that a damaged sled costs.
const SEAL_WEIGHT: u64 = 4 << 20;
const SEAL_AGE: Duration = Duration::from_secs(15 * 60);
/// A merged segment is the unit of expiry, of cuts and of damage, and its journal is sorted in memory.
const SEGMENT_EVENTS: u64 = 256 << 10;
const SEGMENT_BYTES: u64 = 32 << 20;
pub const SEGMENT_AGE: Duration = Duration::from_secs(7 * 86_400);
/// Thinning takes on more segments at once only if they all lie in one hour.
const THINNED_AT_ONCE: usize = 8;

pub struct Planner<'a> {
    pub history: &'a EventLog,
    pub retention: &'a Retention,
    pub now: Time,
    /// The segments that a running task will replace.
    pub busy: &'a [u64],
}

impl Planner<'_> {
    fn retained_for(&self, class: Class) -> Duration {
        match class {
            Class::Changes => self.retention.changes,
            Class::Pods => self.retention.pods,
            Class::Recommendations | Class::Checkpoints => self.retention.recommendations,
        }
    }

    fn last_until(&self, class: Class, time: Time) -> Read<Point> {
        Ok(self.history.logs[class].last_event(&|point| point.time <= time)?.unwrap_or_default())
    }

    /// A class's next horizon, once enough has passed the last to be worth a commit.
    pub fn horizon(&self, class: Class) -> Read<Option<Point>> {
        let (retained, horizon) = (self.retained_for(class), self.history.horizon(class).seq);
        let cutoff = self.now.minus(retained);
        let is_due = self.last_until(class, cutoff.minus(retained / SLACK))?.seq > horizon;
        is_due.then(|| self.last_until(class, cutoff)).transpose()
    }

    /// How many times over a class's recent rows are heavy enough to be sealed. Each seal repeats
    /// the live objects, so with many of those it waits for more.
    pub fn backlog(&self, class: Class) -> u64 {
        let log = &self.history.logs[class];
        let live = log.segments.last().map_or(0, |newest| newest.listing.live_weight);
        log.recent.weight() / SEAL_WEIGHT.min(self.retention.max_disk / 64).max(live / 4).max(1)
    }

    pub fn is_seal_due(&self, class: Class) -> bool {
        let thinned_after =
            if class == Class::Recommendations { self.retention.full_recommendations } else { SEAL_AGE };
        let age = SEAL_AGE.min(self.retained_for(class)).min(thinned_after);
        let oldest = self.history.logs[class].recent.rows().next();
        self.backlog(class) > 0 || oldest.is_some_and(|oldest| self.now.since(oldest.time) >= age)
    }

    /// A newest segment that is mostly base takes in the recent rows. Any other stays as it is.
    pub fn seal(&self, class: Class) -> Option<Task> {
        let log = &self.history.logs[class];
        let (recent, newest) = (Vec::from_iter(log.recent.rows().cloned()), log.segments.last());
        let last = recent.last()?.point();
        let absorbing = newest.map(|newest| &newest.listing).filter(|newest| {
            let is_young = last.time.since(newest.after.time) <= self.longest_span(class) || newest.events == 0;
            newest.new_weight < newest.live_weight && is_young && !self.busy.contains(&newest.id)
        });
        let sealed = self.history.catalogue.classes[class].sealed();
        let after = absorbing.map_or(sealed, |newest| newest.after);
        let after = if after.seq == 0 { Point { seq: 0, time: self.history.began } } else { after };
        Some(Task {
            class,
            inputs: Vec::from_iter(newest.cloned()),
            recent,
            replaces: Vec::from_iter(absorbing.map(|newest| newest.id)),
            outputs: vec![Output { after, last, is_thinned: false }],
        })
    }

    fn longest_span(&self, class: Class) -> Duration {
        SEGMENT_AGE.min(self.retained_for(class) / 16)
    }

    /// The most urgent rewrite of segments.
    pub fn rewrite(&self) -> Read<Option<Task>> {
        let outdated = Class::ALL.into_iter().find_map(|class| self.outdated(class));
        let task = outdated.map_or_else(|| self.thinning(), |task| Ok(Some(task)))?;
        let task = task.or_else(|| Class::ALL.into_iter().find_map(|class| self.merge(class)));
        Ok(task.filter(|task| task.replaces.iter().all(|id| !self.busy.contains(id))))
    }

    /// A segment with rows that were cut, or a newest one that is kept only for its live objects.
    fn outdated(&self, class: Class) -> Option<Task> {
        let catalogued = &self.history.catalogue.classes[class];
        let is_outdated =
            |it: &SegmentListing| it.has_cut_rows || it.events > 0 && it.last_event.seq <= catalogued.horizon.seq;
        let place = catalogued.segments.iter().position(is_outdated)?;
        rewriting(class, self.history.logs[class].segments.get(place..=place)?, None)
    }

    /// Thins the whole hours that are past the time for which each update is kept.
    fn thinning(&self) -> Read<Option<Task>> {
        let class = Class::Recommendations;
        let (log, done) = (&self.history.logs[class], self.history.unthinned(self.history.horizon(class)).seq);
        let until_hour = |time: Time| self.last_until(class, Time(time.start_of_hour().0.saturating_sub(1)));
        let mut until = until_hour(self.now.minus(self.retention.full_recommendations))?;
        if until.seq <= done {
            return Ok(None);
        }
        let (_, pending) = log.segments.split_at(log.segments.partition_point(|it| it.listing.last.seq <= done));
        let Some(run) = pending.chunk_by(are_adjacent).next() else { return Ok(None) };
        if let Some(beyond) = run.get(THINNED_AT_ONCE) {
            let mut events = log.parts_after(done).flat_map(|(part, after)| part.events(None, after));
            let first = events.next().transpose()?.map_or(self.now, |row| row.time);
            until = until.min(until_hour(beyond.listing.after.time.max(first.plus(HOUR)))?);
        }
        let end = run.last().map(|last| last.listing.last).unwrap_or_default();
        // Unless a hole ends the run, the rest of the hour is still to be sealed.
        if until.seq > end.seq && run.len() == pending.len() {
            return Ok(None);
        }
        let inputs = run.split_at(run.partition_point(|it| it.listing.after.seq < until.seq)).0;
        Ok(rewriting(class, inputs, Some(until.min(end))))
    }

    /// Merges a run of segments once the next would not fit, so that a row is merged about once.
    fn merge(&self, class: Class) -> Option<Task> {
        let (_, closed) = self.history.logs[class].segments.split_last()?;
        let is_thinned =
            |it: &Segment| class == Class::Recommendations && it.listing.last.seq <= self.history.catalogue.thinned.seq;
        let most_bytes = SEGMENT_BYTES.min(self.retention.max_disk / 32);
        for mut run in closed.chunk_by(|a, b| are_adjacent(a, b) && is_thinned(a) == is_thinned(b)) {
            while let Some(first) = run.first() {
                let (mut events, mut bytes) = (0, 0);
                let Some(fitting) = run.iter().position(|next| {
                    (events, bytes) = (events + next.listing.events, bytes + next.listing.file_bytes);
                    let span = next.listing.last.time.since(first.listing.after.time);
                    events > SEGMENT_EVENTS || bytes > most_bytes || span > self.longest_span(class)
                }) else {
                    break;
                };
                let (inputs, rest) = run.split_at(fitting.max(1));
                if inputs.len() > 1 {
                    return rewriting(class, inputs, None);
                }
                run = rest;
            }
        }
        None
    }
}

fn are_adjacent(earlier: &Arc<Segment>, later: &Arc<Segment>) -> bool {
    earlier.listing.last.seq == later.listing.after.seq
}

/// Makes one segment of the inputs. If they are thinned up to a point, what follows makes a second.
pub(super) fn rewriting(class: Class, inputs: &[Arc<Segment>], thinned: Option<Point>) -> Option<Task> {
    let (after, last) = (inputs.first()?.listing.after, inputs.last()?.listing.last);
    let mut outputs = Vec::from_iter(thinned.map(|until| Output { after, last: until, is_thinned: true }));
    if thinned.is_none_or(|until| until.seq < last.seq) {
        outputs.push(Output { after: thinned.unwrap_or(after), last, is_thinned: false });
    }
    let replaces = inputs.iter().map(|input| input.listing.id).collect();
    Some(Task { class, inputs: inputs.to_vec(), recent: Vec::new(), replaces, outputs })
}
