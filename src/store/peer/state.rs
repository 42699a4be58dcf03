//! A source's objects for a replica: as one of the store's own lists left them, or as only the present has them.

use itertools::Itertools;

use super::events::PAGE_BYTES;
use crate::budget;
use crate::model::{
    Action, Class, Entry, Footing, History, Identity, Kind, MissedWrite, Range, Read, Relayed, Seq, SourceId, Span,
    StatePage, Time, Wanted, is_later_version,
};
use crate::store::format::keys;
use crate::store::snapshot::Snapshot;

const PAGE_OBJECTS: usize = 2_048;
/// Ten times what a gap shows.
const MAX_WRITES: usize = 10_000;

impl Snapshot<'_> {
    /// `None` if the store has no such state.
    pub fn state_for_peer(&self, wanted: &Wanted, with_users: bool) -> Read<Option<StatePage>> {
        let Ok(watched) = self.watched(wanted) else { return Ok(None) };
        let (own, mut starts) = (&wanted.position, watched.stretches.iter().map(|stretch| &stretch.from));
        let began = starts.clone().next().map(|first| first.time);
        let found = starts.find(|from| {
            let is_next = match wanted.footing {
                Footing::AtPosition => is_later_version(&from.version, &own.resource_version),
                Footing::InState => !is_later_version(&own.resource_version, &from.version),
                // What was watched here all along was out of the asker's scope, and is none of its history.
                Footing::Unlisted => began >= Some(own.contact),
            };
            is_next
                && wanted.cursor.is_none_or(|seq| seq == from.seq)
                && self.retains(&wanted.source, from.seq, Time(0))
        });
        let Some(from) = found else { return Ok(None) };
        let after = wanted.last_key.as_ref().map(|key| (&*key.namespace, Some(&*key.name)));
        let (prefix, start) = keys::range(Range { after, ..Range::of_source(&wanted.source) });
        let mut objects = Vec::new();
        for object in self.log().objects_at(Class::homes(&wanted.source.kind), &prefix, &start, from.seq) {
            let key = keys::Parts(&object?).object()?;
            objects.extend(self.log().version_at(&key, from.seq)?.map(|version| (key, version)));
            if objects.len() >= PAGE_OBJECTS || budget::held_bytes() >= PAGE_BYTES && !objects.is_empty() {
                break;
            }
        }
        let wants_writes = with_users && wanted.cursor.is_none();
        let writes = if wants_writes { self.missed_writes(&watched.source, wanted, from.seq)? } else { Vec::new() };
        Ok(Some(StatePage { seq: from.seq, position: from.position_for(wanted), writes, objects }))
    }

    /// The audited writes in the store's own gaps up to an entry, as far as the asker has missed them too.
    fn missed_writes(&self, own: &SourceId, wanted: &Wanted, until: Seq) -> Read<Vec<MissedWrite>> {
        let (mut writes, since) = (Vec::new(), wanted.position.contact);
        let span = Span { after: self.seq_at(since)?, until };
        for gap in self.entries_during(&own.gap_key(), &[Class::Changes], span) {
            let (about, room) = ((Class::Changes, wanted.source.scope(), gap?.seq), MAX_WRITES - writes.len());
            let mut note = |record: Identity| writes.extend(record.about.into_missed().filter(|it| it.time >= since));
            self.visit_identities(about, room, &mut note)?;
        }
        Ok(writes)
    }

    /// The checkpoints' latest writes, which the log lacks.
    pub(super) fn unlogged_checkpoints(&self, source: &SourceId) -> Read<Vec<Relayed>> {
        if source.kind != Kind::CHECKPOINT {
            return Ok(Vec::new());
        }
        let present = self.committed.present.decoded()?.scan(Range::of_source(source));
        let unlogged = present.filter_map(|current| {
            let time = current.object.checkpoint().filter(|checkpoint| checkpoint.is_unlogged)?.seen;
            let action = Action::Modified { version: current.version(), changes: Vec::new() };
            let entry = Entry::own(time, action);
            Some(Relayed { scope: source.namespace.clone(), key: current.object.key.clone(), entry, evidence: None })
        });
        Ok(unlogged.sorted_by_key(|relayed| relayed.entry.time).collect())
    }
}
