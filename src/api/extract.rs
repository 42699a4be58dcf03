//! The parts of a request, read so that a fault in one is a problem that names it.

use std::str::FromStr;
use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use futures::TryStreamExt;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::sync::OwnedSemaphorePermit;
use utoipa::IntoParams;

use super::App;
use super::limits::{BODY_TIMEOUT, check_json_depth, check_size};
use super::problem::Problem;
use crate::model::Time;
use crate::source::files::{self, Manifests};
use crate::store::Moment;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct When {
    /// Answer as of this sequence number or RFC 3339 time.
    #[param(value_type = Option<String>)]
    #[serde(default, deserialize_with = "parsed")]
    pub at: Option<Moment>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Within {
    /// Only this namespace.
    pub namespace: Option<String>,
}

impl FromStr for Moment {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let time = || time_in_query(text).map_err(|cause| format!("{cause}, nor a sequence number"));
        text.parse().map(Self::Seq).or_else(|_| time().map(Self::Time))
    }
}

/// The `+` of an offset that was not escaped arrives as a space.
fn time_in_query(text: &str) -> Result<Time, String> {
    text.parse().or_else(|cause: String| text.replace(' ', "+").parse().map_err(|_: String| cause))
}

pub fn time<'de, D: serde::Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    time_in_query(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn parsed<'de, D: serde::Deserializer<'de>, T: FromStr<Err = String>>(deserializer: D) -> Result<Option<T>, D::Error> {
    String::deserialize(deserializer)?.parse().map(Some).map_err(serde::de::Error::custom)
}

/// Some of the query's parameters. The guard has already refused any that the route does not have.
pub struct Query<T>(pub T);

impl<T: DeserializeOwned + Send, S: Sync> FromRequestParts<S> for Query<T> {
    type Rejection = Problem;

    fn from_request_parts(parts: &mut Parts, _: &S) -> impl Future<Output = Result<Self, Problem>> {
        // An empty value is how a form or a script says "not set".
        let pairs = parts
            .uri
            .query()
            .unwrap_or("")
            .split('&')
            .filter(|pair| pair.split_once('=').is_none_or(|(_, value)| !value.is_empty()));
        let query = itertools::join(pairs, "&");
        let pairs = serde_urlencoded::Deserializer::new(form_urlencoded::parse(query.as_bytes()));
        std::future::ready(
            serde_path_to_error::deserialize(pairs)
                .map(Self)
                .map_err(|error| Problem::bad_request(format!("parameter {error}"))),
        )
    }
}

/// A route's namespace and name.
pub struct Named(pub String, pub String);

impl<S: Send + Sync> FromRequestParts<S> for Named {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, state: &S) -> Result<Self, Problem> {
        match axum::extract::Path::<(String, String)>::from_request_parts(parts, state).await {
            Ok(axum::extract::Path((namespace, name))) if !namespace.is_empty() && !name.is_empty() => {
                Ok(Self(namespace, name))
            }
            Ok(_) => Err(Problem::bad_request("the path has an empty namespace or name")),
            Err(rejection) => Err(Problem::bad_request(rejection.body_text())),
        }
    }
}

/// A request's body, within the limits.
pub struct Upload {
    pub bytes: Vec<u8>,
    permit: Option<OwnedSemaphorePermit>,
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        check_size(http_body::Body::size_hint(request.body()).lower())?;
        let read = async {
            let (mut chunks, mut upload) =
                (request.into_body().into_data_stream(), Self { bytes: Vec::new(), permit: None });
            let unreadable = |error| Problem::bad_request(format!("cannot read the body: {error}"));
            while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
                app.capacity.admit_upload(&mut upload.permit, upload.bytes.len() + chunk.len())?;
                upload.bytes.extend_from_slice(&chunk);
            }
            Ok(upload)
        };
        tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(|_| {
            Problem::new(StatusCode::REQUEST_TIMEOUT, format!("the body took more than {} s", BODY_TIMEOUT.as_secs()))
        })?
    }
}

impl Upload {
    /// Reads it as JSON or YAML, whatever it claims to be, off the threads that serve requests.
    pub async fn parse<T: Send + 'static>(
        self,
        app: &App,
        then: impl FnOnce(Manifests) -> Result<T, String> + Send + 'static,
    ) -> Result<T, Problem> {
        let permits = app.capacity.admit(true).await?;
        let parsed = tokio::task::spawn_blocking(move || {
            let (upload, _permits, mut manifests) = (self, permits, Manifests::default());
            let text = files::decode(&upload.bytes);
            check_json_depth(&text)?;
            manifests.read("the body", &text)?;
            then(manifests)
        });
        parsed
            .await
            .map_err(|error| Problem::new(StatusCode::INTERNAL_SERVER_ERROR, error.to_string()))?
            .map_err(Problem::bad_request)
    }
}
