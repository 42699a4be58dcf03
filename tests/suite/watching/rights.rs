//! What the service may not see, or is told not to, is unknown and never absent.

use super::proxy::Proxy;
use super::*;
use crate::support::crds;
use crate::support::objects::{app, object, pod, vpa};

#[test]
fn it_makes_do_with_the_rights_and_scope_that_it_has() {
    let cluster = ControlPlane::start();
    for namespace in ["shop", "bank"] {
        let web = app(namespace, "web");
        cluster.apply_all(&[&web[..], &[vpa("sizer", &web[0], "Recreate")]].concat());
    }
    a_forbidden_kind_is_unknown_until_its_rights_come(&cluster);
    without_rights_to_crds_it_asks_discovery_and_the_scale(&cluster);
    with_a_namespace_it_asks_for_nothing_in_any_other(&cluster);
}

fn a_forbidden_kind_is_unknown_until_its_rights_come(cluster: &ControlPlane) {
    let all = [
        &WORKLOADS[..],
        &EFFECTS,
        &[
            "verticalpodautoscalers",
            "nodes",
            "namespaces",
            "customresourcedefinitions",
            "mutatingwebhookconfigurations",
        ],
    ]
    .concat();
    let all_but = |left_out: &str| Vec::from_iter(all.iter().copied().filter(|it| *it != left_out));
    grant(cluster, "reader", &all_but("replicasets"));
    let proxy = Proxy::to(cluster.port);
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig_with("reader-token", proxy.port, "default")]);
    let answer = service.get("/v1/namespaces/shop/pods/web-pod/vpa");
    assert_eq!((&answer["vpa"], &answer["reason"]), (&Value::Null, &json!("Unknown")));
    assert_eq!(answer["message"], "cannot see ReplicaSet.apps in shop: reading it is forbidden");
    assert!(source(&service, "ReplicaSet")["error"].as_str().unwrap().contains("cannot list resource"));
    assert_eq!(service.get("/v1/status")["unverified"], json!([]));

    grant(cluster, "reader", &all);
    await_lookup(&service, "shop", "web-pod", "sizer");

    // An open watch outlives its rights.
    let start = seq(&service);
    grant(cluster, "reader", &all_but("verticalpodautoscalers"));
    proxy.cut();
    await_state(&service, VPA, "Forbidden");
    service.wait_until_synced();
    assert_eq!(lookup(&service, "shop", "web-pod"), "Unknown");
    assert_eq!(
        ["/v1/vpas", "/v1/overlaps", "/v1/namespaces/shop/vpas/sizer"].map(|path| service.fetch(path).status),
        [503; 3]
    );
    cluster.apply(&vpa("unseen", &app("shop", "web")[0], "Off"));

    grant(cluster, "reader", &all);
    await_lookup(&service, "shop", "web-pod", "sizer");
    await_story(&service, VPA, start, &["Added unseen"]);
    assert_eq!(service.process.log().matches("going on without it").count(), 2, "each is logged once");
}

fn without_rights_to_crds_it_asks_discovery_and_the_scale(cluster: &ControlPlane) {
    let kinds = [("Rollout", crds::scale()), ("Hidden", crds::scale()), ("Operator", json!({}))];
    cluster.install(
        &[&kinds.map(|(kind, it)| crds::custom("example.com", kind, &["v1"], &it))[..], &[crds::katalyst_vpa()]]
            .concat(),
    );
    for kind in ["Rollout", "Hidden", "Operator", "Absent"] {
        let name = kind.to_lowercase();
        let owner = object("example.com/v1", kind, "shop", &name)
            .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=custom"}}));
        if kind != "Absent" {
            cluster.apply(&owner);
        }
        cluster.apply_all(&[pod("shop", &name, "custom").owned_by(&owner), vpa(&name, &owner, "Recreate")]);
    }
    grant(
        cluster,
        "team-a",
        &[&WORKLOADS[..], &["verticalpodautoscalers", "rollouts", "rollouts/scale", "hiddens"]].concat(),
    );
    let service = Service::start(&["--kubeconfig", &cluster.kubeconfig("team-a")]);

    let found = ["web-pod", "rollout", "hidden", "operator", "absent"].map(|pod| lookup(&service, "shop", pod));
    assert_eq!(found, ["sizer", "rollout", "Unknown", "NoTopController", "OwnerWalkFails"]);
    let unverified = each(&service.get("/v1/status")["unverified"], "");
    assert!(
        unverified.len() == 2 && unverified[0].contains("CRDs") && unverified[1].contains("kube-system"),
        "{unverified:?}"
    );

    let katalyst =
        "cannot see KatalystVerticalPodAutoscaler.autoscaling.katalyst.kubewharf.io in shop: reading it is forbidden";
    assert_eq!(service.get("/v1/namespaces/shop/pods/web-pod/vpa")["katalystUnknown"], katalyst);
    let proposed = vpa("new", &app("shop", "api")[0], "Recreate");
    assert_eq!(service.post("/v1/overlaps/check", &proposed).ok()["unknown"], json!([katalyst]));

    let rollout = object("example.com/v1", "Rollout", "shop", "rollout");
    cluster.patch("test", &rollout, "/status", &json!({"status": {"selector": "app=other"}}));
    await_lookup(&service, "shop", "rollout", "NoEligibleVpa");
    cluster.delete(&crds::custom("example.com", "Rollout", &["v1"], &crds::scale()));
    await_lookup(&service, "shop", "rollout", "OwnerWalkFails");
}

fn with_a_namespace_it_asks_for_nothing_in_any_other(cluster: &ControlPlane) {
    let installation = Installation::new(cluster.kubeconfig("indexer"));
    let both = |service: &Service| ["shop", "bank"].map(|namespace| lookup(service, namespace, "web-pod"));
    let service = installation.start(&["--namespace=bank"]);
    assert_eq!(both(&service), ["Unknown", "sizer"]);
    assert_eq!(each(&service.items("/v1/vpas"), "/namespace"), ["bank"]);
    assert_eq!(service.fetch("/v1/vpas?namespace=shop").status, 503);
    for request in cluster.requests_by("indexer").iter().filter(|it| it["verb"] == "list" || it["verb"] == "watch") {
        let asked = &request["objectRef"];
        assert!(
            asked["namespace"] == "bank"
                || ["customresourcedefinitions", "nodes", "mutatingwebhookconfigurations"]
                    .iter()
                    .any(|it| asked["resource"] == *it),
            "{asked}"
        );
    }
    drop(service);

    assert_eq!(both(&installation.start(&[])), ["sizer", "sizer"]);
    let service = installation.start(&["--namespace=shop"]);
    assert_eq!(both(&service), ["sizer", "Unknown"]);
    assert!(each(&service.items("/v1/vpas"), "/namespace").iter().all(|namespace| namespace == "shop"));
}
