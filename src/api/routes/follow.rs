//! `/v1/events?follow=true`.
//!
//! A follower is only a position in the log, read a chunk at a time when its client asks for more.
//! Nothing is queued for it, so one that stalls holds up nobody.

use std::convert::Infallible;
use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use quick_cache::sync::Cache;
use tokio::sync::watch;

use super::events::{self, EventQuery, Period};
use crate::api::access::Caller;
use crate::api::ask::Ask;
use crate::api::event::Event;
use crate::api::problem::Problem;
use crate::model::{Seq, Time};
use crate::rules::{Read, ReadError};
use crate::store::{Logged, Snapshot};

const CHUNK_EVENTS: usize = 250;
const CHUNK_BYTES: usize = 256 << 10;
/// Even with nothing to send, the caller's rights and `until` are checked this often.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// Lets commits gather, so that many followers of a busy log don't each wake for every one.
const GATHER: Duration = Duration::from_millis(5);

const SELECTIONS_REMEMBERED: usize = 10_000;
const NOT_SENT: &str = "Last-Event-ID is beyond where this run of the service began, and it has sent no such event: \
    the store may have been rolled back; add afterTime to prove the event, or go on by time, with since";

/// How far followers have got in this run. An id beyond the run's start that it has not sent was
/// given out by an earlier run, to an event that the store no longer has.
pub struct Sent {
    start: Seq,
    hasher: RandomState,
    by_selection: Cache<u64, Arc<AtomicU64>>,
}

impl Sent {
    pub fn new(start: Seq) -> Self {
        Self { start, hasher: RandomState::new(), by_selection: Cache::new(SELECTIONS_REMEMBERED) }
    }

    fn note(&self, selection: u64, seq: Seq) {
        let Ok(last) = self.by_selection.get_or_insert_with(&selection, || Ok::<_, Infallible>(Arc::default()));
        last.fetch_max(seq, Ordering::Relaxed);
    }

    /// A store's first run has no earlier one.
    fn may_include(&self, selection: u64, seq: Seq) -> bool {
        let sent = self.by_selection.get(&selection).map_or(0, |last| last.load(Ordering::Relaxed));
        self.start == 0 || seq <= self.start.max(sent)
    }
}

struct Follower {
    ask: Ask,
    headers: HeaderMap,
    query: EventQuery,
    namespace: Option<String>,
    period: Period,
    commits: watch::Receiver<Seq>,
    selection: u64,
    store_id: Option<String>,
    position: Seq,
    /// Whether it has named a start or caught up. From then on, pruning must not pass it unsaid.
    is_owed_all: bool,
    is_behind: bool,
    is_over: bool,
}

pub async fn stream(
    ask: Ask,
    headers: HeaderMap,
    mut query: EventQuery,
    namespace: Option<String>,
    period: Period,
) -> Result<Response, Problem> {
    let selection = ask.app.sent.hasher.hash_one(query.selection(namespace.as_deref()));
    let mut is_proven = true;
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        let seq = seq.ok_or_else(|| Problem::bad_request("Last-Event-ID is not a sequence number"))?;
        // A browser repeats its first URL, whose time is that of another event.
        query.after_time = query.after_time.filter(|_| query.after.is_none_or(|after| after == seq));
        is_proven = query.after_time.is_some() || ask.app.sent.may_include(selection, seq);
        query.after = Some(seq);
    }
    let permit = ask.app.capacity.admit_follower()?;
    let (commits, stopping) = (ask.app.store.commits(), ask.app.stopping.clone());
    let is_owed_all = query.after.is_some() || period.since.is_some();
    let mut follower = Follower {
        ask: ask.following(),
        headers,
        query,
        namespace,
        period,
        commits,
        selection,
        store_id: None,
        position: 0,
        is_owed_all,
        is_behind: true,
        is_over: false,
    };
    // The first read can still be answered with a status code.
    let first = follower.read(is_proven).await?;
    let rest = stream::unfold((follower, permit), |(mut follower, permit)| async move {
        let events = follower.next().await?;
        Some((stream::iter(events), (follower, permit)))
    });
    let opening = sse::Event::default().comment("following");
    let events =
        stream::iter([opening]).chain(stream::iter(first)).chain(rest.flatten()).take_until(stopping.cancelled_owned());
    Ok(Sse::new(events.map(Ok::<_, Infallible>)).keep_alive(KeepAlive::default()).into_response())
}

impl Follower {
    async fn next(&mut self) -> Option<Vec<sse::Event>> {
        if self.is_over {
            return None;
        }
        if !self.is_behind {
            tokio::time::timeout(CHECK_EVERY, self.commits.changed()).await.ok();
            tokio::time::sleep(GATHER).await;
        }
        let read = async {
            self.ask.caller = Caller::authenticate(&self.ask.app, &self.headers).await?;
            self.read(true).await
        };
        match read.await {
            Ok(events) => Some(events),
            // Overload and a busy disk pass, and the position is kept.
            Err(problem) if problem.status == StatusCode::SERVICE_UNAVAILABLE => {
                tokio::time::sleep(Duration::from_millis(100)).await;
                self.is_behind = true;
                Some(Vec::new())
            }
            Err(problem) => {
                self.is_over = true;
                Some(Vec::from_iter(sse::Event::default().event("error").json_data(problem).ok()))
            }
        }
    }

    async fn read(&mut self, is_proven: bool) -> Result<Vec<sse::Event>, Problem> {
        self.commits.mark_unchanged();
        let (query, namespace, period, position) =
            (self.query.clone(), self.namespace.clone(), self.period, self.position);
        let (known_store, now) = (self.store_id.clone(), Time::now());
        let owed_after = if known_store.is_some() { self.is_owed_all.then_some(position) } else { query.after };
        let answer = self.ask.clone().answer(move |context| {
            let store_id = context.snapshot.head().store_id.clone();
            if known_store.as_ref().is_some_and(|known| *known != store_id) {
                return Err(Problem::new(
                    StatusCode::GONE,
                    "the store was damaged and recovered; follow again, and the log will show a gap",
                ));
            }
            let filter = query.filter(context, namespace.as_deref());
            let after = events::start(context, &filter, owed_after, period)?.max(position);
            if !is_proven {
                return Err(Problem::new(StatusCode::GONE, NOT_SENT));
            }
            if known_store.is_none() {
                query.require_same_log(context.snapshot)?;
            }
            Ok((store_id, Chunk::read(context.snapshot, period.clip(context.snapshot.events(&filter, after)?))?))
        });
        let answer = answer.await?;
        let (store_id, Chunk { events, last, full_at }) = answer.body;
        if let Some(last) = last {
            // Or a power cut could give the event's number to another.
            let app = Arc::clone(&self.ask.app);
            let synced = tokio::task::spawn_blocking(move || app.store.make_durable(last)).await;
            synced
                .map_err(|error| Problem::unavailable(error.to_string()))?
                .map_err(|error| Problem::unavailable(error.to_string()))?;
            self.ask.app.sent.note(self.selection, last);
        }
        self.store_id = Some(store_id);
        self.is_behind = full_at.is_some();
        self.is_owed_all |= !self.is_behind;
        self.position = full_at.unwrap_or(answer.as_of.seq);
        self.is_over = !self.is_behind && self.period.until.is_some_and(|until| until < now);
        Ok(events)
    }
}

/// All that a stalled follower holds in memory.
struct Chunk {
    events: Vec<sse::Event>,
    last: Option<Seq>,
    /// Its last event, if there may be more.
    full_at: Option<Seq>,
}

impl Chunk {
    fn read(snapshot: &Snapshot, entries: impl Iterator<Item = Read<Logged>>) -> Read<Self> {
        let (mut events, mut size, mut last) = (Vec::new(), 0, None);
        for logged in entries {
            let event = Event::of(snapshot, logged?)?;
            let json = serde_json::to_string(&event).map_err(|error| ReadError::Unavailable(error.to_string()))?;
            (size, last) = (size + json.len(), Some(event.seq));
            events.push(sse::Event::default().id(event.seq.to_string()).data(json));
            if events.len() == CHUNK_EVENTS || size >= CHUNK_BYTES {
                return Ok(Self { events, last, full_at: last });
            }
        }
        Ok(Self { events, last, full_at: None })
    }
}
