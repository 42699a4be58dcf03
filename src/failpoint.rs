//! Places at which a test can hold a thread or make work fail, so that it need not count on the work being slow.
//!
//! Failpoints act only with the feature `harness`, on what the folder in `VPA_INDEX_FAILPOINTS` holds.

use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::budget::{self, Exhausted};

fn folder_of(name: &str) -> Option<PathBuf> {
    static ALL: LazyLock<Option<PathBuf>> = LazyLock::new(|| std::env::var_os("VPA_INDEX_FAILPOINTS").map(Into::into));
    if cfg!(feature = "harness") { ALL.as_ref().map(|all| all.join(name)) } else { None }
}

/// Waits for as long as there is a folder of this name, unless the work is cancelled. Meanwhile it keeps a file there.
pub fn pass(name: &str) {
    let Some(Ok(sign)) = folder_of(name).map(NamedTempFile::new_in) else { return };
    while sign.path().exists() && budget::check() != Err(Exhausted::Cancelled) {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// As [`pass`], for an async task.
pub async fn pass_async(name: &str) {
    if folder_of(name).is_some() {
        let name = name.to_owned();
        tokio::task::spawn_blocking(move || pass(&name)).await.ok();
    }
}

/// Spends the work's budget if there is a folder of this name with one for the subject in it.
pub fn exhaust(name: &str, subject: &str) -> Result<(), Exhausted> {
    let is_set = folder_of(name).is_some_and(|folder| folder.join(subject).exists());
    if is_set { budget::require_room(usize::MAX) } else { Ok(()) }
}
