//! kube's client, made again from the kubeconfig when its credentials are refused or about to expire.
//!
//! Making one runs the exec plugin, so the pause between two doubles for as long as they keep coming.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow, ensure};
use http::{HeaderValue, header};
use jiff::{SignedDuration, Timestamp};
use parking_lot::Mutex;
use tokio::task::spawn_blocking;

use super::kubeconfig::Login;
use crate::transport::explain;

const SHORTEST_PAUSE: Duration = Duration::from_secs(2);
const LONGEST_PAUSE: Duration = Duration::from_secs(60);
const PLUGIN_TIMEOUT: Duration = Duration::from_secs(60);
const EXPIRY_MARGIN: SignedDuration = SignedDuration::from_secs(10);

pub struct Session {
    pub login: Login,
    pub server: String,
    current: Mutex<Arc<kube::Client>>,
    /// Held while a client is being made.
    pace: Arc<tokio::sync::Mutex<Pace>>,
}

struct Pace {
    last: Instant,
    pause: Duration,
    /// Why the last try gave no client.
    failure: Option<String>,
}

/// With its server. It blocks while a plugin runs.
fn connect(login: &Login) -> anyhow::Result<(kube::Client, String)> {
    let mut config = login.config()?;
    config.default_retry = false;
    config
        .headers
        .push((header::USER_AGENT, HeaderValue::from_static(concat!("vpa-index/", env!("CARGO_PKG_VERSION")))));
    let server = config.cluster_url.to_string().trim_end_matches('/').to_owned();
    let plugin = config.auth_info.exec.as_ref().and_then(|exec| exec.command.clone());
    let client = kube::Client::try_from(config).map_err(|error| match (&error, plugin) {
        (kube::Error::Auth(cause), Some(plugin)) => {
            anyhow!("cannot get credentials for {server} from {plugin}: {}", explain(cause))
        }
        _ => anyhow!("cannot connect to {server}: {}", explain(&error)),
    })?;
    Ok((client, server))
}

impl Session {
    /// It waits for a plugin as long as that takes, since a person may be logging in.
    pub async fn open(login: Login) -> anyhow::Result<Self> {
        let (connected, login) = spawn_blocking(move || (connect(&login), login)).await?;
        let ((client, server), pace) =
            (connected?, Pace { last: Instant::now(), pause: SHORTEST_PAUSE, failure: None });
        Ok(Self { login, server, current: Mutex::new(Arc::new(client)), pace: Arc::new(pace.into()) })
    }

    pub async fn client(self: &Arc<Self>) -> Arc<kube::Client> {
        let client = Arc::clone(&self.current.lock());
        if client.valid_until().is_some_and(|end| end.duration_since(Timestamp::now()) < EXPIRY_MARGIN) {
            return self.renewed(&client).await.ok().flatten().unwrap_or(client);
        }
        client
    }

    /// A newer client than `refused`, unless it is too soon for one.
    pub async fn renewed(self: &Arc<Self>, refused: &Arc<kube::Client>) -> Result<Option<Arc<kube::Client>>, String> {
        let mut pace = Arc::clone(&self.pace).lock_owned().await;
        let newer = || Some(Arc::clone(&self.current.lock())).filter(|current| !Arc::ptr_eq(current, refused));
        if newer().is_none() && pace.last.elapsed() >= pace.pause {
            let (session, is_repeated) = (Arc::clone(self), pace.last.elapsed() < 3 * LONGEST_PAUSE);
            // In a task of its own, so that it outlasts a request that gives up.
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
        let login = self.login.clone();
        let connected = tokio::time::timeout(PLUGIN_TIMEOUT, spawn_blocking(move || connect(&login))).await;
        let (client, server) = connected.context("the credential plugin did not finish")???;
        ensure!(server == self.server, "the kubeconfig now names {server}; restart vpa-index to go there");
        tracing::info!(server, "read the credentials again");
        *self.current.lock() = Arc::new(client);
        Ok(())
    }
}
