//! Which findings to log as opened, changed or closed. A finding that has only dropped out of sight stays open.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::components::outage;
use super::finding::Finding;
use super::scope::Scope;
use crate::model::{Body, Change, FindingDetails, Key, Kind, Object, OpenFinding, Range, Read, View};
use crate::rules::node_groups::capacity::Capacity;
use crate::rules::upstream::installation::Installation;
use crate::rules::upstream::platform::Platform;
use crate::rules::views::LastKnown;

/// What brings the logged findings in line with those that hold.
#[derive(Default)]
pub struct Unlogged {
    pub changes: Vec<Change>,
    /// Whether some stay as they are only because what they depend on is out of sight.
    pub has_unseen: bool,
}

/// Whether a finding has the severity, acceptance and urgency that it was last logged with.
fn is_as_logged(finding: &Finding, open: &OpenFinding) -> bool {
    let details = open.details.as_deref();
    open.severity() == Some(finding.severity)
        && details.and_then(|it| it.accepted.as_ref()) == finding.accepted.as_ref()
        && details.is_some_and(|it| it.is_harming) == finding.harming
}

/// The findings of a namespace as they would be if nothing had dropped out of sight. `None` if nothing has.
fn last_known(scope: Scope<'_>) -> Read<Option<BTreeMap<Key, Arc<Finding>>>> {
    let Some(view) = LastKnown::new(scope.view, scope.namespace) else { return Ok(None) };
    let view: &dyn View = &view;
    let capacity = match scope.platform.capacity.largest {
        Ok(_) => Arc::clone(&scope.platform.capacity),
        Err(_) => Arc::new(Capacity::of(view, scope.settings)?),
    };
    let platform = &Platform { capacity, installation: Installation::of(view, scope.settings)? };
    let of_components = outage(Scope { view, platform, namespace: "", ..scope })?.finding.map(Arc::new);
    let findings = Scope { view, platform, ..scope }.findings()?.findings.into_iter().chain(of_components);
    Ok(Some(findings.map(|finding| (finding.record_key(), finding)).collect()))
}

pub fn unlogged<'a>(scope: Scope<'_>, holding: impl Iterator<Item = &'a Finding>) -> Read<Unlogged> {
    let mut opened: BTreeMap<Key, &Finding> = holding.map(|it| (it.record_key(), it)).collect();
    // Each record that no longer holds as it is, with the finding that takes its place, if any.
    let mut outdated = Vec::new();
    for record in scope.view.scan(Range::of(&Kind::FINDING, Some(scope.namespace))) {
        let record = record?;
        let Body::Finding(open) = &record.body else { continue };
        let finding = opened.remove(&record.key);
        if finding.is_none_or(|finding| !is_as_logged(finding, open)) {
            outdated.push((record.key.clone(), open.clone(), finding));
        }
    }
    let all = outdated.len();
    if let Some(unseen) = (all > 0).then(|| last_known(scope)).transpose()?.flatten() {
        outdated.retain(|(key, open, finding)| {
            unseen.get(key).is_none_or(|known| finding.is_some() && !is_as_logged(known, open))
        });
    }
    let has_unseen = outdated.len() < all;
    let outdated = outdated.into_iter().map(|(key, _, finding)| (key, finding));
    let changes =
        outdated.chain(opened.into_iter().map(|(key, finding)| (key, Some(finding)))).map(|(key, finding)| {
            let seen = finding.map(|finding| Box::new(Object::own(key.clone(), Body::Finding(record(finding))).into()));
            Change::Recorded { key, seen }
        });
    Ok(Unlogged { changes: changes.collect(), has_unseen })
}

fn record(finding: &Finding) -> OpenFinding {
    let json = serde_json::to_string(finding).unwrap_or_default();
    OpenFinding {
        since: finding.since.unwrap_or_default(),
        summary: Some((finding.severity, finding.message.clone())),
        details: Some(Box::new(FindingDetails {
            accepted: finding.accepted.clone(),
            is_harming: finding.harming,
            json,
        })),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Settings, SourceState};
    use crate::rules::findings::dates::tests::with_missing_target;
    use crate::test_cluster::deployment;

    #[test]
    fn a_mended_finding_is_closed() {
        let (mut cluster, _) = with_missing_target();
        cluster.apply(&deployment("web"));
        let changes = unlogged(cluster.scope(&Settings::default()), [].iter()).unwrap().changes;
        assert!(matches!(changes[..], [Change::Recorded { seen: None, .. }]));
    }

    #[test]
    fn one_that_is_only_out_of_sight_stays_open() {
        let (mut cluster, _) = with_missing_target();
        cluster.set_state(Kind::DEPLOYMENT, SourceState::Forbidden);
        let Unlogged { changes, has_unseen } = unlogged(cluster.scope(&Settings::default()), [].iter()).unwrap();
        assert!(changes.is_empty() && has_unseen);
    }
}
