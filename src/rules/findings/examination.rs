//! A namespace's findings in one state, with what each depends on.
//!
//! The next state's findings, or a proposal's, cost only the subjects that the difference outdates.
//! A clone costs nothing.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use imbl::{OrdMap, OrdSet};
use strum::VariantArray;

use super::census::{self, PodIndex};
use super::effects::Unchecked;
use super::examiner::{Examiner, Subject};
use super::finding::Finding;
use super::scope::Scope;
use crate::model::{IndexKey, Key, Kind, Object, Time};
use crate::rules::dependencies::{ById, Dependencies, Id, Tracked};
use crate::rules::{Range, Read, View};

/// Below this many stale edges, starting afresh saves too little.
const TOLERATED_GROWTH: usize = 10_000;

/// Gives a finding its `since`.
pub type Dating<'a> = &'a dyn Fn(&Finding) -> Read<Option<Time>>;

#[derive(Clone, Default)]
pub struct Examination {
    /// By id.
    pub findings: OrdMap<String, Arc<Finding>>,
    ids: OrdMap<Arc<Subject>, Vec<String>>,
    subjects: ById<Arc<Subject>>,
    /// With the subject that needed it.
    unchecked: OrdSet<(Unchecked, Id)>,
    /// The VPAs whose target could not be examined, each with the cause.
    unexamined: OrdMap<Arc<Subject>, Vec<(Key, String)>>,
    pods: PodIndex,
    dependencies: Dependencies,
    size_when_fresh: usize,
}

/// The findings that a proposal may change, without and with it.
#[derive(Default)]
pub struct Comparison {
    pub before: Vec<Finding>,
    pub after: Vec<Finding>,
    /// The VPAs among those whose target could not be examined, each with the cause.
    pub unexamined: Vec<(Key, String)>,
    pub unchecked: BTreeSet<Unchecked>,
    /// Whether any pod had been through VPA's webhook.
    pub has_admitted: bool,
}

impl Scope<'_> {
    /// Without `since`, and without reading pods where there is no VPA.
    pub fn findings(self) -> Read<Comparison> {
        let subjects = self.subjects()?;
        let tracked = self.tracked(Dependencies::default());
        let mut examiner = Examiner::new(&tracked, self, PodIndex::default());
        if subjects.iter().any(|subject| matches!(**subject, Subject::Target(_) | Subject::Vpa(_))) {
            examiner.census.file_all()?;
        }
        Comparison::of(Vec::new(), examiner, &subjects)
    }

    fn tracked(&self, dependencies: Dependencies) -> Tracked<'_> {
        Tracked::new(self.view, self.namespace, self.now, dependencies)
    }

    fn subjects(&self) -> Read<BTreeSet<Arc<Subject>>> {
        let kinds = Kind::VPAS;
        let vpas = kinds.iter().flat_map(|kind| self.view.list(Range::of(kind, Some(self.namespace))));
        let of_vpas = vpas.filter_map(|vpa| vpa.map(|vpa| Subject::of(&vpa)).transpose());
        of_vpas.chain(Subject::COMMON.map(Ok)).map(|it| it.map(Arc::new)).collect()
    }
}

impl Comparison {
    fn of(before: Vec<Finding>, mut examiner: Examiner<'_>, subjects: &BTreeSet<Arc<Subject>>) -> Read<Self> {
        let after = examine_all(&mut examiner, subjects)?;
        let (unchecked, has_admitted) = (examiner.take_unchecked(), examiner.census.index.has_admitted);
        Ok(Self { before, after, unexamined: examiner.unexamined, unchecked, has_admitted })
    }
}

/// By id.
fn examine_all(examiner: &mut Examiner<'_>, subjects: &BTreeSet<Arc<Subject>>) -> Read<Vec<Finding>> {
    let mut findings = Vec::new();
    for subject in subjects {
        findings.extend(examiner.examine(subject)?);
    }
    findings.sort_by(|a, b| a.id.cmp(&b.id));
    Ok(findings)
}

impl Examination {
    pub fn of(scope: Scope<'_>, date: Dating<'_>) -> Read<Self> {
        let mut examination = Self::default();
        examination.revise(scope, date, |_, _, examiner| examiner.census.file_all().and_then(|()| scope.subjects()))?;
        Ok(Self { size_when_fresh: examination.size(), ..examination })
    }

    /// Moves on to a state in which these objects have changed, and time has passed.
    pub fn update(&mut self, scope: Scope<'_>, changed: &[Key], date: Dating<'_>) -> Read<()> {
        self.revise(scope, date, |known, tracked, examiner| known.outdated(scope, changed, tracked, examiner))
    }

    fn revise(
        &mut self,
        scope: Scope<'_>,
        date: Dating<'_>,
        choose: impl FnOnce(&Self, &Tracked<'_>, &mut Examiner<'_>) -> Read<BTreeSet<Arc<Subject>>>,
    ) -> Read<()> {
        let tracked = scope.tracked(self.dependencies.clone());
        let mut examiner = Examiner::new(&tracked, scope, self.pods.clone());
        let (mut earlier, mut holding) = (Vec::new(), HashSet::new());
        for subject in choose(self, &tracked, &mut examiner)? {
            let mut ids = Vec::new();
            for finding in examiner.examine(&subject)? {
                let finding = Finding { since: date(&finding)?, ..finding };
                ids.push(finding.id.clone());
                if self.findings.get(&finding.id).is_none_or(|known| **known != finding) {
                    self.findings.insert(finding.id.clone(), Arc::new(finding));
                }
            }
            let unchecked = examiner.take_unchecked();
            for what in Unchecked::VARIANTS {
                match (unchecked.contains(what), self.unchecked.contains(&(*what, subject.id()))) {
                    (true, false) => drop(self.unchecked.insert((*what, subject.id()))),
                    (false, true) => drop(self.unchecked.remove(&(*what, subject.id()))),
                    _ => {}
                }
            }
            match std::mem::take(&mut examiner.unexamined) {
                none if none.is_empty() => self.unexamined.remove(&subject),
                some => self.unexamined.insert(Arc::clone(&subject), some),
            };
            holding.extend(ids.iter().cloned());
            self.subjects.insert(subject.id(), Arc::clone(&subject));
            earlier.extend(if ids.is_empty() { self.ids.remove(&subject) } else { self.ids.insert(subject, ids) });
        }
        // A finding may have moved from one subject to another, with its VPA.
        for id in earlier.iter().flatten().filter(|id| !holding.contains(*id)) {
            self.findings.remove(id);
        }
        (self.pods, self.dependencies) = (examiner.census.index, tracked.dependencies.take());
        Ok(())
    }

    /// Brings the examiner's pod index up to date, and returns the subjects to examine again.
    fn outdated(
        &self,
        scope: Scope<'_>,
        changed: &[Key],
        tracked: &Tracked<'_>,
        examiner: &mut Examiner<'_>,
    ) -> Read<BTreeSet<Arc<Subject>>> {
        let mut ids = tracked.dependencies.borrow_mut().take_due(scope.now);
        let (mut subjects, mut controllers) = (BTreeSet::new(), BTreeSet::new());
        for key in BTreeSet::from_iter(changed) {
            let object = scope.view.get(key)?;
            ids.extend(Id::changed_with(key, object.as_deref()));
            subjects.extend(object.as_deref().and_then(Subject::of).map(Arc::new));
            controllers.extend(object.as_deref().and_then(census::controller_of));
        }
        let outdated = self.dependencies.outdated_by(ids.iter().copied());
        controllers.extend(outdated.iter().flat_map(|id| self.pods.controllers(*id)).cloned());
        for controller in &controllers {
            ids.push(examiner.census.refile(controller)?);
        }
        // Refiling has added the edges to the tags that are new.
        let outdated = tracked.dependencies.borrow().outdated_by(ids);
        subjects.extend(outdated.iter().flat_map(|id| self.subjects.get(*id)).cloned());
        Ok(subjects)
    }

    /// `before` is the state that was examined, or a part of it. `after` differs from it in `changed`.
    pub fn compare(&self, before: Scope<'_>, after: &dyn View, changed: &[Key]) -> Read<Comparison> {
        let after = Scope { view: after, ..before };
        let [tracked_before, tracked_after] = [&before, &after].map(|scope| scope.tracked(self.dependencies.clone()));
        let mut examiner = Examiner::new(&tracked_after, after, self.pods.clone());
        let subjects = self.outdated(after, changed, &tracked_after, &mut examiner)?;
        let mut earlier = Examiner::new(&tracked_before, before, self.pods.clone());
        Comparison::of(examine_all(&mut earlier, &subjects)?, examiner, &subjects)
    }

    /// The findings of a VPA that `scope` adds to the examined state, apart from those about sharing.
    pub fn of_proposed(&self, scope: Scope<'_>, vpa: &Object) -> Read<Vec<Finding>> {
        let tracked = scope.tracked(Dependencies::default());
        let mut examiner = Examiner::new(&tracked, scope, self.pods.clone());
        let on_target = vpa.target().map(|link| examiner.on_target(&IndexKey::target(scope.namespace, link)));
        let (_, hpas, roles) = on_target.transpose()?.unwrap_or_default();
        let mut findings = examiner.examine_vpa(scope.view.get(&vpa.key)?.as_deref().unwrap_or(vpa), &hpas, &roles)?;
        findings.iter_mut().for_each(|finding| finding.accept_by(&vpa.meta));
        Ok(findings)
    }

    pub fn unexamined(&self) -> Vec<(Key, String)> {
        self.unexamined.values().flatten().cloned().collect()
    }

    pub fn unchecked(&self) -> BTreeSet<Unchecked> {
        let first_from = |what: &Unchecked| self.unchecked.get_next(&(*what, Id::default())).map(|(found, _)| *found);
        Unchecked::VARIANTS.iter().filter_map(first_from).collect()
    }

    /// Whether any pod has been through VPA's webhook.
    pub fn has_admitted(&self) -> bool {
        self.pods.has_admitted
    }

    /// When it must be updated, even if nothing changes.
    pub fn next_due(&self) -> Option<Time> {
        self.dependencies.next_due()
    }

    fn size(&self) -> usize {
        self.dependencies.len() + self.pods.len()
    }

    /// Whether it holds so much about objects that are gone that it should be made afresh.
    pub fn is_bloated(&self) -> bool {
        self.size() > 2 * self.size_when_fresh + TOLERATED_GROWTH
    }

    /// Whether the namespace has no VPA, no pod of a workload, and no finding.
    pub fn is_trivial(&self) -> bool {
        self.subjects.len() <= Subject::COMMON.len() && self.pods.len() == 0 && self.findings.is_empty()
    }
}
