//! Whether the updater wants to change a pod, and how urgently.

use std::rc::Rc;
use std::time::Duration;

use itertools::Itertools;

use super::replicas::Replica;
use super::step::{Cause, Motive, Obstacle, Rest};
use crate::model::{Object, Resource, Role, Text, Time};
use crate::rules::upstream::capping::{Autoscaler, Grant};
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::setup::Setup;
use crate::rules::upstream::size::{ByResource, Part, PodSize};
use crate::rules::upstream::webhook::BOOST_GATE;

/// How a pod's size compares with the recommendation. Pods of one size share it.
pub struct Comparison {
    is_recommended: bool,
    outside: Option<Motive>,
    /// Pods that grow go first, and then those with the larger difference.
    pub grows: bool,
    pub difference: f64,
    meets_requirements: bool,
}

impl Comparison {
    pub fn of(vpa: &Autoscaler, size: &PodSize, ranges: &Ranges) -> Self {
        let grants = vpa.grants(size, ranges);
        let observed = || grants.iter().filter(|grant| grant.container.part == Part::Main);
        let mut sums = ByResource::<(f64, f64)>::default();
        for grant in observed() {
            let (requested, targeted) = &mut sums[grant.resource];
            *requested += grant.request().unwrap_or(0) as f64;
            *targeted += grant.target.value as f64;
        }
        let differences = Resource::ALL.map(|resource| {
            let (requested, targeted) = sums[resource];
            (targeted - requested).abs() / requested.max(1.0)
        });
        let requirements = &vpa.settings.eviction_requirements;
        Self {
            is_recommended: observed().next().is_some(),
            // Memory is the likelier to be what someone is looking for.
            outside: observed().sorted_by_key(|grant| grant.resource == Resource::Cpu).find_map(outside),
            grows: observed().any(|grant| Some(grant.target.value) > grant.request()),
            difference: differences.iter().sum(),
            meets_requirements: requirements.is_empty()
                || grants.chunk_by(|a, b| a.place == b.place).any(|of_one| meets_requirements(vpa, of_one)),
        }
    }
}

/// Why a pod of this size would be due as soon as it runs, if it would.
pub fn due_at_birth(vpa: &Autoscaler, size: &PodSize, ranges: &Ranges) -> Option<Motive> {
    let comparison = Comparison::of(vpa, size, ranges);
    comparison.outside.filter(|_| comparison.meets_requirements)
}

fn outside(grant: &Grant<'_>) -> Option<Motive> {
    let (container, resource) = (grant.container.name.clone(), grant.resource);
    let Some(request) = grant.request() else { return Some(Motive::NoRequest { container, resource }) };
    match (grant.lower.clone(), grant.upper.clone()) {
        (Some(bound), _) if request < bound.value => {
            Some(Motive::BelowLowerBound { container, resource, request, bound })
        }
        (_, Some(bound)) if request > bound.value => {
            Some(Motive::AboveUpperBound { container, resource, request, bound })
        }
        _ => None,
    }
}

/// For one container's grants. To upstream, a resource that has no target has one of zero.
fn meets_requirements(vpa: &Autoscaler, grants: &[Grant<'_>]) -> bool {
    let Some(requests) = grants.first().map(|grant| grant.container.requests) else { return false };
    let moves = |name: &String, is_higher: bool| {
        let Some(resource) = Resource::named(name) else { return false };
        let target = Some(grants.iter().find(|grant| grant.resource == resource).map_or(0, |grant| grant.target.value));
        if is_higher { target > requests[resource] } else { target < requests[resource] }
    };
    requests.cpu.and(requests.memory).is_none()
        || vpa.settings.eviction_requirements.iter().all(|requirement| {
            requirement
                .resources
                .iter()
                .any(|name| moves(name, requirement.change_requirement == "TargetHigherThanRequests"))
        })
}

/// `has_passed` is the clock.
pub fn motive(
    vpa: &Autoscaler,
    setup: &Setup<'_>,
    (pod, comparison): (&Replica, &Comparison),
    has_passed: &dyn Fn(Time) -> bool,
) -> Result<Motive, Rest> {
    if !pod.is_seen() {
        return Err(Rest::NotScheduled);
    }
    if vpa.record.startup_boost && !pod.boosted.is_empty() && setup.has_gate(Role::Updater, BOOST_GATE) {
        let is_over = |container: &Text| {
            let seconds = vpa.settings.boost(container).and_then(|boost| boost.duration_seconds).unwrap_or(0);
            pod.ready_since
                .is_some_and(|ready| has_passed(ready.plus(Duration::from_secs(seconds.max(0).unsigned_abs()))))
        };
        return if pod.boosted.iter().any(is_over) { Ok(Motive::BoostOver) } else { Err(Rest::Boosted) };
    }
    if !vpa.record.evicts() && !vpa.record.resizes_in_place() {
        return Err(Rest::ModeNeverUpdates(vpa.record.mode.clone()));
    }
    let is_quick = |(container, ran): &&(Text, Duration)| {
        let own = vpa.settings.evict_after_oom_seconds.filter(|_| setup.has_gate(Role::Updater, "PerVPAConfig"));
        *ran < own.map_or(setup.quick_oom, Duration::from_secs)
            && pod.size.container(container).is_some_and(|it| it.part == Part::Main)
            && !vpa.settings.policy(container).is_off()
    };
    let (difference, until) = (comparison.difference, pod.started.plus(setup.lifetime));
    let motive = match (&comparison.outside, pod.oom_kills.iter().find(is_quick)) {
        _ if !comparison.is_recommended => return Err(Rest::NoRecommendation),
        (_, Some(_)) if difference == 0.0 => return Err(Rest::OomChangesNothing),
        (Some(outside), _) => outside.clone(),
        (None, Some((container, _))) => Motive::QuickOom { container: container.clone() },
        (None, None) if difference < setup.threshold => return Err(Rest::WithinBounds),
        (None, None) if comparison.meets_requirements && !has_passed(until) => {
            return Err(Rest::TooYoung { difference, until });
        }
        (None, None) => Motive::Drifted { difference },
    };
    if comparison.meets_requirements { Ok(motive) } else { Err(Rest::EvictionRequirements) }
}

/// Why the updater would have evicted or resized a pod at some time, whatever stood in the way.
pub fn cause_for(
    object: &Object,
    is_eviction: bool,
    vpa: &Autoscaler,
    ranges: &Ranges,
    setup: &Setup<'_>,
    time: Time,
) -> Option<Cause> {
    let pod = object.pod()?;
    let replica = Replica::of(&object.meta, pod, Rc::new(PodSize::of(&object.meta, pod)));
    let motive =
        motive(vpa, setup, (&replica, &Comparison::of(vpa, &replica.size, ranges)), &|due| due <= time).ok()?;
    let is_in_mode = match motive {
        Motive::BoostOver => !is_eviction,
        _ => {
            if is_eviction {
                vpa.record.evicts()
            } else {
                vpa.record.resizes_in_place()
            }
        }
    };
    let unfinished = replica.resize.map(|(resize, since)| Obstacle::ResizeUnfinished(resize, since));
    let instead = unfinished.or_else(|| Obstacle::to_resizing(&replica.size, vpa, ranges));
    let instead = instead.filter(|_| is_eviction && vpa.record.resizes_in_place()).map(|it| format!(", and {it}"));
    let message = format!("it {}{}", motive.describe(true), instead.unwrap_or_default());
    is_in_mode.then(|| Cause { reason: <&str>::from(&motive).to_owned(), message })
}
