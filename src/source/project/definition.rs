//! CRDs. Their schemas, nearly all of their bulk, are skipped.

use serde::Deserialize;

use super::error::Decoded;
use super::raw::{Parsed, Raw};
use crate::model::{Body, Condition, Definition, Kind, ScalePaths, ServedVersion};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    group: String,
    names: Names,
    scope: Option<String>,
    versions: Option<Vec<RawVersion>>,
    /// In v1beta1 manifests, these two stood for all versions.
    version: Option<String>,
    subresources: Option<Subresources>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Names {
    kind: String,
}

#[derive(Deserialize)]
struct RawVersion {
    name: String,
    served: Option<bool>,
    subresources: Option<Subresources>,
}

#[derive(Clone, Deserialize)]
struct Subresources {
    scale: Option<ScalePaths>,
}

#[derive(Default, Deserialize)]
struct Status {
    conditions: Option<Vec<Condition>>,
}

pub fn definition(json: &str) -> Decoded<Parsed> {
    let Raw { metadata, spec, status } = Raw::<Spec, Status>::parse(json)?;
    let mut conditions = status.conditions.iter().flatten();
    let is_rejected = conditions.any(|it| it.r#type == "NamesAccepted" && it.status == "False");
    let only = spec.version.map(|name| RawVersion { name, served: Some(true), subresources: None });
    let versions = spec.versions.unwrap_or_else(|| Vec::from_iter(only));
    let served = versions.into_iter().filter(|version| version.served == Some(true) && !is_rejected);
    let definition = Definition {
        kind: Kind::new(&spec.group, &spec.names.kind),
        namespaced: spec.scope.as_deref() != Some("Cluster"),
        served: Vec::from_iter(served.map(|version| {
            let subresources = version.subresources.or_else(|| spec.subresources.clone());
            ServedVersion { name: version.name, scale: subresources.and_then(|it| it.scale) }
        })),
    };
    Ok(metadata.with(Body::Definition(definition), |_| false).without_labels())
}
