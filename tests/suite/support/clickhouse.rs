//! ClickHouse's current engine on loopback, by way of `tests/clickhouse/serve.py`.

use std::path::PathBuf;
use std::process::Command;

use base64::Engine;
use tempfile::TempDir;

use super::http::{Http, Reply};
use super::process::{Process, free_port};
use super::{cli, eventually};

const SERVER: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/clickhouse/serve.py");
/// Simulated clocks start on a fixed day, whose rows must not expire.
const RETENTION: [&str; 3] = ["--retain-changes=7300d", "--retain-pods=7300d", "--retain-recommendations=7300d"];

pub struct ClickHouse {
    pub process: Process,
    pub port: u16,
    /// A server that has credentials also serves TLS.
    credentials: Option<String>,
    folder: TempDir,
}

impl ClickHouse {
    /// With the database `fleet`.
    pub fn start() -> Self {
        Self::empty().initialised()
    }

    pub fn empty() -> Self {
        Self::with(None)
    }

    /// `credentials` are `USER:PASSWORD`.
    pub fn guarded(credentials: &str) -> Self {
        Self::with(Some(credentials.to_owned())).initialised()
    }

    fn with(credentials: Option<String>) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let issued = rcgen::generate_simple_self_signed(["127.0.0.1".to_owned()]).unwrap();
        // The one shard is the engine itself, so nothing connects to its port.
        let shard = format!("<shard><replica><host>127.0.0.1</host><port>{port}</port></replica></shard>");
        let config = format!(
            "<clickhouse><tcp_port>{port}</tcp_port><remote_servers><main>{shard}</main></remote_servers></clickhouse>"
        );
        for (name, content) in [
            ("config.xml", config),
            ("ca.crt", issued.cert.pem()),
            ("tls.pem", issued.cert.pem() + &issued.signing_key.serialize_pem()),
            ("credentials", credentials.clone().unwrap_or_default()),
        ] {
            std::fs::write(folder.path().join(name), content).unwrap();
        }
        let server = Self { process: spawn(&folder, port, credentials.as_deref()), port, credentials, folder };
        server.wait_until_up();
        server
    }

    pub fn initialised(self) -> Self {
        let (url, login) = (self.url(), self.login());
        let ran = cli(&Vec::from_iter(
            ["fleet", "init", &url].into_iter().chain(RETENTION).chain(login.iter().map(String::as_str)),
        ));
        assert_eq!(ran.code, 0, "{ran:?}");
        self
    }

    /// Starts the server again, after its process was killed.
    pub fn restart(&mut self) {
        self.process = spawn(&self.folder, self.port, self.credentials.as_deref());
        self.wait_until_up();
    }

    /// Copies its files, as a snapshot of its volume would.
    pub fn back_up(&mut self) {
        self.while_stopped("cp -R data backup");
    }

    pub fn restore(&mut self) {
        self.while_stopped("rm -r data && cp -R backup data");
    }

    fn while_stopped(&mut self, script: &str) {
        self.process.kill();
        assert!(Command::new("sh").current_dir(&self.folder).args(["-c", script]).status().unwrap().success());
        self.restart();
    }

    /// Runs statements that each end in a semicolon and a line break, of which the first makes the database.
    #[track_caller]
    pub fn run_script(&self, script: &str) {
        for (place, statement) in script.split_terminator(";\n").enumerate() {
            let reply = self.try_sql(if place == 0 { "default" } else { "fleet" }, statement).unwrap();
            assert_eq!(reply.status, 200, "{statement}: {}", reply.text());
        }
    }

    fn wait_until_up(&self) {
        eventually("ClickHouse to answer", || self.try_sql("default", "SELECT 1").is_ok_and(|it| it.status == 200));
    }

    fn origin(&self) -> String {
        format!("http{}://127.0.0.1:{}", if self.credentials.is_some() { "s" } else { "" }, self.port)
    }

    pub fn url(&self) -> String {
        format!("{}/fleet", self.origin())
    }

    pub fn ca_file(&self) -> PathBuf {
        self.folder.path().join("ca.crt")
    }

    /// The flags that a command needs beside the URL.
    pub fn login(&self) -> Vec<String> {
        let flags = [("--ca-file", self.ca_file()), ("--credentials-file", self.folder.path().join("credentials"))];
        flags
            .iter()
            .filter(|_| self.credentials.is_some())
            .map(|(flag, file)| format!("{flag}={}", file.display()))
            .collect()
    }

    pub fn try_sql(&self, database: &str, sql: &str) -> Result<Reply, ureq::Error> {
        let basic =
            format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(self.credentials.as_deref().unwrap_or("")));
        Http::new(&self.origin()).try_send(
            "POST",
            &format!("/?database={database}"),
            &[("authorization", &basic)],
            sql.as_bytes(),
        )
    }

    /// In the database `fleet`. The rows are tab-separated.
    #[track_caller]
    pub fn sql(&self, sql: &str) -> String {
        let reply = self.try_sql("fleet", sql).unwrap();
        assert_eq!(reply.status, 200, "{sql}: {}", reply.text());
        reply.text()
    }

    #[track_caller]
    pub fn number(&self, sql: &str) -> u64 {
        self.sql(sql).trim().parse().unwrap()
    }
}

fn spawn(folder: &TempDir, port: u16, credentials: Option<&str>) -> Process {
    let mut command = Command::new("chdb-python");
    command.current_dir(folder).args([SERVER, "--path=data", "--config=config.xml", &format!("--port={port}")]);
    command.args(credentials.into_iter().flat_map(|it| ["--tls=tls.pem".to_owned(), format!("--credentials={it}")]));
    Process::spawn(&mut command, &folder.path().join("clickhouse.log"))
}
