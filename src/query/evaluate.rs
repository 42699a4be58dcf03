//! The way from a question to its answer.

use std::cell::OnceCell;

use serde::Serialize;

use super::context::{Answer, AsOf, Context, require_reached};
use super::parameters::Paging;
use super::problem::{Code, Problem};
use crate::model::{Moment, Time, View};
use crate::rules::history::log;
use crate::rules::views::{Restricted, Rights};
use crate::service::State;

pub trait Question: Send + Sync + 'static {
    type Answer: Serialize + Send;

    /// Whether it usually takes only a few point reads.
    const IS_LOOKUP: bool = false;
    /// Whether it has an answer before the first sync has finished.
    const IS_BEFORE_SYNC: bool = false;

    /// `None` is the whole cluster, which takes rights to all of it.
    fn namespace(&self) -> Option<&str>;

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem>;
}

/// Where and when something is asked about, and for which page.
#[derive(Clone, Default)]
pub struct Frame {
    pub namespace: Option<String>,
    pub at: Option<Moment>,
    /// Without it, a list comes whole.
    pub paging: Option<Paging>,
    pub is_before_sync: bool,
}

impl Frame {
    pub fn around<Q: Question>(self, question: &Q) -> Self {
        Self { namespace: question.namespace().map(str::to_owned), is_before_sync: Q::IS_BEFORE_SYNC, ..self }
    }
}

/// For a caller who may see everything.
pub fn ask<Q: Question>(state: &State, question: &Q, frame: Frame) -> Result<Answer<Q::Answer>, Problem> {
    evaluate(state, &frame.around(question), None, |context| Ok(context.dated(question.answer(context)?)))
}

/// `rights` is `None` for a caller who may see everything. Damage that the work meets is reported to the store.
pub fn evaluate<T>(
    state: &State,
    frame: &Frame,
    rights: Option<&Rights>,
    work: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let answered = with_context(state, frame, rights, work);
    if let Some(cause) = answered.as_ref().err().and_then(|problem| problem.damage.as_deref()) {
        state.store.report_damage(cause);
    }
    answered
}

fn with_context<T>(
    state: &State,
    frame: &Frame,
    rights: Option<&Rights>,
    work: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let mut pinned = state.derived.pin(&state.store, state.settings())?;
    let held = frame.paging.as_ref().and_then(|paging| state.paged_states.take(paging.token.as_deref()?));
    let is_held = match (frame.at, held) {
        (Some(Moment::Seq(seq)), Some(held)) => pinned.return_to(held, seq),
        _ => false,
    };
    let (pinned, at) = (&pinned, frame.at.filter(|_| !is_held));
    let tenancy = rights.and_then(|rights| Some((&rights.namespace, rights.created?)));
    let reuse = tenancy.map(|(namespace, created)| log::reuse(&pinned.snapshot, namespace, created));
    let own_history = reuse.transpose()?.flatten().map(|horizon| pinned.snapshot.hiding(horizon));
    let (snapshot, head) = (own_history.as_ref().unwrap_or(&pinned.snapshot), pinned.snapshot.head());
    state.note_answered_from(head);
    if !frame.is_before_sync && !head.ready {
        return Err(Problem::new(Code::NotSynced, "the first sync has not finished; /v1/status shows how far it is"));
    }
    if let Some(Moment::Seq(seq)) = at {
        require_reached(seq, head.seq, "at")?;
    }
    let past = at.map(|moment| snapshot.at(moment)).transpose()?;
    let is_about_all = frame.namespace.is_none();
    let past = past.map(|past| if is_about_all { past.leaving_out_cuts() } else { past });
    let (view, seq, time, synced): (&dyn View, _, _, _) = match &past {
        Some(past) => (past, past.seq, past.time()?, past.was_synced(state.is_synced().then(Time::now))?),
        None => (snapshot, head.seq, state.last_contact(head), state.is_synced_at(head)),
    };
    let restricted = rights.map(|rights| Restricted::new(view, rights));
    let view = restricted.as_ref().map_or(view, |restricted| restricted);
    let context = Context {
        view,
        snapshot,
        pinned,
        state,
        settings: &pinned.settings,
        as_of: AsOf::new(seq, time, synced),
        is_about_all,
        past: past.as_ref(),
        past_platform: OnceCell::new(),
        rights,
        paging: frame.paging.as_ref(),
        next_page: OnceCell::new(),
    };
    let answer = work(&context)?;
    if let Some(token) = context.next_page.into_inner().filter(|_| at.is_none()) {
        state.paged_states.hold(token, pinned.held());
    }
    Ok(answer)
}
