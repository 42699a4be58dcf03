//! A namespace's LimitRanges: what they fill in, and what they and the API server refuse.

use std::sync::Arc;

use super::size::{ByResource, ContainerUnits, PodSize, Units};
use crate::model::{Body, Limits, Object, Resource, Resources, Text, clipped};

/// The tightest of a kind of bound, with the LimitRange that sets it.
type Tightest = ByResource<Option<(u64, Text)>>;

#[derive(Default, PartialEq)]
pub struct Bounds {
    pub min: Tightest,
    pub max: Tightest,
    /// In thousandths.
    max_ratio: Tightest,
}

/// All of a namespace's LimitRanges, merged into one.
#[derive(Default, PartialEq)]
pub struct Ranges {
    pub container: Bounds,
    pub pod: Bounds,
    pub default_limits: Units,
    default_requests: Units,
}

impl Ranges {
    pub fn of(limit_ranges: impl Iterator<Item = Arc<Object>>) -> Self {
        let mut ranges = Self::default();
        for object in limit_ranges {
            if let Body::LimitRange(items) = &object.body {
                items.iter().for_each(|item| ranges.add(&object.key.name, item));
            }
        }
        ranges
    }

    fn add(&mut self, name: &Text, item: &Limits) {
        let bounds = if item.is_for_pod { &mut self.pod } else { &mut self.container };
        let tighten = |held: &mut Tightest, offered: Units, is_tighter: fn(&u64, &u64) -> bool| {
            for resource in Resource::ALL {
                let new =
                    offered[resource].filter(|new| held[resource].as_ref().is_none_or(|(old, _)| is_tighter(new, old)));
                new.into_iter().for_each(|new| held[resource] = Some((new, name.clone())));
            }
        };
        let thousandths = |ratios: &Resources| Units::new(|resource| Some((resource.of(ratios)? * 1e3).round() as u64));
        tighten(&mut bounds.min, Units::of(&item.min), u64::gt);
        tighten(&mut bounds.max, Units::of(&item.max), u64::lt);
        tighten(&mut bounds.max_ratio, thousandths(&item.max_ratio), u64::lt);
        if !item.is_for_pod {
            self.default_limits = self.default_limits.or(Units::of(&item.default));
            self.default_requests = self.default_requests.or(Units::of(&item.default_request));
        }
    }

    /// A template's container as a webhook gets it, after the API server's defaults.
    pub fn fill_in(&self, container: &mut ContainerUnits) {
        container.requests = container.requests.or(container.limits).or(self.default_requests);
        container.limits = container.limits.or(self.default_limits);
    }

    /// Why the API server would not take a pod of this size, quotas aside.
    pub fn refusal(&self, pod: &PodSize) -> Option<String> {
        let total = pod.footprint();
        Resource::ALL.into_iter().find_map(|resource| {
            let of_container = |container: &ContainerUnits| {
                let (request, limit) = (container.requests[resource], container.limits[resource]);
                let fault =
                    above_limit(resource, request, limit).or_else(|| self.container.fault(resource, request, limit))?;
                Some(format!("the container {} {fault}", clipped(&container.name)))
            };
            let of_pod = || {
                let [request, limit] =
                    [total.requests, total.limits].map(|sums| Some(sums[resource]).filter(|sum| *sum > 0));
                self.pod.fault(resource, request, limit).map(|fault| format!("the pod {fault}"))
            };
            pod.containers.iter().find_map(of_container).or_else(of_pod).or_else(|| above_pod_level(pod, resource))
        })
    }
}

fn above_limit(resource: Resource, request: Option<u64>, limit: Option<u64>) -> Option<String> {
    let (request, limit) = request.zip(limit).filter(|(request, limit)| request > limit)?;
    Some(format!(
        "requests {resource} {}, above its limit of {}",
        resource.show_units(request),
        resource.show_units(limit)
    ))
}

fn above_pod_level(pod: &PodSize, resource: Resource) -> Option<String> {
    let allowed = pod.pod_requests[resource]?;
    let sum = PodSize { pod_requests: Units::default(), ..pod.clone() }.footprint().requests[resource];
    let [shown, of_pod] = [sum, allowed].map(|amount| resource.show_units(amount));
    (sum > allowed)
        .then(|| format!("its containers request {resource} {shown}, above the pod's own request of {of_pod}"))
}

impl Bounds {
    fn fault(&self, resource: Resource, request: Option<u64>, limit: Option<u64>) -> Option<String> {
        let show = |amount: u64| resource.show_units(amount);
        let has = |what: &str, amount: Option<u64>| match amount {
            Some(amount) => format!("has a {resource} {what} of {}", show(amount)),
            None => format!("has no {resource} {what}"),
        };
        if let Some((min, name)) = self.min[resource].as_ref().filter(|(min, _)| request < Some(*min)) {
            return Some(format!("{}, and LimitRange {name} demands {}", has("request", request), show(*min)));
        }
        if let Some((max, name)) = self.max[resource].as_ref().filter(|(max, _)| limit.is_none_or(|limit| limit > *max))
        {
            return Some(format!("{}, and LimitRange {name} allows {}", has("limit", limit), show(*max)));
        }
        let (ratio, name) = self.max_ratio[resource].as_ref()?;
        let is_within =
            |(request, limit): (u64, u64)| u128::from(limit) * 1_000 <= u128::from(request) * u128::from(*ratio);
        (!request.zip(limit).is_some_and(is_within)).then(|| {
            format!("{}, and LimitRange {name} allows {} times its request", has("limit", limit), *ratio as f64 / 1e3)
        })
    }
}
