//! Where to find a cluster: as kubectl finds it or, failing that, from inside a pod.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::anyhow;
use kube::config::{KubeConfigOptions, Kubeconfig as File, KubeconfigError};

use super::client::{Client, explain};

#[derive(Clone, Debug, Default)]
pub struct Kubeconfig {
    pub path: Option<PathBuf>,
    pub context: Option<String>,
}

impl Kubeconfig {
    /// Makes no request.
    pub async fn client(&self, timeout: Duration) -> anyhow::Result<Client> {
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        let loaded = async { kube::Config::from_custom_kubeconfig(self.read()?, &options).await }.await;
        let config = loaded.or_else(|error| match self.path.is_none() && self.context.is_none() {
            true => kube::Config::incluster().map_err(|_| {
                anyhow!("found no cluster: {}; pass --kubeconfig, or read files with --from", self.describe(&error))
            }),
            false => Err(anyhow!("cannot use the kubeconfig: {}", self.describe(&error))),
        })?;
        Client::new(config, timeout)
    }

    /// The context's namespace, if one is set. No credential is read for this.
    pub fn namespace(&self) -> Option<String> {
        let Ok(file) = self.read() else { return Some(kube::Config::incluster().ok()?.default_namespace) };
        let name = self.context.as_ref().or(file.current_context.as_ref())?;
        file.contexts.iter().find(|it| it.name == *name)?.context.as_ref()?.namespace.clone()
    }

    pub fn contexts(&self) -> anyhow::Result<Vec<String>> {
        let file = self.read().map_err(|error| anyhow!("cannot use the kubeconfig: {}", self.describe(&error)))?;
        anyhow::ensure!(!file.contexts.is_empty(), "the kubeconfig has no contexts");
        Ok(file.contexts.into_iter().map(|context| context.name).collect())
    }

    fn read(&self) -> Result<File, KubeconfigError> {
        if let Some(path) = &self.path {
            return File::read_from(path);
        }
        // kubectl passes over the entries that don't exist, where kube would fail.
        let listed = std::env::var_os("KUBECONFIG").unwrap_or_default();
        let files = std::env::split_paths(&listed).filter(|path| path.exists()).map(File::read_from);
        files.reduce(|first, next| first?.merge(next?)).unwrap_or_else(File::read)
    }

    fn describe(&self, error: &KubeconfigError) -> String {
        let choices = || match self.read().map(|file| file.contexts).unwrap_or_default().as_slice() {
            [] => "it has no contexts".to_owned(),
            contexts => format!("--context may be {}", itertools::join(contexts.iter().map(|it| &it.name), ", ")),
        };
        match error {
            KubeconfigError::CurrentContextNotSet => format!("no context is current ({})", choices()),
            KubeconfigError::LoadContext(name) => format!("there is no context {name:?} ({})", choices()),
            // A parser's message quotes the file, which holds credentials.
            _ => explain(error).lines().next().unwrap_or_default().to_owned(),
        }
    }
}
