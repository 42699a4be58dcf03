//! `--in-cluster`: the chart's service, by way of the kubeconfig.
//!
//! Each connection is a port-forward to its pod, with the service's own TLS inside. The service checks
//! a token as it does anyone's, and the cluster checks each step that leads up to that.

mod installation;

use std::time::Duration;

use anyhow::{Context, bail};
use tokio::net::UnixStream;

use super::credentials::Credentials;
use crate::cli::flags::{Place, ServerFlags};
use crate::source::cluster::{Client, Kubeconfig};
use crate::transport::{Server, Transport, read_ca_file};
use installation::Installation;

/// For each of a few small requests.
const TIMEOUT: Duration = Duration::from_secs(12);

pub async fn connect(
    kubeconfig: &Kubeconfig,
    place: &Place,
    flags: &ServerFlags,
    server: Server,
) -> anyhow::Result<(Transport, Credentials)> {
    let client = Client::new(kubeconfig, TIMEOUT).await?;
    let found = Installation::find(&client, place).await?;
    let ca = match flags.ca_file.as_deref() {
        _ if !found.has_flag("--tls-cert=") => None,
        Some(path) => Some(read_ca_file(path)?),
        None => Some(found.ca(&client).await?),
    };
    let credentials = match flags.token_file.as_deref() {
        Some(path) => Credentials::of_file(path)?,
        None if found.has_flag("--auth=kubernetes") => {
            Credentials::Cluster(client.clone(), found.path("serviceaccounts", &found.name))
        }
        None if found.has_flag("--auth=token") => {
            let tokens = found.mounted(&client, "auth", "tokens").await;
            Credentials::of(&tokens.context("the service takes only its own tokens; pass one with --token-file")?)?
        }
        None => Credentials::None,
    };
    let base = format!("{}://{}", if ca.is_some() { "https" } else { "http" }, found.host());
    let connector = tower::service_fn(move |_| forward(client.clone(), found.clone()));
    Ok((Transport::over(connector, base, ca.as_deref(), None, server)?, credentials))
}

/// A socket pair, because that is a connection as hyper knows one, and no other process can reach it.
async fn forward(
    client: Client,
    Installation { namespace, pod, port, .. }: Installation,
) -> anyhow::Result<hyper_util::rt::TokioIo<UnixStream>> {
    let mut remote = match client.forward(&namespace, &pod, port).await {
        Ok(remote) => remote,
        Err(fault) => bail!("cannot forward to pod {namespace}/{pod}: {fault}"),
    };
    let (near, mut far): (UnixStream, UnixStream) = UnixStream::pair()?;
    tokio::spawn(async move { tokio::io::copy_bidirectional(&mut far, &mut remote).await });
    Ok(hyper_util::rt::TokioIo::new(near))
}
