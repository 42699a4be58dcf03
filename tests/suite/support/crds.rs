//! Small CRDs of the tests' own. Where `VPA_INDEX_TEST_CRDS` names a folder with the real ones,
//! those take their place.

use serde_json::{Value, json};

/// Accepts any fields. The last version is the stored one.
pub fn custom(group: &str, kind: &str, versions: &[&str], subresources: &Value) -> Value {
    let plural = format!("{}s", kind.to_lowercase());
    let version = |name: &&str| {
        json!({"name": name, "served": true, "storage": Some(name) == versions.last(), "subresources": subresources,
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}})
    };
    json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}"), "annotations": {"api-approved.kubernetes.io": "unapproved, for tests"}},
        "spec": {"group": group, "scope": "Namespaced", "names": {"kind": kind, "plural": plural}, "versions": Value::from_iter(versions.iter().map(version))}})
}

/// The subresources of a scalable kind, whose selector is at `status.selector`.
pub fn scale() -> Value {
    json!({"status": {}, "scale": {"specReplicasPath": ".spec.replicas", "statusReplicasPath": ".status.replicas", "labelSelectorPath": ".status.selector"}})
}

/// The real CRD in the file of this name, or else `small`.
pub fn real_or(file: &str, small: Value) -> Value {
    let Some(folder) = std::env::var_os("VPA_INDEX_TEST_CRDS") else { return small };
    let documents: Vec<Value> =
        serde_saphyr::from_multiple(&std::fs::read_to_string(std::path::Path::new(&folder).join(file)).unwrap())
            .unwrap();
    let mut real = documents.into_iter().find(|crd| crd["metadata"]["name"] == small["metadata"]["name"]).unwrap();
    real.as_object_mut().unwrap().remove("status");
    real
}

pub fn vpa() -> Value {
    real_or("vpa.yaml", lenient_vpa())
}

/// Lets through what the real one refuses or prunes.
pub fn lenient_vpa() -> Value {
    custom("autoscaling.k8s.io", "VerticalPodAutoscaler", &["v1"], &json!({"status": {}}))
}

pub fn checkpoint() -> Value {
    real_or("vpa.yaml", custom("autoscaling.k8s.io", "VerticalPodAutoscalerCheckpoint", &["v1"], &json!({})))
}

pub fn katalyst_vpa() -> Value {
    let small = custom(
        "autoscaling.katalyst.kubewharf.io",
        "KatalystVerticalPodAutoscaler",
        &["v1alpha1", "v1alpha2"],
        &json!({"status": {}}),
    );
    real_or("katalyst-vpa.yaml", small)
}

pub fn rollout() -> Value {
    custom("argoproj.io", "Rollout", &["v1alpha1"], &scale())
}

/// Machines and the three kinds of pool, in these versions only. The last is the stored one.
pub fn cluster_api(group: &str, versions: &[&str]) -> Vec<Value> {
    let definition = |kind: &str| {
        let subresources = if kind == "Machine" { json!({"status": {}}) } else { scale() };
        let small = custom("cluster.x-k8s.io", kind, versions, &subresources);
        let plural = small["spec"]["names"]["plural"].as_str().unwrap().to_owned();
        let mut crd = real_or(&format!("{plural}.yaml"), small);
        let served = crd["spec"]["versions"].as_array_mut().unwrap();
        served.retain(|version| versions.iter().any(|name| version["name"] == *name));
        served.iter_mut().for_each(|version| version["storage"] = (version["name"] == json!(versions.last())).into());
        (crd["metadata"]["name"], crd["spec"]["group"]) = (format!("{plural}.{group}").into(), group.into());
        crd
    };
    ["Machine", "MachineSet", "MachineDeployment", "MachinePool"].map(definition).into()
}

/// An infrastructure provider's template.
pub fn machine_template() -> Value {
    custom("infrastructure.example.com", "MetalTemplate", &["v1"], &json!({"status": {}}))
}
