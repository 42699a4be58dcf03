//! The objects and edits that the example adds to `examples/shop.yaml`.

use serde_json::{Value, json};

use crate::model::Time;

pub fn memory_cap(memory: &str) -> Value {
    json!({"resourcePolicy": {"containerPolicies": [{"containerName": "web", "maxAllowed": {"memory": memory}}]}})
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

/// A pod of a ReplicaSet, as VPA's webhook leaves it. Its VPA and its container have the name that its own begins with.
pub fn sized_pod(name: &str, node: u8, cpu: &str, memory: &str) -> Value {
    let (app, set) = (app_of(name), name.rsplit_once('-').unwrap_or_default().0);
    let updates = format!("Pod resources updated by {app}: container 0: cpu request, memory request, memory limit");
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "labels": {"app": app},
            "annotations": {"vpaObservedContainers": app, "vpaUpdates": updates},
            "ownerReferences": controller("ReplicaSet", set)},
        "spec": {"nodeName": format!("worker-{node}"), "containers": [{"name": app, "resources": resources}]},
        "status": {"phase": "Running"}})
}

/// With a sample for each minute since it began to learn.
pub fn checkpoint(vpa: &Value, container: &str, began: Time, now: Time) -> Value {
    let [namespace, name] = ["/metadata/namespace", "/metadata/name"]
        .map(|field| vpa.pointer(field).and_then(Value::as_str).unwrap_or_default());
    let (samples, first, last) = (now.since(began).as_secs() / 60, began.in_seconds(), now.in_seconds());
    let histogram =
        |weights: Value| json!({"bucketWeights": weights, "referenceTimestamp": first, "totalWeight": samples});
    json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint",
        "metadata": {"namespace": namespace, "name": format!("{name}-{container}")},
        "spec": {"vpaObjectName": name, "containerName": container},
        "status": {"firstSampleStart": first, "lastSampleStart": last, "lastUpdateTime": last, "totalSamplesCount": samples,
            "cpuHistogram": histogram(json!({"18": 4_100, "19": 10_000, "20": 6_300})),
            "memoryHistogram": histogram(json!({"17": 10_000, "18": 2_700})), "version": "v3"}})
}

pub fn app_of(pod: &str) -> &str {
    pod.split('-').next().unwrap_or_default()
}

pub const COUPONS_POD: &str = "coupons-5c9d8-h2x4w";
pub const THUMBNAILS_POD: &str = "thumbnails-7f6b4-n8rzc";

/// The release that is uninstalled.
pub fn coupons() -> [Value; 4] {
    release(COUPONS_POD, &json!({"requests": {"cpu": "500m", "memory": "512Mi"}}))
}

/// The release whose limit VPA lowers.
pub fn thumbnails() -> [Value; 4] {
    release(THUMBNAILS_POD, &json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}}))
}

/// A Deployment with this one pod, which is older than its VPA and uses little.
fn release(pod: &str, resources: &Value) -> [Value; 4] {
    let (app, set) = (app_of(pod), pod.rsplit_once('-').unwrap_or_default().0);
    let (labels, containers) = (json!({"app": app}), json!([{"name": app, "resources": resources}]));
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
    let recommendation = json!({"containerName": app, "target": {"cpu": "80m", "memory": "262144k"},
        "lowerBound": {"cpu": "55m", "memory": "262144k"}, "upperBound": {"cpu": "150m", "memory": "400Mi"}});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": app}, "spec": spec}),
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec,
            "metadata": {"namespace": "shop", "name": set, "ownerReferences": controller("Deployment", app)}}),
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running"},
            "metadata": {"namespace": "shop", "name": pod, "labels": labels, "ownerReferences": controller("ReplicaSet", set)},
            "spec": {"nodeName": "worker-2", "containers": containers}}),
        json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
            "metadata": {"namespace": "shop", "name": app, "creationTimestamp": "2025-02-03T10:00:00Z"},
            "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
                "updatePolicy": {"updateMode": "Initial"}},
            "status": {"recommendation": {"containerRecommendations": [recommendation]}}}),
    ]
}
