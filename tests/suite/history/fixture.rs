//! Makes an archive for `tests/stores/`, with every sort of record that a store can hold.

use std::fs;

use serde_json::{Map, json};

use super::formats::{archive, tar};
use super::simulation::{MINUTE, Simulation, text};
use super::world::World;
use crate::cluster_api::fleet::{self, Fleet};
use crate::effects::stage::{admitted, amounts, conditions, eviction_event, oom_killed};
use crate::support::chance::noise;
use crate::support::objects::{Edit, app, audit_entry, deployment, job, katalyst_vpa, object, pod, recommendation};
use crate::support::objects::{reference, vpa};
use crate::support::{ControlPlane, Service, crds, eventually};

const FOREVER: [&str; 4] = [
    "--retain-changes=36500d",
    "--retain-pods=36500d",
    "--retain-recommendations=36500d",
    "--retain-full-recommendations=36500d",
];

/// Jobs, a large VPA, and recommendations of other shapes than upstream's of today.
fn oddities(store: &mut Simulation, round: u64) {
    let target = deployment("odd", "web");
    let run = job("odd", &format!("run-{round}"));
    let worker = pod("odd", &format!("run-{round}-pod"), "run").owned_by(&run);
    store.put(&[run.clone(), worker.clone(), vpa("once", &run, "Initial")]);
    let large = vpa("large", &target, "Off").with(json!({"metadata": {
        "labels": {"round": round.to_string()},
        "annotations": {"note": noise(&mut fastrand::Rng::with_seed(1), 5_000)}}}));
    for step in 1..4 {
        let amounts = json!({"cpu": format!("{}m", 100 * round + step)});
        let resources = json!([{"containerName": "main", "requests": {"target": amounts}}]);
        let newer = json!({"status": {"recommendation": {"podRecommendation": {"target": amounts}}}});
        store.advance(MINUTE);
        store.put(&[
            large.clone().with(recommendation(100 * round + step)),
            vpa("newer", &target, "Off").with(recommendation(100 * round + step)).with(newer),
            katalyst_vpa("katalyst", &target).with(json!({"status": {"containerResources": resources}})),
        ]);
    }
    store.remove(&worker);
    store.remove(&run);
}

/// Pods in trouble, and all that limits what VPA may do to them.
fn effects(store: &mut Simulation, namespace: &str) {
    let [target, set, pod] = app(namespace, "web");
    let (small, large) = (amounts("100m", "128Mi"), amounts("4", "16Gi"));
    let whole = json!({"requests": small, "limits": large});
    let condition = |name: &str, status: &str, reason: &str| json!({"type": name, "status": status, "reason": reason, "lastTransitionTime": store.now()});
    let refusal = "exceeded quota: team, requested: requests.cpu=1, used: requests.cpu=2, limited: requests.cpu=2";
    let failure = condition("ReplicaFailure", "True", "FailedCreate").with(json!({"message": refusal}));
    let budget = json!({"spec": {"selector": {"matchLabels": {"app": "web"}}, "maxUnavailable": "25%"}})
        .with(json!({"status": {"disruptionsAllowed": 0, "expectedPods": 2}}))
        .with(conditions(json!([condition("DisruptionAllowed", "False", "InsufficientPods")])));
    let limits = json!({"type": "Container", "min": small, "max": large, "default": large, "defaultRequest": small});
    let pinned = json!({"spec": {"scaleTargetRef": reference(&target), "minReplicas": 2, "maxReplicas": 2}});
    let mut crashing = oom_killed(3, &store.now());
    crashing["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    crashing["status"]["containerStatuses"][0]["resources"] = whole.clone();
    let pod = pod.with(admitted("200m", "256Mi")).with(json!({"metadata": {"uid": "troubled"}}));
    let troubles = [
        condition("PodScheduled", "False", "Unschedulable"),
        condition("PodResizePending", "True", "Deferred"),
        condition("PodResizePending", "True", "Infeasible"),
        condition("PodResizeInProgress", "True", ""),
        condition("PodResizeInProgress", "True", "Error"),
        condition("DisruptionTarget", "True", "EvictionByEvictionAPI"),
    ];
    let sidecar =
        json!({"spec": {"resources": whole, "initContainers": [{"name": "mesh", "restartPolicy": "Always"}]}});
    store.put(&[
        vpa("web", &target, "InPlaceOrRecreate").with(recommendation(300)),
        target.with(json!({"spec": {"template": {"spec": {"resources": whole}}}})),
        set.with(conditions(json!([failure]))),
        pod.clone().with(sidecar),
        object("policy/v1", "PodDisruptionBudget", namespace, "web").with(budget),
        object("v1", "LimitRange", namespace, "caps").with(json!({"spec": {"limits": [limits]}})),
        object("v1", "ResourceQuota", namespace, "team").with(json!({"spec": {"hard": {"requests.cpu": "2"}}})),
        object("autoscaling/v2", "HorizontalPodAutoscaler", namespace, "web").with(pinned),
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": namespace}, "status": {"allocatable": large}}),
    ]);
    store.put(&troubles.map(|it| pod.clone().with(crashing.clone()).with(conditions(json!([it])))));
    store.put(&[eviction_event(&pod)]);
    store.log_findings().unwrap();
}

/// A write that a gap hid, and edits known from a review, from an audit entry's time and from its response.
fn identities(store: &mut Simulation, namespace: &str) {
    let web = |mode| vpa("web", &deployment(namespace, "web"), mode);
    let reviewed = store.stamp(&web("Off"));
    store.watch("VerticalPodAutoscaler", [reviewed.to_string()]).unwrap();
    store.wait(MINUTE).unwrap();
    let (user, proposed) = (json!({"username": "team-a"}), reviewed.clone().with(web("Initial")));
    store.review(&json!({"operation": "UPDATE", "userInfo": user, "oldObject": reviewed, "object": proposed})).unwrap();
    store.put(&[web("Initial")]);
    let impersonated = audit_entry("patch", &proposed, "admin", &store.now()).with(json!({"impersonatedUser": user}));
    store.wait(MINUTE).unwrap();
    let exact = store.edit(&web("Recreate"), "team-b");
    store.wait(MINUTE).unwrap();
    store.advance(MINUTE);
    let missed = audit_entry("delete", &deployment(namespace, "web"), "team-c", &store.now());
    store.advance(MINUTE);
    store.list("Deployment", [""; 0]).unwrap();
    store.report(&[impersonated, exact, missed]);
}

/// What only a service on a cluster logs: kinds on demand, the ConfigMap, settings and findings.
fn serve_a_cluster(data: &std::path::Path) {
    let cluster = ControlPlane::bare(&[]);
    cluster.install(&[crds::lenient_vpa(), crds::rollout(), crds::machine_template()]);
    cluster.install(&crds::cluster_api("cluster.x-k8s.io", &["v1beta2"]));
    let rollout = object("argoproj.io/v1alpha1", "Rollout", "live", "canary")
        .with(json!({"spec": {"replicas": 1}, "status": {"selector": "app=canary"}}));
    let settings = |text: &str| object("v1", "ConfigMap", "ops", "vpa-index").with(json!({"data": {"settings": text}}));
    let ids = Vec::from_iter((0..40).map(|number| format!("cloud:///pool-{number}")));
    cluster.apply_all(&app("live", "web"));
    cluster.apply_all(&fleet::workers("cloud:///n1"));
    cluster.apply_all(&[
        vpa("web", &deployment("live", "web"), "Recreate"),
        vpa("orphan", &deployment("live", "missing"), "Recreate"),
        vpa("canary", &rollout, "Recreate"),
        vpa("unreadable", &rollout, "Off").with(json!({"spec": {"updatePolicy": {"updateMode": 7}}})),
        object("autoscaling.k8s.io/v1", "VerticalPodAutoscaler", "live", "legacy").with(
            json!({"spec": {"selector": {"matchExpressions": [{"key": "app", "operator": "In", "values": ["web"]}]}}}),
        ),
        rollout,
        job("live", "batch"),
        fleet::node("n1", "cloud:///n1"),
        fleet::template("small", json!({"cpu": "4", "memory": "16Gi"})),
        fleet::pool("MachinePool", "spot").bounded("0", "50").with(json!({"spec": {"providerIDList": ids}})),
        settings("overlapPolicy: any\n"),
    ]);
    let service =
        Service::on(&cluster, &[&["--data-dir", text(data), "--configmap=ops/vpa-index"], &FOREVER[..]].concat());
    cluster.apply(&settings("nodeGroups:\n- {name: MachineDeployment/fleet/workers, minSize: 2, maxSize: 20}\n"));
    cluster.patch("recommender", &vpa("web", &deployment("live", "web"), "Off"), "/status", &recommendation(300));
    cluster.patch("operator", &deployment("live", "web"), "/status", &json!({"status": {"replicas": 1}}));
    eventually("the edits", || {
        let events = service.items("/v1/events").to_string();
        ["maxSize", "\"recommender\"", "\"operator\""].iter().all(|part| events.contains(part))
    });
    service.stop();
}

pub fn make(name: &str) {
    let mut store = Simulation::new(&["--retain-pods=15h", "--retain-full-recommendations=5h"]);
    store.put(&[crds::rollout()]);
    let (mut world, mut moments) = (World::new(1, &mut store), Vec::new());
    for round in 1..5 {
        oddities(&mut store, round);
        (0..20).for_each(|_| world.step(&mut store));
        store.tidy().unwrap();
        moments.push(store.seq());
    }
    store.reopen_with(&FOREVER);
    store.while_closed(serve_a_cluster);
    for namespace in ["sealed", "unsealed"] {
        store.seal().unwrap();
        moments.push(store.seq());
        effects(&mut store, namespace);
        moments.push(store.seq());
        identities(&mut store, namespace);
    }
    let pending = audit_entry("create", &deployment("unsealed", "late"), "team-d", &store.now());
    store.audit(&pending.to_string()).unwrap();

    let mut paths = Vec::from(
        ["events?limit=5000", "events?namespace=shop&kind=Pod", "events?kind=Job", "events?name=web&class=changes"]
            .map(str::to_owned),
    );
    for name in ["shop/vpas/web", "shop-2/vpas/web", "odd/vpas/large", "odd/vpas/newer"] {
        paths.push(format!("namespaces/{name}/history?recommendations=true"));
        paths.push(format!("namespaces/{name}/recommendations"));
    }
    for namespace in ["sealed", "unsealed"] {
        paths.extend(["history", "timeline"].map(|part| format!("namespaces/{namespace}/vpas/web/{part}")));
        paths.push(format!("namespaces/{namespace}/pods/web-pod"));
    }
    for part in ["history", "recommendations"] {
        paths.push(format!("namespaces/odd/vpas/katalyst/{part}?kind=KatalystVerticalPodAutoscaler"));
    }
    let states = ["vpas", "overlaps", "findings", "machines", "node-groups", "namespaces/shop/vpas/web/pods"];
    for state in states.into_iter().chain(["namespaces/live/pods/web-pod/vpa", "namespaces/odd/vpas/once"]) {
        paths.push(state.to_owned());
        paths.extend(moments.iter().map(|seq| format!("{state}?at={seq}")));
    }
    let answers = Map::from_iter(paths.into_iter().map(|path| {
        let path = format!("/v1/{path}");
        // Wording is no part of the promise, and `synced` also depends on the run that answers.
        let (status, answer) = store.get(&path).unwrap();
        (path, answer.with(if status == 200 { json!({"asOf": {"synced": null}}) } else { json!({"detail": null}) }))
    }));
    let (answers, folder) = (json!(answers).to_string(), store.scratch.path().to_owned());
    let kinds =
        ["Gap", "Finding", "Machine", "MetalTemplate", "ConfigMap", "Settings", "Rollout", "Job", "Undecodable"];
    let facts = ["EvictedByVPA", "OOMKilled", "Infeasible", "ReplicaFailure", "impersonatedBy", "writes", "Identified"];
    for part in kinds.into_iter().chain(facts).chain(["approximate\":true", "status\":410"]) {
        assert!(answers.contains(&format!("\"{part}")), "no answer has {part}");
    }
    fs::write(folder.join("answers.json"), answers).unwrap();
    fs::write(folder.join("backup"), store.backup()).unwrap();
    store.close();
    tar("-czf", &archive(name), &folder, &["answers.json", "backup", "data/mark", "data/store"]);
}
