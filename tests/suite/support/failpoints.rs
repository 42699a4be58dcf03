//! Holds a process's threads at the places that `src/failpoint.rs` names.

use std::process::Command;

use tempfile::TempDir;

pub struct Failpoints(TempDir);

impl Failpoints {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn apply_to<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        command.env("VPA_INDEX_FAILPOINTS", self.0.path())
    }

    pub fn hold(&self, name: &str) {
        std::fs::create_dir_all(self.0.path().join(name)).unwrap();
    }

    /// How many threads wait at a failpoint.
    pub fn held(&self, name: &str) -> usize {
        std::fs::read_dir(self.0.path().join(name)).unwrap().count()
    }

    /// The failpoint's folder is renamed and not deleted, since another thread may be arriving in it.
    pub fn release(&self, name: &str) {
        let aside = tempfile::tempdir_in(&self.0).unwrap();
        std::fs::rename(self.0.path().join(name), aside.path().join(name)).unwrap();
    }
}
