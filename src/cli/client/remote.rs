//! A running service, as `--server` names it.

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::body::Body;
use http::{HeaderValue, Request, Response, Uri, header};
use hyper_rustls::{HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::Client;
use hyper_util::client::legacy::connect::HttpConnector;
use hyper_util::rt::TokioExecutor;
use rustls::CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
use rustls::Error as Tls;

use super::trust::trusting;
use crate::api::access::first_token;
use crate::api::crypto;
use crate::cli::flags::ServerFlags;
use crate::source::cluster::explain;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// For an answer to begin, and for each further part of it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

pub struct Remote {
    client: Client<HttpsConnector<HttpConnector>, Body>,
    base: String,
    authorization: Option<HeaderValue>,
}

fn read(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

fn bearer(path: &Path) -> anyhow::Result<HeaderValue> {
    let token = first_token(&read(path)?).and_then(|token| HeaderValue::try_from(format!("Bearer {token}")).ok());
    let mut header = token.with_context(|| format!("{} holds no usable token", path.display()))?;
    header.set_sensitive(true);
    Ok(header)
}

fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Tls> {
    // An I/O error's `source` passes over the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.downcast_ref().or_else(|| tls_error(wrapped.map_or(error.source(), |it| Some(it))?))
}

impl Remote {
    pub fn new(url: &str, flags: &ServerFlags) -> anyhow::Result<Self> {
        let scheme = if url.contains("://") { "" } else { "http://" };
        let base = format!("{scheme}{}", url.trim_end_matches('/'));
        let is_usable = |uri: &Uri| matches!(uri.scheme_str(), Some("http" | "https")) && uri.query().is_none();
        let uri = base
            .parse()
            .ok()
            .filter(is_usable)
            .with_context(|| format!("--server {url:?} is not a URL such as http://127.0.0.1:8080"))?;
        let tls = match (&flags.ca_file, uri.scheme_str()) {
            (None, Some("https")) => HttpsConnectorBuilder::new()
                .with_provider_and_native_roots(crypto())
                .context("found no certificates to trust; pass --ca-file")?,
            (None, _) => HttpsConnectorBuilder::new().with_tls_config(trusting(None)?),
            (Some(path), _) => HttpsConnectorBuilder::new().with_tls_config(
                trusting(Some(&read(path)?)).with_context(|| format!("--ca-file {}", path.display()))?,
            ),
        };
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        let client =
            Client::builder(TokioExecutor::new()).build(tls.https_or_http().enable_http1().wrap_connector(tcp));
        Ok(Self { client, base, authorization: flags.token_file.as_deref().map(bearer).transpose()? })
    }

    pub async fn send(&self, mut request: Request<Body>) -> anyhow::Result<Response<Body>> {
        let base = &self.base;
        *request.uri_mut() = format!("{base}{}", request.uri()).parse()?;
        request.headers_mut().extend(self.authorization.clone().map(|value| (header::AUTHORIZATION, value)));
        let sent = tokio::time::timeout(ANSWER_TIMEOUT, self.client.request(request)).await;
        let response =
            sent.map_err(|_| anyhow!("{base} gave no answer in {} s", ANSWER_TIMEOUT.as_secs()))?.map_err(|error| {
                let cause = explain(std::error::Error::source(&error).unwrap_or(&error));
                let advice = match tls_error(&error) {
                    Some(Tls::InvalidCertificate(NotValidForName | NotValidForNameContext { .. })) => {
                        "use a name that the certificate holds"
                    }
                    Some(Tls::InvalidCertificate(Expired | ExpiredContext { .. })) => "renew the server's certificate",
                    Some(Tls::InvalidCertificate(_)) => "pass its CA with --ca-file",
                    Some(Tls::InvalidMessage(_)) => "if it serves plain HTTP, use http://",
                    _ if !error.is_connect() && base.starts_with("http:") => "if it serves TLS, use https://",
                    _ => "is `vpa-index serve` running there?",
                };
                anyhow!("cannot reach {base}: {cause}; {advice}")
            })?;
        Ok(response.map(Body::new))
    }
}
