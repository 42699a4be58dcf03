//! The parts that questions are made of. In a URL, each is some of the query's parameters.

use serde::{Deserialize, Deserializer, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::problem::Problem;
use crate::model::diff::parse_pointer;
use crate::model::{Class, Kind, Matcher, Moment, Selector, Seq, Severity, Time, UpdateMode};
use crate::rules::findings::{Finding, Reason};
use crate::rules::listing::VpaFilter;
use crate::rules::sizing::{Filter, Order};

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct When {
    /// Answer as of this sequence number, or of a time as `since` takes it.
    #[param(value_type = Option<String>)]
    #[serde(default, deserialize_with = "moment")]
    pub at: Option<Moment>,
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Within {
    /// Only this namespace.
    pub namespace: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct DefaultNamespace {
    /// For manifests that name none.
    #[param(default = "default")]
    pub namespace: Option<String>,
}

impl DefaultNamespace {
    pub fn get(self) -> String {
        self.namespace.unwrap_or_else(|| "default".into())
    }
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Paging {
    /// The most items in a page.
    #[param(minimum = 1, maximum = 5000, default = 1000)]
    pub limit: Option<usize>,
    /// From the page before.
    #[serde(rename = "continue")]
    pub token: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct Period {
    /// From this time on: RFC 3339, a date, a while ago such as `2h`, or `2026-03-01 03:00:00 UTC`.
    #[serde(default, deserialize_with = "time")]
    #[param(value_type = Option<String>, example = "2h")]
    pub since: Option<Time>,
    /// Up to and including this time.
    #[serde(default, deserialize_with = "time")]
    #[param(value_type = Option<String>)]
    pub until: Option<Time>,
}

impl Period {
    pub fn get(self) -> Result<crate::model::Period, Problem> {
        match self.since.zip(self.until).filter(|(since, until)| since > until) {
            Some((since, until)) => Err(Problem::parameter(format!("since ({since}) is later than until ({until})"))),
            None => Ok(crate::model::Period { since: self.since, until: self.until }),
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, ToSchema)]
pub enum VpaKind {
    #[default]
    VerticalPodAutoscaler,
    KatalystVerticalPodAutoscaler,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WhichKind {
    /// Upstream's or Katalyst's. One VPA is upstream's by default, and a list has both.
    #[param(inline)]
    pub kind: Option<VpaKind>,
}

impl WhichKind {
    pub fn of(kind: &Kind) -> Self {
        Self { kind: (*kind == Kind::KATALYST_VPA).then_some(VpaKind::KatalystVerticalPodAutoscaler) }
    }

    pub fn one(&self) -> Kind {
        match self.kind.unwrap_or_default() {
            VpaKind::VerticalPodAutoscaler => Kind::VPA,
            VpaKind::KatalystVerticalPodAutoscaler => Kind::KATALYST_VPA,
        }
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WithRecommendations {
    /// With false, the answer reaches as far back as changes do.
    #[param(default = true)]
    pub recommendations: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct VpaQuery {
    /// Only VPAs whose target has this kind.
    pub target_kind: Option<String>,
    /// Only VPAs whose target has this name.
    pub target_name: Option<String>,
    /// On the VPA's own labels, as kubectl's `-l`.
    pub label_selector: Option<String>,
    /// In place of those that exist: the VPAs that are gone, as they last were.
    #[param(default = false)]
    pub deleted: Option<bool>,
}

impl VpaQuery {
    pub fn filter(&self) -> Result<VpaFilter, String> {
        let selector = Selector::parse(self.label_selector.as_deref().unwrap_or(""));
        let labels = Matcher::new(&selector.map_err(|cause| format!("parameter labelSelector: {cause}"))?);
        Ok(VpaFilter { target_kind: self.target_kind.clone(), target_name: self.target_name.clone(), labels })
    }
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct SizingQuery {
    /// The largest first. `cpu` and `memory` go by excess and shortfall together.
    #[param(inline)]
    pub sort: Option<Order>,
    /// Only workloads that are known to have no VPA.
    #[param(default = false)]
    pub without_vpa: Option<bool>,
    /// Only those with a container whose excess or shortfall is more than this percentage of its requests.
    #[param(minimum = 0)]
    pub off_by: Option<f64>,
    /// `false` leaves out each namespace's totals, which are the same on every page.
    #[param(default = true)]
    pub totals: Option<bool>,
}

impl SizingQuery {
    pub fn filter(&self) -> Filter {
        Filter { without_vpa: self.without_vpa == Some(true), off_by: self.off_by }
    }
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WorkloadKind {
    /// A kind, or `Kind.group`.
    #[param(default = "Deployment")]
    pub kind: Option<String>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct FindingQuery {
    /// Only findings of exactly this severity.
    #[param(inline)]
    pub severity: Option<Severity>,
    /// Only findings for this reason.
    #[param(inline)]
    pub reason: Option<Reason>,
}

impl FindingQuery {
    pub fn takes(self, finding: &Finding) -> bool {
        self.severity.is_none_or(|wanted| finding.severity == wanted) && self.takes_reason(finding.reason)
    }

    pub fn takes_reason(self, reason: Reason) -> bool {
        self.reason.is_none_or(|wanted| reason == wanted)
    }
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct WhichVpa {
    /// Only findings on VPAs of this name, on their targets, and on VPA's own components.
    pub vpa: Option<String>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct CheckpointQuery {
    /// Only those of VPAs of this name.
    pub name: Option<String>,
    /// Only those of this container.
    pub container: Option<String>,
    /// Only those that exist, each with its manifest in the place of its copies.
    pub manifests: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct PlanQuery {
    /// Only VPAs of this name.
    pub name: Option<String>,
    /// Only VPAs that have this `updateMode`, whatever `mode` assumes.
    #[param(inline)]
    pub current_mode: Option<UpdateMode>,
    /// As if the VPAs that are asked about had this `updateMode`.
    #[param(inline)]
    pub mode: Option<UpdateMode>,
    /// Also what would have happened from this time on, which may be a while ago such as `30d`.
    #[serde(default, deserialize_with = "time")]
    #[param(value_type = Option<String>, example = "30d")]
    pub since: Option<Time>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct EventQuery {
    /// Only events beyond this sequence number.
    pub after: Option<Seq>,
    /// That event's `time`. If the store has another event under the number, the answer is 410.
    #[serde(default, rename = "afterTime", deserialize_with = "time")]
    #[param(value_type = Option<String>)]
    pub after_time: Option<Time>,
    /// A kind, or `Kind.group`.
    pub kind: Option<String>,
    /// Only the events of objects with this name.
    pub name: Option<String>,
    /// Only this retention class.
    #[param(inline)]
    pub class: Option<Class>,
    /// Only the events of findings that have, or just had, this severity.
    #[param(inline)]
    pub severity: Option<Severity>,
    /// Only the gaps. Not with `follow`.
    pub gaps: Option<bool>,
    /// Stream server-sent events. `Last-Event-ID` takes the place of `after`.
    pub follow: Option<bool>,
}

#[derive(Clone, Default, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct ChangeQuery {
    /// Only changes by this user, under their own name or another.
    pub user: Option<String>,
    /// Only changes under this JSON Pointer, such as `/spec`.
    #[serde(default, deserialize_with = "pointer")]
    pub path: Option<String>,
}

impl ChangeQuery {
    pub fn is_filter(&self) -> bool {
        self.user.is_some() || self.path.is_some()
    }
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct HistoryQuery {
    /// Also the updates that changed only the recommendation.
    #[param(default = false)]
    pub recommendations: Option<bool>,
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[serde(rename_all = "camelCase")]
#[into_params(parameter_in = Query)]
pub struct MachineQuery {
    /// Only Machines of this cluster.
    pub cluster: Option<String>,
    /// A node group's id.
    pub node_group: Option<String>,
    /// Only the Machines of nodes with this name.
    pub node: Option<String>,
    /// In full, or the part after the last slash.
    #[serde(rename = "providerID")]
    pub provider_id: Option<String>,
}

#[derive(Clone, Serialize, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct GroupQuery {
    /// Also the candidates that are not node groups, each with its `reason`.
    #[param(default = false)]
    pub all: Option<bool>,
}

/// The `+` of an offset that was not escaped arrives as a space.
fn time_in_query(text: &str) -> Result<Time, String> {
    Time::parse_typed(text, Time::now()).or_else(|cause| text.replace(' ', "+").parse().map_err(|_: String| cause))
}

fn pointer<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    parse_pointer(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn time<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Time>, D::Error> {
    time_in_query(&String::deserialize(deserializer)?).map(Some).map_err(serde::de::Error::custom)
}

fn moment<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Moment>, D::Error> {
    let text = String::deserialize(deserializer)?;
    let moment = text.parse().map(Moment::Seq).or_else(|_| time_in_query(&text).map(Moment::Time));
    moment.map(Some).map_err(|cause| serde::de::Error::custom(format!("{cause}, nor a sequence number")))
}
