//! The claims that wait for their events, and what is known of those that went missing.
//!
//! A claim counts from the moment that it is noted. It is also stored before its sender is answered, since
//! nobody would send it again after a kill.

mod feed;
mod losses;
mod pool;
pub mod replicas;
mod unstored;

use std::collections::HashMap;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use tokio::sync::{Notify, watch};

pub(super) use feed::WAIT_FOR_NEWS;
pub(super) use pool::Due;
pub use pool::Full;

use crate::model::{Change, Claim, Key, Kind, Loss, Time, Via};
use crate::source::{Sink, Stopped, WeakSink};
use feed::Feed;
use pool::{ClaimCounts, Pool};

#[derive(Default)]
pub struct Claims {
    pool: Mutex<Pool>,
    refused_reports: Mutex<HashMap<Via, u64>>,
    sink: watch::Sender<Option<WeakSink>>,
    /// With one sender at a time, a claim's release cannot overtake the claim.
    sending: tokio::sync::Mutex<()>,
    /// The pod that this process would be running in.
    pub own_pod: OnceLock<Key>,
    pub feed: Feed,
    /// The earliest time since which a peer has passed on all that it was given.
    heard_since: Mutex<Option<Time>>,
    pub(super) arrived: Notify,
}

impl Claims {
    /// Only an audit entry's claim can find no room. A review is never sent again, so older ones give way to it.
    pub fn note(&self, claim: &Arc<Claim>, now: Time) -> Result<(), Full> {
        self.note_passed(claim, false, now).inspect(|()| self.feed.push(Arc::clone(claim), false, now))
    }

    /// Notes a claim without passing it on, as for one that a peer was given.
    pub(super) fn note_passed(&self, claim: &Arc<Claim>, is_withdrawn: bool, now: Time) -> Result<(), Full> {
        if is_withdrawn {
            self.pool.lock().release(&claim.key, claim.id);
            return Ok(());
        }
        let noted = self.pool.lock().add(claim, now);
        self.arrived.notify_one();
        noted
    }

    pub(super) fn note_heard_since(&self, since: Time) {
        let mut known = self.heard_since.lock();
        *known = Some(known.map_or(since, |known| known.min(since)));
    }

    pub(super) fn heard_since(&self) -> Option<Time> {
        *self.heard_since.lock()
    }

    /// Takes back the claim of a write that is known not to happen.
    pub fn withdraw(&self, claim: &Arc<Claim>) {
        self.pool.lock().release(&claim.key, claim.id);
        self.feed.push(Arc::clone(claim), true, Time::now());
    }

    /// Notes the loss of reports that were sent here and not read, and so have reached no peer either.
    pub fn note_losses(&self, losses: impl IntoIterator<Item = Loss>, now: Time) {
        self.note_own_losses(
            losses.into_iter().inspect(|loss| self.feed.push(Arc::new(loss.to_stored()), false, now)),
            now,
        );
    }

    pub(super) fn note_own_losses(&self, losses: impl IntoIterator<Item = Loss>, now: Time) {
        for loss in losses {
            self.pool.lock().lose(loss, now);
            self.arrived.notify_one();
        }
    }

    /// Counts a review or a body of audit entries that was not taken whole, and the claims that had no room.
    pub fn count_refusal(&self, via: Via, claims: usize) {
        *self.refused_reports.lock().entry(via).or_default() += 1;
        self.pool.lock().counts.dropped += claims as u64;
    }

    /// Returns once all that has been noted would survive a kill.
    pub async fn store(&self) -> Result<(), Stopped> {
        // The port is open a moment before the writer runs.
        let upgraded = |sink: &Option<WeakSink>| sink.as_ref()?.upgrade();
        let mut opened = self.sink.subscribe();
        let sink = opened.wait_for(|sink| upgraded(sink).is_some()).await.ok().and_then(|sink| upgraded(&sink));
        let sink = sink.ok_or(Stopped)?;
        self.send_unstored(&sink).await?;
        sink.committed().await
    }

    /// A caller that gives up leaves the rest to the next one.
    pub(super) async fn send_unstored(&self, sink: &Sink) -> Result<(), Stopped> {
        let _turn = self.sending.lock().await;
        loop {
            let Some((id, claim)) = self.pool.lock().unstored.next() else { return Ok(()) };
            sink.send(claim.clone().map_or(Change::Released(id), Change::Claimed)).await?;
            self.pool.lock().unstored.note_sent(id, claim.as_ref());
        }
    }

    pub fn counts(&self) -> ClaimCounts {
        self.pool.lock().counts
    }

    pub fn refused_reports(&self, via: Via) -> u64 {
        self.refused_reports.lock().get(&via).copied().unwrap_or(0)
    }

    /// From now on, claims are stored through this sink.
    pub fn open(&self, sink: WeakSink, stored: Vec<Claim>, now: Time) {
        for claim in stored.into_iter().map(Arc::new) {
            // A kill may have come before any peer had asked for the claim.
            if Loss::stored_as(&claim).is_none() {
                self.feed.push(Arc::clone(&claim), false, now);
            }
            self.pool.lock().restore(claim, now);
        }
        self.sink.send_replace(Some(sink));
    }

    pub(super) fn due(
        &self,
        now: Time,
        is_current: impl Fn(&Kind) -> bool,
        has_changed: impl FnMut(&Key) -> bool,
    ) -> Vec<Due> {
        self.pool.lock().due(now, is_current, has_changed)
    }

    pub(super) fn has_reviews(&self) -> bool {
        self.pool.lock().has_reviews()
    }

    pub(super) fn losses_about(&self, key: &Key) -> Vec<Loss> {
        self.pool.lock().losses.about(key)
    }

    /// Must wait until what came of the join is committed. The `finished` claims are of no more use.
    pub(super) fn note_joined(&self, due: Due, finished: &[u64]) {
        self.pool.lock().note_joined(due, finished);
    }

    /// Gives up on claims that could not be joined.
    pub(super) fn drop_all(&self, due: &Due, now: Time) {
        let pool = &mut *self.pool.lock();
        due.candidates.iter().for_each(|candidate| pool.drop_claim(&candidate.claim, now));
    }
}
