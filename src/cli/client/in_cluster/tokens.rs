//! A token for a service with `--auth kubernetes`.

use anyhow::{Context, anyhow};
use http::{HeaderValue, Request, Response, header};
use kube::client::ConfigExt;
use kube::client::middleware::AuthLayer;
use serde_json::{Value, json};
use tower::{BoxError, Layer, ServiceExt};

use super::installation::Installation;
use crate::cli::client::remote::bearer;
use crate::source::cluster::Client;

pub struct ClusterTokens {
    /// It puts the kubeconfig's token on a request, and keeps it fresh.
    own: Option<AuthLayer>,
    client: Client,
    account: String,
}

impl ClusterTokens {
    pub fn new(client: &Client, found: &Installation) -> anyhow::Result<Self> {
        let config = client.config()?;
        // One who impersonates must not get the rights of their own token.
        let own = if config.auth_info.impersonate.is_none() { config.auth_layer()? } else { None };
        Ok(Self { own, client: client.clone(), account: found.path("serviceaccounts", &found.name) })
    }

    /// The kubeconfig's own. A client certificate cannot be passed on, so then it is one of the
    /// service's account, if the user may ask for that.
    pub async fn authorization(&self) -> anyhow::Result<HeaderValue> {
        if let Some(own) = self.own().await?.filter(|it| it.as_bytes().starts_with(b"Bearer ")) {
            return Ok(own);
        }
        let request = json!({"apiVersion": "authentication.k8s.io/v1", "kind": "TokenRequest", "spec": {"expirationSeconds": 600}});
        let issued = self.client.review::<Value>(&format!("{}/token", self.account), &request).await;
        let issued = issued.context("the kubeconfig has no token to show the service; pass one with --token-file")?;
        bearer(issued.pointer("/status/token").and_then(Value::as_str).unwrap_or_default().as_bytes())
    }

    async fn own(&self) -> anyhow::Result<Option<HeaderValue>> {
        let Some(layer) = &self.own else { return Ok(None) };
        let echo = tower::service_fn(async |mut request: Request<String>| {
            Ok::<_, BoxError>(Response::new(request.headers_mut().remove(header::AUTHORIZATION)))
        });
        let echoed = layer.layer(echo).oneshot(Request::new(String::new())).await;
        Ok(echoed.map_err(|error| anyhow!("cannot get the kubeconfig's token: {error}"))?.into_body())
    }
}
