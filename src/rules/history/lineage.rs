//! From a VPA to its targets and their pods, over a span of history rather than at one moment.
//!
//! The dead are found by the same owner index as the living, one of the [`spans`] at a time, so a workload's
//! story costs its own events and not those of its namespace.

use std::collections::BTreeSet;

use itertools::Itertools;

use crate::model::{Action, Class, History, IndexKey, Key, Kind, Logged, Object, Read, Seq, Span, Time};

/// Whether the reader may see a kind in the namespace.
pub type MayRead<'a> = &'a dyn Fn(&Kind) -> bool;

/// Cuts a span into pieces that are cheap to read. In each, the pods are retained throughout or not at all.
pub fn spans(history: &dyn History, namespace: &str, whole: Span) -> Vec<Span> {
    let breaks = history.breaks().into_iter().chain([pods_horizon(history, namespace)]);
    let inside = breaks.filter(|seq| whole.after < *seq && *seq < whole.until).sorted().dedup();
    let points = [whole.after].into_iter().chain(inside).chain([whole.until.max(whole.after)]);
    points.tuple_windows().map(|(after, until)| Span { after, until }).collect()
}

fn pods_horizon(history: &dyn History, namespace: &str) -> Seq {
    history.horizon(Class::Pods, Some(&[Kind::POD]), Some(namespace)).seq
}

/// Whether the reader can learn of a namespace's pods from an entry on.
pub fn has_pods(history: &dyn History, namespace: &str, seq: Seq, may_read: MayRead<'_>) -> bool {
    seq >= pods_horizon(history, namespace) && may_read(&Kind::POD)
}

/// A part of a span in which a VPA stays on one target, and on or off.
pub struct TargetPeriod {
    pub from: Seq,
    pub target: Option<Key>,
    /// If the VPA is active: a pod that was created later than this should have met the webhook.
    pub active_after: Option<Time>,
}

/// A VPA's periods in order. The first is from the span's start.
pub struct TargetPeriods(pub Vec<TargetPeriod>);

impl TargetPeriods {
    pub fn of(history: &dyn History, vpa: &Key, span: Span) -> Read<Self> {
        let target_period = |from: Seq, time: Option<Time>, object: Option<&Object>| {
            let active = object.filter(|it| vpa.kind == Kind::VPA && it.vpa().is_some_and(|vpa| vpa.active));
            let target = object.and_then(Object::target).map(|link| link.key(&vpa.namespace));
            TargetPeriod { from, target, active_after: active.and_then(|it| time.or(it.meta.created)) }
        };
        let first = history.version_before(vpa, span.after.saturating_add(1))?;
        let mut target_periods = vec![target_period(span.after, None, first.as_ref().map(|it| &it.object))];
        for logged in history.entries_during(vpa, &[Class::Changes], span) {
            let Logged { seq, entry, .. } = logged?;
            let edited = (!matches!(entry.action, Action::Added(_))).then_some(entry.time);
            let next = target_period(seq, edited, entry.action.into_version().as_ref().map(|it| &it.object));
            let is_same = |last: &TargetPeriod| {
                last.target == next.target && last.active_after.is_some() == next.active_after.is_some()
            };
            if !target_periods.last().is_some_and(is_same) {
                target_periods.push(next);
            }
        }
        Ok(Self(target_periods))
    }

    pub fn targets(&self) -> BTreeSet<&Key> {
        self.0.iter().filter_map(|target_period| target_period.target.as_ref()).collect()
    }

    /// The period at `seq`, if the VPA was on this target then.
    pub fn on(&self, target: &Key, seq: Seq) -> Option<&TargetPeriod> {
        let latest = self.0.get(self.0.partition_point(|target_period| target_period.from <= seq).checked_sub(1)?);
        latest.filter(|target_period| target_period.target.as_ref() == Some(target))
    }
}

/// The pods that were below an owner in one of the [`spans`].
pub fn pods_below(history: &dyn History, owner: &Key, span: Span, may_read: MayRead<'_>) -> Read<BTreeSet<Key>> {
    let (mut found, mut pending) = (BTreeSet::new(), vec![owner.clone()]);
    if !has_pods(history, &owner.namespace, span.after, may_read) {
        return Ok(found);
    }
    while let Some(Key { kind, namespace, name }) = pending.pop() {
        for owned in history.filed_during(&IndexKey::owner(&namespace, &kind.name, &name), span)? {
            let is_owner = Kind::WELL_KNOWN.contains(&owned.kind) && may_read(&owned.kind);
            let is_new = (is_owner || owned.kind == Kind::POD) && found.insert(owned.clone());
            if is_new && is_owner {
                pending.push(owned);
            }
        }
    }
    found.retain(|key| key.kind == Kind::POD);
    Ok(found)
}

/// Shows each of an object's entries in a span beside the object as it was just before.
/// Returns the object at the span's start.
pub fn follow(
    history: &dyn History,
    key: &Key,
    span: Span,
    mut step: impl FnMut(Option<&Object>, &Logged) -> Read<()>,
) -> Read<Option<Object>> {
    let first = history.version_before(key, span.after.saturating_add(1))?.map(|version| version.object);
    let mut before = first.clone();
    for logged in history.entries_during(key, &Class::of(&key.kind).collect_vec(), span) {
        let logged = logged?;
        step(before.as_ref(), &logged)?;
        before = logged.entry.action.into_version().map(|version| version.object);
    }
    Ok(first)
}

/// When in a span an object that existed already last came to meet a condition. It is taken to meet it at the end.
pub fn began(history: &dyn History, key: &Key, span: Span, holds: impl Fn(&Object) -> bool) -> Read<Option<Time>> {
    let mut since = None;
    follow(history, key, span, |before, logged| {
        since = before.filter(|before| !holds(before)).map(|_| logged.entry.time).or(since);
        Ok(())
    })?;
    Ok(since)
}

/// The pods that were below an owner in a span of any length.
pub fn pods_during(history: &dyn History, owner: &Key, whole: Span, may_read: MayRead<'_>) -> Read<BTreeSet<Key>> {
    let pieces = spans(history, &owner.namespace, whole).into_iter();
    pieces.map(|span| pods_below(history, owner, span, may_read)).flatten_ok().collect()
}
