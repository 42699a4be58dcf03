//! The updater's passes over a workload until nothing is left that it can do, under today's recommendation.

use std::rc::Rc;

use itertools::Itertools;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::motive::due_at_birth;
use super::passes::{Conditions, Passes};
use super::replicas::Replicas;
use super::step::{Motive, Obstacle, Rest, Step};
use crate::model::{Read, Resource, Text};
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::{ByResource, PodSize};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::webhook::{NextPod, NoRoom};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "camelCase")]
#[schema(as = PassCounts)]
pub struct Tally {
    pub first_pass: usize,
    /// Each replacement that can run is taken to be ready before the next pass.
    pub total: usize,
    /// How many passes have any.
    pub passes: usize,
}

#[derive(Default, PartialEq)]
pub struct Forecast {
    /// The next pass, for each live pod by name.
    pub steps: Vec<(Text, Step)>,
    pub evictions: Tally,
    pub resizes: Tally,
    /// The pods that are still due when nothing more can be done.
    pub stuck: Vec<(Text, Motive, Vec<Obstacle>)>,
    /// Why the replacement of an evicted pod would not run.
    pub no_room: Option<NoRoom>,
    pub leaves_none_ready: bool,
    /// Why a replacement would be evicted in its turn. Those evictions are not counted.
    pub repeats: Option<Motive>,
    /// Why a pod is evicted although its mode tries a resize first.
    pub falls_back: Option<Obstacle>,
    /// The requests that are freed and added by the pods that are changed and run afterwards.
    pub freed: ByResource<u64>,
    pub added: ByResource<u64>,
}

impl Tally {
    fn add(&mut self, count: usize, is_first: bool) {
        self.first_pass += if is_first { count } else { 0 };
        self.total += count;
        self.passes += usize::from(count > 0);
    }
}

impl Forecast {
    pub fn of(around: &Surroundings<'_>, managed: &Managed, next_pod: &NextPod) -> Read<Self> {
        Self::for_replicas(around, managed, next_pod, Replicas::of(around, managed)?)
    }

    pub fn for_replicas(
        around: &Surroundings<'_>,
        managed: &Managed,
        next_pod: &NextPod,
        replicas: Replicas,
    ) -> Read<Self> {
        Self::run(around, managed, next_pod, replicas, true)
    }

    /// Works out only [`Self::steps`].
    pub fn next_pass(around: &Surroundings<'_>, managed: &Managed, next_pod: &NextPod) -> Read<Vec<(Text, Step)>> {
        Ok(Self::run(around, managed, next_pod, Replicas::of(around, managed)?, false)?.steps)
    }

    fn run(
        around: &Surroundings<'_>,
        managed: &Managed,
        next_pod: &NextPod,
        replicas: Replicas,
        goes_on: bool,
    ) -> Read<Self> {
        let before = Vec::from_iter(replicas.pods.iter().map(|pod| (pod.name.clone(), pod.size.clone())));
        let name = |place: usize| before.get(place).map(|(name, ..)| name.clone()).unwrap_or_default();
        let Some(vpa) = managed.updater.as_deref() else {
            let mode = managed.sizer.as_ref().map_or_else(|| "Off".into(), |sizer| sizer.record.mode.clone());
            let steps =
                managed.live().map(|(pod, _)| (pod.key.name.clone(), Step::Keep(Rest::ModeNeverUpdates(mode.clone()))));
            return Ok(Self { steps: steps.collect(), ..Self::default() });
        };
        let under = Conditions { vpa, ranges: around.ranges()?, next_pod, now: around.now };
        let mut forecast = Self::default();
        let mut passes = Passes::new(around, managed, replicas);
        let resting = passes.judge(under, &|time| around.has_passed(time))?;
        let mut steps = Vec::from_iter(resting.into_iter().map(|(place, rest)| (place, Step::Keep(rest))));
        let (mut is_first, mut is_last, mut changed) = (true, false, Vec::new());
        while passes.has_due() {
            let pass = passes.run(under, is_first || is_last)?;
            forecast.evictions.add(pass.evictions, is_first);
            forecast.resizes.add(pass.resizes, is_first);
            forecast.leaves_none_ready |= pass.leaves_none_ready;
            forecast.no_room = pass.no_room.filter(|_| forecast.evictions.total > 0).or(forecast.no_room);
            for (place, step) in &pass.steps {
                match step {
                    Step::Blocked(motive, obstacles) if is_last => {
                        forecast.stuck.push((name(*place), motive.clone(), obstacles.clone()))
                    }
                    Step::Evict(_, instead) => {
                        forecast.falls_back = forecast.falls_back.or_else(|| instead.clone());
                        changed.push(*place);
                    }
                    Step::Resize(_) => changed.push(*place),
                    _ => {}
                }
            }
            if is_first {
                steps.extend(pass.steps);
            }
            if is_last || !goes_on {
                break;
            }
            (is_last, is_first) = (!is_first && !pass.has_changed && pass.evictions == 0, false);
        }
        let sizes = changed.iter().filter_map(|place| {
            let ((_, old), new) = before.get(*place).zip(passes.replicas.pods.get(*place))?;
            new.is_running().then_some((old, &new.size))
        });
        for (pods, (old, new)) in sizes.dedup_by_with_count(|a, b| Rc::ptr_eq(a.0, b.0) && Rc::ptr_eq(a.1, b.1)) {
            forecast.count_change(pods as u64, old, new);
        }
        if forecast.evictions.total > 0 && forecast.no_room.is_none() {
            forecast.repeats = due_at_birth(vpa, &next_pod.sized, under.ranges);
        }
        steps.sort_by_key(|(place, _)| *place);
        let named = steps.into_iter().map(|(place, step)| (name(place), step));
        forecast.steps = named.filter(|(name, _)| !name.is_empty()).collect();
        Ok(forecast)
    }

    /// One container's gain is not set off against another's loss.
    fn count_change(&mut self, pods: u64, old: &PodSize, new: &PodSize) {
        let mut by_name = foldhash::HashMap::<&Text, [_; 2]>::default();
        for (side, size) in [old, new].into_iter().enumerate() {
            for container in size.containers.iter().filter(|container| container.is_main()) {
                by_name
                    .entry(&container.name)
                    .or_default()
                    .get_mut(side)
                    .into_iter()
                    .for_each(|it| *it = container.requests);
            }
        }
        for ([old, new], resource) in itertools::iproduct!(by_name.into_values(), Resource::ALL) {
            let [old, new]: [u64; 2] =
                [old, new].map(|requests: ByResource<Option<u64>>| requests[resource].unwrap_or(0));
            self.freed[resource] = self.freed[resource].saturating_add(old.saturating_sub(new).saturating_mul(pods));
            self.added[resource] = self.added[resource].saturating_add(new.saturating_sub(old).saturating_mul(pods));
        }
    }
}
