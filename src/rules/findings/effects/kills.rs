//! A container's OOM kills, and whether they keep coming.
//!
//! A pod shows only its last one. The earlier ones, and those of the pods that VPA has replaced, are in the log.

use std::cmp::Reverse;
use std::collections::BTreeSet;
use std::time::Duration;

use itertools::Itertools;

use super::context::{HOUR, RuleContext};
use super::working_vpa::WorkingVpa;
use crate::model::{ContainerStatus, Meta, Object, OomKill, Read, Resource, Text, Time};
use crate::rules::history::lineage;
use crate::rules::upstream::size::{Units, is_below};

/// So many kills, each after the last, are more than VPA's usual cure takes.
const REPEATED: usize = 3;
const MANY_RESTARTS: u32 = 10;
/// A container that backs off is started again within five minutes, so one that is not killed for this long has
/// left a crash loop.
const QUIET: Duration = Duration::from_mins(15);
/// VPA replaces a killed pod within a pass of the recommender and a few of the updater.
const CURE: Duration = Duration::from_mins(5);
/// A container that leaks is killed hours apart. Beyond this, its kills count as separate.
const SLOWEST: Duration = Duration::from_hours(12);
/// A Job may run as seldom as this.
const WEEK: Duration = Duration::from_hours(7 * 24);
/// The least time for which a larger replacement must run.
const PROBATION: Duration = Duration::from_mins(1);
/// The log of so many live pods is read, and of ten times as many that have left.
const MAX_FOLLOWED: usize = 20;

pub struct Kill {
    pub pod: Text,
    pod_created: Option<Time>,
    pub time: Option<Time>,
    ran: Option<Duration>,
    /// What the container had then: its limit, or else its request. `None` where that is unknown.
    pub memory: Option<u64>,
}

/// A container that keeps being killed.
pub struct Starving<'a> {
    /// The pods in which it has not recovered, the last to be killed first. It is empty while replacements have yet to
    /// prove themselves.
    pub pods: Vec<&'a Object>,
    /// Whether the last kill was minutes ago, and not hours.
    pub is_acute: bool,
}

pub fn memory_of(pod: &Object, name: &str) -> Option<u64> {
    let container = pod.pod()?.sized_containers().find(|container| container.name == name)?;
    Units::of(&container.limits).or(Units::of(&container.requests))[Resource::Memory]
}

impl Kill {
    fn of(pod: &Object, name: &str, kill: OomKill) -> Self {
        let (pod_created, memory) = (pod.meta.created, memory_of(pod, name));
        Self { pod: pod.key.name.clone(), pod_created, time: kill.time, ran: kill.ran(), memory }
    }

    /// The kill that a pod's status shows, which it still does after a resize in place has cured it.
    pub fn shown(context: &RuleContext<'_>, pod: &Object, name: &str) -> Read<Option<Self>> {
        let Some(kill) = pod.pod().and_then(|it| it.container_status(name)?.oom_kill) else { return Ok(None) };
        let (now, then) = (Self::of(pod, name, kill), kill.time.map(|time| context.as_it_was(pod, time)).transpose()?);
        let memory = match then.flatten() {
            Some(then) => memory_of(&then, name).min(now.memory),
            None => now.memory.filter(|_| !pod.meta.annotations.contains_key(Meta::UPDATED_IN_PLACE)),
        };
        Ok(Some(Self { memory, ..now }))
    }

    /// Whether this kill shows that the container had not recovered from an earlier one, in the same pod or its
    /// replacement.
    fn follows(&self, earlier: &Self) -> bool {
        let Some((time, before)) = self.time.zip(earlier.time).filter(|(time, before)| time > before) else {
            return false;
        };
        match (&self.pod, self.pod_created) == (&earlier.pod, earlier.pod_created) {
            true => time.since(before) <= SLOWEST,
            false => {
                let is_cure = |created: Time| (before.start_of_second()..=before.plus(CURE)).contains(&created);
                self.pod_created.is_some_and(is_cure) && time.since(before) <= QUIET
            }
        }
    }

    /// Whether this kill ends a row, by its pod's status alone. That counts restarts of any cause, which are taken for
    /// kills if the container backs off, if runs like this one add up to the pod's age, or if they are many and this
    /// run was short.
    fn ends_a_row(&self, status: &ContainerStatus) -> bool {
        let ends = u32::try_from(status.restarts).unwrap_or(0).saturating_add(u32::from(status.is_crash_looping));
        let age = self.time.zip(self.pod_created).map(|(time, created)| time.since(created));
        let is_typical = age.is_none_or(|age| age <= self.outlived_after(QUIET, SLOWEST).saturating_mul(ends));
        ends as usize >= REPEATED
            && (status.is_crash_looping || is_typical || ends >= MANY_RESTARTS && self.ran < Some(HOUR))
    }

    /// A container has recovered once it has run twice as long as it did before it was killed.
    fn outlived_after(&self, least: Duration, most: Duration) -> Duration {
        self.ran.unwrap_or_default().saturating_mul(2).clamp(least, most)
    }
}

/// `pods` are those in which VPA answers for the container's memory. With `is_open`, it is known to have been starving.
pub fn starving<'a>(
    working: &WorkingVpa<'_, '_>,
    name: &str,
    pods: &[&'a Object],
    is_open: bool,
) -> Read<Option<Starving<'a>>> {
    let context = working.context;
    let is_within = |time: Option<Time>, period: Duration| time.is_some_and(|it| !context.has_passed(it.plus(period)));
    let (mut current, mut failed_runs, mut repeats, mut is_acute) = (Vec::new(), Vec::new(), false, false);
    for pod in pods {
        let Some(status) = pod.pod().and_then(|it| it.container_status(name)) else { continue };
        let Some(kill) = status.oom_kill.map(|kill| Kill::of(pod, name, kill)) else { continue };
        if pod.live_pod().is_none() {
            failed_runs.extend((working.managed.is_batch() && is_within(kill.time, WEEK)).then_some((kill, *pod)));
        } else if status.is_crash_looping
            || is_within(kill.time, kill.outlived_after(QUIET, SLOWEST))
                && Kill::shown(context, pod, name)?
                    .is_some_and(|then| then.memory.is_none() || then.memory >= kill.memory)
        {
            repeats |= kill.ends_a_row(status);
            is_acute |= status.is_crash_looping || is_within(kill.time, QUIET);
            current.push((kill.time, *pod));
        }
    }
    let failed_runs = uncured(failed_runs, pods, name);
    let first_kill = failed_runs.iter().filter_map(|(kill, _)| kill.time).min().map(Time::start_of_second);
    repeats |= failed_runs.len() > 1
        && failed_runs.iter().any(|(kill, _)| first_kill.is_some() && kill.pod_created >= first_kill);
    is_acute |= failed_runs.iter().any(|(kill, _)| is_within(kill.time, QUIET));
    current.extend(failed_runs.into_iter().map(|(kill, pod)| (kill.time, pod)));

    current.sort_by_key(|(time, _)| Reverse(*time));
    let pods = current.into_iter().map(|(_, pod)| pod).collect_vec();
    let holds = match pods.is_empty() {
        false => repeats || is_open || is_repeated(&logged(working, name, &pods)?, &pods),
        true if is_open && !working.managed.is_batch() => {
            let last = logged(working, name, &[])?.pop().filter(|last| is_on_probation(working, name, last));
            is_acute = last.as_ref().is_some_and(|last| is_within(last.time, QUIET));
            last.is_some()
        }
        true => false,
    };
    Ok(holds.then_some(Starving { pods, is_acute }))
}

/// The failed runs that no later one has cured, by succeeding or by running with more memory.
fn uncured<'a>(mut failed: Vec<(Kill, &'a Object)>, pods: &[&Object], name: &str) -> Vec<(Kill, &'a Object)> {
    let Some(most) = failed.iter().map(|(kill, _)| kill.memory).max() else { return failed };
    let cures = |object: &&&Object| {
        object.pod().is_some_and(|pod| {
            let is_unharmed = pod.is_running() && pod.container_status(name).is_none_or(|it| it.oom_kill.is_none());
            pod.phase.as_deref() == Some("Succeeded") || is_unharmed && memory_of(object, name) > most
        })
    };
    let cured = pods.iter().filter(cures).map(|pod| pod.meta.created).max();
    failed.retain(|(kill, _)| Some(kill.pod_created) > cured);
    failed
}

/// The kills of the last day in some live pods, and of the last hour in those that have left. Oldest first.
fn logged(working: &WorkingVpa<'_, '_>, name: &str, live: &[&Object]) -> Read<Vec<Kill>> {
    let (context, mut kills) = (working.context, Vec::new());
    let (history, hour) = (context.scope.log.history, context.last_hour()?);
    let day = context.span_since(context.scope.now.minus(2 * SLOWEST))?;
    let is_young = |pod: &Object| pod.meta.created > Some(context.around.now.minus(HOUR));
    let mut gone = match live.is_empty() || live.iter().any(|pod| is_young(pod)) {
        true => context.pods_during(&working.managed.target.key, hour)?,
        false => BTreeSet::new(),
    };
    gone.retain(|key| live.iter().take(MAX_FOLLOWED).all(|pod| pod.key != *key));
    // A StatefulSet's replacement has the name of the pod that was killed.
    gone.retain(|key| {
        working
            .pod(&key.name)
            .is_none_or(|pod| pod.live_pod().is_none_or(|it| it.container_status(name).is_some()) || is_young(pod))
    });
    let of_live = live.iter().take(MAX_FOLLOWED).map(|pod| (&pod.key, day));
    for (key, span) in of_live.chain(gone.iter().take(10 * MAX_FOLLOWED).map(|key| (key, hour))) {
        lineage::follow(history, key, span, |before, logged| {
            let Some((object, pod)) = logged.entry.action.object().and_then(|it| Some((it, it.pod()?))) else {
                return Ok(());
            };
            let new = pod.killed_since(before.and_then(Object::pod)).filter(|(container, _)| *container == name);
            kills.extend(new.map(|(_, kill)| Kill::of(object, name, kill)));
            Ok(())
        })?;
    }
    kills.sort_by_key(|kill| kill.time);
    Ok(kills)
}

/// Whether the last kill in one of some pods ends a row of them.
fn is_repeated(kills: &[Kill], pods: &[&Object]) -> bool {
    let before = |later: &&Kill| kills.iter().rfind(|earlier| later.follows(earlier));
    let mut last = pods.iter().take(MAX_FOLLOWED).filter_map(|pod| kills.iter().rfind(|kill| kill.pod == pod.key.name));
    last.any(|kill| std::iter::successors(Some(kill), before).nth(REPEATED - 1).is_some())
}

/// Whether the killed pods' replacements have yet to run for long enough. One with no more memory must run longer.
fn is_on_probation(working: &WorkingVpa<'_, '_>, name: &str, last: &Kill) -> bool {
    let Some((newest, _)) = working.managed.newest() else { return false };
    let has_more = last.memory.zip(memory_of(newest, name)).is_some_and(|(had, has)| is_below(had, has));
    let period = last.outlived_after(if has_more { PROBATION } else { QUIET }, QUIET);
    let since = if has_more { last.time.max(newest.meta.created) } else { last.time };
    since.is_some_and(|since| !working.context.has_passed(since.plus(period)))
}
