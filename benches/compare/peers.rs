//! A replica of the standard cluster that was down for an hour of its recommendations, which a peer has seen.
//!
//! The updates are put straight into etcd, which is several times quicker. The peer has them from the API server.
//!
//! The replica starts five times from a copy of its store, in turns with the informers. The run fails on a list or
//! a gap, or unless 20 VPAs have the peer's versions, times and changes.
//!
//! The replica's cost to the API server counts from the end of the catch-up until `synced`, since before that it
//! asks only for the time. That server and etcd use some CPU with no replica starting too. That figure is one
//! sample, and varies from 0.3 to 1.3 s between runs.
//!
//! The baseline for ingest is 200,000 such updates into the same store, from their JSON until their upkeep is done.

use std::path::Path;
use std::time::Duration;

use base64::prelude::{BASE64_STANDARD, Engine};
use itertools::Itertools;
use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::generated::{Recommender, STANDARD, feed, name};
use crate::measure::{figure, peak_mib, row, share, show, time};
use crate::standard_cluster::{self, WRITERS};
use crate::support::http::Http;
use crate::support::{ControlPlane, each, eventually};
use crate::syncing::{Started, copy_of, in_turns, serve};

const MINUTES: usize = 60;
const UPDATES: usize = MINUTES * STANDARD.apps;
const INGESTED_MINUTES: usize = 20;
const VPAS: &str = "/apis/autoscaling.k8s.io/v1/verticalpodautoscalers";

pub fn run() {
    let cluster = standard_cluster::with_faults();
    let [peers_data, data] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let peer = serve(&cluster, peers_data.path(), &[]);
    let flag = format!("--peer=http://{}", peer.address);
    let seeded = serve(&cluster, data.path(), &[&flag]).start;
    let (seq, position) = {
        let replica = serve(&cluster, data.path(), &[&flag]);
        (replica.seq(), vpa_source(&replica)["resourceVersion"].as_str().unwrap().to_owned())
    };

    recommend_for_an_hour(&cluster, &peer);
    let watch = cluster.api.fetch(&format!("{VPAS}?watch=true&timeoutSeconds=1&resourceVersion={position}")).text();
    assert!(watch.contains("too old resource version"), "the replica's watch could resume");

    let mut peak = 0;
    let (ours, theirs) = in_turns(&cluster, |round| {
        let copy = copy_of(data.path());
        let replica = serve(&cluster, copy.path(), &[&flag]);
        peak = peak.max(peak_mib(replica.process.id()));
        check(&replica, &peer, seq, round);
        replica.start
    });
    let before = cluster.cpu_time();
    std::thread::sleep(ours.synced);
    let idle_cost = cluster.cpu_time() - before;
    share("First answer after an hour down", ours.answered, ("informers' sync", theirs.synced), Some(0.05));
    let (rate, ingest) = (UPDATES as f64 / ours.synced.as_secs_f64(), ingest_rate(copy_of(data.path()).path()));
    let caught_up = format!("{}, {rate:.0} a second ({:.2}×)", show(ours.synced), rate / ingest);
    row(
        "… to `synced`, with 600,000 events from a peer",
        &caught_up,
        &format!("ingest: {ingest:.0} a second"),
        "0.5×",
        2.0 * rate >= ingest,
    );
    let beside = ("informers", theirs.cost);
    share("… its cost to the API server and etcd, in CPU", ours.cost_after_peer, beside, Some(0.05));
    share("… with all that they use while it asks only its peer", ours.cost, beside, None);
    figure("… what they use in as long with no replica starting", &show(idle_cost), "");
    figure("… peak memory: the replica; its peer", &format!("{peak}; {} MiB", peak_mib(peer.process.id())), "");
    share("An empty volume to `synced`, from a peer with no past", seeded.synced, ("informers", theirs.synced), None);
}

fn vpa_source(service: &Started) -> Value {
    let sources = service.get("/v1/status")["sources"].take();
    sources.as_array().unwrap().iter().find(|source| source["kind"] == "VerticalPodAutoscaler").unwrap().clone()
}

/// A VPA's JSON, with the recommendation for its second container that the standard cluster has.
fn next(recommender: &mut Recommender) -> String {
    let amounts =
        |millicores: usize| json!({"cpu": format!("{millicores}m"), "memory": (millicores * 2_000_003).to_string()});
    let proxy = json!({"containerName": "proxy", "lowerBound": amounts(12), "target": amounts(25),
        "uncappedTarget": amounts(25), "upperBound": amounts(60)});
    recommender.next().replace(r#""containerRecommendations":["#, &format!(r#""containerRecommendations":[{proxy},"#))
}

fn recommend_for_an_hour(cluster: &ControlPlane, peer: &Started) {
    let mut vpas = Vec::from_iter((0..STANDARD.apps).map(|app| {
        let key =
            format!("/registry/autoscaling.k8s.io/verticalpodautoscalers/{}/{}", STANDARD.namespace(app), name(app));
        (BASE64_STANDARD.encode(key), Recommender::new(app, &cluster.api.get(&cluster.path_of(&STANDARD.vpa(app)))))
    }));
    let etcd = Http::new(&cluster.etcd_url);
    let put = |(key, recommender): &mut (String, Recommender)| {
        let written =
            etcd.post("/v3/kv/put", &json!({"key": key, "value": BASE64_STANDARD.encode(next(recommender))})).ok();
        written["header"]["revision"].as_str().unwrap().parse::<u64>().unwrap()
    };
    for minute in 1..=MINUTES {
        let last = std::thread::scope(|threads| {
            let writers =
                vpas.chunks_mut(STANDARD.apps / WRITERS).map(|vpas| threads.spawn(|| vpas.iter_mut().map(put).max()));
            writers.collect_vec().into_iter().filter_map(|writer| writer.join().unwrap()).max()
        });
        eventually("the peer", || vpa_source(peer)["resourceVersion"].as_str().unwrap().parse().ok() >= last);
        eprintln!("Minute {minute} of {MINUTES}");
    }
}

/// That it has listed nothing, logged no gap, and has the peer's story of some VPAs.
fn check(replica: &Started, peer: &Started, after: u64, round: usize) {
    let status = replica.get("/v1/status");
    assert!(each(&status["sources"], "/relists").iter().all(|relists| relists == "0"), "{status}");
    assert_eq!(replica.get(&format!("/v1/events?after={after}&limit=1"))["coverage"]["gaps"], 0);
    // A write that repeats the one before it makes no event.
    let taken = status["peers"][0]["events"].as_u64().unwrap() as usize;
    assert!((UPDATES - UPDATES / 1_000..=UPDATES).contains(&taken), "{taken}");
    for app in (round..STANDARD.apps).step_by(500) {
        let path = format!("/v1/events?namespace={}&name={}&class=recommendations", STANDARD.namespace(app), name(app));
        let [own, peers] = [replica, peer].map(|service| {
            let events = service.get(&path)["items"].take();
            ["/resourceVersion", "/time", "/changes"].map(|field| each(&events, field))
        });
        assert_eq!(own, peers, "{path}");
        assert!(own[0].len() >= MINUTES - 2, "{path}");
    }
}

/// Ingests the same updates into the same store, from their JSON until their upkeep is done.
fn ingest_rate(data: &Path) -> f64 {
    let mut harness = Harness::open(data, &[]).unwrap();
    let stored =
        |app| harness.get(&format!("/v1/namespaces/{}/vpas/{}", STANDARD.namespace(app), name(app))).unwrap().1;
    let mut recommenders = (0..STANDARD.apps).map(|app| Recommender::new(app, &stored(app)["object"])).collect_vec();
    let mut took = Duration::ZERO;
    for _ in 0..INGESTED_MINUTES {
        let updates = recommenders.iter_mut().map(next).collect_vec();
        harness.advance(Duration::from_secs(60));
        took += time(|| feed(&mut harness, "VerticalPodAutoscaler", updates.into_iter()));
    }
    (INGESTED_MINUTES * STANDARD.apps) as f64 / took.as_secs_f64()
}
