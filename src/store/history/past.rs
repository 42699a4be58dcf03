//! The store as the rules see it at a past moment, which takes one segment a class.

use std::cell::{Cell, RefCell};
use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use itertools::Itertools;

use super::EventLog;
use crate::model::{
    Action, Class, Horizon, IndexKey, Key, Kind, Limit, Moment, Object, Objects, Origin, Range, Read, ReadError,
    Recommending, Seq, Share, SourceId, SourceState, Sources, Span, Text, Time, View,
};
use crate::store::format::head::{Head, WatchedSpan};
use crate::store::format::keys;
use crate::store::format::part::flattened;
use crate::store::format::row::Role;

pub struct Past<'a> {
    history: &'a EventLog,
    head: &'a Head,
    pub seq: Seq,
    /// The time that was asked for, if it was one.
    asked: Option<Time>,
    sources: Sources,
    /// In an answer about all namespaces, the cuts for which a namespace has been left out so far.
    left_out: Option<RefCell<Vec<Horizon>>>,
    /// Whether this view has handed out an earlier recommendation in the place of one that was thinned away.
    pub has_approximated: Cell<bool>,
}

impl<'a> Past<'a> {
    pub(in crate::store) fn at(history: &'a EventLog, head: &'a Head, moment: Moment) -> Read<Self> {
        let (seq, asked) = match moment {
            Moment::Seq(seq) => (seq, None),
            Moment::Time(time) => (history.seq_at(time)?, Some(time)),
        };
        let horizon = history.horizon(Class::Changes);
        if seq < horizon.seq.max(1) {
            return Err(horizon.pruned());
        }
        let mut past = Self {
            history,
            head,
            seq,
            asked,
            sources: Sources::default(),
            left_out: None,
            has_approximated: Cell::new(false),
        };
        let records: Vec<Arc<Object>> = past.scan(Range::of(&Kind::SOURCE, None)).try_collect()?;
        records.iter().for_each(|record| past.sources.note(record));
        match past.end_of_first_list()? {
            Some(end) => Self::at(history, head, Moment::Seq(end)),
            None => Ok(past),
        }
    }

    /// The same moment, showing the state after a later entry.
    pub(in crate::store) fn with_state_at(self, seq: Seq) -> Read<Self> {
        Ok(Self { asked: self.asked, ..Self::at(self.history, self.head, Moment::Seq(seq))? })
    }

    /// Leaves out the namespaces that the disk cap has cut, so that they do not spoil an answer about all namespaces.
    pub fn leaving_out_cuts(self) -> Self {
        Self { left_out: Some(RefCell::default()), ..self }
    }

    /// Gives `None` for a part of an answer about all namespaces that needs what was cut, and notes the cut.
    pub fn unless_cut<T>(&self, part: Read<T>) -> Read<Option<T>> {
        // Every namespace depends on the objects that are in none.
        let is_of_one_namespace = |cut: &Horizon| matches!(&cut.limit, Limit::CapOf(name) if !name.is_empty());
        match (part, &self.left_out) {
            (Err(ReadError::Pruned(cut)), Some(left_out)) if is_of_one_namespace(&cut) => {
                if !left_out.borrow().contains(&cut) {
                    left_out.borrow_mut().push(cut);
                }
                Ok(None)
            }
            (part, _) => part.map(Some),
        }
    }

    pub fn left_out(&self) -> Vec<Horizon> {
        self.left_out.as_ref().map(|cuts| cuts.borrow().clone()).unwrap_or_default()
    }

    /// Where the moment is the number of an initial event: when the sync that found it had ended.
    fn end_of_first_list(&self) -> Read<Option<Seq>> {
        if self.asked.is_some() {
            return Ok(None);
        }
        let Some(initial) = self.history.entry(self.seq)?.filter(|it| it.entry.origin == Origin::FirstList) else {
            return Ok(None);
        };
        let Key { kind, namespace, .. } = initial.key;
        let sources = [Text::new(), namespace].map(|namespace| SourceId { kind: kind.clone(), namespace });
        let listing =
            sources.iter().filter(|source| !self.sources.iter().contains(&((*source).clone(), SourceState::Listed)));
        let ends: Vec<_> = listing.map(|source| self.history.next_entry(&source.key(), self.seq)).try_collect()?;
        Ok(ends.into_iter().flatten().map(|listed| listed.seq.max(self.head.first_synced)).min())
    }

    pub fn time(&self) -> Read<Time> {
        self.asked.map_or_else(|| self.history.time_at(self.seq), Ok)
    }

    /// The last instant that the moment stands for. An entry stands for all up to the next.
    pub fn end(&self) -> Read<Time> {
        Ok(match self.asked {
            Some(time) => time,
            None if self.seq >= self.head.seq => Time(i64::MAX),
            None => self.history.time_at(self.seq + 1)?.minus(Duration::from_millis(1)),
        })
    }

    /// Whether every source was current then. `current_at` is now, if they all are.
    pub fn was_synced(&self, current_at: Option<Time>) -> Read<bool> {
        let (seq, time) = (self.seq, self.time()?);
        let latest = self.head.watching.map(|mut span| {
            if let Some(now) = current_at {
                (span.until.seq, span.until.time) = (Seq::MAX, span.until.time.max(now));
            }
            span
        });
        // An entry's state holds from its time on, which may be before the span began. And the entry
        // with which a span began may have been pruned.
        let has = |span: &WatchedSpan| {
            let has_begun = self.asked.map_or(span.from.seq <= seq, |asked| span.from.time <= asked);
            has_begun && seq <= span.until.seq && time <= span.until.time
        };
        let is_listed = self.sources.iter().all(|(_, state)| state != SourceState::Pending);
        Ok(is_listed && self.history.catalogue.watched.iter().chain(&latest).any(has))
    }

    /// The classes in which objects of a kind are at home at this moment.
    fn homes(&self, kind: &Kind) -> &'static [Class] {
        let homes = Class::homes(kind);
        if self.seq <= self.history.catalogue.migrated { homes.split_at(1).0 } else { homes }
    }

    fn require(&self, kind: &Kind, namespace: Option<&str>) -> Read<()> {
        self.homes(kind).iter().try_for_each(|class| self.history.require(*class, self.seq, Some(kind), namespace))
    }

    /// As [`Self::require`], for a read that may span namespaces and go without those that were cut.
    fn require_uncut_part(&self, kind: &Kind, namespace: Option<&str>) -> Read<()> {
        if namespace.is_some() {
            return self.require(kind, namespace);
        }
        for class in self.homes(kind) {
            self.history.require(*class, self.seq, Some(kind), Some(""))?;
            let cuts = self.history.cuts_of(*class, Some(std::slice::from_ref(kind)), None);
            for cut in cuts.filter(|cut| self.seq < cut.seq) {
                self.unless_cut::<()>(Err(cut.pruned()))?;
            }
        }
        Ok(())
    }

    fn object(&self, object: &[u8]) -> Read<Option<Arc<Object>>> {
        let key = keys::Parts(object).object()?;
        // A namespace that is left out still has rows until its segments are rewritten.
        let is_of_object = |cut: &Horizon| {
            self.homes(&key.kind).contains(&cut.class) && *cut == self.history.horizon_of(cut.class, &key)
        };
        if self.left_out.as_ref().is_some_and(|cuts| cuts.borrow().iter().any(is_of_object)) {
            return Ok(None);
        }
        Ok(self.history.current_at(&key, self.seq)?.map(|current| current.object))
    }

    /// Fails if a recommendation update of this VPA before the moment may have been pruned.
    fn require_updates(&self, vpa: &Key) -> Read<()> {
        let (class, history) = (Class::Recommendations, self.history);
        history.require_undamaged(class, self.seq)?;
        let horizon = history.horizon_of(class, vpa);
        if self.seq >= horizon.seq {
            return Ok(());
        }
        // A VPA keeps its last update from before the horizon. If there is none after the moment,
        // none is missing, unless the VPA was deleted and took it along.
        let mut is_known = false;
        for part in history.logs[class].parts_at(horizon.seq) {
            for row in part.rows_of(&keys::object(vpa), self.seq) {
                match row? {
                    row if row.seq > horizon.seq => break,
                    row if row.role == Role::Marker => is_known = true,
                    _ => return Err(horizon.pruned()),
                }
            }
        }
        for change in history.rows_of(Class::Changes, vpa, self.seq) {
            match change? {
                change if is_known || change.seq > horizon.seq => break,
                change if change.role == Role::Deletion => return Err(horizon.pruned()),
                _ => {}
            }
        }
        Ok(())
    }

    /// Whether the moment lies inside an hour that is kept as one entry.
    fn is_thinned(&self, vpa: &Key) -> Read<bool> {
        if self.seq >= self.history.catalogue.thinned.seq {
            return Ok(false);
        }
        let mut updates = self.history.rows_of(Class::Recommendations, vpa, self.seq).filter_ok(|row| row.is_event());
        let next = updates.next().transpose()?.map(|row| row.entry()).transpose()?;
        Ok(next.is_some_and(
            |it| matches!(it.action, Action::Thinned(hour) if hour.first <= self.seq || self.asked.is_some()),
        ))
    }
}

/// As in the present, each object shares what it can with the one before, so that a namespace's pods can all be held.
fn sharing(objects: impl Iterator<Item = Read<Arc<Object>>>) -> impl Iterator<Item = Read<Arc<Object>>> {
    let mut last: Option<Arc<Object>> = None;
    objects.map_ok(move |mut object| {
        Arc::get_mut(&mut object).zip(last.as_deref()).into_iter().for_each(|(own, last)| own.share(last));
        Arc::clone(last.insert(object))
    })
}

impl View for Past<'_> {
    fn sources(&self) -> &Sources {
        &self.sources
    }

    fn get(&self, key: &Key) -> Read<Option<Arc<Object>>> {
        self.history.require(Class::primary(&key.kind), self.seq, Some(&key.kind), Some(&key.namespace))?;
        match self.history.current_at(key, self.seq)? {
            Some(current) if current.home == Class::primary(&key.kind) => Ok(Some(current.object)),
            current => self.require(&key.kind, Some(&key.namespace)).map(|()| current.map(|it| it.object)),
        }
    }

    fn with_recommendation(&self, vpa: &Key) -> Read<Option<Recommending>> {
        self.require(&vpa.kind, Some(&vpa.namespace))?;
        let Some(version) = self.history.version_at(vpa, self.seq)? else { return Ok(None) };
        self.require_updates(vpa)?;
        let approximate = self.is_thinned(vpa)?;
        self.has_approximated.update(|earlier| earlier || approximate);
        Ok(Some(Recommending { version, approximate }))
    }

    fn filed(&self, index_key: &IndexKey, kind: Option<&Kind>) -> Read<Vec<Arc<Object>>> {
        let any_home = [Class::Changes, Class::Pods];
        match (kind, index_key) {
            (Some(kind), _) => self.require_uncut_part(kind, index_key.namespace())?,
            (None, IndexKey::Owner { namespace, .. }) => {
                any_home.iter().try_for_each(|class| self.history.require(*class, self.seq, None, Some(namespace)))?;
            }
            (None, IndexKey::Defines { .. }) => self.require(&Kind::CRD, None)?,
            (None, IndexKey::Target { namespace, .. } | IndexKey::Selects { namespace, .. }) => {
                self.history.require(Class::Changes, self.seq, None, Some(namespace))?;
            }
            (None, _) => {}
        }
        let (filed_under, of_kind) = (keys::index_key(index_key).0, kind.map(keys::kind).unwrap_or_default());
        let mut candidates = BTreeSet::new();
        for class in kind.map_or(&any_home[..], |kind| self.homes(kind)) {
            for part in self.history.logs[*class].parts_at(self.seq) {
                let filed = part.filed_during(&filed_under, Span { after: self.seq, until: self.seq })?;
                candidates.extend(filed.into_iter().filter(|it| it.starts_with(&of_kind)));
            }
        }
        let objects = candidates.iter().filter_map(|object| self.object(object).transpose());
        sharing(objects.filter_ok(|object| object.index_keys().contains(index_key))).collect()
    }

    fn scan(&self, range: Range<'_>) -> Objects<'_> {
        let (prefix, start) = keys::range(range);
        flattened(self.require_uncut_part(range.kind, range.namespace).map(|()| {
            let candidates = self.history.objects_at(self.homes(range.kind), &prefix, &start, self.seq);
            sharing(candidates.filter_map(|object| object.and_then(|object| self.object(&object)).transpose()))
        }))
    }
}
