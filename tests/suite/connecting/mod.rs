//! Whatever lets kubectl reach a cluster lets vpa-index reach it too.

mod commands;
mod credentials;
mod proxies;

use serde_json::{Value, json};

use crate::support::ControlPlane;
use crate::support::objects::Edit;

/// Writes a kubeconfig with this user, and with `more` laid over its cluster. Returns its path.
pub fn kubeconfig(cluster: &ControlPlane, name: &str, user: &Value, more: &Value) -> String {
    let mut config: Value = serde_json::from_slice(&std::fs::read(cluster.kubeconfig("admin")).unwrap()).unwrap();
    config["clusters"][0]["cluster"] = config["clusters"][0]["cluster"].take().with(more.clone());
    write(cluster, name, &config.with(json!({"users": [{"name": "test", "user": user}]})).to_string())
}

/// Replaces a file in one step, as the kubelet replaces a Secret's file.
fn write(cluster: &ControlPlane, name: &str, text: &str) -> String {
    std::fs::write(cluster.path("partial"), text).unwrap();
    std::fs::rename(cluster.path("partial"), cluster.path(name)).unwrap();
    cluster.path(name).display().to_string()
}
