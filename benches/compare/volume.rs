//! 4,000 VPAs whose recommendations all change in every simulated minute.

use std::time::Duration;

use tempfile::TempDir;
use vpa_index::rig::Rig;

use crate::generated::{Fleet, Recommender, STANDARD, feed};
use crate::measure::{Samples, peak_mib, row, show};

const FLEET: Fleet = Fleet { apps: 4_000, namespaces: 40, ..STANDARD };

struct Simulation {
    rig: Rig,
    recommenders: Vec<Recommender>,
    _folder: TempDir,
}

impl Simulation {
    fn start(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut rig = Rig::open(folder.path(), flags).unwrap();
        FLEET.fill(&mut rig);
        Self { rig, recommenders: FLEET.recommenders(), _folder: folder }
    }

    /// Returns the folder's largest size in any minute of it, in MiB.
    fn hour(&mut self) -> u64 {
        let minute = |_| {
            self.rig.advance(Duration::from_secs(60));
            feed(&mut self.rig, "VerticalPodAutoscaler", self.recommenders.iter_mut().map(Recommender::next));
            self.rig.get("/v1/status").unwrap().1["store"]["diskBytes"].as_u64().unwrap() >> 20
        };
        (0..60).map(minute).max().unwrap()
    }

    fn history(&self) -> Duration {
        let mut random = fastrand::Rng::with_seed(1);
        Samples::of(2_000, |_| {
            assert_eq!(self.rig.request(&FLEET.history_path(random.usize(..FLEET.apps)), None).unwrap().0, 200)
        })
        .median()
    }
}

pub fn day() {
    let mut simulation = Simulation::start(&[]);
    simulation.hour();
    let early = simulation.history();
    let disk = (1..24).map(|_| simulation.hour()).max().unwrap();
    let (late, mib, events) = (simulation.history(), peak_mib(std::process::id()), simulation.rig.seq() as f64 / 1e6);
    row(
        &format!("A day of 4,000 VPAs ({events:.1} million events): disk"),
        &format!("{disk} MiB"),
        "",
        "2,048 MiB",
        disk <= 2_048,
    );
    row("… peak memory", &format!("{mib} MiB"), "", "256 MiB", mib <= 256);
    row("… a VPA's history", &show(late), &format!("after the first hour: {}", show(early)), "2×", late <= 2 * early);
}

pub fn capped() {
    const CAP: u64 = 384;
    let mut simulation = Simulation::start(&["--max-disk", &format!("{CAP}MiB")]);
    let sizes: Vec<u64> = (0..8).map(|_| simulation.hour()).collect();
    let status = simulation.rig.get("/v1/status").unwrap().1;
    assert!(status["retention"]["recommendations"]["seq"].as_u64() > Some(0), "the cap was never reached");
    let ours = format!("{} MiB", itertools::join(&sizes, ", "));
    row(
        &format!("… each hour's largest size under `--max-disk {CAP}MiB`"),
        &ours,
        "",
        "flat, under the cap",
        sizes.iter().all(|size| *size <= CAP),
    );
}
