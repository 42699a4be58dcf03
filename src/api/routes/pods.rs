//! Which VPA controls a pod.

use crate::api::ask::{Ask, Reply};
use crate::api::context::{Answer, Context};
use crate::api::extract::{Named, Query, Upload};
use crate::api::parameters::{DefaultNamespace, When};
use crate::api::problem::Problem;
use crate::model::{Kind, Object};
use crate::rules::matching::{PodMatch, match_pod};

fn explain(context: &Context<'_>, pod: &Object) -> Result<PodMatch, Problem> {
    let matched = match_pod(context.view, pod, context.settings)?;
    Ok(PodMatch { owner_chain: context.visible_links(matched.owner_chain), ..matched })
}

/// Which VPA controls a pod, and why
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/vpa",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<PodMatch>)))]
pub async fn pod_vpa(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.look_up(move |context| match context.find_pod(&namespace, &name)? {
        Ok(pod) => explain(context, &pod),
        Err(cause) => Ok(PodMatch::unknown(cause)),
    })
    .await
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
    ask.within(Some(&pod.key.namespace)).at(&when).look_up(move |context| explain(context, &pod)).await
}
