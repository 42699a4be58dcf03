//! HPAs, in `autoscaling/v1`, `v2` and the betas between.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, RawLink};
use crate::model::{Kind, Link, place_any};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hpa {
    pub target: Link,
    /// Only the metrics on a container resource: no other metric can collide with a VPA.
    pub metrics: Vec<ResourceMetric>,
    /// The replica count, where `minReplicas` and `maxReplicas` leave no other.
    pub pinned_at: Option<i64>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ResourceMetric {
    pub resource: String,
    /// `None` means the whole pod.
    pub container: Option<String>,
    /// Whether the target is relative to the requests, rather than an absolute average.
    pub utilization: bool,
}

impl Kept for Hpa {
    fn document(&self, _: &Kind) -> Value {
        let metrics = self.metrics.iter().map(|metric| {
            let target = json!({"type": if metric.utilization { "Utilization" } else { "AverageValue" }});
            match &metric.container {
                None => json!({"resource": {"name": metric.resource, "target": target}}),
                Some(container) => json!({"containerResource": {
                    "name": metric.resource, "container": container, "target": target,
                }}),
            }
        });
        let mut document = json!({"spec": {"scaleTargetRef": self.target, "metrics": Value::from_iter(metrics)}});
        place_any(&mut document, &["spec", "pinnedAt"], json!(self.pinned_at));
        document
    }
}

/// Where v1 keeps the metrics that it has no field for.
const V1_METRICS: &str = "autoscaling.alpha.kubernetes.io/metrics";

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Option<RawLink>,
    min_replicas: Option<i64>,
    max_replicas: Option<i64>,
    metrics: Option<Vec<Metric>>,
    #[serde(rename = "targetCPUUtilizationPercentage")]
    v1_cpu_utilization: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Metric {
    resource: Option<Source>,
    container_resource: Option<Source>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    name: String,
    container: Option<String>,
    target: Option<Target>,
    target_average_utilization: Option<IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Target {
    r#type: Option<String>,
    average_value: Option<IgnoredAny>,
    average_utilization: Option<IgnoredAny>,
}

impl Target {
    /// The HPA controller goes by the number that is set, whatever `type` says.
    fn is_utilization(&self) -> bool {
        self.average_value.is_none()
            && (self.average_utilization.is_some() || self.r#type.as_deref() == Some("Utilization"))
    }
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Hpa>> {
    let Raw { metadata, spec, status: IgnoredAny } = encoded.parse::<Raw<'_, Spec, _>>()?;
    let annotated = || serde_json::from_str(&metadata.annotation(V1_METRICS)?).ok();
    let listed: Vec<Metric> = spec.metrics.or_else(annotated).unwrap_or_default();
    let has_cpu = listed.is_empty() || spec.v1_cpu_utilization.is_some();
    let sources = listed.into_iter().filter_map(|it| it.resource.or(it.container_resource));
    let metrics = sources.map(|source| ResourceMetric {
        utilization: source.target_average_utilization.is_some() || source.target.is_some_and(|it| it.is_utilization()),
        resource: source.name,
        container: source.container,
    });
    let cpu = has_cpu.then(|| ResourceMetric { resource: "cpu".into(), container: None, utilization: true });
    let hpa = Hpa {
        target: spec.scale_target_ref.unwrap_or_default().into(),
        metrics: metrics.chain(cpu).collect(),
        pinned_at: spec.max_replicas.filter(|max| *max == spec.min_replicas.unwrap_or(1)),
    };
    Ok(metadata.with(hpa, |_| false))
}
