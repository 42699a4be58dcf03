//! A stored version, put back into the shape of its Kubernetes object, so that the paths in a diff
//! are the ones that people and `managedFields` use.

use serde_json::{Value, json};

use super::{
    Body, Container, ContainerStatus, DisruptionBudget, Eviction, Hpa, Kind, Limits, Meta, Pod, Recommendation,
    ReplicaFailure, Requirements, Resize, Selection, Time, Version, Workload, fingerprint,
};

impl Version {
    /// Without `resourceVersion` and `generation`, which would be noise in a diff.
    pub fn document(&self) -> Value {
        let object = &self.object;
        let mut document = match &object.body {
            Body::Vpa(vpa) => {
                let manifest = serde_json::from_slice(&vpa.manifest).unwrap_or_default();
                return self.recommendation.placed_in(manifest, &object.key.kind);
            }
            Body::Pod(pod) => pod_document(pod),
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
            Body::Node(node) => {
                let mut document = json!({"spec": {"providerID": node.provider_id}});
                place_any(&mut document, &["status", "allocatable"], json!(node.allocatable));
                document
            }
            Body::Eviction(Eviction { pod, pod_uid }) => {
                json!({"reason": Eviction::REASON, "involvedObject": {"kind": "Pod", "name": pod, "uid": pod_uid}})
            }
            Body::DisruptionBudget(budget) => budget_document(budget),
            Body::LimitRange(items) => json!({"spec": {"limits": Value::from_iter(items.iter().map(limits))}}),
            Body::Quota(quota) => json!({"spec": {"hard": quota.hard, "scoped": quota.is_scoped}}),
            Body::ConfigMap { settings } => json!({"data": {"settings": settings}}),
            Body::Unreadable { cause, .. } => json!({"unreadable": cause}),
            Body::Installer => return json!({}),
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

    /// The same for a proposed object and for the version that it becomes, in any API version.
    pub fn fingerprint(&self) -> u64 {
        let mut document = self.document();
        place(&mut document, &["apiVersion"], Value::Null);
        fingerprint(document.to_string().as_bytes())
    }
}

impl Recommendation {
    /// Adds it to the status in the document of a VPA of this kind.
    pub fn placed_in(&self, mut document: Value, kind: &Kind) -> Value {
        if let Some(verbatim) = &self.verbatim {
            let fields: serde_json::Map<String, Value> = serde_json::from_str(verbatim).unwrap_or_default();
            fields.into_iter().for_each(|(name, value)| place(&mut document, &["status", &name], value));
        } else if *kind == Kind::VPA && !self.is_empty() {
            let mut recommendation = json!(self);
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

/// As [`place`], unless there is nothing to say.
fn place_any(document: &mut Value, path: &[&str], value: Value) {
    if ![Value::Null, json!({}), json!([])].contains(&value) {
        place(document, path, value);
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

fn pod_spec(containers: &[Container], resources: &Requirements) -> Value {
    let list = |init: bool| -> Value {
        let containers = containers.iter().filter(|container| container.init == init);
        let shaped = containers.map(|Container { name, requests, limits, .. }| {
            json!({"name": name, "resources": {"requests": requests, "limits": limits}})
        });
        shaped.collect()
    };
    let mut spec = json!({"containers": list(false), "initContainers": list(true)});
    place_any(&mut spec, &["resources"], requirements(resources));
    spec
}

fn requirements(Requirements { requests, limits }: &Requirements) -> Value {
    let mut resources = Value::Null;
    place_any(&mut resources, &["requests"], json!(requests));
    place_any(&mut resources, &["limits"], json!(limits));
    resources
}

fn condition(r#type: &str, status: &str, reason: Option<&str>) -> Value {
    json!({"type": r#type, "status": status, "reason": reason})
}

fn pod_document(Pod { node, phase, containers, sidecars, resources, status }: &Pod) -> Value {
    let mut document = json!({"spec": pod_spec(containers, resources), "status": {"phase": phase}});
    place(&mut document, &["spec", "nodeName"], json!(node));
    let mut sidecars = sidecars.iter().peekable();
    for container in document.pointer_mut("/spec/initContainers").and_then(Value::as_array_mut).into_iter().flatten() {
        if sidecars.next_if(|name| container.get("name").is_some_and(|it| it == name.as_str())).is_some() {
            place(container, &["restartPolicy"], json!("Always"));
        }
    }
    let conditions = [
        status.is_unschedulable.then(|| condition("PodScheduled", "False", Some("Unschedulable"))),
        status.resize.map(|resize| match resize {
            Resize::InProgress => condition("PodResizeInProgress", "True", None),
            Resize::Error => condition("PodResizeInProgress", "True", Some("Error")),
            pending => condition("PodResizePending", "True", Some(&pending.to_string())),
        }),
        status.disruption.as_deref().map(|reason| condition("DisruptionTarget", "True", Some(reason))),
    ];
    place_any(&mut document, &["status", "conditions"], conditions.into_iter().flatten().collect());
    place_any(
        &mut document,
        &["status", "containerStatuses"],
        status.containers.iter().map(container_status).collect(),
    );
    document
}

fn container_status(status: &ContainerStatus) -> Value {
    let mut document = json!({"name": status.name, "restartCount": status.restarts});
    let ended = status.oom_kill.map(|it| json!({"reason": "OOMKilled", "finishedAt": it.time.map(Time::in_seconds)}));
    let waiting = status.is_crash_looping.then_some("CrashLoopBackOff");
    place_any(&mut document, &["lastState", "terminated"], json!(ended));
    place_any(&mut document, &["state", "waiting", "reason"], json!(waiting));
    place_any(&mut document, &["resources"], json!(status.in_force.as_ref().map(requirements)));
    document
}

fn budget_document(
    DisruptionBudget { selector, min_available, max_unavailable, exhausted }: &DisruptionBudget,
) -> Value {
    let selector = selector.as_ref().map(ToString::to_string);
    json!({
        "spec": {"selector": selector, "minAvailable": min_available, "maxUnavailable": max_unavailable},
        "status": exhausted.map(|it| json!({"disruptionsAllowed": 0, "expectedPods": it.expected_pods, "since": it.since})),
    })
}

fn limits(Limits { is_for_pod, min, max, default, default_request }: &Limits) -> Value {
    let r#type = if *is_for_pod { "Pod" } else { "Container" };
    json!({"type": r#type, "min": min, "max": max, "default": default, "defaultRequest": default_request})
}

fn replica_failure(ReplicaFailure { reason, quota }: &ReplicaFailure) -> Value {
    let mut failure = condition("ReplicaFailure", "True", Some(reason));
    place_any(&mut failure, &["exceededQuota"], json!(quota));
    failure
}

fn workload_document(kind: &Kind, workload: &Workload) -> Value {
    let spec = pod_spec(&workload.containers, &workload.resources);
    let template = json!({"metadata": {"labels": workload.template_labels}, "spec": spec});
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
    place_any(
        &mut document,
        &["status", "conditions"],
        workload.failure.as_deref().into_iter().map(replica_failure).collect(),
    );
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
    let mut document = json!({"spec": {"scaleTargetRef": hpa.target, "metrics": Value::from_iter(metrics)}});
    place_any(&mut document, &["spec", "pinnedAt"], json!(hpa.pinned_at));
    document
}
