//! VPAs that share a target.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Query, Upload};
use crate::model::Kind;
use crate::query::overlaps::{CheckOverlap, ListOverlaps};
use crate::query::parameters::{DefaultNamespace, Paging, When, Within};
use crate::query::{Answer, Page};
use crate::rules::upstream::overlap::{Overlap, OverlapCheck};

/// Targets with more than one VPA
#[utoipa::path(get, path = "/v1/overlaps", params(Within, When, Paging),
    responses((status = 200, description = "A page of overlaps", body = Answer<Page<Overlap>>)))]
pub async fn list_overlaps(
    ask: Ask,
    Query(Within { namespace }): Query<Within>,
    (Query(when), Query(paging)): (Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListOverlaps { namespace }).await
}

/// Whether the overlap policy would allow a VPA
#[utoipa::path(post, path = "/v1/overlaps/check", params(When, DefaultNamespace),
    request_body(description = "A VPA manifest", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The verdict", body = Answer<OverlapCheck>)))]
pub async fn check_overlap(
    mut ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply {
    let vpa = upload.parse_one(&mut ask, Kind::VPAS.into(), default.get()).await?;
    ask.at(&when).answer(CheckOverlap { vpa }).await
}
