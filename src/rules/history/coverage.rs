//! How much of what was asked the log can speak for. An empty list says nothing without it.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::log;
use crate::model::{
    Action, Body, Class, EventFilter, History, Key, Logged, OWN_GROUP, Period, Read, Seq, SourceId, SourceState,
    Sources, Span, Time,
};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
#[schema(as = Coverage)]
pub struct LogCoverage {
    /// Where the store's knowledge of what was asked begins, whatever period was asked for.
    pub since: Time,
    /// How many gaps touch the period, on all pages together.
    pub gaps: usize,
}

pub struct Asked<'a> {
    pub filter: &'a EventFilter,
    /// If it is one object's story, only the gaps in its life count.
    pub object: Option<&'a Key>,
    pub after: Seq,
    pub period: Period,
}

pub fn of(
    history: &dyn History,
    sources: &Sources,
    Asked { filter, object, after, period }: Asked<'_>,
) -> Read<LogCoverage> {
    let horizon = |class: &Class| {
        let horizon = history.horizon(*class, filter.kinds.as_deref(), filter.namespace.as_deref());
        if object.is_some() { horizon } else { history.unthinned(horizon) }
    };
    let retained = filter.classes.iter().map(horizon).map(|it| it.time).max();
    let retained = retained.unwrap_or_else(|| horizon(&Class::Changes).time);
    let mut gaps = 0;
    for logged in history.gaps(filter, after)? {
        let logged = logged?;
        let Action::Gap(gap) = &logged.entry.action else { continue };
        // A gap is logged at its end, which may lie beyond the period.
        let is_inside = match period.until.filter(|until| *until < logged.entry.time) {
            Some(until) => gap.since.is_none_or(|since| since <= until),
            None => true,
        };
        gaps += usize::from(is_inside && object.map_or(Ok(true), |key| log::touches(history, key, &logged))?);
    }
    Ok(LogCoverage { since: first_read(history, sources, filter)?.map_or(retained, |it| it.max(retained)), gaps })
}

/// When the first of the kinds asked about began to be read in the namespace asked about.
fn first_read(history: &dyn History, sources: &Sources, filter: &EventFilter) -> Read<Option<Time>> {
    let is_asked = |source: &SourceId| {
        filter.kinds.as_ref().is_none_or(|kinds| kinds.contains(&source.kind))
            && filter.namespace.as_ref().is_none_or(|it| ["", it].contains(&source.namespace.as_str()))
    };
    let is_narrowed = filter.namespace.is_some() || filter.kinds.iter().flatten().any(|kind| kind.group != OWN_GROUP);
    let asked = sources.iter().map(|(source, _)| source).filter(|source| is_narrowed && is_asked(source));
    // Where no kind is asked for, the sources of the VPAs stand for the whole namespace.
    let asked = asked.filter(|source| filter.kinds.is_some() || source.kind.is_vpa());
    asked.map(|source| first_listed(history, &source.key())).flatten_ok().process_results(|times| times.min())
}

fn first_listed(history: &dyn History, source: &Key) -> Read<Option<Time>> {
    let after = history.horizon(Class::Changes, Some(&[]), None).seq;
    if let Some(Body::Source(state)) = history.version_before(source, after + 1)?.map(|it| it.object.body)
        && state.blindness().is_none()
    {
        return Ok(Some(Time(0)));
    }
    let mut listing_since = None;
    for logged in history.entries_during(source, &[Class::Changes], Span { after, until: Seq::MAX }) {
        let Logged { entry, .. } = logged?;
        match entry.action.object().map(|record| &record.body) {
            Some(Body::Source(SourceState::Pending)) => listing_since = Some(entry.time),
            Some(Body::Source(state)) if state.blindness().is_none() => return Ok(listing_since.or(Some(entry.time))),
            _ => listing_since = None,
        }
    }
    Ok(None)
}
