//! Where a kind is served. Discovery needs no rights, so it also works where CRDs may not be read.

use serde::Deserialize;

use super::client::{Client, Fault};
use crate::model::Kind;

/// These never move, so asking would only slow a start.
const BUILT_IN: [(Kind, &str, &str); 12] = [
    (Kind::POD, "v1", "pods"),
    (Kind::NODE, "v1", "nodes"),
    (Kind::CONFIG_MAP, "v1", "configmaps"),
    (Kind::REPLICATION_CONTROLLER, "v1", "replicationcontrollers"),
    (Kind::DEPLOYMENT, "v1", "deployments"),
    (Kind::REPLICA_SET, "v1", "replicasets"),
    (Kind::STATEFUL_SET, "v1", "statefulsets"),
    (Kind::DAEMON_SET, "v1", "daemonsets"),
    (Kind::JOB, "v1", "jobs"),
    (Kind::CRON_JOB, "v1", "cronjobs"),
    (Kind::HPA, "v2", "horizontalpodautoscalers"),
    (Kind::CRD, "v1", "customresourcedefinitions"),
];

#[derive(Clone, Debug)]
pub struct Resource {
    pub version: String,
    pub plural: String,
    pub namespaced: bool,
    pub scalable: bool,
}

#[derive(Deserialize)]
struct Group {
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
    let built_in = BUILT_IN.into_iter().find(|(listed, ..)| listed == kind).map(|(.., plural)| plural.to_owned());
    built_in.or_else(|| kind.is_vpa().then(|| format!("{}s", kind.name.to_ascii_lowercase())))
}

/// In the pinned version, or else the most preferred one that has the kind.
pub async fn locate(client: &Client, kind: &Kind, pinned: Option<&str>) -> Result<Option<Resource>, Fault> {
    if let Some((kind, version, plural)) = BUILT_IN.into_iter().find(|(listed, ..)| listed == kind) {
        let namespaced = kind != Kind::NODE && kind != Kind::CRD;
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
        let served = found(client.get::<Resources>(&format!("{path}/{}", segment(&version))).await)?;
        let served = served.map(|it| it.resources).unwrap_or_default();
        let is_it = |it: &&Listed| !it.name.contains('/') && Kind::new("", &it.kind).answers_to(&kind.name);
        if let Some(Listed { name, namespaced, .. }) = served.iter().find(is_it) {
            let scalable = served.iter().any(|it| it.name.strip_suffix("/scale") == Some(name));
            return Ok(Some(Resource { version, plural: name.clone(), namespaced: *namespaced, scalable }));
        }
    }
    Ok(None)
}
