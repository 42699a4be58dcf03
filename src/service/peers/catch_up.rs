//! Takes from the peers the events that this replica has missed.
//!
//! Each event is committed with the position that it leads to, so whatever ends a catch-up, the watch or the next
//! catch-up goes on from there.

use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use itertools::Itertools;

use super::answering::greeting;
use super::peer::{GREETING_TIMEOUT, Peer, PeerFault, Peers};
use crate::failpoint;
use crate::model::{
    Change, EventPage, Key, Kind, Observed, PeerAnswer, PeerRequest, Position, ReadError, RelayProgress, SourceId,
    StatePage, Version, View, Wanted, is_later_version,
};
use crate::service::state::State;
use crate::source::{CHUNK, Phase, Sink, Stopped};

const PAGE_TIMEOUT: Duration = Duration::from_secs(10);
/// In all, a peer may keep us waiting this long, and [`WAIT_PER_EVENT`] more for each event that it has given.
const LONGEST_WAIT: Duration = Duration::from_secs(10);
const WAIT_PER_EVENT: Duration = Duration::from_millis(1);
const RETRY_AFTER: Duration = Duration::from_millis(250);
/// For each page. Giving up costs a gap, so one lost connection must not do it.
const ATTEMPTS: u32 = 3;

#[derive(Debug, thiserror::Error)]
enum Fault {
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

/// Before any watch begins, and so before anything is logged under today's time: all sources together, in the peer's
/// order and under its times. Even where the API server could replay an event, only a peer has its time and its user.
pub async fn at_start(state: &State, sink: &Sink) -> Result<(), Stopped> {
    // A store that cannot be read is found out by the supervisor.
    let Ok(snapshot) = state.store.snapshot() else { return Ok(()) };
    let sources = snapshot.sources_with_positions().cloned().collect_vec();
    drop(snapshot);
    for mut visit in visits(state, sink, &sources).await {
        sources.iter().for_each(|source| state.statuses.update(source, |progress| progress.phase = Phase::Resuming));
        let outcome = visit.take_events(&sources).await;
        visit.conclude(outcome).await?;
    }
    Ok(())
}

/// For a source whose watch cannot resume. Returns whether it has a later position to try now.
///
/// A peer's own gap is crossed only when neither the API server nor any peer has an event beyond the position.
pub async fn instead_of_list(state: &State, sink: &Sink, source: &SourceId) -> Result<bool, Stopped> {
    let (sources, before) = (std::slice::from_ref(source), sink.position(source).await?);
    let has_moved = async || {
        let version = |position: Option<Position>| position.map(|position| position.resource_version);
        Ok(version(sink.position(source).await?).is_some_and(|now| Some(now) != version(before.clone())))
    };
    let mut offers = Vec::new();
    for mut visit in visits(state, sink, sources).await {
        let outcome = visit.take_events(sources).await;
        let has_answered = visit.conclude(outcome).await?.is_some();
        if has_moved().await? {
            return Ok(true);
        }
        if has_answered {
            let outcome = visit.first_page_of_state(source).await;
            offers.extend(visit.conclude(outcome).await?.flatten().map(|offer| (visit, offer)));
        }
    }
    let earliest = offers.into_iter().min_by_key(|(_, (_, page))| page.position.contact);
    let Some((mut visit, (wanted, page))) = earliest else { return Ok(false) };
    let outcome = visit.take_state(wanted, page).await;
    visit.conclude(outcome).await?;
    has_moved().await
}

/// To the peers that answer, the synced ones first. Absent ones cost one wait together.
async fn visits<'a>(state: &'a State, sink: &'a Sink, sources: &[SourceId]) -> Vec<Visit<'a>> {
    let peers = state.peers.get().filter(|_| !sources.is_empty()).into_iter().flat_map(Peers::others);
    let greeted = peers.map(async |peer| {
        let own = greeting(state, &state.store.snapshot().ok()?);
        let is_synced = peer.ask(&own, &PeerRequest::Greeting, GREETING_TIMEOUT).await.ok()?.greeting.is_synced;
        Some((is_synced, Visit { state, sink, peer, store_id: None, waited: Duration::ZERO, taken: 0 }))
    });
    let answered = join_all(greeted).await.into_iter().flatten();
    answered.sorted_by_key(|(is_synced, _)| !is_synced).map(|(_, visit)| visit).collect()
}

struct Visit<'a> {
    state: &'a State,
    sink: &'a Sink,
    peer: &'a Arc<Peer>,
    /// The store that the cursors are of.
    store_id: Option<String>,
    waited: Duration,
    taken: u32,
}

impl Visit<'_> {
    /// Returns once all that was taken is committed.
    async fn conclude<T>(&self, outcome: Result<T, Fault>) -> Result<Option<T>, Stopped> {
        self.sink.committed().await?;
        Ok(outcome
            .inspect_err(|cause| tracing::warn!(peer = self.peer.url, %cause, "cannot catch up from a peer"))
            .ok())
    }

    async fn ask(&mut self, request: &PeerRequest) -> Result<PeerAnswer, Fault> {
        let mut attempts = 0;
        loop {
            if self.waited >= LONGEST_WAIT + WAIT_PER_EVENT * self.taken {
                return Err(Fault::Slow);
            }
            let (own, started) = (greeting(self.state, &self.state.store.snapshot()?), Instant::now());
            let reply = self.peer.ask(&own, request, PAGE_TIMEOUT).await;
            (self.waited, attempts) = (self.waited + started.elapsed(), attempts + 1);
            match reply {
                Err(PeerFault::Unreachable(_)) if attempts < ATTEMPTS => tokio::time::sleep(RETRY_AFTER).await,
                reply => {
                    let reply = reply?;
                    let is_same_store =
                        *self.store_id.get_or_insert(reply.greeting.store_id.clone()) == reply.greeting.store_id;
                    return is_same_store.then_some(reply.answer).ok_or(Fault::Senseless);
                }
            }
        }
    }

    fn count(&mut self, events: usize) {
        self.taken = self.taken.saturating_add(u32::try_from(events).unwrap_or(u32::MAX));
        self.peer.report(|status| status.events += events as u64);
    }

    async fn take_events(&mut self, sources: &[SourceId]) -> Result<(), Fault> {
        let mut all = {
            let snapshot = self.state.store.snapshot()?;
            let resumable = sources.iter().filter_map(|source| snapshot.wanted(source)).filter(|(_, resumes)| *resumes);
            resumable.map(|(wanted, _)| wanted).collect_vec()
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

    async fn first_page_of_state(&mut self, source: &SourceId) -> Result<Option<(Wanted, StatePage)>, Fault> {
        let Some((wanted, resumes)) = self.state.store.snapshot()?.wanted(source) else { return Ok(None) };
        let PeerAnswer::State(page) = self.ask(&PeerRequest::State(Box::new(wanted.clone()))).await? else {
            return Ok(None);
        };
        let (own, offered) = (&wanted.position.resource_version, &page.position.resource_version);
        Ok((is_later_version(offered, own) || !resumes && offered == own).then_some((wanted, page)))
    }

    /// Logs a gap up to where the peer's watch began, and the differences to the peer's objects of that moment.
    async fn take_state(&mut self, mut wanted: Wanted, first: StatePage) -> Result<(), Fault> {
        let StatePage { seq, position, mut writes, mut objects } = first;
        let (source, position) = (wanted.source.clone(), Position { basis: wanted.position.basis.clone(), ..position });
        writes.retain(|_| !self.state.settings().no_identities);
        self.state.statuses.update(&source, |progress| progress.gaps += 1);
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
