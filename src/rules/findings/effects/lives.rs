//! The pods of each workload in which VPA has lately evicted several, with those that have left since.

use std::collections::{BTreeMap, HashMap, HashSet};

use itertools::Itertools;

use super::context::RuleContext;
use crate::model::{Key, Kind, Link, Object, Origin, Read, Seq, Span, Text, Time};
use crate::rules::history::lineage;
use crate::rules::upstream::owners;
use crate::rules::upstream::size::PodSize;

/// One pod, from its creation on.
pub struct Life {
    pub last: Object,
    /// The pod's size by the resources in force. After a resize that failed, the spec is already what the replacement
    /// will get.
    pub size: PodSize,
    /// The entry that created the pod, or 0 if the pod was there before the span or a first list.
    pub born: Seq,
    /// When VPA evicted it.
    pub evicted: Option<Time>,
}

/// A workload's pods that VPA has evicted.
pub struct Evicted {
    pub link: Link,
    pub target: Object,
    pub pods: Vec<Life>,
}

/// The pods that had a name in a span. A StatefulSet's replacement has the same.
pub fn lives(context: &RuleContext<'_>, pod: &Key, span: Span) -> Read<Vec<Life>> {
    let mut lives: Vec<(Object, Seq)> = Vec::new();
    let first = lineage::follow(context.scope.log.history, pod, span, |before, logged| {
        let after = logged.entry.action.object();
        match (before, after) {
            (None, Some(new)) => {
                lives.push((new.clone(), if logged.entry.origin == Origin::FirstList { 0 } else { logged.seq }))
            }
            (Some(old), _) if lives.is_empty() => lives.push((old.clone(), 0)),
            _ => {}
        }
        lives.last_mut().zip(after).into_iter().for_each(|((last, _), after)| last.clone_from(after));
        Ok(())
    })?;
    if lives.is_empty() {
        lives.extend(first.map(|first| (first, 0)));
    }
    let life = |(last, born): (Object, Seq)| {
        Some(Life { size: PodSize::of(&last.meta, last.pod()?), last, born, evicted: None })
    };
    Ok(lives.into_iter().filter_map(life).collect())
}

/// The evicted pods by top controller, found for the whole namespace since an Event names only a pod. Also returns how
/// many of those pods the log does not have.
pub fn evicted(context: &RuleContext<'_>, span: Span) -> Read<(Vec<Evicted>, usize)> {
    let (view, namespace, reports) = (context.view(), context.scope.namespace, context.evictions()?);
    let (mut by_top, mut tops, mut unfound) = (BTreeMap::<Key, Evicted>::new(), HashMap::new(), reports.len());
    for (name, reports) in reports.iter().into_group_map_by(|(_, eviction)| &eviction.pod) {
        let times: HashMap<&Text, Time> = reports.into_iter().map(|(time, it)| (&it.pod_uid, *time)).collect();
        for life in lives(context, &Kind::POD.key(namespace, name), span)? {
            let life = Life { evicted: times.get(&life.last.meta.uid).copied(), ..life };
            unfound = unfound.saturating_sub(life.evicted.iter().len());
            let controller = life.last.controller().cloned();
            if !tops.contains_key(&controller) {
                tops.insert(controller.clone(), owners::walk(view, namespace, controller.as_ref())?.top().cloned());
            }
            if let Some(Some(top)) = tops.get(&controller)
                && let Some(target) = top.object.as_deref()
            {
                let new = || Evicted { link: top.link.clone(), target: target.clone(), pods: Vec::new() };
                by_top.entry(top.owner.clone()).or_insert_with(new).pods.push(life);
            }
        }
    }
    Ok((by_top.into_values().collect(), unfound))
}

impl Evicted {
    /// Adds the pods that were born since the first of these, and puts all in the order of their births.
    pub fn complete(&mut self, context: &RuleContext<'_>, span: Span) -> Read<()> {
        let oldest = self.pods.iter().map(|life| life.last.meta.created).min().flatten();
        let owned = context.around.pods.borrow_mut().owned_by(&self.target)?;
        let (old, new): (HashSet<_>, HashSet<_>) =
            owned.iter().map(|it| &it.object).partition_map(|pod| match pod.meta.created < oldest {
                true => itertools::Either::Left(&pod.key),
                false => itertools::Either::Right(&pod.key),
            });
        let mut others = context.pods_during(&self.target.key, span)?;
        others.extend(new.into_iter().cloned());
        self.pods.iter().for_each(|life| _ = others.remove(&life.last.key));
        for key in others.iter().filter(|key| !old.contains(key)) {
            self.pods.extend(lives(context, key, span)?);
        }
        // One list brings in several at once, in the order of their names.
        self.pods.sort_by_key(|life| (life.last.meta.created, life.born));
        Ok(())
    }
}
