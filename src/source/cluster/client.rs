//! Requests to an API server, each with a deadline, and their failures by what is to be done.

use std::time::Duration;

use bytes::{Bytes, BytesMut};
use http::{Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use crate::source::Stopped;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("the resourceVersion has expired")]
    Expired,
    #[error("{0}")]
    Forbidden(String),
    #[error("the API server does not serve it")]
    NotFound,
    #[error("the API server asks us to wait")]
    Throttled(Duration),
    /// The server answered, with an error that may pass.
    #[error("the API server answered {0}: {1}")]
    Refused(u16, String),
    #[error("{0}")]
    Unreachable(String),
    /// Nothing came in time, so the connection may have been dead all along.
    #[error("{0}")]
    Silent(String),
    #[error("{0}")]
    OtherCluster(String),
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Status {
    code: u16,
    message: String,
}

impl From<Status> for Fault {
    fn from(Status { code, message }: Status) -> Self {
        match code {
            403 => Self::Forbidden(message),
            404 => Self::NotFound,
            410 => Self::Expired,
            429 => Self::Throttled(Duration::from_secs(1)),
            _ => Self::Refused(code, message),
        }
    }
}

#[derive(Clone)]
pub struct Client {
    kube: kube::Client,
    pub server: String,
    /// For one request, or for a watch to say anything.
    pub timeout: Duration,
}

/// An error with its causes, which is where a transport error says anything useful.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let text = causes.map(ToString::to_string).fold(String::new(), |text, cause| match text.contains(&cause) {
        true => text,
        false if text.is_empty() => cause,
        false => format!("{text}: {cause}"),
    });
    // These two name only the libraries that passed the error on.
    text.trim_start_matches("ServiceError: ").trim_start_matches("client error (Connect): ").to_owned()
}

impl Client {
    pub(super) fn new(mut config: kube::Config, timeout: Duration) -> anyhow::Result<Self> {
        config.default_retry = false;
        let agent = concat!("vpa-index/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, http::HeaderValue::from_static(agent)));
        let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
        let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());
        let kube = kube::Client::try_from(config).map_err(|error| match (&error, plugin) {
            (kube::Error::Auth(cause), Some(plugin)) => {
                anyhow::anyhow!("cannot get credentials for {server} from {plugin}: {}", explain(cause))
            }
            _ => anyhow::anyhow!("cannot connect to {server}: {}", explain(&error)),
        })?;
        Ok(Self { kube, server, timeout })
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::Unreachable(format!("cannot reach {}: {cause}", self.server))
    }

    async fn in_time<T>(&self, limit: Duration, work: impl Future<Output = kube::Result<T>>) -> Result<T, Fault> {
        match tokio::time::timeout(limit, work).await {
            Ok(result) => result.map_err(|error| self.unreachable(explain(&error))),
            Err(_) => {
                Err(Fault::Silent(self.unreachable(format_args!("no answer in {} s", limit.as_secs())).to_string()))
            }
        }
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Response<Body>, Fault> {
        let request = request.body(Body::from(body)).map_err(|error| self.unreachable(error))?;
        let response = self.in_time(self.timeout, self.kube.send(request)).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let retry_after =
            response.headers().get(header::RETRY_AFTER).and_then(|it| it.to_str().ok()?.parse::<u64>().ok());
        if let (StatusCode::TOO_MANY_REQUESTS, Some(seconds)) = (status, retry_after) {
            return Err(Fault::Throttled(Duration::from_secs(seconds.clamp(1, 60))));
        }
        let body = self.whole(response).await?;
        let plain = || String::from_utf8_lossy(&body).trim().chars().take(200).collect();
        let message = serde_json::from_slice(&body).map_or_else(|_| plain(), |status: Status| status.message);
        Err(Status { code: status.as_u16(), message }.into())
    }

    async fn whole(&self, response: Response<Body>) -> Result<Bytes, Fault> {
        self.in_time(self.timeout, response.into_body().collect_bytes()).await
    }

    pub async fn get_bytes(&self, path: &str) -> Result<Bytes, Fault> {
        self.whole(self.send(Request::get(path), Vec::new()).await?).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        decode(&self.get_bytes(path).await?)
    }

    /// Only for the two reviews, which store nothing.
    pub async fn review<T: DeserializeOwned>(&self, path: &str, review: &serde_json::Value) -> Result<T, Fault> {
        let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
        decode(&self.whole(self.send(request, review.to_string().into_bytes()).await?).await?)
    }

    pub async fn stream(&self, path: &str) -> Result<Lines, Fault> {
        // A compressor would hold events back until it had a block's worth.
        let request = Request::get(path).header(header::ACCEPT_ENCODING, "identity");
        let body = self.send(request, Vec::new()).await?.into_body();
        Ok(Lines { client: self.clone(), body, buffer: BytesMut::new(), searched: 0 })
    }
}

pub fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(|error| Fault::Refused(200, format!("its answer makes no sense: {error}")))
}

/// The lines of a watch.
pub struct Lines {
    client: Client,
    body: Body,
    buffer: BytesMut,
    searched: usize,
}

impl Lines {
    /// `None` at a clean end. Nothing is lost if the call is cancelled.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        // The server ends a watch in time. If it has not, the connection is dead.
        let limit = self.client.timeout + self.client.timeout.min(Duration::from_secs(5));
        loop {
            let unsearched = self.buffer.get(self.searched..).unwrap_or_default();
            if let Some(end) = memchr::memchr(b'\n', unsearched) {
                return Ok(Some(self.buffer.split_to(std::mem::take(&mut self.searched) + end + 1).freeze()));
            }
            self.searched = self.buffer.len();
            match self.client.in_time(limit, async { self.body.frame().await.transpose() }).await? {
                Some(frame) => self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default()),
                None => return Ok(None),
            }
        }
    }
}
