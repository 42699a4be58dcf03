//! All that `replicas: 2` sets up.

use serde_json::json;

use super::release::{Release, named};
use crate::support::{ControlPlane, each, settles};

pub fn two_replicas_find_and_trust_each_other(cluster: &ControlPlane) {
    // Without the right to `kube-system`, they know each other's cluster by its address and CA.
    let values = json!({"replicas": 2, "namespaces": ["shop"], "networkPolicy": {"from": []}});
    let mut release = Release::render(cluster, "pair", &values);
    cluster.apply_all(&release.objects);
    let (_first, first) = release.run("admin-token");
    release.replica = 1;
    let (_second, second) = release.run("admin-token");
    for caller in [&first, &second] {
        settles("the peer", vec!["Current".to_owned()], || each(&caller.get("/v1/status")["peers"], "/state"));
    }
    assert_eq!(second.get("/v1/status")["peers"][0]["seeded"], true);

    let [set, policy, budget] = ["StatefulSet", "NetworkPolicy", "PodDisruptionBudget"]
        .map(|kind| &named(&release.objects, kind, "vpa-index")["spec"]);
    let (pod, own_pods) = (&set["template"]["spec"], json!([{"podSelector": set["selector"]}]));
    assert_eq!(policy["ingress"], json!([{"ports": [{"port": 8080}], "from": own_pods}]));
    assert_eq!(policy["egress"][1], json!({"ports": [{"port": 8080}], "to": own_pods}));
    assert_eq!(*budget, json!({"maxUnavailable": 1, "selector": set["selector"]}));
    assert_eq!(pod["topologySpreadConstraints"][0]["labelSelector"], set["selector"]);
    assert_eq!(pod["containers"][0]["readinessProbe"]["httpGet"]["path"], "/readyz?current=true");
}
