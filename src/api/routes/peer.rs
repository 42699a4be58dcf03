//! The one route between replicas. Its bytes are theirs alone, and change between versions.

use std::sync::Arc;

use axum::extract::{FromRequest, Request};
use axum::http::header;
use axum::response::IntoResponse;

use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::api::extract::Upload;
use crate::api::limits::MAX_BODY_BYTES;
use crate::model::PeerRequest;
use crate::query::Problem;
use crate::service::reply_to_peer;
use crate::store::wire;

/// What another replica asks, to catch up and to learn who wrote
#[utoipa::path(post, path = "/v1/peer", request_body(content = String, content_type = "application/octet-stream"),
    responses((status = 200, description = "The reply", content_type = "application/octet-stream", body = String)))]
pub async fn peer(ask: Ask, request: Request) -> Reply {
    ask.app.access.require_backup(&ask.caller, &ask.app.state).await?;
    let upload = Upload::from_request(request, &ask.app).await?;
    let request =
        wire::decode_request(&upload.bytes, MAX_BODY_BYTES).map_err(|error| Problem::body(error.to_string()))?;
    let (state, mut ask) = (Arc::clone(&ask.app.state), ask.trusted());
    let is_large = !matches!(request, PeerRequest::Greeting | PeerRequest::Claims(_));
    if let PeerRequest::Claims(Some(cursor)) = request {
        state.stopping.run_until_cancelled(state.claims.feed.wait_for_news(cursor)).await;
    }
    ask = ask.in_lane(if is_large { Lane::Peers } else { Lane::Lookups });
    let reply = move || wire::encode_reply(&reply_to_peer(&state, &request)?).map_err(Problem::internal);
    Ok(([(header::CONTENT_TYPE, "application/octet-stream")], ask.prepare(reply).await?).into_response())
}
