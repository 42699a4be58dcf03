//! The updater's passes over one workload, and what the controllers make of each.

use std::rc::Rc;

use itertools::Itertools;

use super::budgets::Budgets;
use super::motive::{Comparison, motive};
use super::replicas::{Replica, Replicas, Scale, Stage};
use super::step::{Motive, Obstacle, Rest, Step};
use crate::budget;
use crate::model::{Flag, Kind, Read, Resize, Role, Time};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::limit_ranges::Ranges;
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::{ByResource, ContainerUnits, Footprint, PodSize};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::webhook::{NextPod, NoRoom};

/// How long the updater waits for a resize before it evicts the pod.
const DEFERRED_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(300);
const IN_PROGRESS_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(3_600);

pub struct Passes<'a, 'view> {
    around: &'a Surroundings<'view>,
    managed: &'a Managed,
    pub(super) replicas: Replicas,
    /// The pods that the updater wants to change, the most urgent first.
    due: Vec<(usize, Motive)>,
    /// Read when a pod is first to be evicted.
    budgets: Option<Budgets>,
    /// What the namespace's other pods take of a quota. It is read when a pod is first replaced under one.
    others: Option<Footprint>,
    is_first: bool,
}

/// The VPA that the updater goes by, and what else holds for one pass.
#[derive(Clone, Copy)]
pub struct Conditions<'a> {
    pub vpa: &'a Autoscaler,
    pub ranges: &'a Ranges,
    pub next_pod: &'a NextPod,
    pub now: Time,
}

/// What one pass came to.
#[derive(Default)]
pub struct Pass {
    /// What became of each pod, by its place. Blocked pods are listed only with `explains`.
    pub steps: Vec<(usize, Step)>,
    pub evictions: usize,
    pub resizes: usize,
    /// The pass took down the last pod that was ready.
    pub leaves_none_ready: bool,
    /// Why a new pod did not run.
    pub no_room: Option<NoRoom>,
    /// Whether any pod came or became ready, so that the next pass may do what this one could not.
    pub has_changed: bool,
}

/// One controller's pods during a pass.
#[derive(Clone, Copy, Default)]
struct Count {
    seen: i64,
    running: i64,
    ready: i64,
    has_boosted: bool,
    /// The running pods that this pass has evicted or resized.
    touched: i64,
}

impl<'a, 'view> Passes<'a, 'view> {
    pub fn new(around: &'a Surroundings<'view>, managed: &'a Managed, replicas: Replicas) -> Self {
        Self { around, managed, replicas, due: Vec::new(), budgets: None, others: None, is_first: true }
    }

    pub fn replicas(&mut self) -> &mut Replicas {
        &mut self.replicas
    }

    pub fn has_due(&self) -> bool {
        !self.due.is_empty()
    }

    /// Works out which pods are due. Returns why each of the others is not, by its place.
    pub(super) fn judge(
        &mut self,
        under: Conditions<'_>,
        has_passed: &dyn Fn(Time) -> bool,
    ) -> Read<Vec<(usize, Rest)>> {
        let (mut due, mut resting, mut last) = (Vec::new(), Vec::new(), None::<(&Rc<PodSize>, Comparison)>);
        for (place, pod) in self.replicas.pods.iter().enumerate() {
            budget::check()?;
            let known = last.take().filter(|(size, _)| Rc::ptr_eq(size, &pod.size));
            let (_, comparison) =
                last.insert(known.unwrap_or_else(|| (&pod.size, Comparison::of(under.vpa, &pod.size, under.ranges))));
            match motive(under.vpa, &self.around.setup, (pod, comparison), has_passed) {
                Ok(motive) => {
                    // Upstream's order among equals is arbitrary, so the worst is assumed: the ready go first.
                    let is_ready = pod.stage == Stage::Ready;
                    due.push((
                        (motive == Motive::BoostOver, comparison.grows, comparison.difference, is_ready),
                        place,
                        motive,
                    ))
                }
                Err(rest) => resting.push((place, rest)),
            }
        }
        due.sort_by(|(a, ..), (b, ..)| b.partial_cmp(a).unwrap_or(std::cmp::Ordering::Equal));
        self.due = due.into_iter().map(|(_, place, motive)| (place, motive)).collect();
        Ok(resting)
    }

    /// Works out which pods are due at `under.now`. Returns when the next pod falls due for its age.
    pub fn judge_at(&mut self, under: Conditions<'_>) -> Read<Option<Time>> {
        let resting = self.judge(under, &|time| time <= under.now)?;
        Ok(resting
            .into_iter()
            .filter_map(|(_, rest)| if let Rest::TooYoung { until, .. } = rest { Some(until) } else { None })
            .min())
    }

    /// One pass over the pods that are due. Each replacement that can run is ready afterwards.
    pub fn run(&mut self, under: Conditions<'_>, explains: bool) -> Read<Pass> {
        budget::check()?;
        let mut counts = vec![Count::default(); self.replicas.groups.len()];
        for pod in &self.replicas.pods {
            let Some(count) = counts.get_mut(pod.group) else { continue };
            count.seen += i64::from(pod.is_seen());
            count.running += i64::from(pod.is_running());
            count.ready += i64::from(pod.stage == Stage::Ready);
            count.has_boosted |= !pod.boosted.is_empty();
        }
        self.budgets.iter_mut().for_each(|budgets| budgets.begin_pass(self.around, &self.replicas.pods, self.is_first));
        let idle = self
            .around
            .setup
            .updater_idle(self.around.now)
            .filter(|_| !self.replicas.are_made_up)
            .map(Obstacle::UpdaterIdle);
        let (mut pass, mut evicted, mut downed) = (Pass::default(), Vec::new(), 0);
        for (place, motive) in std::mem::take(&mut self.due) {
            let Some((pod, count)) =
                self.replicas.pods.get(place).and_then(|pod| Some((pod, counts.get_mut(pod.group)?)))
            else {
                continue;
            };
            let (is_running, is_ready, restarts) =
                (pod.is_running(), pod.stage == Stage::Ready, pod.restarts_on_resize);
            let decided = match &idle {
                Some(idle) => Err(vec![idle.clone()]),
                None => self.decide(under, (place, &motive), *count, explains)?,
            };
            let step = match decided {
                Ok(Decision::Resize) => Step::Resize(motive),
                Ok(Decision::Evict(instead)) => Step::Evict(motive, instead),
                Err(obstacles) => {
                    pass.steps.extend(explains.then(|| (place, Step::Blocked(motive.clone(), obstacles))));
                    self.due.push((place, motive));
                    continue;
                }
            };
            let is_eviction = matches!(step, Step::Evict(..));
            evicted.extend(is_eviction.then_some(place));
            count.touched += i64::from(is_running);
            downed += i64::from(is_ready && (is_eviction || restarts));
            pass.steps.push((place, step));
        }
        pass.evictions = evicted.len();
        pass.resizes = pass.steps.iter().filter(|(_, step)| matches!(step, Step::Resize(_))).count();
        pass.leaves_none_ready = downed > 0 && downed == counts.iter().map(|count| count.ready).sum::<i64>();
        self.is_first = false;
        self.settle(under, &evicted, &mut pass)?;
        Ok(pass)
    }

    /// Without `explains`, the obstacles are left out.
    fn decide(
        &mut self,
        under: Conditions<'_>,
        (place, motive): (usize, &Motive),
        count: Count,
        explains: bool,
    ) -> Read<Result<Decision, Vec<Obstacle>>> {
        let (setup, record) = (&self.around.setup, &under.vpa.record);
        let Some((pod, scale)) =
            self.replicas.pods.get(place).and_then(|pod| Some((pod, *self.replicas.groups.get(pod.group)?)))
        else {
            return Ok(Err(Vec::new()));
        };
        let (wanted, uncounted) = match scale {
            Scale::Wanted(wanted) => (wanted, (wanted <= 0).then_some(Obstacle::ScaledToZero)),
            Scale::Ready(more) => (
                count.ready.saturating_add(more),
                (count.ready.saturating_add(more) <= 0).then_some(Obstacle::NoneReady),
            ),
            Scale::Existing => (count.seen, None),
            Scale::Uncounted => (0, None),
        };
        let min = under.vpa.settings.min_replicas.unwrap_or(setup.min_replicas);
        let is_exempt = record.resizes_in_place() && setup.resizes_beyond_tolerance;
        let too_few = (count.seen < min && (is_exempt || !count.has_boosted)).then(|| {
            let basis =
                under.vpa.settings.min_replicas.is_none().then(|| setup.setting(Role::Updater, Flag::MinReplicas).1);
            Obstacle::TooFewReplicas { pods: count.seen, min, basis }
        });
        let tolerance = (wanted as f64 * setup.tolerance) as i64;
        let may_disrupt = count.running - count.touched > wanted.saturating_sub(tolerance)
            || wanted == count.running && tolerance == 0 && count.touched == 0;
        let spared = (!may_disrupt).then_some(Obstacle::Tolerance { running: count.running - count.touched, wanted });
        let stage = pod.stage;

        let mut instead = None;
        // In a mode that cannot evict, an infeasible resize is tried again once less is recommended.
        let is_lower = |asked: ByResource<u64>| {
            let wanted = under.vpa.applied_to(&pod.size, under.ranges, ContainerUnits::is_main).main_requests();
            wanted.cpu < asked.cpu || wanted.memory < asked.memory
        };
        if let Some((resize, since)) = pod.resize.filter(|_| record.evicts() || !pod.infeasible.is_some_and(is_lower)) {
            let has_waited = |timeout| since.is_none_or(|since| self.around.has_passed(since.plus(timeout)));
            let gives_up = match resize {
                Resize::Infeasible | Resize::Error => true,
                Resize::Deferred => has_waited(DEFERRED_TIMEOUT),
                Resize::InProgress => has_waited(IN_PROGRESS_TIMEOUT),
            };
            let unfinished = Obstacle::ResizeUnfinished(resize, since);
            if !gives_up || !record.evicts() || *motive == Motive::BoostOver {
                return Ok(Err(vec![unfinished]));
            }
            instead = Some(unfinished);
        } else if record.resizes_in_place() || *motive == Motive::BoostOver {
            let first = [
                Obstacle::to_mode(under.vpa, setup),
                uncounted.clone(),
                too_few.clone().filter(|_| !is_exempt),
                (stage == Stage::Pending).then_some(Obstacle::NotStarted),
            ];
            let mut obstacles = Vec::from_iter(first.into_iter().flatten());
            let is_free = is_exempt && !pod.restarts_on_resize && *motive != Motive::BoostOver;
            obstacles.extend(spared.clone().filter(|_| obstacles.is_empty() && !is_free));
            if !obstacles.is_empty() {
                return Ok(Err(obstacles));
            }
            match self.resize(under, place)? {
                None => return Ok(Ok(Decision::Resize)),
                Some(refusal) if !record.evicts() || *motive == Motive::BoostOver => return Ok(Err(vec![refusal])),
                refusal => instead = refusal,
            }
        }

        let mut obstacles = Vec::from_iter([uncounted, too_few].into_iter().flatten());
        let spared = spared.filter(|_| obstacles.is_empty() && stage != Stage::Pending);
        if spared.is_some() && !explains {
            return Ok(Err(Vec::new()));
        }
        obstacles.extend(spared);
        let budgets = self.budgets()?;
        if !budgets.permit(place, stage, obstacles.is_empty()) {
            obstacles.push(if explains { budgets.obstacle(place) } else { return Ok(Err(Vec::new())) });
        }
        Ok(if obstacles.is_empty() {
            Ok(Decision::Evict(instead))
        } else {
            Err(obstacles.into_iter().chain(instead).collect())
        })
    }

    fn budgets(&mut self) -> Read<&mut Budgets> {
        if self.budgets.is_none() {
            let budgets = self.budgets.insert(Budgets::of(self.around, self.managed, &self.replicas)?);
            budgets.begin_pass(self.around, &self.replicas.pods, self.is_first);
        }
        Ok(self.budgets.get_or_insert_default())
    }

    /// What the namespace's pods take of a quota.
    fn used(&mut self) -> Read<Footprint> {
        let sum = |sizes: &mut dyn Iterator<Item = Footprint>| sizes.fold(Footprint::default(), Footprint::plus);
        let others = match self.others {
            Some(known) => known,
            None => {
                let own = sum(&mut self.managed.live().map(|(object, pod)| PodSize::of(&object.meta, pod).footprint()));
                *self.others.insert(self.around.used()?.minus(own))
            }
        };
        let existing = self.replicas.pods.iter().filter(|pod| pod.stage != Stage::Missing);
        Ok(others.plus(sum(&mut existing.map(|pod| pod.size.footprint()))))
    }

    /// Resizes a pod, unless the API server or its node would not have that.
    fn resize(&mut self, under: Conditions<'_>, place: usize) -> Read<Option<Obstacle>> {
        let Some((old, node)) = self.replicas.pods.get(place).map(|pod| (Rc::clone(&pod.size), pod.node.clone()))
        else {
            return Ok(None);
        };
        let new = match under.vpa.record.applies_recommendations() && under.vpa.recommended() > 0 {
            true => under.vpa.applied_to(&old, under.ranges, ContainerUnits::is_main),
            false => under.next_pod.plain.clone(),
        };
        let (quotas, footprint) = (self.around.quotas()?, new.footprint());
        let growth = footprint.minus(old.footprint());
        let over = match quotas.entries.is_empty() || growth == Footprint::default() {
            true => None,
            false => quotas.refusal(self.used()?, growth),
        };
        let over = over.map(|over| format!("it exceeds {} in ResourceQuota {}", over.entry.name, over.entry.quota));
        let no_node = self.around.too_small(node.as_ref(), footprint)?.map(|cause| cause.to_string());
        let refusal = match (old.qos_class(), new.qos_class()) {
            (from, to) if from != to => Some(Obstacle::QosClassChanges(from, to)),
            _ => under.ranges.refusal(&new).or(over).or(no_node).map(Obstacle::ResizeRefused),
        };
        if let Some(pod) = self.replicas.pods.get_mut(place).filter(|_| refusal.is_none()) {
            pod.size = Rc::new(new);
            (pod.boosted, pod.oom_kills, pod.resize, pod.infeasible) = Default::default();
        }
        Ok(refusal)
    }

    /// The controllers replace what was evicted, and what was starting becomes ready.
    fn settle(&mut self, under: Conditions<'_>, evicted: &[usize], pass: &mut Pass) -> Read<()> {
        for place in evicted {
            self.replicas.pods.get_mut(*place).into_iter().for_each(Replica::vacate);
        }
        pass.has_changed = pass.resizes > 0;
        let mut used = None;
        for place in 0..self.replicas.pods.len() {
            let Some(stage) = self.replicas.pods.get(place).filter(|pod| pod.is_starting).map(|pod| pod.stage) else {
                continue;
            };
            let mut no_room = None;
            if stage == Stage::Missing {
                no_room =
                    under.next_pod.no_room(self.around, || used.map_or_else(|| Ok(*used.insert(self.used()?)), Ok))?;
            }
            let Some(pod) = self.replicas.pods.get_mut(place) else { continue };
            // A DaemonSet's pod can go to no other node.
            if stage == Stage::Missing && no_room.is_none() && self.managed.target.key.kind == Kind::DAEMON_SET {
                no_room =
                    self.around.too_small(pod.node.as_ref(), under.next_pod.created().footprint())?.map(NoRoom::NoNode);
            }
            let next = match no_room {
                None => Stage::Ready,
                Some(NoRoom::NoNode(_)) => Stage::Unscheduled,
                Some(_) => Stage::Missing,
            };
            if stage == Stage::Missing && next != Stage::Missing {
                (pod.size, pod.started) = (Rc::clone(&under.next_pod.sized), under.now);
                used = used.map(|used: Footprint| used.plus(pod.size.footprint()));
            }
            // A controller keeps trying to create a pod that is refused.
            (pod.stage, pod.is_starting) = (next, next == Stage::Missing);
            pass.has_changed |= next != stage;
            pass.no_room = pass.no_room.take().or(no_room);
        }
        Ok(())
    }

    /// Gives the workload so many pods, as a change of its replicas does.
    pub fn scale_to(&mut self, wanted: i64, under: Conditions<'_>) -> Read<()> {
        if let [Scale::Wanted(replicas)] = self.replicas.groups.as_mut_slice() {
            *replicas = wanted;
        }
        // A ReplicaSet gives up its youngest pods first.
        self.replicas.pods.sort_by_key(|pod| (pod.stage != Stage::Ready, pod.started));
        self.replicas.pods.truncate(usize::try_from(wanted).unwrap_or(0));
        let missing = wanted.saturating_sub(self.replicas.pods.len() as i64);
        self.replicas.add_missing(0, missing, self.managed.labels(), under.now);
        (self.budgets, self.due) = (None, Vec::new());
        self.settle(under, &[], &mut Pass::default())
    }

    /// Replaces the oldest pod, as after a drain or a deletion.
    pub fn replace_oldest(&mut self, under: Conditions<'_>) -> Read<()> {
        self.due.clear();
        let oldest = self.replicas.pods.iter().position_min_by_key(|pod| pod.started);
        self.settle(under, oldest.as_slice(), &mut Pass::default())
    }

    /// Replaces every pod without an eviction, as a rollout does.
    pub fn roll(&mut self, under: Conditions<'_>) -> Read<()> {
        self.due.clear();
        self.settle(under, &Vec::from_iter(0..self.replicas.pods.len()), &mut Pass::default())
    }
}

enum Decision {
    Resize,
    /// With why a resize would not do.
    Evict(Option<Obstacle>),
}
