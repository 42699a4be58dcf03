//! Cluster API manifests that the real CRDs accept: v1beta2, in the namespace `fleet`, of the
//! cluster `prod`.

use serde_json::{Value, json};

use crate::support::objects::{Edit, object, pod};

pub const GROUP: &str = "cluster.x-k8s.io";
pub const MIN: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size";
pub const MAX: &str = "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const WORKERS: &str = "MachineDeployment/fleet/workers";

pub trait Fleet: Edit {
    fn annotated(self, key: &str, value: &str) -> Self {
        self.with(json!({"metadata": {"annotations": {key: value}}}))
    }

    fn bounded(self, min: &str, max: &str) -> Self {
        self.annotated(MIN, min).annotated(MAX, max)
    }

    fn capacity(self, name: &str, value: &str) -> Self {
        self.annotated(&format!("capacity.cluster-autoscaler.kubernetes.io/{name}"), value)
    }

    fn replicas(self, count: i64) -> Self {
        self.with(json!({"spec": {"replicas": count}}))
    }

    fn of(self, namespace: &str, cluster: &str) -> Self {
        self.with(json!({"metadata": {"namespace": namespace}, "spec": {"clusterName": cluster}}))
    }

    fn built_from(self, template: &str) -> Self {
        self.with(json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": template}}}}}))
    }

    fn listing(self, ids: &[&str]) -> Self {
        self.with(json!({"spec": {"providerIDList": ids}}))
    }

    /// A Machine that has become a node.
    fn running(self, node: &str, id: &str) -> Self {
        self.with(json!({"spec": {"providerID": id}, "status": {"phase": "Running", "nodeRef": {"name": node}}}))
    }
}

impl Fleet for Value {}

fn machine_spec() -> Value {
    json!({"clusterName": "prod", "bootstrap": {"dataSecretName": "join"},
        "infrastructureRef": {"apiGroup": "infrastructure.example.com", "kind": "MetalTemplate", "name": "small"}})
}

/// Two replicas of the template `small`, without bounds.
pub fn pool(kind: &str, name: &str) -> Value {
    let selector = (kind != "MachinePool").then(|| json!({"matchLabels": {"pool": name}}));
    object("cluster.x-k8s.io/v1beta2", kind, "fleet", name).with(
        json!({"spec": {"clusterName": "prod", "replicas": 2, "selector": selector, "template": {"spec": machine_spec()}}}),
    )
}

/// A MachineDeployment of 1 to 5.
pub fn group(name: &str) -> Value {
    pool("MachineDeployment", name).bounded("1", "5")
}

/// A MachineDeployment of 0 to 5, at zero.
pub fn at_zero(name: &str) -> Value {
    group(name).bounded("0", "5").replicas(0)
}

pub fn machine(name: &str) -> Value {
    object("cluster.x-k8s.io/v1beta2", "Machine", "fleet", name).with(json!({"spec": machine_spec()}))
}

pub fn template(name: &str, capacity: Value) -> Value {
    object("infrastructure.example.com/v1", "MetalTemplate", "fleet", name)
        .with(json!({"status": {"capacity": capacity}}))
}

/// An empty provider id is none.
pub fn node(name: &str, id: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"providerID": id}})
}

/// A pod in `shop` that is named after its node.
pub fn pod_on(node: &str) -> Value {
    pod("shop", node, "web").with(json!({"spec": {"nodeName": node}}))
}

/// MachineDeployment `workers`, its MachineSet `workers-set`, and that one's Machine `m1` on node `n1`.
pub fn workers(id: &str) -> [Value; 3] {
    let set = pool("MachineSet", "workers-set").owned_by(&group("workers"));
    let machine = machine("m1").owned_by(&set).running("n1", id);
    [group("workers"), set, machine]
}

/// The same object as v1beta1 has it.
pub fn in_v1beta1(mut object: Value) -> Value {
    for path in ["/spec/infrastructureRef", "/spec/template/spec/infrastructureRef"] {
        if let Some(reference) = object.pointer_mut(path) {
            *reference =
                reference.take().with(json!({"apiGroup": null, "apiVersion": "infrastructure.example.com/v1"}));
        }
    }
    if let Some(node) = object.pointer_mut("/status/nodeRef") {
        *node = node.take().with(json!({"apiVersion": "v1", "kind": "Node"}));
    }
    if let Some(conditions) = object.pointer_mut("/status/conditions") {
        let legacy = json!([{"type": "Legacy", "status": "False", "severity": "Info", "lastTransitionTime": "2026-01-01T00:00:00Z"}]);
        object["status"]["v1beta2"] = json!({"conditions": std::mem::replace(conditions, legacy)});
    }
    renamed(&object, "cluster.x-k8s.io/v1beta2", "cluster.x-k8s.io/v1beta1")
}

pub fn renamed(object: &Value, from: &str, to: &str) -> Value {
    serde_json::from_str(&object.to_string().replace(from, to)).unwrap()
}
