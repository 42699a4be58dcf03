//! A KEDA ScaledObject, read as the HPA that KEDA makes of it. So its findings are the same before a
//! merge and after.

use serde_json::{Value, json};

use super::manifest::Manifest;
use crate::model::{Kind, Resource};

pub fn hpa(manifest: &Manifest) -> Option<Manifest> {
    let object = (manifest.kind == Kind::SCALED_OBJECT).then(|| manifest.value())?;
    let name = object.pointer("/metadata/name")?.as_str()?;
    let or =
        |pointer: &str, default: Value| object.pointer(pointer).filter(|it| !it.is_null()).cloned().unwrap_or(default);
    let count = |pointer: &str| object.pointer(pointer).and_then(Value::as_i64);
    let annotation = |key: &str| object.pointer("/metadata/annotations")?.get(format!("autoscaling.keda.sh/{key}"));
    if annotation("paused-replicas").is_some() || annotation("paused").is_some_and(|it| it == "true") {
        return None;
    }
    let triggers = object.pointer("/spec/triggers")?.as_array().filter(|it| !it.is_empty())?;
    let hpa = json!({
        "metadata": {
            "name": or("/spec/advanced/horizontalPodAutoscalerConfig/name", format!("keda-hpa-{name}").into()),
            "namespace": or("/metadata/namespace", "".into()),
            "ownerReferences": [{"apiVersion": "keda.sh/v1alpha1", "kind": "ScaledObject", "name": name,
                "controller": true}],
        },
        "spec": {
            "scaleTargetRef": {
                "apiVersion": or("/spec/scaleTargetRef/apiVersion", "apps/v1".into()),
                "kind": or("/spec/scaleTargetRef/kind", "Deployment".into()),
                "name": object.pointer("/spec/scaleTargetRef/name")?,
            },
            "minReplicas": count("/spec/minReplicaCount").filter(|min| *min > 0),
            "maxReplicas": count("/spec/maxReplicaCount"),
            "metrics": Value::from_iter(triggers.iter().map(metric)),
        },
    });
    Some(manifest.replaced_by(Kind::HPA, &hpa))
}

fn metric(trigger: &Value) -> Value {
    let text = |pointer: &str| trigger.pointer(pointer).and_then(Value::as_str).filter(|it| !it.is_empty());
    let Some(resource) = text("/type").and_then(Resource::named) else { return json!({"type": "External"}) };
    let (container, r#type) = (text("/metadata/containerName"), text("/metricType").or(text("/metadata/type")));
    let field = if container.is_some() { "containerResource" } else { "resource" };
    json!({field: {"name": resource.name(), "container": container, "target": {"type": r#type}}})
}
