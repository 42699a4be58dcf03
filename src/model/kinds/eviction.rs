//! The Event by which upstream's updater says that it has evicted a pod.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Encoded, ObjectIdentity, Parsed};
use crate::model::{Kind, Text};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    pub pod: Text,
    pub pod_uid: Text,
}

impl Eviction {
    pub const REASON: &str = "EvictedByVPA";
}

/// A watch selects the updater's Events by their reason. Files hold other Events too, which are decoded without a pod.
pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Eviction>> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        reason: Option<Text>,
        involved_object: Option<ObjectIdentity>,
    }
    let Event { reason, involved_object } = encoded.parse()?;
    let pod = involved_object.filter(|_| reason.as_deref() == Some(Eviction::REASON)).unwrap_or_default();
    let body = Eviction { pod: pod.name, pod_uid: pod.uid };
    Ok(encoded.metadata()?.with(body, |_| false).unrelated())
}

impl Kept for Eviction {
    fn document(&self, _: &Kind) -> Value {
        json!({"reason": Self::REASON, "involvedObject": {"kind": "Pod", "name": self.pod, "uid": self.pod_uid}})
    }
}
