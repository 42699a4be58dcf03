//! Works out the findings of one [`Subject`] after another, in one state.
//!
//! What several VPAs have in common, such as their target and its pods, is read once.

use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::census::{Census, PodIndex};
use super::effects::{self, Inquiry, Roles, Unchecked};
use super::finding::{Finding, Reason};
use super::legacy::{self, Templates};
use super::pods::{Containers, TargetPods};
use super::scope::Scope;
use super::target::{self, Fault, TargetState};
use super::{hpa, ignored, node_groups, sharing, stale, validation};
use crate::budget;
use crate::model::{Body, IndexKey, Key, Kind, Link, Object, Selector, Settings};
use crate::rules::dependencies::{Id, Tracked};
use crate::rules::{Read, View, overlap, resolve};

/// What is examined as one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Subject {
    #[default]
    NodeGroups,
    Undecodable,
    EvictionLoops,
    /// The VPAs with one targetRef, by its index key.
    Target(IndexKey),
    /// A VPA without a targetRef.
    Vpa(Key),
}

impl Subject {
    /// Those that every namespace has.
    pub const COMMON: [Self; 3] = [Self::NodeGroups, Self::Undecodable, Self::EvictionLoops];

    pub fn of(object: &Object) -> Option<Self> {
        let of_target = |link| Self::Target(IndexKey::target(&object.key.namespace, link));
        object.key.kind.is_vpa().then(|| object.target().map_or_else(|| Self::Vpa(object.key.clone()), of_target))
    }

    pub fn id(&self) -> Id {
        match self {
            Self::Target(index_key) => Id::of(index_key),
            other => Id::of(other),
        }
    }
}

type Autoscalers = Vec<Arc<Object>>;

/// What a targetRef leads to, with the pods there if it works.
type Target = Rc<(TargetState, Option<TargetPods>)>;

pub struct Examiner<'a> {
    view: &'a Tracked<'a>,
    namespace: &'a str,
    settings: &'a Settings,
    inquiry: Inquiry<'a>,
    pub census: Census<'a>,
    /// The VPAs whose target could not be examined, each with the cause.
    pub unexamined: Vec<(Key, String)>,
    /// Of the current subject, by the kind of VPA and what its targetRef resolves by.
    targets: HashMap<(Kind, Link), Target>,
    rivals: HashMap<IndexKey, Vec<Key>>,
    templates: Option<Templates>,
}

impl<'a> Examiner<'a> {
    pub fn new(view: &'a Tracked<'a>, scope: Scope<'a>, pods: PodIndex) -> Self {
        let Scope { namespace, settings, .. } = scope;
        let (unexamined, targets, rivals, templates) = Default::default();
        Self {
            view,
            namespace,
            settings,
            inquiry: Inquiry::new(scope, view),
            census: Census::new(view, namespace, pods),
            unexamined,
            targets,
            rivals,
            templates,
        }
    }

    /// Without `since`.
    pub fn examine(&mut self, subject: &Subject) -> Read<Vec<Finding>> {
        let tracked = self.view;
        self.targets.clear();
        tracked.reading_for(subject.id(), || {
            let mut findings = self.findings_of(subject)?;
            for on_one in findings.chunk_by_mut(|a, b| a.object == b.object) {
                let object = on_one.first().map(|finding| tracked.get(&finding.object)).transpose()?.flatten();
                let meta = object.map(|object| object.meta.clone()).unwrap_or_default();
                on_one.iter_mut().for_each(|finding| finding.accept_by(&meta));
            }
            Ok(findings)
        })
    }

    fn findings_of(&mut self, subject: &Subject) -> Read<Vec<Finding>> {
        let view: &dyn View = self.view;
        match subject {
            Subject::NodeGroups => node_groups::examine(view, self.namespace, self.settings),
            Subject::Undecodable => undecodable(view, self.namespace),
            Subject::EvictionLoops => effects::loops(&self.inquiry, &mut self.census),
            Subject::Vpa(key) => {
                let vpa = view.find(key)?.found().filter(|vpa| vpa.target().is_none());
                vpa.map_or(Ok(Vec::new()), |vpa| self.examine_vpa(&vpa, &[], &Roles::default()))
            }
            Subject::Target(index_key) => {
                let (vpas, hpas, roles) = self.on_target(index_key)?;
                let mut findings = sharing::examine(view, &vpas)?;
                for vpa in &vpas {
                    findings.extend(self.examine_vpa(vpa, &hpas, &roles)?);
                }
                Ok(findings)
            }
        }
    }

    /// What could not be checked since this was last asked.
    pub fn take_unchecked(&self) -> BTreeSet<Unchecked> {
        self.inquiry.unchecked.take()
    }

    /// The VPAs by age, and the HPAs.
    pub fn on_target(&mut self, index_key: &IndexKey) -> Read<(Autoscalers, Autoscalers, Roles)> {
        let (mut vpas, hpas): (Autoscalers, Autoscalers) =
            self.inquiry.view().members(index_key, None)?.into_iter().partition(|it| it.key.kind.is_vpa());
        overlap::sort_by_age(&mut vpas);
        let mut roles = Roles::default();
        for vpa in vpas.iter().filter(|vpa| vpa.vpa().is_some_and(|it| it.active)) {
            if roles.updater.is_none() && self.target_of(vpa)?.1.is_some() {
                roles.offer(vpa);
            }
        }
        Ok((vpas, hpas, roles))
    }

    /// One VPA's findings, apart from those about sharing its target. `hpas` have the same target.
    pub fn examine_vpa(&mut self, vpa: &Object, hpas: &[Arc<Object>], roles: &Roles) -> Read<Vec<Finding>> {
        budget::check()?;
        let Some(record) = vpa.vpa() else { return Ok(Vec::new()) };
        let (target, mut findings) = (self.target_of(vpa)?, Vec::from_iter(effects::flapping(&self.inquiry, vpa)?));
        if let Some(selector) = &record.legacy_selector {
            findings.push(match record.target.is_some() && !matches!(target.0, TargetState::Broken(_)) {
                true => legacy::needless(vpa, selector),
                false => {
                    let targets = selector.as_ref().map_or(Ok(Vec::new()), |selector| self.selected(selector))?;
                    legacy::replaceable(vpa, selector, &targets, &self.rivals_on(targets.first())?)
                }
            });
        }
        let unknown = Containers::default();
        let containers = target.1.as_ref().map_or(&unknown, |pods| &pods.containers);
        if vpa.key.kind == Kind::VPA {
            findings.extend(validation::examine(vpa, record));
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
                self.unexamined.push((vpa.key.clone(), cause.clone()));
                findings.extend(hpa::examine(vpa, record, hpas, containers)?);
            }
            (TargetState::Works { target, .. }, Some(pods)) => {
                findings.extend(hpa::examine(vpa, record, hpas, containers)?);
                findings.extend(stale::examine(self.view, vpa, record, (target, pods))?);
                findings.extend(pods.selector_findings(vpa));
                findings.extend(effects::examine(&self.inquiry, vpa, roles, (target, pods))?);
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
                Some(TargetPods::of(&mut self.census, link, target, selector.as_ref())?)
            }
            _ => None,
        };
        Ok(Rc::clone(self.targets.entry(same_target).or_insert(Rc::new((state, pods)))))
    }

    /// The first two active VPAs on a target: one of them is not the VPA that asks.
    fn rivals_on(&mut self, target: Option<&Link>) -> Read<Vec<Key>> {
        let Some(index_key) = target.map(|link| IndexKey::target(self.namespace, link)) else { return Ok(Vec::new()) };
        let (id, view): (Id, &dyn View) = (Id::of(&index_key), self.view);
        self.view.note_read(id);
        if let Some(known) = self.rivals.get(&index_key) {
            return Ok(known.clone());
        }
        let members = self.view.reading_for(id, || view.members(&index_key, None))?.into_iter();
        let active = members.filter(|it| it.key.kind.is_vpa() && overlap::is_active(it)).map(|vpa| vpa.key.clone());
        Ok(self.rivals.entry(index_key).or_insert(active.take(2).collect()).clone())
    }

    /// The top controllers of the pods, and of the pod templates, that a v1beta1 selector fits.
    fn selected(&mut self, selector: &Selector) -> Read<Vec<Link>> {
        let id = Id::of(&"templates");
        self.view.note_read(id);
        let templates = match &mut self.templates {
            Some(known) => known,
            unknown => unknown.insert(self.view.reading_for(id, || Templates::read(self.view, self.namespace))?),
        };
        let caught = self.census.caught_by(selector)?;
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
