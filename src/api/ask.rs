//! The way from a request to an answer: rights, a turn and a budget.

use std::sync::Arc;
use std::time::Duration;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use tokio_util::sync::CancellationToken;

use super::access::Caller;
use super::app::App;
use super::capacity::{self, Held, Lane, Lost};
use crate::budget::{self, Budget};
use crate::failpoint;
use crate::query::parameters::{Paging, When};
use crate::query::{Code, Context, Frame, Problem, Question, evaluate};
use crate::rules::views::Rights;

pub type Reply = Result<Response, Problem>;

/// One question: who asks, about where and when.
#[derive(Clone)]
pub struct Ask {
    pub app: Arc<App>,
    pub caller: Caller,
    frame: Frame,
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
            frame: Frame::default(),
            lane: Lane::Queries,
            place: None,
            upload: None,
            budget: Budget::USUAL,
        }
    }

    /// Without this, the question is about the whole cluster, and needs rights to all of it.
    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { frame: Frame { namespace: namespace.map(str::to_owned), ..self.frame }, ..self }
    }

    pub fn at(self, when: &When) -> Self {
        Self { frame: Frame { at: when.at, ..self.frame }, ..self }
    }

    pub fn paged(self, paging: Paging) -> Self {
        Self { frame: Frame { paging: Some(paging), ..self.frame }, ..self }
    }

    /// For a route that has made its own check of the caller.
    pub fn trusted(self) -> Self {
        Self { caller: Caller::trusted(self.caller.name), ..self }
    }

    pub fn even_before_first_sync(self) -> Self {
        Self { frame: Frame { is_before_sync: true, ..self.frame }, ..self }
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
        self.app.access.rights(&self.caller, &self.app.state, self.frame.namespace.as_deref()).await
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
        let (held, is_query) = ((place, turn), matches!(self.lane, Lane::Queries));
        let cancelled = CancellationToken::new();
        let budget = Budget { cancelled: Some(cancelled.clone()), ..self.budget.clone() };
        let _cancels = cancelled.drop_guard();
        let done = tokio::task::spawn_blocking(move || {
            let _held = held;
            if is_query {
                failpoint::pass("query");
            }
            budget::within(budget, work)?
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
        self.run(move || evaluate(&ask.app.state, &ask.frame, rights.as_ref(), question)).await
    }

    /// A lookup of the present is first tried on the spot.
    pub async fn answer<Q: Question>(mut self, question: Q) -> Reply {
        self.frame = self.frame.around(&question);
        let (is_example, is_from_files) = (self.app.is_example, self.app.is_from_files);
        let respond = move |context: &Context<'_>| -> Reply {
            let mut answer = context.dated(question.answer(context)?);
            (answer.as_of.example, answer.as_of.from_files) = (is_example, is_from_files);
            budget::check()?;
            // axum's `Json` writes through a buffer that is slower for a long answer.
            let json = serde_json::to_vec(&answer).map_err(|error| Problem::new(Code::Internal, error.to_string()))?;
            Ok(([(http::header::CONTENT_TYPE, "application/json")], json).into_response())
        };
        if Q::IS_LOOKUP && self.frame.at.is_none() {
            let rights = self.rights().await?;
            match budget::within(Budget::INSTANT, || evaluate(&self.app.state, &self.frame, rights.as_ref(), &respond))
            {
                Ok(Err(Problem { code: Code::OverBudget, .. })) | Err(_) => self = self.in_lane(Lane::Lookups),
                Ok(reply) => return reply,
            }
        }
        self.compute(respond).await
    }
}
