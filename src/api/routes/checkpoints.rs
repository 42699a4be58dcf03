//! What VPA has learned.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::Query;
use crate::query::checkpoints::{CheckpointSummary, ListCheckpoints};
use crate::query::parameters::{CheckpointQuery, Paging, When, Within};
use crate::query::{Answer, Page};

/// What VPA has learned of each container, and the copies that are kept of it
#[utoipa::path(get, path = "/v1/checkpoints", params(Within, CheckpointQuery, When, Paging),
    responses((status = 200, description = "A page of checkpoints, by namespace and name",
        body = Answer<Page<CheckpointSummary>>)))]
pub async fn list_checkpoints(
    ask: Ask,
    (Query(Within { namespace }), Query(query)): (Query<Within>, Query<CheckpointQuery>),
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListCheckpoints { namespace, query }).await
}
