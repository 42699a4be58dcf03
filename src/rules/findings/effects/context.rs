//! What the rules on effects read besides a VPA and its pods: the clock, the log, and the model's surroundings.

use std::cell::{Cell, OnceCell, RefCell};
use std::collections::BTreeSet;
use std::time::Duration;

use super::Unchecked;
use crate::model::{Action, Class, Kind, Logged, Object, Origin, Read, Span, Time, View};
use crate::rules::findings::Scope;
use crate::rules::upstream::surroundings::{Surroundings, once};

pub const HOUR: Duration = Duration::from_secs(3_600);

pub struct RuleContext<'a> {
    pub scope: Scope<'a>,
    pub around: Surroundings<'a>,
    /// Of the subject that is being examined.
    pub unchecked: RefCell<BTreeSet<Unchecked>>,
    /// When time alone may change the outcome of that subject.
    due: Cell<Option<Time>>,
    last_hour: OnceCell<Span>,
}

/// Since when a VPA has been in some state.
pub enum Since {
    Known(Time),
    /// It was so when it was first listed, at this time.
    AtLeast(Time),
    /// The stored VPA is not in that state: only a proposal puts it there.
    NotYet,
}

impl<'a> RuleContext<'a> {
    pub fn new(scope: Scope<'a>) -> Self {
        let (unchecked, due, last_hour) = Default::default();
        Self { scope, around: scope.surroundings(), unchecked, due, last_hour }
    }

    pub fn view(&self) -> &dyn View {
        self.scope.view
    }

    /// How a rule reads the clock. If the time is yet to come, the subject falls due then.
    pub fn has_passed(&self, time: Time) -> bool {
        if self.scope.now < time {
            self.due.set(Some(self.due.get().map_or(time, |due| due.min(time))));
        }
        time <= self.scope.now
    }

    /// Of the subject that has just been examined.
    pub fn take_due(&self) -> Option<Time> {
        self.due.take().into_iter().chain(self.around.due.take()).min()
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

    /// From a time to the state that is examined.
    pub fn span_since(&self, time: Time) -> Read<Span> {
        let log = self.scope.log;
        Ok(Span { after: log.history.seq_at(time)?.min(log.seq), until: log.seq })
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
