//! Joins the pending claims to their events, and logs the identities that come of it.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::time::{Duration, Instant};

use itertools::Itertools;
use tokio::task::block_in_place;

use super::claims::Due;
use super::state::State;
use crate::budget::{self, Budget};
use crate::model::{Change, Key, Kind, Seq, Time};
use crate::rules::attribution::Join;
use crate::rules::{Read, ReadError};
use crate::source::Sink;

/// Other objects wait meanwhile, so one may take only this long.
const BUDGET: Budget = Budget::of(Duration::from_secs(15));
/// While claims are pending, they are looked at this often even without a commit.
const TICK: Duration = Duration::from_millis(250);
const PAUSE: Duration = Duration::from_millis(5);

pub struct IdentityLog {
    listening_since: Time,
    /// The last event that the claims were held against.
    seen: Seq,
}

#[derive(Default)]
struct Joined {
    changes: Vec<Change>,
    /// Each with the claims that are of no more use.
    due: Vec<(Due, Vec<u64>)>,
}

impl IdentityLog {
    pub fn new(listening_since: Time) -> Self {
        Self { listening_since, seen: 0 }
    }

    /// Ends when the writer does.
    pub async fn run(mut self, state: Arc<State>, sink: Sink) {
        let mut commits = state.store.commits();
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
        for id in state.claims.take_released() {
            sink.send(Change::Released(id)).await?;
        }
        Ok(())
    }

    fn join(&mut self, state: &State, now: Time) -> Read<Joined> {
        // Taken before the snapshot, which then has all that a current source had to give.
        let (sources, is_synced) = (state.statuses.sources(), state.is_synced());
        let unsettled =
            sources.iter().map(|(source, it)| (&source.kind, !it.phase.is_settled())).into_grouping_map().max();
        let is_current = |kind: &Kind| is_synced || state.store.is_healthy() && unsettled.get(kind) == Some(&false);
        let (snapshot, mut changed) = (state.store.snapshot()?, HashMap::<String, Option<HashSet<Key>>>::new());
        let has_changed = |key: &Key| {
            let objects = changed.entry(key.namespace.clone()).or_insert_with(|| {
                snapshot.revisions().objects_since(&key.namespace, self.seen).ok().flatten().map(HashSet::from_iter)
            });
            objects.as_ref().is_none_or(|objects| objects.contains(key))
        };
        let (mut join, mut joined) = (Join::new(&snapshot, self.listening_since), Joined::default());
        for due in state.claims.due(now, is_current, has_changed) {
            let finished = budget::within(BUDGET, || join.add(&due.key, &due.candidates)).unwrap_or_else(|cause| {
                tracing::warn!(object = %due.key, %cause, "cannot work out who made the changes");
                Ok(due.candidates.iter().map(|it| it.claim.id).collect())
            });
            joined.due.push((due, finished?));
        }
        joined.changes.extend(join.finish().into_iter().map(|(class, it)| Change::Attributed(class, Box::new(it))));
        self.seen = snapshot.head().seq;
        Ok(joined)
    }
}
