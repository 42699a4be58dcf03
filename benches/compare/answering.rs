//! The binary on the standard cluster once it is synced: how fast it answers, and in how much memory.
//!
//! A new CRD outdates the findings of every namespace. "Anew" is the first answer after that, which the service's
//! own threads help to work out.

use std::io::{BufRead, BufReader};
use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::baselines::{LISTS, bare_download, client, download};
use crate::generated::{STANDARD, name};
use crate::load::{self, Connection};
use crate::measure::{Samples, figure, peak_mib, row, share, show, time};
use crate::support::{ControlPlane, Service};
use crate::{commands, informers, lookups, plans, sizing, standard_cluster};

const RUNS: usize = 3;
const MATCHED: &str = r#""reason":"Matched""#;

pub fn run() {
    let cluster = standard_cluster::with_faults();
    let (bare, namespace_list) = (bare_download(&cluster), namespace_list(&cluster));
    let informers_mib = informers::sync(&cluster).peak_mib;

    let service = Service::on(&cluster, &[]);
    lookup_rate(&service);
    findings(&cluster, &service, bare);
    sizing::run(&cluster, &service, ("bare download", bare));
    plans::of_cluster(&service, ("bare download", bare));
    let visible = visibility(&cluster, &service);
    let ours = format!("{} later", show(visible));
    row("A change is visible, p99", &ours, "a bare watch", "20 ms", visible <= Duration::from_millis(20));
    let mib = peak_mib(service.process.id());
    row(
        "Peak memory, through a first sync and all of these questions",
        &format!("{mib} MiB ({:.2}×)", mib as f64 / informers_mib as f64),
        &format!("informers: {informers_mib} MiB"),
        "0.1×",
        10 * mib <= informers_mib,
    );
    commands::run(&cluster, &service);

    drop((service, cluster));
    plans::of_a_month(("bare download", bare));
    lookups::beside_api_server(("a namespace's VPAs from the API server", namespace_list));
}

fn namespace_list(cluster: &ControlPlane) -> Duration {
    let runtime = tokio::runtime::Runtime::new().unwrap();
    let client = runtime.block_on(client(&cluster.kubeconfig("admin")));
    let of = |app| format!("/apis/autoscaling.k8s.io/v1/namespaces/{}/verticalpodautoscalers", STANDARD.namespace(app));
    (0..21).map(|app| runtime.block_on(download(&client, &[&of(app)]))).collect::<Samples>().median()
}

fn lookup_rate(service: &Service) {
    let paths: Vec<String> = (0..STANDARD.apps).map(|app| STANDARD.pod_path(app)).collect();
    let rates = (0..RUNS)
        .map(|_| (load::rate(&service.url, &paths, MATCHED), load::rate(&service.url, &["/livez".into()], "ok")));
    let (lookups, probes) =
        itertools::Itertools::sorted_by(rates, |a, b| (a.0 / a.1).total_cmp(&(b.0 / b.1))).nth(RUNS / 2).unwrap();
    let ours = format!("{lookups:.0} a second ({:.2}×)", lookups / probes);
    row("Pod lookups over HTTP", &ours, &format!("`/livez`: {probes:.0} a second"), "0.5×", lookups >= probes / 2.0);
}

fn findings(cluster: &ControlPlane, service: &Service, download: Duration) {
    let (mut connection, seq) = (Connection::open(&service.url).unwrap(), &service.get("/v1/status")["asOf"]["seq"]);
    let mut ask = |runs, path: &str| Samples::of(runs, |_| STANDARD.check_findings(connection.get(path))).median();
    let (kept, past) = (ask(21, "/v1/findings"), ask(RUNS, &format!("/v1/findings?at={seq}")));
    // A change to a CRD outdates the findings of every namespace.
    let anew = (0..5).map(|run| {
        // The finding log rests after a round, and must not have started the next one.
        std::thread::sleep(Duration::from_secs(3));
        let mut seq = || serde_json::from_str::<Value>(connection.get("/v1/status")).unwrap()["asOf"]["seq"].as_u64();
        let (before, name) = (seq(), format!("things{run}"));
        let spec = json!({"group": "example.com", "scope": "Namespaced", "names": {"plural": name, "kind": format!("Thing{run}")},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]});
        let crd = json!({"metadata": {"name": format!("{name}.example.com")}, "spec": spec});
        cluster.api.post("/apis/apiextensions.k8s.io/v1/customresourcedefinitions", &crd).ok();
        while seq() == before {}
        time(|| STANDARD.check_findings(connection.get("/v1/findings")))
    });
    let what = format!("All {} findings, worked out anew", STANDARD.faulty_vpas().count());
    share(&what, anew.collect::<Samples>().median(), ("bare download", download), Some(0.08));
    figure("… as they are kept; of a past moment", &format!("{}; {}", show(kept), show(past)), "");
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
