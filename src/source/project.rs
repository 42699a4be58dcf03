//! From an object's JSON or protobuf to the record that is kept of it, for whichever kind a source has.

use crate::model::decode::protobuf::Schema;
use crate::model::decode::{DecodeError, Decoded, Encoded, ObjectIdentity, Parsed};
use crate::model::kinds::{machine, node, vpa, workload};
use crate::model::{Body, ClusterApi, JsonSize, Key, Kind, Meta, Object, Observed, ScalePaths, Text, Version};

/// How many values the JSON of one object may have, for most kinds.
const MAX_VALUES: usize = 50_000;

/// How a kind is decoded, with the settings that this takes.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Shape {
    /// As its row in the table of kinds says.
    BuiltIn,
    Vpa,
    KatalystVpa,
    /// A custom owner. Without its CRD's paths, the scale subresource has to be asked.
    Scalable(Option<ScalePaths>),
    Machine(ClusterApi),
    Pool(ClusterApi),
    Template,
    Node(ClusterApi),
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
        (Kind::NODE, Shape::Node(api.clone())),
        (api.machine(), Shape::Machine(api.clone())),
    ];
    // Of ConfigMaps, only the one with the settings is read, and only where a flag names it.
    let built_in =
        Kind::built_in().filter(|kind| **kind != Kind::CONFIG_MAP).map(|kind| (kind.clone(), Shape::BuiltIn));
    let pools = api.pools().map(|kind| (kind, Shape::Pool(api.clone())));
    rows.into_iter().chain(built_in).chain(pools).map(|(kind, shape)| Projection { kind, shape }).collect()
}

/// The row of [`table`] for a kind that does not depend on Cluster API's group.
pub fn row(kind: &Kind) -> Option<Projection> {
    table(&ClusterApi::default()).into_iter().find(|row| row.kind == *kind)
}

/// Reads a manifest of one of the kinds in [`table`].
pub fn manifest(kind: &Kind, json: &str, namespace: &str) -> Decoded<Object> {
    let row = row(kind).ok_or_else(|| DecodeError::OtherKind(kind.clone()))?;
    Ok(row.project(json, namespace)?.version.object)
}

impl Projection {
    pub fn is_namespaced(&self) -> bool {
        self.kind.facts().is_namespaced
    }

    pub fn owns_pods(&self) -> bool {
        Kind::WELL_KNOWN.contains(&self.kind) || matches!(self.shape, Shape::Scalable(_))
    }

    /// What is decoded or compared can take a hundred times the memory of its text.
    pub fn require_small(&self, json: &str) -> Decoded<()> {
        // A schema or an operator's status can be large in earnest, and little of either is kept.
        let limit = if self.kind == Kind::CRD || matches!(self.shape, Shape::Scalable(_)) {
            4 * MAX_VALUES
        } else {
            MAX_VALUES
        };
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
            Shape::Vpa => vpa::decode(json)?.map(Body::Vpa),
            Shape::KatalystVpa => vpa::decode_katalyst(json)?.map(Body::Vpa),
            Shape::Scalable(paths) => workload::decode_scalable(json, paths.as_ref())?.map(Body::Workload),
            Shape::Machine(api) => machine::decode(json, api)?.map(Body::Machine),
            Shape::Pool(api) => machine::decode_pool(json, api)?.map(Body::Pool),
            Shape::Template => machine::decode_template(json)?.map(Body::Template),
            Shape::BuiltIn | Shape::Node(_) => self.built_in(Encoded::Json(json))?,
        };
        Ok(self.observed(parsed, namespace))
    }

    /// What is kept of a message, without its `managedFields`. `None` for an object that only its JSON can tell about:
    /// one that makes no sense, or may have too many values.
    pub fn project_protobuf(&self, message: &[u8], schema: Schema) -> Option<Observed> {
        let encoded = (message.len() <= MAX_VALUES).then_some(Encoded::Protobuf(message, schema))?;
        Some(self.observed(self.built_in(encoded).ok()?, ""))
    }

    fn built_in(&self, encoded: Encoded<'_>) -> Decoded<Parsed<Body>> {
        match (&self.shape, self.kind.facts().decode) {
            (Shape::Node(api), _) => Ok(node::decode(encoded, api)?.map(Body::Node)),
            (_, Some(decode)) => decode(encoded, &self.kind),
            (_, None) => Err(DecodeError::OtherKind(self.kind.clone())),
        }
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
        let parsed = match self.require_small(json).and_then(|()| Encoded::Json(json).metadata()) {
            Ok(metadata) => metadata.with(body, |_| false),
            Err(_) => Parsed::bare(name, namespace, Meta { uid, resource_version, ..Meta::default() }, body),
        };
        Some(self.observed(parsed, ""))
    }

    fn observed(&self, parsed: Parsed<Body>, namespace: &str) -> Observed {
        let Parsed { name, namespace: own, meta, body, recommendation, managed_fields, last_transition } = parsed;
        let namespace = match (self.is_namespaced(), own.is_empty()) {
            (false, _) => Text::new(),
            (true, true) => namespace.into(),
            (true, false) => own,
        };
        let key = Key { kind: self.kind.clone(), namespace, name };
        Observed {
            version: Version { object: Object { key, meta, body }, recommendation },
            managed_fields,
            last_transition,
        }
    }
}
