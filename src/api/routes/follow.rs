//! `/v1/events?follow=true`.
//!
//! A follower is only a position in the log, read a chunk at a time when its client asks for more.
//! Nothing is queued for it, so one that stalls holds up nobody.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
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

struct Follower {
    ask: Ask,
    headers: HeaderMap,
    query: EventQuery,
    namespace: Option<String>,
    period: Period,
    commits: watch::Receiver<Seq>,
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
    query: EventQuery,
    namespace: Option<String>,
    period: Period,
) -> Result<Response, Problem> {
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
        store_id: None,
        position: 0,
        is_owed_all,
        is_behind: true,
        is_over: false,
    };
    // The first read can still be answered with a status code.
    let first = follower.read().await?;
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
            self.read().await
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

    async fn read(&mut self) -> Result<Vec<sse::Event>, Problem> {
        self.commits.mark_unchanged();
        let (query, namespace, period, position) =
            (self.query.clone(), self.namespace.clone(), self.period, self.position);
        let (known_store, now) = (self.store_id.clone(), Time::now());
        let owed_after = if known_store.is_some() { self.is_owed_all.then_some(position) } else { query.after };
        let answer = self.ask.clone().answer(move |context| {
            let store_id = context.snapshot.head().store_id.clone();
            if known_store.is_some_and(|known| known != store_id) {
                return Err(Problem::new(
                    StatusCode::GONE,
                    "the store was damaged and replaced; follow again from its start",
                ));
            }
            let filter = query.filter(context, namespace.as_deref());
            let after = events::start(context, &filter, owed_after, period)?.max(position);
            Ok((store_id, Chunk::read(context.snapshot, period.clip(context.snapshot.events(&filter, after)?))?))
        });
        let answer = answer.await?;
        let (store_id, Chunk { events, full_at }) = answer.body;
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
    /// Its last event, if there may be more.
    full_at: Option<Seq>,
}

impl Chunk {
    fn read(snapshot: &Snapshot, entries: impl Iterator<Item = Read<Logged>>) -> Read<Self> {
        let (mut events, mut size) = (Vec::new(), 0);
        for logged in entries {
            let event = Event::of(snapshot, logged?)?;
            let json = serde_json::to_string(&event).map_err(|error| ReadError::Unavailable(error.to_string()))?;
            size += json.len();
            events.push(sse::Event::default().id(event.seq.to_string()).data(json));
            if events.len() == CHUNK_EVENTS || size >= CHUNK_BYTES {
                return Ok(Self { events, full_at: Some(event.seq) });
            }
        }
        Ok(Self { events, full_at: None })
    }
}
