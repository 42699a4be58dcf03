//! What `--export` costs one service: the same events with no export, with ClickHouse, and with none that answers.
//!
//! The cluster has 4,000 VPAs, whose recommendations come in a new order and at uneven times each minute. Full
//! ingest is two simulated hours as fast as the store takes them, as the median of three runs in turns. The CPU is
//! the whole process's, which also makes the JSON. The real pace is four minutes on the clock.

use std::time::{Duration, Instant};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use vpa_index::harness::Harness;

use crate::measure::{figure, figures_of, peak_mib, row, time};
use crate::simulation::Simulation;
use crate::support::process::{cpu_seconds, free_port};
use crate::support::{ClickHouse, eventually};
use crate::volume::FLEET;

const RUNS: usize = 3;
const MINUTES_AT_FULL_PACE: usize = 120;
const MINUTES_IN_REAL_TIME: usize = 4;

#[derive(Serialize, Deserialize)]
struct Figures {
    /// The log's last, and those on the clock.
    seq: u64,
    events: u64,
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: u64,
    /// The most events that were ever waiting.
    backlog: u64,
    loopback_bytes: u64,
}

impl Figures {
    fn rate(&self) -> f64 {
        self.events as f64 / self.seconds
    }

    fn micros_each(&self) -> f64 {
        1e6 * self.cpu_seconds / self.events as f64
    }
}

fn median(runs: Vec<Figures>) -> Figures {
    runs.into_iter().sorted_by(|a, b| a.cpu_seconds.total_cmp(&b.cpu_seconds)).nth(RUNS / 2).unwrap()
}

pub fn run() {
    let (database, absent) = (ClickHouse::start(), format!("http://127.0.0.1:{}/fleet", free_port()));
    let shipped = |pace: &str, cluster: &str| {
        let figures: Figures = figures_of(&["ingest", pace, &database.url(), cluster]);
        assert_holds(&database, cluster, figures.seq);
        figures
    };
    // In turns, so that a slow spell of the machine falls on both.
    let rounds = (0..RUNS).map(|run| (figures_of(&["ingest", "full"]), shipped("full", &format!("run-{run}"))));
    let (plain, exported): (Vec<Figures>, Vec<Figures>) = rounds.unzip();
    let (plain, exported, more) = (median(plain), median(exported), |a: f64, b: f64| 100.0 * (a / b - 1.0));
    let cost = more(exported.cpu_seconds, plain.cpu_seconds);
    row(
        "CPU for an event at full ingest, shipping",
        &format!("{:.0} µs ({cost:+.0}%)", exported.micros_each()),
        &format!("not shipping: {:.0} µs", plain.micros_each()),
        "+20%",
        cost < 20.0,
    );
    let behind = exported.backlog as f64 / exported.rate();
    row(
        "… the most that it falls behind",
        &format!("{behind:.1} s, at {:.0} events a second", exported.rate()),
        &format!("not shipping: {:.0} a second", plain.rate()),
        "10 s",
        behind <= 10.0,
    );
    let stuck: Figures = figures_of(&["ingest", "full", &absent, "stuck"]);
    figure(
        "… peak memory, shipping; with ClickHouse absent",
        &format!("{}; {} MiB", exported.peak_mib, stuck.peak_mib),
        &format!("not shipping: {} MiB", plain.peak_mib),
    );

    let (plain, exported): (Figures, Figures) = std::thread::scope(|threads| {
        let plain = threads.spawn(|| figures_of(&["ingest", "real"]));
        let exported = shipped("real", "real-time");
        (plain.join().unwrap(), exported)
    });
    let millicores = |it: &Figures| 1e3 * it.cpu_seconds / it.seconds;
    figure(
        "At a real cluster's pace: CPU; bytes sent",
        &format!("{:.0}m; {:.0} B an event", millicores(&exported), exported.loopback_bytes / exported.events),
        &format!("not shipping: {:.0}m", millicores(&plain)),
    );
    backfill(&database);
}

fn backfill(database: &ClickHouse) {
    let mut simulation = Simulation::start(FLEET, &[]);
    (0..MINUTES_AT_FULL_PACE).for_each(|_| minute(&mut simulation));
    simulation.harness.seal().unwrap();
    let took = time(|| {
        export(&mut simulation.harness, &database.url(), "old");
        wait_until_shipped(&simulation.harness);
    });
    let events = simulation.harness.seq();
    assert_holds(database, "old", events);
    figure(
        "Shipping an old store's history",
        &format!("{:.0} events a second", events as f64 / took.as_secs_f64()),
        "",
    );
}

/// A part of its own, which prints its figures. `to` is nothing, or the URL and the cluster's name.
pub fn ingest(pace: &str, to: &[&str]) {
    let (mut simulation, is_absent) = (Simulation::start(FLEET, &[]), to.ends_with(&["stuck"]));
    // The service keeps its findings whether it ships them or not.
    simulation.harness.log_findings().unwrap();
    if let [url, cluster] = to {
        export(&mut simulation.harness, url, cluster);
    }
    let drain = |harness: &Harness| (!to.is_empty() && !is_absent).then(|| wait_until_shipped(harness));
    drain(&simulation.harness);
    let (seq, cpu, bytes, started) = (simulation.harness.seq(), own_cpu_seconds(), loopback_bytes(), Instant::now());
    let mut most = 0;
    for _ in 0..if pace == "real" { MINUTES_IN_REAL_TIME } else { MINUTES_AT_FULL_PACE } {
        let spent = time(|| minute(&mut simulation));
        most = backlog(&simulation.harness).max(most);
        if pace == "real" {
            simulation.harness.log_findings().unwrap();
            std::thread::sleep(Duration::from_secs(60).saturating_sub(spent));
        }
    }
    let seconds = started.elapsed().as_secs_f64();
    drain(&simulation.harness);
    let figures = Figures {
        seq: simulation.harness.seq(),
        events: simulation.harness.seq() - seq,
        seconds,
        cpu_seconds: own_cpu_seconds() - cpu,
        peak_mib: peak_mib(std::process::id()),
        backlog: most,
        loopback_bytes: loopback_bytes() - bytes,
    };
    println!("{}", serde_json::to_string(&figures).unwrap());
}

pub fn minute(simulation: &mut Simulation) {
    simulation.run_and_edit();
    simulation.recommend_unevenly();
}

pub fn export(harness: &mut Harness, url: &str, cluster: &str) {
    harness.export(&["--export", url, "--cluster-name", cluster]).unwrap();
}

fn backlog(harness: &Harness) -> u64 {
    harness.get("/v1/status").unwrap().1["export"]["seq"].as_u64().map_or(0, |shipped| harness.seq() - shipped)
}

pub fn wait_until_shipped(harness: &Harness) {
    eventually("the log to be shipped", || backlog(harness) == 0);
}

pub fn assert_holds(database: &ClickHouse, cluster: &str, events: u64) {
    let held = database.sql(&format!("SELECT count(), max(seq) FROM events WHERE cluster = '{cluster}'"));
    assert_eq!(held, format!("{events}\t{events}\n"), "{cluster}");
}

fn own_cpu_seconds() -> f64 {
    cpu_seconds(std::process::id())
}

/// The whole machine's traffic on loopback, both ways and with TCP's headers.
fn loopback_bytes() -> u64 {
    std::fs::read_to_string("/sys/class/net/lo/statistics/tx_bytes").unwrap().trim().parse().unwrap()
}
