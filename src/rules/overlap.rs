//! VPAs that share a target: the same namespace, kind and name, whatever the apiVersion, across
//! both VPA kinds.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::resolve::{TargetSelector, target_selector};
use super::{Range, Read, View};
use crate::model::{Key, Kind, Object, OverlapPolicy, Severity, Term};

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

/// One that can't be decoded is not known to be off.
pub fn is_active(vpa: &Object) -> bool {
    vpa.vpa().is_none_or(|vpa| vpa.active)
}

/// A namespace's VPAs of both kinds.
pub fn vpas_in(view: &dyn View, namespace: &str) -> Read<Vec<Object>> {
    Kind::VPAS.iter().flat_map(|kind| view.list(Range::of(kind, Some(namespace)))).collect()
}

/// Groups one namespace's VPAs by target kind and name, each group oldest first.
pub fn by_target(vpas: &[Object]) -> BTreeMap<(&str, &str), Vec<&Object>> {
    let mut groups: BTreeMap<(&str, &str), Vec<&Object>> = BTreeMap::new();
    for (vpa, target) in vpas.iter().filter_map(|vpa| Some((vpa, vpa.target()?))) {
        groups.entry((&target.kind, &target.name)).or_default().push(vpa);
    }
    groups.values_mut().for_each(|group| group.sort_by_key(|vpa| vpa.seniority()));
    groups
}

/// A namespace's overlaps, by target kind and name.
pub fn overlaps_in(view: &dyn View, namespace: &str) -> Read<Vec<Overlap>> {
    let vpas = vpas_in(view, namespace)?;
    by_target(&vpas).values().filter_map(|group| overlap_of(view, group).transpose()).collect()
}

/// `group` is one value of [`by_target`].
pub fn overlap_of(view: &dyn View, group: &[&Object]) -> Read<Option<Overlap>> {
    let [oldest, _, ..] = group else { return Ok(None) };
    let Some(target) = oldest.target() else { return Ok(None) };
    let mut ranked = Vec::new();
    for vpa in group.iter().filter(|vpa| is_active(vpa)) {
        // Upstream sees neither Katalyst's VPAs nor one whose selector it can't obtain.
        let is_skipped = matches!(target_selector(view, vpa)?, TargetSelector::Unobtainable(_));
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
        Some(target) => view.members(&Term::target(&vpa.key.namespace, target), None)?,
        None => Vec::new(),
    };
    let same_uid = |other: &Object| !vpa.meta.uid.is_empty() && other.meta.uid == vpa.meta.uid;
    others.retain(|other| other.key.kind.is_vpa() && other.key != vpa.key && !same_uid(other));
    others.sort_by(|a, b| a.seniority().cmp(&b.seniority()));
    let (conflicts, shared): (Vec<Object>, Vec<Object>) =
        others.into_iter().partition(|other| policy == OverlapPolicy::Any || is_active(vpa) && is_active(other));
    let keys = |vpas: Vec<Object>| vpas.into_iter().map(|vpa| vpa.key).collect();
    let unknown = view.blind_spots(&Kind::VPAS, Some(&vpa.key.namespace));
    Ok(OverlapCheck { allowed: conflicts.is_empty(), conflicts: keys(conflicts), shared: keys(shared), unknown })
}
