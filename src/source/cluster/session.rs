//! kube's client, made again from the kubeconfig when its credentials are refused or have expired.
//!
//! Making one runs the exec plugin, so the pause between two doubles for as long as they keep coming.
//!
//! That happens on a 401 or a failed TLS handshake, when a plugin's token or certificate expires, and each minute
//! for a `tokenFile`. A running service keeps the context that it started with, and refuses a changed `server`
//! until it is restarted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use http::{HeaderValue, Request, Response, header};
use jiff::Timestamp;
use kube::client::ConfigExt;
use kube::client::middleware::AuthLayer;
use parking_lot::Mutex;
use tower::{BoxError, Layer, ServiceExt};

use super::kubeconfig::{Login, address_of};
use crate::model::fingerprint;
use crate::transport::explain;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
/// A watcher that is still refused has asked again within this long of a pause's end.
const STILL_REFUSED: Duration = Duration::from_secs(30);
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);

pub struct Session {
    login: Login,
    pub server: String,
    /// A fingerprint of the server's URL and CA.
    pub address: u64,
    current: Mutex<Arc<Authenticated>>,
    /// Held while a client is being made.
    pace: Arc<tokio::sync::Mutex<Pace>>,
}

pub struct Authenticated {
    pub kube: kube::Client,
    server: String,
    address: u64,
    expiry: Option<Timestamp>,
    /// This layer puts the user's token on a request. A user who impersonates another has none to show.
    token: Option<AuthLayer>,
}

struct Pace {
    last: Instant,
    pause: Duration,
    /// Why the last try gave no client.
    failure: Option<String>,
}

impl Authenticated {
    async fn by(login: &Login) -> anyhow::Result<Self> {
        let (mut config, expiry) = login.config().await?;
        config.default_retry = false;
        let agent = concat!("vpa-index/", env!("CARGO_PKG_VERSION"));
        config.headers.push((header::USER_AGENT, HeaderValue::from_static(agent)));
        let server = address_of(&config);
        let address = fingerprint(format!("{server} {:?}", config.root_cert).as_bytes());
        let failed = |error: kube::Error| anyhow!("cannot connect to {server}: {}", explain(&error));
        let token = config.auth_layer().map_err(failed)?.filter(|_| config.auth_info.impersonate.is_none());
        Ok(Self { kube: config.try_into().map_err(failed)?, server, address, expiry, token })
    }

    pub async fn bearer(&self) -> anyhow::Result<Option<HeaderValue>> {
        let Some(layer) = &self.token else { return Ok(None) };
        let echo = tower::service_fn(async |mut request: Request<String>| {
            Ok::<_, BoxError>(Response::new(request.headers_mut().remove(header::AUTHORIZATION)))
        });
        let echoed = layer.layer(echo).oneshot(Request::new(String::new())).await;
        let header = echoed.map_err(|error| anyhow!("cannot get the kubeconfig's token: {error}"))?.into_body();
        Ok(header.filter(|it| it.as_bytes().starts_with(b"Bearer ")))
    }
}

impl Session {
    /// Opening waits for a plugin as long as that takes, since a person may be logging in.
    pub async fn open(login: Login) -> anyhow::Result<Self> {
        let first = Arc::new(Authenticated::by(&login).await?);
        let pace = Pace { last: Instant::now(), pause: SHORTEST_PAUSE, failure: None };
        Ok(Self {
            login,
            server: first.server.clone(),
            address: first.address,
            current: Mutex::new(first),
            pace: Arc::new(pace.into()),
        })
    }

    /// Gives a client that has expired only if there is no other to be had.
    pub async fn client(self: &Arc<Self>) -> Arc<Authenticated> {
        let client = Arc::clone(&self.current.lock());
        if client.expiry.is_some_and(|expiry| expiry <= Timestamp::now()) {
            return self.renewed(&client).await.ok().flatten().unwrap_or(client);
        }
        client
    }

    pub fn is_renewing(&self) -> bool {
        self.pace.try_lock().is_err()
    }

    /// A newer client than `refused`, unless it is too soon for one.
    pub async fn renewed(self: &Arc<Self>, refused: &Arc<Authenticated>) -> Result<Option<Arc<Authenticated>>, String> {
        let mut pace = Arc::clone(&self.pace).lock_owned().await;
        let newer = || Some(Arc::clone(&self.current.lock())).filter(|current| !Arc::ptr_eq(current, refused));
        if newer().is_none() && pace.last.elapsed() >= pace.pause {
            let (session, is_repeated) = (Arc::clone(self), pace.last.elapsed() < pace.pause + STILL_REFUSED);
            // The renewal runs in a task of its own, so that it outlasts a request that gives up.
            let renewal = tokio::spawn(async move {
                pace.failure = session.reconnect().await.err().map(|error| format!("{error:#}"));
                pace.pause = if is_repeated { LONGEST_PAUSE.min(2 * pace.pause) } else { SHORTEST_PAUSE };
                pace.last = Instant::now();
                pace
            });
            pace = renewal.await.map_err(|error| error.to_string())?;
        }
        newer().map(Ok).or_else(|| pace.failure.clone().map(Err)).transpose()
    }

    async fn reconnect(&self) -> anyhow::Result<()> {
        let client = tokio::time::timeout(PLUGIN_TIMEOUT, Authenticated::by(&self.login)).await;
        let client = client.context("the credential plugin did not finish")??;
        ensure!(
            client.server == self.server,
            "the kubeconfig now names {}; restart vpa-index to go there",
            client.server
        );
        *self.current.lock() = Arc::new(client);
        Ok(())
    }
}
