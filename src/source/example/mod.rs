//! A made-up day in the cluster of `examples/shop.yaml`, which ends now.
//!
//! A release is uninstalled. Then a sync caps the memory of `web` too low, a drain brings pods of that size,
//! and they are OOM-killed and evicted in a loop until the cap is raised. It reaches the store as a cluster's
//! objects and audit entries would.

mod script;

use std::time::Duration;

use serde_json::{Value, json};

use crate::model::{Change, ClusterApi, Kind, Time};
use script::Script;

const SHOP: &str = include_str!("../../../examples/shop.yaml");
const DAY: Duration = Duration::from_hours(24);

const HELM: (&str, &str) = ("system:serviceaccount:ci:deployer", "helm");
const ARGO_CD: (&str, &str) = ("system:serviceaccount:argocd:argocd-application-controller", "argocd-controller");
const ADMIN: (&str, &str) = ("kubernetes-admin", "kubectl-edit");
const UPDATER: &str = "system:serviceaccount:kube-system:vpa-updater";

pub enum Step {
    Changes(Vec<Change>),
    /// An entry of the audit log.
    Audit(String),
}

/// Oldest first.
pub fn day(now: Time, api: &ClusterApi) -> anyhow::Result<Vec<(Time, Step)>> {
    let mut objects: Vec<Value> = serde_saphyr::from_multiple(SHOP)?;
    objects.retain(|it| it.pointer("/metadata/labels/app").is_none_or(|app| app != "web"));
    let mut pods = [("web-6d4b9-q5hvc", 1), ("web-6d4b9-8tnfd", 2)].map(|(name, node)| (name.to_owned(), node));
    objects.extend(pods.iter().map(|(name, node)| web_pod(name, *node, "410m", "320Mi")).chain(coupons()));
    let mut script = Script::begin(objects, api, now.minus(DAY), now)?;

    script.run_until(13 * 60)?;
    for (kind, name) in [(Kind::DEPLOYMENT, "coupons"), (Kind::REPLICA_SET, "coupons-5c9d8"), (Kind::POD, COUPONS_POD)]
    {
        script.delete(&kind, name, (kind == Kind::DEPLOYMENT).then_some(HELM.0))?;
    }
    script.delete(&Kind::VPA, "coupons", Some(HELM.0))?;

    script.run_until(18 * 60)?;
    script.edit("web", ARGO_CD, &memory_cap("200Mi"))?;
    script.run_until(18 * 60 + 40)?;
    let mut random = fastrand::Rng::with_seed(1);
    for round in 0..8 {
        for (name, node) in &mut pods {
            script.evict(name, if round == 0 { ADMIN.0 } else { UPDATER })?;
            let suffix = std::iter::repeat_with(|| random.choice("bcdfghjklmnpqrstvwxz2456789".bytes())).flatten();
            *name = format!("web-6d4b9-{}", String::from_iter(suffix.take(5).map(char::from)));
            script.admit(name, *node)?;
            script.run_for(4)?;
            script.kill_for_memory(name)?;
            script.run_for(3)?;
        }
    }

    script.edit("web", ADMIN, &memory_cap("1Gi"))?;
    for ((old, node), new) in pods.iter().zip(["web-6d4b9-x7k2p", "web-6d4b9-m9qzt"]) {
        script.run_for(10)?;
        script.evict(old, UPDATER)?;
        script.admit(new, *node)?;
    }
    script.run_until(24 * 60)?;
    Ok(script.steps)
}

fn memory_cap(memory: &str) -> Value {
    json!({"resourcePolicy": {"containerPolicies": [{"containerName": "web", "maxAllowed": {"memory": memory}}]}})
}

fn controller(kind: &str, name: &str) -> Value {
    json!([{"apiVersion": "apps/v1", "kind": kind, "name": name, "controller": true}])
}

/// As VPA's webhook leaves it.
fn web_pod(name: &str, node: u8, cpu: &str, memory: &str) -> Value {
    let updates = "Pod resources updated by web: container 0: cpu request, memory request, memory limit";
    let resources = json!({"requests": {"cpu": cpu, "memory": memory}, "limits": {"memory": memory}});
    json!({"apiVersion": "v1", "kind": "Pod",
        "metadata": {"namespace": "shop", "name": name, "labels": {"app": "web"},
            "annotations": {"vpaObservedContainers": "web", "vpaUpdates": updates},
            "ownerReferences": controller("ReplicaSet", "web-6d4b9")},
        "spec": {"nodeName": format!("worker-{node}"), "containers": [{"name": "web", "resources": resources}]},
        "status": {"phase": "Running"}})
}

const COUPONS_POD: &str = "coupons-5c9d8-h2x4w";

/// The release that is uninstalled.
fn coupons() -> [Value; 4] {
    let labels = json!({"app": "coupons"});
    let containers = json!([{"name": "coupons", "resources": {"requests": {"cpu": "500m", "memory": "512Mi"}}}]);
    let spec = json!({"replicas": 1, "selector": {"matchLabels": labels},
        "template": {"metadata": {"labels": labels}, "spec": {"containers": containers}}});
    let recommendation = json!({"containerName": "coupons", "target": {"cpu": "80m", "memory": "262144k"},
        "lowerBound": {"cpu": "55m", "memory": "262144k"}, "upperBound": {"cpu": "150m", "memory": "400Mi"}});
    [
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"namespace": "shop", "name": "coupons"}, "spec": spec}),
        json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "spec": spec,
            "metadata": {"namespace": "shop", "name": "coupons-5c9d8", "ownerReferences": controller("Deployment", "coupons")}}),
        json!({"apiVersion": "v1", "kind": "Pod", "status": {"phase": "Running"},
            "metadata": {"namespace": "shop", "name": COUPONS_POD, "labels": labels,
                "ownerReferences": controller("ReplicaSet", "coupons-5c9d8")},
            "spec": {"nodeName": "worker-2", "containers": containers}}),
        json!({"apiVersion": "autoscaling.k8s.io/v1", "kind": "VerticalPodAutoscaler",
            "metadata": {"namespace": "shop", "name": "coupons", "creationTimestamp": "2025-02-03T10:00:00Z"},
            "spec": {"targetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "coupons"},
                "updatePolicy": {"updateMode": "Initial"}},
            "status": {"recommendation": {"containerRecommendations": [recommendation]}}}),
    ]
}
