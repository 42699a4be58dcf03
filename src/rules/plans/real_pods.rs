//! What a workload's real pods requested over time, and when they ran out of memory.

use itertools::Itertools;

use crate::model::{History, Key, Object, Read, Seq, Span, Time};
use crate::rules::history::lineage::{self, MayRead};
use crate::rules::upstream::size::{ByResource, PodSize};
use crate::rules::upstream::updater::Kill;

pub struct Step {
    pub seq: Seq,
    /// `None` at the start of a span.
    pub time: Option<Time>,
    /// By all the pods on nodes, from this entry on.
    pub requested: ByResource<u64>,
    pub kills: Vec<Kill>,
}

/// In order. There are none where the pods are no longer kept.
pub fn steps<'a>(
    history: &'a dyn History,
    target: &'a Key,
    whole: Span,
    may_read: MayRead<'a>,
) -> impl Iterator<Item = Read<Step>> + 'a {
    let spans = lineage::spans(history, &target.namespace, whole).into_iter();
    let kept = spans.filter(move |span| lineage::has_pods(history, &target.namespace, span.after, may_read));
    kept.map(move |span| in_span(history, target, span, may_read)).flatten_ok()
}

fn in_span(history: &dyn History, target: &Key, span: Span, may_read: MayRead<'_>) -> Read<Vec<Step>> {
    let (mut sum, mut edits) = (ByResource::<u64>::default(), Vec::new());
    for pod in lineage::pods_below(history, target, span, may_read)? {
        let first = lineage::follow(history, &pod, span, |before, logged| {
            let after = logged.entry.action.object();
            let ([old, new], kills) =
                ([before, after].map(requests), after.map(|after| Kill::new_in(before, after)).unwrap_or_default());
            edits.extend((old != new || !kills.is_empty()).then_some((
                logged.seq,
                logged.entry.time,
                [old, new],
                kills,
            )));
            Ok(())
        })?;
        let own = requests(first.as_ref());
        sum = ByResource::new(|resource| sum[resource].saturating_add(own[resource]));
    }
    let first = Step { seq: span.after, time: None, requested: sum, kills: Vec::new() };
    let later = edits.into_iter().sorted_by_key(|(seq, ..)| *seq).map(|(seq, time, [old, new], kills)| {
        sum = ByResource::new(|resource| sum[resource].saturating_add(new[resource]).saturating_sub(old[resource]));
        Step { seq, time: Some(time), requested: sum, kills }
    });
    Ok([first].into_iter().chain(later).collect())
}

fn requests(object: Option<&Object>) -> ByResource<u64> {
    let on_node = object.and_then(|object| Some((&object.meta, object.live_pod().filter(|pod| pod.node.is_some())?)));
    on_node.map(|(meta, pod)| PodSize::of(meta, pod).main_requests()).unwrap_or_default()
}
