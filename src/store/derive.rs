//! State and indexes, made again from the log alone.
//!
//! Each object's entries are replayed through the same [`Draft::replace`] that wrote them.

use std::path::Path;

use super::db::{Db, Tree};
use super::draft::Draft;
use super::folder::Folder;
use super::head::Head;
use super::keys::{self, StreamId};
use super::stream::Stream;
use super::{Mode, Progress, StoreError, codec, log, migrate, upkeep, verify};
use crate::model::{Class, Key, Object, Seq};
use crate::rules::Read;

/// Replaces a stopped store's state and indexes. Returns the last sequence number.
pub fn rebuild(path: &Path, progress: Progress<'_>) -> Result<Seq, StoreError> {
    let folder = Folder::lock(path, Mode::Inspect)?;
    migrate::to_current_format(&folder)?;
    let old = folder.open_db_despite_damage()?;
    let head = old.head()?;
    folder.check_mark(head.seq)?;
    folder.build(migrate::FORMAT, |new| {
        let a_third = |bytes: u64, total: u64| progress(bytes, 3 * total);
        upkeep::copy(&old, new, &head, is_original, &a_third)?;
        Ok(derive_and_check(new, &a_third)?)
    })?;
    drop(old);
    folder.swap_in()?;
    Ok(head.seq)
}

/// Whether a key is the log's or a checkpoint, rather than derived.
pub fn is_original(tree: Tree, key: &[u8]) -> bool {
    match tree {
        Tree::Meta | Tree::Checkpoints => true,
        Tree::State | Tree::Index | Tree::PastIndex => false,
        Tree::Tails | Tree::Blocks => !Class::ALL.iter().any(|class| key.starts_with(&keys::mentions_of(*class))),
    }
}

/// Commits a draft if it is full, and starts the next.
pub fn roll(draft: &mut Draft<'_>) -> Read<()> {
    if draft.is_full() {
        let next = Draft::new(draft.db, draft.head.clone());
        finish(std::mem::replace(draft, next))?;
    }
    Ok(())
}

pub fn finish(draft: Draft<'_>) -> Read<Head> {
    let db = draft.db;
    let commit = draft.finish()?;
    db.commit(&commit.batch, commit.head)
}

/// Fills in a store that holds only a log, in two passes. Deriving alone does not read all of the
/// log, and would pass a damaged one off as mended.
pub fn derive_and_check(db: &Db, progress: Progress<'_>) -> Read<()> {
    derive(db, progress)?;
    let report = verify::check(db, progress)?;
    report.damage.into_iter().chain(report.mismatches).next().map_or(Ok(()), |problem| Err(codec::damaged(problem)))
}

fn derive(db: &Db, progress: Progress<'_>) -> Read<()> {
    let mut draft = Draft::new(db, db.head()?);
    let total = draft.head.logical_bytes;
    for stream in Stream::scan(db, &[], &[]) {
        let stream = stream?;
        match StreamId::decode(stream.id())? {
            StreamId::Entries(class, key) if class == Class::primary(&key.kind) => {
                replay(db, &mut draft, &key, &stream)?
            }
            StreamId::Journal(class) => {
                for line in stream.after(0) {
                    let line = line?;
                    draft.mention(class, &line.journal_key()?, line.seq)?;
                    roll(&mut draft)?;
                }
            }
            _ => {}
        }
        roll(&mut draft)?;
        progress(stream.stored_bytes()?, total);
    }
    finish(draft).map(drop)
}

/// Writes what one object's entries in `log` make of state and indexes.
pub fn replay(log: &Db, draft: &mut Draft<'_>, key: &Key, stream: &Stream<'_>) -> Read<()> {
    let mut before: Option<Object> = None;
    for item in stream.after(0) {
        let item = item?;
        let version = item.entry(key)?.what.into_version();
        if before.is_some() || version.is_some() {
            draft.replace(key, before.as_ref(), version.as_ref(), item.seq)?;
        }
        before = version.map(|version| version.object);
    }
    // A status update is in another stream. It moves the state, but never an index.
    if let Some(object) = &before
        && let Some((seq, version)) = log::version_at(log, key, Seq::MAX)?
    {
        draft.replace(key, Some(object), Some(&version), seq)?;
    }
    Ok(())
}
