//! What one of the service's own routes answers about one namespace, in bounded memory.

use axum::Router;
use axum::body::Body;
use http_body_util::BodyExt;
use itertools::Itertools;
use serde::Deserialize;
use serde_json::value::RawValue;
use tower::ServiceExt;

use crate::api::{Code, MAX_PAGE};
use crate::export::records::{Notes, Route, WHOLE_CLUSTER};
use crate::rules::findings::Finding;
use crate::rules::sizing::Totals;

/// An answer is one row, which the service, ClickHouse and a command each hold whole. This is some 20,000 usual items.
const MAX_ANSWER_BYTES: usize = 16 << 20;

pub enum Reply {
    Answered(Answer),
    /// The refusal is all that the service has to say for now, so it takes the place of the last answer.
    Refused(String),
    /// The refusal says nothing of the cluster, so the last answer is still the best.
    Deferred(String),
}

#[derive(Default)]
pub struct Answer {
    items: Vec<Box<RawValue>>,
    bytes: usize,
    notes: Notes,
}

#[derive(Deserialize)]
struct Page {
    items: Vec<Box<RawValue>>,
    #[serde(default)]
    unknown: Vec<String>,
    #[serde(default)]
    totals: Vec<Totals>,
    r#continue: Option<String>,
}

#[derive(Deserialize)]
struct Problem {
    code: Code,
    detail: String,
}

impl Answer {
    pub fn refused(cause: String) -> Self {
        Self { notes: Notes { error: Some(cause), ..Notes::default() }, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    /// Its items and its notes.
    pub fn into_json(self) -> serde_json::Result<(String, String)> {
        Ok((serde_json::to_string(&self.items)?, serde_json::to_string(&self.notes)?))
    }

    /// Returns whether all of them fit.
    fn add(&mut self, items: impl IntoIterator<Item = Box<RawValue>>) -> bool {
        for item in items {
            self.bytes += item.get().len();
            if self.bytes > MAX_ANSWER_BYTES {
                return false;
            }
            self.items.push(item);
        }
        true
    }
}

fn is_in_no_namespace(item: &RawValue) -> bool {
    serde_json::from_str(item.get()).is_ok_and(|finding: Finding| finding.object.namespace.is_empty())
}

pub async fn ask(router: &Router, route: Route, namespace: &str) -> anyhow::Result<Reply> {
    let (is_whole, mut token, mut answer) = (namespace == WHOLE_CLUSTER, String::new(), Answer::default());
    // Only findings can be in no namespace, or learn on a later page what they could not see.
    let is_first_enough = is_whole && route != Route::Findings;
    let (limit, only) = (if is_first_enough { 1 } else { MAX_PAGE }, if is_whole { "" } else { namespace });
    let subject = if is_whole { format!("its {route}") } else { format!("the {route} of namespace {namespace}") };
    loop {
        let query =
            serde_urlencoded::to_string([("namespace", only), ("limit", &limit.to_string()), ("continue", &token)])?;
        let request = http::Request::get(format!("/v1/{route}?{query}")).body(Body::empty())?;
        let response = router.clone().oneshot(request).await?;
        let (status, body) = (response.status(), response.collect().await?.to_bytes());
        if !status.is_success() {
            let Problem { code, detail } = serde_json::from_slice(&body)?;
            return Ok(match code {
                Code::KindForbidden | Code::KindUnseen => Reply::Refused(detail),
                Code::OverBudget => Reply::Refused(format!("{subject}: {detail}")),
                _ => Reply::Deferred(detail),
            });
        }
        let page: Page = serde_json::from_slice(&body)?;
        answer.notes.unknown = answer.notes.unknown.into_iter().chain(page.unknown).unique().collect();
        answer.notes.totals = if is_whole { Vec::new() } else { page.totals };
        if !answer.add(page.items.into_iter().filter(|item| !is_whole || is_in_no_namespace(item))) {
            let (count, limit) = (answer.count(), MAX_ANSWER_BYTES >> 20);
            answer.notes.error = Some(format!(
                "{subject} beyond the first {count}, since a fleet holds only {limit} MiB of them; ask its service"
            ));
            return Ok(Reply::Answered(answer));
        }
        match page.r#continue.filter(|_| !is_first_enough) {
            Some(next) => token = next,
            None => return Ok(Reply::Answered(answer)),
        }
    }
}
