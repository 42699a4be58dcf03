//! An HTTP client for a server that a flag names, which says in a user's terms why it cannot get through.

mod trust;

use std::path::Path;
use std::time::Duration;

use anyhow::{Context, anyhow};
use axum::body::Body;
use http::{Request, Response, Uri};
use hyper_rustls::{FixedServerNameResolver, HttpsConnector, HttpsConnectorBuilder};
use hyper_util::client::legacy::connect::{Connect, HttpConnector};
use hyper_util::client::legacy::{Client, ResponseFuture};
use hyper_util::rt::TokioExecutor;
use rustls::CertificateError::{Expired, ExpiredContext, NotValidForName, NotValidForNameContext};
use rustls::Error as Tls;

pub use trust::crypto;
use trust::trusting;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);
/// Shorter than servers' own limits, so that no request meets a connection as it is being closed.
const IDLE_TIMEOUT: Duration = Duration::from_secs(2);

/// The words for a server in messages.
#[derive(Clone, Copy)]
pub struct Server {
    pub program: &'static str,
    pub ca_flag: &'static str,
}

/// A server is there, but TLS has failed.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct Untrusted(String);

pub struct Transport {
    send: Box<dyn Fn(Request<Body>) -> ResponseFuture + Send + Sync>,
    base: String,
    server: Server,
}

/// An address that names no scheme is HTTP.
pub fn with_scheme(text: &str) -> Option<Uri> {
    format!("{}{text}", if text.contains("://") { "" } else { "http://" }).parse().ok()
}

/// `None` unless the URL's scheme is HTTP or HTTPS.
pub fn parse_url(text: &str) -> Option<Uri> {
    with_scheme(text).filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")))
}

pub fn read_ca_file(path: &Path) -> anyhow::Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))
}

/// An error with its causes, which is where a transport error says anything useful.
pub fn explain(error: &(dyn std::error::Error + 'static)) -> String {
    let causes = std::iter::successors(Some(error), |error| error.source());
    let text = causes.map(ToString::to_string).fold(String::new(), |text, cause| match text.contains(&cause) {
        true => text,
        false if text.is_empty() => cause,
        false => format!("{text}: {cause}"),
    });
    // These two prefixes name only the libraries that passed the error on.
    text.trim_start_matches("ServiceError: ").trim_start_matches("client error (Connect): ").to_owned()
}

pub fn tls_error<'a>(error: &'a (dyn std::error::Error + 'static)) -> Option<&'a Tls> {
    // An I/O error's `source` passes over the error that it wraps.
    let wrapped = error.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    error.downcast_ref().or_else(|| tls_error(wrapped.map_or(error.source(), |it| Some(it))?))
}

impl Transport {
    /// Each request's path is appended to `base`.
    pub fn new(base: String, ca_file: Option<&Path>, server: Server) -> anyhow::Result<Self> {
        Self::named(base, ca_file, None, server)
    }

    /// As [`Self::new`], with the name that the certificate must hold, where that is not the one in `base`.
    pub fn named(base: String, ca_file: Option<&Path>, tls_name: Option<&str>, server: Server) -> anyhow::Result<Self> {
        let mut tcp = HttpConnector::new();
        tcp.enforce_http(false);
        tcp.set_connect_timeout(Some(CONNECT_TIMEOUT));
        Self::over(tcp, base, ca_file.map(read_ca_file).transpose()?.as_deref(), tls_name, server)
    }

    /// A transport over the connections that `connector` makes, with the PEM certificates to trust in place of the
    /// system's.
    pub fn over<C>(
        connector: C,
        base: String,
        ca: Option<&[u8]>,
        tls_name: Option<&str>,
        server: Server,
    ) -> anyhow::Result<Self>
    where
        HttpsConnector<C>: Connect + Clone + Send + Sync + 'static,
    {
        let (builder, flag) = (HttpsConnectorBuilder::new(), server.ca_flag);
        let tls = match ca {
            None if base.starts_with("https:") => builder
                .with_provider_and_native_roots(crypto())
                .with_context(|| format!("found no certificates to trust; pass {flag}"))?,
            _ => builder.with_tls_config(trusting(ca).context(flag)?),
        };
        let mut tls = tls.https_or_http();
        if let Some(name) = tls_name {
            let name = name.to_owned().try_into().with_context(|| format!("{name:?} is no name for a certificate"))?;
            tls = tls.with_server_name_resolver(FixedServerNameResolver::new(name));
        }
        let connector = tls.enable_http1().wrap_connector(connector);
        let client = Client::builder(TokioExecutor::new()).pool_idle_timeout(IDLE_TIMEOUT).build(connector);
        Ok(Self { send: Box::new(move |request| client.request(request)), base, server })
    }

    pub fn base(&self) -> &str {
        &self.base
    }

    /// `timeout` is for the answer to begin.
    pub async fn send(&self, mut request: Request<Body>, timeout: Duration) -> anyhow::Result<Response<Body>> {
        let (base, Server { program, ca_flag }) = (&self.base, self.server);
        *request.uri_mut() = format!("{base}{}", request.uri()).parse()?;
        let sent = tokio::time::timeout(timeout, (self.send)(request)).await;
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
                let message = format!("cannot reach {base}: {cause}; {advice}");
                if tls_error(&error).is_some() { Untrusted(message).into() } else { anyhow!(message) }
            })?;
        Ok(response.map(Body::new))
    }
}
