//! The commands on a stopped store: `verify` changes nothing, and `rebuild` only what is derived.

use std::path::Path;

use super::load::{load, load_log, rebuild_sled};
use super::open::{in_current_format, migrate};
use super::progress::Progress;
use super::verify::{Report, check, require_sound_log};
use crate::model::{ReadError, Seq};
use crate::store::engine::folder::{Folder, Mode};
use crate::store::error::StoreError;
use crate::store::format::FORMAT;

pub fn verify(path: &Path, progress: Progress<'_>) -> Result<Report, StoreError> {
    let checked = in_current_format(path, progress).and_then(|folder| {
        folder.check_undamaged()?;
        let (db, contents) = load_log(&folder)?;
        check(&db, &contents, progress)
    });
    match checked {
        Err(StoreError::Read(ReadError::Damaged(cause))) => Ok(Report { damage: vec![cause], ..Report::default() }),
        checked => checked,
    }
}

/// Replaces a stopped store's state and indexes. Returns the last sequence number.
pub fn rebuild(path: &Path, progress: Progress<'_>) -> Result<Seq, StoreError> {
    let folder = Folder::lock(path, Mode::Inspect)?;
    match folder.format()? {
        // A migration reads only the log too.
        Some(format @ ..FORMAT) => migrate(&folder, &folder, format, progress)?,
        _ => {
            // Deriving reads little of the log, and would pass a damaged one off as mended.
            require_sound_log(&load_log(&folder)?.1, progress)?;
            rebuild_sled(&folder, progress)?;
        }
    }
    Ok(load(&folder)?.1.head.seq)
}
