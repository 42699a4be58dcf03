//! What limits a pod's size or its eviction.

use super::{Quantity, Resources, Selector, Text, Time};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub provider_id: Option<Text>,
    /// CPU and memory alone.
    pub allocatable: Resources,
}

impl Node {
    /// The label on the nodes of Karpenter, which picks a node's size to suit the pods that wait.
    pub const KARPENTER: &str = "karpenter.sh/nodepool";
}

/// A PodDisruptionBudget.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisruptionBudget {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// A number or a percentage.
    pub min_available: Option<Quantity>,
    pub max_unavailable: Option<Quantity>,
    /// Its other counts move with every pod, and are not kept.
    pub exhausted: Option<ExhaustedBudget>,
}

/// The status of a budget that allows no disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExhaustedBudget {
    pub since: Option<Time>,
    pub expected_pods: i64,
}

impl DisruptionBudget {
    /// Whether it allows no disruption even while all of this many pods are healthy.
    pub fn never_allows(&self, pods: i64) -> bool {
        // Kubernetes rounds both percentages up.
        let count = |amount: &Option<Quantity>| {
            let text = &amount.as_ref()?.0;
            match text.strip_suffix('%') {
                Some(percent) => Some((percent.parse::<f64>().ok()? * pods as f64 / 100.0).ceil()),
                None => text.parse().ok(),
            }
        };
        count(&self.max_unavailable) == Some(0.0) || count(&self.min_available).is_some_and(|it| it >= pods as f64)
    }
}

/// One item of a LimitRange.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Whether it bounds the sum over a pod, rather than each container.
    pub is_for_pod: bool,
    pub min: Resources,
    pub max: Resources,
    pub default: Resources,
    pub default_request: Resources,
}

/// A ResourceQuota. Its usage moves with every pod, and is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    /// The entries on CPU and memory.
    pub hard: Resources,
    /// Whether it counts only some pods, such as those of one priority.
    pub is_scoped: bool,
}
