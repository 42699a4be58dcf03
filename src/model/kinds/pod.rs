//! A pod: what it asks for, and what has become of it.
//!
//! Of its status, only known words are kept: a message may hold whatever a container wrote.

use std::collections::HashMap;
use std::time::Duration;

use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::Kept;
use super::pod_spec::{Container, PodSpec, RawResources, Requirements, requirements_document, spec_document};
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, RawCondition, non_empty};
use crate::model::{Kind, List, Meta, Resource, Share, Text, Time, condition, place, place_any};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Pod {
    pub node: Option<Text>,
    pub phase: Option<Text>,
    pub containers: List<Container>,
    /// The names of the init containers that go on running, in their order.
    pub sidecars: List<Text>,
    /// The pod-level `resources`.
    pub resources: Requirements,
    /// Whether a container's `resizePolicy` restarts it for a resize.
    pub restarts_on_resize: bool,
    pub status: PodStatus,
    /// `None` for most pods, which are ready and started when they were created.
    pub progress: Option<Box<PodProgress>>,
}

/// How far a pod has come, and when, as far as the updater goes by that.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct PodProgress {
    /// The pod is running, and says that it is not ready.
    pub is_unready: bool,
    /// When its node took the pod on, if that was not right after its creation.
    pub started: Option<Time>,
    /// When a pod in its startup boost became ready. The boost ends some time after that.
    pub ready_since: Option<Time>,
    pub resizing_since: Option<Time>,
}

/// Only what is out of the ordinary, so that a healthy pod's start adds nothing to the log.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct PodStatus {
    /// The reason of the pod's `DisruptionTarget` condition.
    pub disruption: Option<Text>,
    pub is_unschedulable: bool,
    pub resize: Option<Resize>,
    /// In the order of the spec.
    pub containers: List<ContainerStatus>,
}

/// How far the kubelet is with a change of the resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum Resize {
    Deferred,
    Infeasible,
    InProgress,
    Error,
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ContainerStatus {
    pub name: Text,
    pub restarts: i64,
    pub is_crash_looping: bool,
    /// The container's latest end, if that was for want of memory.
    pub oom_kill: Option<OomKill>,
    /// The resources that the container runs with, where that is not what the spec says.
    pub in_force: Option<Requirements>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OomKill {
    pub time: Option<Time>,
    /// When the run began that the kill ended.
    pub started: Option<Time>,
}

impl OomKill {
    /// How long the container had run.
    pub fn ran(self) -> Option<Duration> {
        Some(self.time?.since(self.started?))
    }
}

impl Pod {
    /// The `disruption` of a pod that went through the eviction API, as VPA's and a drain's do.
    pub const EVICTED: &str = "EvictionByEvictionAPI";

    /// A start within this time of the creation counts as the same moment.
    const PROMPT_START: Duration = Duration::from_secs(60);

    pub fn progress(&self) -> PodProgress {
        self.progress.as_deref().copied().unwrap_or_default()
    }

    pub fn is_ready(&self) -> bool {
        self.is_running() && !self.progress().is_unready
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase.as_deref(), Some("Succeeded" | "Failed"))
    }

    pub fn is_running(&self) -> bool {
        self.phase.as_deref() == Some("Running")
    }

    pub fn container_status(&self, name: &str) -> Option<&ContainerStatus> {
        self.status.containers.iter().find(|status| status.name == name)
    }

    /// The containers that have been OOM-killed since an earlier version of the pod. One kill shows first in a
    /// container's state, and after the restart in its last state.
    pub fn killed_since<'a>(&'a self, before: Option<&'a Self>) -> impl Iterator<Item = (&'a Text, OomKill)> {
        let killed = |pod: &'a Self| pod.status.containers.iter().filter_map(|it| Some((it, it.oom_kill?)));
        let earlier: HashMap<&Text, _> = before.into_iter().flat_map(killed).map(|it| (&it.0.name, it)).collect();
        let is_new = move |(status, kill): &(&ContainerStatus, OomKill)| {
            earlier
                .get(&status.name)
                .is_none_or(|(was, old)| old.time != kill.time || kill.time.is_none() && was.restarts < status.restarts)
        };
        killed(self).filter(is_new).map(|(status, kill)| (&status.name, kill))
    }

    pub fn sidecar_containers(&self) -> impl Iterator<Item = &Container> {
        let mut names = self.sidecars.iter().peekable();
        self.containers.iter().filter(move |it| it.init && names.next_if(|name| **name == it.name).is_some())
    }

    /// The containers that VPA may size, with the resources in force.
    pub fn sized_containers(&self) -> impl Iterator<Item = Container> {
        let mut statuses = self.status.containers.iter().filter(|status| status.in_force.is_some()).peekable();
        self.containers.iter().filter(|container| !container.init).map(move |container| {
            match statuses.next_if(|status| status.name == container.name).and_then(|it| it.in_force.clone()) {
                Some(Requirements { requests, limits }) => Container { requests, limits, ..container.clone() },
                None => container.clone(),
            }
        })
    }
}

/// What upstream's admission controller and updater write on a pod.
impl Meta {
    pub const UPDATES: &str = "vpaUpdates";
    pub const OBSERVED_CONTAINERS: &str = "vpaObservedContainers";
    pub const UPDATED_IN_PLACE: &str = "vpaInPlaceUpdated";
    pub const STARTUP_BOOST: &str = "vpaCpuStartupBoost/";
    /// The webhook takes a moment to learn of a VPA, and times of creation count whole seconds.
    pub const WEBHOOK_LAG: Duration = Duration::from_secs(1);

    /// Whether the webhook should have seen the pod, for a VPA that has been active since then.
    pub fn is_due_for_admission(&self, since: Time) -> bool {
        self.created.is_some_and(|created| created > since.plus(Self::WEBHOOK_LAG))
    }

    /// Whether VPA's webhook saw the pod, and found a VPA for it.
    pub fn is_admitted(&self) -> bool {
        [Self::OBSERVED_CONTAINERS, Self::UPDATES].iter().any(|key| self.annotations.contains_key(key))
    }

    /// The VPA that the webhook went by, where it says so.
    pub fn admitted_by(&self) -> Option<&str> {
        self.annotations.get(Self::UPDATES)?.strip_prefix("Pod resources updated by ")?.split(':').next()
    }

    fn is_boosted(&self) -> bool {
        self.annotations.keys().any(|key| key.starts_with(Self::STARTUP_BOOST))
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    phase: Option<Text>,
    reason: Option<Text>,
    /// Where Kubernetes had the state of a resize before 1.33.
    resize: Option<Text>,
    start_time: Option<Time>,
    conditions: Option<Vec<RawCondition>>,
    container_statuses: Option<Vec<RawStatus>>,
    init_container_statuses: Option<Vec<RawStatus>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawStatus {
    name: Option<Text>,
    restart_count: Option<i64>,
    state: Option<State>,
    last_state: Option<State>,
    resources: Option<RawResources>,
}

#[derive(Default, Deserialize)]
struct State {
    waiting: Option<StateDetail>,
    terminated: Option<StateDetail>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct StateDetail {
    reason: Option<Text>,
    started_at: Option<Time>,
    finished_at: Option<Time>,
}

impl StateDetail {
    fn is(&self, reason: &str) -> bool {
        self.reason.as_deref() == Some(reason)
    }
}

impl RawStatus {
    /// `None` where all is as the spec says.
    fn kept(self, spec: &Container) -> Option<ContainerStatus> {
        let state = self.state.unwrap_or_default();
        let ended = state.terminated.or_else(|| self.last_state?.terminated);
        let amounts = |requests, limits| Resource::ALL.map(|resource| [requests, limits].map(|it| resource.of(it)));
        // Some runtimes report an empty map for a container that has yet to start.
        let reported = self.resources.map(Requirements::from).filter(|it| *it != Requirements::default());
        let differs =
            reported.as_ref().map(|it| amounts(&it.requests, &it.limits) != amounts(&spec.requests, &spec.limits));
        let status = ContainerStatus {
            name: Text::new(),
            restarts: self.restart_count.unwrap_or(0),
            is_crash_looping: state.waiting.is_some_and(|waiting| waiting.is("CrashLoopBackOff")),
            oom_kill: ended
                .filter(|ended| ended.is("OOMKilled"))
                .map(|ended| OomKill { time: ended.finished_at, started: ended.started_at }),
            in_force: reported.filter(|_| differs == Some(true) && !spec.init),
        };
        (status != ContainerStatus::default()).then(|| ContainerStatus { name: spec.name.clone(), ..status })
    }
}

impl Status {
    fn progress(&self, meta: &Meta) -> Option<Box<PodProgress>> {
        let condition = |r#type, status| self.conditions.iter().flatten().find(|it| it.is(r#type, status));
        let is_apart = |start: &Time| {
            meta.created.is_none_or(|created| start.since(created).max(created.since(*start)) > Pod::PROMPT_START)
        };
        let resizing = condition("PodResizePending", "True").or_else(|| condition("PodResizeInProgress", "True"));
        let progress = PodProgress {
            is_unready: self.phase.as_deref() == Some("Running") && condition("Ready", "False").is_some(),
            started: self.start_time.filter(is_apart),
            ready_since: condition("Ready", "True")
                .filter(|_| meta.is_boosted())
                .and_then(|it| it.last_transition_time),
            resizing_since: resizing.and_then(|it| it.last_transition_time),
        };
        (progress != PodProgress::default()).then(|| Box::new(progress))
    }

    fn kept(self, containers: &[Container]) -> PodStatus {
        let conditions = self.conditions.unwrap_or_default();
        let reason = |r#type, status| conditions.iter().find(|it| it.is(r#type, status)).map(RawCondition::reason);
        let resize = match (reason("PodResizePending", "True").or(self.resize), reason("PodResizeInProgress", "True")) {
            (Some(pending), _) if pending == "Infeasible" => Some(Resize::Infeasible),
            (Some(pending), _) if pending == "Deferred" => Some(Resize::Deferred),
            (_, Some(progress)) if progress == "Error" => Some(Resize::Error),
            (pending, progress) => pending.or(progress).map(|_| Resize::InProgress),
        };
        let by_kubelet = || (self.reason.as_deref() == Some("Evicted")).then(|| "TerminationByKubelet".into());
        let statuses = self.container_statuses.into_iter().chain(self.init_container_statuses).flatten();
        let mut statuses: HashMap<Text, RawStatus> =
            statuses.map(|mut status| (status.name.take().unwrap_or_default(), status)).collect();
        PodStatus {
            disruption: reason("DisruptionTarget", "True").or_else(by_kubelet),
            is_unschedulable: reason("PodScheduled", "False").is_some_and(|reason| reason == "Unschedulable"),
            resize,
            containers: containers.iter().filter_map(|spec| statuses.remove(&spec.name)?.kept(spec)).collect(),
        }
    }
}

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Pod>> {
    let Raw { metadata, mut spec, mut status } = encoded.parse::<Raw<'_, PodSpec, Status>>()?;
    let parsed = metadata.with((), |key| {
        [Meta::UPDATES, Meta::OBSERVED_CONTAINERS, Meta::UPDATED_IN_PLACE].contains(&key)
            || key.starts_with(Meta::STARTUP_BOOST)
    });
    let (progress, restarts_on_resize) = (status.progress(&parsed.meta), spec.restarts_on_resize());
    let (node, phase) = (non_empty(spec.node_name.take()), status.phase.take());
    let (sidecars, (containers, resources)) = (spec.sidecars(), spec.into_resources());
    let status = status.kept(&containers);
    Ok(parsed.map(|()| Pod { node, phase, containers, sidecars, resources, restarts_on_resize, status, progress }))
}

impl Kept for Pod {
    fn document(&self, _: &Kind) -> Value {
        let Self { node, phase, containers, sidecars, resources, restarts_on_resize, status, progress: _ } = self;
        let PodProgress { is_unready, started, ready_since, resizing_since } = self.progress();
        let mut document = json!({"spec": spec_document(containers, resources), "status": {"phase": phase}});
        place(&mut document, &["spec", "nodeName"], json!(node));
        place_any(&mut document, &["spec", "restartsOnResize"], json!(restarts_on_resize.then_some(true)));
        for (name, time) in [("startTime", started), ("readySince", ready_since), ("resizingSince", resizing_since)] {
            place_any(&mut document, &["status", name], json!(time.map(Time::in_seconds)));
        }
        let mut sidecars = sidecars.iter().peekable();
        for container in
            document.pointer_mut("/spec/initContainers").and_then(Value::as_array_mut).into_iter().flatten()
        {
            if sidecars.next_if(|name| container.get("name").is_some_and(|it| it == name.as_str())).is_some() {
                place(container, &["restartPolicy"], json!("Always"));
            }
        }
        let conditions = [
            status.is_unschedulable.then(|| condition("PodScheduled", "False", Some("Unschedulable"))),
            status.resize.map(|resize| match resize {
                Resize::InProgress => condition("PodResizeInProgress", "True", None),
                Resize::Error => condition("PodResizeInProgress", "True", Some("Error")),
                pending => condition("PodResizePending", "True", Some(&pending.to_string())),
            }),
            status.disruption.as_deref().map(|reason| condition("DisruptionTarget", "True", Some(reason))),
            is_unready.then(|| condition("Ready", "False", None)),
        ];
        place_any(&mut document, &["status", "conditions"], conditions.into_iter().flatten().collect());
        place_any(
            &mut document,
            &["status", "containerStatuses"],
            status.containers.iter().map(container_status).collect(),
        );
        document
    }
}

fn container_status(status: &ContainerStatus) -> Value {
    let mut document = json!({"name": status.name, "restartCount": status.restarts});
    let ended = status.oom_kill.map(|it| json!({"reason": "OOMKilled", "finishedAt": it.time.map(Time::in_seconds)}));
    let waiting = status.is_crash_looping.then_some("CrashLoopBackOff");
    place_any(&mut document, &["lastState", "terminated"], json!(ended));
    let started = status.oom_kill.and_then(|kill| kill.started).map(Time::in_seconds);
    place_any(&mut document, &["lastState", "terminated", "startedAt"], json!(started));
    place_any(&mut document, &["state", "waiting", "reason"], json!(waiting));
    place_any(&mut document, &["resources"], json!(status.in_force.as_ref().map(requirements_document)));
    document
}

impl Share for Pod {
    fn share(&mut self, other: &Self) {
        self.containers.share(&other.containers);
    }
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
pub mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{METADATA, Schema, Type};
    use crate::model::kinds::pod_spec::protobuf::{POD_SPEC, RESOURCES};

    pub const POD: Schema = &[METADATA, (2, "spec", Message(POD_SPEC)), (3, "status", Message(POD_STATUS))];
    const POD_STATUS: Schema = &[
        (1, "phase", Text),
        (4, "reason", Text),
        (14, "resize", Text),
        (7, "startTime", Time),
        (2, "conditions", POD_CONDITIONS),
        (8, "containerStatuses", List(&Message(CONTAINER_STATUS))),
        (10, "initContainerStatuses", List(&Message(CONTAINER_STATUS))),
    ];
    const CONTAINER_STATUS: Schema = &[
        (1, "name", Text),
        (5, "restartCount", Number),
        (2, "state", CONTAINER_STATE),
        (3, "lastState", CONTAINER_STATE),
        (11, "resources", RESOURCES),
    ];
    const CONTAINER_STATE: Type = Message(&[
        (1, "waiting", Message(&[(1, "reason", Text)])),
        (3, "terminated", Message(&[(3, "reason", Text), (5, "startedAt", Time), (6, "finishedAt", Time)])),
    ]);

    /// A Job's conditions have the same field numbers.
    pub const POD_CONDITIONS: Type = List(&Message(&[
        (1, "type", Text),
        (2, "status", Text),
        (4, "lastTransitionTime", Time),
        (5, "reason", Text),
        (6, "message", Text),
    ]));
}
