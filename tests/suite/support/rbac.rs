//! Rights for the users of a control plane.

use serde_json::{Value, json};

use super::objects::Edit;
use super::{ControlPlane, eventually};

/// Gives a user a role of one rule, and waits until the API server agrees.
pub fn bind(cluster: &ControlPlane, user: &str, name: &str, namespace: Option<&str>, rule: &Value) {
    let role = if namespace.is_some() { "Role" } else { "ClusterRole" };
    let rbac = |kind: &str| {
        json!({"apiVersion": "rbac.authorization.k8s.io/v1", "kind": kind})
            .with(json!({"metadata": {"name": name, "namespace": namespace}}))
    };
    cluster.apply(&rbac(role).with(json!({"rules": [rule]})));
    let binding = json!({"roleRef": {"kind": role, "name": name}, "subjects": [{"kind": "User", "name": user}]});
    cluster.apply(&rbac(&format!("{role}Binding")).with(binding));
    let review = json!({"apiVersion": "authorization.k8s.io/v1", "kind": "SelfSubjectRulesReview",
        "spec": {"namespace": namespace.unwrap_or("default")}});
    let api = cluster.api.with_token(&format!("{user}-token"));
    eventually("the new rights", || {
        let status = api.post("/apis/authorization.k8s.io/v1/selfsubjectrulesreviews", &review).ok()["status"].take();
        ["resourceRules", "nonResourceRules"].iter().any(|rules| status[rules].as_array().unwrap().contains(rule))
    });
}
