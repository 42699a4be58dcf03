//! Takes from one peer the events, objects and names that this replica has missed.
//!
//! Each event is committed with the position that it leads to, so whatever ends a catch-up, the watch or the next
//! catch-up goes on from there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;
use tokio::task::block_in_place;

use super::all::Peers;
use super::answering::greeting;
use super::peer::{GREETING_TIMEOUT, Peer, PeerFault};
use crate::failpoint;
use crate::model::{
    Change, EventPage, Footing, Key, Kind, NamePage, NamesWanted, Observed, PeerAnswer, PeerReply, PeerRequest,
    Position, ReadError, RelayProgress, SourceId, StatePage, Version, View, Wanted, is_later_version,
};
use crate::service::state::State;
use crate::source::{CHUNK, Sink, Stopped};

/// In all, a peer may keep us waiting this long, and [`WAIT_PER_EVENT`] more for each event that it has given.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const WAIT_PER_EVENT: Duration = Duration::from_millis(1);
const WAIT_PER_PAGE_OF_NAMES: Duration = Duration::from_secs(1);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// How often each request is tried. Giving up costs a gap, which one lost connection must not cause.
const ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Peer(#[from] PeerFault),
    #[error("its answer does not fit the question")]
    Senseless,
    #[error("it is too slow")]
    Slow,
    #[error(transparent)]
    Store(#[from] ReadError),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

/// A visit to each peer that answers, the synced ones first. The absent peers cost one wait together.
pub async fn visits<'a>(state: &'a State, sink: &'a Sink) -> Vec<Visit<'a>> {
    let greeted = state.peers.get().into_iter().flat_map(Peers::others).map(async |peer| {
        let mut visit = Visit { state, sink, peer, store_id: None, patience: GREETING_TIMEOUT, taken: 0 };
        let is_synced = visit.exchange(&PeerRequest::Greeting).await.ok()?.greeting.is_synced;
        Some((is_synced, Visit { patience: LONGEST_WAIT, ..visit }))
    });
    let answered = join_all(greeted).await.into_iter().flatten();
    answered.sorted_by_key(|(is_synced, _)| !is_synced).map(|(_, visit)| visit).collect()
}

pub struct Visit<'a> {
    state: &'a State,
    sink: &'a Sink,
    peer: &'a Arc<Peer>,
    /// The store that the cursors are of.
    store_id: Option<String>,
    /// How much longer the peer may keep us waiting.
    patience: Duration,
    taken: usize,
}

impl Visit<'_> {
    /// Returns once all that was taken is committed.
    pub async fn conclude<T>(&self, outcome: Result<T, Fault>) -> Result<Option<T>, Stopped> {
        self.sink.committed().await?;
        Ok(outcome
            .inspect_err(|cause| tracing::warn!(peer = self.peer.url, %cause, "cannot catch up from a peer"))
            .ok())
    }

    async fn exchange(&mut self, request: &PeerRequest) -> Result<PeerReply, Fault> {
        let mut attempts = 1;
        let reply = loop {
            if self.patience.is_zero() {
                return Err(Fault::Slow);
            }
            let (own, started) = (greeting(self.state, &self.state.store.snapshot()?), Instant::now());
            let reply = self.peer.ask(&own, request, self.patience.min(LONGEST_WAIT)).await;
            self.patience = self.patience.saturating_sub(started.elapsed());
            match reply {
                Err(PeerFault::Unreachable(_)) if attempts < ATTEMPTS && !self.patience.is_zero() => attempts += 1,
                reply => break reply?,
            }
            tokio::time::sleep(RETRY_AFTER).await;
        };
        let store_id = self.store_id.get_or_insert_with(|| reply.greeting.store_id.clone());
        (*store_id == reply.greeting.store_id).then_some(reply).ok_or(Fault::Senseless)
    }

    async fn ask(&mut self, request: &PeerRequest) -> Result<PeerAnswer, Fault> {
        Ok(self.exchange(request).await?.answer)
    }

    fn count(&mut self, events: usize) {
        self.taken += events;
        self.patience += WAIT_PER_EVENT.saturating_mul(u32::try_from(events).unwrap_or(u32::MAX));
        self.peer.report(|status| status.events += events as u64);
    }

    pub async fn take_names(&mut self) -> Result<(), Fault> {
        let mut next = self.state.store.snapshot()?.names_wanted().filter(|_| !self.state.settings().no_identities);
        while let Some(wanted) = next.take() {
            let PeerAnswer::Names(NamePage { names, cursor }) = self.ask(&PeerRequest::Names(wanted)).await? else {
                break;
            };
            let identities: Vec<_> = block_in_place(|| {
                let snapshot = self.state.store.snapshot()?;
                names.into_iter().map(|name| snapshot.identity_for(name)).flatten_ok().try_collect()
            })?;
            for (class, identity) in identities {
                self.sink.send(Change::AttributedEarlier(class, Box::new(identity))).await?;
            }
            // The next page's records are merged with this page's.
            self.sink.committed().await?;
            next = cursor
                .filter(|cursor| Some(*cursor) > wanted.cursor)
                .map(|cursor| NamesWanted { cursor: Some(cursor), ..wanted });
            self.patience += if next.is_some() { WAIT_PER_PAGE_OF_NAMES } else { Duration::ZERO };
        }
        Ok(())
    }

    pub async fn take_events(&mut self, sources: &[SourceId]) -> Result<(), Fault> {
        let mut all = {
            let snapshot = self.state.store.snapshot()?;
            let all = sources.iter().filter_map(|source| snapshot.wanted(source));
            all.filter(|wanted| wanted.footing == Footing::AtPosition).collect_vec()
        };
        while !all.is_empty() {
            let PeerAnswer::Events(EventPage { mut events, progress }) =
                self.ask(&PeerRequest::Events(all.clone())).await?
            else {
                return Err(Fault::Senseless);
            };
            let is_asked = |scope: &str, key: &Key| {
                all.iter().any(|Wanted { source, .. }| source.namespace == scope && source.has(key))
            };
            if progress.len() != all.len() || !events.iter().all(|event| is_asked(&event.scope, &event.key)) {
                return Err(Fault::Senseless);
            }
            if self.state.settings().no_identities {
                events.iter_mut().for_each(|event| event.evidence = None);
            }
            self.count(events.len());
            for chunk in chunks(events) {
                self.sink.send(Change::Relayed(chunk)).await?;
                failpoint::pass_async("catch-up").await;
            }
            for (wanted, progress) in std::mem::take(&mut all).into_iter().zip(progress) {
                match progress {
                    RelayProgress::GoesOn(cursor) => all.push(Wanted { cursor: Some(cursor), ..wanted }),
                    RelayProgress::Reached(reached) => {
                        let position = Position { basis: wanted.position.basis, ..reached };
                        self.sink.send(Change::Reached { source: wanted.source, position }).await?;
                    }
                    RelayProgress::Restored => {
                        let position = wanted.position.of_ended_epoch();
                        self.sink.send(Change::Reached { source: wanted.source, position }).await?;
                    }
                    RelayProgress::Refused(cause) => {
                        tracing::info!(peer = self.peer.url, source = %wanted.source, cause, "a peer cannot vouch");
                    }
                }
            }
        }
        if self.taken > 0 {
            tracing::info!(peer = self.peer.url, events = self.taken, "caught up from a peer");
        }
        Ok(())
    }

    pub async fn first_page_of_state(&mut self, wanted: &Wanted) -> Result<Option<StatePage>, Fault> {
        let answer = self.ask(&PeerRequest::State(Box::new(wanted.clone()))).await?;
        Ok(if let PeerAnswer::State(page) = answer { Some(page) } else { None })
    }

    /// Logs a gap up to where the peer's watch began, and the differences to the peer's objects of that moment.
    pub async fn take_state(&mut self, mut wanted: Wanted, first: StatePage) -> Result<(), Fault> {
        let StatePage { seq, position, mut writes, mut objects } = first;
        let (source, position) = (wanted.source.clone(), Position { basis: wanted.position.basis.clone(), ..position });
        writes.retain(|_| !self.state.settings().no_identities);
        self.state
            .statuses
            .update(&source, |progress| progress.gaps += u64::from(wanted.footing == Footing::AtPosition));
        self.sink.send(Change::PeerListStarted { source: source.clone(), position: position.clone(), writes }).await?;
        while let Some((last, _)) = objects.last() {
            if !objects.iter().all(|(key, _)| source.has(key)) {
                return Err(Fault::Senseless);
            }
            (wanted.cursor, wanted.last_key) = (Some(seq), Some(last.clone()));
            self.count(objects.len());
            for change in self.listed(&source, objects)? {
                self.sink.send(change).await?;
                failpoint::pass_async("peer-list").await;
            }
            objects = match self.ask(&PeerRequest::State(Box::new(wanted.clone()))).await? {
                PeerAnswer::State(page) if page.seq == seq => page.objects,
                _ => return Err(Fault::Senseless),
            };
        }
        Ok(self.sink.send(Change::ListFinished { source, position: Some(position) }).await?)
    }

    fn listed(&self, source: &SourceId, objects: Vec<(Key, Version)>) -> Result<Vec<Change>, Fault> {
        let (snapshot, mut seen, mut names) = (self.state.store.snapshot()?, Vec::new(), Vec::new());
        for (key, mut version) in objects {
            // A peer's log has only some of a checkpoint's writes, so ours may be the later one.
            let stored = if key.kind == Kind::CHECKPOINT { snapshot.get(&key)? } else { None };
            let listed = &version.object.meta;
            if stored.is_some_and(|it| {
                it.meta.uid == listed.uid && is_later_version(&it.meta.resource_version, &listed.resource_version)
            }) {
                names.push((key.namespace, key.name));
            } else {
                version.object.key = key;
                seen.push(Observed::from(version));
            }
        }
        let listed = chunks(seen).into_iter().map(|seen| Change::Listed { source: source.clone(), seen });
        Ok(listed.chain([Change::Unchanged { source: source.clone(), names }]).collect())
    }
}

fn chunks<T>(items: Vec<T>) -> Vec<Vec<T>> {
    items.into_iter().chunks(CHUNK).into_iter().map(Iterator::collect).collect()
}
