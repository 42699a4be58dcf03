//! Each namespace's findings as last worked out, from which those of the present cost only what
//! has changed since. Whoever needs them first, a question or the finding log, brings them up to date.

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};

use itertools::Itertools;
use parking_lot::Mutex;

use crate::budget::{self, Exhausted};
use crate::model::{Key, Seq, Settings, Severity, Time};
use crate::rules::Read;
use crate::rules::capacity::Capacity;
use crate::rules::findings::{Examination, Finding, Log, Reason, Scope, dates};
use crate::store::{Snapshot, Store};

type ByNamespace = imbl::HashMap<String, Arc<Kept>>;

#[derive(Default)]
pub struct Examinations {
    by_namespace: Mutex<ByNamespace>,
    capacity: Mutex<Option<(Basis, Arc<Capacity>)>>,
    is_partial: AtomicBool,
}

/// The state that something was worked out in.
#[derive(Clone)]
struct Basis {
    store_id: String,
    seq: Seq,
    settings: Arc<Settings>,
}

struct Kept {
    basis: Basis,
    capacity: Option<Arc<Capacity>>,
    /// An error stands until the finding log tries again, so that no question repeats the effort.
    examination: Result<Examination, Exhausted>,
}

/// One state of the store, with examinations that are no newer.
pub struct Present<'a> {
    pub snapshot: Snapshot<'a>,
    pub settings: Arc<Settings>,
    is_kept: bool,
    known: ByNamespace,
    capacity: OnceLock<Arc<Capacity>>,
    shared: &'a Examinations,
}

impl Examinations {
    pub fn present<'a>(&'a self, store: &'a Store, settings: Arc<Settings>) -> Read<Present<'a>> {
        let known = self.by_namespace.lock().clone();
        Ok(Present {
            snapshot: store.snapshot()?,
            settings,
            is_kept: store.is_kept(),
            known,
            capacity: OnceLock::new(),
            shared: self,
        })
    }

    /// Whether the service has yet to examine some namespaces, so that nothing follows for all of them.
    pub fn is_partial(&self) -> bool {
        self.is_partial.load(Ordering::Acquire)
    }

    /// Returns what it was before.
    pub fn set_partial(&self, is_partial: bool) -> bool {
        self.is_partial.swap(is_partial, Ordering::AcqRel)
    }

    pub fn forget(&self, namespace: &str) {
        self.by_namespace.lock().remove(namespace);
    }

    /// The namespaces that are kept, each with the time at which it must be looked at again.
    pub fn due_times(&self) -> Vec<(String, Option<Time>)> {
        let all = self.by_namespace.lock().clone();
        let due = |kept: &Kept| kept.examination.as_ref().ok()?.next_due();
        all.iter().map(|(namespace, kept)| (namespace.clone(), due(kept))).collect()
    }

    /// The namespaces that were too much to examine, each as a sentence.
    pub fn unexamined(&self) -> Vec<String> {
        let all = self.by_namespace.lock().clone();
        all.iter().filter_map(|(namespace, kept)| kept.why_unexamined(namespace)).collect()
    }

    /// The VPAs whose target could not be examined, each with the cause.
    pub fn unexamined_vpas(&self) -> Vec<(Key, String)> {
        let all = self.by_namespace.lock().clone();
        all.values().flat_map(|kept| &kept.examination).flat_map(Examination::unexamined).collect()
    }

    /// By namespace, and without those that are accepted.
    pub fn counts(&self) -> BTreeMap<(String, Reason, Severity), usize> {
        let (all, mut counts) = (self.by_namespace.lock().clone(), BTreeMap::new());
        for (namespace, kept) in &all {
            let open = kept.examination.iter().flat_map(|it| it.findings.values()).filter(|it| it.accepted.is_none());
            let own = open.counts_by(|it| (it.reason, it.severity)).into_iter();
            counts.extend(own.map(|((reason, severity), count)| ((namespace.clone(), reason, severity), count)));
        }
        counts
    }
}

impl Kept {
    fn why_unexamined(&self, namespace: &str) -> Option<String> {
        self.examination
            .as_ref()
            .err()
            .map(|cause| format!("the findings of namespace {namespace} are unknown: {cause}"))
    }
}

impl Present<'_> {
    pub fn scope<'a>(&'a self, namespace: &'a str, now: Time) -> Read<Scope<'a>> {
        let (log, capacity) = (self.log(self.snapshot.head().seq), self.capacity()?);
        Ok(Scope { view: &self.snapshot, log, capacity, namespace, settings: &self.settings, now })
    }

    pub fn log(&self, seq: Seq) -> Log<'_> {
        Log { history: &self.snapshot, seq, is_kept: self.is_kept }
    }

    fn basis(&self) -> Basis {
        let head = self.snapshot.head();
        Basis { store_id: head.store_id.clone(), seq: head.seq, settings: Arc::clone(&self.settings) }
    }

    fn follows(&self, earlier: &Basis) -> bool {
        let head = self.snapshot.head();
        earlier.store_id == head.store_id && earlier.seq <= head.seq && earlier.settings == self.settings
    }

    pub fn capacity(&self) -> Read<&Arc<Capacity>> {
        if let Some(known) = self.capacity.get() {
            return Ok(known);
        }
        let kept = self.shared.capacity.lock().clone().filter(|(basis, capacity)| {
            self.follows(basis) && !self.snapshot.revisions().has_changed(capacity.kinds.iter(), basis.seq)
        });
        let capacity = match kept {
            Some((_, capacity)) => capacity,
            None => {
                let capacity = Arc::new(Capacity::of(&self.snapshot, &self.settings)?);
                *self.shared.capacity.lock() = Some((self.basis(), Arc::clone(&capacity)));
                capacity
            }
        };
        Ok(self.capacity.get_or_init(|| capacity))
    }

    /// Whether VPA's webhook may have seen a pod, in any namespace.
    pub fn may_have_admitted(&self) -> bool {
        let all = self.shared.by_namespace.lock().clone();
        self.shared.is_partial() || all.values().flat_map(|kept| &kept.examination).any(Examination::has_admitted)
    }

    /// The latest that is no newer than the snapshot. Others may have made one since that was taken.
    fn kept(&self, namespace: &str) -> Option<Arc<Kept>> {
        let latest = self.shared.by_namespace.lock().get(namespace).cloned();
        latest.filter(|kept| self.follows(&kept.basis)).or_else(|| self.known.get(namespace).cloned())
    }

    pub fn why_unexamined(&self, namespace: &str) -> Option<String> {
        self.kept(namespace)?.why_unexamined(namespace)
    }

    pub fn examination(&self, namespace: &str, now: Time) -> Read<Examination> {
        let kept = self.kept(namespace);
        let known = kept.as_ref().map(|kept| kept.examination.as_ref()).transpose().map_err(|cause| *cause)?;
        budget::for_keeping(|| self.examine(namespace, now, kept.as_deref(), known))
    }

    /// As [`Self::examination`], but it starts afresh where that saves memory, or after a failure.
    pub fn renewed_examination(&self, namespace: &str, now: Time) -> Read<Examination> {
        let kept = self.kept(namespace);
        let known = kept.as_ref().and_then(|kept| kept.examination.as_ref().ok());
        self.examine(namespace, now, kept.as_deref(), known.filter(|known| !known.is_bloated()))
    }

    pub fn give_up(&self, namespace: &str, cause: Exhausted) {
        self.keep(namespace, Err(cause));
    }

    fn examine(
        &self,
        namespace: &str,
        now: Time,
        kept: Option<&Kept>,
        start: Option<&Examination>,
    ) -> Read<Examination> {
        let head = self.snapshot.head();
        let earlier = kept.and_then(|kept| kept.examination.as_ref().ok());
        let due = earlier.and_then(Examination::next_due).filter(|due| *due <= now);
        // A finding's opening is logged a moment later, with the date that it is first given here.
        let date = |finding: &Finding| {
            let shown = || earlier?.findings.get(&finding.id)?.since;
            Ok(dates::logged_since(&self.snapshot, finding)?.or_else(shown).or(due.max(Some(head.time))))
        };
        let (scope, capacity) = (self.scope(namespace, now)?, self.capacity.get());
        let changed = match kept.filter(|kept| self.follows(&kept.basis) && kept.capacity.as_ref() == capacity) {
            Some(kept) => self.snapshot.revisions().objects_since(namespace, kept.basis.seq)?,
            None => None,
        };
        let examination = match start.cloned().zip(changed) {
            Some((known, changed)) if changed.is_empty() && due.is_none() => return Ok(known),
            Some((mut known, changed)) => known.update(scope, &changed, &date).map(|()| known)?,
            None => Examination::of(scope, &date)?,
        };
        // A request can name any namespace, and only real ones may take up room.
        if kept.is_some() || !examination.is_trivial() {
            self.keep(namespace, Ok(examination.clone()));
        }
        Ok(examination)
    }

    fn keep(&self, namespace: &str, examination: Result<Examination, Exhausted>) {
        let kept = Kept { basis: self.basis(), capacity: self.capacity.get().cloned(), examination };
        let mut all = self.shared.by_namespace.lock();
        if all
            .get(namespace)
            .is_none_or(|other| other.basis.store_id != kept.basis.store_id || other.basis.seq <= kept.basis.seq)
        {
            let replaced = all.insert(namespace.to_owned(), Arc::new(kept));
            // Freeing a large one takes a while.
            drop((all, replaced));
        }
    }
}
