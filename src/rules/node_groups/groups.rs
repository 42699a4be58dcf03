//! Which Cluster API resources cluster-autoscaler treats as node groups, and why the others are not.
//!
//! Each is judged on its own, so one with bad bounds never hides the rest, as it does upstream.

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::model::{
    Body, ClusterApi, FixedGroup, Key, Object, Pool, Presence, Quantity, Range, Read, Resources, Settings, Text, View,
};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct NodeGroup {
    /// `Kind/namespace/name`.
    pub id: String,
    /// Null where a configured id names nothing.
    pub object: Option<Key>,
    pub cluster: Option<String>,
    pub min_size: Option<i64>,
    pub max_size: Option<i64>,
    pub replicas: Option<i64>,
    /// Whether its bounds come from `--nodes` or the ConfigMap, rather than annotations.
    pub configured: bool,
    /// Why it is not a node group. Absent if it is one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub reason: Option<Rejection>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

/// Why a candidate is not a node group. The first reason that applies is given.
///
/// - `OwnedByMachineDeployment`: It is a MachineSet whose MachineDeployment is scaled in its place.
/// - `FilteredOut`: No discovery spec matches it.
/// - `InvalidBounds`: A size is not an integer of 0 or more, or the maximum is below the minimum. A missing size
///   counts as 0.
/// - `NoBounds`: Both sizes are missing or 0.
/// - `Paused`: It has the annotation `cluster.x-k8s.io/paused`, even as "false". `spec.paused` does not count.
/// - `ZeroWithoutCapacity`: It is at zero replicas and a node's CPU or memory is not known, or a capacity
///   annotation does not parse.
/// - `NotFound`: `--nodes` or the ConfigMap names it, but there is no such resource.
/// - `Unknown`: It cannot be read, or it is at zero and its template cannot be seen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub enum Rejection {
    OwnedByMachineDeployment,
    FilteredOut,
    InvalidBounds,
    NoBounds,
    Paused,
    ZeroWithoutCapacity,
    NotFound,
    Unknown,
}

const NOT_AN_ID: &str = "it is configured, but is not an id such as MachineDeployment/default/workers";

type Rejected = (Rejection, String);

pub fn id(key: &Key) -> String {
    format!("{}/{}/{}", key.kind.name, key.namespace, key.name)
}

pub fn parse_id(id: &str, api: &ClusterApi) -> Option<Key> {
    let (kind, namespace, name) = id.split('/').collect_tuple()?;
    Some(api.pools().into_iter().find(|pool| pool.name == kind)?.key(namespace, name))
}

pub fn fixed<'a>(settings: &'a Settings, key: &Key) -> Option<&'a FixedGroup> {
    let id = (!settings.fixed_groups.is_empty()).then(|| id(key))?;
    settings.fixed_groups.iter().rfind(|group| group.id == id)
}

/// Why discovery passes a resource over, if it does.
pub fn filtered_out(object: &Object, settings: &Settings) -> Option<String> {
    if settings.discovery.is_empty() || fixed(settings, &object.key).is_some() {
        return None;
    }
    let cluster = object.pool().map_or("", |pool| &pool.cluster);
    let unmet = settings.discovery.iter().map(|spec| spec.unmet(&object.key.namespace, cluster, &object.meta.labels));
    Some(format!("auto-discovery needs {}", unmet.collect::<Option<Vec<String>>>()?.join(", or else ")))
}

/// Upstream goes by the kind and the name alone.
pub fn owner_named<'a>(object: &'a Object, kind: &str) -> Option<&'a str> {
    let mut links = object.meta.owners.iter().map(|owner| &owner.link);
    links.find(|link| link.kind == kind && !link.name.is_empty()).map(|link| link.name.as_str())
}

/// The candidates of a namespace or of all, groups or not, by id.
pub fn candidates(view: &dyn View, settings: &Settings, namespace: Option<&str>) -> Read<Vec<NodeGroup>> {
    let mut groups = Vec::new();
    for kind in settings.cluster_api.pools() {
        for object in view.list(Range::of(&kind, namespace)) {
            groups.push(candidate(view, &*object?, settings)?);
        }
    }
    for fixed in &settings.fixed_groups {
        let key = parse_id(&fixed.id, &settings.cluster_api);
        // What is no id has no namespace, and is shown in each.
        let is_in_scope = namespace.zip(key.as_ref()).is_none_or(|(namespace, key)| key.namespace == namespace);
        if is_in_scope && groups.iter().all(|group| group.id != fixed.id) {
            let (reason, message) = match key.map(|key| view.sources().blind_spot(&key.kind, &key.namespace)) {
                Some(Some(cause)) => (Rejection::Unknown, cause.to_string()),
                Some(None) => (Rejection::NotFound, "it is configured, but does not exist".into()),
                None => (Rejection::NotFound, NOT_AN_ID.into()),
            };
            groups.push(NodeGroup {
                id: fixed.id.clone(),
                object: None,
                cluster: None,
                min_size: Some(fixed.min),
                max_size: Some(fixed.max),
                replicas: None,
                configured: true,
                reason: Some(reason),
                message: Some(message),
            });
        }
    }
    groups.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(groups)
}

/// Takes out the candidates that are no groups. Returns why, for each of which that is not certain.
pub fn keep_groups(candidates: &mut Vec<NodeGroup>) -> Vec<String> {
    let rejected = candidates.extract_if(.., |candidate| candidate.reason.is_some());
    let undecided = rejected.filter(|candidate| candidate.reason == Some(Rejection::Unknown));
    undecided.map(|candidate| format!("{}: {}", candidate.id, candidate.message.unwrap_or_default())).collect()
}

pub fn candidate(view: &dyn View, object: &Object, settings: &Settings) -> Read<NodeGroup> {
    let owner = owner_named(object, "MachineDeployment").filter(|_| object.key.kind.name == "MachineSet");
    let rejected = match (owner, filtered_out(object, settings)) {
        (Some(owner), _) => {
            Some((Rejection::OwnedByMachineDeployment, format!("MachineDeployment {owner} is scaled in its place")))
        }
        // The cluster of a pool that could not be decoded is unknown, so discovery cannot pass that pool over.
        (None, Some(cause)) if object.pool().is_some() => Some((Rejection::FilteredOut, cause)),
        (None, _) => unfit(view, object, settings)?,
    };
    let (min_size, max_size) = bounds(object, settings).ok().filter(|(_, max)| *max > 0).unzip();
    let (reason, message) = rejected.unzip();
    Ok(NodeGroup {
        id: id(&object.key),
        object: Some(object.key.clone()),
        cluster: object.pool().map(|pool| pool.cluster.to_string()),
        min_size,
        max_size,
        replicas: object.pool().and_then(|pool| pool.replicas),
        configured: fixed(settings, &object.key).is_some(),
        reason,
        message,
    })
}

/// The tests of bounds, pause and capacity, which a discovered resource must still pass.
pub fn unfit(view: &dyn View, object: &Object, settings: &Settings) -> Read<Option<Rejected>> {
    let pool = match &object.body {
        Body::Pool(pool) => pool,
        Body::Unreadable { cause, .. } => {
            return Ok(Some((Rejection::Unknown, format!("it could not be decoded: {cause}"))));
        }
        _ => return Ok(Some((Rejection::Unknown, "it is kept as another kind of record".into()))),
    };
    Ok(match bounds(object, settings) {
        Err(cause) => Some((Rejection::InvalidBounds, cause)),
        Ok((_, 0)) if fixed(settings, &object.key).is_some() => {
            Some((Rejection::NoBounds, "its configured maximum size is 0".into()))
        }
        Ok((_, 0)) => {
            let key = settings.cluster_api.max_size_key();
            Some((Rejection::NoBounds, format!("its annotation {key} is missing or 0")))
        }
        Ok(_) if object.meta.annotations.contains_key(ClusterApi::PAUSED) => Some((
            Rejection::Paused,
            format!("it has the annotation {}, whose value does not matter", ClusterApi::PAUSED),
        )),
        Ok(_) if pool.replicas == Some(0) => lacks_capacity(view, object, pool)?,
        Ok(_) => None,
    })
}

fn bounds(object: &Object, settings: &Settings) -> Result<(i64, i64), String> {
    if let Some(fixed) = fixed(settings, &object.key) {
        return Ok((fixed.min, fixed.max));
    }
    let size = |which: &str, key: String| match object.meta.annotations.get(&key) {
        None => Ok(0),
        Some(text) => (text.parse::<i64>().ok().filter(|size| *size >= 0))
            .ok_or_else(|| format!("invalid {which} size: {text:?} is not an integer of 0 or more")),
    };
    let api = &settings.cluster_api;
    let (min, max) = (size("min", api.min_size_key())?, size("max", api.max_size_key())?);
    if max < min {
        let unset = if object.meta.annotations.contains_key(&api.max_size_key()) { "" } else { " (unset)" };
        return Err(format!("invalid max size: {max}{unset} is below the min size {min}"));
    }
    Ok((min, max))
}

/// At zero there is no node to copy, so CPU and memory must be known from annotations or the template.
fn lacks_capacity(view: &dyn View, object: &Object, pool: &Pool) -> Read<Option<Rejected>> {
    let annotation = |name: &str| object.meta.annotations.get(&format!("{}{name}", ClusterApi::CAPACITY));
    let quantity = |text: &Text| Quantity(text.clone()).value();
    for name in ["cpu", "memory", "ephemeral-disk", "gpu-count", "maxPods"] {
        let is_count = matches!(name, "gpu-count" | "maxPods");
        let is_valid = |text: &Text| if is_count { text.parse::<i64>().is_ok() } else { quantity(text).is_some() };
        if let Some(text) = annotation(name).filter(|text| !text.is_empty() && !is_valid(text)) {
            let cause = format!("it is at zero, and its {}{name} of {text:?} is not valid", ClusterApi::CAPACITY);
            return Ok(Some((Rejection::ZeroWithoutCapacity, cause)));
        }
    }
    let mut missing = vec!["cpu", "memory"];
    missing.retain(|name| annotation(name).and_then(quantity).is_none_or(|value| value == 0.0));
    let mut capacity = Resources::new();
    if let Some((kind, name)) = pool.template.as_ref().filter(|_| !missing.is_empty()) {
        match view.find(&kind.key(&object.key.namespace, name))? {
            Presence::Unknown(cause) => {
                return Ok(Some((Rejection::Unknown, format!("it is at zero, and its capacity is unknown: {cause}"))));
            }
            Presence::Found(template) => {
                if let Body::Template(known) = &template.body {
                    capacity = known.clone();
                }
            }
            Presence::Missing => {}
        }
    }
    missing.retain(|name| !capacity.contains_key(name));
    Ok((!missing.is_empty()).then(|| {
        let cause = format!(
            "it is at zero, and neither its annotations nor its template give a node's {}",
            missing.join(" and ")
        );
        (Rejection::ZeroWithoutCapacity, cause)
    }))
}
