//! A pod, and which VPA controls it.

use crate::api::ask::{Ask, Reply};
use crate::api::extract::{Named, Query, Upload};
use crate::model::Kind;
use crate::query::Answer;
use crate::query::parameters::{DefaultNamespace, When, WithRecommendations};
use crate::query::pods::{GetPod, MatchManifest, PodDetail, PodVpa};
use crate::rules::upstream::matching::PodMatch;

/// One pod: its state and its size
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}",
    params(("ns" = String, Path), ("pod" = String, Path), WithRecommendations, When),
    responses((status = 200, description = "The pod", body = Answer<PodDetail>)))]
pub async fn get_pod(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(wanted), Query(when)): (Query<WithRecommendations>, Query<When>),
) -> Reply {
    ask.at(&when).answer(GetPod { pod: Kind::POD.key(&namespace, &name), wanted }).await
}

/// Which VPA controls a pod, and why
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/vpa",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<PodMatch>)))]
pub async fn pod_vpa(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply {
    ask.at(&when).answer(PodVpa { pod: Kind::POD.key(&namespace, &name) }).await
}

/// Which VPA would control a pod that need not exist
#[utoipa::path(post, path = "/v1/match", params(When, DefaultNamespace),
    request_body(description = "A Pod manifest", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<PodMatch>)))]
pub async fn match_manifest(
    mut ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply {
    let pod = upload.parse_one(&mut ask, vec![Kind::POD], default.get()).await?;
    ask.at(&when).answer(MatchManifest { pod }).await
}
