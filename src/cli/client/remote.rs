//! A running service, as `--server` or `--in-cluster` names it.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use http::{HeaderValue, Request, Response, header};

use super::in_cluster;
use crate::api::access::first_token;
use crate::cli::flags::ServerFlags;
use crate::source::cluster::{Client, Kubeconfig};
use crate::transport::{Peer, Transport, parse_url};

/// For an answer to begin, and for each further part of it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
pub(super) const SERVER: Peer = Peer { program: "`vpa-index serve`", ca_flag: "--ca-file" };

pub struct Remote {
    transport: Transport,
    credentials: Credentials,
}

pub(super) enum Credentials {
    None,
    Fixed(HeaderValue),
    /// With the path of the service's account.
    Cluster(Client, String),
}

/// With the first token of a file.
pub(super) fn bearer(file: &[u8]) -> anyhow::Result<HeaderValue> {
    let header = first_token(file).and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = header.context("it holds no usable token")?;
    header.set_sensitive(true);
    Ok(header)
}

impl Credentials {
    pub fn of(file: &[u8]) -> anyhow::Result<Self> {
        bearer(file).map(Self::Fixed)
    }

    pub fn of_file(path: &Path) -> anyhow::Result<Self> {
        let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::of(&file).with_context(|| path.display().to_string())
    }
}

impl Remote {
    /// `None` if the flags name no service.
    pub async fn named_by(flags: &ServerFlags, kubeconfig: &Kubeconfig) -> anyhow::Result<Option<Self>> {
        if let Some(place) = &flags.in_cluster {
            return in_cluster::connect(kubeconfig, place, flags).await.map(Some);
        }
        let Some(url) = &flags.server else { return Ok(None) };
        let uri = parse_url(url)
            .filter(|uri| uri.query().is_none())
            .with_context(|| format!("--server {url:?} is not a URL such as http://127.0.0.1:8080"))?;
        let base = uri.to_string().trim_end_matches('/').to_owned();
        let transport = Transport::new(base, flags.ca_file.as_deref(), SERVER)?;
        Ok(Some(Self::over(
            transport,
            flags.token_file.as_deref().map_or(Ok(Credentials::None), Credentials::of_file)?,
        )))
    }

    pub(super) fn over(transport: Transport, credentials: Credentials) -> Self {
        Self { transport, credentials }
    }

    pub async fn send(&self, mut request: Request<Body>) -> anyhow::Result<Response<Body>> {
        let authorization = match &self.credentials {
            Credentials::None => None,
            Credentials::Fixed(header) => Some(header.clone()),
            Credentials::Cluster(client, account) => Some(in_cluster::authorization(client, account).await?),
        };
        request.headers_mut().extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        self.transport.send(request, ANSWER_TIMEOUT).await
    }
}
