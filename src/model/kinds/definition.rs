//! A CRD, as far as it decides whether and how its kind can be scaled. Its schema, nearly all of its bulk, is skipped.

use std::cmp::Reverse;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::kept::Kept;
use super::machine::Condition;
use crate::model::decode::{Decoded, Encoded, Parsed, Raw};
use crate::model::{IndexKey, Kind};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Definition {
    pub kind: Kind,
    pub namespaced: bool,
    pub served: Vec<ServedVersion>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ServedVersion {
    pub name: String,
    pub scale: Option<ScalePaths>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ScalePaths {
    pub spec_replicas_path: String,
    pub status_replicas_path: Option<String>,
    pub label_selector_path: Option<String>,
}

impl Definition {
    /// The only version that upstream asks, whichever one a reference names.
    pub fn preferred(&self) -> Option<&ServedVersion> {
        self.served.iter().max_by_key(|version| priority(&version.name))
    }

    /// `None` where a scale read in a namespace gives 404.
    pub fn scale(&self) -> Option<&ScalePaths> {
        self.preferred()?.scale.as_ref().filter(|_| self.namespaced)
    }
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Stability {
    Alpha,
    Beta,
    Stable,
}

/// Kubernetes prefers the more stable version, and then the higher numbers. Names of any other form come last, in
/// alphabetical order.
fn priority(version: &str) -> impl Ord {
    (stability_and_numbers(version), Reverse(version))
}

/// Reads `v1`, `v2beta3` or `v1alpha1`.
fn stability_and_numbers(version: &str) -> Option<(Stability, u32, Option<u32>)> {
    let numbered = version.strip_prefix('v')?;
    let rest = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
    let (stability, minor) = match (rest.strip_prefix("alpha"), rest.strip_prefix("beta")) {
        (Some(minor), _) => (Stability::Alpha, minor),
        (_, Some(minor)) => (Stability::Beta, minor),
        _ => rest.is_empty().then_some((Stability::Stable, ""))?,
    };
    let minor = if minor.is_empty() { None } else { Some(minor.parse().ok()?) };
    Some((stability, numbered.strip_suffix(rest)?.parse().ok()?, minor))
}

impl Kept for Definition {
    fn document(&self, _: &Kind) -> Value {
        json!({"spec": {
            "group": self.kind.group,
            "names": {"kind": self.kind.name},
            "scope": if self.namespaced { "Namespaced" } else { "Cluster" },
            "versions": Value::from_iter(self.served.iter().map(|version| {
                json!({"name": version.name, "subresources": {"scale": version.scale}})
            })),
        }})
    }

    fn index_keys(&self, _: &str) -> Vec<IndexKey> {
        vec![IndexKey::defines(&self.kind.group, &self.kind.name)]
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    group: String,
    names: Names,
    scope: Option<String>,
    versions: Option<Vec<RawVersion>>,
    /// In v1beta1 manifests, `version` and `subresources` stood for all versions.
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

pub fn decode(encoded: Encoded<'_>) -> Decoded<Parsed<Definition>> {
    let Raw { metadata, spec, status } = encoded.parse::<Raw<'_, Spec, Status>>()?;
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
    Ok(metadata.with(definition, |_| false).without_labels())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_preferred_version_is_the_first_in_the_order_of_kubernetes() {
        let order = ["v10", "v2", "v1", "v11beta2", "v10beta3", "v3beta1", "v12alpha1", "v11alpha2", "foo1", "foo10"];
        for (place, first) in order.iter().enumerate() {
            let served = order[place..].iter().map(|name| ServedVersion { name: name.to_string(), scale: None });
            let definition = Definition { kind: Kind::default(), namespaced: true, served: served.collect() };
            assert_eq!(definition.preferred().unwrap().name, *first);
        }
    }
}
