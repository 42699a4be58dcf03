//! A stream of events, taken up again where it broke off.

use std::time::Duration;

use anyhow::{Context, bail};
use axum::body::Body;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use serde::Deserialize;
use serde_json::Value;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::asking::Client;
use super::backend::Refusal;
use super::request::Request;
use crate::api::Page;
use crate::api::parameters::EventQuery;
use crate::cli::render::terminal;
use crate::model::{Seq, Time};
use crate::rules::event::Event;

/// The server sends a comment every 15 s.
const SILENCE: Duration = Duration::from_secs(45);
const RETRY_EVERY: Duration = Duration::from_secs(1);

type Lines =
    FramedRead<StreamReader<stream::BoxStream<'static, std::io::Result<bytes::Bytes>>, bytes::Bytes>, LinesCodec>;

#[derive(Clone, Copy, Deserialize)]
struct Position {
    seq: Seq,
    time: Time,
}

struct Following<'a> {
    client: &'a Client,
    request: Request<Page<Event>>,
    last: Option<Position>,
}

impl Client {
    /// Each event as it came. It ends only with an error that trying again would not mend.
    pub async fn follow(
        &self,
        request: Request<Page<Event>>,
    ) -> anyhow::Result<impl Stream<Item = anyhow::Result<Value>>> {
        let following = Following { client: self, request, last: None };
        let lines = following.connect().await?;
        Ok(stream::try_unfold((following, lines), async |(mut following, mut lines)| {
            Ok(Some((following.next(&mut lines).await?, (following, lines))))
        }))
    }
}

impl Following<'_> {
    async fn connect(&self) -> anyhow::Result<Lines> {
        let (after, after_time) = self.last.map(|last| (last.seq, last.time)).unzip();
        let uri = self.request.with(EventQuery { after, after_time, follow: Some(true), ..EventQuery::default() }).uri;
        let body = self.client.backend.send(http::Request::get(uri).body(Body::empty())?).await?;
        let bytes = body.into_data_stream().map_err(std::io::Error::other).boxed();
        Ok(FramedRead::new(StreamReader::new(bytes), LinesCodec::new()))
    }

    async fn next(&mut self, lines: &mut Lines) -> anyhow::Result<Value> {
        loop {
            let Ok(Some(Ok(line))) = tokio::time::timeout(SILENCE, lines.next()).await else {
                terminal::warning("lost the server; trying again, and nothing will be missed");
                *lines = self.reconnect().await?;
                continue;
            };
            let Some(data) = line.strip_prefix("data:") else { continue };
            // The connection may have been cut inside the line.
            let Ok(event) = serde_json::from_str::<Value>(data) else { continue };
            if let Some(detail) = event.get("detail").and_then(Value::as_str) {
                bail!("{detail}");
            }
            self.last = Some(Position::deserialize(&event).context("the stream is not of a vpa-index")?);
            return Ok(event);
        }
    }

    async fn reconnect(&self) -> anyhow::Result<Lines> {
        loop {
            tokio::time::sleep(RETRY_EVERY).await;
            match self.connect().await {
                Err(error) if !error.is::<Refusal>() || Refusal::is(&error, StatusCode::SERVICE_UNAVAILABLE) => {}
                connected => return connected,
            }
        }
    }
}
