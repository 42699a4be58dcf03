//! Where a reader of the log starts, and which entries make up one object's story.

use itertools::Itertools;

use crate::model::diff::FieldChange;
use crate::model::{
    Action, Class, Entries, EventFilter, History, Horizon, Key, Kind, Limit, Logged, OWN_GROUP, Origin, Period, Read,
    Seq, Span, Time,
};

/// Where a reader goes on. Fails if it would miss events that have been pruned, [`cuts`] aside.
pub fn start(history: &dyn History, filter: &EventFilter, after: Option<Seq>, period: Period) -> Read<Seq> {
    let horizon = |class: &Class| history.horizon(*class, filter.kinds.as_deref(), filter.namespace.as_deref());
    let mut horizons = filter.classes.iter().map(|class| history.unthinned(horizon(class)));
    let from_time = period.start(history, horizons.clone().filter(|_| after.is_none()))?;
    let Some(after) = after.map(|after| after.max(from_time)) else { return Ok(from_time) };
    horizons.find(|horizon| after < horizon.seq).map_or(Ok(after), |horizon| Err(horizon.pruned()))
}

/// The namespaces in which the disk cap has taken events beyond `after` from a reader, each with its horizon.
pub fn cuts<'a>(history: &'a dyn History, filter: &'a EventFilter, after: Seq) -> impl Iterator<Item = Horizon> + 'a {
    let of_class = |class: &Class| history.cuts(*class, filter.kinds.as_deref(), filter.namespace.as_deref());
    filter.classes.iter().flat_map(of_class).filter(move |cut| after < cut.seq)
}

/// Where the history of a namespace begins, if the log also has that of an earlier one of its name.
pub fn reuse(history: &dyn History, namespace: &str, created: Time) -> Read<Option<Horizon>> {
    let (classes, name) = (vec![Class::Changes, Class::Pods], namespace.to_owned());
    let filter = EventFilter { classes, kinds: None, namespace: Some(name.clone()), name: None, identities: false };
    let is_of_object = |logged: &Logged| logged.key.namespace == namespace && !logged.key.name.is_empty();
    let mut events = history.events(&filter, 0)?.filter_ok(|it| is_of_object(it) && it.key.kind.group != OWN_GROUP);
    let Some(Logged { seq, key, entry }) = events.next().transpose()? else { return Ok(None) };
    let oldest = history.version_before(&key, seq)?.or_else(|| entry.action.into_version());
    if oldest.and_then(|version| version.object.meta.created).unwrap_or(entry.time) >= created {
        return Ok(None);
    }
    // The time of creation is in whole seconds. After a gap, the earlier namespace's deletions were logged late.
    let time = Time(created.0.saturating_add(999));
    let seq = history.seq_at(time)?.max(history.caught_up_after(created));
    Ok(Some(Horizon { class: Class::Changes, seq, time: time.max(history.time_at(seq)?), limit: Limit::ReuseOf(name) }))
}

/// Whether the log has, or may have had before damage, anything on an object.
pub fn knows_of(history: &dyn History, key: &Key) -> Read<bool> {
    Ok(history.next_entry(key, 0)?.is_some() || !history.losses(Class::Changes).is_empty())
}

/// The entry that deleted an object, if that is its last change up to `seq`.
pub fn deletion(history: &dyn History, key: &Key, seq: Seq) -> Read<Option<Logged>> {
    let last = history
        .entries_during(key, &[Class::Changes], Span { after: 0, until: seq })
        .try_fold(None, |_, it| it.map(Some))?;
    Ok(last.filter(|last| matches!(last.entry.action, Action::Deleted { .. })))
}

/// An object's entries in a period and beyond `after`, with the gaps that touch it.
pub fn story_of<'a>(
    history: &'a dyn History,
    key: &'a Key,
    classes: &[Class],
    after: Seq,
    period: Period,
) -> Entries<'a> {
    let entries = period.clip(history.entries_of(key, classes, after));
    let relevant = move |logged: Logged| Ok(touches(history, key, &logged)?.then_some(logged));
    Box::new(entries.filter_map(move |logged| logged.and_then(relevant).transpose()))
}

/// The fields that an entry has changed. Only a modification lists any.
pub fn field_changes(action: &Action) -> Vec<FieldChange> {
    let Action::Modified { changes, .. } = action else { return Vec::new() };
    serde_json::from_slice(changes).unwrap_or_default()
}

/// The gaps of an object's kind, in its namespace or in all, that are logged in a span.
pub fn gaps_of<'a>(history: &'a dyn History, Key { kind, namespace, .. }: &Key, span: Span) -> Entries<'a> {
    let of_scope = |scope: &str| history.entries_during(&kind.key(scope, ""), &[Class::Changes], span);
    Box::new(of_scope("").chain(of_scope(namespace)))
}

/// A gap touches an object that existed when it began, or that the list after it found.
pub(super) fn touches(history: &dyn History, key: &Key, logged: &Logged) -> Read<bool> {
    if !matches!(logged.entry.action, Action::Gap(_))
        || logged.key.kind == Kind::STORE
        || history.version_before(key, logged.seq)?.is_some()
    {
        return Ok(true);
    }
    let Some(found) = history.next_entry(key, logged.seq)?.filter(|next| next.entry.origin == Origin::Inferred) else {
        return Ok(false);
    };
    Ok(history.next_entry(&logged.key, logged.seq)?.is_none_or(|later_gap| later_gap.seq > found.seq))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::test_cluster::{Memory, vpa};

    /// One letter an entry: `g` is a gap, `a` and `d` add and delete the VPA, and `i` finds it in a list.
    fn story(entries: &str) -> Vec<Seq> {
        let (mut cluster, key) = (Memory::of(&[]), Kind::VPA.key("shop", "web"));
        for letter in entries.chars() {
            cluster.origin = if letter == 'i' { Origin::Inferred } else { Origin::Witnessed };
            match letter {
                'g' => cluster.gap(&Kind::VPA),
                'd' => cluster.delete(&key),
                _ => cluster.apply(&vpa("web", "web", "Off")),
            }
        }
        story_of(&cluster, &key, &[Class::Changes], 0, Period::default()).map(|it| it.unwrap().seq).collect()
    }

    #[test]
    fn a_gap_touches_a_vpa_only_during_its_life() {
        assert_eq!(story("gagdg"), [2, 3, 4]);
    }

    #[test]
    fn a_vpa_that_a_list_found_may_have_been_made_in_the_last_gap_before() {
        assert_eq!(story("ggi"), [2, 3]);
    }
}
