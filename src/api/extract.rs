//! The parts of a request, read so that a fault in one is a problem that names it.

use std::sync::Arc;

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;

use super::access::Caller;
use super::app::App;
use super::ask::Ask;
use super::capacity::{Held, Lane};
use super::limits::{BODY_TIMEOUT, FREE_UPLOAD_KIB, MAX_BODY_BYTES, MAX_JSON_DEPTH};
use super::problem::{Code, Problem};
use crate::model::{JsonSize, Kind, Object};
use crate::source::files::{self, Manifests, Origin};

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
                .map_err(|error| Problem::parameter(format!("parameter {error}"))),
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
            Ok(_) => Err(Problem::parameter("the path has an empty namespace or name")),
            Err(rejection) => Err(Problem::parameter(rejection.body_text())),
        }
    }
}

/// A request's body, within the limits.
#[derive(Default)]
pub struct Upload {
    pub bytes: Vec<u8>,
    /// Only what has arrived counts, so a client that announces much and sends little holds nothing.
    held: Vec<Held>,
    held_kib: usize,
}

fn require_within_limit(size: u64) -> Result<(), Problem> {
    let too_large = || format!("the body is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20);
    if size <= MAX_BODY_BYTES as u64 { Ok(()) } else { Err(Problem::new(Code::BodyTooLarge, too_large())) }
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        require_within_limit(http_body::Body::size_hint(request.body()).lower())?;
        let caller = request.extensions().get::<Caller>().map(|caller| Arc::clone(&caller.name)).unwrap_or_default();
        let read = async {
            let (mut chunks, mut upload) = (request.into_body().into_data_stream(), Self::default());
            let unreadable = |error| Problem::body(format!("cannot read the body: {error}"));
            while let Some(chunk) = chunks.try_next().await.map_err(unreadable)? {
                let size = upload.bytes.len() + chunk.len();
                require_within_limit(size as u64)?;
                if let more @ 1.. = size.div_ceil(1 << 10).saturating_sub(FREE_UPLOAD_KIB + upload.held_kib) {
                    upload.held.push(app.capacity.uploads.take(&caller, more as u32)?);
                    upload.held_kib += more;
                }
                upload.bytes.extend_from_slice(&chunk);
            }
            Ok(upload)
        };
        let too_slow =
            |_| Problem::new(Code::BodyTooSlow, format!("the body took more than {} s", BODY_TIMEOUT.as_secs()));
        tokio::time::timeout(BODY_TIMEOUT, read).await.map_err(too_slow)?
    }
}

impl Upload {
    /// Whether its cost can only be small.
    pub fn is_small(&self) -> bool {
        self.held_kib == 0
    }

    /// The one manifest that a lookup is about.
    pub async fn parse_one(self, ask: &mut Ask, kinds: Vec<Kind>, namespace: String) -> Result<Object, Problem> {
        *ask = ask.clone().in_lane(if self.is_small() { Lane::Lookups } else { Lane::Queries });
        self.parse(ask, move |manifests| Ok(manifests.only(&kinds, &namespace)?)).await
    }

    /// Its quota is held for as long as `ask` is.
    pub async fn read<T: Send + 'static>(
        self,
        ask: &mut Ask,
        read: impl FnOnce(&str) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        ask.hold(self.held);
        let bytes = self.bytes;
        ask.prepare(move || read(&files::decode(&bytes))).await
    }

    /// Reads it as JSON or YAML, whatever it claims to be.
    pub async fn parse<T: Send + 'static>(
        self,
        ask: &mut Ask,
        then: impl FnOnce(Manifests) -> Result<T, Problem> + Send + 'static,
    ) -> Result<T, Problem> {
        let parsed = self.read(ask, move |text| {
            let mut manifests = Manifests::default();
            // The JSON parser limits only the fields that it decodes. The YAML parser has its own limit.
            if text.trim_start().starts_with(['{', '[']) && JsonSize::of(text.as_bytes()).depth > MAX_JSON_DEPTH {
                return Err(Problem::body(format!("the body is nested more than {MAX_JSON_DEPTH} deep")));
            }
            manifests.read(Origin::stream("the body"), text)?;
            then(manifests)
        });
        parsed.await
    }
}
