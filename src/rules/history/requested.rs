//! What a VPA's workload requested, and its limits, over time.

use std::collections::HashMap;

use itertools::Itertools;

use super::lineage::{self, MayRead, TargetPeriods};
use crate::model::{History, Key, Object, Read, Seq, Span, Time};
use crate::rules::sizing::sizes::{Size, Sizes};

#[derive(Clone, Default, PartialEq)]
pub struct Requested {
    pub target: Option<Key>,
    pub by_template: Size,
    /// Empty while there is no live pod.
    pub by_pods: Size,
}

/// What was requested from an entry on. The time is `None` where that entry is not the workload's own.
pub struct Step {
    pub seq: Seq,
    pub time: Option<Time>,
    pub requested: Requested,
}

/// The steps in order, beginning with what held at the start of the span. A step may repeat the last.
pub fn steps<'a>(
    history: &'a dyn History,
    vpa: &'a Key,
    whole: Span,
    may_read: MayRead<'a>,
) -> impl Iterator<Item = Read<Step>> + 'a {
    let in_span = move |span: Span| {
        let (target_periods, mut by_target, mut steps) =
            (TargetPeriods::of(history, vpa, span)?, HashMap::new(), Vec::new());
        for target in target_periods.targets().into_iter().filter(|target| may_read(&target.kind)) {
            by_target.insert(target, of_target(history, target, span, may_read)?);
        }
        let ends = target_periods.0.iter().skip(1).map(|next| next.from).chain([Seq::MAX]);
        for (target_period, end) in target_periods.0.iter().zip(ends) {
            let all =
                target_period.target.as_ref().and_then(|target| by_target.get(target)).map_or(&[][..], Vec::as_slice);
            let (earlier, later) = all.split_at(all.partition_point(|step| step.seq <= target_period.from));
            let requested = earlier.last().map(|step| step.requested.clone()).unwrap_or_default();
            steps.push(Step { seq: target_period.from, time: None, requested });
            let during = later.iter().take_while(|step| step.seq < end);
            steps.extend(during.map(|step| Step { requested: step.requested.clone(), ..*step }));
        }
        Ok(steps)
    };
    lineage::spans(history, &vpa.namespace, whole).into_iter().map(in_span).flatten_ok()
}

enum Edit {
    Template(Size),
    /// Before and after, each empty where the pod is not live.
    Pod(Size, Size),
}

fn of_target(history: &dyn History, target: &Key, span: Span, may_read: MayRead<'_>) -> Read<Vec<Step>> {
    let mut edits: Vec<(Seq, Time, Edit)> = Vec::new();
    let first = lineage::follow(history, target, span, |before, logged| {
        let [old, new] = [before, logged.entry.action.object()].map(Size::of_template);
        edits.extend((old != new).then_some((logged.seq, logged.entry.time, Edit::Template(new))));
        Ok(())
    })?;
    let in_force = |pod: Option<&Object>| pod.and_then(Object::live_pod).map(Size::of_pod).unwrap_or_default();
    let mut first_pods = Vec::new();
    for pod in lineage::pods_below(history, target, span, may_read)? {
        let first = lineage::follow(history, &pod, span, |before, logged| {
            let [old, new] = [before, logged.entry.action.object()].map(in_force);
            edits.extend((old != new).then_some((logged.seq, logged.entry.time, Edit::Pod(old, new))));
            Ok(())
        })?;
        first_pods.extend(first.map(|pod| (pod.meta.created, in_force(Some(&pod)))));
    }

    let mut tally = Sizes::default();
    first_pods.into_iter().sorted_by_key(|(created, _)| *created).for_each(|(_, pod)| tally.add(pod));
    let by_template = Size::of_template(first.as_ref());
    let mut requested = Requested { target: Some(target.clone()), by_template, by_pods: tally.usual() };
    let mut steps = vec![Step { seq: span.after, time: None, requested: requested.clone() }];
    for (seq, time, edit) in edits.into_iter().sorted_by_key(|(seq, ..)| *seq) {
        match edit {
            Edit::Template(new) => requested.by_template = new,
            Edit::Pod(old, new) => {
                tally.remove(&old);
                tally.add(new);
                requested.by_pods = tally.usual();
            }
        }
        if steps.last().is_none_or(|last| last.requested != requested) {
            steps.push(Step { seq, time: Some(time), requested: requested.clone() });
        }
    }
    Ok(steps)
}
