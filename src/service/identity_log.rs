//! Joins the pending claims to their events, and logs the identities that come of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::claims::{Due, replicas};
use super::peers::status::PeerState;
use super::state::State;
use crate::budget::{self, Budget};
use crate::model::{Change, Channel, Key, Kind, Loss, REVIEW_TO_WRITE, Read, ReadError, Seq, Text, Time, View};
use crate::rules::history::attribution::{Join, Reception};
use crate::source::Sink;

/// Other objects wait meanwhile, so one may take only this long.
const BUDGET: Budget = Budget::of(Duration::from_secs(15));
/// While claims are pending, they are looked at this often even without a commit.
const TICK: Duration = Duration::from_millis(250);
/// Without claims, the log looks this often for losses that can be forgotten.
const IDLE_TICK: Duration = Duration::from_secs(60);
const PAUSE: Duration = Duration::from_millis(5);
/// After a stall, the calls that had waited are read within this time, and their senders may have given up.
const BACKLOG: Duration = Duration::from_secs(1);

pub struct IdentityLog {
    listening_since: Time,
    /// The last event that the claims were held against.
    seen: Seq,
    /// Until when a write may have been reviewed by a replica that passes nothing on.
    shares_reviews_until: Option<Time>,
}

#[derive(Default)]
struct Joined {
    changes: Vec<Change>,
    /// What has been joined, each with the ids of its claims that are of no more use.
    due: Vec<(Due, Vec<u64>)>,
}

impl IdentityLog {
    pub fn new(listening_since: Time) -> Self {
        Self { listening_since, seen: 0, shares_reviews_until: None }
    }

    /// Notes what the outage before this run may have cost. The store must not have heard from a cluster since.
    pub fn note_outage(&self, state: &State) {
        // A store that cannot be read is found out by the supervisor.
        let Ok(snapshot) = state.store.snapshot() else { return };
        let (head, now) = (snapshot.head(), self.listening_since);
        let lost = head.ready.then(|| Loss::of_batches_during(head.time.max(head.contact), now));
        state.claims.note_own_losses(lost.flatten(), now);
    }

    /// Ends when the writer does.
    pub async fn run(mut self, state: Arc<State>, sink: Sink) {
        let (mut commits, mut stalls) = (state.store.commits(), state.statuses.stalls());
        loop {
            let started = Instant::now();
            if let Err(error) = self.record(&state, &sink, Time::now()).await {
                match error.downcast_ref() {
                    Some(ReadError::Damaged(cause)) => return state.store.report_damage(cause),
                    // The store is being mended, and the claims stay pending.
                    Some(_) => {}
                    None => return,
                }
            }
            // However many claims a tenant causes, the join takes no more than half a core.
            tokio::time::sleep(started.elapsed().clamp(PAUSE, Duration::from_secs(1))).await;
            let is_waiting = state.claims.counts().pending > 0;
            tokio::select! {
                () = state.claims.arrived.notified() => {}
                Ok(()) = stalls.changed() => {}
                () = tokio::time::sleep(IDLE_TICK) => {}
                _ = tokio::time::timeout(TICK, commits.changed()), if is_waiting => {}
            }
        }
    }

    pub async fn record(&mut self, state: &State, sink: &Sink, now: Time) -> anyhow::Result<()> {
        let Joined { changes, due } = block_in_place(|| self.join(state, now))?;
        if !changes.is_empty() {
            for change in changes {
                sink.send(change).await?;
            }
            // The next join builds on these records.
            sink.committed().await?;
        }
        due.into_iter().for_each(|(due, finished)| state.claims.note_joined(due, &finished));
        Ok(state.claims.send_unstored(sink).await?)
    }

    fn join(&mut self, state: &State, now: Time) -> Read<Joined> {
        // The statuses are taken before the snapshot, which then has all that a current source had to give.
        let (sources, is_synced) = (state.statuses.sources(), state.is_synced());
        let unsettled =
            sources.iter().map(|(source, it)| (&source.kind, !it.phase.is_settled())).into_grouping_map().max();
        let is_current = |kind: &Kind| is_synced || state.store.is_healthy() && unsettled.get(kind) == Some(&false);
        let (snapshot, mut changed) = (state.store.snapshot()?, HashMap::<Text, Option<HashSet<Key>>>::new());
        let reception = self.reception(state, &snapshot, now)?;
        let has_changed = |key: &Key| {
            let objects = changed.entry(key.namespace.clone()).or_insert_with(|| {
                let changes = snapshot.revisions().changes_since(&key.namespace, self.seen)?;
                Some(changes.into_iter().map(|change| change.key).collect())
            });
            objects.as_ref().is_none_or(|objects| objects.contains(key))
        };
        // A stall is noted before the events that waited are committed, so the snapshot has none of a later one.
        for (since, until) in state.statuses.take_stalls() {
            let reviews = Loss::everywhere(Channel::Admission, since, until.plus(BACKLOG));
            state.claims.note_own_losses([reviews].into_iter().chain(Loss::of_batches_during(since, until)), now);
        }
        let (mut join, mut joined) = (Join::new(&snapshot, reception), Joined::default());
        for due in state.claims.due(now, is_current, has_changed) {
            let losses = state.claims.losses_about(&due.key);
            match budget::within(BUDGET, || join.add(&due.key, &due.candidates, &losses)) {
                Ok(finished) => joined.due.push((due, finished?)),
                Err(cause) => {
                    tracing::warn!(object = %due.key, %cause, "cannot work out who made the changes");
                    join.abandon(&due.key);
                    state.claims.drop_all(&due, now);
                }
            }
        }
        joined.changes.extend(join.finish().into_iter().map(|(class, it)| Change::Attributed(class, Box::new(it))));
        self.seen = snapshot.head().seq;
        Ok(joined)
    }

    fn reception(&mut self, state: &State, view: &dyn View, now: Time) -> Read<Reception> {
        let any_peer_is = |states: &[PeerState]| state.peers.get().is_some_and(|peers| peers.any_is(states));
        let has_strangers = || -> Read<bool> {
            let known = 1 + state.peers.get().map_or(0, |peers| peers.others().count());
            let running = state.claims.own_pod.get().map_or(Ok(1), |pod| replicas::count(view, pod))?;
            Ok(usize::try_from(running).is_ok_and(|running| running > known) || any_peer_is(&[PeerState::Refused]))
        };
        if state.claims.has_reviews()
            && has_strangers()?
            && self.shares_reviews_until.replace(now.plus(REVIEW_TO_WRITE)).is_none()
        {
            tracing::warn!(
                "some reviews go to a replica that is no usable --peer, so a review names only who creates a VPA"
            );
        }
        Ok(Reception {
            listening_since: state.claims.heard_since().map_or(self.listening_since, |it| it.min(self.listening_since)),
            shares_reviews: self.shares_reviews_until.is_some_and(|until| now <= until),
            lacks_peer: any_peer_is(&[PeerState::Unreachable]),
        })
    }
}
