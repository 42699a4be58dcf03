//! A namespace's pods in one state, by their top controller and by their labels.
//!
//! One workload's pods are found through the owner index. A search by labels needs all pods, and once those
//! have been read, they serve both.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use itertools::{Either, Itertools};

use super::owners::{self, LinkState};
use crate::budget;
use crate::model::{Key, Kind, Link, Matcher, Object, Range, Read, Selector, Text, View};

/// The search for the pods that a selector catches ends with this many workloads.
const MAX_WORKLOADS: usize = 20;
/// A namespace may be as large as a cluster, so its pods add to the budget what an ordinary one takes.
const BYTES_PER_POD: usize = 1 << 10;

/// A pod's top controller or, under an operator that can't be scaled, that operator's resource.
pub struct Workload {
    pub link: Link,
    pub is_top: bool,
    /// The pod's own controller, which may be the same.
    controller: Option<Arc<Object>>,
}

#[derive(Clone)]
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

pub struct PodIndex<'a> {
    view: &'a dyn View,
    namespace: &'a str,
    /// Each pod's workload, by its controller reference.
    workloads: foldhash::HashMap<Link, Option<Rc<Workload>>>,
    all: Option<AllPods>,
    caught: HashMap<Selector, Rc<Caught>>,
}

/// Both indexes hold places in `pods`, in order.
#[derive(Default)]
struct AllPods {
    /// By name.
    pods: Vec<CountedPod>,
    by_workload_name: foldhash::HashMap<Text, Vec<usize>>,
    /// By the key of a label, and then its value. A key is indexed when a selector first needs it.
    by_label: foldhash::HashMap<Text, foldhash::HashMap<Text, Vec<usize>>>,
}

impl<'a> PodIndex<'a> {
    pub fn new(view: &'a dyn View, namespace: &'a str) -> Self {
        Self { view, namespace, workloads: Default::default(), all: None, caught: HashMap::new() }
    }

    /// Reads every pod in one scan. Returns whether any has been through VPA's webhook.
    pub fn read_all(&mut self) -> Read<bool> {
        Ok(self.all()?.pods.iter().any(|pod| pod.object.meta.is_admitted()))
    }

    fn all(&mut self) -> Read<&mut AllPods> {
        if self.all.is_none() {
            let mut all = AllPods::default();
            for pod in self.view.list(Range::of(&Kind::POD, Some(self.namespace))) {
                let Some(pod) = self.count(pod?)? else { continue };
                budget::allow(BYTES_PER_POD);
                all.by_workload_name.entry(pod.workload.link.name.clone()).or_default().push(all.pods.len());
                all.pods.push(pod);
            }
            self.all = Some(all);
        }
        Ok(self.all.get_or_insert_default())
    }

    /// Pods whose walk fails or is unknown belong to no workload, and don't count.
    pub fn count(&mut self, pod: Arc<Object>) -> Read<Option<CountedPod>> {
        let Some(link) = pod.controller() else { return Ok(None) };
        let workload = match self.workloads.get(link) {
            Some(known) => known.clone(),
            None => {
                let walk = owners::walk(self.view, self.namespace, Some(link))?;
                let highest = walk.top().or_else(|| walk.0.first().filter(|owner| owner.state == LinkState::Skipped));
                let controller = walk.0.first().and_then(|owner| owner.object.clone());
                let workload = highest.map(|owner| Workload {
                    link: owner.link.clone(),
                    is_top: owner.state == LinkState::Top,
                    controller,
                });
                self.workloads.entry(link.clone()).or_insert(workload.map(Rc::new)).clone()
            }
        };
        Ok(workload.map(|workload| CountedPod { object: pod, workload }))
    }

    /// The object that a pod's controller reference leads to, once that pod has been counted.
    pub fn controller(&self, link: &Link) -> Option<Arc<Object>> {
        self.workloads.get(link)?.as_ref()?.controller.clone()
    }

    /// The pods whose controller references lead up to this object or through it, in no order.
    pub fn below(&mut self, controller: &Key) -> Read<Vec<CountedPod>> {
        let mut pods = Vec::new();
        owners::visit_controlled_pods(self.view, self.namespace, controller, |pod| {
            pods.extend(self.count(pod)?);
            Ok(())
        })?;
        Ok(pods)
    }

    /// The pods whose top controller is `target`, by name.
    pub fn owned_by(&mut self, target: &Object) -> Read<Vec<CountedPod>> {
        let (kind, name) = (&target.key.kind.name, &target.key.name);
        let mut owned = match &self.all {
            Some(all) => all.at(all.by_workload_name.get(name).into_iter().flatten()).cloned().collect(),
            None => self.below(&target.key)?,
        };
        owned.retain(|pod| {
            let Workload { link, is_top, .. } = &*pod.workload;
            *is_top && link.name == *name && link.kind.eq_ignore_ascii_case(kind)
        });
        owned.sort_by(|a, b| a.name().cmp(b.name()));
        Ok(owned)
    }

    /// The pods that a selector fits, live or not.
    pub fn selected_by(&mut self, selector: &Selector) -> Read<Vec<Arc<Object>>> {
        let (all, matcher) = (self.all()?, Matcher::new(selector));
        let candidates = all.candidates(selector)?;
        budget::check()?;
        Ok(all.at(&candidates).filter(|pod| pod.fits(&matcher)).map(|pod| Arc::clone(&pod.object)).collect())
    }

    pub fn caught_by(&mut self, selector: &Selector) -> Read<Rc<Caught>> {
        if let Some(known) = self.caught.get(selector) {
            return Ok(Rc::clone(known));
        }
        let caught = Rc::new(self.all()?.search(selector)?);
        self.caught.insert(selector.clone(), Rc::clone(&caught));
        Ok(caught)
    }
}

impl AllPods {
    fn at<'a>(&'a self, places: impl IntoIterator<Item = &'a usize>) -> impl Iterator<Item = &'a CountedPod> {
        places.into_iter().filter_map(|place| self.pods.get(*place))
    }

    fn index_label(&mut self, key: &str) -> Read<()> {
        if !self.by_label.contains_key(key) {
            budget::check()?;
            let by_value = self.by_label.entry(key.into()).or_default();
            let values =
                self.pods.iter().enumerate().filter_map(|(place, pod)| Some((place, pod.object.meta.labels.get(key)?)));
            values.for_each(|(place, value)| by_value.entry(value.clone()).or_default().push(place));
        }
        Ok(())
    }

    /// The places of the pods that the selector may fit.
    fn candidates(&mut self, selector: &Selector) -> Read<Vec<usize>> {
        selector.anchors().try_for_each(|(key, _)| self.index_label(key))?;
        let with_label = |key: &str, value: &Text| self.by_label.get(key)?.get(value);
        Ok(with_rarest_label(selector, self.pods.len(), with_label).collect())
    }

    fn search(&mut self, selector: &Selector) -> Read<Caught> {
        let (candidates, matcher, mut caught) = (self.candidates(selector)?, Matcher::new(selector), Caught::default());
        for places in candidates.chunks(256) {
            budget::check()?;
            for pod in self.at(places).filter(|pod| pod.is_live() && pod.fits(&matcher)) {
                let is_full = caught.groups.len() == MAX_WORKLOADS;
                match caught.groups.iter_mut().find(|group| group.workload.link.names_same(&pod.workload.link)) {
                    Some(group) => group.pods += 1,
                    None if is_full => return Ok(Caught { is_partial: true, ..caught }),
                    None => caught.groups.push(Group {
                        workload: Rc::clone(&pod.workload),
                        first_pod: pod.name().clone(),
                        pods: 1,
                    }),
                }
            }
        }
        Ok(caught)
    }
}

/// The places of the objects that have the rarest label which a selector needs, or all `count` places if it needs
/// none. `with_label` gives the places of the objects that have a label, in order.
pub fn with_rarest_label<'a>(
    selector: &Selector,
    count: usize,
    with_label: impl Fn(&str, &Text) -> Option<&'a Vec<usize>>,
) -> impl Iterator<Item = usize> {
    let lists = |(key, values): (&str, &[Text])| values.iter().filter_map(|value| with_label(key, value)).collect_vec();
    match selector.anchors().map(lists).min_by_key(|lists| lists.iter().map(|places| places.len()).sum::<usize>()) {
        Some(lists) => Either::Left(lists.into_iter().kmerge().dedup().copied()),
        None => Either::Right(0..count),
    }
}
