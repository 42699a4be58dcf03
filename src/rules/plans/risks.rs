//! What could go wrong when the updater acts: in the passes that are foreseen, or whenever a pod is next due.

use std::rc::Rc;

use super::plan::{Risk, RiskReason};
use crate::model::{ContainerRecommendation, Kind, Read, Recommendation, Resource};
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::{ContainerUnits, Part, PodSize, Units};
use crate::rules::upstream::surroundings::Surroundings;
use crate::rules::upstream::updater::{Conditions, Forecast, Obstacle, Passes, Replicas};
use crate::rules::upstream::webhook::{NextPod, NoRoom};

/// A workload under the VPA that the updater goes by.
pub struct Exposure<'a, 'view> {
    pub around: &'a Surroundings<'view>,
    pub managed: &'a Managed,
    pub vpa: &'a Autoscaler,
    pub next_pod: &'a NextPod,
    /// The size of most of the workload's pods.
    pub today: &'a PodSize,
}

impl Exposure<'_, '_> {
    pub fn risks(&self, forecast: &Forecast) -> Read<Vec<Risk>> {
        let pods = self.managed.replicas().unwrap_or_else(|| self.managed.live().count() as i64);
        let which = if pods == 1 { "its only pod" } else { "all its ready pods at once" };
        let none_ready = match forecast.leaves_none_ready {
            true => Some(format!("The updater takes down {which}.")),
            false => self.exposing(pods)?.map(|when| format!("The updater may take down {which}, whenever {when}.")),
        };
        let cannot_resize =
            forecast.falls_back.clone().map_or_else(|| self.against_resizing(), |known| Ok(Some(known)))?;
        let outcome = if self.vpa.record.evicts() { "are evicted instead of resized" } else { "are not resized" };
        let risks = [
            (RiskReason::NoReadyPod, none_ready),
            (
                RiskReason::EvictsAgain,
                forecast.repeats.as_ref().map(|motive| {
                    format!("The evictions will not end, since each replacement {}.", motive.describe(false))
                }),
            ),
            (RiskReason::CannotResize, cannot_resize.map(|cause| format!("Its pods {outcome}: {cause}."))),
        ];
        Ok(risks.into_iter().filter_map(|(reason, message)| Some(Risk { reason, message: message? })).collect())
    }

    /// The VPA once its recommendation has moved so far that every pod is due.
    fn after_a_move(&self) -> Autoscaler {
        let moved = |container: &ContainerUnits| {
            let policy = self.vpa.settings.policy(&container.name);
            let doubled = |resource: Resource| container.requests[resource].unwrap_or(1).saturating_mul(2);
            let target = Units::new(|resource| policy.controls(resource).then(|| doubled(resource))).quantities();
            let (lower_bound, upper_bound, container_name) = (target.clone(), target.clone(), container.name.clone());
            ContainerRecommendation { container_name, target, lower_bound, upper_bound, ..Default::default() }
        };
        let containers = self.today.containers.iter().filter(|container| container.part == Part::Main).map(moved);
        let mut vpa = self.vpa.clone();
        vpa.recommend(&Recommendation { containers: containers.collect(), verbatim: None });
        vpa
    }

    /// When one pass would take all the pods down, if all were ready and due.
    fn exposing(&self, pods: i64) -> Read<Option<&'static str>> {
        let (around, kind, record) = (self.around, &self.managed.target.key.kind, &self.vpa.record);
        let owns_directly =
            || self.managed.live().any(|(pod, _)| pod.controller().is_some_and(|it| it.kind == *kind.name));
        let is_uncounted = !Kind::WELL_KNOWN.contains(kind) && owns_directly();
        if pods > 1 && around.setup.tolerance < 1.0 && !is_uncounted || self.managed.is_batch() {
            return Ok(None);
        }
        let restarts = self.managed.live().any(|(_, pod)| pod.restarts_on_resize);
        let ways = [
            (record.resizes_in_place() && restarts, &*record.mode, "a resize restarts its containers"),
            (
                record.evicts(),
                "Recreate",
                if record.resizes_in_place() { "a resize fails" } else { "the recommendation moves" },
            ),
        ];
        for (_, mode, when) in ways.into_iter().filter(|(is_possible, ..)| *is_possible) {
            let mut vpa = self.after_a_move();
            vpa.record.set_mode(mode.into());
            let mut replicas =
                Replicas::alike(kind, pods, self.managed.labels(), Rc::new(self.today.clone()), around.now);
            replicas.pods.iter_mut().for_each(|pod| pod.restarts_on_resize = restarts);
            let under = Conditions { vpa: &vpa, ranges: around.ranges()?, next_pod: self.next_pod, now: around.now };
            let mut passes = Passes::new(around, self.managed, replicas);
            passes.judge_at(under)?;
            if passes.run(under, false)?.leaves_none_ready {
                return Ok(Some(when));
            }
        }
        Ok(None)
    }

    fn against_resizing(&self) -> Read<Option<Obstacle>> {
        if !self.vpa.record.resizes_in_place() {
            return Ok(None);
        }
        let moved = (self.vpa.recommended() == 0).then(|| self.after_a_move());
        let by_class = Obstacle::to_resizing(self.today, moved.as_ref().unwrap_or(self.vpa), self.around.ranges()?);
        Ok(Obstacle::to_mode(self.vpa, &self.around.setup).or(by_class))
    }
}

/// The risk that follows from why the replacement of an evicted pod would not run, or else why the next pod would not.
pub fn no_room_risk(of_evicted: Option<&NoRoom>, of_next: Option<&NoRoom>) -> Option<Risk> {
    let whose = if of_evicted.is_some() { "An evicted pod's replacement" } else { "The next pod" };
    let message = format!("{whose} will not run: {}.", of_evicted.or(of_next)?);
    Some(Risk { reason: RiskReason::ReplacementFails, message })
}
