//! What every request passes before its route: origin, credentials and parameter names.
//!
//! A route is closed unless it is listed in [`OPEN`], and takes only the parameters that the
//! OpenAPI document gives it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use http_body_util::BodyExt;

use super::app::App;
use super::server::{Busy, Seat};
use crate::model::Via;
use crate::query::Problem;

/// The page holds no data, and the keyed webhooks check their own keys.
pub const OPEN: [&str; 5] = ["/livez", "/readyz", "/", "/v1/admission/{key}", "/v1/audit/{key}"];

pub struct Guard {
    pub app: Arc<App>,
    /// By route.
    pub parameters: HashMap<String, Vec<String>>,
}

pub async fn pass(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let (started, matched) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let route = matched.as_ref().map_or("", MatchedPath::as_str);
    let has_body = !http_body::Body::is_end_stream(request.body());
    let mut response = match guard.check(route, &mut request).await {
        Ok(busy) => next.run(request).await.map(|body| holding(body, busy)),
        Err(problem) => {
            match route {
                "/v1/admission" => guard.app.note_stranger(Via::Admission, &problem),
                "/v1/audit" => guard.app.note_stranger(Via::Audit, &problem),
                _ => {}
            }
            problem.into_response()
        }
    };
    guard.app.requests.observe(route, response.status(), started.elapsed());
    // A body that was left unread ends the connection, and the client must not send on it again.
    if has_body && !response.status().is_success() {
        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
    }
    let headers = response.headers_mut();
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A connection is busy until its answer has been sent. Unlike the other adapters, this one keeps the body's length.
fn holding(body: Body, busy: Option<Busy>) -> Body {
    Body::new(body.map_err(move |error| {
        let _held = &busy;
        error
    }))
}

impl Guard {
    /// A connection counts as a caller's from its first request with a token or a key.
    async fn check(&self, route: &str, request: &mut Request) -> Result<Option<Busy>, Problem> {
        let (access, seat) = (&self.app.access, request.extensions().get::<Arc<Seat>>().cloned());
        access.check_origin(request.headers())?;
        if OPEN.contains(&route) {
            let has_key = route.ends_with("{key}") && access.check_webhook_key(request.uri()).is_ok();
            return Ok(seat.filter(|_| has_key).map(|seat| seat.serve(route.into())));
        }
        let caller = access.authenticate(request.headers(), seat.as_ref().map(|seat| seat.address)).await?;
        let busy = seat.map(|seat| seat.serve(Arc::clone(&caller.name)));
        request.extensions_mut().insert(caller);
        let (Some(known), Some(query)) = (self.parameters.get(route), request.uri().query()) else { return Ok(busy) };
        match form_urlencoded::parse(query.as_bytes()).find(|(name, _)| !known.iter().any(|it| it == name)) {
            None => Ok(busy),
            Some((name, _)) if known.is_empty() => {
                Err(Problem::parameter(format!("unknown parameter {name:?}; this route takes none")))
            }
            Some((name, _)) => {
                Err(Problem::parameter(format!("unknown parameter {name:?}; this route takes {}", known.join(", "))))
            }
        }
    }
}
