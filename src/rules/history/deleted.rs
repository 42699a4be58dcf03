//! VPAs that are gone, and the last moment at which each was whole.

use std::collections::BTreeMap;
use std::time::Duration;

use itertools::Itertools;

use super::lineage::{self, MayRead};
use crate::budget;
use crate::model::{Action, Class, EventFilter, History, Key, Kind, Logged, Read, Seq, Span, Time};

/// Removals this close together are one teardown.
const LONGEST_PAUSE: Duration = Duration::from_secs(300);
const LONGEST_TEARDOWN: Duration = Duration::from_secs(3_600);

/// The VPAs whose last retained change up to `until` is their deletion, each with that entry.
pub fn vpas(
    history: &dyn History,
    kinds: &[Kind],
    namespace: Option<&str>,
    until: Seq,
) -> Read<BTreeMap<Key, (Seq, Time)>> {
    let after = history.horizon(Class::Changes, Some(kinds), namespace).seq;
    let (classes, kinds, namespace) = (vec![Class::Changes], Some(kinds.to_vec()), namespace.map(str::to_owned));
    let filter = EventFilter { classes, kinds, namespace, name: None, identities: false };
    let mut gone = BTreeMap::new();
    for logged in (Span { after, until }).clip(history.events(&filter, after)?) {
        budget::check()?;
        let Logged { seq, key, entry } = logged?;
        match entry.action {
            Action::Deleted { .. } => gone.insert(key, (seq, entry.time)),
            _ => gone.remove(&key),
        };
    }
    Ok(gone)
}

/// An uninstall removes the workload and its pods before or around the VPA. This is the last event before all that.
pub fn before_teardown(history: &dyn History, vpa: &Key, deletion: Seq, may_read: MayRead<'_>) -> Read<Seq> {
    let (until, deleted) = (deletion.saturating_sub(1), history.time_at(deletion)?);
    let target = history.version_before(vpa, deletion)?.and_then(|it| Some(it.object.target()?.key(&vpa.namespace)));
    let Some(target) = target.filter(|target| may_read(&target.kind)) else { return Ok(until) };
    let retained = history.horizon_of(Class::Changes, vpa).seq;
    let whole = Span { after: history.seq_at(deleted.minus(LONGEST_TEARDOWN))?.max(retained), until };

    // Each time that the target or a pod came or went, and whether it went.
    let mut turns: Vec<(Seq, Time, bool)> = Vec::new();
    for span in lineage::spans(history, &vpa.namespace, whole) {
        for key in lineage::pods_below(history, &target, span, may_read)?.iter().chain([&target]) {
            lineage::follow(history, key, span, |before, logged| {
                let [was, is] =
                    [before, logged.entry.action.object()].map(|it| it.is_some_and(|it| it.meta.deleting.is_none()));
                turns.extend((was != is).then_some((logged.seq, logged.entry.time, was)));
                Ok(())
            })?;
        }
    }
    let mut first = (deletion, deleted);
    for (seq, time, went) in turns.into_iter().sorted().rev() {
        if !went || first.1.since(time) > LONGEST_PAUSE || history.version_before(vpa, seq)?.is_none() {
            break;
        }
        first = (seq, time);
    }
    Ok(first.0.saturating_sub(1))
}
