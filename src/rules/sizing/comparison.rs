//! From what pods request to how far that is from their VPA's recommendation.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use itertools::Itertools;

use super::amounts::{Amounts, Balances, Cover};
use super::inventory::{Container, Controller, Inventory};
use super::reach::Reach;
use super::report::{Report, SizedContainer, WorkloadSize};
use super::workloads;
use crate::budget;
use crate::model::{
    Body, ClusterApi, ContainerRecommendation, IndexKey, Key, Kind, Object, Range, Read, Recommending, Resource,
    Resources, View,
};
use crate::rules::learning::Learning;
use crate::rules::upstream::controlled::Controlled;
use crate::rules::upstream::installation::Installation;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::setup::Setup;

/// The VPA if there is one, or why that is unknown.
type Choice = Result<Option<Recommending>, String>;

impl Report {
    pub fn of(view: &dyn View, namespace: &str, api: &ClusterApi, installation: &Installation) -> Read<Self> {
        Self::from_inventory(view, namespace, &Inventory::of(view, namespace, api)?, installation)
    }

    /// One top controller's row, at the cost of its own pods. Without pods it is `None`, since whether the controller
    /// really has none depends on the whole namespace.
    pub fn row_of(view: &dyn View, top: &Arc<Object>, installation: &Installation) -> Read<Option<Arc<WorkloadSize>>> {
        let mut report = Self::from_inventory(view, &top.key.namespace, &Inventory::below(view, top)?, installation)?;
        Ok(report.workloads.pop().filter(|row| row.pods > Some(0)))
    }

    fn from_inventory(
        view: &dyn View,
        namespace: &str,
        inventory: &Inventory,
        installation: &Installation,
    ) -> Read<Self> {
        let ranges =
            view.list(Range::of(&Kind::LIMIT_RANGE, Some(namespace))).process_results(|all| Ranges::of(all))?;
        let setup = Setup::of(installation, namespace);
        // A pod whose workload is unknown may be that of one which seems to have none.
        let is_whole = inventory.sees_pods && inventory.doubts.is_empty();
        let size = |controller: &Controller| {
            budget::check()?;
            let pods = Some(controller.pods).filter(|pods| *pods > 0 || is_whole);
            compare(view, controller, pods, (&setup, &ranges)).map(Arc::new)
        };
        Ok(Self {
            workloads: inventory.controllers.iter().map(size).collect::<Read<_>>()?,
            loose_pods: inventory.loose_pods,
            loose: inventory.loose,
            doubts: inventory.doubts.iter().cloned().collect(),
            sees_pods: inventory.sees_pods,
        })
    }
}

/// Upstream's oldest active VPA, as in matching. Failing that, the oldest that has a recommendation, upstream's first.
fn choose(view: &dyn View, controller: &Controller) -> Read<Choice> {
    let (workload, mut best) = (&controller.owner.key, None::<(_, Key, Recommending)>);
    if let Some(cause) = view.sources().blind_spot(&Kind::VPA, &workload.namespace) {
        return Ok(Err(cause.to_string()));
    }
    for key in view.lookup(&IndexKey::target(&workload.namespace, &workloads::link_to(workload)), None)? {
        let is_upstream = key.kind == Kind::VPA;
        if !key.kind.is_vpa() || !view.shows(&key) || is_upstream && !controller.is_targetable {
            continue;
        }
        budget::check()?;
        let Some(vpa) = view.with_recommendation(&key)? else { continue };
        let (object, recommendation) = (&vpa.version.object, &vpa.version.recommendation);
        let controls = is_upstream && object.vpa().is_none_or(|it| it.active);
        let rank = (!controls, !controls && recommendation.is_empty(), !is_upstream, object.seniority().0, key.name);
        let Some(target) = object.target().map(|link| link.key(&workload.namespace)) else { continue };
        // Upstream compares no groups, so a VPA on a namesake takes those pods that the namesake's selector fits.
        let may_have_pods = target == *workload || controls && view.get(&target)?.is_some();
        if may_have_pods && best.as_ref().is_none_or(|(best, ..)| rank < *best) {
            best = Some((rank, target, vpa));
        }
    }
    let Some((_, target, vpa)) = best else { return Ok(Ok(None)) };
    let Object { key, body, .. } = &vpa.version.object;
    Ok(match body {
        Body::Unreadable { cause, .. } => Err(format!("{key} could not be decoded: {cause}")),
        _ if target != *workload => {
            Err(format!("{key} targets its namesake in {}, and may take its pods", target.kind.group))
        }
        _ => Ok(Some(vpa)),
    })
}

/// What one VPA says of containers.
struct Advice<'a> {
    controlled: Option<Controlled<'a>>,
    recommended: HashMap<&'a str, &'a ContainerRecommendation>,
    reach: Reach<'a>,
    is_unknown: bool,
}

fn compare(
    view: &dyn View,
    controller: &Controller,
    pods: Option<usize>,
    (setup, ranges): (&Setup<'_>, &Ranges),
) -> Read<WorkloadSize> {
    let choice = choose(view, controller)?;
    let chosen = choice.as_ref().ok().and_then(Option::as_ref);
    let record = chosen.and_then(|it| it.version.object.vpa());
    let advice = Advice {
        controlled: record.map(|record| Controlled::by(record, &BTreeSet::new())),
        recommended: chosen.map(|it| it.version.recommendation.by_container()).unwrap_or_default(),
        reach: Reach::of(controller, chosen.map(|it| &it.version), setup, ranges),
        is_unknown: choice.is_err(),
    };
    let from_template = pods == Some(0) && !controller.containers.is_empty();
    let size = |container: &Container| {
        let learning = chosen.map(|vpa| Learning::of(view, &vpa.version.object.key, &container.name)).transpose()?;
        Ok(advice.on(container, from_template, learning.flatten()))
    };
    let containers = controller.containers.iter().map(size).collect::<Read<Box<[_]>>>()?;
    let mut balances = pods.map(|_| controller.out_of_reach).unwrap_or_default();
    containers.iter().for_each(|container| balances += container.balances);
    Ok(WorkloadSize {
        cluster_name: None,
        key: controller.owner.key.clone(),
        vpa: chosen.map(|it| it.version.object.key.clone()),
        mode: record.map(|record| record.mode.to_string()),
        vpa_unknown: choice.as_ref().err().cloned(),
        pods,
        from_template,
        approximate: chosen.is_some_and(|it| it.approximate),
        containers,
        balances,
    })
}

impl Advice<'_> {
    fn on(
        &self,
        Container { name, template, defaulted, alike }: &Container,
        from_template: bool,
        learning: Option<Learning>,
    ) -> SizedContainer {
        let controls = |it: Resource| self.controlled.as_ref().is_some_and(|by| by.includes(Some(name), it.name()));
        let bound = |field: fn(&ContainerRecommendation) -> &Resources| {
            let amounts = Amounts::only(field(self.recommended.get(name.as_str())?), controls);
            (amounts != Amounts::default()).then_some(amounts)
        };
        let (target, is_reached) =
            (bound(|it| &it.target).map(|it| self.reach.capped(name, it)), self.reach.includes(name));
        let uncapped_target = bound(|it| &it.uncapped_target);
        let is_floor = |resource: Resource| {
            let [target, wanted] =
                [&target, &uncapped_target].map(|amounts| amounts.as_ref().and_then(|it| it.get(resource)));
            target.is_some_and(|target| {
                wanted.is_none_or(|wanted| wanted == target) && self.reach.is_floor(resource, target)
            })
        };
        let floors = Resource::ALL.into_iter().filter(|resource| is_floor(*resource)).collect_vec();
        let mut balances = Balances::default();
        let of_template = defaulted.iter().filter(|_| from_template).map(|requests| (requests, 1));
        for (requests, pods) in alike.iter().map(|it| (&it.requests, it.pods)).chain(of_template) {
            let cover = |resource: Resource| match target.as_ref().and_then(|it| it.get(resource)) {
                _ if !is_reached => Cover::Uncovered,
                Some(target) => {
                    let request = requests.get(resource).unwrap_or_default();
                    // Nothing says that it needs as much as the floor, or as little as a tentative target.
                    let needed = if floors.contains(&resource) { target.min(request) } else { target };
                    Cover::Target(if learning.is_some_and(|it| it.tentative) { needed.max(request) } else { needed })
                }
                None if self.is_unknown || controls(resource) => Cover::Undetermined,
                None => Cover::Uncovered,
            };
            balances += Balances::of(requests, pods, cover);
        }
        SizedContainer {
            name: name.clone(),
            requests: alike.iter().max_by_key(|it| (it.pods, it.newest)).map(|it| it.requests.clone()),
            template_requests: template.clone(),
            lower_bound: bound(|it| &it.lower_bound),
            upper_bound: bound(|it| &it.upper_bound),
            uncapped_target,
            at_floor: floors.iter().map(Resource::to_string).collect(),
            never_applied: target.is_some() && !is_reached,
            learning,
            target,
            balances,
        }
    }
}
