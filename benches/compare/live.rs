//! The binary against the standard cluster: syncing, restarting and answering.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::process::{Signal, getpid, kill_process};
use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::baselines::{LISTS, client, download};
use crate::generated::{Recommender, STANDARD, feed, name};
use crate::load::{self, Connection};
use crate::measure::{Samples, faster, figures_of, part, peak_mib, row, show, time};
use crate::support::process::{Process, free_port};
use crate::support::{ControlPlane, Service, command, each, eventually};
use crate::{lookups, sizing, standard_cluster};

const RUNS: usize = 3;
const MATCHED: &str = r#""reason":"Matched""#;

pub fn run() {
    let cluster = standard_cluster::start();
    let (kubeconfig, runtime) = (cluster.kubeconfig("admin"), tokio::runtime::Runtime::new().unwrap());
    let client = runtime.block_on(client(&kubeconfig));
    let downloads = |lists: &[&str]| runtime.block_on(download(&client, lists));
    // The first one waits for the API server's caches.
    downloads(&LISTS);
    let of_namespace =
        |app| format!("/apis/autoscaling.k8s.io/v1/namespaces/{}/verticalpodautoscalers", STANDARD.namespace(app));
    let namespace_list = (
        "a namespace's VPAs from the API server",
        (0..21).map(|app| downloads(&[&of_namespace(app)])).collect::<Samples>().median(),
    );

    // In turns, so that a slow spell of the machine falls on all three.
    let (mut bare, mut reflected, mut synced, mut reflector_mib) = (Vec::new(), Vec::new(), Vec::new(), 0);
    let mut last = None;
    for _ in 0..RUNS {
        drop(last.take());
        bare.push(downloads(&LISTS));
        let (took, mib) = figures_of(&["reflector", &kubeconfig]);
        reflected.push(took);
        reflector_mib = mib;
        let (data, started) = (tempfile::tempdir().unwrap(), Instant::now());
        let service = Service::on(&cluster, &["--data-dir", data.path().to_str().unwrap()]);
        synced.push(started.elapsed());
        last = Some((service, data));
    }
    let [bare, reflected, synced] = [bare, reflected, synced].map(|runs| Samples::from_iter(runs).median());
    let ratio = synced.div_duration_f64(bare);
    row(
        "First sync",
        &format!("{} ({ratio:.2}× as long)", show(synced)),
        &format!("bare download: {}", show(bare)),
        "1.5×",
        ratio <= 1.5,
    );

    let (service, data) = last.unwrap();
    answer(&service, ("bare download", bare));
    sizing::run(&cluster, &service, ("bare download", bare));
    let visible = visibility(&cluster, &service);
    row(
        "A change is visible, p99",
        &format!("{} later", show(visible)),
        "a bare watch",
        "20 ms",
        visible <= Duration::from_millis(20),
    );
    let mib = peak_mib(service.process.id());
    row(
        "Peak memory, through all of the above",
        &format!("{mib} MiB"),
        &format!("reflectors: {reflector_mib} MiB"),
        "150 MiB",
        mib <= 150,
    );

    drop(service);
    faster("`kill -9` to first correct answer", restart(&cluster, data.path()), ("reflectors' sync", reflected), 20.0);
    assert_eq!(part(&["million", data.path().to_str().unwrap()]).status().unwrap().code(), None);
    faster("… after a million more events", restart(&cluster, data.path()), ("reflectors' sync", reflected), 20.0);
    let data = tempfile::tempdir().unwrap();
    drop(Service::on(&cluster, &["--data-dir", data.path().to_str().unwrap()]));
    faster(
        "… killed the moment its first sync ends",
        restart(&cluster, data.path()),
        ("reflectors' sync", reflected),
        20.0,
    );

    drop(cluster);
    lookups::beside_api_server(namespace_list);
}

fn answer(service: &Service, download: (&str, Duration)) {
    let paths: Vec<String> = (0..STANDARD.apps).map(|app| STANDARD.pod_path(app)).collect();
    let rates = (0..RUNS)
        .map(|_| (load::rate(&service.url, &paths, MATCHED), load::rate(&service.url, &["/livez".into()], "ok")));
    let (lookups, probes) =
        itertools::Itertools::sorted_by(rates, |a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).nth(RUNS / 2).unwrap();
    let ours = format!("{lookups:.0} a second ({:.2}×)", lookups / probes);
    row("Pod lookups over HTTP", &ours, &format!("`/livez`: {probes:.0} a second"), "0.5×", lookups >= probes / 2.0);

    let (mut connection, mut random) = (Connection::open(&service.url).unwrap(), fastrand::Rng::with_seed(1));
    let findings = Samples::of(21, |_| assert!(connection.get("/v1/findings").contains(r#""items":[]"#)));
    faster("Full findings", findings.median(), download, 100.0);
    let seq = service.get("/v1/status")["asOf"]["seq"].clone();
    let past = Samples::of(1_000, |_| {
        assert!(connection.get(&format!("{}?at={seq}", random.choice(&paths).unwrap())).contains(MATCHED))
    });
    faster("`at=` lookup", past.median(), download, 100.0);
    let history = Samples::of(1_000, |_| {
        assert!(connection.get(&STANDARD.history_path(random.usize(..STANDARD.apps))).contains("Added"))
    });
    faster("A VPA's history", history.median(), download, 100.0);
    let computed =
        Samples::of(RUNS, |_| assert!(connection.get(&format!("/v1/findings?at={seq}")).contains(r#""items":[]"#)));
    faster("Full findings of a past moment, computed anew", computed.median(), download, 100.0);
}

/// From the moment that a bare watch has an edit until an answer has it.
fn visibility(cluster: &ControlPlane, service: &Service) -> Duration {
    let version =
        cluster.api.get(&format!("{}?limit=1", LISTS[3]))["metadata"]["resourceVersion"].as_str().unwrap().to_owned();
    let watch = cluster.api.agent.get(format!("{}{}?watch=true&resourceVersion={version}", cluster.api.url, LISTS[3]));
    let lines =
        BufReader::new(watch.header("authorization", "Bearer admin-token").call().unwrap().into_body().into_reader())
            .lines();
    let (mut connection, edits) = (Connection::open(&service.url).unwrap(), 1_000);
    std::thread::scope(|threads| {
        threads.spawn(|| {
            for app in 0..edits {
                cluster.patch(
                    "bench",
                    &STANDARD.vpa(app),
                    "",
                    &json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}),
                );
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        let (sender, seen) = std::sync::mpsc::channel();
        threads.spawn(move || lines.take(edits).for_each(|_| sender.send(Instant::now()).unwrap()));
        let delays = seen.iter().enumerate().map(|(app, seen)| {
            while !connection
                .get(&format!("/v1/namespaces/{}/vpas/{}", STANDARD.namespace(app), name(app)))
                .contains("Initial")
            {
                std::thread::sleep(Duration::from_micros(100));
            }
            seen.elapsed()
        });
        delays.collect::<Samples>().p99()
    })
}

/// The first open since the store was last written. Checks that no kind is listed again.
fn restart(cluster: &ControlPlane, data: &Path) -> Duration {
    let (address, mut serve) = (format!("127.0.0.1:{}", free_port()), command());
    serve.args(["serve", "--listen", &address, "--kubeconfig", &cluster.kubeconfig("admin"), "--data-dir"]).arg(data);
    let mut process = None;
    let took = time(|| {
        process = Some(Process::spawn(&mut serve, &cluster.path("vpa-index.log")));
        let mut connections = std::iter::repeat_with(|| {
            Connection::open(&address).inspect_err(|_| std::thread::sleep(Duration::from_millis(1)))
        });
        assert!(connections.find_map(Result::ok).unwrap().get(&STANDARD.pod_path(7)).contains(MATCHED));
    });
    let mut status = Value::Null;
    eventually("the sync", || {
        status = serde_json::from_str(Connection::open(&address).unwrap().get("/v1/status")).unwrap();
        status["synced"] == true
    });
    assert!(each(&status["sources"], "/relists").iter().all(|relists| relists == "0"), "{status}");
    took
}

/// An API server would take an hour over these, so they go straight into the store. Ends in a kill.
pub fn write_a_million(folder: &str) {
    let mut harness = Harness::open(Path::new(folder), &[]).unwrap();
    let stored =
        |app| harness.get(&format!("/v1/namespaces/{}/vpas/{}", STANDARD.namespace(app), name(app))).unwrap().1;
    let mut recommenders: Vec<Recommender> =
        (0..STANDARD.apps).map(|app| Recommender::new(app, &stored(app)["object"])).collect();
    let before = harness.seq();
    let took = time(|| {
        for _ in 0..1_000_000 / STANDARD.apps {
            harness.advance(Duration::from_secs(60));
            feed(&mut harness, "VerticalPodAutoscaler", recommenders.iter_mut().map(Recommender::next));
        }
    });
    let rate = (harness.seq() - before) as f64 / took.as_secs_f64();
    row("Ingest of recommendations, pauses included", &format!("{rate:.0} a second"), "", "10,000", rate >= 10_000.0);
    kill_process(getpid(), Signal::KILL).unwrap();
}
