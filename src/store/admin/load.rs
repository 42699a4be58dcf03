//! Opens a store of the current format as it stands, or with its sled filled anew from its log.

use super::progress::Progress;
use super::verify;
use crate::store::engine::folder::Folder;
use crate::store::engine::guarded::Load;
use crate::store::engine::read_cache::ReadCache;
use crate::store::error::StoreError;
use crate::store::live::Live;

pub fn load(folder: &Folder) -> Result<Live, StoreError> {
    folder.check_undamaged()?;
    let mut live = load_log(folder)?;
    live.db.cache = Some(ReadCache::new());
    live.load_sources()?;
    Ok(live)
}

pub fn load_log(folder: &Folder) -> Result<Live, StoreError> {
    let live = Live::open(folder.open_sled(Load::Usual)?, &folder.segments())?;
    folder.check_mark(live.head.seq)?;
    Ok(live)
}

pub fn rebuild_sled(folder: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    let contents = load_log(folder)?.into_contents()?;
    let rebuilt = folder.replace_sled(|new| Ok(contents.write_sled(new, progress)?));
    rebuilt.map_err(|error| verify::as_damage(&contents.history, error))
}
