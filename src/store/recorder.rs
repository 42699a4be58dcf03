//! From a reported object to a log entry.
//!
//! The object is compared with the stored one. That decides whether anything is logged, in which
//! class, and under whose name.

use super::draft::Draft;
use crate::model::diff::{FieldChange, diff};
use crate::model::{
    Body, Class, Entry, Gap, Key, Object, Observed, Origin, Recommended, SourceId, SourceState, Time, Version, What,
    manager,
};
use crate::rules::Read;

pub struct Recorder<'a, 'db> {
    pub draft: &'a mut Draft<'db>,
    pub time: Time,
    pub origin: Origin,
    /// A gap to log ahead of the first entry, if there is one.
    pub gap: Option<(&'a SourceId, &'a mut Option<Gap>)>,
}

impl<'a, 'db> Recorder<'a, 'db> {
    pub fn new(draft: &'a mut Draft<'db>, time: Time) -> Self {
        Self { draft, time, origin: Origin::Witnessed, gap: None }
    }

    pub fn gap(&mut self, key: &Key, gap: Gap) -> Read<()> {
        let entry = Entry { time: self.time, origin: Origin::Witnessed, manager: None, what: What::Gap(gap) };
        self.draft.log(Class::Changes, key, &entry).map(drop)
    }

    pub fn state(&mut self, source: &SourceId) -> Read<Option<SourceState>> {
        Ok(match self.draft.current(&source.key())?.map(|version| version.object.body) {
            Some(Body::Source(state)) => Some(state),
            _ => None,
        })
    }

    pub fn set_state(&mut self, source: &SourceId, state: SourceState) -> Read<()> {
        self.observe(Object::own(source.key(), Body::Source(state)).into())
    }

    fn write(
        &mut self,
        class: Class,
        key: &Key,
        old: Option<&Object>,
        manager: Option<String>,
        what: What,
    ) -> Read<()> {
        if let Some((source, gap)) = self.gap.take()
            && let Some(gap) = gap.take()
        {
            self.gap(&source.gap_key(), gap)?;
        }
        let entry = Entry { time: self.time, origin: self.origin, manager, what };
        let seq = self.draft.log(class, key, &entry)?;
        let new = match &entry.what {
            What::Added(version) | What::Modified { version, .. } => Some(version),
            What::Deleted { .. } => None,
            What::Recommended(_) | What::Thinned(_) | What::Gap(_) => return Ok(()),
        };
        self.draft.touch(key);
        self.draft.replace(key, old, new, seq)
    }

    pub fn delete(&mut self, key: &Key, resource_version: Option<&str>) -> Read<()> {
        let Some(Version { object: old, .. }) = self.draft.current(key)? else { return Ok(()) };
        let resource_version = resource_version.unwrap_or(&old.meta.resource_version).to_owned();
        let what = What::Deleted { uid: old.meta.uid.clone(), resource_version };
        self.write(Class::primary(&key.kind), key, Some(&old), None, what)
    }

    pub fn observe(&mut self, Observed { version: new, managed_fields }: Observed) -> Read<()> {
        let key = new.object.key.clone();
        let mut old = self.draft.current(&key)?;
        if old.take_if(|old| is_other_life(&old.object, &new.object)).is_some() {
            self.delete(&key, None)?;
        }
        let managed_fields = managed_fields.as_deref();
        let Some(old) = old else {
            // Of an object found in a list, all that is known is who wrote it last.
            let creator = managed_fields.filter(|_| self.origin == Origin::Witnessed).and_then(manager::creator);
            return self.write(Class::primary(&key.kind), &key, None, creator, What::Added(new));
        };
        match classify(&old, &new, self.origin) {
            None => Ok(()),
            Some(Class::Recommendations) => {
                let [before, after] =
                    [&old, &new].map(|version| version.recommendation.containers.iter().map(|it| &it.container_name));
                if before.ne(after) {
                    self.draft.touch(&key);
                }
                let Version { object: Object { meta, .. }, recommendation } = new;
                let (resource_version, generation) = (meta.resource_version, meta.generation);
                let what = What::Recommended(Recommended { resource_version, generation, recommendation });
                self.write(Class::Recommendations, &key, None, managed_fields.and_then(manager::recommender), what)
            }
            Some(class) => {
                let document = new.document();
                let mut changes = diff(&old.document(), &document);
                let editor = managed_fields.and_then(|fields| manager::editor(fields, &document, &changes));
                changes.extend(unkept_change(&old, &new).filter(|_| changes.is_empty()));
                let changes = serde_json::to_vec(&changes).unwrap_or_default();
                self.write(class, &key, Some(&old.object), editor, What::Modified { version: new, changes })
            }
        }
    }
}

/// A manifest has no UID, so it is taken for the object that has its name.
fn is_other_life(old: &Object, new: &Object) -> bool {
    let (old, new) = (&old.meta.uid, &new.meta.uid);
    !old.is_empty() && !new.is_empty() && old != new
}

/// The class in which an update is logged, if at all.
fn classify(old: &Version, new: &Version, origin: Origin) -> Option<Class> {
    let (before, after) = (&old.object, &new.object);
    let primary = Some(Class::primary(&after.key.kind));
    if !before.meta.same_content(&after.meta) {
        return primary;
    }
    let is_new_event = origin == Origin::Witnessed && before.meta.resource_version != after.meta.resource_version;
    match (&before.body, &after.body) {
        (Body::Workload(was), Body::Workload(is)) => {
            if !was.same_spec(is) || before.meta.generation != after.meta.generation {
                return primary;
            }
            (is_new_event || was != is).then_some(Class::Pods)
        }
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
