//! Manifests that both a real API server and `--from` accept.

use serde_json::{Value, json};

pub trait Edit: Sized {
    /// Applies a JSON merge patch.
    fn with(self, patch: Value) -> Self;

    fn owned_by(self, owner: &Value) -> Self {
        let uid = owner["metadata"]["uid"].as_str().unwrap_or("00000000-0000-0000-0000-000000000000");
        self.with(
            json!({"metadata": {"ownerReferences": [reference(owner).with(json!({"uid": uid, "controller": true}))]}}),
        )
    }

    /// For files and the harness: an API server sets this itself.
    fn created(self, time: &str) -> Self {
        self.with(json!({"metadata": {"creationTimestamp": time}}))
    }
}

impl Edit for Value {
    fn with(self, patch: Value) -> Self {
        let Value::Object(changes) = patch else { return patch };
        let mut fields = if let Value::Object(fields) = self { fields } else { serde_json::Map::new() };
        for (name, change) in changes {
            let old = fields.remove(&name).unwrap_or_default();
            fields.extend((!change.is_null()).then(|| (name, old.with(change))));
        }
        fields.into()
    }
}

pub fn object(api_version: &str, kind: &str, namespace: &str, name: &str) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"namespace": namespace, "name": name}})
}

pub fn list(objects: &[Value]) -> Value {
    json!({"apiVersion": "v1", "kind": "List", "items": objects})
}

/// A targetRef to an object.
pub fn reference(target: &Value) -> Value {
    json!({"apiVersion": target["apiVersion"], "kind": target["kind"], "name": target["metadata"]["name"]})
}

/// One container, `main`, under the label `app`.
pub fn pod_template(app: &str) -> Value {
    json!({"metadata": {"labels": {"app": app}},
        "spec": {"containers": [{"name": "main", "image": "app:1", "resources": {"requests": {"cpu": "100m", "memory": "128Mi"}}}]}})
}

/// A Deployment, ReplicaSet, StatefulSet or DaemonSet that selects `app=APP`.
pub fn workload(kind: &str, namespace: &str, name: &str, app: &str) -> Value {
    object("apps/v1", kind, namespace, name)
        .with(json!({"spec": {"selector": {"matchLabels": {"app": app}}, "template": pod_template(app)}}))
}

pub fn deployment(namespace: &str, name: &str) -> Value {
    workload("Deployment", namespace, name, name)
}

pub fn job(namespace: &str, name: &str) -> Value {
    let template = pod_template(name).with(json!({"spec": {"restartPolicy": "Never"}}));
    object("batch/v1", "Job", namespace, name).with(json!({"spec": {"template": template}}))
}

pub fn pod(namespace: &str, name: &str, app: &str) -> Value {
    object("v1", "Pod", namespace, name).with(pod_template(app))
}

/// Deployment `NAME`, its ReplicaSet `NAME-rs`, and that one's pod `NAME-pod`.
pub fn app(namespace: &str, name: &str) -> [Value; 3] {
    let deployment = deployment(namespace, name);
    let set = workload("ReplicaSet", namespace, &format!("{name}-rs"), name).owned_by(&deployment);
    let pod = pod(namespace, &format!("{name}-pod"), name).owned_by(&set);
    [deployment, set, pod]
}

/// A VPA in its target's namespace.
pub fn vpa(name: &str, target: &Value, mode: &str) -> Value {
    let vpa = object(
        "autoscaling.k8s.io/v1",
        "VerticalPodAutoscaler",
        target["metadata"]["namespace"].as_str().unwrap(),
        name,
    );
    vpa.with(json!({"spec": {"targetRef": reference(target), "updatePolicy": {"updateMode": mode}}}))
}

/// A checkpoint as the recommender writes it at `now`, with a sample for each minute since it began.
pub fn checkpoint(vpa: &Value, container: &str, began: jiff::Timestamp, now: jiff::Timestamp) -> Value {
    let [namespace, name] = ["namespace", "name"].map(|field| vpa["metadata"][field].as_str().unwrap());
    let (samples, [first, last]) =
        (now.duration_since(began).as_mins() + 1, [began, now].map(|time| format!("{time:.0}")));
    let histogram =
        |bucket: &str| json!({"bucketWeights": {bucket: 10_000}, "referenceTimestamp": first, "totalWeight": samples});
    object("autoscaling.k8s.io/v1", "VerticalPodAutoscalerCheckpoint", namespace, &format!("{name}-{container}")).with(
        json!({
        "spec": {"vpaObjectName": name, "containerName": container},
        "status": {"cpuHistogram": histogram("25"), "memoryHistogram": histogram("45"), "version": "v3",
            "firstSampleStart": first, "lastSampleStart": last, "lastUpdateTime": last, "totalSamplesCount": samples}}),
    )
}

pub fn katalyst_vpa(name: &str, target: &Value) -> Value {
    let namespace = target["metadata"]["namespace"].as_str().unwrap();
    object("autoscaling.katalyst.kubewharf.io/v1alpha1", "KatalystVerticalPodAutoscaler", namespace, name)
        .with(json!({"spec": {"targetRef": reference(target)}}))
}

/// A patch that gives a VPA a recommendation for the container `main`.
pub fn recommendation(millicores: u64) -> Value {
    let amounts = |scale: u64| json!({"cpu": format!("{}m", millicores * scale / 2), "memory": (millicores * scale * 524_288).to_string()});
    json!({"status": {"recommendation": {"containerRecommendations": [
        {"containerName": "main", "lowerBound": amounts(1), "target": amounts(2), "uncappedTarget": amounts(2), "upperBound": amounts(4)}]}}})
}

/// The dry run of a VPA's creation, as the webhook gets it.
pub fn admission_review(vpa: &Value) -> Value {
    json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": {
        "uid": "1", "operation": "CREATE", "dryRun": true, "namespace": vpa["metadata"]["namespace"], "object": vpa,
        "kind": {"group": "autoscaling.k8s.io", "version": "v1", "kind": "VerticalPodAutoscaler"}}})
}

/// What level Metadata tells of a write that succeeded within one moment.
pub fn audit_entry(verb: &str, object: &Value, user: &str, time: &str) -> Value {
    let group = object["apiVersion"].as_str().unwrap().rsplit_once('/').map(|(group, _)| group);
    let resource = format!("{}s", object["kind"].as_str().unwrap().to_lowercase());
    json!({"kind": "Event", "apiVersion": "audit.k8s.io/v1", "level": "Metadata", "stage": "ResponseComplete", "verb": verb,
        "user": {"username": user, "groups": ["staff"]}, "responseStatus": {"code": 200},
        "requestReceivedTimestamp": time, "stageTimestamp": time})
    .with(json!({"objectRef": {"apiGroup": group, "resource": resource,
        "namespace": object["metadata"]["namespace"], "name": object["metadata"]["name"]}}))
}
