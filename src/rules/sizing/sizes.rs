//! What containers really request, beside their template, their caps and the recommendation.

use std::collections::{BTreeMap, HashMap};

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::budget;
use crate::model::{Container, ContainerRecommendation, Link, Object, Pod, Read, ReadError, Resources, Version, View};
use crate::rules::learning::Learning;
use crate::rules::upstream::owners;

/// By container.
pub type Requests = BTreeMap<String, Resources>;

pub fn in_force(pod: &Pod) -> Requests {
    pod.sized_containers().map(|container| (container.name.into(), container.requests)).collect()
}

pub fn limits_in_force(pod: &Pod) -> Requests {
    pod.sized_containers().map(|container| (container.name.into(), container.limits)).collect()
}

fn of_template(workload: Option<&Object>, field: fn(&Container) -> &Resources) -> Requests {
    let containers =
        workload.and_then(Object::workload).into_iter().flat_map(|it| &it.containers).filter(|it| !it.init);
    containers.rev().map(|container| (container.name.to_string(), field(container).clone())).collect()
}

/// The requests and limits of a pod, of a template, or of most of some pods.
#[derive(Clone, Default, PartialEq)]
pub struct Size {
    pub requests: Requests,
    pub limits: Requests,
}

impl Size {
    pub fn of_pod(pod: &Pod) -> Self {
        Self { requests: in_force(pod), limits: limits_in_force(pod) }
    }

    pub fn of_template(workload: Option<&Object>) -> Self {
        Self {
            requests: of_template(workload, |container| &container.requests),
            limits: of_template(workload, |container| &container.limits),
        }
    }
}

/// The requests and limits of some pods.
#[derive(Default)]
pub struct Sizes {
    requests: Tally,
    limits: Tally,
}

impl Sizes {
    /// The oldest pod goes first.
    pub fn of<'a>(pods: impl IntoIterator<Item = &'a Pod>) -> Self {
        let mut sizes = Self::default();
        pods.into_iter().for_each(|pod| sizes.add(Size::of_pod(pod)));
        sizes
    }

    pub fn add(&mut self, pod: Size) {
        self.requests.add(pod.requests);
        self.limits.add(pod.limits);
    }

    pub fn remove(&mut self, pod: &Size) {
        self.requests.remove(&pod.requests);
        self.limits.remove(&pod.limits);
    }

    pub fn usual(&self) -> Size {
        Size { requests: self.requests.usual(), limits: self.limits.usual() }
    }
}

/// How many pods request what.
#[derive(Default)]
struct Tally {
    /// For each container's requests: the pods that have them, and when one last joined.
    counts: BTreeMap<String, BTreeMap<Resources, (usize, usize)>>,
    added: usize,
}

impl Tally {
    fn add(&mut self, pod: Requests) {
        self.added += 1;
        for (container, requests) in pod {
            let (count, joined) = self.counts.entry(container).or_default().entry(requests).or_default();
            (*count, *joined) = (*count + 1, self.added);
        }
    }

    fn remove(&mut self, pod: &Requests) {
        for (container, requests) in pod {
            let Some(counts) = self.counts.get_mut(container) else { continue };
            counts.get_mut(requests).into_iter().for_each(|(count, _)| *count = count.saturating_sub(1));
            counts.retain(|_, (count, _)| *count > 0);
        }
    }

    /// What most pods request. In a tie, the requests that a pod last came to have win.
    fn usual(&self) -> Requests {
        let usual = |counts: &BTreeMap<Resources, _>| Some(counts.iter().max_by_key(|(_, rank)| **rank)?.0.clone());
        self.counts.iter().filter_map(|(container, counts)| Some((container.clone(), usual(counts)?))).collect()
    }

    /// The lowest and the highest, where the pods differ.
    fn range(&self, container: &str) -> Option<[Resources; 2]> {
        let counts = self.counts.get(container).filter(|counts| counts.len() > 1)?;
        let orders: [fn(f64, f64) -> bool; 2] = [|new, held| new < held, |new, held| new > held];
        Some(orders.map(|is_beyond| {
            let mut extreme = Resources::new();
            counts.keys().for_each(|requests| extreme.absorb(requests, is_beyond));
            extreme
        }))
    }
}

#[derive(Debug, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct ContainerSize {
    pub name: String,
    /// In force in the live pods, or in most of them. Null where there is none, or none can be seen.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub requests: Option<Resources>,
    /// Where the pods differ.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub lowest_requests: Option<Resources>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub highest_requests: Option<Resources>,
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub template_requests: Option<Resources>,
    /// As `requests` and `templateRequests`.
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub limits: Option<Resources>,
    #[schema(value_type = Option<BTreeMap<String, String>>)]
    pub template_limits: Option<Resources>,
    #[schema(value_type = BTreeMap<String, String>)]
    pub min_allowed: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub max_allowed: Resources,
    #[serde(flatten)]
    pub recommended: Bounds,
    /// How much is behind the recommendation, where a checkpoint says.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub learning: Option<Learning>,
}

#[derive(Debug, Default, PartialEq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
pub struct Bounds {
    #[schema(value_type = BTreeMap<String, String>)]
    pub target: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub lower_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub upper_bound: Resources,
    #[schema(value_type = BTreeMap<String, String>)]
    pub uncapped_target: Resources,
}

impl From<&ContainerRecommendation> for Bounds {
    fn from(container: &ContainerRecommendation) -> Self {
        let ContainerRecommendation { target, lower_bound, upper_bound, uncapped_target, .. } = container.clone();
        Self { target, lower_bound, upper_bound, uncapped_target }
    }
}

/// The sizes of the live pods below an owner, whichever VPA sizes them. Pods are pruned sooner than VPAs.
pub fn below(view: &dyn View, namespace: &str, owner: Option<&Link>) -> Read<Sizes> {
    let mut pods: Vec<_> = match owners::pods_below(view, namespace, owner.cloned().as_slice()) {
        Err(ReadError::Pruned(_)) => Vec::new(),
        below => view.objects(below?).try_collect()?,
    };
    pods.sort_by_key(|pod| pod.meta.created);
    Ok(Sizes::of(pods.iter().filter_map(|pod| pod.live_pod())))
}

/// The containers of the pods, the template and the recommendation, by name.
pub fn containers(
    view: &dyn View,
    pods: &Sizes,
    workload: Option<&Object>,
    vpa: Option<&Version>,
) -> Read<Vec<ContainerSize>> {
    let Size { requests: usual, limits } = pods.usual();
    let Size { requests: template, limits: template_limits } = Size::of_template(workload);
    let settings = vpa.and_then(|vpa| vpa.object.vpa()?.settings()).unwrap_or_default();
    let recommended: HashMap<&str, _> = vpa.map(|vpa| vpa.recommendation.by_container()).unwrap_or_default();
    let names = usual.keys().chain(template.keys()).map(String::as_str).chain(recommended.keys().copied());
    let size = |name: &str| {
        budget::check()?;
        let (policy, [lowest_requests, highest_requests]) =
            (settings.policy(name), pods.requests.range(name).map(|it| it.map(Some)).unwrap_or_default());
        Ok(ContainerSize {
            name: name.to_owned(),
            requests: usual.get(name).cloned(),
            lowest_requests,
            highest_requests,
            template_requests: template.get(name).cloned(),
            limits: limits.get(name).cloned(),
            template_limits: template_limits.get(name).cloned(),
            min_allowed: policy.min_allowed.clone(),
            max_allowed: policy.max_allowed.clone(),
            recommended: recommended.get(name).map(|it| Bounds::from(*it)).unwrap_or_default(),
            learning: vpa.map(|vpa| Learning::of(view, &vpa.object.key, name)).transpose()?.flatten(),
        })
    };
    names.sorted().dedup().map(size).collect()
}
