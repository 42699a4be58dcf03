//! The parts of a request, read so that a fault in one is a problem that names it.

use std::sync::Arc;

use axum::body::{Body, BodyDataStream};
use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use futures::TryStreamExt;
use serde::de::DeserializeOwned;

use super::access::Caller;
use super::app::App;
use super::ask::Ask;
use super::capacity::{self, Held, Lane};
use super::limits::{BODY_TIMEOUT, FREE_UPLOAD_KIB, MAX_BODY_BYTES, MAX_JSON_DEPTH};
use crate::model::{JsonSize, Kind, Object};
use crate::query::{Code, Problem};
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

/// Why a body was not read, if its request was dropped halfway.
pub const HUNG_UP: &str = "its connection was closed";

/// A request's body, within the limits.
pub struct Upload {
    pub bytes: Vec<u8>,
    /// Only what has arrived counts, so a client that announces much and sends little holds nothing.
    held: Held,
    held_kib: usize,
}

fn too_large() -> Problem {
    Problem::new(Code::BodyTooLarge, format!("the body is larger than the limit of {} MiB", MAX_BODY_BYTES >> 20))
}

impl FromRequest<Arc<App>> for Upload {
    type Rejection = Problem;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Problem> {
        if http_body::Body::size_hint(request.body()).lower() > MAX_BODY_BYTES as u64 {
            return Err(too_large());
        }
        let mut upload = Self::new(app, request.extensions().get::<Caller>().map_or("", |caller| &caller.name));
        upload.fill_whole(request.into_body()).await?;
        Ok(upload)
    }
}

impl Upload {
    pub fn new(app: &App, caller: &str) -> Self {
        Self { bytes: Vec::new(), held: app.capacity.uploads.open(caller), held_kib: 0 }
    }

    /// After a failure, `bytes` has what came before it.
    pub async fn fill_whole(&mut self, body: Body) -> Result<(), Problem> {
        let has_ended = self.fill(&mut body.into_data_stream(), MAX_BODY_BYTES, 0).await?;
        if has_ended { Ok(()) } else { Err(too_large()) }
    }

    /// Reads until it has more than `enough`, and returns whether the body ended first. The bytes that the
    /// caller has `kept` of earlier pieces count against the quota too.
    pub async fn fill(&mut self, body: &mut BodyDataStream, enough: usize, kept: usize) -> Result<bool, Problem> {
        let lost = capacity::lost([&self.held]);
        let read = async {
            let unreadable = |error| Problem::body(format!("cannot read the body: {error}"));
            while self.bytes.len() <= enough {
                let Some(chunk) = body.try_next().await.map_err(unreadable)? else { return Ok(true) };
                self.bytes.extend_from_slice(&chunk);
                let kib = (kept + self.bytes.len()).div_ceil(1 << 10);
                if let more @ 1.. = kib.saturating_sub(FREE_UPLOAD_KIB + self.held_kib) {
                    self.held.grow(more)?;
                    self.held_kib += more;
                }
            }
            Ok(false)
        };
        let too_slow =
            |_| Problem::new(Code::BodyTooSlow, format!("the body took more than {} s", BODY_TIMEOUT.as_secs()));
        tokio::time::timeout(BODY_TIMEOUT, lost.or(read)).await.map_err(too_slow)??
    }

    /// Whether its cost can only be small.
    pub fn is_small(&self) -> bool {
        self.held_kib == 0
    }

    /// The one manifest that a lookup is about.
    pub async fn parse_one(self, ask: &mut Ask, kinds: Vec<Kind>, namespace: String) -> Result<Object, Problem> {
        *ask = ask.clone().in_lane(if self.is_small() { Lane::Lookups } else { Lane::Queries });
        self.parse(ask, move |manifests| Ok(manifests.only(&kinds, &namespace)?)).await
    }

    /// The body's quota is held for as long as `ask` is.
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
