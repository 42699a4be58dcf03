//! Where to find a cluster: as kubectl finds it or, failing that, from inside a pod.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::Engine;
use http::{HeaderValue, Uri};
use jiff::Timestamp;
use kube::config::{AuthInfo, Cluster, Kubeconfig as File};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use secrecy::ExposeSecret;

use super::{plugin, proxy};
use crate::transport::explain;

const TOKEN_FILE_READ_EVERY: Duration = Duration::from_secs(60);

#[derive(Clone, Debug, Default)]
pub struct Kubeconfig {
    pub path: Option<PathBuf>,
    pub context: Option<String>,
}

/// What a client is made from, read afresh each time.
pub enum Login {
    /// The kubeconfig has its context named, so that `kubectl config use-context` does not move a running service.
    Kubeconfig(Kubeconfig),
    InPod,
}

impl Kubeconfig {
    pub(super) fn login(&self) -> anyhow::Result<Login> {
        Ok(match self.read().and_then(|file| Ok(self.entry(&file)?.0.to_owned())) {
            Ok(context) => Login::Kubeconfig(Self { path: self.path.clone(), context: Some(context) }),
            Err(error) if self.path.is_some() || self.context.is_some() => {
                return Err(error.context("cannot use the kubeconfig"));
            }
            Err(_) if kube::Config::incluster().is_ok() => Login::InPod,
            Err(error) => anyhow::bail!("found no cluster: {error}; pass --kubeconfig, or read files with --from"),
        })
    }

    /// The context's namespace, if one is set. No credential is read for this.
    pub fn namespace(&self) -> Option<String> {
        let Ok(file) = self.read() else { return Some(kube::Config::incluster().ok()?.default_namespace) };
        self.entry(&file).ok()?.1.namespace.clone()
    }

    pub fn contexts(&self) -> anyhow::Result<Vec<String>> {
        let file = self.read().context("cannot use the kubeconfig")?;
        ensure!(!file.contexts.is_empty(), "the kubeconfig has no contexts");
        Ok(file.contexts.into_iter().map(|context| context.name).collect())
    }

    fn read(&self) -> anyhow::Result<File> {
        // kubectl passes over the entries that don't exist, where kube would fail.
        let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let files = std::env::split_paths(&listed).filter(|path| path.exists()).map(File::read_from);
        let usual = || files.reduce(|first, next| first?.merge(next?)).unwrap_or_else(File::read);
        // A parser's message goes on to quote the file, which holds credentials.
        let first_line = |error| anyhow!("{}", explain(&error).lines().next().unwrap_or_default());
        self.path.as_ref().map_or_else(usual, File::read_from).map_err(first_line)
    }

    fn entry<'a>(&self, file: &'a File) -> anyhow::Result<(&'a str, &'a kube::config::Context)> {
        let choices = || match file.contexts.as_slice() {
            [] => "it has no contexts".to_owned(),
            contexts => format!("--context may be {}", itertools::join(contexts.iter().map(|it| &it.name), ", ")),
        };
        let name = self.context.as_ref().or(file.current_context.as_ref());
        let name = name.with_context(|| format!("no context is current ({})", choices()))?;
        let found = file
            .contexts
            .iter()
            .find(|it| it.name == *name)
            .and_then(|it| Some((it.name.as_str(), it.context.as_ref()?)));
        found.with_context(|| format!("there is no context {name:?} ({})", choices()))
    }

    /// This does not use kube's loader, which cannot be kept from reading the proxy variables by its own rules.
    fn config(&self) -> anyhow::Result<kube::Config> {
        let file = self.read()?;
        let (name, context) = self.entry(&file)?;
        let cluster = file.clusters.iter().find(|it| it.name == context.cluster).and_then(|it| it.cluster.as_ref());
        let cluster =
            cluster.with_context(|| format!("it lacks the cluster {:?} of context {name:?}", context.cluster))?;
        let user = file.auth_infos.iter().find(|it| Some(&it.name) == context.user.as_ref());
        let server = cluster.server.as_ref().and_then(|it| it.parse().ok());
        let server = server.filter(|it: &Uri| matches!(it.scheme_str(), Some("http" | "https")));
        let mut config = kube::Config::new(
            server.with_context(|| format!("cluster {:?} has no server such as https://host:6443", context.cluster))?,
        );
        config.proxy_url =
            proxy::choose(&config.cluster_url, cluster.proxy_url.as_deref(), |name| std::env::var(name).ok())?;
        config.root_cert = authorities(cluster).context("its certificate authority")?;
        config.accept_invalid_certs = cluster.insecure_skip_tls_verify.unwrap_or_default();
        config.disable_compression = cluster.disable_compression.unwrap_or_default();
        config.tls_server_name = cluster.tls_server_name.clone();
        config.auth_info = credentials(user.and_then(|it| it.auth_info.clone()).unwrap_or_default(), cluster)?;
        Ok(config)
    }
}

fn authorities(cluster: &Cluster) -> anyhow::Result<Option<Vec<Vec<u8>>>> {
    let given = |field: &Option<String>| field.clone().filter(|it| !it.is_empty());
    let pem = match (given(&cluster.certificate_authority_data), given(&cluster.certificate_authority)) {
        (Some(data), _) => base64::prelude::BASE64_STANDARD.decode(data.replace(['\r', '\n'], ""))?,
        (None, Some(path)) => std::fs::read(&path).with_context(|| format!("cannot read {path}"))?,
        (None, None) => return Ok(None),
    };
    Ok(Some(CertificateDer::pem_slice_iter(&pem).map(|it| it.map(|it| it.to_vec())).collect::<Result<_, _>>()?))
}

fn credentials(mut user: AuthInfo, cluster: &Cluster) -> anyhow::Result<AuthInfo> {
    if let Some(exec) = user.exec.as_mut().filter(|it| it.provide_cluster_info) {
        exec.cluster = Some(cluster.try_into()?);
    }
    user.token = user.token.filter(|token| !token.expose_secret().is_empty());
    user.token_file = user.token_file.filter(|path| !path.is_empty());
    // kubectl trims the file, and prefers it to an inline token.
    if let Some(path) = &user.token_file {
        match std::fs::read_to_string(path).as_deref().map(str::trim) {
            Ok("") => ensure!(user.token.is_some(), "the tokenFile {path} is empty"),
            Ok(token) => user.token = Some(token.into()),
            Err(error) => ensure!(user.token.is_some(), "cannot read the tokenFile {path}: {error}"),
        }
    }
    Ok(user)
}

/// The server's URL, without any password that it holds.
pub fn address_of(config: &kube::Config) -> String {
    let (url, authority) =
        (config.cluster_url.to_string(), config.cluster_url.authority().map_or("", |it| it.as_str()));
    url.replacen(authority, authority.rsplit('@').next().unwrap_or_default(), 1).trim_end_matches('/').to_owned()
}

impl Login {
    /// The client's configuration, with the time at which to ask again, unless kube keeps the credentials fresh by
    /// itself.
    pub async fn config(&self) -> anyhow::Result<(kube::Config, Option<Timestamp>)> {
        let Self::Kubeconfig(kubeconfig) = self else { return Ok((kube::Config::incluster()?, None)) };
        let mut config = kubeconfig.config().context("cannot use the kubeconfig")?;
        let (server, user) = (address_of(&config), &mut config.auth_info);
        let has_other = user.token.is_some() || user.password.is_some() || user.auth_provider.is_some();
        let expiry = match user.exec.take().filter(|_| !has_other) {
            Some(exec) => plugin::run(&exec, user).await.with_context(|| {
                format!("cannot get credentials for {server} from {}", exec.command.as_deref().unwrap_or("its plugin"))
            })?,
            None => user.token_file.as_ref().map(|_| Timestamp::now() + TOKEN_FILE_READ_EVERY),
        };
        // kube would panic on a token that no header can carry.
        let is_sendable = user.token.iter().all(|token| HeaderValue::from_str(token.expose_secret()).is_ok());
        ensure!(is_sendable, "the token for {server} holds a line break or another control character");
        Ok((config, expiry))
    }
}
