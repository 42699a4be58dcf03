//! The way from a request to an answer: rights, a turn, one pinned state, and a budget.

use std::cell::OnceCell;
use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::Serialize;
use tokio_util::sync::CancellationToken;

use super::access::Caller;
use super::app::App;
use super::capacity::{self, Held, Lane, Lost};
use super::context::{Answer, AsOf, Context, require_reached};
use super::parameters::When;
use super::problem::{Code, Problem};
use crate::budget::{self, Budget};
use crate::model::{Moment, Time};
use crate::rules::{Restricted, Rights, View, log};

pub type Reply = Result<Response, Problem>;

/// One question: who asks, about where and when.
#[derive(Clone)]
pub struct Ask {
    pub app: Arc<App>,
    pub caller: Caller,
    namespace: Option<String>,
    at: Option<Moment>,
    needs_sync: bool,
    lane: Lane,
    /// A place in the lane that is kept from one step to the next.
    place: Option<Arc<Held>>,
    /// The quota of its body, which stands for what was made of that.
    upload: Option<Arc<Held>>,
    budget: Budget,
}

impl FromRequestParts<Arc<App>> for Ask {
    type Rejection = Problem;

    fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> impl Future<Output = Result<Self, Problem>> {
        // Only the guard sets the caller, so a route that it took for public gets no data.
        let caller =
            parts.extensions.get::<Caller>().cloned().ok_or_else(|| Problem::forbidden("this route is not open"));
        std::future::ready(caller.map(|caller| Self::by(Arc::clone(app), caller)))
    }
}

impl Ask {
    pub fn by(app: Arc<App>, caller: Caller) -> Self {
        Self {
            app,
            caller,
            namespace: None,
            at: None,
            needs_sync: true,
            lane: Lane::Queries,
            place: None,
            upload: None,
            budget: Budget::USUAL,
        }
    }

    /// Without this, the question is about the whole cluster, and needs rights to all of it.
    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned), ..self }
    }

    pub fn at(self, when: &When) -> Self {
        Self { at: when.at, ..self }
    }

    /// For a route that has made its own check of the caller.
    pub fn trusted(self) -> Self {
        Self { caller: Caller::trusted(self.caller.name), ..self }
    }

    pub fn even_before_first_sync(self) -> Self {
        Self { needs_sync: false, ..self }
    }

    pub fn in_lane(self, lane: Lane) -> Self {
        Self { lane, place: None, ..self }
    }

    pub fn limited_to(self, time: Duration) -> Self {
        Self { budget: Budget { time, ..self.budget }, ..self }
    }

    /// For a stream, which must not be refused halfway.
    pub fn keeping_a_place(self) -> Result<Self, Problem> {
        Ok(Self { place: Some(self.place()?), ..self })
    }

    pub fn hold(&mut self, upload: Held) {
        self.upload = Some(Arc::new(upload));
    }

    /// Ends when the place that it keeps is given to another caller.
    pub fn place_lost(&self) -> Lost {
        capacity::lost(self.place.as_deref())
    }

    fn place(&self) -> Result<Arc<Held>, Problem> {
        self.place
            .clone()
            .map_or_else(|| self.app.capacity.lane(self.lane).0.take(&self.caller.name, 1).map(Arc::new), Ok)
    }

    pub async fn rights(&self) -> Result<Option<Rights>, Problem> {
        self.app.access.rights(&self.caller, &self.app.state, self.namespace.as_deref()).await
    }

    /// Runs work off the threads that serve requests, when its turn comes. It ends early if its
    /// budget is spent, if it must give way, or if this future is dropped, as it is when the caller hangs up.
    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let place = self.place()?;
        let shares = || [&*place].into_iter().chain(self.upload.as_deref());
        let turn = capacity::lost(shares()).or(self.app.capacity.lane(self.lane).1.wait(&self.caller.name)).await?;
        let lost = capacity::lost(shares().chain(turn.as_ref().map(|turn| &turn.held)));
        let held = (place, turn);
        let cancelled = CancellationToken::new();
        let budget = self.app.is_shared.then(|| Budget { cancelled: Some(cancelled.clone()), ..self.budget.clone() });
        let _cancels = cancelled.drop_guard();
        let done = tokio::task::spawn_blocking(move || {
            let _held = held;
            match budget {
                Some(budget) => budget::within(budget, work)?,
                None => work(),
            }
        });
        lost.or(done).await?.map_err(Problem::internal)?
    }

    /// A first step, such as parsing a body. What it returns counts against the later ones' memory.
    pub async fn prepare<T: Send + 'static>(
        &mut self,
        work: impl FnOnce() -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (prepared, held_bytes) = self.run(|| Ok((work()?, budget::held_bytes()))).await?;
        self.budget.held_bytes = held_bytes.max(0);
        Ok(prepared)
    }

    pub async fn compute<T: Send + 'static>(
        &self,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let (ask, rights) = (self.clone(), self.rights().await?);
        self.run(move || ask.evaluate(rights.as_ref(), question)).await
    }

    pub async fn answer<T: Serialize>(
        self,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Reply {
        self.compute(|context| respond(context, question)).await
    }

    /// For a question that usually takes a few point reads. It is first tried on the spot.
    pub async fn look_up<T: Serialize>(
        self,
        question: impl Fn(&Context<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Reply {
        if self.at.is_some() {
            return self.answer(question).await;
        }
        let rights = self.rights().await?;
        match budget::within(Budget::INSTANT, || self.evaluate(rights.as_ref(), |context| respond(context, &question)))
        {
            Ok(Err(Problem { code: Code::OverBudget, .. })) | Err(_) => {}
            Ok(reply) => return reply,
        }
        self.in_lane(Lane::Lookups).answer(question).await
    }

    fn evaluate<T>(
        &self,
        rights: Option<&Rights>,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let answered = self.with_context(rights, question);
        if let Some(cause) = answered.as_ref().err().and_then(|problem| problem.damage.as_deref()) {
            self.app.state.store.report_damage(cause);
        }
        answered
    }

    fn with_context<T>(
        &self,
        rights: Option<&Rights>,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        let state = &self.app.state;
        let present = &state.examinations.present(&state.store, state.settings())?;
        let tenancy = rights.and_then(|rights| Some((&rights.namespace, rights.created?)));
        let reuse = tenancy.map(|(namespace, created)| log::reuse(&present.snapshot, namespace, created));
        let own_history = reuse.transpose()?.flatten().map(|horizon| present.snapshot.hiding(horizon));
        let (snapshot, head) = (own_history.as_ref().unwrap_or(&present.snapshot), present.snapshot.head());
        state.note_answered_from(head);
        if self.needs_sync && !head.ready {
            return Err(Problem::new(
                Code::NotSynced,
                "the first sync has not finished; /v1/status shows how far it is",
            ));
        }
        if let Some(Moment::Seq(seq)) = self.at {
            require_reached(seq, head.seq, "at")?;
        }
        let past = self.at.map(|moment| snapshot.at(moment)).transpose()?;
        let is_about_all = self.namespace.is_none();
        let past = past.map(|past| if is_about_all { past.leaving_out_cuts() } else { past });
        let (view, seq, time, synced): (&dyn View, _, _, _) = match &past {
            Some(past) => (past, past.seq, past.time()?, past.was_synced(state.is_synced().then(Time::now))?),
            None => (snapshot, head.seq, state.last_contact(head), state.is_synced_at(head)),
        };
        let restricted = rights.map(|rights| Restricted::new(view, rights));
        let view = restricted.as_ref().map_or(view, |restricted| restricted);
        question(&Context {
            view,
            snapshot,
            present,
            app: &self.app,
            settings: &present.settings,
            as_of: AsOf { seq, time, synced, example: self.app.is_example },
            is_about_all,
            past: past.as_ref(),
            past_capacity: OnceCell::new(),
            rights,
        })
    }
}

fn respond<T: Serialize>(context: &Context<'_>, question: impl FnOnce(&Context<'_>) -> Result<T, Problem>) -> Reply {
    let body = question(context)?;
    budget::check()?;
    Ok(axum::Json(Answer { body, as_of: context.as_of }).into_response())
}
