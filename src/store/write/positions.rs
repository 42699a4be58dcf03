//! Where each source's watch resumes, as a pending commit has it.

use super::PendingCommit;
use crate::model::SourceId;
use crate::rules::Read;
use crate::store::engine::batch::Tree;
use crate::store::engine::state::Position;
use crate::store::format::keys;

pub fn position(pending: &PendingCommit<'_>, source: &SourceId) -> Read<Option<Position>> {
    let stored = pending.db.get_after(&pending.batch, Tree::Checkpoints, &keys::object(&source.gap_key()))?;
    stored.map(|stored| Position::decode(&stored)).transpose()
}

pub fn put_position(pending: &mut PendingCommit<'_>, source: &SourceId, position: Option<Position>) -> Read<()> {
    let key = keys::object(&source.gap_key());
    let Some(position) = position else {
        pending.batch.remove(Tree::Checkpoints, key);
        return Ok(());
    };
    pending.head.contact = pending.head.contact.max(position.checkpoint.contact);
    pending.batch.put(Tree::Checkpoints, key, position.encode()?);
    Ok(())
}

/// A list moves its objects past the checkpoint of every source that has any of them: its own, and
/// that of a wider or narrower scope to which the settings may return.
pub fn void_positions(pending: &mut PendingCommit<'_>, listed: &SourceId) -> Read<()> {
    let scopes = if listed.namespace.is_empty() {
        let stored = pending.db.keys_after(&pending.batch, Tree::Checkpoints, &keys::kind(&listed.kind))?;
        stored.iter().map(|key| Ok(keys::Parts(key).object()?.namespace)).collect::<Read<_>>()?
    } else {
        vec![String::new(), listed.namespace.clone()]
    };
    for source in scopes.into_iter().map(|namespace| SourceId { kind: listed.kind.clone(), namespace }) {
        if let Some(position) = position(pending, &source)? {
            put_position(pending, &source, Some(Position { is_void: true, ..position }))?;
        }
    }
    Ok(())
}
