//! A ResourceQuota, as far as it bears on CPU and memory.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw};
use crate::model::{Kind, Resource, Resources};

/// A quota's usage moves with every pod, and is not kept.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Quota {
    /// The entries on CPU and memory.
    pub hard: Resources,
    /// Whether the quota counts only some pods, such as those of one priority.
    pub is_scoped: bool,
}

impl Kept for Quota {
    fn document(&self, _: &Kind) -> Value {
        json!({"spec": {"hard": self.hard, "scoped": self.is_scoped}})
    }
}

/// The entries on CPU and memory, also under a quota's names for them.
pub fn sized_only(amounts: Option<Resources>) -> Resources {
    let resource = |name: &str| Resource::named(name.trim_start_matches("requests.").trim_start_matches("limits."));
    amounts.into_iter().flatten().filter(|(name, _)| resource(name).is_some()).collect()
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Quota>> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        hard: Option<Resources>,
        scopes: Option<Vec<IgnoredAny>>,
        scope_selector: Option<IgnoredAny>,
    }
    let Raw { metadata, spec, status: IgnoredAny } = encoded.parse::<Raw<'_, Spec, _>>()?;
    let is_scoped = spec.scope_selector.is_some() || spec.scopes.is_some_and(|scopes| !scopes.is_empty());
    Ok(metadata.with(Quota { hard: sized_only(spec.hard), is_scoped }, |_| false).unrelated())
}
