//! Why the updater evicted or resized a pod: the model, run at that moment.

use std::collections::BTreeSet;
use std::time::Duration;

use crate::model::{History, Key, Logged, Object, Read};
use crate::rules::history::circumstances;
use crate::rules::upstream::setup::Setup;
use crate::rules::upstream::updater::{Cause, cause_for};

/// Each kind has its own watch, so the recommendation that the updater went by may be logged a little after its deed.
const WATCH_LAG: Duration = Duration::from_secs(2);
/// A pass goes by what it read at its start, however long it takes.
const PASS_LENGTHS: [Duration; 2] = [Duration::from_secs(5), Duration::from_secs(65)];

pub struct Causes<'a> {
    pub history: &'a dyn History,
    pub setup: &'a Setup<'a>,
    pub target: &'a Key,
    /// The VPAs that may have been on the target.
    pub vpas: Vec<Key>,
    /// `None` where the LimitRanges are out of sight.
    pub limit_ranges: Option<&'a BTreeSet<Key>>,
}

impl Causes<'_> {
    /// `pod` is as it was before the entry. What a VPA said at the time of an entry that was not witnessed is unknown.
    pub fn of(&self, pod: &Object, Logged { seq, entry, .. }: &Logged, is_eviction: bool) -> Read<Option<Cause>> {
        let Some(limit_ranges) = self.limit_ranges.filter(|_| entry.origin.is_timely()) else {
            return Ok(None);
        };
        let nearby =
            [entry.time.plus(WATCH_LAG)].into_iter().chain(PASS_LENGTHS.map(|length| entry.time.minus(length)));
        let nearby = nearby.map(|time| Read::Ok(self.history.seq_at(time)?.saturating_add(1)));
        for seq in [Ok(*seq)].into_iter().chain(nearby) {
            let seq = seq?;
            let vpa = circumstances::updater_before(self.history, &self.vpas, self.target, seq)?;
            let ranges = circumstances::ranges_before(self.history, limit_ranges, seq)?;
            let cause = vpa.and_then(|vpa| cause_for(pod, is_eviction, &vpa, &ranges, self.setup, entry.time));
            if cause.is_some() {
                return Ok(cause);
            }
        }
        Ok(None)
    }
}
