//! Since when a finding has held. Its opening, its closing and each change of its standing are logged, a moment after
//! they happen.
//!
//! The date therefore survives restarts, and cannot be earlier than the store's first sync. A finding that closes
//! and returns gets a new date.

use super::finding::Finding;
use crate::model::{Action, Body, History, Key, OpenFinding, Read, Seq, Time, View};

pub fn logged(view: &dyn View, record: &Key) -> Read<Option<OpenFinding>> {
    Ok(view
        .get(record)?
        .and_then(|record| if let Body::Finding(open) = &record.body { Some(open.clone()) } else { None }))
}

pub fn logged_since(view: &dyn View, finding: &Finding) -> Read<Option<Time>> {
    Ok(logged(view, &finding.record_key())?.map(|open| open.since))
}

/// The date of a finding that holds in `view`, which is the state at `seq`.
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

#[cfg(test)]
pub(super) mod tests {
    use super::*;
    use crate::model::{Object, Settings};
    use crate::test_cluster::{Memory, deployment, vpa};

    /// A VPA whose target is missing from second 2 on. That is logged in second 3.
    pub fn with_missing_target() -> (Memory, Finding) {
        let mut cluster = Memory::of(&[deployment("other"), vpa("web", "web", "Recreate")]);
        let finding = (*cluster.scope(&Settings::default()).findings().unwrap().findings[0]).clone();
        cluster.put(
            Object::own(
                finding.record_key(),
                Body::Finding(OpenFinding { since: Time(1_500), summary: None, details: None }),
            )
            .into(),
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
}
