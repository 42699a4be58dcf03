//! What the model cannot see of a namespace.

use crate::model::{BlindSpot, Kind, SourceState};
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::surroundings::Surroundings;

/// Files that lack a kind are taken for a namespace that has none of it, since a dump of one looks the same.
pub fn hidden(around: &Surroundings<'_>, kind: &Kind) -> Option<BlindSpot> {
    let sources = around.view.sources();
    sources
        .blind_spot(kind, around.namespace)
        .filter(|_| sources.state(kind, around.namespace) != SourceState::NotInFiles)
}

/// Why a workload may have pods besides those that were found.
pub fn hidden_pods(around: &Surroundings<'_>, managed: &Managed) -> Option<String> {
    let between = match &managed.target.key.kind {
        kind if *kind == Kind::CRON_JOB => Some(Kind::JOB),
        kind if *kind == Kind::DEPLOYMENT || !Kind::WELL_KNOWN.contains(kind) => Some(Kind::REPLICA_SET),
        _ => None,
    };
    if !managed.pods.is_empty() {
        return None;
    }
    let sources = around.view.sources();
    let blind = [Kind::POD].iter().chain(&between).find_map(|kind| sources.blind_spot(kind, around.namespace));
    let is_manifest = managed.target.meta.uid.is_empty();
    blind.map(|spot| spot.to_string()).or_else(|| is_manifest.then(|| "its target is only a manifest".to_owned()))
}
