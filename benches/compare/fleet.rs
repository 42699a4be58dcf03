//! A hundred simulated clusters ship an hour of their lives to one ClickHouse, and go on running while it is asked.

use std::time::Duration;

use itertools::Itertools;
use serde_json::Value;

use crate::baselines::{LISTS, client, download};
use crate::generated::{Fleet, STANDARD, name};
use crate::measure::{Samples, faster, figure, peak_mib, row, show, time};
use crate::shipping::{assert_holds, export, minute, wait_until_shipped};
use crate::simulation::Simulation;
use crate::standard_cluster;
use crate::support::{ClickHouse, cli, each, settles};

const CLUSTERS: usize = 100;
const MINUTES: usize = 60;
const CLUSTER: Fleet = Fleet { apps: 1_000, namespaces: 20, ..STANDARD };
/// In each cluster, so many VPAs lose their Deployment.
const ORPHANS: usize = 20;
const RUNS: usize = 11;

fn cluster_name(number: usize) -> String {
    format!("cluster-{number:02}")
}

fn bare_download() -> Duration {
    let (cluster, runtime) = (standard_cluster::start(), tokio::runtime::Runtime::new().unwrap());
    let client = runtime.block_on(client(&cluster.kubeconfig("admin")));
    // The first one waits for the API server's caches.
    (0..4)
        .map(|_| runtime.block_on(download(&client, &LISTS)))
        .collect_vec()
        .into_iter()
        .skip(1)
        .collect::<Samples>()
        .median()
}

pub fn run() {
    let (download, database) = (bare_download(), ClickHouse::start());
    let clusters = Vec::from_iter((0..CLUSTERS).map(|number| simulate(number, &database)));
    for (number, cluster) in clusters.iter().enumerate() {
        wait_until_shipped(&cluster.harness);
        assert_holds(&database, &cluster_name(number), cluster.harness.seq());
    }
    measure_rows(&database);

    let own = Vec::from_iter(
        clusters.iter().flat_map(|it| each(&it.harness.get("/v1/findings").unwrap().1["items"], "/message")),
    );
    assert_eq!(own.len(), CLUSTERS * ORPHANS);
    settles("the last findings", own.len() as u64, || database.number("SELECT count() FROM findings"));
    let findings = ask(&database, "findings -A", |items| assert_eq!(each(items, "/message"), own));
    faster(&format!("`findings -A --fleet`: {} findings", own.len()), findings, ("bare download", download), 20.0);
    let edits = (
        CLUSTERS * 10,
        format!("events -A --since 2020-01-01 --kind {} --path /spec/resourcePolicy", "verticalpodautoscaler"),
    );
    for (line, count) in [
        ("status".to_owned(), CLUSTERS),
        (format!("history {} -n {} --cluster-name {}", name(7), CLUSTER.namespace(7), cluster_name(7)), 1),
        (edits.1, edits.0),
        ("sizing -A --totals".to_owned(), 0),
        ("vpas -A".to_owned(), CLUSTERS * CLUSTER.apps),
    ] {
        let took = ask(&database, &line, |items| assert_eq!(items.as_array().map_or(0, Vec::len), count, "{line}"));
        figure(&format!("`{line}`"), &show(took), "");
    }

    let (before, idle) = (database.process.cpu_seconds(), Duration::from_secs(60));
    std::thread::sleep(idle);
    let millicores = 1e3 * (database.process.cpu_seconds() - before) / idle.as_secs_f64();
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

/// As the parts lie, with no merge forced.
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

/// The whole command, from the start of its process.
fn ask(database: &ClickHouse, line: &str, check: impl Fn(&Value)) -> Duration {
    let (url, mut ran) = (database.url(), None);
    let words = Vec::from_iter(line.split(' ').chain(["-o", "json", "--fleet", &url]));
    let run = |_| {
        let took = time(|| ran = Some(cli(&words)));
        check(&ran.take().unwrap().json()["items"]);
        took
    };
    (0..RUNS).map(run).collect::<Samples>().median()
}
