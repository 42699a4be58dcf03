//! The VPA whose place another has taken, as after a rename. The recommender knows nothing of that, and starts over.

use std::time::Duration;

use itertools::Itertools;

use super::PendingCommit;
use crate::model::{Action, Class, IndexKey, Key, Kind, Read, Span, Time};

/// A new VPA takes the place of one on the same target that was deleted no longer than this before it came.
const RENAMED_WITHIN: Duration = Duration::from_hours(24);

/// The VPAs that were on a VPA's target until it came or later, each with the time of its deletion.
pub fn predecessors(pending: &PendingCommit<'_>, vpa: &Key) -> Read<Vec<(Key, Time)>> {
    let (history, vpa) = (&pending.last.history, pending.current(vpa)?.map(|current| current.object));
    let Some((vpa, (link, created))) = vpa.as_deref().and_then(|it| Some((it, it.target().zip(it.meta.created)?)))
    else {
        return Ok(Vec::new());
    };
    let span = Span { after: history.seq_at(created.minus(RENAMED_WITHIN))?, until: pending.last.head.seq };
    let mut found = Vec::new();
    for other in history.filed_during(&IndexKey::target(&vpa.key.namespace, link), span)? {
        if other.kind != Kind::VPA || pending.current(&other)?.is_some() {
            continue;
        }
        let entries = history.entries_during(&other, &[Class::Changes], span);
        let deletion = entries.filter_ok(|it| matches!(it.entry.action, Action::Deleted { .. })).last().transpose()?;
        found.extend(deletion.map(|deletion| (other, deletion.entry.time)));
    }
    Ok(found)
}
