//! Which VPA controls a pod.

use serde::Deserialize;
use utoipa::IntoParams;

use crate::api::ask::{Answer, Ask, Context, Reply};
use crate::api::extract::{Named, Query, Upload, When};
use crate::api::problem::Problem;
use crate::model::{Key, Kind, Object};
use crate::rules::Sight;
use crate::rules::matching::{PodMatch, match_pod};
use crate::rules::owners::OwnerLink;

/// The pod, or why it can't be seen.
pub fn find_pod(context: &Context<'_>, namespace: &str, name: &str) -> Result<Result<Object, String>, Problem> {
    if !context.may_read(&Kind::POD, namespace) {
        return Err(Problem::forbidden(format!("you may not list pods in {namespace}")));
    }
    let key = Kind::POD.key(namespace, name);
    match context.view.find(&key)? {
        Sight::Found(pod) => Ok(Ok(*pod)),
        Sight::Unknown(cause) => Ok(Err(cause)),
        Sight::Missing => Err(missing(context, &key)),
    }
}

pub fn missing(context: &Context<'_>, key: &Key) -> Problem {
    Problem::not_found(match context.is_past {
        true => format!("there was no {key} at that moment"),
        false => format!("there is no {key}"),
    })
}

/// Leaves out the owners of kinds that are hidden from the caller.
pub fn visible_links(context: &Context<'_>, mut chain: Vec<OwnerLink>) -> Vec<OwnerLink> {
    let is_stored = |key: &Key| context.snapshot.holds_kind(&key.kind, &key.namespace);
    chain.retain(|link| context.may_read(&link.owner.kind, &link.owner.namespace) || !is_stored(&link.owner));
    chain
}

fn explain(context: &Context<'_>, pod: &Object) -> Result<PodMatch, Problem> {
    let matched = match_pod(context.view, pod, &context.settings)?;
    Ok(PodMatch { owner_chain: visible_links(context, matched.owner_chain), ..matched })
}

/// Which VPA controls a pod, and why
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}/vpa",
    params(("ns" = String, Path), ("pod" = String, Path), When),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<PodMatch>)))]
pub async fn pod_vpa(ask: Ask, Named(namespace, name): Named, Query(when): Query<When>) -> Reply<PodMatch> {
    let ask = ask.within(Some(&namespace)).at(&when).lookup();
    ask.answer(move |context| match find_pod(context, &namespace, &name)? {
        Ok(pod) => explain(context, &pod),
        Err(cause) => Ok(PodMatch::unknown(cause)),
    })
    .await
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DefaultNamespace {
    /// For manifests that name none.
    #[param(default = "default")]
    namespace: Option<String>,
}

impl DefaultNamespace {
    pub fn get(self) -> String {
        self.namespace.unwrap_or_else(|| "default".into())
    }
}

/// Which VPA would control a pod that need not exist
#[utoipa::path(post, path = "/v1/match", params(When, DefaultNamespace),
    request_body(description = "A Pod manifest", content((Object = "application/json"), (String = "application/yaml"))),
    responses((status = 200, description = "The VPA, or null, with the reasoning", body = Answer<PodMatch>)))]
pub async fn match_manifest(
    ask: Ask,
    Query(when): Query<When>,
    Query(default): Query<DefaultNamespace>,
    upload: Upload,
) -> Reply<PodMatch> {
    let pod = upload.parse(&ask.app, move |manifests| manifests.only(&[Kind::POD], &default.get())).await?;
    ask.within(Some(&pod.key.namespace)).at(&when).lookup().answer(move |context| explain(context, &pod)).await
}
