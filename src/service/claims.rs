//! The claims that wait for their events. They are few, and each waits only for moments.
//!
//! A claim is stored before its sender is answered, since nobody would send it again after a kill.
//! While its kind's watch is not current, it does not age.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

use crate::model::{Change, Channel, Claim, Key, Kind, Proof, Time};
use crate::rules::attribution::{Candidate, REVIEW_TO_WRITE};
use crate::source::{Stopped, WeakSink};

const MAX_WEIGHT: usize = 32 << 20;
/// Refused writes are reviewed too, so one tenant's must not take the room of all.
const MAX_REVIEWS_WEIGHT_IN_NAMESPACE: usize = MAX_WEIGHT / 16;
/// After a write, for its event and the claims of its rivals.
const RIPE_AFTER: Duration = Duration::from_secs(3);
/// After a delivery, for the rest of a log that comes in parts.
const QUIET: Duration = Duration::from_secs(1);
/// The audit webhook retries for about 100 s, and a dead watch is noticed after 60.
const ENTRY_KEPT_FOR: Duration = Duration::from_secs(120);
/// Even if its watch is never current.
const LONGEST_KEPT: Duration = Duration::from_secs(3_600);

#[derive(Default)]
pub struct Claims {
    pool: Mutex<Pool>,
    sink: watch::Sender<Option<WeakSink>>,
    pub(super) arrived: Notify,
}

#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error("its writes take more than the limit of {} MiB of memory; send fewer at a time", MAX_WEIGHT >> 20)]
    TooMany,
    #[error("overloaded: {} MiB of writes are waiting for their events; try again", MAX_WEIGHT >> 20)]
    Full,
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

#[derive(Clone, Copy, Default)]
pub struct ClaimCounts {
    pub pending: usize,
    pub reviewed: u64,
    pub audited: u64,
    pub refused: u64,
}

#[derive(Default)]
struct Pool {
    by_key: BTreeMap<Key, BTreeMap<u64, Pending>>,
    weight: usize,
    reviews_weight: HashMap<String, usize>,
    /// The ids whose stored copies are to be removed.
    released: HashSet<u64>,
    counts: ClaimCounts,
}

struct Pending {
    claim: Arc<Claim>,
    arrived: Time,
    stage: Stage,
}

/// How far it had come when it was last joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Stage {
    New,
    Unripe,
    Ripe,
    Over,
}

impl Pending {
    fn stage_at(&self, now: Time, is_current: bool) -> Stage {
        let Claim { channel, completed, .. } = &*self.claim;
        let kept_for = if *channel == Channel::Admission { REVIEW_TO_WRITE } else { ENTRY_KEPT_FOR };
        let ripe_at = self.arrived.plus(QUIET).max(self.arrived.min(*completed).plus(RIPE_AFTER));
        match now.since(self.arrived) {
            age if age >= LONGEST_KEPT || is_current && age >= kept_for => Stage::Over,
            _ if is_current && ripe_at <= now => Stage::Ripe,
            _ => self.stage.max(Stage::Unripe),
        }
    }
}

impl Pool {
    fn insert(&mut self, claim: Arc<Claim>, arrived: Time) {
        let (id, key, weight, is_review) =
            (claim.id, claim.key.clone(), claim.weight(), claim.channel == Channel::Admission);
        self.take(&key, id);
        self.released.remove(&id);
        (self.weight, self.counts.pending) = (self.weight + weight, self.counts.pending + 1);
        if is_review {
            *self.reviews_weight.entry(key.namespace.clone()).or_default() += weight;
        }
        self.by_key.entry(key).or_default().insert(id, Pending { claim, arrived, stage: Stage::New });
    }

    fn take(&mut self, key: &Key, id: u64) {
        let Some(Pending { claim, .. }) = self.by_key.get_mut(key).and_then(|claims| claims.remove(&id)) else {
            return;
        };
        (self.weight, self.counts.pending) = (self.weight - claim.weight(), self.counts.pending - 1);
        if self.by_key.get(key).is_some_and(BTreeMap::is_empty) {
            self.by_key.remove(key);
        }
        if claim.channel == Channel::Admission
            && let Some(weight) = self.reviews_weight.get_mut(&key.namespace)
        {
            *weight -= claim.weight();
            if *weight == 0 {
                self.reviews_weight.remove(&key.namespace);
            }
        }
    }

    fn release(&mut self, key: &Key, id: u64) {
        self.take(key, id);
        self.released.insert(id);
    }

    /// Those that have been joined once ripe give way, oldest first.
    fn make_room(&mut self, claims: &[Claim]) -> Result<(), Refusal> {
        let needed: usize = claims.iter().map(Claim::weight).sum();
        let room = MAX_WEIGHT.checked_sub(needed).ok_or(Refusal::TooMany)?;
        if self.weight > room {
            let ripe = self.by_key.values().flat_map(BTreeMap::values).filter(|it| it.stage >= Stage::Ripe);
            let oldest_first = ripe.sorted_by_key(|it| it.arrived).map(|it| Arc::clone(&it.claim)).collect_vec();
            // A quarter more than is needed, so that this is seldom done.
            for claim in oldest_first {
                if self.weight > room / 4 * 3 {
                    self.release(&claim.key, claim.id);
                }
            }
        }
        let is_crowded = |claim: &Claim| {
            let held = self.reviews_weight.get(&claim.key.namespace);
            claim.channel == Channel::Admission && held.is_some_and(|it| *it >= MAX_REVIEWS_WEIGHT_IN_NAMESPACE)
        };
        if self.weight > room || claims.iter().any(is_crowded) { Err(Refusal::Full) } else { Ok(()) }
    }
}

/// The claims under one key that are to be joined, each with the stage that it will have reached then.
pub(super) struct Due {
    pub key: Key,
    pub candidates: Vec<Candidate>,
    stages: Vec<Stage>,
}

impl Claims {
    /// Returns once they would survive a kill.
    pub async fn add(&self, claims: Vec<Claim>, now: Time) -> Result<(), Refusal> {
        if claims.is_empty() {
            return Ok(());
        }
        // The port is open a moment before the writer runs.
        let upgraded = |sink: &Option<WeakSink>| sink.as_ref()?.upgrade();
        let sink = self.sink.subscribe().wait_for(|it| upgraded(it).is_some()).await.ok().and_then(|it| upgraded(&it));
        let sink = sink.ok_or(Stopped)?;
        let room = self.pool.lock().make_room(&claims);
        room.inspect_err(|_| self.pool.lock().counts.refused += claims.len() as u64)?;
        for claim in claims.into_iter().map(Arc::new) {
            // In this order, its release cannot overtake it.
            sink.send(Change::Claimed(Arc::clone(&claim))).await?;
            let pool = &mut *self.pool.lock();
            *if claim.channel == Channel::Admission { &mut pool.counts.reviewed } else { &mut pool.counts.audited } +=
                1;
            pool.insert(claim, now);
        }
        self.arrived.notify_one();
        Ok(sink.committed().await?)
    }

    pub fn counts(&self) -> ClaimCounts {
        self.pool.lock().counts
    }

    /// From now on, claims are stored through this sink.
    pub fn open(&self, sink: WeakSink, stored: Vec<Claim>, now: Time) {
        stored.into_iter().for_each(|claim| self.pool.lock().insert(Arc::new(claim), now));
        self.sink.send_replace(Some(sink));
    }

    pub(super) fn due(
        &self,
        now: Time,
        is_current: impl Fn(&Kind) -> bool,
        mut has_changed: impl FnMut(&Key) -> bool,
    ) -> Vec<Due> {
        let pool = self.pool.lock();
        let due = pool.by_key.iter().filter_map(|(key, claims)| {
            let is_current = is_current(&key.kind);
            let is_exact = |it: &Pending| it.claim.proof != Proof::NameAndTime;
            let has_moved = |it: &Pending| {
                let stage = it.stage_at(now, is_current);
                stage > it.stage && (is_exact(it) || stage >= Stage::Ripe)
            };
            (claims.values().any(has_moved) || claims.values().any(is_exact) && has_changed(key)).then(|| {
                let staged = claims.values().map(|it| (it, it.stage_at(now, is_current)));
                let (candidates, stages) = staged
                    .map(|(it, stage)| {
                        (Candidate { claim: Arc::clone(&it.claim), is_ripe: stage >= Stage::Ripe }, stage)
                    })
                    .unzip();
                Due { key: key.clone(), candidates, stages }
            })
        });
        due.collect()
    }

    /// Once what came of the join is committed. The `finished` claims are of no more use.
    pub(super) fn note_joined(&self, Due { key, candidates, stages }: Due, finished: &[u64]) {
        let pool = &mut *self.pool.lock();
        for (Candidate { claim, .. }, stage) in candidates.into_iter().zip(stages) {
            let Some(pending) = pool.by_key.get_mut(&key).and_then(|claims| claims.get_mut(&claim.id)) else {
                continue;
            };
            let before = std::mem::replace(&mut pending.stage, stage);
            if stage == Stage::Over {
                pool.release(&key, claim.id);
            } else if claim.channel == Channel::Admission && before < Stage::Ripe && stage == Stage::Ripe {
                // Its write has probably failed. After a kill it could be taken for one that was not reviewed.
                pool.released.insert(claim.id);
            }
        }
        finished.iter().for_each(|id| pool.release(&key, *id));
    }

    pub(super) fn take_released(&self) -> HashSet<u64> {
        std::mem::take(&mut self.pool.lock().released)
    }
}
