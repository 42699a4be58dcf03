//! What the dead cost: a million CronJob runs beside 4,000 live apps, all within the retention.
//!
//! The runs come as fast as the store takes them, beside a lookup every 5 ms. The longest commit includes any step
//! of upkeep.

use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use vpa_index::harness::Harness;

use crate::generated::name;
use crate::measure::{Samples, figures_of, peak_mib, row, show, time};
use crate::runs::Runs;
use crate::support::command;
use crate::support::http::Http;
use crate::volume::FLEET;

const AT_ONCE: usize = 100;
const RESTARTS: usize = 7;

struct Churn {
    harness: Harness,
    runs: Runs,
    /// Sequence numbers from all over the history so far.
    moments: Vec<u64>,
    longest_commit: Duration,
    longest_lookup: Duration,
}

impl Churn {
    /// Runs as fast as the store takes them, with the service's steps of upkeep and a lookup every 5 ms.
    fn run_until(&mut self, count: usize) {
        let (http, is_done) =
            (Http::new(&format!("http://{}", self.harness.listen().unwrap())), AtomicBool::new(false));
        std::thread::scope(|scope| {
            let lookups = scope.spawn(|| {
                let apps = (0..FLEET.apps).cycle().take_while(|_| !is_done.load(Ordering::Relaxed));
                let lookup = |app| time(|| assert_eq!(http.get(&FLEET.pod_path(app))["vpa"]["name"], name(app)));
                apps.inspect(|_| std::thread::sleep(Duration::from_millis(5))).map(lookup).max().unwrap()
            });
            while self.runs.count < count {
                let longest = &mut self.longest_commit;
                self.harness.advance(Duration::from_secs(AT_ONCE as u64));
                self.runs.run_timed(&mut self.harness, AT_ONCE, |commit| *longest = time(commit).max(*longest));
                *longest = time(|| _ = self.harness.step().unwrap()).max(*longest);
                self.moments.push(self.harness.seq());
            }
            is_done.store(true, Ordering::Relaxed);
            self.longest_lookup = self.longest_lookup.max(lookups.join().unwrap());
        });
        self.harness.tidy().unwrap();
    }

    /// Asks about a namespace with runs, at moments spread evenly over the history.
    fn findings(&self) -> Duration {
        let present = self.harness.get("/v1/findings?namespace=team-0").unwrap().1["items"].take();
        let ask = |index: usize| {
            let moment = self.moments[index * self.moments.len() / 50];
            let (status, past) = self.harness.get(&format!("/v1/findings?namespace=team-0&at={moment}")).unwrap();
            assert_eq!((status, &past["items"]), (200, &present));
        };
        Samples::of(50, ask).mean()
    }
}

/// Opens a store, looks up every app's pod, and prints the time to the first answer and the peak.
pub fn restart(folder: &str) {
    let mut harness = None;
    let lookup = |harness: &Harness, app: usize| {
        assert_eq!(harness.get(&FLEET.pod_path(app)).unwrap().1["vpa"]["name"], name(app))
    };
    let took = time(|| lookup(harness.insert(Harness::open(Path::new(folder), &[]).unwrap()), 0));
    (0..FLEET.apps).for_each(|app| lookup(harness.as_ref().unwrap(), app));
    println!("{}", serde_json::json!((took, peak_mib(std::process::id()))));
}

fn restarts(folder: &Path) -> (Duration, u64) {
    let figures =
        Vec::from_iter((0..RESTARTS).map(|_| figures_of::<(Duration, u64)>(&["restart", folder.to_str().unwrap()])));
    (Samples::from_iter(figures.iter().map(|it| it.0)).median(), figures.iter().map(|it| it.1).max().unwrap())
}

/// The last reading before the command ends, which it must do well.
fn peak_of(command: &mut Command) -> u64 {
    let (mut child, mut peak) = (command.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap(), 0);
    while child.try_wait().unwrap().is_none() {
        peak = crate::support::process::try_peak_mib(child.id()).unwrap_or(peak);
        std::thread::sleep(Duration::from_millis(2));
    }
    assert!(child.wait().unwrap().success(), "{command:?}");
    peak
}

pub fn run() {
    let scratch = tempfile::tempdir().unwrap();
    let [data, backup, restored] = ["data", "backup", "restored"].map(|name| scratch.path().join(name));
    let mut harness = Harness::open(&data, &[]).unwrap();
    FLEET.fill(&mut harness);
    let runs = Runs::start(&mut harness, 0);
    harness.tidy().unwrap();
    drop(harness);
    let before = restarts(&data);

    let (harness, (moments, longest_commit, longest_lookup)) = (Harness::open(&data, &[]).unwrap(), Default::default());
    let mut churn = Churn { harness, runs, moments, longest_commit, longest_lookup };
    let [few, many] = [10_000, 100_000].map(|count| {
        churn.run_until(count);
        churn.findings()
    });
    let ratio = many.div_duration_f64(few);
    let ours = format!("{} ({ratio:.2}×)", show(many));
    row("`findings?at=` with 100,000 dead runs", &ours, &format!("with 10,000: {}", show(few)), "1.5×", ratio <= 1.5);

    let early = peak_mib(std::process::id());
    churn.run_until(1_000_000);
    let late = peak_mib(std::process::id());
    assert_eq!(churn.harness.get("/v1/status").unwrap().1["retention"]["pods"]["seq"], 0, "runs were pruned");
    let (commit, lookup) = (churn.longest_commit, churn.longest_lookup);
    drop(churn);
    let after = restarts(&data);

    let ratio = after.0.div_duration_f64(before.0);
    let ours = format!("{} ({ratio:.2}×)", show(after.0));
    row("Restart with a million dead runs", &ours, &format!("with none: {}", show(before.0)), "1.25×", ratio <= 1.25);
    for (what, ours, beside, theirs) in [
        ("… memory after it", after.1, "with none", before.1),
        ("… peak memory while they ran", late, "by 100,000", early),
    ] {
        let ratio = ours as f64 / theirs as f64;
        row(what, &format!("{ours} MiB ({ratio:.2}×)"), &format!("{beside}: {theirs} MiB"), "1.25×", ratio <= 1.25);
    }
    let ours = format!("{}; {}", show(commit), show(lookup));
    row("… the longest commit; the longest lookup", &ours, "", "250 ms", commit.max(lookup).as_millis() <= 250);

    let peaks = [
        peak_of(command().arg("backup").arg(&backup).arg("--data-dir").arg(&data)),
        peak_of(command().arg("restore").arg(&backup).arg("--data-dir").arg(&restored)),
        peak_of(command().arg("verify").arg("--data-dir").arg(&restored)),
    ];
    let ours = format!("{} MiB", itertools::join(peaks, "; "));
    row("… peak memory of `backup`; `restore`; `verify`", &ours, "", "256 MiB", peaks.iter().all(|peak| *peak <= 256));
}
