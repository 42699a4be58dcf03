//! Private files, and folders that are replaced whole.

use std::fs::{self, DirBuilder, File, OpenOptions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Path, PathBuf};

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
            walkdir::WalkDir::new(&new).into_iter().flatten().try_for_each(|entry| sync(entry.path()))?;
            if self.0.exists() { fs::rename(&self.0, &old).doing("rename", &self.0) } else { private_folder(&old) }
        });
        self.finish().and(filled)
    }

    /// `NAME.old` without `NAME` means that `NAME.new` is complete. Otherwise it is a leftover.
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
