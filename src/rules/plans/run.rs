//! The made-up pods of a look back, with its clock and what has been counted so far.

use std::time::Duration;

use itertools::Itertools;

use super::real_pods::Step;
use crate::model::{Read, Resource, Time};
use crate::rules::upstream::size::ByResource;
use crate::rules::upstream::updater::{Conditions, Passes};

const LEAST_INTERVAL: Duration = Duration::from_secs(1);

pub struct Run<'a, 'view> {
    pub passes: Passes<'a, 'view>,
    interval: Duration,
    pub since: Time,
    pub now: Time,
    /// When the next pass that may do something is.
    pub next_pass: Option<Time>,
    pub evictions: usize,
    pub resizes: usize,
    /// Cores or bytes, times seconds.
    pub requested: ByResource<f64>,
    pub would_request: ByResource<f64>,
    pub has_real_pods: bool,
}

impl<'a, 'view> Run<'a, 'view> {
    pub fn new(passes: Passes<'a, 'view>, interval: Duration, since: Time, has_real_pods: bool) -> Self {
        let (next_pass, evictions, resizes, requested, would_request) = Default::default();
        let interval = interval.max(LEAST_INTERVAL);
        Self {
            passes,
            interval,
            since,
            now: since,
            next_pass,
            evictions,
            resizes,
            requested,
            would_request,
            has_real_pods,
        }
    }

    fn pass_after(&self, time: Time) -> Time {
        let passes = (time.since(self.since).as_secs_f64() / self.interval.as_secs_f64()).floor() + 1.0;
        self.since.plus(Duration::try_from_secs_f64(self.interval.as_secs_f64() * passes).unwrap_or(Duration::MAX))
    }

    /// Something has changed, so the next pass may have work.
    pub fn wake(&mut self) {
        self.next_pass = Some(self.pass_after(self.now));
    }

    /// `requested` is `None` while there is no target.
    pub fn advance(&mut self, time: Time, requested: Option<ByResource<u64>>) {
        let (seconds, would_request) = (time.since(self.now).as_secs_f64(), self.passes.replicas().requests());
        for (requested, resource) in requested.into_iter().cartesian_product(Resource::ALL) {
            self.requested[resource] += resource.value(requested[resource]) * seconds;
            self.would_request[resource] += resource.value(would_request[resource]) * seconds;
        }
        self.now = self.now.max(time);
    }

    /// `is_counted` is false while the updater goes by another VPA.
    pub fn pass(&mut self, under: Conditions<'_>, is_counted: bool) -> Read<()> {
        let mut next = self.passes.judge_at(under)?;
        if self.passes.has_due() {
            let pass = self.passes.run(under, false)?;
            if is_counted {
                (self.evictions, self.resizes) = (self.evictions + pass.evictions, self.resizes + pass.resizes);
            }
            next = if pass.has_changed || pass.evictions > 0 { Some(self.now) } else { next };
        }
        self.next_pass = next.map(|next| self.pass_after(next));
        Ok(())
    }

    /// Lets what others did to the real pods befall these. A target without `replicas` has as many as it really had.
    pub fn follow(&mut self, step: &Step, replicas: Option<i64>, under: Conditions<'_>) -> Read<()> {
        step.kills.iter().for_each(|kill| self.passes.replicas().suffer(kill, self.now));
        let (own, real) = (self.passes.replicas().pods.len() as i64, step.pods as i64);
        let kept = real.max(own - i64::from(step.is_removal));
        match replicas {
            Some(wanted) if step.is_removal && real < wanted => self.passes.replace_oldest(under)?,
            None if kept != own => self.passes.scale_to(kept, under)?,
            _ if step.kills.is_empty() => return Ok(()),
            _ => {}
        }
        self.wake();
        Ok(())
    }
}
