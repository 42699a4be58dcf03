//! From a VPA to its plan.

use std::collections::BTreeMap;
use std::rc::Rc;
use std::sync::Arc;

use itertools::Itertools;

use super::next_step::as_far_as_seen;
use super::plan::{Change, ContainerResources, NextForPods, Plan, PlannedPod, Risk};
use super::risks::{Exposure, no_room_risk};
use super::sight;
use crate::budget;
use crate::model::{Key, Kind, Link, Object, Read, Resource, worded};
use crate::rules::findings::Finding;
use crate::rules::learning::Learning;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::{Managed, NoWorkload};
use crate::rules::upstream::size::{ByResource, Footprint, PodSize};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::updater::{Action, Forecast, Next, Replicas, Step};
use crate::rules::upstream::webhook::{NextPod, NoRoom};

const CONSTRAINTS: [Kind; 3] = [Kind::LIMIT_RANGE, Kind::QUOTA, Kind::DISRUPTION_BUDGET];
const ROOM_ON_NODES: &str =
    "a pod that fits the largest node is assumed to find room: selectors, taints and other pods are not followed";
const OPT_IN: &str =
    "whether its namespace has the label that VPA's webhook asks for; without it, new pods are not sized";

/// Makes the plans of one namespace's VPAs.
pub struct Planner<'a, 'view> {
    around: &'a Surroundings<'view>,
    assumed: Vec<String>,
}

/// What happens to a target's pods, as one of its VPAs sees it.
#[derive(Clone)]
struct Outlook {
    plan: Plan,
    /// The VPA that the updater goes by. All the others on the target have the same outlook.
    updater: Option<Key>,
    no_room: Option<Risk>,
    /// Why the webhook leaves new pods as they are, or may.
    webhook_doubt: Option<String>,
    /// Whether the next pod has larger requests than today's, and whether it has larger limits.
    requests_grow: bool,
    limits_grow: bool,
}

/// For each target of several VPAs, the outlook of those that the updater does not go by, once it is worked out.
type SharedOutlooks = foldhash::HashMap<Link, Option<Outlook>>;

impl<'a, 'view> Planner<'a, 'view> {
    pub fn new(around: &'a Surroundings<'view>) -> Self {
        let is_lacking = |kind: &&Kind| {
            !around.view.sources().shows(kind, around.namespace) && sight::hidden(around, kind).is_none()
        };
        let lacking = CONSTRAINTS.iter().filter(is_lacking).map(|kind| &kind.name).join(" or ");
        let lacking =
            (!lacking.is_empty()).then(|| format!("the files have no {lacking}, so there is assumed to be none"));
        Self { around, assumed: around.setup.assumptions().into_iter().chain(lacking).collect() }
    }

    /// Each plan is judged with those of `findings` that are about its VPA.
    pub fn plans(&self, vpas: &[Arc<Object>], findings: impl IntoIterator<Item = Finding>) -> Read<Vec<Plan>> {
        let mut findings = findings.into_iter().into_group_map_by(|finding| finding.object.clone());
        let mut shared: SharedOutlooks =
            vpas.iter().filter_map(|vpa| vpa.target()).duplicates().map(|link| (link.clone(), None)).collect();
        let judged = |vpa: &Arc<Object>| {
            budget::check()?;
            Ok(self.plan(vpa, &mut shared)?.judged(findings.remove(&vpa.key).unwrap_or_default()))
        };
        vpas.iter().map(judged).collect()
    }

    fn plan(&self, object: &Object, shared: &mut SharedOutlooks) -> Read<Plan> {
        let target = object.target().map(|link| link.key(self.around.namespace));
        let mut plan = Plan::blank(object.key.clone(), object.vpa().map(|vpa| vpa.mode.clone()), target);
        let Some(vpa) = Autoscaler::read(self.around.view, &object.key)?.map(Rc::new) else {
            plan.unknown.push("its spec could not be read".into());
            return Ok(plan);
        };
        let kept = object.target().and_then(|link| shared.get_mut(link));
        if let Some(Some(outlook)) = &kept
            && outlook.updater.as_ref() != Some(&vpa.key)
        {
            let mut outlook = outlook.clone();
            (outlook.plan.vpa, outlook.plan.mode) = (plan.vpa, plan.mode);
            return self.for_new_pods(outlook, &vpa);
        }
        match Managed::under(self.around, &vpa)? {
            Ok(managed) => {
                let outlook = self.outlook(plan, &vpa, managed)?;
                if let Some(kept) = kept.filter(|_| outlook.updater.as_ref() != Some(&vpa.key)) {
                    *kept = Some(outlook.clone());
                }
                return self.for_new_pods(outlook, &vpa);
            }
            Err(NoWorkload::Unknown(cause)) => plan.unknown.push(format!("its target is unknown: {cause}")),
            Err(NoWorkload::Broken(cause)) => {
                plan.pods = Some(0);
                plan.count(&Forecast::default());
                plan.unknown.push(format!("it does nothing until its target is mended: {cause}"));
            }
        }
        Ok(plan)
    }

    fn outlook(&self, mut plan: Plan, vpa: &Autoscaler, mut managed: Managed) -> Read<Outlook> {
        let around = self.around;
        let (next_pod, replicas) = (NextPod::of(around, &managed)?, Replicas::of(around, &managed)?);
        let (usual, hidden_pods) = (usual_size(&replicas), sight::hidden_pods(around, &managed));
        let today = usual.as_deref().unwrap_or(&next_pod.plain);
        plan.pods = hidden_pods.is_none().then(|| managed.live().count());
        plan.containers = today.containers.iter().map(ContainerResources::from).collect();
        // Where a pod is missing already, the next one replaces none.
        let replaced = usual.as_deref().filter(|_| replicas.pods.iter().all(|pod| !pod.name.is_empty()));
        let used = || Ok(around.used()?.minus(replaced.map_or_else(Footprint::default, PodSize::footprint)));
        let no_room = next_pod.no_room(around, used)?;
        plan.next_pod = planned_pod(&next_pod, no_room.as_ref());

        let updater = managed.updater.as_ref().map(|updater| updater.key.clone());
        let rival = managed.updater.take_if(|updater| updater.key != vpa.key);
        let updates = managed.updater.is_some();
        let forecast = Forecast::for_replicas(around, &managed, &next_pod, replicas)?;
        plan.next = match rival {
            Some(rival) if plan.pods > Some(0) => {
                let next = Next::new(Action::Keep, "AnotherVpa", format!("the updater goes by VPA {}", rival.key.name));
                vec![NextForPods { next, pods: forecast.steps.len() }]
            }
            _ => self.grouped(&forecast),
        };
        if hidden_pods.is_none() || !updates {
            plan.count(&forecast);
        }
        if updates {
            plan.risks = Exposure { around, managed: &managed, vpa, next_pod: &next_pod, today }.risks(&forecast)?;
            plan.assumed = self.assumed.clone();
            plan.unknown.extend(hidden_pods.map(|cause| format!("its pods are unknown: {cause}")));
            let idle = around.setup.updater_idle(around.now);
            plan.unknown.extend(idle.map(|idle| format!("nothing happens for as long as {idle}")));
        }
        let [old, new] = [today, next_pod.created()].map(PodSize::footprint);
        let grows = |old: ByResource<u64>, new: ByResource<u64>| new.cpu > old.cpu || new.memory > old.memory;
        let is_unproven = around.setup.needs_namespace_label(&managed.labels())
            && !managed.live().any(|(pod, _)| pod.meta.is_admitted());
        let skipped = next_pod.skipped.as_ref().map(|idle| format!("new pods are not sized for as long as {idle}"));
        Ok(Outlook {
            plan,
            updater,
            no_room: no_room_risk(forecast.no_room.as_ref(), no_room.as_ref()),
            webhook_doubt: skipped.or_else(|| is_unproven.then(|| OPT_IN.into())),
            requests_grow: grows(old.requests, new.requests),
            limits_grow: grows(old.limits, new.limits),
        })
    }

    /// Adds what holds of the target's new pods, if the VPA has a part in sizing them.
    fn for_new_pods(&self, outlook: Outlook, vpa: &Autoscaler) -> Read<Plan> {
        let (around, Outlook { mut plan, updater, no_room, webhook_doubt, requests_grow, limits_grow }) =
            (self.around, outlook);
        let recommended = plan.containers.iter().filter(|container| vpa.advice(&container.name).is_some());
        let learning = recommended.map(|container| Learning::of(around.view, &vpa.key, &container.name));
        plan.learning = learning.flatten_ok().process_results(|all| Learning::least(all))?;
        if vpa.record.active {
            plan.risks.extend(no_room);
        }
        if vpa.record.applies_recommendations() {
            let updates = updater.is_some_and(|updater| updater == vpa.key);
            let wanted = if updates { &CONSTRAINTS[..] } else { &[Kind::LIMIT_RANGE, Kind::QUOTA] };
            plan.unknown.extend(worded(wanted.iter().filter_map(|kind| sight::hidden(around, kind))));
            plan.unknown.extend((vpa.recommended() == 0).then(|| "it has no recommendation yet".into()));
            let tentative = plan.learning.filter(|learning| learning.tentative);
            plan.unknown.extend(tentative.map(|it| format!("whether its target is enough, since it has only {it}")));
            plan.unknown.extend(webhook_doubt);
            match &around.platform.capacity.largest {
                _ if !requests_grow => {}
                Ok(_) => plan.assumed.push(ROOM_ON_NODES.into()),
                Err(cause) => plan.unknown.push(format!("whether a node has room for its larger pods: {cause}")),
            }
            if (requests_grow || limits_grow) && around.quotas()?.has_scoped {
                plan.unknown.push("whether a ResourceQuota with a scope has room for its larger pods".into());
            }
        }
        Ok(plan)
    }

    fn grouped(&self, forecast: &Forecast) -> Vec<NextForPods> {
        let mut groups = BTreeMap::<_, (&Step, usize)>::new();
        forecast.steps.iter().for_each(|(_, step)| groups.entry(step.action_and_reason()).or_insert((step, 0)).1 += 1);
        groups.into_values().map(|(step, pods)| NextForPods { next: as_far_as_seen(self.around, step), pods }).collect()
    }
}

fn planned_pod(next_pod: &NextPod, no_room: Option<&NoRoom>) -> Option<PlannedPod> {
    let all = &next_pod.created().containers;
    let shown = all.get(..next_pod.in_template).filter(|of_template| !of_template.is_empty()).unwrap_or(all);
    (!shown.is_empty()).then(|| PlannedPod {
        containers: shown.iter().map(ContainerResources::from).collect(),
        refused: no_room.filter(|cause| !matches!(cause, NoRoom::NoNode(_))).map(ToString::to_string),
    })
}

/// The size that most of the existing pods have. In a tie, the pod whose name comes first decides.
fn usual_size(replicas: &Replicas) -> Option<Rc<PodSize>> {
    let sizes = replicas.pods.iter().filter(|pod| !pod.name.is_empty()).map(|pod| &pod.size);
    let mut counts = foldhash::HashMap::<&Rc<PodSize>, (usize, isize)>::default();
    for (place, (count, size)) in (0..).zip(sizes.dedup_by_with_count(|a, b| Rc::ptr_eq(a, b))) {
        counts.entry(size).or_insert((0, -place)).0 += count;
    }
    counts.into_iter().max_by_key(|(_, rank)| *rank).map(|(size, _)| Rc::clone(size))
}

impl Plan {
    fn count(&mut self, forecast: &Forecast) {
        [self.cpu, self.memory] = Resource::ALL.map(|resource| {
            let [freed, added] = [forecast.freed, forecast.added].map(|it| Some(resource.value(it[resource]).into()));
            Change { freed, added }
        });
        (self.evictions, self.resizes) = (Some(forecast.evictions), Some(forecast.resizes));
    }
}
