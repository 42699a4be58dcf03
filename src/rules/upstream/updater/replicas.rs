//! A workload's pods as the updater sees them, in groups by their direct controller.

use std::cell::LazyCell;
use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;

use crate::budget;
use crate::model::{Kind, Labels, Link, Meta, Object, Pod, Read, Resize, Text, Time};
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::{ByResource, Part, PodSize};
use crate::rules::upstream::surroundings::Surroundings;

/// A pod that is not ready at this age is not just starting.
const STARTUP: Duration = Duration::from_secs(600);
/// No more pods than this are made up for a controller that lacks pods.
const MAX_MISSING: i64 = 5_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// The controller wants the pod, and the pod does not exist.
    Missing,
    Unscheduled,
    /// The pod has a node, and has not started.
    Pending,
    Unready,
    Ready,
}

#[derive(Clone)]
pub struct Replica {
    /// Empty for a pod that is yet to be created.
    pub name: Text,
    pub group: usize,
    pub labels: Labels,
    /// A pod that is yet to be created has its predecessor's node.
    pub node: Option<Text>,
    pub size: Rc<PodSize>,
    pub stage: Stage,
    /// Whether the pod is on its way to being ready.
    pub is_starting: bool,
    pub started: Time,
    /// The containers whose last run was ended by an OOM kill, each with how long that run was.
    pub oom_kills: Vec<(Text, Duration)>,
    pub resize: Option<(Resize, Option<Time>)>,
    /// What its spec asks for, where its node finds that infeasible.
    pub infeasible: Option<ByResource<u64>>,
    /// The containers in their startup boost.
    pub boosted: Vec<Text>,
    pub ready_since: Option<Time>,
    pub restarts_on_resize: bool,
}

/// How many replicas the updater takes a controller to have.
#[derive(Clone, Copy)]
pub enum Scale {
    Wanted(i64),
    /// A DaemonSet's ready pods, with how many more its status had than could be counted.
    Ready(i64),
    /// A Job's pods.
    Existing,
    /// Any other kind counts as having none, so every pod is one to spare.
    Uncounted,
}

#[derive(Clone, Default)]
pub struct Replicas {
    pub pods: Vec<Replica>,
    pub groups: Vec<Scale>,
    /// Whether these pods only stand for the workload's pods, so that no status is about them.
    pub are_made_up: bool,
}

/// An OOM kill of a real pod.
pub struct Kill {
    container: Text,
    limit: Option<u64>,
    /// How long the container had run.
    ran: Duration,
}

impl Kill {
    /// The kills that a pod shows, and did not before.
    pub fn new_in(before: Option<&Object>, after: &Object) -> Vec<Self> {
        let Some(pod) = after.pod() else { return Vec::new() };
        let size = LazyCell::new(|| PodSize::of(&after.meta, pod));
        Vec::from_iter(pod.killed_since(before.and_then(Object::pod)).filter_map(|(name, kill)| {
            Some(Self { limit: size.container(name)?.limits.memory, container: name.clone(), ran: kill.ran()? })
        }))
    }
}

impl Replica {
    pub fn is_seen(&self) -> bool {
        !matches!(self.stage, Stage::Missing | Stage::Unscheduled)
    }

    pub fn is_running(&self) -> bool {
        matches!(self.stage, Stage::Unready | Stage::Ready)
    }

    pub fn of(meta: &Meta, pod: &Pod, size: Rc<PodSize>) -> Self {
        let progress = pod.progress();
        let stage = match pod.node {
            None => Stage::Unscheduled,
            Some(_) if pod.is_ready() => Stage::Ready,
            Some(_) if pod.phase.as_deref().is_none_or(|phase| phase == "Pending") => Stage::Pending,
            Some(_) => Stage::Unready,
        };
        Self {
            name: Text::new(),
            group: 0,
            labels: meta.labels.clone(),
            node: pod.node.clone(),
            infeasible: (pod.status.resize == Some(Resize::Infeasible)).then(|| {
                let main = pod.containers.iter().filter(|it| !it.init).map(|it| (it.clone(), Part::Main));
                PodSize::new(main, &pod.resources).main_requests()
            }),
            size,
            stage,
            is_starting: false,
            started: progress.started.or(meta.created).unwrap_or_default(),
            oom_kills: pod.killed_since(None).filter_map(|(name, kill)| Some((name.clone(), kill.ran()?))).collect(),
            resize: pod.status.resize.map(|resize| (resize, progress.resizing_since)),
            boosted: meta
                .annotations
                .keys()
                .filter_map(|key| key.strip_prefix(Meta::STARTUP_BOOST))
                .map(Text::from)
                .collect(),
            ready_since: progress.ready_since,
            restarts_on_resize: pod.restarts_on_resize,
        }
    }

    /// Becomes the pod that its controller is about to make in its place.
    pub fn vacate(&mut self) {
        (self.name, self.oom_kills, self.resize, self.infeasible, self.boosted, self.ready_since) = Default::default();
        (self.stage, self.is_starting) = (Stage::Missing, true);
    }
}

impl Replicas {
    /// The live pods in their order, and then those that are missing.
    pub fn of(around: &Surroundings<'_>, managed: &Managed) -> Read<Self> {
        let (mut pods, mut last) = (Vec::<Replica>::new(), None::<&Object>);
        let (mut controllers, mut places) = (Vec::<&Link>::new(), foldhash::HashMap::default());
        for (object, pod) in managed.live() {
            budget::check()?;
            let Some(controller) = object.controller() else { continue };
            let group = *places.entry((&controller.kind, &controller.name)).or_insert(controllers.len());
            controllers.extend((group == controllers.len()).then_some(controller));
            let same = pods.last().filter(|_| last.is_some_and(|last| PodSize::is_same(last, object)));
            let size = same.map_or_else(|| Rc::new(PodSize::of(&object.meta, pod)), |same| Rc::clone(&same.size));
            let mut replica = Replica { name: object.key.name.clone(), group, ..Replica::of(&object.meta, pod, size) };
            let is_failing = pod.status.is_unschedulable || pod.status.containers.iter().any(|it| it.restarts > 0);
            replica.is_starting =
                replica.stage != Stage::Ready && !is_failing && !around.has_passed(replica.started.plus(STARTUP));
            pods.push(replica);
            last = Some(object);
        }
        let mut replicas = Self { pods, ..Self::default() };
        for (group, controller) in controllers.into_iter().enumerate() {
            budget::check()?;
            let owner = around.pods.borrow().controller(controller);
            let workload = owner.as_deref().and_then(Object::workload);
            let members = || replicas.pods.iter().filter(move |pod| pod.group == group);
            let labels = members().next().map(|pod| pod.labels.clone()).unwrap_or_default();
            let (existing, ready) =
                (members().count() as i64, members().filter(|pod| pod.stage == Stage::Ready).count() as i64);
            let scale = Scale::of(&controller.kind, workload.and_then(|it| it.replicas).unwrap_or(existing));
            replicas.groups.push(match scale {
                Scale::Ready(_) => Scale::Ready(
                    workload.and_then(|it| it.status.ready_replicas).unwrap_or(ready).saturating_sub(ready),
                ),
                scale => scale,
            });
            if let Scale::Wanted(wanted) = scale {
                replicas.add_missing(group, wanted.saturating_sub(existing), labels, around.now);
            }
        }
        Ok(replicas)
    }

    /// So many ready pods of one controller.
    pub fn alike(kind: &Kind, count: i64, labels: Labels, size: Rc<PodSize>, started: Time) -> Self {
        let pod =
            Replica { labels, stage: Stage::Ready, started, ..Replica::of(&Meta::default(), &Pod::default(), size) };
        let count = count.clamp(0, MAX_MISSING);
        Self {
            pods: vec![pod; count.unsigned_abs() as usize],
            groups: vec![Scale::of(&kind.name, count)],
            are_made_up: true,
        }
    }

    /// What the pods on nodes request together.
    pub fn requests(&self) -> ByResource<u64> {
        let sizes = self.pods.iter().filter(|pod| pod.is_seen()).map(|pod| &pod.size);
        sizes.dedup_by_with_count(|a, b| Rc::ptr_eq(a, b)).fold(ByResource::default(), |sum, (pods, size)| {
            let each = size.main_requests();
            ByResource::new(|resource| sum[resource].saturating_add(each[resource].saturating_mul(pods as u64)))
        })
    }

    /// What killed a real pod would have killed one of these, if that has no more memory.
    pub fn suffer(&mut self, Kill { container, limit, ran }: &Kill, now: Time) {
        let is_as_small = |pod: &Replica| {
            pod.size
                .container(container)
                .is_some_and(|it| it.limits.memory.unwrap_or(u64::MAX) <= limit.unwrap_or(u64::MAX))
        };
        let spared =
            self.pods.iter_mut().filter(|pod| pod.is_running() && pod.oom_kills.is_empty() && is_as_small(pod));
        if let Some(pod) = spared.min_by_key(|pod| pod.started) {
            pod.oom_kills.push((container.clone(), now.since(pod.started).min(*ran)));
        }
    }

    /// Adds pods that a controller is about to create.
    pub fn add_missing(&mut self, group: usize, count: i64, labels: Labels, now: Time) {
        if count > 0 {
            let blank = Replica::of(&Meta::default(), &Pod::default(), Rc::default());
            let missing = Replica { group, labels, stage: Stage::Missing, is_starting: true, started: now, ..blank };
            self.pods.extend(std::iter::repeat_n(missing, count.min(MAX_MISSING).unsigned_abs() as usize));
        }
    }
}

impl Scale {
    /// A Deployment stands for its ReplicaSet, and a CronJob for its Job.
    fn of(kind: &str, replicas: i64) -> Self {
        match Kind::well_known(kind) {
            Some(kind) if kind == Kind::DAEMON_SET => Self::Ready(0),
            Some(kind) if [Kind::JOB, Kind::CRON_JOB].contains(&kind) => Self::Existing,
            Some(_) => Self::Wanted(replicas),
            None => Self::Uncounted,
        }
    }
}
