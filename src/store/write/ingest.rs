//! Follows the sources' lists and watches, and keeps their positions.
//!
//! A list is compared with the store a chunk at a time, so that queries go on and only the names
//! seen are held in memory. Deletions are inferred, and the position stored, only at its end.
//!
//! A comparison that finds no difference leaves the position where it was. Writes that cancel
//! each other out may lie between the two, and only the watch can bring those.

use std::collections::{HashMap, HashSet};

use itertools::Itertools;

use super::PendingCommit;
use super::heartbeats::Heartbeats;
use super::recorder::Recorder;
use super::relay;
use crate::model::{
    Attribution, CLOCK_TOLERANCE, Change, Class, Gap, GapCause, Identity, Key, ListPurpose, MissedWrite, Origin,
    Position, Range, Read, SourceId, SourceState, Text, Time,
};
use crate::store::engine::batch::Tree;
use crate::store::format::head::Point;
use crate::store::format::{Record, codec, records};

/// What the writer remembers between commits.
#[derive(Default)]
pub struct Ingest {
    listings: HashMap<SourceId, OpenList>,
    /// Positions not yet stored. They go with the next commit, whatever causes it.
    positions: HashMap<SourceId, Option<Position>>,
    heartbeats: Heartbeats,
}

struct OpenList {
    origin: Origin,
    /// Logged ahead of the first difference.
    gap: Option<Gap>,
    /// The namespaces and names listed so far, if the store held anything that might be missing from them.
    seen: Option<HashSet<(Text, Text)>>,
    /// Once the list has ended, the objects that it lacked and that are yet to be deleted, the last one first.
    missing: Option<Vec<Key>>,
}

impl Ingest {
    pub fn has_positions(&self) -> bool {
        !self.positions.is_empty()
    }

    pub fn store_positions(&mut self, pending: &mut PendingCommit<'_>) -> Read<()> {
        self.positions.drain().try_for_each(|(source, position)| pending.move_position(&source, position, None))
    }

    /// Returns the change if the pending commit filled up before all of it was applied.
    pub fn apply(&mut self, pending: &mut PendingCommit<'_>, now: Time, change: Change) -> Read<Option<Change>> {
        let time = now.max(pending.head.time);
        let mut log = Recorder::new(pending, time);
        // Times never fall. So while the clock is behind the log, an event happens before the time that it gets.
        let marked = |origin: Origin| if time.since(now) > CLOCK_TOLERANCE { Origin::CaughtUp } else { origin };
        match change {
            Change::ListStarted { source, purpose } => self.start_list(&mut log, &source, purpose, None)?,
            Change::PeerListStarted { source, position, writes } => {
                let purpose = ListPurpose::Recover(GapCause::WatchExpired);
                self.start_list(&mut log, &source, purpose, Some((position, writes)))?;
            }
            Change::Listed { source, seen } => {
                let Some(listing) = self.listings.get_mut(&source) else { return Ok(None) };
                (log.origin, log.gap) = (listing.origin, Some((&source, &mut listing.gap)));
                for observed in seen {
                    let Key { namespace, name, .. } = &observed.version.object.key;
                    listing.seen.as_mut().map(|seen| seen.insert((namespace.clone(), name.clone())));
                    self.heartbeats.observe(&mut log, &source, observed, now)?;
                }
            }
            Change::Unchanged { source, names } => {
                if let Some(OpenList { seen: Some(seen), .. }) = self.listings.get_mut(&source) {
                    seen.extend(names);
                }
            }
            Change::ListFinished { source, position } => {
                // A peer's list is of the past, and so shows no lapse.
                let is_peers = log.pending.positions.get(&source).is_some_and(|it| it.trail.awaited.is_some());
                let is_present = position.is_some() && !is_peers;
                let is_done = self.finish_list(log.pending, time, &source)?
                    && (!is_present || self.heartbeats.expire(&mut log, &source, now)?);
                if !is_done {
                    return Ok(Some(Change::ListFinished { source, position }));
                }
                log.set_state(&source, SourceState::Listed)?;
                self.store_positions(log.pending)?;
                let listed = position.as_ref().map(|position| position.contact);
                let standing =
                    log.pending.positions.get(&source).cloned().filter(|it| !it.is_void).map(|it| it.position);
                if is_present {
                    log.pending.head.contact = log.pending.head.contact.max(now);
                }
                log.pending.move_position(&source, position.map(|new| standing.unwrap_or(new)), listed)?;
            }
            Change::Watched { source, seen, position, origin } => {
                log.origin = marked(origin);
                self.heartbeats.observe(&mut log, &source, *seen, position.contact)?;
                self.positions.insert(source, Some(position));
            }
            Change::Deleted { source, key, last, position, origin } => {
                log.origin = marked(origin);
                last.map(|last| log.observe_last(*last)).transpose()?;
                self.heartbeats.delete(&mut log, &key, Some(&position.resource_version))?;
                self.positions.insert(source, Some(position));
            }
            Change::Bookmark { source, position } => {
                log.set_state(&source, SourceState::Listed)?;
                if !self.heartbeats.expire(&mut log, &source, position.contact)? {
                    return Ok(Some(Change::Bookmark { source, position }));
                }
                self.positions.insert(source, Some(position));
            }
            Change::Relayed(events) => {
                for event in events {
                    let source = SourceId { kind: event.key.kind.clone(), namespace: event.scope.clone() };
                    let stored = || pending.positions.get(&source).map(|stored| stored.position.clone());
                    let Some(mut position) = self.positions.remove(&source).unwrap_or_else(stored) else { continue };
                    relay::log(pending, &mut self.heartbeats, (&source, &mut position), event, now)?;
                    self.positions.insert(source, Some(position));
                }
            }
            Change::Reached { source, position } => {
                self.store_positions(pending)?;
                self.heartbeats.note_relayed(&source);
                let Some(own) = pending.positions.get(&source) else { return Ok(None) };
                self.positions.insert(source, Some(relay::reached(&own.position, position, now)));
            }
            Change::Unavailable { source, state } => {
                if state == SourceState::NotServed && !self.empty_out(&mut log, &source)? {
                    return Ok(Some(Change::Unavailable { source, state }));
                }
                self.listings.remove(&source);
                match state {
                    _ if log.state(&source)? == Some(state) => {}
                    // A watch that was only forbidden can resume once it is allowed again.
                    SourceState::Forbidden => {}
                    SourceState::NotServed => log.pending.retire_position(&source)?,
                    _ => drop(self.positions.insert(source.clone(), None)),
                }
                log.set_state(&source, state)?;
            }
            Change::Recorded { key, seen } => match seen {
                Some(seen) => log.observe(*seen)?,
                None => log.delete(&key, None)?,
            },
            Change::Claimed(claim) => {
                let record = codec::encode(&records::Claim::of(&claim))?;
                log.pending.batch.put(Tree::Claims, claim.id.to_be_bytes().into(), record);
            }
            Change::Released(id) => log.pending.batch.remove(Tree::Claims, id.to_be_bytes().into()),
            Change::Attributed(class, identity) => log.pending.attribute(class, time, *identity)?,
            Change::AttributedEarlier(class, identity) => pending.attribute(class, pending.head.time, *identity)?,
            Change::Identified { cluster, identity } => drop(log.pending.head.clusters.insert(cluster, identity)),
            Change::Synced => {
                let head = &mut log.pending.head;
                // A dump counts as contact only once all of it is in, so that all its gaps begin at the dump before.
                (head.ready, head.contact) = (true, head.contact.max(time));
                head.first_synced = if head.first_synced == 0 { head.seq } else { head.first_synced };
                let from = Point { seq: head.seq, time };
                log.pending.begin_watching(from);
            }
        }
        Ok(None)
    }

    /// A peer's list comes with its position, and with the audited writes in the gap before that.
    fn start_list(
        &mut self,
        log: &mut Recorder<'_, '_>,
        source: &SourceId,
        purpose: ListPurpose,
        from_peer: Option<(Position, Vec<MissedWrite>)>,
    ) -> Read<()> {
        self.store_positions(log.pending)?;
        let stored = log.pending.positions.get(source).filter(|stored| !stored.trail.is_retired).cloned();
        let holds_objects = log.pending.present.scan(Range::of_source(source)).next().transpose()?.is_some();
        let state = log.state(source)?;
        let was_listed = matches!(state, Some(SourceState::Listed | SourceState::Unwatched));
        let has_past = holds_objects || was_listed || stored.is_some();

        let (ListPurpose::Recover(reason) | ListPurpose::Compare(reason)) = purpose;
        let (peers, writes) = from_peer.unzip();
        let awaited = peers.as_ref().map(|position| position.resource_version.clone());
        let is_repeated = awaited.is_some() && stored.as_ref().is_some_and(|stored| stored.trail.awaited == awaited);
        let since = match (stored, reason) {
            // The periodic comparison can tell only that the watch went wrong after the last list.
            (Some(stored), GapCause::Reconciled) => stored.listed,
            (Some(stored), _) => Some(stored.position.contact),
            (None, GapCause::NewSnapshot) => Some(log.pending.head.contact),
            (None, _) => None,
        };
        let until = peers.as_ref().map(|position| position.contact.max(since.unwrap_or_default()).min(log.time));
        let is_later_dump = reason == GapCause::NewSnapshot && log.pending.head.ready;
        let mut gap = (has_past || is_later_dump).then_some(Gap { reason, since, until });
        if let ListPurpose::Recover(_) = purpose {
            log.pending.void_positions(source)?;
            if let Some(gap) = gap.take().filter(|_| !is_repeated) {
                log.gap(source, gap)?;
                let (event, subject) = (log.pending.head.seq, source.gap_key());
                for about in writes.into_iter().flatten().map(Attribution::Missed) {
                    log.pending.attribute(
                        Class::Changes,
                        log.time,
                        Identity { event, subject: subject.clone(), about },
                    )?;
                }
            }
            if let Some(peers) = peers {
                self.heartbeats.note_relayed(source);
                log.pending.await_state(source, peers)?;
            }
            if state != Some(SourceState::Listed) {
                log.set_state(source, SourceState::Pending)?;
            }
        }
        let origin = if has_past { Origin::Inferred } else { Origin::FirstList };
        let seen = holds_objects.then(HashSet::new);
        self.listings.insert(source.clone(), OpenList { origin, gap, seen, missing: None });
        Ok(())
    }

    /// Deletes what the list did not have. Returns false if the pending commit filled up first.
    fn finish_list(&mut self, pending: &mut PendingCommit<'_>, time: Time, source: &SourceId) -> Read<bool> {
        if let Some(OpenList { origin, gap, seen: Some(seen), missing }) = self.listings.get_mut(source) {
            let decoded = pending.present.decoded()?;
            let missing = missing.get_or_insert_with(|| {
                let stored = decoded.scan(Range::of_source(source)).map(|current| &current.object.key);
                let missing = stored.filter(|key| !seen.contains(&(key.namespace.clone(), key.name.clone())));
                missing.cloned().collect_vec().into_iter().rev().collect()
            });
            let mut log = Recorder { origin: *origin, gap: Some((source, gap)), ..Recorder::new(pending, time) };
            while let Some(key) = missing.pop_if(|_| !log.pending.is_full()) {
                self.heartbeats.delete(&mut log, &key, None)?;
            }
            if !missing.is_empty() {
                return Ok(false);
            }
        }
        self.listings.remove(source);
        Ok(true)
    }

    /// A kind that is no longer served has no objects: that is a list with nothing in it.
    fn empty_out(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId) -> Read<bool> {
        if self.listings.get(source).is_none_or(|listing| listing.missing.is_none()) {
            self.start_list(log, source, ListPurpose::Compare(GapCause::DefinitionChanged), None)?;
        }
        self.finish_list(log.pending, log.time, source)
    }
}
