//! The probes, and how the service is doing.

use std::sync::Arc;

use axum::extract::State;
use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::app::App;
use crate::api::ask::{Ask, Reply};
use crate::api::capacity::Lane;
use crate::api::extract::Query;
use crate::query::status::{GetStatus, Status};
use crate::query::{Answer, Code, Problem};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Readiness {
    /// Also fail while this run has yet to catch up and a peer may be current.
    #[serde(default)]
    current: bool,
}

/// Whether the process is alive
#[utoipa::path(get, path = "/livez", responses((status = 200, description = "It is", body = String)))]
pub async fn livez() -> &'static str {
    "ok\n"
}

/// Whether the store holds a finished sync, from this run or an earlier one
///
/// It therefore still passes while the API server is out of reach. The metric `vpa_index_synced` tells that.
#[utoipa::path(get, path = "/readyz", params(Readiness),
    responses((status = 200, description = "It does", body = String)))]
pub async fn readyz(State(app): State<Arc<App>>, Query(asked): Query<Readiness>) -> Result<&'static str, Problem> {
    if !app.state.is_ready() {
        Err(Problem::new(Code::NotSynced, "the first sync has not finished"))
    } else if asked.current && app.state.lags_behind_peer() {
        Err(Problem::new(Code::NotSynced, "it is catching up, and a peer may be current"))
    } else {
        Ok("ok\n")
    }
}

/// Sources, settings and the store
///
/// It answers before the first sync too.
#[utoipa::path(get, path = "/v1/status", responses((status = 200, description = "The status", body = Answer<Status>)))]
pub async fn status(ask: Ask) -> Reply {
    ask.in_lane(Lane::Lookups).answer(GetStatus).await
}
