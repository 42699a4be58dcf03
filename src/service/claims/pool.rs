//! The pending claims: how they age, and which give way when there is no room.
//!
//! While its kind's watch is not current, a claim does not age. One that goes before its time leaves a loss.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::losses::Losses;
use super::unstored::Unstored;
use crate::model::{Channel, Claim, Key, Kind, Loss, Proof, REVIEW_TO_WRITE, Text, Time, Verb};
use crate::rules::history::attribution::Candidate;

const MAX_AUDITED_WEIGHT: usize = 32 << 20;
const MAX_REVIEWS_WEIGHT: usize = 16 << 20;
/// Refused writes are reviewed too, so one tenant's must not take the room of all.
const MAX_REVIEWS_WEIGHT_IN_NAMESPACE: usize = 2 << 20;
/// How long after a write its claim waits for the event and for the claims of its rivals.
const RIPE_AFTER: Duration = Duration::from_secs(3);
/// How long after its delivery a claim waits for the rest of a log that comes in parts.
const QUIET: Duration = Duration::from_secs(1);
/// The audit webhook retries for about 100 s, and a dead watch is noticed after 60.
const ENTRY_KEPT_FOR: Duration = Duration::from_secs(120);
/// No claim is kept longer, even if its watch is never current.
const LONGEST_KEPT: Duration = Duration::from_secs(3_600);

#[derive(Clone, Copy, Default)]
pub struct ClaimCounts {
    pub pending: usize,
    pub reviewed: u64,
    pub audited: u64,
    /// The claims that were dropped before they had had their time.
    pub dropped: u64,
}

#[derive(Debug, thiserror::Error)]
#[error("overloaded: {} MiB of writes are waiting for their events; try again", MAX_AUDITED_WEIGHT >> 20)]
pub struct Full;

#[derive(Default)]
pub struct Pool {
    by_key: BTreeMap<Key, BTreeMap<u64, Pending>>,
    audited_weight: usize,
    reviews_weight: usize,
    reviews_weight_by_namespace: HashMap<Text, usize>,
    pub losses: Losses,
    pub unstored: Unstored,
    pub counts: ClaimCounts,
}

struct Pending {
    claim: Arc<Claim>,
    arrived: Time,
    /// The claim's place in the order of arrival, which a time in milliseconds does not give.
    number: u64,
    stage: Stage,
}

/// How far a claim had come when it was last joined.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    New,
    Unripe,
    Ripe,
    Over,
}

/// The claims under one key that are to be joined, each with the stage that it will have reached then.
pub struct Due {
    pub key: Key,
    pub candidates: Vec<Candidate>,
    stages: Vec<Stage>,
}

impl Pending {
    fn is_review(&self) -> bool {
        self.claim.channel == Channel::Admission
    }

    fn stage_at(&self, now: Time, is_current: bool) -> Stage {
        let kept_for = if self.is_review() { REVIEW_TO_WRITE } else { ENTRY_KEPT_FOR };
        let ripe_at = self.arrived.plus(QUIET).max(self.arrived.min(self.claim.completed).plus(RIPE_AFTER));
        match now.since(self.arrived) {
            age if age >= LONGEST_KEPT || is_current && age >= kept_for => Stage::Over,
            _ if is_current && ripe_at <= now => Stage::Ripe,
            _ => self.stage.max(Stage::Unripe),
        }
    }
}

impl Pool {
    pub fn add(&mut self, claim: &Arc<Claim>, now: Time) -> Result<(), Full> {
        if let Some(loss) = Loss::stored_as(claim) {
            self.lose(loss, now);
            return Ok(());
        }
        if claim.channel == Channel::Admission {
            self.make_room_for_review(&claim.key.namespace, now);
            self.counts.reviewed += 1;
        } else {
            self.make_room_for_entry()?;
            self.counts.audited += 1;
        }
        self.restore(Arc::clone(claim), now);
        self.unstored.put(Arc::clone(claim));
        Ok(())
    }

    /// Takes in a claim as the store has it.
    pub fn restore(&mut self, claim: Arc<Claim>, arrived: Time) {
        if let Some(loss) = Loss::stored_as(&claim) {
            // It may be kept under another id now, as part of a wider loss.
            self.unstored.remove(claim.id);
            return self.lose(loss, arrived);
        }
        self.take(&claim.key, claim.id);
        self.counts.pending += 1;
        if claim.channel == Channel::Admission {
            self.reviews_weight += claim.weight();
            *self.reviews_weight_by_namespace.entry(claim.key.namespace.clone()).or_default() += claim.weight();
        } else {
            self.audited_weight += claim.weight();
        }
        let number = self.counts.reviewed + self.counts.audited;
        let claims = self.by_key.entry(claim.key.clone()).or_default();
        claims.insert(claim.id, Pending { claim, arrived, number, stage: Stage::New });
    }

    /// Returns whether the claim was pending.
    fn take(&mut self, key: &Key, id: u64) -> bool {
        let Some(Pending { claim, .. }) = self.by_key.get_mut(key).and_then(|claims| claims.remove(&id)) else {
            return false;
        };
        self.counts.pending -= 1;
        if self.by_key.get(key).is_some_and(BTreeMap::is_empty) {
            self.by_key.remove(key);
        }
        if claim.channel != Channel::Admission {
            self.audited_weight -= claim.weight();
        } else if let Some(weight) = self.reviews_weight_by_namespace.get_mut(&key.namespace) {
            self.reviews_weight -= claim.weight();
            *weight -= claim.weight();
            if *weight == 0 {
                self.reviews_weight_by_namespace.remove(&key.namespace);
            }
        }
        true
    }

    pub fn release(&mut self, key: &Key, id: u64) {
        if self.take(key, id) {
            self.unstored.remove(id);
        }
    }

    pub fn lose(&mut self, loss: Loss, now: Time) {
        self.unstored.put(Arc::new(self.losses.add(loss, now).to_stored()));
    }

    /// Releases a claim that may yet have turned out true.
    pub fn drop_claim(&mut self, claim: &Claim, now: Time) {
        self.release(&claim.key, claim.id);
        self.counts.dropped += 1;
        // A reviewed creation has a UID of its own, so no other review can be taken for it.
        if (claim.channel, claim.verb) != (Channel::Admission, Verb::Create) {
            self.lose(Loss::of(claim), now);
        }
    }

    pub fn has_reviews(&self) -> bool {
        self.reviews_weight > 0
    }

    fn pending(&self) -> impl Iterator<Item = &Pending> {
        self.by_key.values().flat_map(BTreeMap::values)
    }

    /// The oldest of the chosen claims, up to a quarter of the limit, so that room is seldom made.
    fn oldest(&self, limit: usize, is_chosen: impl Fn(&Pending) -> bool) -> Vec<Arc<Claim>> {
        let oldest_first = self.pending().filter(|pending| is_chosen(pending)).sorted_by_key(|pending| pending.number);
        let mut weight = 0;
        let within_quarter = oldest_first.take_while_inclusive(|pending| {
            weight += pending.claim.weight();
            weight < limit / 4
        });
        within_quarter.map(|pending| Arc::clone(&pending.claim)).collect()
    }

    /// The entries that have been joined once ripe give way. Their records already hold what they had to say.
    fn make_room_for_entry(&mut self) -> Result<(), Full> {
        if self.audited_weight >= MAX_AUDITED_WEIGHT {
            let joined =
                self.oldest(MAX_AUDITED_WEIGHT, |pending| !pending.is_review() && pending.stage >= Stage::Ripe);
            joined.iter().for_each(|claim| self.release(&claim.key, claim.id));
        }
        if self.audited_weight < MAX_AUDITED_WEIGHT { Ok(()) } else { Err(Full) }
    }

    /// A true review meets its event within moments, so the oldest are those of writes that were refused.
    fn make_room_for_review(&mut self, namespace: &str, now: Time) {
        let in_namespace = self.reviews_weight_by_namespace.get(namespace).copied().unwrap_or(0);
        let dropped = if in_namespace >= MAX_REVIEWS_WEIGHT_IN_NAMESPACE {
            let is_neighbour = |pending: &Pending| pending.is_review() && pending.claim.key.namespace == namespace;
            self.oldest(MAX_REVIEWS_WEIGHT_IN_NAMESPACE, is_neighbour)
        } else if self.reviews_weight >= MAX_REVIEWS_WEIGHT {
            self.oldest(MAX_REVIEWS_WEIGHT, Pending::is_review)
        } else {
            return;
        };
        tracing::warn!(
            namespace,
            dropped = dropped.len(),
            "too many reviews wait for their events; the oldest give way"
        );
        dropped.iter().for_each(|claim| self.drop_claim(claim, now));
    }

    pub fn due(
        &mut self,
        now: Time,
        is_current: impl Fn(&Kind) -> bool,
        mut has_changed: impl FnMut(&Key) -> bool,
    ) -> Vec<Due> {
        let oldest_arrival = self.pending().map(|pending| pending.arrived).min().unwrap_or(now);
        self.losses.expire(oldest_arrival, &mut self.unstored);
        let due = self.by_key.iter().filter_map(|(key, claims)| {
            let is_current = is_current(&key.kind);
            let is_exact = |pending: &Pending| pending.claim.proof != Proof::NameAndTime;
            let has_moved = |pending: &Pending| {
                let stage = pending.stage_at(now, is_current);
                stage > pending.stage && (is_exact(pending) || stage >= Stage::Ripe)
            };
            (claims.values().any(has_moved) || claims.values().any(is_exact) && has_changed(key)).then(|| {
                let staged = claims.values().map(|pending| {
                    let (claim, stage) = (Arc::clone(&pending.claim), pending.stage_at(now, is_current));
                    (Candidate { claim, is_ripe: stage >= Stage::Ripe, is_over: stage == Stage::Over }, stage)
                });
                let (candidates, stages) = staged.unzip();
                Due { key: key.clone(), candidates, stages }
            })
        });
        due.collect()
    }

    pub fn note_joined(&mut self, Due { key, candidates, stages }: Due, finished: &[u64]) {
        for (Candidate { claim, .. }, stage) in candidates.into_iter().zip(stages) {
            if stage == Stage::Over {
                self.release(&key, claim.id);
            } else if let Some(pending) = self.by_key.get_mut(&key).and_then(|claims| claims.get_mut(&claim.id)) {
                pending.stage = stage;
            }
        }
        finished.iter().for_each(|id| self.release(&key, *id));
    }
}
