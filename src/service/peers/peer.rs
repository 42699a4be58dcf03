//! One peer: asking it, and whether to believe its answer.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use http::{HeaderValue, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use parking_lot::Mutex;
use serde::Deserialize;
use tokio::time::timeout;

use super::status::{PeerState, PeerStatus};
use crate::config::{PeerFlags, Reloading};
use crate::model::{ClusterMark, Greeting, PeerReply, PeerRequest, Time, clipped};
use crate::store::PEER_SKEW;
use crate::store::wire::{self, WireError};
use crate::transport::{Server, Transport, Untrusted};

/// A peer that takes longer to say who it is counts as absent.
pub const GREETING_TIMEOUT: Duration = Duration::from_secs(3);
const MAX_PROBLEM_BYTES: usize = 16 << 10;
const SERVER: Server = Server { program: "`vpa-index serve`", ca_flag: "--peer-ca-file" };

#[derive(Debug, thiserror::Error)]
pub enum PeerFault {
    #[error("{0}")]
    Unreachable(String),
    #[error("{0}")]
    Refused(String),
    #[error("it is this replica")]
    Itself,
}

pub struct Peer {
    pub url: String,
    flags: PeerFlags,
    transport: Mutex<Arc<Transport>>,
    token: Option<Arc<Reloading<HeaderValue>>>,
    /// `None` once the address has turned out to be this replica's own, so that all replicas can have the same flags.
    status: Mutex<Option<PeerStatus>>,
}

fn transport_to(url: &str, flags: &PeerFlags) -> anyhow::Result<Transport> {
    Transport::named(url.to_owned(), flags.peer_ca_file.as_deref(), flags.peer_tls_name.as_deref(), SERVER)
}

impl Peer {
    pub fn new(url: String, flags: &PeerFlags, token: Option<Arc<Reloading<HeaderValue>>>) -> anyhow::Result<Self> {
        let status = PeerStatus::of(url.clone());
        let transport = Mutex::new(Arc::new(transport_to(&url, flags)?));
        Ok(Self { url, flags: flags.clone(), transport, token, status: Mutex::new(Some(status)) })
    }

    /// `None` if the address is this replica's own.
    pub fn status(&self) -> Option<PeerStatus> {
        self.status.lock().clone()
    }

    pub fn report(&self, edit: impl FnOnce(&mut PeerStatus)) {
        self.status.lock().as_mut().map(edit);
    }

    /// The reply of a replica that may be believed, given who asks. The outcome shows in the status.
    pub async fn ask(&self, own: &Greeting, request: &PeerRequest, patience: Duration) -> Result<PeerReply, PeerFault> {
        let asked = Time::now();
        let late =
            |_| PeerFault::Unreachable(format!("{} gave no answer in {:.0} s", self.url, patience.as_secs_f64()));
        let reply = timeout(patience, self.exchange(request, patience)).await.map_err(late).flatten();
        let reply = reply.and_then(|reply| believe(own, &reply.greeting, asked).map(|()| reply));
        self.note(reply.as_ref().map(|reply| &reply.greeting));
        reply
    }

    async fn exchange(&self, request: &PeerRequest, patience: Duration) -> Result<PeerReply, PeerFault> {
        let body = self.send(Method::POST, "/v1/peer", wire::encode_request(request)?.into(), patience).await?;
        let message = Limited::new(body, wire::MAX_MESSAGE_BYTES).collect().await;
        let message = message.map_err(|error| PeerFault::Unreachable(format!("its answer broke off: {error}")))?;
        Ok(tokio::task::block_in_place(|| wire::decode_reply(&message.to_bytes()))?)
    }

    /// `patience` is for the answer to begin.
    pub async fn send(&self, method: Method, path: &str, body: Body, patience: Duration) -> Result<Body, PeerFault> {
        let request = Request::builder().method(method).uri(path).body(body);
        let mut request = request.map_err(|error| PeerFault::Unreachable(error.to_string()))?;
        let token = self.token.as_ref().map(|token| HeaderValue::clone(&token.get()));
        request.headers_mut().extend(token.clone().map(|token| (header::AUTHORIZATION, token)));
        let transport = Arc::clone(&self.transport.lock());
        let response = transport.send(request, patience).await.map_err(|error| self.fault_of(&error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        let problem = timeout(patience, Limited::new(response.into_body(), MAX_PROBLEM_BYTES).collect()).await;
        let problem = problem.ok().and_then(Result::ok).map(|body| body.to_bytes()).unwrap_or_default();
        Err(refusal(status, &problem, token.as_ref()))
    }

    fn fault_of(&self, error: &anyhow::Error) -> PeerFault {
        if !error.is::<Untrusted>() {
            return PeerFault::Unreachable(error.to_string());
        }
        // The CA's file may have been renewed together with the peer's certificate.
        if let Ok(renewed) = transport_to(&self.url, &self.flags) {
            *self.transport.lock() = Arc::new(renewed);
        }
        PeerFault::Refused(error.to_string())
    }

    fn note(&self, outcome: Result<&Greeting, &PeerFault>) {
        let mut known = self.status.lock();
        let Some(status) = known.as_mut() else { return };
        let state = match outcome {
            Ok(greeting) if greeting.is_synced => PeerState::Current,
            Ok(_) => PeerState::Behind,
            Err(PeerFault::Unreachable(_)) => PeerState::Unreachable,
            Err(PeerFault::Refused(_)) => PeerState::Refused,
            Err(PeerFault::Itself) => return *known = None,
        };
        match outcome {
            Ok(greeting) => {
                if status.error.take().is_some() {
                    tracing::info!(peer = self.url, "a peer answers again");
                }
                (status.store_id, status.last_contact) = (Some(clipped(&greeting.store_id).into()), Some(Time::now()));
            }
            Err(fault) => {
                if status.state != state {
                    tracing::warn!(peer = self.url, cause = %fault, "cannot use a peer");
                }
                status.error = Some(fault.to_string());
            }
        }
        status.state = state;
    }
}

impl From<WireError> for PeerFault {
    fn from(error: WireError) -> Self {
        match error {
            WireError::OtherDialect(_) => Self::Refused(error.to_string()),
            WireError::Damaged => Self::Unreachable(error.to_string()),
        }
    }
}

fn refusal(status: StatusCode, problem: &[u8], token: Option<&HeaderValue>) -> PeerFault {
    #[derive(Deserialize)]
    struct Problem {
        detail: String,
    }
    let detail = serde_json::from_slice(problem).map(|Problem { detail }| detail).unwrap_or_default();
    // Whatever answers at that address may quote the request.
    let token = token.and_then(|header| header.to_str().ok()?.strip_prefix("Bearer "));
    let detail = token.into_iter().fold(detail, |detail, token| detail.replace(token, "[token]"));
    let advice = match status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => "; --peer-token-file needs the rights of a backup",
        StatusCode::NOT_FOUND => "; is it an older version of vpa-index?",
        _ => "",
    };
    let cause = format!("it answered {status}: {}{advice}", clipped(&detail));
    match status.is_client_error() && status != StatusCode::TOO_MANY_REQUESTS {
        true => PeerFault::Refused(cause),
        false => PeerFault::Unreachable(cause),
    }
}

fn believe(own: &Greeting, peer: &Greeting, asked: Time) -> Result<(), PeerFault> {
    if own.run == peer.run {
        return Err(PeerFault::Itself);
    }
    let is_same = |own: &Option<ClusterMark>, peers: &Option<ClusterMark>| Some(own.as_ref()?.is_same(peers.as_ref()?));
    let has_cluster = is_same(&own.workload, &peer.workload) == Some(true);
    let cause = if !has_cluster || is_same(&own.management, &peer.management) == Some(false) {
        // A replica learns its cluster's UID in its first sync.
        if !own.is_ready || !peer.is_ready {
            return Err(PeerFault::Unreachable("it is not known to watch the same cluster".into()));
        }
        "it watches another cluster"
    } else if own.capi_group != peer.capi_group {
        "it has another --capi-group"
    } else if !(asked.minus(PEER_SKEW)..=Time::now().plus(PEER_SKEW)).contains(&peer.time) {
        "its clock differs from ours by over 5 s"
    } else {
        return Ok(());
    };
    Err(PeerFault::Refused(cause.into()))
}
