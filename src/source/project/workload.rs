//! The well-known owners, and custom owners as their scale subresource would show them.

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::error::Decoded;
use super::pod::PodSpec;
use super::raw::{self, Encoded, Parsed, Raw, RawCondition, RawSelector, labels};
use crate::model::{
    Body, Kind, Labels, Quantity, QuotaRefusal, ReplicaFailure, Resources, ScalePaths, Selection, Selector, Workload,
    WorkloadStatus, clipped, or_default,
};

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

pub fn well_known(encoded: Encoded<'_>, kind: &Kind) -> Decoded<Parsed> {
    if *kind == Kind::REPLICATION_CONTROLLER {
        return workload(encoded, |selector: Option<PlainSelector>, template_labels| {
            let labels = selector.map(|it| it.0).filter(|labels| !labels.is_empty());
            Selection::Selector(Selector::of_labels(labels.as_ref().unwrap_or(template_labels)))
        });
    }
    workload(encoded, |selector: Option<RawSelector>, template_labels| match selector {
        _ if *kind == Kind::CRON_JOB && template_labels.is_empty() => Selection::Nothing,
        _ if *kind == Kind::CRON_JOB => Selection::Selector(Selector::of_labels(template_labels)),
        Some(selector) => selector.compile().map_or_else(Selection::Unusable, Selection::Selector),
        // The API server generates a Job's, and its beta versions defaulted the others'.
        None if *kind == Kind::JOB || template_labels.is_empty() => Selection::Unset,
        None => Selection::Selector(Selector::of_labels(template_labels)),
    })
}

fn workload<'a, S: Deserialize<'a> + Default>(
    encoded: Encoded<'a>,
    selection: impl Fn(Option<S>, &Labels) -> Selection,
) -> Decoded<Parsed> {
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec<S>, Status>>()?;
    let template = spec.template.or_else(|| spec.job_template?.spec?.template).unwrap_or_default();
    let (containers, resources) = template.spec.into_resources();
    let workload = Workload {
        selection: selection(spec.selector, &template.metadata.labels),
        replicas: spec.replicas,
        template_labels: template.metadata.labels,
        containers,
        resources,
        status: WorkloadStatus { replicas: status.replicas, ready_replicas: status.ready_replicas },
        failure: status.conditions.as_deref().and_then(replica_failure),
    };
    Ok(metadata.with(Body::Workload(workload), is_katalyst_annotation))
}

/// What upstream makes of the selector string in a `Scale`.
pub fn scale_selection(selector: &str) -> Selection {
    match Selector::parse_scale(selector) {
        Ok(selector) if selector.0.is_empty() => Selection::Unusable("its scale subresource gives no selector".into()),
        Ok(selector) => Selection::Selector(selector),
        Err(cause) => Selection::ScaleFails(format!("its selector {selector:?} is unusable: {cause}")),
    }
}

pub fn scalable(json: &str, paths: Option<&ScalePaths>) -> Decoded<Parsed> {
    let metadata = Raw::<IgnoredAny, IgnoredAny>::parse(json)?.metadata;
    let object: Value = raw::parse(json)?;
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
    };
    Ok(metadata.with(Body::Workload(workload), is_katalyst_annotation))
}
