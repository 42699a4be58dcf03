//! Opens a store of the current format as it stands, or with its sled filled anew from its log.

use super::progress::Progress;
use super::verify;
use crate::store::committed::{Committed, Contents};
use crate::store::engine::db::Db;
use crate::store::engine::folder::Folder;
use crate::store::engine::guarded::Load;
use crate::store::error::StoreError;

pub fn load(folder: &Folder) -> Result<(Db, Committed), StoreError> {
    folder.check_undamaged()?;
    let (db, contents) = load_log(folder)?;
    let committed = Committed::read(&db, contents)?;
    Ok((db, committed))
}

/// Reads nothing of what is derived from the log.
pub fn load_log(folder: &Folder) -> Result<(Db, Contents), StoreError> {
    let db = Db::new(folder.open_sled(Load::Usual)?)?;
    let contents = Contents::read(&db, &folder.segments())?;
    folder.check_mark(contents.head.seq)?;
    Ok((db, contents))
}

pub fn rebuild_sled(folder: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    let (db, contents) = load_log(folder)?;
    drop(db);
    fill_sled(folder, &contents, progress)
}

/// Replaces the folder's sled, which must be closed.
pub fn fill_sled(folder: &Folder, contents: &Contents, progress: Progress<'_>) -> Result<(), StoreError> {
    let rebuilt = folder.replace_sled(|new| Ok(contents.write_sled(new, progress)?));
    rebuilt.map_err(|error| verify::as_damage(&contents.history, error))
}
