//! How time and memory grow with the cluster, from generated streams.

use std::time::Duration;

use crate::generated::{Fleet, STANDARD, feed, machine};
use crate::lookups::filled;
use crate::measure::{Samples, figures_of, peak_mib, row, show, time};

pub fn run() {
    let mib: u64 = figures_of(&["largest"]);
    row(
        "Peak memory at 15,000 VPAs, 150,000 pods and 5,000 Machines",
        &format!("{mib} MiB"),
        "",
        "512 MiB",
        mib <= 512,
    );
    let [(small, few), (large, many)]: [([Duration; 3], u64); 2] =
        ["10000", "100000"].map(|apps| figures_of(&["size", apps]));
    for ((what, small), large) in
        ["Full findings, computed anew", "`at=` lookup", "A VPA's history"].into_iter().zip(small).zip(large)
    {
        let ours = format!("{} ({:.1}×)", show(large), large.div_duration_f64(small));
        row(
            &format!("{what}, at ten times the size"),
            &ours,
            &format!("standard size: {}", show(small)),
            "10×",
            large <= 10 * small,
        );
    }
    row(
        "Peak memory at ten times the size",
        &format!("{many} MiB"),
        &format!("standard size: {few} MiB"),
        "10×",
        many <= 10 * few,
    );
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
    let ((harness, _folder), mut random) = (filled(fleet), fastrand::Rng::with_seed(1));
    let ask = |path: &str, expected: &str| {
        let answer = String::from_utf8(harness.request(path, None).unwrap().1).unwrap();
        assert!(answer.contains(expected), "{path}: {answer:.500}")
    };
    let times = [
        time(|| ask("/v1/findings", r#""items":[]"#)),
        Samples::of(2_000, |_| {
            ask(&format!("{}?at={}", fleet.pod_path(random.usize(..apps)), harness.seq()), "Matched")
        })
        .median(),
        Samples::of(2_000, |_| ask(&fleet.history_path(random.usize(..apps)), "Added")).median(),
    ];
    println!("{}", serde_json::json!((times, peak_mib(std::process::id()))));
}
