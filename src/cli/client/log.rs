//! Questions about the log, which end at `--at`.

use std::time::Duration;

use http::StatusCode;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::asking::{Client, Fetched};
use super::backend::Refusal;
use super::request::{self, Request};
use crate::api::Page;
use crate::api::parameters::{EventQuery, Paging, Period, VpaQuery, WithRecommendations, Within};
use crate::model::{Moment, Seq, Time};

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
        let mut fetched = self.all(request).await?;
        if let Some(Value::Array(as_json)) = fetched.json.get_mut("items") {
            as_json.retain(|item| item.get("seq").and_then(Value::as_u64).is_none_or(|seq| self.has_reached(seq)));
            fetched.answer.body.items.truncate(as_json.len());
        }
        Ok(fetched)
    }
}
