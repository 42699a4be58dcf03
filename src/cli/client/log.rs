//! Questions about the log, which end at `--at`.

use std::time::Duration;

use http::StatusCode;

use super::asking::{Client, Fetched};
use super::backend::is_refusal;
use super::request::Request;
use crate::cli::render::terminal;
use crate::model::{Moment, Seq, Time, count, show_duration};
use crate::query::Page;
use crate::query::events::ListEvents;
use crate::query::parameters::{EventQuery, Period, WithRecommendations};
use crate::query::vpas::ListVpas;
use crate::rules::history::coverage::LogCoverage;

impl Client {
    /// A state query dates `--at` even after its event is pruned, but is refused while VPAs were unknown.
    async fn time_of(&self, seq: Seq) -> anyhow::Result<Time> {
        let wanted = WithRecommendations { recommendations: Some(false) };
        match self.first(&ListVpas { namespace: self.within(), wanted, ..ListVpas::default() }).await {
            Err(error) if is_refusal(&error, StatusCode::SERVICE_UNAVAILABLE) => {
                let query = EventQuery { after: Some(seq.saturating_sub(1)), ..EventQuery::default() };
                let events = self.first(&ListEvents { query, ..ListEvents::default() }).await?.answer.body.items;
                events.first().map(|event| event.time).ok_or(error)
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

    /// A list from the log, up to `--at`.
    pub async fn logged<T>(
        &self,
        question: &impl Request<Answer = Page<T>>,
        seq: impl Fn(&T) -> Seq,
    ) -> anyhow::Result<Fetched<Page<T>>> {
        let mut list = self.all(question).await?;
        list.answer.body.items.retain(|item| self.has_reached(seq(item)));
        Ok(list)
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
