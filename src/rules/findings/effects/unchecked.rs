//! What a rule needed and could not have.
//!
//! | Out of sight | Not checked |
//! |---|---|
//! | History | `EvictionLoop`, `SpecFlapping`, `UpdateOverdue` |
//! | When a VPA was turned on | `NotAdmitted` |
//! | Events | `EvictionLoop`, `ReplacementFailed` |
//! | The pods that came and went in a gap | `EvictionLoop` |
//! | VPA's components | `ComponentDown` |
//! | Checkpoints | `LearningLost`, and one cause of `RecommendationStale` |
//! | PodDisruptionBudgets | `UpdateOverdue`, `EvictsAllAtOnce`, and one cause of `UpdateBlocked` |
//! | LimitRanges | Their cap, and what that could change of `UpdateBlocked` and of a foreseen `DoesNotFit` |
//! | ResourceQuotas | A foreseen `DoesNotFit` |
//! | Nodes | `DoesNotFit` on nodes |
//!
//! Each is said only where the rule could have applied, as when an evicting VPA has running pods.

use crate::model::Kind;
use crate::rules::findings::{Reason, Scope};

/// How every sentence about something unchecked begins.
pub const NOT_CHECKED: &str = "not checked for";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Unchecked {
    History,
    /// The log does not reach back to when the VPA was turned on.
    Activation,
    /// The log has a gap where it would say which pods were evicted.
    Gap,
    Components,
    Evictions,
    Checkpoints,
    Budgets,
    LimitRanges,
    Quotas,
    Nodes,
}

impl Unchecked {
    pub fn hides(self) -> &'static [Reason] {
        use Reason::*;
        match self {
            Self::History => &[EvictionLoop, SpecFlapping, UpdateOverdue],
            Self::Activation => &[NotAdmitted],
            Self::Gap => &[EvictionLoop],
            Self::Components => &[ComponentDown],
            Self::Evictions => &[EvictionLoop, ReplacementFailed],
            Self::Checkpoints => &[LearningLost, RecommendationStale],
            Self::Budgets => &[UpdateBlocked, UpdateOverdue, EvictsAllAtOnce],
            Self::LimitRanges => &[RecommendationCapped, UpdateBlocked, DoesNotFit],
            Self::Quotas | Self::Nodes => &[DoesNotFit],
        }
    }

    /// Whether the lack is about what has happened, which no proposal can change.
    pub fn is_of_the_past(self) -> bool {
        !matches!(self, Self::Budgets | Self::LimitRanges | Self::Quotas | Self::Nodes)
    }

    /// The sentence names the namespace only where the cause is particular to that.
    pub fn describe(self, Scope { view, namespace, platform, .. }: Scope<'_>) -> String {
        let blind = |kind: &Kind| {
            let is_alike = view.sources().state(kind, "") == view.sources().state(kind, namespace);
            view.sources()
                .blind_spot(kind, if is_alike { "" } else { namespace })
                .map(|spot| spot.to_string())
                .unwrap_or_default()
        };
        let cause = match self {
            Self::History => "that takes the history of the last hour, which `serve` records of a cluster".into(),
            Self::Activation => {
                format!("no history says whether a VPA in {namespace} was on when its pods were created")
            }
            Self::Gap => format!("pods that VPA evicted in {namespace} came and went in a gap of the history"),
            Self::Components => "VPA's components were not found; --vpa-namespace says where they run".into(),
            Self::Evictions => blind(&Kind::EVENT),
            Self::Checkpoints if view.sources().shows(&Kind::CHECKPOINT, namespace) => {
                "the recommender keeps no checkpoints of some VPAs, as with --storage=prometheus".into()
            }
            Self::Checkpoints => blind(&Kind::CHECKPOINT),
            Self::Budgets => blind(&Kind::DISRUPTION_BUDGET),
            Self::LimitRanges => blind(&Kind::LIMIT_RANGE),
            Self::Quotas => blind(&Kind::QUOTA),
            Self::Nodes => platform
                .capacity
                .largest
                .clone()
                .err()
                .unwrap_or_else(|| "nodes of an unknown size may be added".into()),
        };
        format!("{NOT_CHECKED} {}: {cause}", itertools::join(self.hides(), ", "))
    }
}
