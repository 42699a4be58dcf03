//! Real API servers, with their services and ClickHouse killed as they ship.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::{Value, json};

use super::{WHOLE_LOG, export_flags, strs, wait_until_shipped, web};
use crate::support::chance::Seeded;
use crate::support::objects::{Edit, app, audit_entry, deployment, pod, recommendation, vpa};
use crate::support::{ClickHouse, ControlPlane, Service, SetOnDrop, command, each, eventually, rounds, settles};

fn serve(cluster: &ControlPlane, name: &str, folder: &str, database: &ClickHouse) -> Service {
    let mut serve = command();
    serve.args(["serve", "--kubeconfig", &cluster.kubeconfig("admin"), "--data-dir"]).arg(cluster.path(folder));
    std::fs::write(cluster.path("keys"), "the-key").unwrap();
    serve.arg("--webhook-key-file").arg(cluster.path("keys"));
    Service::launch(serve.args(strs(&export_flags(&database.url(), name))))
}

/// One edit of each class, and a finding that opens or closes.
fn churn(cluster: &ControlPlane, step: u64) {
    let (orphan, worker) = (vpa("orphan", &deployment("shop", "gone"), "Recreate"), pod("shop", "worker", "x"));
    cluster.apply(&web(["Off", "Initial", "Recreate"][step as usize % 3]));
    cluster.patch("recommender", &web("Off"), "/status", &recommendation(100 + step));
    for object in [orphan, worker] {
        if step.is_multiple_of(2) { drop(cluster.apply(&object)) } else { cluster.delete(&object) }
    }
}

#[test]
fn two_clusters_ship_through_kills_and_the_fleet_answers_as_each_service_does() {
    let (mut database, names, clusters) =
        (ClickHouse::start(), ["east", "west"], [ControlPlane::start(), ControlPlane::start()]);
    clusters.iter().for_each(|cluster| cluster.apply_all(&app("shop", "web")));
    let mut services = [0, 1].map(|index| serve(&clusters[index], names[index], "data", &database));
    services.iter().for_each(Service::wait_until_synced);
    let is_over = AtomicBool::new(false);
    std::thread::scope(|threads| {
        let _stop = SetOnDrop(&is_over);
        threads.spawn(|| {
            for step in (0..).take_while(|_| !is_over.load(Ordering::Relaxed)) {
                clusters.iter().for_each(|cluster| churn(cluster, step));
            }
        });
        for round in 0..rounds(6, 60) {
            let mut random = Seeded::for_round(round);
            let index = random.usize(..2);
            let reached =
                |service: &Service, place: &str| service.get("/v1/status").pointer(place).unwrap().as_u64().unwrap();
            let goal = reached(&services[index], "/asOf/seq") + random.u64(1..10);
            eventually("more to be shipped", || reached(&services[index], "/export/seq") >= goal);
            if round % 3 == 2 {
                database.process.kill();
                eventually("the failure", || services[index].get("/v1/status")["export"]["error"].is_string());
            }
            services[index].process.kill();
            services[index] = serve(&clusters[index], names[index], "data", &database);
            if round % 3 == 2 {
                database.restart();
            }
        }
    });
    for ((service, cluster), name) in services.iter().zip(&clusters).zip(names) {
        service.wait_until_synced();
        let stored = cluster.apply(&web("Off").with(json!({"metadata": {"labels": {"last": name}}})));
        let entry = audit_entry("patch", &stored, "alice", &jiff::Timestamp::now().to_string());
        service
            .post("/v1/audit/the-key", &entry.with(json!({"level": "RequestResponse", "responseObject": stored})))
            .ok();
        eventually("the last edit's author", || service.items("/v1/events?user=alice") != json!([]));
        wait_until_shipped(&database, || service.get("/v1/status"));
        for line in [WHOLE_LOG, "history web -n shop --recommendations", "vpas -A", "sizing -A"] {
            assert_ne!(database.assert_agrees(name, &service.url, line), json!([]), "{line}");
        }
        database.assert_agrees(name, &service.url, "findings -A");
    }
    assert_eq!(each(&database.json("events -A --user alice --path /metadata")["items"], "/clusterName"), names);
}

#[test]
fn two_replicas_of_a_cluster_read_as_one_and_either_carries_on_alone() {
    let (database, cluster) = (ClickHouse::start(), ControlPlane::start());
    database.sql("SYSTEM STOP MERGES");
    cluster.apply_all(&app("shop", "web"));
    let first = serve(&cluster, "prod", "first", &database);
    first.wait_until_synced();
    let step = |step: u64, services: &[&Service]| {
        churn(&cluster, step);
        for service in services {
            let open = || {
                each(
                    &service.items("/v1/events?kind=Finding&name=TargetMissing/VerticalPodAutoscaler/shop/orphan"),
                    "/type",
                )
            };
            eventually("the finding", || open().last().is_some_and(|it| (it == "Added") == step.is_multiple_of(2)));
        }
    };
    (0..3).for_each(|number| step(number, &[&first]));
    let second = serve(&cluster, "prod", "second", &database);
    second.wait_until_synced();
    (3..6).for_each(|number| step(number, &[&first, &second]));

    // Each has its own numbers and times, and records of its own sources.
    let story = |events: Value| {
        let real = events.as_array().unwrap().iter().filter(|it| it["kind"] != "Source");
        let lines = real.map(|it| {
            json!([it["kind"], it["name"], it["type"], it["uid"], it["resourceVersion"], it["changes"]]).to_string()
        });
        Vec::from_iter(itertools::sorted(lines))
    };
    [&first, &second].iter().for_each(|service| wait_until_shipped(&database, || service.get("/v1/status")));
    eventually("one story", || story(database.json(WHOLE_LOG)["items"].take()) == story(first.items("/v1/events")));
    assert_eq!(database.number("SELECT uniqExact(store) FROM log"), 2);
    database.assert_agrees("prod", &first.url, "vpas -A");

    drop(first);
    step(6, &[&second]);
    settles("one replica", json!(1), || database.json("status")["items"][0]["replicas"].take());
    assert_eq!(database.json("status")["items"][0]["stale"], false);
    assert_ne!(database.assert_agrees("prod", &second.url, "findings -A"), json!([]));
}
