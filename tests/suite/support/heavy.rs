//! What is within every limit, and as costly as a tenant can make it.

use serde_json::{Value, json};

use super::objects::{Edit, deployment, list, object, vpa};

fn selecting(namespace: &str, name: &str, selector: Value) -> Value {
    object("apps/v1", "Deployment", namespace, name).with(json!({"spec": {"selector": selector}}))
}

fn pod_of(owner: &Value, index: usize, labels: Value) -> Value {
    let pod = object("v1", "Pod", owner["metadata"]["namespace"].as_str().unwrap(), &format!("pod-{index}"));
    pod.with(json!({"metadata": {"labels": labels}})).owned_by(owner)
}

fn term(key: usize, operator: &str) -> Value {
    json!({"key": format!("key-{key}"), "operator": operator})
}

/// The body of a check. No index narrows its selectors, so each is tried on every pod.
#[allow(dead_code, reason = "the benchmark uses it")]
pub fn unindexed_selectors(namespace: &str, count: usize) -> String {
    let objects = (0..count).flat_map(|index| {
        let target =
            selecting(namespace, &format!("app-{index}"), json!({"matchExpressions": [term(index, "Exists")]}));
        [vpa(&format!("app-{index}"), &target, "Recreate"), pod_of(&target, index, json!({"app": "x"})), target]
    });
    list(&Vec::from_iter(objects)).to_string()
}

/// A VPA on `target` whose policies name containers that it does not have.
pub fn stale_policies(target: &Value, count: usize) -> Value {
    let policies = Vec::from_iter((0..count).map(|index| json!({"containerName": format!("gone-{index}")})));
    vpa("policies", target, "Off").with(json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}}))
}

/// So many VPAs on one target, whose selector has as many terms, and which has as many pods.
pub fn crowded_target(namespace: &str, count: usize) -> Vec<Value> {
    let terms = Vec::from_iter((0..count).map(|key| term(key, "DoesNotExist")));
    let (target, name) =
        (selecting(namespace, "crowded", json!({"matchExpressions": terms})), deployment(namespace, "crowded"));
    let vpas = (0..count).map(|index| vpa(&format!("crowd-{index}"), &name, "Recreate"));
    vpas.chain((0..count).map(|index| pod_of(&name, index, json!({"app": "x"})))).chain([target]).collect()
}

/// So many workloads with one selector, each with a VPA and a pod.
pub fn shared_selector(namespace: &str, count: usize) -> Vec<Value> {
    let objects = (0..count).flat_map(|index| {
        let target = selecting(namespace, &format!("twin-{index}"), json!({"matchLabels": {"app": "twin"}}));
        [vpa(&format!("twin-{index}"), &target, "Recreate"), pod_of(&target, index, json!({"app": "twin"})), target]
    });
    objects.collect()
}

/// A workload of so many containers, and a VPA with a policy for each.
pub fn many_containers(namespace: &str, count: usize) -> Vec<Value> {
    let named = |field: &str| Vec::from_iter((0..count).map(|index| json!({field: format!("container-{index}")})));
    let spec = json!({"spec": {"containers": named("name")}});
    let target = deployment(namespace, "wide").with(json!({"spec": {"template": spec}}));
    let policies = json!({"spec": {"resourcePolicy": {"containerPolicies": named("containerName")}}});
    vec![vpa("wide", &target, "Recreate").with(policies), pod_of(&target, 0, json!({"app": "wide"})).with(spec), target]
}

/// Bodies of about so many bytes, whose trees would take a hundred times that.
pub fn tiny_values(namespace: &str, bytes: usize) -> Vec<String> {
    let filled = |item: &str| item.repeat(bytes / item.len());
    let holder = vpa("tiny", &deployment(namespace, "web"), "Off").with(json!({"spec": {"extra": "HERE"}}));
    let in_json = holder.to_string().replace("\"HERE\"", &format!("[{}{{}}]", filled("{\"\":{}},")));
    let head = format!("apiVersion: v1\nkind: Pod\nmetadata: {{name: tiny, namespace: {namespace}}}\n");
    vec![
        in_json,
        format!("{head}extra: [{}]", filled("{a: {}},")),
        format!("- [{}]", filled("x,")),
        format!("{{\"kind\":\"List\",\"items\":[{}{{}}]}}", filled("{},")),
    ]
}
