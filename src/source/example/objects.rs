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
    let (app, set) = (app_of(name), owner_of(name));
    let updates = format!("Pod resources updated by {app}: container 0: cpu request, memory request, memory limit");
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "labels": {"app": app},
            "annotations": {"vpaObservedContainers": app, "vpaUpdates": updates},
            "ownerReferences": controller("ReplicaSet", set)},
        "spec": {"nodeName": format!("worker-{node}"), "containers": [{"name": app, "resources": resources}]},
        "status": {"phase": "Running"}})
}

/// A VPA's checkpoint, with a sample for each minute since it began to learn.
pub fn checkpoint(vpa: &Value, container: &str, began: Time, now: Time) -> Value {
    let [namespace, name] = ["/metadata/namespace", "/metadata/name"]
        .map(|field| vpa.pointer(field).and_then(Value::as_str).unwrap_or_default());
    let (samples, first, last) = (now.since(began).as_secs() / 60, began.in_seconds(), now.in_seconds());
    let histogram =
        |weights: Value| json!({"bucketWeights": weights, "referenceTimestamp": first, "totalWeight": samples});
    json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscalerCheckpoint",
        "metadata": {"namespace": namespace, "name": format!("{name}-{container}")},
        "spec": {"vpaObjectName": name, "containerName": container},
        "status": {"firstSampleStart": first, "lastSampleStart": last, "lastUpdateTime": last,
            "totalSamplesCount": samples,
            "cpuHistogram": histogram(json!({"18": 4_100, "19": 10_000, "20": 6_300})),
            "memoryHistogram": histogram(json!({"17": 10_000, "18": 2_700})), "version": "v3"}})
}

/// A pod's name is its ReplicaSet's with a suffix, and that is its Deployment's with another.
fn owner_of(name: &str) -> &str {
    name.rsplit_once('-').unwrap_or_default().0
}

pub fn app_of(pod: &str) -> &str {
    owner_of(owner_of(pod))
}

pub const COUPONS_POD: &str = "coupons-5c9d8-h2x4w";
pub const THUMBNAILS_POD: &str = "thumbnails-7f6b4-n8rzc";

/// The release that is uninstalled.
pub fn coupons() -> Vec<Value> {
    let resources = json!({"requests": {"cpu": "500m", "memory": "512Mi"}});
    release("shop", &[COUPONS_POD], &resources, "Initial", (80, 250))
}

/// The release whose limit VPA lowers.
pub fn thumbnails() -> Vec<Value> {
    let resources = json!({"requests": {"cpu": "500m", "memory": "1Gi"}, "limits": {"memory": "1Gi"}});
    release("shop", &[THUMBNAILS_POD], &resources, "Initial", (80, 250))
}

/// The VPA that is too young to be trusted.
pub const YOUNG_VPA: &str = "mailer";

/// Releases whose VPAs are `Off`. Two are safe to turn on, one has a single pod, and one is [`YOUNG_VPA`].
pub fn waiting() -> Vec<Value> {
    let off = |pods: &[&str], [cpu, memory, limit]: [&str; 3], target| {
        let resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": limit}});
        release("backoffice", pods, &resources, "Off", target)
    };
    let catalog = ["catalog-84c6f-2jq7d", "catalog-84c6f-9wzkm", "catalog-84c6f-f5tbx", "catalog-84c6f-r8hnv"];
    [
        off(&catalog, ["1", "1Gi", "2Gi"], (320, 900)),
        off(&["invoices-6b7d5-k4p2s", "invoices-6b7d5-xc9lg"], ["500m", "768Mi", "2Gi"], (140, 600)),
        off(&["ledger-59f8b-t6vqw"], ["2", "4Gi", "4Gi"], (650, 1_400)),
        off(&["mailer-7d9c4-b2mzr", "mailer-7d9c4-h7xkd"], ["250m", "300Mi", "1Gi"], (60, 280)),
    ]
    .concat()
}

/// VPA's own three Deployments.
pub fn components() -> Vec<Value> {
    let pods = ["vpa-recommender-6c8f9-w5rjt", "vpa-updater-5d7b8-qn2xs", "vpa-admission-controller-79c6d-z4mkp"];
    let of_pod = |pod: &str| {
        let container = json!({"name": "main", "image": format!("registry.k8s.io/autoscaling/{}:1.5.1", app_of(pod)),
            "resources": {"requests": {"cpu": "50m", "memory": "200Mi"}}});
        deployment("kube-system", &[pod], &container)
    };
    pods.into_iter().flat_map(of_pod).collect()
}

/// What the day needs and an object of `examples/shop.yaml` lacks: the sizes of the nodes, and a limit for `web`.
pub fn addition(kind: &str, name: &str) -> Value {
    let resources = json!({"requests": {"cpu": "250m", "memory": "256Mi"}, "limits": {"memory": "256Mi"}});
    match (kind, name) {
        ("Node", _) => json!({"status": {"allocatable": {"cpu": "16", "memory": "64Gi"}}}),
        ("Deployment", "web") | ("ReplicaSet", "web-6d4b9") => {
            json!({"spec": {"template": {"spec": {"containers": [{"name": "web", "resources": resources}]}}}})
        }
        _ => json!({}),
    }
}

/// A Deployment with these pods, which are older than its VPA. The target is in millicores and MiB.
fn release(namespace: &str, pods: &[&str], resources: &Value, mode: &str, target: (u32, u32)) -> Vec<Value> {
    let app = app_of(pods.first().copied().unwrap_or_default());
    let percent = |cpu: u32, memory: u32| {
        let (cpu, memory) = (target.0 * cpu / 100, target.1 * memory / 100);
        json!({"cpu": format!("{cpu}m"), "memory": format!("{memory}Mi")})
    };
    let recommendation = json!({"containerName": app, "target": percent(100, 100),
        "lowerBound": percent(69, 100), "upperBound": percent(188, 160)});
    let vpa = json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
        "metadata": {"namespace": namespace, "name": app, "creationTimestamp": "2025-02-03T10:00:00Z"},
        "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": app},
            "updatePolicy": {"updateMode": mode}},
        "status": {"recommendation": {"containerRecommendations": [recommendation]}}});
    [deployment(namespace, pods, &json!({"name": app, "resources": resources})), vec![vpa]].concat()
}

/// A Deployment with its ReplicaSet and its pods. The two owners take their names from the first pod's.
fn deployment(namespace: &str, pods: &[&str], container: &Value) -> Vec<Value> {
    let first = pods.first().copied().unwrap_or_default();
    let (app, set) = (app_of(first), owner_of(first));
    let labels = json!({"app": app});
    let spec = json!({"replicas": pods.len(), "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}}});
    let owners = [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": namespace, "name": app},
            "spec": spec, "status": {"replicas": pods.len(), "readyReplicas": pods.len()}}),
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec,
            "metadata": {"namespace": namespace, "name": set, "ownerReferences": controller("Deployment", app)}}),
    ];
    let pods = pods.iter().map(|pod| {
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running"},
            "metadata": {"namespace": namespace, "name": pod, "labels": labels,
                "ownerReferences": controller("ReplicaSet", set)},
            "spec": {"nodeName": "worker-2", "containers": [container]}})
    });
    owners.into_iter().chain(pods).collect()
}
