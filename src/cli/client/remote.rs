//! A running service, as `--server` or `--in-cluster` names it.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use axum::body::Body;
use bytes::Bytes;
use http::{Request, header};
use http_body_util::BodyExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::credentials::Credentials;
use super::in_cluster;
use super::request::Uri;
use crate::cli::flags::ServerFlags;
use crate::query::{Answer, AsOf, Problem};
use crate::source::cluster::Kubeconfig;
use crate::transport::{Server, Transport, parse_url};

/// For an answer to begin, and for each further part of it.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const SERVER: Server = Server { program: "`vpa-index serve`", ca_flag: "--ca-file" };

pub struct Remote {
    transport: Transport,
    credentials: Credentials,
}

impl Remote {
    /// `None` if the flags name no service.
    pub async fn named_by(flags: &ServerFlags, kubeconfig: &Kubeconfig) -> anyhow::Result<Option<Self>> {
        if let Some(place) = &flags.in_cluster {
            let (transport, credentials) = in_cluster::connect(kubeconfig, place, flags, SERVER).await?;
            return Ok(Some(Self { transport, credentials }));
        }
        let Some(url) = &flags.server else { return Ok(None) };
        let uri = parse_url(url)
            .filter(|uri| uri.query().is_none())
            .with_context(|| format!("--server {url:?} is not a URL such as http://127.0.0.1:8080"))?;
        let base = uri.to_string().trim_end_matches('/').to_owned();
        let transport = Transport::new(base, flags.ca_file.as_deref(), SERVER)?;
        let credentials = flags.token_file.as_deref().map_or(Ok(Credentials::None), Credentials::of_file)?;
        Ok(Some(Self { transport, credentials }))
    }

    /// A GET, or with a body a POST. A refusal is a [`Problem`].
    pub async fn send(&self, Uri(uri): Uri, body: Option<String>) -> anyhow::Result<Body> {
        let request = Request::builder().method(if body.is_some() { "POST" } else { "GET" }).uri(uri);
        let mut request = request.body(body.unwrap_or_default().into())?;
        let authorization = self.credentials.authorization().await?;
        request.headers_mut().extend(authorization.map(|value| (header::AUTHORIZATION, value)));
        let response = self.transport.send(request, ANSWER_TIMEOUT).await?;
        let status = response.status();
        if status.is_success() {
            return Ok(response.into_body());
        }
        match serde_json::from_slice::<Problem>(&whole(response.into_body()).await.unwrap_or_default()) {
            Ok(problem) => Err(problem.into()),
            Err(_) => bail!("the server answered {status}; --server is the URL of a vpa-index, not of a cluster"),
        }
    }

    pub async fn ask<T: DeserializeOwned>(&self, uri: Uri, body: Option<String>) -> anyhow::Result<Answer<T>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Dated {
            as_of: AsOf,
        }
        let json = whole(self.send(uri, body).await?).await?;
        // Reading it twice takes a fraction of the memory that serde needs to take a flattened answer apart.
        let read = || {
            Ok(Answer { as_of: serde_json::from_slice::<Dated>(&json)?.as_of, body: serde_json::from_slice(&json)? })
        };
        read().map_err(|error: serde_json::Error| match error.is_data() {
            true => anyhow!("cannot make sense of the answer; is the server another version of vpa-index?: {error}"),
            false => anyhow!("the answer is not JSON; is the server a vpa-index?: {error}"),
        })
    }
}

async fn whole(body: Body) -> anyhow::Result<Bytes> {
    Ok(tokio::time::timeout(ANSWER_TIMEOUT, body.collect()).await.context("the answer stalled")??.to_bytes())
}
