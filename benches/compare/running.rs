//! An app as a running cluster has it: a Deployment that was rolled out three times, pods of two containers with all
//! that a kubelet reports of them, and a VPA with a recommendation.

use serde_json::{Value, json};

use crate::generated::{Fleet, Recommender, name};
use crate::support::ControlPlane;
use crate::support::objects::Edit;

const REVISIONS: usize = 3;
const STARTED: &str = "2026-06-01T08:00:00Z";

/// In the order in which its controllers would write it.
pub fn create(cluster: &ControlPlane, fleet: Fleet, app: usize) {
    let create = |manager: &str, object: Value| {
        let path = cluster.path_of(&object);
        cluster.api.post(&format!("{}?fieldManager={manager}", path.rsplit_once('/').unwrap().0), &object).ok()
    };
    let report = |manager: &str, object: &Value, status: Value| {
        cluster.patch(manager, object, "/status", &json!({"status": status}));
    };
    let (pods, controller) = (fleet.pods_per_app, "kube-controller-manager");
    let counts = json!({"observedGeneration": 1, "replicas": pods, "readyReplicas": pods, "availableReplicas": pods});
    let condition = |r#type: &str, reason: &str, message: &str| {
        json!({"type": r#type, "status": "True", "reason": reason, "message": message,
            "lastTransitionTime": STARTED, "lastUpdateTime": STARTED})
    };

    let deployment =
        json!({"metadata": metadata(app, REVISIONS, false), "spec": {"template": template(app, REVISIONS, false)}});
    let deployment = create("helm", fleet.deployment(app).with(deployment));
    let conditions = [
        condition("Available", "MinimumReplicasAvailable", "Deployment has minimum availability."),
        condition("Progressing", "NewReplicaSetAvailable", "The new ReplicaSet has successfully progressed."),
    ];
    report(controller, &deployment, counts.clone().with(json!({"updatedReplicas": pods, "conditions": conditions})));

    let replica_set = |revision: usize, replicas: usize| {
        let selector = json!({"matchLabels": {"pod-template-hash": hash(app, revision)}});
        let spec = json!({"replicas": replicas, "selector": selector, "template": template(app, revision, true)});
        fleet
            .replica_set(app)
            .owned_by(&deployment)
            .with(json!({"metadata": metadata(app, revision, true), "spec": spec}))
    };
    for revision in 1..REVISIONS {
        let named = json!({"metadata": {"name": format!("{}-{}", name(app), hash(app, revision))}});
        create(controller, replica_set(revision, 0).with(named));
    }
    let set = create(controller, replica_set(REVISIONS, pods));
    report(controller, &set, counts);

    for replica in 0..pods {
        let admitted = json!({"metadata": {"annotations": {"vpaObservedContainers": "main, proxy"}}});
        let pod = create(
            controller,
            fleet.pod(app, replica).owned_by(&set).with(template(app, REVISIONS, true)).with(admitted),
        );
        report("kubelet", &pod, pod_status(&pod, app * pods + replica));
    }

    let vpa = create("helm", fleet.vpa(app));
    report("recommender", &vpa, vpa_status(app, &vpa));
}

pub fn vpa_status(app: usize, vpa: &Value) -> Value {
    let mut status = serde_json::from_str::<Value>(&Recommender::new(app, vpa).next()).unwrap()["status"].take();
    let amounts = |millicores: usize| json!({"cpu": format!("{millicores}m"), "memory": (millicores * 2_000_003 + app).to_string()});
    let proxy = json!({"containerName": "proxy", "lowerBound": amounts(12), "target": amounts(25),
        "uncappedTarget": amounts(25), "upperBound": amounts(60 + app % 40)});
    status["recommendation"]["containerRecommendations"].as_array_mut().unwrap().push(proxy);
    status
}

fn hash(app: usize, revision: usize) -> String {
    format!("{:010x}", fastrand::Rng::with_seed((app * REVISIONS + revision) as u64).u64(..1 << 40))
}

fn labels(app: usize, revision: usize, has_hash: bool) -> Value {
    let labels = json!({"app": name(app), "app.kubernetes.io/name": name(app), "app.kubernetes.io/part-of": "shop",
        "version": format!("1.{}.{revision}", app % 50)});
    labels.with(json!({"pod-template-hash": has_hash.then(|| hash(app, revision))}))
}

fn metadata(app: usize, revision: usize, has_hash: bool) -> Value {
    json!({"labels": labels(app, revision, has_hash),
        "annotations": {"deployment.kubernetes.io/revision": revision.to_string(), "meta.helm.sh/release-name": name(app)}})
}

pub fn template(app: usize, revision: usize, has_hash: bool) -> Value {
    let env = [
        ("LOG_LEVEL", "info".to_owned()),
        ("SERVICE_NAME", name(app)),
        ("CACHE_URL", format!("cache-{}:6379", app % 7)),
    ];
    let main = json!({"name": "main", "image": format!("registry.example.com/shop/{}:1.{}.{revision}", name(app), app % 50),
        "env": env.map(|(name, value)| json!({"name": name, "value": value})), "ports": [{"name": "http", "containerPort": 8080}],
        "readinessProbe": {"httpGet": {"path": "/ready", "port": "http"}},
        "volumeMounts": [{"name": "config", "mountPath": "/etc/app", "readOnly": true}],
        "resources": {"requests": {"cpu": "100m", "memory": format!("{}Mi", 128 + 32 * (app % 24))}, "limits": {"memory": "1Gi"}}});
    let proxy = json!({"name": "proxy", "image": "registry.example.com/mesh/proxy:2.19.4", "args": ["--upstream=localhost:8080"],
        "resources": {"requests": {"cpu": "50m", "memory": "64Mi"}, "limits": {"memory": "128Mi"}}});
    json!({"metadata": {"labels": labels(app, revision, has_hash), "annotations": {"prometheus.io/scrape": "true"}},
        "spec": {"containers": [main, proxy], "volumes": [{"name": "config", "configMap": {"name": name(app)}}]}})
}

fn pod_status(pod: &Value, number: usize) -> Value {
    let mut random = fastrand::Rng::with_seed(number as u64);
    let mut digest = || format!("{:032x}{:032x}", random.u128(..), random.u128(..));
    let containers = Value::from_iter(pod["spec"]["containers"].as_array().unwrap().iter().map(|container| {
        json!({"name": container["name"], "image": container["image"], "ready": true, "started": true, "restartCount": 0,
            "imageID": format!("registry.example.com/shop@sha256:{}", digest()), "containerID": format!("containerd://{}", digest()),
            "state": {"running": {"startedAt": STARTED}}, "resources": container["resources"],
            "allocatedResources": container["resources"]["requests"]})
    }));
    let conditions = ["PodReadyToStartContainers", "Initialized", "Ready", "ContainersReady", "PodScheduled"];
    let [pod_ip, host_ip] = [(64, number), (0, number % 5_000)]
        .map(|(net, at)| format!("10.{}.{}.{}", net + at / 65_536, at / 256 % 256, at % 256));
    json!({"phase": "Running", "startTime": STARTED, "containerStatuses": containers,
        "conditions": conditions.map(|r#type| json!({"type": r#type, "status": "True", "lastTransitionTime": STARTED})),
        "podIP": pod_ip, "podIPs": [{"ip": pod_ip}], "hostIP": host_ip, "hostIPs": [{"ip": host_ip}]})
}
