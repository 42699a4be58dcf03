//! Advice is followed on a real API server, which must take it, and the finding must go.

use serde_json::{Value, json};

use super::{hpa, policies, says};
use crate::support::objects::{Edit, deployment, pod, vpa, workload};
use crate::support::{ControlPlane, Service, each, settles};

#[track_caller]
fn await_ids(service: &Service, expected: &[&str]) -> Value {
    let mut found = Value::Null;
    settles("the findings", expected.iter().map(ToString::to_string).collect::<Vec<_>>(), || {
        found = service.items("/v1/findings");
        each(&found, "/id").iter().map(|id| id.replace("/VerticalPodAutoscaler/shop/", " ")).collect()
    });
    found
}

#[test]
fn following_the_advice_clears_each_finding() {
    let cluster = ControlPlane::start();
    every_patch_to_a_spec_is_taken_and_clears_its_finding(&cluster);
    a_selector_is_narrowed_by_replacing_its_workload(&cluster);
}

fn every_patch_to_a_spec_is_taken_and_clears_its_finding(cluster: &ControlPlane) {
    let sidecar = json!({"initContainers": [{"name": "mesh", "image": "mesh:1", "restartPolicy": "Always"}]});
    let [shared, scaled, renamed, meshed, unmerged] = ["shared", "scaled", "renamed", "meshed", "unmerged"]
        .map(|name| deployment("shop", name).with(json!({"spec": {"template": {"spec": sidecar}}})));
    let with = |target: &Value, listed: Value| {
        vpa(target["metadata"]["name"].as_str().unwrap(), target, "Initial").with(policies(listed))
    };
    let vpas = [
        vpa("first", &shared, "Initial"),
        vpa("second", &shared, "Initial"),
        vpa("moved", &deployment("shop", "db"), "Initial"),
        with(&scaled, json!([{"containerName": "*", "controlledValues": "RequestsAndLimits"}])),
        with(&renamed, json!([{"containerName": "old", "maxAllowed": {"memory": "2Gi"}}])),
        with(&meshed, json!([{"containerName": "mesh"}])),
        with(&unmerged, json!([{"containerName": "*", "controlledValues": "RequestsOnly"}, {"containerName": "main"}])),
    ];
    cluster.apply_all(&[
        hpa(&scaled, &[]),
        shared,
        scaled,
        renamed,
        meshed,
        unmerged,
        workload("StatefulSet", "shop", "db", "db"),
    ]);
    cluster.apply(&pod("shop", "renamed-0", "renamed").owned_by(&cluster.apply(&deployment("shop", "renamed"))));
    vpas.iter().for_each(|vpa| drop(cluster.apply(vpa)));
    let service = Service::on(cluster, &[]);
    let expected = [
        "HpaConflict scaled/scaler",
        "Overlap second",
        "PolicyIgnored meshed/init/mesh",
        "PolicyIgnored unmerged/unmerged/main",
        "StaleContainer renamed/old",
        "TargetMissing moved",
    ];
    for finding in await_ids(&service, &expected).as_array().unwrap() {
        let vpa = vpas.iter().find(|vpa| vpa["metadata"]["name"] == finding["object"]["name"]).unwrap();
        cluster.patch("sre", vpa, "", &finding["patch"]);
    }
    await_ids(&service, &["SharedTarget second"]);
    vpas.iter().for_each(|vpa| cluster.delete(vpa));
}

fn a_selector_is_narrowed_by_replacing_its_workload(cluster: &ControlPlane) {
    let (web, other) = (deployment("shop", "web"), cluster.apply(&workload("StatefulSet", "shop", "worker", "web")));
    cluster.apply_all(&[web.clone(), pod("shop", "worker-0", "web").owned_by(&other), vpa("web", &web, "Initial")]);
    let service = Service::on(cluster, &[]);
    says(&await_ids(&service, &["SelectorLeak web"])[0]["fix"], "`kubectl replace --force`");
    let own = json!({"role": "server"});
    let narrowed =
        web.with(json!({"spec": {"selector": {"matchLabels": own}, "template": {"metadata": {"labels": own}}}}));
    let file = cluster.path("narrowed.json");
    std::fs::write(&file, narrowed.to_string()).unwrap();
    let run = |verb: &[&str]| cluster.kubectl(&[verb, &["-f", file.to_str().unwrap()]].concat()).code;
    assert_eq!([run(&["replace"]), run(&["replace", "--force"])], [1, 0]);
    await_ids(&service, &[]);
}
