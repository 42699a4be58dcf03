//! The way from a request to one consistent view of the store.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::App;
use super::access::Caller;
use super::extract::When;
use super::problem::Problem;
use crate::model::{Kind, Seq, Settings, Time};
use crate::rules::{Restricted, Rights, View};
use crate::store::{Moment, Snapshot};

#[derive(Clone, Copy, Debug, Serialize, Deserialize, ToSchema)]
pub struct AsOf {
    pub seq: Seq,
    /// For the present, the last contact with the cluster.
    pub time: Time,
    pub synced: bool,
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Answer<T> {
    #[serde(flatten)]
    pub body: T,
    pub as_of: AsOf,
}

impl<T: Serialize> IntoResponse for Answer<T> {
    fn into_response(self) -> Response {
        axum::Json(self).into_response()
    }
}

pub type Reply<T> = Result<Answer<T>, Problem>;

/// What a question gets to answer from.
pub struct Context<'a> {
    /// The moment that was asked for, as the caller may see it.
    pub view: &'a dyn View,
    pub snapshot: &'a Snapshot,
    pub app: &'a App,
    pub settings: Arc<Settings>,
    pub as_of: AsOf,
    pub is_past: bool,
    /// `None` for a caller who may see everything.
    pub rights: Option<&'a Rights>,
}

impl Context<'_> {
    pub fn may_read(&self, kind: &Kind, namespace: &str) -> bool {
        self.rights.is_none_or(|rights| rights.allow(kind, namespace))
    }

    /// Refuses an answer about VPAs where none can be seen: an empty one would be a guess.
    pub fn require_vpas(&self, namespace: Option<&str>) -> Result<(), Problem> {
        let blind = self.view.blind_spots(&[Kind::VPA], namespace);
        let scopes = namespace.map_or_else(|| self.view.sources().scopes(&Kind::VPA).len(), |_| 1);
        if blind.len() < scopes { Ok(()) } else { Err(Problem::unavailable(blind.join("; "))) }
    }
}

/// One question: who asks, about where and when.
#[derive(Clone)]
pub struct Ask {
    pub app: Arc<App>,
    pub caller: Caller,
    namespace: Option<String>,
    at: Option<Moment>,
    is_lookup: bool,
    is_follower: bool,
    needs_sync: bool,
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
    fn by(app: Arc<App>, caller: Caller) -> Self {
        Self { app, caller, namespace: None, at: None, is_lookup: false, is_follower: false, needs_sync: true }
    }

    /// For a route that has made its own check of the caller.
    pub fn trusted(app: Arc<App>) -> Self {
        Self::by(app, Caller::Trusted)
    }

    /// Without this, the question is about the whole cluster, and needs rights to all of it.
    pub fn within(self, namespace: Option<&str>) -> Self {
        Self { namespace: namespace.map(str::to_owned), ..self }
    }

    pub fn at(self, when: &When) -> Self {
        Self { at: when.at, ..self }
    }

    /// A few point reads, which are done on the spot if the store is free.
    pub fn lookup(self) -> Self {
        Self { is_lookup: true, ..self }
    }

    /// Followers have a limit of their own. All wake at each commit, and would fill that of queries.
    pub fn following(self) -> Self {
        Self { is_follower: true, ..self }
    }

    pub fn even_before_first_sync(self) -> Self {
        Self { needs_sync: false, ..self }
    }

    pub async fn rights(&self) -> Result<Option<Rights>, Problem> {
        self.caller.rights(&self.app, self.namespace.as_deref()).await
    }

    pub async fn answer<T: Send + 'static>(
        self,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem> + Send + 'static,
    ) -> Reply<T> {
        let rights = self.rights().await?;
        let app = Arc::clone(&self.app);
        let is_quick = self.is_lookup && self.at.is_none();
        if is_quick && let Some(snapshot) = app.store.try_read() {
            return self.evaluate(&snapshot, rights.as_ref(), question);
        }
        let permits = match self.is_follower {
            true => Vec::from_iter(app.capacity.turn_to_scan().await),
            false => app.capacity.admit(!is_quick).await?,
        };
        let answered = tokio::task::spawn_blocking(move || {
            let _permits = permits;
            self.evaluate(&*app.store.read()?, rights.as_ref(), question)
        });
        answered.await.map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
    }

    fn evaluate<T>(
        &self,
        snapshot: &Snapshot,
        rights: Option<&Rights>,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
    ) -> Reply<T> {
        let answered = self.with_context(snapshot, rights, question);
        if let Some(cause) = answered.as_ref().err().and_then(|problem| problem.damage.as_deref()) {
            self.app.store.report_damage(cause);
        }
        answered
    }

    fn with_context<T>(
        &self,
        snapshot: &Snapshot,
        rights: Option<&Rights>,
        question: impl FnOnce(&Context<'_>) -> Result<T, Problem>,
    ) -> Reply<T> {
        let head = snapshot.head();
        if self.needs_sync && !head.ready {
            return Err(Problem::unavailable("the first sync has not finished; /v1/status shows how far it is"));
        }
        if let Some(Moment::Seq(seq)) = self.at {
            check_reached(seq, head.seq, "at")?;
        }
        let past = self.at.map(|moment| snapshot.at(moment)).transpose()?;
        let (mut view, as_of): (&dyn View, AsOf) = match &past {
            Some(past) => (
                past,
                AsOf {
                    seq: past.seq,
                    time: past.time()?,
                    synced: past.was_synced(self.app.is_synced().then(Time::now))?,
                },
            ),
            None => (snapshot, self.app.as_of(head)),
        };
        let restricted = rights.map(|rights| Restricted::new(view, rights));
        if let Some(restricted) = &restricted {
            view = restricted;
        }
        let context = Context {
            view,
            snapshot,
            app: &self.app,
            settings: self.app.settings(),
            as_of,
            is_past: past.is_some(),
            rights,
        };
        Ok(Answer { body: question(&context)?, as_of })
    }
}

pub fn check_reached(seq: Seq, head: Seq, parameter: &str) -> Result<(), Problem> {
    match seq <= head {
        true => Ok(()),
        false => Err(Problem::bad_request(format!("{parameter}={seq} is beyond this store's last event, {head}"))),
    }
}
