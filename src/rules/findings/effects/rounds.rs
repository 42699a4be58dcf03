//! VPA's last round of evictions in a workload, and the pods that came in their place.

use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use super::context::{HOUR, RuleContext};
use super::lives::lives;
use super::working_vpa::WorkingVpa;
use crate::model::{Kind, Meta, Object, Origin, Pod, Read, Text, Time};
use crate::rules::history::lineage;
use crate::rules::upstream::owners;

/// The evictions of a few passes count as one round.
const ROUND: Duration = Duration::from_mins(5);
/// An evicted pod's health is judged this long before, since it is unready by the time that its Event is written.
const BEFORE_EVICTION: Duration = Duration::from_mins(1);
/// A generated name is cut to so many bytes, and then gets five letters.
const NAME_STEM: usize = 58;

pub struct Round<'a> {
    /// Oldest first.
    evicted: Vec<(Time, &'a Text)>,
    pub ended: Time,
    /// The UIDs of the first pods to come since, one for each eviction. One that left without having run is not
    /// counted.
    replacements: BTreeSet<Text>,
    /// Whether the log was being kept then, and so has every replacement.
    pub is_logged: bool,
}

/// The workload's evictions of the last two hours. A pod's name tells its controller, even where the log does not have
/// the pod.
fn evictions<'a>(working: &WorkingVpa<'a, '_>) -> Read<Vec<(Time, &'a Text)>> {
    let (context, reported) = (working.context, working.context.evictions()?);
    if reported.is_empty() {
        return Ok(Vec::new());
    }
    let links = std::slice::from_ref(working.link);
    let sets = owners::descendants_among(context.view(), context.scope.namespace, links, Some(&[Kind::REPLICA_SET]))?;
    let own = Some(&working.link.name).filter(|_| working.managed.target.key.kind != Kind::DEPLOYMENT);
    let stems = sets.iter().map(|key| &key.name).chain(own).map(|name| format!("{name}-")).collect_vec();
    let is_own = |pod: &str| {
        let suffix =
            |stem: &String| pod.strip_prefix(stem.as_str()).or_else(|| pod.strip_prefix(stem.get(..NAME_STEM)?));
        stems.iter().filter_map(suffix).any(|suffix| !suffix.contains('-'))
    };
    let recent = reported.iter().filter(|(time, it)| is_own(&it.pod) && !context.has_passed(time.plus(2 * HOUR)));
    Ok(recent.map(|(time, eviction)| (*time, &eviction.pod)).sorted().collect())
}

impl<'a> Round<'a> {
    pub fn last(working: &WorkingVpa<'a, '_>) -> Read<Option<Self>> {
        let (context, mut evicted) = (working.context, evictions(working)?);
        let Some((ended, _)) = evicted.last().copied() else { return Ok(None) };
        evicted.retain(|(time, _)| ended.since(*time) <= ROUND);
        // A replacement may be a moment ahead of the Event.
        let began = evicted.first().map_or(ended, |(time, _)| *time).minus(2 * Meta::WEBHOOK_LAG);
        let span = context.span_since(began)?;
        let identity = |pod: &Object| (pod.meta.created, pod.meta.uid.clone());
        let mut come = BTreeSet::from_iter(working.managed.live().map(|(pod, _)| identity(pod)));
        for key in context.pods_during(&working.managed.target.key, span)? {
            if working.pod(&key.name).is_none_or(|pod| pod.meta.created >= Some(began)) {
                let ran = lives(context, &key, span)?
                    .into_iter()
                    .filter(|life| life.last.pod().is_some_and(|pod| pod.is_running() || pod.is_finished()));
                come.extend(ran.map(|life| identity(&life.last)));
            }
        }
        let come = come.into_iter().filter(|(created, _)| *created >= Some(began)).map(|(_, uid)| uid);
        let (replacements, is_logged) =
            (come.take(evicted.len()).collect(), context.is_live() && context.log_began()? <= began);
        Ok(Some(Self { evicted, ended, replacements, is_logged }))
    }

    pub fn lacks_replacements(&self) -> bool {
        self.replacements.len() < self.evicted.len()
    }

    pub fn has_brought(&self, pod: &Object) -> bool {
        self.replacements.contains(&pod.meta.uid)
    }

    /// Whether the log shows that the first pod to go was well.
    pub fn took_a_healthy_pod(&self, context: &RuleContext<'_>) -> Read<bool> {
        let Some((time, name)) = self.evicted.first() else { return Ok(false) };
        let (key, span) =
            (Kind::POD.key(context.scope.namespace, name), context.span_since(time.minus(BEFORE_EVICTION))?);
        let is_well = |pod: &Pod| pod.is_ready() && pod.status.containers.iter().all(|it| !it.is_crash_looping);
        let (mut listed, history) = (None, context.scope.log.history);
        let then = lineage::follow(history, &key, span, |_, logged| {
            let found = logged.entry.action.object().filter(|_| logged.entry.origin == Origin::FirstList);
            listed = listed.or(found.and_then(Object::pod).map(is_well));
            Ok(())
        })?;
        Ok(then.as_ref().and_then(Object::pod).map(is_well).or(listed) == Some(true))
    }
}
