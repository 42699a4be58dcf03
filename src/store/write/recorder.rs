//! From a reported object to a log entry.
//!
//! The object is compared with the stored one. That decides whether anything is logged, in which
//! class, and under whose name.

use super::PendingCommit;
use crate::model::diff::{FieldChange, diff};
use crate::model::manager::{self, Author};
use crate::model::{
    Action, Body, Class, DisruptionBudget, Entry, Gap, GapCause, Key, Kind, Object, Observed, Origin, Read,
    Recommended, SourceId, SourceState, Text, Time, Version,
};
use crate::store::present::Current;

pub struct Recorder<'a, 'db> {
    pub pending: &'a mut PendingCommit<'db>,
    pub time: Time,
    pub origin: Origin,
    /// A gap to log ahead of the first entry, if there is one.
    pub gap: Option<(&'a SourceId, &'a mut Option<Gap>)>,
    /// A relayed event's manager and time, as the peer has worked them out.
    pub author: Option<Author>,
}

impl<'a, 'db> Recorder<'a, 'db> {
    pub fn new(pending: &'a mut PendingCommit<'db>, time: Time) -> Self {
        Self { pending, time, origin: Origin::Witnessed, gap: None, author: None }
    }

    pub fn gap(&mut self, source: &SourceId, gap: Gap) -> Read<()> {
        // A source that was known to be unseen made no promise. Any other has not been current
        // since the gap began: where that is unknown, since it was listed, or last compared by the
        // release that it was migrated from.
        let since = match self.pending.current(&source.key())? {
            Some(record) if record.object.body == Body::Source(SourceState::Listed) => gap.since.map_or_else(
                || self.pending.last.history.time_at(record.seq.max(self.pending.catalogue.migrated)),
                Ok,
            )?,
            _ => self.time,
        };
        self.pending.end_watching(since);
        self.pending.edit_trail(source, |trail, position| trail.note_gap(gap.reason, position.contact, self.time))?;
        self.pending.log(Class::Changes, Class::Changes, source.gap_key(), Entry::of_gap(self.time, gap))
    }

    pub fn state(&mut self, source: &SourceId) -> Read<Option<SourceState>> {
        Ok(match self.pending.current(&source.key())?.as_ref().map(|current| &current.object.body) {
            Some(Body::Source(state)) => Some(*state),
            _ => None,
        })
    }

    pub fn set_state(&mut self, source: &SourceId, state: SourceState) -> Read<()> {
        self.observe(Object::own(source.key(), Body::Source(state)).into())
    }

    /// The class for an object's creation, edits and deletion. A Job comes and goes as its pods do,
    /// until a VPA targets it.
    fn home(&self, key: &Key, old: Option<&Current>) -> Read<Class> {
        let is_passing = key.kind == Kind::JOB && old.is_none_or(|old| old.home == Class::Pods);
        Ok(if is_passing && !self.pending.is_targeted(key)? { Class::Pods } else { Class::primary(&key.kind) })
    }

    /// `minor` is the class of an update that changes only a status or a recommendation.
    fn write(
        &mut self,
        key: &Key,
        old: Option<&Current>,
        minor: Option<Class>,
        by: Author,
        action: Action,
    ) -> Read<()> {
        if let Some((source, gap)) = self.gap.take()
            && let Some(gap) = gap.take()
        {
            self.pending.void_positions(source)?;
            self.gap(source, gap)?;
        }
        let home = self.home(key, old)?;
        let class = minor.filter(|_| old.is_some_and(|old| old.home == home)).unwrap_or(home);
        // The object's own time is by the audit log's clock, which helps the join. The other classes have too many
        // witnessed entries to store it with each.
        let is_dated = !self.origin.is_timely() || class == Class::Changes;
        let by = self.author.clone().unwrap_or(by);
        let object_time = by.time.filter(|_| is_dated);
        let entry = Entry { time: self.time, object_time, origin: self.origin, manager: by.manager, action };
        self.pending.log(class, home, key.clone(), entry)
    }

    pub fn delete(&mut self, key: &Key, resource_version: Option<&str>) -> Read<()> {
        let Some(old) = self.pending.current(key)? else { return Ok(()) };
        let meta = old.version().object.meta;
        let resource_version = resource_version.map_or(meta.resource_version, Text::from);
        let action = Action::Deleted { uid: meta.uid, resource_version };
        self.write(key, Some(&old), None, Author::default(), action)
    }

    /// Logs a peer's update of a recommendation, or its hour of them.
    pub fn recommend(&mut self, key: &Key, action: Action) -> Read<()> {
        let Some(old) = self.pending.current(key)? else { return Ok(()) };
        self.write(key, Some(&old), Some(Class::Recommendations), Author::default(), action)
    }

    /// Logs what a deletion shows of a pod that no update did. That state had no version of its own.
    pub fn observe_last(&mut self, mut last: Observed) -> Read<()> {
        let new = &mut last.version.object;
        let Some(old) = self.pending.current(&new.key)?.map(|old| old.object) else { return Ok(()) };
        if old.meta.is_of_other_life(&new.meta) || old.body == new.body {
            return Ok(());
        }
        new.meta.resource_version.clear();
        self.observe(last)
    }

    /// Logs what follows from an object's silence. That state has no version of its own.
    pub fn inferred(&mut self, mut object: Object) -> Read<()> {
        object.meta.resource_version.clear();
        self.observe(object.into())
    }

    /// Logs a version that the present has had since it was written.
    pub fn belated(&mut self, class: Class, object: Object, written: Time) -> Read<()> {
        let (key, action) = (object.key.clone(), Action::Modified { version: object.into(), changes: b"[]".into() });
        let entry = Entry { object_time: Some(written), origin: Origin::CaughtUp, ..Entry::own(self.time, action) };
        self.pending.log(class, class, key, entry)
    }

    /// Logs, without opening the list's gap, a difference that is no sign that the watch has missed anything.
    pub fn passing_over_gap(&mut self, log: impl FnOnce(&mut Self) -> Read<()>) -> Read<()> {
        let gap = self.gap.take();
        let logged = log(self);
        self.gap = gap;
        logged
    }

    /// Whether the periodic comparison may have found only fields that the release before a migration did not keep.
    /// That is no sign that the watch has missed anything.
    fn may_only_fill_in(&self, old: &Current, new: &Object) -> bool {
        old.seq <= self.pending.catalogue.migrated
            && matches!(self.gap, Some((_, Some(Gap { reason: GapCause::Reconciled, .. }))))
            && old.object.meta.same_content(&new.meta)
            && old.object.meta.generation == new.meta.generation
    }

    pub fn observe(&mut self, Observed { version: new, managed_fields, .. }: Observed) -> Read<()> {
        let key = new.object.key.clone();
        let mut old = self.pending.current(&key)?;
        if old.take_if(|old| old.object.meta.is_of_other_life(&new.object.meta)).is_some() {
            self.delete(&key, None)?;
        }
        let managed_fields = managed_fields.as_deref().unwrap_or_default();
        let Some(old) = old else {
            // A list does not tell who created an object, only who wrote it last.
            let creator = match self.origin {
                origin if origin.is_watched() => manager::creator(managed_fields),
                _ if key.kind == Kind::VPA && new.object.meta.generation > 1 => manager::last_turned(managed_fields),
                _ => Author::default(),
            };
            return self.write(&key, None, None, creator, Action::Added(new));
        };
        let was = old.version();
        match classify(&was, &new, self.origin) {
            None => Ok(()),
            Some(Class::Recommendations) => {
                let Version { object: Object { meta, .. }, recommendation } = new;
                let (resource_version, generation) = (meta.resource_version, meta.generation);
                let action = Action::Recommended(Recommended { resource_version, generation, recommendation });
                self.write(&key, Some(&old), Some(Class::Recommendations), manager::recommender(managed_fields), action)
            }
            Some(class) => {
                // A Lease lapses without any event that the watch could have missed.
                if self.may_only_fill_in(&old, &new.object) || key.kind == Kind::LEASE {
                    self.gap = None;
                }
                let document = new.document();
                let mut changes = diff(&was.document(), &document);
                let editor = manager::editor(managed_fields, &document, &changes);
                changes.extend(unkept_change(&was, &new).filter(|_| changes.is_empty()));
                let changes = serde_json::to_vec(&changes).unwrap_or_default();
                let minor = Some(class).filter(|class| *class != Class::primary(&key.kind));
                self.write(&key, Some(&old), minor, editor, Action::Modified { version: new, changes })
            }
        }
    }
}

/// The class in which an update is logged, if at all.
fn classify(old: &Version, new: &Version, origin: Origin) -> Option<Class> {
    let (before, after) = (&old.object, &new.object);
    let primary = Some(Class::primary(&after.key.kind));
    if !before.meta.same_content(&after.meta) {
        return primary;
    }
    let is_new_version = before.meta.resource_version != after.meta.resource_version;
    let is_new_event = origin.is_watched() && is_new_version;
    match (&before.body, &after.body) {
        (Body::Workload(was), Body::Workload(is)) => {
            if !was.same_spec(is) || before.meta.generation != after.meta.generation {
                return primary;
            }
            (is_new_event || was != is).then_some(Class::Pods)
        }
        (Body::DisruptionBudget(was), Body::DisruptionBudget(is)) if was != is => {
            let is_edited = *was != DisruptionBudget { exhausted: was.exhausted, ..is.clone() };
            if is_edited { primary } else { Some(Class::Pods) }
        }
        // Two records of one version that show the same document differ only in how they were stored.
        (Body::Vpa(was), Body::Vpa(is)) if was != is && !is_new_version && old.document() == new.document() => None,
        (was, is) if was != is => primary,
        _ if old.recommendation != new.recommendation => Some(Class::Recommendations),
        (_, Body::Vpa(_) | Body::Machine(_)) if is_new_event => primary,
        _ => None,
    }
}

/// The only trace of an edit to a field that is not kept, such as an image.
fn unkept_change(old: &Version, new: &Version) -> Option<FieldChange> {
    let (from, to) = (old.object.meta.generation, new.object.meta.generation);
    let path = "/metadata/generation".to_owned();
    (from != to).then(|| FieldChange { path, from: from.into(), to: to.into(), item: None })
}
