//! VPAs, and the pods that they control.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query};
use crate::query::parameters::{Paging, VpaQuery, When, WhichKind, WithRecommendations, Within};
use crate::query::pods::PodSummary;
use crate::query::vpas::{GetVpa, ListVpas, VpaDetail, VpaPods, VpaSummary};
use crate::query::{Answer, Page};

/// VPAs of both kinds
#[utoipa::path(get, path = "/v1/vpas", params(Within, VpaQuery, WhichKind, WithRecommendations, When, Paging),
    responses((status = 200, description = "A page of VPAs", body = Answer<Page<VpaSummary>>)))]
pub async fn list_vpas(
    ask: Ask,
    (Query(Within { namespace }), Query(query), Query(which)): (Query<Within>, Query<VpaQuery>, Query<WhichKind>),
    (Query(wanted), Query(when), Query(paging)): (Query<WithRecommendations>, Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(ListVpas { namespace, query, which, wanted }).await
}

/// One VPA
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, WithRecommendations, When),
    responses((status = 200, description = "The VPA", body = Answer<VpaDetail>)))]
pub async fn get_vpa(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(wanted), Query(when)): (Query<WhichKind>, Query<WithRecommendations>, Query<When>),
) -> Reply {
    ask.at(&when).answer(GetVpa { vpa: which.one().key(&namespace, &name), wanted }).await
}

/// The pods that a VPA controls
#[utoipa::path(get, path = "/v1/namespaces/{ns}/vpas/{vpa}/pods",
    params(("ns" = String, Path), ("vpa" = String, Path), WhichKind, When, Paging),
    responses((status = 200, description = "A page of pods", body = Answer<Page<PodSummary>>)))]
pub async fn vpa_pods(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(which), Query(when), Query(paging)): (Query<WhichKind>, Query<When>, Query<Paging>),
) -> Reply {
    ask.at(&when).paged(paging).answer(VpaPods { vpa: which.one().key(&namespace, &name) }).await
}
