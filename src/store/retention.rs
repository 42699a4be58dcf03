//! Where the horizons go: by age, and further when the disk cap needs it.
//!
//! Moving a horizon is one small commit, which also schedules the sweep that removes what lies
//! before it. So a query is refused before anything that it needs is gone.

use std::time::Duration;

use bytesize::ByteSize;
use itertools::Itertools;

use super::block::Item;
use super::draft::Draft;
use super::head::{Head, Horizon};
use super::stream::Stream;
use super::{Snapshot, keys};
use crate::model::{Class, Retention, Seq, Time};
use crate::rules::Read;

/// History may outstay its retention by this fraction, so that sweeps are few: an hour in 48.
const SLACK: u32 = 48;
/// sled's file levels off at up to nine times what it holds, and a rewrite needs room beside it.
const DISK_PER_LOGICAL_BYTE: u64 = 10;
/// Under the cap, a class is given up in this many steps.
const RELIEF_STEPS: Seq = 8;
/// The newest changes are kept whatever the cap: pruning them would free next to nothing.
const SPARED_CHANGES: usize = 1_000;
const GIVEN_UP_IN_ORDER: [Class; 3] = [Class::Recommendations, Class::Pods, Class::Changes];

/// One round of pruning to meet the cap.
pub struct Relief {
    /// The head when it began. Newer entries are spared, or recommendations would never run out.
    until: Seq,
    step: Option<(Class, Seq)>,
}

fn schedule(head: &mut Head, class: Class) {
    if !head.unswept.contains(&class) {
        head.unswept.push(class);
    }
}

impl Retention {
    fn of(&self, class: Class) -> Duration {
        match class {
            Class::Changes => self.changes,
            Class::Pods => self.pods,
            Class::Recommendations => self.recommendations,
        }
    }

    pub(super) fn rewrite_above(&self) -> u64 {
        self.max_disk / 100 * 55
    }

    /// Returns whether a horizon moved.
    pub(super) fn expire(&self, snapshot: &Snapshot, draft: &mut Draft<'_>, now: Time) -> Read<bool> {
        for class in Class::ALL {
            if let Some(horizon) = due(snapshot, class, draft.head.horizon(class), self.of(class), now)? {
                draft.head.horizons.insert(class, horizon);
                schedule(&mut draft.head, class);
            }
        }
        let class = Class::Recommendations;
        let from = draft.head.event_horizon(class);
        if let Some(horizon) = due(snapshot, class, from, self.full_recommendations, now)? {
            draft.head.thinned = horizon;
            draft.append(keys::thinnings(), Item::of(horizon.seq, &horizon.time)?)?;
            schedule(&mut draft.head, class);
        }
        Ok(!draft.head.unswept.is_empty())
    }

    /// What history takes up, and may. The present is held twice, as state and as each object's
    /// last entry, and can't be pruned. If it alone fills the budget, history still gets a quarter.
    fn history_bytes(&self, head: &Head) -> (u64, u64) {
        let (budget, present) = (self.max_disk / DISK_PER_LOGICAL_BYTE, 2 * head.present_bytes);
        (head.logical_bytes.saturating_sub(present), budget.saturating_sub(present).max(budget / 4))
    }

    /// Returns whether a horizon moved. A round goes on until a tenth of the allowance is free.
    pub(super) fn relieve(&self, snapshot: &Snapshot, draft: &mut Draft<'_>, round: &mut Option<Relief>) -> Read<bool> {
        let (held, allowed) = self.history_bytes(&draft.head);
        if held <= if round.is_some() { allowed / 10 * 9 } else { allowed } {
            *round = None;
            return Ok(false);
        }
        let relief = round.get_or_insert(Relief { until: draft.head.seq, step: None });
        for class in GIVEN_UP_IN_ORDER {
            let from = draft.head.horizon(class).seq;
            let until = if class == Class::Changes { spared_changes(snapshot)? } else { relief.until };
            let step = match relief.step {
                Some((stepped, step)) if stepped == class => step,
                _ => until.saturating_sub(from).div_ceil(RELIEF_STEPS),
            };
            if let Some(horizon) = step_towards(snapshot, class, from, step, until)? {
                tracing::info!(%class, since = %horizon.time, "pruning early to stay under the disk cap");
                relief.step = Some((class, step));
                draft.head.horizons.insert(class, horizon);
                schedule(&mut draft.head, class);
                return Ok(true);
            }
        }
        *round = None;
        Ok(false)
    }

    pub(super) fn shortfall(&self, head: &Head, size: u64) -> Option<String> {
        let needed = ByteSize((3 * head.present_bytes * DISK_PER_LOGICAL_BYTE).max(self.max_disk.saturating_mul(2)));
        (size > self.max_disk).then(|| {
            let cap = ByteSize(self.max_disk);
            format!("the folder exceeds --max-disk ({cap}), and live objects are never pruned; raise it to {needed}")
        })
    }
}

/// The horizon for a retention period, once enough has passed it to be worth a sweep.
fn due(snapshot: &Snapshot, class: Class, from: Horizon, retain: Duration, now: Time) -> Read<Option<Horizon>> {
    let (cutoff, mut is_due) = (now.minus(retain), false);
    for clock in snapshot.clocks(class)? {
        let oldest = clock.after(from.seq).next().transpose()?.map(|item| item.horizon()).transpose()?;
        is_due |= oldest.is_some_and(|oldest| oldest.time <= cutoff.minus(retain / SLACK));
    }
    if !is_due {
        return Ok(None);
    }
    Ok(Some(snapshot.last_of_class_until(class, cutoff)?).filter(|horizon| horizon.seq > from.seq))
}

/// The last change that may be pruned for the cap's sake.
fn spared_changes(snapshot: &Snapshot) -> Read<Seq> {
    let journal = Stream::open(&snapshot.db, keys::journal(Class::Changes))?;
    // Streams are only read forwards, and other classes take up most sequence numbers.
    let mut reach = SPARED_CHANGES as Seq;
    loop {
        reach = reach.saturating_mul(2);
        let after = snapshot.head.seq.saturating_sub(reach);
        let newest = journal.after(after).map_ok(|line| line.seq).collect::<Read<Vec<Seq>>>()?;
        if newest.len() > SPARED_CHANGES || after == 0 {
            return Ok(newest.into_iter().nth_back(SPARED_CHANGES).unwrap_or(0));
        }
    }
}

/// The last entry of a class within `step` of `from`, or else the next one, up to `until`.
fn step_towards(snapshot: &Snapshot, class: Class, from: Seq, step: Seq, until: Seq) -> Read<Option<Horizon>> {
    let clocks = snapshot.clocks(class)?;
    let mut next = Vec::new();
    for clock in &clocks {
        next.extend(clock.after(from).next().transpose()?.map(|item| item.seq));
    }
    let Some(next) = next.into_iter().min().filter(|next| *next <= until) else { return Ok(None) };
    let mut reached = None;
    for clock in &clocks {
        let item = clock.at(next.saturating_add(step).min(until))?;
        reached = reached.max(item.map(|item| item.horizon()).transpose()?);
    }
    Ok(reached)
}
