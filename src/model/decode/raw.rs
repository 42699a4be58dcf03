//! What all kinds have in common. A null is everywhere the same as an absent field.

use serde::de::IgnoredAny;
use serde::{Deserialize, Deserializer};
use serde_json::value::RawValue;

use super::error::{DecodeError, Decoded, without_position};
use super::protobuf::{self, Schema};
use crate::model::{
    Labels, Link, List, Map, MapVisitor, Meta, Owner, Recommendation, Requirement, Selector, Test, Text, Time, clipped,
    or_default,
};

#[derive(Clone, Copy)]
pub enum Encoded<'a> {
    Json(&'a str),
    Protobuf(&'a [u8], Schema),
}

impl<'a> Encoded<'a> {
    pub fn parse<T: Deserialize<'a>>(self) -> Decoded<T> {
        match self {
            Self::Json(json) => parse(json),
            Self::Protobuf(message, schema) => Ok(protobuf::decode(message, schema)?),
        }
    }

    /// Passes over the spec and the status, whatever their shape.
    pub fn metadata(self) -> Decoded<RawMeta<'a>> {
        Ok(self.parse::<Raw<'a, IgnoredAny, IgnoredAny>>()?.metadata)
    }
}

/// Decodes JSON. Only if that fails is the JSON decoded again, slowly, to find the field at fault.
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
    struct WithNulls(Labels);

    impl<'de> Deserialize<'de> for WithNulls {
        fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
            deserializer.deserialize_map(MapVisitor(Option::unwrap_or_default)).map(Self)
        }
    }
    Ok(Option::deserialize(deserializer)?.map(|WithNulls(labels)| labels).unwrap_or_default())
}

/// An annotation's value. Most are not kept, and so are not even copied.
#[derive(Clone)]
enum Annotation<'a> {
    Json(&'a RawValue),
    Plain(&'a str),
}

impl<'de: 'a, 'a> Deserialize<'de> for Annotation<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.is_human_readable() {
            true => Deserialize::deserialize(deserializer).map(Self::Json),
            false => Deserialize::deserialize(deserializer).map(Self::Plain),
        }
    }
}

impl Annotation<'_> {
    fn text(&self) -> Text {
        match self {
            // A bound that a manifest gives as a bare number means what it would in quotes.
            Self::Json(raw) => serde_json::from_str(raw.get()).unwrap_or_else(|_| raw.get().into()),
            Self::Plain(text) => (*text).into(),
        }
    }
}

pub fn non_empty(text: Option<Text>) -> Option<Text> {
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
    name: Option<Text>,
    namespace: Option<Text>,
    pub uid: Option<Text>,
    resource_version: Option<Text>,
    generation: Option<i64>,
    creation_timestamp: Option<Time>,
    deletion_timestamp: Option<Time>,
    #[serde(deserialize_with = "labels")]
    pub labels: Labels,
    #[serde(borrow)]
    annotations: Option<Map<Annotation<'a>>>,
    owner_references: Option<Vec<RawLink>>,
    #[serde(borrow)]
    managed_fields: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RawLink {
    api_version: Option<Text>,
    kind: Option<Text>,
    name: Option<Text>,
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
    r#type: Option<Text>,
    status: Option<Text>,
    reason: Option<Text>,
    /// Anyone's text, which is never kept.
    pub message: Option<Text>,
    pub last_transition_time: Option<Time>,
}

impl RawCondition {
    pub fn is(&self, r#type: &str, status: &str) -> bool {
        self.r#type.as_deref() == Some(r#type) && self.status.as_deref() == Some(status)
    }

    /// A reason is one word by convention, and only that is kept.
    pub fn reason(&self) -> Text {
        self.reason.iter().flat_map(|reason| reason.chars()).take_while(char::is_ascii_alphanumeric).take(64).collect()
    }
}

/// A record that has yet to be given its key.
pub struct Parsed<B> {
    pub name: Text,
    pub namespace: Text,
    pub meta: Meta,
    pub body: B,
    pub recommendation: Recommendation,
    pub managed_fields: Option<Box<str>>,
    pub last_transition: Option<Time>,
}

impl<B> Parsed<B> {
    pub fn bare(name: Text, namespace: Text, meta: Meta, body: B) -> Self {
        Self {
            name,
            namespace,
            meta,
            body,
            recommendation: Recommendation::default(),
            managed_fields: None,
            last_transition: None,
        }
    }

    pub fn map<T>(self, wrap: impl FnOnce(B) -> T) -> Parsed<T> {
        let Self { name, namespace, meta, body, recommendation, managed_fields, last_transition } = self;
        Parsed { name, namespace, meta, body: wrap(body), recommendation, managed_fields, last_transition }
    }

    pub fn without_labels(mut self) -> Self {
        self.meta.labels = Labels::new();
        self
    }

    /// For a kind that no selector matches, and that lies on no pod's way to its controller.
    pub fn unrelated(mut self) -> Self {
        self.meta.owners = List::new();
        self.without_labels()
    }
}

impl RawMeta<'_> {
    pub fn annotation(&self, key: &str) -> Option<Text> {
        self.annotations.as_ref()?.get(key).map(Annotation::text)
    }

    pub fn with<B>(self, body: B, keeps_annotation: impl Fn(&str) -> bool) -> Parsed<B> {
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
            annotations: annotations.map(|(key, value)| (key, value.text())).collect(),
            owners: self.owner_references.unwrap_or_default().into_iter().map(owner).collect(),
        };
        Parsed {
            last_transition: None,
            managed_fields: self.managed_fields.map(|raw| raw.get().into()),
            ..Parsed::bare(self.name.unwrap_or_default(), self.namespace.unwrap_or_default(), meta, body)
        }
    }
}

/// The least that an API server guarantees of an object.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
pub struct ObjectIdentity {
    pub name: Text,
    pub namespace: Text,
    pub uid: Text,
    pub resource_version: Text,
}

impl ObjectIdentity {
    pub fn of(json: &str) -> Decoded<Self> {
        Self::decode(Encoded::Json(json))
    }

    pub fn decode(encoded: Encoded<'_>) -> Decoded<Self> {
        #[derive(Deserialize)]
        struct Holder {
            metadata: ObjectIdentity,
        }
        Ok(encoded.parse::<Holder>()?.metadata)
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
    key: Text,
    operator: Text,
    values: Option<List<Text>>,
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
        equalities.chain(expressions).collect::<Result<Vec<_>, _>>().map(|requirements| Selector(requirements.into()))
    }
}
