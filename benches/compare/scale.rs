//! How time and memory grow with the cluster, from generated streams.
//!
//! The findings are worked out on one thread, with nothing kept.

use std::time::Duration;

use crate::generated::{Fleet, STANDARD, feed, machine, served};
use crate::lookups::filled;
use crate::measure::{figures_of, peak_mib, row, share, time};

const RUNS: usize = 3;

pub fn run() {
    let mib: u64 = figures_of(&["largest"]);
    row(
        "Peak memory at 15,000 VPAs, 150,000 pods and 5,000 Machines",
        &format!("{mib} MiB"),
        "",
        "512 MiB",
        mib <= 512,
    );
    let [(small, few), (large, many)]: [(Duration, u64); 2] = ["10000", "100000"]
        .map(|apps| itertools::sorted((0..RUNS).map(|_| figures_of(&["size", apps]))).nth(RUNS / 2).unwrap());
    share("All findings anew at 100,000 VPAs", large, ("at 10,000", small), Some(11.0));
    row("… peak memory", &format!("{many} MiB"), &format!("at 10,000: {few} MiB"), "10×", many <= 10 * few);
}

pub fn largest() {
    let (mut harness, _folder) = filled(Fleet { apps: 15_000, namespaces: 150, pods_per_app: 10, ..STANDARD });
    feed(&mut harness, "Machine", (0..5_000).map(machine));
    for path in ["/v1/findings", "/v1/vpas?limit=5000", "/v1/machines?limit=5000"] {
        assert_eq!(harness.request(path, None).unwrap().0, 200);
    }
    println!("{}", peak_mib(std::process::id()));
}

pub fn at_size(apps: usize) {
    let fleet = Fleet { apps, namespaces: apps / 100, ..STANDARD };
    let (mut harness, _folder) = filled(fleet);
    feed(
        &mut harness,
        "VerticalPodAutoscaler",
        fleet.faulty_vpas().zip(apps..).map(|(vpa, seed)| served(vpa, seed).to_string()),
    );
    let took = time(|| {
        let answer = harness.request("/v1/findings?limit=5000", None).unwrap().1;
        fleet.check_findings(str::from_utf8(&answer).unwrap());
    });
    println!("{}", serde_json::json!((took, peak_mib(std::process::id()))));
}
