//! Quantities of CPU and memory, and sums of them in which unknown is not zero.

use std::ops::AddAssign;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

use crate::model::{Quantity, Resource, Resources};

/// CPU and memory as they were written. A map of the two would take ten times the memory.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, ToSchema)]
pub struct Amounts {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cpu: Option<Quantity>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub memory: Option<Quantity>,
}

impl Amounts {
    pub fn of(resources: &Resources) -> Self {
        Self::only(resources, |_| true)
    }

    pub fn only(resources: &Resources, is_taken: impl Fn(Resource) -> bool) -> Self {
        let [cpu, memory] = Resource::ALL.map(|it| resources.get(it.name()).filter(|_| is_taken(it)).cloned());
        Self { cpu, memory }
    }

    pub fn get(&self, resource: Resource) -> Option<Amount> {
        let quantity = if resource == Resource::Cpu { &self.cpu } else { &self.memory };
        quantity.as_ref()?.value().map(Amount::from)
    }
}

/// Cores or bytes.
// The number is in thousandths, so that sums are exact.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, ToSchema)]
#[schema(value_type = f64)]
pub struct Amount(u64);

impl Amount {
    pub fn value(self) -> f64 {
        (self.0 / 1_000) as f64 + (self.0 % 1_000) as f64 / 1e3
    }

    pub fn thousandths(self) -> u64 {
        self.0
    }

    pub fn times(self, count: usize) -> Self {
        Self(self.0.saturating_mul(count as u64))
    }

    pub fn plus(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }

    /// Zero if `other` is the larger.
    pub fn minus(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<f64> for Amount {
    fn from(value: f64) -> Self {
        Self((value as u64).saturating_mul(1_000)).plus(Self((value.fract() * 1e3).round() as u64))
    }
}

impl Serialize for Amount {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 % 1_000 {
            0 => serializer.serialize_u64(self.0 / 1_000),
            _ => serializer.serialize_f64(self.0 as f64 / 1e3),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        f64::deserialize(deserializer).map(Self::from)
    }
}

/// One resource, summed over pods.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Balance {
    /// Null, like all the others, where the pods cannot be seen.
    pub requested: Option<Amount>,
    /// What `requested` would be if every recommendation were followed. Null, like the next two, without any.
    pub recommended: Option<Amount>,
    /// Requested above the targets: what could be freed.
    pub excess: Option<Amount>,
    /// Missing to the targets.
    pub shortfall: Option<Amount>,
    /// The part of `requested` that no VPA controls.
    pub uncovered: Option<Amount>,
    /// The part whose VPA is unknown, or has no recommendation for it.
    pub undetermined: Option<Amount>,
}

/// What a request is held against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Cover {
    Target(Amount),
    Uncovered,
    Undetermined,
}

impl Balance {
    pub fn of(request: Amount, pods: usize, cover: Cover) -> Self {
        let requested = request.times(pods);
        let if_is = |part: Cover| Some(if cover == part { requested } else { Amount(0) });
        let target = if let Cover::Target(target) = cover { Some(target.times(pods)) } else { None };
        Self {
            requested: Some(requested),
            recommended: target,
            excess: target.map(|target| requested.minus(target)),
            shortfall: target.map(|target| target.minus(requested)),
            uncovered: if_is(Cover::Uncovered),
            undetermined: if_is(Cover::Undetermined),
        }
    }

    /// The part of `requested` that was held against a target.
    pub fn compared(&self) -> Option<Amount> {
        self.excess.and(Some(self.requested?.minus(self.uncovered?).minus(self.undetermined?)))
    }
}

impl AddAssign for Balance {
    fn add_assign(&mut self, other: Self) {
        let sum =
            |field: fn(&Self) -> Option<Amount>| field(self).into_iter().chain(field(&other)).reduce(Amount::plus);
        let (requested, excess, shortfall) = (sum(|it| it.requested), sum(|it| it.excess), sum(|it| it.shortfall));
        let recommended = || Some(requested?.minus(excess?).plus(shortfall?));
        let (uncovered, undetermined) = (sum(|it| it.uncovered), sum(|it| it.undetermined));
        *self = Self { requested, recommended: recommended(), excess, shortfall, uncovered, undetermined };
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Balances {
    /// In cores.
    pub cpu: Balance,
    /// In bytes.
    pub memory: Balance,
}

impl Balances {
    /// A missing request is one of zero.
    pub fn of(requests: &Amounts, pods: usize, cover: impl Fn(Resource) -> Cover) -> Self {
        let [cpu, memory] = Resource::ALL.map(|it| Balance::of(requests.get(it).unwrap_or_default(), pods, cover(it)));
        Self { cpu, memory }
    }

    /// Known to be nothing, where the default is unknown.
    pub fn zero() -> Self {
        Self::of(&Amounts::default(), 0, |_| Cover::Uncovered)
    }

    pub fn get(&self, resource: Resource) -> &Balance {
        if resource == Resource::Cpu { &self.cpu } else { &self.memory }
    }
}

impl AddAssign for Balances {
    fn add_assign(&mut self, other: Self) {
        self.cpu += other.cpu;
        self.memory += other.memory;
    }
}
