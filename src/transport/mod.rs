//! An HTTP client for a server that a flag names, which says in a user's terms why it cannot get through.

mod trust;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::body::Body;
use http::{Request, Response, Uri};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
use rustls::Error as Tls;

use crate::source::cluster::explain;
use trust::trusting;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers' own limits, so that no request meets a connection as it is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

#[expect(deprecated, reason = "ring has no post-quantum key exchange, but it is what kube's client uses too")]
pub fn crypto() -> Arc<rustls::crypto::CryptoProvider> {
    Arc::new(rustls::crypto::ring::default_provider())
}

/// The words for a server in messages.
#[derive(Clone, Copy)]
pub struct Peer {
    pub program: &'static str,
    pub ca_flag: &'static str,
}

pub struct Transport {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    base: String,
    peer: Peer,
}

/// `None` unless it is HTTP or HTTPS. Without a scheme, it is the former.
pub fn parse_url(text: &str) -> Option<Uri> {
    let scheme = if text.contains("://") { "" } else { "http://" };
    format!("{scheme}{text}").parse().ok().filter(|uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Tls> {
    // An I/O error's `source` passes over the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.downcast_ref().or_else(|| tls_error(wrapped.map_or(error.source(), |it| Some(it))?))
}

impl Transport {
    /// Each request's path is appended to `base`.
    pub fn new(base: String, ca_file: Option<&Path>, peer: Peer) -> anyhow::Result<Self> {
        let (builder, flag) = (HttpsConnectorBuilder::new(), peer.ca_flag);
        let tls = match ca_file {
            None if base.starts_with("https:") => builder
                .with_provider_and_native_roots(crypto())
                .with_context(|| format!("found no certificates to trust; pass {flag}"))?,
            None => builder.with_tls_config(trusting(None)?),
            Some(path) => {
                let pem = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
                builder.with_tls_config(trusting(Some(&pem)).with_context(|| format!("{flag} {}", path.display()))?)
            }
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let connector = tls.https_or_http().enable_http1().wrap_connector(tcp);
        let client = Client::builder(TokioExecutor::new()).pool_idle_timeout(IDLE_TIMEOUT).build(connector);
        Ok(Self { client, base, peer })
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    /// `timeout` is for the answer to begin.
    pub async fn send(&self, mut request: Request<Body>, timeout: Duration) -> anyhow::Result<Response<Body>> {
        let (base, Peer { program, ca_flag }) = (&self.base, self.peer);
        *request.uri_mut() = format!("{base}{}", request.uri()).parse()?;
        let sent = tokio::time::timeout(timeout, self.client.request(request)).await;
        let response =
            sent.map_err(|_| anyhow!("{base} gave no answer in {} s", timeout.as_secs()))?.map_err(|error| {
                let cause = explain(std::error::Error::source(&error).unwrap_or(&error));
                let advice = match tls_error(&error) {
                    Some(Tls::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
                        "use a name that the certificate holds"
                    }
                    Some(Tls::InvalidCertificate(Expired | ExpiredContext { .. })) => "renew the server's certificate",
                    Some(Tls::InvalidCertificate(_)) => &format!("pass its CA with {ca_flag}"),
                    Some(Tls::InvalidMessage(_)) => "if it serves plain HTTP, use http://",
                    _ if !error.is_connect() && base.starts_with("http:") => "if it serves TLS, use https://",
                    _ => &format!("is {program} running there?"),
                };
                anyhow!("cannot reach {base}: {cause}; {advice}")
            })?;
        Ok(response.map(Body::new))
    }
}
