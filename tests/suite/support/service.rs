//! The built binary, kept away from the user's own kubeconfig and data.

use std::ops::Deref;
use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::TempDir;

use super::http::Http;
use super::process::Process;
use super::{ControlPlane, eventually};

/// `vpa-index`, with no environment and no cluster but the one that its arguments name.
pub fn command() -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_vpa-index"));
    command.env_clear().env("HOME", "/nonexistent").env("KUBECONFIG", "/nonexistent");
    command
}

#[derive(Debug)]
pub struct Ran {
    pub code: i32,
    pub out: String,
    pub err: String,
}

impl Ran {
    pub fn of(command: &mut Command) -> Self {
        let output = command.output().unwrap();
        let [out, err] = [output.stdout, output.stderr].map(|bytes| String::from_utf8_lossy(&bytes).into_owned());
        Self { code: output.status.code().unwrap_or(-1), out, err }
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).unwrap_or_else(|_| panic!("{self:?}"))
    }
}

/// Runs a command to its end.
pub fn cli(args: &[&str]) -> Ran {
    Ran::of(command().args(args))
}

/// `vpa-index serve` on a port of its own. Requests go to it through [`Http`].
pub struct Service {
    http: Http,
    pub process: Process,
    _folder: TempDir,
}

impl Deref for Service {
    type Target = Http;

    fn deref(&self) -> &Http {
        &self.http
    }
}

impl Service {
    /// Returns once it listens. Without `--data-dir`, its store goes when it is dropped.
    #[track_caller]
    pub fn launch(serve: &mut Command) -> Self {
        let folder = tempfile::tempdir().unwrap();
        serve.env("VPA_INDEX_LISTEN", "127.0.0.1:0").env("XDG_DATA_HOME", folder.path()).env("TMPDIR", folder.path());
        let mut process = Process::spawn(serve, &folder.path().join("vpa-index.log"));
        let mut url = None;
        eventually("the service to listen", || {
            let exited = process.exit_status();
            url = process
                .log()
                .lines()
                .find_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["url"].as_str()?.to_owned()));
            assert!(url.is_some() || exited.is_none(), "it exited: {}", process.log());
            url.is_some()
        });
        Self { http: Http::new(&url.unwrap()), process, _folder: folder }
    }

    /// Returns once it is synced.
    #[track_caller]
    pub fn start(args: &[&str]) -> Self {
        let service = Self::launch(command().arg("serve").args(args));
        service.wait_until_synced();
        service
    }

    /// Watching a control plane as its administrator.
    #[track_caller]
    pub fn on(cluster: &ControlPlane, args: &[&str]) -> Self {
        Self::start(&[&["--kubeconfig", &cluster.kubeconfig("admin")], args].concat())
    }

    /// Serving these objects, given as a file.
    #[track_caller]
    pub fn of(objects: &[Value], args: &[&str]) -> Self {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, super::objects::list(objects).to_string()).unwrap();
        Self::start(&[&["--from", file.path().to_str().unwrap()], args].concat())
    }

    #[track_caller]
    pub fn wait_until_synced(&self) {
        eventually("the service to sync", || self.fetch("/v1/status").json()["synced"] == true);
    }

    /// SIGTERM, which must end it cleanly.
    #[track_caller]
    pub fn stop(mut self) {
        self.process.signal(Signal::TERM);
        assert_eq!(self.exit_code(), Some(0));
    }

    /// Waits for it to end.
    #[track_caller]
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the service to exit", || self.process.exit_status().is_some());
        self.process.exit_status().unwrap().code()
    }
}
