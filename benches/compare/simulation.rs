//! A cluster's life, minute by minute: every VPA gets a new recommendation, CronJobs run, and people edit.
//!
//! Half the edits are to a VPA's bounds, and half to a Deployment's replicas.

use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::generated::{BATCH, Fleet, Recommender, feed_without_waiting};
use crate::runs::Runs;
use crate::support::objects::Edit;

/// The runs and the edits are for every 1,000 VPAs.
const RUNS_A_DAY: usize = 12_500;
const EDITS_A_DAY: usize = 500;
const MINUTES_A_DAY: usize = 1_440;

pub struct Simulation {
    pub harness: Harness,
    pub runs: Runs,
    pub folder: TempDir,
    /// Each edit of a VPA so far: its app, its sequence number and the CPU that it allows.
    pub vpa_edits: Vec<(usize, u64, String)>,
    fleet: Fleet,
    recommenders: Vec<Recommender>,
    random: fastrand::Rng,
    minutes: usize,
}

impl Simulation {
    pub fn start(fleet: Fleet, flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut harness = Harness::open(folder.path(), flags).unwrap();
        fleet.fill(&mut harness);
        let runs = Runs::start(&mut harness, fleet.seed);
        let mut recommenders = fleet.recommenders();
        // Their first recommendation is the one that the fleet came with.
        recommenders.iter_mut().for_each(|recommender| drop(recommender.next()));
        let random = fastrand::Rng::with_seed(fleet.seed as u64);
        Self { harness, runs, folder, vpa_edits: Vec::new(), fleet, recommenders, random, minutes: 0 }
    }

    pub fn recommend(&mut self) {
        self.recommend_without_waiting();
        self.harness.tidy().unwrap();
    }

    pub fn recommend_without_waiting(&mut self) {
        self.harness.advance(Duration::from_secs(60));
        feed_without_waiting(
            &mut self.harness,
            "VerticalPodAutoscaler",
            self.recommenders.iter_mut().map(Recommender::next),
        );
    }

    /// In a new order and at uneven times, so that a VPA's sequence numbers and times do not compress to nothing.
    pub fn recommend_unevenly(&mut self) {
        let mut order = Vec::from_iter(&mut self.recommenders);
        self.random.shuffle(&mut order);
        let mean_ms = (60_000 * BATCH / order.len()) as u64;
        for batch in order.chunks_mut(BATCH) {
            self.harness.advance(Duration::from_millis(self.random.u64(mean_ms / 2..mean_ms * 3 / 2)));
            self.harness.watch("VerticalPodAutoscaler", batch.iter_mut().map(|it| it.next())).unwrap();
        }
        self.harness.tidy().unwrap();
    }

    /// One minute's worth.
    pub fn run_and_edit(&mut self) {
        let by = |minutes: usize, a_day: usize| minutes * a_day * self.fleet.apps / 1_000 / MINUTES_A_DAY;
        let [runs, edits] = [RUNS_A_DAY, EDITS_A_DAY].map(|a_day| by(self.minutes, a_day)..by(self.minutes + 1, a_day));
        if !runs.is_empty() {
            self.runs.run(&mut self.harness, runs.len());
        }
        edits.for_each(|number| self.edit(number));
        self.minutes += 1;
    }

    /// Sets the most CPU that an app's VPA allows, and returns the VPA as it was stored.
    pub fn edit_bounds(&mut self, app: usize, cpu: &str) -> Value {
        let policy = json!({"containerName": "*", "maxAllowed": {"cpu": cpu}});
        let vpa = self.fleet.served_vpa(app).with(json!({"spec": {"resourcePolicy": {"containerPolicies": [policy]}}}));
        self.recommenders[app].edit(&vpa);
        let stored = self.recommenders[app].next();
        self.harness.watch("VerticalPodAutoscaler", [&stored]).unwrap();
        serde_json::from_str(&stored).unwrap()
    }

    /// Half the edits are to a VPA's bounds, and half to a Deployment's replicas.
    fn edit(&mut self, number: usize) {
        let app = number * 7_919 % self.fleet.apps;
        if number.is_multiple_of(2) {
            let cpu = format!("{}m", 1_000 + number);
            self.edit_bounds(app, &cpu);
            self.vpa_edits.push((app, self.harness.seq(), cpu));
        } else {
            let edit = json!({"metadata": {"resourceVersion": (2_000 + number).to_string(), "generation": number}, "spec": {"replicas": number}});
            self.harness.watch("Deployment", [self.fleet.served_deployment(app).with(edit).to_string()]).unwrap();
        }
    }
}
