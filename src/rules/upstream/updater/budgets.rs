//! The PodDisruptionBudgets over a workload's pods, as the eviction API applies them.

use std::collections::HashMap;
use std::time::Duration;

use super::replicas::{Replica, Replicas, Stage};
use super::step::Obstacle;
use crate::budget;
use crate::model::{DisruptionBudget, Labels, Read, Text, Time};
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::surroundings::{Surroundings, is_over};

/// A rollout or a drain uses a budget up for a while. After this long, it is stuck.
const PATIENCE: Duration = Duration::from_secs(600);

#[derive(Default)]
pub struct Budgets {
    all: Vec<Budget>,
    /// For each pod, the places in `all` of the budgets over it.
    over: Vec<Vec<usize>>,
}

struct Budget {
    name: Text,
    spec: DisruptionBudget,
    /// How many healthy pods under the budget belong to other workloads.
    others_healthy: i64,
    expected: Option<i64>,
    /// How many pods under the budget are healthy in this pass.
    healthy: i64,
    allowed: i64,
}

impl Budget {
    fn desired(&self) -> i64 {
        self.expected.map_or(0, |expected| self.spec.desired_healthy(expected))
    }
}

impl Budgets {
    pub fn of(around: &Surroundings<'_>, managed: &Managed, replicas: &Replicas) -> Read<Self> {
        if !around.has_budgets()? {
            return Ok(Self::default());
        }
        let (pods, made_up) = (&replicas.pods, replicas.are_made_up.then_some(replicas.pods.len() as i64));
        let (mut budgets, mut by_labels, mut places) =
            (Self::default(), HashMap::<&Labels, Vec<usize>>::new(), HashMap::new());
        for pod in pods {
            budget::check()?;
            if !by_labels.contains_key(&pod.labels) {
                let mut over = Vec::new();
                for (key, spec) in around.budgets_over(&pod.labels)? {
                    let place = *places.entry(key.name.clone()).or_insert(budgets.all.len());
                    if place == budgets.all.len() {
                        budgets.all.push(Self::counted(around, managed, made_up, key.name, spec)?);
                    }
                    over.push(place);
                }
                by_labels.insert(&pod.labels, over);
            }
            budgets.over.push(by_labels.get(&pod.labels).cloned().unwrap_or_default());
        }
        Ok(budgets)
    }

    fn counted(
        around: &Surroundings<'_>,
        managed: &Managed,
        made_up: Option<i64>,
        name: Text,
        spec: DisruptionBudget,
    ) -> Read<Budget> {
        let count = around.count(&name, &spec)?;
        let own_healthy =
            managed.live().filter(|(object, pod)| pod.is_ready() && is_over(&spec, &object.meta.labels)).count() as i64;
        let expected = match made_up {
            // Made-up pods take the place of the real ones, of which there may be more or fewer.
            Some(pods) => {
                let real = if managed.pods.is_empty() { 0 } else { managed.replicas().unwrap_or(pods) };
                count.expected.map(|expected| expected.saturating_sub(real).max(0).saturating_add(pods))
            }
            None => count.expected,
        };
        let spec = DisruptionBudget { exhausted: spec.exhausted.filter(|_| made_up.is_none()), ..spec };
        Ok(Budget { name, spec, others_healthy: count.healthy - own_healthy, expected, healthy: 0, allowed: 0 })
    }

    /// A budget's own status decides the first pass, and every pass once it has allowed nothing for long.
    pub fn begin_pass(&mut self, around: &Surroundings<'_>, pods: &[Replica], is_first: bool) {
        self.all.iter_mut().for_each(|budget| budget.healthy = budget.others_healthy);
        for (_, over) in pods.iter().zip(&self.over).filter(|(pod, _)| pod.stage == Stage::Ready) {
            over.iter().for_each(|place| self.all.get_mut(*place).into_iter().for_each(|budget| budget.healthy += 1));
        }
        for budget in &mut self.all {
            let is_stuck = |since: Time| around.has_passed(since.plus(PATIENCE));
            let is_exhausted =
                budget.spec.exhausted.is_some_and(|exhausted| is_first || exhausted.since.is_some_and(is_stuck));
            let spare = budget.healthy.saturating_sub(budget.desired());
            budget.allowed = if is_exhausted || budget.expected.is_none() { 0 } else { spare };
        }
    }

    /// Whether the eviction API would take the pod at this place. With `spends`, the eviction is counted against the
    /// budget.
    pub fn permit(&mut self, place: usize, stage: Stage, spends: bool) -> bool {
        let budget = match self.over.get(place).map_or(&[][..], Vec::as_slice) {
            _ if stage == Stage::Pending => return true,
            [] => return true,
            [only] => self.all.get_mut(*only),
            _ => None,
        };
        let Some(budget) = budget else { return false };
        let is_covered = || budget.desired() > 0 && budget.healthy >= budget.desired();
        if stage == Stage::Unready && (budget.spec.always_allows_unready || is_covered()) {
            return true;
        }
        let is_allowed = budget.allowed > 0;
        budget.allowed -= i64::from(is_allowed && spends);
        is_allowed
    }

    /// Why the pod at this place has no permit.
    pub fn obstacle(&self, place: usize) -> Obstacle {
        let over = self.over.get(place).into_iter().flatten().filter_map(|place| self.all.get(*place));
        match Vec::from_iter(over).as_slice() {
            [only] => Obstacle::DisruptionBudget {
                name: only.name.clone(),
                is_permanent: only.expected.is_none_or(|expected| only.desired() >= expected),
                since: only.spec.exhausted.and_then(|exhausted| exhausted.since),
            },
            several => Obstacle::SeveralBudgets(several.iter().map(|budget| budget.name.clone()).collect()),
        }
    }
}
