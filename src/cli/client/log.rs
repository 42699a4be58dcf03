//! Questions about the log, which end at `--at`.

use std::time::Duration;

use http::StatusCode;
use itertools::Itertools;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::asking::{Client, Fetched};
use super::backend::Refusal;
use super::pages;
use super::request::{self, Request};
use crate::api::Page;
use crate::api::parameters::{EventQuery, Paging, Period, VpaQuery, WithRecommendations, Within};
use crate::cli::render::terminal;
use crate::model::{Moment, Seq, Time, count, show_duration};
use crate::rules::coverage::LogCoverage;

impl Client {
    /// A state query dates `--at` even after its event is pruned, but is refused while VPAs were unknown.
    async fn time_of(&self, seq: Seq) -> anyhow::Result<Time> {
        let only_one = Paging { limit: Some(1), token: None };
        let state =
            request::vpas(self.within(), &VpaQuery::default(), WithRecommendations { recommendations: Some(false) });
        match self.get(&state.with(&only_one)).await {
            Err(error) if Refusal::is(&error, StatusCode::SERVICE_UNAVAILABLE) => {
                let query = EventQuery { after: Some(seq.saturating_sub(1)), ..EventQuery::default() };
                let event = request::events(Within { namespace: None }, query, Period { since: None, until: None });
                self.get(&event.with(only_one)).await?.answer.body.items.first().map(|event| event.time).ok_or(error)
            }
            fetched => Ok(fetched?.answer.as_of.time),
        }
    }

    /// From `since` to `--at`, or else the `usual` span.
    pub async fn period(&self, since: Option<Time>, usual: Option<Duration>) -> anyhow::Result<Period> {
        let until = match self.flags.at {
            None => None,
            Some(Moment::Time(time)) => Some(time),
            Some(Moment::Seq(_)) if self.is_several() => {
                anyhow::bail!("each cluster numbers its events for itself, so --at takes a time here")
            }
            Some(Moment::Seq(seq)) => Some(self.time_of(seq).await?),
        };
        let since = since.or(usual.map(|span| until.unwrap_or_else(Time::now).minus(span).max(Time(0))));
        anyhow::ensure!(
            since.zip(until).is_none_or(|(since, until)| since <= until),
            "--since must be earlier than --at"
        );
        Ok(Period { since, until })
    }

    /// The routes end at a time, which all events of a commit share. `--at` may end between them.
    pub fn has_reached(&self, seq: Seq) -> bool {
        !matches!(self.flags.at, Some(Moment::Seq(last)) if last < seq)
    }

    /// A list of items that each have a `seq`, up to `--at`.
    pub async fn logged<T: DeserializeOwned>(&self, request: &Request<Page<T>>) -> anyhow::Result<Fetched<Page<T>>> {
        self.logged_with(request, Vec::new(), |_| true).await
    }

    /// The same with further items among them, and only those that are wanted.
    pub async fn logged_with<T: DeserializeOwned>(
        &self,
        request: &Request<Page<T>>,
        further: Vec<Value>,
        is_wanted: impl Fn(&Value) -> bool,
    ) -> anyhow::Result<Fetched<Page<T>>> {
        let pages = self.json_pages(request).await?;
        let as_of = pages.last().and_then(|page| page.get("asOf")).cloned().unwrap_or_default();
        let mut list = pages::joined(pages, as_of);
        if let Some(Value::Array(items)) = list.get_mut("items") {
            let seq = |item: &Value| item.get("seq").and_then(Value::as_u64).unwrap_or_default();
            let merged = std::mem::take(items).into_iter().merge_by(further, |a, b| seq(a) <= seq(b));
            items.extend(merged.filter(|item| self.has_reached(seq(item)) && is_wanted(item)));
        }
        Fetched::of(list)
    }

    /// The items of a list as they came.
    pub async fn items<T>(&self, request: &Request<Page<T>>) -> anyhow::Result<Vec<Value>> {
        let mut list = pages::joined(self.json_pages(request).await?, Value::Null);
        Ok(list.get_mut("items").and_then(Value::as_array_mut).map(std::mem::take).unwrap_or_default())
    }
}

/// Says on standard error what part of a period the history cannot speak for.
pub fn note_coverage(client: &Client, coverage: Option<LogCoverage>, period: Period) {
    let Some(LogCoverage { since, gaps }) = coverage else { return };
    if period.since.is_none_or(|asked| asked < since) {
        let (time, age) = (since.in_seconds(), show_duration(Time::now().since(since)));
        let whose = if client.is_several() { "The youngest cluster's" } else { "The" };
        terminal::note(&format!("{whose} history covers only the time since {time}, {age} ago."));
    }
    if gaps > 0 {
        terminal::warning(&format!("changes may have been missed in {} of that period", count(gaps, "gap")));
    }
}
