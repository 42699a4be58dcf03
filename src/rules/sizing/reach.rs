//! How much of a recommendation upstream would really apply to one workload.

use std::collections::{HashMap, HashSet};

use super::amounts::{Amount, Amounts};
use super::inventory::Controller;
use crate::model::{Kind, Resource, Text, Version};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::setup::{Idle, Setup};
use crate::rules::upstream::size::{Part, PodSize, Units};
use crate::rules::upstream::webhook::NextPod;

/// The default leaves every number as it is, as for a VPA that is not upstream's.
#[derive(Default)]
pub struct Reach<'a> {
    vpa: Option<(Autoscaler, &'a Setup<'a>)>,
    targets: HashMap<Text, Units>,
    unobserved: HashSet<Text>,
    is_ignored: bool,
}

impl<'a> Reach<'a> {
    pub fn of(controller: &Controller, vpa: Option<&Version>, setup: &'a Setup<'a>, ranges: &Ranges) -> Self {
        let Some(vpa) = vpa.filter(|vpa| vpa.object.key.kind == Kind::VPA).and_then(Autoscaler::of_version) else {
            return Self::default();
        };
        let pod = controller.example.as_ref();
        let example = pod.and_then(|pod| NextPod::example(&controller.owner, pod));
        // Most workloads have neither a cap nor an injected container, and their pod need not be worked out.
        let matters = example.is_some() || !vpa.record.policies.is_empty() || *ranges != Ranges::default();
        let plain =
            if matters { NextPod::plain(&controller.owner, example.as_ref(), ranges).0 } else { PodSize::default() };
        let mut targets = HashMap::<Text, Units>::new();
        for grant in vpa.grants(&plain, ranges).into_iter().filter(|grant| grant.target.cap.is_some()) {
            targets.entry(grant.container.name.clone()).or_default()[grant.resource] = Some(grant.target.value);
        }
        let unobserved =
            plain.containers.into_iter().filter(|it| it.part == Part::Unobserved).map(|it| it.name).collect();
        let idle = pod.and_then(|pod| setup.webhook_idle(&pod.meta.labels));
        Self {
            vpa: Some((vpa, setup)),
            targets,
            unobserved,
            is_ignored: matches!(idle, Some(Idle::Ignores(_) | Idle::OutOfScope)),
        }
    }

    pub fn includes(&self, container: &str) -> bool {
        !self.is_ignored && !self.unobserved.contains(container)
    }

    /// A target that no cap changes keeps its spelling.
    pub fn capped(&self, container: &str, target: Amounts) -> Amounts {
        let Some(capped) = self.targets.get(container) else { return target };
        let [cpu, memory] =
            [(Resource::Cpu, target.cpu), (Resource::Memory, target.memory)].map(|(resource, written)| {
                let differs = |units: &u64| {
                    written.as_ref().and_then(|it| it.value()).is_some_and(|it| resource.in_units(it) != *units)
                };
                capped[resource].filter(differs).map(|units| resource.quantity(units)).or(written)
            });
        Amounts { cpu, memory }
    }

    pub fn is_floor(&self, resource: Resource, target: Amount) -> bool {
        self.vpa.as_ref().is_some_and(|(vpa, setup)| {
            setup.is_floor(
                vpa.settings.recommender.as_deref(),
                resource,
                resource.in_units(target.value()),
                vpa.recommended(),
            )
        })
    }
}
