//! HPAs, in `autoscaling/v1`, `v2` and the betas between.

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::Decoded;
use super::raw::{Parsed, Raw, RawLink};
use crate::model::{Body, Hpa, ResourceMetric};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    scale_target_ref: Option<RawLink>,
    metrics: Option<Vec<Metric>>,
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
struct Target {
    r#type: Option<String>,
}

pub fn hpa(json: &str) -> Decoded<Parsed> {
    let Raw { metadata, spec, status: IgnoredAny } = Raw::<Spec, _>::parse(json)?;
    let metrics = match spec.metrics.filter(|metrics| !metrics.is_empty()) {
        // The default, and all that v1 can express.
        None => vec![ResourceMetric { resource: "cpu".into(), container: None, utilization: true }],
        Some(metrics) => {
            let sources = metrics.into_iter().filter_map(|it| it.resource.or(it.container_resource));
            Vec::from_iter(sources.map(|source| ResourceMetric {
                utilization: source.target_average_utilization.is_some()
                    || source.target.and_then(|it| it.r#type).as_deref() == Some("Utilization"),
                resource: source.name,
                container: source.container,
            }))
        }
    };
    let hpa = Hpa { target: spec.scale_target_ref.unwrap_or_default().into(), metrics };
    Ok(metadata.with(Body::Hpa(hpa), |_| false))
}
