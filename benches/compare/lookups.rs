//! Lookups by uniformly chosen keys, in generated stores.
//!
//! Under ingestion, a lookup is due every millisecond and is timed from when it was due, so pauses count in full.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use serde_json::json;
use tempfile::TempDir;
use vpa_index::harness::Harness;

use crate::baselines::{Cache, Vpa};
use crate::generated::{Fleet, STANDARD, name, pod_name};
use crate::load::Connection;
use crate::measure::{Samples, faster, share, within};
use crate::support::objects::Edit;

const LOOKUPS: usize = 50_000;

pub fn filled(fleet: Fleet) -> (Harness, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    let mut harness = Harness::open(folder.path(), &[]).unwrap();
    fleet.fill(&mut harness);
    (harness, folder)
}

fn uniform(fleet: Fleet) -> impl Iterator<Item = (usize, usize)> {
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(move || (random.usize(..fleet.apps), random.usize(..fleet.pods_per_app)))
}

fn pod_lookups(fleet: Fleet, count: usize, vpa_of: impl Fn(&str, &str) -> Option<String>) -> Samples {
    let keys: Vec<_> = uniform(fleet)
        .take(count)
        .map(|(app, replica)| (fleet.namespace(app), pod_name(app, replica), Some(name(app))))
        .collect();
    Samples::of(count, |index| assert_eq!(vpa_of(&keys[index].0, &keys[index].1), keys[index].2))
}

fn overlap_checks<T>(
    fleet: Fleet,
    count: usize,
    parse: impl Fn(&str) -> T,
    conflicts: impl Fn(&T) -> usize,
) -> Samples {
    let rival = |(app, _)| parse(&fleet.vpa(app).with(json!({"metadata": {"name": "rival"}})).to_string());
    let rivals: Vec<T> = uniform(fleet).take(count).map(rival).collect();
    Samples::of(count, |index| assert_eq!(conflicts(&rivals[index]), 1))
}

/// The times of both, and the store reads that each takes.
fn measure(fleet: Fleet) -> [(Samples, u64); 2] {
    let (harness, _folder) = filled(fleet);
    let counted = |samples: &dyn Fn() -> Samples| {
        let before = harness.reads();
        (samples(), (harness.reads() - before) / LOOKUPS as u64)
    };
    [
        counted(&|| pod_lookups(fleet, LOOKUPS, |namespace, pod| harness.vpa_of(namespace, pod).unwrap())),
        counted(&|| {
            overlap_checks(
                fleet,
                LOOKUPS,
                |json| Harness::propose(json).unwrap(),
                |vpa| harness.conflicts(vpa).unwrap(),
            )
        }),
    ]
}

pub fn run() {
    let fleet = Fleet { namespaces: 1, ..STANDARD };
    let ([(pods, _), (overlaps, _)], cache) = (measure(fleet), Cache::of(fleet));
    let cached_pods = pod_lookups(fleet, LOOKUPS, |namespace, pod| cache.vpa_of(namespace, pod));
    let cached_overlaps =
        overlap_checks(fleet, LOOKUPS, |json| serde_json::from_str::<Vpa>(json).unwrap(), |vpa| cache.conflicts(vpa));
    let (what, indexed) = ("A pod's VPA in process, 10,000 VPAs in a namespace, mean", "an indexed cache");
    share(what, pods.mean(), (indexed, cached_pods.mean()), Some(1.0));
    share("Overlap check, likewise", overlaps.mean(), (indexed, cached_overlaps.mean()), None);
}

pub fn beside_api_server(namespace_list: (&str, Duration)) {
    let (small, large) = (measure(STANDARD), measure(Fleet { apps: 100_000, ..STANDARD }));
    let ([(_, few_for_pod), (_, few_for_check)], [(pods, for_pod), (checks, for_check)]) = (small, large);
    within("A pod's VPA in process, 100,000 VPAs, p99", pods.p99(), Duration::from_micros(400));
    faster("Overlap check, likewise", checks.p99(), namespace_list, 100.0);
    let (many, few) = (format!("{for_pod}; {for_check}"), format!("{few_for_pod}; {few_for_check}"));
    assert_eq!(few, many, "the store reads of each must not grow with the cluster");
    faster("Pod lookup over HTTP while ingesting 1,000 events a second, p99", while_ingesting(), namespace_list, 10.0);
}

/// Lookups are due every millisecond and timed from when they were due, so a pause counts in full.
fn while_ingesting() -> Duration {
    const TICK: Duration = Duration::from_millis(1);
    let ((mut harness, _folder), mut recommenders) = (filled(STANDARD), STANDARD.recommenders());
    let (mut connection, is_over) =
        (Connection::open(&harness.listen().unwrap().to_string()).unwrap(), AtomicBool::new(false));
    let started = Instant::now();
    std::thread::scope(|threads| {
        threads.spawn(|| {
            let (mut sent, mut tidied) = (0, 0);
            while !is_over.load(Ordering::Relaxed) {
                let due = started.elapsed().as_millis() as usize;
                harness
                    .watch("VerticalPodAutoscaler", (sent..due).map(|event| recommenders[event % STANDARD.apps].next()))
                    .unwrap();
                if std::mem::replace(&mut tidied, due / 1_000) != tidied {
                    harness.tidy().unwrap();
                }
                sent = due;
                std::thread::sleep(Harness::PAUSE_AFTER_COMMIT);
            }
        });
        let lookups = (0..60_000).zip(uniform(STANDARD)).map(|(tick, (app, _))| {
            std::thread::sleep((TICK * tick).saturating_sub(started.elapsed()));
            assert!(connection.get(&STANDARD.pod_path(app)).contains("Matched"));
            started.elapsed() - TICK * tick
        });
        let p99 = lookups.collect::<Samples>().p99();
        is_over.store(true, Ordering::Relaxed);
        p99
    })
}
