//! Since when a finding has held. Its opening and closing are logged, a moment after they happen.

use std::collections::{BTreeMap, BTreeSet};

use super::finding::Finding;
use super::scope::Scope;
use crate::model::{Action, Body, Change, History, Key, Kind, Object, OpenFinding, Range, Read, Seq, Time, View};
use crate::rules::views::LastKnown;

pub fn logged_since(view: &dyn View, finding: &Finding) -> Read<Option<Time>> {
    Ok(match view.get(&finding.record_key())?.as_ref().map(|record| &record.body) {
        Some(Body::Finding(open)) => Some(open.since),
        _ => None,
    })
}

/// For a finding that holds in `view`, which is the state at `seq`.
pub fn since(view: &dyn View, history: &dyn History, seq: Seq, finding: &Finding) -> Read<Time> {
    if let Some(since) = logged_since(view, finding)? {
        return Ok(since);
    }
    // The moment may lie between the finding's start and the logging of it.
    let (now, next) = (history.time_at(seq)?, history.next_entry(&finding.record_key(), seq)?);
    Ok(match next.as_ref().map(|next| &next.entry.action) {
        Some(Action::Added(version)) if let Body::Finding(open) = &version.object.body => open.since.min(now),
        _ => now,
    })
}

/// What brings the logged findings in line with those that hold.
#[derive(Default)]
pub struct Unlogged {
    pub changes: Vec<Change>,
    /// Whether some stay open only because what they depend on is out of sight.
    pub has_unseen: bool,
}

pub fn unlogged<'a>(scope: Scope<'_>, holding: impl Iterator<Item = &'a Finding>) -> Read<Unlogged> {
    let mut opened: BTreeMap<Key, &Finding> = holding.map(|it| (it.record_key(), it)).collect();
    let mut gone = Vec::new();
    for record in scope.view.scan(Range::of(&Kind::FINDING, Some(scope.namespace))) {
        gone.extend(Some(record?.key.clone()).filter(|key| opened.remove(key).is_none()));
    }
    let not_holding = gone.len();
    if let Some(view) = LastKnown::new(scope.view, scope.namespace).filter(|_| !gone.is_empty()) {
        let unseen = BTreeSet::from_iter(
            Scope { view: &view, ..scope }.findings()?.findings.iter().map(|finding| finding.record_key()),
        );
        gone.retain(|key| !unseen.contains(key));
    }
    let has_unseen = gone.len() < not_holding;
    let closed = gone.into_iter().map(|key| Change::Recorded { key, seen: None });
    let opened = opened.into_iter().map(|(key, finding)| {
        let summary = Some((finding.severity, finding.message.clone()));
        let open = OpenFinding { since: finding.since.unwrap_or_default(), summary };
        let seen = Object::own(key.clone(), Body::Finding(open)).into();
        Change::Recorded { key, seen: Some(Box::new(seen)) }
    });
    Ok(Unlogged { changes: closed.chain(opened).collect(), has_unseen })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Settings, SourceState};
    use crate::test_cluster::{Memory, deployment, vpa};

    /// A VPA whose target is missing from second 2 on. That is logged in second 3.
    fn with_missing_target() -> (Memory, Finding) {
        let mut cluster = Memory::of(&[deployment("other"), vpa("web", "web", "Recreate")]);
        let finding = (*cluster.scope(&Settings::default()).findings().unwrap().findings[0]).clone();
        cluster.put(
            Object::own(finding.record_key(), Body::Finding(OpenFinding { since: Time(1_500), summary: None })).into(),
        );
        (cluster, finding)
    }

    #[test]
    fn a_moment_before_the_logging_gets_the_date_that_is_logged_later() {
        let (cluster, finding) = with_missing_target();
        assert_eq!(since(&cluster.at(2), &cluster, 2, &finding).unwrap(), Time(1_500));
    }

    #[test]
    fn a_finding_that_is_never_logged_dates_from_the_moment_asked_about() {
        let (cluster, finding) = with_missing_target();
        assert_eq!(since(&cluster.at(2), &cluster.at(2), 2, &finding).unwrap(), Time(2_000));
    }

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
