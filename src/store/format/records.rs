//! What is stored of the model.
//!
//! bincode writes fields and variants by position, so **a released record is never edited**. To
//! store a new field, add a variant at the end of the nearest enum around it, write that from now
//! on, give the older variant a default when it is read, and raise [`super::REVISION`]. [`Entry`],
//! [`Recommendation`] and [`Object`] have grown that way.

use serde::{Deserialize, Serialize};
use serde_bytes::ByteBuf;

use super::convert::{Record, record};
use crate::model::{self, Map, Quantity, Text};

/// A map is stored as the list of its pairs.
type Pairs = Map<Text>;
type Amounts = Map<Quantity>;

/// An entry without its time, which its row has.
#[derive(Serialize, Deserialize)]
pub enum Entry {
    Plain(Origin, Option<Text>, Action),
    WithObjectTime(Origin, Option<Text>, Action, i64),
}

impl Entry {
    pub fn of(entry: &model::Entry) -> Self {
        let (origin, manager, action) = (Record::of(&entry.origin), entry.manager.clone(), Record::of(&entry.action));
        // A gap has no object, so its end is stored in the place of the object's time.
        match if let model::Action::Gap(gap) = &entry.action { gap.until } else { entry.object_time } {
            None => Self::Plain(origin, manager, action),
            Some(time) => Self::WithObjectTime(origin, manager, action, time.0),
        }
    }

    pub fn model(self, time: model::Time) -> model::Entry {
        let (origin, manager, action, object_time) = match self {
            Self::Plain(origin, manager, action) => (origin, manager, action, None),
            Self::WithObjectTime(origin, manager, action, time) => (origin, manager, action, Some(time)),
        };
        let (mut action, mut object_time) = (action.model(), object_time.model());
        if let model::Action::Gap(gap) = &mut action {
            gap.until = object_time.take();
        }
        model::Entry { time, object_time, origin: origin.model(), manager, action }
    }
}

record!(enum Origin: Origin { Witnessed, FirstList, Inferred, CaughtUp, Relayed });

record!(enum Action: Action {
    Added(version: Version),
    Modified { version: Version, changes: ByteBuf },
    Deleted { uid: Text, resource_version: Text },
    Recommended(update: Recommended),
    Thinned(hour: Thinned),
    Gap(gap: Gap),
    Identity(identity: Identity),
});

record!(struct Version: Version { object: Object, recommendation: Recommendation });
record!(struct Recommended: Recommended {
    resource_version: Text,
    generation: Decimal,
    recommendation: Recommendation,
});
record!(struct Thinned: Thinned { first: u64, last: Recommended, lowest: Recommendation, highest: Recommendation });
record!(struct Gap: Gap { reason: GapCause, since: Option<i64> } without until);

record!(enum GapCause: GapCause {
    WatchExpired, ClusterRestored, DefinitionChanged, NotWatched, Reconciled, NewSnapshot, StoreDamaged, NotShipped,
    StoreReplaced,
});

/// A counter as text, which a segment stores as a difference like an update's other numbers.
#[derive(Serialize, Deserialize)]
pub struct Decimal(String);

impl Record<i64> for Decimal {
    fn of(model: &i64) -> Self {
        Self(model.to_string())
    }

    fn model(self) -> i64 {
        self.0.parse().unwrap_or_default()
    }
}

#[derive(Serialize, Deserialize)]
pub enum Recommendation {
    Plain(Vec<ContainerRecommendation>),
    WithVerbatim(Vec<ContainerRecommendation>, String),
}

impl Record<model::Recommendation> for Recommendation {
    fn of(model::Recommendation { containers, verbatim }: &model::Recommendation) -> Self {
        match verbatim {
            None => Self::Plain(Record::of(containers)),
            Some(verbatim) => Self::WithVerbatim(Record::of(containers), verbatim.clone()),
        }
    }

    fn model(self) -> model::Recommendation {
        let (containers, verbatim) = match self {
            Self::Plain(containers) => (containers, None),
            Self::WithVerbatim(containers, verbatim) => (containers, Some(verbatim)),
        };
        model::Recommendation { containers: containers.model(), verbatim }
    }
}

record!(struct ContainerRecommendation: ContainerRecommendation {
    container_name: Text, target: Amounts, lower_bound: Amounts, upper_bound: Amounts, uncapped_target: Amounts,
});

/// An object without its key, which is what it is stored under.
#[derive(Serialize, Deserialize)]
pub enum Object {
    Plain(Meta, Body),
    Extended(Meta, Body, Extension),
}

/// What a body has gained since its record was released. Most objects have none of it.
#[derive(Serialize, Deserialize)]
pub enum Extension {
    Pod(Requirements, PodStatus),
    Workload(Requirements, Option<Box<ReplicaFailure>>),
    Node(Amounts),
    Finding(Option<(Severity, String)>),
    Hpa(Option<i64>),
    PodWithSidecars(Requirements, PodStatus, Vec<Text>),
    /// The last list has the start of each container status's OOM-killed run.
    PodWithProgress(Requirements, PodStatus, Vec<Text>, bool, Option<Box<PodProgress>>, Vec<Option<i64>>),
    Component(Requirements, Option<Box<ReplicaFailure>>, Box<Component>),
    GkeNode(Amounts, Text),
    BudgetAllowingUnready,
    /// Each item's `maxLimitRequestRatio`.
    LimitRatios(Vec<Amounts>),
    WholeFinding(Option<(Severity, String)>, Box<FindingDetails>),
}

impl Record<model::Object> for Object {
    fn of(model::Object { key: _, meta, body }: &model::Object) -> Self {
        let none = model::Requirements::default();
        let run_start = |status: &model::ContainerStatus| Some(status.oom_kill?.started?.0);
        let extension = match body {
            model::Body::Pod(pod)
                if pod.restarts_on_resize
                    || pod.progress.is_some()
                    || pod.status.containers.iter().any(|status| run_start(status).is_some()) =>
            {
                Extension::PodWithProgress(
                    Record::of(&pod.resources),
                    Record::of(&pod.status),
                    pod.sidecars.to_vec(),
                    pod.restarts_on_resize,
                    Record::of(&pod.progress),
                    pod.status.containers.iter().map(run_start).collect(),
                )
            }
            model::Body::Workload(model::Workload { resources, failure, component: Some(component), .. }) => {
                Extension::Component(Record::of(resources), Record::of(failure), Record::of(component))
            }
            model::Body::Node(model::Node { allocatable, gke_version: Some(version), .. }) => {
                Extension::GkeNode(allocatable.clone(), version.clone())
            }
            model::Body::DisruptionBudget(budget) if budget.always_allows_unready => Extension::BudgetAllowingUnready,
            model::Body::LimitRange(items) if items.iter().any(|item| !item.max_ratio.is_empty()) => {
                Extension::LimitRatios(items.iter().map(|item| item.max_ratio.clone()).collect())
            }
            model::Body::Pod(pod) if !pod.sidecars.is_empty() => {
                Extension::PodWithSidecars(Record::of(&pod.resources), Record::of(&pod.status), pod.sidecars.to_vec())
            }
            model::Body::Pod(pod) if pod.resources != none || pod.status != model::PodStatus::default() => {
                Extension::Pod(Record::of(&pod.resources), Record::of(&pod.status))
            }
            model::Body::Workload(workload) if workload.resources != none || workload.failure.is_some() => {
                Extension::Workload(Record::of(&workload.resources), Record::of(&workload.failure))
            }
            model::Body::Node(node) => Extension::Node(Record::of(&node.allocatable)),
            model::Body::Finding(model::OpenFinding { summary, details: Some(details), .. }) => {
                Extension::WholeFinding(Record::of(summary), Record::of(details))
            }
            model::Body::Finding(finding) => Extension::Finding(Record::of(&finding.summary)),
            model::Body::Hpa(hpa) if hpa.pinned_at.is_some() => Extension::Hpa(hpa.pinned_at),
            _ => return Self::Plain(Record::of(meta), Record::of(body)),
        };
        Self::Extended(Record::of(meta), Record::of(body), extension)
    }

    fn model(self) -> model::Object {
        let (meta, mut body, extension) = match self {
            Self::Plain(meta, body) => (meta, body.model(), None),
            Self::Extended(meta, body, extension) => (meta, body.model(), Some(extension)),
        };
        match (&mut body, extension) {
            (model::Body::Pod(pod), Some(Extension::Pod(resources, status))) => {
                (pod.resources, pod.status) = (resources.model(), status.model());
            }
            (model::Body::Pod(pod), Some(Extension::PodWithSidecars(resources, status, sidecars))) => {
                (pod.resources, pod.status, pod.sidecars) = (resources.model(), status.model(), sidecars.into());
            }
            (model::Body::Workload(workload), Some(Extension::Workload(resources, failure))) => {
                (workload.resources, workload.failure) = (resources.model(), failure.model());
            }
            (model::Body::Node(node), Some(Extension::Node(allocatable))) => node.allocatable = allocatable.model(),
            (model::Body::Finding(finding), Some(Extension::Finding(summary))) => finding.summary = summary.model(),
            (model::Body::Finding(finding), Some(Extension::WholeFinding(summary, details))) => {
                (finding.summary, finding.details) = (summary.model(), Some(details.model()));
            }
            (model::Body::Hpa(hpa), Some(Extension::Hpa(pinned_at))) => hpa.pinned_at = pinned_at,
            (
                model::Body::Pod(pod),
                Some(Extension::PodWithProgress(resources, status, sidecars, restarts, progress, starts)),
            ) => {
                (pod.resources, pod.status, pod.sidecars) = (resources.model(), status.model(), sidecars.into());
                (pod.restarts_on_resize, pod.progress) = (restarts, progress.model());
                for (status, started) in pod.status.containers.make_mut().iter_mut().zip(starts) {
                    status.oom_kill.iter_mut().for_each(|kill| kill.started = started.model());
                }
            }
            (model::Body::Workload(workload), Some(Extension::Component(resources, failure, component))) => {
                (workload.resources, workload.failure) = (resources.model(), failure.model());
                workload.component = Some(component.model());
            }
            (model::Body::Node(node), Some(Extension::GkeNode(allocatable, version))) => {
                (node.allocatable, node.gke_version) = (allocatable, Some(version));
            }
            (model::Body::DisruptionBudget(budget), Some(Extension::BudgetAllowingUnready)) => {
                budget.always_allows_unready = true
            }
            (model::Body::LimitRange(items), Some(Extension::LimitRatios(ratios))) => {
                items.iter_mut().zip(ratios).for_each(|(item, ratio)| item.max_ratio = ratio);
            }
            _ => {}
        }
        model::Object { key: model::Key::default(), meta: meta.model(), body }
    }
}

record!(struct Meta: Meta {
    uid: Text, resource_version: Text, generation: i64, created: Option<i64>, deleting: Option<i64>,
    labels: Pairs, annotations: Pairs, owners: Vec<Owner>,
});
record!(struct Owner: Owner { link: Link, controller: bool });
record!(struct Link: Link { api_version: Text, kind: Text, name: Text });
record!(struct Kind: Kind { group: String, name: String });

record!(enum Body: Body {
    Vpa(vpa: Vpa),
    Pod(pod: Pod),
    Workload(workload: Workload),
    Definition(definition: Definition),
    Hpa(hpa: Hpa),
    Machine(machine: Machine),
    Pool(pool: Pool),
    Template(capacity: Amounts),
    Node(node: Node),
    Unreadable { cause: String, target: Option<Link> },
    Source(state: SourceState),
    Finding(finding: OpenFinding),
    Settings(json: String),
    ConfigMap { settings: Option<String> },
    Eviction(eviction: Eviction),
    DisruptionBudget(budget: DisruptionBudget),
    LimitRange(items: Vec<Limits>),
    Quota(quota: Quota),
    Installer,
    Lease(lease: Lease),
    Webhooks(webhooks: Vec<Webhook>),
    Dump(taken: i64),
    Checkpoint(checkpoint: Checkpoint),
});

record!(struct Vpa: Vpa {
    target: Option<Link>, mode: Text, active: bool, startup_boost: bool,
    legacy_selector: Option<Result<Selector, String>>, policies: Vec<ContainerPolicy>, manifest: ByteBuf,
});
record!(struct ContainerPolicy: ContainerPolicy {
    container: Text, off: bool, controlled_resources: Option<Vec<String>>,
});

#[derive(Serialize, Deserialize)]
pub struct Selector(Vec<Requirement>);

impl Record<model::Selector> for Selector {
    fn of(model: &model::Selector) -> Self {
        Self(Record::of(&model.0))
    }

    fn model(self) -> model::Selector {
        model::Selector(self.0.model())
    }
}

record!(struct Requirement: Requirement { key: Text, test: Test });
record!(enum Test: Test {
    Equals(value: Text), NotEquals(value: Text), In(values: Vec<Text>), NotIn(values: Vec<Text>),
    Exists, DoesNotExist, Above(bound: i64), Below(bound: i64),
});

record!(struct Pod: Pod { node: Option<Text>, phase: Option<Text>, containers: Vec<Container> }
    without sidecars, resources, restarts_on_resize, status, progress);
record!(struct PodProgress: PodProgress {
    is_unready: bool, started: Option<i64>, ready_since: Option<i64>, resizing_since: Option<i64>,
});
record!(struct Requirements: Requirements { requests: Amounts, limits: Amounts });
record!(struct PodStatus: PodStatus {
    disruption: Option<Text>, is_unschedulable: bool, resize: Option<Resize>, containers: Vec<ContainerStatus>,
});
record!(enum Resize: Resize { Deferred, Infeasible, InProgress, Error });
record!(struct ContainerStatus: ContainerStatus {
    name: Text, restarts: i64, is_crash_looping: bool, oom_kill: Option<OomKill>, in_force: Option<Requirements>,
});
record!(struct OomKill: OomKill { time: Option<i64> } without started);
record!(struct Eviction: Eviction { pod: Text, pod_uid: Text });
record!(struct Container: Container { name: Text, init: bool, requests: Amounts, limits: Amounts });
record!(struct Workload: Workload {
    selection: Selection, replicas: Option<i64>, template_labels: Pairs, containers: Vec<Container>,
    status: WorkloadStatus,
} without resources, failure, component);
record!(struct Component: Component { role: Role, version: Option<Text>, flags: Pairs });
record!(enum Role: Role { Recommender, Updater, AdmissionController });
record!(enum Lease: Lease { Renewed(time: i64), Held, Lapsed(time: i64) });
record!(struct Checkpoint: Checkpoint {
    vpa: Text, container: Text, status: CheckpointStatus, seen: i64, lapsed_after: Option<u64>,
    earlier: Option<Box<EarlierLearning>>,
} without is_unlogged);
record!(struct CheckpointStatus: CheckpointStatus { samples: Samples, written: Option<i64>, rest: StatusRest });
record!(struct Samples: Samples { first: Option<i64>, last: Option<i64>, count: u64 });
record!(enum StatusRest: StatusRest { Histograms(packed: ByteBuf), Verbatim(json: Text) });
record!(struct EarlierLearning: EarlierLearning {
    vpa: Text, samples: Samples, written: i64, seen: i64, ended: i64, was_deleted: bool,
});
record!(struct Webhook: Webhook {
    namespace: Option<Text>, namespace_selector: Selector, object_selector: Selector, ca_bundle: Option<CaBundle>,
});
record!(struct CaBundle: CaBundle { fingerprint: u64, expires: i64 });
record!(struct ReplicaFailure: ReplicaFailure { reason: String, quota: Option<QuotaRefusal> });
record!(struct QuotaRefusal: QuotaRefusal { name: String, requested: Amounts, used: Amounts, limited: Amounts });
record!(struct WorkloadStatus: WorkloadStatus { replicas: Option<i64>, ready_replicas: Option<i64> });
record!(enum Selection: Selection {
    Selector(selector: Selector), Nothing, Unusable(cause: String), ScaleFails(cause: String), Unset,
    ScaleHidden(cause: String),
});

record!(struct Node: Node { provider_id: Option<Text> } without allocatable, gke_version);
record!(struct DisruptionBudget: DisruptionBudget {
    selector: Option<Selector>, min_available: Option<Text>, max_unavailable: Option<Text>,
    exhausted: Option<ExhaustedBudget>,
} without always_allows_unready);
record!(struct ExhaustedBudget: ExhaustedBudget { since: Option<i64>, expected_pods: i64 });
record!(struct Limits: Limits {
    is_for_pod: bool, min: Amounts, max: Amounts, default: Amounts, default_request: Amounts,
} without max_ratio);
record!(struct Quota: Quota { hard: Amounts, is_scoped: bool });

record!(struct Definition: Definition { kind: Kind, namespaced: bool, served: Vec<ServedVersion> });
record!(struct ServedVersion: ServedVersion { name: String, scale: Option<ScalePaths> });
record!(struct ScalePaths: ScalePaths {
    spec_replicas_path: String, status_replicas_path: Option<String>, label_selector_path: Option<String>,
});

record!(struct Hpa: Hpa { target: Link, metrics: Vec<ResourceMetric> } without pinned_at);
record!(struct ResourceMetric: ResourceMetric { resource: String, container: Option<String>, utilization: bool });

record!(struct Machine: Machine {
    cluster: Text, provider_id: Option<Text>, node: Option<Text>, phase: Option<Text>,
    conditions: Vec<Condition>,
});
record!(struct Condition: Condition { r#type: String, status: String, reason: Option<String> });
record!(struct Pool: Pool {
    cluster: Text, replicas: Option<i64>, template: Option<(Kind, String)>, provider_ids: Vec<Text>,
});

record!(enum SourceState: SourceState { Pending, Listed, NotServed, NotScalable, Forbidden, Unwatched, NotInFiles });
record!(struct OpenFinding: OpenFinding { since: i64 } without summary, details);
record!(struct FindingDetails: FindingDetails { accepted: Option<String>, is_harming: bool, json: String });
record!(enum Severity: Severity { Error, Warning, Info });

record!(struct Identity: Identity { event: u64, subject: Key, about: Attribution });
record!(struct Key: Key { kind: Kind, namespace: Text, name: Text });
record!(enum Attribution: Attribution { Author(evidence: Evidence), Missed(write: MissedWrite) });
record!(struct Evidence: Evidence { admission: Option<Claimant>, audit: Option<Claimant> });
record!(struct Claimant: Claimant { user: Option<Box<Account>>, strength: Strength, during: Option<(i64, i64)> });
record!(enum Strength: Strength { Possible, Likely, Exact });
record!(struct Account: Account { name: String, groups: Vec<String>, impersonated_by: Option<String> });
record!(struct MissedWrite: MissedWrite {
    claim: u64, key: Key, verb: Verb, time: i64, user: Box<Account>, is_certain: bool, version: Option<String>,
});
record!(enum Verb: Verb { Create, Update, UpdateStatus, Delete, Evict, Bind });
record!(struct Claim: Claim {
    id: u64, key: Key, verb: Verb, user: Box<Account>, channel: Channel, received: i64, completed: i64,
    uid: Option<String>, replaces: Option<String>, manager: Option<String>, proof: Proof,
});
record!(enum Channel: Channel { Admission, AuditWebhook, AuditLog });
record!(enum Proof: Proof { NameAndTime, Uid, Response(version: String), Content(fingerprint: u64), Lost });

record!(enum Class: Class { Changes, Pods, Recommendations, Checkpoints });
record!(enum Cluster: Cluster { Workload, Management });
record!(struct ClusterIdentity: ClusterIdentity { uid: Option<String>, epoch: u64 });
record!(struct Position: Position { resource_version: String, basis: String, contact: i64 });

#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::format::codec;

    #[test]
    fn an_older_variant_is_read_beside_a_newer_one() {
        let older = b"\x00\x00\x01\x04helm\x02\x03uid\x017";
        let newer = b"\x01\x03\x01\x04helm\x02\x03uid\x017\x0a";
        let read = |bytes: &[u8]| codec::decode::<Entry>(bytes).unwrap().model(model::Time(9));
        let plain = model::Entry {
            time: model::Time(9),
            object_time: None,
            origin: model::Origin::Witnessed,
            manager: Some("helm".into()),
            action: model::Action::Deleted { uid: "uid".into(), resource_version: "7".into() },
        };
        assert_eq!(read(older), plain);
        assert_eq!(
            read(newer),
            model::Entry { object_time: Some(model::Time(5)), origin: model::Origin::CaughtUp, ..plain }
        );
    }
}
