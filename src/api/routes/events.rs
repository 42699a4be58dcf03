//! The log: all of it, filtered, or one VPA's.

use axum::http::HeaderMap;

use super::{event_reader, follow};
use crate::api::ask::{Ask, Reply};
use crate::api::context::Answer;
use crate::api::extract::{Named, Query};
use crate::api::limits::MAX_SCANNED_FOR_PAGE;
use crate::api::paging::{Page, Pager};
use crate::api::parameters::{ChangeQuery, EventQuery, HistoryQuery, Paging, Period, WhichKind, Within};
use crate::api::problem::Problem;
use crate::model::{Class, Kind, OWN_GROUP, Seq};
use crate::rules::coverage::Asked;
use crate::rules::event::Event;
use crate::rules::reader::{Reader, Selection};
use crate::rules::{Entries, EventFilter, History, log};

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
    let (ask, period) = (ask.within(namespace.as_deref()), period.get()?);
    let selection = event_reader::selection(&query, changes, namespace);
    if query.follow == Some(true) {
        return follow::stream(ask, headers, query, selection, period).await;
    }
    ask.answer(move |context| {
        let (reader, pager) = (context.reader()?, paging.of::<Seq>(context, "events")?);
        let (history, filter) = (reader.history, reader.filter(&selection));
        // A list that named no start takes what is retained, on its later pages too.
        let is_bounded = query.after.is_some() || period.since.is_some();
        let after = event_reader::start(context, &filter, pager.after.filter(|_| is_bounded).or(query.after), period)?;
        event_reader::require_same_log(context, &query)?;
        let entries = period.clip(history.events(&filter, after.max(pager.after.unwrap_or(0)))?);
        let start = period.start(history, [])?.max(query.after.unwrap_or(0));
        let coverage = context.coverage(Asked { filter: &filter, object: None, after: start, period })?;
        let page = Page { coverage, ..page_of(&reader, &selection, &pager, entries)? };
        let cuts = log::cuts(history, &filter, start).map(|cut| cut.to_string());
        let unknown =
            cuts.chain(reader.unseen(&selection, &filter)).chain(period.lost(history, &filter.classes, after));
        let watched = filter.kinds.iter().flatten().find(|kind| kind.group != OWN_GROUP && selection.kind.is_some());
        Ok(page.missing(context.unknown(watched.unwrap_or(&Kind::VPA), unknown)))
    })
    .await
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
    let (ask, key, period) = (ask.within(Some(&namespace)), which.one().key(&namespace, &name), period.get()?);
    let updates = (query.recommendations == Some(true)).then_some(Class::Recommendations);
    let classes = Vec::from_iter([Class::Changes].into_iter().chain(updates));
    ask.answer(move |context| {
        let (history, pager): (&dyn History, _) = (context.snapshot, paging.of::<Seq>(context, "history")?);
        context.require_history(&key)?;
        let after = period.start(history, classes.iter().map(|class| history.horizon_of(*class, &key)))?;
        let entries = log::story_of(history, &key, &classes, after.max(pager.after.unwrap_or(0)), period);
        let (filter, object) = (EventFilter::of(&key.kind, &key.namespace, &classes), Some(&key));
        let coverage = context.coverage(Asked { filter: &filter, object, after, period })?;
        let selection = Selection { user: changes.user, path: changes.path, ..Selection::of(&key) };
        let page = Page { coverage, ..page_of(&context.reader()?, &selection, &pager, entries)? };
        Ok(page.missing(period.lost(history, &classes, after)))
    })
    .await
}

fn page_of(
    reader: &Reader<'_>,
    selection: &Selection,
    pager: &Pager<'_, Seq>,
    mut entries: Entries<'_>,
) -> Result<Page<Event>, Problem> {
    let mut last = 0;
    let scanned =
        entries.by_ref().take(MAX_SCANNED_FOR_PAGE).inspect(|it| last = it.as_ref().map_or(last, |it| it.seq));
    let events = scanned.filter_map(|logged| logged.and_then(|logged| reader.event(selection, logged)).transpose());
    let page = pager.page(events, |event| event.seq)?;
    Ok(Page { r#continue: page.r#continue.or_else(|| entries.next().map(|_| pager.token(&last))), ..page })
}
