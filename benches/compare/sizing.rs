//! The whole sizing report of the standard cluster.
//!
//! That is all 10,000 rows, sorted, in two pages with the totals, as the median of five. A total is checked against
//! the sum of what was generated.

use std::time::Duration;

use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::generated::{Recommender, STANDARD};
use crate::load::Connection;
use crate::measure::{Samples, share};
use crate::support::{ControlPlane, Service, eventually};

const RUNS: usize = 5;

#[derive(Deserialize)]
struct Page {
    items: Vec<IgnoredAny>,
    total: Value,
}

pub fn run(cluster: &ControlPlane, service: &Service, download: (&str, Duration)) {
    let (mut connection, shortfall) = (Connection::open(&service.url).unwrap(), shortfall());
    let mut after = |change: &dyn Fn(usize, Value)| {
        let samples = (0..RUNS).map(|run| {
            let seq = || service.get("/v1/status")["asOf"]["seq"].as_u64().unwrap();
            let before = seq();
            (0..STANDARD.namespaces)
                .for_each(|app| change(app, json!({"metadata": {"labels": {"run": run.to_string()}}})));
            eventually("the changes", || seq() >= before + STANDARD.namespaces as u64);
            report(&mut connection, shortfall)
        });
        samples.collect::<Samples>().median()
    };
    let anew = after(&|app, patch| drop(cluster.patch("bench", &STANDARD.pod(app, 0), "", &patch)));
    let kept = (0..RUNS).map(|_| report(&mut connection, shortfall)).collect::<Samples>().median();
    share("The whole sizing report, with every namespace changed", anew, download, Some(0.05));
    share("… unchanged", kept, download, None);
}

/// In cores. Each main container requests 100m, and no other lacks any.
fn shortfall() -> f64 {
    let millicores = (0..STANDARD.apps).map(|app| {
        let vpa: Value = serde_json::from_str(&Recommender::new(app, &STANDARD.served_vpa(app)).next()).unwrap();
        let target = vpa["status"]["recommendation"]["containerRecommendations"][0]["target"]["cpu"].as_str().unwrap();
        target.trim_end_matches('m').parse::<usize>().unwrap().saturating_sub(100) * STANDARD.pods_per_app
    });
    millicores.sum::<usize>() as f64 / 1e3
}

/// Every row and the totals.
fn report(connection: &mut Connection, shortfall: f64) -> Duration {
    let (took, pages) = connection.pages("/v1/workloads?sort=memory&limit=5000");
    let pages: Vec<Page> = pages.iter().map(|page| serde_json::from_str(page).unwrap()).collect();
    assert_eq!(pages.iter().map(|page| page.items.len()).sum::<usize>(), STANDARD.apps);
    assert_eq!(pages[0].total["cpu"]["shortfall"], shortfall);
    took
}
