//! What the writer remembers of its upkeep: the running jobs, and when sled is due to be reopened.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::Task;
use super::job::Job;
use crate::model::{Retention, Time};
use crate::store::engine::batch::Batch;
use crate::store::engine::folder::Mode;
use crate::store::engine::guarded::Load;
use crate::store::error::StoreError;
use crate::store::segment;
use crate::store::shared::Store;

/// sled replays at each start whatever was written since it was last opened. The limits are in keys; a value
/// counts once more for each so many bytes.
const REOPEN_AFTER: u64 = 20_000;
const REOPEN_IDLE_AFTER: u64 = 5_000;
const BYTES_PER_KEY: u64 = 1 << 10;
/// The load counts as heavy while sled is due to be reopened this soon.
const HEAVY_WITHIN: Duration = Duration::from_secs(30);
const IDLE: Duration = Duration::from_secs(2);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);

#[derive(Default)]
pub struct Upkeep {
    /// The retention as it was last given, and the time that it was given with.
    pub(super) retention: Retention,
    given_at: Option<(Time, Instant)>,
    pub(super) seal: Option<Job>,
    pub(super) other: Option<Job>,
    pub(super) failed_at: Option<Instant>,
    next_id: u64,
    /// Whether the log in sled is known to have no sealed rows.
    pub(super) is_trimmed: bool,
    written_since_open: u64,
    last_write: Option<Instant>,
    reopened_at: Option<Instant>,
    load: Load,
}

impl Upkeep {
    /// Removes the segments that a kill left unlisted.
    pub fn new(store: &Store) -> Result<Self, StoreError> {
        let committed = store.read()?;
        let listed: HashSet<_> = committed.history.segments().map(|segment| segment.path()).collect();
        let unlisted = Vec::from_iter(segment::files(&store.folder.segments()).filter(|it| !listed.contains(&**it)));
        if store.folder.mode != Mode::Inspect && !unlisted.is_empty() {
            store.folder.sync(committed.head.seq)?;
            unlisted.iter().for_each(|file| drop(std::fs::remove_file(file)));
        }
        let last_id = committed.history.catalogue.listings().map(|(_, listing)| listing.id).max();
        Ok(Self { next_id: last_id.unwrap_or(0) + 1, ..Self::default() })
    }

    pub fn set_retention(&mut self, now: Time, retention: Retention) {
        (self.retention, self.given_at) = (retention, Some((now, Instant::now())));
    }

    /// The time by which history may be pruned, for work that has held up the writer since it was given.
    pub(super) fn now(&self) -> Time {
        self.given_at.map_or(Time(0), |(time, given)| time.plus(given.elapsed()))
    }

    pub fn note_written(&mut self, batch: &Batch) {
        // Every commit also writes the head.
        self.written_since_open += batch.len() as u64 + 1 + batch.bytes / BYTES_PER_KEY;
        self.last_write = Some(Instant::now());
    }

    pub fn cancel(&mut self) {
        (self.seal, self.other, self.is_trimmed) = (None, None, false);
    }

    /// The first of the ids for a task's outputs.
    pub(super) fn take_ids(&mut self, task: &Task) -> u64 {
        let next = self.next_id + task.outputs.len() as u64;
        std::mem::replace(&mut self.next_id, next)
    }

    pub(super) fn is_reopen_due(&self) -> bool {
        let is_idle = self.last_write.is_some_and(|last| last.elapsed() >= IDLE);
        let has_calmed = self.load == Load::Heavy && self.reopened_at.is_some_and(|at| at.elapsed() >= HEAVY_WITHIN);
        has_calmed || self.written_since_open >= if is_idle { REOPEN_IDLE_AFTER } else { REOPEN_AFTER }
    }

    pub(super) fn note_reopening(&mut self) -> Load {
        let is_heavy = self.reopened_at.replace(Instant::now()).is_some_and(|last| last.elapsed() < HEAVY_WITHIN);
        (self.load, self.written_since_open) = (if is_heavy { Load::Heavy } else { Load::Usual }, 0);
        self.load
    }

    pub(super) fn is_pausing(&self) -> bool {
        self.failed_at.is_some_and(|failed| failed.elapsed() < PAUSE_AFTER_FAILURE)
    }
}
