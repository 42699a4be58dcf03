//! The containers of a pod, or of a workload's template.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::model::{List, Resources, Share, Text, place_any};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Container {
    pub name: Text,
    pub init: bool,
    pub requests: Resources,
    pub limits: Resources,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Requirements {
    pub requests: Resources,
    pub limits: Resources,
}

impl Share for Container {
    fn share(&mut self, other: &Self) {
        self.name.share(&other.name);
        self.requests.share(&other.requests);
        self.limits.share(&other.limits);
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    pub node_name: Option<Text>,
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    resources: Option<RawResources>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawContainer {
    name: Option<Text>,
    restart_policy: Option<Text>,
    resources: Option<RawResources>,
    resize_policy: Option<Vec<ResizePolicy>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResizePolicy {
    restart_policy: Option<Text>,
}

#[derive(Default, Deserialize)]
pub struct RawResources {
    requests: Option<Resources>,
    limits: Option<Resources>,
}

impl From<RawResources> for Requirements {
    fn from(raw: RawResources) -> Self {
        Self { requests: raw.requests.unwrap_or_default(), limits: raw.limits.unwrap_or_default() }
    }
}

impl PodSpec {
    pub fn restarts_on_resize(&self) -> bool {
        let mut policies = self.containers.iter().flatten().flat_map(|container| &container.resize_policy).flatten();
        policies.any(|policy| policy.restart_policy.as_deref() == Some("RestartContainer"))
    }

    pub fn sidecars(&self) -> List<Text> {
        let init = self.init_containers.iter().flatten();
        init.filter(|it| it.restart_policy.as_deref() == Some("Always")).filter_map(|it| it.name.clone()).collect()
    }

    /// The containers, and the pod-level resources.
    pub fn into_resources(self) -> (List<Container>, Requirements) {
        let main = self.containers.unwrap_or_default().into_iter().map(|raw| (raw, false));
        let init = self.init_containers.unwrap_or_default().into_iter().map(|raw| (raw, true));
        let containers = main.chain(init).map(|(raw, init)| {
            let Requirements { requests, limits } = raw.resources.unwrap_or_default().into();
            Container { name: raw.name.unwrap_or_default(), init, requests, limits }
        });
        (containers.collect(), self.resources.unwrap_or_default().into())
    }
}

pub fn spec_document(containers: &[Container], resources: &Requirements) -> Value {
    let list = |init: bool| -> Value {
        let containers = containers.iter().filter(|container| container.init == init);
        let shaped = containers.map(|Container { name, requests, limits, .. }| {
            json!({"name": name, "resources": {"requests": requests, "limits": limits}})
        });
        shaped.collect()
    };
    let mut spec = json!({"containers": list(false), "initContainers": list(true)});
    place_any(&mut spec, &["resources"], requirements_document(resources));
    spec
}

pub fn requirements_document(Requirements { requests, limits }: &Requirements) -> Value {
    let mut resources = Value::Null;
    place_any(&mut resources, &["requests"], json!(requests));
    place_any(&mut resources, &["limits"], json!(limits));
    resources
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
pub mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{Schema, Type};

    pub const POD_SPEC: Schema = &[
        (10, "nodeName", Text),
        (2, "containers", List(&Message(CONTAINER))),
        (20, "initContainers", List(&Message(CONTAINER))),
        (40, "resources", RESOURCES),
    ];
    const CONTAINER: Schema = &[
        (1, "name", Text),
        (24, "restartPolicy", Text),
        (8, "resources", RESOURCES),
        (23, "resizePolicy", List(&Message(&[(2, "restartPolicy", Text)]))),
    ];
    pub const RESOURCES: Type = Message(&[(1, "limits", Map(&Wrapped)), (2, "requests", Map(&Wrapped))]);
}
