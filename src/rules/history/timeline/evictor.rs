//! Whether VPA's updater made an eviction.
//!
//! Its Event proves that it did. That there is none proves the opposite only if one would have been seen.

use std::collections::HashMap;
use std::time::Duration;

use itertools::Itertools;

use crate::model::{Action, Body, History, Kind, Logged, Read, Seq, SourceId, SourceState, Span, Text, Time};
use crate::rules::history::evictions;
use crate::rules::history::lineage::MayRead;

/// The updater sends the Event right after the eviction, and it comes within half a second.
const USUAL_DELAY: Duration = Duration::from_secs(3);
/// After a break, the two watches catch up at their own pace.
const LONGEST_DELAY: Duration = Duration::from_secs(3_600);

pub struct Evictor<'a> {
    history: &'a dyn History,
    namespace: &'a str,
    span: Span,
    may_read: MayRead<'a>,
    /// Up to when VPA's Events have been received.
    heard_until: Time,
    /// Read when the first pod leaves.
    heard: Option<Heard>,
}

struct Heard {
    /// By UID, the pods that VPA evicted, each with the time of its Event.
    evicted: HashMap<Text, Time>,
    /// From when to when Events may have been missed.
    gaps: Vec<(Time, Time)>,
}

impl<'a> Evictor<'a> {
    pub fn new(
        history: &'a dyn History,
        namespace: &'a str,
        span: Span,
        may_read: MayRead<'a>,
        heard_until: Time,
    ) -> Self {
        Self { history, namespace, span, may_read, heard_until, heard: None }
    }

    fn read(&self) -> Read<Heard> {
        let history = self.history;
        let after = history.seq_at(history.time_at(self.span.after)?.minus(LONGEST_DELAY))?;
        let until = history.seq_at(history.time_at(self.span.until)?.plus(LONGEST_DELAY))?;
        let reports = evictions::reported(history, self.namespace, Span { after, until })?;
        let gaps = history.entries_of(&Kind::EVENT.key(self.namespace, ""), &[], after).filter_map_ok(|logged| {
            let Action::Gap(gap) = logged.entry.action else { return None };
            Some((gap.since.unwrap_or_default(), gap.until.unwrap_or(logged.entry.time)))
        });
        Ok(Heard {
            evicted: reports.map_ok(|(time, eviction)| (eviction.pod_uid, time)).try_collect()?,
            gaps: gaps.try_collect()?,
        })
    }

    /// Whether VPA evicted the pod with this UID, which left with this entry. `None` where that is unknown.
    pub fn by_vpa(&mut self, uid: &str, logged: &Logged) -> Read<Option<bool>> {
        if !(self.may_read)(&Kind::EVENT) {
            return Ok(None);
        }
        let heard = match &self.heard {
            Some(known) => known,
            None => self.read().map(|heard| &*self.heard.insert(heard))?,
        };
        if heard.evicted.contains_key(uid) {
            return Ok(Some(true));
        }
        let (time, due) = (logged.entry.time, logged.entry.time.plus(USUAL_DELAY));
        // The time of an entry that was not witnessed is only the latest at which it can have happened.
        let earliest = if logged.entry.origin.is_timely() { time } else { time.minus(LONGEST_DELAY) };
        let is_in_gap = heard.gaps.iter().any(|(since, until)| *since <= due && earliest <= *until);
        Ok((!is_in_gap && due <= self.heard_until && self.was_watched(logged.seq)?).then_some(false))
    }

    /// The time of VPA's Event on a pod that [`Self::by_vpa`] has been asked about.
    pub fn reported_at(&self, uid: &str) -> Option<Time> {
        self.heard.as_ref()?.evicted.get(uid).copied()
    }

    fn was_watched(&self, seq: Seq) -> Read<bool> {
        let history = self.history;
        let state = |namespace: &str| {
            let source = SourceId { kind: Kind::EVENT, namespace: namespace.into() };
            Ok(history.version_before(&source.key(), seq)?.map(|record| record.object.body))
        };
        let states: [Read<Option<Body>>; 2] = [state(""), state(self.namespace)];
        states.into_iter().process_results(|mut states| states.contains(&Some(Body::Source(SourceState::Listed))))
    }
}
