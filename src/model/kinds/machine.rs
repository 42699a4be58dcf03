//! Cluster API's Machines, and their pools and templates. v1beta1 and v1beta2 give the same record.

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kept::Kept;
use crate::model::decode::{Decoded, Parsed, Raw, RawMeta, non_empty};
use crate::model::{ClusterApi, IndexKey, Kind, Need, Resources, Text, group_of};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Machine {
    pub cluster: Text,
    pub provider_id: Option<Text>,
    pub node: Option<Text>,
    pub phase: Option<Text>,
    pub conditions: Vec<Condition>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, utoipa::ToSchema)]
#[serde(default)]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: Option<String>,
}

/// A MachineSet, MachineDeployment or MachinePool.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Pool {
    pub cluster: Text,
    pub replicas: Option<i64>,
    /// The infrastructure template's kind and name.
    pub template: Option<(Kind, String)>,
    /// A MachinePool's instances.
    pub provider_ids: Vec<Text>,
}

/// An infrastructure template's `status.capacity`.
pub type TemplateCapacity = Resources;

impl Kept for Machine {
    fn document(&self, _: &Kind) -> Value {
        json!({
            "spec": {"clusterName": self.cluster, "providerID": self.provider_id},
            "status": {"nodeRef": {"name": self.node}, "phase": self.phase, "conditions": self.conditions},
        })
    }

    fn index_keys(&self, _: &str) -> Vec<IndexKey> {
        let placed = [self.node.clone().map(IndexKey::Node), self.provider_id.as_deref().map(IndexKey::provider_id)];
        placed.into_iter().flatten().chain([IndexKey::Cluster(self.cluster.clone())]).collect()
    }
}

impl Kept for Pool {
    fn document(&self, _: &Kind) -> Value {
        let template =
            self.template.as_ref().map(|(kind, name)| json!({"apiGroup": kind.group, "kind": kind.name, "name": name}));
        json!({"spec": {
            "clusterName": self.cluster,
            "replicas": self.replicas,
            "providerIDList": self.provider_ids,
            "template": {"spec": {"infrastructureRef": template}},
        }})
    }

    fn index_keys(&self, _: &str) -> Vec<IndexKey> {
        let template = self.template.clone().filter(|(kind, _)| kind.may_be_served());
        let needed = template.map(|(kind, _)| IndexKey::Needs(Need::Template, kind));
        self.provider_ids.iter().map(|id| IndexKey::provider_id(id)).chain(needed).collect()
    }
}

impl Kept for TemplateCapacity {
    fn document(&self, _: &Kind) -> Value {
        json!({"status": {"capacity": self}})
    }
}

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

pub fn decode(json: &str, api: &ClusterApi) -> Decoded<Parsed<Machine>> {
    let Raw { metadata, spec, status } = Raw::<Spec, MachineStatus>::parse(json)?;
    let machine = Machine {
        cluster: cluster_name(&spec, &metadata, api),
        provider_id: non_empty(spec.provider_id),
        node: non_empty(status.node_ref.map(|node| node.name)),
        phase: status.phase,
        conditions: status.v1beta2.and_then(|it| it.conditions).or(status.conditions).unwrap_or_default(),
    };
    let marked_for_deletion = api.delete_machine_key();
    Ok(metadata.with(machine, |key| key == marked_for_deletion))
}

pub fn decode_pool(json: &str, api: &ClusterApi) -> Decoded<Parsed<Pool>> {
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
    Ok(metadata.with(pool, |key| {
        bounds.iter().any(|bound| bound == key) || key == ClusterApi::PAUSED || key.starts_with(ClusterApi::CAPACITY)
    }))
}

pub fn decode_template(json: &str) -> Decoded<Parsed<TemplateCapacity>> {
    #[derive(Default, Deserialize)]
    struct Status {
        capacity: Option<Resources>,
    }
    let Raw { metadata, spec: IgnoredAny, status } = Raw::<_, Status>::parse(json)?;
    Ok(metadata.with(status.capacity.unwrap_or_default(), |_| false).without_labels())
}
