//! Each namespace's findings as last worked out, from which those of the present cost only what
//! has changed since. Whoever needs them first, a question or the finding log, brings them up to date.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use strum::VariantArray;

use crate::budget::Exhausted;
use crate::model::{Seq, Settings, Severity, Time};
use crate::rules::Read;
use crate::rules::findings::{Examination, Finding, Reason, Scope, dates};
use crate::store::{Snapshot, Store};

type ByNamespace = imbl::HashMap<String, Arc<Kept>>;

#[derive(Default)]
pub struct Examinations(Mutex<ByNamespace>);

struct Kept {
    store_id: String,
    seq: Seq,
    settings: Arc<Settings>,
    /// An error stands until the finding log tries again, so that no question repeats the effort.
    examination: Result<Examination, Exhausted>,
}

/// One state of the store, with examinations that are no newer.
pub struct Present<'a> {
    pub snapshot: Snapshot<'a>,
    pub settings: Arc<Settings>,
    known: ByNamespace,
    shared: &'a Examinations,
}

impl Examinations {
    pub fn present<'a>(&'a self, store: &'a Store, settings: Arc<Settings>) -> Read<Present<'a>> {
        let known = self.0.lock().clone();
        Ok(Present { snapshot: store.snapshot()?, settings, known, shared: self })
    }

    pub fn forget(&self, namespace: &str) {
        self.0.lock().remove(namespace);
    }

    /// The namespaces that are kept, each with the time at which it must be looked at again.
    pub fn due_times(&self) -> Vec<(String, Option<Time>)> {
        let all = self.0.lock().clone();
        let due = |kept: &Kept| kept.examination.as_ref().ok()?.next_due();
        all.iter().map(|(namespace, kept)| (namespace.clone(), due(kept))).collect()
    }

    /// The namespaces that were too much to examine, each as a sentence.
    pub fn unexamined(&self) -> Vec<String> {
        let all = self.0.lock().clone();
        all.iter().filter_map(|(namespace, kept)| kept.why_unexamined(namespace)).collect()
    }

    pub fn totals(&self) -> BTreeMap<(Reason, Severity), usize> {
        let mut totals = BTreeMap::from_iter(Reason::VARIANTS.iter().map(|reason| ((*reason, reason.severity()), 0)));
        let all = self.0.lock().clone();
        for finding in all.values().flat_map(|kept| &kept.examination).flat_map(|it| it.findings.values()) {
            *totals.entry((finding.reason, finding.severity)).or_default() += 1;
        }
        totals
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
    pub fn scope<'a>(&'a self, namespace: &'a str, now: Time) -> Scope<'a> {
        Scope { view: &self.snapshot, namespace, settings: &self.settings, now }
    }

    pub fn why_unexamined(&self, namespace: &str) -> Option<String> {
        self.known.get(namespace)?.why_unexamined(namespace)
    }

    pub fn examination(&self, namespace: &str, now: Time) -> Read<Examination> {
        let known =
            self.known.get(namespace).map(|kept| kept.examination.as_ref()).transpose().map_err(|cause| *cause)?;
        self.examine(namespace, now, known)
    }

    /// As [`Self::examination`], but it starts afresh where that saves memory, or after a failure.
    pub fn renewed_examination(&self, namespace: &str, now: Time) -> Read<Examination> {
        let known = self.known.get(namespace).and_then(|kept| kept.examination.as_ref().ok());
        self.examine(namespace, now, known.filter(|known| !known.is_bloated()))
    }

    pub fn give_up(&self, namespace: &str, cause: Exhausted) {
        self.keep(namespace, Err(cause));
    }

    fn examine(&self, namespace: &str, now: Time, start: Option<&Examination>) -> Read<Examination> {
        let (head, kept) = (self.snapshot.head(), self.known.get(namespace));
        let earlier = kept.and_then(|kept| kept.examination.as_ref().ok());
        let due = earlier.and_then(Examination::next_due).filter(|due| *due <= now);
        // A finding's opening is logged a moment later, with the date that it is first given here.
        let date = |finding: &Finding| {
            let shown = || earlier?.findings.get(&finding.id)?.since;
            Ok(dates::logged_since(&self.snapshot, finding)?.or_else(shown).or(due.max(Some(head.time))))
        };
        let changed = match kept.filter(|kept| kept.store_id == head.store_id && kept.settings == self.settings) {
            Some(kept) => self.snapshot.revisions().objects_since(namespace, kept.seq)?,
            None => None,
        };
        let examination = match start.cloned().zip(changed) {
            Some((known, changed)) if changed.is_empty() && due.is_none() => return Ok(known),
            Some((mut known, changed)) => known.update(self.scope(namespace, now), &changed, &date).map(|()| known)?,
            None => Examination::of(self.scope(namespace, now), &date)?,
        };
        // A request can name any namespace, and only real ones may take up room.
        if kept.is_some() || !examination.is_trivial() {
            self.keep(namespace, Ok(examination.clone()));
        }
        Ok(examination)
    }

    fn keep(&self, namespace: &str, examination: Result<Examination, Exhausted>) {
        let head = self.snapshot.head();
        let kept =
            Kept { store_id: head.store_id.clone(), seq: head.seq, settings: Arc::clone(&self.settings), examination };
        let mut all = self.shared.0.lock();
        if all.get(namespace).is_none_or(|other| other.store_id != kept.store_id || other.seq <= kept.seq) {
            let replaced = all.insert(namespace.to_owned(), Arc::new(kept));
            // Freeing a large one takes a while.
            drop((all, replaced));
        }
    }
}
