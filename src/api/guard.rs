//! What every request passes before its route: origin, credentials and parameter names.
//!
//! A route is closed unless it is listed in [`OPEN`], and takes only the parameters that the
//! OpenAPI document gives it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use axum::extract::{MatchedPath, Request, State};
use axum::http::{HeaderValue, Method, StatusCode, Uri, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use axum::{Extension, Router};

use super::access::Caller;
use super::metrics::RequestMetrics;
use super::problem::Problem;
use super::{App, openapi, routes};

const PROBES: [&str; 2] = ["/livez", "/readyz"];
/// The page holds no data, and the keyed webhook checks its own key.
pub const OPEN: [&str; 4] = ["/livez", "/readyz", "/", "/v1/admission/{key}"];

/// Marks the requests of a connection beyond the limit.
#[derive(Clone, Copy)]
pub struct ProbesOnly;

struct Guard {
    app: Arc<App>,
    parameters: HashMap<String, Vec<String>>,
    metrics: Arc<RequestMetrics>,
}

pub fn router(app: Arc<App>) -> anyhow::Result<Router> {
    let (router, mut document) = routes::all().split_for_parts();
    openapi::complete(&mut document);
    let metrics = Arc::new(RequestMetrics::new()?);
    let guard =
        Guard { app: Arc::clone(&app), parameters: openapi::parameters(&document), metrics: Arc::clone(&metrics) };
    let shared = Arc::new(Shared { document, metrics });
    Ok(router
        .fallback(async |uri: Uri| {
            Problem::not_found(format!("there is no route {}; /openapi.json lists them", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(StatusCode::METHOD_NOT_ALLOWED, format!("this route does not take {method}"))
        })
        .layer(middleware::from_fn_with_state(Arc::new(guard), pass))
        .layer(Extension(shared))
        .with_state(app))
}

/// What belongs to the router rather than to the service behind it.
pub struct Shared {
    pub document: utoipa::openapi::OpenApi,
    pub metrics: Arc<RequestMetrics>,
}

async fn pass(State(guard): State<Arc<Guard>>, mut request: Request, next: Next) -> Response {
    let (started, matched) = (Instant::now(), request.extensions().get::<MatchedPath>().cloned());
    let route = matched.as_ref().map_or("", MatchedPath::as_str);
    let has_body = !http_body::Body::is_end_stream(request.body());
    let mut response = match guard.check(route, &mut request).await {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    guard.metrics.observe(route, response.status(), started.elapsed());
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
        if request.extensions().get::<ProbesOnly>().is_some() && !PROBES.contains(&route) {
            return Err(Problem::unavailable(format!(
                "overloaded: the limit is {} connections; try again",
                super::limits::MAX_CONNECTIONS
            )));
        }
        if let Some(access) = self.app.access.get() {
            access.check_origin(request.headers())?;
        }
        if OPEN.contains(&route) {
            return Ok(());
        }
        let caller = Caller::authenticate(&self.app, request.headers()).await?;
        request.extensions_mut().insert(caller);
        let (Some(known), Some(query)) = (self.parameters.get(route), request.uri().query()) else { return Ok(()) };
        match form_urlencoded::parse(query.as_bytes()).find(|(name, _)| !known.iter().any(|it| it == name)) {
            None => Ok(()),
            Some((name, _)) if known.is_empty() => {
                Err(Problem::bad_request(format!("unknown parameter {name:?}; this route takes none")))
            }
            Some((name, _)) => {
                Err(Problem::bad_request(format!("unknown parameter {name:?}; this route takes {}", known.join(", "))))
            }
        }
    }
}
