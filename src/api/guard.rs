//! What every request passes before its route: origin, credentials and parameter names.
//!
//! A route is closed unless it is listed in [`OPEN`], and takes only the parameters that the
//! OpenAPI document gives it.

use std::collections::HashMap;
use std::net::IpAddr;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use super::app::App;
use super::limits::MAX_CONNECTIONS;
use super::problem::{Code, Problem};

/// The page holds no data, and the keyed webhooks check their own keys.
pub const OPEN: [&str; 5] = ["/livez", "/readyz", "/", "/v1/admission/{key}", "/v1/audit/{key}"];
/// What a connection beyond the limit may still ask.
const ALWAYS_SERVED: [&str; 6] = [
    "/livez",
    "/readyz",
    "/v1/admission",
    "/v1/admission/{key}",
    "/v1/namespaces/{ns}/pods/{pod}/vpa",
    "/v1/namespaces/{ns}/vpas/{vpa}",
];

/// The connection that a request came on.
#[derive(Clone, Copy)]
pub struct Peer {
    pub address: IpAddr,
    pub is_beyond_limit: bool,
}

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
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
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

impl Guard {
    async fn check(&self, route: &str, request: &mut Request) -> Result<(), Problem> {
        let peer = request.extensions().get::<Peer>().copied();
        if peer.is_some_and(|peer| peer.is_beyond_limit) && !ALWAYS_SERVED.contains(&route) {
            return Err(Problem::new(
                Code::Overloaded,
                format!("overloaded: the limit is {MAX_CONNECTIONS} connections; try again"),
            ));
        }
        self.app.access.check_origin(request.headers())?;
        if OPEN.contains(&route) {
            return Ok(());
        }
        let caller = self.app.access.authenticate(request.headers(), peer.map(|peer| peer.address)).await?;
        request.extensions_mut().insert(caller);
        let (Some(known), Some(query)) = (self.parameters.get(route), request.uri().query()) else { return Ok(()) };
        match form_urlencoded::parse(query.as_bytes()).find(|(name, _)| !known.iter().any(|it| it == name)) {
            None => Ok(()),
            Some((name, _)) if known.is_empty() => {
                Err(Problem::parameter(format!("unknown parameter {name:?}; this route takes none")))
            }
            Some((name, _)) => {
                Err(Problem::parameter(format!("unknown parameter {name:?}; this route takes {}", known.join(", "))))
            }
        }
    }
}
