//! Upstream's and Katalyst's VPAs, in any of their API versions.

use std::collections::BTreeMap;

use bytes::Bytes;
use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::Value;
use serde_json::value::{RawValue, to_raw_value};

use super::kept::Kept;
use crate::model::decode::{Decoded, Parsed, Raw, RawLink, RawSelector, non_empty, parse};
use crate::model::{
    ContainerRecommendation, IndexKey, Kind, Link, List, Recommendation, Resources, Role, Selector, Share, Text,
    has_variable, or_default,
};

const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Vpa {
    pub target: Option<Link>,
    /// `updateMode`, or Katalyst's `podUpdatingStrategy`, with the default filled in.
    pub mode: Text,
    /// Whether the VPA competes for pods: all do but an upstream VPA that is `Off` without a boost.
    pub active: bool,
    pub startup_boost: bool,
    /// The v1beta1 `spec.selector`, or why it is invalid.
    pub legacy_selector: Option<Result<Selector, String>>,
    pub policies: List<ContainerPolicy>,
    /// The object as JSON, less `managedFields`, last-applied, the counters and the recommendation.
    pub manifest: Bytes,
}

/// The modes that upstream knows.
#[derive(
    Clone,
    Copy,
    Debug,
    Serialize,
    Deserialize,
    utoipa::ToSchema,
    strum::Display,
    strum::VariantArray,
    strum::VariantNames,
)]
pub enum UpdateMode {
    Off,
    Initial,
    Recreate,
    InPlaceOrRecreate,
    InPlace,
    Auto,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ContainerPolicy {
    /// `*` is the default for containers without a policy of their own.
    pub container: Text,
    pub off: bool,
    pub controlled_resources: Option<Vec<String>>,
}

impl Vpa {
    /// Sets the mode of an upstream VPA. The manifest is left as it is.
    pub fn set_mode(&mut self, mode: Text) {
        self.mode = mode;
        self.active = self.applies_recommendations() || self.startup_boost;
    }

    /// Whether the VPA is known to apply its recommendations. With a startup boost, `Off` competes for pods, but
    /// applies none.
    pub fn applies_recommendations(&self) -> bool {
        self.mode != "Off" && !has_variable(&self.mode)
    }

    /// Whether upstream's updater considers the VPA.
    pub fn updates_running_pods(&self) -> bool {
        self.startup_boost || !matches!(self.mode.as_str(), "Off" | "Initial")
    }

    /// Whether a component has a part in what the VPA does.
    pub fn needs(&self, role: Role) -> bool {
        match role {
            Role::Recommender => true,
            Role::Updater => self.updates_running_pods(),
            Role::AdmissionController => self.active,
        }
    }

    /// Whether the updater evicts pods to resize them, at first or when all else fails.
    pub fn evicts(&self) -> bool {
        matches!(self.mode.as_str(), "Recreate" | "Auto" | "InPlaceOrRecreate")
    }

    pub fn resizes_in_place(&self) -> bool {
        matches!(self.mode.as_str(), "InPlace" | "InPlaceOrRecreate")
    }
}

impl Kept for Vpa {
    fn document(&self, _: &Kind) -> Value {
        serde_json::from_slice(&self.manifest).unwrap_or_default()
    }

    fn index_keys(&self, namespace: &str) -> Vec<IndexKey> {
        let selecting =
            self.legacy_selector.iter().flatten().flat_map(|selector| IndexKey::of_selector(namespace, selector));
        selecting.chain(self.target.as_ref().and_then(IndexKey::needed_by)).collect()
    }
}

impl Share for Vpa {
    fn share(&mut self, other: &Self) {
        self.policies.share(&other.policies);
    }
}

impl Share for ContainerPolicy {
    fn share(&mut self, other: &Self) {
        self.container.share(&other.container);
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Spec {
    target_ref: Option<RawLink>,
    /// Upstream ignores the selector, so no fault in it may spoil the rest.
    selector: Option<Box<RawValue>>,
    #[serde(deserialize_with = "or_default")]
    update_policy: UpdatePolicy,
    #[serde(deserialize_with = "or_default")]
    resource_policy: ResourcePolicy,
    startup_boost: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct UpdatePolicy {
    #[serde(default, deserialize_with = "mode")]
    update_mode: Option<Text>,
    pod_updating_strategy: Option<Text>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourcePolicy {
    container_policies: Option<Vec<RawPolicy>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawPolicy {
    container_name: Option<Text>,
    #[serde(default, deserialize_with = "mode")]
    mode: Option<Text>,
    controlled_resources: Option<Vec<String>>,
    startup_boost: Option<IgnoredAny>,
}

/// An unquoted `Off` arrives as false. It is read as it was meant, and the findings say that it is refused.
fn mode<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Text>, D::Error> {
    match Value::deserialize(deserializer)? {
        Value::Bool(false) => Ok(Some("Off".into())),
        other => Option::deserialize(other).map_err(serde::de::Error::custom),
    }
}

fn record(spec: Spec, mode: Text, manifest: Vec<u8>) -> Vpa {
    let policies = spec.resource_policy.container_policies.unwrap_or_default();
    Vpa {
        target: spec.target_ref.map(Link::from),
        mode,
        active: true,
        startup_boost: spec.startup_boost.is_some() || policies.iter().any(|it| it.startup_boost.is_some()),
        legacy_selector: spec
            .selector
            .map(|json| parse::<RawSelector>(json.get()).map_err(|it| it.to_string())?.compile()),
        policies: List::from_iter(policies.into_iter().map(|policy| ContainerPolicy {
            container: policy.container_name.unwrap_or_default(),
            off: policy.mode.as_deref() == Some("Off"),
            controlled_resources: policy.controlled_resources,
        })),
        manifest: manifest.into_boxed_slice().into(),
    }
}

pub fn decode(json: &str) -> Decoded<Parsed<Vpa>> {
    let Raw { metadata, mut spec, status: IgnoredAny } = Raw::<Spec, _>::parse(json)?;
    let (manifest, recommended) = manifest(json, &["recommendation"])?;
    let recommendation = recommendation(&recommended);
    let mode = non_empty(spec.update_policy.update_mode.take()).unwrap_or_else(|| "Recreate".into());
    let mut vpa = record(spec, Text::new(), manifest);
    vpa.set_mode(mode);
    Ok(Parsed { recommendation, ..metadata.with(vpa, |_| false) })
}

/// Upstream's recommendation, whatever other fields a later release gives it.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawRecommendation {
    container_recommendations: Option<Vec<RawContainer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct RawContainer {
    container_name: Option<Text>,
    #[serde(flatten)]
    bounds: Bounds,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Bounds {
    target: Resources,
    lower_bound: Resources,
    upper_bound: Resources,
    uncapped_target: Resources,
}

impl Bounds {
    fn of(self, container: Option<Text>) -> ContainerRecommendation {
        let Self { target, lower_bound, upper_bound, uncapped_target } = self;
        let container_name = container.unwrap_or_default();
        ContainerRecommendation { container_name, target, lower_bound, upper_bound, uncapped_target }
    }
}

/// A recommendation that has more than is known here is also kept as it is, so that nothing is lost.
fn recommendation(recommended: &Fields<'_>) -> Recommendation {
    let json = recommended.get("recommendation").map_or("null", |raw| raw.get());
    if let Ok(known) = serde_json::from_str::<Option<Recommendation>>(json) {
        return known.unwrap_or_default();
    }
    let containers = serde_json::from_str(json).ok().and_then(|raw: RawRecommendation| raw.container_recommendations);
    let containers = containers.into_iter().flatten().map(|container| container.bounds.of(container.container_name));
    Recommendation { containers: containers.collect(), verbatim: verbatim(recommended) }
}

fn verbatim(recommended: &Fields<'_>) -> Option<String> {
    serde_json::to_string(recommended).ok().filter(|_| !recommended.is_empty())
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct KatalystStatus {
    container_resources: Option<Vec<KatalystContainer>>,
    /// Where v1alpha2 has the containers' recommendations.
    recommend_resources: Option<KatalystRecommendations>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KatalystRecommendations {
    container_recommendations: Option<Vec<KatalystContainer>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct KatalystContainer {
    container_name: Option<Text>,
    requests: Option<Bounds>,
}

pub fn decode_katalyst(json: &str) -> Decoded<Parsed<Vpa>> {
    let Raw { metadata, mut spec, status } = Raw::<Spec, KatalystStatus>::parse(json)?;
    let recommending = ["containerResources", "podResources", "recommendResources"];
    let (manifest, recommended) = manifest(json, &recommending)?;
    let mode = non_empty(spec.update_policy.pod_updating_strategy.take()).unwrap_or_else(|| "Off".into());
    let vpa = Vpa { legacy_selector: None, ..record(spec, mode, manifest) };
    let containers = status.container_resources.or_else(|| status.recommend_resources?.container_recommendations);
    let containers = containers.into_iter().flatten().map(|it| it.requests.unwrap_or_default().of(it.container_name));
    let recommendation = Recommendation { containers: containers.collect(), verbatim: verbatim(&recommended) };
    Ok(Parsed { recommendation, ..metadata.with(vpa, |_| false) })
}

pub fn target_only(json: &str) -> Option<Link> {
    #[derive(Default, Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct Spec {
        target_ref: Option<RawLink>,
    }
    Raw::<Spec, IgnoredAny>::parse(json).ok()?.spec.target_ref.map(Link::from)
}

type Fields<'a> = BTreeMap<String, &'a RawValue>;

/// Takes one map out of an object's fields.
fn take<'a>(fields: &mut Fields<'a>, name: &str) -> serde_json::Result<Fields<'a>> {
    let map: Option<Option<Fields<'a>>> = fields.remove(name).map(|raw| serde_json::from_str(raw.get())).transpose()?;
    Ok(map.flatten().unwrap_or_default())
}

fn put_back(fields: &Fields<'_>) -> serde_json::Result<Option<Box<RawValue>>> {
    (!fields.is_empty()).then(|| to_raw_value(fields)).transpose()
}

/// The object without what changes at every write, so that two versions which differ only in
/// their recommendation have the same bytes, and the fields of `status` that hold that. Nothing
/// below the third level is decoded.
fn manifest<'a>(json: &'a str, recommending: &[&str]) -> serde_json::Result<(Vec<u8>, Fields<'a>)> {
    let mut object: Fields<'_> = serde_json::from_str(json)?;
    let (mut metadata, mut status) = (take(&mut object, "metadata")?, take(&mut object, "status")?);

    let mut annotations = take(&mut metadata, "annotations")?;
    annotations.remove(LAST_APPLIED);
    let annotations = put_back(&annotations)?;
    let mut metadata: Fields<'_> = metadata;
    metadata.extend(annotations.as_deref().map(|raw| ("annotations".to_owned(), raw)));
    metadata.retain(|name, _| !matches!(name.as_str(), "managedFields" | "resourceVersion" | "generation"));

    let recommended = recommending.iter().filter_map(|name| status.remove_entry(*name)).collect();

    let (metadata, status) = (put_back(&metadata)?, put_back(&status)?);
    let mut object: Fields<'_> = object;
    object.extend(metadata.as_deref().map(|raw| ("metadata".to_owned(), raw)));
    object.extend(status.as_deref().map(|raw| ("status".to_owned(), raw)));
    Ok((serde_json::to_vec(&object)?, recommended))
}
