//! The log: all of it, filtered, or one VPA's.

use super::context::require_reached;
use super::paging::Pager;
use super::parameters::{self, ChangeQuery, EventQuery, HistoryQuery};
use super::{Code, Context, Page, Problem, Question};
use crate::model::{Class, Entries, EventFilter, History, Key, Kind, OWN_GROUP, Period, Seq};
use crate::rules::history::coverage::Asked;
use crate::rules::history::event::Event;
use crate::rules::history::log;
use crate::rules::history::reader::{Reader, Selection};

/// A page ends once it has looked at so many events, however few of them its filters let through.
pub const MAX_SCANNED_FOR_PAGE: usize = 50_000;

#[derive(Clone, Default)]
pub struct ListEvents {
    pub namespace: Option<String>,
    pub query: EventQuery,
    pub changes: ChangeQuery,
    pub period: parameters::Period,
}

impl Question for ListEvents {
    type Answer = Page<Event>;

    fn namespace(&self) -> Option<&str> {
        self.namespace.as_deref()
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (query, selection, period) = (&self.query, self.selection(), self.period.get()?);
        let (reader, pager) = (context.reader()?, context.pager::<Seq>("events")?);
        let (history, filter) = (reader.history, reader.filter(&selection));
        // A list that named no start takes what is retained, on its later pages too.
        let is_bounded = query.after.is_some() || period.since.is_some();
        let after = start(context, &filter, pager.after.filter(|_| is_bounded).or(query.after), period)?;
        require_same_log(context, query)?;
        let from = after.max(pager.after.unwrap_or(0));
        let entries =
            if query.gaps == Some(true) { history.gaps(&filter, from) } else { history.events(&filter, from) };
        let entries = period.clip(entries?);
        let start = period.start(history, [])?.max(query.after.unwrap_or(0));
        let coverage = context.coverage(Asked { filter: &filter, object: None, after: start, period })?;
        let page = Page { coverage, ..page_of(&reader, &selection, &pager, entries)? };
        let cuts = log::cuts(history, &filter, start).map(|cut| cut.to_string());
        let unknown =
            cuts.chain(reader.unseen(&selection, &filter)).chain(period.lost(history, &filter.classes, after));
        let watched = filter.kinds.iter().flatten().find(|kind| kind.group != OWN_GROUP && selection.kind.is_some());
        Ok(page.missing(context.unknown(watched.unwrap_or(&Kind::VPA), unknown)))
    }
}

impl ListEvents {
    pub fn selection(&self) -> Selection {
        let Self { namespace, query: EventQuery { kind, name, class, severity, follow, .. }, changes, .. } =
            self.clone();
        let ChangeQuery { user, path } = changes;
        Selection { namespace, kind, name, class, user, path, severity, is_following: follow == Some(true) }
    }
}

#[derive(Clone)]
pub struct VpaHistory {
    pub vpa: Key,
    pub query: HistoryQuery,
    pub changes: ChangeQuery,
    pub period: parameters::Period,
}

impl Question for VpaHistory {
    type Answer = Page<Event>;

    fn namespace(&self) -> Option<&str> {
        Some(&self.vpa.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let (key, changes, period) = (&self.vpa, self.changes.clone(), self.period.get()?);
        let updates = (self.query.recommendations == Some(true)).then_some(Class::Recommendations);
        let classes = Vec::from_iter([Class::Changes].into_iter().chain(updates));
        let (history, pager): (&dyn History, _) = (context.snapshot, context.pager::<Seq>("history")?);
        context.require_history(key)?;
        let after = period.start(history, classes.iter().map(|class| history.horizon_of(*class, key)))?;
        let entries = log::story_of(history, key, &classes, after.max(pager.after.unwrap_or(0)), period);
        let (filter, object) = (EventFilter::of(&key.kind, &key.namespace, &classes), Some(key));
        let coverage = context.coverage(Asked { filter: &filter, object, after, period })?;
        let selection = Selection { user: changes.user, path: changes.path, ..Selection::of(key) };
        let page = Page { coverage, ..page_of(&context.reader()?, &selection, &pager, entries)? };
        Ok(page.missing(period.lost(history, &classes, after)))
    }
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

/// Where a reader goes on, or why it would miss events if it did.
pub fn start(context: &Context<'_>, filter: &EventFilter, after: Option<Seq>, period: Period) -> Result<Seq, Problem> {
    require_reached(after.unwrap_or(0), context.snapshot.head().seq, "after")?;
    log::start(context.snapshot, filter, after, period).map_err(|error| {
        let advice = "add class=changes for what is kept longest";
        let shorter = [Class::Pods, Class::Recommendations, Class::Checkpoints];
        shorter.into_iter().fold(Problem::from(error), |problem, class| problem.or_without(class, advice))
    })
}

/// After a rollback of the volume, sequence numbers are given out again.
pub fn require_same_log(context: &Context<'_>, query: &EventQuery) -> Result<(), Problem> {
    let Some((seq, time)) = query.after.zip(query.after_time) else { return Ok(()) };
    let logged = context.snapshot.time_at(seq)?;
    let detail = || {
        format!(
            "event {seq} is of {logged} here, not of {time}: the store was rolled back or replaced; go on by time, with since"
        )
    };
    if logged == time { Ok(()) } else { Err(Problem::new(Code::CannotResume, detail())) }
}
