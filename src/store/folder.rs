//! The data folder.
//!
//! ```text
//! lock         held by the one process that uses the folder
//! mark         the last synced sequence number, by which a silent rollback is noticed
//! reserve      space that is given up when the disk is too full to open sled
//! store/       `format`, and `sled/`
//! damaged-*/   a store that was set aside, with the cause
//! ```
//!
//! `store/` is only ever replaced whole: a migration, rewrite, rebuild or restore fills
//! `store.new/` and then swaps it in, so a kill leaves the old store or the new one.

use std::fs::{self, DirBuilder, File, OpenOptions, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{DirBuilderExt, FileExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::codec::damaged;
use super::db::Db;
use super::{Mode, StoreError, migrate};
use crate::model::{Seq, Time};

const STORE: &str = "store";
const NEW: &str = "store.new";
const OLD: &str = "store.old";
const MARK: &str = "mark";
const RESERVE: &str = "reserve";
const ASIDE: &str = "damaged-";
/// In `store/`: why the store must not be used again.
const DAMAGE: &str = "damage";

/// Below this much free space nothing is written. It leaves room for sled's own housekeeping.
pub const MIN_FREE_BYTES: u64 = 2 << 20;
const RESERVE_STEP: u64 = 256 << 10;

pub struct Folder {
    path: PathBuf,
    pub mode: Mode,
    _lock: File,
}

pub trait Doing<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T, StoreError>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T, StoreError> {
        self.map_err(|cause| StoreError::Io { action: format!("{action} {}", path.display()), cause })
    }
}

fn private_file(path: &Path) -> Result<File, StoreError> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path).doing("write", path)
}

fn private_folder(path: &Path) -> Result<(), StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).doing("create", path)
}

fn remove_folder(path: &Path) -> Result<(), StoreError> {
    if path.exists() { fs::remove_dir_all(path).doing("remove", path) } else { Ok(()) }
}

fn sync(path: &Path) -> Result<(), StoreError> {
    File::open(path).and_then(|file| file.sync_all()).doing("sync", path)
}

impl Folder {
    pub fn lock(path: &Path, mode: Mode) -> Result<Self, StoreError> {
        // Before anything is created, so that a refused folder is left as it was.
        migrate::refuse_newer(path, read_format(path).ok().flatten())?;
        if mode == Mode::Inspect && ![STORE, OLD, MARK].iter().any(|name| path.join(name).exists()) {
            return Err(StoreError::Refused(format!("{} holds no vpa-index store", path.display())));
        }
        private_folder(path)?;
        // A folder with other people's files is left alone, as is a volume that we don't own.
        if fs::read_dir(path).doing("read", path)?.next().is_none() {
            fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
        }
        let lock = private_file(&path.join("lock"))?;
        match lock.try_lock() {
            Ok(()) => {}
            Err(TryLockError::WouldBlock) => return Err(StoreError::InUse(path.to_owned())),
            Err(TryLockError::Error(cause)) => return Err(cause).doing("lock", path),
        }
        let folder = Self { path: path.to_owned(), mode, _lock: lock };
        folder.finish_swap()?;
        Ok(folder)
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// `None` where there is no store yet.
    pub fn format(&self) -> Result<Option<u32>, StoreError> {
        read_format(&self.path)
    }

    pub fn open_db(&self) -> Result<Db, StoreError> {
        match fs::read_to_string(self.path.join(STORE).join(DAMAGE)) {
            Ok(cause) => Err(damaged(cause).into()),
            Err(_) => self.open_db_despite_damage(),
        }
    }

    /// For `rebuild`: the damage may lie outside the log.
    pub fn open_db_despite_damage(&self) -> Result<Db, StoreError> {
        let store = self.path.join(STORE);
        // A kill during an earlier open leaves these, and sled can then fail to open.
        for entry in fs::read_dir(store.join("sled")).into_iter().flatten().flatten() {
            if entry.file_name().to_string_lossy().ends_with(".generating") {
                fs::remove_file(entry.path()).doing("remove", &entry.path())?;
            }
        }
        // Opening writes a snapshot of about the reserve's size.
        let reserve = self.reserve_held();
        if self.free_bytes() >= reserve {
            return Ok(Db::open(&store.join("sled"))?);
        }
        self.release_reserve();
        let db = Db::open(&store.join("sled"))?;
        // What is left is taken back before a neighbour takes it, so that the next start works too.
        self.grow_reserve(reserve.min(self.free_bytes().saturating_sub(RESERVE_STEP))).ok();
        Ok(db)
    }

    /// Fills a new store beside the current one. [`Self::swap_in`] then makes it the current one.
    pub fn build(&self, format: u32, fill: impl FnOnce(&Db) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let new = self.path.join(NEW);
        remove_folder(&new)?;
        private_folder(&new)?;
        let filled = (|| {
            fill(&Db::open(&new.join("sled"))?)?;
            fs::write(new.join("format"), format!("{format}\n")).doing("write", &new)?;
            ["format", "sled/db", "sled/conf", "sled", ""].iter().try_for_each(|name| sync(&new.join(name)))
        })();
        if filled.is_err() {
            remove_folder(&new)?;
        }
        filled
    }

    /// The current store must be closed.
    pub fn swap_in(&self) -> Result<(), StoreError> {
        let (store, old) = (self.path.join(STORE), self.path.join(OLD));
        if store.exists() {
            fs::rename(&store, &old).doing("rename", &store)?;
        } else {
            private_folder(&old)?;
        }
        self.finish_swap()
    }

    /// `store.old` without `store` means that `store.new` is complete. Otherwise it is a leftover.
    fn finish_swap(&self) -> Result<(), StoreError> {
        let [store, new, old] = [STORE, NEW, OLD].map(|name| self.path.join(name));
        if old.exists() && !store.exists() {
            fs::rename(&new, &store).doing("rename", &new)?;
            sync(&self.path)?;
        }
        remove_folder(&old)?;
        remove_folder(&new)
    }

    /// Makes all commits up to `seq` safe from power loss, which sled's `flush` does not. The mark
    /// is written after, and never synced: one that lags is harmless.
    pub fn sync(&self, seq: Seq) -> Result<(), StoreError> {
        if self.mode == Mode::Temporary {
            return Ok(());
        }
        sync(&self.path.join(STORE).join("sled/db"))?;
        let (path, seq) = (self.path.join(MARK), seq.to_le_bytes());
        let mark = [&seq[..], &crc32fast::hash(&seq).to_le_bytes()].concat();
        private_file(&path)?.write_all_at(&mark, 0).doing("write", &path)
    }

    pub fn check_mark(&self, seq: Seq) -> Result<(), StoreError> {
        let mark = fs::read(self.path.join(MARK)).unwrap_or_default();
        let marked = mark.split_first_chunk().filter(|(seq, crc)| *crc == crc32fast::hash(&seq[..]).to_le_bytes());
        match marked.map(|(seq, _)| Seq::from_le_bytes(*seq)) {
            Some(marked) if marked > seq => Err(damaged(format!(
                "it was truncated or rolled back: its log ends at entry {seq}, but {marked} had been committed"
            ))
            .into()),
            _ => Ok(()),
        }
    }

    pub fn mark_damaged(&self, cause: &str) {
        if let Err(error) = fs::write(self.path.join(STORE).join(DAMAGE), cause) {
            tracing::error!(%error, "cannot note the damage in the data folder");
        }
    }

    /// Moves the store to a folder of its own, which is itself a data folder.
    pub fn set_aside(&self, cause: &str) -> Result<(), StoreError> {
        self.release_reserve();
        let aside = self.path.join(format!("{ASIDE}{}", Time::now().to_string().replace(':', "")));
        private_folder(&aside)?;
        fs::write(aside.join("cause"), format!("{cause}\n")).doing("write", &aside)?;
        for name in [STORE, MARK].into_iter().filter(|name| self.path.join(name).exists()) {
            fs::rename(self.path.join(name), aside.join(name)).doing("rename", &self.path.join(name))?;
        }
        tracing::error!(cause, kept_in = %aside.display(), "the store is damaged; starting afresh, without history");
        Ok(())
    }

    pub fn has_set_aside(&self) -> bool {
        let mut entries = fs::read_dir(&self.path).into_iter().flatten().flatten();
        entries.any(|entry| entry.file_name().to_string_lossy().starts_with(ASIDE))
    }

    pub fn free_bytes(&self) -> u64 {
        rustix::fs::statvfs(&self.path).map_or(u64::MAX, |disk| disk.f_bavail.saturating_mul(disk.f_frsize))
    }

    /// Grows the reserve to `bytes`, if the disk can spare them.
    pub fn keep_reserve(&self, bytes: u64) -> Result<(), StoreError> {
        if self.mode != Mode::Serve || self.free_bytes() < bytes + 2 * MIN_FREE_BYTES {
            return Ok(());
        }
        self.grow_reserve(bytes)
    }

    fn reserve_held(&self) -> u64 {
        fs::metadata(self.path.join(RESERVE)).map_or(0, |file| file.len())
    }

    fn grow_reserve(&self, bytes: u64) -> Result<(), StoreError> {
        let (path, held) = (self.path.join(RESERVE), self.reserve_held());
        let bytes = bytes / RESERVE_STEP * RESERVE_STEP;
        if held >= bytes {
            return Ok(());
        }
        // Random, because a compressing file system stores zeros in no space at all.
        let mut filler = vec![0; RESERVE_STEP as usize];
        fastrand::fill(&mut filler);
        let file = private_file(&path)?;
        (held..bytes).step_by(filler.len()).try_for_each(|at| file.write_all_at(&filler, at)).doing("write", &path)
    }

    pub fn release_reserve(&self) {
        fs::remove_file(self.path.join(RESERVE)).ok();
    }

    /// Without the stores that were set aside: nothing that we do would shrink those.
    pub fn size(&self) -> u64 {
        let entries = walkdir::WalkDir::new(&self.path).min_depth(1).into_iter();
        let ours = entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with(ASIDE));
        ours.flatten()
            .filter_map(|entry| fs::symlink_metadata(entry.path()).ok())
            .map(|file| file.len().max(file.blocks() * 512))
            .sum()
    }
}

fn read_format(folder: &Path) -> Result<Option<u32>, StoreError> {
    let (store, path) = (folder.join(STORE), folder.join(STORE).join("format"));
    match fs::read(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound && !store.exists() => Ok(None),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error).doing("read", &path),
        text => {
            let number = text.ok().and_then(|text| String::from_utf8(text).ok()?.trim().parse().ok());
            let number = number.filter(|number| *number > 0);
            Ok(Some(number.ok_or_else(|| damaged("its format file is missing or unreadable"))?))
        }
    }
}
