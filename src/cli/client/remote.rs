//! A running service, as `--server` or `--in-cluster` names it.

use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use http::{Request, Response, header};

use super::credentials::Credentials;
use super::in_cluster;
use crate::cli::flags::ServerFlags;
use crate::source::cluster::Kubeconfig;
use crate::transport::{Peer, Transport, parse_url};

/// For an answer to begin, and for each further part of it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const SERVER: Peer = Peer { program: "`vpa-index serve`", ca_flag: "--ca-file" };

pub struct Remote {
    transport: Transport,
    credentials: Credentials,
}

impl Remote {
    /// `None` if the flags name no service.
    pub async fn named_by(flags: &ServerFlags, kubeconfig: &Kubeconfig) -> anyhow::Result<Option<Self>> {
        if let Some(place) = &flags.in_cluster {
            let (transport, credentials) = in_cluster::connect(kubeconfig, place, flags, SERVER).await?;
            return Ok(Some(Self { transport, credentials }));
        }
        let Some(url) = &flags.server else { return Ok(None) };
        let uri = parse_url(url)
            .filter(|uri| uri.query().is_none())
            .with_context(|| format!("--server {url:?} is not a URL such as http://127.0.0.1:8080"))?;
        let base = uri.to_string().trim_end_matches('/').to_owned();
        let transport = Transport::new(base, flags.ca_file.as_deref(), SERVER)?;
        let credentials = flags.token_file.as_deref().map_or(Ok(Credentials::None), Credentials::of_file)?;
        Ok(Some(Self { transport, credentials }))
    }

    pub async fn send(&self, mut request: Request<Body>) -> anyhow::Result<Response<Body>> {
        let authorization = self.credentials.authorization().await?;
        request.headers_mut().extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        self.transport.send(request, ANSWER_TIMEOUT).await
    }
}
