//! What is wrong with a namespace's VPAs and node groups, and what would mend it.
//!
//! A false alarm costs more than a miss, so nothing is reported about what cannot be seen, and
//! nothing is concluded from the absence of pods.

mod hpa;
mod legacy;
mod node_groups;
mod pods;
mod sharing;
mod target;

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use utoipa::ToSchema;

use super::{Read, View, overlap};
use crate::model::{Body, Key, Kind, Link, Object, Settings, Severity, Term, Time};
use pods::Census;
use target::Standing;

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct Finding {
    /// The same for as long as the finding holds, in any store.
    pub id: String,
    pub reason: Reason,
    pub severity: Severity,
    pub object: Key,
    pub message: String,
    pub fix: String,
    /// A JSON merge patch for `object`, where one is the fix.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub patch: Option<Value>,
    /// When it was first seen to hold. Null for one that a proposal would add.
    pub since: Option<Time>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
#[schema(as = FindingReason)]
pub enum Reason {
    Overlap,
    SharedTarget,
    TargetMissing,
    TargetNotTopmost,
    TargetNotScalable,
    OwnerWalkFails,
    SelectorUnusable,
    PodsOutsideSelector,
    SelectorLeak,
    HpaConflict,
    StaleContainer,
    LegacySelector,
    NodeGroupInvalid,
    NodeGroupStuckAtZero,
    NodeGroupOutOfBounds,
    Undecodable,
}

impl Reason {
    pub const ALL: [Self; 16] = [
        Self::Overlap,
        Self::SharedTarget,
        Self::TargetMissing,
        Self::TargetNotTopmost,
        Self::TargetNotScalable,
        Self::OwnerWalkFails,
        Self::SelectorUnusable,
        Self::PodsOutsideSelector,
        Self::SelectorLeak,
        Self::HpaConflict,
        Self::StaleContainer,
        Self::LegacySelector,
        Self::NodeGroupInvalid,
        Self::NodeGroupStuckAtZero,
        Self::NodeGroupOutOfBounds,
        Self::Undecodable,
    ];

    pub fn severity(self) -> Severity {
        match self {
            Self::SharedTarget => Severity::Info,
            Self::PodsOutsideSelector
            | Self::SelectorLeak
            | Self::StaleContainer
            | Self::LegacySelector
            | Self::NodeGroupOutOfBounds
            | Self::Undecodable => Severity::Warning,
            _ => Severity::Error,
        }
    }
}

/// As in JSON. It is part of a finding's id, and so of what is stored.
impl std::fmt::Display for Reason {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

impl Finding {
    fn new(reason: Reason, object: &Key, message: String, fix: String) -> Self {
        let id = format!("{reason}/{}/{}/{}", object.kind.name, object.namespace, object.name);
        Self { id, reason, severity: reason.severity(), object: object.clone(), message, fix, patch: None, since: None }
    }

    /// Tells apart several findings of one reason on one object.
    fn about(self, subject: &str) -> Self {
        Self { id: format!("{}/{subject}", self.id), ..self }
    }

    fn patched(self, patch: Value) -> Self {
        Self { patch: Some(patch), ..self }
    }

    /// Replaces the fix with a better target, if there is one. It is no patch if it makes an overlap.
    fn retargeted(self, view: &dyn View, vpa: &Object, target: Option<&Link>) -> Read<Self> {
        let Some(target @ Link { api_version, kind, name }) = target else { return Ok(self) };
        let spelled = format!("{{apiVersion: {api_version}, kind: {kind}, name: {name}}}");
        let others = view.members(&Term::target(&vpa.key.namespace, target), None)?;
        let competes = |other: &&Object| other.key.kind.is_vpa() && other.key != vpa.key && overlap::is_active(other);
        Ok(match others.iter().find(competes).filter(|_| overlap::is_active(vpa)) {
            Some(Object { key: Key { name: other, .. }, .. }) => Self {
                fix: format!("Delete this VPA: the right target is {spelled}, and VPA {other} already has it."),
                ..self
            },
            None => Self { fix: format!("Set spec.targetRef to {spelled}."), ..self }
                .patched(json!({"spec": {"targetRef": target}})),
        })
    }

    /// Where its opening and closing are logged.
    pub fn record_key(&self) -> Key {
        Kind::FINDING.key(&self.object.namespace, &self.id)
    }
}

/// The namespaces that can have findings.
pub fn namespaces(view: &dyn View, settings: &Settings) -> Read<BTreeSet<String>> {
    let kinds = [&Kind::VPAS[..], &settings.cluster_api.pools()].concat();
    let mut found = view.namespaces(&kinds)?;
    found.extend(view.lookup(&Term::Undecodable, None)?.into_iter().map(|key| key.namespace));
    Ok(found)
}

/// By id, without `since`.
pub fn in_namespace(view: &dyn View, namespace: &str, settings: &Settings) -> Read<Vec<Finding>> {
    let mut findings = node_groups::examine(view, namespace, settings)?;
    let vpas = overlap::vpas_in(view, namespace)?;
    if !vpas.is_empty() {
        let census = Census::take(view, namespace)?;
        for group in overlap::by_target(&vpas).values() {
            findings.extend(sharing::examine(view, group)?);
        }
        for vpa in &vpas {
            findings.extend(examine(view, vpa, &census)?);
        }
    }
    for key in view.lookup(&Term::Undecodable, None)? {
        if key.namespace == namespace
            && view.shows(&key)
            && let Some(Object { body: Body::Unreadable { cause, .. }, .. }) = view.get(&key)?
        {
            let message = format!("It could not be decoded, so what depends on it is unknown: {cause}.");
            findings.push(Finding::new(
                Reason::Undecodable,
                &key,
                message,
                "Correct the field that the message names.".into(),
            ));
        }
    }
    findings.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(findings)
}

/// The VPAs of a namespace whose target could not be examined, each with the cause.
pub fn unexamined(view: &dyn View, namespace: &str) -> Read<Vec<String>> {
    let mut causes = Vec::new();
    for vpa in overlap::vpas_in(view, namespace)?.iter().filter(|vpa| vpa.vpa().is_some()) {
        if let Standing::Unknown(cause) = target::examine(view, vpa)? {
            causes.push(format!("the target of {}: {cause}", vpa.key));
        }
    }
    Ok(causes)
}

/// One VPA's findings, apart from those about sharing its target.
pub fn of_vpa(view: &dyn View, vpa: &Object) -> Read<Vec<Finding>> {
    examine(view, vpa, &Census::take(view, &vpa.key.namespace)?)
}

fn examine(view: &dyn View, vpa: &Object, census: &Census) -> Read<Vec<Finding>> {
    let Some(record) = vpa.vpa() else { return Ok(Vec::new()) };
    let standing = target::examine(view, vpa)?;
    let mut findings = Vec::from_iter(legacy::examine(view, vpa, record, &standing, census)?);
    match standing {
        Standing::Broken(finding) => findings.push(*finding),
        Standing::NotApplicable => {}
        Standing::Unknown(_) => findings.extend(hpa::examine(view, vpa, record, &[])?),
        Standing::Works { target, selector } => {
            let containers = target.workload().map_or(&[][..], |workload| &workload.containers);
            findings.extend(hpa::examine(view, vpa, record, &census.containers(&target, containers))?);
            findings.extend(pods::examine(view, vpa, &target, selector.as_ref(), census)?);
        }
    }
    Ok(findings)
}

/// Changes a VPA's container policies, and returns the patch: a merge patch replaces a whole list.
fn policies_patch(record: &crate::model::Vpa, edit: impl FnOnce(&mut Vec<Value>)) -> Value {
    let mut manifest: Value = serde_json::from_slice(&record.manifest).unwrap_or_default();
    let policies = manifest.pointer_mut("/spec/resourcePolicy/containerPolicies").and_then(Value::as_array_mut);
    let mut policies = policies.map(std::mem::take).unwrap_or_default();
    edit(&mut policies);
    json!({"spec": {"resourcePolicy": {"containerPolicies": policies}}})
}

fn names_container(policy: &Value, name: &str) -> bool {
    policy.get("containerName").is_some_and(|named| named == name)
}
