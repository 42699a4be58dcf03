//! A store on a settable clock, fed as an API server would feed it.

use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::{Value, json};
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::support::objects::Edit;
use crate::support::service::Ran;
use crate::support::{cli, each};

pub const MINUTE: Duration = Duration::from_secs(60);
pub const HOUR: Duration = Duration::from_secs(3_600);
pub const DAY: Duration = Duration::from_secs(86_400);

pub struct Simulation {
    harness: Option<Harness>,
    flags: Vec<&'static str>,
    resource_version: u64,
    pub data: PathBuf,
    pub scratch: TempDir,
}

impl Deref for Simulation {
    type Target = Harness;

    fn deref(&self) -> &Harness {
        self.harness.as_ref().unwrap()
    }
}

impl DerefMut for Simulation {
    fn deref_mut(&mut self) -> &mut Harness {
        self.harness.as_mut().unwrap()
    }
}

impl Simulation {
    pub fn new(flags: &[&'static str]) -> Self {
        Self::open(tempfile::tempdir().unwrap(), flags)
    }

    /// A simulation on a copy of a data folder.
    pub fn of(data: &Path) -> Self {
        let scratch = tempfile::tempdir().unwrap();
        copy(data, &scratch.path().join("data"));
        Self::open(scratch, &[])
    }

    fn open(scratch: TempDir, flags: &[&'static str]) -> Self {
        let data = scratch.path().join("data");
        let harness = Some(Harness::open(&data, flags).unwrap());
        Self { harness, flags: flags.to_vec(), resource_version: 0, data, scratch }
    }

    pub fn close(&mut self) {
        self.harness = None;
    }

    /// Closes the store while `job` runs on its folder. The clock keeps its time.
    pub fn while_closed<T>(&mut self, job: impl FnOnce(&Path) -> T) -> T {
        let time = |harness: &Harness| harness.now().parse::<jiff::Timestamp>().unwrap();
        let before = time(self);
        self.close();
        let outcome = job(&self.data);
        self.harness = Some(Harness::open(&self.data, &self.flags).unwrap());
        let lost = before.duration_since(time(self)).try_into().unwrap_or_default();
        self.advance(lost);
        outcome
    }

    pub fn reopen_with(&mut self, flags: &[&'static str]) {
        self.flags = flags.to_vec();
        self.while_closed(|_| ());
    }

    /// Runs `verify` or `rebuild`, which must succeed.
    #[track_caller]
    pub fn run(&mut self, command: &str) {
        let ran = self.while_closed(|data| upkeep(command, data));
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    pub fn backup(&self) -> Vec<u8> {
        let (status, bytes) = self.request("/v1/backup", None).unwrap();
        assert_eq!(status, 200);
        bytes
    }

    /// Replaces the store with one restored from its backup.
    #[track_caller]
    pub fn back_up_and_restore(&mut self) {
        let backup = self.backup();
        let ran = self.while_closed(|data| {
            std::fs::remove_dir_all(data).unwrap();
            restore(&backup, data)
        });
        assert_eq!(ran.code, 0, "{ran:?}");
    }

    /// Gives an object its next resourceVersion, and a UID unless it has one.
    pub fn stamp(&mut self, object: &Value) -> Value {
        self.resource_version += 1;
        let (mut object, name) = (object.clone(), object["metadata"]["name"].as_str().unwrap());
        if object["metadata"]["uid"].is_null() {
            object["metadata"]["uid"] = json!(format!("uid-of-{name}"));
        }
        object.with(json!({"metadata": {"resourceVersion": self.resource_version.to_string()}}))
    }

    /// Returns the last sequence number.
    #[track_caller]
    pub fn put(&mut self, objects: &[Value]) -> u64 {
        for run in objects.chunk_by(|a, b| a["kind"] == b["kind"]) {
            let stamped: Vec<String> = run.iter().map(|object| self.stamp(object).to_string()).collect();
            self.watch(run[0]["kind"].as_str().unwrap(), stamped).unwrap();
        }
        self.seq()
    }

    pub fn remove(&mut self, object: &Value) -> u64 {
        let [kind, namespace, name] = [&object["kind"], &object["metadata"]["namespace"], &object["metadata"]["name"]]
            .map(|part| part.as_str().unwrap_or_default());
        self.delete(kind, namespace, name).unwrap();
        self.seq()
    }

    /// Moves the clock on, and does the upkeep that is then due.
    pub fn pass(&mut self, time: Duration) {
        self.advance(time);
        self.tidy().unwrap();
    }

    #[track_caller]
    pub fn ok(&self, path: &str) -> Value {
        let (status, answer) = self.get(path).unwrap();
        assert_eq!(status, 200, "{path}: {answer}");
        answer
    }

    /// All pages of a list.
    #[track_caller]
    pub fn pages(&self, path: &str) -> Vec<Value> {
        let mut pages = vec![self.ok(path)];
        while let Some(token) = pages.last().unwrap()["continue"].as_str() {
            pages.push(self.ok(&with(path, &format!("continue={token}"))));
        }
        pages
    }

    #[track_caller]
    pub fn items(&self, path: &str) -> Value {
        self.pages(path).iter().flat_map(|page| page["items"].as_array().unwrap().clone()).collect()
    }

    /// The class that a 410 names.
    #[track_caller]
    pub fn pruned(&self, path: &str) -> String {
        let (status, problem) = self.get(path).unwrap();
        assert_eq!(status, 410, "{path}: {problem}");
        let class = problem["class"].as_str().unwrap();
        assert!(problem["detail"].as_str().unwrap().contains(class), "{problem}");
        class.to_owned()
    }

    /// How far back changes, pods and recommendations reach.
    pub fn reach(&self) -> [u64; 3] {
        let status = self.ok("/v1/status");
        ["changes", "pods", "recommendations"].map(|class| status["retention"][class]["seq"].as_u64().unwrap())
    }
}

pub fn with(path: &str, parameters: &str) -> String {
    format!("{path}{}{parameters}", if path.contains('?') { '&' } else { '?' })
}

pub fn seqs(events: &Value) -> Vec<u64> {
    each(events, "/seq").iter().map(|seq| seq.parse().unwrap()).collect()
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn upkeep(command: &str, data: &Path) -> Ran {
    cli(&[command, "--data-dir", text(data)])
}

pub fn restore(backup: &[u8], data: &Path) -> Ran {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, backup).unwrap();
    cli(&["restore", text(file.path()), "--data-dir", text(data)])
}

pub fn copy(from: &Path, to: &Path) {
    assert!(Command::new("cp").arg("-R").args([from, to]).status().unwrap().success());
}
