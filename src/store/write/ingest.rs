//! Follows the sources' lists and watches, and keeps their checkpoints.
//!
//! A list is compared with the store a chunk at a time, so that queries go on and only the names
//! seen are held in memory. Deletions are inferred, and the checkpoint stored, only at its end.
//!
//! A comparison that finds no difference leaves the checkpoint where it was. Writes that cancel
//! each other out may lie between the two, and only the watch can bring those.

use std::collections::{HashMap, HashSet};

use super::PendingCommit;
use super::positions::{position, put_position, void_positions};
use super::recorder::Recorder;
use crate::model::{
    Action, CLOCK_TOLERANCE, Change, Checkpoint, Entry, Gap, GapCause, Identity, ListPurpose, Origin, SourceId,
    SourceState, Stamp, Time,
};
use crate::rules::{Range, Read};
use crate::store::engine::batch::Tree;
use crate::store::engine::state::Position;
use crate::store::format::head::Point;
use crate::store::format::{Record, codec, keys, records};

/// What the writer remembers between commits.
#[derive(Default)]
pub struct Ingest {
    listings: HashMap<SourceId, Listing>,
    /// Checkpoints not yet stored. They go with the next commit, whatever causes it.
    checkpoints: HashMap<SourceId, Option<Checkpoint>>,
}

struct Listing {
    origin: Origin,
    /// Logged ahead of the first difference.
    gap: Option<Gap>,
    /// The keys listed so far, if the store held anything that might be missing from them.
    seen: Option<HashSet<Box<[u8]>>>,
    /// Where the search for missing objects goes on.
    swept_to: Vec<u8>,
}

/// Whether a change scans the store, which does not see the writes of an unfinished commit.
pub fn needs_own_commit(change: &Change) -> bool {
    matches!(change, Change::ListStarted { .. } | Change::ListFinished { .. } | Change::Unavailable { .. })
}

impl Ingest {
    pub fn has_checkpoints(&self) -> bool {
        !self.checkpoints.is_empty()
    }

    pub fn store_checkpoints(&mut self, pending: &mut PendingCommit<'_>) -> Read<()> {
        for (source, checkpoint) in self.checkpoints.drain() {
            let listed = position(pending, &source)?.and_then(|position| position.listed);
            put_position(
                pending,
                &source,
                checkpoint.map(|checkpoint| Position { checkpoint, listed, is_void: false }),
            )?;
        }
        Ok(())
    }

    /// Returns the change if the pending commit filled up before all of it was applied.
    pub fn apply(&mut self, pending: &mut PendingCommit<'_>, now: Time, change: Change) -> Read<Option<Change>> {
        let time = now.max(pending.head.time);
        let mut log = Recorder::new(pending, time);
        // Times never fall. So while the clock is behind the log, an event happens before the time that it gets.
        let marked = |origin: Origin| if time.since(now) > CLOCK_TOLERANCE { Origin::CaughtUp } else { origin };
        match change {
            Change::ListStarted { source, purpose } => self.start_list(&mut log, &source, purpose)?,
            Change::Listed { source, seen } => {
                let Some(listing) = self.listings.get_mut(&source) else { return Ok(None) };
                (log.origin, log.gap) = (listing.origin, Some((&source, &mut listing.gap)));
                for observed in seen {
                    if let Some(keys) = &mut listing.seen {
                        keys.insert(keys::object(&observed.version.object.key).into());
                    }
                    log.observe(observed)?;
                }
            }
            Change::ListFinished { source, checkpoint } => {
                if !self.finish_list(log.pending, time, &source)? {
                    return Ok(Some(Change::ListFinished { source, checkpoint }));
                }
                log.set_state(&source, SourceState::Listed)?;
                self.store_checkpoints(log.pending)?;
                let listed = checkpoint.as_ref().map(|checkpoint| checkpoint.contact);
                let standing = position(log.pending, &source)?.filter(|it| !it.is_void).map(|it| it.checkpoint);
                if checkpoint.is_some() {
                    log.pending.head.contact = log.pending.head.contact.max(now);
                }
                let checkpoint = checkpoint.map(|new| standing.unwrap_or(new));
                let position = checkpoint.map(|checkpoint| Position { checkpoint, listed, is_void: false });
                put_position(log.pending, &source, position)?;
            }
            Change::Watched { source, seen, checkpoint, origin } => {
                log.origin = marked(origin);
                log.observe(*seen)?;
                self.checkpoints.insert(source, Some(checkpoint));
            }
            Change::Deleted { source, key, last, checkpoint, origin } => {
                log.origin = marked(origin);
                last.map(|last| log.observe_last(*last)).transpose()?;
                log.delete(&key, Some(&checkpoint.resource_version))?;
                self.checkpoints.insert(source, Some(checkpoint));
            }
            Change::Bookmark { source, checkpoint } => {
                log.set_state(&source, SourceState::Listed)?;
                self.checkpoints.insert(source, Some(checkpoint));
            }
            Change::Unavailable { source, state } => {
                if state == SourceState::NotServed && !self.empty_out(&mut log, &source)? {
                    return Ok(Some(Change::Unavailable { source, state }));
                }
                self.listings.remove(&source);
                // A watch that was only forbidden can resume once it is allowed again.
                if log.state(&source)? != Some(state) && state != SourceState::Forbidden {
                    self.checkpoints.insert(source.clone(), None);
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
            Change::Attributed(class, identity) => {
                let key = Identity::key_of(&identity.written().namespace, identity.event);
                log.pending.log(class, class, &key, None, &Entry::own(time, Action::Identity(*identity)))?;
            }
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

    /// What an older format kept of an object is less than a list would bring, whatever its version.
    pub fn list_if_stored(
        &mut self,
        pending: &PendingCommit<'_>,
        source: &SourceId,
        stamps: &[Option<Stamp>],
    ) -> Read<Vec<bool>> {
        let mut seen = self.listings.get_mut(source).and_then(|listing| listing.seen.as_mut());
        let mut list = |stamp: &Option<Stamp>| {
            let (Some(seen), Some(stamp)) = (&mut seen, stamp) else { return Ok(false) };
            let current = pending.current(&stamp.key)?.filter(|current| current.seq > pending.catalogue.migrated);
            let is_stored = current.is_some_and(|current| stamp.is_kept_as(&current.version.object.meta));
            seen.extend(is_stored.then(|| keys::object(&stamp.key).into()));
            Ok(is_stored)
        };
        stamps.iter().map(&mut list).collect()
    }

    fn start_list(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId, purpose: ListPurpose) -> Read<()> {
        self.store_checkpoints(log.pending)?;
        let position = position(log.pending, source)?;
        let holds_objects = log.pending.db.scan(Tree::State, &prefix(source), &[]).next().is_some();
        let state = log.state(source)?;
        let was_listed = matches!(state, Some(SourceState::Listed | SourceState::Unwatched));
        let has_past = holds_objects || was_listed || position.is_some();

        let (ListPurpose::Recover(reason) | ListPurpose::Compare(reason)) = purpose;
        let since = match (position, reason) {
            // The periodic comparison can tell only that the watch went wrong after the last list.
            (Some(position), GapCause::Reconciled) => position.listed,
            (Some(position), _) => Some(position.checkpoint.contact),
            (None, GapCause::NewSnapshot) => Some(log.pending.head.contact),
            (None, _) => None,
        };
        let is_later_dump = reason == GapCause::NewSnapshot && log.pending.head.ready;
        let mut gap = (has_past || is_later_dump).then_some(Gap { reason, since });
        if let ListPurpose::Recover(_) = purpose {
            void_positions(log.pending, source)?;
            if let Some(gap) = gap.take() {
                log.gap(source, gap)?;
            }
            if state != Some(SourceState::Listed) {
                log.set_state(source, SourceState::Pending)?;
            }
        }
        let origin = if has_past { Origin::Inferred } else { Origin::FirstList };
        let seen = holds_objects.then(HashSet::new);
        self.listings.insert(source.clone(), Listing { origin, gap, seen, swept_to: Vec::new() });
        Ok(())
    }

    /// Deletes what the list did not have. Returns false if the pending commit filled up first.
    fn finish_list(&mut self, pending: &mut PendingCommit<'_>, time: Time, source: &SourceId) -> Read<bool> {
        if let Some(Listing { origin, gap, seen: Some(seen), swept_to }) = self.listings.get_mut(source) {
            let stored = pending.db.scan(Tree::State, &prefix(source), swept_to);
            let mut log = Recorder { pending, time, origin: *origin, gap: Some((source, gap)) };
            for entry in stored {
                let (key, _) = entry?;
                if log.pending.is_full() {
                    *swept_to = key.to_vec();
                    return Ok(false);
                }
                if !seen.contains(&*key) {
                    log.delete(&keys::Parts(&key).object()?, None)?;
                }
            }
        }
        self.listings.remove(source);
        Ok(true)
    }

    /// A kind that is no longer served has no objects: that is a list with nothing in it.
    fn empty_out(&mut self, log: &mut Recorder<'_, '_>, source: &SourceId) -> Read<bool> {
        if self.listings.get(source).is_none_or(|listing| listing.swept_to.is_empty()) {
            self.start_list(log, source, ListPurpose::Compare(GapCause::DefinitionChanged))?;
        }
        self.finish_list(log.pending, log.time, source)
    }
}

fn prefix(source: &SourceId) -> Vec<u8> {
    keys::range(Range::of_source(source)).0
}
