//! Opens a data folder, whatever it holds: nothing, an older format, or a damaged store.
//!
//! A migration fills a new store, which replaces the old only when it is complete. So a
//! kill halfway costs only the time.
//!
//! From format 2 the segments are linked where the volume allows that, so only a second sled needs room.

use std::path::Path;

use super::import::Import;
use super::load::load;
use super::progress::{Progress, UNWATCHED};
use super::recover::recover;
use super::{format_1, format_2, verify};
use crate::store::committed::{Committed, Contents};
use crate::store::engine::db::Db;
use crate::store::engine::folder::{Folder, Mode, SEGMENTS, SLED};
use crate::store::error::StoreError;
use crate::store::format::FORMAT;
use crate::store::format::head::Head;

pub fn open(path: &Path, mode: Mode, progress: Progress<'_>) -> Result<(Folder, (Db, Committed)), StoreError> {
    let folder = if mode == Mode::Inspect { in_current_format(path, progress)? } else { Folder::lock(path, mode)? };
    let opened = match to_current_format(&folder, &folder, progress).and_then(|()| load(&folder)) {
        Err(error) if mode != Mode::Inspect && error.damage().is_some() => {
            recover(&folder, error.damage().unwrap_or_default(), None)?
        }
        loaded => loaded?,
    };
    Ok((folder, opened))
}

/// For reading: the folder itself or, if that has an older format, a migrated copy.
pub fn in_current_format(path: &Path, progress: Progress<'_>) -> Result<Folder, StoreError> {
    let folder = Folder::lock_for_reading(path)?;
    match folder.format()? {
        Some(FORMAT) => Ok(folder),
        _ => folder.into_copy(|original, copy| to_current_format(original, copy, progress)),
    }
}

/// `old` and `new` may be the same folder.
fn to_current_format(old: &Folder, new: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    match old.format()? {
        None => {
            old.check_mark(0)?;
            let empty = Contents { head: Head { store_id: Head::new_id(), ..Head::default() }, ..Contents::default() };
            new.replace_store(|store| Ok(empty.write_sled(&store.join(SLED), UNWATCHED)?))
        }
        Some(FORMAT) => Ok(()),
        Some(1) => old.check_undamaged().and_then(|()| migrate(old, new, 1, progress)),
        Some(format) => migrate(old, new, format, progress),
    }
}

pub fn migrate(old: &Folder, new: &Folder, format: u32, progress: Progress<'_>) -> Result<(), StoreError> {
    new.replace_store(|store| {
        if format == 2 {
            return format_2::migrate(old, store, progress);
        }
        let mut import = Import::new(&store.join(SEGMENTS));
        let contents = format_1::read_store(old, &mut import, progress)?;
        old.check_mark(contents.head.seq)?;
        import.finish(contents, progress)?.write_sled(&store.join(SLED), progress)?;
        verify::require_sound(store, progress)
    })
}
