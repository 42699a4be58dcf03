//! A running service, as `--server` names it.

use std::path::Path;
use std::time::Duration;

use anyhow::Context;
use axum::body::Body;
use http::{HeaderValue, Request, Response, header};

use crate::api::access::first_token;
use crate::cli::flags::ServerFlags;
use crate::transport::{Peer, Transport, parse_url};

/// For an answer to begin, and for each further part of it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const SERVER: Peer = Peer { program: "`vpa-index serve`", ca_flag: "--ca-file" };

pub struct Remote {
    transport: Transport,
    authorization: Option<HeaderValue>,
}

fn bearer(path: &Path) -> anyhow::Result<HeaderValue> {
    let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let token = first_token(&file).and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = token.with_context(|| format!("{} holds no usable token", path.display()))?;
    header.set_sensitive(true);
    Ok(header)
}

impl Remote {
    pub fn new(url: &str, flags: &ServerFlags) -> anyhow::Result<Self> {
        let uri = parse_url(url)
            .filter(|uri| uri.query().is_none())
            .with_context(|| format!("--server {url:?} is not a URL such as http://127.0.0.1:8080"))?;
        let base = uri.to_string().trim_end_matches('/').to_owned();
        let transport = Transport::new(base, flags.ca_file.as_deref(), SERVER)?;
        Ok(Self { transport, authorization: flags.token_file.as_deref().map(bearer).transpose()? })
    }

    pub async fn send(&self, mut request: Request<Body>) -> anyhow::Result<Response<Body>> {
        request.headers_mut().extend(self.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        self.transport.send(request, ANSWER_TIMEOUT).await
    }
}
