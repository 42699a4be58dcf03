//! Had a mode held throughout a period: what the [`Replay`] of that comes to, and how far it can be trusted.

use std::rc::Rc;

use super::plan::{Averages, Past, Plan};
use super::replay::{LookBack, Replay};
use super::run::Run;
use crate::model::{Class, Read, Resource, Seq, Span, Time};
use crate::rules::history::log;
use crate::rules::upstream::capping::Autoscaler;
use crate::rules::upstream::managed::Managed;
use crate::rules::upstream::size::ByResource;

const ASSUMED: &str = "the look back takes the recommendations, replicas, rollouts and drains as they were, and \
    today's budgets, quotas, nodes and flags. It assumes that each new pod is ready by the next pass, and that a real \
    OOM kill would also have hit a pod with the same memory or less";

impl LookBack<'_, '_> {
    /// Adds its `past` to a plan, or says why there is none.
    pub fn add_to(&self, plan: &mut Plan) -> Read<()> {
        let vpa = Autoscaler::read(self.around.view, &plan.vpa)?;
        let Some(Ok(managed)) = vpa.map(|vpa| Managed::under(self.around, &Rc::new(vpa))).transpose()? else {
            return Ok(());
        };
        if managed.is_batch() {
            plan.assumed.push("there is no look back for Jobs, whose pods end by themselves".into());
            return Ok(());
        }
        let horizons = [Class::Changes, Class::Recommendations].map(|class| self.history.horizon_of(class, &plan.vpa));
        let since = horizons.iter().filter(|horizon| horizon.seq > 0).map(|it| it.time).fold(self.since, Time::max);
        let after = horizons.iter().map(|horizon| horizon.seq).fold(self.history.seq_at(since)?, Seq::max);
        let span = Span { after: after.min(self.until), until: self.until };
        let key = plan.vpa.clone();
        let mut replay = Replay::new(self, &key, &managed);
        replay.read(span, since)?;
        let Some(run) = replay.run.filter(|run| run.since < run.now) else {
            plan.assumed.push("there is no look back where the period has no recommendation".into());
            return Ok(());
        };
        let has_gaps = log::gaps_of(self.history, &plan.vpa, span).next().transpose()?.is_some();
        let doubts = [
            (
                replay.has_thinned,
                "the look back is approximate: of older hours, only the lowest, highest and last \
                 recommendation are kept",
            ),
            (has_gaps, "the look back is approximate: recommendations during a gap in the history are unknown"),
            (
                !run.has_real_pods,
                "the look back is approximate: where the pods of that time are unknown, it goes by the template",
            ),
        ];
        let doubts = Vec::from_iter(doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, doubt)| doubt.to_owned()));
        let [cpu, memory] = Resource::ALL.map(|resource| {
            let average = |sums: ByResource<f64>| {
                let mean = sums[resource] / run.now.since(run.since).as_secs_f64();
                if resource == Resource::Memory { mean.round().into() } else { mean.into() }
            };
            Averages { requested: average(run.requested), would_request: average(run.would_request) }
        });
        let Run { since, evictions, resizes, .. } = run;
        plan.past = Some(Past { since, evictions, resizes, cpu, memory, approximate: !doubts.is_empty() });
        plan.assumed.extend([ASSUMED.to_owned()].into_iter().chain(doubts));
        Ok(())
    }
}
