//! The log: all of it, filtered, or one VPA's.

use axum::http::HeaderMap;

use super::{event_reader, follow};
use crate::api::ask::{Ask, Reply};
use crate::api::context::Answer;
use crate::api::extract::{Named, Query};
use crate::api::paging::Page;
use crate::api::parameters::{EventQuery, HistoryQuery, Paging, Period, WhichKind, Within};
use crate::model::{Class, Seq};
use crate::rules::event::Event;
use crate::rules::{History, log};

/// The log, oldest first
#[utoipa::path(get, path = "/v1/events", params(Within, EventQuery, Period, Paging),
    responses((status = 200, description = "A page of events, or with `follow` a stream of them",
        content((Answer<Page<Event>> = "application/json"), (String = "text/event-stream")))))]
pub async fn list_events(
    ask: Ask,
    headers: HeaderMap,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<EventQuery>),
    (Query(period), Query(paging)): (Query<Period>, Query<Paging>),
) -> Reply {
    let (ask, period) = (ask.within(namespace.as_deref()), period.get()?);
    let selection = event_reader::selection(&query, namespace);
    if query.follow == Some(true) {
        return follow::stream(ask, headers, query, selection, period).await;
    }
    ask.answer(move |context| {
        let (reader, pager) = (event_reader::reader(context), paging.of::<Seq>(context, "events")?);
        let (history, filter) = (reader.history, reader.filter(&selection)?);
        // A list that named no start takes what is retained, on its later pages too.
        let is_bounded = query.after.is_some() || period.since.is_some();
        let after = event_reader::start(context, &filter, pager.after.filter(|_| is_bounded).or(query.after), period)?;
        event_reader::require_same_log(context, &query)?;
        let entries = period.clip(history.events(&filter, after.max(pager.after.unwrap_or(0)))?);
        let page = pager.page(entries.map(|logged| Event::of(history, logged?)), |event| event.seq)?;
        Ok(page.missing([reader.unseen(&selection, &filter), period.lost(history, &filter.classes, after)].concat()))
    })
    .await
}

/// A VPA's events and the gaps that touch it, also after its deletion
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/history",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, HistoryQuery, Period, Paging),
    responses((status = 200, description = "A page of events, oldest first", body = Answer<Page<Event>>)))]
pub async fn history(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(query)): (Query<WhichKind>, Query<HistoryQuery>),
    (Query(period), Query(paging)): (Query<Period>, Query<Paging>),
) -> Reply {
    let (ask, key, period) = (ask.within(Some(&namespace)), which.one().key(&namespace, &name), period.get()?);
    let updates = (query.recommendations == Some(true)).then_some(Class::Recommendations);
    let classes = Vec::from_iter([Class::Changes].into_iter().chain(updates));
    ask.answer(move |context| {
        let (history, pager): (&dyn History, _) = (context.snapshot, paging.of::<Seq>(context, "history")?);
        context.require_history(&key)?;
        let after = period.start(history, classes.iter().map(|class| history.horizon_of(*class, &key)))?;
        let entries = log::story_of(history, &key, &classes, after.max(pager.after.unwrap_or(0)), period);
        let page = pager.page(entries.map(|logged| Event::of(history, logged?)), |event| event.seq)?;
        Ok(page.missing(period.lost(history, &classes, after)))
    })
    .await
}
