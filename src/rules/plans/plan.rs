//! One VPA's plan, as an answer has it.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Key, Resource, Resources, Severity, Text, Time};
use crate::rules::findings::Finding;
use crate::rules::learning::Learning;
use crate::rules::sizing::Amount;
use crate::rules::upstream::size::ContainerUnits;
use crate::rules::upstream::updater::{Next, Tally};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Plan {
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    pub vpa: Key,
    /// The `updateMode` that the plan is for. Null if the VPA could not be decoded.
    #[schema(value_type = Option<String>)]
    pub mode: Option<Text>,
    pub target: Option<Key>,
    pub verdict: Verdict,
    /// The target's live pods. Null where they cannot be seen.
    pub pods: Option<usize>,
    /// What most of them have today or, without any, the template.
    pub containers: Vec<ContainerResources>,
    /// Null where the target or its template is unknown.
    pub next_pod: Option<PlannedPod>,
    /// Null, like `resizes`, where they cannot be told.
    pub evictions: Option<Tally>,
    pub resizes: Option<Tally>,
    /// In cores.
    pub cpu: Change,
    /// In bytes.
    pub memory: Change,
    /// Of the container that has learned least, where a checkpoint says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learning: Option<Learning>,
    /// What the next pass does, once for each action and reason. The message is that of the first such pod.
    pub next: Vec<NextForPods>,
    pub risks: Vec<Risk>,
    /// Those that hold once the mode does.
    pub findings: Vec<Finding>,
    /// With `since`, where there was a recommendation to go by.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub past: Option<Past>,
    /// What the plan rests on that could not be read.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub assumed: Vec<String>,
    /// What may make it wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

/// Whether a plan can be followed without harm.
///
/// - `Safe`: Neither of the others applies. Pods may still be evicted.
/// - `Risky`: The plan has a risk, or an error or a warning that is not accepted.
/// - `Unknown`: No risk is seen, but something in `unknown` could hide one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
#[schema(as = PlanVerdict)]
pub enum Verdict {
    Safe,
    Risky,
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct ContainerResources {
    #[schema(value_type = String)]
    pub name: Text,
    #[schema(value_type = BTreeMap<String, String>)]
    pub requests: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub limits: Resources,
}

/// The template's pod after the API server's defaults and VPA's webhook.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct PlannedPod {
    pub containers: Vec<ContainerResources>,
    /// Why the API server would not take it in the place of one of today's.
    pub refused: Option<String>,
}

/// Of the requests, by the pods that are changed and run afterwards. Null where the passes cannot be told.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = RequestChange)]
pub struct Change {
    pub freed: Option<Amount>,
    pub added: Option<Amount>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct NextForPods {
    #[serde(flatten)]
    pub next: Next,
    pub pods: usize,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Risk {
    pub reason: RiskReason,
    pub message: String,
}

/// What could go wrong when the updater acts.
///
/// - `NoReadyPod`: A pass takes down the last ready pod, or may do so whenever that pod is due.
/// - `ReplacementFails`: A new pod is refused, or fits no node.
/// - `EvictsAgain`: Each replacement is due again. Only the first round of evictions is counted.
/// - `CannotResize`: An in-place mode has to evict, or does nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema, strum::Display)]
pub enum RiskReason {
    NoReadyPod,
    ReplacementFails,
    EvictsAgain,
    CannotResize,
}

/// Had the mode held throughout.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[schema(as = PlanPast)]
pub struct Past {
    /// The first recommendation in the period, which may be later than was asked for.
    pub since: Time,
    pub evictions: usize,
    pub resizes: usize,
    /// In cores.
    pub cpu: Averages,
    /// In bytes.
    pub memory: Averages,
    /// The history has thinned hours or gaps, or no longer has the pods. `assumed` says which.
    pub approximate: bool,
}

/// Over the period, for all the pods together.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Averages {
    pub requested: Amount,
    pub would_request: Amount,
}

impl From<&ContainerUnits> for ContainerResources {
    fn from(ContainerUnits { name, requests, limits, .. }: &ContainerUnits) -> Self {
        Self { name: name.clone(), requests: requests.quantities(), limits: limits.quantities() }
    }
}

impl Plan {
    /// The plan's share in a total: a target that may be far off frees nothing for sure.
    pub fn counted_change(&self, resource: Resource) -> Change {
        let (change, is_tentative) = (self.change(resource), self.learning.is_some_and(|learning| learning.tentative));
        Change { freed: change.freed.filter(|_| !is_tentative), ..change }
    }

    /// A plan that says nothing yet.
    pub(super) fn blank(vpa: Key, mode: Option<Text>, target: Option<Key>) -> Self {
        let (cluster_name, pods, containers, next_pod, evictions, resizes, cpu, memory) = Default::default();
        let (learning, next, risks, findings, past, assumed, unknown) = Default::default();
        Self {
            cluster_name,
            vpa,
            mode,
            target,
            verdict: Verdict::Unknown,
            pods,
            containers,
            next_pod,
            evictions,
            resizes,
            cpu,
            memory,
            learning,
            next,
            risks,
            findings,
            past,
            assumed,
            unknown,
        }
    }

    pub(super) fn judged(self, findings: Vec<Finding>) -> Self {
        let is_harm = |finding: &Finding| finding.severity != Severity::Info && finding.accepted.is_none();
        let verdict = match self.unknown.is_empty() {
            _ if !self.risks.is_empty() || findings.iter().any(is_harm) => Verdict::Risky,
            true => Verdict::Safe,
            false => Verdict::Unknown,
        };
        Self { verdict, findings, ..self }
    }

    pub fn change(&self, resource: Resource) -> Change {
        if resource == Resource::Cpu { self.cpu } else { self.memory }
    }
}

impl Past {
    pub fn averages(&self, resource: Resource) -> Averages {
        if resource == Resource::Cpu { self.cpu } else { self.memory }
    }
}
