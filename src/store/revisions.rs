//! Which objects have lately changed in a way that a finding or a sizing report could notice, by namespace.
//!
//! It lives in memory, starts empty, and forgets the oldest changes. A clone costs nothing.

use std::sync::Arc;

use bytes::Bytes;
use imbl::{HashMap, OrdSet, Vector};

use super::format::keys;
use crate::model::{InFindings, Key, Kind, Seq};
use crate::rules::Read;

const REMEMBERED: usize = 10_000;

#[derive(Clone, Default)]
pub struct Revisions {
    /// The empty namespace stands for all.
    by_namespace: HashMap<Arc<str>, Revision>,
    /// Namespace, sequence number and encoded key.
    changes: OrdSet<(Arc<str>, Seq, Bytes)>,
    oldest_first: Vector<(Arc<str>, Seq, Bytes)>,
    /// The last change of each kind, whatever its part in findings.
    by_kind: HashMap<Kind, Seq>,
}

#[derive(Clone, Copy, Default)]
struct Revision {
    last: Seq,
    last_beside_vpas: Seq,
    /// Up to here, anything in the namespace may have changed.
    forgotten: Seq,
}

impl Revisions {
    pub fn note(&mut self, key: &Key, seq: Seq) {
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
        if !key.kind.is_vpa() {
            revision.last_beside_vpas = seq;
        }
        let change = (namespace, seq, keys::object(key).into());
        self.changes.insert(change.clone());
        self.oldest_first.push_back(change);
        if self.oldest_first.len() > REMEMBERED
            && let Some(oldest) = self.oldest_first.pop_front()
        {
            self.changes.remove(&oldest);
            let revision = self.by_namespace.entry(oldest.0).or_default();
            revision.forgotten = revision.forgotten.max(oldest.1);
        }
    }

    /// Counts everything in a namespace as changed, or with the empty one everywhere.
    pub fn note_all(&mut self, namespace: &str, seq: Seq) {
        self.by_namespace.insert(namespace.into(), Revision { last: seq, last_beside_vpas: seq, forgotten: seq });
    }

    fn of(&self, namespace: &str) -> Revision {
        self.by_namespace.get(namespace).copied().unwrap_or_default()
    }

    /// Nothing in the namespace has changed beyond this.
    pub fn last_in(&self, namespace: &str) -> Seq {
        self.of(namespace).last.max(self.of("").last)
    }

    /// Nothing but VPAs has.
    pub fn last_beside_vpas_in(&self, namespace: &str) -> Seq {
        self.of(namespace).last_beside_vpas.max(self.of("").last)
    }

    /// Whether an object of one of these kinds may have changed beyond `seq`.
    pub fn has_changed<'a>(&self, mut kinds: impl Iterator<Item = &'a Kind>, seq: Seq) -> bool {
        self.of("").forgotten > seq || kinds.any(|kind| self.by_kind.get(kind).is_some_and(|last| *last > seq))
    }

    /// The namespaces that have changed beyond `seq`, or `None` if all may have.
    pub fn namespaces_since(&self, seq: Seq) -> Option<Vec<String>> {
        let revised = self.by_namespace.iter().filter(|(_, revision)| revision.last > seq);
        revised.map(|(namespace, _)| (!namespace.is_empty()).then(|| namespace.to_string())).collect()
    }

    /// A namespace's objects that have changed beyond `seq`, or `None` if all may have.
    pub fn objects_since(&self, namespace: &str, seq: Seq) -> Read<Option<Vec<Key>>> {
        if self.of(namespace).forgotten.max(self.of("").forgotten) > seq {
            return Ok(None);
        }
        let later = self.changes.range((Arc::from(namespace), seq + 1, Bytes::new())..);
        let objects = later.take_while(|(of, ..)| **of == *namespace).map(|(.., key)| keys::Parts(key).object());
        objects.collect::<Read<_>>().map(Some)
    }
}
