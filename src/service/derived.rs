//! The one cache of what is derived from the present: each namespace's findings and sizing report, and the sizes of the
//! largest nodes.
//!
//! A result is stored with the state that it is true of, and the store's revisions say what has changed since.
//! Whoever needs a result first, a question or the finding log, brings it up to date.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use crate::budget::{self, Exhausted};
use crate::failpoint;
use crate::model::{Key, Read, Seq, Settings, Time, Unknown, View};
use crate::rules::findings::{Finding, Log, NamespaceFindings, Scope, dates};
use crate::rules::node_groups::capacity::Capacity;
use crate::rules::sizing::Report;
use crate::rules::upstream::installation::Installation;
use crate::rules::upstream::platform::Platform;
use crate::store::{Commit, Snapshot, Store};

/// A sizing report is large, and is kept mostly for the later pages of one answer.
const REPORTS_ARE_KEPT_FOR: Duration = Duration::from_secs(60);

type ByNamespace = imbl::HashMap<String, OfNamespace>;

#[derive(Default)]
pub struct Derived {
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

#[derive(Clone, Default)]
struct OfNamespace {
    findings: Option<Arc<KeptFindings>>,
    sizing: Option<Arc<KeptReport>>,
}

struct KeptFindings {
    basis: Basis,
    platform: Option<Arc<Platform>>,
    /// An error stands until the finding log tries again, so that no question repeats the effort.
    findings: Result<Arc<NamespaceFindings>, Exhausted>,
}

struct KeptReport {
    basis: Basis,
    installation: Installation,
    /// The report is also true of the later states up to this one.
    until: Seq,
    used: Instant,
    report: Arc<Report>,
}

/// One state of the store, with findings that are no newer.
pub struct Pinned<'a> {
    pub snapshot: Snapshot<'a>,
    pub settings: Arc<Settings>,
    pinned_at: Instant,
    is_kept: bool,
    known: ByNamespace,
    platform: OnceLock<Arc<Platform>>,
    shared: &'a Derived,
}

/// What a [`Pinned`] needs to return to a state.
pub struct Held {
    basis: Basis,
    pub(super) pinned_at: Instant,
    commit: Commit,
    known: ByNamespace,
}

impl Derived {
    pub fn pin<'a>(&'a self, store: &'a Store, settings: Arc<Settings>) -> Read<Pinned<'a>> {
        let (known, is_kept) = (self.by_namespace.lock().clone(), store.is_kept());
        let (snapshot, pinned_at) = (store.snapshot()?, Instant::now());
        Ok(Pinned { snapshot, settings, pinned_at, is_kept, known, platform: OnceLock::new(), shared: self })
    }

    /// Whether the service has yet to examine some namespaces, so that nothing follows for all of them.
    pub fn is_partial(&self) -> bool {
        self.is_partial.load(Ordering::Acquire)
    }

    /// Returns whether the findings were partial before.
    pub fn set_partial(&self, is_partial: bool) -> bool {
        self.is_partial.swap(is_partial, Ordering::AcqRel)
    }

    pub fn forget(&self, namespace: &str) {
        self.by_namespace.lock().remove(namespace);
    }

    pub fn forget_unused_reports(&self) {
        let mut all = self.by_namespace.lock();
        let is_unused =
            |kept: &OfNamespace| kept.sizing.as_ref().is_some_and(|kept| kept.used.elapsed() > REPORTS_ARE_KEPT_FOR);
        for (namespace, kept) in all.clone().into_iter().filter(|(_, kept)| is_unused(kept)) {
            match kept.findings {
                None => all.remove(&namespace),
                findings => all.insert(namespace, OfNamespace { findings, sizing: None }),
            };
        }
    }

    fn kept_findings(&self) -> impl Iterator<Item = (String, Arc<KeptFindings>)> + use<> {
        let all = self.by_namespace.lock().clone();
        all.into_iter().filter_map(|(namespace, kept)| Some((namespace, kept.findings?)))
    }

    fn examined(&self) -> impl Iterator<Item = (String, Arc<NamespaceFindings>)> + use<> {
        self.kept_findings().filter_map(|(namespace, kept)| Some((namespace, kept.findings.clone().ok()?)))
    }

    /// The namespaces whose findings are kept, each with the time at which it must be looked at again.
    pub fn due_times(&self) -> Vec<(String, Option<Time>)> {
        self.kept_findings()
            .map(|(namespace, kept)| (namespace, kept.findings.as_ref().ok().and_then(|findings| findings.due)))
            .collect()
    }

    /// The namespaces that were too much to examine, each as a sentence.
    pub fn unexamined(&self) -> Vec<String> {
        self.kept_findings().filter_map(|(namespace, kept)| kept.why_unexamined(&namespace)).collect()
    }

    /// The VPAs whose target could not be examined, each with the cause.
    pub fn unexamined_vpas(&self) -> Vec<(Key, Unknown)> {
        self.examined().flat_map(|(_, findings)| findings.found.unexamined.clone()).collect()
    }

    /// The findings that are kept, of all namespaces.
    pub fn findings(&self) -> impl Iterator<Item = Arc<Finding>> + use<> {
        self.examined().flat_map(|(_, findings)| findings.found.findings.clone())
    }
}

impl KeptFindings {
    fn why_unexamined(&self, namespace: &str) -> Option<String> {
        let cause = self.findings.as_ref().err()?;
        Some(format!("the findings of namespace {namespace} are unknown: {cause}"))
    }
}

impl Pinned<'_> {
    pub fn held(&self) -> Held {
        Held {
            basis: self.basis(),
            pinned_at: self.pinned_at,
            commit: self.snapshot.commit(),
            known: self.known.clone(),
        }
    }

    /// Returns to an earlier state, if that is the one at `seq` of this store under these settings.
    pub fn return_to(&mut self, Held { basis, pinned_at, commit, known }: Held, seq: Seq) -> bool {
        let is_wanted = basis.seq == seq && self.follows(&basis);
        if is_wanted {
            self.snapshot.return_to(commit);
            (self.pinned_at, self.known, self.platform) = (pinned_at, known, OnceLock::new());
        }
        is_wanted
    }

    pub fn scope<'a>(&'a self, namespace: &'a str, now: Time) -> Read<Scope<'a>> {
        let (log, platform) = (self.log(self.snapshot.head().seq), self.platform()?);
        Ok(Scope { view: &self.snapshot, log, platform, namespace, settings: &self.settings, now })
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

    pub fn platform(&self) -> Read<&Arc<Platform>> {
        if let Some(known) = self.platform.get() {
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
        let installation = Installation::of(&self.snapshot, &self.settings)?;
        Ok(self.platform.get_or_init(|| Arc::new(Platform { capacity, installation })))
    }

    /// Whether VPA's webhook may have seen a pod, in any namespace that has a VPA.
    pub fn may_have_admitted(&self) -> bool {
        self.shared.is_partial() || self.shared.examined().any(|(_, findings)| findings.found.has_admitted)
    }

    /// The latest findings that are no newer than the snapshot. Others may have stored some since that was taken.
    fn kept(&self, namespace: &str) -> Option<Arc<KeptFindings>> {
        let of = |all: &ByNamespace| all.get(namespace)?.findings.clone();
        let latest = of(&self.shared.by_namespace.lock());
        latest.filter(|kept| self.follows(&kept.basis)).or_else(|| of(&self.known))
    }

    pub fn why_unexamined(&self, namespace: &str) -> Option<String> {
        self.kept(namespace)?.why_unexamined(namespace)
    }

    pub fn findings(&self, namespace: &str, now: Time) -> Read<Arc<NamespaceFindings>> {
        self.kept(namespace).map(|kept| kept.findings.clone()).transpose()?;
        budget::for_keeping(|| self.examine(namespace, now))
    }

    /// As [`Self::findings`], but it tries again after a failure.
    pub fn examine(&self, namespace: &str, now: Time) -> Read<Arc<NamespaceFindings>> {
        failpoint::exhaust("findings", namespace)?;
        let (head, kept) = (self.snapshot.head(), self.kept(namespace));
        let earlier = kept.as_ref().and_then(|kept| kept.findings.as_ref().ok());
        let due = earlier.and_then(|findings| findings.due).filter(|due| *due <= now);
        // A finding's opening is logged a moment later, with the date that it is first given here.
        let date = |finding: &Finding| {
            let shown = || {
                let findings = &earlier?.found.findings;
                findings.get(findings.binary_search_by(|shown| shown.id.cmp(&finding.id)).ok()?)?.since
            };
            Ok(dates::logged_since(&self.snapshot, finding)?.or_else(shown).or(due.max(Some(head.time))))
        };
        let (scope, platform) = (self.scope(namespace, now)?, self.platform.get());
        let comparable = kept.as_ref().filter(|kept| self.follows(&kept.basis) && kept.platform.as_ref() == platform);
        let changes = comparable.and_then(|kept| self.snapshot.revisions().changes_since(namespace, kept.basis.seq));
        let findings = Arc::new(match earlier.zip(changes) {
            Some((known, changes)) if changes.is_empty() && due.is_none() => return Ok(Arc::clone(known)),
            Some((known, changes)) => known.updated(scope, &changes, &date)?,
            None => NamespaceFindings::of(scope, &date)?,
        });
        // A request can name any namespace, and only real ones may take up room.
        if kept.is_some() || !findings.is_trivial() {
            self.keep_findings(namespace, Ok(Arc::clone(&findings)));
        }
        Ok(findings)
    }

    pub fn give_up(&self, namespace: &str, cause: Exhausted) {
        self.keep_findings(namespace, Err(cause));
    }

    fn keep_findings(&self, namespace: &str, findings: Result<Arc<NamespaceFindings>, Exhausted>) {
        let new = KeptFindings { basis: self.basis(), platform: self.platform.get().cloned(), findings };
        let mut all = self.shared.by_namespace.lock();
        let place = &mut all.entry(namespace.to_owned()).or_default().findings;
        if place.as_ref().is_none_or(|old| old.basis.store_id != new.basis.store_id || old.basis.seq <= new.basis.seq) {
            let replaced = place.replace(Arc::new(new));
            // Freeing a large result takes a while, so the lock goes first.
            drop((all, replaced));
        }
    }

    /// `view` is the whole of the namespace at `seq`, which is no later than the snapshot.
    pub fn sizing(
        &self,
        (view, seq): (&dyn View, Seq),
        namespace: &str,
        installation: &Installation,
    ) -> Read<Arc<Report>> {
        let last_change = self.snapshot.revisions().last_in(namespace);
        let kept = self.shared.by_namespace.lock().get(namespace).and_then(|kept| kept.sizing.clone());
        let holds = |kept: &Arc<KeptReport>| {
            self.follows(&kept.basis)
                && kept.installation == *installation
                && kept.basis.seq <= seq
                && (seq <= kept.until || last_change <= kept.until)
        };
        let (basis, until, report) = match kept.filter(holds) {
            // The pages of one list ask for every namespace's report in turn, and need not each renew it.
            Some(kept) if seq <= kept.until && kept.used.elapsed() < REPORTS_ARE_KEPT_FOR / 10 => {
                return Ok(Arc::clone(&kept.report));
            }
            Some(kept) => (kept.basis.clone(), kept.until.max(seq), Arc::clone(&kept.report)),
            None => {
                let report =
                    budget::for_keeping(|| Report::of(view, namespace, &self.settings.cluster_api, installation))?;
                (Basis { seq, ..self.basis() }, seq, Arc::new(report))
            }
        };
        if report.workloads.len() + report.loose_pods > 0 {
            let new = Arc::new(KeptReport {
                basis,
                installation: installation.clone(),
                until,
                used: Instant::now(),
                report: Arc::clone(&report),
            });
            let replaced = self.shared.by_namespace.lock().entry(namespace.to_owned()).or_default().sizing.replace(new);
            drop(replaced);
        }
        Ok(report)
    }
}
