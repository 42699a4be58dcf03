//! Where a question goes, and what a refusal becomes.
//!
//! The backend is an enum and not a trait, because a method that is generic over the question cannot be called
//! through `dyn`.

use anyhow::bail;
use axum::body::Body;
use http::StatusCode;
use tokio::task::block_in_place;

use super::local::Local;
use super::remote::Remote;
use super::request::{Request, Uri};
use crate::export::fleet::Fleet;
use crate::model::Moment;
use crate::query::check::Check;
use crate::query::parameters::{DefaultNamespace, Paging, When};
use crate::query::{self, Answer, Code, Frame, MAX_PAGE, Problem};
use crate::rules::proposals::proposal::Checked;
use crate::source::files::{Manifests, Origin};

const FOR_ONE_CLUSTER: &str = "that is a question for one cluster";

pub enum Backend {
    Remote(Box<Remote>),
    Local(Local),
    /// A fleet and several contexts answer only lists, as [`super::several`] says.
    Fleet(Box<Fleet>),
    Contexts(Vec<String>),
}

impl Backend {
    /// Without `paging`, it is the whole of a list, or as much as a server sends at once.
    pub async fn ask<Q: Request>(
        &self,
        question: &Q,
        at: Option<Moment>,
        paging: Option<Paging>,
    ) -> anyhow::Result<Answer<Q::Answer>> {
        let (at, uri) = (at.filter(|_| Q::IS_ABOUT_STATE), question.uri());
        let answer = match self {
            Self::Remote(remote) => {
                let is_later = paging.as_ref().is_some_and(|paging| paging.token.is_some());
                let uri = if is_later { question.later_uri() } else { question.uri() };
                remote.ask(uri.with(When { at }).with(paging), None).await
            }
            Self::Local(local) => {
                block_in_place(|| Ok(query::ask(&local.state, question, Frame { at, paging, ..Frame::default() })?))
            }
            Self::Fleet(_) | Self::Contexts(_) => bail!(FOR_ONE_CLUSTER),
        };
        answer.map_err(|error| self.advised(error, &uri))
    }

    /// `namespace` is for the manifests that name none.
    pub async fn check(
        &self,
        manifests: String,
        namespace: &str,
        at: Option<Moment>,
    ) -> anyhow::Result<Answer<Checked>> {
        let uri = || Uri("/v1/check".into()).with(DefaultNamespace { namespace: Some(namespace.to_owned()) });
        let answer = match self {
            Self::Remote(remote) => remote.ask(uri().with(When { at }), Some(manifests)).await,
            Self::Local(Local { state, .. }) => block_in_place(|| {
                let mut parsed = Manifests::default();
                parsed.read(Origin::stream("the body"), &manifests)?;
                Ok(query::ask(state, &Check::of(state, &parsed, namespace)?, Frame { at, ..Frame::default() })?)
            }),
            Self::Fleet(_) | Self::Contexts(_) => bail!(FOR_ONE_CLUSTER),
        };
        answer.map_err(|error| self.advised(error, &uri()))
    }

    pub async fn backup(&self) -> anyhow::Result<Body> {
        let uri = || Uri("/v1/backup".into());
        let body = match self {
            Self::Remote(remote) => remote.send(uri(), None).await,
            Self::Local(local) => local.backup(),
            Self::Fleet(_) | Self::Contexts(_) => bail!(FOR_ONE_CLUSTER),
        };
        body.map_err(|error| self.advised(error, &uri()))
    }

    /// The page of a list that follows `token`. In this process, the first is all of it.
    pub fn paging(&self, token: Option<String>) -> Option<Paging> {
        (token.is_some() || matches!(self, Self::Remote(_))).then_some(Paging { limit: Some(MAX_PAGE), token })
    }

    /// Adds to a refusal what the user of a command can do about it.
    pub fn advised(&self, mut error: anyhow::Error, Uri(uri): &Uri) -> anyhow::Error {
        let Some(Problem { detail, code, deleted, .. }) = error.downcast_mut::<Problem>() else { return error };
        let (path, query) = uri.split_once('?').unwrap_or((uri, ""));
        if let Some(deletion) = deleted {
            let log = if path.split('/').nth(4) == Some("workloads") { "events" } else { "history" };
            let what = detail.strip_suffix(&deletion.advice()).unwrap_or(detail);
            *detail = format!("{what}; --at {} shows it as it was, and `{log}` its changes", deletion.last_seen());
            return error;
        }
        let could_narrow = !["/v1/status", "/v1/backup", "/v1/namespaces/"].iter().any(|part| path.starts_with(part))
            && !form_urlencoded::parse(query.as_bytes()).any(|(name, _)| name == "namespace");
        *detail += match code.status() {
            StatusCode::UNAUTHORIZED => "; pass a valid one with --token-file",
            StatusCode::FORBIDDEN if could_narrow => "; with -n, only that namespace needs rights",
            _ if *code == Code::KindForbidden => match self {
                Self::Remote(_) => "; the service needs the rights to list and watch it",
                _ if could_narrow => "; that takes the right to list it, and with -n only in that namespace",
                _ => "; that takes the right to list it",
            },
            StatusCode::GONE => "; `status` shows how far back each class reaches",
            StatusCode::NOT_FOUND => "; check the name and -n",
            _ => "",
        };
        error
    }
}

/// Whether an error is a refusal with this status.
pub fn is_refusal(error: &anyhow::Error, status: StatusCode) -> bool {
    error.downcast_ref::<Problem>().is_some_and(|problem| problem.code.status() == status)
}
