//! Why the store cannot be opened or written.

use std::io;
use std::path::{Path, PathBuf};

use crate::model::ReadError;

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("{} is in use by another vpa-index; stop that one, or ask it with --server", .0.display())]
    InUse(PathBuf),
    #[error(
        "{} holds store format {found}, but this vpa-index reads formats up to {known}; upgrade it",
        path.display()
    )]
    TooNew { path: PathBuf, found: u32, known: u32 },
    #[error("the store or backup has records of revision {0}, which need a newer vpa-index")]
    NewerRecords(u32),
    #[error("cannot {action}: {cause}")]
    Io { action: String, cause: io::Error },
    #[error("{0}")]
    Refused(String),
    #[error(transparent)]
    Read(#[from] ReadError),
}

impl StoreError {
    pub fn damage(&self) -> Option<&str> {
        if let Self::Read(ReadError::Damaged(cause)) = self { Some(cause) } else { None }
    }
}

pub trait Doing<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T, StoreError>;
}

impl<T> Doing<T> for io::Result<T> {
    fn doing(self, action: &str, path: &Path) -> Result<T, StoreError> {
        self.map_err(|cause| StoreError::Io { action: format!("{action} {}", path.display()), cause })
    }
}
