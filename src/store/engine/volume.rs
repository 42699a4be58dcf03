//! The room on the data folder's volume, and the reserve: a file that is given up when there is no other room.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::Path;

use bytesize::ByteSize;

use super::files::private_file;
use crate::store::error::{Doing, StoreError};

const RESERVE: &str = "reserve";
const RESERVE_STEP: u64 = 256 << 10;
/// Below this much free space no event is written. It leaves room for sled's own housekeeping.
pub const MIN_FREE_BYTES: u64 = 2 << 20;

/// The volume that holds this data folder.
#[derive(Clone, Copy)]
pub struct Volume<'a>(pub(super) &'a Path);

impl Volume<'_> {
    pub fn free_bytes(self) -> u64 {
        rustix::fs::statvfs(self.0).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    pub fn total_bytes(self) -> u64 {
        rustix::fs::statvfs(self.0).map_or(u64::MAX, |disk| disk.f_blocks.saturating_mul(disk.f_frsize))
    }

    pub fn require_free(self, bytes: u64) -> Result<(), StoreError> {
        match self.free_bytes() {
            free if free >= bytes => Ok(()),
            free => {
                let (folder, free) = (self.0.display(), ByteSize(free));
                Err(StoreError::Refused(format!("the disk that holds {folder} is full ({free} free)")))
            }
        }
    }

    /// Grows the reserve to `bytes`, if the disk can spare them.
    pub fn keep_reserve(self, bytes: u64) -> Result<(), StoreError> {
        if self.free_bytes() < bytes + 2 * MIN_FREE_BYTES { Ok(()) } else { self.grow_reserve(bytes) }
    }

    /// Runs work that must succeed on a full disk too, and that needs no more room than the reserve has.
    pub fn drawing_on_reserve<T>(self, work: impl FnOnce() -> T) -> T {
        let reserve = self.reserve_bytes();
        if self.free_bytes() >= reserve {
            return work();
        }
        self.release_reserve();
        let outcome = work();
        // What is left is taken back before a neighbour takes it, so that the next start works too.
        self.grow_reserve(reserve.min(self.free_bytes().saturating_sub(RESERVE_STEP))).ok();
        outcome
    }

    pub fn release_reserve(self) {
        fs::remove_file(self.0.join(RESERVE)).ok();
    }

    fn reserve_bytes(self) -> u64 {
        fs::metadata(self.0.join(RESERVE)).map_or(0, |file| file.len())
    }

    fn grow_reserve(self, bytes: u64) -> Result<(), StoreError> {
        let (path, held) = (self.0.join(RESERVE), self.reserve_bytes());
        let bytes = bytes / RESERVE_STEP * RESERVE_STEP;
        if held >= bytes {
            return Ok(());
        }
        // The filler is random, because a compressing file system stores zeros in no space at all.
        let mut filler = vec![0; RESERVE_STEP as usize];
        fastrand::fill(&mut filler);
        let file = private_file(&path)?;
        (held..bytes).step_by(filler.len()).try_for_each(|at| file.write_all_at(&filler, at)).doing("write", &path)
    }
}
