//! Runs kustomize and Helm, within bounds, on a temporary folder that holds only what they need.

use std::collections::HashMap;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock, mpsc};
use std::time::{Duration, Instant};

use itertools::Itertools;
use parking_lot::Mutex;
use ring::digest::{Context, SHA256};

use super::text::decode;
use crate::model::show_duration;

const MAX_OUTPUT_BYTES: u64 = 64 << 20;
#[cfg(target_os = "linux")]
const MAX_MEMORY_BYTES: u64 = 4 << 30;
/// All renderings together may take this many times as long as one.
const TOTAL_TIMEOUTS: u32 = 10;
const MAX_CAUSE_CHARS: usize = 300;

/// What a program printed, or else why it did not.
pub type Printed = Result<Arc<str>, String>;
/// A function that is told how many roots have been rendered, and which is next.
pub type Progress<'a> = &'a (dyn Fn(u64, &str) + Sync);
/// Files by their path in the temporary folder.
pub type Stage = Vec<(PathBuf, Vec<u8>)>;

pub struct Programs<'a> {
    timeout: Duration,
    started: Instant,
    /// What was printed, by the digest of the files and arguments, so that two trees share what they have in common.
    printed: Mutex<HashMap<String, Arc<OnceLock<Printed>>>>,
    done: AtomicU64,
    progress: Progress<'a>,
}

pub fn digest<'a>(parts: impl IntoIterator<Item = &'a [u8]>) -> String {
    let mut context = Context::new(&SHA256);
    for part in parts {
        context.update(&part.len().to_le_bytes());
        context.update(part);
    }
    context.finish().as_ref().iter().take(16).map(|byte| format!("{byte:02x}")).collect()
}

impl<'a> Programs<'a> {
    pub fn new(timeout: Duration, progress: Progress<'a>) -> Self {
        Self { timeout, started: Instant::now(), printed: Mutex::default(), done: AtomicU64::new(0), progress }
    }

    /// Runs the first of `commands` whose program is installed. `name` is for the progress.
    pub fn run(&self, name: &str, commands: &[Vec<String>], stage: &Stage) -> Printed {
        let files = stage.iter().flat_map(|(path, bytes)| [path.as_os_str().as_encoded_bytes(), bytes]);
        let key = digest(commands.iter().flatten().map(String::as_bytes).chain(files));
        let printed = Arc::clone(self.printed.lock().entry(key).or_default());
        let run = || {
            (self.progress)(self.done.fetch_add(1, Ordering::Relaxed), name);
            self.run_anew(commands, stage)
        };
        printed.get_or_init(run).clone()
    }

    fn run_anew(&self, commands: &[Vec<String>], stage: &Stage) -> Printed {
        let total = self.timeout.saturating_mul(TOTAL_TIMEOUTS);
        if self.started.elapsed() > total {
            return Err(format!("rendering has taken over {}; raise --render-timeout", show_duration(total)));
        }
        let folder = write(stage).map_err(|cause| format!("cannot fill a temporary folder: {cause}; set TMPDIR"))?;
        for (program, arguments) in commands.iter().filter_map(|it| it.split_first()) {
            let mut command = Command::new(program);
            command.args(arguments).current_dir(folder.path());
            // The programs are to know no cluster, no alias and no plugin.
            command.env("KUBECONFIG", "/dev/null").env("KUBERC", "off").env("HELM_PLUGINS", folder.path().join("none"));
            match command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn() {
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(format!("cannot run {program}: {error}")),
                Ok(child) => {
                    let place = format!("{}/", folder.path().display());
                    return self.finish(child).map_err(|cause| format!("{program} {}", cause.replace(&place, "")));
                }
            }
        }
        Err(format!("it takes {} on PATH", commands.iter().filter_map(|it| it.first()).join(" or ")))
    }

    fn finish(&self, mut child: Child) -> Printed {
        limit_memory(&child);
        let deadline = Instant::now() + self.timeout;
        let [out, err] = [child.stdout.take().map(drain), child.stderr.take().map(drain)];
        let wait_for = |pipe: Option<mpsc::Receiver<Vec<u8>>>| {
            pipe?.recv_timeout(deadline.saturating_duration_since(Instant::now())).ok()
        };
        let out = wait_for(out);
        let is_too_long = out.as_ref().is_some_and(|out| out.len() as u64 > MAX_OUTPUT_BYTES);
        let Some((out, err)) = out.filter(|_| !is_too_long).and_then(|out| Some((out, wait_for(err)?))) else {
            child.kill().and_then(|()| child.wait()).ok();
            return Err(match is_too_long {
                true => format!("printed over {} MiB", MAX_OUTPUT_BYTES >> 20),
                false => format!("took over {}; raise --render-timeout", show_duration(self.timeout)),
            });
        };
        match child.wait() {
            Ok(status) if status.success() => Ok(decode(&out).into()),
            Ok(status) => Err(cause_in(&decode(&err)).unwrap_or_else(|| format!("ended with {status}"))),
            Err(error) => Err(format!("was lost: {error}")),
        }
    }
}

fn write(stage: &Stage) -> std::io::Result<tempfile::TempDir> {
    let folder = tempfile::Builder::new().prefix("vpa-index-").tempdir()?;
    for (name, bytes) in stage {
        let path = folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new("")))?;
        std::fs::write(path, bytes)?;
    }
    Ok(folder)
}

/// Reads the pipe on a thread that nobody joins, since a child of the program may hold the pipe open.
fn drain(pipe: impl Read + Send + 'static) -> mpsc::Receiver<Vec<u8>> {
    let (sender, receiver) = mpsc::channel();
    let read = move || {
        let mut bytes = Vec::new();
        pipe.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes).ok();
        sender.send(bytes).ok();
    };
    std::thread::Builder::new().spawn(read).ok();
    receiver
}

#[cfg(target_os = "linux")]
fn limit_memory(child: &Child) {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};
    let limit = Rlimit { current: Some(MAX_MEMORY_BYTES), maximum: Some(MAX_MEMORY_BYTES) };
    prlimit(Some(Pid::from_child(child)), Resource::Data, limit).ok();
}

#[cfg(not(target_os = "linux"))]
fn limit_memory(_: &Child) {}

/// kustomize and Helm both put the cause at the end of a chain of contexts.
fn cause_in(errors: &str) -> Option<String> {
    let is_error = |line: &&str| ["error", "fatal"].iter().any(|start| line.to_lowercase().starts_with(start));
    let error = errors.lines().skip_while(|line| !is_error(line)).take_while(|line| !line.is_empty()).take(10);
    let error = Some(error.map(str::trim).join(" ")).filter(|it| !it.is_empty())?;
    let error = error.split_once(": ").map_or(error.as_str(), |(_, rest)| rest);
    let cut = error.chars().count().saturating_sub(MAX_CAUSE_CHARS);
    Some(format!("says: {}{}", if cut > 0 { "…" } else { "" }, String::from_iter(error.chars().skip(cut))))
}
