//! A week of 4,000 VPAs with default retention: ingest at its end, questions about its depths, and its size.
//!
//! The first four days have three recommendations an hour, which thinning leaves as it would sixty.
//! In the last day, each update that is added has one thinned for it.
//!
//! Ingest is six more hours, until their upkeep is done too. One thread also makes and parses the JSON, which the
//! service parses beside its writer. Each question is asked 500 times, of edits from anywhere in the week.
//!
//! The month is the week's largest size plus the last day's growth: 23 more days of changes and of hourly
//! recommendations, and 8 of pods, which then expire.

use std::time::{Duration, Instant};

use serde_json::Value;

use crate::generated::name;
use crate::measure::{Samples, figure, peak_mib, row, show, time};
use crate::simulation::Simulation;
use crate::support::each;
use crate::volume::FLEET;

const QUESTIONS: usize = 500;
const LAST_HOURS: usize = 22;

pub fn run() {
    let mut simulation = Simulation::start(FLEET, &[]);
    for minute in 0..4 * 24 * 60 {
        simulation.run_and_edit();
        if minute % 20 == 0 { simulation.recommend() } else { simulation.harness.advance(Duration::from_secs(60)) }
    }
    (LAST_HOURS..3 * 24).for_each(|_| _ = simulation.hour());
    let sizes = simulation.segment_bytes();
    let largest = (0..LAST_HOURS).map(|_| simulation.hour()).max().unwrap();
    let grown = std::iter::zip(simulation.segment_bytes(), sizes).map(|(now, before)| now - before);
    let rate = ingest(&mut simulation);
    let status = simulation.harness.get("/v1/status").unwrap().1;
    assert!(status["retention"]["recommendations"]["exactSince"].as_str() > Some("2026-01-05T22"), "{status}");
    row("Ingest, with a week of history behind it", &format!("{rate:.0} a second"), "", "50,000", rate >= 50_000.0);

    let (mib, events) = (peak_mib(std::process::id()), simulation.harness.seq() as f64 / 1e6);
    let what = format!("… peak memory in that week, of {events:.1} million events");
    row(&what, &format!("{mib} MiB"), "", "256 MiB", mib <= 256);
    ask(&simulation);

    let daily = Vec::from_iter(grown.map(|bytes| bytes / LAST_HOURS as f64 * 24.0 / f64::from(1 << 20)));
    // Changes and hourly recommendations grow for all 30 days, and pods for the 14 that they are kept.
    let month = largest as f64 + 23.0 * daily[0] + 8.0 * daily[1] + 23.0 * daily[2];
    let basis =
        format!("{largest} MiB after a week, then {:.1}, {:.1} and {:.1} MiB a day", daily[0], daily[1], daily[2]);
    let what = "Disk for 30 days of 4,000 VPAs, with 50,000 runs and 2,000 edits a day";
    row(what, &format!("{month:.0} MiB"), &basis, "2,048 MiB", month <= 2_048.0);
}

/// Events a second over six more hours, until the upkeep that they cause is done too.
fn ingest(simulation: &mut Simulation) -> f64 {
    let (before, started) = (simulation.harness.seq(), Instant::now());
    for _ in 0..6 * 60 {
        simulation.run_and_edit();
        simulation.recommend_without_waiting();
    }
    simulation.harness.tidy().unwrap();
    (simulation.harness.seq() - before) as f64 / started.elapsed().as_secs_f64()
}

/// Each question is about the VPA of an edit from anywhere in the week.
fn ask(Simulation { harness, vpa_edits, .. }: &Simulation) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut measure = |what: &str, path: &dyn Fn(usize, u64) -> String, check: &dyn Fn(usize, &str, &Value)| {
        let samples = (0..QUESTIONS).map(|_| {
            let (app, seq, cpu) = random.choice(vpa_edits).unwrap();
            let (path, mut answer) = (path(*app, *seq), Vec::new());
            let took = time(|| answer = harness.request(&path, None).unwrap().1);
            check(*app, cpu, &serde_json::from_slice(&answer).unwrap());
            took
        });
        let samples = samples.collect::<Samples>();
        figure(&format!("{what}: median; p99"), &format!("{}; {}", show(samples.median()), show(samples.p99())), "");
    };
    let vpa = |app| format!("/v1/namespaces/{}/vpas/{}", FLEET.namespace(app), name(app));
    let edits_of = |app| vpa_edits.iter().filter(move |edit| edit.0 == app).map(|edit| edit.1.to_string());

    measure("A VPA at a moment of that week", &|app, seq| format!("{}?at={seq}", vpa(app)), &|_, cpu, answer| {
        assert_eq!(answer["object"]["spec"]["resourcePolicy"]["containerPolicies"][0]["maxAllowed"]["cpu"], cpu);
    });
    measure("A pod's VPA then", &|app, seq| format!("{}?at={seq}", FLEET.pod_path(app)), &|app, _, answer| {
        assert_eq!(answer["vpa"]["name"], name(app));
    });
    measure("A VPA's edits of the week", &|app, _| FLEET.history_path(app), &|app, _, answer| {
        assert_eq!(each(&answer["items"], "/seq")[1..], Vec::from_iter(edits_of(app)));
    });
    let whole = |app, _| format!("{}?recommendations=true&limit=5000", FLEET.history_path(app));
    measure("… with its 3,000 recommendations", &whole, &|app, _, answer| {
        let seqs = each(&answer["items"], "/seq");
        assert!((48 * 60..50 * 60 + 6 * 24).contains(&seqs.len()), "{} events", seqs.len());
        assert!(edits_of(app).all(|seq| seqs.contains(&seq)));
    });
}
