//! A VPA's story, with its repeats folded.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::events::user;
use super::table::{Table, or_dash};
use super::terminal::{RED, YELLOW, paint};
use crate::model::{Kind, abridged, count, reference, show_duration};
use crate::rules::history::timeline::{Item, ItemType};
use crate::rules::upstream::updater::Cause;

/// After this long without one, the same thing is news again.
const PAUSE: Duration = Duration::from_secs(900);
/// Two are as quickly read as one line about both.
const LEAST_FOLDED: usize = 3;

/// Items, each with its position in the story.
type Run<'a> = Vec<(usize, &'a Item)>;

/// What the items of a run share: their type, kind, message, provenance, and the reason of their cause or the user of their audited write.
type Likeness<'a> = (ItemType, &'a Kind, &'a String, &'static str, Option<String>);

/// How the log learned of an item that it did not witness.
fn provenance(item: &Item) -> &'static str {
    match (item.inferred, item.caught_up, item.object_time.is_some()) {
        (true, _, true) => " (inferred from a list)",
        (true, _, false) => " (inferred from a list; at some time in the gap)",
        (_, true, true) => " (caught up on)",
        (_, true, false) => " (caught up on; at some time before)",
        _ => "",
    }
}

fn cause(item: &Item) -> Option<&Cause> {
    item.cause.as_ref()?.as_ref()
}

/// In the order of cause and effect. After one of rank 0, everything is news.
fn rank(r#type: ItemType) -> u8 {
    use ItemType::*;
    match r#type {
        Created | Deleted | Gap => 0,
        SpecChanged | TargetChanged | ConstraintChanged | LearningReset | LearningRestored | Write => 1,
        ConditionChanged | RecommendationMoved => 2,
        PodEvicted | PodResized => 3,
        PodAdmitted | PodNotAdmitted => 4,
        PodUnschedulable | OomKilled => 5,
        FindingOpened | FindingChanged | FindingClosed => 6,
    }
}

fn may_cause(item: &Item, (effect, .., reason): &Likeness<'_>) -> bool {
    let follows_kills = *effect == ItemType::RecommendationMoved || reason.as_deref() == Some("QuickOom");
    rank(item.r#type) == 0 || rank(item.r#type) < rank(*effect) || item.r#type == ItemType::OomKilled && follows_kills
}

/// Each run of items that say the same, in the place of its first.
fn runs(items: &[Item]) -> Vec<Run<'_>> {
    let (mut runs, mut open) = (Vec::<Run<'_>>::new(), HashMap::<Likeness<'_>, usize>::new());
    for (position, item) in items.iter().enumerate() {
        // All that an audited write tells is who made it.
        let writer = item.user.as_ref().filter(|_| item.r#type == ItemType::Write).map(user);
        let reason = cause(item).map(|cause| cause.reason.clone());
        let likeness = (item.r#type, &item.object.kind, &item.message, provenance(item), writer.or(reason));
        let is_recent =
            |run: &&mut Run<'_>| run.last().is_some_and(|(_, last)| item.best_time().since(last.best_time()) <= PAUSE);
        let joined = open.get(&likeness).and_then(|place| runs.get_mut(*place)).filter(is_recent).map(|run| {
            run.push((position, item));
            run.len()
        });
        // While an item may get a line of its own, its effects must not join a line above that.
        if joined.is_none_or(|length| length < LEAST_FOLDED) {
            open.retain(|other, _| *other == likeness && joined.is_some() || !may_cause(item, other));
        }
        if joined.is_none() {
            open.insert(likeness, runs.len());
            runs.push(vec![(position, item)]);
        }
    }
    runs
}

pub fn timeline_table(items: &[Item], folds: bool) -> String {
    let apart = |run: Vec<_>| {
        if folds && run.len() >= LEAST_FOLDED { vec![run] } else { run.into_iter().map(|it| vec![it]).collect() }
    };
    let mut table = Table::new(&["TIME", "EVENT", "OBJECT", "USER", "WHAT"])
        .only_if(items.iter().any(|it| it.user.is_some()), "USER");
    let lines = runs(items).into_iter().flat_map(apart).sorted_by_key(|run: &Run<'_>| run.first().map(|first| first.0));
    for run in lines.map(|run| run.into_iter().map(|(_, item)| item).collect_vec()) {
        let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
        let object = match run.iter().map(|item| &item.object).unique().count() {
            1 if first.r#type == ItemType::Gap => "gap".to_owned(),
            1 => reference(&first.object),
            several => count(several, &first.object.kind.name.to_lowercase()),
        };
        let times = format!("{} times in {}", run.len(), show_duration(last.best_time().since(first.best_time())));
        let what = match first.message.split_once(' ').filter(|_| first.object.kind == Kind::POD) {
            _ if first.since.is_some() => format!("{}, until {}", first.message, first.time.in_seconds()),
            _ if run.len() == 1 => first.message.clone(),
            Some((verb, rest)) => format!("{verb} {times} {rest}"),
            None => format!("{}, {times}", first.message),
        };
        let because = if run.len() == 1 { ":" } else { ", the first because" };
        let what = cause(first).map(|cause| format!("{what}{because} {}", cause.message)).unwrap_or(what);
        let what = match first.r#type {
            ItemType::OomKilled | ItemType::PodNotAdmitted | ItemType::PodUnschedulable | ItemType::FindingOpened => {
                paint(RED, what)
            }
            ItemType::PodEvicted | ItemType::Gap => paint(YELLOW, what),
            _ => what,
        };
        let users = run.iter().filter_map(|item| item.user.as_ref()).map(user).unique().collect_vec();
        let unknown = (!users.is_empty() && run.iter().any(|item| item.user.is_none())).then(|| "unknown".to_owned());
        let users = Some(abridged(users.into_iter().chain(unknown).collect_vec(), ", ")).filter(|it| !it.is_empty());
        let what = what + provenance(first);
        table.row([first.best_time().in_seconds(), first.seq.to_string(), object, or_dash(users), what]);
    }
    table.render()
}
