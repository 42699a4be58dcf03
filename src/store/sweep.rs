//! Removes what lies before a class's horizon, a short transaction at a time.
//!
//! Each object keeps its last version before the horizon, so the present can still be derived from
//! the log. A sweep is idempotent: after a kill it simply starts over.

use super::block::Item;
use super::db::Tree;
use super::draft::Draft;
use super::keys::{self, StreamId};
use super::log::{self, SPAN};
use super::stream::Stream;
use super::{Snapshot, codec};
use crate::model::{Class, Entry, Key, Recommendation, Seq, Thinned, What};
use crate::rules::Read;

/// Keys looked at in one step, whether or not they change.
const KEYS_PER_STEP: usize = 500;

pub struct Sweep {
    class: Class,
    /// The prefixes still to visit, the current one last. `None` is the past index.
    stages: Vec<Option<Vec<u8>>>,
    next_key: Vec<u8>,
}

impl Sweep {
    fn new(class: Class) -> Self {
        let mut stages = vec![Some(keys::mentions_of(class).to_vec()), Some(keys::journal(class))];
        if class == Class::Recommendations {
            stages.push(Some(keys::thinnings()));
        } else {
            stages.push(None);
        }
        stages.push(Some(keys::entries_of(class).to_vec()));
        Self { class, stages, next_key: Vec::new() }
    }

    /// Takes a step of the first scheduled sweep, and returns it if it is unfinished.
    pub fn step(sweep: Option<Self>, snapshot: &Snapshot, draft: &mut Draft<'_>) -> Read<Option<Self>> {
        let Some(mut sweep) = sweep.or_else(|| draft.head.unswept.first().copied().map(Self::new)) else {
            return Ok(None);
        };
        let unfinished = match sweep.stages.last() {
            Some(Some(prefix)) => sweep.streams(snapshot, draft, prefix)?,
            Some(None) => sweep.past_index(draft)?,
            None => {
                draft.head.unswept.retain(|class| *class != sweep.class);
                if sweep.class == Class::Recommendations {
                    draft.head.thinned_before = draft.head.thinned.seq;
                }
                return Ok(None);
            }
        };
        if unfinished.is_none() {
            sweep.stages.pop();
        }
        sweep.next_key = unfinished.unwrap_or_default();
        Ok(Some(sweep))
    }

    /// Returns the key to go on from, if any.
    fn streams(&self, snapshot: &Snapshot, draft: &mut Draft<'_>, prefix: &[u8]) -> Read<Option<Vec<u8>>> {
        let head = &snapshot.head;
        for (count, stream) in Stream::scan(&snapshot.db, prefix, &self.next_key).enumerate() {
            let stream = stream?;
            let id = stream.id().to_vec();
            if count == KEYS_PER_STEP || draft.is_full() {
                return Ok(Some(id));
            }
            let first_event = head.event_horizon(self.class).seq + 1;
            let (keep_from, object) = match StreamId::decode(&id)? {
                StreamId::Entries(_, key) => (first_needed(snapshot, self.class, &key, &stream)?, Some(key)),
                StreamId::Journal(_) => (first_event, None),
                StreamId::Mentions(..) => (first_event / SPAN * SPAN, None),
                StreamId::Thinnings => (head.horizon(self.class).seq + 1, None),
            };
            // A stream is read from sled, so it takes only one edit per commit. It is visited again.
            if stream.after(0).next().transpose()?.is_some_and(|oldest| oldest.seq < keep_from) {
                let is_done = stream.drop_before(&mut draft.batch, keep_from)?;
                if !is_done || self.thins(snapshot) && object.is_some() {
                    return Ok(Some(id));
                }
            } else if let Some(key) = object.filter(|_| self.thins(snapshot)) {
                thin(snapshot, draft, stream, &key)?;
            }
        }
        Ok(None)
    }

    fn thins(&self, snapshot: &Snapshot) -> bool {
        self.class == Class::Recommendations && snapshot.head.thinned.seq > snapshot.head.thinned_before
    }

    fn past_index(&self, draft: &mut Draft<'_>) -> Read<Option<Vec<u8>>> {
        let horizon = draft.head.horizon(self.class).seq;
        for (count, entry) in draft.db.scan(Tree::PastIndex, &[], &self.next_key).enumerate() {
            let (key, range) = entry?;
            if count == KEYS_PER_STEP || draft.is_full() {
                return Ok(Some(key.to_vec()));
            }
            let (_, class): (Seq, Class) = codec::decode(&range)?;
            if class == self.class && keys::trailing_seq(&key)? <= horizon {
                draft.batch.remove(Tree::PastIndex, key.to_vec());
            }
        }
        Ok(None)
    }
}

/// The first of an object's entries that a retained moment still depends on.
fn first_needed(snapshot: &Snapshot, class: Class, key: &Key, stream: &Stream<'_>) -> Read<Seq> {
    let horizon = snapshot.head.horizon(class).seq;
    let Some(last) = stream.at(horizon)? else { return Ok(0) };
    let is_over = if class == Class::primary(&key.kind) || class == Class::Changes {
        matches!(last.entry(key)?.what, What::Deleted { .. } | What::Gap(_))
    } else {
        // A pruned recommendation leaves its last one behind for as long as changes are kept. That
        // is how a question about the VPA knows that the answer is lost, not empty.
        let reach = match class {
            Class::Recommendations => horizon.min(snapshot.head.horizon(Class::Changes).seq),
            _ => horizon,
        };
        let major = || log::entries(&snapshot.db, Class::Changes, key)?.at(reach);
        last.seq <= reach && major()?.is_none_or(|major| major.seq > last.seq)
    };
    Ok(last.seq + Seq::from(is_over))
}

/// Merges the newly thinned updates into one entry per hour and life of the VPA.
fn thin(snapshot: &Snapshot, draft: &mut Draft<'_>, stream: Stream<'_>, key: &Key) -> Read<()> {
    let (done, until) = (snapshot.head.thinned_before, snapshot.head.thinned.seq);
    if stream.after(done).next().transpose()?.is_none_or(|next| next.seq > until) {
        return Ok(());
    }
    // What is kept from before the horizon stands for all that was pruned, and stays as it is.
    let horizon = snapshot.head.horizon(Class::Recommendations).seq;
    let first = stream.at(done)?.map_or(0, |item| item.seq);
    let mut deletions = Vec::new();
    for change in log::entries(&snapshot.db, Class::Changes, key)?.after(first) {
        let change = change?;
        if change.seq > until {
            break;
        }
        deletions.extend(matches!(change.entry(key)?.what, What::Deleted { .. }).then_some(change.seq));
    }
    stream.edit(&mut draft.batch, first, until, |items| {
        let (mut kept, mut hour) = (Vec::new(), None::<(Seq, Entry)>);
        for item in items {
            let in_range = item.seq > horizon && (first..=until).contains(&item.seq);
            let entry = in_range.then(|| item.entry(key)).transpose()?;
            let goes_on = |seq: Seq, held: &Entry| {
                entry.as_ref().is_some_and(|it| it.time.start_of_hour() == held.time.start_of_hour())
                    && !deletions.iter().any(|deletion| (seq..item.seq).contains(deletion))
            };
            if let Some((seq, held)) = hour.take_if(|(seq, held)| !goes_on(*seq, held)) {
                kept.push(Item::of(seq, &held)?);
            }
            match entry {
                Some(entry) => hour = Some((item.seq, merge(hour.take(), item.seq, entry))),
                None => kept.push(item),
            }
        }
        kept.extend(hour.map(|(seq, held)| Item::of(seq, &held)).transpose()?);
        Ok(kept)
    })
}

/// An hour's only update stays as it is, and exact.
fn merge(earlier: Option<(Seq, Entry)>, seq: Seq, later: Entry) -> Entry {
    let as_hour = |seq: Seq, what: What| match what {
        What::Thinned(hour) => Some(hour),
        what => what.into_recommended().map(|last| {
            let bound = || -> Recommendation { last.recommendation.clone() };
            Thinned { first: seq, lowest: bound(), highest: bound(), last }
        }),
    };
    let Some(mut hour) = earlier.and_then(|(seq, entry)| as_hour(seq, entry.what)) else { return later };
    if let Some(next) = as_hour(seq, later.what) {
        hour.lowest.absorb(&next.lowest, |new, held| new < held);
        hour.highest.absorb(&next.highest, |new, held| new > held);
        hour.last = next.last;
    }
    Entry { what: What::Thinned(hour), ..later }
}
