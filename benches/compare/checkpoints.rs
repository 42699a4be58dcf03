//! What it costs to keep two checkpoints for each VPA of the standard cluster, which are all rewritten each minute.
//!
//! Each has 30 to 90 buckets of CPU and 5 to 25 of memory. Every weight is new at every write, so nothing
//! compresses. Each is rewritten three times, as fast as the API server takes it, and the service's CPU is given
//! for one round a minute. Peak memory is through a first sync, all findings, the sizing report and all plans,
//! before and after those rounds.
//!
//! In a first sync, the API server needs about 3 s of CPU to encode their 55 MB of JSON, and vpa-index 1 s to read
//! and store them.
//!
//! The month is 34 simulated days. Only the first write of an hour reaches the disk, so there are two writes a day,
//! and one an hour on the last day.

use std::time::{Duration, Instant};

use itertools::Itertools;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::baselines::{await_caches, download};
use crate::generated::{STANDARD, feed, name, served};
use crate::load::Connection;
use crate::measure::{Samples, figure, peak_mib, row, share, show, time};
use crate::standard_cluster::{self, WRITERS};
use crate::support::objects::{Edit, checkpoint};
use crate::support::process::cpu_seconds;
use crate::support::{ControlPlane, Service, crds, eventually};
use crate::{baselines, informers};

const KIND: &str = "VerticalPodAutoscalerCheckpoint";
const LIST: &str = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalercheckpoints";
const COUNT: usize = 2 * STANDARD.apps;
const RUNS: usize = 3;

/// CPU is spread over 30 to 90 buckets and memory over 5 to 25, and every weight is new at every write.
fn written(number: usize, began: Timestamp, now: Timestamp) -> Value {
    let (mut shape, mut random) = (fastrand::Rng::with_seed(number as u64), fastrand::Rng::new());
    let midnight = format!("{}T00:00:00Z", &now.to_string()[..10]);
    let mut histogram = |buckets: std::ops::Range<usize>| {
        let (first, count) = (shape.usize(..60), shape.usize(buckets));
        let weights = (first..first + count).map(|bucket| (bucket.to_string(), json!(random.u16(1..=10_000))));
        json!({"bucketWeights": serde_json::Map::from_iter(weights), "referenceTimestamp": midnight,
            "totalWeight": random.f64() * 1e4})
    };
    let (app, container) = (number / 2, ["main", "proxy"][number % 2]);
    let status = json!({"cpuHistogram": histogram(30..91), "memoryHistogram": histogram(5..26),
        "totalSamplesCount": now.duration_since(began).as_mins() * 3});
    let emptied = json!({"status": {"cpuHistogram": null, "memoryHistogram": null}});
    checkpoint(&STANDARD.vpa(app), container, began, now).with(emptied).with(json!({"status": status}))
}

pub fn run() {
    on_a_cluster();
    for_a_month();
}

fn on_a_cluster() {
    let cluster = standard_cluster::with_faults();
    cluster.install(&[crds::checkpoint()]);
    await_caches(&cluster);
    let without = median((0..RUNS).map(|_| peak_mib(asked(&cluster).process.id())));
    let began = Timestamp::now() - SignedDuration::from_hours(20 * 24);
    write_all(|number| {
        let object = written(number, began, Timestamp::now());
        cluster.api.post(cluster.path_of(&object).rsplit_once('/').unwrap().0, &object).ok();
    });
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(baselines::client(&cluster.kubeconfig("admin")));
    let bare = (0..RUNS).map(|_| runtime.block_on(download(&client, &[LIST]))).collect::<Samples>().median();

    let turns = (0..RUNS).map(|_| (time(|| drop(Service::on(&cluster, &[]))), informers::sync(&cluster).after));
    let (ours, theirs): (Vec<Duration>, Vec<Duration>) = turns.unzip();
    share("First sync with 20,000 checkpoints too", median(ours), ("informers, which read none", median(theirs)), None);

    let service = asked(&cluster);
    let (seq, used, started) = (last_seq(&service), cpu_seconds(service.process.id()), Instant::now());
    for _ in 0..RUNS {
        write_all(|number| {
            let object = written(number, began, Timestamp::now());
            let patch = json!([{"op": "replace", "path": "/status", "value": object["status"]}]).to_string();
            let headers = [("content-type", "application/json-patch+json")];
            cluster.api.send("PATCH", &cluster.path_of(&object), &headers, patch.as_bytes()).ok();
        });
    }
    let cores = (cpu_seconds(service.process.id()) - used) / (60 * RUNS) as f64;
    let pace = format!("a round took the API server {}", show(started.elapsed() / RUNS as u32));
    row(
        "… the service's CPU, with each rewritten once a minute",
        &format!("{cores:.3} cores"),
        &pace,
        "0.1",
        cores < 0.1,
    );
    assert!(last_seq(&service) - seq <= COUNT as u64, "the log has more than a copy a day");
    ask(&service);
    let with = peak_mib(service.process.id());
    let growth = 100.0 * (with as f64 / without as f64 - 1.0);
    let ours = format!("{with} MiB ({growth:+.0}%)");
    row("… its peak memory", &ours, &format!("without them: {without} MiB"), "+10%", growth < 10.0);

    let last = written(COUNT - 1, began, began);
    let path = format!(
        "/v1/checkpoints?manifests=true&namespace={}&name={}",
        STANDARD.namespace(COUNT / 2 - 1),
        name(COUNT / 2 - 1)
    );
    let status = cluster.api.get(&cluster.path_of(&last))["status"].take();
    eventually("the last write", || service.get(&path)["items"][1]["manifest"]["status"] == status);
    let mut connection = Connection::open(&service.url).unwrap();
    let every = (0..RUNS).map(|_| {
        let (took, pages) = connection.pages("/v1/checkpoints?manifests=true&limit=5000");
        assert_eq!(pages.iter().map(|page| page.matches(r#""cpuHistogram""#).count()).sum::<usize>(), COUNT);
        took
    });
    share("… all their manifests", median(every), ("their bare download", bare), None);
}

fn median<T: Ord>(figures: impl IntoIterator<Item = T>) -> T {
    figures.into_iter().sorted().nth(RUNS / 2).unwrap()
}

fn write_all(write: impl Fn(usize) + Copy + Send) {
    std::thread::scope(|threads| {
        (0..WRITERS).for_each(|first| _ = threads.spawn(move || (first..COUNT).step_by(WRITERS).for_each(write)));
    });
}

fn last_seq(service: &Service) -> u64 {
    service.get("/v1/status")["asOf"]["seq"].as_u64().unwrap()
}

/// A service that has synced, and answered the questions that take most memory.
fn asked(cluster: &ControlPlane) -> Service {
    let service = Service::on(cluster, &[]);
    ask(&service);
    service
}

fn ask(service: &Service) {
    let mut connection = Connection::open(&service.url).unwrap();
    STANDARD.check_findings(connection.get("/v1/findings"));
    for path in ["/v1/workloads?limit=5000", "/v1/plan?limit=5000"] {
        connection.pages(path);
    }
}

/// Only the first write of an hour reaches the disk, so no others are made, and only on the last day all of those.
fn for_a_month() {
    let folder = tempfile::tempdir().unwrap();
    let mut harness = Harness::open(folder.path(), &[]).unwrap();
    let began = harness.now().parse::<Timestamp>().unwrap() - SignedDuration::from_hours(8 * 24);
    let mut largest = 0;
    for hours in [vec![12; 2 * 33], vec![1; 24]].concat() {
        harness.advance(Duration::from_hours(hours));
        let now = harness.now().parse().unwrap();
        let version = json!({"metadata": {"resourceVersion": harness.now()}});
        feed(
            &mut harness,
            KIND,
            (0..COUNT).map(|it| served(written(it, began, now), it).with(version.clone()).to_string()),
        );
        largest = largest.max(harness.get("/v1/status").unwrap().1["store"]["diskBytes"].as_u64().unwrap() >> 20);
    }
    row(
        "… the data folder at its largest, with a month of copies",
        &format!("{largest} MiB"),
        "",
        "500 MiB",
        largest < 500,
    );
    let of_one = Samples::of(100, |app| {
        let path = format!("/v1/checkpoints?namespace={}&name={}", STANDARD.namespace(app), name(app));
        let copies = harness.get(&path).unwrap().1["items"][0]["copies"].as_array().unwrap().len();
        assert!((30..=33).contains(&copies), "{copies} copies");
    });
    figure("… one VPA's list of them", &show(of_one.median()), "");
}
