//! What a container really gets of a recommendation, as upstream's admission controller and updater
//! work it out.
//!
//! ```text
//! recommended ─► LimitRange ─► minAllowed, maxAllowed ─► its own limit, under RequestsOnly ─► request
//! ```

use crate::model::{Container, Limits, Resource, SizingPolicy};

/// What holds a request down.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cap {
    LimitRange,
    MaxAllowed,
    Limit,
}

/// A namespace's LimitRanges, as one.
#[derive(Default)]
pub struct Ranges {
    for_containers: Limits,
    /// Upstream then scales all containers together, which is not followed here.
    pub bounds_pods: bool,
}

impl Ranges {
    pub fn add(&mut self, item: &Limits) {
        if item.is_for_pod {
            self.bounds_pods |= !item.max.is_empty() || !item.min.is_empty();
            return;
        }
        let Limits { min, max, default, default_request, .. } = &mut self.for_containers;
        min.absorb(&item.min, |new, held| new > held);
        max.absorb(&item.max, |new, held| new < held);
        default.absorb(&item.default, |_, _| false);
        default_request.absorb(&item.default_request, |_, _| false);
    }

    /// A template's container as the webhook gets it, after the API server's defaults.
    pub fn defaulted(&self, container: &Container) -> Container {
        let Limits { default, default_request, .. } = self.for_containers.clone();
        let Container { requests, limits, .. } = container.clone();
        Container {
            requests: default_request.into_iter().chain(limits.clone()).chain(requests).collect(),
            limits: default.into_iter().chain(limits).collect(),
            ..container.clone()
        }
    }
}

/// One resource of one container, under its policy.
pub struct Capping<'a> {
    pub container: &'a Container,
    pub resource: Resource,
    pub policy: &'a SizingPolicy,
    pub ranges: &'a Ranges,
}

impl Capping<'_> {
    pub fn request(&self) -> Option<f64> {
        self.resource.of(&self.container.requests)
    }

    pub fn limit(&self) -> Option<f64> {
        self.resource.of(&self.container.limits)
    }

    /// How many times its request the limit is, where there is one.
    fn ratio(&self) -> Option<f64> {
        let limit = self.limit().or_else(|| self.resource.of(&self.ranges.for_containers.default))?;
        Some(limit / self.request().unwrap_or(limit))
    }

    /// The request that a recommended value becomes, and the last cap that lowered it.
    pub fn apply(&self, recommended: f64) -> (f64, Option<Cap>) {
        let (of, range) = (|amounts| self.resource.of(amounts), &self.ranges.for_containers);
        // A LimitRange bounds the limit, which keeps its ratio to the request.
        let range_max = of(&range.max).zip(self.ratio()).map(|(max, ratio)| self.resource.floor(max / ratio));
        let steps = [
            (of(&range.min), range_max, Cap::LimitRange),
            (of(&self.policy.min_allowed), of(&self.policy.max_allowed), Cap::MaxAllowed),
            (None, self.limit().filter(|_| !self.policy.scales_limits()), Cap::Limit),
        ];
        steps.into_iter().fold((recommended, None), |(value, capped), (min, max, cap)| {
            let raised = min.map_or(value, |min| value.max(min));
            max.filter(|max| *max < raised).map_or((raised, capped), |max| (max, Some(cap)))
        })
    }

    /// The limit that goes with a new request.
    pub fn limit_for(&self, request: f64) -> Option<f64> {
        if self.policy.scales_limits() { self.ratio().map(|ratio| request * ratio) } else { self.limit() }
    }
}
