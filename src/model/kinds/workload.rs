//! The owners of pods: the well-known kinds, and custom ones as their scale subresource would show them.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::component::Component;
use super::definition::ScalePaths;
use super::kept::Kept;
use super::pod_spec::{Container, PodSpec, Requirements, spec_document};
use crate::model::decode::{Decoded, Encoded, Parsed, Raw, RawCondition, RawSelector, labels, parse};
use crate::model::{
    Kind, Labels, List, Quantity, Resources, Selector, Share, clipped, condition, or_default, place, place_any,
};

/// A well-known owner, or a custom resource with a scale subresource.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Workload {
    pub selection: Selection,
    pub replicas: Option<i64>,
    pub template_labels: Labels,
    /// Empty where a custom kind has no pod template in the usual place.
    pub containers: List<Container>,
    /// The template's pod-level `resources`.
    pub resources: Requirements,
    pub status: WorkloadStatus,
    pub failure: Option<Box<ReplicaFailure>>,
    pub component: Option<Box<Component>>,
}

/// The condition of a workload that cannot create or delete pods. Its message may quote a pod's
/// spec, so only a quota's figures are kept of that.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ReplicaFailure {
    pub reason: String,
    pub quota: Option<QuotaRefusal>,
}

/// The amounts go by the quota's names, such as `requests.cpu`, and are those that did not fit.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
pub struct QuotaRefusal {
    pub name: String,
    pub requested: Resources,
    pub used: Resources,
    pub limited: Resources,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct WorkloadStatus {
    /// A DaemonSet's `desiredNumberScheduled`.
    pub replicas: Option<i64>,
    /// A DaemonSet's `numberReady`.
    pub ready_replicas: Option<i64>,
}

/// What upstream gets when it asks a workload for its pods' selector.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Selection {
    Selector(Selector),
    /// A success that matches no pod: a CronJob whose template has no labels.
    Nothing,
    /// No selector can be had, though the object still counts as an owner.
    Unusable(String),
    /// The scale read itself fails, which also ends an owner walk.
    ScaleFails(String),
    /// Only a cluster could tell, as for a manifest whose controller has yet to fill it in.
    #[default]
    Unset,
    /// The scale subresource may not be read, so whether the read succeeds is unknown too.
    ScaleHidden(String),
}

impl Selection {
    /// The one cause of an unusable selector that holds with or without pods.
    pub const NO_SELECTOR_PATH: &str = "its CRD sets no labelSelectorPath";
}

impl Kept for Workload {
    fn document(&self, kind: &Kind) -> Value {
        let spec = spec_document(&self.containers, &self.resources);
        let template = json!({"metadata": {"labels": self.template_labels}, "spec": spec});
        if *kind == Kind::CRON_JOB {
            return json!({"spec": {"jobTemplate": {"spec": {"template": template}}}});
        }
        let selector = match &self.selection {
            Selection::Selector(selector) => json!(selector.to_string()),
            Selection::Unusable(cause) | Selection::ScaleFails(cause) => json!({"unusable": cause}),
            Selection::Nothing | Selection::Unset | Selection::ScaleHidden(_) => Value::Null,
        };
        let mut document = json!({
            "spec": {"replicas": self.replicas, "template": template},
            "status": self.status,
        });
        if *kind == Kind::DAEMON_SET {
            place(&mut document, &["status"], json!({"numberReady": self.status.ready_replicas}));
            place_any(&mut document, &["status", "desiredNumberScheduled"], json!(self.status.replicas));
        }
        place_any(&mut document, &["spec", "vpaComponent"], json!(self.component.as_deref().map(Component::document)));
        place_any(
            &mut document,
            &["status", "conditions"],
            self.failure.as_deref().into_iter().map(failure_document).collect(),
        );
        let holder = if Kind::WELL_KNOWN.contains(kind) { "spec" } else { "status" };
        place(&mut document, &[holder, "selector"], selector);
        document
    }
}

impl Workload {
    pub fn same_spec(&self, other: &Self) -> bool {
        let Self { selection, replicas, template_labels, containers, resources, component, status: _, failure: _ } =
            self;
        (selection, replicas, component) == (&other.selection, &other.replicas, &other.component)
            && (template_labels, containers, resources) == (&other.template_labels, &other.containers, &other.resources)
    }
}

fn failure_document(ReplicaFailure { reason, quota }: &ReplicaFailure) -> Value {
    let mut failure = condition("ReplicaFailure", "True", Some(reason));
    place_any(&mut failure, &["exceededQuota"], json!(quota));
    failure
}

impl Share for Workload {
    fn share(&mut self, other: &Self) {
        self.template_labels.share(&other.template_labels);
        self.containers.share(&other.containers);
        if let (Selection::Selector(own), Selection::Selector(other)) = (&mut self.selection, &other.selection) {
            own.0.share(&other.0);
        }
    }
}

fn is_katalyst_annotation(key: &str) -> bool {
    key.starts_with("vpa.katalyst.kubewharf.io/")
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Template {
    #[serde(deserialize_with = "or_default")]
    metadata: TemplateMeta,
    #[serde(deserialize_with = "or_default")]
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TemplateMeta {
    #[serde(deserialize_with = "labels")]
    labels: Labels,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec<S> {
    selector: Option<S>,
    replicas: Option<i64>,
    template: Option<Template>,
    job_template: Option<JobTemplate>,
}

#[derive(Deserialize)]
struct JobTemplate {
    spec: Option<TemplateOnly>,
}

#[derive(Default, Deserialize)]
struct TemplateOnly {
    template: Option<Template>,
}

#[derive(Default, Deserialize)]
struct PlainSelector(#[serde(deserialize_with = "labels")] Labels);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Status {
    replicas: Option<i64>,
    ready_replicas: Option<i64>,
    desired_number_scheduled: Option<i64>,
    number_ready: Option<i64>,
    conditions: Option<Vec<RawCondition>>,
}

fn replica_failure(conditions: &[RawCondition]) -> Option<Box<ReplicaFailure>> {
    let failure = conditions.iter().find(|condition| condition.is("ReplicaFailure", "True"))?;
    let quota = failure.message.as_deref().and_then(quota_refusal);
    Some(Box::new(ReplicaFailure { reason: failure.reason().into(), quota }))
}

/// Reads `… exceeded quota: NAME, requested: cpu=2,memory=1Gi, used: …, limited: …`.
fn quota_refusal(message: &str) -> Option<QuotaRefusal> {
    let mut parts = clipped(message.split_once("exceeded quota")?.1).trim_start_matches([':', ' ']).split(", ");
    let name = parts.next()?.split(' ').next()?.to_owned();
    let amounts = |label: &str| -> Resources {
        let listed = parts.clone().find_map(|part| part.strip_prefix(label)).unwrap_or_default();
        let pairs = listed.split(',').filter_map(|pair| pair.split_once('='));
        pairs
            .map(|(name, amount)| (name.into(), Quantity(amount.into())))
            .filter(|(_, it)| it.value().is_some())
            .collect()
    };
    Some(QuotaRefusal {
        name,
        requested: amounts("requested: "),
        used: amounts("used: "),
        limited: amounts("limited: "),
    })
}

pub fn decode(encoded: Encoded<'_>, kind: &Kind) -> Decoded<Parsed<Workload>> {
    if *kind == Kind::REPLICATION_CONTROLLER {
        return workload(encoded, |selector: Option<PlainSelector>, template_labels| {
            let labels = selector.map(|it| it.0).filter(|labels| !labels.is_empty());
            Selection::Selector(Selector::of_labels(labels.as_ref().unwrap_or(template_labels)))
        });
    }
    let mut parsed = workload(encoded, |selector: Option<RawSelector>, template_labels| match selector {
        _ if *kind == Kind::CRON_JOB && template_labels.is_empty() => Selection::Nothing,
        _ if *kind == Kind::CRON_JOB => Selection::Selector(Selector::of_labels(template_labels)),
        Some(selector) => selector.compile().map_or_else(Selection::Unusable, Selection::Selector),
        // The API server generates a Job's, and its beta versions defaulted the others'.
        None if *kind == Kind::JOB || template_labels.is_empty() => Selection::Unset,
        None => Selection::Selector(Selector::of_labels(template_labels)),
    })?;
    if *kind == Kind::DEPLOYMENT {
        parsed.body.component = Component::of_deployment(encoded, &parsed.name);
    }
    Ok(parsed)
}

fn workload<'a, S: Deserialize<'a> + Default>(
    encoded: Encoded<'a>,
    selection: impl Fn(Option<S>, &Labels) -> Selection,
) -> Decoded<Parsed<Workload>> {
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec<S>, Status>>()?;
    let template = spec.template.or_else(|| spec.job_template?.spec?.template).unwrap_or_default();
    let (containers, resources) = template.spec.into_resources();
    let workload = Workload {
        selection: selection(spec.selector, &template.metadata.labels),
        replicas: spec.replicas,
        template_labels: template.metadata.labels,
        containers,
        resources,
        status: WorkloadStatus {
            replicas: status.replicas.or(status.desired_number_scheduled),
            ready_replicas: status.ready_replicas.or(status.number_ready),
        },
        failure: status.conditions.as_deref().and_then(replica_failure),
        component: None,
    };
    let last_transition = status.conditions.iter().flatten().filter_map(|it| it.last_transition_time).max();
    Ok(Parsed { last_transition, ..metadata.with(workload, is_katalyst_annotation) })
}

/// What upstream makes of the selector string in a `Scale`.
pub fn scale_selection(selector: &str) -> Selection {
    match Selector::parse_scale(selector) {
        Ok(selector) if selector.0.is_empty() => Selection::Unusable("its scale subresource gives no selector".into()),
        Ok(selector) => Selection::Selector(selector),
        Err(cause) => Selection::ScaleFails(format!("its selector {selector:?} is unusable: {cause}")),
    }
}

pub fn decode_scalable(json: &str, paths: Option<&ScalePaths>) -> Decoded<Parsed<Workload>> {
    let metadata = Encoded::Json(json).metadata()?;
    let object: Value = parse(json)?;
    let at = |path: &str| {
        let found = path.split('.').skip(1).try_fold(&object, |value, field| value.get(field));
        found.filter(|value| !value.is_null())
    };
    let replicas = paths.and_then(|paths| at(&paths.spec_replicas_path)?.as_i64());
    // A manifest has been through neither the CRD's defaults nor its controller.
    let is_manifest = metadata.uid.is_none() && at(".status").is_none();
    let selection = match paths {
        None => Selection::ScaleHidden("its scale subresource has not been read".into()),
        Some(paths) => match (replicas, paths.label_selector_path.as_deref().map(at)) {
            (None, Some(_)) | (_, Some(None)) if is_manifest => Selection::Unset,
            (None, _) if !is_manifest => {
                Selection::ScaleFails(format!("it has no number at {}", paths.spec_replicas_path))
            }
            (_, None) => Selection::Unusable(Selection::NO_SELECTOR_PATH.into()),
            (_, Some(None)) => scale_selection(""),
            (_, Some(Some(Value::String(selector)))) => scale_selection(selector),
            (_, Some(Some(_))) => Selection::ScaleFails("the value at its labelSelectorPath is not a string".into()),
        },
    };
    // Many custom kinds keep a pod template where the built-in ones do. It is only a bonus.
    let template = at(".spec.template").and_then(|it| Template::deserialize(it).ok()).unwrap_or_default();
    let status_replicas = paths.and_then(|paths| at(paths.status_replicas_path.as_ref()?)?.as_i64());
    let conditions = at(".status.conditions").and_then(|it| Vec::<RawCondition>::deserialize(it).ok());
    let (containers, resources) = template.spec.into_resources();
    let workload = Workload {
        selection,
        replicas,
        template_labels: template.metadata.labels,
        containers,
        resources,
        status: WorkloadStatus { replicas: status_replicas, ready_replicas: None },
        failure: conditions.as_deref().and_then(replica_failure),
        component: None,
    };
    Ok(metadata.with(workload, is_katalyst_annotation))
}

/// The fields that are decoded, by their numbers in Kubernetes's `generated.proto`.
pub mod protobuf {
    use crate::model::decode::protobuf::Type::*;
    use crate::model::decode::protobuf::{METADATA, Schema, Type};
    use crate::model::kinds::pod::protobuf::POD_CONDITIONS;
    use crate::model::kinds::pod_spec::protobuf::POD_SPEC;

    const CONDITIONS: Type =
        List(&Message(&[(1, "type", Text), (2, "status", Text), (4, "reason", Text), (5, "message", Text)]));

    const SELECTOR: Type =
        Message(&[(1, "matchLabels", Map(&Text)), (2, "matchExpressions", List(&Message(EXPRESSION)))]);
    const EXPRESSION: Schema = &[(1, "key", Text), (2, "operator", Text), (3, "values", List(&Text))];
    const TEMPLATE: Type =
        Message(&[(1, "metadata", Message(&[(11, "labels", Map(&Text))])), (2, "spec", Message(POD_SPEC))]);

    const SCALED_SPEC: Type = Message(&[(1, "replicas", Number), (2, "selector", SELECTOR), (3, "template", TEMPLATE)]);
    const REPLICA_STATUS: Type =
        Message(&[(1, "replicas", Number), (4, "readyReplicas", NonZero), (6, "conditions", CONDITIONS)]);

    pub const DEPLOYMENT: Schema = &[
        METADATA,
        (2, "spec", SCALED_SPEC),
        (
            3,
            "status",
            Message(&[(2, "replicas", NonZero), (7, "readyReplicas", NonZero), (6, "conditions", CONDITIONS)]),
        ),
    ];
    pub const REPLICA_SET: Schema = &[METADATA, (2, "spec", SCALED_SPEC), (3, "status", REPLICA_STATUS)];
    pub const STATEFUL_SET: Schema = &[
        METADATA,
        (2, "spec", SCALED_SPEC),
        (
            3,
            "status",
            Message(&[(2, "replicas", Number), (3, "readyReplicas", NonZero), (10, "conditions", CONDITIONS)]),
        ),
    ];
    pub const DAEMON_SET: Schema = &[
        METADATA,
        (2, "spec", Message(&[(1, "selector", SELECTOR), (2, "template", TEMPLATE)])),
        (
            3,
            "status",
            Message(&[
                (3, "desiredNumberScheduled", Number),
                (4, "numberReady", Number),
                (10, "conditions", CONDITIONS),
            ]),
        ),
    ];
    pub const REPLICATION_CONTROLLER: Schema = &[
        METADATA,
        (2, "spec", Message(&[(1, "replicas", Number), (2, "selector", Map(&Text)), (3, "template", TEMPLATE)])),
        (3, "status", REPLICA_STATUS),
    ];
    pub const JOB: Schema = &[
        METADATA,
        (2, "spec", Message(&[(4, "selector", SELECTOR), (6, "template", TEMPLATE)])),
        (3, "status", Message(&[(1, "conditions", POD_CONDITIONS)])),
    ];
    const JOB_TEMPLATE: Type = Message(&[(2, "spec", Message(&[(6, "template", TEMPLATE)]))]);
    pub const CRON_JOB: Schema = &[METADATA, (2, "spec", Message(&[(5, "jobTemplate", JOB_TEMPLATE)]))];
}
