//! Clocks, memory readings, and the table's rows.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;

use crate::support::process::try_peak_mib;

pub fn part(args: &[&str]) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.arg("part").args(args);
    command
}

/// Runs a part that prints its figures as JSON.
pub fn figures_of<T: DeserializeOwned>(args: &[&str]) -> T {
    serde_json::from_slice(&part(args).stderr(Stdio::inherit()).output().unwrap().stdout).unwrap()
}

pub fn time(work: impl FnOnce()) -> Duration {
    let started = Instant::now();
    work();
    started.elapsed()
}

pub struct Measured {
    pub took: Duration,
    pub peak_mib: u64,
    pub output: String,
}

/// A command, from the start of its process to its end. The status 1 only says that it has findings.
pub fn measure(program: &mut Command) -> Measured {
    let [out, err] = [(); 2].map(|()| tempfile::NamedTempFile::new().unwrap());
    let (started, mut peak_mib) = (Instant::now(), 0);
    let mut child = program.stdout(out.reopen().unwrap()).stderr(err.reopen().unwrap()).spawn().unwrap();
    while child.try_wait().unwrap().is_none() {
        peak_mib = try_peak_mib(child.id()).unwrap_or(peak_mib);
        std::thread::sleep(Duration::from_millis(1));
    }
    let (took, [output, errors]) = (started.elapsed(), [out, err].map(|file| std::fs::read_to_string(file).unwrap()));
    assert!(matches!(child.wait().unwrap().code(), Some(0 | 1)), "{program:?}: {errors}");
    Measured { took, peak_mib, output }
}

pub struct Samples(Vec<Duration>);

impl FromIterator<Duration> for Samples {
    fn from_iter<I: IntoIterator<Item = Duration>>(durations: I) -> Self {
        Self(itertools::sorted(durations).collect())
    }
}

impl Samples {
    pub fn of(count: usize, mut work: impl FnMut(usize)) -> Self {
        (0..count).map(|index| time(|| work(index))).collect()
    }

    pub fn median(&self) -> Duration {
        self.0[self.0.len() / 2]
    }

    pub fn p99(&self) -> Duration {
        self.0[self.0.len() * 99 / 100]
    }

    pub fn max(&self) -> Duration {
        self.0[self.0.len() - 1]
    }

    pub fn mean(&self) -> Duration {
        self.0.iter().sum::<Duration>() / self.0.len() as u32
    }
}

/// A process's highest resident size so far.
pub fn peak_mib(pid: u32) -> u64 {
    try_peak_mib(pid).unwrap()
}

pub fn show(duration: Duration) -> String {
    let nanos = duration.as_nanos() as f64;
    let (scale, unit) = [(1e9, "s"), (1e6, "ms")].into_iter().find(|(scale, _)| nanos >= *scale).unwrap_or((1e3, "µs"));
    format!("{:.*} {unit}", usize::from(nanos / scale < 20.0), nanos / scale)
}

pub fn row(what: &str, ours: &str, beside: &str, target: &str, is_met: bool) {
    println!("| {what} | {ours} | {beside} | {target} | {} |", if is_met { "yes" } else { "**no**" });
}

/// A row without a target.
pub fn figure(what: &str, ours: &str, beside: &str) {
    println!("| {what} | {ours} | {beside} |  |  |");
}

/// A row whose target is to be `factor` times faster than something else.
pub fn faster(what: &str, ours: Duration, (name, theirs): (&str, Duration), factor: f64) {
    let ratio = theirs.div_duration_f64(ours);
    let ours = format!("{} ({ratio:.*}× faster)", show(ours), usize::from(ratio < 20.0));
    row(what, &ours, &format!("{name}: {}", show(theirs)), &format!("{factor}×"), ratio >= factor);
}

/// A row that gives ours as a multiple of something else, of which `most` is the target.
pub fn share(what: &str, ours: Duration, (name, theirs): (&str, Duration), most: Option<f64>) {
    let ratio = ours.div_duration_f64(theirs);
    let ours = format!("{} ({ratio:.*}×)", show(ours), usize::from(ratio < 0.1) + if ratio < 3.0 { 2 } else { 1 });
    let beside = format!("{name}: {}", show(theirs));
    match most {
        Some(most) => row(what, &ours, &beside, &format!("{most}×"), ratio <= most),
        None => figure(what, &ours, &beside),
    }
}

/// A row whose target is a time.
pub fn within(what: &str, ours: Duration, most: Duration) {
    row(what, &show(ours), "", &show(most), ours <= most);
}
