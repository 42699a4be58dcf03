//! The token that a command shows to a service: from a file, or by way of the kubeconfig.

use std::path::Path;

use anyhow::Context;
use http::HeaderValue;
use serde_json::{Value, json};

use crate::config::tokens::bearer;
use crate::source::cluster::Client;

pub enum Credentials {
    None,
    Fixed(HeaderValue),
    /// With the path of the service's account.
    Cluster(Client, String),
}

impl Credentials {
    pub fn of(file: &[u8]) -> anyhow::Result<Self> {
        bearer(file).map(Self::Fixed)
    }

    pub fn of_file(path: &Path) -> anyhow::Result<Self> {
        let file = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
        Self::of(&file).with_context(|| path.display().to_string())
    }

    /// For one request, since a cluster's token expires.
    pub async fn authorization(&self) -> anyhow::Result<Option<HeaderValue>> {
        Ok(match self {
            Self::None => None,
            Self::Fixed(header) => Some(header.clone()),
            Self::Cluster(client, account) => Some(from_cluster(client, account).await?),
        })
    }
}

/// The kubeconfig's own token. A client certificate cannot be passed on, so then it is one of the
/// service's account, if the user may ask for that.
async fn from_cluster(client: &Client, account: &str) -> anyhow::Result<HeaderValue> {
    if let Some(own) = client.bearer().await? {
        return Ok(own);
    }
    let request =
        json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": 600}});
    let issued = client.review::<Value>(&format!("{account}/token"), &request).await;
    let issued = issued.context("the kubeconfig has no token to show the service; pass one with --token-file")?;
    bearer(issued.pointer("/status/token").and_then(Value::as_str).unwrap_or_default().as_bytes())
}
