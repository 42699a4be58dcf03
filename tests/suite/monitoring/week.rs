//! The past week of a small namespace.

use std::f64::consts::TAU;
use std::time::Duration;

use jiff::Timestamp;
use serde_json::{Value, json};
use vpa_index::harness::Harness;

use super::{Scrape, commit, left_for_the_page};
use crate::support::objects::{
    Edit, audit_entry, deployment, list, object, pod, recommendation, reference, vpa, workload,
};

const VPA: &str = "VerticalPodAutoscaler";
const TICKS_A_DAY: u32 = 48;

/// Demand has a daily rhythm, and a release on the fourth day raises it.
fn recommendation_at(day: f64, cpu_cap: f64, noise: &mut fastrand::Rng) -> Value {
    let (wave, release) = ((day * TAU).sin(), ((day - 3.2) * 1.5).clamp(0.0, 1.0));
    let cpu = 270.0 + 40.0 * wave + 290.0 * release + 14.0 * noise.f64();
    let mebibytes = 330.0 + 8.0 * day.floor() + 190.0 * (release * 3.0).ceil() / 3.0;
    let amounts = |scale: f64, cap: f64| json!({"cpu": format!("{:.0}m", (cpu * scale).min(cap)), "memory": format!("{:.0}Mi", mebibytes * scale)});
    let doubt = 0.5 / (1.0 + 2.0 * day);
    json!({"status": {"recommendation": {"containerRecommendations": [{"containerName": "main",
        "lowerBound": amounts(0.82 - doubt, cpu_cap), "target": amounts(1.0, cpu_cap),
        "uncappedTarget": amounts(1.0, f64::MAX), "upperBound": amounts(1.25 + 2.0 * doubt, cpu_cap)}]}}})
}

fn edited(vpa: Value, manager: &str, time: &str, spec: Value) -> Value {
    let fields =
        json!({"f:spec": {"f:updatePolicy": {"f:updateMode": {}}, "f:resourcePolicy": {"f:containerPolicies": {}}}});
    let entry = json!({"manager": manager, "operation": "Update", "time": time, "fieldsV1": fields});
    vpa.with(json!({"metadata": {"managedFields": [entry]}, "spec": spec}))
}

fn capped(millicores: f64) -> Value {
    let policy = json!({"containerName": "main", "maxAllowed": {"cpu": format!("{millicores}m")}});
    json!({"resourcePolicy": {"containerPolicies": [policy]}})
}

fn requesting(workload: Value, cpu: &str, memory: &str) -> Value {
    let container = json!({"name": "main", "resources": {"requests": {"cpu": cpu, "memory": memory}}});
    workload.with(json!({"spec": {"template": {"spec": {"containers": [container]}}}}))
}

fn sized_as(workload: &Value) -> Value {
    json!({"spec": {"containers": workload["spec"]["template"]["spec"]["containers"]}})
}

/// Returns the objects as they are at the end.
fn live_through_a_week(harness: &mut Harness) -> Vec<Value> {
    let mut target = requesting(deployment("shop", "checkout"), "250m", "384Mi");
    let set = workload("ReplicaSet", "shop", "checkout-7f8c5", "checkout").owned_by(&target);
    let mut pods = [("b4n6w", 1), ("m9qzt", 2), ("x7k2p", 3)].map(|(suffix, node)| {
        let placed = json!({"spec": {"nodeName": format!("worker-{node}")}, "status": {"phase": "Running"}});
        pod("shop", &format!("checkout-7f8c5-{suffix}"), "checkout").owned_by(&set).with(placed).with(sized_as(&target))
    });
    let metric = json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 70}}});
    let hpa = object("autoscaling/v2", "HorizontalPodAutoscaler", "shop", "checkout")
        .with(json!({"spec": {"scaleTargetRef": reference(&target), "maxReplicas": 9, "metrics": [metric]}}));
    let cart = deployment("shop", "cart");
    let retired = vpa("retired", &cart, "Initial").created(&harness.now()).with(recommendation(150));
    let mut objects = vec![set, hpa, cart];
    pods.iter().chain(&objects).chain([&target, &retired]).for_each(|object| commit(harness, object));

    let (mut cap, mut noise) = (500.0, fastrand::Rng::with_seed(1));
    let mut sizer =
        edited(vpa("checkout", &target, "Off").created(&harness.now()), "helm", &harness.now(), capped(cap));
    for tick in 0..7 * TICKS_A_DAY {
        match tick {
            48 => commit(harness, &pods[0].clone().with(json!({"status": {"phase": "Unknown"}}))),
            49 => commit(harness, &pods[0]),
            70 => {
                let mode = json!({"updatePolicy": {"updateMode": "Recreate"}});
                sizer = edited(sizer, "argocd-controller", &harness.now(), mode);
            }
            100 => harness.delete(VPA, "shop", "retired").unwrap(),
            235 => {
                cap = 900.0;
                sizer = edited(sizer, "kubectl-edit", &harness.now(), capped(cap));
            }
            280 => {
                target = requesting(target, "400m", "512Mi");
                pods = pods.map(|pod| pod.with(sized_as(&target)));
                [&target].into_iter().chain(&pods).for_each(|object| commit(harness, object));
            }
            _ => {}
        }
        // An edit comes alone, as it would: the recommender writes separately.
        if matches!(tick, 70 | 235) {
            commit(harness, &sizer.clone().with(json!({"metadata": {"resourceVersion": tick.to_string()}})));
        }
        sizer = sizer.with(recommendation_at(f64::from(tick) / f64::from(TICKS_A_DAY), cap, &mut noise));
        match tick {
            120..132 => {}
            132 => harness.list(VPA, [sizer.to_string()]).unwrap(),
            _ => commit(harness, &sizer),
        }
        if matches!(tick, 125 | 235) {
            let entry = audit_entry("patch", &sizer, "system:serviceaccount:shop:<b>tuner", &harness.now());
            harness.audit(&entry.to_string()).unwrap();
        }
        if matches!(tick, 132 | 236) {
            harness.log_identities().unwrap();
        }
        harness.advance(Duration::from_hours(24) / TICKS_A_DAY);
    }
    objects.extend(pods.into_iter().chain([target, sizer]));
    objects
}

#[test]
fn the_oldest_record_of_each_class_follows_its_retention() {
    let (folder, mut harness) = left_for_the_page("week", 7 * 24, &["--retain-pods", "3d"]);
    let clock = |harness: &Harness| harness.now().parse::<Timestamp>().unwrap();
    let objects = live_through_a_week(&mut harness);
    std::fs::write(folder.join("cluster.json"), list(&objects).to_string()).unwrap();
    harness.tidy().unwrap();

    let scrape = Scrape::parse(&String::from_utf8(harness.request("/metrics", None).unwrap().1).unwrap());
    let oldest = |class: &str| scrape.value("vpa_index_oldest_record_timestamp_seconds", class).unwrap();
    let hours_of = |class: &str| (clock(&harness).as_second() as f64 - oldest(class)) / 3_600.0;
    // Nothing happened to the pods after the last entry that was pruned, so all since is known.
    assert!((hours_of("pods") - 143.5).abs() < 0.01, "{}", hours_of("pods"));
    assert!(hours_of("changes") > 167.9 && hours_of("recommendations") > 167.9);
}
