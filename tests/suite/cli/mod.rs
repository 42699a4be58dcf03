//! The commands, through the built binary.

mod arguments;
mod downloads;
mod dumps;
mod example;
mod files;
pub mod manual;
pub mod output;
mod past;
mod remote;
mod sources;

use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::service::Ran;
use crate::support::{SHOP, command, objects};

/// A folder of files, in which commands run. They are given as one line, split at spaces.
pub struct Workdir(TempDir);

impl Workdir {
    /// With the example as `shop.yaml`.
    pub fn new() -> Self {
        let dir = Self(tempfile::tempdir().unwrap());
        dir.write("shop.yaml", std::fs::read(SHOP).unwrap());
        dir
    }

    pub fn path(&self, name: &str) -> String {
        self.0.path().join(name).to_str().unwrap().to_owned()
    }

    pub fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.0.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, content).unwrap();
        self.path(name)
    }

    pub fn dump(&self, name: &str, objects: &[Value]) -> String {
        self.write(name, objects::list(objects).to_string())
    }

    pub fn command(&self, line: &str) -> Command {
        let mut command = command();
        // kustomize and Helm are found there.
        command.env("PATH", std::env::var_os("PATH").unwrap()).current_dir(&self.0).args(line.split_whitespace());
        command
    }

    pub fn run(&self, line: &str) -> Ran {
        Ran::of(&mut self.command(line))
    }
}

/// No answer: status 2, nothing on standard output, and an error with each of these parts.
#[track_caller]
pub fn assert_refused(ran: &Ran, parts: &[&str]) {
    assert!(ran.code == 2 && ran.out.is_empty() && ran.err.starts_with("error: "), "{ran:?}");
    assert!(parts.iter().all(|part| ran.err.contains(part)), "expected {parts:?} in {}", ran.err);
}

/// One column of a table, without its heading.
fn column(ran: &Ran, index: usize) -> Vec<&str> {
    ran.out
        .lines()
        .skip(1)
        .filter(|line| !line.starts_with(' '))
        .filter_map(|it| it.split_whitespace().nth(index))
        .collect()
}
