//! A small cluster in which seeded, random things happen. Names are few, so that they collide.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::simulation::{MINUTE, Simulation};
use crate::support::chance::Seeded;
use crate::support::objects::{Edit, app, katalyst_vpa, object, recommendation, reference, vpa};

const NAMESPACES: [&str; 2] = ["shop", "shop-2"];
const APPS: [&str; 2] = ["web", "web-2"];
const VPAS: [&str; 3] = ["web", "web-2", "third"];
const VPA: &str = "VerticalPodAutoscaler";

pub struct World {
    random: Seeded,
    /// By kind, namespace and name.
    objects: BTreeMap<[String; 3], Value>,
}

fn key(object: &Value) -> [String; 3] {
    [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
        .map(|part| part.as_str().unwrap_or_default().to_owned())
}

fn cluster_api(kind: &str, name: &str) -> Value {
    object("cluster.x-k8s.io/v1beta2", kind, "fleet", name).with(json!({"spec": {"clusterName": "main"}}))
}

impl World {
    /// Starts with every workload in place, and a VPA in each namespace.
    pub fn new(seed: u64, store: &mut Simulation) -> Self {
        let mut world = Self { random: Seeded::for_round(seed as usize), objects: BTreeMap::new() };
        for namespace in NAMESPACES {
            APPS.iter().flat_map(|name| app(namespace, name)).for_each(|object| world.set(store, object));
            world.set(store, vpa("web", &app(namespace, "web")[0], "Recreate"));
        }
        world
    }

    pub fn after(steps: usize, seed: u64, store: &mut Simulation) -> Self {
        let mut world = Self::new(seed, store);
        (0..steps).for_each(|_| world.step(store));
        world
    }

    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.usize(..choices.len())]
    }

    fn existing(&mut self, kind: Option<&str>) -> Option<Value> {
        let found: Vec<&Value> =
            self.objects.values().filter(|it| kind.is_none_or(|kind| it["kind"] == kind)).collect();
        self.random.choice(found).cloned()
    }

    /// Merges into the object of that name, or creates it.
    fn set(&mut self, store: &mut Simulation, patch: Value) {
        let fresh = json!({"metadata": {"uid": format!("uid-{}", store.seq())}}).created(&store.now());
        let object = self.objects.remove(&key(&patch)).unwrap_or(fresh).with(patch);
        store.put(std::slice::from_ref(&object));
        self.objects.insert(key(&object), object);
    }

    /// Twenty minutes pass on average, though now and then the clock steps back.
    pub fn step(&mut self, store: &mut Simulation) {
        match self.random.u32(..45) {
            0..3 => store.step_back(5 * MINUTE),
            minutes => store.advance(minutes * MINUTE),
        }
        let (namespace, name) = (self.pick(&NAMESPACES), self.pick(&APPS));
        let [deployment, set, pod] = app(namespace, name);
        match self.random.u8(..20) {
            0..4 => {
                let (name, mode) = (self.pick(&VPAS), self.pick(&["Off", "Initial", "Recreate"]));
                self.set(store, vpa(name, &deployment, mode));
            }
            4..9 => self.recommend(store),
            9..11 => {
                let (owner, label) = (&app(namespace, self.pick(&APPS))[1], self.pick(&[name, name, "stray"]));
                let placed =
                    json!({"metadata": {"labels": {"app": label}}, "spec": {"nodeName": self.pick(&["n1", "n2"])}});
                self.set(store, pod.owned_by(owner).with(placed));
            }
            11 => self.set(store, set),
            12 => {
                let part = self.pick(&["spec", "status"]);
                let replicas = json!({part: {"replicas": self.random.u8(1..9)}});
                self.set(store, deployment.with(replicas));
            }
            13..15 => {
                if let Some(object) = self.existing(None) {
                    self.objects.remove(&key(&object));
                    store.remove(&object);
                }
            }
            15 => self.lose_watch(store),
            16 => self.set(store, katalyst_vpa("web", &deployment)),
            17 => {
                let metric =
                    json!({"type": "Resource", "resource": {"name": "cpu", "target": {"type": "Utilization"}}});
                let spec = json!({"spec": {"scaleTargetRef": reference(&deployment), "metrics": [metric]}});
                self.set(store, object("autoscaling/v2", "HorizontalPodAutoscaler", namespace, "web").with(spec));
            }
            _ => self.replace_machine(store),
        }
    }

    fn recommend(&mut self, store: &mut Simulation) {
        let Some(vpa) = self.existing(Some(VPA)) else { return };
        let mut updates = Vec::new();
        for _ in 0..self.random.usize(1..30) {
            updates.push(vpa.clone().with(recommendation(self.random.u64(50..5_000))));
        }
        store.put(&updates);
        self.objects.insert(key(&vpa), updates.pop().unwrap());
    }

    /// Meanwhile one VPA goes, and another is recreated.
    fn lose_watch(&mut self, store: &mut Simulation) {
        if let Some(gone) = self.existing(Some(VPA)) {
            self.objects.remove(&key(&gone));
        }
        if let Some(old) = self.existing(Some(VPA)) {
            let new = old.with(json!({"metadata": {"uid": format!("uid-{}", store.seq())}})).created(&store.now());
            self.objects.insert(key(&new), new);
        }
        let vpas = self.objects.values().filter(|it| it["kind"] == VPA);
        let listed: Vec<String> = vpas.map(|vpa| store.stamp(vpa).to_string()).collect();
        store.list(VPA, listed).unwrap();
    }

    fn replace_machine(&mut self, store: &mut Simulation) {
        let size = |bound: &str| format!("cluster.x-k8s.io/cluster-api-autoscaler-node-group-{bound}-size");
        let pool = cluster_api("MachineSet", "workers").with(json!({"spec": {"replicas": self.random.u8(1..5)},
            "metadata": {"annotations": {size("min"): "1", size("max"): "5"}}}));
        let (name, node) = (self.pick(&["m1", "m2"]), self.pick(&["n1", "n2"]));
        let id = json!({"spec": {"providerID": format!("cloud:///{node}")}});
        let running = json!({"status": {"phase": "Running", "nodeRef": {"name": node}}});
        self.set(store, cluster_api("Machine", name).owned_by(&pool).with(id.clone()).with(running));
        self.set(store, json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node}}).with(id));
        self.set(store, pool);
    }
}
