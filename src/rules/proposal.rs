//! What applying some objects would change: the findings, and which VPA has which pod.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::findings::{self, Finding};
use super::matching::{MatchReason, match_pod};
use super::{Overlay, Range, Read, View};
use crate::model::{Key, Kind, Object, Settings};

#[derive(Clone, Debug, Default, Serialize, Deserialize, ToSchema)]
pub struct Effects {
    pub added: Vec<Finding>,
    pub removed: Vec<Finding>,
    /// The existing pods whose like would get another VPA.
    pub pods: Vec<PodMove>,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct PodMove {
    pub pod: Key,
    pub from: Option<Key>,
    pub to: Option<Key>,
}

/// Also returns what could not be checked: the VPAs whose target would be out of sight.
pub fn effects(before: &dyn View, objects: Vec<Object>, settings: &Settings) -> Read<(Effects, Vec<String>)> {
    let mut namespaces: BTreeSet<String> = objects.iter().map(|object| object.key.namespace.clone()).collect();
    // A CRD can change an owner walk anywhere.
    if objects.iter().any(|object| object.key.kind == Kind::CRD) {
        namespaces.extend(findings::namespaces(before, settings)?);
    }
    namespaces.remove("");
    let after: &dyn View = &Overlay::new(before, objects)?;

    let (mut effects, mut unexamined) = (Effects::default(), Vec::new());
    for namespace in &namespaces {
        let (old, new) =
            (findings::in_namespace(before, namespace, settings)?, findings::in_namespace(after, namespace, settings)?);
        effects.added.extend(only_in(&new, &old));
        effects.removed.extend(only_in(&old, &new));
        unexamined.extend(findings::unexamined(after, namespace)?);
        for pod in before.list(Range::of(&Kind::POD, Some(namespace))) {
            let pod = pod?;
            let from = match_pod(before, &pod, settings)?;
            let to = match_pod(after, after.get(&pod.key)?.as_ref().unwrap_or(&pod), settings)?;
            if from.vpa != to.vpa && from.reason != MatchReason::Unknown && to.reason != MatchReason::Unknown {
                effects.pods.push(PodMove { pod: pod.key, from: from.vpa, to: to.vpa });
            }
        }
    }
    Ok((effects, unexamined))
}

/// A finding that changes its severity counts as another.
fn only_in(these: &[Finding], those: &[Finding]) -> Vec<Finding> {
    let known: BTreeSet<_> = those.iter().map(|finding| (&finding.id, finding.severity)).collect();
    these.iter().filter(|finding| !known.contains(&(&finding.id, finding.severity))).cloned().collect()
}
