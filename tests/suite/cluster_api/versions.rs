//! v1beta1, v1beta2 and a renamed group give the same answers, from files and from a cluster.

use super::*;
use crate::support::objects::list;
use crate::support::service::Ran;
use crate::support::{cli, command, eventually};
use crate::watching::{Installation, await_story, seq, source, story};

const ID: &str = "metal:///m1";
const RENAMED: &str = "cluster.example.com";

fn fleet() -> Vec<Value> {
    let [deployment, set, machine] = workers(ID);
    let ready = json!({"type": "Ready", "status": "True", "reason": "Ready", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"});
    let machine = machine.with(json!({"status": {"conditions": [ready]}}));
    let spot = pool("MachinePool", "spot").bounded("0", "9").listing(&["metal:///spot-1"]);
    vec![deployment, set, machine, spot, at_zero("idle")]
}

fn surroundings() -> [Value; 3] {
    [template("small", json!({"cpu": "4", "memory": "16Gi"})), node("n1", ID), pod_on("n1")]
}

#[track_caller]
fn assert_knows_the_fleet(service: &Service) {
    assert_eq!(
        verdicts(&service.get(ALL)),
        ["idle 0-5", "spot 0-9", "workers 1-5", "workers-set OwnedByMachineDeployment"]
    );
    let machine = service.get("/v1/machines")["items"][0].take();
    let expected = json!({"kind": "Machine", "namespace": "fleet", "name": "m1", "cluster": "prod", "node": "n1", "providerID": ID,
        "phase": "Running", "nodeGroup": WORKERS, "markedForDeletion": false,
        "conditions": [{"type": "Ready", "status": "True", "reason": "Ready"}]});
    assert_eq!(machine.with(json!({"group": null, "created": null, "deleting": null})), expected);
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), format!("Found fleet/m1 {WORKERS}"));
}

#[test]
fn files_may_hold_either_version() {
    for fleet in [fleet(), fleet().into_iter().map(in_v1beta1).collect()] {
        assert_knows_the_fleet(&Service::of(&[&fleet[..], &surroundings()].concat(), &[]));
    }
    let service = Service::of(&[pod_on("n1")], &[]);
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), "Unknown");
    says(&service.get("/v1/machines")["unknown"][0], "the files hold none");
}

#[test]
fn capi_group_renames_its_keys_but_not_the_pause_or_the_capacity() {
    let moved = |object: Value| renamed(&object, GROUP, RENAMED);
    let by_label =
        json!({"metadata": {"labels": {"cluster.x-k8s.io/cluster-name": "prod"}}, "spec": {"clusterName": null}});
    let [deployment, set, machine] = workers("");
    let node = node("n1", ID)
        .annotated("cluster.x-k8s.io/cluster-namespace", "fleet")
        .annotated("cluster.x-k8s.io/machine", "m1");
    let mut objects = Vec::from([deployment.with(by_label), set, machine, node, pod_on("n1")].map(moved));
    objects.extend([
        group("default-group"),
        moved(pool("MachineDeployment", "default-keys")).bounded("1", "5"),
        moved(group("paused")).annotated(PAUSED, ""),
        moved(group("pause-renamed").annotated(PAUSED, "")),
        moved(at_zero("sized")).capacity("cpu", "4").capacity("memory", "16Gi"),
    ]);
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, list(&objects).to_string()).unwrap();
    let ask = |group: &str, question: &str| {
        let mut command = command();
        command.env("CAPI_GROUP", group).args(question.split(' ')).arg("--from").arg(file.path());
        Ran::of(command.args(["-ojson", "--node-group-auto-discovery=clusterapi:clusterName=prod"])).json()
    };
    assert_eq!(
        verdicts(&ask(RENAMED, "node-groups -A --all")).join("; "),
        "default-keys NoBounds; pause-renamed 1-5; paused Paused; sized 0-5; workers 1-5; workers-set OwnedByMachineDeployment"
    );
    assert_eq!(whereabouts(&ask(RENAMED, "machines -n shop --pod n1")), format!("Found fleet/m1 {WORKERS}"));
    assert_eq!(verdicts(&ask("", "node-groups -A --all")), ["default-group 1-5"]);
}

#[test]
fn a_cluster_may_gain_upgrade_and_rename_cluster_api() {
    let cluster = ControlPlane::bare(&[]);
    let installation = Installation::new(cluster.kubeconfig("indexer"));
    let service = without_cluster_api_the_lists_are_empty_until_it_comes(&cluster, &installation);
    an_upgrade_deletes_nothing(&cluster, &service);
    service.stop();
    a_pinned_version_that_is_not_served_deletes_nothing(&cluster, &installation);
    the_variables_choose_the_group_and_version(&cluster);
}

fn without_cluster_api_the_lists_are_empty_until_it_comes(
    cluster: &ControlPlane,
    installation: &Installation,
) -> Service {
    cluster.install(&[crds::machine_template()]);
    cluster.apply_all(&surroundings());
    let service = installation.start(&[]);
    for path in [ALL, "/v1/machines"] {
        assert_eq!(service.get(path).with(json!({"asOf": null})), json!({"items": []}));
    }
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), "NoMachine");
    assert_eq!(source(&service, "Machine")["state"], "NotServed");

    cluster.install(&crds::cluster_api(GROUP, &["v1beta1"]));
    cluster.apply_all(&Vec::from_iter(fleet().into_iter().map(in_v1beta1)));
    await_verdicts(&service, &["idle 0-5", "spot 0-9", "workers 1-5", "workers-set OwnedByMachineDeployment"]);
    eventually("the Machine to run", || service.get("/v1/machines")["items"][0]["phase"] == "Running");
    assert_knows_the_fleet(&service);
    service
}

fn an_upgrade_deletes_nothing(cluster: &ControlPlane, service: &Service) {
    let start = seq(service);
    cluster.install(&crds::cluster_api(GROUP, &["v1beta1", "v1beta2"]));
    eventually("the new version", || story(service, "Machine", start).contains(&"Gap DefinitionChanged".into()));
    service.wait_until_synced();
    let upgraded = seq(service);
    cluster.apply(&machine("m2"));
    await_story(service, "Machine", upgraded, &["Added m2"]);
    assert!(!each(&service.items("/v1/events"), "/type").contains(&"Deleted".into()));
    assert_eq!(whereabouts(&service.get(&machine_path("n1"))), format!("Found fleet/m1 {WORKERS}"));
}

fn a_pinned_version_that_is_not_served_deletes_nothing(cluster: &ControlPlane, installation: &Installation) {
    let service = installation.launch(&["--capi-version=v1alpha4"]);
    eventually("the cause", || {
        let error = source(&service, "Machine")["error"].to_string();
        error.contains("CAPI_VERSION is v1alpha4, which is not served; v1beta2 is")
    });
    let machines = service.get("/v1/machines");
    assert_eq!(names(&machines), ["m1", "m2"]);
    assert_eq!(machines["asOf"]["synced"], false);

    let ran =
        cli(&["machines", "-A", "-ojson", "--capi-version=v1alpha4", "--kubeconfig", &cluster.kubeconfig("admin")]);
    says(&ran.json()["unknown"][0], "its first list has not finished");
}

fn the_variables_choose_the_group_and_version(cluster: &ControlPlane) {
    cluster.install(&crds::cluster_api(RENAMED, &["v1beta1", "v1beta2"]));
    cluster.apply_all(&Vec::from_iter(fleet().iter().map(|object| renamed(object, GROUP, RENAMED))));
    for (pinned, asked) in [("", "v1beta2"), ("v1beta1", "v1beta1")] {
        let before = cluster.requests_by("indexer").len();
        let mut serve = command();
        serve.args(["serve", "--kubeconfig", &cluster.kubeconfig("indexer")]);
        let service = Service::launch(serve.env("CAPI_GROUP", RENAMED).env("CAPI_VERSION", pinned));
        service.wait_until_synced();
        assert_eq!(each(&service.items("/v1/machines"), "/group"), [RENAMED]);
        assert_eq!(whereabouts(&service.get(&machine_path("n1"))), format!("Found fleet/m1 {WORKERS}"));
        // No webhook converts between the versions here, so only the stored one is whole.
        if pinned.is_empty() {
            assert_knows_the_fleet(&service);
        }
        let mut requests = cluster.requests_by("indexer").split_off(before);
        requests.retain(|request| request["objectRef"]["apiGroup"] == RENAMED);
        assert!(!requests.is_empty() && requests.iter().all(|request| request["objectRef"]["apiVersion"] == asked));
    }
}
