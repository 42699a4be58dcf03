//! A VPA's story.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query};
use crate::query::parameters::{Paging, Period, WhichKind};
use crate::query::timeline::VpaTimeline;
use crate::query::{Answer, Page};
use crate::rules::history::timeline::Item;

/// What was done to a VPA and its target, and what became of the pods, also after its deletion
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/timeline",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, Period, Paging),
    responses((status = 200, description = "A page of items, oldest first", body = Answer<Page<Item>>)))]
pub async fn timeline(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(period), Query(paging)): (Query<WhichKind>, Query<Period>, Query<Paging>),
) -> Reply {
    ask.paged(paging).answer(VpaTimeline { vpa: which.one().key(&namespace, &name), period }).await
}
