//! Pods, and the Events in which VPA says that it evicted one. Of a status, only known words are
//! kept: a message may hold whatever a container wrote.

use std::collections::HashMap;

use serde::Deserialize;
use serde::de::IgnoredAny;

use super::error::Decoded;
use super::raw::{self, Encoded, Parsed, Raw, RawCondition, non_empty};
use crate::model::{
    Body, Container, ContainerStatus, Eviction, List, Meta, OomKill, Pod, PodStatus, Requirements, Resize, Resource,
    Resources, Text, Time,
};

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PodSpec {
    node_name: Option<Text>,
    containers: Option<Vec<RawContainer>>,
    init_containers: Option<Vec<RawContainer>>,
    resources: Option<RawResources>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawContainer {
    name: Option<Text>,
    restart_policy: Option<Text>,
    resources: Option<RawResources>,
}

#[derive(Default, Deserialize)]
struct RawResources {
    requests: Option<Resources>,
    limits: Option<Resources>,
}

impl From<RawResources> for Requirements {
    fn from(raw: RawResources) -> Self {
        Self { requests: raw.requests.unwrap_or_default(), limits: raw.limits.unwrap_or_default() }
    }
}

impl PodSpec {
    fn sidecars(&self) -> List<Text> {
        let init = self.init_containers.iter().flatten();
        init.filter(|it| it.restart_policy.as_deref() == Some("Always")).filter_map(|it| it.name.clone()).collect()
    }

    /// The containers, and the pod-level resources.
    pub fn into_resources(self) -> (List<Container>, Requirements) {
        let main = self.containers.unwrap_or_default().into_iter().map(|raw| (raw, false));
        let init = self.init_containers.unwrap_or_default().into_iter().map(|raw| (raw, true));
        let containers = main.chain(init).map(|(raw, init)| {
            let Requirements { requests, limits } = raw.resources.unwrap_or_default().into();
            Container { name: raw.name.unwrap_or_default(), init, requests, limits }
        });
        (containers.collect(), self.resources.unwrap_or_default().into())
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    phase: Option<Text>,
    reason: Option<Text>,
    /// Where Kubernetes had the state of a resize before 1.33.
    resize: Option<Text>,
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
            oom_kill: ended.filter(|ended| ended.is("OOMKilled")).map(|ended| OomKill { time: ended.finished_at }),
            in_force: reported.filter(|_| differs == Some(true) && !spec.init),
        };
        (status != ContainerStatus::default()).then(|| ContainerStatus { name: spec.name.clone(), ..status })
    }
}

impl Status {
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

pub fn pod(encoded: Encoded<'_>) -> Decoded<Parsed> {
    let Raw { metadata, mut spec, mut status } = encoded.parse::<Raw<'_, PodSpec, Status>>()?;
    let (node, phase) = (non_empty(spec.node_name.take()), status.phase.take());
    let (sidecars, (containers, resources)) = (spec.sidecars(), spec.into_resources());
    let pod = Pod { node, phase, status: status.kept(&containers), containers, sidecars, resources };
    Ok(metadata.with(Body::Pod(pod), |key| {
        [Meta::UPDATES, Meta::OBSERVED_CONTAINERS, Meta::UPDATED_IN_PLACE].contains(&key)
            || key.starts_with(Meta::STARTUP_BOOST)
    }))
}

/// The watch selects them by their reason.
pub fn eviction(json: &str) -> Decoded<Parsed> {
    #[derive(Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Event {
        involved_object: Option<raw::ObjectIdentity>,
    }
    let pod = raw::parse::<Event>(json)?.involved_object.unwrap_or_default();
    let body = Body::Eviction(Eviction { pod: pod.name, pod_uid: pod.uid });
    Ok(Raw::<IgnoredAny, IgnoredAny>::parse(json)?.metadata.with(body, |_| false).unrelated())
}
