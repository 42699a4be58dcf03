//! What a pass does to one pod, with the reasons for that and their wording.

use std::fmt;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{Resize, Resource, Role, Text, Time, abridged, clipped, count};
use crate::rules::upstream::capping::{Autoscaler, Cap, Capped};
use crate::rules::upstream::installation::Basis;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::setup::{Idle, Setup};
use crate::rules::upstream::size::{ContainerUnits, PodSize, QosClass};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    Keep(Rest),
    Resize(Motive),
    /// With why a resize would not do, in a mode that tries one first.
    Evict(Motive, Option<Obstacle>),
    Blocked(Motive, Vec<Obstacle>),
}

/// Why the updater wants to change a pod.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Motive {
    NoRequest {
        container: Text,
        resource: Resource,
    },
    BelowLowerBound {
        container: Text,
        resource: Resource,
        request: u64,
        bound: Capped,
    },
    AboveUpperBound {
        container: Text,
        resource: Resource,
        request: u64,
        bound: Capped,
    },
    QuickOom {
        container: Text,
    },
    /// The pod is old, and this far from the target.
    Drifted {
        difference: f64,
    },
    BoostOver,
}

/// Why the updater does not want to change a pod.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Rest {
    ModeNeverUpdates(Text),
    NotScheduled,
    Boosted,
    NoRecommendation,
    WithinBounds,
    TooYoung { difference: f64, until: Time },
    OomChangesNothing,
    EvictionRequirements,
}

/// Why the updater may not or cannot change a pod that is due.
#[derive(Clone, Debug, PartialEq, strum::IntoStaticStr)]
pub enum Obstacle {
    UpdaterIdle(Idle),
    FeatureGateOff(&'static str),
    /// The basis is that of the updater's flag, where the VPA has no `minReplicas`.
    TooFewReplicas {
        pods: i64,
        min: i64,
        basis: Option<Basis>,
    },
    NoneReady,
    ScaledToZero,
    Tolerance {
        running: i64,
        wanted: i64,
    },
    /// `is_permanent` if it would allow none with every pod healthy. `since` is from its status.
    DisruptionBudget {
        name: Text,
        is_permanent: bool,
        since: Option<Time>,
    },
    SeveralBudgets(Vec<Text>),
    NotStarted,
    ResizeUnfinished(Resize, Option<Time>),
    QosClassChanges(QosClass, QosClass),
    ResizeRefused(String),
}

impl Motive {
    pub fn is_outside_bounds(&self) -> bool {
        matches!(self, Self::NoRequest { .. } | Self::BelowLowerBound { .. } | Self::AboveUpperBound { .. })
    }

    /// What can be said of the pod: `requests cpu 100m for main, below the lower bound of 300m`.
    pub fn describe(&self, is_past: bool) -> String {
        let (requests, is) = if is_past { ("requested", "was") } else { ("requests", "is") };
        let outside =
            |container: &Text, resource: &Resource, request: &u64, bound: &Capped, [side, name, verb]: [&str; 3]| {
                let [mut request_text, mut bound_text] =
                    [*request, bound.value].map(|amount| resource.show_units(amount));
                if request_text == bound_text {
                    [request_text, bound_text] =
                        [*request, bound.value].map(|amount| resource.quantity(amount).0.into());
                }
                // A cap that works the other way is not what put the pod outside.
                let is_cause = |cap: &&Cap| {
                    matches!(
                        (cap, side),
                        (Cap::LimitRange(_), _) | (Cap::MinAllowed, "below") | (Cap::MaxAllowed | Cap::Limit, "above")
                    )
                };
                let bound = match bound.cap.as_ref().filter(is_cause) {
                    Some(cap) => format!("the {bound_text} that {cap} {verb}"),
                    None => format!("the {name} bound of {bound_text}"),
                };
                format!("{requests} {resource} {request_text} for {}, {side} {bound}", clipped(container))
            };
        match self {
            Self::NoRequest { container, resource } => format!("{requests} no {resource} for {}", clipped(container)),
            Self::BelowLowerBound { container, resource, request, bound } => {
                outside(container, resource, request, bound, ["below", "lower", "leaves"])
            }
            Self::AboveUpperBound { container, resource, request, bound } => {
                outside(container, resource, request, bound, ["above", "upper", "allows"])
            }
            Self::QuickOom { container } => format!("was OOM-killed in {} soon after that started", clipped(container)),
            Self::Drifted { difference } => {
                format!("{is} old and {:.0}% off the target, though within the bounds", difference * 100.0)
            }
            Self::BoostOver => format!("{is} past its startup boost"),
        }
    }
}

impl Obstacle {
    /// The mode `InPlace` needs a feature gate of its name.
    pub fn to_mode(vpa: &Autoscaler, setup: &Setup<'_>) -> Option<Self> {
        const GATE: &str = "InPlace";
        (vpa.record.mode == GATE && !setup.has_gate(Role::Updater, GATE)).then_some(Self::FeatureGateOff(GATE))
    }

    /// What the API server has against every resize of a pod to a VPA's target.
    pub fn to_resizing(pod: &PodSize, vpa: &Autoscaler, ranges: &Ranges) -> Option<Self> {
        let (from, to) = (pod.qos_class(), vpa.applied_to(pod, ranges, ContainerUnits::is_main).qos_class());
        (from != to).then_some(Self::QosClassChanges(from, to))
    }
}

impl fmt::Display for Rest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ModeNeverUpdates(mode) => write!(f, "mode {} leaves running pods alone", clipped(mode)),
            Self::NotScheduled => f.write_str("it has no node, and the updater does not see such pods"),
            Self::Boosted => f.write_str("it is in its startup boost"),
            Self::NoRecommendation => f.write_str("there is no recommendation for the containers that VPA sees"),
            Self::WithinBounds => f.write_str("it is within the bounds, and near the target"),
            Self::TooYoung { difference, until } => write!(
                f,
                "it is within the bounds; at {:.0}% off the target, it is due from {}",
                difference * 100.0,
                until.in_seconds()
            ),
            Self::OomChangesNothing => f.write_str("it was OOM-killed, but its replacement would be no different"),
            Self::EvictionRequirements => f.write_str("the VPA's evictionRequirements rule the change out"),
        }
    }
}

impl fmt::Display for Obstacle {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let replicas = |number: &i64| count(usize::try_from(*number).unwrap_or(0), "replica");
        match self {
            Self::UpdaterIdle(idle) => idle.fmt(f),
            Self::FeatureGateOff(gate) => write!(f, "the updater's feature gate {gate} is off"),
            Self::TooFewReplicas { pods, min, basis } => {
                let whose = match basis {
                    None => "minReplicas is",
                    Some(Basis::Assumed) => "the updater's --min-replicas is assumed to be",
                    Some(_) => "the updater's --min-replicas is",
                };
                let pods = count(usize::try_from(*pods).unwrap_or(0), "live pod");
                write!(f, "its workload has {pods}, and {whose} {min}")
            }
            Self::NoneReady => f.write_str("the updater skips a DaemonSet that has no ready pod"),
            Self::ScaledToZero => f.write_str("its controller wants no replicas"),
            Self::Tolerance { running, wanted } => {
                write!(f, "the eviction tolerance makes it wait while only {running} of {} run", replicas(wanted))
            }
            Self::DisruptionBudget { name, .. } => write!(f, "PodDisruptionBudget {name} allows no disruption"),
            Self::SeveralBudgets(names) => {
                write!(
                    f,
                    "the API server evicts no pod that is under several PodDisruptionBudgets: {}",
                    abridged(names, ", ")
                )
            }
            Self::NotStarted => f.write_str("a pod is not resized before it has started"),
            Self::ResizeUnfinished(resize, _) => f.write_str(match resize {
                Resize::Infeasible => "its node finds the resize infeasible",
                Resize::Deferred => "its node has no room for the resize",
                Resize::InProgress => "its last resize is still in progress",
                Resize::Error => "its last resize has failed",
            }),
            Self::QosClassChanges(from, to) => write!(f, "a resize may not change its QoS class from {from} to {to}"),
            Self::ResizeRefused(cause) => write!(f, "the resize is refused, since {cause}"),
        }
    }
}

/// What the updater's next pass does to a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Next {
    pub action: Action,
    /// One word. With `Evict` and `Resize`, it is why the pod is due:
    ///
    /// - `NoRequest`, `BelowLowerBound`, `AboveUpperBound`: A request in force is missing, or outside its bounds
    ///   after the caps.
    /// - `QuickOom`: A container was OOM-killed soon after its start, and the target differs from its requests.
    /// - `Drifted`: The pod is old enough, and far enough from the target.
    /// - `BoostOver`: Its startup boost has run out.
    ///
    /// With `Blocked`, it is the first obstacle:
    ///
    /// - `UpdaterIdle`: The updater is down, ignores the namespace, or finds the admission controller's Lease
    ///   lapsed or missing.
    /// - `TooFewReplicas`: The controller has fewer pods than `minReplicas`, or else than the updater's minimum.
    /// - `Tolerance`: The pass has taken its share of the replicas, or too many are down. A later pass may take the
    ///   pod.
    /// - `NoneReady`, `ScaledToZero`: The DaemonSet has no ready pod, or the controller wants none.
    /// - `DisruptionBudget`, `SeveralBudgets`: The API server would refuse the eviction.
    /// - `NotStarted`, `ResizeUnfinished`, `FeatureGateOff`: The pod cannot be resized yet, or the updater lacks
    ///   the mode's feature gate.
    /// - `QosClassChanges`, `ResizeRefused`: The resize would change the pod's QoS class, or exceed a LimitRange, a
    ///   quota or what its node can allocate.
    ///
    /// With `Keep`, it is why the pod is not due, such as `WithinBounds` or `NotScheduled`.
    pub reason: String,
    pub message: String,
}

/// What the updater's next pass does to a pod.
///
/// - `Evict`: It evicts the pod.
/// - `Resize`: It resizes the pod in place.
/// - `Blocked`: It wants to do one of those, and may not.
/// - `Unknown`: It goes by something that cannot be seen.
/// - `Keep`: It leaves the pod alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema, strum::Display)]
#[schema(as = NextAction)]
pub enum Action {
    Evict,
    Resize,
    Blocked,
    Unknown,
    Keep,
}

/// Why the updater evicted or resized a pod.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cause {
    /// One of the reasons that a pod's `next` has with `Evict` and `Resize`.
    pub reason: String,
    pub message: String,
}

impl Next {
    pub fn new(action: Action, reason: &str, message: impl ToString) -> Self {
        Self { action, reason: reason.to_owned(), message: message.to_string() }
    }
}

impl Step {
    pub fn action_and_reason(&self) -> (Action, &'static str) {
        match self {
            Self::Keep(rest) => (Action::Keep, rest.into()),
            Self::Resize(motive) => (Action::Resize, motive.into()),
            Self::Evict(motive, _) => (Action::Evict, motive.into()),
            Self::Blocked(motive, obstacles) => (Action::Blocked, obstacles.first().map_or(motive.into(), Into::into)),
        }
    }
}

impl From<&Step> for Next {
    fn from(step: &Step) -> Self {
        let message = match step {
            Step::Keep(rest) => rest.to_string(),
            Step::Resize(motive) | Step::Evict(motive, None) => format!("it {}", motive.describe(false)),
            Step::Evict(motive, Some(obstacle)) => format!("it {}, and {obstacle}", motive.describe(false)),
            Step::Blocked(motive, obstacles) => {
                format!("it {}, but {}", motive.describe(false), obstacles.iter().join("; and "))
            }
        };
        let (action, reason) = step.action_and_reason();
        Self { action, reason: reason.to_owned(), message }
    }
}
