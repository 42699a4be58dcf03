//! A namespace's top controllers with what their pods request, from one pass over owners and pods.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::amounts::{Amounts, Balances, Cover};
use super::workloads;
use crate::budget;
use crate::model::{
    Body, ClusterApi, Key, Kind, Link, Matcher, Object, Pod, Range, Read, Selection, Time, View, worded,
};
use crate::rules::upstream::owners::{self, LinkState};
use crate::rules::upstream::pod_index::PodIndex;

/// A namespace may be as large as a cluster, so each owner adds to the budget what an ordinary one takes of a report.
const BYTES_PER_OWNER: usize = 4 << 10;

pub struct Inventory {
    pub(super) controllers: Vec<Controller>,
    pub(super) loose_pods: usize,
    pub(super) loose: Balances,
    pub(super) doubts: BTreeSet<String>,
    pub(super) sees_pods: bool,
}

pub(super) struct Controller {
    pub owner: Arc<Object>,
    /// The newest of the pods that a VPA on it would size.
    pub example: Option<Arc<Object>>,
    /// Whether upstream gets a selector from it, without which no VPA works.
    pub is_targetable: bool,
    pub pods: usize,
    /// By name.
    pub containers: Vec<Container>,
    /// The requests of the pods and native sidecars that no VPA on it would size.
    pub out_of_reach: Balances,
}

pub(super) struct Container {
    pub name: String,
    pub template: Option<Amounts>,
    /// What a pod of the template gets: the API server fills in a missing request from the limit.
    pub defaulted: Option<Amounts>,
    pub alike: Vec<Alike>,
}

/// The pods in which a container requests the same.
pub(super) struct Alike {
    pub requests: Amounts,
    pub pods: usize,
    pub newest: Option<Time>,
}

/// A controller while pods are being added.
struct Counting {
    controller: Controller,
    /// Without one, every pod counts as selected.
    selector: Option<Matcher>,
    requests: BTreeMap<(String, Amounts), (usize, Option<Time>)>,
}

/// Where the owner walk from a link ends.
#[derive(Clone)]
enum End {
    Top(Key),
    /// No link was followed, so what the link is on may itself be the top.
    Below,
    Broken,
    Unknown(String),
}

struct Ends<'a> {
    view: &'a dyn View,
    namespace: &'a str,
    known: HashMap<Key, End>,
}

impl Ends<'_> {
    fn from(&mut self, link: Option<&Link>) -> Read<End> {
        let Some((link, key)) = link.map(|link| (link, link.key(self.namespace))) else { return Ok(End::Below) };
        if let Some(known) = self.known.get(&key) {
            return Ok(known.clone());
        }
        let walk = owners::walk(self.view, self.namespace, Some(link))?;
        let end = match (walk.top().and_then(|top| top.object.as_ref()), walk.0.last()) {
            (Some(top), _) => End::Top(top.key.clone()),
            // A cluster collects the pods of an owner that is gone. Files more likely left it out.
            (None, Some(last)) if last.state == LinkState::Broken && self.view.sources().are_files() => End::Unknown(
                format!("the workload above {} is unknown: {}", last.owner, last.detail.as_deref().unwrap_or_default()),
            ),
            (None, Some(last)) if last.state == LinkState::Broken => End::Broken,
            (None, Some(last)) if last.state == LinkState::Unknown => {
                End::Unknown(last.detail.clone().unwrap_or_default())
            }
            (None, _) => End::Below,
        };
        Ok(self.known.entry(key).or_insert(end).clone())
    }

    /// Where the walk ends from an owner that is at hand, which spares its pods the walk.
    fn of(&mut self, owner: &Object) -> Read<End> {
        if !Kind::WELL_KNOWN.contains(&owner.key.kind) {
            return self.from(Some(&workloads::link_to(&owner.key)));
        }
        let end = match self.from(owner.controller())? {
            End::Below => End::Top(owner.key.clone()),
            above => above,
        };
        self.known.insert(owner.key.clone(), end.clone());
        Ok(end)
    }
}

impl Inventory {
    pub fn of(view: &dyn View, namespace: &str, api: &ClusterApi) -> Read<Self> {
        let list = |kind: &Kind| view.list(Range::of(kind, Some(namespace)));
        let kinds = workloads::kinds(view, api);
        Self::among(view, namespace, kinds.iter().flat_map(list), list(&Kind::POD))
    }

    /// The inventory of only one top controller and the pods below it.
    pub fn below(view: &dyn View, top: &Arc<Object>) -> Read<Self> {
        let namespace = top.key.namespace.as_str();
        let pods = PodIndex::new(view, namespace).owned_by(top)?.into_iter().map(|pod| Ok(pod.object));
        Self::among(view, namespace, std::iter::once(Ok(Arc::clone(top))), pods)
    }

    fn among(
        view: &dyn View,
        namespace: &str,
        owners: impl Iterator<Item = Read<Arc<Object>>>,
        pods: impl Iterator<Item = Read<Arc<Object>>>,
    ) -> Read<Self> {
        let (mut ends, mut tops) = (Ends { view, namespace, known: HashMap::new() }, BTreeMap::new());
        let (mut loose_pods, mut loose, mut doubts) = (0, Balances::zero(), BTreeSet::new());
        for owner in owners.filter_ok(|it| it.workload().is_some()) {
            budget::allow(BYTES_PER_OWNER);
            budget::check()?;
            let owner = owner?;
            match ends.of(&owner)? {
                End::Top(top) if top == owner.key => drop(tops.insert(top, Counting::new(&owner))),
                End::Unknown(cause) => drop(doubts.insert(cause)),
                _ => {}
            }
        }
        for object in pods {
            budget::check()?;
            let object = object?;
            if let Body::Unreadable { cause, .. } = &object.body {
                doubts.insert(format!("{} could not be decoded: {cause}", object.key));
            }
            // A pod that fits no node holds nothing, however much it asks for.
            let Some(pod) = object.live_pod().filter(|pod| !pod.status.is_unschedulable) else { continue };
            if pod.containers.iter().flat_map(|it| it.requests.values()).any(|it| it.value().is_none()) {
                doubts.insert(format!("{} has a request that is no quantity, which is in no sum", object.key));
            }
            let end = ends.from(object.controller())?;
            if let End::Top(top) = &end
                && let Some(counting) = tops.get_mut(top)
            {
                counting.add(&object, pod);
                continue;
            }
            loose_pods += 1;
            loose += whole(pod, if matches!(end, End::Unknown(_)) { Cover::Undetermined } else { Cover::Uncovered });
            doubts.extend(if let End::Unknown(cause) = end { Some(cause) } else { None });
        }
        let sees_pods = view.sources().blind_spot(&Kind::POD, namespace).is_none();
        let controllers = tops.into_values().map(Counting::finish).collect();
        Ok(Self {
            controllers,
            loose_pods,
            loose: if sees_pods { loose } else { Balances::default() },
            doubts,
            sees_pods,
        })
    }
}

/// A pod-level request stands for those of the containers.
fn whole(pod: &Pod, cover: Cover) -> Balances {
    let own = Amounts::of(&pod.resources.requests);
    let mut sum = Balances::of(&own, 1, |_| cover);
    for container in pod.sized_containers().chain(pod.sidecar_containers().cloned()) {
        sum += Balances::of(&Amounts::only(&container.requests, |it| own.get(it).is_none()), 1, |_| cover);
    }
    sum
}

impl Counting {
    fn new(owner: &Arc<Object>) -> Self {
        let (is_targetable, selector) = match owner.workload().map(|it| &it.selection) {
            Some(Selection::Selector(selector)) => (true, Some(Matcher::new(selector))),
            Some(Selection::Unset) => (true, None),
            _ => (false, None),
        };
        let of_template = owner.workload().into_iter().flat_map(|it| &it.containers).filter(|it| !it.init);
        let containers = of_template.map(|it| Container {
            name: it.name.to_string(),
            template: Some(Amounts::of(&it.requests)),
            defaulted: Some(Amounts::of(&it.limits.iter().chain(&it.requests).cloned().collect())),
            alike: Vec::new(),
        });
        let (owner, containers, out_of_reach) = (Arc::clone(owner), containers.collect(), Balances::zero());
        let controller = Controller { owner, example: None, is_targetable, pods: 0, containers, out_of_reach };
        Self { controller, selector, requests: BTreeMap::new() }
    }

    fn add(&mut self, object: &Arc<Object>, pod: &Pod) {
        self.controller.pods += 1;
        let is_selected = self.selector.as_ref().is_none_or(|selector| selector.matches(&object.meta.labels));
        // VPA does not support pod-level requests.
        if !is_selected || !pod.resources.requests.is_empty() {
            self.controller.out_of_reach += whole(pod, Cover::Uncovered);
            return;
        }
        if self.controller.example.as_ref().is_none_or(|example| example.meta.created < object.meta.created) {
            self.controller.example = Some(Arc::clone(object));
        }
        for sidecar in pod.sidecar_containers() {
            self.controller.out_of_reach += Balances::of(&Amounts::of(&sidecar.requests), 1, |_| Cover::Uncovered);
        }
        for container in pod.sized_containers() {
            let (pods, newest) =
                self.requests.entry((container.name.into(), Amounts::of(&container.requests))).or_default();
            (*pods, *newest) = (*pods + 1, object.meta.created.max(*newest));
        }
    }

    fn finish(self) -> Controller {
        let of_template = self.controller.containers.into_iter().rev().map(|it| (it.name.clone(), it));
        let mut by_name = BTreeMap::from_iter(of_template);
        for ((name, requests), (pods, newest)) in self.requests {
            let container = by_name.entry(name.clone()).or_insert(Container {
                name,
                template: None,
                defaulted: None,
                alike: Vec::new(),
            });
            container.alike.push(Alike { requests, pods, newest });
        }
        Controller { containers: by_name.into_values().collect(), ..self.controller }
    }
}

/// The namespaces that hold a pod or an owner of pods.
pub fn namespaces(view: &dyn View, api: &ClusterApi) -> Read<BTreeSet<String>> {
    let mut found = view.namespaces(&[workloads::kinds(view, api), vec![Kind::POD]].concat())?;
    found.remove("");
    Ok(found)
}

/// Manifests, and a dump of workloads alone, say nothing of what runs.
pub fn is_without_pods(view: &dyn View) -> Read<bool> {
    Ok(view.sources().are_files() && view.namespaces(&[Kind::POD])?.is_empty())
}

/// What a report may lack as a whole. A custom kind is named only where something leads to it.
pub fn unseen(view: &dyn View, namespace: Option<&str>) -> Vec<String> {
    worded(view.blind_spots(&[&[Kind::POD], &Kind::WELL_KNOWN[..], &Kind::VPAS].concat(), namespace))
}
