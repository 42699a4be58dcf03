//! What history takes up: 4,000 VPAs whose recommendations all change in every simulated minute,
//! and beside them CronJob runs and edits.

use std::time::Duration;

use crate::generated::{Fleet, STANDARD};
use crate::measure::row;
use crate::simulation::Simulation;

pub const FLEET: Fleet = Fleet { apps: 4_000, namespaces: 40, ..STANDARD };

impl Simulation {
    /// Returns the folder's largest size in any minute of it, in MiB.
    pub fn hour(&mut self) -> u64 {
        let minute = |_| {
            self.run_and_edit();
            self.recommend();
            self.disk_bytes() >> 20
        };
        (0..60).map(minute).max().unwrap()
    }

    fn disk_bytes(&self) -> u64 {
        self.harness.get("/v1/status").unwrap().1["store"]["diskBytes"].as_u64().unwrap()
    }

    /// The sealed bytes of changes, pods and recommendations, whose segments' names begin with those letters.
    pub fn segment_bytes(&self) -> [f64; 3] {
        ["c", "p", "r"].map(|class| {
            let files = std::fs::read_dir(self.folder.path().join("store/segments")).unwrap().flatten();
            let of_class = files.filter(|file| file.file_name().to_str().unwrap().starts_with(class));
            of_class.map(|file| file.metadata().unwrap().len() as f64).sum()
        })
    }

    /// What all segments grow by for each of the `count` things that `work` does.
    fn sealed_bytes_each(&mut self, count: usize, work: impl FnOnce(&mut Self)) -> f64 {
        self.harness.seal().unwrap();
        let before: f64 = self.segment_bytes().iter().sum();
        work(self);
        self.harness.seal().unwrap();
        (self.segment_bytes().iter().sum::<f64>() - before) / count as f64
    }
}

pub fn sealed() {
    let mut simulation = Simulation::start(FLEET, &[]);
    let before = simulation.harness.seq();
    let run = simulation.sealed_bytes_each(100_000, |it| {
        (0..1_000).for_each(|_| {
            it.harness.advance(Duration::from_secs(60));
            it.runs.run(&mut it.harness, 100);
            it.harness.tidy().unwrap();
        })
    });
    let update = simulation.sealed_bytes_each(FLEET.apps * 360, |it| (0..360).for_each(|_| it.recommend()));
    assert_eq!(simulation.harness.seq() - before, 100_000 * 10 + FLEET.apps as u64 * 360);
    row("Disk, sealed: a CronJob run of 10 events", &format!("{run:.0} B"), "", "500 B", run <= 500.0);
    row("… a recommendation update", &format!("{update:.1} B"), "", "32 B", update <= 32.0);
}

pub fn capped() {
    const CAP: u64 = 128;
    let mut simulation = Simulation::start(FLEET, &["--max-disk", &format!("{CAP}MiB")]);
    let sizes: Vec<u64> = (0..10).map(|_| (0..3).map(|_| simulation.hour()).max().unwrap()).collect();
    let status = simulation.harness.get("/v1/status").unwrap().1;
    assert!(status["retention"]["recommendations"]["seq"].as_u64() > Some(0), "the cap was never reached");
    let ours = format!("{} MiB", itertools::join(&sizes, ", "));
    row(
        &format!("… the largest size in every 3 hours under `--max-disk {CAP}MiB`"),
        &ours,
        "",
        "flat, under the cap",
        sizes.iter().all(|size| *size <= CAP),
    );
}
