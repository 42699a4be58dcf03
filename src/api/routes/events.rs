//! The log: all of it, filtered, or one VPA's.

use std::hash::Hash;

use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use itertools::Itertools;
use serde::Deserialize;
use utoipa::IntoParams;

use super::follow;
use super::vpas::WhichKind;
use crate::api::ask::{Answer, Ask, Context, Reply, check_reached};
use crate::api::event::Event;
use crate::api::extract::{self, Named, Query, Within};
use crate::api::paging::{Page, Paging};
use crate::api::problem::Problem;
use crate::model::{Class, Key, Kind, OWN_GROUP, Origin, Seq, Time, What};
use crate::rules::Read;
use crate::store::{EventFilter, Horizon, Logged, Snapshot};

#[derive(Clone, Copy, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// From this time on.
    #[serde(default, deserialize_with = "extract::time")]
    #[param(inline)]
    pub since: Option<Time>,
    /// Up to and including this time.
    #[serde(default, deserialize_with = "extract::time")]
    #[param(inline)]
    pub until: Option<Time>,
}

impl Period {
    /// Where to start reading. Refuses a period that begins before what is retained.
    pub fn start(&self, snapshot: &Snapshot, horizons: impl IntoIterator<Item = Horizon>) -> Result<Seq, Problem> {
        if let Some((since, until)) = self.since.zip(self.until).filter(|(since, until)| since > until) {
            return Err(Problem::bad_request(format!("since ({since}) is later than until ({until})")));
        }
        for horizon in horizons.into_iter().filter(|horizon| horizon.seq > 0) {
            if self.since.or(self.until).is_some_and(|start| start <= horizon.time) {
                return Err(horizon.pruned().into());
            }
        }
        Ok(self.since.map_or(Ok(0), |since| snapshot.history().seq_at(Time(since.0.saturating_sub(1))))?)
    }

    /// What damage has cost of the period, beyond `after`.
    fn lost(&self, snapshot: &Snapshot, classes: &[Class], after: Seq) -> Vec<String> {
        let losses = classes.iter().flat_map(|class| snapshot.history().losses(*class));
        let inside =
            losses.filter(|(since, whole)| after < whole.seq && self.until.is_none_or(|until| *since <= until));
        inside.map(|(_, whole)| whole.pruned().to_string()).collect()
    }

    pub fn clip<'a>(self, entries: impl Iterator<Item = Read<Logged>> + 'a) -> impl Iterator<Item = Read<Logged>> + 'a {
        let entries = entries
            .take_while(move |it| it.as_ref().map_or(true, |it| self.until.is_none_or(|until| it.entry.time <= until)));
        entries.filter_ok(move |it| self.since.is_none_or(|since| it.entry.time >= since))
    }
}

#[derive(Clone, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only events beyond this sequence number.
    pub after: Option<Seq>,
    /// That event's `time`. If the store has another event under the number, the answer is 410.
    #[serde(default, rename = "afterTime", deserialize_with = "extract::time")]
    #[param(inline)]
    pub after_time: Option<Time>,
    /// A kind, or `Kind.group`.
    kind: Option<String>,
    name: Option<String>,
    /// Only this retention class.
    #[param(inline)]
    class: Option<Class>,
    /// Stream server-sent events. `Last-Event-ID` takes the place of `after`.
    follow: Option<bool>,
}

impl EventQuery {
    /// Narrowed to what the caller may read.
    pub fn filter(&self, context: &Context<'_>, namespace: Option<&str>) -> EventFilter {
        let is_named = |kind: &Kind| {
            self.kind
                .as_ref()
                .is_none_or(|it| kind.name.eq_ignore_ascii_case(it) || kind.to_string().eq_ignore_ascii_case(it))
        };
        let kinds = (self.kind.is_some() || context.rights.is_some()).then(|| {
            let known = context.snapshot.kinds();
            known
                .iter()
                .filter(|kind| is_named(kind) && may_read(context, kind, namespace.unwrap_or(""), &known))
                .cloned()
                .collect_vec()
        });
        let is_read = |class: &Class| {
            self.class.is_none_or(|only| only == *class)
                && kinds.as_ref().is_none_or(|kinds| kinds.iter().any(|kind| context.classes_of(kind).contains(class)))
        };
        let classes = Class::ALL.into_iter().filter(is_read).collect();
        EventFilter { classes, kinds, namespace: namespace.map(str::to_owned), name: self.name.clone() }
    }

    /// Tells this query's events from those of other queries.
    pub fn selection(&self, namespace: Option<&str>) -> impl Hash {
        (namespace.map(str::to_owned), self.kind.as_deref(), self.name.as_deref(), self.class)
    }

    /// After a rollback of the volume, sequence numbers are given out again.
    pub fn require_same_log(&self, snapshot: &Snapshot) -> Result<(), Problem> {
        let Some((seq, time)) = self.after.zip(self.after_time) else { return Ok(()) };
        match snapshot.history().time_at(seq)? {
            logged if logged == time => Ok(()),
            logged => Err(Problem::new(
                StatusCode::GONE,
                format!(
                    "event {seq} is of {logged} here, not of {time}: the store was rolled back or replaced; go on by time, with since"
                ),
            )),
        }
    }

    /// Why the kind that was asked for may have had events that are not listed.
    fn unseen(&self, context: &Context<'_>, filter: &EventFilter) -> Vec<String> {
        let Some((name, kinds)) = self.kind.as_ref().zip(filter.kinds.as_ref()) else { return Vec::new() };
        if kinds.is_empty() {
            return vec![format!("no kind named {name} is watched, or you may not list it")];
        }
        let watched = kinds.iter().filter(|kind| kind.group != OWN_GROUP).cloned().collect_vec();
        context.view.blind_spots(&watched, filter.namespace.as_deref())
    }
}

impl Context<'_> {
    /// Gaps are changes, so every kind has those. Only owners have status updates among the pods.
    fn classes_of(&self, kind: &Kind) -> Vec<Class> {
        let has_no_status = [Kind::CRD, Kind::HPA, Kind::NODE, Kind::CONFIG_MAP].contains(kind)
            || kind.group == self.settings.cluster_api.group;
        Class::of(kind).filter(|_| !has_no_status).chain([Class::Changes]).collect()
    }
}

/// Findings draw on every kind in their namespace, and the settings on a ConfigMap anywhere.
fn may_read(context: &Context<'_>, kind: &Kind, namespace: &str, known: &[Kind]) -> bool {
    if *kind == Kind::FINDING {
        let mut held =
            known.iter().filter(|it| it.group != OWN_GROUP && ![Kind::CRD, Kind::NODE, Kind::CONFIG_MAP].contains(it));
        // A finding outlives the watch of what it names, so what counts is what was ever logged.
        context
            .snapshot
            .history()
            .logged_kinds()
            .is_ok_and(|logged| held.all(|it| context.may_read(it, namespace) || !logged.contains(it)))
    } else if *kind == Kind::SETTINGS {
        context.may_read(&Kind::CONFIG_MAP, "")
    } else {
        kind.group == OWN_GROUP || context.may_read(kind, namespace)
    }
}

/// Where a reader goes on, or why it would miss events if it did.
pub fn start(context: &Context<'_>, filter: &EventFilter, after: Option<Seq>, period: Period) -> Result<Seq, Problem> {
    let (head, history) = (context.snapshot.head(), context.snapshot.history());
    let horizon = |class: &Class| history.horizon_for(*class, filter.kinds.as_deref(), filter.namespace.as_deref());
    let horizons = filter.classes.iter().map(|class| history.unthinned(horizon(class)));
    let advise = |problem: Problem| {
        let advice = "add class=changes for what is kept longest";
        problem.or_without(Class::Pods, advice).or_without(Class::Recommendations, advice)
    };
    let from_time = period.start(context.snapshot, horizons.clone().filter(|_| after.is_none())).map_err(advise)?;
    let Some(after) = after else { return Ok(from_time) };
    check_reached(after, head.seq, "after")?;
    match horizons.into_iter().find(|horizon| after.max(from_time) < horizon.seq) {
        Some(horizon) => Err(advise(horizon.pruned().into())),
        None => Ok(after.max(from_time)),
    }
}

/// The log, oldest first
#[utoipa::path(get, path = "/v1/events", params(Within, EventQuery, Period, Paging),
    responses((status = 200, description = "A page of events, or with `follow` a stream of them",
        content((Answer<Page<Event>> = "application/json"), (String = "text/event-stream")))))]
pub async fn list_events(
    ask: Ask,
    headers: HeaderMap,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<EventQuery>),
    (Query(period), Query(paging)): (Query<Period>, Query<Paging>),
) -> Result<Response, Problem> {
    let ask = ask.within(namespace.as_deref());
    if query.follow == Some(true) {
        return follow::stream(ask, headers, query, namespace, period).await;
    }
    let answer = ask.answer(move |context| {
        let (filter, pager) = (query.filter(context, namespace.as_deref()), paging.of::<Seq>(context, "events")?);
        // A list that named no start takes what is retained, on its later pages too.
        let is_bounded = query.after.is_some() || period.since.is_some();
        let after = start(context, &filter, pager.after.filter(|_| is_bounded).or(query.after), period)?;
        query.require_same_log(context.snapshot)?;
        let entries = context.snapshot.events(&filter, after.max(pager.after.unwrap_or(0)))?;
        let events = period.clip(entries).map(|logged| Event::of(context.snapshot, logged?));
        let unknown = [query.unseen(context, &filter), period.lost(context.snapshot, &filter.classes, after)].concat();
        Ok(pager.page(events, |event| event.seq)?.missing(unknown))
    });
    Ok(answer.await?.into_response())
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Also the updates that changed only the recommendation.
    #[param(default = false)]
    recommendations: Option<bool>,
}

/// Refuses a caller who may not read the VPA, and a name that was never seen.
pub fn require_history(context: &Context<'_>, key: &Key) -> Result<(), Problem> {
    if !context.may_read(&key.kind, &key.namespace) {
        return Err(Problem::forbidden(format!("you may not list {} in {}", key.kind, key.namespace)));
    }
    match (context.snapshot.history().next_entry(key, 0)?, context.view.sources().blind_spot(&key.kind, &key.namespace))
    {
        (Some(_), _) => Ok(()),
        // Its events may be among those.
        _ if context.snapshot.history().losses(Class::Changes).next().is_some() => Ok(()),
        (None, Some(cause)) => Err(Problem::unavailable(cause)),
        (None, None) => Err(Problem::not_found(format!("there is no {key}, and none in the retained history"))),
    }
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
) -> Reply<Page<Event>> {
    let ask = ask.within(Some(&namespace));
    ask.answer(move |context| {
        let (snapshot, key, pager) =
            (context.snapshot, which.one().key(&namespace, &name), paging.of::<Seq>(context, "history")?);
        require_history(context, &key)?;
        let classes: &[Class] = if query.recommendations == Some(true) {
            &[Class::Changes, Class::Recommendations]
        } else {
            &[Class::Changes]
        };
        let after = period.start(snapshot, classes.iter().map(|class| snapshot.history().horizon_of(*class, &key)))?;
        let entries = period.clip(snapshot.entries_of(&key, classes, after.max(pager.after.unwrap_or(0))));
        let relevant = entries.map(|logged| {
            let logged = logged?;
            concerns(snapshot, &key, &logged)?.then(|| Event::of(snapshot, logged)).transpose()
        });
        let page = pager.page(relevant.filter_map(Result::transpose), |event| event.seq)?;
        Ok(page.missing(period.lost(snapshot, classes, after)))
    })
    .await
}

/// A gap touches a VPA that existed when it began, or that the list after it found.
fn concerns(snapshot: &Snapshot, key: &Key, logged: &Logged) -> Read<bool> {
    if !matches!(logged.entry.what, What::Gap(_))
        || logged.key.kind == Kind::STORE
        || snapshot.history().version_before(key, logged.seq)?.is_some()
    {
        return Ok(true);
    }
    let Some(found) =
        snapshot.history().next_entry(key, logged.seq)?.filter(|next| next.entry.origin == Origin::Inferred)
    else {
        return Ok(false);
    };
    Ok(snapshot.history().next_entry(&logged.key, logged.seq)?.is_none_or(|later_gap| later_gap.seq > found.seq))
}
