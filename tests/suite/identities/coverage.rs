//! What a list of the log can speak for.

use serde_json::{Value, json};

use super::{HISTORY, shop, web};
use crate::history::simulation::{DAY, HOUR, Simulation};
use crate::support::objects::{Edit, deployment, pod};

const BEGAN: &str = "2026-01-01T00:00:00.000Z";

fn coverage(shop: &Simulation, path: &str) -> Value {
    shop.ok(path)["coverage"].take()
}

#[test]
fn a_young_store_says_where_it_begins() {
    let shop = shop(&[]);
    for route in ["/v1/events", HISTORY, "/v1/namespaces/shop/vpas/web/timeline"] {
        assert_eq!(
            coverage(&shop, &format!("{route}?since=2025-10-01")),
            json!({"since": BEGAN, "gaps": 0}),
            "{route}"
        );
    }
}

#[test]
fn gaps_count_if_they_touch_the_kind_and_the_period_on_whatever_page() {
    let mut shop = shop(&[]);
    shop.advance(2 * HOUR);
    shop.list("VerticalPodAutoscaler", [web("Off").with(json!({"metadata": {"uid": "uid-of-web"}})).to_string()])
        .unwrap();
    let paths = [
        "/v1/events?limit=1",
        HISTORY,
        "/v1/events?until=2026-01-01T01:00:00Z",
        "/v1/events?until=2026-01-01T00:00:30Z",
        "/v1/events?since=2026-01-02",
        "/v1/events?kind=Deployment",
    ];
    assert_eq!(paths.map(|path| coverage(&shop, path)["gaps"].take()), [1, 1, 1, 0, 0, 0]);
}

#[test]
fn it_begins_where_the_shortest_class_asked_for_does() {
    let mut shop = shop(&["--retain-pods=1d"]);
    shop.put(&[pod("shop", "passing", "web"), deployment("shop", "web")]);
    shop.pass(2 * DAY);
    let since = ["/v1/events?class=changes", "/v1/events"].map(|path| coverage(&shop, path)["since"].take());
    assert_eq!(since, [BEGAN, "2026-01-01T00:01:00.000Z"]);
}

#[test]
fn a_kind_that_was_first_read_later_begins_then() {
    let mut shop = shop(&[]);
    shop.put(&[crate::support::crds::rollout()]);
    shop.list("Rollout.argoproj.io", [""; 0]).unwrap();
    assert_eq!(coverage(&shop, "/v1/events?kind=Rollout")["since"], "2026-01-01T00:01:00.000Z");
}
