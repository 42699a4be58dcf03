//! Plays the API server, the kubelet and VPA for the example, on a clock of its own.

use std::collections::{BTreeMap, BTreeSet};
use std::f64::consts::TAU;
use std::time::Duration;

use anyhow::Context;
use serde_json::{Value, json};

use super::objects::{app_of, checkpoint, sized_pod};
use crate::model::{
    Change, ClusterApi, Eviction, GapCause, Kind, ListPurpose, Origin, Pod, Position, Quantity, Resource, SourceId,
    Sources, Time,
};
use crate::source::files::{self, Manifests};
use crate::source::project::{Projection, table};

pub const DAY: Duration = Duration::from_hours(24);
pub const UPDATER: &str = "system:serviceaccount:kube-system:vpa-updater";
const RECOMMEND_EVERY: Duration = Duration::from_mins(10);
/// The recommender's values come in steps of this ratio.
const BUCKET: f64 = 1.05;
const RECOMMENDATION: &str = "/status/recommendation/containerRecommendations/0";
/// This VPA's target is gone, so it gets no recommendation.
const UNATTENDED: &str = "checkout";

pub enum Step {
    Changes(Vec<Change>),
    /// An entry of the audit log.
    Audit(String),
}

pub struct Script {
    pub steps: Vec<(Time, Step)>,
    kinds: Vec<Projection>,
    /// The cluster's objects, by kind and name.
    objects: BTreeMap<(String, String), Value>,
    /// By VPA, what it recommends at the end of the day if nothing caps it.
    demand: BTreeMap<String, Value>,
    /// The VPAs that have seen an OOM kill.
    killed: BTreeSet<String>,
    now: Time,
    next_recommendation: Time,
    end: Time,
}

fn text<'a>(object: &'a Value, pointer: &str) -> &'a str {
    object.pointer(pointer).and_then(Value::as_str).unwrap_or_default()
}

pub fn id_of(object: &Value) -> (String, String) {
    (text(object, "/kind").to_owned(), text(object, "/metadata/name").to_owned())
}

/// Maps are merged, and all else is replaced.
pub fn merge(object: &mut Value, patch: Value) {
    match (object, patch) {
        (Value::Object(fields), Value::Object(changes)) => {
            changes.into_iter().for_each(|(name, change)| merge(fields.entry(name).or_insert(Value::Null), change));
        }
        (object, patch) => *object = patch,
    }
}

impl Script {
    /// Begins the day with a first list of these objects.
    pub fn begin(objects: Vec<Value>, api: &ClusterApi, now: Time, end: Time) -> anyhow::Result<Self> {
        let mut objects = BTreeMap::from_iter(objects.into_iter().map(|it| (id_of(&it), it)));
        objects.iter_mut().for_each(|((_, name), it)| merge(it, json!({"metadata": {"uid": name}})));
        let attended = objects.iter().filter(|((_, name), _)| name != UNATTENDED);
        let demand = attended.filter_map(|((_, name), it)| Some((name.clone(), it.pointer(RECOMMENDATION)?.clone())));
        let (demand, kinds, next_recommendation) = (demand.collect(), table(api), now.plus(RECOMMEND_EVERY));
        let mut script =
            Self { steps: Vec::new(), kinds, objects, demand, killed: BTreeSet::new(), now, next_recommendation, end };
        for written in script.pass() {
            script.objects.insert(id_of(&written), written);
        }

        let mut manifests = Manifests::default();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": Vec::from_iter(script.objects.values())});
        manifests.read(files::Origin::stream("the example"), &list.to_string())?;
        let contents = manifests.contents(api, "default", |_| None)?;
        // Unlike files, this cluster has VPA's Events.
        let events = SourceId::everywhere(Kind::EVENT);
        let mut changes = vec![
            Change::ListStarted { source: events.clone(), purpose: ListPurpose::Compare(GapCause::NewSnapshot) },
            Change::ListFinished { source: events.clone(), position: None },
        ];
        let of_files = contents.into_changes((&Sources::default(), Vec::new()), |_| vec![String::new()]).into_iter();
        changes.extend(of_files.filter(|it| !matches!(it, Change::Unavailable { source, .. } if *source == events)));
        script.steps.push((now, Step::Changes(changes)));
        Ok(script)
    }

    pub fn run_until(&mut self, minute_of_day: u64) -> anyhow::Result<()> {
        self.run_to(self.end.minus(DAY).plus(Duration::from_mins(minute_of_day)))
    }

    pub fn run_for(&mut self, minutes: u64) -> anyhow::Result<()> {
        self.run_to(self.now.plus(Duration::from_mins(minutes)))
    }

    fn run_to(&mut self, time: Time) -> anyhow::Result<()> {
        while self.next_recommendation <= time {
            self.now = self.now.max(self.next_recommendation);
            self.next_recommendation = self.next_recommendation.plus(RECOMMEND_EVERY);
            let changes = self.pass().into_iter().map(|written| self.store(written)).collect::<anyhow::Result<_>>()?;
            self.steps.push((self.now, Step::Changes(changes)));
        }
        self.now = self.now.max(time);
        Ok(())
    }

    /// What the recommender writes.
    fn pass(&self) -> Vec<Value> {
        let vpas = self.demand.iter().filter_map(|(name, demand)| Some((self.get(&Kind::VPA, name).ok()?, demand)));
        let saved = vpas.map(|(vpa, demand)| {
            let learned = if text(&vpa, "/metadata/name") == "thumbnails" { 2 } else { 20 };
            let created = text(&vpa, "/metadata/creationTimestamp").parse().unwrap_or_default();
            checkpoint(&vpa, text(demand, "/containerName"), self.end.minus(learned * DAY).max(created), self.now)
        });
        self.recommended().into_iter().chain(saved).collect()
    }

    /// The VPAs whose recommendation is now another. CPU follows the day, and an OOM kill raises memory.
    fn recommended(&self) -> Vec<Value> {
        let turn = TAU * self.end.since(self.now).div_duration_f64(DAY);
        let vpas = self.demand.iter().filter_map(|(name, demand)| Some((self.get(&Kind::VPA, name).ok()?, demand)));
        Vec::from_iter(vpas.filter_map(|(mut vpa, demand)| {
            let cap = Quantity(text(&vpa, "/spec/resourcePolicy/containerPolicies/0/maxAllowed/memory").into()).value();
            let raised = match (text(demand, "/containerName"), self.killed.contains(text(&vpa, "/metadata/name"))) {
                ("web", _) if self.killed.is_empty() => 0.82,
                ("thumbnails", true) => 1.7,
                _ => 1.0,
            };
            let wave = 1.0 - 0.2 * turn.sin() + 0.04 * (5.0 * turn).sin();
            let scales = [BUCKET.powf(wave.log(BUCKET).round()), raised];
            let amounts = |bound: &str, cap: Option<f64>| {
                let of = |resource: Resource| Quantity(text(demand, &format!("/{bound}/{resource}")).into()).value();
                let [cpu, memory] = Resource::ALL.map(|resource| of(resource).unwrap_or_default());
                let memory = (memory * scales[1]).min(cap.unwrap_or(f64::MAX));
                json!({"cpu": format!("{:.0}m", cpu * scales[0] * 1e3), "memory": format!("{memory:.0}")})
            };
            let container = json!({"containerName": text(demand, "/containerName"), "target": amounts("target", cap),
                "lowerBound": amounts("lowerBound", cap), "upperBound": amounts("upperBound", cap),
                "uncappedTarget": amounts("target", None)});
            let is_new = vpa.pointer(RECOMMENDATION) != Some(&container);
            merge(&mut vpa, json!({"status": {"recommendation": {"containerRecommendations": [container]}}}));
            is_new.then_some(vpa)
        }))
    }

    fn get(&self, kind: &Kind, name: &str) -> anyhow::Result<Value> {
        let found = self.objects.get(&(kind.name.to_string(), name.to_owned()));
        found.cloned().with_context(|| format!("the example has no {kind} {name}"))
    }

    fn position(&self) -> Position {
        Position { resource_version: self.steps.len().to_string(), basis: Default::default(), contact: self.now }
    }

    fn store(&mut self, mut object: Value) -> anyhow::Result<Change> {
        let position = self.position();
        merge(&mut object, json!({"metadata": {"resourceVersion": position.resource_version}}));
        let row = self.kinds.iter().find(|row| row.kind.name == text(&object, "/kind")).context("an unknown kind")?;
        let (source, seen) = (SourceId::everywhere(row.kind.clone()), Box::new(row.project(&object.to_string(), "")?));
        self.objects.insert(id_of(&object), object);
        Ok(Change::Watched { source, seen, position, origin: Origin::Witnessed })
    }

    /// One write, and a second until the next.
    fn commit(&mut self, change: Change, audited: Option<Value>) {
        self.steps.push((self.now, Step::Changes(vec![change])));
        self.steps.extend(audited.map(|entry| (self.now, Step::Audit(entry.to_string()))));
        self.now = self.now.plus(Duration::from_secs(1));
    }

    fn patch(&mut self, kind: &Kind, name: &str, patch: Value) -> anyhow::Result<Change> {
        let mut object = self.get(kind, name)?;
        merge(&mut object, patch);
        self.store(object)
    }

    fn audit_entry(&self, verb: &str, kind: &Kind, name: &str, user: &str) -> Value {
        let resource = format!("{}s", kind.name.to_lowercase());
        json!({"level": "Metadata", "stage": "ResponseComplete", "verb": verb, "user": {"username": user},
            "responseStatus": {"code": 200}, "requestReceivedTimestamp": self.now, "stageTimestamp": self.now,
            "objectRef": {"apiGroup": kind.group, "resource": resource, "namespace": "shop", "name": name}})
    }

    /// The recommendation in the manifest is what the recommender writes from its next pass on.
    pub fn create_vpa(&mut self, mut vpa: Value) -> anyhow::Result<()> {
        let (_, name) = id_of(&vpa);
        self.demand.extend(vpa.pointer(RECOMMENDATION).map(|demand| (name.clone(), demand.clone())));
        merge(&mut vpa, json!({"metadata": {"uid": name, "creationTimestamp": self.now.in_seconds()}, "status": null}));
        let change = self.store(vpa)?;
        self.commit(change, None);
        Ok(())
    }

    /// Edits a VPA's container policies.
    pub fn edit(&mut self, vpa: &str, (user, manager): (&str, &str), spec: &Value) -> anyhow::Result<()> {
        let fields = json!({"f:spec": {"f:resourcePolicy": {"f:containerPolicies": {}}}});
        let managed = json!([{"manager": manager, "operation": "Update", "time": self.now, "fieldsV1": fields}]);
        let change = self.patch(&Kind::VPA, vpa, json!({"metadata": {"managedFields": managed}, "spec": spec}))?;
        let mut entry = self.audit_entry("patch", &Kind::VPA, vpa, user);
        merge(&mut entry, json!({"level": "RequestResponse", "responseObject": self.get(&Kind::VPA, vpa)?}));
        self.commit(change, Some(entry));
        Ok(())
    }

    pub fn delete(&mut self, kind: &Kind, name: &str, user: Option<&str>) -> anyhow::Result<()> {
        self.objects.remove(&(kind.name.to_string(), name.to_owned()));
        let (source, key, position) = (SourceId::everywhere(kind.clone()), kind.key("shop", name), self.position());
        let change = Change::Deleted { source, key, last: None, position, origin: Origin::Witnessed };
        self.commit(change, user.map(|user| self.audit_entry("delete", kind, name, user)));
        Ok(())
    }

    /// A new pod, of the size that its VPA recommends.
    pub fn admit(&mut self, name: &str, node: u8) -> anyhow::Result<()> {
        let vpa = self.get(&Kind::VPA, app_of(name))?;
        let [cpu, memory] = Resource::ALL.map(|it| text(&vpa, &format!("{RECOMMENDATION}/target/{it}")));
        let mut pod = sized_pod(name, node, cpu, memory);
        merge(&mut pod, json!({"metadata": {"uid": name, "creationTimestamp": self.now}}));
        let change = self.store(pod)?;
        self.commit(change, None);
        Ok(())
    }

    /// The container backs off from its second kill on.
    pub fn kill_for_memory(&mut self, pod: &str, kills: u8) -> anyhow::Result<()> {
        let ended = json!({"terminated": {"reason": "OOMKilled", "finishedAt": self.now}});
        let state = (kills > 1).then(|| json!({"waiting": {"reason": "CrashLoopBackOff"}}));
        let status = json!({"name": app_of(pod), "restartCount": kills, "state": state, "lastState": ended});
        let change = self.patch(&Kind::POD, pod, json!({"status": {"containerStatuses": [status]}}))?;
        self.commit(change, None);
        self.killed.insert(app_of(pod).to_owned());
        Ok(())
    }

    pub fn evict(&mut self, pod: &str, user: &str) -> anyhow::Result<()> {
        let conditions = json!([{"type": "DisruptionTarget", "status": "True", "reason": Pod::EVICTED}]);
        let patch = json!({"metadata": {"deletionTimestamp": self.now}, "status": {"conditions": conditions}});
        let (change, mut entry) =
            (self.patch(&Kind::POD, pod, patch)?, self.audit_entry("create", &Kind::POD, pod, user));
        merge(&mut entry, json!({"objectRef": {"subresource": "eviction"}}));
        self.commit(change, Some(entry));
        if user == UPDATER {
            let change = self.store(json!({"apiVersion": "v1", "kind": "Event", "reason": Eviction::REASON,
                "metadata": {"namespace": "shop", "name": format!("{pod}.evicted")},
                "source": {"component": "vpa-updater"},
                "involvedObject": {"kind": "Pod", "namespace": "shop", "name": pod, "uid": pod}}))?;
            self.commit(change, None);
        }
        self.delete(&Kind::POD, pod, None)
    }
}
