//! What a pod really gets of a recommendation, as upstream's admission controller and updater both work it out.
//!
//! ```text
//! recommended ─► LimitRanges on pods, on containers ─► minAllowed, maxAllowed ─► its limit, under RequestsOnly ─►
//! request ```

use std::fmt;

use super::limit_ranges::Ranges;
use super::setup::Setup;
use super::size::{ContainerUnits, PodSize, Units, scaled};
use crate::model::{Key, Object, Read, Recommendation, Resource, Text, Version, View, Vpa, VpaSettings};

/// One of upstream's VPAs, with its settings and its numbers read.
#[derive(Clone)]
pub struct Autoscaler {
    pub key: Key,
    pub record: Vpa,
    pub settings: VpaSettings,
    advice: foldhash::HashMap<Text, Advice>,
}

#[derive(Clone, Copy, Default)]
pub struct Advice {
    pub target: Units,
    pub lower: Units,
    pub upper: Units,
    pub uncapped: Units,
}

/// What holds a number up or down.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Cap {
    LimitRange(Text),
    MinAllowed,
    MaxAllowed,
    Limit,
}

impl fmt::Display for Cap {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::LimitRange(name) => write!(f, "LimitRange {name}"),
            Self::MinAllowed => f.write_str("minAllowed"),
            Self::MaxAllowed => f.write_str("maxAllowed"),
            Self::Limit => f.write_str("the container's limit"),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Capped {
    pub value: u64,
    /// The last cap that the number met.
    pub cap: Option<Cap>,
}

/// The recommendation for one resource of one container, after the caps.
pub struct Grant<'a> {
    /// The container, and its place in the pod.
    pub container: &'a ContainerUnits,
    pub place: usize,
    pub resource: Resource,
    pub target: Capped,
    pub lower: Option<Capped>,
    pub upper: Option<Capped>,
    /// The uncapped target, and what the caps leave of that. The target in the status may be under an older policy.
    pub wanted: u64,
    pub of_wanted: Capped,
    /// The limit that the request keeps its ratio to, if any.
    scaling_limit: Option<u64>,
}

impl Grant<'_> {
    pub fn request(&self) -> Option<u64> {
        self.container.requests[self.resource]
    }

    /// The limit that goes with a new request.
    pub fn limit_for(&self, request: u64) -> Option<u64> {
        let in_proportion = |limit: u64| scaled(limit, request, self.request().unwrap_or(limit));
        self.scaling_limit.map(in_proportion).or(self.container.limits[self.resource])
    }
}

impl Autoscaler {
    /// `None` if the object is no VPA that an API server would accept.
    pub fn of(vpa: &Object, recommendation: &Recommendation) -> Option<Self> {
        let record = vpa.vpa()?.clone();
        let mut autoscaler =
            Self { key: vpa.key.clone(), settings: record.settings()?, record, advice: Default::default() };
        autoscaler.recommend(recommendation);
        Some(autoscaler)
    }

    pub fn of_version(Version { object, recommendation }: &Version) -> Option<Self> {
        Self::of(object, recommendation)
    }

    /// A VPA as a view has it.
    pub fn read(view: &dyn View, vpa: &Key) -> Read<Option<Self>> {
        Ok(view.with_recommendation(vpa)?.and_then(|found| Self::of_version(&found.version)))
    }

    pub fn recommend(&mut self, recommendation: &Recommendation) {
        self.advice.clear();
        // Where two containers have one name, the first counts.
        self.advice.extend(recommendation.containers.iter().rev().map(|it| {
            let [target, lower, upper, uncapped] =
                [&it.target, &it.lower_bound, &it.upper_bound, &it.uncapped_target].map(Units::of);
            (it.container_name.clone(), Advice { target, lower, upper, uncapped })
        }));
    }

    /// How many containers the VPA has a recommendation for.
    pub fn recommended(&self) -> usize {
        self.advice.len()
    }

    pub fn advice(&self, container: &str) -> Option<&Advice> {
        self.advice.get(container)
    }

    /// Whether the recommender has only given its least, which says nothing of the container's need.
    pub fn is_at_floor(&self, container: &str, resource: Resource, setup: &Setup<'_>) -> bool {
        let wanted = self.advice(container).and_then(|advice| advice.uncapped[resource].or(advice.target[resource]));
        wanted.is_some_and(|wanted| {
            setup.is_floor(self.settings.recommender.as_deref(), resource, wanted, self.recommended())
        })
    }

    /// Whatever the recommendation lists is applied: the policy's `mode` and `controlledResources` act through the
    /// recommender.
    pub fn grants<'a>(&self, pod: &'a PodSize, ranges: &Ranges) -> Vec<Grant<'a>> {
        let mut grants = Vec::new();
        for resource in Resource::ALL {
            let is_pod_bounded = ranges.pod.min[resource].is_some() || ranges.pod.max[resource].is_some();
            let first = grants.len();
            for (place, container) in pod.containers.iter().enumerate().filter(|(_, it)| it.is_main()) {
                // Under a LimitRange on pods, upstream takes a container's requests for its missing recommendation.
                let own = || is_pod_bounded.then_some(Advice { target: container.requests, ..Advice::default() });
                let Some(advice) = self.advice(&container.name).copied().or_else(own) else { continue };
                let uncapped = |value: u64| Capped { value, cap: None };
                let Some(target) = advice.target[resource] else { continue };
                let wanted = advice.uncapped[resource].unwrap_or(target);
                grants.push(Grant {
                    container,
                    place,
                    resource,
                    target: uncapped(target),
                    lower: advice.lower[resource].map(uncapped),
                    upper: advice.upper[resource].map(uncapped),
                    wanted,
                    of_wanted: uncapped(wanted),
                    scaling_limit: container.limits[resource],
                });
            }
            if is_pod_bounded {
                FIELDS.into_iter().for_each(|field| fit_pod(grants.split_at_mut(first).1, ranges, resource, field));
            }
        }
        grants.iter_mut().for_each(|grant| self.cap(grant, ranges));
        grants.sort_by_key(|grant| grant.place);
        grants
    }

    fn cap(&self, grant: &mut Grant<'_>, ranges: &Ranges) {
        let (resource, policy) = (grant.resource, self.settings.policy(&grant.container.name));
        let own_limit = grant.container.limits[resource];
        let limit = own_limit.or(ranges.default_limits[resource]);
        let by_range = |(bound, name): &(u64, Text)| (*bound, Cap::LimitRange(name.clone()));
        // A LimitRange bounds the limit, which keeps its ratio to the request.
        let range_max = ranges.container.max[resource].as_ref().map(by_range).zip(limit);
        let range_max =
            range_max.map(|((max, cap), limit)| (scaled(max, grant.request().unwrap_or(limit), limit), cap));
        let allowed = |amounts, cap: Cap| Some((resource.in_units(resource.of(amounts)?), cap));
        let steps = [
            (ranges.container.min[resource].as_ref().map(by_range), range_max.filter(|(max, _)| *max > 0)),
            (allowed(&policy.min_allowed, Cap::MinAllowed), allowed(&policy.max_allowed, Cap::MaxAllowed)),
            (None, own_limit.filter(|_| !policy.scales_limits()).map(|limit| (limit, Cap::Limit))),
        ];
        for field in FIELDS {
            let Some(number) = field(grant) else { continue };
            for (min, max) in &steps {
                // The recommender has applied the policy already, so a number that equals a cap is held by it.
                if let Some((value, cap)) = min.clone().filter(|(min, _)| number.value <= *min) {
                    *number = Capped { value, cap: Some(cap) };
                }
                if let Some((value, cap)) = max.clone().filter(|(max, _)| number.value >= *max) {
                    *number = Capped { value, cap: Some(cap) };
                }
            }
        }
        grant.scaling_limit = limit.filter(|_| policy.scales_limits());
    }

    /// The pod with each target as its request. `takes` says which containers are seen.
    pub fn applied_to(&self, pod: &PodSize, ranges: &Ranges, takes: fn(&ContainerUnits) -> bool) -> PodSize {
        let mut sized = pod.clone();
        for grant in self.grants(pod, ranges).iter().filter(|grant| takes(grant.container)) {
            if let Some(container) = sized.containers.get_mut(grant.place) {
                container.requests[grant.resource] = Some(grant.target.value);
                container.limits[grant.resource] = grant.limit_for(grant.target.value);
            }
        }
        sized
    }
}

type Field = for<'a, 'b> fn(&'a mut Grant<'b>) -> Option<&'a mut Capped>;

const FIELDS: [Field; 4] =
    [|it| Some(&mut it.target), |it| it.lower.as_mut(), |it| it.upper.as_mut(), |it| Some(&mut it.of_wanted)];

/// Scales all containers together, so that their sum is within the LimitRanges on pods.
fn fit_pod(grants: &mut [Grant<'_>], ranges: &Ranges, resource: Resource, field: Field) {
    let (mut requests, mut limits) = (0_u64, 0_u64);
    for grant in grants.iter_mut() {
        let Some(request) = field(grant).map(|number| number.value) else { continue };
        (requests, limits) =
            (requests.saturating_add(request), limits.saturating_add(grant.limit_for(request).unwrap_or(0)));
    }
    let too_small = ranges.pod.min[resource].as_ref().filter(|(min, _)| requests < *min).map(|bound| (bound, requests));
    let too_large = ranges.pod.max[resource].as_ref().filter(|(max, _)| limits > *max).map(|bound| (bound, limits));
    let Some(((bound, name), sum)) = too_small.or(too_large).filter(|_| limits > 0) else { return };
    for number in grants.iter_mut().filter_map(field) {
        // Upstream rounds up only CPU, and only towards a minimum.
        let is_inexact = u128::from(number.value) * u128::from(*bound) % u128::from(sum.max(1)) > 0;
        let rounding = u64::from(too_small.is_some() && resource == Resource::Cpu && is_inexact);
        let value = scaled(number.value, *bound, sum).saturating_add(rounding);
        *number = Capped { value, cap: Some(Cap::LimitRange(name.clone())) };
    }
}
