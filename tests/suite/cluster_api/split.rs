//! Cluster API's objects in a management cluster, and pods and Nodes in a workload cluster.

use std::net::TcpListener;

use super::*;
use crate::support::eventually;
use crate::support::objects::{app, vpa};
use crate::watching::{Installation, assert_seamless, await_lookup, await_state, lookup, seq, source, story};

const ID: &str = "metal:///prod/m1";
const FOUND: &str = "Found fleet/m1 MachineDeployment/fleet/workers";

struct Split {
    workload: ControlPlane,
    management: ControlPlane,
    installation: Installation,
}

fn cloud_config(cluster: &ControlPlane, port: u16) -> String {
    format!("--cloud-config={}", cluster.kubeconfig_with("indexer-token", port, "default"))
}

#[test]
fn either_cluster_can_be_down_without_harming_the_others_answers() {
    let (workload, management) = std::thread::scope(|scope| {
        let workload = scope.spawn(ControlPlane::start);
        let management = ControlPlane::bare(&[]);
        management.install(&[crds::cluster_api(GROUP, &["v1beta2"]), vec![crds::machine_template()]].concat());
        (workload.join().unwrap(), management)
    });
    let web = app("shop", "web");
    workload.apply_all(&[&web[..], &[vpa("web", &web[0], "Recreate"), node("n1", ID), pod_on("n1")]].concat());
    management.apply_all(&workers(ID));
    // Another workload cluster's Machine, and the management cluster's own Node, have the same name.
    management.apply_all(&[
        machine("twin").of("lab", "staging").running("n1", "metal:///staging/m1"),
        node("n1", "metal:///own"),
    ]);
    management.apply_all(&[at_zero("idle"), template("small", json!({"cpu": "4", "memory": "16Gi"}))]);
    let mut split = Split { installation: Installation::new(workload.kubeconfig("indexer")), workload, management };

    one_that_never_answers_does_not_hold_back_the_first_start(&split);
    let service = each_is_read_for_its_own_kinds_and_resumed(&split);
    the_management_cluster_goes_down(&mut split, &service);
    service.stop();
    another_management_cluster_is_refused(&split);
    the_workload_cluster_goes_down(&mut split);
}

fn one_that_never_answers_does_not_hold_back_the_first_start(split: &Split) {
    let silent = TcpListener::bind("127.0.0.1:0").unwrap();
    let (port, Split { workload, management, .. }) = (silent.local_addr().unwrap().port(), split);
    let installations =
        [workload.kubeconfig("admin"), workload.kubeconfig_with("admin-token", port, "default")].map(Installation::new);
    let without_management = installations[0].launch(&[&cloud_config(management, port), "--watch-timeout=1h"]);
    let flags = [&cloud_config(management, management.port), "--watch-timeout=1h", "--configmap=ops/settings"];
    let without_workload = installations[1].launch(&flags);

    await_lookup(&without_management, "shop", "web-pod", "web");
    assert_eq!(whereabouts(&without_management.get(&machine_path("n1"))), "Unknown");
    let groups = without_management.get(ALL);
    says(&groups["unknown"][0], "its first list has not finished");
    assert_eq!(without_management.get(&format!("{ALL}&at={}", groups["asOf"]["seq"]))["asOf"]["synced"], false);

    eventually("an answer", || without_workload.fetch(ALL).status == 200);
    assert_eq!(verdicts(&without_workload.get("/v1/node-groups")), ["idle 0-5", "workers 1-5"]);
    assert_eq!(lookup(&without_workload, "shop", "web-pod"), "Unknown");
}

fn each_is_read_for_its_own_kinds_and_resumed(Split { workload, management, installation }: &Split) -> Service {
    let flag = cloud_config(management, management.port);
    let service = installation.start(&[&flag]);
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), FOUND);
    assert_eq!(verdicts(&service.get("/v1/node-groups")), ["idle 0-5", "workers 1-5"]);
    for (cluster, has_machines) in [(workload, false), (management, true)] {
        for request in cluster.requests_by("indexer").iter().filter(|request| request["verb"] == "list") {
            let group = &request["objectRef"]["apiGroup"];
            assert_eq!(group == GROUP || group == "infrastructure.example.com", has_machines, "{request}");
        }
    }

    let start = seq(&service);
    service.stop();
    management.apply(&machine("m2"));
    workload.apply(&pod_on("n2"));
    let service = installation.start(&[&flag]);
    assert_eq!([story(&service, "Machine", start), story(&service, "Pod", start)], [["Added m2"], ["Added n2"]]);
    assert_seamless(&service, start);
    service
}

fn the_management_cluster_goes_down(Split { workload, management, .. }: &mut Split, service: &Service) {
    let start = seq(service);
    management.kill_apiserver();
    await_state(service, "Machine", "Failing");
    let (api, web) = (app("shop", "api"), app("shop", "web"));
    workload.apply_all(&[&api[..], &[vpa("api", &api[0], "Recreate")]].concat());
    await_lookup(service, "shop", "api-pod", "api");
    let answer = service.get(&machine_path("n1"));
    assert_eq!((whereabouts(&answer).as_str(), &answer["asOf"]["synced"]), (FOUND, &json!(false)));

    let request = json!({"uid": "1", "operation": "CREATE", "namespace": "shop", "name": "again", "dryRun": true,
        "kind": {"group": "autoscaling.k8s.io", "version": "v1", "kind": "VerticalPodAutoscaler"}, "object": vpa("again", &web[0], "Recreate")});
    let review = json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "request": request});
    assert_eq!(service.post("/v1/admission", &review).ok()["response"]["allowed"], false);
    workload.apply(&vpa("again", &web[0], "Recreate"));
    eventually("the finding to be logged", || {
        story(service, "Finding", start).iter().any(|it| it.starts_with("Added Overlap"))
    });

    management.start_apiserver();
    management.apply(&machine("m3"));
    eventually("the new Machine", || names(&service.get("/v1/machines?cluster=prod")) == ["m1", "m2", "m3"]);
    assert_eq!(story(service, "Pod", start), ["Added api-pod"]);
    assert!(story(service, "Machine", start).iter().all(|line| !line.starts_with("Deleted")));
}

fn another_management_cluster_is_refused(Split { workload, installation, .. }: &Split) {
    let service = installation.launch(&[&cloud_config(workload, workload.port)]);
    await_state(&service, "Machine", "Failing");
    says(&source(&service, "Machine")["error"], "is a different cluster");
    workload.delete(&pod_on("n2"));
    await_lookup(&service, "shop", "n2", "404");
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), FOUND);
}

fn the_workload_cluster_goes_down(Split { workload, management, installation }: &mut Split) {
    workload.kill_apiserver();
    let service = installation.launch(&[&cloud_config(management, management.port)]);
    await_state(&service, "Pod", "Failing");
    management.apply(&group("workers").bounded("2", "8"));
    await_verdicts(&service, &["idle 0-5", "workers 2-8", "workers-set OwnedByMachineDeployment"]);
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), FOUND);
    assert_eq!(lookup(&service, "shop", "api-pod"), "api");
    assert_eq!(service.get("/v1/status")["synced"], false);
}
