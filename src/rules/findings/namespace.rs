//! A namespace's findings in one state, kept by the controller that each is about.
//!
//! The next state's findings, or a proposal's, cost only the subjects that the difference reaches. A change reaches:
//!
//! - the controllers above the object, before and after it, and above the pods below it;
//! - the target of a checkpoint's VPA;
//! - the controllers whose selectors catch one of those pods as a stranger;
//! - every subject that [reads evictions](Outcome::reads_evictions), if it is an Event;
//! - every subject that [reads the namespace at large](Outcome::is_wide);
//! - all of them, if it constrains the whole namespace, as a LimitRange does.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use imbl::OrdMap;
use itertools::Itertools;

use super::effects::Unchecked;
use super::evaluator::{Evaluator, Outcome, Subject};
use super::finding::Finding;
use super::scope::Scope;
use crate::budget;
use crate::model::{InFindings, IndexKey, Key, Kind, Link, Object, Range, Read, Time, Touch, Unknown, View};
use crate::rules::upstream::owners;

/// Beyond so many pairs of a changed pod and a selector, it is quicker to examine everything.
const MAX_PAIRS: usize = 1_000_000;

/// Gives a finding its `since`.
pub type Dating<'a> = &'a dyn Fn(&Finding) -> Read<Option<Time>>;

#[derive(Default)]
pub struct NamespaceFindings {
    pub found: Found,
    /// When the findings must be updated, even if nothing changes.
    pub due: Option<Time>,
    outcomes: OrdMap<Subject, Arc<Outcome>>,
}

/// What the outcomes of some subjects add up to.
#[derive(Clone, Default)]
pub struct Found {
    /// By id.
    pub findings: Vec<Arc<Finding>>,
    /// How many VPAs the subjects have.
    pub vpas: usize,
    /// The VPAs whose target could not be examined, each with the cause.
    pub unexamined: Vec<(Key, Unknown)>,
    pub unchecked: BTreeSet<Unchecked>,
    /// Whether any pod has been through VPA's webhook.
    pub has_admitted: bool,
}

impl Found {
    fn add(&mut self, outcome: &Outcome) {
        self.findings.extend_from_slice(&outcome.findings);
        self.vpas += outcome.vpas;
        self.unexamined.extend_from_slice(&outcome.unexamined);
        self.unchecked.extend(&outcome.unchecked);
    }

    fn sorted(mut self) -> Self {
        self.findings.sort_by(|a, b| a.id.cmp(&b.id));
        self
    }
}

/// The subjects that some changes reach by name or by label.
#[derive(Default)]
struct Reach {
    subjects: BTreeSet<Subject>,
    /// The subjects whose selector has caught a stranger.
    catching: BTreeSet<Subject>,
    has_admitted: bool,
}

impl Scope<'_> {
    /// The namespace's findings, without `since`.
    pub fn findings(self) -> Read<Found> {
        self.findings_of(&self.subjects()?)
    }

    /// The findings of some subjects, without `since`.
    pub fn findings_of(self, subjects: &BTreeSet<Subject>) -> Read<Found> {
        let mut found = Found::default();
        found.has_admitted = self.examine(subjects, |_, outcome| {
            found.add(&outcome);
            Ok(())
        })?;
        Ok(found.sorted())
    }

    fn subjects(self) -> Read<BTreeSet<Subject>> {
        let kinds = Kind::VPAS;
        let vpas = kinds.iter().flat_map(|kind| self.view.list(Range::of(kind, Some(self.namespace))));
        vpas.process_results(|vpas| Subject::around(vpas))
    }

    /// Returns whether any pod has been through VPA's webhook. Where no subject has a VPA, no pod is read.
    fn examine(self, subjects: &BTreeSet<Subject>, mut take: impl FnMut(&Subject, Outcome) -> Read<()>) -> Read<bool> {
        let mut evaluator = Evaluator::new(self);
        let has_vpas = subjects.iter().any(|subject| !Subject::COMMON.contains(subject));
        let has_admitted = has_vpas && evaluator.pods().read_all()?;
        for subject in subjects {
            evaluator.examine(subject, None)?.map(|outcome| take(subject, outcome)).transpose()?;
        }
        Ok(has_admitted)
    }
}

fn dated(mut outcome: Outcome, date: Dating<'_>) -> Read<Arc<Outcome>> {
    for finding in &mut outcome.findings {
        Arc::make_mut(finding).since = date(finding)?;
    }
    Ok(Arc::new(outcome))
}

impl NamespaceFindings {
    pub fn of(scope: Scope<'_>, date: Dating<'_>) -> Read<Self> {
        let mut outcomes = OrdMap::new();
        let has_admitted = scope.examine(&scope.subjects()?, |subject, outcome| {
            outcomes.insert(subject.clone(), dated(outcome, date)?);
            Ok(())
        })?;
        Ok(Self::summed(outcomes, has_admitted))
    }

    pub fn of_subjects(&self, subjects: &BTreeSet<Subject>) -> Found {
        let mut found = Found { has_admitted: self.found.has_admitted, ..Found::default() };
        subjects.iter().filter_map(|subject| self.outcomes.get(subject)).for_each(|outcome| found.add(outcome));
        found.sorted()
    }

    fn summed(outcomes: OrdMap<Subject, Arc<Outcome>>, has_admitted: bool) -> Self {
        let mut found = Found { has_admitted, ..Found::default() };
        outcomes.values().for_each(|outcome| found.add(outcome));
        Self { found: found.sorted(), due: outcomes.values().filter_map(|outcome| outcome.due).min(), outcomes }
    }

    /// The findings of a later state, which these changes have led to.
    pub fn updated(&self, scope: Scope<'_>, changes: &[Touch], date: Dating<'_>) -> Read<Self> {
        let mut evaluator = Evaluator::new(scope);
        let Some(reach) = self.reach(&evaluator, changes)? else { return Self::of(scope, date) };
        let mut outcomes = self.outcomes.clone();
        for subject in self.outdated(&reach, scope.now) {
            match evaluator.examine(subject, self.if_nothing_is_caught(subject, &reach))? {
                Some(outcome) => outcomes.insert(subject.clone(), dated(outcome, date)?),
                None => outcomes.remove(subject),
            };
        }
        Ok(Self::summed(outcomes, self.found.has_admitted || reach.has_admitted))
    }

    /// The findings that a proposal may change, without it and with it. `before` is the state that was examined,
    /// or a part of that, and `after` differs from it in `changed`.
    pub fn compare(&self, before: Scope<'_>, after: &dyn View, changed: &[Key]) -> Read<[Found; 2]> {
        let touch = |key: &Key| Ok(Touch::of(key.clone(), before.view.get(key)?.as_deref()));
        let (changes, after) = (changed.iter().map(touch).collect::<Read<Vec<_>>>()?, Scope { view: after, ..before });
        let [mut earlier, mut later] = [before, after].map(Evaluator::new);
        let Some(reach) = self.reach(&later, &changes)? else { return Ok([before.findings()?, after.findings()?]) };
        let [mut without, mut with] = [Found::default(), Found::default()];
        for subject in self.outdated(&reach, before.now) {
            let old = earlier.examine(subject, self.outcomes.get(subject).map(Arc::as_ref))?.unwrap_or_default();
            let new = later.examine(subject, self.if_nothing_is_caught(subject, &reach))?.unwrap_or_default();
            if reach.subjects.contains(subject) || old != new {
                without.add(&old);
                with.add(&new);
            }
        }
        Ok([without.sorted(), with.sorted()])
    }

    /// The findings of a VPA that `scope` adds to the examined state, apart from those about sharing.
    pub fn of_proposed(&self, scope: Scope<'_>, vpa: &Object) -> Read<Vec<Finding>> {
        let earlier = self.outcomes.get(&Subject::of(vpa)).map(Arc::as_ref);
        Evaluator::new(scope).examine_alone(scope.view.get(&vpa.key)?.as_deref().unwrap_or(vpa), earlier)
    }

    /// Whether the namespace has no VPA and no finding.
    pub fn is_trivial(&self) -> bool {
        self.outcomes.len() <= Subject::COMMON.len() && self.found.findings.is_empty()
    }

    fn outdated<'a>(&'a self, reach: &'a Reach, now: Time) -> impl Iterator<Item = &'a Subject> {
        let stale = self
            .outcomes
            .iter()
            .filter(move |(_, outcome)| outcome.is_wide || outcome.due.is_some_and(|due| due <= now));
        stale.map(|(subject, _)| subject).merge(&reach.subjects).dedup()
    }

    fn if_nothing_is_caught(&self, subject: &Subject, reach: &Reach) -> Option<&Outcome> {
        self.outcomes.get(subject).filter(|_| !reach.catching.contains(subject)).map(Arc::as_ref)
    }

    /// What some changes reach, or `None` if that is the whole namespace.
    fn reach(&self, evaluator: &Evaluator<'_>, changes: &[Touch]) -> Read<Option<Reach>> {
        let Scope { view, namespace, .. } = evaluator.scope();
        let is_constraint = |kind: &Kind| {
            ![Kind::EVENT, Kind::CHECKPOINT].contains(kind) && kind.facts().in_findings == InFindings::Indirectly
        };
        // No pod has been read in a namespace without VPAs.
        if self.outcomes.len() <= Subject::COMMON.len() || changes.iter().any(|change| is_constraint(&change.key.kind))
        {
            return Ok(None);
        }
        let on = |link: &Link| Subject::Target(IndexKey::target(namespace, link));
        let mut reach = Reach::default();
        let mut owners: HashSet<Link> = changes.iter().filter_map(|change| change.was_under.clone()).collect();
        let mut pods = Vec::new();
        for key in changes.iter().map(|change| &change.key).unique() {
            let object = view.get(key)?;
            owners.extend(object.as_deref().and_then(Object::above).cloned());
            if key.kind.is_vpa() {
                reach.subjects.insert(Subject::Vpa(key.clone()));
            } else if key.kind == Kind::CHECKPOINT {
                // A checkpoint that is gone no longer says whose it was, but its name begins with that VPA's.
                let names = key.name.match_indices('-').filter_map(|(end, _)| key.name.get(..end));
                for vpa in view.objects(names.map(|name| Kind::VPA.key(namespace, name))) {
                    reach.subjects.insert(Subject::of(&*vpa?));
                }
            } else if key.kind == Kind::POD {
                pods.extend(object.map(|pod| evaluator.pods().count(pod)).transpose()?.flatten());
            } else {
                reach.subjects.insert(on(&Link::named(&key.kind.name, &key.name)));
                pods.extend(evaluator.pods().below(key)?);
            }
        }
        if changes.iter().any(|change| change.key.kind == Kind::EVENT) {
            let readers = self.outcomes.iter().filter(|(_, outcome)| outcome.reads_evictions);
            reach.subjects.extend(readers.map(|(subject, _)| subject.clone()));
        }
        owners.extend(pods.iter().map(|pod| pod.workload.link.clone()));
        for owner in &owners {
            for owner in owners::walk(view, namespace, Some(owner))?.0 {
                let as_stored = owner.object.map(|object| Link::named(&object.key.kind.name, &object.key.name));
                reach.subjects.extend([owner.link].iter().chain(&as_stored).map(on));
            }
        }
        reach.has_admitted = pods.iter().any(|pod| pod.object.meta.is_admitted());

        pods.retain(|pod| pod.is_live());
        pods.dedup_by(|a, b| a.workload.link == b.workload.link && a.object.meta.labels == b.object.meta.labels);
        if pods.len().saturating_mul(self.outcomes.len()) > MAX_PAIRS {
            return Ok(None);
        }
        for pod in &pods {
            budget::check()?;
            let own = on(&pod.workload.link);
            let fits = |outcome: &Outcome| {
                outcome.tight_selectors.iter().any(|selector| selector.matches(&pod.object.meta.labels))
            };
            let catching = self.outcomes.iter().filter(|(subject, outcome)| fits(outcome) && **subject != own);
            reach.catching.extend(catching.map(|(subject, _)| subject.clone()));
        }
        reach.subjects.extend(reach.catching.iter().cloned());
        Ok(Some(reach))
    }
}
