//! The log: all of it, filtered, or one VPA's.

use axum::http::HeaderMap;

use super::follow;
use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query};
use crate::query::events::{ListEvents, VpaHistory};
use crate::query::parameters::{ChangeQuery, EventQuery, HistoryQuery, Paging, Period, WhichKind, Within};
use crate::query::{Answer, Page, Problem};
use crate::rules::history::event::Event;

/// The log, oldest first
#[utoipa::path(get, path = "/v1/events", params(Within, EventQuery, ChangeQuery, Period, Paging),
    responses((status = 200, description = "A page of events, or with `follow` a stream of them",
        content((Answer<Page<Event>> = "application/json"), (String = "text/event-stream")))))]
pub async fn list_events(
    ask: Ask,
    headers: HeaderMap,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<EventQuery>),
    (Query(changes), Query(period), Query(paging)): (Query<ChangeQuery>, Query<Period>, Query<Paging>),
) -> Reply {
    let events = ListEvents { namespace, query, changes, period };
    match events.query.follow {
        Some(true) if events.query.gaps == Some(true) => Err(Problem::parameter("gaps cannot be given with follow")),
        Some(true) => follow::stream(ask, headers, events).await,
        _ => ask.paged(paging).answer(events).await,
    }
}

/// A VPA's events and the gaps that touch it, also after its deletion
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/history",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, HistoryQuery, ChangeQuery, Period, Paging),
    responses((status = 200, description = "A page of events, oldest first", body = Answer<Page<Event>>)))]
pub async fn history(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(query)): (Query<WhichKind>, Query<HistoryQuery>),
    (Query(changes), Query(period), Query(paging)): (Query<ChangeQuery>, Query<Period>, Query<Paging>),
) -> Reply {
    ask.paged(paging).answer(VpaHistory { vpa: which.one().key(&namespace, &name), query, changes, period }).await
}
