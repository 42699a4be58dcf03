//! The routes that the commands ask, each with the types of its parameters and of its answer.

use std::marker::PhantomData;

use serde::Serialize;

use crate::api::Page;
use crate::api::parameters::{
    ChangeQuery, DefaultNamespace, EventQuery, FindingQuery, GroupQuery, HistoryQuery, MachineQuery, Period,
    SizingQuery, VpaQuery, WhichKind, WithRecommendations, Within, WorkloadKind,
};
use crate::api::routes::machines::MachineSummary;
use crate::api::routes::pods::{PodDetail, PodSummary};
use crate::api::routes::recommendations::Series;
use crate::api::routes::status::Status;
use crate::api::routes::vpas::{VpaDetail, VpaSummary};
use crate::api::routes::workloads::{Sizing, WorkloadDetail};
use crate::model::Key;
use crate::rules::event::Event;
use crate::rules::findings::Finding;
use crate::rules::matching::PodMatch;
use crate::rules::node_groups::NodeGroup;
use crate::rules::overlap::Overlap;
use crate::rules::placement::Placement;
use crate::rules::proposal::Checked;
use crate::rules::timeline::Item;
use crate::source::cluster::segment;

/// A request whose answer is a `T`.
pub struct Request<T> {
    pub(super) uri: String,
    pub(super) body: Option<String>,
    /// Whether it is about one state, and so takes `at`.
    pub(super) is_about_state: bool,
    answer: PhantomData<T>,
}

impl<T> Request<T> {
    pub fn with(&self, parameters: impl Serialize) -> Self {
        let query = serde_urlencoded::to_string(parameters).unwrap_or_default();
        let separator = if query.is_empty() {
            ""
        } else if self.uri.contains('?') {
            "&"
        } else {
            "?"
        };
        Self { uri: format!("{}{separator}{query}", self.uri), body: self.body.clone(), ..*self }
    }
}

fn about_log<T>(path: &str) -> Request<T> {
    Request { uri: path.to_owned(), body: None, is_about_state: false, answer: PhantomData }
}

fn about_state<T>(path: &str) -> Request<T> {
    Request { is_about_state: true, ..about_log(path) }
}

fn path(collection: &str, object: &Key, part: &str) -> String {
    format!("/v1/namespaces/{}/{collection}/{}{part}", segment(&object.namespace), segment(&object.name))
}

pub fn status() -> Request<Status> {
    about_log("/v1/status")
}

pub fn pod(pod: &Key, recommendations: WithRecommendations) -> Request<PodDetail> {
    about_state(&path("pods", pod, "")).with(recommendations)
}

pub fn pod_vpa(pod: &Key) -> Request<PodMatch> {
    about_state(&path("pods", pod, "/vpa"))
}

pub fn pod_machine(pod: &Key) -> Request<Placement> {
    about_state(&path("pods", pod, "/machine"))
}

pub fn vpas(within: Within, query: &VpaQuery, recommendations: WithRecommendations) -> Request<Page<VpaSummary>> {
    about_state("/v1/vpas").with(within).with(query).with(recommendations)
}

pub fn vpa(vpa: &Key, recommendations: WithRecommendations) -> Request<VpaDetail> {
    about_state(&path("vpas", vpa, "")).with(WhichKind::of(&vpa.kind)).with(recommendations)
}

pub fn vpa_pods(vpa: &Key) -> Request<Page<PodSummary>> {
    about_state(&path("vpas", vpa, "/pods")).with(WhichKind::of(&vpa.kind))
}

pub fn workloads(within: Within, query: SizingQuery) -> Request<Sizing> {
    about_state("/v1/workloads").with(within).with(query)
}

/// `kind` is as it was typed: only the server knows the custom ones.
pub fn workload(namespace: &str, kind: &str, name: &str) -> Request<WorkloadDetail> {
    let key = Key { namespace: namespace.into(), name: name.into(), ..Key::default() };
    about_state(&path("workloads", &key, "")).with(WorkloadKind { kind: Some(kind.to_owned()) })
}

pub fn history(vpa: &Key, query: HistoryQuery, changes: &ChangeQuery, period: Period) -> Request<Page<Event>> {
    about_log(&path("vpas", vpa, "/history")).with(WhichKind::of(&vpa.kind)).with(query).with(changes).with(period)
}

pub fn timeline(vpa: &Key, period: Period) -> Request<Page<Item>> {
    about_log(&path("vpas", vpa, "/timeline")).with(WhichKind::of(&vpa.kind)).with(period)
}

pub fn recommendations(vpa: &Key, period: Period) -> Request<Series> {
    about_log(&path("vpas", vpa, "/recommendations")).with(WhichKind::of(&vpa.kind)).with(period)
}

pub fn events(within: Within, query: EventQuery, period: Period) -> Request<Page<Event>> {
    about_log("/v1/events").with(within).with(query).with(period)
}

pub fn findings(within: Within, query: FindingQuery) -> Request<Page<Finding>> {
    about_state("/v1/findings").with(within).with(query)
}

pub fn overlaps(within: Within) -> Request<Page<Overlap>> {
    about_state("/v1/overlaps").with(within)
}

pub fn check(namespace: DefaultNamespace, manifests: String) -> Request<Checked> {
    Request { body: Some(manifests), ..about_state("/v1/check").with(namespace) }
}

pub fn machines(within: Within, query: MachineQuery) -> Request<Page<MachineSummary>> {
    about_state("/v1/machines").with(within).with(query)
}

pub fn node_groups(within: Within, query: GroupQuery) -> Request<Page<NodeGroup>> {
    about_state("/v1/node-groups").with(within).with(query)
}
