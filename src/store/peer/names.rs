//! Names that became known after their events. An audit entry comes up to minutes late, so a replica that was killed
//! has its last events without their names.

use itertools::Itertools;

use super::events::PAGE_EVENTS;
use super::vouching::{PEER_SKEW, WATCH_LAG};
use crate::model::{
    Action, Attribution, Class, EventFilter, History, Identity, Key, LateName, Logged, NamePage, NamesWanted, Read,
    Seq, Span, Via,
};
use crate::store::snapshot::Snapshot;

impl Snapshot<'_> {
    /// Which names this store may lack, going by its sources' last contacts.
    pub fn names_wanted(&self) -> Option<NamesWanted> {
        let contacts = self.committed.positions.values().filter(|it| !it.is_void).map(|it| it.position.contact);
        let (first, last) = contacts.minmax().into_option()?;
        Some(NamesWanted { learned_since: first.minus(PEER_SKEW), events_until: last.plus(PEER_SKEW), cursor: None })
    }

    pub fn names_for_peer(&self, wanted: &NamesWanted) -> Read<NamePage> {
        let after = wanted.cursor.map_or_else(|| self.seq_at(wanted.learned_since), Ok)?;
        let filter = EventFilter {
            classes: Class::ALL.into(),
            kinds: Some(Vec::new()),
            namespace: None,
            name: None,
            identities: true,
        };
        let (last_event, mut page) = (self.seq_at(wanted.events_until)?, NamePage::default());
        let records: Vec<Logged> = self.events(&filter, after)?.take(PAGE_EVENTS).try_collect()?;
        page.cursor = records.last().filter(|_| records.len() == PAGE_EVENTS).map(|last| last.seq);
        let identities = records.into_iter().filter_map(|record| match record.entry.action {
            Action::Identity(Identity { event, subject, about: Attribution::Author(_) }) => Some((event, subject)),
            _ => None,
        });
        for (event, key) in identities.filter(|(event, _)| *event <= last_event).unique_by(|(event, _)| *event) {
            let span = Span { after: event.saturating_sub(1), until: event };
            let Some((class, Logged { entry, .. })) = self.find(&key, span, |_| true)? else { continue };
            let Some(evidence) = self.evidence(class, &key, event)? else { continue };
            page.names.push(LateName {
                key,
                version: entry.action.resource_version().into(),
                time: entry.time,
                evidence,
            });
        }
        Ok(page)
    }

    /// The record to log, if the store has the event and the name is news.
    pub fn identity_for(&self, LateName { key, version, time, evidence }: LateName) -> Read<Option<(Class, Identity)>> {
        let span = Span { after: self.seq_at(time.minus(WATCH_LAG))?, until: Seq::MAX };
        let is_event = |it: &Logged| it.entry.origin.is_watched() && it.entry.action.resource_version() == version;
        let found = if version.is_empty() { None } else { self.find(&key, span, is_event)? };
        let Some((class, Logged { seq, .. })) = found else { return Ok(None) };
        let stored = self.evidence(class, &key, seq)?.unwrap_or_default();
        let mut merged = stored.clone();
        for (via, claimant) in [(Via::Admission, evidence.admission), (Via::Audit, evidence.audit)] {
            claimant.into_iter().for_each(|claimant| merged.add(via, claimant));
        }
        Ok((merged != stored)
            .then(|| (class, Identity { event: seq, subject: key, about: Attribution::Author(merged) })))
    }

    fn find(&self, key: &Key, span: Span, is_wanted: impl Fn(&Logged) -> bool) -> Read<Option<(Class, Logged)>> {
        let entries = Class::of(&key.kind)
            .flat_map(|class| self.entries_during(key, &[class], span).map_ok(move |it| (class, it)));
        entries.filter_ok(|(_, logged)| is_wanted(logged)).next().transpose()
    }
}
