//! An updater that cannot act, or that nothing holds back.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;
use serde_json::json;

use super::Unchecked;
use super::working_vpa::WorkingVpa;
use crate::budget;
use crate::model::{
    Body, Container, IndexKey, Kind, Meta, Object, Pod, Read, Resize, Resource, Text, Time, abridged, clipped, count,
};
use crate::rules::findings::{Finding, Reason};
use crate::rules::upstream::capping::Ranges;

/// A rollout or a drain uses a budget up for a while. After this long, it is stuck.
const BUDGET_PATIENCE: Duration = Duration::from_secs(600);
/// Upstream rounds what it scales.
const ROUNDING: f64 = 1.001;

/// Why the updater leaves a pod alone, and what would change that.
struct Obstacle {
    cause: String,
    fix: String,
    /// If one number in the VPA is the fix.
    min_replicas: Option<usize>,
}

/// Why the updater would want to change a pod. Most such pods have no obstacle, so it is put into words only later.
enum Misfit {
    NotResized,
    NoRequest { resource: Resource, container: Text },
    Outside { resource: Resource, container: Text, request: f64, side: &'static str, bound: f64 },
}

impl fmt::Display for Misfit {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NotResized => f.write_str("is not the size that its spec asks for"),
            Self::NoRequest { resource, container } => write!(f, "requests no {resource} for {}", clipped(container)),
            Self::Outside { resource, container, request, side, bound } => {
                let [request, bound] = [request, bound].map(|value| resource.show(*value));
                write!(f, "requests {resource} {request} for {}, {side} bound of {bound}", clipped(container))
            }
        }
    }
}

fn are_judged_alike(a: &Object, b: &Object) -> bool {
    (&a.meta.labels, &a.meta.annotations) == (&b.meta.labels, &b.meta.annotations)
        && a.pod().map(|pod| (&pod.containers, &pod.status)) == b.pod().map(|pod| (&pod.containers, &pod.status))
}

pub(super) fn blocked(working: &WorkingVpa<'_>) -> Read<Option<Finding>> {
    // A Job's pod ends by itself, and its next one is sized anew.
    let is_batch = [Kind::JOB, Kind::CRON_JOB].contains(&working.target.key.kind);
    if working.recommended.is_empty() || is_batch || !(working.record.evicts() || working.record.resizes_in_place()) {
        return Ok(None);
    }
    let (ranges, is_exact) = working.context.ranges()?;
    // In a rollout the old pods are leaving anyway, and the counts mean nothing.
    let settled_pods =
        working.live().map(|(counted, _)| counted.object.controller()).all_equal().then(|| working.live().count());
    let mut budgets = Budgets::default();
    let running = working.live().filter(|(counted, pod)| pod.is_running() && !counted.object.meta.is_boosted());
    for (counted, pod) in running.dedup_by(|(a, _), (b, _)| are_judged_alike(&a.object, &b.object)) {
        budget::check()?;
        let (object, is_infeasible) = (&counted.object, pod.status.resize == Some(Resize::Infeasible));
        let is_capped = object.meta.annotations.get(Meta::UPDATES).is_some_and(|it| it.contains("LimitRange"));
        if !is_exact && (is_capped || ranges.bounds_pods) {
            continue;
        }
        let hides_size = is_infeasible && pod.status.containers.iter().all(|it| it.in_force.is_none());
        let unresized = hides_size.then_some(Misfit::NotResized);
        let Some(misfit) = outside_bounds(working, object, pod, ranges).or(unresized) else { continue };

        let mut obstacles = Vec::from_iter(settled_pods.and_then(|pods| too_few(working, pods)));
        let needs_eviction = working.record.evicts() && (is_infeasible || !working.record.resizes_in_place());
        if let Some(pods) = settled_pods.filter(|_| needs_eviction) {
            obstacles.extend(budgets.obstacle(working, object, pods)?);
        }
        if is_infeasible && working.record.resizes_in_place() && (!working.record.evicts() || !obstacles.is_empty()) {
            let fix = match working.record.evicts() {
                true => String::new(),
                false => "Set updateMode to InPlaceOrRecreate, or maxAllowed to what its node has room for.".into(),
            };
            obstacles.push(Obstacle { cause: "its node finds the resize infeasible".into(), fix, min_replicas: None });
        }
        if !obstacles.is_empty() {
            return Ok(Some(finding(working, &object.key.name, &misfit, &obstacles)));
        }
    }
    Ok(None)
}

fn finding(working: &WorkingVpa<'_>, pod: &str, misfit: &Misfit, obstacles: &[Obstacle]) -> Finding {
    let causes = obstacles.iter().map(|obstacle| &obstacle.cause).join("; and ");
    let fix = obstacles.iter().map(|obstacle| &obstacle.fix).filter(|fix| !fix.is_empty()).join(" ");
    let message = format!("The pod {pod} {misfit}, and the updater cannot act: {causes}.");
    let finding = working.finding(Reason::UpdateBlocked, message, fix);
    match obstacles {
        // Upstream's webhook refuses an `updatePolicy` without a mode.
        [Obstacle { min_replicas: Some(replicas), .. }] => finding
            .patched(json!({"spec": {"updatePolicy": {"updateMode": working.record.mode, "minReplicas": replicas}}})),
        _ => finding,
    }
}

/// How a pod is outside the bounds, if the updater would want to change it for that.
fn outside_bounds(working: &WorkingVpa<'_>, object: &Object, pod: &Pod, ranges: &Ranges) -> Option<Misfit> {
    let observed = object.meta.annotations.get(Meta::OBSERVED_CONTAINERS);
    let is_observed = |it: &Container| observed.is_none_or(|names| names.split(", ").any(|name| name == it.name));
    let containers = pod.sized_containers().filter(is_observed).collect_vec();
    let mut sized = containers.iter().flat_map(|container| working.sized(container, ranges));
    let misfit = sized.find_map(|(capping, recommended, target)| {
        let (resource, container) = (capping.resource, capping.container.name.clone());
        let [lower, upper] = [&recommended.lower_bound, &recommended.upper_bound]
            .map(|bound| capping.apply(resource.of(bound).unwrap_or(target)).0);
        let (request, side, bound) = match capping.request() {
            None => return Some(Misfit::NoRequest { resource, container }),
            Some(request) if request * ROUNDING < lower => (request, "below the lower", lower),
            Some(request) if request > upper * ROUNDING => (request, "above the upper", upper),
            Some(_) => return None,
        };
        Some(Misfit::Outside { resource, container, request, side, bound })
    });
    misfit.filter(|_| containers.iter().any(|container| meets_requirements(working, container, ranges)))
}

/// With `evictionRequirements`, the owner has chosen to leave some pods as they are.
fn meets_requirements(working: &WorkingVpa<'_>, container: &Container, ranges: &Ranges) -> bool {
    let moves = working
        .sized(container, ranges)
        .map(|(capping, _, target)| (capping.resource, capping.apply(target).0 - capping.request().unwrap_or(0.0)));
    let moves = moves.collect_vec();
    let is_complete = Resource::ALL.iter().all(|resource| resource.of(&container.requests).is_some());
    let are_met = || {
        working.settings.eviction_requirements.iter().all(|requirement| {
            let sign = if requirement.change_requirement == "TargetHigherThanRequests" { 1.0 } else { -1.0 };
            requirement
                .resources
                .iter()
                .any(|name| moves.iter().any(|(resource, by)| resource.name() == name && by * sign > 0.0))
        })
    };
    !moves.is_empty() && (!is_complete || are_met())
}

/// A workload that only lacks pods for now, as in a drain, has enough.
fn too_few(working: &WorkingVpa<'_>, pods: usize) -> Option<Obstacle> {
    let (min, wanted) = (working.min_replicas(), working.replicas().unwrap_or(0).max(pods as i64));
    let whose = if working.settings.min_replicas.is_some() { "minReplicas" } else { "the updater's --min-replicas" };
    let price = if pods == 1 && working.record.evicts() { ", if it may be down while its pod is replaced" } else { "" };
    (wanted < min).then(|| Obstacle {
        cause: format!("{} has {}, and {whose} is {min}", working.link, count(pods, "replica")),
        fix: format!("Set spec.updatePolicy.minReplicas to {pods}{price}; or run {min} replicas."),
        min_replicas: Some(pods),
    })
}

/// The disruption budgets, read once for each label that a target's pods have.
#[derive(Default)]
struct Budgets(HashMap<IndexKey, Vec<Arc<Object>>>);

impl Budgets {
    fn over(&mut self, working: &WorkingVpa<'_>, pod: &Object) -> Read<Vec<Arc<Object>>> {
        let mut found = Vec::new();
        if !working.context.has_budgets()? {
            return Ok(found);
        }
        for index_key in IndexKey::selecting(&pod.key.namespace, &pod.meta.labels) {
            if !self.0.contains_key(&index_key) {
                self.0.insert(
                    index_key.clone(),
                    working.context.view().members(&index_key, Some(&Kind::DISRUPTION_BUDGET))?,
                );
            }
            let selects = |budget: &&Arc<Object>| match &budget.body {
                Body::DisruptionBudget(it) => it.selector.as_ref().is_some_and(|it| it.matches(&pod.meta.labels)),
                _ => false,
            };
            found.extend(self.0.get(&index_key).into_iter().flatten().filter(selects).cloned());
        }
        found.sort_by(|a, b| a.key.cmp(&b.key));
        Ok(found)
    }

    fn obstacle(&mut self, working: &WorkingVpa<'_>, pod: &Object, pods: usize) -> Read<Option<Obstacle>> {
        if !working.context.sees(&Kind::DISRUPTION_BUDGET, Unchecked::Budgets) {
            return Ok(None);
        }
        let obstacle = |cause: String, fix: String| Some(Obstacle { cause, fix, min_replicas: None });
        Ok(match self.over(working, pod)?.iter().map(Arc::as_ref).collect_vec().as_slice() {
            [] => None,
            [Object { key, body: Body::DisruptionBudget(budget), .. }] => budget.exhausted.and_then(|exhausted| {
                let expected = exhausted.expected_pods.max(working.replicas().unwrap_or(0)).max(pods as i64);
                let is_stuck = |since: Time| working.context.has_passed(since.plus(BUDGET_PATIENCE));
                let fix = match budget.never_allows(expected) {
                    true => "Let that budget allow one disruption, or run more replicas than it needs.".to_owned(),
                    false if exhausted.since.is_some_and(is_stuck) => {
                        "Mend the unready pods under that budget.".to_owned()
                    }
                    false => return None,
                };
                obstacle(format!("PodDisruptionBudget {} allows no disruption", key.name), fix)
            }),
            several => {
                let names = abridged(several.iter().map(|budget| &budget.key.name), ", ");
                let cause = format!("the API server evicts no pod that is under several PodDisruptionBudgets: {names}");
                obstacle(cause, "Leave one budget over these pods.".into())
            }
        })
    }
}

/// The updater counts the replicas of the built-in controllers alone. It takes any other for having
/// none, so that every pod is one to spare.
pub(super) fn all_at_once(working: &WorkingVpa<'_>) -> Read<Option<Finding>> {
    if !working.record.evicts() || Kind::well_known(&working.link.kind).is_some() {
        return Ok(None);
    }
    let pods = working.live().map(|(counted, _)| &counted.object);
    let direct = pods.filter(|pod| pod.controller().is_some_and(|link| link.names_same(working.link))).collect_vec();
    if (direct.len() as i64) < working.min_replicas().max(2)
        || !working.context.sees(&Kind::DISRUPTION_BUDGET, Unchecked::Budgets)
    {
        return Ok(None);
    }
    let (mut budgets, mut exposed) = (Budgets::default(), 0);
    for pod in &direct {
        budget::check()?;
        exposed += usize::from(budgets.over(working, pod)?.is_empty());
    }
    let message = format!(
        "{} owns its pods directly, and the updater cannot count the replicas of such a kind. So it evicts at once \
         all pods that are outside the bounds, and no PodDisruptionBudget covers {exposed} of them.",
        working.link
    );
    let fix = "Add a PodDisruptionBudget with maxUnavailable: 1 over these pods, or set updateMode to Initial.";
    Ok((exposed > 1).then(|| {
        working
            .finding(Reason::EvictsAllAtOnce, message, fix.into())
            .patched(json!({"spec": {"updatePolicy": {"updateMode": "Initial"}}}))
    }))
}
