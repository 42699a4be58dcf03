//! `serve`. Whatever can be refused is checked before the data folder is touched.

use std::io::IsTerminal;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context, anyhow};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpListener;
use tracing_subscriber::EnvFilter;

use crate::api::access::Access;
use crate::api::{self, App, Tls, VpaMetrics};
use crate::cli::client::doubts;
use crate::cli::outcome::{Outcome, interruption};
use crate::cli::render::{progress, terminal};
use crate::config::{ClusterFlags, LogFormat, ServeFlags};
use crate::export::Shipper;
use crate::model::{Key, Kind};
use crate::service::{Input, Peers, Reads, Service, State, seed};
use crate::source::cluster::Kubeconfig;
use crate::store::Mode;

pub async fn run(flags: ServeFlags) -> anyhow::Result<Outcome> {
    start_logging(flags.monitoring.log_format);
    let settings = flags.settings();
    // As in a query, manifests that name no namespace are in the one that was asked for.
    let namespace = if let [only] = flags.namespaces.as_slice() { only } else { "default" };
    let mut input = match flags.example {
        true => Input::Example,
        false if flags.cluster.from.is_empty() => {
            Input::connect(&flags.cluster, flags.watch_timeout, Reads::Everything).await?
        }
        false => progress::rendering(|progress| Input::read_files(&flags.cluster, &settings, namespace, progress))?,
    };
    let mut cluster = None;
    match &mut input {
        Input::Clusters(clusters) => {
            (clusters.config_map, clusters.reconcile_every) = (flags.configmap.clone(), flags.reconcile_every);
            cluster = Some(clusters.workload.clone());
        }
        Input::Files(contents) => doubts(contents).for_each(|doubt| tracing::warn!("{}", terminal::plain(&doubt))),
        Input::Example => {}
    }
    let pod = cluster.as_ref().and_then(|_| own_pod(&flags.cluster));
    let access = Access::new(&flags.access, flags.listen, cluster.as_ref())?;
    let peers = Peers::new(&flags.replicas, input.addresses())?;
    let shipper = Shipper::new(&flags.export)?;
    let tls = flags.access.tls_cert.zip(flags.access.tls_key).map(|(certificate, key)| Tls::load(certificate, key));
    let tls = tls.transpose()?;
    // The usual soft limit of 1,024 is below the number of connections that are allowed.
    let files = getrlimit(Resource::Nofile);
    setrlimit(Resource::Nofile, Rlimit { current: files.maximum, ..files }).ok();
    let cannot_listen = |error| anyhow!("cannot listen on {}: {error}; choose another --listen", flags.listen);
    let socket = bind(flags.listen).map_err(cannot_listen)?;

    let mut interruption = Box::pin(interruption()?);
    let temporary;
    let (folder, mode) = match (flags.data_dir, &cluster) {
        (Some(folder), _) => (folder, Mode::Serve),
        (None, Some(client)) => (default_folder(&client.server)?, Mode::Serve),
        (None, None) => {
            temporary = tempfile::Builder::new()
                .prefix("vpa-index-")
                .tempdir()
                .map_err(|error| anyhow!("cannot make a temporary store: {error}; pass --data-dir"))?;
            // The rules that read history need a store that keeps one.
            (temporary.path().to_owned(), if flags.example { Mode::Serve } else { Mode::Temporary })
        }
    };
    // Until the socket listens, peers are refused at once, so replicas that are all new do not wait for each other.
    if let Input::Clusters(clusters) = &input {
        tokio::select! {
            () = seed(&peers, clusters, &settings, &folder) => {}
            () = &mut interruption => return Ok(Outcome::Fine),
        }
    }
    let listener = socket.listen(1_024).and_then(|()| TcpListener::from_std(socket.into())).map_err(cannot_listen)?;
    let service = Service::open(&folder, mode, settings, flags.configmap.is_some(), &log_migration())?;
    let (state, monitoring) = (Arc::clone(&service.state), flags.monitoring);
    pod.map(|pod| state.claims.own_pod.set(pod));
    state.peers.get_or_init(|| peers);
    let mut app = App::new(Arc::clone(&state))?;
    (app.access, app.never_denies, app.is_example) = (access, flags.access.webhook_never_denies, flags.example);
    app.is_from_files = matches!(input, Input::Files(_));
    app.vpa_metrics = monitoring.vpa_metrics.then_some(VpaMetrics {
        labels: monitoring.vpa_metrics_labels,
        annotations: monitoring.vpa_metrics_annotations,
    });

    let shipping = shipper.map(|shipper| shipper.start(Arc::clone(&state))).transpose()?.map(tokio::spawn);

    let url = url_of(listener.local_addr()?, tls.is_some());
    tracing::info!(url, data_dir = %folder.display(), version = env!("CARGO_PKG_VERSION"), "listening");
    let stop = state.stopping.clone();
    let server = tokio::spawn(api::serve(listener, api::router(app), tls, stop.clone()));
    tokio::spawn(announce(Arc::clone(&state), url, cluster.is_none(), flags.example));
    tokio::spawn(async move {
        interruption.await;
        tracing::info!("stopping");
        state.stopping.cancel();
    });
    let ingested = service.run(input, stop.clone()).await;
    stop.cancel();
    server.await?;
    futures::future::try_join_all(shipping).await?;
    ingested.map(|()| Outcome::Fine)
}

/// A pod's host name is its name, and its service account gives its namespace. Elsewhere no pod has this key.
fn own_pod(flags: &ClusterFlags) -> Option<Key> {
    let kubeconfig = Kubeconfig { path: flags.kubeconfig.clone(), context: flags.context.first().cloned() };
    Some(Kind::POD.key(&kubeconfig.namespace()?, &std::env::var("HOSTNAME").ok()?))
}

/// `[::]` is every address that the machine has, of either family, whatever its settings.
fn bind(address: SocketAddr) -> std::io::Result<Socket> {
    let socket = match Socket::new(Domain::for_address(address), Type::STREAM, None) {
        Err(_) if address.ip() == Ipv6Addr::UNSPECIFIED => {
            return bind((Ipv4Addr::UNSPECIFIED, address.port()).into());
        }
        socket => socket?,
    };
    if address.is_ipv6() {
        socket.set_only_v6(false)?;
    }
    socket.set_reuse_address(true)?;
    socket.set_nonblocking(true)?;
    socket.bind(&address.into())?;
    Ok(socket)
}

fn start_logging(format: Option<LogFormat>) {
    let is_terminal = std::io::stderr().is_terminal();
    // kube logs each failed request, which the watchers report better.
    let filter =
        EnvFilter::try_from_default_env().unwrap_or_else(|_| EnvFilter::new("warn,vpa_index=info,kube_client=off"));
    let logs = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .with_target(false)
        .log_internal_errors(false);
    match format.unwrap_or(if is_terminal { LogFormat::Text } else { LogFormat::Json }) {
        LogFormat::Text => logs.with_ansi(is_terminal).init(),
        LogFormat::Json => logs.json().flatten_event(true).init(),
    }
}

/// Named for the API server's address, which is known without asking it.
fn default_folder(server: &str) -> anyhow::Result<PathBuf> {
    let address = server.split_once("://").map_or(server, |(_, address)| address);
    let readable: String =
        address.chars().map(|c| if c.is_ascii_alphanumeric() || c == '.' { c } else { '-' }).take(100).collect();
    let data = dirs::data_dir().context("found no home folder for the store; pass --data-dir")?;
    Ok(data.join("vpa-index").join(format!("{readable}-{:08x}", crc32fast::hash(server.as_bytes()))))
}

fn url_of(address: SocketAddr, is_tls: bool) -> String {
    let scheme = if is_tls { "https" } else { "http" };
    match address.ip().is_unspecified() {
        true => format!("{scheme}://localhost:{}", address.port()),
        false => format!("{scheme}://{address}"),
    }
}

/// Files are in within moments, and the query should work when it is shown. A cluster may be down.
async fn announce(state: Arc<State>, url: String, is_from_files: bool, is_example: bool) {
    while is_from_files && !state.is_synced() {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
    let incident = is_example.then(|| format!("This is an example. Its incident: {url}/#/vpas/shop/web\n"));
    terminal::print(&format!("Serving {url}\n{}Try: curl {url}/v1/findings\n", incident.unwrap_or_default())).ok();
}

/// Logs each step of a migration as it begins, and then every few seconds.
fn log_migration() -> impl Fn(&str, u64, u64) {
    let last = std::cell::RefCell::new((String::new(), Instant::now()));
    move |step, done, total| {
        let mut last = last.borrow_mut();
        if last.0 != step || last.1.elapsed() >= Duration::from_secs(2) {
            *last = (step.to_owned(), Instant::now());
            tracing::info!(step, percent = 100 * done / total.max(1), "migrating the store");
        }
    }
}
