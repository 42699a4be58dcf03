//! A Node: its size, and what leads to its Machine.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::Kept;
use super::quota::sized_only;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, non_empty};
use crate::model::{ClusterApi, Kind, Labels, Resources, Text, Time, place_any};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Node {
    pub provider_id: Option<Text>,
    /// CPU and memory alone.
    pub allocatable: Resources,
    /// The kubelet's version, if that is GKE's, whose VPA has other defaults.
    pub gke_version: Option<Text>,
}

impl Node {
    const KARPENTER: &str = "karpenter.sh/nodepool";
    const EKS_COMPUTE: &str = "eks.amazonaws.com/compute-type";

    /// Whether a node's size was picked to suit the pods that waited, as by Karpenter, Fargate, and GKE's Autopilot and
    /// auto-provisioning.
    pub fn is_made_to_fit(name: &str, labels: &Labels) -> bool {
        labels.contains_key(Self::KARPENTER)
            || labels.get(Self::EKS_COMPUTE).is_some_and(|compute| compute == "fargate")
            || name.starts_with("gk3-")
            || name.starts_with("gke-") && name.contains("-nap-")
    }
}

impl Kept for Node {
    fn document(&self, _: &Kind) -> Value {
        let mut document = json!({"spec": {"providerID": self.provider_id}});
        place_any(&mut document, &["status", "allocatable"], json!(self.allocatable));
        place_any(&mut document, &["status", "nodeInfo", "kubeletVersion"], json!(self.gke_version));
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
    #[serde(rename_all = "camelCase")]
    struct Status {
        allocatable: Option<Resources>,
        node_info: Option<NodeInfo>,
        conditions: Option<Vec<Condition>>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Condition {
        last_heartbeat_time: Option<Time>,
    }
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct NodeInfo {
        kubelet_version: Option<Text>,
    }
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Status>>()?;
    let kept = ["machine", "cluster-namespace", "cluster-name"].map(|name| api.key(name));
    let heartbeat = status.conditions.iter().flatten().filter_map(|it| it.last_heartbeat_time).max();
    let gke_version =
        status.node_info.and_then(|info| info.kubelet_version).filter(|version| version.contains("-gke."));
    let body =
        Node { provider_id: non_empty(spec.provider_id), allocatable: sized_only(status.allocatable), gke_version };
    let mut node = metadata.with(body, |key| kept.iter().any(|it| it == key));
    node.meta.labels.retain(|key| [Node::KARPENTER, Node::EKS_COMPUTE].contains(&key));
    Ok(Parsed { last_transition: heartbeat, ..node })
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
pub mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{METADATA, Schema};

    pub const NODE: Schema = &[
        METADATA,
        (2, "spec", Message(&[(3, "providerID", Text)])),
        (
            3,
            "status",
            Message(&[(2, "allocatable", Map(&Wrapped)), (7, "nodeInfo", Message(&[(7, "kubeletVersion", Text)]))]),
        ),
    ];
}
