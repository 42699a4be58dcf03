//! Requests to an API server, each with a deadline, and their failures by what is to be done.

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytes::{Bytes, BytesMut};
use http::{Request, Response, StatusCode, header};
use http_body_util::BodyExt;
use jiff::fmt::rfc2822::DateTimeParser;
use k8s_openapi::api::core::v1::Pod;
use kube::Api;
use kube::client::Body;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::io::DuplexStream;
use tokio_util::sync::CancellationToken;

use super::kubeconfig::Kubeconfig;
use super::session::Session;
use crate::model::decode::ObjectIdentity;
use crate::model::decode::protobuf::{self, Malformed};
use crate::model::{Clock, Time};
use crate::source::Stopped;
use crate::transport::{explain, tls_error};

const PROBE_EVERY: Duration = Duration::from_secs(2);
const PROBE_TIMEOUT: Duration = Duration::from_secs(10);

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

impl From<Malformed> for Fault {
    fn from(error: Malformed) -> Self {
        senseless(error)
    }
}

#[derive(Clone)]
pub struct Client {
    session: Arc<Session>,
    frozen: CancellationToken,
    pub server: String,
    /// How long to wait for one request, or for a watch to say anything.
    pub timeout: Duration,
    /// Whether this server's clock is one of those that the [`Clock`] goes by.
    pub tells_time: bool,
}

impl Client {
    pub async fn new(kubeconfig: &Kubeconfig, timeout: Duration) -> anyhow::Result<Self> {
        let login = kubeconfig.login()?;
        let session = Arc::new(Session::open(login).await?);
        Ok(Self {
            server: session.server.clone(),
            session,
            timeout,
            tells_time: false,
            frozen: CancellationToken::new(),
        })
    }

    /// A fingerprint of the server's URL and CA, which stands in for the cluster's UID where that may not be read.
    pub fn address(&self) -> u64 {
        self.session.address
    }

    /// The UID of the `kube-system` namespace, where it may be read.
    pub async fn uid(&self) -> Result<Option<String>, Fault> {
        match self.get_bytes("/api/v1/namespaces/kube-system").await {
            Ok(json) => {
                Ok(ObjectIdentity::of(&String::from_utf8_lossy(&json)).ok().map(|identity| identity.uid.into()))
            }
            Err(Fault::Forbidden(_)) => Ok(None),
            Err(Fault::NotFound) => Err(Fault::Refused(404, "it has no kube-system namespace yet".into())),
            Err(fault) => Err(fault),
        }
    }

    /// The kubeconfig's own token, as a header.
    pub async fn bearer(&self) -> anyhow::Result<Option<http::HeaderValue>> {
        self.session.client().await.bearer().await
    }

    /// Returns once the server has left a trivial request unanswered, and from then on every request fails
    /// at once. That tells a frozen server from a slow list much sooner than the list's own deadline.
    pub async fn give_up_when_frozen(self) {
        let prober = Self { timeout: PROBE_TIMEOUT, ..self };
        while !matches!(prober.get_bytes("/livez").await, Err(Fault::Silent(_))) {
            tokio::time::sleep(PROBE_EVERY).await;
        }
        prober.frozen.cancel();
    }

    fn unreachable(&self, cause: impl std::fmt::Display) -> Fault {
        Fault::Unreachable(format!("cannot reach {}: {cause}", self.server))
    }

    async fn in_time<T>(&self, limit: Duration, work: impl Future<Output = T>) -> Result<T, Fault> {
        let waited = match tokio::time::timeout(limit, self.frozen.run_until_cancelled(work)).await {
            Ok(Some(done)) => return Ok(done),
            Ok(None) => PROBE_TIMEOUT,
            Err(_) => limit,
        };
        let whose = if self.session.is_renewing() { " from the credential plugin" } else { "" };
        Err(Fault::Silent(self.unreachable(format_args!("no answer{whose} in {} s", waited.as_secs())).to_string()))
    }

    fn broken(&self, error: kube::Error) -> Fault {
        match error {
            kube::Error::Api(status) => Status { code: status.code, message: status.message }.into(),
            error => self.unreachable(explain(&error)),
        }
    }

    /// Tries once more with fresh credentials, if either side has refused the other's.
    async fn exchange(&self, request: Request<Vec<u8>>) -> Result<Response<Body>, Fault> {
        let client = self.session.client().await;
        let answer = client.kube.send(request.clone().map(Body::from)).await;
        if answer.as_ref().map_or_else(|error| tls_error(error).is_some(), |it| it.status() == StatusCode::UNAUTHORIZED)
        {
            let renewed = self.session.renewed(&client).await;
            let failed =
                |cause| Fault::Unreachable(format!("the credentials for {} no longer work: {cause}", self.server));
            if let Some(client) = renewed.map_err(failed)? {
                return client.kube.send(request.map(Body::from)).await.map_err(|error| self.broken(error));
            }
        }
        answer.map_err(|error| self.broken(error))
    }

    async fn send(&self, request: http::request::Builder, body: Vec<u8>) -> Result<Response<Body>, Fault> {
        let request = request.body(body).map_err(|error| self.unreachable(error))?;
        let asked = Instant::now();
        let response = self.in_time(self.timeout, self.exchange(request)).await??;
        if let Some(date) = response.headers().get(header::DATE).filter(|_| self.tells_time)
            && let Ok(date) = DateTimeParser::new().parse_timestamp(date)
        {
            Clock::note_date(Time(date.as_millisecond()), asked);
        }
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
        let message = match protobuf::content(&body) {
            Some(status) => protobuf::decode::<Status>(status?, protobuf::STATUS)?.message,
            None => serde_json::from_slice(&body).map_or_else(|_| plain(), |status: Status| status.message),
        };
        Err(Status { code: status.as_u16(), message }.into())
    }

    async fn whole(&self, response: Response<Body>) -> Result<Bytes, Fault> {
        self.in_time(self.timeout, response.into_body().collect_bytes()).await?.map_err(|error| self.broken(error))
    }

    pub async fn get_bytes(&self, path: &str) -> Result<Bytes, Fault> {
        self.whole(self.send(Request::get(path), Vec::new()).await?).await
    }

    pub async fn get_as(&self, path: &str, media_types: &str) -> Result<Incoming, Fault> {
        self.incoming(Request::get(path).header(header::ACCEPT, media_types), self.timeout).await
    }

    async fn incoming(&self, request: http::request::Builder, patience: Duration) -> Result<Incoming, Fault> {
        let body = self.send(request, Vec::new()).await?.into_body();
        Ok(Incoming { client: self.clone(), body, patience, buffer: BytesMut::new(), is_at_end: false })
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Fault> {
        decode(&self.get_bytes(path).await?)
    }

    /// Only for reviews and token requests, which store nothing.
    pub async fn review<T: DeserializeOwned>(&self, path: &str, review: &serde_json::Value) -> Result<T, Fault> {
        let request = Request::post(path).header(header::CONTENT_TYPE, "application/json");
        decode(&self.whole(self.send(request, review.to_string().into_bytes()).await?).await?)
    }

    /// A connection to a pod's port.
    pub async fn forward(&self, namespace: &str, pod: &str, port: u16) -> Result<DuplexStream, Fault> {
        let pods: Api<Pod> = Api::namespaced(self.session.client().await.kube.clone(), namespace);
        let forwarder = self.in_time(self.timeout, pods.portforward(pod, &[port])).await?;
        forwarder.map_err(|error| self.broken(error))?.take_stream(port).ok_or(Fault::NotFound)
    }

    pub async fn stream(&self, path: &str) -> Result<Lines, Fault> {
        // A compressor would hold events back until it had a block's worth.
        let request = Request::get(path).header(header::ACCEPT_ENCODING, "identity");
        // The server ends a watch in time. If it has not, the connection is dead.
        let patience = self.timeout + self.timeout.min(Duration::from_secs(5));
        Ok(Lines { incoming: self.incoming(request, patience).await?, searched: 0 })
    }
}

pub fn decode<'a, T: Deserialize<'a>>(json: &'a [u8]) -> Result<T, Fault> {
    serde_json::from_slice(json).map_err(senseless)
}

pub fn senseless(cause: impl std::fmt::Display) -> Fault {
    Fault::Refused(200, format!("its answer makes no sense: {cause}"))
}

/// An answer that is read as it arrives.
pub struct Incoming {
    client: Client,
    body: Body,
    /// For how long the answer may be silent.
    patience: Duration,
    /// What has arrived, and has not been taken.
    pub buffer: BytesMut,
    pub is_at_end: bool,
}

impl Incoming {
    /// Nothing is lost if the call is cancelled.
    pub async fn read_more(&mut self) -> Result<(), Fault> {
        match self.client.in_time(self.patience, self.body.frame()).await? {
            Some(Ok(frame)) => self.buffer.extend_from_slice(&frame.into_data().unwrap_or_default()),
            Some(Err(error)) => return Err(self.client.broken(error)),
            None => self.is_at_end = true,
        }
        Ok(())
    }
}

/// The lines of a watch.
pub struct Lines {
    incoming: Incoming,
    searched: usize,
}

impl Lines {
    /// `None` at a clean end. Nothing is lost if the call is cancelled.
    pub async fn next(&mut self) -> Result<Option<Bytes>, Fault> {
        while !self.incoming.is_at_end {
            let buffer = &mut self.incoming.buffer;
            if let Some(end) = memchr::memchr(b'\n', buffer.get(self.searched..).unwrap_or_default()) {
                return Ok(Some(buffer.split_to(std::mem::take(&mut self.searched) + end + 1).freeze()));
            }
            self.searched = buffer.len();
            self.incoming.read_more().await?;
        }
        Ok(None)
    }
}
