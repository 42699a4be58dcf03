//! What workloads request beside what is recommended.

mod cluster;
mod commands;
mod counting;
mod past;
mod queries;
mod unknown;

use serde_json::{Value, json};

use crate::effects::stage::{Stage, amounts};
use crate::support::each;
use crate::support::objects::{Edit, app, pod, vpa, workload};

const MIB: f64 = 1_048_576.0;

fn container(name: &str, cpu: &str, memory: &str) -> Value {
    json!({"name": name, "image": "app:1", "resources": {"requests": amounts(cpu, memory)}})
}

fn running(containers: &[Value]) -> Value {
    json!({"spec": {"nodeName": "node-1", "containers": containers}, "status": {"phase": "Running"}})
}

/// A patch that gives a VPA these targets, as container, CPU and memory.
fn targets(targets: &[[&str; 3]]) -> Value {
    let of = |[name, cpu, memory]: &[&str; 3]| json!({"containerName": name, "target": amounts(cpu, memory)});
    json!({"status": {"recommendation": {"containerRecommendations": Vec::from_iter(targets.iter().map(of))}}})
}

fn policies(policy: Value) -> Value {
    json!({"spec": {"resourcePolicy": {"containerPolicies": [policy]}}})
}

/// | Namespace | Workload | Pods' requests | Target |
/// |---|---|---|---|
/// | shop | web | main: twice 500m 512Mi, once 100m 2Gi. proxy: thrice 50m 64Mi | main: 200m 1Gi. proxy is off |
/// | shop | cart | twice 250m 256Mi | no VPA |
/// | shop | idle | no pod; the template has 100m 128Mi | 25m 256Mi |
/// | shop | (a bare pod) | 10m 16Mi | |
/// | data | db | 2 4Gi | 3Gi; the VPA is off, and for memory only |
/// | data | new | 100m 128Mi | none yet |
fn review() -> Vec<Value> {
    let [web, cart, idle] = ["web", "cart", "idle"].map(|name| app("shop", name));
    let (db, new) = (workload("StatefulSet", "data", "db", "db"), app("data", "new"));
    let replica = |[_, _, pod]: &[Value; 3], name: &str, containers: &[Value]| {
        pod.clone().with(json!({"metadata": {"name": name}})).with(running(containers))
    };
    let proxy = || container("proxy", "50m", "64Mi");
    let mut objects = Vec::from_iter([&web, &cart, &idle, &new].into_iter().flat_map(|it| it[..2].to_vec()));
    objects.extend([
        db.clone(),
        replica(&web, "web-0", &[container("main", "500m", "512Mi"), proxy()]),
        replica(&web, "web-1", &[container("main", "0.5", "536870912"), proxy()]),
        replica(&web, "web-2", &[container("main", "100m", "2Gi"), proxy()]),
        replica(&cart, "cart-0", &[container("main", "250m", "256Mi")]),
        replica(&cart, "cart-1", &[container("main", "250m", "256Mi")]),
        replica(&new, "new-0", &[container("main", "100m", "128Mi")]),
        pod("data", "db-0", "db").owned_by(&db).with(running(&[container("main", "2", "4Gi")])),
        pod("shop", "debug", "debug").with(running(&[container("main", "10m", "16Mi")])),
        vpa("web", &web[0], "Recreate")
            .with(policies(json!({"containerName": "proxy", "mode": "Off"})))
            .with(targets(&[["main", "200m", "1Gi"], ["proxy", "1m", "1Mi"]])),
        vpa("idle", &idle[0], "Initial").with(targets(&[["main", "25m", "256Mi"]])),
        vpa("db", &db, "Off")
            .with(policies(json!({"containerName": "*", "controlledResources": ["memory"]})))
            .with(targets(&[["main", "1", "3Gi"]])),
        vpa("new", &new[0], "Recreate"),
    ]);
    objects
}

fn staged(objects: &[Value]) -> Stage {
    let mut stage = Stage::empty(&[]);
    objects.iter().for_each(|object| stage.apply(object));
    stage
}

/// Both resources of a workload or a total, in cores and MiB.
fn figures(of: &Value) -> [String; 2] {
    [("cpu", 1.0), ("memory", MIB)].map(|(resource, unit)| {
        let fields = ["requested", "recommended", "excess", "shortfall", "uncovered", "undetermined"];
        let known = fields.map(|field| of[resource][field].as_f64().map(|it| format!("{field} {}", it / unit)));
        Vec::from_iter(known.into_iter().flatten().filter(|it| !it.ends_with(" 0"))).join(", ")
    })
}

fn names(answer: &Value) -> Vec<String> {
    each(&answer["items"], "/name")
}

#[track_caller]
fn item(answer: &Value, name: &str) -> Value {
    let found = answer["items"].as_array().unwrap().iter().find(|it| it["name"] == name);
    found.unwrap_or_else(|| panic!("no {name} in {answer:#}")).clone()
}

#[track_caller]
fn sized(stage: &Stage, name: &str) -> Value {
    item(&stage.ask("/v1/workloads"), name)
}

/// The sums of [`review`], worked out by hand.
#[track_caller]
fn assert_totals_of_review(answer: &Value) {
    let [data, shop] = &answer["totals"].as_array().unwrap()[..] else { panic!("{answer:#}") };
    let counts = |of: &Value| json!([of["namespace"], of["workloads"], of["withoutVpa"], of["pods"]]);
    assert_eq!(counts(shop), json!(["shop", 3, 1, 6]));
    assert_eq!(
        figures(shop),
        [
            // 1.1 + 0.15 + 0.5 + 0.01 are requested. Two pods have 0.3 too much, and one 0.1 too little.
            "requested 1.76, recommended 1.26, excess 0.6, shortfall 0.1, uncovered 0.66",
            // 3072 + 192 + 512 + 16. One pod has 1024 too much, and two lack 512: that is not nothing.
            "requested 3792, recommended 3792, excess 1024, shortfall 1024, uncovered 720",
        ]
    );
    assert_eq!(counts(data), json!(["data", 2, 0, 2]));
    assert_eq!(
        figures(data),
        [
            "requested 2.1, uncovered 2, undetermined 0.1",
            "requested 4224, recommended 3200, excess 1024, undetermined 128"
        ]
    );
    assert_eq!(counts(&answer["total"]), json!([null, 5, 1, 8]));
    assert_eq!(
        figures(&answer["total"]),
        [
            "requested 3.86, recommended 3.36, excess 0.6, shortfall 0.1, uncovered 2.66, undetermined 0.1",
            "requested 8016, recommended 6992, excess 2048, shortfall 1024, uncovered 720, undetermined 128",
        ]
    );
}
