//! Which objects have lately changed in a way that a finding or a sizing report could notice, by namespace.
//!
//! The list lives in memory, begins when the store is opened, and forgets the oldest changes. A clone costs nothing.

use std::sync::Arc;

use imbl::{HashMap, Vector};

use crate::model::{InFindings, Kind, Seq, Touch};

const REMEMBERED: usize = 10_000;

#[derive(Clone)]
pub struct Revisions {
    /// The empty namespace stands for all.
    by_namespace: HashMap<Arc<str>, Revision>,
    /// The namespace of each change that is remembered.
    oldest_first: Vector<Arc<str>>,
    /// The last change of each kind, whatever its part in findings.
    by_kind: HashMap<Kind, Seq>,
}

#[derive(Clone, Default)]
struct Revision {
    last: Seq,
    /// Up to here, anything in the namespace may have changed.
    forgotten: Seq,
    /// Oldest first.
    changes: Vector<(Seq, Arc<Touch>)>,
}

impl Revisions {
    /// Nothing is known of the changes up to `seq`, so every object counts as changed there.
    pub fn starting_at(seq: Seq) -> Self {
        let mut revisions = Self { by_namespace: HashMap::new(), oldest_first: Vector::new(), by_kind: HashMap::new() };
        revisions.note_all("", seq);
        revisions
    }

    pub fn note(&mut self, touch: &Touch, seq: Seq) {
        let key = &touch.key;
        self.by_kind.insert(key.kind.clone(), seq);
        if key.kind.facts().in_findings == InFindings::Never {
            return;
        }
        if key.kind == Kind::SOURCE || key.namespace.is_empty() {
            return self.note_all(&key.namespace, seq);
        }
        let namespace: Arc<str> = key.namespace.as_str().into();
        let revision = self.by_namespace.entry(Arc::clone(&namespace)).or_default();
        revision.last = seq;
        revision.changes.push_back((seq, Arc::new(touch.clone())));
        self.oldest_first.push_back(namespace);
        if self.oldest_first.len() > REMEMBERED
            && let Some(revision) = self.oldest_first.pop_front().and_then(|it| self.by_namespace.get_mut(&it))
            && let Some((oldest, _)) = revision.changes.pop_front()
        {
            revision.forgotten = revision.forgotten.max(oldest);
        }
    }

    /// Counts everything in a namespace as changed, or with the empty one everywhere.
    pub fn note_all(&mut self, namespace: &str, seq: Seq) {
        let revision = self.by_namespace.entry(namespace.into()).or_default();
        (revision.last, revision.forgotten) = (seq, seq);
    }

    /// The later of two sequence numbers: the namespace's own, and the one for all namespaces.
    fn latest(&self, namespace: &str, of: fn(&Revision) -> Seq) -> Seq {
        [namespace, ""].into_iter().filter_map(|it| self.by_namespace.get(it)).map(of).max().unwrap_or(0)
    }

    /// The sequence number beyond which nothing in the namespace has changed.
    pub fn last_in(&self, namespace: &str) -> Seq {
        self.latest(namespace, |it| it.last)
    }

    /// Whether an object of one of these kinds may have changed beyond `seq`.
    pub fn has_changed<'a>(&self, mut kinds: impl Iterator<Item = &'a Kind>, seq: Seq) -> bool {
        self.latest("", |it| it.forgotten) > seq
            || kinds.any(|kind| self.by_kind.get(kind).is_some_and(|last| *last > seq))
    }

    /// The namespaces that have changed beyond `seq`, or `None` if all may have.
    pub fn namespaces_since(&self, seq: Seq) -> Option<Vec<String>> {
        let revised = self.by_namespace.iter().filter(|(_, revision)| revision.last > seq);
        revised.map(|(namespace, _)| (!namespace.is_empty()).then(|| namespace.to_string())).collect()
    }

    /// A namespace's changes beyond `seq`, or `None` if anything in it may have changed.
    pub fn changes_since(&self, namespace: &str, seq: Seq) -> Option<Vec<Touch>> {
        let newest_first =
            self.by_namespace.get(namespace).into_iter().flat_map(|revision| revision.changes.iter().rev());
        let changes = newest_first.take_while(|(changed, _)| *changed > seq).map(|(_, touch)| Touch::clone(touch));
        (self.latest(namespace, |revision| revision.forgotten) <= seq).then(|| changes.collect())
    }
}
