//! Checks a stopped store: every checksum and record, that no entry is missing or there twice, and
//! state and indexes against the log.

use std::collections::HashMap;
use std::hash::{BuildHasher, RandomState};
use std::path::Path;

use bytes::Bytes;
use itertools::Itertools;

use super::derive;
use super::progress::Progress;
use crate::model::{Action, Class, Entry, GapCause, Read, ReadError, Seq, Text};
use crate::store::committed::Contents;
use crate::store::engine::batch::Tree;
use crate::store::engine::db::Db;
use crate::store::engine::folder::{SEGMENTS, SLED};
use crate::store::engine::guarded::Sled;
use crate::store::engine::index;
use crate::store::error::StoreError;
use crate::store::format::codec::damaged;
use crate::store::format::keys;
use crate::store::format::part::{Iter, Part, merged};
use crate::store::format::row::Row;
use crate::store::history::EventLog;
use crate::store::present::{Current, Stored};

const PROBLEMS_SHOWN: usize = 20;
/// How many repeats are held until it is known whether a gap explains them.
const REPEATS_HELD: usize = 100_000;

#[derive(Debug, Default)]
pub struct Report {
    pub entries: u64,
    pub objects: u64,
    /// Faults in the log, which only a backup can mend.
    pub damage: Vec<String>,
    /// Faults in what is derived from the log, which `rebuild` mends.
    pub mismatches: Vec<String>,
    /// Events that the log has twice. Nothing is lost, but the edits between them are not real.
    pub repeats: Vec<String>,
}

impl Report {
    fn require_sound(self) -> Result<(), StoreError> {
        self.damage.into_iter().chain(self.mismatches).next().map_or(Ok(()), |problem| Err(damaged(problem).into()))
    }
}

/// Fails unless a store that has just been made is whole.
pub fn require_sound(store: &Path, progress: Progress<'_>) -> Result<(), StoreError> {
    let db = Db::new(Sled::open(&store.join(SLED))?)?;
    let report = check(&db, &Contents::read(&db, &store.join(SEGMENTS))?, progress)?;
    report.require_sound()
}

pub fn require_sound_log(contents: &Contents, progress: Progress<'_>) -> Result<(), StoreError> {
    check_log(contents, progress)?.require_sound()
}

/// To a query, a damaged segment is a passing fault. Here nothing will set it aside.
pub fn as_damage(history: &EventLog, error: StoreError) -> StoreError {
    history.damage().map_or(error, |cause| damaged(cause).into())
}

fn note(problems: &mut Vec<String>, problem: String) {
    if problems.len() < PROBLEMS_SHOWN {
        problems.push(problem);
    }
}

pub fn check(db: &Db, contents: &Contents, progress: Progress<'_>) -> Result<Report, StoreError> {
    let mut report = check_log(contents, progress)?;
    if report.damage.is_empty() {
        match check_derived(db, &contents.history, &mut report) {
            Err(ReadError::Damaged(cause)) => report.mismatches.push(cause),
            checked => checked?,
        }
    }
    Ok(report)
}

fn check_log(contents: &Contents, progress: Progress<'_>) -> Result<Report, StoreError> {
    let (history, mut report) = (&contents.history, Report::default());
    for segment in history.segments() {
        match (segment.check(), segment.damage()) {
            (_, Some(cause)) => note(&mut report.damage, cause.to_owned()),
            (checked, None) => checked?,
        }
    }
    if !report.damage.is_empty() {
        return Ok(report);
    }
    let recent = Class::ALL.iter().map(|class| history.logs[*class].recent.rows().len() as u64);
    let total = history.segments().map(|segment| segment.listing.events).chain(recent).sum();
    let (whole_after, mut beyond, mut repeats) = (whole_after(history), 0, Repeats::default());
    for row in all_events(history) {
        let row = row?;
        repeats.note(&row, &row.entry()?);
        report.entries += 1;
        beyond += u64::from(row.seq > whole_after);
        progress("checking", report.entries.min(total), total);
    }
    let expected = contents.head.seq.saturating_sub(whole_after);
    if beyond != expected {
        note(&mut report.damage, format!("the log holds {beyond} of its last {expected} entries"));
    }
    report.repeats = repeats.unexplained()?;
    Ok(report)
}

/// The sequence number beyond which none may be missing.
fn whole_after(history: &EventLog) -> Seq {
    let of_class = |class: Class| {
        let horizon = history.unthinned(history.horizon_for(class, None, None));
        history.losses(class).map(|(_, whole)| whole.seq).fold(horizon.seq, Ord::max)
    };
    Class::ALL.into_iter().map(of_class).max().unwrap_or(0)
}

/// The events in the order of object and sequence number, each once though later segments repeat it.
fn all_events(history: &EventLog) -> Iter<'_, Row> {
    let parts = Class::ALL.into_iter().flat_map(|class| {
        let log = &history.logs[class];
        log.segments.iter().map(|segment| segment.all_rows()).chain([log.recent.all_rows()])
    });
    let events =
        parts.map(|rows| Box::new(rows.filter(|row| row.as_ref().map_or(true, Row::is_event))) as Iter<'_, Row>);
    merged(events, Row::by_object_and_seq)
}

/// Finds watch events that carry a resourceVersion which their object has had before.
#[derive(Default)]
struct Repeats {
    object: Bytes,
    hasher: RandomState,
    /// Where each of the object's versions was first logged, by a hash of it.
    seen: HashMap<u64, Seq>,
    found: Vec<(Bytes, Text, Seq, Seq)>,
    /// The gaps after which a cluster or a store may rightly go through its versions again.
    restarts: Vec<Seq>,
}

impl Repeats {
    fn note(&mut self, row: &Row, entry: &Entry) {
        if self.object != row.object {
            (self.object, self.seen) = (row.object.clone(), HashMap::new());
        }
        let resource_version = match &entry.action {
            Action::Added(version) | Action::Modified { version, .. } => &version.object.meta.resource_version,
            Action::Deleted { resource_version, .. } => resource_version,
            Action::Recommended(update) => &update.resource_version,
            Action::Thinned(hour) => &hour.last.resource_version,
            Action::Identity(_) => return,
            Action::Gap(gap) => {
                let causes = [GapCause::ClusterRestored, GapCause::Reconciled, GapCause::StoreDamaged];
                return self.restarts.extend(causes.contains(&gap.reason).then_some(row.seq));
            }
        };
        // A deletion that was inferred carries the last version that was seen.
        let version = self.hasher.hash_one((resource_version, matches!(entry.action, Action::Deleted { .. })));
        let first = *self.seen.entry(version).or_insert(row.seq);
        if first < row.seq
            && entry.origin.is_watched()
            && !resource_version.is_empty()
            && self.found.len() < REPEATS_HELD
        {
            self.found.push((row.object.clone(), resource_version.clone(), first, row.seq));
        }
    }

    fn unexplained(self) -> Read<Vec<String>> {
        let is_explained = |first: Seq, again: Seq| self.restarts.iter().any(|gap| (first..again).contains(gap));
        let repeats = self.found.iter().filter(|(.., first, again)| !is_explained(*first, *again)).take(PROBLEMS_SHOWN);
        let described = repeats.map(|(object, version, first, again)| {
            let key = keys::Parts(object).object()?;
            Ok(format!("resourceVersion {version} of {key} is logged twice, as events {first} and {again}"))
        });
        described.collect()
    }
}

fn check_derived(db: &Db, history: &EventLog, report: &mut Report) -> Read<()> {
    let (stored, mut entries) = (Stored::read(db, history)?, 0);
    let key = |current: &Read<Current>| current.as_ref().ok().map(|current| keys::object(&current.object.key));
    for both in derive::present(history).merge_join_by(stored.objects(&[], &[]), |a, b| key(a).cmp(&key(b))) {
        let (derived, stored) = both.left_and_right();
        let (derived, stored) = (derived.transpose()?, stored.transpose()?);
        if let Some(differing) = derived.as_ref().or(stored.as_ref()).filter(|_| derived != stored) {
            note(&mut report.mismatches, format!("state differs from the log for {}", differing.object.key));
        }
        let Some(Current { object, .. }) = derived else { continue };
        report.objects += 1;
        for entry in index::entries(object.index_keys(), &object.key) {
            entries += 1;
            if db.get(Tree::Index, &entry)?.is_none_or(|value| !value.is_empty()) {
                note(&mut report.mismatches, format!("index differs from the log for {}", object.key));
            }
        }
    }
    let stored = db.scan(Tree::Index, &[], &[]).try_fold(0, |count, entry| entry.map(|_| count + 1))?;
    if stored != entries {
        note(&mut report.mismatches, format!("index has {stored} keys, but the log gives {entries}"));
    }
    Ok(())
}
