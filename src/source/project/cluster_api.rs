//! Machines, their pools and templates, and Nodes. v1beta1 and v1beta2 give the same record.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::constraint::sized_only;
use super::error::Decoded;
use super::raw::{Encoded, Parsed, Raw, RawMeta, non_empty};
use crate::model::{Body, ClusterApi, Condition, Kind, Machine, Node, Pool, Resources, Text, group_of};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    cluster_name: Option<Value>,
    #[serde(rename = "providerID")]
    provider_id: Option<Text>,
    #[serde(rename = "providerIDList")]
    provider_id_list: Option<Vec<Text>>,
    replicas: Option<i64>,
    template: Option<MachineTemplate>,
}

#[derive(Deserialize)]
struct MachineTemplate {
    spec: Option<MachineTemplateSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct MachineTemplateSpec {
    infrastructure_ref: Option<Reference>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Reference {
    api_version: String,
    api_group: Option<String>,
    kind: String,
    name: Text,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct MachineStatus {
    node_ref: Option<Reference>,
    phase: Option<Text>,
    conditions: Option<Vec<Condition>>,
    /// Where v1beta1 keeps the conditions that v1beta2 has in `conditions`.
    v1beta2: Option<Box<MachineStatus>>,
}

/// A `spec.clusterName` that is there hides the label, even if it is empty or no string.
fn cluster_name(spec: &Spec, metadata: &RawMeta<'_>, api: &ClusterApi) -> Text {
    match &spec.cluster_name {
        Some(name) => name.as_str().unwrap_or_default().into(),
        None => metadata.labels.get(&api.key("cluster-name")).cloned().unwrap_or_default(),
    }
}

pub fn machine(json: &str, api: &ClusterApi) -> Decoded<Parsed> {
    let Raw { metadata, spec, status } = Raw::<Spec, MachineStatus>::parse(json)?;
    let machine = Machine {
        cluster: cluster_name(&spec, &metadata, api),
        provider_id: non_empty(spec.provider_id),
        node: non_empty(status.node_ref.map(|node| node.name)),
        phase: status.phase,
        conditions: status.v1beta2.and_then(|it| it.conditions).or(status.conditions).unwrap_or_default(),
    };
    let marked_for_deletion = api.delete_machine_key();
    Ok(metadata.with(Body::Machine(machine), |key| key == marked_for_deletion))
}

pub fn pool(json: &str, api: &ClusterApi) -> Decoded<Parsed> {
    let Raw { metadata, spec, status: IgnoredAny } = Raw::<Spec, _>::parse(json)?;
    let cluster = cluster_name(&spec, &metadata, api);
    let reference = spec.template.and_then(|template| template.spec?.infrastructure_ref);
    let template = reference.and_then(|reference| {
        let group = reference.api_group.as_deref().or(group_of(&reference.api_version))?;
        Some((Kind::new(group, &reference.kind), reference.name.into())).filter(|_| group.contains('.'))
    });
    let pool =
        Pool { cluster, replicas: spec.replicas, template, provider_ids: spec.provider_id_list.unwrap_or_default() };
    let bounds = [api.min_size_key(), api.max_size_key()];
    Ok(metadata.with(Body::Pool(pool), |key| {
        bounds.iter().any(|bound| bound == key) || key == ClusterApi::PAUSED || key.starts_with(ClusterApi::CAPACITY)
    }))
}

pub fn template(json: &str) -> Decoded<Parsed> {
    #[derive(Default, Deserialize)]
    struct Status {
        capacity: Option<Resources>,
    }
    let Raw { metadata, spec: IgnoredAny, status } = Raw::<_, Status>::parse(json)?;
    Ok(metadata.with(Body::Template(status.capacity.unwrap_or_default()), |_| false).without_labels())
}

pub fn node(encoded: Encoded<'_>, api: &ClusterApi) -> Decoded<Parsed> {
    #[derive(Default, Deserialize)]
    struct Status {
        allocatable: Option<Resources>,
    }
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Status>>()?;
    let kept = ["machine", "cluster-namespace", "cluster-name"].map(|name| api.key(name));
    let body =
        Body::Node(Node { provider_id: non_empty(spec.provider_id), allocatable: sized_only(status.allocatable) });
    let mut node = metadata.with(body, |key| kept.iter().any(|it| it == key));
    node.meta.labels.retain(|key| key == Node::KARPENTER);
    Ok(node)
}
