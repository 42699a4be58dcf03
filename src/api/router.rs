//! Puts the routes behind the guard.

use std::sync::Arc;

use axum::http::{Method, Uri};
use axum::{Extension, Router, middleware};

use super::app::App;
use super::guard::{self, Guard};
use super::{openapi, routes};
use crate::query::{Code, Problem};

pub fn router(app: App) -> Router {
    let (app, (router, mut document)) = (Arc::new(app), routes::all().split_for_parts());
    openapi::complete(&mut document);
    let guard = Guard { app: Arc::clone(&app), parameters: openapi::parameters(&document) };
    router
        .fallback(async |uri: Uri| {
            Problem::new(Code::NoSuchRoute, format!("there is no route {}; /openapi.json lists them", uri.path()))
        })
        .method_not_allowed_fallback(async |method: Method| {
            Problem::new(Code::MethodNotAllowed, format!("this route does not take {method}"))
        })
        .layer(middleware::from_fn_with_state(Arc::new(guard), guard::pass))
        .layer(Extension(Arc::new(document)))
        .with_state(app)
}
