//! The order of a story. It is the log's, except where the log learned late of what had happened.
//!
//! A list gives its objects by name, and each kind catches up at its own pace. So the items of one catch-up form a
//! run, which is sorted by the objects' own times.
//!
//! An inferred eviction without such a time stands at the start of its gap, and any other such item at the end.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::item::{Item, ItemType, Items};
use crate::model::{Kind, Period, Read, Seq, Time};

/// A run ends once no late item has been recorded for this long.
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// Kubernetes writes its timestamps in whole seconds.
const SECOND: Duration = Duration::from_secs(1);

/// The event at which an item's run begins, and how many of the run's items come before it.
pub type Place = (Seq, usize);

/// `items` are in the order of the log. The items of a witnessed event are a run of their own.
pub fn placed(items: Items<'_>) -> impl Iterator<Item = Read<(Place, Item)>> {
    let runs = items.peekable().batching(|items| {
        let first = match items.next()? {
            Ok(first) => first,
            Err(error) => return Some(Err(error)),
        };
        let (start, mut last_late, mut run) = (first.seq, first.is_late().then_some(first.time), vec![first]);
        let goes_on = |next: &Item, last_late: Option<Time>| {
            next.seq == start || last_late.is_some_and(|last| next.time.since(last) <= LONGEST_PAUSE)
        };
        while let Some(Ok(item)) = items.next_if(|next| next.as_ref().is_ok_and(|next| goes_on(next, last_late))) {
            last_late = item.is_late().then_some(item.time).or(last_late);
            run.push(item);
        }
        Some(Ok(sorted(run).enumerate().map(move |(count, item)| ((start, count), item))))
    });
    runs.flatten_ok()
}

fn sorted(run: Vec<Item>) -> impl Iterator<Item = Item> {
    let start = run.iter().map(Item::best_time).min().unwrap_or_default();
    // By kind, the time before which no further item of it can have happened.
    let mut floors = HashMap::<Kind, Time>::new();
    let timed = run.into_iter().map(|item| {
        let floor = floors.entry(item.object.kind.clone()).or_insert(start);
        let time = match item.object_time {
            // An eviction comes before its replacement, though VPA writes its Event a moment after it.
            Some(time) if item.inferred && item.r#type == ItemType::PodEvicted => time.minus(SECOND),
            // A change that a list found in the same second may be the outcome of this write.
            Some(time) if item.r#type == ItemType::Write => time.start_of_second(),
            Some(time) => time,
            None if item.inferred && item.r#type == ItemType::PodEvicted || item.caught_up => *floor,
            None => item.best_time(),
        };
        let time = if item.is_late() { time.max(*floor) } else { time };
        // A gap begins what is listed after it, and a replay keeps the order within its kind.
        if item.r#type == ItemType::Gap || item.caught_up {
            *floor = time;
        }
        (time, item)
    });
    timed.collect_vec().into_iter().sorted_by_key(|(time, _)| *time).map(|(_, item)| item)
}

/// Whether an item may have happened in a period whose last event is `end`.
pub fn is_within(item: &Item, period: Period, end: Seq) -> bool {
    let (earliest, latest) = match item.object_time {
        Some(time) => (Some(time), time.plus(SECOND)),
        None => (item.since, item.time),
    };
    let has_begun = period.until.zip(earliest).is_none_or(|(until, earliest)| earliest <= until);
    if item.is_late() { has_begun && period.since.is_none_or(|since| since <= latest) } else { item.seq <= end }
}
