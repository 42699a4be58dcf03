//! How far followers have got in this run. An id beyond the run's start that it has not sent was
//! given out by an earlier run, to an event that the store no longer has.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use quick_cache::sync::Cache;

use crate::model::Seq;
use crate::rules::history::reader::Selection;

const SELECTIONS_REMEMBERED: usize = 10_000;

pub struct Sent {
    start: Seq,
    hasher: RandomState,
    by_selection: Cache<u64, Arc<AtomicU64>>,
}

impl Sent {
    pub fn new(start: Seq) -> Self {
        Self { start, hasher: RandomState::new(), by_selection: Cache::new(SELECTIONS_REMEMBERED) }
    }

    pub fn note(&self, selection: &Selection, seq: Seq) {
        let Ok(last) = self
            .by_selection
            .get_or_insert_with(&self.hasher.hash_one(selection), || Ok::<_, Infallible>(Arc::default()));
        last.fetch_max(seq, Ordering::Relaxed);
    }

    /// A store's first run has no earlier one.
    pub fn may_include(&self, selection: &Selection, seq: Seq) -> bool {
        let sent =
            self.by_selection.get(&self.hasher.hash_one(selection)).map_or(0, |last| last.load(Ordering::Relaxed));
        self.start == 0 || seq <= self.start.max(sent)
    }
}
