//! The service's answer to one question about one namespace, in bounded memory.

use itertools::Itertools;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use crate::budget::{self, Budget};
use crate::export::records::{Notes, Route, WHOLE_CLUSTER};
use crate::query::findings::ListFindings;
use crate::query::parameters::Paging;
use crate::query::vpas::ListVpas;
use crate::query::workloads::{ListWorkloads, Sizing};
use crate::query::{self, Code, Frame, MAX_PAGE, Page, Problem, Question};
use crate::rules::findings::{Finding, Reason};
use crate::service::State;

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

impl Answer {
    pub fn refused(cause: String) -> Self {
        Self { notes: Notes { error: Some(cause), ..Notes::default() }, ..Self::default() }
    }

    pub fn count(&self) -> usize {
        self.items.len()
    }

    /// The answer's items and its notes.
    pub fn into_json(self) -> serde_json::Result<(String, String)> {
        Ok((serde_json::to_string(&self.items)?, serde_json::to_string(&self.notes)?))
    }

    /// Returns whether all of the items fit.
    fn add(&mut self, items: &[impl Serialize]) -> serde_json::Result<bool> {
        for item in items {
            let item = to_raw_value(item)?;
            self.bytes += item.get().len();
            if self.bytes > MAX_ANSWER_BYTES {
                return Ok(false);
            }
            self.items.push(item);
        }
        Ok(true)
    }
}

/// The answer about the whole cluster has only what is in no namespace: the notes, and some findings.
pub fn ask(state: &State, route: Route, name: &str) -> anyhow::Result<Reply> {
    let namespace = (name != WHOLE_CLUSTER).then(|| name.to_owned());
    let is_whole = namespace.is_none();
    let subject = if is_whole { format!("its {route}") } else { format!("the {route} of namespace {name}") };
    // Only findings can be in no namespace, or learn on a later page what they could not see.
    let asking = Asking { state, subject, takes_items: !is_whole || route == Route::Findings };
    match route {
        Route::Findings => {
            asking.pages(&ListFindings { namespace, ..Default::default() }, |mut page: Page<Finding>, notes| {
                let is_outage = |finding: &Finding| finding.reason == Reason::ComponentDown;
                if let Some(outage) = page.items.iter().find(|finding| !is_whole && is_outage(finding)) {
                    notes.outage = Some(Box::new(outage.clone()));
                }
                page.items.retain(|finding| is_whole == (finding.object.namespace.is_empty() || is_outage(finding)));
                page
            })
        }
        Route::Vpas => asking.pages(&ListVpas { namespace, ..Default::default() }, |page, _| page),
        Route::Workloads => {
            asking.pages(&ListWorkloads { namespace, ..Default::default() }, |Sizing { page, totals, .. }, notes| {
                notes.totals = if is_whole { Vec::new() } else { totals };
                page
            })
        }
    }
}

struct Asking<'a> {
    state: &'a State,
    subject: String,
    takes_items: bool,
}

impl Asking<'_> {
    /// `split` moves into the notes what an answer has beside its page.
    fn pages<Q: Question, T: Serialize>(
        &self,
        question: &Q,
        split: impl Fn(Q::Answer, &mut Notes) -> Page<T>,
    ) -> anyhow::Result<Reply> {
        let (Self { state, subject, takes_items }, mut token, mut answer) = (self, None, Answer::default());
        loop {
            let paging = Paging { limit: Some(if *takes_items { MAX_PAGE } else { 1 }), token };
            let budget = Budget { cancelled: Some(state.stopping.clone()), ..Budget::USUAL };
            let asked = budget::within(budget, || {
                query::ask(state, question, Frame { paging: Some(paging), ..Frame::default() })
            });
            let page = match asked.unwrap_or_else(|exhausted| Err(exhausted.into())) {
                Ok(answered) => split(answered.body, &mut answer.notes),
                Err(Problem { code: Code::KindForbidden | Code::KindUnseen, detail, .. }) => {
                    return Ok(Reply::Refused(detail));
                }
                Err(Problem { code: Code::OverBudget, detail, .. }) if !state.stopping.is_cancelled() => {
                    return Ok(Reply::Refused(format!("{subject}: {detail}")));
                }
                Err(Problem { detail, .. }) => return Ok(Reply::Deferred(detail)),
            };
            answer.notes.unknown = answer.notes.unknown.into_iter().chain(page.unknown).unique().collect();
            if !takes_items {
                return Ok(Reply::Answered(answer));
            }
            if !answer.add(&page.items)? {
                let (count, limit) = (answer.count(), MAX_ANSWER_BYTES >> 20);
                answer.notes.error = Some(format!(
                    "{subject} beyond the first {count}, since a fleet holds only {limit} MiB of them; ask its service"
                ));
                return Ok(Reply::Answered(answer));
            }
            token = page.r#continue;
            if token.is_none() {
                return Ok(Reply::Answered(answer));
            }
        }
    }
}
