//! Where a kind is served. Discovery needs no rights, so it also works where CRDs may not be read.

use std::collections::BTreeMap;

use kube::core::{ApiResource, GroupVersionKind};
use serde::Deserialize;

use super::client::{Client, Fault};
use crate::model::Kind;

#[derive(Clone, Debug)]
pub struct Resource {
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
    pub scalable: bool,
}

#[derive(Deserialize)]
struct Groups {
    groups: Vec<Group>,
}

#[derive(Deserialize)]
struct Group {
    #[serde(default)]
    name: String,
    /// In order of preference.
    versions: Vec<GroupVersion>,
}

#[derive(Deserialize)]
struct GroupVersion {
    version: String,
}

#[derive(Deserialize)]
struct Resources {
    resources: Vec<Listed>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    kind: String,
    namespaced: bool,
}

/// Names come from other people's objects, and must stay one segment of a path.
pub fn segment(name: &str) -> String {
    const UNSAFE: &percent_encoding::AsciiSet = &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.');
    percent_encoding::utf8_percent_encode(name, UNSAFE).to_string()
}

fn found<T>(answer: Result<T, Fault>) -> Result<Option<T>, Fault> {
    match answer {
        Err(Fault::NotFound) => Ok(None),
        answer => answer.map(Some),
    }
}

/// A resource name that is known without asking.
pub fn fixed_plural(kind: &Kind) -> Option<String> {
    let built_in = kind.facts().resource.map(|(_, plural)| plural.to_owned());
    built_in.or_else(|| kind.is_vpa().then(|| format!("{}s", kind.name.to_ascii_lowercase())))
}

/// What the resource name is by convention, for want of discovery.
pub fn usual_plural(kind: &Kind) -> String {
    ApiResource::from_gvk(&GroupVersionKind::gvk(&kind.group, "", &kind.name)).plural
}

/// Every group, with its versions.
pub async fn groups(client: &Client) -> Result<BTreeMap<String, Vec<String>>, Fault> {
    let versions = |group: Group| (group.name, group.versions.into_iter().map(|it| it.version).collect());
    Ok(client.get::<Groups>("/apis").await?.groups.into_iter().map(versions).collect())
}

async fn resources(client: &Client, group: &str, version: &str) -> Result<Vec<Listed>, Fault> {
    let listed = found(client.get::<Resources>(&format!("/apis/{}/{}", segment(group), segment(version))).await)?;
    Ok(listed.map(|it| it.resources).unwrap_or_default())
}

pub async fn kinds(client: &Client, group: &str, versions: &[String]) -> Result<Vec<Kind>, Fault> {
    let mut kinds = Vec::new();
    for version in versions {
        let served = resources(client, group, version).await?.into_iter().filter(|it| !it.name.contains('/'));
        kinds.extend(served.map(|it| Kind::new(group, &it.kind)));
    }
    Ok(kinds)
}

/// Finds a kind in the pinned version, or else in the most preferred one that has the kind.
pub async fn locate(client: &Client, kind: &Kind, pinned: Option<&str>) -> Result<Option<Resource>, Fault> {
    // Built-in kinds never move, so asking would only slow a start.
    if let Some((version, plural)) = kind.facts().resource {
        let namespaced = kind.facts().is_namespaced;
        return Ok(Some(Resource { version: version.into(), plural: plural.into(), namespaced, scalable: false }));
    }
    if !kind.group.starts_with(|c: char| c.is_ascii_alphanumeric()) {
        return Ok(None);
    }
    let path = format!("/apis/{}", segment(&kind.group));
    let versions = found(client.get::<Group>(&path).await)?.map(|group| group.versions);
    for GroupVersion { version } in versions.into_iter().flatten() {
        if pinned.is_some_and(|pinned| pinned != version) {
            continue;
        }
        let served = resources(client, &kind.group, &version).await?;
        let is_it = |it: &&Listed| !it.name.contains('/') && Kind::new("", &it.kind).answers_to(&kind.name);
        if let Some(Listed { name, namespaced, .. }) = served.iter().find(is_it) {
            let scalable = served.iter().any(|it| it.name.strip_suffix("/scale") == Some(name));
            return Ok(Some(Resource { version, plural: name.clone(), namespaced: *namespaced, scalable }));
        }
    }
    Ok(None)
}
