//! A pod, and which VPA controls it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::parameters::WithRecommendations;
use super::{Code, Context, Problem, Question};
use crate::model::{Key, Object, Pod, Resources};
use crate::rules::plans::NextSteps;
use crate::rules::sizing::sizes::{self, ContainerSize, Sizes};
use crate::rules::upstream::matching::{MatchReason, PodMatch, match_pod};
use crate::rules::upstream::owners::LinkState;
use crate::rules::upstream::updater::{Action, Next};

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct PodSummary {
    #[serde(flatten)]
    pub key: Key,
    pub node: Option<String>,
    pub phase: Option<String>,
    /// The phase, unless one of these says more: `Terminating`, `CrashLoopBackOff`, `Unschedulable`,
    /// `ResizeInfeasible`, `ResizeDeferred`, `ResizeInProgress` or `ResizeError`.
    pub state: Option<String>,
    /// The restarts of all its containers.
    pub restarts: i64,
    /// The containers whose latest end was for want of memory.
    pub oom_killed: Vec<String>,
    /// Whether VPA's webhook saw it.
    pub admitted: bool,
    /// In force, by container.
    #[schema(value_type = BTreeMap<String, BTreeMap<String, String>>)]
    pub requests: BTreeMap<String, Resources>,
    #[schema(value_type = BTreeMap<String, BTreeMap<String, String>>)]
    pub limits: BTreeMap<String, Resources>,
    pub next: Next,
}

impl PodSummary {
    pub(super) fn new(object: &Object, next: Next) -> Self {
        let pod = object.pod().cloned().unwrap_or_default();
        let limits = sizes::limits_in_force(&pod);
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
            limits,
            next,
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

#[derive(Clone)]
pub struct GetPod {
    pub pod: Key,
    pub wanted: WithRecommendations,
}

impl Question for GetPod {
    type Answer = PodDetail;
    const IS_LOOKUP: bool = true;

    fn namespace(&self) -> Option<&str> {
        Some(&self.pod.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        let pod = context.find_pod(&self.pod)?.map_err(|cause| Problem::new(Code::KindUnseen, cause))?;
        let matched = match_pod(context.view, &pod, context.settings)?;
        let next = match &matched.vpa {
            Some(vpa) => NextSteps::of(&context.scope(&vpa.namespace)?.surroundings(), vpa)?.for_pod(&pod),
            None if matched.reason == MatchReason::Unknown => Next::new(Action::Unknown, "Unknown", &matched.message),
            None => Next::new(Action::Keep, "NoVpa", &matched.message),
        };
        let top = matched.owner_chain.iter().find(|link| link.state == LinkState::Top);
        let vpa = matched.vpa.map(|vpa| context.recommending(context.find(&vpa)?, &self.wanted)).transpose()?;
        let containers = sizes::containers(
            context.view,
            &Sizes::of(pod.pod()),
            top.and_then(|it| it.object.as_deref()),
            vpa.map(|it| it.version).as_ref(),
        )?;
        Ok(PodDetail { summary: PodSummary::new(&pod, next), containers })
    }
}

#[derive(Clone)]
pub struct PodVpa {
    pub pod: Key,
}

impl Question for PodVpa {
    type Answer = PodMatch;
    const IS_LOOKUP: bool = true;

    fn namespace(&self) -> Option<&str> {
        Some(&self.pod.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        match context.find_pod(&self.pod)? {
            Ok(pod) => explain(context, &pod),
            Err(cause) => Ok(PodMatch::unknown(cause)),
        }
    }
}

/// Which VPA would control a pod that need not exist.
#[derive(Clone)]
pub struct MatchManifest {
    pub pod: Object,
}

impl Question for MatchManifest {
    type Answer = PodMatch;
    const IS_LOOKUP: bool = true;

    fn namespace(&self) -> Option<&str> {
        Some(&self.pod.key.namespace)
    }

    fn answer(&self, context: &Context<'_>) -> Result<Self::Answer, Problem> {
        explain(context, &self.pod)
    }
}

fn explain(context: &Context<'_>, pod: &Object) -> Result<PodMatch, Problem> {
    let matched = match_pod(context.view, pod, context.settings)?;
    Ok(PodMatch { owner_chain: context.visible_links(matched.owner_chain), ..matched })
}
