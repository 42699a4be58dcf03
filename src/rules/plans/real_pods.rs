//! A workload's real pods over time: what they requested, and what befell them that was not VPA's doing.

use std::collections::HashSet;

use itertools::Itertools;

use crate::model::{History, Key, Kind, Object, Pod, Read, Seq, Span, Text, Time};
use crate::rules::history::evictions;
use crate::rules::history::lineage::{self, MayRead};
use crate::rules::upstream::size::{ByResource, PodSize};
use crate::rules::upstream::updater::Kill;

#[derive(Clone, Copy)]
pub struct RealPods<'a> {
    pub history: &'a dyn History,
    pub target: &'a Key,
    pub may_read: MayRead<'a>,
}

pub struct Step {
    pub seq: Seq,
    /// `None` at the start of a span.
    pub time: Option<Time>,
    /// The live pods from this entry on, and what those on nodes request.
    pub pods: usize,
    pub requested: ByResource<u64>,
    /// Someone other than VPA took a pod away.
    pub is_removal: bool,
    pub kills: Vec<Kill>,
}

/// What one pod adds to a [`Step`].
type Share = (usize, ByResource<u64>);

impl<'a> RealPods<'a> {
    /// The steps in order. There are none where the pods are no longer kept.
    pub fn steps(self, whole: Span) -> impl Iterator<Item = Read<Step>> + 'a {
        let namespace = &self.target.namespace;
        let spans = lineage::spans(self.history, namespace, whole).into_iter();
        let kept = spans.filter(move |span| lineage::has_pods(self.history, namespace, span.after, self.may_read));
        kept.map(move |span| self.in_span(span)).flatten_ok()
    }

    fn in_span(self, span: Span) -> Read<Vec<Step>> {
        let (mut sum, mut edits, mut by_vpa) = (Share::default(), Vec::new(), None);
        for pod in lineage::pods_below(self.history, self.target, span, self.may_read)? {
            let first = lineage::follow(self.history, &pod, span, |before, logged| {
                let after = logged.entry.action.object();
                let [old, new] = [before, after].map(share);
                let kills = after.map(|after| Kill::new_in(before, after)).unwrap_or_default();
                let last = after.or(before).filter(|_| new.0 < old.0);
                let is_removal = last.map_or(Ok(false), |pod| self.was_removed(pod, span, &mut by_vpa))?;
                if old != new || !kills.is_empty() {
                    edits.push((logged.seq, logged.entry.time, [old, new], is_removal, kills));
                }
                Ok(())
            })?;
            sum = exchanged(sum, [Share::default(), share(first.as_ref())]);
        }
        let first =
            Step { seq: span.after, time: None, pods: sum.0, requested: sum.1, is_removal: false, kills: Vec::new() };
        let later = edits.into_iter().sorted_by_key(|(seq, ..)| *seq).map(|(seq, time, shares, is_removal, kills)| {
            sum = exchanged(sum, shares);
            Step { seq, time: Some(time), pods: sum.0, requested: sum.1, is_removal, kills }
        });
        Ok([first].into_iter().chain(later).collect())
    }

    /// For a pod that is leaving. `by_vpa` holds the UIDs that VPA evicted in the span, once they have been needed.
    fn was_removed(self, object: &Object, span: Span, by_vpa: &mut Option<HashSet<Text>>) -> Read<bool> {
        let disruption = object.pod().and_then(|pod| pod.status.disruption.as_deref());
        if disruption != Some(Pod::EVICTED) || !(self.may_read)(&Kind::EVENT) {
            return Ok(disruption != Some(Pod::EVICTED));
        }
        if by_vpa.is_none() {
            let reported = evictions::reported(self.history, &self.target.namespace, span)?;
            *by_vpa = Some(reported.map_ok(|(_, eviction)| eviction.pod_uid).try_collect()?);
        }
        Ok(by_vpa.as_ref().is_some_and(|uids| !uids.contains(&object.meta.uid)))
    }
}

fn share(object: Option<&Object>) -> Share {
    let Some((object, pod)) = object.and_then(|object| Some((object, object.live_pod()?))) else {
        return Share::default();
    };
    (1, pod.node.as_ref().map(|_| PodSize::of(&object.meta, pod).main_requests()).unwrap_or_default())
}

fn exchanged(sum: Share, [old, new]: [Share; 2]) -> Share {
    let requested =
        ByResource::new(|resource| sum.1[resource].saturating_add(new.1[resource]).saturating_sub(old.1[resource]));
    ((sum.0 + new.0).saturating_sub(old.0), requested)
}
