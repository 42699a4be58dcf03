//! The names of the segments' files.

use std::path::{Path, PathBuf};

use crate::model::Class;
use crate::store::format::keys;

pub fn path(folder: &Path, class: Class, id: u64) -> PathBuf {
    folder.join(format!("{}{id:08}.segment", char::from(keys::class_byte(class))))
}

pub fn files(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    let files = std::fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
    files.filter(|path| path.extension().is_some_and(|extension| extension == "segment"))
}
