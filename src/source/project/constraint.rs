//! PodDisruptionBudgets, LimitRanges and ResourceQuotas, as far as they bear on CPU and memory.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::Decoded;
use super::raw::{Parsed, Raw, RawCondition, RawSelector};
use crate::model::{Body, DisruptionBudget, ExhaustedBudget, Limits, Quantity, Quota, Resource, Resources};

/// The entries on CPU and memory, also under a quota's names for them.
pub fn sized_only(amounts: Option<Resources>) -> Resources {
    let resource = |name: &str| Resource::named(name.trim_start_matches("requests.").trim_start_matches("limits."));
    amounts.into_iter().flatten().filter(|(name, _)| resource(name).is_some()).collect()
}

pub fn disruption_budget(json: &str) -> Decoded<Parsed> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        selector: Option<RawSelector>,
        min_available: Option<Quantity>,
        max_unavailable: Option<Quantity>,
    }
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Status {
        disruptions_allowed: Option<i64>,
        expected_pods: Option<i64>,
        conditions: Option<Vec<RawCondition>>,
    }
    let Raw { metadata, spec, status } = Raw::<Spec, Status>::parse(json)?;
    let refusal = status.conditions.iter().flatten().find(|condition| condition.is("DisruptionAllowed", "False"));
    let budget = DisruptionBudget {
        selector: spec.selector.and_then(|selector| selector.compile().ok()),
        min_available: spec.min_available,
        max_unavailable: spec.max_unavailable,
        exhausted: (status.disruptions_allowed == Some(0)).then(|| ExhaustedBudget {
            since: refusal.and_then(|refusal| refusal.last_transition_time),
            expected_pods: status.expected_pods.unwrap_or(0),
        }),
    };
    Ok(metadata.with(Body::DisruptionBudget(budget), |_| false).unrelated())
}

pub fn limit_range(json: &str) -> Decoded<Parsed> {
    #[derive(Default, Deserialize)]
    struct Spec {
        limits: Option<Vec<Item>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Item {
        r#type: Option<String>,
        min: Option<Resources>,
        max: Option<Resources>,
        default: Option<Resources>,
        default_request: Option<Resources>,
    }
    let Raw { metadata, spec, status: IgnoredAny } = Raw::<Spec, _>::parse(json)?;
    let items = spec.limits.into_iter().flatten().filter_map(|item| {
        let is_for_pod = item.r#type.filter(|it| it == "Container" || it == "Pod")? == "Pod";
        let [min, max, default, default_request] =
            [item.min, item.max, item.default, item.default_request].map(sized_only);
        // The API server fills these in, but a manifest has not been through it.
        let default: Resources = max.clone().into_iter().filter(|_| !is_for_pod).chain(default).collect();
        let fallbacks = min.clone().into_iter().chain(default.clone()).filter(|_| !is_for_pod);
        let default_request = fallbacks.chain(default_request).collect();
        Some(Limits { is_for_pod, min, max, default, default_request })
    });
    Ok(metadata.with(Body::LimitRange(items.collect()), |_| false).unrelated())
}

pub fn quota(json: &str) -> Decoded<Parsed> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        hard: Option<Resources>,
        scopes: Option<Vec<IgnoredAny>>,
        scope_selector: Option<IgnoredAny>,
    }
    let Raw { metadata, spec, status: IgnoredAny } = Raw::<Spec, _>::parse(json)?;
    let is_scoped = spec.scope_selector.is_some() || spec.scopes.is_some_and(|scopes| !scopes.is_empty());
    Ok(metadata.with(Body::Quota(Quota { hard: sized_only(spec.hard), is_scoped }), |_| false).unrelated())
}
