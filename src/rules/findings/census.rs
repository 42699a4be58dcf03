//! A namespace's pods, found by their labels and their top controller without reading them all.
//!
//! The [`PodIndex`] files each pod's own controller under tags: one for each label of its pods, and
//! one for its top controller. It only grows, so what it finds are candidates, which a [`Census`]
//! reads and checks. A result depends on the tags that it asked for, and a tag on its controllers.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use crate::budget;
use crate::model::{IndexKey, Kind, Link, Matcher, Object, Selector, Text};
use crate::rules::dependencies::{ById, Id, Tracked};
use crate::rules::owners::{self, LinkState};
use crate::rules::{Range, Read, View};

/// The search for the pods that a selector catches ends with this many workloads.
const MAX_WORKLOADS: usize = 20;

/// The kind and name in a pod's controller reference.
pub type Controller = Arc<(Text, Text)>;

#[derive(Clone, Default)]
pub struct PodIndex {
    tagged: ById<Id>,
    controllers: ById<Controller>,
    /// Whether any pod that was filed had been through VPA's webhook.
    pub has_admitted: bool,
}

impl PodIndex {
    pub fn controllers(&self, id: Id) -> impl Iterator<Item = &Controller> {
        self.controllers.get(id)
    }

    pub fn len(&self) -> usize {
        self.tagged.len()
    }
}

#[derive(Hash)]
enum Tag<'a> {
    Any,
    Label(&'a str, &'a str),
    /// The kind is in lowercase, which an ownerReference may use too.
    Top(Text, &'a str),
}

/// A pod's top controller or, under an operator that can't be scaled, that operator's resource.
pub struct Workload {
    pub link: Link,
    pub is_top: bool,
}

pub struct CountedPod {
    pub object: Arc<Object>,
    pub workload: Rc<Workload>,
}

impl CountedPod {
    pub fn name(&self) -> &Text {
        &self.object.key.name
    }

    pub fn is_live(&self) -> bool {
        self.object.live_pod().is_some()
    }

    pub fn fits(&self, selector: &Matcher) -> bool {
        selector.matches(&self.object.meta.labels)
    }
}

/// The live pods that a selector fits, by workload.
#[derive(Default)]
pub struct Caught {
    /// In the order of their first pods' names.
    pub groups: Vec<Group>,
    /// Whether the search ended early, so that there may be more.
    pub is_partial: bool,
}

pub struct Group {
    pub workload: Rc<Workload>,
    pub first_pod: Text,
    pub pods: usize,
}

pub struct Census<'a> {
    view: &'a Tracked<'a>,
    namespace: &'a str,
    pub index: PodIndex,
    pods: HashMap<Controller, Vec<Rc<CountedPod>>>,
    workloads: HashMap<Link, Option<Rc<Workload>>>,
    caught: HashMap<Selector, (Vec<Id>, Rc<Caught>)>,
}

pub fn controller_of(pod: &Object) -> Option<Controller> {
    pod.controller().filter(|_| pod.key.kind == Kind::POD).map(|link| Arc::new((link.kind.clone(), link.name.clone())))
}

impl<'a> Census<'a> {
    pub fn new(view: &'a Tracked<'a>, namespace: &'a str, index: PodIndex) -> Self {
        let (pods, workloads, caught) = Default::default();
        Self { view, namespace, index, pods, workloads, caught }
    }

    /// As a result, a controller has the id of the index key under which its pods are filed.
    fn id(&self, controller: &Controller) -> Id {
        Id::of(&IndexKey::owner(self.namespace, &controller.0, &controller.1))
    }

    /// Files every pod, in one scan.
    pub fn file_all(&mut self) -> Read<()> {
        let mut is_remembering = true;
        for pod in self.view.base.list(Range::of(&Kind::POD, Some(self.namespace))) {
            let pod = pod?;
            let Some(controller) = controller_of(&pod) else { continue };
            let id = self.id(&controller);
            self.index.controllers.insert(id, Arc::clone(&controller));
            self.view.note_edge(Id::of(&pod.key), id);
            let Some(pod) = self.count(id, pod)? else { continue };
            self.file(id, &pod);
            is_remembering &= !budget::is_tight();
            if is_remembering {
                self.pods.entry(controller).or_default().push(pod);
            } else {
                self.pods = HashMap::new();
            }
        }
        Ok(())
    }

    /// Files a controller's pods as they are now. Returns its id.
    pub fn refile(&mut self, controller: &Controller) -> Read<Id> {
        let id = self.id(controller);
        self.index.controllers.insert(id, Arc::clone(controller));
        self.pods_of(controller)?.iter().for_each(|pod| self.file(id, pod));
        Ok(id)
    }

    fn file(&mut self, controller: Id, pod: &CountedPod) {
        let Workload { link, is_top } = &*pod.workload;
        let top = is_top.then(|| Tag::Top(link.kind.to_lowercase(), &link.name));
        self.index.has_admitted |= pod.object.meta.is_admitted();
        let labels = pod.object.meta.labels.iter().map(|(key, value)| Tag::Label(key, value));
        for tag in labels.chain(top).chain([Tag::Any]).map(|tag| Id::of(&tag)) {
            self.index.tagged.insert(tag, controller);
            self.view.note_edge(controller, tag);
        }
    }

    /// Pods whose walk fails or is unknown belong to no workload, and don't count.
    fn count(&mut self, controller: Id, pod: Arc<Object>) -> Read<Option<Rc<CountedPod>>> {
        let Some(link) = pod.controller() else { return Ok(None) };
        if !self.workloads.contains_key(link) {
            let walk = self.view.reading_for(controller, || owners::walk(self.view, self.namespace, Some(link)))?;
            let highest = walk.top().or_else(|| walk.0.first().filter(|it| it.state == LinkState::Skipped));
            let workload = highest.map(|it| Workload { link: it.link.clone(), is_top: it.state == LinkState::Top });
            self.workloads.insert(link.clone(), workload.map(Rc::new));
        }
        Ok(self.workloads.get(link).cloned().flatten().map(|workload| Rc::new(CountedPod { object: pod, workload })))
    }

    fn pods_of(&mut self, controller: &Controller) -> Read<Vec<Rc<CountedPod>>> {
        budget::check()?;
        if let Some(known) = self.pods.get(controller) {
            return Ok(known.clone());
        }
        if budget::is_tight() {
            self.pods = HashMap::new();
        }
        let (id, owner) = (self.id(controller), IndexKey::owner(self.namespace, &controller.0, &controller.1));
        let (view, mut pods) = (self.view, Vec::new());
        for pod in view.reading_for(id, || view.filed(&owner, Some(&Kind::POD)))? {
            if view.base.shows(&pod.key) && controller_of(&pod).as_ref() == Some(controller) {
                pods.extend(self.count(id, pod)?);
            }
        }
        self.pods.insert(Arc::clone(controller), pods.clone());
        Ok(pods)
    }

    /// In an order that does not depend on how they were found.
    fn tagged(&self, tags: &[Id]) -> impl Iterator<Item = &Controller> {
        let ids = tags.iter().map(|tag| self.index.tagged.get(*tag)).kmerge().dedup();
        ids.flat_map(|id| self.index.controllers.get(*id))
    }

    /// The pods whose top controller it is, by name.
    pub fn owned_by(&mut self, target: &Object) -> Read<Vec<Rc<CountedPod>>> {
        let (kind, name) = (&target.key.kind.name, &target.key.name);
        let (tag, mut owned) = (Id::of(&Tag::Top(kind.to_lowercase().into(), name)), Vec::new());
        self.view.note_read(tag);
        for controller in self.tagged(&[tag]).cloned().collect_vec() {
            owned.extend(self.pods_of(&controller)?.into_iter().filter(|pod| {
                let Workload { link, is_top } = &*pod.workload;
                *is_top && link.name == *name && link.kind.eq_ignore_ascii_case(kind)
            }));
        }
        owned.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(owned)
    }

    pub fn caught_by(&mut self, selector: &Selector) -> Read<Rc<Caught>> {
        if !self.caught.contains_key(selector) {
            let tags = self.rarest_tags(selector);
            let caught = self.search(&tags, &Matcher::new(selector))?;
            self.caught.insert(selector.clone(), (tags, Rc::new(caught)));
        }
        let (tags, caught) = self.caught.get(selector).cloned().unwrap_or_default();
        tags.into_iter().for_each(|tag| self.view.note_read(tag));
        Ok(caught)
    }

    /// Tags of which each pod that fits has one, and which few others have.
    fn rarest_tags(&self, selector: &Selector) -> Vec<Id> {
        let tags = |(key, values): (&str, &[Text])| values.iter().map(|it| Id::of(&Tag::Label(key, it))).collect_vec();
        let choices = selector.anchors().map(tags).chain([vec![Id::of(&Tag::Any)]]).collect_vec();
        // Counting up to a limit that doubles never counts a common label in full.
        let limits = std::iter::successors(Some(2_usize), |limit| limit.checked_mul(2));
        let mut rare = limits.filter_map(|limit| choices.iter().find(|tags| self.tagged(tags).nth(limit).is_none()));
        rare.next().cloned().unwrap_or_default()
    }

    fn search(&mut self, tags: &[Id], selector: &Matcher) -> Read<Caught> {
        let (mut caught, index) = (Caught::default(), self.index.clone());
        let candidates = tags.iter().map(|tag| index.tagged.get(*tag)).kmerge().dedup();
        for controller in candidates.flat_map(|id| index.controllers.get(*id)) {
            for pod in self.pods_of(controller)?.iter().filter(|pod| pod.is_live() && pod.fits(selector)) {
                let is_full = caught.groups.len() == MAX_WORKLOADS;
                match caught.groups.iter_mut().find(|group| group.workload.link.names_same(&pod.workload.link)) {
                    Some(group) => {
                        (group.pods, group.first_pod) = (group.pods + 1, (&group.first_pod).min(pod.name()).clone())
                    }
                    None if is_full => caught.is_partial = true,
                    None => caught.groups.push(Group {
                        workload: Rc::clone(&pod.workload),
                        first_pod: pod.name().clone(),
                        pods: 1,
                    }),
                }
            }
            if caught.is_partial {
                break;
            }
        }
        caught.groups.sort_by(|a, b| a.first_pod.cmp(&b.first_pod));
        Ok(caught)
    }
}
