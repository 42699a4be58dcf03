//! The Event by which upstream's updater says that it has evicted a pod.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, ObjectIdentity, Parsed, Raw};
use crate::model::{Kind, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: Text,
    pub pod_uid: Text,
}

impl Eviction {
    pub const REASON: &str = "EvictedByVPA";
}

/// The watch selects them by their reason.
pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Eviction>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        involved_object: Option<ObjectIdentity>,
    }
    let pod = encoded.parse::<Event>()?.involved_object.unwrap_or_default();
    let body = Eviction { pod: pod.name, pod_uid: pod.uid };
    Ok(encoded.parse::<Raw<'_, IgnoredAny, IgnoredAny>>()?.metadata.with(body, |_| false).unrelated())
}

impl Kept for Eviction {
    fn document(&self, _: &Kind) -> Value {
        json!({"reason": Self::REASON, "involvedObject": {"kind": "Pod", "name": self.pod, "uid": self.pod_uid}})
    }
}
