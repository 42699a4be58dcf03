//! A page of what the store saw beyond a replica's positions.
//!
//! Within a stretch, a source's events are logged in the order of their versions. So the place of a position is
//! found by a binary search, and needs no clock.

use itertools::Itertools;

use super::vouching::{PEER_SKEW, Stretch, refused};
use crate::budget;
use crate::model::{
    Class, EventPage, History, Kind, Logged, Origin, Read, RelayProgress, Relayed, Seq, SourceId, Span, Wanted,
    is_later_version,
};
use crate::store::format::trail::Mark;
use crate::store::snapshot::Snapshot;

pub(super) const PAGE_EVENTS: usize = 4_096;
/// Large objects end a page sooner, well within a question's memory.
pub(super) const PAGE_BYTES: i64 = 16 << 20;

/// A source that the store vouches for, and where in the log its events lie.
struct Offer {
    after: Seq,
    until: Mark,
    is_current: bool,
}

/// `None` for an entry with no place among the versions: one that follows from a silence, or a checkpoint's old write.
fn ordered_version(Logged { key, entry, .. }: &Logged) -> Option<&str> {
    let may_be_belated = key.kind == Kind::CHECKPOINT && entry.origin == Origin::CaughtUp;
    Some(entry.action.resource_version()).filter(|version| !version.is_empty() && !may_be_belated)
}

impl Snapshot<'_> {
    pub fn events_for_peer(&self, all: &[Wanted], with_users: bool) -> Read<EventPage> {
        let offers: Vec<_> = all.iter().map(|wanted| self.offer(wanted)).try_collect()?;
        let offered = || all.iter().zip(&offers).filter_map(|(wanted, offer)| Some((wanted, offer.as_ref().ok()?)));
        let streams = offered().map(|(wanted, offer)| {
            let span = Span { after: offer.after, until: offer.until.seq };
            self.watched_entries(&wanted.source, span).map_ok(move |(class, logged)| (wanted, class, logged))
        });
        let place = |next: &Read<(_, _, Logged)>| next.as_ref().ok().map(|(.., logged)| logged.seq);
        let with_users = with_users && self.logged_kinds()?.contains(&Kind::IDENTITY);
        let (mut events, mut page_end) = (Vec::new(), None);
        for next in streams.kmerge_by(|a, b| place(a) < place(b)) {
            let (Wanted { source, position, .. }, class, logged) = next?;
            let (seq, version) = (logged.seq, logged.entry.action.resource_version());
            if version.is_empty() || is_later_version(version, &position.resource_version) {
                let evidence = if with_users { self.evidence(class, &logged.key, seq)? } else { None };
                let Logged { key, entry, .. } = logged;
                events.push(Relayed { scope: source.namespace.clone(), key, entry, evidence });
            }
            if events.len() >= PAGE_EVENTS || budget::held_bytes() >= PAGE_BYTES {
                page_end = Some(seq);
                break;
            }
        }
        if page_end.is_none() {
            for (wanted, _) in offered().filter(|(_, offer)| offer.is_current) {
                events.extend(self.unlogged_checkpoints(&wanted.source)?);
            }
        }
        let progress = all.iter().zip(offers).map(|(wanted, offer)| match (offer, page_end) {
            (Err(refusal), _) => refusal,
            (Ok(offer), Some(end)) => RelayProgress::GoesOn(offer.after.max(end)),
            (Ok(offer), None) => RelayProgress::Reached(offer.until.position_for(wanted)),
        });
        Ok(EventPage { events, progress: progress.collect() })
    }

    fn offer(&self, wanted: &Wanted) -> Read<Result<Offer, RelayProgress>> {
        let (version, contact) = (&wanted.position.resource_version, wanted.position.contact);
        let stretches = match self.watched(wanted) {
            Ok(watched) => watched.stretches,
            Err(refusal) => return Ok(Err(refusal)),
        };
        let has_position = |Stretch { from, until, .. }: &Stretch| {
            // A position from before the stretch can lie among its versions only if etcd has given those out twice.
            let has_begun = is_later_version(version, &from.version) && from.time <= contact.plus(PEER_SKEW);
            (has_begun || *version == from.version) && !is_later_version(version, &until.version)
        };
        let Some(Stretch { from, until, is_current }) = stretches.into_iter().rfind(has_position) else {
            return Ok(Err(refused("it was not watching at our position")));
        };
        let span = Span { after: from.seq, until: until.seq };
        let after = wanted.cursor.map_or_else(|| self.place_of(wanted, span), |cursor| Ok(cursor.max(from.seq)))?;
        Ok(match self.retains(&wanted.source, after, contact) {
            true => Ok(Offer { after, until, is_current }),
            false => Err(refused("it no longer has all events since our position")),
        })
    }

    /// The last entry in a span that the asker has had, or else the span's start.
    fn place_of(&self, wanted: &Wanted, Span { after: mut low, until: mut high }: Span) -> Read<Seq> {
        while low < high {
            let probe = low.midpoint(high);
            let entries = self.watched_entries(&wanted.source, Span { after: probe, until: high });
            let mut places = entries.filter_map_ok(|(_, logged)| {
                Some((logged.seq, is_later_version(ordered_version(&logged)?, &wanted.position.resource_version)))
            });
            match places.next().transpose()? {
                Some((seq, false)) => low = seq,
                _ => high = probe,
            }
        }
        Ok(low)
    }

    fn watched_entries<'a>(
        &'a self,
        source: &SourceId,
        span: Span,
    ) -> impl Iterator<Item = Read<(Class, Logged)>> + use<'a> {
        let classes = Class::of(&source.kind).map(|class| {
            let entries = span.clip(self.log().retained_of(source, class, span.after));
            entries.filter_ok(|logged| logged.entry.origin.is_watched()).map_ok(move |logged| (class, logged))
        });
        let place = |next: &Read<(Class, Logged)>| next.as_ref().ok().map(|(_, logged)| logged.seq);
        classes.collect_vec().into_iter().kmerge_by(move |a, b| place(a) < place(b))
    }
}
