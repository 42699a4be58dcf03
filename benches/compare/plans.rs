//! Plans: those of the whole standard cluster, and one VPA's look back over 30 days.
//!
//! The plans of all 10,200 VPAs come in pages of 5,000, as the median of five. Nearly every pod is due, and the
//! evictions or resizes are checked against the generated pods that are outside their bounds or have drifted.
//!
//! A look back is asked of a simulated month of 1,000 apps: 28 days with three recommendations an hour, and two
//! days with one a minute. It is asked about 101 workloads of three replicas, and 11 that the edits have scaled to
//! thousands.

use std::time::Duration;

use serde::Deserialize;
use serde_json::Value;

use crate::generated::{Fleet, STANDARD, name};
use crate::load::Connection;
use crate::measure::{Samples, figure, share, show, time};
use crate::running;
use crate::simulation::Simulation;
use crate::support::{Service, command};

const RUNS: usize = 5;
const MONTH_OF: Fleet = Fleet { apps: 1_000, namespaces: 10, ..STANDARD };

#[derive(Deserialize)]
struct Page {
    items: Vec<Plan>,
}

#[derive(Deserialize)]
struct Plan {
    evictions: Tally,
    resizes: Tally,
}

#[derive(Deserialize)]
struct Tally {
    total: usize,
}

pub fn of_cluster(service: &Service, download: (&str, Duration)) {
    let (mut connection, due) = (Connection::open(&service.url).unwrap(), due());
    let mut median = |query: &str, counted: fn(&Plan) -> usize| {
        let samples = (0..RUNS).map(|_| {
            let (took, pages) = connection.pages(&format!("/v1/plan?limit=5000{query}"));
            let plans = Vec::from_iter(pages.iter().flat_map(|page| serde_json::from_str::<Page>(page).unwrap().items));
            assert_eq!(plans.len(), STANDARD.apps + STANDARD.faulty_vpas().count());
            assert_eq!(plans.iter().map(counted).sum::<usize>(), due);
            took
        });
        samples.collect::<Samples>().median()
    };
    share("Every VPA's plan", median("", |plan| plan.evictions.total), download, Some(0.1));
    share("… in another mode", median("&mode=InPlaceOrRecreate", |plan| plan.resizes.total), download, None);
    let table = Samples::of(RUNS, |_| {
        let out = command().args(["plan", "-A", "--server", &service.url]).output().unwrap().stdout;
        assert!(memchr::memmem::find(&out, format!("at once, {due} in").as_bytes()).is_some());
    });
    share("… as the table of `plan -A --server`", table.median(), download, None);
}

/// The pods that have a request outside its bounds or, since all are old, are a tenth off their target.
fn due() -> usize {
    let number = |amount: &Value| {
        let text = amount.as_str().unwrap();
        text.strip_suffix("Mi")
            .map_or_else(|| text.trim_end_matches('m').parse::<u64>().unwrap(), |it| it.parse::<u64>().unwrap() << 20)
    };
    let is_due = |app: &usize| {
        let (pod, status) = (running::template(*app, 1, false), running::vpa_status(*app, &STANDARD.served_vpa(*app)));
        let recommended = status["recommendation"]["containerRecommendations"].as_array().unwrap();
        let (mut is_outside, mut drift) = (false, 0.0);
        for resource in ["cpu", "memory"] {
            let (mut requests, mut targets) = (0, 0);
            for (container, advice) in pod["spec"]["containers"].as_array().unwrap().iter().zip(recommended) {
                let [lower, target, upper] =
                    ["lowerBound", "target", "upperBound"].map(|it| number(&advice[it][resource]));
                let request = number(&container["resources"]["requests"][resource]);
                is_outside |= !(lower..=upper).contains(&request);
                (requests, targets) = (requests + request, targets + target);
            }
            drift += u64::abs_diff(requests, targets) as f64 / requests as f64;
        }
        is_outside || drift >= 0.1
    };
    (0..STANDARD.apps).filter(is_due).count() * STANDARD.pods_per_app
}

/// The first 28 days have three recommendations an hour, which thinning leaves as it would sixty.
pub fn of_a_month(download: (&str, Duration)) {
    let mut simulation = Simulation::start(MONTH_OF, &[]);
    for minute in 0..30 * 24 * 60 {
        simulation.run_and_edit();
        match minute % 20 == 0 || minute >= 28 * 24 * 60 {
            true => simulation.recommend(),
            false => simulation.harness.advance(Duration::from_secs(60)),
        }
    }
    // The simulation gives the apps with odd numbers thousands of replicas.
    let ask = |parity: usize, questions: usize| -> Samples {
        let samples = (0..questions).map(|question| {
            let (app, mut answer) = (question * 74 % MONTH_OF.apps + parity, Vec::new());
            let path = format!(
                "/v1/plan?namespace={}&name={}&mode=Recreate&since=2026-01-01",
                MONTH_OF.namespace(app),
                name(app)
            );
            let took = time(|| answer = simulation.harness.request(&path, None).unwrap().1);
            let past = serde_json::from_slice::<Value>(&answer).unwrap()["items"][0]["past"].take();
            assert!(past["since"].as_str().unwrap() < "2026-01-02" && past["approximate"] == true, "{past}");
            assert!(past["evictions"].as_u64().unwrap() >= MONTH_OF.pods_per_app as u64, "{past}");
            took
        });
        samples.collect()
    };
    share("One VPA's look back over 30 days, median", ask(0, 101).median(), download, Some(0.05));
    let large = ask(1, 11);
    figure(
        "… with thousands of replicas: median; the longest",
        &format!("{}; {}", show(large.median()), show(large.max())),
        "",
    );
}
