//! From an object's JSON or protobuf to the record that is kept of it.
//!
//! Each kind is a row of [`table`] that names a [`Shape`]. Only the kept fields are decoded, so
//! environments, commands and unknown annotations never leave the bytes they came in.

mod cluster_api;
mod constraint;
mod definition;
mod error;
mod hpa;
mod pod;
mod raw;
mod vpa;
mod workload;

use serde::de::IgnoredAny;

pub use error::{DecodeError, Decoded, without_position};
pub use raw::{Encoded, ObjectIdentity};
pub use workload::scale_selection;

use crate::model::{Body, ClusterApi, JsonSize, Kind, Meta, Object, Observed, ScalePaths, Text, Version};
use crate::source::protobuf::Schema;
use raw::{Parsed, Raw};

/// In the JSON of one object, of most kinds.
pub const MAX_VALUES: usize = 50_000;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    Vpa,
    KatalystVpa,
    Pod,
    Workload,
    /// A custom owner. Without its CRD's paths, the scale subresource has to be asked.
    Scalable(Option<ScalePaths>),
    Definition,
    Hpa,
    Machine(ClusterApi),
    Pool(ClusterApi),
    Template,
    Node(ClusterApi),
    ConfigMap,
    Eviction,
    DisruptionBudget,
    LimitRange,
    Quota,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Projection {
    pub kind: Kind,
    pub shape: Shape,
}

/// The kinds that are read without anything having to refer to them.
pub fn table(api: &ClusterApi) -> Vec<Projection> {
    let rows = [
        (Kind::VPA, Shape::Vpa),
        (Kind::KATALYST_VPA, Shape::KatalystVpa),
        (Kind::CRD, Shape::Definition),
        (Kind::POD, Shape::Pod),
        (Kind::HPA, Shape::Hpa),
        (Kind::EVENT, Shape::Eviction),
        (Kind::DISRUPTION_BUDGET, Shape::DisruptionBudget),
        (Kind::LIMIT_RANGE, Shape::LimitRange),
        (Kind::QUOTA, Shape::Quota),
        (Kind::NODE, Shape::Node(api.clone())),
        (api.machine(), Shape::Machine(api.clone())),
    ];
    let owners = Kind::WELL_KNOWN.map(|kind| (kind, Shape::Workload));
    let pools = api.pools().map(|kind| (kind, Shape::Pool(api.clone())));
    rows.into_iter().chain(owners).chain(pools).map(|(kind, shape)| Projection { kind, shape }).collect()
}

/// Reads a manifest of one of the kinds in [`table`].
pub fn manifest(kind: &Kind, json: &str, namespace: &str) -> Decoded<Object> {
    let row = table(&ClusterApi::default()).into_iter().find(|row| row.kind == *kind);
    Ok(row.ok_or_else(|| DecodeError::OtherKind(kind.clone()))?.project(json, namespace)?.version.object)
}

impl Projection {
    pub fn is_namespaced(&self) -> bool {
        !matches!(self.shape, Shape::Definition | Shape::Node(_))
    }

    /// What is decoded or compared can take a hundred times the memory of its text.
    pub fn require_small(&self, json: &str) -> Decoded<()> {
        // A schema or an operator's status can be large in earnest, and little of either is kept.
        let limit =
            if matches!(self.shape, Shape::Definition | Shape::Scalable(_)) { 4 * MAX_VALUES } else { MAX_VALUES };
        if json.len() > limit && JsonSize::of(json.as_bytes()).values > limit {
            Err(DecodeError::TooLarge(limit))
        } else {
            Ok(())
        }
    }

    /// `namespace` is for a manifest that names none. The error names the field at fault.
    pub fn project(&self, json: &str, namespace: &str) -> Decoded<Observed> {
        self.require_small(json)?;
        let parsed = match &self.shape {
            Shape::Vpa => vpa::upstream(json),
            Shape::KatalystVpa => vpa::katalyst(json),
            Shape::Pod => pod::pod(Encoded::Json(json)),
            Shape::Eviction => pod::eviction(json),
            Shape::DisruptionBudget => constraint::disruption_budget(json),
            Shape::LimitRange => constraint::limit_range(json),
            Shape::Quota => constraint::quota(json),
            Shape::Workload => workload::well_known(Encoded::Json(json), &self.kind),
            Shape::Scalable(paths) => workload::scalable(json, paths.as_ref()),
            Shape::Definition => definition::definition(json),
            Shape::Hpa => hpa::hpa(json),
            Shape::Machine(api) => cluster_api::machine(json, api),
            Shape::Pool(api) => cluster_api::pool(json, api),
            Shape::Template => cluster_api::template(json),
            Shape::Node(api) => cluster_api::node(Encoded::Json(json), api),
            Shape::ConfigMap => config_map(json),
        };
        Ok(self.observed(parsed?, namespace))
    }

    /// Without its `managedFields`. `None` for an object that only its JSON can tell about: one that makes no sense, or
    /// may have too many values.
    pub fn project_protobuf(&self, message: &[u8], schema: Schema) -> Option<Observed> {
        let encoded = (message.len() <= MAX_VALUES).then_some(Encoded::Protobuf(message, schema))?;
        let parsed = match &self.shape {
            Shape::Pod => pod::pod(encoded),
            Shape::Workload => workload::well_known(encoded, &self.kind),
            Shape::Node(api) => cluster_api::node(encoded, api),
            _ => return None,
        };
        Some(self.observed(parsed.ok()?, ""))
    }

    /// For a cluster's objects, which exist whether or not they make sense. `None` if not even the
    /// name can be read.
    pub fn project_leniently(&self, json: &str) -> Option<Observed> {
        let cause = match self.project(json, "") {
            Ok(observed) => return Some(observed),
            Err(cause) => cause.to_string(),
        };
        let ObjectIdentity { name, namespace, uid, resource_version } = ObjectIdentity::of(json).ok()?;
        tracing::warn!(kind = %self.kind, %namespace, %name, cause, "cannot decode an object");
        let body = Body::Unreadable { cause, target: self.kind.is_vpa().then(|| vpa::target_only(json)).flatten() };
        let parsed = match self.require_small(json).and_then(|()| Raw::<IgnoredAny, IgnoredAny>::parse(json)) {
            Ok(raw) => raw.metadata.with(body, |_| false),
            Err(_) => Parsed::bare(name, namespace, Meta { uid, resource_version, ..Meta::default() }, body),
        };
        Some(self.observed(parsed, ""))
    }

    fn observed(&self, parsed: Parsed, namespace: &str) -> Observed {
        let Parsed { name, namespace: own, meta, body, recommendation, managed_fields } = parsed;
        let namespace = match (self.is_namespaced(), own.is_empty()) {
            (false, _) => Text::new(),
            (true, true) => namespace.into(),
            (true, false) => own,
        };
        let key = crate::model::Key { kind: self.kind.clone(), namespace, name };
        Observed { version: Version { object: Object { key, meta, body }, recommendation }, managed_fields }
    }
}

fn config_map(json: &str) -> Decoded<Parsed> {
    #[derive(serde::Deserialize)]
    struct ConfigMap {
        data: Option<Data>,
    }
    #[derive(serde::Deserialize)]
    struct Data {
        settings: Option<String>,
    }
    let settings = raw::parse::<ConfigMap>(json)?.data.and_then(|data| data.settings);
    Ok(Raw::<IgnoredAny, IgnoredAny>::parse(json)?.metadata.with(Body::ConfigMap { settings }, |_| false))
}
