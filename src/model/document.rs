//! A stored version, put back into the shape of its Kubernetes object, so that the paths in a diff
//! are the ones that people and `managedFields` use.

use serde_json::{Value, json};

use super::{Body, Container, Hpa, Kind, Labels, Meta, Selection, Time, Version, Workload};

impl Version {
    /// Without `resourceVersion` and `generation`, which would be noise in a diff.
    pub fn document(&self) -> Value {
        let object = &self.object;
        let mut document = match &object.body {
            Body::Vpa(vpa) => return self.vpa_document(&vpa.manifest),
            Body::Pod(pod) => {
                let mut spec = pod_spec(&pod.containers);
                place(&mut spec, &["nodeName"], json!(pod.node));
                json!({"spec": spec, "status": {"phase": pod.phase}})
            }
            Body::Workload(workload) => workload_document(&object.key.kind, workload),
            Body::Hpa(hpa) => hpa_document(hpa),
            Body::Definition(crd) => json!({"spec": {
                "group": crd.kind.group,
                "names": {"kind": crd.kind.name},
                "scope": if crd.namespaced { "Namespaced" } else { "Cluster" },
                "versions": Value::from_iter(crd.served.iter().map(|version| {
                    json!({"name": version.name, "subresources": {"scale": version.scale}})
                })),
            }}),
            Body::Machine(machine) => json!({
                "spec": {"clusterName": machine.cluster, "providerID": machine.provider_id},
                "status": {
                    "nodeRef": {"name": machine.node},
                    "phase": machine.phase,
                    "conditions": machine.conditions,
                },
            }),
            Body::Pool(pool) => json!({"spec": {
                "clusterName": pool.cluster,
                "replicas": pool.replicas,
                "providerIDList": pool.provider_ids,
                "template": {"spec": {"infrastructureRef": pool.template.as_ref().map(|(kind, name)| {
                    json!({"apiGroup": kind.group, "kind": kind.name, "name": name})
                })}},
            }}),
            Body::Template(capacity) => json!({"status": {"capacity": capacity}}),
            Body::Node { provider_id } => json!({"spec": {"providerID": provider_id}}),
            Body::ConfigMap { settings } => json!({"data": {"settings": settings}}),
            Body::Unreadable { cause, .. } => json!({"unreadable": cause}),
            Body::Source(state) => return json!({"state": state}),
            Body::Finding(finding) => return json!({"since": finding.since}),
            Body::Settings(text) => return serde_json::from_str(text).unwrap_or_default(),
        };
        place(&mut document, &["metadata"], metadata(&object.meta));
        document
    }

    /// The document with its counters, as `kubectl get` would show it.
    pub fn manifest(&self) -> Value {
        let (meta, mut document) = (&self.object.meta, self.document());
        if !meta.resource_version.is_empty() {
            place(&mut document, &["metadata", "resourceVersion"], json!(meta.resource_version));
        }
        if meta.generation != 0 {
            place(&mut document, &["metadata", "generation"], json!(meta.generation));
        }
        document
    }

    fn vpa_document(&self, manifest: &[u8]) -> Value {
        let mut document = serde_json::from_slice(manifest).unwrap_or_default();
        if let Some(verbatim) = &self.recommendation.verbatim {
            let fields: serde_json::Map<String, Value> = serde_json::from_str(verbatim).unwrap_or_default();
            fields.into_iter().for_each(|(name, value)| place(&mut document, &["status", &name], value));
        } else if self.object.key.kind == Kind::VPA && !self.recommendation.is_empty() {
            let mut recommendation = json!(self.recommendation);
            let containers = recommendation.get_mut("containerRecommendations");
            for container in containers.and_then(Value::as_array_mut).into_iter().flatten() {
                if let Some(fields) = container.as_object_mut() {
                    fields.retain(|_, value| *value != json!({}) && *value != json!(""));
                }
            }
            place(&mut document, &["status", "recommendation"], recommendation);
        }
        document
    }
}

/// Sets a field, creating the objects on the way to it.
fn place(document: &mut Value, path: &[&str], value: Value) {
    let Some((field, rest)) = path.split_first() else {
        *document = value;
        return;
    };
    if !document.is_object() {
        *document = json!({});
    }
    if let Some(fields) = document.as_object_mut() {
        place(fields.entry(*field).or_insert(Value::Null), rest, value);
    }
}

fn metadata(meta: &Meta) -> Value {
    json!({
        "creationTimestamp": meta.created.map(Time::in_seconds),
        "deletionTimestamp": meta.deleting.map(Time::in_seconds),
        "labels": meta.labels,
        "annotations": meta.annotations,
        "ownerReferences": Value::from_iter(meta.owners.iter().map(|owner| {
            let mut reference = json!(owner.link);
            place(&mut reference, &["controller"], json!(owner.controller));
            reference
        })),
    })
}

fn pod_spec(containers: &[Container]) -> Value {
    let list = |init: bool| -> Value {
        let containers = containers.iter().filter(|container| container.init == init);
        let shaped = containers.map(|Container { name, requests, limits, .. }| {
            json!({"name": name, "resources": {"requests": requests, "limits": limits}})
        });
        shaped.collect()
    };
    json!({"containers": list(false), "initContainers": list(true)})
}

fn pod_template(labels: &Labels, containers: &[Container]) -> Value {
    json!({"metadata": {"labels": labels}, "spec": pod_spec(containers)})
}

fn workload_document(kind: &Kind, workload: &Workload) -> Value {
    let template = pod_template(&workload.template_labels, &workload.containers);
    if *kind == Kind::CRON_JOB {
        return json!({"spec": {"jobTemplate": {"spec": {"template": template}}}});
    }
    let selector = match &workload.selection {
        Selection::Selector(selector) => json!(selector.to_string()),
        Selection::Unusable(cause) | Selection::ScaleFails(cause) => json!({"unusable": cause}),
        Selection::Nothing | Selection::Unset | Selection::ScaleHidden(_) => Value::Null,
    };
    let mut document = json!({
        "spec": {"replicas": workload.replicas, "template": template},
        "status": workload.status,
    });
    let holder = if Kind::WELL_KNOWN.contains(kind) { "spec" } else { "status" };
    place(&mut document, &[holder, "selector"], selector);
    document
}

fn hpa_document(hpa: &Hpa) -> Value {
    let metrics = hpa.metrics.iter().map(|metric| {
        let target = json!({"type": if metric.utilization { "Utilization" } else { "AverageValue" }});
        match &metric.container {
            None => json!({"resource": {"name": metric.resource, "target": target}}),
            Some(container) => json!({"containerResource": {
                "name": metric.resource, "container": container, "target": target,
            }}),
        }
    });
    json!({"spec": {"scaleTargetRef": hpa.target, "metrics": Value::from_iter(metrics)}})
}
