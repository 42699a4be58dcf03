//! A hundred simulated clusters ship an hour of their lives to one ClickHouse, and go on running while it is asked.

use std::time::Duration;

use itertools::Itertools;

use crate::baselines::bare_download;
use crate::generated::{Fleet, STANDARD, name};
use crate::measure::{Samples, faster, figure, peak_mib, row, show, time};
use crate::shipping::{assert_holds, export, minute, wait_until_shipped};
use crate::simulation::Simulation;
use crate::standard_cluster;
use crate::support::{ClickHouse, cli, each, settles};

const CLUSTERS: usize = 100;
const MINUTES: usize = 60;
/// No updater is simulated, so in a mode that evicts, every VPA would have the finding that it is overdue.
const CLUSTER: Fleet = Fleet { apps: 1_000, namespaces: 20, mode: "Off", ..STANDARD };
/// In each cluster, so many VPAs lose their Deployment.
const ORPHANS: usize = 20;
const RUNS: usize = 7;

fn cluster_name(number: usize) -> String {
    format!("cluster-{number:02}")
}

pub fn run() {
    let (download, database) = (bare_download(&standard_cluster::with_faults()), ClickHouse::start());
    let mut clusters = Vec::new();
    for number in 0..CLUSTERS {
        clusters.push(simulate(number, &database));
        tidy(&mut clusters);
    }
    for (number, cluster) in clusters.iter().enumerate() {
        wait_until_shipped(&cluster.harness);
        assert_holds(&database, &cluster_name(number), cluster.harness.seq());
    }
    measure_rows(&database);
    let millicores = cpu_at_rest(&database);
    tidy(&mut clusters);

    let own = |clusters: &[Simulation], path: &str, list: &str, field: &str| {
        let values = clusters.iter().flat_map(|it| each(&it.harness.get(path).unwrap().1[list], field));
        Expected { list: list.to_owned(), field: field.to_owned(), values: values.sorted().collect() }
    };
    let findings = own(&clusters, "/v1/findings?limit=5000", "items", "/id");
    let count = findings.values.len();
    assert_eq!(findings.values.iter().filter(|id| id.starts_with("TargetMissing")).count(), CLUSTERS * ORPHANS);
    settles("the last findings", count as u64, || database.number("SELECT count() FROM findings"));
    let took = ask(&database, "findings -A", &findings);
    faster(&format!("`findings -A`, of which there are {count}"), took, ("bare download", download), 20.0);

    let history = format!("history {} -n {} --cluster-name {}", name(7), CLUSTER.namespace(7), cluster_name(0));
    let edits = "/v1/events?class=changes&kind=VerticalPodAutoscaler&path=/spec/resourcePolicy";
    let names = (0..CLUSTERS).map(cluster_name).collect();
    for (line, expected) in [
        ("status", Expected { list: "items".into(), field: "/clusterName".into(), values: names }),
        (&history, own(&clusters[..1], &CLUSTER.history_path(7), "items", "/uid")),
        ("events -A --since 2020-01-01 --kind vpa --path /spec/resourcePolicy", own(&clusters, edits, "items", "/uid")),
        ("sizing -A --totals", own(&clusters, "/v1/workloads", "totals", "/namespace")),
        ("vpas -A", own(&clusters, "/v1/vpas?limit=5000", "items", "/name")),
    ] {
        let took = ask(&database, line, &expected);
        figure(&format!("`{line}`: {} in the answer", expected.values.len()), &show(took), "");
    }

    let ours = format!("{millicores:.0}m; {} MiB", peak_mib(database.process.id()));
    figure("ClickHouse: CPU for heartbeats alone; peak memory throughout", &ours, "");
}

fn simulate(number: usize, database: &ClickHouse) -> Simulation {
    let mut simulation = Simulation::start(Fleet { seed: number << 32, ..CLUSTER }, &[]);
    let orphans = Vec::from_iter((0..ORPHANS).map(|orphan| orphan * 50).map(|app| (CLUSTER.namespace(app), name(app))));
    simulation
        .harness
        .delete_all("Deployment", orphans.iter().map(|(namespace, name)| (&**namespace, &**name)))
        .unwrap();
    simulation.harness.log_findings().unwrap();
    export(&mut simulation.harness, &database.url(), &cluster_name(number));
    (0..MINUTES).for_each(|_| minute(&mut simulation));
    simulation.harness.log_findings().unwrap();
    simulation
}

/// Does the upkeep that each service would. Without that, a store that was filled in a rush goes on syncing every 5 ms.
fn tidy(clusters: &mut [Simulation]) {
    clusters.iter_mut().for_each(|cluster| cluster.harness.tidy().unwrap());
}

/// In millicores.
fn cpu_at_rest(database: &ClickHouse) -> f64 {
    let (before, idle) = (crate::support::process::cpu_seconds(database.process.id()), Duration::from_secs(60));
    std::thread::sleep(idle);
    1e3 * (crate::support::process::cpu_seconds(database.process.id()) - before) / idle.as_secs_f64()
}

/// Measures the parts as they lie, with no merge forced.
fn measure_rows(database: &ClickHouse) {
    let parts = |sum: &str, of: &str| {
        database.number(&format!("SELECT sum({sum}) FROM system.parts WHERE active AND database = 'fleet' AND {of}"))
            as f64
    };
    let each = |of: &str| parts("bytes_on_disk", of) / parts("rows", of);
    let (all, millions) = (each("table = 'log'"), parts("rows", "table = 'log'") / 1e6);
    row(&format!("A row of the log on disk, of {millions:.1} million"), &format!("{all:.0} B"), "", "64 B", all < 64.0);
    let classes = ["recommendations", "pods", "changes"]
        .map(|class| each(&format!("table = 'log' AND partition LIKE '%{class}%'")));
    let ours = format!("{:.0} B", classes.iter().format("; "));
    row("… of recommendations; of pods; of changes", &ours, "", "64 B", classes.iter().all(|bytes| *bytes < 64.0));
    let answers = parts("bytes_on_disk", "table = 'answers'") / (CLUSTERS * CLUSTER.apps) as f64;
    figure("… the answers, for each VPA", &format!("{answers:.0} B"), "");
}

/// One field of each element of an answer's list, sorted.
struct Expected {
    list: String,
    field: String,
    values: Vec<String>,
}

/// The whole command, from the start of its process.
fn ask(database: &ClickHouse, line: &str, expected: &Expected) -> Duration {
    let (url, mut ran) = (database.url(), None);
    let words = Vec::from_iter(line.split(' ').chain(["-o", "json", "--fleet", &url]));
    let run = |_| {
        let took = time(|| ran = Some(cli(&words)));
        let values =
            each(&ran.take().unwrap().json()[&expected.list], &expected.field).into_iter().sorted().collect_vec();
        assert!(
            !values.is_empty() && values == expected.values,
            "{line}: {} of {}",
            values.len(),
            expected.values.len()
        );
        took
    };
    (0..RUNS).map(run).collect::<Samples>().median()
}
