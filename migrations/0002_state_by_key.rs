//! The reader of format 2. That format is frozen, and so is this.
//!
//! Its segments and backups are as they are now. In its sled, the log's blocks are not compressed, and the
//! positions are in a tree named `checkpoints`. The state has a key for each object, and like the index says nothing
//! that the log does not.

use std::fs;
use std::path::Path;

use super::progress::Progress;
use super::verify;
use crate::model::Read;
use crate::store::committed::Contents;
use crate::store::engine::batch::{Batch, Tree};
use crate::store::engine::db::Db;
use crate::store::engine::folder::{Folder, SEGMENTS, SLED};
use crate::store::engine::guarded::{Load, Sled};
use crate::store::engine::positions::StoredPosition;
use crate::store::error::{Doing, StoreError};
use crate::store::segment;

/// Fills the folder of a new store.
pub fn migrate(old: &Folder, store: &Path, progress: Progress<'_>) -> Result<(), StoreError> {
    let sled = old.open_sled(Load::Usual)?;
    let positions = sled.scan("checkpoints", &[], &[])?;
    let positions = positions.map(|entry| entry.and_then(|(source, stored)| StoredPosition::decode(&source, &stored)));
    let (positions, db) = (positions.collect::<Read<_>>()?, Db::new(sled)?);
    let contents =
        Contents { positions, ..Contents::read_log(&db, &old.segments(), |block| Ok(block.bytes.clone().into()))? };
    old.check_mark(contents.head.seq)?;
    let mut claims = Batch::default();
    for claim in db.scan(Tree::Claims, &[], &[]) {
        claim.map(|(id, claim)| claims.put(Tree::Claims, id.to_vec(), claim))?;
    }
    drop(db);

    let segments = store.join(SEGMENTS);
    for path in segment::files(&old.segments()) {
        let new = segments.join(path.file_name().unwrap_or_default());
        // A link takes no room, but not every volume has links, and none reaches another volume.
        let original = fs::canonicalize(&path).doing("read", &path)?;
        fs::hard_link(original, &new).or_else(|_| fs::copy(&path, &new).map(drop)).doing("write", &new)?;
    }
    let db = Db::new(Sled::open(&store.join(SLED))?)?;
    contents.fill(&db, progress).map_err(|error| verify::as_damage(&contents.history, error.into()))?;
    Ok(db.commit(&claims, contents.head).map(drop)?)
}
