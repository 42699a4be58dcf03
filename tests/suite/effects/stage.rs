//! The store and the routes on a clock of the test's, with the parts of the API server, the controllers
//! and VPA played by hand. Those cannot be made to wait an hour, and VPA's own are not at hand.

use std::collections::BTreeMap;
use std::ops::{Deref, DerefMut};
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::cli::manual::{as_far_as_shown, commands};
use crate::support::objects::{Edit, app, object, pod, vpa};
use crate::support::{crds, each};

pub const VPA: &str = "VerticalPodAutoscaler";

pub struct Stage {
    harness: Harness,
    /// By kind and name.
    objects: BTreeMap<(String, String), Value>,
    writes: u64,
    folder: TempDir,
}

impl Deref for Stage {
    type Target = Harness;

    fn deref(&self) -> &Harness {
        &self.harness
    }
}

impl DerefMut for Stage {
    fn deref_mut(&mut self) -> &mut Harness {
        &mut self.harness
    }
}

pub fn amounts(cpu: &str, memory: &str) -> Value {
    json!({"cpu": cpu, "memory": memory})
}

/// A patch that gives a VPA one policy, for `main`.
pub fn policy(fields: Value) -> Value {
    json!({"spec": {"resourcePolicy": {"containerPolicies": [json!({"containerName": "main"}).with(fields)]}}})
}

pub fn mode(mode: &str) -> Value {
    json!({"spec": {"updatePolicy": {"updateMode": mode}}})
}

/// A patch that gives a VPA these bounds for `main`.
pub fn recommending(bounds: Value) -> Value {
    json!({"status": {"recommendation": {"containerRecommendations": [json!({"containerName": "main"}).with(bounds)]}}})
}

/// A patch that gives a pod's `main` these resources.
pub fn resources(resources: Value) -> Value {
    json!({"spec": {"containers": [{"name": "main", "image": "app:1", "resources": resources}]}})
}

/// A patch that makes a pod one that the webhook has sized.
pub fn admitted(cpu: &str, memory: &str) -> Value {
    let annotations = json!({"vpaObservedContainers": "main", "vpaUpdates": "Pod resources updated by web: container 0: cpu request"});
    resources(json!({"requests": amounts(cpu, memory)})).with(json!({"metadata": {"annotations": annotations}}))
}

pub fn conditions(conditions: Value) -> Value {
    json!({"status": {"conditions": conditions}})
}

pub fn oom_killed(restarts: u64, at: &str) -> Value {
    let ended = json!({"terminated": {"reason": "OOMKilled", "finishedAt": at}});
    json!({"status": {"containerStatuses": [{"name": "main", "restartCount": restarts, "lastState": ended}]}})
}

/// A patch that leaves a pod without a node.
pub fn unschedulable() -> Value {
    let condition = json!({"type": "PodScheduled", "status": "False", "reason": "Unschedulable"});
    json!({"spec": {"nodeName": ""}, "status": {"phase": "Pending", "conditions": [condition]}})
}

pub fn eviction_event(pod: &Value) -> Value {
    let [namespace, name, uid] = ["namespace", "name", "uid"].map(|field| pod["metadata"][field].as_str().unwrap());
    let involved = json!({"kind": "Pod", "namespace": namespace, "name": name, "uid": uid});
    object("v1", "Event", namespace, &format!("{name}.{uid}"))
        .with(json!({"reason": "EvictedByVPA", "involvedObject": involved, "source": {"component": "vpa-updater"}}))
}

/// A file under `tests/recordings`, unpacked.
pub fn recording(file: &str) -> String {
    let bytes = std::fs::read(format!("{}/tests/recordings/{file}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    match file.ends_with(".gz") {
        true => std::io::read_to_string(flate2::read::GzDecoder::new(&bytes[..])).unwrap(),
        false => String::from_utf8(bytes).unwrap(),
    }
}

pub const MINUTE: u64 = 60;
pub const HOUR: u64 = 60 * MINUTE;

pub fn budget(name: &str, spec: Value, status: Value) -> Value {
    let spec = json!({"selector": {"matchLabels": {"app": "web"}}}).with(spec);
    object("policy/v1", "PodDisruptionBudget", "shop", name).with(json!({"spec": spec, "status": status}))
}

pub fn limit_range(item: Value) -> Value {
    object("v1", "LimitRange", "shop", "caps")
        .with(json!({"spec": {"limits": [json!({"type": "Container"}).with(item)]}}))
}

pub fn quota(hard: Value) -> Value {
    object("v1", "ResourceQuota", "shop", "team").with(json!({"spec": {"hard": hard}}))
}

pub fn node(name: &str, cpu: &str, memory: &str) -> Value {
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": {"allocatable": amounts(cpu, memory)}})
}

fn field_set(value: &Value) -> Value {
    let fields = value.as_object().into_iter().flatten();
    Value::Object(fields.map(|(name, value)| (format!("f:{name}"), field_set(value))).collect())
}

impl Stage {
    pub fn empty(flags: &[&str]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        Self { harness: Harness::open(folder.path(), flags).unwrap(), objects: BTreeMap::new(), writes: 0, folder }
    }

    /// Opens the store again at the same time, with nothing but what is on the disk.
    pub fn restarted(self) -> Self {
        let (now, Self { harness, objects, writes, folder }) = (self.now(), self);
        drop(harness);
        let mut harness = Harness::open(folder.path(), &[]).unwrap();
        let [opened, now] = [harness.now(), now].map(|time| time.parse::<jiff::Timestamp>().unwrap());
        harness.advance(now.duration_since(opened).try_into().unwrap());
        Self { harness, objects, writes, folder }
    }

    pub fn data_dir(&self) -> &std::path::Path {
        self.folder.path()
    }

    /// Deployment `web` with the pods `web-0` and so on, at 100m and 128Mi. A minute later, VPA `web`.
    pub fn web(replicas: usize, mode: &str) -> Self {
        Self::empty(&[]).with_web(replicas, mode)
    }

    pub fn with_web(mut self, replicas: usize, mode: &str) -> Self {
        let [deployment, set, _] = app("shop", "web").map(|it| it.with(json!({"spec": {"replicas": replicas}})));
        self.apply(&deployment);
        self.apply(&set);
        (0..replicas).for_each(|number| self.start(&format!("web-{number}"), json!({})));
        self.wait(60);
        self.apply(&vpa("web", &deployment, mode));
        self.wait(5);
        self
    }

    /// Makes `Rollout` a kind of that group that can be scaled.
    pub fn define_rollouts(&mut self, group: &str) {
        self.apply(&crds::custom(group, "Rollout", &["v1"], &crds::scale()));
        self.list(&format!("Rollout.{group}"), [""; 0]).unwrap();
    }

    pub fn wait(&mut self, seconds: u64) {
        self.wait_for(Duration::from_secs(seconds));
    }

    pub fn wait_until(&mut self, time: &str) {
        let [now, then] = [&self.now(), time].map(|it| it.parse::<jiff::Timestamp>().unwrap());
        self.wait_for(then.duration_since(now).try_into().unwrap_or_default());
    }

    /// Waits until a time, and looks at the findings whenever one falls due meanwhile, as the service does.
    fn live_until(&mut self, time: &str) {
        let parsed = |time: &str| time.parse::<jiff::Timestamp>().unwrap();
        while let Some(due) = self.next_due().filter(|due| parsed(due) < parsed(time)) {
            self.wait_until(&due);
        }
        self.wait_until(time);
    }

    fn wait_for(&mut self, time: Duration) {
        self.harness.wait(time).unwrap();
        self.log_findings().unwrap();
    }

    /// Commits an object unchanged, as a watch delivers it.
    pub fn observe(&mut self, object: &Value) {
        let [version, kind] = [&object["apiVersion"], &object["kind"]].map(|it| it.as_str().unwrap());
        let kind =
            if kind == "Rollout" { format!("Rollout.{}", version.split('/').next().unwrap()) } else { kind.into() };
        self.watch(&kind, [object.to_string()]).unwrap();
        self.log_findings().unwrap();
    }

    /// Plays a recording at its own pace, as far as the watches would select it. Returns its last namespace.
    pub fn replay(&mut self, lines: impl IntoIterator<Item = impl AsRef<str>>) -> String {
        let mut namespace = String::new();
        for line in lines {
            let event: Value = serde_json::from_str(line.as_ref()).unwrap();
            let (object, text) = (&event["object"], |value: &Value| value.as_str().unwrap_or_default().to_owned());
            let (kind, name) = (text(&object["kind"]), text(&object["metadata"]["name"]));
            let is_selected = match &*kind {
                "Event" => object["reason"] == "EvictedByVPA",
                "Lease" => name == "vpa-admission-controller",
                _ => true,
            };
            namespace = text(&object["metadata"]["namespace"]);
            self.live_until(&text(&event["at"]));
            match event["type"] == "DELETED" {
                _ if !is_selected => {}
                true => self.delete(&kind, &namespace, &name).unwrap(),
                false => self.observe(object),
            }
        }
        self.wait(5);
        namespace
    }

    /// Commits an object with the metadata that an API server adds.
    pub fn apply(&mut self, object: &Value) {
        self.writes += 1;
        let key = [&object["kind"], &object["metadata"]["name"]].map(|it| it.as_str().unwrap().to_owned()).into();
        let fresh = json!({"metadata": {"uid": self.writes.to_string(), "creationTimestamp": format!("{}Z", &self.now()[..19])}});
        let old = self.objects.get(&key).unwrap_or(&fresh);
        let generation = old["metadata"]["generation"].as_u64().unwrap_or(0) + u64::from(old["spec"] != object["spec"]);
        let metadata = json!({"uid": old["metadata"]["uid"], "creationTimestamp": old["metadata"]["creationTimestamp"],
            "resourceVersion": self.writes.to_string(), "generation": generation});
        let object = object.clone().with(json!({"metadata": metadata}));
        self.observe(&object);
        self.objects.insert(key, object);
    }

    pub fn object(&self, kind: &str, name: &str) -> Value {
        self.objects[&(kind.to_owned(), name.to_owned())].clone()
    }

    pub fn patch(&mut self, kind: &str, name: &str, patch: Value) {
        self.apply(&self.object(kind, name).with(json!({"metadata": {"managedFields": null}})).with(patch));
    }

    /// Patches the VPA `web`.
    pub fn edit(&mut self, patch: Value) {
        self.patch(VPA, "web", patch);
    }

    pub fn edit_as(&mut self, manager: &str, patch: Value) {
        let managed = json!([{"manager": manager, "fieldsV1": field_set(&patch)}]);
        self.edit(patch.with(json!({"metadata": {"managedFields": managed}})));
    }

    /// A target, with bounds of half and twice that.
    pub fn recommend(&mut self, millicores: u64, mebibytes: u64) {
        let halves =
            |count: u64| amounts(&format!("{}m", millicores * count / 2), &format!("{}Mi", mebibytes * count / 2));
        self.edit(recommending(
            json!({"lowerBound": halves(1), "target": halves(2), "uncappedTarget": halves(2), "upperBound": halves(4)}),
        ));
    }

    pub fn remove(&mut self, kind: &str, name: &str) {
        self.objects.remove(&(kind.to_owned(), name.to_owned())).unwrap();
        self.delete(kind, "shop", name).unwrap();
        self.log_findings().unwrap();
    }

    /// A running pod of `web`.
    pub fn start(&mut self, name: &str, patch: Value) {
        let running = json!({"spec": {"nodeName": "node-1"}, "status": {"phase": "Running"}});
        self.apply(&pod("shop", name, "web").owned_by(&app("shop", "web")[1]).with(running).with(patch));
    }

    /// Through the eviction API, with or without the updater's Event.
    pub fn evict(&mut self, name: &str, by_vpa: bool) {
        let condition = json!({"type": "DisruptionTarget", "status": "True", "reason": "EvictionByEvictionAPI"});
        self.patch("Pod", name, conditions(json!([condition])));
        self.patch("Pod", name, json!({"metadata": {"deletionTimestamp": self.now()}}));
        if by_vpa {
            self.apply(&eviction_event(&self.object("Pod", name)));
        }
        self.remove("Pod", name);
    }

    #[track_caller]
    pub fn ask(&self, path: &str) -> Value {
        let (status, answer) = self.get(path).unwrap();
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    /// The kept findings, which must be those that a question about this moment works out anew.
    #[track_caller]
    pub fn findings(&self) -> Value {
        let [mut kept, anew] =
            [String::new(), format!("?at={}", self.now())].map(|at| self.ask(&format!("/v1/findings{at}")));
        for field in ["/id", "/severity"] {
            assert_eq!(each(&kept["items"], field), each(&anew["items"], field));
        }
        assert_eq!(kept["unknown"], anew["unknown"]);
        kept["items"].take()
    }

    /// What `check` answers to a patch of the VPA `web`.
    pub fn proposing(&self, patch: Value) -> Value {
        let (_, answer) = self.request("/v1/check", Some(&self.object(VPA, "web").with(patch).to_string())).unwrap();
        serde_json::from_slice(&answer).unwrap()
    }

    pub fn unknown(&self) -> Value {
        self.ask("/v1/findings")["unknown"].to_string().into()
    }

    #[track_caller]
    pub fn reasons(&self) -> Vec<String> {
        each(&self.findings(), "/reason")
    }

    /// The one finding of this reason.
    #[track_caller]
    pub fn finding(&self, reason: &str, severity: &str) -> Value {
        let all = self.findings();
        let found = Vec::from_iter(all.as_array().unwrap().iter().filter(|it| it["reason"] == reason));
        assert!(found.len() == 1 && found[0]["severity"] == severity, "{all:#}");
        found[0].clone()
    }

    /// The one finding of this reason, beside which there must be no finding of another.
    #[track_caller]
    pub fn raises(&self, reason: &str, severity: &str) -> Value {
        assert_eq!(self.reasons(), [reason], "{:#}", self.findings());
        self.finding(reason, severity)
    }

    #[track_caller]
    pub fn raises_nothing(&self) {
        assert_eq!(self.findings(), json!([]));
    }

    #[track_caller]
    pub fn fix(&mut self, finding: &Value) {
        assert!(finding["patch"].is_object(), "{finding:#}");
        self.patch(VPA, finding["object"]["name"].as_str().unwrap(), finding["patch"].clone());
    }

    /// The timeline of the VPA `web`.
    #[track_caller]
    pub fn timeline(&self, query: &str) -> Value {
        self.ask(&format!("/v1/namespaces/shop/vpas/web/timeline{query}"))["items"].take()
    }

    /// The timeline's items of one type.
    #[track_caller]
    pub fn told(&self, r#type: &str) -> Value {
        self.timeline("").as_array().unwrap().iter().filter(|item| item["type"] == r#type).cloned().collect()
    }

    /// Checks the examples of the README and the guide that ask a service, and whose command holds this text.
    #[track_caller]
    pub fn gives_what_the_manual_shows(&self, text: &str) {
        let all = ["README.md", "docs/guide.md"].into_iter().flat_map(commands);
        let own = all.filter(|(line, _)| line.contains(text) && !line.contains("examples/"));
        let printed =
            |line: &str, shown: &str| as_far_as_shown(&self.run(line.trim_start_matches("vpa-index ")), shown);
        let (printed, shown): (Vec<String>, Vec<String>) = own
            .filter_map(|(line, shown)| Some((shown?, line)))
            .map(|(shown, line)| (format!("$ {line}\n{}", printed(&line, &shown)), format!("$ {line}\n{shown}")))
            .unzip();
        assert!(printed.len() > 1 && printed == shown, "{}\n$", printed.join("\n"));
    }

    /// What a command prints.
    #[track_caller]
    pub fn run(&self, line: &str) -> String {
        let server = format!("http://{}", self.listen().unwrap());
        let ran = crate::support::cli(&Vec::from_iter(line.split(' ').chain(["--server", &server])));
        assert_eq!(ran.code, 0, "{ran:?}");
        ran.out
    }
}

/// The cells of the first line that has all these words.
#[track_caller]
pub fn row<'a>(output: &'a str, words: &[&str]) -> Vec<&'a str> {
    let mut rows =
        output.lines().map(|line| Vec::from_iter(line.split("   ").map(str::trim).filter(|it| !it.is_empty())));
    rows.find(|cells| words.iter().all(|word| cells.contains(word)))
        .unwrap_or_else(|| panic!("no {words:?} in\n{output}"))
}
