//! Works out the findings of one [`Subject`] after another, in one state.
//!
//! What several VPAs have in common, such as their target and its pods, is read once.

use std::cell::RefMut;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::effects::{self, Duties, RuleContext, Unchecked};
use super::finding::{Finding, Reason};
use super::legacy::{self, Templates};
use super::pods::{Containers, TargetPods};
use super::scope::Scope;
use super::target::{self, Fault, TargetState};
use super::{hpa, ignored, node_groups, sharing, stale, validation};
use crate::budget;
use crate::model::{Body, IndexKey, Key, Kind, Link, Object, Read, Selector, Time, Unknown, View};
use crate::rules::upstream::pod_index::PodIndex;
use crate::rules::upstream::{overlap, resolve};

/// What is examined as one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Subject {
    NodeGroups,
    Undecodable,
    EvictionLoops,
    /// The VPAs with one targetRef, by its index key.
    Target(IndexKey),
    /// A VPA without a targetRef.
    Vpa(Key),
}

impl Subject {
    /// The subjects that every namespace has.
    pub const COMMON: [Self; 3] = [Self::NodeGroups, Self::Undecodable, Self::EvictionLoops];

    pub fn of(vpa: &Object) -> Self {
        let of_target = |link| Self::Target(IndexKey::target(&vpa.key.namespace, link));
        vpa.target().map_or_else(|| Self::Vpa(vpa.key.clone()), of_target)
    }

    /// All subjects that can have a finding on one of these VPAs.
    pub fn around(vpas: impl IntoIterator<Item = impl AsRef<Object>>) -> BTreeSet<Self> {
        vpas.into_iter().map(|vpa| Self::of(vpa.as_ref())).chain(Self::COMMON).collect()
    }
}

/// What examining one subject gives.
#[derive(Default, PartialEq)]
pub struct Outcome {
    pub findings: Vec<Arc<Finding>>,
    /// How many VPAs the subject has.
    pub vpas: usize,
    /// The VPAs whose target could not be examined, each with the cause.
    pub unexamined: Vec<(Key, Unknown)>,
    pub unchecked: BTreeSet<Unchecked>,
    /// When time alone may change the outcome.
    pub due: Option<Time>,
    /// Whether the examination has read more than one top controller, what lies below that and the namespace's
    /// constraints. The fix for a missing target, for one, names the workload that was probably meant.
    pub is_wide: bool,
    /// Whether the examination has read VPA's Events. An Event names only a pod, which may be gone by the time that it
    /// arrives.
    pub reads_evictions: bool,
    /// The target's selectors that catch no pod of another workload.
    pub tight_selectors: Vec<Selector>,
}

type Autoscalers = Vec<Arc<Object>>;

/// What a targetRef leads to, with the pods there if it works.
type Target = Rc<(TargetState, Option<TargetPods>)>;

pub struct Evaluator<'a> {
    view: &'a dyn View,
    namespace: &'a str,
    context: RuleContext<'a>,
    /// The outcome of the current subject, so far.
    outcome: Outcome,
    /// The current subject's selectors that need no search, since they are known to catch no stranger.
    known_tight: Vec<Selector>,
    /// The current subject's targets, by the kind of VPA and what its targetRef resolves by.
    targets: HashMap<(Kind, Link), Target>,
    rivals: HashMap<IndexKey, Vec<Key>>,
    templates: Option<Templates>,
}

impl<'a> Evaluator<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let Scope { view, namespace, .. } = scope;
        let context = RuleContext::new(scope);
        let (outcome, known_tight, targets, rivals, templates) = Default::default();
        Self { view, namespace, context, outcome, known_tight, targets, rivals, templates }
    }

    pub fn scope(&self) -> Scope<'a> {
        self.context.scope
    }

    pub fn pods(&self) -> RefMut<'_, PodIndex<'a>> {
        self.context.around.pods.borrow_mut()
    }

    /// A subject's outcome, without `since`. It is `None` if the subject has no VPA any more. `earlier` is its last
    /// outcome, provided that no selector in that has caught a stranger since.
    pub fn examine(&mut self, subject: &Subject, earlier: Option<&Outcome>) -> Read<Option<Outcome>> {
        self.begin(earlier);
        let Some(mut findings) = self.findings_of(subject)? else { return Ok(None) };
        for on_one in findings.chunk_by_mut(|a, b| a.object == b.object) {
            let object = on_one.first().map(|finding| self.view.get(&finding.object)).transpose()?.flatten();
            let meta = object.map(|object| object.meta.clone()).unwrap_or_default();
            on_one.iter_mut().for_each(|finding| finding.accept_by(&meta));
        }
        Ok(Some(Outcome {
            findings: findings.into_iter().map(Arc::new).collect(),
            unchecked: self.context.unchecked.take(),
            due: self.context.around.due.take(),
            reads_evictions: self.context.has_read_evictions.take(),
            is_wide: self.context.around.has_read_all_pods.take()
                || self.outcome.is_wide
                || !matches!(subject, Subject::Target(_)),
            ..std::mem::take(&mut self.outcome)
        }))
    }

    /// One VPA's findings, apart from those about sharing its target.
    pub fn examine_alone(&mut self, vpa: &Object, earlier: Option<&Outcome>) -> Read<Vec<Finding>> {
        self.begin(earlier);
        let on_target = vpa.target().map(|link| self.on_target(&IndexKey::target(self.namespace, link)));
        let (_, hpas, duties) = on_target.transpose()?.unwrap_or_default();
        let mut findings = self.examine_vpa(vpa, &hpas, &duties)?;
        findings.iter_mut().for_each(|finding| finding.accept_by(&vpa.meta));
        Ok(findings)
    }

    fn begin(&mut self, earlier: Option<&Outcome>) {
        self.targets.clear();
        self.known_tight = earlier.map(|outcome| outcome.tight_selectors.clone()).unwrap_or_default();
    }

    fn findings_of(&mut self, subject: &Subject) -> Read<Option<Vec<Finding>>> {
        let view = self.view;
        Ok(Some(match subject {
            Subject::NodeGroups => node_groups::examine(&self.context)?,
            Subject::Undecodable => undecodable(view, self.namespace)?,
            Subject::EvictionLoops => effects::loops(&self.context)?,
            Subject::Vpa(key) => match view.find(key)?.found().filter(|vpa| vpa.target().is_none()) {
                Some(vpa) => self.examine_vpa(&vpa, &[], &Duties::default())?,
                None => return Ok(None),
            },
            Subject::Target(index_key) => {
                let (vpas, hpas, duties) = self.on_target(index_key)?;
                if vpas.is_empty() {
                    return Ok(None);
                }
                let mut findings = sharing::examine(view, &vpas)?;
                for vpa in &vpas {
                    findings.extend(self.examine_vpa(vpa, &hpas, &duties)?);
                }
                findings
            }
        }))
    }

    /// The VPAs by age, and the HPAs.
    fn on_target(&mut self, index_key: &IndexKey) -> Read<(Autoscalers, Autoscalers, Duties)> {
        let (mut vpas, hpas): (Autoscalers, Autoscalers) =
            self.view.members(index_key, None)?.into_iter().partition(|it| it.key.kind.is_vpa());
        overlap::sort_by_age(&mut vpas);
        let oldest = vpas.iter().find(|vpa| vpa.key.kind == Kind::VPA).map(|vpa| vpa.key.clone());
        let mut duties = Duties { oldest, ..Duties::default() };
        for vpa in vpas.iter().filter(|vpa| vpa.vpa().is_some_and(|it| it.active)) {
            if duties.roles.updater.is_none() && self.target_of(vpa)?.1.is_some() {
                duties.roles.offer(vpa);
            }
        }
        Ok((vpas, hpas, duties))
    }

    /// One VPA's findings, apart from those about sharing its target. `hpas` have the same target.
    fn examine_vpa(&mut self, vpa: &Object, hpas: &[Arc<Object>], duties: &Duties) -> Read<Vec<Finding>> {
        budget::check()?;
        let Some(record) = vpa.vpa() else { return Ok(Vec::new()) };
        self.outcome.vpas += 1;
        let (target, mut findings) = (self.target_of(vpa)?, Vec::from_iter(effects::flapping(&self.context, vpa)?));
        if let Some(selector) = &record.legacy_selector {
            self.outcome.is_wide = true;
            findings.push(match record.target.is_some() && !matches!(target.0, TargetState::Broken(_)) {
                true => legacy::needless(vpa, selector),
                false => {
                    let targets = selector.as_ref().map_or(Ok(Vec::new()), |selector| self.selected(selector))?;
                    legacy::replaceable(vpa, selector, &targets, &self.rivals_on(targets.first())?)
                }
            });
        }
        let (unknown, is_gke) = (Containers::default(), self.scope().platform.is_gke());
        let containers = target.1.as_ref().map_or(&unknown, |pods| &pods.containers);
        if vpa.key.kind == Kind::VPA {
            findings.extend(validation::examine(self.view, vpa, record, is_gke)?);
            findings.extend(ignored::examine(vpa, record, containers));
        }
        match &*target {
            (TargetState::Broken(Fault { reason, message, fix, better, note }), _) => {
                let mut finding = Finding::new(*reason, &vpa.key, message.clone(), fix.clone());
                if let Some(better) = better {
                    finding = finding.retargeted(vpa, better, &self.rivals_on(Some(better))?);
                }
                finding.fix += note;
                findings.push(finding);
            }
            (TargetState::Unknown(cause), _) => {
                self.outcome.unexamined.push((vpa.key.clone(), cause.clone()));
                findings.extend(hpa::examine(vpa, record, hpas, containers, is_gke)?);
            }
            (TargetState::Works { target, .. }, Some(pods)) => {
                findings.extend(hpa::examine(vpa, record, hpas, containers, is_gke)?);
                findings.extend(stale::examine(self.view, vpa, record, (target, pods))?);
                findings.extend(pods.selector_findings(vpa));
                findings.extend(effects::examine(&self.context, vpa, duties, (target, pods))?);
            }
            _ => {}
        }
        Ok(findings)
    }

    fn target_of(&mut self, vpa: &Object) -> Read<Target> {
        let Some(link) = vpa.target() else { return Ok(Rc::new((target::absent(self.view, vpa)?, None))) };
        let same_target = (vpa.key.kind.clone(), resolve::significant(self.view, self.namespace, link)?);
        if let Some(known) = self.targets.get(&same_target) {
            return Ok(Rc::clone(known));
        }
        let state = target::examine(self.view, self.namespace, &vpa.key.kind, link)?;
        let pods = match &state {
            TargetState::Works { target, selector } => {
                let is_tight = selector.as_ref().is_some_and(|selector| self.known_tight.contains(selector));
                let pods = TargetPods::of(&mut self.pods(), (link, target), selector.as_ref(), is_tight)?;
                self.outcome.tight_selectors.extend(selector.clone().filter(|_| !pods.selector_leaks()));
                // An owner that is skipped today may become the top controller, and a miscased kind is another
                // subject's.
                self.outcome.is_wide |=
                    pods.selector_leaks() || target.controller().is_some() || link.kind != *target.key.kind.name;
                Some(pods)
            }
            _ => {
                self.outcome.is_wide = true;
                None
            }
        };
        Ok(Rc::clone(self.targets.entry(same_target).or_insert(Rc::new((state, pods)))))
    }

    /// The first two active VPAs on a target: one of them is not the VPA that asks.
    fn rivals_on(&mut self, target: Option<&Link>) -> Read<Vec<Key>> {
        let Some(index_key) = target.map(|link| IndexKey::target(self.namespace, link)) else { return Ok(Vec::new()) };
        if let Some(known) = self.rivals.get(&index_key) {
            return Ok(known.clone());
        }
        let members = self.view.members(&index_key, None)?.into_iter();
        let active = members.filter(|it| it.key.kind.is_vpa() && overlap::is_active(it)).map(|vpa| vpa.key.clone());
        Ok(self.rivals.entry(index_key).or_insert(active.take(2).collect()).clone())
    }

    /// The top controllers of the pods, and of the pod templates, that a v1beta1 selector fits.
    fn selected(&mut self, selector: &Selector) -> Read<Vec<Link>> {
        let templates = match &mut self.templates {
            Some(known) => known,
            unknown => unknown.insert(Templates::read(self.view, self.namespace)?),
        };
        let caught = self.context.around.pods.borrow_mut().caught_by(selector)?;
        let of_pods = caught.groups.iter().filter(|it| it.workload.is_top).map(|it| it.workload.link.clone());
        Ok(of_pods.chain(templates.targets(self.view, selector)?).unique_by(|link| link.key(self.namespace)).collect())
    }
}

fn undecodable(view: &dyn View, namespace: &str) -> Read<Vec<Finding>> {
    let mut findings = Vec::new();
    for key in view.lookup(&IndexKey::Undecodable, None)? {
        if key.namespace == namespace
            && view.shows(&key)
            && let Some(Object { body: Body::Unreadable { cause, .. }, .. }) = view.get(&key)?.as_deref()
        {
            let message = format!("It could not be decoded, so what depends on it is unknown: {cause}.");
            let fix = "Correct the field that the message names.".to_owned();
            findings.push(Finding::new(Reason::Undecodable, &key, message, fix));
        }
    }
    Ok(findings)
}
