//! The commands on a stopped store: `verify` changes nothing, and `rebuild` only what is derived.

use std::path::Path;

use super::load::{load, load_log, rebuild_sled};
use super::open::{migrate, open};
use super::progress::Progress;
use super::verify::{Report, check, require_sound_log};
use crate::model::Seq;
use crate::rules::ReadError;
use crate::store::engine::folder::{Folder, Mode};
use crate::store::error::StoreError;

pub fn verify(path: &Path, progress: Progress<'_>) -> Result<Report, StoreError> {
    let checked = open(path, Mode::Inspect, progress).and_then(|(_folder, live)| {
        let report = check(&live, progress);
        drop(live);
        report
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
        Some(1) => migrate(&folder, &folder, progress)?,
        _ => {
            // Deriving reads little of the log, and would pass a damaged one off as mended.
            require_sound_log(&load_log(&folder)?, progress)?;
            rebuild_sled(&folder, progress)?;
        }
    }
    Ok(load(&folder)?.head.seq)
}
