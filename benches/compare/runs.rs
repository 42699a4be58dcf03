//! CronJob runs, as the controllers and a kubelet write them: five events of a Job, five of its pod.

use serde_json::{Value, json};
use vpa_index::harness::Harness;

use crate::generated::served;
use crate::support::objects::{Edit, object, pod_template};

const CRON_JOBS: usize = 200;
const NAMESPACES: usize = 10;

pub struct Runs {
    pub count: usize,
    version: u64,
    random: fastrand::Rng,
}

fn cron_job(number: usize) -> Value {
    let (namespace, name) = (format!("team-{}", number % NAMESPACES), format!("report-{number}"));
    let spec = json!({"spec": {"jobTemplate": {"spec": {"template": pod_template(&name)}}}});
    served(object("batch/v1", "CronJob", &namespace, &name).with(spec), number)
}

fn managed(owned: &[(&str, Value)]) -> Value {
    let entries = owned.iter().map(|(manager, fields)| {
        json!({"manager": manager, "operation": "Update", "fieldsType": "FieldsV1", "fieldsV1": fields})
    });
    json!({"metadata": {"managedFields": Value::from_iter(entries)}})
}

fn names(objects: &[Value]) -> impl Iterator<Item = (&str, &str)> {
    objects.iter().map(|it| (it["metadata"]["namespace"].as_str().unwrap(), it["metadata"]["name"].as_str().unwrap()))
}

impl Runs {
    pub fn start(harness: &mut Harness, seed: usize) -> Self {
        harness.watch("CronJob", (0..CRON_JOBS).map(|number| cron_job(number).to_string())).unwrap();
        Self { count: 0, version: 200_000_000, random: fastrand::Rng::with_seed(1 + seed as u64) }
    }

    fn job_and_pod(&mut self, harness: &Harness) -> (Value, Value) {
        self.count += 1;
        let owner = cron_job(self.count % CRON_JOBS);
        let [namespace, app] = ["namespace", "name"].map(|field| owner["metadata"][field].as_str().unwrap());
        let name = format!("{app}-{}", 29_450_000 + self.count / CRON_JOBS);
        let job = served(object("batch/v1", "Job", namespace, &name), self.random.usize(..)).created(&harness.now());
        let uid = &job["metadata"]["uid"];
        let labels = json!({"batch.kubernetes.io/controller-uid": uid, "batch.kubernetes.io/job-name": name,
            "controller-uid": uid, "job-name": name});
        let template = pod_template(app).with(json!({"metadata": {"labels": labels}}));
        let spec =
            json!({"selector": {"matchLabels": {"batch.kubernetes.io/controller-uid": uid}}, "template": template});
        let controller = ("kube-controller-manager", json!({"f:spec": {}, "f:status": {"f:ready": {}}}));
        let job = job.clone().owned_by(&owner).with(json!({"metadata": {"labels": labels}, "spec": spec}));
        let suffix: String =
            std::iter::repeat_with(|| self.random.alphanumeric().to_ascii_lowercase()).take(5).collect();
        let pod = served(object("v1", "Pod", namespace, &format!("{name}-{suffix}")), self.random.usize(..));
        let pod =
            pod.created(&harness.now()).with(template).owned_by(&job).with(json!({"status": {"phase": "Pending"}}));
        (job.with(managed(std::slice::from_ref(&controller))), pod.with(managed(&[controller])))
    }

    fn update(&mut self, harness: &mut Harness, objects: &mut [Value], patch: impl Fn(&mut fastrand::Rng) -> Value) {
        for object in objects.iter_mut() {
            self.version += self.random.u64(1..40);
            *object = object.take().with(patch(&mut self.random));
            object["metadata"]["resourceVersion"] = json!(self.version.to_string());
        }
        harness.watch(objects[0]["kind"].as_str().unwrap(), objects.iter().map(Value::to_string)).unwrap();
    }

    /// So many runs side by side, from their creation to their deletion.
    pub fn run(&mut self, harness: &mut Harness, count: usize) {
        self.run_timed(harness, count, |commit| commit());
    }

    /// As [`Self::run`], with each of the ten commits made by way of `around`.
    pub fn run_timed(&mut self, harness: &mut Harness, count: usize, mut around: impl FnMut(&mut dyn FnMut())) {
        let (mut jobs, mut pods): (Vec<Value>, Vec<Value>) = (0..count).map(|_| self.job_and_pod(harness)).unzip();
        let kubelet = managed(&[("kubelet", json!({"f:status": {"f:phase": {}}}))]);
        let phase = |phase: &str| json!({"status": {"phase": phase}}).with(kubelet.clone());
        around(&mut || self.update(harness, &mut jobs, |_| json!({})));
        around(&mut || self.update(harness, &mut pods, |_| json!({})));
        around(&mut || self.update(harness, &mut jobs, |_| json!({"status": {"active": 1, "ready": 0}})));
        around(&mut || {
            self.update(harness, &mut pods, |it| json!({"spec": {"nodeName": format!("node-{}", it.u32(..500))}}))
        });
        around(&mut || self.update(harness, &mut pods, |_| phase("Running")));
        around(&mut || self.update(harness, &mut jobs, |_| json!({"status": {"ready": 1}})));
        around(&mut || self.update(harness, &mut pods, |_| phase("Succeeded")));
        around(&mut || {
            self.update(harness, &mut jobs, |_| json!({"status": {"active": null, "ready": 0, "succeeded": 1}}))
        });
        around(&mut || harness.delete_all("Job", names(&jobs)).unwrap());
        around(&mut || harness.delete_all("Pod", names(&pods)).unwrap());
    }
}
