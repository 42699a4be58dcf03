//! Connections: TLS, and a deadline for everything that a client could drag out.

mod seats;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::{TcpListener, TcpStream};
use tokio::time::timeout;
use tokio_io_timeout::TimeoutStream;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use tower::ServiceExt;

pub(super) use seats::{Busy, Seat};

use super::limits::{HEADER_TIMEOUT, LINGER, MAX_HEADER_BYTES, WRITE_TIMEOUT};
use crate::config::Reloading;
use crate::transport::crypto;
use seats::Seats;

/// For requests that are being answered when the service is told to stop.
const GRACE: Duration = Duration::from_secs(3);

pub struct Tls(Reloading<rustls::ServerConfig>);

impl Tls {
    /// A certificate and its key are not replaced in one step, so the last pair that fitted stays in use.
    pub fn load(certificate: PathBuf, key: PathBuf) -> anyhow::Result<Self> {
        Reloading::new(vec![certificate, key], |files| {
            let [certificate, key] = files else { bail!("a certificate and a key are needed") };
            let chain = CertificateDer::pem_slice_iter(certificate)
                .collect::<Result<Vec<_>, _>>()
                .ok()
                .filter(|chain| !chain.is_empty());
            let key = PrivateKeyDer::from_pem_slice(key).ok().context("found no PEM private key")?;
            let config = rustls::ServerConfig::builder_with_provider(crypto());
            let config = config.with_safe_default_protocol_versions()?.with_no_client_auth();
            Ok(config.with_single_cert(chain.context("found no PEM certificate")?, key)?)
        })
        .map(Self)
    }
}

pub async fn serve(listener: TcpListener, router: Router, tls: Option<Tls>, stop: CancellationToken) {
    let seats = Seats::default();
    let connections = TaskTracker::new();
    while let Some(accepted) = stop.run_until_cancelled(listener.accept()).await {
        let (stream, from) = match accepted {
            Ok(accepted) => accepted,
            Err(error) => {
                tracing::warn!(%error, "cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
                continue;
            }
        };
        let seat = Arc::new(seats.admit(from.ip()));
        let displaced = seat.displaced.clone();
        let connection = Connection { router: router.clone(), seat, stop: stop.clone() };
        let acceptor = tls.as_ref().map(|tls| TlsAcceptor::from(tls.0.get()));
        connections.spawn(displaced.run_until_cancelled_owned(connection.open(stream, acceptor)));
        // A flood of connections must leave time to serve those that are in, and to close those that gave way.
        tokio::task::yield_now().await;
    }
    connections.close();
    timeout(GRACE, connections.wait()).await.ok();
}

struct Connection {
    router: Router,
    seat: Arc<Seat>,
    stop: CancellationToken,
}

impl Connection {
    async fn open(self, stream: TcpStream, tls: Option<TlsAcceptor>) {
        stream.set_nodelay(true).ok();
        let mut stream = TimeoutStream::new(stream);
        stream.set_write_timeout(Some(WRITE_TIMEOUT));
        let stream = Box::pin(stream);
        match tls {
            None => self.speak(stream).await,
            Some(tls) => match timeout(HEADER_TIMEOUT, tls.accept(stream)).await {
                Ok(Ok(stream)) => self.speak(stream).await,
                _ => tracing::debug!("a TLS handshake failed"),
            },
        }
    }

    async fn speak(self, mut stream: impl AsyncRead + AsyncWrite + Unpin + Send) {
        if let Err(error) = self.answer(&mut stream).await {
            tracing::debug!(%error, "a connection ended");
            if !error.is_parse() {
                return;
            }
        }
        // Closing on unread bytes resets the connection, and the client would never see why.
        let drain = async {
            stream.shutdown().await.ok();
            tokio::io::copy(&mut stream, &mut tokio::io::sink()).await
        };
        self.stop.run_until_cancelled(timeout(LINGER, drain)).await;
    }

    async fn answer(&self, stream: impl AsyncRead + AsyncWrite + Unpin + Send) -> hyper::Result<()> {
        let mut http = http1::Builder::new();
        http.timer(TokioTimer::new()).header_read_timeout(HEADER_TIMEOUT).max_buf_size(MAX_HEADER_BYTES);
        let service = TowerToHyperService::new(self.router.clone().map_request({
            let seat = Arc::clone(&self.seat);
            move |mut request: http::Request<hyper::body::Incoming>| {
                request.extensions_mut().insert(Arc::clone(&seat));
                request
            }
        }));
        let mut connection = std::pin::pin!(http.serve_connection(TokioIo::new(stream), service));
        if let Some(ended) = self.stop.run_until_cancelled(connection.as_mut()).await {
            return ended;
        }
        connection.as_mut().graceful_shutdown();
        connection.await
    }
}
