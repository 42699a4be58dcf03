//! A stream of events, taken up again where it broke off.

use std::time::Duration;

use anyhow::{Context, bail};
use futures::{Stream, StreamExt, TryStreamExt, stream};
use http::StatusCode;
use tokio_util::codec::{FramedRead, LinesCodec};
use tokio_util::io::StreamReader;

use super::asking::Client;
use super::backend::{Backend, is_refusal};
use super::request::Request;
use crate::cli::render::terminal;
use crate::model::{Seq, Time};
use crate::query::Problem;
use crate::query::events::ListEvents;
use crate::query::parameters::EventQuery;
use crate::rules::history::event::Event;

/// The server sends a comment every 15 s.
const SILENCE: Duration = Duration::from_secs(45);
const RETRY_EVERY: Duration = Duration::from_secs(1);

type Lines =
    FramedRead<StreamReader<stream::BoxStream<'static, std::io::Result<bytes::Bytes>>, bytes::Bytes>, LinesCodec>;

#[derive(Clone, Copy)]
struct LastEvent {
    seq: Seq,
    time: Time,
}

struct Following<'a> {
    client: &'a Client,
    question: ListEvents,
    last: Option<LastEvent>,
}

impl Client {
    /// The stream ends only with an error that trying again would not mend.
    pub async fn follow(&self, question: ListEvents) -> anyhow::Result<impl Stream<Item = anyhow::Result<Event>>> {
        let following = Following { client: self, question, last: None };
        let lines = following.connect().await?;
        Ok(stream::try_unfold((following, lines), async |(mut following, mut lines)| {
            Ok(Some((following.next(&mut lines).await?, (following, lines))))
        }))
    }
}

impl Following<'_> {
    async fn connect(&self) -> anyhow::Result<Lines> {
        let (after, after_time) = self.last.map(|last| (last.seq, last.time)).unzip();
        let uri =
            || self.question.uri().with(EventQuery { after, after_time, follow: Some(true), ..EventQuery::default() });
        let backend @ Backend::Remote(remote) = &self.client.backend else {
            bail!("only a running service can be followed")
        };
        let body = remote.send(uri(), None).await.map_err(|error| backend.advised(error, &uri()))?;
        let bytes = body.into_data_stream().map_err(std::io::Error::other).boxed();
        Ok(FramedRead::new(StreamReader::new(bytes), LinesCodec::new()))
    }

    async fn next(&mut self, lines: &mut Lines) -> anyhow::Result<Event> {
        loop {
            let Ok(Some(Ok(line))) = tokio::time::timeout(SILENCE, lines.next()).await else {
                terminal::warning("lost the server; trying again, and nothing will be missed");
                *lines = self.reconnect().await?;
                continue;
            };
            let Some(data) = line.strip_prefix("data:") else { continue };
            let event: Event = match serde_json::from_str(data) {
                Ok(event) => event,
                Err(_) if let Ok(Problem { detail, .. }) = serde_json::from_str(data) => bail!(detail),
                Err(error) if error.is_data() => return Err(error).context("the stream is not of a vpa-index"),
                // The connection may have been cut inside the line.
                Err(_) => continue,
            };
            self.last = Some(LastEvent { seq: event.seq, time: event.time });
            return Ok(event);
        }
    }

    async fn reconnect(&self) -> anyhow::Result<Lines> {
        loop {
            tokio::time::sleep(RETRY_EVERY).await;
            match self.connect().await {
                Err(error) if !error.is::<Problem>() || is_refusal(&error, StatusCode::SERVICE_UNAVAILABLE) => {}
                connected => return connected,
            }
        }
    }
}
