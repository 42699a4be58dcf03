//! The commands on the standard cluster, timed from the start of their process to its end.
//!
//! `vpas -A` and `kubectl` take turns, and each prints its table of all VPAs.

use std::process::Command;
use std::time::{Duration, Instant};

use crate::generated::STANDARD;
use crate::measure::{Samples, row, share};
use crate::support::process::try_peak_mib;
use crate::support::{ControlPlane, Service, command};

const RUNS: usize = 5;

pub fn run(cluster: &ControlPlane, service: &Service) {
    let (kubeconfig, rows) = (cluster.kubeconfig("admin"), STANDARD.apps + STANDARD.faulty_vpas().count() + 1);
    let table = |program: &mut Command| {
        let (took, _, out) = measure(program.args(["-A", "--kubeconfig", &kubeconfig]));
        assert_eq!(out.lines().count(), rows);
        took
    };
    let kubectl =
        || table(Command::new("kubectl").env("HOME", cluster.path("home")).args(["get", "verticalpodautoscalers"]));
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(|_| (table(command().arg("vpas")), kubectl())).unzip();
    let [ours, theirs] = [ours, theirs].map(|times| Samples::from_iter(times).median());
    share("`vpas -A` with nothing deployed", ours, ("`kubectl get vpa -A`", theirs), Some(0.33));

    let peaks = ["table", "json", "csv"].map(|format| {
        let (_, mib, out) = measure(command().args(["sizing", "-A", "--server", &service.url, "-o", format]));
        assert!(out.matches("Deployment").count() >= STANDARD.apps);
        mib
    });
    let ours = format!("{} MiB", itertools::join(peaks, "; "));
    row(
        "Peak memory of `sizing -A --server`: table; JSON; CSV",
        &ours,
        "",
        "64 MiB",
        peaks.iter().all(|mib| *mib <= 64),
    );
}

/// Its time, its peak memory in MiB, and its output.
fn measure(program: &mut Command) -> (Duration, u64, String) {
    let (out, started, mut mib) = (tempfile::NamedTempFile::new().unwrap(), Instant::now(), 0);
    let mut child = program.stdout(out.reopen().unwrap()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        mib = try_peak_mib(child.id()).unwrap_or(mib);
        std::thread::sleep(Duration::from_millis(1));
    }
    assert!(child.wait().unwrap().success());
    (started.elapsed(), mib, std::fs::read_to_string(out).unwrap())
}
