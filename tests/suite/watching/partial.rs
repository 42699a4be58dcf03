//! What a service says of itself and of its answers when it cannot see the whole cluster.

use serde_json::json;

use super::{Installation, VPA, source};
use crate::support::objects::{app, deployment, vpa};
use crate::support::{ControlPlane, Service, eventually};

#[test]
fn after_a_restart_with_the_api_server_out_of_reach_the_stored_findings_are_counted() {
    let mut cluster = ControlPlane::start();
    cluster.apply(&vpa("dead", &deployment("shop", "gone"), "Recreate"));
    let installation = Installation::new(cluster.kubeconfig("admin"));
    installation.start(&[]).stop();
    cluster.kill_apiserver();
    let service = installation.launch(&[]);
    let series = r#"vpa_index_findings{reason="TargetMissing",severity="error"} 1"#;
    eventually("a watch to fail", || source(&service, VPA)["state"] == "Failing");
    assert!(service.fetch("/metrics").text().lines().any(|line| line == series));
}

#[test]
fn an_answer_about_all_namespaces_says_which_are_watched() {
    let objects = ["shop", "data", "other"].map(|namespace| app(namespace, "web")).concat();
    let service = Service::of(&objects, &["-n", "shop", "-n", "data"]);
    for list in ["vpas", "vpas?deleted=true", "findings", "overlaps", "workloads", "events"] {
        let first = &service.get(&format!("/v1/{list}"))["unknown"][0];
        assert!(first.as_str().is_some_and(|cause| cause.ends_with("namespaces are data, shop")), "{list}: {first}");
    }
    assert_eq!(service.get("/v1/vpas?namespace=shop")["unknown"], json!(null));
}
