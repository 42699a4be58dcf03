//! `/v1/events?follow=true`.
//!
//! A follower is only a position in the log, read a chunk at a time when its client asks for more.
//! Nothing is queued for it, so one that stalls holds up nobody.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::{HeaderMap, StatusCode};
use axum::response::IntoResponse;
use axum::response::sse::{self, KeepAlive, Sse};
use futures::{StreamExt, stream};
use tokio::sync::watch;

use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::model::{Entries, History, Period, Seq, Time};
use crate::query::events::{self, ListEvents, MAX_SCANNED_FOR_PAGE};
use crate::query::parameters::EventQuery;
use crate::query::{Code, Problem};
use crate::rules::history::log;
use crate::rules::history::reader::{Reader, Selection};

const CHUNK_EVENTS: usize = 250;
const CHUNK_BYTES: usize = 256 << 10;
/// Even with nothing to send, the caller's rights and `until` are checked this often.
const CHECK_EVERY: Duration = Duration::from_secs(5);
/// Lets commits gather, so that many followers of a busy log don't each wake for every one.
const GATHER: Duration = Duration::from_millis(5);

const NOT_SENT: &str = "Last-Event-ID is beyond where this run of the service began, and it has sent no such event: \
    the store may have been rolled back; add afterTime to prove the event, or go on by time, with since";

struct Follower {
    ask: Ask,
    headers: HeaderMap,
    query: EventQuery,
    period: Period,
    commits: watch::Receiver<Seq>,
    selection: Selection,
    store_id: Option<String>,
    position: Seq,
    /// Whether it has named a start or caught up. From then on, pruning must not pass it unsaid.
    is_owed_all: bool,
    /// The disk cap must take nothing beyond this unsaid: its named event, or else the last one when it began.
    uncut_after: Option<Seq>,
    is_behind: bool,
    is_over: bool,
}

pub async fn stream(ask: Ask, headers: HeaderMap, events: ListEvents) -> Reply {
    let (ask, period) = (ask.within(events.namespace.as_deref()), events.period.get()?);
    let (selection, mut query) = (events.selection(), events.query);
    let mut is_proven = true;
    if let Some(id) = headers.get("last-event-id").filter(|id| !id.is_empty()) {
        let seq = id.to_str().ok().and_then(|id| id.parse().ok());
        let seq = seq.ok_or_else(|| Problem::parameter("Last-Event-ID is not a sequence number"))?;
        // A browser repeats its first URL, whose time is that of another event.
        query.after_time = query.after_time.filter(|_| query.after.is_none_or(|after| after == seq));
        is_proven = query.after_time.is_some() || ask.app.sent.may_include(&selection, seq);
        query.after = Some(seq);
    }
    let (commits, stopping) = (ask.app.state.store.commits(), ask.app.state.stopping.clone());
    let is_owed_all = query.after.is_some() || period.since.is_some();
    let mut follower = Follower {
        ask: ask.in_lane(Lane::Followers).keeping_a_place()?,
        headers,
        uncut_after: query.after,
        query,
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
    // One that must give way is ended as at a stop, so that its client resumes.
    let displaced = follower.ask.place_lost().wait();
    let rest = stream::unfold(follower, |mut follower| async move {
        let events = follower.next().await?;
        Some((stream::iter(events), follower))
    });
    let opening = sse::Event::default().comment("following");
    let events = stream::iter([opening]).chain(stream::iter(first)).chain(rest.flatten());
    let events = events.take_until(stopping.cancelled_owned()).take_until(displaced);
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
            self.ask.caller = self.ask.app.access.authenticate(&self.headers, None).await?.named(&self.ask.caller);
            self.read(true).await
        };
        match read.await {
            Ok(events) => Some(events),
            // Overload and a busy disk pass, and the position is kept.
            Err(problem) if problem.code.status() == StatusCode::SERVICE_UNAVAILABLE => {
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
        let (query, selection, period, position) =
            (self.query.clone(), self.selection.clone(), self.period, self.position);
        let (known_store, now) = (self.store_id.clone(), Time::now());
        let owed_after = if known_store.is_some() { self.is_owed_all.then_some(position) } else { query.after };
        let uncut_after = self.uncut_after.map(|after| after.max(position));
        let answer = self.ask.compute(move |context| {
            let store_id = context.snapshot.head().store_id.clone();
            if known_store.as_ref().is_some_and(|known| *known != store_id) {
                return Err(Problem::new(
                    Code::CannotResume,
                    "the store was damaged and recovered; follow again, and the log will show a gap",
                ));
            }
            let reader = context.reader()?;
            let filter = reader.filter(&selection);
            let after = events::start(context, &filter, owed_after, period)?.max(position);
            if let Some(cut) = uncut_after.and_then(|after| log::cuts(context.snapshot, &filter, after).next()) {
                return Err(cut.pruned().into());
            }
            if !is_proven {
                return Err(Problem::new(Code::CannotResume, NOT_SENT));
            }
            if known_store.is_none() {
                events::require_same_log(context, &query)?;
            }
            let chunk = Chunk::read(&reader, &selection, period.clip(context.snapshot.events(&filter, after)?))?;
            Ok((store_id, context.as_of.seq, chunk))
        });
        let (store_id, head, Chunk { events, last, full_at }) = answer.await?;
        if let Some(last) = last {
            // An event is synced before it is sent, since a power cut could give its number to another.
            let store = self.ask.app.state.store.clone();
            let synced =
                tokio::task::spawn_blocking(move || store.make_durable(last)).await.map_err(Problem::internal)?;
            synced.map_err(|error| Problem::new(Code::StoreUnavailable, error.to_string()))?;
            self.ask.app.sent.note(&self.selection, last);
        }
        self.store_id = Some(store_id);
        self.uncut_after.get_or_insert(head);
        self.is_behind = full_at.is_some();
        self.is_owed_all |= !self.is_behind;
        self.position = full_at.unwrap_or(head);
        self.is_over = !self.is_behind && self.period.until.is_some_and(|until| until < now);
        Ok(events)
    }
}

/// All that a stalled follower holds in memory.
struct Chunk {
    events: Vec<sse::Event>,
    last: Option<Seq>,
    /// The last entry that was read, if there may be more.
    full_at: Option<Seq>,
}

impl Chunk {
    fn read(reader: &Reader<'_>, selection: &Selection, entries: Entries<'_>) -> Result<Self, Problem> {
        let (mut events, mut size, mut last) = (Vec::new(), 0, None);
        for (scanned, logged) in (1..).zip(entries) {
            let logged = logged?;
            let seq = logged.seq;
            if let Some(event) = reader.event(selection, logged)? {
                let json = serde_json::to_string(&event).map_err(Problem::internal)?;
                (size, last) = (size + json.len(), Some(seq));
                events.push(sse::Event::default().id(seq.to_string()).data(json));
            }
            if events.len() == CHUNK_EVENTS || size >= CHUNK_BYTES || scanned == MAX_SCANNED_FOR_PAGE {
                return Ok(Self { events, last, full_at: Some(seq) });
            }
        }
        Ok(Self { events, last, full_at: None })
    }
}
