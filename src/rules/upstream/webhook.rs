//! What VPA's admission webhook makes of a workload's next pod, and whether that pod can run.
//!
//! 1. The API server fills in requests from limits, and both from a LimitRange's defaults.
//! 2. The target, after `capping`, becomes the request. A limit keeps its ratio to that, unless `RequestsOnly`
//!    leaves it alone.
//! 3. A startup boost is added, past all those caps.
//! 4. The pod is refused if it breaks a LimitRange, its own limit or its pod-level request, or if a quota has no
//!    room for it.
//!
//! Native sidecars, and containers that a later webhook injects, are left as they are.

use std::fmt;
use std::rc::Rc;

use foldhash::{HashMap, HashSet};

use super::capping::Autoscaler;
use super::limit_ranges::Ranges;
use super::managed::Managed;
use super::quotas::OverQuota;
use super::setup::{Idle, Setup};
use super::size::{ContainerUnits, Footprint, Part, PodSize, scaled};
use super::surroundings::{Surroundings, TooSmall};
use crate::model::{Object, Read, Resource, Role, Text};

pub const BOOST_GATE: &str = "CPUStartupBoost";

#[derive(Clone, PartialEq)]
pub struct NextPod {
    /// The pod after the API server's defaults, without VPA. The template's containers come first, then those that a
    /// webhook adds.
    pub plain: PodSize,
    pub in_template: usize,
    /// The pod as it runs once any startup boost is over.
    pub sized: Rc<PodSize>,
    boosted: Option<PodSize>,
    /// Why the webhook leaves it as it is.
    pub skipped: Option<Idle>,
    /// Why the API server would not take it, quotas aside.
    pub invalid: Option<String>,
}

/// Why a new pod would not run.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum NoRoom {
    Invalid(String),
    OverQuota(OverQuota),
    NoNode(TooSmall),
}

impl fmt::Display for NoRoom {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(cause) => cause.fmt(f),
            Self::OverQuota(cause) => cause.fmt(f),
            Self::NoNode(cause) => cause.fmt(f),
        }
    }
}

impl NextPod {
    pub fn of(around: &Surroundings<'_>, managed: &Managed) -> Read<Self> {
        let example = Self::newest_example(managed);
        let skipped = around.setup.webhook_idle(&managed.labels());
        Ok(Self::new(
            &managed.target,
            example.as_ref(),
            managed.sizer.as_deref(),
            skipped,
            &around.setup,
            around.ranges()?,
        ))
    }

    /// The [`Self::example`] that a workload's newest live pod gives.
    pub fn newest_example(managed: &Managed) -> Option<PodSize> {
        Self::example(&managed.target, managed.newest()?.0)
    }

    /// One of the target's pods, if it shows more than the template does.
    pub fn example(target: &Object, object: &Object) -> Option<PodSize> {
        let (pod, in_template) =
            (object.pod()?, target.workload().map(|workload| &workload.containers[..]).unwrap_or_default());
        let shows_more = pod.containers.len() != in_template.len()
            || pod.containers.iter().zip(in_template).any(|(own, planned)| own.init || own.name != planned.name);
        shows_more.then(|| PodSize::of(&object.meta, pod))
    }

    /// The pod before VPA, and how many of its containers are the template's. `example` is one of the target's pods:
    /// only a pod shows what other webhooks add, and which init containers are sidecars.
    pub fn plain(target: &Object, example: Option<&PodSize>, ranges: &Ranges) -> (PodSize, usize) {
        let parts: HashMap<&Text, Part> =
            example.iter().flat_map(|pod| &pod.containers).map(|it| (&it.name, it.part)).collect();
        let part = |name: &Text, is_init: bool| match parts.get(name) {
            Some(Part::Sidecar) if is_init => Part::Sidecar,
            _ if is_init => Part::Init,
            _ => Part::Main,
        };
        let template = target.workload().map(|workload| {
            PodSize::new(
                workload.containers.iter().map(|it| (it.clone(), part(&it.name, it.init))),
                &workload.resources,
            )
        });
        let mut plain = template.unwrap_or_default();
        let in_template = plain.containers.len();
        if let Some(example) = example {
            let named = HashSet::<Text>::from_iter(plain.containers.iter().map(|it| it.name.clone()));
            plain.containers.extend(example.containers.iter().filter(|it| !named.contains(&it.name)).cloned());
        }
        plain.containers.iter_mut().for_each(|container| ranges.fill_in(container));
        (plain, in_template)
    }

    pub fn new(
        target: &Object,
        example: Option<&PodSize>,
        sizer: Option<&Autoscaler>,
        skipped: Option<Idle>,
        setup: &Setup<'_>,
        ranges: &Ranges,
    ) -> Self {
        let (plain, in_template) = Self::plain(target, example, ranges);
        let sizer = sizer.filter(|_| skipped.is_none());
        let applied = sizer.filter(|sizer| sizer.record.applies_recommendations());
        let sized =
            applied.map_or_else(|| plain.clone(), |sizer| sizer.applied_to(&plain, ranges, |it| it.part == Part::Main));
        let boosting =
            sizer.filter(|sizer| sizer.record.startup_boost && setup.has_gate(Role::AdmissionController, BOOST_GATE));
        let boosted = boosting.map(|sizer| {
            let mut boosted = sized.clone();
            boosted
                .containers
                .iter_mut()
                .zip(&plain.containers)
                .for_each(|(sized, plain)| boost(sized, plain, sizer, setup));
            boosted
        });
        let invalid = ranges.refusal(boosted.as_ref().unwrap_or(&sized));
        Self { plain, in_template, sized: Rc::new(sized), boosted, skipped, invalid }
    }

    /// The pod as it is created, with any startup boost.
    pub fn created(&self) -> &PodSize {
        self.boosted.as_ref().unwrap_or(&self.sized)
    }

    /// `used` gives what the namespace's other pods take, and is asked only under a quota.
    pub fn no_room(&self, around: &Surroundings<'_>, used: impl FnOnce() -> Read<Footprint>) -> Read<Option<NoRoom>> {
        if let Some(cause) = &self.invalid {
            return Ok(Some(NoRoom::Invalid(cause.clone())));
        }
        let (quotas, footprint) = (around.quotas()?, self.created().footprint());
        let over = if quotas.entries.is_empty() { None } else { quotas.refusal(used()?, footprint) };
        Ok(over.map(NoRoom::OverQuota).or(around.too_small(None, footprint)?.map(NoRoom::NoNode)))
    }
}

/// The boost comes after the caps, so only the webhook's own maximum bounds it.
fn boost(sized: &mut ContainerUnits, plain: &ContainerUnits, sizer: &Autoscaler, setup: &Setup<'_>) {
    let policy = sizer.settings.policy(&sized.name);
    let Some(boost) = sizer.settings.boost(&sized.name).filter(|_| sized.part == Part::Main && !policy.is_off()) else {
        return;
    };
    let base = sized.requests.cpu.unwrap_or(0);
    let added =
        boost.quantity.as_ref().and_then(|quantity| quantity.value()).map(|cores| Resource::Cpu.in_units(cores));
    let request = match boost.r#type.as_deref() {
        Some("Quantity") => base.saturating_add(added.unwrap_or(0)),
        _ => (base as f64 * boost.factor.unwrap_or(1.0)) as u64,
    };
    let mut request = request.min(setup.max_boost().unwrap_or(u64::MAX));
    match plain.limits.cpu {
        Some(limit) if policy.scales_limits() => {
            sized.limits.cpu = Some(scaled(limit, request, plain.requests.cpu.unwrap_or(limit)))
        }
        // One millicore less keeps the pod's QoS class.
        Some(limit) if request > limit => request = limit.saturating_sub(1).max(1),
        _ => {}
    }
    sized.requests.cpu = Some(request).filter(|request| *request > 0);
}
