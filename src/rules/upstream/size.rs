//! A pod's requests and limits as whole numbers, which is how upstream and the API server calculate.

use std::ops::{Index, IndexMut};

use foldhash::HashSet;
use itertools::Itertools;

use crate::model::{Container, Meta, Object, Pod, Quantity, Requirements, Resource, Resources, Text};

/// A value for each of the two resources.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ByResource<T> {
    pub cpu: T,
    pub memory: T,
}

impl<T> ByResource<T> {
    pub fn new(mut value: impl FnMut(Resource) -> T) -> Self {
        Self { cpu: value(Resource::Cpu), memory: value(Resource::Memory) }
    }
}

impl<T> Index<Resource> for ByResource<T> {
    type Output = T;

    fn index(&self, resource: Resource) -> &T {
        if resource == Resource::Cpu { &self.cpu } else { &self.memory }
    }
}

impl<T> IndexMut<Resource> for ByResource<T> {
    fn index_mut(&mut self, resource: Resource) -> &mut T {
        if resource == Resource::Cpu { &mut self.cpu } else { &mut self.memory }
    }
}

/// Millicores and bytes. To upstream, zero is the same as none.
pub type Units = ByResource<Option<u64>>;

impl Units {
    pub fn of(amounts: &Resources) -> Self {
        Self::new(|resource| resource.of(amounts).map(|value| resource.in_units(value)))
    }

    pub fn or(self, other: Self) -> Self {
        Self::new(|resource| self[resource].or(other[resource]))
    }

    pub fn quantities(self) -> Resources {
        let entry = |resource: Resource| Some((resource.name().into(), resource.quantity(self[resource]?)));
        Resource::ALL.into_iter().filter_map(entry).collect()
    }
}

impl Resource {
    fn units_in_one(self) -> f64 {
        if self == Self::Cpu { 1e3 } else { 1.0 }
    }

    /// From cores or bytes, rounded up as Kubernetes does.
    pub fn in_units(self, value: f64) -> u64 {
        ((value * self.units_in_one() - 1e-6).ceil() as u64).max(1)
    }

    /// In cores or bytes.
    pub fn value(self, units: u64) -> f64 {
        units as f64 / self.units_in_one()
    }

    pub fn show_units(self, units: u64) -> String {
        self.show(self.value(units))
    }

    /// Exactly, in the largest unit that needs no fraction.
    pub fn quantity(self, units: u64) -> Quantity {
        let suffixes: &[(u64, &str)] = match self {
            Self::Cpu => &[(1_000, ""), (1, "m")],
            Self::Memory => &[(1 << 30, "Gi"), (1 << 20, "Mi"), (1, "")],
        };
        let (size, suffix) = suffixes.iter().find(|(size, _)| units.is_multiple_of(*size)).unwrap_or(&(1, ""));
        Quantity(ecow::eco_format!("{}{suffix}", units / size))
    }
}

/// Whether an amount is less than another by more than upstream's rounding.
pub fn is_below(amount: u64, other: u64) -> bool {
    (amount as f64) < other as f64 * 0.99
}

/// `value × numerator / denominator`, rounded down.
pub fn scaled(value: u64, numerator: u64, denominator: u64) -> u64 {
    let product = u128::from(value) * u128::from(numerator);
    u64::try_from(product / u128::from(denominator.max(1))).unwrap_or(u64::MAX)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Main,
    /// A main container that was added after VPA's webhook had seen the pod.
    Unobserved,
    Sidecar,
    Init,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct ContainerUnits {
    pub name: Text,
    pub part: Part,
    pub requests: Units,
    pub limits: Units,
}

impl ContainerUnits {
    pub fn is_main(&self) -> bool {
        matches!(self.part, Part::Main | Part::Unobserved)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct PodSize {
    pub containers: Vec<ContainerUnits>,
    pub pod_requests: Units,
    pub pod_limits: Units,
}

/// What one or more pods take up.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Footprint {
    pub requests: ByResource<u64>,
    pub limits: ByResource<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, strum::Display)]
pub enum QosClass {
    BestEffort,
    Burstable,
    Guaranteed,
}

/// The containers that VPA's webhook saw, if it saw the pod.
pub fn observed_containers(meta: &Meta) -> Option<HashSet<&str>> {
    meta.annotations.get(Meta::OBSERVED_CONTAINERS).map(|names| names.split(", ").collect())
}

impl PodSize {
    pub fn new(containers: impl Iterator<Item = (Container, Part)>, pod_level: &Requirements) -> Self {
        let containers = containers.map(|(Container { name, requests, limits, .. }, part)| ContainerUnits {
            name,
            part,
            requests: Units::of(&requests),
            limits: Units::of(&limits),
        });
        let (pod_requests, pod_limits) = (Units::of(&pod_level.requests), Units::of(&pod_level.limits));
        Self { containers: containers.collect(), pod_requests, pod_limits }
    }

    /// A pod's size, by the resources in force.
    pub fn of(meta: &Meta, pod: &Pod) -> Self {
        let observed = observed_containers(meta);
        let main = pod.sized_containers().map(|container| {
            let is_observed = observed.as_ref().is_none_or(|names| names.contains(container.name.as_str()));
            (container, if is_observed { Part::Main } else { Part::Unobserved })
        });
        let sidecars: HashSet<&Text> = pod.sidecars.iter().collect();
        let init = pod.containers.iter().filter(|container| container.init).map(|container| {
            (container.clone(), if sidecars.contains(&container.name) { Part::Sidecar } else { Part::Init })
        });
        Self::new(main.chain(init), &pod.resources)
    }

    /// Whether [`Self::of`] gives the same for both. It spares working that out for most pods of a workload.
    pub fn is_same(a: &Object, b: &Object) -> bool {
        let Some((of_a, of_b)) = a.pod().zip(b.pod()) else { return false };
        let is_as_specified = |pod: &Pod| pod.status.containers.iter().all(|status| status.in_force.is_none());
        (&of_a.containers, &of_a.sidecars, &of_a.resources) == (&of_b.containers, &of_b.sidecars, &of_b.resources)
            && is_as_specified(of_a)
            && is_as_specified(of_b)
            && a.meta.annotations.get(Meta::OBSERVED_CONTAINERS) == b.meta.annotations.get(Meta::OBSERVED_CONTAINERS)
    }

    pub fn container(&self, name: &str) -> Option<&ContainerUnits> {
        self.containers.iter().find(|container| container.name == name)
    }

    /// The requests of the containers that VPA can size, together.
    pub fn main_requests(&self) -> ByResource<u64> {
        let main = || self.containers.iter().filter(|container| container.is_main());
        ByResource::new(|resource| main().filter_map(|it| it.requests[resource]).fold(0, u64::saturating_add))
    }

    /// As the scheduler and a quota count it: the running containers together, or the largest init container.
    pub fn footprint(&self) -> Footprint {
        let total = |amounts: fn(&ContainerUnits) -> Units, pod_level: Units| {
            ByResource::new(|resource| {
                let (running, init) = self.containers.iter().fold((0_u64, 0), |(running, init), container| {
                    let amount = amounts(container)[resource].unwrap_or(0);
                    if container.part == Part::Init {
                        (running, amount.max(init))
                    } else {
                        (running.saturating_add(amount), init)
                    }
                });
                pod_level[resource].unwrap_or(running.max(init))
            })
        };
        Footprint {
            requests: total(|it| it.requests, self.pod_requests),
            limits: total(|it| it.limits, self.pod_limits),
        }
    }

    pub fn qos_class(&self) -> QosClass {
        let of_containers = self.containers.iter().map(|container| (container.requests, container.limits));
        let pod_level = Some((self.pod_requests, self.pod_limits)).filter(|both| *both != Default::default());
        let amounts = pod_level.map_or_else(|| of_containers.collect_vec(), |both| vec![both]);
        let is_fixed =
            |(requests, limits): &(Units, Units)| requests == limits && limits.cpu.and(limits.memory).is_some();
        if amounts.iter().all(|both| *both == Default::default()) {
            QosClass::BestEffort
        } else if amounts.iter().all(is_fixed) {
            QosClass::Guaranteed
        } else {
            QosClass::Burstable
        }
    }
}

impl Footprint {
    fn with(self, other: Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let both =
            |a: ByResource<u64>, b: ByResource<u64>| ByResource::new(|resource| combine(a[resource], b[resource]));
        Self { requests: both(self.requests, other.requests), limits: both(self.limits, other.limits) }
    }

    pub fn plus(self, other: Self) -> Self {
        self.with(other, u64::saturating_add)
    }

    pub fn minus(self, other: Self) -> Self {
        self.with(other, u64::saturating_sub)
    }

    pub fn times(self, count: u64) -> Self {
        self.with(self, |amount, _| amount.saturating_mul(count))
    }

    /// The requests in cores and bytes.
    pub fn on_node(self) -> [f64; 2] {
        Resource::ALL.map(|resource| resource.value(self.requests[resource]))
    }
}
