//! What the rules on effects read besides a VPA and its pods: the clock, the log, and the model's surroundings.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use super::Unchecked;
use crate::model::{
    Action, Class, ContainerStatus, EventFilter, Eviction, Key, Kind, Logged, Object, OpenFinding, Origin, Read, Span,
    Time, View,
};
use crate::rules::findings::{Scope, dates};
use crate::rules::history::{evictions, lineage};
use crate::rules::upstream::surroundings::{Surroundings, once};

pub const HOUR: Duration = Duration::from_secs(3_600);
/// A container that has run for this long is out of its crash loop.
const STEADY_AFTER: Duration = Duration::from_mins(5);
/// Only this many of a namespace's latest evictions are followed up.
const MAX_EVICTIONS: usize = 1_000;

pub struct RuleContext<'a> {
    pub scope: Scope<'a>,
    pub around: Surroundings<'a>,
    /// `unchecked` and `has_read_evictions` are about the subject that is being examined.
    pub unchecked: RefCell<BTreeSet<Unchecked>>,
    pub has_read_evictions: Cell<bool>,
    last_hour: OnceCell<Span>,
    log_began: OnceCell<Time>,
    evictions: OnceCell<VecDeque<(Time, Eviction)>>,
}

/// Since when a VPA has been in some state.
pub enum Since {
    Known(Time),
    /// The VPA was in that state when it was first listed, at this time.
    AtLeast(Time),
    /// The stored VPA is not in that state: only a proposal puts it there.
    NotYet,
}

impl<'a> RuleContext<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let (unchecked, has_read_evictions, last_hour, log_began, evictions) = Default::default();
        Self { scope, around: scope.surroundings(), unchecked, has_read_evictions, last_hour, log_began, evictions }
    }

    pub fn view(&self) -> &dyn View {
        self.scope.view
    }

    /// How a rule reads the clock. If the time is yet to come, the subject falls due then.
    pub fn has_passed(&self, time: Time) -> bool {
        self.around.has_passed(time)
    }

    /// Whether the log follows a cluster, so that a rule can wait and see.
    pub fn is_live(&self) -> bool {
        self.scope.log.is_kept && !self.scope.platform.installation.is_of_files
    }

    /// The finding with this id as it was last logged, if it is open. A harm that has begun needs less evidence to go
    /// on.
    pub fn logged(&self, id: &str) -> Read<Option<OpenFinding>> {
        dates::logged(self.view(), &Kind::FINDING.key(self.scope.namespace, id))
    }

    pub fn log_began(&self) -> Read<Time> {
        once(&self.log_began, || self.scope.log.history.time_at(1)).copied()
    }

    /// VPA's latest evictions in the namespace, oldest first: an hour's worth, and an hour's quiet after them.
    pub fn evictions(&self) -> Read<&VecDeque<(Time, Eviction)>> {
        self.has_read_evictions.set(true);
        once(&self.evictions, || {
            let (Scope { log, namespace, now, .. }, mut reports) = (self.scope, VecDeque::new());
            if self.view().sources().shows(&Kind::EVENT, namespace) {
                for report in evictions::reported(log.history, namespace, self.span_since(now.minus(2 * HOUR))?)? {
                    reports.push_back(report?);
                    reports.drain(..reports.len().saturating_sub(MAX_EVICTIONS));
                }
            }
            Ok(reports)
        })
    }

    /// The latest gap in one of these kinds that has ended in the last hour, in words. Rules that count an hour's
    /// events cannot tell meanwhile whether a harm has ended.
    pub fn recent_gap(&self, kinds: &[Kind]) -> Read<Option<String>> {
        let (span, namespace) = (self.last_hour()?, Some(self.scope.namespace.to_owned()));
        let (classes, kinds) = (vec![Class::Changes], Some(kinds.to_vec()));
        let filter = EventFilter { classes, kinds, namespace, name: None, identities: false };
        let last = span.clip(self.scope.log.history.gaps(&filter, span.after)?).last().transpose()?;
        Ok(last.filter(|_| self.is_live()).and_then(|Logged { key, entry, .. }| match entry.action {
            Action::Gap(gap) if !self.has_passed(entry.time.plus(HOUR)) => Some(gap.describe(&key.kind)),
            _ => None,
        }))
    }

    /// Whether a container keeps ending, for any cause but want of memory. It runs now and then meanwhile.
    pub fn crash_loops(&self, pod: &Object, status: &ContainerStatus) -> Read<bool> {
        if status.restarts < 2 || status.oom_kill.is_some() {
            return Ok(false);
        }
        if status.is_crash_looping || !self.is_live() {
            return Ok(status.is_crash_looping);
        }
        let runs = |then: &Object| {
            then.pod().and_then(|pod| pod.container_status(&status.name)).is_none_or(|it| !it.is_crash_looping)
        };
        let since = self.began(&pod.key, STEADY_AFTER, runs)?;
        Ok(since.is_some_and(|since| !self.has_passed(since.plus(STEADY_AFTER))))
    }

    /// When an object last came to meet a condition, if that was no longer ago than `within`.
    pub fn began(&self, key: &Key, within: Duration, holds: impl Fn(&Object) -> bool) -> Read<Option<Time>> {
        lineage::began(self.scope.log.history, key, self.span_since(self.scope.now.minus(within))?, holds)
    }

    pub fn could_not_check(&self, what: Unchecked) {
        self.unchecked.borrow_mut().insert(what);
    }

    /// Whether a kind is in sight. If not, notes that.
    pub fn sees(&self, kind: &Kind, or_else: Unchecked) -> bool {
        let is_seen = self.view().sources().shows(kind, self.scope.namespace);
        if !is_seen {
            self.could_not_check(or_else);
        }
        is_seen
    }

    /// The pods that were below a workload during a span, as far as their kinds are in sight.
    pub fn pods_during(&self, workload: &Key, span: Span) -> Read<BTreeSet<Key>> {
        let may_read = |kind: &Kind| self.view().sources().shows(kind, self.scope.namespace);
        lineage::pods_during(self.scope.log.history, workload, span, &may_read)
    }

    /// From a time to the state that is examined.
    pub fn span_since(&self, time: Time) -> Read<Span> {
        self.scope.log.since(time)
    }

    /// An object at an earlier time, if the log has it.
    pub fn as_it_was(&self, object: &Object, time: Time) -> Read<Option<Object>> {
        let then =
            self.scope.log.history.version_before(&object.key, self.span_since(time)?.after.saturating_add(1))?;
        Ok(then.map(|version| version.object).filter(|then| then.meta.uid == object.meta.uid))
    }

    pub fn last_hour(&self) -> Read<Span> {
        once(&self.last_hour, || self.span_since(self.scope.now.minus(HOUR))).copied()
    }

    /// Since when a VPA has been on its target and met a condition, without a break. It looks no
    /// further back than `from`.
    pub fn since(&self, vpa: &Object, from: Time, condition: fn(&Object) -> bool) -> Read<Since> {
        if let Some(created) = vpa.meta.created.filter(|_| vpa.meta.generation == 1) {
            return Ok(Since::Known(created));
        }
        let holds = |then: &Object| then.target() == vpa.target() && condition(then);
        let (history, span) = (self.scope.log.history, self.span_since(from)?);
        let first = history.version_before(&vpa.key, span.after.saturating_add(1))?;
        let mut since = if first.is_some_and(|it| holds(&it.object)) { Since::Known(from) } else { Since::NotYet };
        for logged in history.entries_during(&vpa.key, &[Class::Changes], span) {
            let Logged { entry, .. } = logged?;
            since = match (entry.action.object().filter(|then| holds(then)), since) {
                (None, _) => Since::NotYet,
                (Some(then), Since::NotYet) => {
                    let is_unedited = matches!(entry.action, Action::Added(_)) && then.meta.generation <= 1;
                    let earlier =
                        entry.object_time.filter(|_| matches!(entry.origin, Origin::FirstList | Origin::CaughtUp));
                    match then.meta.created.filter(|_| is_unedited).or(earlier) {
                        Some(time) => Since::Known(time),
                        None if entry.origin == Origin::FirstList => Since::AtLeast(entry.time),
                        None => Since::Known(entry.time),
                    }
                }
                (Some(_), since) => since,
            };
        }
        Ok(since)
    }
}
