//! Clusters of shapes that the other parts lack, each written to a folder as a store and as a dump.

use std::io::{BufWriter, Write};
use std::path::Path;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};

use crate::generated::{Fleet, Recommender, STANDARD, feed, machine, name, served};
use crate::simulation::Simulation;
use crate::support::objects::{Edit, audit_entry, checkpoint, list, object, vpa};

/// The app in the questions about one thing. Every hour, [`USER`] edits its VPA and its pods are replaced.
pub const APP: usize = 2;
pub const USER: &str = "deployer";
/// The time at which a simulation begins.
const START: &str = "2026-01-01T00:00:00Z";
const MINUTES_A_DAY: usize = 1_440;

#[derive(Clone, Copy)]
pub struct Shape {
    pub name: &'static str,
    pub fleet: Fleet,
    pub minutes: usize,
}

pub const SHAPES: [Shape; 4] = [
    Shape { name: "small", fleet: Fleet { apps: 100, namespaces: 5, ..STANDARD }, minutes: 60 },
    Shape { name: "wide", fleet: Fleet { apps: 100_000, namespaces: 20_000, ..STANDARD }, minutes: 5 },
    Shape { name: "huge", fleet: Fleet { apps: 100_000, namespaces: 1, ..STANDARD }, minutes: 5 },
    Shape { name: "long", fleet: Fleet { apps: 1_000, namespaces: 10, ..STANDARD }, minutes: 30 * MINUTES_A_DAY },
];

impl Shape {
    pub fn named(name: &str) -> Self {
        SHAPES.into_iter().find(|shape| shape.name == name).unwrap()
    }

    pub fn machines(self) -> usize {
        self.fleet.apps / 20
    }

    pub fn hours(self) -> usize {
        self.minutes.div_ceil(60)
    }

    /// Writes `data`, `dump.json` and a change to [`APP`] as `change.json`.
    pub fn write(self, folder: &Path) {
        let mut simulation = Simulation::start(self.fleet, &[]);
        let beside = self.beside_apps();
        for alike in beside.chunk_by(|a, b| a["kind"] == b["kind"]) {
            feed(&mut simulation.harness, alike[0]["kind"].as_str().unwrap(), alike.iter().map(Value::to_string));
        }
        self.live(&mut simulation);
        let Simulation { harness, folder: data, .. } = simulation;
        drop(harness);
        assert!(std::process::Command::new("mv").arg(data.keep()).arg(folder.join("data")).status().unwrap().success());
        self.write_dump(&folder.join("dump.json"));
        self.write_change(folder);
    }

    pub fn write_change(self, folder: &Path) {
        std::fs::write(folder.join("change.json"), list(&[self.rival()]).to_string()).unwrap();
    }

    /// The objects with which the history begins.
    pub fn write_dump(self, path: &Path) {
        let (mut dump, beside) = (BufWriter::new(std::fs::File::create(path).unwrap()), self.beside_apps());
        let objects = (0..self.fleet.apps).flat_map(|app| self.app(app)).chain(beside.iter().map(Value::to_string));
        let items = itertools::Itertools::format(objects, ",\n");
        writeln!(dump, r#"{{"apiVersion":"v1","kind":"List","items":[{items}]}}"#).and(dump.flush()).unwrap();
    }

    /// A second VPA for [`APP`].
    pub fn rival(self) -> Value {
        vpa("rival", &self.fleet.deployment(APP), "Recreate")
    }

    fn app(self, app: usize) -> impl Iterator<Item = String> {
        let fleet = self.fleet;
        let pods = (0..fleet.pods_per_app).map(move |replica| served(fleet.pod(app, replica), app * 100 + replica));
        let owners = [fleet.served_deployment(app), served(fleet.replica_set(app), app)];
        owners
            .into_iter()
            .chain(pods)
            .map(|it| it.to_string())
            .chain([Recommender::new(app, &fleet.served_vpa(app)).next()])
    }

    /// The faulty VPAs, a checkpoint for each app, and a node group with its Machines.
    fn beside_apps(self) -> Vec<Value> {
        let now: Timestamp = START.parse().unwrap();
        let began = now - SignedDuration::from_hours(9 * 24);
        let checkpoints = (0..self.fleet.apps).map(|app| checkpoint(&self.fleet.vpa(app), "main", began, now));
        let bound = |end: &str| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{end}-size");
        let group = object("cluster.x-k8s.io/v1beta2", "MachineSet", "fleet", "workers").with(json!({
            "metadata": {"annotations": {bound("min"): "1", bound("max"): "5000"}},
            "spec": {"clusterName": "prod", "replicas": self.machines()},
        }));
        let machines = (0..self.machines()).map(|number| serde_json::from_str(&machine(number)).unwrap());
        let others = self.fleet.faulty_vpas().chain(checkpoints).chain([group]).enumerate();
        others.map(|(number, object)| served(object, usize::MAX - number)).chain(machines).collect()
    }

    /// Before the last two days there are three recommendations an hour, which thinning leaves as it would sixty.
    fn live(self, simulation: &mut Simulation) {
        for minute in 0..self.minutes {
            if minute % 60 == 0 {
                self.disturb(simulation, minute / 60);
            }
            simulation.run_and_edit();
            match minute % 20 == 0 || minute + 2 * MINUTES_A_DAY >= self.minutes {
                true => simulation.recommend(),
                false => simulation.harness.advance(Duration::from_secs(60)),
            }
            if minute % 60 < 5 {
                simulation.harness.wait(Duration::ZERO).unwrap();
                simulation.harness.log_identities().unwrap();
            }
        }
        simulation.harness.log_findings().unwrap();
        simulation.harness.tidy().unwrap();
    }

    fn disturb(self, simulation: &mut Simulation, hour: usize) {
        let (fleet, now) = (self.fleet, simulation.harness.now());
        let edited = simulation.edit_bounds(APP, &format!("{}m", 50_000 + hour));
        let entry = audit_entry("patch", &edited, USER, &now);
        let entry = entry.with(json!({"level": "RequestResponse", "responseObject": edited}));
        assert_eq!(simulation.harness.audit(&entry.to_string()).unwrap(), 1, "{}", name(APP));
        for replica in 0..fleet.pods_per_app {
            let pod = served(fleet.pod(APP, replica), (1 << 40) + hour * 100 + replica).created(&now);
            let pod_name = pod["metadata"]["name"].as_str().unwrap();
            simulation.harness.delete("Pod", &fleet.namespace(APP), pod_name).unwrap();
            simulation.harness.watch("Pod", [pod.to_string()]).unwrap();
        }
    }
}
