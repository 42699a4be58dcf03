//! Private files, and folders that are replaced or copied whole.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, symlink};
use std::path::{Path, PathBuf};

use rustix::fs::{Access, access};
use rustix::io::Errno;
use walkdir::{DirEntry, WalkDir};

use crate::failpoint;
use crate::store::error::{Doing, StoreError};

pub fn private_file(path: &Path) -> Result<File, StoreError> {
    OpenOptions::new().write(true).create(true).truncate(false).mode(0o600).open(path).doing("write", path)
}

pub fn private_folder(path: &Path) -> Result<(), StoreError> {
    DirBuilder::new().recursive(true).mode(0o700).create(path).doing("create", path)
}

fn remove_folder(path: &Path) -> Result<(), StoreError> {
    if path.exists() { fs::remove_dir_all(path).doing("remove", path) } else { Ok(()) }
}

/// Whether a folder may be written to, and all that is under its entry `inner`. What is absent counts as writable.
pub fn is_writable(folder: &Path, inner: &str) -> bool {
    let below = WalkDir::new(folder.join(inner)).into_iter().flatten().map(DirEntry::into_path);
    below.chain([folder.to_owned()]).all(|path| matches!(access(path, Access::WRITE_OK), Ok(()) | Err(Errno::NOENT)))
}

/// Copies a folder's wanted entries into another. The files in a folder named `linked` are linked to instead.
pub fn mirror(from: &Path, to: &Path, is_wanted: impl Fn(&str) -> bool, linked: &str) -> Result<(), StoreError> {
    let from = std::path::absolute(from).doing("read", from)?;
    let entries = WalkDir::new(&from).min_depth(1).into_iter();
    for entry in entries.filter_entry(|entry| entry.depth() > 1 || is_wanted(&entry.file_name().to_string_lossy())) {
        let original = entry.map_err(io::Error::from).doing("read", &from)?.into_path();
        let copy = to.join(original.strip_prefix(&from).unwrap_or(&original));
        if original.is_dir() {
            private_folder(&copy)?;
        } else if original.parent().is_some_and(|folder| folder.ends_with(linked)) {
            symlink(&original, &copy).doing("write", &copy)?;
        } else {
            // `fs::copy` would make the copy read-only too.
            let mut bytes = File::open(&original).doing("read", &original)?;
            io::copy(&mut bytes, &mut private_file(&copy)?).doing("write", &copy)?;
        }
    }
    Ok(())
}

/// A file that sled has removed meanwhile needs no syncing.
pub fn sync(path: &Path) -> Result<(), StoreError> {
    match File::open(path) {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
        file => file.and_then(|file| file.sync_all()).doing("sync", path),
    }
}

/// A folder that is replaced by way of `NAME.new` and `NAME.old`, so that a kill leaves the old
/// contents or the new.
pub struct Swap(pub PathBuf);

impl Swap {
    pub fn exists(&self) -> bool {
        self.0.exists() || self.0.with_extension("old").exists()
    }

    pub fn replace(&self, fill: impl FnOnce(&Path) -> Result<(), StoreError>) -> Result<(), StoreError> {
        let (new, old) = (self.0.with_extension("new"), self.0.with_extension("old"));
        remove_folder(&new)?;
        private_folder(&new)?;
        let filled = fill(&new).and_then(|()| {
            failpoint::pass("folder-filled");
            WalkDir::new(&new).into_iter().flatten().try_for_each(|entry| sync(entry.path()))?;
            if self.0.exists() { fs::rename(&self.0, &old).doing("rename", &self.0) } else { private_folder(&old) }
        });
        failpoint::pass("folder-renamed");
        self.finish().and(filled)
    }

    /// `NAME.old` without `NAME` means that `NAME.new` is complete. Otherwise `NAME.new` is a leftover.
    pub fn finish(&self) -> Result<(), StoreError> {
        let (new, old) = (self.0.with_extension("new"), self.0.with_extension("old"));
        if old.exists() && !self.0.exists() {
            fs::rename(&new, &self.0).doing("rename", &new)?;
            sync(self.0.parent().unwrap_or(&self.0))?;
        }
        remove_folder(&old)?;
        remove_folder(&new)
    }
}
