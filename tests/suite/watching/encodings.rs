//! A watch brings JSON and a list protobuf. The periodic comparison holds one against the other.

use super::*;
use crate::support::eventually;
use crate::support::objects::{deployment, job, object, pod, workload};

const KINDS: [&str; 9] = [
    "pods",
    "nodes",
    "deployments",
    "replicasets",
    "statefulsets",
    "daemonsets",
    "replicationcontrollers",
    "jobs",
    "cronjobs",
];

#[test]
fn a_list_gives_what_the_watch_gave() {
    let cluster = ControlPlane::start();
    let installation = Installation::new(cluster.kubeconfig("indexer"));
    let service = installation.start(&[]);
    let objects = [pods(), workloads(), vec![node()]].concat();
    cluster.apply_all(&objects);
    cluster.delete(&pod("shop", "leaving", "web"));
    // Each kind's watch has brought all the rest once it has brought this.
    for object in &objects {
        let last =
            cluster.patch("test", object, "", &json!({"metadata": {"annotations": {"vpa-index/accept-X": "so"}}}));
        let (kind, version) = (object["kind"].as_str().unwrap(), last["metadata"]["resourceVersion"].as_str().unwrap());
        let is_kept = object["metadata"]["name"] != "huge";
        eventually(kind, || {
            !is_kept || each(&json!(events(&service, kind, 0)), "/resourceVersion").contains(&version.into())
        });
    }
    assert!(each(&service.items("/v1/findings"), "/id").contains(&"Undecodable/Pod/shop/huge".into()));
    service.stop();

    let before = cluster.requests_by("indexer").len();
    let service = installation.start(&["--reconcile-every=1s"]);
    for plural in KINDS {
        eventually("two comparisons", || {
            let lists = lists_by(&cluster, "indexer", before);
            lists.iter().filter(|uri| uri.ends_with(&format!("/{plural}?limit=500"))).count() > 1
        });
    }
    assert_seamless(&service, 0);
}

fn amounts(cpu: &str) -> Value {
    json!({"requests": {"cpu": cpu, "memory": "0.5Gi"}, "limits": {"cpu": "2", "memory": "1e9"}})
}

/// Every field of a pod's spec that is kept.
fn template() -> Value {
    let container = |name: &str, cpu: &str| json!({"name": name, "image": "app:1", "resources": amounts(cpu)});
    json!({"metadata": {"labels": {"app": "web", "tier": "front", "empty": ""}}, "spec": {
        "resources": {"requests": {"cpu": "1", "memory": "2Gi"}, "limits": {"cpu": "4", "memory": "4Gi"}},
        "containers": [container("main", "100m"), 
            {"name": "bare", "image": "app:1", "resizePolicy": [{"resourceName": "memory", "restartPolicy": "RestartContainer"}]}],
        "initContainers": [container("setup", "0.2"), container("proxy", "50m").with(json!({"restartPolicy": "Always"}))]}})
}

fn pods() -> Vec<Value> {
    let condition = |r#type, status, reason| json!({"type": r#type, "status": status, "reason": reason});
    let status = |name: &str, more: Value| {
        json!({"name": name, "image": "app:1", "imageID": "", "ready": false, "restartCount": 3}).with(more)
    };
    let killed = json!({"terminated": {"exitCode": 137, "reason": "OOMKilled", "startedAt": "2026-01-01T02:58:00Z", "finishedAt": "2026-01-01T03:00:00Z"}});
    let dated = |condition: Value| condition.with(json!({"lastTransitionTime": "2026-01-01T02:00:00Z"}));
    let troubled = json!({"phase": "Running", "startTime": "2026-01-01T01:00:00Z",
        "conditions": [condition("DisruptionTarget", "True", "EvictionByEvictionAPI"), 
            dated(condition("PodResizePending", "True", "Deferred")), dated(condition("Ready", "False", ""))],
        "containerStatuses": [status("main", json!({"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": killed, "resources": amounts("300m")}))],
        "initContainerStatuses": [status("proxy", json!({"state": killed}))]});
    let annotations = json!({"vpaUpdates": "Pod resources updated by web: \"caf\u{e9}\"\n", "vpaObservedContainers": "", "other": "x"});
    let owner = json!({"apiVersion": "v1", "kind": "Service", "name": "web", "uid": "1", "controller": false});
    let named = |name: &str| pod("shop", name, "web");
    let huge = json!({"spec": {"containers": [{"name": "main", "image": "app:1", "args": vec!["a"; 60_000]}]}});
    vec![
        named("huge").with(huge),
        named("leaving").with(json!({"metadata": {"finalizers": ["example.com/held"], "ownerReferences": [owner]}})),
        named("pending").with(json!({"status": {"conditions": [condition("PodScheduled", "False", "Unschedulable")]}})),
        named("evicted").with(json!({"status": {"phase": "Failed", "reason": "Evicted", "resize": "Infeasible"}})),
        named("troubled").with(template()).owned_by(&deployment("shop", "web")).with(
            json!({"metadata": {"annotations": annotations}, "spec": {"nodeName": "worker"}, "status": troubled}),
        ),
    ]
}

/// Of each kind, one with all that is kept, and one with the zeros that the encodings treat differently.
fn workloads() -> Vec<Value> {
    let refusal = "pods is forbidden: exceeded quota: team, requested: cpu=2, used: cpu=9, limited: cpu=10";
    let failing = json!({"conditions": [{"type": "ReplicaFailure", "status": "True", "reason": "FailedCreate", "message": refusal}]});
    let counted = json!({"spec": {"replicas": 5}, "status": {"replicas": 3, "readyReplicas": 2}});
    let selector = json!({"matchLabels": {"app": "web"}, "matchExpressions": [
        {"key": "tier", "operator": "In", "values": ["front", "back"]}, {"key": "canary", "operator": "DoesNotExist"}]});
    let full = json!({"metadata": {"name": "full"}, "spec": {"template": template()}, "status": failing});
    let mut all = Vec::new();
    for kind in ["Deployment", "ReplicaSet", "StatefulSet", "ReplicationController"] {
        let plain = workload(kind, "shop", "zero", "web").with(json!({"spec": {"replicas": 0}}));
        let (plain, selector) = match kind {
            "ReplicationController" => {
                (plain.with(json!({"apiVersion": "v1", "spec": {"selector": null}})), json!({"tier": "front"}))
            }
            _ => (plain, selector.clone()),
        };
        all.extend([
            plain.clone().with(full.clone()).with(counted.clone()).with(json!({"spec": {"selector": selector}})),
            plain,
        ]);
    }
    all.push(
        workload("DaemonSet", "shop", "full", "web").with(full.clone()).with(json!({"spec": {"selector": selector}})),
    );
    all.push(workload("DaemonSet", "shop", "ready", "web").with(json!({"status": {"numberReady": 2}})));
    all.push(crate::plans::component("shop", "updater", &["--min-replicas=1", "--eviction-tolerance", "0.2"]));
    let job =
        job("shop", "full").with(full).with(json!({"spec": {"template": {"spec": {"restartPolicy": "OnFailure"}}}}));
    let schedule = json!({"spec": {"schedule": "@daily", "jobTemplate": {"spec": job["spec"]}}});
    all.extend([object("batch/v1", "CronJob", "shop", "full").with(schedule), job]);
    all
}

fn node() -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "spec": {"providerID": "aws:///eu-west-1a/i-1"},
        "metadata": {"name": "worker", "labels": {"karpenter.sh/nodepool": "default"}, "annotations": {"cluster.x-k8s.io/machine": "m"}},
        "status": {"nodeInfo": {"kubeletVersion": "v1.35.2-gke.100"}, "capacity": {"cpu": "8", "memory": "32Gi"}, "allocatable": {"cpu": "7910m", "memory": "30Gi", "pods": "110"}}})
}
