//! A restored etcd gives out its resourceVersions again, and brings deleted objects back with their UIDs.
//! Rows fold by those, so an event that looks like one from before the restore needs telling apart.

use itertools::Itertools;

use crate::model::{Action, Class, Entry, GapCause, History, Logged, Origin, Read, Seq, Span};

/// What an event shares with the other replicas' records of it.
#[derive(PartialEq)]
enum Mark<'a> {
    Added { uid: &'a str },
    Modified { uid: &'a str, version: &'a str },
    Deleted { uid: &'a str },
}

impl<'a> Mark<'a> {
    fn of(entry: &'a Entry) -> Option<Self> {
        let mark = match &entry.action {
            Action::Added(version) => Some(Self::Added { uid: &version.object.meta.uid }),
            Action::Modified { version, .. } if entry.origin != Origin::Inferred => {
                Some(Self::Modified { uid: &version.object.meta.uid, version: &version.object.meta.resource_version })
            }
            Action::Deleted { uid, .. } => Some(Self::Deleted { uid }),
            _ => None,
        };
        // The store's own records have no UID, and go by their numbers.
        mark.filter(|(Self::Added { uid } | Self::Modified { uid, .. } | Self::Deleted { uid })| !uid.is_empty())
    }
}

/// A restore that has overtaken the position shows only in the periodic comparison.
pub fn may_be_restore(entry: &Entry) -> bool {
    matches!(&entry.action, Action::Gap(gap) if matches!(gap.reason, GapCause::ClusterRestored | GapCause::Reconciled))
}

/// How many events up to the gap `restored` look like this one.
pub fn count(history: &dyn History, class: Class, logged: &Logged, restored: Seq) -> Read<usize> {
    let until = restored.min(logged.seq.saturating_sub(1));
    let Some(mark) = Mark::of(&logged.entry).filter(|_| until > history.horizon_of(class, &logged.key).seq) else {
        return Ok(0);
    };
    // An object's history may be long, so it is not read for a version beyond its last before the restore.
    if let Mark::Modified { version, .. } = mark
        && let Some((_, before)) = history.object_before(&logged.key, until + 1)?
        && version.parse::<u64>().ok() > before.meta.resource_version.parse().ok()
    {
        return Ok(0);
    }
    let mut earlier = history.entries_during(&logged.key, &[class], Span { after: 0, until });
    earlier.fold_ok(0, |count, earlier| count + usize::from(Mark::of(&earlier.entry).as_ref() == Some(&mark)))
}
