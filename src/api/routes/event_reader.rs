//! What a page of events and a stream of them have in common: which events, and from where on.

use crate::api::context::{Context, require_reached};
use crate::api::parameters::{ChangeQuery, EventQuery};
use crate::api::problem::{Code, Problem};
use crate::model::{Class, Seq};
use crate::rules::reader::Selection;
use crate::rules::{EventFilter, History, Period, log};

pub fn selection(query: &EventQuery, ChangeQuery { user, path }: ChangeQuery, namespace: Option<String>) -> Selection {
    let (kind, name, is_following) = (query.kind.clone(), query.name.clone(), query.follow == Some(true));
    Selection { namespace, kind, name, class: query.class, user, path, is_following }
}

/// Where a reader goes on, or why it would miss events if it did.
pub fn start(context: &Context<'_>, filter: &EventFilter, after: Option<Seq>, period: Period) -> Result<Seq, Problem> {
    require_reached(after.unwrap_or(0), context.snapshot.head().seq, "after")?;
    log::start(context.snapshot, filter, after, period).map_err(|error| {
        let advice = "add class=changes for what is kept longest";
        Problem::from(error).or_without(Class::Pods, advice).or_without(Class::Recommendations, advice)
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
