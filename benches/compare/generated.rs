//! Objects of the shape and size that controllers write. App number N is a Deployment, its
//! ReplicaSet, its pods and a VPA.

use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::support::objects::{self, Edit};

#[derive(Clone, Copy)]
pub struct Fleet {
    /// The start of its namespaces' names.
    pub prefix: &'static str,
    pub apps: usize,
    pub namespaces: usize,
    pub pods_per_app: usize,
    /// Fleets whose seeds are far apart share names, but no UID or recommendation.
    pub seed: usize,
    /// The VPAs' `updateMode`.
    pub mode: &'static str,
}

pub const STANDARD: Fleet =
    Fleet { prefix: "team", apps: 10_000, namespaces: 100, pods_per_app: 3, seed: 0, mode: "Recreate" };
/// What the writer takes off its queue at once when it is behind.
pub const BATCH: usize = 384;

pub fn name(app: usize) -> String {
    format!("service-{app}")
}

fn set_name(app: usize) -> String {
    format!("{}-{:09x}", name(app), fastrand::Rng::with_seed(app as u64).u64(..1 << 36))
}

pub fn pod_name(app: usize, replica: usize) -> String {
    format!("{}-{:05x}", set_name(app), (app * 7_919 + replica * 104_729) % (1 << 20))
}

/// What an API server adds to an object.
pub fn served(object: Value, seed: usize) -> Value {
    let mut random =
        fastrand::Rng::with_seed(seed as u64 ^ u64::from(object["kind"].as_str().unwrap().as_bytes()[0]) << 56);
    let uid = format!(
        "{:08x}-{:04x}-4{:03x}-a{:03x}-{:012x}",
        random.u32(..),
        random.u16(..),
        random.u16(..4_096),
        random.u16(..4_096),
        random.u64(..1 << 48)
    );
    object
        .with(json!({"metadata": {"uid": uid, "resourceVersion": "1000", "generation": 1}}))
        .created("2025-06-01T00:00:00Z")
}

impl Fleet {
    pub fn namespace(&self, app: usize) -> String {
        format!("{}-{}", self.prefix, app % self.namespaces)
    }

    fn template(app: usize) -> Value {
        let labels = json!({"app.kubernetes.io/part-of": "shop", "version": "1.42.0"});
        objects::pod_template(&name(app)).with(json!({"metadata": {"labels": labels}}))
    }

    pub fn deployment(&self, app: usize) -> Value {
        let spec = json!({"spec": {"replicas": self.pods_per_app, "template": Self::template(app)}});
        objects::deployment(&self.namespace(app), &name(app)).with(spec)
    }

    pub fn replica_set(&self, app: usize) -> Value {
        let deployment = self.deployment(app);
        deployment
            .clone()
            .with(json!({"kind": "ReplicaSet", "metadata": {"name": set_name(app)}}))
            .owned_by(&deployment)
    }

    pub fn pod(&self, app: usize, replica: usize) -> Value {
        let namespace = self.namespace(app);
        let pod = objects::object("v1", "Pod", &namespace, &pod_name(app, replica)).with(Self::template(app));
        let node = json!({"spec": {"nodeName": format!("node-{}", (app * self.pods_per_app + replica) % 5_000)}});
        pod.with(node).owned_by(&objects::object("apps/v1", "ReplicaSet", &namespace, &set_name(app)))
    }

    pub fn vpa(&self, app: usize) -> Value {
        objects::vpa(&name(app), &objects::object("apps/v1", "Deployment", &self.namespace(app), &name(app)), self.mode)
    }

    /// For one app in 100, a second VPA on its Deployment, and one on a Deployment that is gone.
    pub fn faulty_vpas(&self) -> impl Iterator<Item = Value> {
        (0..self.apps / 100).map(|index| index * 100 + index % 100).flat_map(|app| {
            let gone = objects::deployment(&self.namespace(app), &format!("gone-{app}"));
            let spare = self.vpa(app).with(json!({"metadata": {"name": format!("spare-{app}")}}));
            [spare, objects::vpa(&format!("stray-{app}"), &gone, "Recreate")]
        })
    }

    /// That an answer has the finding of each faulty VPA, and no other.
    pub fn check_findings(&self, answer: &str) {
        let count = |text: &str| memchr::memmem::find_iter(answer.as_bytes(), text).count();
        let found = [r#""id":""#, r#""id":"Overlap/"#, r#""id":"TargetMissing/"#].map(count);
        assert_eq!(found, [2, 1, 1].map(|each| each * self.apps / 100), "{answer:.2000}");
    }

    pub fn pod_path(&self, app: usize) -> String {
        format!("/v1/namespaces/{}/pods/{}/vpa", self.namespace(app), pod_name(app, app % self.pods_per_app))
    }

    pub fn history_path(&self, app: usize) -> String {
        format!("/v1/namespaces/{}/vpas/{}/history", self.namespace(app), name(app))
    }

    /// The apps in the order in which an API server lists them.
    fn listed(&self) -> impl Iterator<Item = usize> {
        itertools::Itertools::sorted_by_cached_key(0..self.apps, |app| (self.namespace(*app), name(*app)))
    }

    pub fn fill(&self, harness: &mut Harness) {
        feed(harness, "Deployment", self.listed().map(|app| self.served_deployment(app).to_string()));
        feed(
            harness,
            "ReplicaSet",
            self.listed().map(|app| served(self.replica_set(app), self.seed + app).to_string()),
        );
        let pods = self.listed().flat_map(|app| (0..self.pods_per_app).map(move |replica| (app, replica)));
        feed(
            harness,
            "Pod",
            pods.map(|(app, replica)| served(self.pod(app, replica), self.seed + app * 100 + replica).to_string()),
        );
        feed(
            harness,
            "VerticalPodAutoscaler",
            self.listed().map(|app| Recommender::new(self.seed + app, &self.served_vpa(app)).next()),
        );
    }

    pub fn served_vpa(&self, app: usize) -> Value {
        served(self.vpa(app), self.seed + app)
    }

    pub fn served_deployment(&self, app: usize) -> Value {
        served(self.deployment(app), self.seed + app)
    }

    pub fn recommenders(&self) -> Vec<Recommender> {
        (0..self.apps).map(|app| Recommender::new(self.seed + app, &self.served_vpa(app))).collect()
    }
}

/// Commits events as the service's writer does when it is behind, upkeep included.
pub fn feed(harness: &mut Harness, kind: &str, objects: impl Iterator<Item = String>) {
    feed_without_waiting(harness, kind, objects);
    harness.tidy().unwrap();
}

/// As [`feed`], with upkeep left running beside it, as in the service.
pub fn feed_without_waiting(harness: &mut Harness, kind: &str, objects: impl Iterator<Item = String>) {
    for (count, batch) in itertools::Itertools::chunks(objects, BATCH).into_iter().enumerate() {
        harness.watch(kind, batch).unwrap();
        if count % 5 == 4 {
            harness.step().unwrap();
        }
    }
}

/// One VPA's updates. As upstream's, the bounds move every time and the target now and then.
pub struct Recommender {
    /// The JSON around the resourceVersion and the recommendation.
    parts: Vec<String>,
    random: fastrand::Rng,
    version: u64,
    /// Millicores and bytes.
    target: [f64; 2],
}

impl Recommender {
    pub fn new(app: usize, vpa: &Value) -> Self {
        let manager = |name: &str, fields: Value| {
            json!({"apiVersion": "autoscaling.k8s.io/v1", "fieldsType": "FieldsV1",
            "fieldsV1": fields, "manager": name, "operation": "Update", "time": "2025-06-01T00:00:00Z"})
        };
        let vpa = vpa.clone().with(json!({
            "metadata": {"resourceVersion": "@", "managedFields": [
                manager("helm", json!({"f:spec": {".": {}, "f:targetRef": {}, "f:updatePolicy": {".": {}, "f:updateMode": {}}}})),
                manager("recommender", json!({"f:status": {".": {}, "f:conditions": {}, "f:recommendation": {".": {}, "f:containerRecommendations": {}}}})),
            ]},
            "status": {"recommendation": "@",
                "conditions": [{"type": "RecommendationProvided", "status": "True", "lastTransitionTime": "2025-06-01T00:01:00Z"}]},
        }));
        let mut random = fastrand::Rng::with_seed(app as u64);
        let target = [25.0 + 2e3 * random.f64(), 2.6e8 + 4e9 * random.f64()];
        Self {
            parts: vpa.to_string().split("\"@\"").map(str::to_owned).collect(),
            random,
            version: 100_000_000,
            target,
        }
    }

    /// Goes on with another spec.
    pub fn edit(&mut self, vpa: &Value) {
        self.parts = Self::new(0, vpa).parts;
    }

    pub fn next(&mut self) -> String {
        self.version += self.random.u64(4_000..9_000);
        if self.random.u8(..20) == 0 {
            self.target[usize::from(self.random.bool())] *= if self.random.bool() { 1.05 } else { 1.0 / 1.05 };
        }
        let [cpu, memory] = self.target;
        let amounts =
            |factor: f64| format!(r#"{{"cpu":"{}m","memory":"{}"}}"#, (cpu * factor) as u64, (memory * factor) as u64);
        let (lower, target, upper) =
            (amounts(0.8 + self.random.f64() / 100.0), amounts(1.0), amounts(1.5 + self.random.f64() / 100.0));
        let (parts, version) = (&self.parts, self.version);
        format!(
            r#"{}"{version}"{}{{"containerRecommendations":[{{"containerName":"main","lowerBound":{lower},"target":{target},"uncappedTarget":{target},"upperBound":{upper}}}]}}{}"#,
            parts[0], parts[1], parts[2]
        )
    }
}

pub fn machine(number: usize) -> String {
    let machine = objects::object("cluster.x-k8s.io/v1beta2", "Machine", "fleet", &format!("workers-{number}")).with(json!({
        "spec": {"clusterName": "prod", "providerID": format!("aws:///eu-west-1a/i-{number:017x}")},
        "status": {"phase": "Running", "nodeRef": {"name": format!("node-{number}")}, "conditions": [{"type": "Ready", "status": "True"}]},
    }));
    served(machine.owned_by(&objects::object("cluster.x-k8s.io/v1beta2", "MachineSet", "fleet", "workers")), number)
        .to_string()
}
