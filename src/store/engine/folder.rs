//! The data folder.
//!
//! ```text
//! lock         held by the one process that uses the folder
//! mark         the last synced sequence number, by which a silent rollback is noticed
//! export       how far the log has been shipped
//! reserve      space that is given up when the disk is too full to open sled or to free room
//! store/       `format`, `sled/` and `segments/`
//! damaged-*/   what was set aside, with the cause
//! ```
//!
//! A rollback of the whole folder, as from a volume snapshot, takes `mark` with it. That is a sound older store,
//! and it catches up as a restored one does.

use std::collections::HashMap;
use std::fs::{self, File, Permissions, TryLockError};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use parking_lot::Mutex;
use tempfile::TempDir;

use super::files::{self, Swap, private_file, private_folder};
use super::guarded::{Load, Sled};
use super::volume::Volume;
use crate::model::{Seq, Time};
use crate::store::error::{Doing, StoreError};
use crate::store::format::FORMAT;
use crate::store::format::codec::damaged;

const STORE: &str = "store";
pub const SLED: &str = "sled";
pub const SEGMENTS: &str = "segments";
const LOCK: &str = "lock";
const MARK: &str = "mark";
const EXPORT: &str = "export";
const ASIDE: &str = "damaged-";
/// The file that says why sled's files must not be used again. It lies among them, or beside them in format 1.
const DAMAGE: &str = "damage";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// Create the store if there is none, migrate an older one, and recover a damaged one.
    Serve,
    /// As `Serve`, for a folder that is thrown away afterwards: nothing is synced or reserved.
    Temporary,
    /// The store must exist and is left as it is. Damage is an error.
    Inspect,
}

pub struct Folder {
    path: PathBuf,
    pub mode: Mode,
    /// The size and time of each of sled's files when it was last synced.
    synced: Mutex<HashMap<PathBuf, (u64, Option<SystemTime>)>>,
    _lock: File,
    /// The folder of which this one is a temporary copy. It stays locked.
    original: Option<(Box<Self>, TempDir)>,
}

impl Folder {
    pub fn lock(path: &Path, mode: Mode) -> Result<Self, StoreError> {
        // The check comes before anything is created, so that a refused folder is left as it was.
        require_usable(path, mode)?;
        private_folder(path)?;
        // A folder with other people's files is left alone, as is a volume that we don't own.
        if fs::read_dir(path).doing("read", path)?.next().is_none() {
            fs::set_permissions(path, Permissions::from_mode(0o700)).ok();
        }
        let lock = private_file(&path.join(LOCK))?;
        let folder = Self::holding(path, mode, lock.try_lock().map(|()| lock))?;
        folder.finish_swaps().map(|()| folder)
    }

    /// sled writes even to be read. So a folder that is read-only, such as a mounted snapshot, is read through a
    /// temporary one that has a copy of sled and links to the segments.
    pub fn lock_for_reading(path: &Path) -> Result<Self, StoreError> {
        if files::is_writable(path, STORE) {
            return Self::lock(path, Mode::Inspect);
        }
        require_usable(path, Mode::Inspect)?;
        // A copy of a folder need not have the lock's file.
        let lock = File::open(path.join(LOCK)).or_else(|_| File::open(path)).doing("read", path)?;
        Self::holding(path, Mode::Inspect, lock.try_lock_shared().map(|()| lock))?.into_copy(|original, copy| {
            let is_of_store = |name: &str| name.starts_with(STORE) || name == MARK;
            files::mirror(&original.path, &copy.path, is_of_store, SEGMENTS)?;
            copy.finish_swaps()
        })
    }

    fn holding(path: &Path, mode: Mode, lock: Result<File, TryLockError>) -> Result<Self, StoreError> {
        match lock {
            Ok(lock) => Ok(Self { path: path.to_owned(), mode, synced: Mutex::default(), _lock: lock, original: None }),
            Err(TryLockError::WouldBlock) => Err(StoreError::InUse(path.to_owned())),
            Err(TryLockError::Error(cause)) => Err(cause).doing("lock", path),
        }
    }

    fn finish_swaps(&self) -> Result<(), StoreError> {
        Swap(self.store()).finish()?;
        Swap(self.sled()).finish()
    }

    /// A temporary folder, filled by `fill`, to be read in this one's place.
    pub fn into_copy(self, fill: impl FnOnce(&Self, &Self) -> Result<(), StoreError>) -> Result<Self, StoreError> {
        let temporary = TempDir::with_prefix("vpa-index-").doing("write to", &std::env::temp_dir())?;
        let copy = Self::lock(temporary.path(), Mode::Temporary)?;
        fill(&self, &copy)?;
        Ok(Self { mode: Mode::Inspect, original: Some((Box::new(self), temporary)), ..copy })
    }

    pub fn store(&self) -> PathBuf {
        self.path.join(STORE)
    }

    pub fn sled(&self) -> PathBuf {
        self.store().join(SLED)
    }

    pub fn segments(&self) -> PathBuf {
        self.store().join(SEGMENTS)
    }

    /// `None` where there is no store yet.
    pub fn format(&self) -> Result<Option<u32>, StoreError> {
        read_format(&self.path)
    }

    /// Fails if damage was found while the store was last in use.
    pub fn check_undamaged(&self) -> Result<(), StoreError> {
        let noted = [self.sled(), self.store()].into_iter().find_map(|it| fs::read_to_string(it.join(DAMAGE)).ok());
        noted.map_or(Ok(()), |cause| Err(damaged(cause).into()))
    }

    pub fn note_damage(&self, cause: &str) {
        if let Err(error) = fs::write(self.sled().join(DAMAGE), cause) {
            tracing::error!(%error, "cannot note the damage in the data folder");
        }
    }

    pub fn open_sled(&self, load: Load) -> Result<Sled, StoreError> {
        if !self.sled().exists() {
            return Err(damaged("sled's files are gone").into());
        }
        // Opening writes a snapshot of about the reserve's size.
        Ok(self.volume().drawing_on_reserve(|| Sled::open_for(&self.sled(), load))?)
    }

    /// Fills a new store of the current format, and puts it in the place of any that is there.
    pub fn replace_store(&self, fill: impl FnOnce(&Path) -> Result<(), StoreError>) -> Result<(), StoreError> {
        Swap(self.store()).replace(|new| {
            write_format(new)?;
            fill(new)
        })
    }

    /// Replaces sled's files alone, which must be closed by the time that `fill` returns.
    pub fn replace_sled(&self, fill: impl FnOnce(&Path) -> Result<(), StoreError>) -> Result<(), StoreError> {
        write_format(&self.store())?;
        Swap(self.sled()).replace(fill)
    }

    /// Makes all commits up to `seq` safe from power loss, which sled's `flush` does not: it syncs
    /// no file's size, and none of the files in which it keeps large pages. The mark is written
    /// after, and never synced: one that lags is harmless.
    pub fn sync(&self, seq: Seq) -> Result<(), StoreError> {
        if self.mode == Mode::Temporary {
            return Ok(());
        }
        let (mut synced, mut now_synced) = (self.synced.lock(), HashMap::new());
        for entry in walkdir::WalkDir::new(self.sled()).contents_first(true).into_iter().flatten() {
            let Ok(file) = entry.metadata() else { continue };
            let (path, version) = (entry.into_path(), (file.len(), file.modified().ok()));
            // Times are too coarse to show a write in place, or a file added to a folder.
            let is_new = synced.get(&path) != Some(&version) || path.ends_with("db");
            let has_news = file.is_dir() && now_synced.keys().any(|inside| !synced.contains_key(inside));
            if is_new || has_news {
                files::sync(&path)?;
            }
            now_synced.insert(path, version);
        }
        *synced = now_synced;
        let (path, seq) = (self.path.join(MARK), seq.to_le_bytes());
        let mark = [&seq[..], &crc32fast::hash(&seq).to_le_bytes()].concat();
        private_file(&path)?.write_all_at(&mark, 0).doing("write", &path)
    }

    /// The last synced sequence number, or 0 if none is marked.
    pub fn mark(&self) -> Seq {
        let mark = fs::read(self.path.join(MARK)).unwrap_or_default();
        let marked = mark.split_first_chunk().filter(|(seq, crc)| *crc == crc32fast::hash(&seq[..]).to_le_bytes());
        marked.map_or(0, |(seq, _)| Seq::from_le_bytes(*seq))
    }

    pub fn check_mark(&self, seq: Seq) -> Result<(), StoreError> {
        match self.mark() {
            marked if marked > seq => Err(damaged(format!(
                "it was truncated or rolled back: its log ends at entry {seq}, but {marked} had been committed"
            ))
            .into()),
            _ => Ok(()),
        }
    }

    /// Moves a file or folder of the store to the same place in a folder of its own.
    pub fn set_aside(&self, damaged: &Path, cause: &str) -> Result<(), StoreError> {
        self.volume().release_reserve();
        let aside = self.path.join(format!("{ASIDE}{}", Time::now().to_string().replace(':', "")));
        let place = aside.join(damaged.strip_prefix(&self.path).unwrap_or(Path::new(STORE)));
        private_folder(place.parent().unwrap_or(&aside))?;
        fs::write(aside.join("cause"), format!("{cause}\n")).doing("write", &aside)?;
        if damaged.exists() {
            fs::rename(damaged, &place).doing("rename", damaged)?;
        }
        tracing::error!(cause, kept_in = %aside.display(), "a part of the store is damaged, and is set aside");
        Ok(())
    }

    pub fn volume(&self) -> Volume<'_> {
        Volume(&self.path)
    }

    pub fn export_cursor(&self) -> Option<Vec<u8>> {
        fs::read(self.path.join(EXPORT)).ok()
    }

    /// The cursor is not synced: an older one only has some events sent again.
    pub fn set_export_cursor(&self, cursor: &[u8]) -> Result<(), StoreError> {
        let (path, new) = (self.path.join(EXPORT), self.path.join(EXPORT).with_extension("new"));
        fs::write(&new, cursor).and_then(|()| fs::rename(&new, &path)).doing("write", &path)
    }

    /// The folder's size without what was set aside: nothing that we do would shrink that.
    pub fn size(&self) -> u64 {
        if let Some((original, _)) = &self.original {
            return original.size();
        }
        let entries = walkdir::WalkDir::new(&self.path).min_depth(1).into_iter();
        let ours = entries.filter_entry(|entry| !entry.file_name().to_string_lossy().starts_with(ASIDE));
        ours.flatten()
            .filter_map(|entry| fs::symlink_metadata(entry.path()).ok())
            .map(|file| file.len().max(file.blocks() * 512))
            .sum()
    }
}

fn require_usable(path: &Path, mode: Mode) -> Result<(), StoreError> {
    if let Some(found) = read_format(path).ok().flatten().filter(|found| *found > FORMAT) {
        return Err(StoreError::TooNew { path: path.to_owned(), found, known: FORMAT });
    }
    if mode == Mode::Inspect && !Swap(path.join(STORE)).exists() && !path.join(MARK).exists() {
        return Err(StoreError::Refused(format!("{} holds no vpa-index store", path.display())));
    }
    Ok(())
}

fn write_format(store: &Path) -> Result<(), StoreError> {
    private_folder(&store.join(SEGMENTS))?;
    let path = store.join("format");
    fs::write(&path, format!("{FORMAT}\n")).doing("write", &path)?;
    files::sync(&path)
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

/// A power cut cannot be had in a test, so the test looks at what was synced.
#[cfg(test)]
mod tests {
    use super::*;
    use crate::store::engine::batch::{Batch, Tree};
    use crate::store::engine::db::Db;

    #[test]
    fn the_mark_waits_for_the_files_of_large_pages_too() {
        let path = tempfile::tempdir().unwrap();
        let folder = Folder::lock(path.path(), Mode::Serve).unwrap();
        let (db, mut batch) = (Db::new(Sled::open(&folder.sled()).unwrap()).unwrap(), Batch::default());
        folder.sync(0).unwrap();
        batch.put(Tree::Log, vec![1], vec![7; 600_000]);
        db.commit(&batch, Default::default()).unwrap();
        folder.sync(1).unwrap();

        let blobs = Vec::from_iter(fs::read_dir(folder.sled().join("blobs")).unwrap().map(|it| it.unwrap().path()));
        assert!(!blobs.is_empty() && blobs.iter().all(|blob| folder.synced.lock().contains_key(blob)), "{blobs:?}");
        assert_eq!(folder.mark(), 1);
    }
}
