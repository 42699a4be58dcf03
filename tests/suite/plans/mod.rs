//! What VPA will do, and why it did what it did.

mod causes;
mod cluster;
mod commands;
mod forward;
mod installation;
mod look_back;
pub mod recorded;

use serde_json::{Value, json};

use crate::effects::stage::*;
use crate::findings::says;
use crate::support::each;
use crate::support::objects::{Edit, deployment, object, vpa, workload};

/// Two or more pods at 100m and 128Mi, where VPA wants 600m and 800Mi.
fn undersized(replicas: usize, mode: &str) -> Stage {
    let mut stage = Stage::web(replicas, mode);
    stage.apply(&node("large", "16", "64Gi"));
    stage.recommend(600, 800);
    stage
}

/// A VPA on a DaemonSet, which has a pod on each of `node-0` and so on.
fn agents(nodes: usize, mode: &str) -> Stage {
    let (mut stage, set) = (Stage::empty(&[]), workload("DaemonSet", "shop", "web", "web"));
    stage.apply(&set);
    (0..nodes).for_each(|number| stage.start_agent(number));
    stage.apply(&vpa("web", &set, mode));
    stage
}

impl Stage {
    fn start_agent(&mut self, number: usize) {
        let on_node = json!({"spec": {"nodeName": format!("node-{number}")}});
        self.start(&format!("web-{number}"), on_node.owned_by(&workload("DaemonSet", "shop", "web", "web")));
    }

    /// The plan of the VPA `web`.
    #[track_caller]
    fn plan(&self, query: &str) -> Value {
        self.ask(&format!("/v1/plan?namespace=shop&name=web&{query}"))["items"][0].take()
    }

    /// The action and reason for `web-0`.
    #[track_caller]
    fn next(&self) -> [String; 2] {
        let next = self.ask("/v1/namespaces/shop/pods/web-0")["next"].take();
        ["action", "reason"].map(|field| next[field].as_str().unwrap().to_owned())
    }
}

fn tally(first_pass: usize, total: usize, passes: usize) -> Value {
    json!({"firstPass": first_pass, "total": total, "passes": passes})
}

/// A patch that gives a workload's `main` these resources.
fn template(amounts: Value) -> Value {
    json!({"spec": {"template": resources(amounts)}})
}

/// One of VPA's Deployments, with a ready replica.
pub fn component(namespace: &str, role: &str, args: &[&str]) -> Value {
    let container =
        json!({"name": role, "image": format!("registry.k8s.io/autoscaling/vpa-{role}:1.5.1"), "args": args});
    deployment(namespace, &format!("vpa-{role}"))
        .with(json!({"spec": {"template": {"spec": {"containers": [container]}}}, "status": {"replicas": 1, "readyReplicas": 1}}))
}

pub fn lease(namespace: &str, renewed: &str) -> Value {
    let renewed = format!("{}.000000Z", &renewed[..19]);
    object("coordination.k8s.io/v1", "Lease", namespace, "vpa-admission-controller")
        .with(json!({"spec": {"renewTime": renewed}}))
}

pub fn webhook(served_from: &str, scope: Value) -> Value {
    let entry = json!({"name": "vpa.k8s.io", "sideEffects": "None", "admissionReviewVersions": ["v1"], "failurePolicy": "Ignore",
        "clientConfig": {"service": {"namespace": served_from, "name": "vpa-webhook"}}});
    json!({"apiVersion": "admissionregistration.k8s.io/v1", "kind": "MutatingWebhookConfiguration",
        "metadata": {"name": "vpa-webhook-config"}, "webhooks": [entry.with(scope)]})
}

fn leaving_out(namespace: &str) -> Value {
    let term = json!({"key": "kubernetes.io/metadata.name", "operator": "NotIn", "values": [namespace]});
    json!({"namespaceSelector": {"matchExpressions": [term]}})
}
