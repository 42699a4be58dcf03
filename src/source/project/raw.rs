//! What the JSON of all kinds has in common. A null is everywhere the same as an absent field.

use std::collections::BTreeMap;

use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::{DecodeError, Decoded, without_position};
use crate::model::{
    Body, Labels, Link, Meta, Owner, Recommendation, Requirement, Selector, Test, Time, clipped, or_default,
};

/// Decodes JSON, and only if that fails again, slowly, to find the field at fault.
pub fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Decoded<T> {
    serde_json::from_str(json).or_else(|_| {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_str(json)).map_err(|error| {
            // serde words its messages for programmers, and offers nothing but their text.
            let cause = clipped(&without_position(error.inner())).to_owned();
            let hint = if cause.ends_with("expected a string") { "; in YAML, put text in quotes" } else { "" };
            let cause = cause
                .rsplit_once("expected struct ")
                .map_or(cause.clone(), |(start, _)| format!("{start}expected a map"));
            DecodeError::Field { path: error.path().to_string(), cause: cause + hint }
        })
    })
}

pub fn labels<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Labels, D::Error> {
    let labels: BTreeMap<String, Option<String>> = or_default(deserializer)?;
    Ok(labels.into_iter().map(|(key, value)| (key, value.unwrap_or_default())).collect())
}

pub fn non_empty(text: Option<String>) -> Option<String> {
    text.filter(|text| !text.is_empty())
}

#[derive(Deserialize)]
#[serde(bound = "Spec: Deserialize<'de> + Default, Status: Deserialize<'de> + Default")]
pub struct Raw<'a, Spec, Status> {
    #[serde(borrow, default, deserialize_with = "or_default")]
    pub metadata: RawMeta<'a>,
    #[serde(default, deserialize_with = "or_default")]
    pub spec: Spec,
    #[serde(default, deserialize_with = "or_default")]
    pub status: Status,
}

impl<'a, Spec: Deserialize<'a> + Default, Status: Deserialize<'a> + Default> Raw<'a, Spec, Status> {
    pub fn parse(json: &'a str) -> Decoded<Self> {
        parse(json)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RawMeta<'a> {
    name: Option<String>,
    namespace: Option<String>,
    pub uid: Option<String>,
    resource_version: Option<String>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "labels")]
    pub labels: Labels,
    #[serde(borrow)]
    annotations: Option<BTreeMap<String, &'a RawValue>>,
    owner_references: Option<Vec<RawLink>>,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawLink {
    api_version: Option<String>,
    kind: Option<String>,
    name: Option<String>,
    controller: Option<bool>,
}

impl From<RawLink> for Link {
    fn from(RawLink { api_version, kind, name, .. }: RawLink) -> Self {
        let [api_version, kind, name] = [api_version, kind, name].map(Option::unwrap_or_default);
        Self { api_version, kind, name }
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RawCondition {
    r#type: Option<String>,
    status: Option<String>,
    reason: Option<String>,
    /// Anyone's text, which is never kept.
    pub message: Option<String>,
    pub last_transition_time: Option<Time>,
}

impl RawCondition {
    pub fn is(&self, r#type: &str, status: &str) -> bool {
        self.r#type.as_deref() == Some(r#type) && self.status.as_deref() == Some(status)
    }

    /// A reason is one word by convention, and only that is kept.
    pub fn reason(&self) -> String {
        self.reason.iter().flat_map(|reason| reason.chars()).take_while(char::is_ascii_alphanumeric).take(64).collect()
    }
}

/// A record that has yet to be given its key.
pub struct Parsed {
    pub name: String,
    pub namespace: String,
    pub meta: Meta,
    pub body: Body,
    pub recommendation: Recommendation,
    pub managed_fields: Option<Box<str>>,
}

impl Parsed {
    pub fn bare(name: String, namespace: String, meta: Meta, body: Body) -> Self {
        Self { name, namespace, meta, body, recommendation: Recommendation::default(), managed_fields: None }
    }

    pub fn without_labels(mut self) -> Self {
        self.meta.labels.clear();
        self
    }

    /// For a kind that no selector matches, and that lies on no pod's way to its controller.
    pub fn unrelated(mut self) -> Self {
        self.meta.owners.clear();
        self.without_labels()
    }
}

impl RawMeta<'_> {
    pub fn annotation(&self, key: &str) -> Option<String> {
        serde_json::from_str(self.annotations.as_ref()?.get(key)?.get()).ok()
    }

    pub fn with(self, body: Body, keeps_annotation: impl Fn(&str) -> bool) -> Parsed {
        // A bound that a manifest gives as a bare number means what it would in quotes.
        let text = |raw: &RawValue| serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().to_owned());
        let is_kept = |key: &str| key.starts_with(Meta::ACCEPT) || keeps_annotation(key);
        let annotations = self.annotations.into_iter().flatten().filter(|(key, _)| is_kept(key));
        let owner = |raw: RawLink| Owner { controller: raw.controller == Some(true), link: raw.into() };
        let meta = Meta {
            uid: self.uid.unwrap_or_default(),
            resource_version: self.resource_version.unwrap_or_default(),
            generation: self.generation.unwrap_or_default(),
            created: self.creation_timestamp,
            deleting: self.deletion_timestamp,
            labels: self.labels,
            annotations: annotations.map(|(key, value)| (key, text(value))).collect(),
            owners: self.owner_references.into_iter().flatten().map(owner).collect(),
        };
        Parsed {
            managed_fields: self.managed_fields.map(|raw| raw.get().into()),
            ..Parsed::bare(self.name.unwrap_or_default(), self.namespace.unwrap_or_default(), meta, body)
        }
    }
}

/// The least that an API server guarantees of an object.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectIdentity {
    pub name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
}

impl ObjectIdentity {
    pub fn of(json: &str) -> Decoded<Self> {
        #[derive(Deserialize)]
        struct Holder {
            metadata: ObjectIdentity,
        }
        Ok(parse::<Holder>(json)?.metadata)
    }
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct RawSelector {
    #[serde(deserialize_with = "labels")]
    match_labels: Labels,
    match_expressions: Option<Vec<RawExpression>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct RawExpression {
    key: String,
    operator: String,
    values: Option<Vec<String>>,
}

impl RawSelector {
    pub fn compile(self) -> Result<Selector, String> {
        let equalities = self.match_labels.into_iter().map(|(key, value)| Requirement::new(&key, Test::Equals(value)));
        let expressions =
            self.match_expressions.into_iter().flatten().map(|RawExpression { key, operator, values }| {
                let values = values.unwrap_or_default();
                let test = match (operator.as_str(), values.is_empty()) {
                    ("In", _) => Test::In(values),
                    ("NotIn", _) => Test::NotIn(values),
                    ("Exists", true) => Test::Exists,
                    ("DoesNotExist", true) => Test::DoesNotExist,
                    ("Exists" | "DoesNotExist", false) => return Err(format!("{operator} takes no values")),
                    _ => return Err(format!("{operator:?} is not a selector operator")),
                };
                Requirement::new(&key, test)
            });
        equalities.chain(expressions).collect::<Result<_, _>>().map(Selector)
    }
}
