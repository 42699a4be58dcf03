//! A Node: its size, and what leads to its Machine.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::Kept;
use super::quota::sized_only;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, non_empty};
use crate::model::{ClusterApi, Kind, Resources, Text, place_any};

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

impl Kept for Node {
    fn document(&self, _: &Kind) -> Value {
        let mut document = json!({"spec": {"providerID": self.provider_id}});
        place_any(&mut document, &["status", "allocatable"], json!(self.allocatable));
        document
    }
}

pub fn decode(encoded: Encoded<'_>, api: &ClusterApi) -> Decoded<Parsed<Node>> {
    #[derive(Default, Deserialize)]
    struct Spec {
        #[serde(rename = "providerID")]
        provider_id: Option<Text>,
    }
    #[derive(Default, Deserialize)]
    struct Status {
        allocatable: Option<Resources>,
    }
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Status>>()?;
    let kept = ["machine", "cluster-namespace", "cluster-name"].map(|name| api.key(name));
    let body = Node { provider_id: non_empty(spec.provider_id), allocatable: sized_only(status.allocatable) };
    let mut node = metadata.with(body, |key| kept.iter().any(|it| it == key));
    node.meta.labels.retain(|key| key == Node::KARPENTER);
    Ok(node)
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
pub mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{METADATA, Schema};

    pub const NODE: Schema = &[
        METADATA,
        (2, "spec", Message(&[(3, "providerID", Text)])),
        (3, "status", Message(&[(2, "allocatable", Map(&Wrapped))])),
    ];
}
