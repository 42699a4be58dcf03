//! Opens a data folder, whatever it holds: nothing, an older format, or a damaged store.
//!
//! A migration fills a new store, which replaces the old only when it is complete and checked. So a
//! kill halfway costs only the time.

use std::path::Path;

use super::derive::Contents;
use super::import::Import;
use super::{Progress, UNWATCHED, format_1, recover, verify};
use crate::model::Seq;
use crate::store::engine::db::Load;
use crate::store::engine::folder::{Folder, Mode, SEGMENTS, SLED};
use crate::store::engine::hot::Hot;
use crate::store::format::FORMAT;
use crate::store::format::head::Head;
use crate::store::{Snapshot, StoreError};

pub fn open(path: &Path, mode: Mode, progress: Progress<'_>) -> Result<(Folder, Snapshot), StoreError> {
    let mut folder = Folder::lock(path, mode)?;
    if mode == Mode::Inspect && folder.format()? != Some(FORMAT) {
        folder = folder.into_copy(|original, copy| to_current_format(original, copy, progress))?;
    }
    let snapshot = match to_current_format(&folder, &folder, progress).and_then(|()| load(&folder)) {
        Err(error) if mode != Mode::Inspect && error.damage().is_some() => {
            recover(&folder, error.damage().unwrap_or_default())?
        }
        loaded => loaded?,
    };
    Ok((folder, snapshot))
}

/// Opens a store of the current format.
pub fn load(folder: &Folder) -> Result<Snapshot, StoreError> {
    folder.check_undamaged()?;
    let mut snapshot = load_log(folder)?;
    snapshot.db.hot = Some(Hot::new());
    snapshot.load_sources()?;
    Ok(snapshot)
}

fn load_log(folder: &Folder) -> Result<Snapshot, StoreError> {
    let snapshot = Snapshot::open(folder.open_sled(Load::Usual)?, &folder.segments())?;
    folder.check_mark(snapshot.head.seq)?;
    Ok(snapshot)
}

/// The two may be the same folder.
fn to_current_format(old: &Folder, new: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    match old.format()? {
        None => {
            old.check_mark(0)?;
            let empty = Contents { head: Head { store_id: Head::new_id(), ..Head::default() }, ..Contents::default() };
            new.replace_store(|store| Ok(empty.write_sled(&store.join(SLED), UNWATCHED)?))
        }
        Some(1) => {
            old.check_undamaged()?;
            migrate(old, new, progress)
        }
        Some(_) => Ok(()),
    }
}

fn migrate(old: &Folder, new: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    new.replace_store(|store| {
        let mut import = Import::new(&store.join(SEGMENTS));
        let contents = format_1::read_store(old, &mut import, progress)?;
        old.check_mark(contents.head.seq)?;
        import.finish(contents, progress)?.write_sled(&store.join(SLED), progress)?;
        verify::require_sound(store, progress)
    })
}

/// Replaces a stopped store's state and indexes. Returns the last sequence number.
pub fn rebuild(path: &Path, progress: Progress<'_>) -> Result<Seq, StoreError> {
    let folder = Folder::lock(path, Mode::Inspect)?;
    match folder.format()? {
        // A migration reads only the log too.
        Some(1) => migrate(&folder, &folder, progress)?,
        _ => {
            // Deriving reads little of the log, and would pass a damaged one off as mended.
            verify::require_sound_log(&load_log(&folder)?, progress)?;
            rebuild_sled(&folder, progress)?;
        }
    }
    Ok(load(&folder)?.head.seq)
}

pub(super) fn rebuild_sled(folder: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    let contents = load_log(folder)?.into_contents()?;
    let rebuilt = folder.replace_sled(|new| Ok(contents.write_sled(new, progress)?));
    rebuilt.map_err(|error| verify::as_damage(&contents.history, error))
}
