//! VPAs that share a target: the same namespace, kind and name, whatever the apiVersion, across
//! both VPA kinds.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::resolve::{TargetSelector, target_selector};
use crate::model::{IndexKey, Key, Kind, Object, OverlapPolicy, Range, Read, Severity, View, worded};

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Overlap {
    pub target: Key,
    /// Oldest first.
    pub vpas: Vec<Key>,
    /// The VPA that sizes new pods. Null if none is active.
    pub winner: Option<Key>,
    /// Set only where upstream's updater would pick another VPA than `winner`.
    pub updater_winner: Option<Key>,
    /// `error` where several are active, otherwise `info`.
    pub severity: Severity,
}

#[derive(Clone, Debug, Serialize, Deserialize, ToSchema)]
pub struct OverlapCheck {
    pub allowed: bool,
    /// The VPAs that the policy forbids it to share a target with.
    pub conflicts: Vec<Key>,
    /// Others on the same target, which the policy allows.
    pub shared: Vec<Key>,
    /// What could not be seen, and so may hold further conflicts.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unknown: Vec<String>,
}

/// A VPA that can't be decoded is not known to be off.
pub fn is_active(vpa: &Object) -> bool {
    vpa.vpa().is_none_or(|vpa| vpa.active)
}

/// Oldest first. Where two VPAs have the same age and name, upstream's kind comes first.
pub fn sort_by_age(vpas: &mut [Arc<Object>]) {
    vpas.sort_by(|a, b| (a.seniority(), a.key.kind != Kind::VPA).cmp(&(b.seniority(), b.key.kind != Kind::VPA)));
}

/// A namespace's overlaps, by target kind and name.
pub fn overlaps_in(view: &dyn View, namespace: &str) -> Read<Vec<Overlap>> {
    let mut counts: BTreeMap<IndexKey, usize> = BTreeMap::new();
    for vpa in Kind::VPAS.iter().flat_map(|kind| view.list(Range::of(kind, Some(namespace)))) {
        if let Some(target) = vpa?.target() {
            *counts.entry(IndexKey::target(namespace, target)).or_default() += 1;
        }
    }
    let on_target = |target: &IndexKey| {
        let mut vpas = view.members(target, None)?;
        sort_by_age(&mut vpas);
        overlap_of(view, &Vec::from_iter(vpas.iter().map(Arc::as_ref).filter(|vpa| vpa.key.kind.is_vpa())))
    };
    counts.iter().filter(|(_, count)| **count > 1).filter_map(|(target, _)| on_target(target).transpose()).collect()
}

/// `group` is the VPAs on one target, oldest first.
pub fn overlap_of(view: &dyn View, group: &[&Object]) -> Read<Option<Overlap>> {
    let [oldest, _, ..] = group else { return Ok(None) };
    let Some(target) = oldest.target() else { return Ok(None) };
    let (mut ranked, mut skipped) = (Vec::new(), HashMap::new());
    for vpa in group.iter().filter(|vpa| is_active(vpa)) {
        // Upstream sees neither Katalyst's VPAs nor one whose selector it can't obtain.
        let leads_to = vpa.vpa().and(vpa.target()).map(|link| link.key(""));
        let is_skipped = match skipped.get(&leads_to) {
            Some(known) => *known,
            None => matches!(target_selector(view, vpa)?, TargetSelector::Unobtainable(_)),
        };
        skipped.insert(leads_to, is_skipped);
        ranked.push(((vpa.key.kind != Kind::VPA, is_skipped), *vpa));
    }
    ranked.sort_by_key(|(rank, _)| *rank);
    let winner = ranked.first().map(|(_, vpa)| vpa.key.clone());
    let updater = ranked
        .iter()
        .find(|(rank, vpa)| *rank == (false, false) && vpa.vpa().is_some_and(|vpa| vpa.updates_running_pods()));
    Ok(Some(Overlap {
        target: target.key(&oldest.key.namespace),
        vpas: group.iter().map(|vpa| vpa.key.clone()).collect(),
        updater_winner: updater.map(|(_, vpa)| vpa.key.clone()).filter(|it| Some(it) != winner.as_ref()),
        winner,
        severity: if ranked.len() > 1 { Severity::Error } else { Severity::Info },
    }))
}

/// Whether a VPA, which need not exist, may join the others on its target.
pub fn check(view: &dyn View, vpa: &Object, policy: OverlapPolicy) -> Read<OverlapCheck> {
    let mut others = match vpa.target() {
        Some(target) => view.members(&IndexKey::target(&vpa.key.namespace, target), None)?,
        None => Vec::new(),
    };
    let same_uid = |other: &Object| !vpa.meta.uid.is_empty() && other.meta.uid == vpa.meta.uid;
    others.retain(|other| other.key.kind.is_vpa() && other.key != vpa.key && !same_uid(other));
    others.sort_by(|a, b| a.seniority().cmp(&b.seniority()));
    let (conflicts, shared): (Vec<Arc<Object>>, Vec<Arc<Object>>) =
        others.into_iter().partition(|other| policy == OverlapPolicy::Any || is_active(vpa) && is_active(other));
    let keys = |vpas: Vec<Arc<Object>>| vpas.into_iter().map(|vpa| vpa.key.clone()).collect();
    let unknown = worded(view.blind_spots(&Kind::VPAS, Some(&vpa.key.namespace)));
    Ok(OverlapCheck { allowed: conflicts.is_empty(), conflicts: keys(conflicts), shared: keys(shared), unknown })
}
