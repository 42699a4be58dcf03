//! Opens a data folder, whatever it holds: nothing, an older format, or a damaged store.
//!
//! A migration fills a new store, which replaces the old only when it is complete and checked. So a
//! kill halfway costs only the time.

use std::path::Path;

use super::derive::Contents;
use super::import::Import;
use super::load::load;
use super::progress::{Progress, UNWATCHED};
use super::recover::recover;
use super::{format_1, verify};
use crate::store::engine::folder::{Folder, Mode, SEGMENTS, SLED};
use crate::store::error::StoreError;
use crate::store::format::FORMAT;
use crate::store::format::head::Head;
use crate::store::live::Live;

pub fn open(path: &Path, mode: Mode, progress: Progress<'_>) -> Result<(Folder, Live), StoreError> {
    let mut folder = if mode == Mode::Inspect { Folder::lock_for_reading(path)? } else { Folder::lock(path, mode)? };
    if mode == Mode::Inspect && folder.format()? != Some(FORMAT) {
        folder = folder.into_copy(|original, copy| to_current_format(original, copy, progress))?;
    }
    let live = match to_current_format(&folder, &folder, progress).and_then(|()| load(&folder)) {
        Err(error) if mode != Mode::Inspect && error.damage().is_some() => {
            recover(&folder, error.damage().unwrap_or_default())?
        }
        loaded => loaded?,
    };
    Ok((folder, live))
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

pub fn migrate(old: &Folder, new: &Folder, progress: Progress<'_>) -> Result<(), StoreError> {
    new.replace_store(|store| {
        let mut import = Import::new(&store.join(SEGMENTS));
        let contents = format_1::read_store(old, &mut import, progress)?;
        old.check_mark(contents.head.seq)?;
        import.finish(contents, progress)?.write_sled(&store.join(SLED), progress)?;
        verify::require_sound(store, progress)
    })
}
