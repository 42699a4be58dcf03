//! The commands on the standard cluster, timed from the start of their process to its end.
//!
//! `vpas -A` and `kubectl` take turns, and each prints its table of all VPAs.

use std::process::Command;

use crate::generated::STANDARD;
use crate::measure::{Measured, Samples, measure, row, share};
use crate::support::{ControlPlane, Service, command};

const RUNS: usize = 5;

pub fn run(cluster: &ControlPlane, service: &Service) {
    let (kubeconfig, rows) = (cluster.kubeconfig("admin"), STANDARD.apps + STANDARD.faulty_vpas().count() + 1);
    let table = |program: &mut Command| {
        let Measured { took, output, .. } = measure(program.args(["-A", "--kubeconfig", &kubeconfig]));
        assert_eq!(output.lines().count(), rows);
        took
    };
    let kubectl =
        || table(Command::new("kubectl").env("HOME", cluster.path("home")).args(["get", "verticalpodautoscalers"]));
    let (ours, theirs): (Vec<_>, Vec<_>) = (0..RUNS).map(|_| (table(command().arg("vpas")), kubectl())).unzip();
    let [ours, theirs] = [ours, theirs].map(|times| Samples::from_iter(times).median());
    share("`vpas -A` with nothing deployed", ours, ("`kubectl get vpa -A`", theirs), Some(0.33));

    let peaks = ["table", "json", "csv"].map(|format| {
        let measured = measure(command().args(["sizing", "-A", "--server", &service.url, "-o", format]));
        assert!(measured.output.matches("Deployment").count() >= STANDARD.apps);
        measured.peak_mib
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
