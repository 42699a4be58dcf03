//! One VPA's story: what was done to it and to its target, and what became of the pods.
//!
//! Nothing of it is stored. It is read from the log in six strands, which are merged by sequence
//! number: the VPA's own entries, its checkpoints, its findings, the gaps, its constraints, and the workload with its
//! pods. What the log learned late is then put in `order`.

mod causes;
mod constraints;
mod edits;
mod evictor;
mod item;
mod learning;
mod order;
mod own;
mod pods;
mod writes;

use std::collections::BTreeSet;

use itertools::Itertools;

pub use item::{Item, ItemType};
pub use order::Place;

use super::attribution::Users;
use super::lineage::{self, MayRead, TargetPeriods};
use super::{circumstances, log};
use crate::model::{
    Action, Body, Class, EventFilter, History, Key, Kind, Logged, Period, Read, Seq, SourceState, Span, Time, View,
};
use crate::rules::findings::Finding;
use crate::rules::upstream::setup::Setup;
use causes::Causes;
use constraints::Constraints;
use evictor::Evictor;
use item::Items;

#[derive(Clone, Copy)]
pub struct Timeline<'a> {
    pub history: &'a dyn History,
    /// As the reader may see it.
    pub present: &'a dyn View,
    /// Today's settings stand for those of the past.
    pub setup: &'a Setup<'a>,
    pub vpa: &'a Key,
    /// With [`Kind::FINDING`], whether the reader may see those.
    pub may_read: MayRead<'a>,
    /// Up to when VPA's Events have been received.
    pub heard_until: Time,
    pub users: Users<'a>,
}

impl<'a> Timeline<'a> {
    /// Oldest first, for a period and the span of its events. A later page may leave out what lies before `from`.
    pub fn items(
        self,
        period: Period,
        span: Span,
        from: Option<Place>,
    ) -> Read<impl Iterator<Item = Read<(Place, Item)>>> {
        // What happened during an outage is logged only after it.
        let until = span.until.max(period.until.map_or(0, |until| self.history.caught_up_after(until)));
        let logged = self.as_logged(Span { until, ..span }, from.map_or(0, |(seq, _)| seq.saturating_sub(1)))?;
        Ok(order::placed(logged).filter_ok(move |(_, item)| order::is_within(item, period, span.until)))
    }

    fn as_logged(self, whole: Span, skipping: Seq) -> Read<Items<'a>> {
        let rest = Span { after: whole.after.max(skipping), ..whole };
        let spans = lineage::spans(self.history, &self.vpa.namespace, rest).into_iter();
        let limit_ranges = self.constraints_of(&Kind::LIMIT_RANGE, whole.after)?;
        let constraints =
            Box::new(self.constraints(rest, &limit_ranges.clone().unwrap_or_default())?.into_iter().map(Ok));
        let workload = spans.map(move |span| self.workload(span, limit_ranges.as_ref())).flatten_ok();
        // A move is measured from the last one, so this strand is always read from the start.
        let strands = [
            own::items(self.history, self.vpa, whole)?,
            self.learning(rest)?,
            self.findings(rest)?,
            self.pod_gaps(rest),
            constraints,
            Box::new(workload),
        ];
        let place = |(item, strand): &(Read<Item>, usize)| (item.as_ref().ok().map(|item| item.seq), *strand);
        let numbered = strands.into_iter().enumerate().map(|(strand, items)| items.map(move |item| (item, strand)));
        Ok(Box::new(numbered.kmerge_by(move |a, b| place(a) < place(b)).map(|(item, _)| item)))
    }

    fn learning(self, span: Span) -> Read<Items<'a>> {
        let is_shown = self.vpa.kind == Kind::VPA && (self.may_read)(&Kind::CHECKPOINT);
        let items = is_shown.then(|| learning::items(self.history, self.vpa, span)).transpose()?;
        Ok(Box::new(items.into_iter().flatten().map(Ok)))
    }

    fn findings(self, span: Span) -> Read<Items<'a>> {
        if !(self.may_read)(&Kind::FINDING) {
            return Ok(Box::new(std::iter::empty()));
        }
        let filter = EventFilter::of(&Kind::FINDING, &self.vpa.namespace, &[Class::Changes]);
        Ok(Box::new(span.clip(self.history.events(&filter, span.after)?).filter_map_ok(move |logged| {
            let reason = Finding::reason_on(&logged.key.name, self.vpa)?;
            let subject = logged.key.name.splitn(5, '/').nth(4).map(|it| format!(" ({it})")).unwrap_or_default();
            let (r#type, verb) = match &logged.entry.action {
                Action::Added(_) => (ItemType::FindingOpened, "found".to_owned()),
                Action::Deleted { .. } => (ItemType::FindingClosed, "cleared".to_owned()),
                Action::Modified { version, .. } if let Body::Finding(open) = &version.object.body => {
                    (ItemType::FindingChanged, format!("now {}", open.standing()?))
                }
                _ => return None,
            };
            Some(Item { object: self.vpa.clone(), ..Item::of(&logged, r#type, format!("{verb}: {reason}{subject}")) })
        })))
    }

    /// The gaps of the VPA's kind and of its target's are in their own strands.
    fn pod_gaps(self, span: Span) -> Items<'a> {
        let entries = self.history.entries_of(&Kind::POD.key(&self.vpa.namespace, ""), &[], span.after);
        let gaps =
            span.clip(entries).filter_ok(move |logged| logged.key.kind == Kind::POD && (self.may_read)(&Kind::POD));
        let in_its_life =
            move |logged: Logged| Ok(self.history.version_before(self.vpa, logged.seq)?.and(Item::of_gap(&logged)));
        Box::new(gaps.filter_map(move |logged| logged.and_then(in_its_life).transpose()))
    }

    /// The objects of a kind that have existed since an entry. `None` if the kind is out of sight.
    fn constraints_of(self, kind: &Kind, after: Seq) -> Read<Option<BTreeSet<Key>>> {
        let namespace = if kind.facts().is_namespaced { &*self.vpa.namespace } else { "" };
        let state = self.present.sources().state(kind, namespace);
        let is_seen = (self.may_read)(kind) && !matches!(state, SourceState::Forbidden | SourceState::Unwatched);
        is_seen.then(|| circumstances::keys_since(self.present, self.history, kind, namespace, after)).transpose()
    }

    fn constraints(self, span: Span, limit_ranges: &BTreeSet<Key>) -> Read<Vec<Item>> {
        let Self { history, vpa, setup, .. } = self;
        let (constraints, mut items) = (Constraints { history, vpa, setup, limit_ranges, end: span.until }, Vec::new());
        let others =
            [Kind::QUOTA, Kind::DISRUPTION_BUDGET, Kind::WEBHOOKS].map(|kind| self.constraints_of(&kind, span.after));
        for key in others.into_iter().flatten_ok().flatten_ok().chain(limit_ranges.iter().cloned().map(Ok)) {
            items.extend(constraints.items(&key?, span)?);
        }
        items.sort_by_key(|item| item.seq);
        Ok(items)
    }

    fn workload(self, span: Span, limit_ranges: Option<&BTreeSet<Key>>) -> Read<Vec<Item>> {
        let (target_periods, mut items) = (TargetPeriods::of(self.history, self.vpa, span)?, Vec::new());
        let mut evictor = Evictor::new(self.history, &self.vpa.namespace, span, self.may_read, self.heard_until);
        let mut objects = BTreeSet::from([self.vpa.clone()]);
        for target in target_periods.targets().into_iter().filter(|target| (self.may_read)(&target.kind)) {
            objects.insert(target.clone());
            lineage::follow(self.history, target, span, |before, logged| {
                items.extend(
                    edits::of_target(before, logged)
                        .into_iter()
                        .filter(|it| target_periods.on(target, it.seq).is_some()),
                );
                Ok(())
            })?;
            if target.kind != Kind::POD && target.kind != self.vpa.kind {
                for gap in log::gaps_of(self.history, target, span) {
                    items.extend(Item::of_gap(&gap?).filter(|gap| target_periods.on(target, gap.seq).is_some()));
                }
            }
            let vpas = circumstances::vpas_on(self.history, target, span)?;
            let causes = Causes { history: self.history, setup: self.setup, target, vpas, limit_ranges };
            for pod in lineage::pods_below(self.history, target, span, self.may_read)? {
                lineage::follow(self.history, &pod, span, |before, logged| {
                    if let Some(target_period) = target_periods.on(target, logged.seq) {
                        items.extend(pods::items(before, logged, target_period, &causes)?);
                        items.extend(pods::eviction(before, logged, &mut evictor, &causes)?);
                    }
                    Ok(())
                })?;
                objects.insert(pod);
            }
        }
        items.extend(writes::items(self.history, self.users, &objects, span)?);
        items.sort_by_key(|item| item.seq);
        Ok(items)
    }
}
