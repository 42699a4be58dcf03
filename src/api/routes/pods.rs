//! A pod, and which VPA controls it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::api::ask::{Ask, Reply};
use crate::api::context::{Answer, Context};
use crate::api::extract::{Named, Query, Upload};
use crate::api::parameters::{DefaultNamespace, When, WithRecommendations};
use crate::api::problem::{Code, Problem};
use crate::model::{Key, Kind, Object, Pod, Resources};
use crate::rules::matching::{PodMatch, match_pod};
use crate::rules::owners::LinkState;
use crate::rules::sizes::{self, ContainerSize, Tally};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSummary {
    #[serde(flatten)]
    pub key: Key,
    pub node: Option<String>,
    pub phase: Option<String>,
    /// The phase, unless one of these says more: `Terminating`, `CrashLoopBackOff`, `Unschedulable`,
    /// `ResizeInfeasible`, `ResizeDeferred`, `ResizeInProgress` or `ResizeError`.
    #[serde(default)]
    pub state: Option<String>,
    /// Of all its containers.
    #[serde(default)]
    pub restarts: i64,
    /// The containers whose latest end was for want of memory.
    #[serde(default)]
    pub oom_killed: Vec<String>,
    /// Whether VPA's webhook saw it.
    #[serde(default)]
    pub admitted: bool,
    /// In force, by container.
    #[serde(default)]
    #[schema(value_type = BTreeMap<String, BTreeMap<String, String>>)]
    pub requests: BTreeMap<String, Resources>,
}

impl From<&Object> for PodSummary {
    fn from(object: &Object) -> Self {
        let pod = object.pod().cloned().unwrap_or_default();
        let (requests, Pod { node, phase, status, .. }) = (sizes::in_force(&pod), pod);
        let state = match status.resize {
            _ if object.meta.deleting.is_some() => Some("Terminating".into()),
            _ if status.containers.iter().any(|it| it.is_crash_looping) => Some("CrashLoopBackOff".into()),
            _ if status.is_unschedulable => Some("Unschedulable".into()),
            resize => resize.map(|resize| format!("Resize{resize}")).or_else(|| phase.as_deref().map(String::from)),
        };
        Self {
            key: object.key.clone(),
            node: node.map(String::from),
            phase: phase.map(String::from),
            state,
            restarts: status.containers.iter().fold(0, |sum, it| it.restarts.saturating_add(sum)),
            oom_killed: status
                .containers
                .into_iter()
                .filter(|it| it.oom_kill.is_some())
                .map(|status| status.name.into())
                .collect(),
            admitted: object.meta.is_admitted(),
            requests,
        }
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
pub struct PodDetail {
    #[serde(flatten)]
    pub summary: PodSummary,
    /// What it requests, beside its top controller's template and its VPA's numbers.
    pub containers: Vec<ContainerSize>,
}

/// One pod: its state and its size
#[utoipa::path(get, path = "/v1/namespaces/{ns}/pods/{pod}",
    params(("ns" = String, Path), ("pod" = String, Path), WithRecommendations, When),
    responses((status = 200, description = "The pod", body = Answer<PodDetail>)))]
pub async fn get_pod(
    ask: Ask,
    Named(namespace, name): Named,
    (Query(wanted), Query(when)): (Query<WithRecommendations>, Query<When>),
) -> Reply {
    let ask = ask.within(Some(&namespace)).at(&when);
    ask.look_up(move |context| {
        let pod = context.find_pod(&namespace, &name)?.map_err(|cause| Problem::new(Code::KindUnseen, cause))?;
        let (matched, mut tally) = (match_pod(context.view, &pod, context.settings)?, Tally::default());
        tally.add(pod.pod().map(sizes::in_force).unwrap_or_default());
        let top = matched.owner_chain.iter().find(|link| link.state == LinkState::Top);
        let vpa = matched.vpa.map(|vpa| context.recommending(context.find(&vpa)?, &wanted)).transpose()?;
        let containers =
            sizes::containers(&tally, top.and_then(|it| it.object.as_deref()), vpa.map(|it| it.version).as_ref())?;
        Ok(PodDetail { summary: (&*pod).into(), containers })
    })
    .await
}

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
