//! Where a request goes, and what a refusal becomes.

use anyhow::{Context, bail};
use axum::body::Body;
use http::{Request, Response, StatusCode, Uri};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde_json::Value;
use tower::ServiceExt;

use super::local::Local;
use super::remote::{ANSWER_TIMEOUT, Remote};
use crate::api::Code;
use crate::export::fleet::Fleet;
use crate::model::Class;

pub enum Backend {
    Remote(Box<Remote>),
    Local(Local),
    /// These two have no routes. Their commands ask them as [`super::several`] says.
    Fleet(Box<Fleet>),
    Contexts(Vec<String>),
}

/// An answer other than 200.
#[derive(Debug, thiserror::Error)]
#[error("{detail}")]
pub struct Refusal {
    status: StatusCode,
    detail: String,
    pub class: Option<Class>,
}

impl Refusal {
    pub fn is(error: &anyhow::Error, status: StatusCode) -> bool {
        error.downcast_ref::<Self>().is_some_and(|refusal| refusal.status == status)
    }
}

impl Backend {
    pub async fn send(&self, request: Request<Body>) -> anyhow::Result<Body> {
        let could_narrow = could_narrow(request.uri());
        let log = if request.uri().path().split('/').nth(4) == Some("workloads") { "events" } else { "history" };
        let response: Response<Body> = match self {
            Self::Remote(remote) => remote.send(request).await?,
            Self::Local(local) => local.router.clone().oneshot(request).await?,
            Self::Fleet(_) | Self::Contexts(_) => bail!("that is a question for one cluster"),
        };
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let problem = json(response.into_body()).await.unwrap_or_default();
        // A server of another version may have other codes, or none.
        let code = problem.get("code").and_then(|code| Code::deserialize(code).ok());
        let class = problem.get("class").and_then(|class| Class::deserialize(class).ok());
        let Some(detail) = problem.get("detail").and_then(Value::as_str) else {
            bail!("the server answered {status}; --server is the URL of a vpa-index, not of a cluster");
        };
        let number = |field: &str| problem.get("deleted")?.get(field)?.as_u64();
        if let Some(seq) = number("withPodsAt").or_else(|| number("seq")?.checked_sub(1)) {
            let (what, _) = detail.rsplit_once("; ").unwrap_or((detail, ""));
            let detail = format!("{what}; --at {seq} shows it as it was, and `{log}` its changes");
            return Err(Refusal { status, detail, class }.into());
        }
        let advice = match status {
            StatusCode::UNAUTHORIZED => "; pass a valid one with --token-file",
            StatusCode::FORBIDDEN if could_narrow => "; with -n, only that namespace needs rights",
            _ if code == Some(Code::KindForbidden) => match self {
                Self::Remote(_) => "; the service needs the rights to list and watch it",
                _ if could_narrow => "; that takes the right to list it, and with -n only in that namespace",
                _ => "; that takes the right to list it",
            },
            StatusCode::GONE => "; `status` shows how far back each class reaches",
            StatusCode::NOT_FOUND => "; check the name and -n",
            _ => "",
        };
        Err(Refusal { status, detail: format!("{detail}{advice}"), class }.into())
    }
}

/// Whether it asks about the whole cluster, and need not.
fn could_narrow(uri: &Uri) -> bool {
    let mut parameters = form_urlencoded::parse(uri.query().unwrap_or("").as_bytes());
    !["/v1/status", "/v1/backup", "/v1/namespaces/"].iter().any(|part| uri.path().contains(part))
        && !parameters.any(|(name, _)| name == "namespace")
}

pub async fn json(body: Body) -> anyhow::Result<Value> {
    let bytes = tokio::time::timeout(ANSWER_TIMEOUT, body.collect()).await.context("the answer stalled")??.to_bytes();
    serde_json::from_slice(&bytes).context("the answer is not JSON; is the server a vpa-index?")
}
