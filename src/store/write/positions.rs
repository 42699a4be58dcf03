//! Where each source's watch resumes, as a pending commit has it.

use super::PendingCommit;
use crate::model::{Read, SourceId};
use crate::store::engine::batch::Tree;
use crate::store::engine::positions::{self, StoredPosition};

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

    /// A list moves its objects past the position of every source that has any of them: its own, and
    /// that of a wider or narrower scope to which the settings may return.
    pub(super) fn void_positions(&mut self, listed: &SourceId) -> Read<()> {
        for (source, stored) in self.positions.clone() {
            let scopes = [&source.namespace, &listed.namespace];
            if source.kind == listed.kind && (source == *listed || scopes.iter().any(|scope| scope.is_empty())) {
                self.put_position(&source, Some(StoredPosition { is_void: true, ..stored }))?;
            }
        }
        Ok(())
    }
}
