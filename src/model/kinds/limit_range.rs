//! A LimitRange, as far as it bears on CPU and memory.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use super::quota::sized_only;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw};
use crate::model::{Kind, Resources, place_any};

/// One item of a LimitRange.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Limits {
    /// Whether the item bounds the sum over a pod, rather than each container.
    pub is_for_pod: bool,
    pub min: Resources,
    pub max: Resources,
    pub default: Resources,
    pub default_request: Resources,
    pub max_ratio: Resources,
}

impl Kept for Vec<Limits> {
    fn document(&self, _: &Kind) -> Value {
        json!({"spec": {"limits": Value::from_iter(self.iter().map(limits))}})
    }
}

fn limits(Limits { is_for_pod, min, max, default, default_request, max_ratio }: &Limits) -> Value {
    let r#type = if *is_for_pod { "Pod" } else { "Container" };
    let mut item =
        json!({"type": r#type, "min": min, "max": max, "default": default, "defaultRequest": default_request});
    place_any(&mut item, &["maxLimitRequestRatio"], json!(max_ratio));
    item
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Vec<Limits>>> {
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
        max_limit_request_ratio: Option<Resources>,
    }
    let Raw { metadata, spec, status: IgnoredAny } = encoded.parse::<Raw<'_, Spec, _>>()?;
    let items = spec.limits.into_iter().flatten().filter_map(|item| {
        let is_for_pod = item.r#type.filter(|it| it == "Container" || it == "Pod")? == "Pod";
        let [min, max, default, default_request, max_ratio] =
            [item.min, item.max, item.default, item.default_request, item.max_limit_request_ratio].map(sized_only);
        // The API server fills these in, but a manifest has not been through it.
        let default: Resources = max.clone().into_iter().filter(|_| !is_for_pod).chain(default).collect();
        let fallbacks = min.clone().into_iter().chain(default.clone()).filter(|_| !is_for_pod);
        let default_request = fallbacks.chain(default_request).collect();
        Some(Limits { is_for_pod, min, max, default, default_request, max_ratio })
    });
    Ok(metadata.with(items.collect(), |_| false).unrelated())
}
