//! The objects and edits that the example adds to `examples/shop.yaml`.

use serde_json::{Value, json};

pub fn memory_cap(memory: &str) -> Value {
    json!({"resourcePolicy": {"containerPolicies": [{"containerName": "web", "maxAllowed": {"memory": memory}}]}})
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

/// As VPA's webhook leaves it.
pub fn web_pod(name: &str, node: u8, cpu: &str, memory: &str) -> Value {
    let updates = "Pod resources updated by web: container 0: cpu request, memory request, memory limit";
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "labels": {"app": "web"},
            "annotations": {"vpaObservedContainers": "web", "vpaUpdates": updates},
            "ownerReferences": controller("ReplicaSet", "web-6d4b9")},
        "spec": {"nodeName": format!("worker-{node}"), "containers": [{"name": "web", "resources": resources}]},
        "status": {"phase": "Running"}})
}

pub const COUPONS_POD: &str = "coupons-5c9d8-h2x4w";

/// The release that is uninstalled.
pub fn coupons() -> [Value; 4] {
    let labels = json!({"app": "coupons"});
    let containers = json!([{"name": "coupons", "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}}}]);
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
    let recommendation = json!({"containerName": "coupons", "target": {"cpu": "80m", "memory": "262144k"},
        "lowerBound": {"cpu": "55m", "memory": "262144k"}, "upperBound": {"cpu": "150m", "memory": "400Mi"}});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "coupons"}, "spec": spec}),
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec,
            "metadata": {"namespace": "shop", "name": "coupons-5c9d8", "ownerReferences": controller("Deployment", "coupons")}}),
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running"},
            "metadata": {"namespace": "shop", "name": COUPONS_POD, "labels": labels,
                "ownerReferences": controller("ReplicaSet", "coupons-5c9d8")},
            "spec": {"nodeName": "worker-2", "containers": containers}}),
        json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
            "metadata": {"namespace": "shop", "name": "coupons", "creationTimestamp": "2025-02-03T10:00:00Z"},
            "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "coupons"},
                "updatePolicy": {"updateMode": "Initial"}},
            "status": {"recommendation": {"containerRecommendations": [recommendation]}}}),
    ]
}
