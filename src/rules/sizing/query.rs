//! Which workloads a question takes, in what order, and their sums.

use std::ops::AddAssign;
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::amounts::{Amount, Balance, Balances};
use super::report::{Report, WorkloadSize};
use crate::model::Resource;

/// The order of workloads. The largest figure comes first, then the figures of templates, then the workloads
/// without one.
///
/// - `name`: By namespace and name.
/// - `cpu`, `memory`: By the excess and the shortfall together.
/// - `cpu-excess`, `memory-excess`: By what could be freed.
/// - `cpu-shortfall`, `memory-shortfall`: By what is short.
/// - `cpu-uncovered`, `memory-uncovered`: By what no VPA controls.
#[derive(
    Clone,
    Copy,
    Default,
    PartialEq,
    Eq,
    Serialize,
    Deserialize,
    ToSchema,
    strum::Display,
    strum::IntoStaticStr,
    strum::VariantArray,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
#[schema(as = SizingOrder)]
pub enum Order {
    #[default]
    Name,
    Cpu,
    Memory,
    CpuExcess,
    MemoryExcess,
    CpuShortfall,
    MemoryShortfall,
    CpuUncovered,
    MemoryUncovered,
}

impl Order {
    /// Lower comes first: the largest figures, then templates', then workloads that have none.
    pub fn rank(self, workload: &WorkloadSize) -> (u8, u64) {
        let Balances { cpu, memory } = &workload.balances;
        let either_way = |it: &Balance| Some(it.excess?.plus(it.shortfall?));
        let figure = match self {
            Self::Name => return (0, 0),
            Self::Cpu => either_way(cpu),
            Self::Memory => either_way(memory),
            Self::CpuExcess => cpu.excess,
            Self::MemoryExcess => memory.excess,
            Self::CpuShortfall => cpu.shortfall,
            Self::MemoryShortfall => memory.shortfall,
            Self::CpuUncovered => cpu.uncovered,
            Self::MemoryUncovered => memory.uncovered,
        };
        figure.map_or((2, 0), |figure| (u8::from(workload.from_template), u64::MAX - figure.thousandths()))
    }
}

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Filter {
    pub without_vpa: bool,
    /// A percentage of what a container requests.
    pub off_by: Option<f64>,
}

impl Filter {
    fn takes(self, workload: &WorkloadSize) -> bool {
        let is_off = |balance: &Balance, percent: f64| {
            let thousandths = |amount: Option<Amount>| amount.unwrap_or_default().thousandths() as f64;
            thousandths(balance.excess.max(balance.shortfall)) * 100.0 > thousandths(balance.compared()) * percent
        };
        let mut balances = workload.containers.iter().flat_map(|it| Resource::ALL.map(|of| it.balances.get(of)));
        (!self.without_vpa || workload.lacks_vpa())
            && self.off_by.is_none_or(|percent| balances.any(|balance| is_off(balance, percent)))
    }
}

impl WorkloadSize {
    fn lacks_vpa(&self) -> bool {
        self.vpa.is_none() && self.vpa_unknown.is_none()
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = SizingTotals)]
pub struct Totals {
    /// Where a command has asked several clusters. A server never says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cluster_name: Option<String>,
    /// Absent in the sum over all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub namespace: Option<String>,
    pub workloads: usize,
    pub without_vpa: usize,
    /// Also those that belong to no workload. Null where they cannot be seen.
    pub pods: Option<usize>,
    #[serde(flatten)]
    pub balances: Balances,
}

impl Totals {
    /// The totals with only the counts of workloads.
    pub fn unknown(self) -> Self {
        Self { pods: None, balances: Balances::default(), ..self }
    }
}

impl AddAssign<&Self> for Totals {
    fn add_assign(&mut self, other: &Self) {
        self.workloads += other.workloads;
        self.without_vpa += other.without_vpa;
        self.pods = self.pods.into_iter().chain(other.pods).reduce(usize::saturating_add);
        self.balances += other.balances;
    }
}

impl Report {
    /// The report that an answer without a filter was made from, less its doubts.
    pub fn behind(workloads: Vec<Arc<WorkloadSize>>, totals: &Totals) -> Self {
        let (mut pods, mut sum) = (0, Balances::zero());
        for workload in workloads.iter().filter(|it| !it.from_template) {
            pods += workload.pods.unwrap_or(0);
            sum += workload.balances;
        }
        let [cpu, memory] = Resource::ALL.map(|it| {
            let rest =
                |part: fn(&Balance) -> Option<Amount>| Some(part(totals.balances.get(it))?.minus(part(sum.get(it))?));
            let (requested, uncovered) = (rest(|it| it.requested), rest(|it| it.uncovered));
            Balance { requested, uncovered, undetermined: rest(|it| it.undetermined), ..Balance::default() }
        });
        let (loose_pods, sees_pods) = (totals.pods.unwrap_or(0).saturating_sub(pods), totals.pods.is_some());
        Self { workloads, loose_pods, loose: Balances { cpu, memory }, doubts: Vec::new(), sees_pods }
    }

    /// The workloads that a filter takes, with their sum unless there is nothing.
    pub fn select(&self, namespace: &str, filter: Filter) -> (Vec<Arc<WorkloadSize>>, Option<Totals>) {
        let taken = Vec::from_iter(self.workloads.iter().filter(|it| filter.takes(it)).cloned());
        // Pods without a workload have no VPA, and nothing to be off from.
        let (mut pods, mut balances) = match filter.off_by {
            None => (self.loose_pods, self.loose),
            Some(_) => (0, if self.sees_pods { Balances::zero() } else { Balances::default() }),
        };
        for workload in taken.iter().filter(|it| !it.from_template) {
            pods += workload.pods.unwrap_or(0);
            balances += workload.balances;
        }
        let totals = (taken.len() + pods > 0).then(|| Totals {
            cluster_name: None,
            namespace: Some(namespace.to_owned()),
            workloads: taken.len(),
            without_vpa: taken.iter().filter(|it| it.lacks_vpa()).count(),
            pods: self.sees_pods.then_some(pods),
            balances,
        });
        (taken, totals)
    }
}
