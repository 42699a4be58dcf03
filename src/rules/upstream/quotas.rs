//! A namespace's ResourceQuotas on CPU and memory.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::size::Footprint;
use crate::model::{Body, Object, Resource, Text, clipped};

/// For each counted amount, the least that any quota allows. Only quotas that count every pod take part.
#[derive(Default)]
pub struct Quotas {
    pub entries: Vec<QuotaEntry>,
    /// Whether there is a quota that counts only some pods, which is not followed.
    pub has_scoped: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct QuotaEntry {
    pub quota: Text,
    /// Such as `limits.memory`.
    pub name: Text,
    pub resource: Resource,
    pub hard: u64,
}

/// A pod that a quota has no room for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct OverQuota {
    pub entry: QuotaEntry,
    pub asked: u64,
    pub used: u64,
}

impl Footprint {
    /// The resource and the amount that a quota counts under a name, such as `limits.memory`.
    pub fn counted_as(self, name: &str) -> Option<(Resource, u64)> {
        let (sums, resource) = match name.strip_prefix("limits.") {
            Some(resource) => (self.limits, resource),
            None => (self.requests, name.trim_start_matches("requests.")),
        };
        Resource::named(resource).map(|resource| (resource, sums[resource]))
    }
}

impl QuotaEntry {
    pub fn of(&self, footprint: Footprint) -> u64 {
        footprint.counted_as(&self.name).map_or(0, |(_, amount)| amount)
    }
}

impl Quotas {
    pub fn of(quotas: impl Iterator<Item = Arc<Object>>) -> Self {
        let (mut least, mut has_scoped) = (BTreeMap::<Text, QuotaEntry>::new(), false);
        for object in quotas {
            let Body::Quota(quota) = &object.body else { continue };
            has_scoped |= quota.is_scoped && !quota.hard.is_empty();
            for (name, amount) in quota.hard.iter().filter(|_| !quota.is_scoped) {
                let Some(((resource, _), value)) = Footprint::default().counted_as(name).zip(amount.value()) else {
                    continue;
                };
                let hard = if value > 0.0 { resource.in_units(value) } else { 0 };
                if least.get(name).is_none_or(|held| hard < held.hard) {
                    least.insert(
                        name.clone(),
                        QuotaEntry { quota: object.key.name.clone(), name: name.clone(), resource, hard },
                    );
                }
            }
        }
        Self { entries: least.into_values().collect(), has_scoped }
    }

    pub fn refusal(&self, used: Footprint, pod: Footprint) -> Option<OverQuota> {
        self.entries.iter().find_map(|entry| {
            let (asked, used) = (entry.of(pod), entry.of(used));
            (asked > 0 && used.saturating_add(asked) > entry.hard).then(|| OverQuota {
                entry: entry.clone(),
                asked,
                used,
            })
        })
    }
}

impl OverQuota {
    /// `a new pod asks for 1051Mi, with 2448Mi of 3Gi in use`.
    pub fn figures(&self) -> String {
        let [asked, used, hard] =
            [self.asked, self.used, self.entry.hard].map(|amount| self.entry.resource.show_units(amount));
        format!("a new pod asks for {asked}, with {used} of {hard} in use")
    }
}

impl std::fmt::Display for OverQuota {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "it exceeds {} in ResourceQuota {}: {}", clipped(&self.entry.name), self.entry.quota, self.figures())
    }
}
