//! Metrics, the OpenAPI document and the page, as HTTP shows them. `tests/outside` gives the same
//! three to promtool, schemathesis and a browser.

mod metrics;
mod openapi;
mod turns;
mod vpa_metrics;
mod week;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use jiff::{SignedDuration, Timestamp};
use ring::digest::{SHA256, digest};
use serde_json::Value;
use vpa_index::harness::Harness;

use crate::support::http::Http;
use crate::support::{SHOP, Service, command};

/// A store in `target/tmp/NAME`, on a clock that is some hours behind. It is left there for the page's
/// tests, which have no other way to turn the clock back.
fn left_for_the_page(name: &str, hours: i64, flags: &[&str]) -> (PathBuf, Harness) {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    std::fs::remove_dir_all(&folder).ok();
    std::fs::create_dir_all(&folder).unwrap();
    let mut harness = Harness::open(&folder.join("store"), flags).unwrap();
    let start = Timestamp::now() - SignedDuration::from_hours(hours);
    harness.advance(start.duration_since(harness.now().parse().unwrap()).unsigned_abs());
    (folder, harness)
}

fn commit(harness: &mut Harness, object: &Value) {
    harness.watch(object["kind"].as_str().unwrap(), [object.to_string()]).unwrap();
}

/// Values by series, each as it is written: `name{label="value"}`.
struct Scrape(BTreeMap<String, f64>);

impl Scrape {
    #[track_caller]
    fn of(service: &Http) -> Self {
        let reply = service.fetch("/metrics");
        assert_eq!(reply.status, 200, "{}", reply.text());
        Self::parse(&reply.text())
    }

    #[track_caller]
    fn parse(text: &str) -> Self {
        let mut values = BTreeMap::new();
        for line in text.lines().filter(|line| !line.starts_with('#')) {
            let (series, value) = line.rsplit_once(' ').unwrap();
            assert!(values.insert(series.to_owned(), value.parse().unwrap()).is_none(), "{series} is there twice");
        }
        Self(values)
    }

    /// A metric's series whose labels hold this text.
    fn select(&self, name: &str, labels: &str) -> Vec<(&str, f64)> {
        let series = self.0.iter().filter_map(|(series, value)| Some((series.strip_prefix(name)?, *value)));
        series.filter(|(rest, _)| (rest.is_empty() || rest.starts_with('{')) && rest.contains(labels)).collect()
    }

    /// The value of the one series that fits, if any does.
    #[track_caller]
    fn value(&self, name: &str, labels: &str) -> Option<f64> {
        let found = self.select(name, labels);
        assert!(found.len() <= 1, "{name}: {found:?}");
        found.first().map(|(_, value)| *value)
    }
}

#[test]
fn the_page_is_open_holds_no_data_and_allows_only_its_own_code() {
    let tokens = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&tokens, "secret\n").unwrap();
    let service = Service::launch(
        command().args(["serve", "--from", SHOP, "--auth", "token", "--token-file"]).arg(tokens.path()),
    );
    let page = service.fetch("/");
    let (html, policy) = (page.text(), page.headers["content-security-policy"].to_str().unwrap());
    assert_eq!((page.status, service.fetch("/metrics").status), (200, 401));
    assert!(!html.contains("postgres"));
    assert!(policy.starts_with("default-src 'none';") && !policy.contains("unsafe"), "{policy}");
    for tag in ["script", "style"] {
        let element = html.split_once(&format!("<{tag}")).unwrap().1.split_once(&format!("</{tag}>")).unwrap().0;
        let hash = digest(&SHA256, element.split_once('>').unwrap().1.as_bytes());
        let hash = base64::engine::general_purpose::STANDARD.encode(hash);
        assert!(policy.contains(&format!("{tag}-src 'sha256-{hash}';")), "{policy}");
    }
}
