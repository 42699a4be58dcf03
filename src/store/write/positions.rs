//! Where each source's watch resumes, as a pending commit has it.

use std::sync::Arc;

use super::PendingCommit;
use crate::model::{Position, Read, SourceId, Time};
use crate::store::engine::batch::Tree;
use crate::store::engine::positions::{self, StoredPosition};
use crate::store::format::trail::{Mark, Trail};

impl PendingCommit<'_> {
    pub(super) fn put_position(&mut self, source: &SourceId, stored: Option<StoredPosition>) -> Read<()> {
        let Some(stored) = stored else {
            self.positions.remove(source);
            self.batch.remove(Tree::Positions, positions::key(source));
            return Ok(());
        };
        self.head.contact = self.head.contact.max(stored.position.contact);
        stored.put(&mut self.batch, source)?;
        self.positions.insert(source.clone(), stored);
        Ok(())
    }

    /// The log must have all of the source's events up to the position. `listed` is the time of a list that has ended.
    pub(super) fn move_position(
        &mut self,
        source: &SourceId,
        position: Option<Position>,
        listed: Option<Time>,
    ) -> Read<()> {
        let Some(position) = position else { return self.put_position(source, None) };
        let last = self.positions.get(source);
        let mut trail = last.map(|last| Arc::clone(&last.trail)).unwrap_or_default();
        if trail.current.is_none() {
            let trail = Arc::make_mut(&mut trail);
            if last.is_some_and(|last| last.position.basis != position.basis) {
                trail.ended.clear();
            }
            (trail.current, trail.awaited, trail.is_retired) = (Some(Mark::of(&position, self.head.seq)), None, false);
        }
        let listed = listed.or_else(|| last?.listed);
        self.put_position(source, Some(StoredPosition { position, listed, is_void: false, trail }))
    }

    pub(super) fn edit_trail(&mut self, source: &SourceId, edit: impl FnOnce(&mut Trail, &Position)) -> Read<()> {
        let Some(mut stored) = self.positions.get(source).cloned() else { return Ok(()) };
        edit(Arc::make_mut(&mut stored.trail), &stored.position);
        self.put_position(source, Some(stored))
    }

    /// A replica that was down may yet ask for the events that came before its kind ceased to be served.
    pub(super) fn retire_position(&mut self, source: &SourceId) -> Read<()> {
        let Some(mut stored) = self.positions.get(source).cloned() else { return Ok(()) };
        let trail = Arc::make_mut(&mut stored.trail);
        trail.end(Mark::of(&stored.position, self.head.seq));
        trail.is_retired = true;
        self.put_position(source, Some(StoredPosition { is_void: true, ..stored }))
    }

    /// Notes which of a peer's states is being taken in.
    pub(super) fn await_state(&mut self, source: &SourceId, peers: Position) -> Read<()> {
        let awaited = Some(peers.resource_version.clone());
        if self.positions.get(source).is_none_or(|stored| stored.trail.is_retired) {
            let unlisted = StoredPosition { position: peers, listed: None, is_void: true, trail: Arc::default() };
            self.put_position(source, Some(unlisted))?;
        }
        self.edit_trail(source, |trail, _| trail.awaited = awaited)
    }

    /// A list moves its objects past the position of every source that has any of them: its own, and
    /// that of a wider or narrower scope to which the settings may return.
    pub(super) fn void_positions(&mut self, listed: &SourceId) -> Read<()> {
        for (source, mut stored) in self.positions.clone() {
            let scopes = [&source.namespace, &listed.namespace];
            if source.kind == listed.kind && (source == *listed || scopes.iter().any(|scope| scope.is_empty())) {
                Arc::make_mut(&mut stored.trail).end(Mark::of(&stored.position, self.head.seq));
                self.put_position(&source, Some(StoredPosition { is_void: true, ..stored }))?;
            }
        }
        Ok(())
    }
}
