//! What upstream's components meet in one namespace, at one moment. What its VPAs share is read once.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::HashMap;
use std::sync::Arc;

use itertools::Itertools;

use super::limit_ranges::Ranges;
use super::platform::Platform;
use super::pod_index::PodIndex;
use super::quotas::Quotas;
use super::setup::Setup;
use super::size::{Footprint, PodSize, Units};
use crate::budget;
use crate::model::{
    Body, DisruptionBudget, IndexKey, Key, Kind, Labels, Link, Object, Presence, Range, Read, Resource, Text, Time,
    View,
};

pub struct Surroundings<'a> {
    pub view: &'a dyn View,
    pub namespace: &'a str,
    pub platform: &'a Platform,
    pub setup: Setup<'a>,
    /// For a dump that says when it was taken, that time.
    pub now: Time,
    /// The earliest time asked about that is yet to come.
    pub due: Cell<Option<Time>>,
    /// Whether an answer has rested on the pods of the whole namespace, since this was last reset.
    pub has_read_all_pods: Cell<bool>,
    pub pods: RefCell<PodIndex<'a>>,
    ranges: OnceCell<Ranges>,
    quotas: OnceCell<Quotas>,
    used: OnceCell<Footprint>,
    has_budgets: OnceCell<bool>,
    counts: RefCell<HashMap<Text, BudgetCount>>,
}

/// What a PodDisruptionBudget's controller finds.
#[derive(Clone, Copy)]
pub struct BudgetCount {
    pub healthy: i64,
    /// `None` where it needs the scale of a controller that has none, and so allows nothing.
    pub expected: Option<i64>,
}

/// Which nodes cannot allocate what a pod requests.
#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum TooSmall {
    #[strum(to_string = "it fits no node")]
    All,
    #[strum(to_string = "it is more than its own node can allocate")]
    ItsOwn,
}

/// Whether a PodDisruptionBudget is over the pods with these labels.
pub fn is_over(budget: &DisruptionBudget, labels: &Labels) -> bool {
    budget.selector.as_ref().is_some_and(|selector| selector.matches(labels))
}

pub fn once<T>(cell: &OnceCell<T>, read: impl FnOnce() -> Read<T>) -> Read<&T> {
    match cell.get() {
        Some(known) => Ok(known),
        None => read().map(|value| cell.get_or_init(|| value)),
    }
}

impl<'a> Surroundings<'a> {
    pub fn new(view: &'a dyn View, namespace: &'a str, platform: &'a Platform, now: Time) -> Self {
        let (due, has_read_all_pods, ranges, quotas, used, has_budgets, counts) = Default::default();
        let (setup, pods) =
            (Setup::of(&platform.installation, namespace), RefCell::new(PodIndex::new(view, namespace)));
        let now = platform.installation.dumped_at.unwrap_or(now);
        Self {
            view,
            namespace,
            platform,
            setup,
            now,
            due,
            has_read_all_pods,
            pods,
            ranges,
            quotas,
            used,
            has_budgets,
            counts,
        }
    }

    /// How the model reads the clock. A dump's never moves on.
    pub fn has_passed(&self, time: Time) -> bool {
        if self.now < time && self.platform.installation.dumped_at.is_none() {
            self.due.set(Some(self.due.get().map_or(time, |due| due.min(time))));
        }
        time <= self.now
    }

    fn all(&self, kind: &Kind) -> impl Iterator<Item = Read<Arc<Object>>> {
        self.view.list(Range::of(kind, Some(self.namespace)))
    }

    pub fn ranges(&self) -> Read<&Ranges> {
        once(&self.ranges, || self.all(&Kind::LIMIT_RANGE).process_results(|all| Ranges::of(all)))
    }

    pub fn quotas(&self) -> Read<&Quotas> {
        once(&self.quotas, || self.all(&Kind::QUOTA).process_results(|all| Quotas::of(all)))
    }

    /// What the namespace's pods take of a quota, once those that are leaving have left.
    pub fn used(&self) -> Read<Footprint> {
        self.has_read_all_pods.set(true);
        let sum = || {
            self.all(&Kind::POD).try_fold(Footprint::default(), |sum, object| {
                budget::check()?;
                let object = object?;
                Ok(object.live_pod().map_or(sum, |pod| sum.plus(PodSize::of(&object.meta, pod).footprint())))
            })
        };
        once(&self.used, sum).copied()
    }

    /// `node` is the one that the pod is tied to, if any.
    pub fn too_small(&self, node: Option<&Text>, pod: Footprint) -> Read<Option<TooSmall>> {
        if self.platform.capacity.rules_out(pod.on_node()) {
            return Ok(Some(TooSmall::All));
        }
        let node = node.map(|name| self.view.find(&Kind::NODE.key("", name))).transpose()?.and_then(Presence::found);
        let Some(Body::Node(node)) = node.as_ref().map(|node| &node.body) else { return Ok(None) };
        let allocatable = Units::of(&node.allocatable);
        let is_too_much = |resource: Resource| allocatable[resource].is_some_and(|most| pod.requests[resource] > most);
        Ok(Resource::ALL.into_iter().any(is_too_much).then_some(TooSmall::ItsOwn))
    }

    pub fn has_budgets(&self) -> Read<bool> {
        Ok(*once(&self.has_budgets, || Ok(self.all(&Kind::DISRUPTION_BUDGET).next().transpose()?.is_some()))?)
    }

    /// The PodDisruptionBudgets over a pod, by name.
    pub fn budgets_over(&self, labels: &Labels) -> Read<Vec<(Key, DisruptionBudget)>> {
        let mut found = Vec::new();
        if self.has_budgets()? {
            for index_key in IndexKey::selecting(self.namespace, labels) {
                for object in self.view.members(&index_key, Some(&Kind::DISRUPTION_BUDGET))? {
                    if let Body::DisruptionBudget(budget) = &object.body
                        && is_over(budget, labels)
                    {
                        found.push((object.key.clone(), budget.clone()));
                    }
                }
            }
        }
        found.sort_by(|(a, _), (b, _)| a.name.cmp(&b.name));
        Ok(found)
    }

    /// A budget's status has these too, but they move with every pod and are not kept.
    pub fn count(&self, name: &Text, budget: &DisruptionBudget) -> Read<BudgetCount> {
        self.has_read_all_pods.set(true);
        if let Some(known) = self.counts.borrow().get(name) {
            return Ok(*known);
        }
        let pods = self.pods.borrow_mut().selected_by(&budget.selector.clone().unwrap_or_default())?;
        let healthy = pods.iter().filter(|pod| pod.live_pod().is_some_and(|pod| pod.is_ready())).count() as i64;
        let mut expected = Some(pods.len() as i64);
        if budget.needs_scale() {
            let controllers = pods.iter().filter_map(|pod| pod.controller()).unique();
            let scales: Vec<_> = controllers.map(|controller| self.scale_above(controller)).try_collect()?;
            let scales: Option<HashMap<Key, i64>> = scales.into_iter().collect();
            expected = scales.map(|scales| scales.into_values().fold(0, i64::saturating_add));
        }
        Ok(*self.counts.borrow_mut().entry(name.clone()).or_insert(BudgetCount { healthy, expected }))
    }

    /// A pod's controller with the replicas that it wants, or the Deployment in place of its ReplicaSet.
    fn scale_above(&self, controller: &Link) -> Read<Option<(Key, i64)>> {
        let own = self.view.find(&controller.key(self.namespace))?.found();
        let deployment = own.as_ref().and_then(|it| it.controller()).filter(|link| link.kind == *Kind::DEPLOYMENT.name);
        let deployment = deployment.map(|link| self.view.find(&link.key(self.namespace))).transpose()?;
        let scaled = deployment.and_then(|it| it.found()).or(own);
        Ok(scaled.and_then(|it| Some((it.key.clone(), it.workload()?.replicas?))))
    }
}
