//! A VPA's story, with its repeats folded.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use super::events::user;
use super::table::{Table, or_dash, reference};
use super::terminal::{RED, YELLOW, paint};
use crate::model::{Kind, abridged, count, show_duration};
use crate::rules::timeline::{Item, ItemType};

/// After this long without one, the same thing is news again.
const PAUSE: Duration = Duration::from_secs(900);
/// Two are as quickly read as one line about both.
const LEAST_FOLDED: usize = 3;

/// Each run of items that say the same, in the place of its first.
fn runs(items: &[Item]) -> Vec<Vec<&Item>> {
    let (mut runs, mut open) = (Vec::<Vec<&Item>>::new(), HashMap::new());
    for item in items {
        let place = open.get(&(item.r#type, &item.message)).copied();
        let is_recent = |run: &&mut Vec<&Item>| run.last().is_some_and(|last| item.time.since(last.time) <= PAUSE);
        match place.and_then(|place: usize| runs.get_mut(place)).filter(is_recent) {
            Some(run) => run.push(item),
            None => {
                // What follows an edit or a gap may have another cause than what came before.
                match item.r#type {
                    ItemType::SpecChanged => open.retain(|(r#type, _), _| *r#type == ItemType::SpecChanged),
                    ItemType::Created | ItemType::Deleted | ItemType::Gap => open.clear(),
                    _ => {}
                }
                open.insert((item.r#type, &item.message), runs.len());
                runs.push(vec![item]);
            }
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
    // Items of one event keep their order.
    let lines = runs(items).into_iter().flat_map(apart).sorted_by_key(|run: &Vec<&Item>| run.first().map(|it| it.seq));
    for run in lines {
        let (Some(first), Some(last)) = (run.first(), run.last()) else { continue };
        let object = match run.iter().map(|item| &item.object).unique().count() {
            1 if first.r#type == ItemType::Gap => "gap".to_owned(),
            1 => reference(&first.object),
            several => count(several, &first.object.kind.name.to_lowercase()),
        };
        let times = format!("{} times in {}", run.len(), show_duration(last.time.since(first.time)));
        let what = match first.message.split_once(' ').filter(|_| first.object.kind == Kind::POD) {
            _ if run.len() == 1 => first.message.clone(),
            Some((verb, rest)) => format!("{verb} {times} {rest}"),
            None => format!("{}, {times}", first.message),
        };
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
        table.row([first.time.in_seconds(), first.seq.to_string(), object, or_dash(users), what]);
    }
    table.render()
}
