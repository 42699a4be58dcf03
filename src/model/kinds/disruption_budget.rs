//! A PodDisruptionBudget.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, RawCondition, RawSelector};
use crate::model::{IndexKey, Kind, Quantity, Selector, Text, Time, place_any};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct DisruptionBudget {
    /// `None` selects no pod.
    pub selector: Option<Selector>,
    /// A number or a percentage.
    pub min_available: Option<Quantity>,
    pub max_unavailable: Option<Quantity>,
    /// Whether the budget's `unhealthyPodEvictionPolicy` is `AlwaysAllow`.
    pub always_allows_unready: bool,
    /// The status's other counts move with every pod, and are not kept.
    pub exhausted: Option<ExhaustedBudget>,
}

/// The status of a budget that allows no disruption.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ExhaustedBudget {
    pub since: Option<Time>,
    pub expected_pods: i64,
}

impl DisruptionBudget {
    /// How many must stay healthy, of this many pods.
    pub fn desired_healthy(&self, expected: i64) -> i64 {
        // Kubernetes rounds both percentages up.
        let count = |amount: &Option<Quantity>| {
            let text = &amount.as_ref()?.0;
            match text.strip_suffix('%') {
                Some(percent) => Some((percent.parse::<f64>().ok()? * expected as f64 / 100.0).ceil() as i64),
                None => text.parse().ok(),
            }
        };
        let by_unavailable = count(&self.max_unavailable).map(|most| expected.saturating_sub(most).max(0));
        by_unavailable.or_else(|| count(&self.min_available)).unwrap_or(0)
    }

    /// Whether the budget goes by the replicas that the pods' controllers want, and not by the pods alone.
    pub fn needs_scale(&self) -> bool {
        self.max_unavailable.is_some() || self.min_available.as_ref().is_some_and(|amount| amount.0.ends_with('%'))
    }
}

impl Kept for DisruptionBudget {
    fn document(&self, _: &Kind) -> Value {
        let Self { selector, min_available, max_unavailable, always_allows_unready, exhausted } = self;
        let selector = selector.as_ref().map(ToString::to_string);
        let status = exhausted
            .map(|spent| json!({"disruptionsAllowed": 0, "expectedPods": spent.expected_pods, "since": spent.since}));
        let mut document = json!({
            "spec": {"selector": selector, "minAvailable": min_available, "maxUnavailable": max_unavailable},
            "status": status,
        });
        let policy = always_allows_unready.then_some("AlwaysAllow");
        place_any(&mut document, &["spec", "unhealthyPodEvictionPolicy"], json!(policy));
        document
    }

    fn index_keys(&self, namespace: &str) -> Vec<IndexKey> {
        self.selector.iter().flat_map(|selector| IndexKey::of_selector(namespace, selector)).collect()
    }
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<DisruptionBudget>> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        selector: Option<RawSelector>,
        min_available: Option<Quantity>,
        max_unavailable: Option<Quantity>,
        unhealthy_pod_eviction_policy: Option<Text>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        disruptions_allowed: Option<i64>,
        expected_pods: Option<i64>,
        conditions: Option<Vec<RawCondition>>,
    }
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Status>>()?;
    let refusal = status.conditions.iter().flatten().find(|condition| condition.is("DisruptionAllowed", "False"));
    let budget = DisruptionBudget {
        selector: spec.selector.and_then(|selector| selector.compile().ok()),
        min_available: spec.min_available,
        max_unavailable: spec.max_unavailable,
        always_allows_unready: spec.unhealthy_pod_eviction_policy.as_deref() == Some("AlwaysAllow"),
        exhausted: (status.disruptions_allowed == Some(0)).then(|| ExhaustedBudget {
            since: refusal.and_then(|refusal| refusal.last_transition_time),
            expected_pods: status.expected_pods.unwrap_or(0),
        }),
    };
    Ok(metadata.with(budget, |_| false).unrelated())
}
