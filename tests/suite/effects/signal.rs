//! What a pager gets: the events of findings, and the metrics of harm.

use super::*;

/// A cap, of which the finding is `info`.
fn capped() -> Stage {
    let mut stage = Stage::web(2, "Initial");
    stage.edit(policy(json!({"maxAllowed": {"memory": "128Mi"}})));
    stage.recommend(100, 200);
    stage
}

fn kill(stage: &mut Stage, restarts: u64) {
    stage.wait(20);
    stage.patch("Pod", "web-0", oom_killed(restarts, &stage.now()));
}

fn events(stage: &Stage, query: &str) -> Value {
    stage.ask(&format!("/v1/events?{query}"))["items"].take()
}

#[test]
fn a_change_of_severity_is_an_event_with_the_whole_finding() {
    let mut stage = capped();
    kill(&mut stage, 1);
    let change = events(&stage, "kind=Finding")[1].take();
    assert_eq!(change["changes"], json!([{"path": "/severity", "from": "info", "to": "error"}]));
    assert_eq!((&change["type"], &change["finding"]), (&json!("Modified"), &stage.findings()[0]));
    assert_eq!(each(&stage.told("FindingChanged"), "/message"), ["now error: RecommendationCapped (main)"]);
}

#[test]
fn an_acceptance_is_one_too() {
    let mut stage = capped();
    stage.edit(json!({"metadata": {"annotations": {"vpa-index/accept-RecommendationCapped": "meant"}}}));
    assert_eq!(each(&events(&stage, "kind=Finding"), "/finding/accepted"), ["", "meant"]);
}

#[test]
fn new_figures_in_a_message_are_none() {
    let mut stage = capped();
    stage.recommend(100, 220);
    assert_eq!(each(&events(&stage, "kind=Finding"), "/type"), ["Added"]);
}

#[test]
fn a_severity_selects_the_events_that_lead_to_it_and_away_from_it() {
    let mut stage = capped();
    kill(&mut stage, 1);
    stage.remove("Pod", "web-0");
    stage.edit(policy(json!({})));
    assert_eq!(each(&events(&stage, "severity=error"), "/severity"), ["error", "info"]);
    assert_eq!(each(&events(&stage, "severity=warning"), "/severity"), [""; 0]);
    assert_eq!(stage.run("events -n shop --severity error --since 2026-01-01").matches("Changed").count(), 2);
}

fn metric(stage: &Stage, series: &str) -> String {
    let text = String::from_utf8(stage.request("/metrics", None).unwrap().1).unwrap();
    text.lines().find_map(|line| line.strip_prefix(series)).unwrap_or_default().trim().to_owned()
}

#[test]
fn a_harm_is_counted_only_while_the_pods_suffer() {
    let (mut stage, series) = (capped(), r#"vpa_index_harms{namespace="shop",reason="RecommendationCapped"}"#);
    let after_each = [1, 2, 3].map(|restarts| {
        kill(&mut stage, restarts);
        metric(&stage, series)
    });
    assert_eq!(after_each, ["", "", "1"]);
    stage.wait(15 * MINUTE);
    assert_eq!(metric(&stage, series), "");
}

#[test]
fn the_counters_start_at_zero_and_count_only_what_befalls_pods_under_a_vpa() {
    let mut stage = capped();
    let counts = |stage: &Stage| {
        ["evictions", "oom_kills"].map(|name| metric(stage, &format!(r#"vpa_index_{name}_total{{namespace="shop"}}"#)))
    };
    assert_eq!(counts(&stage), ["0", "0"]);
    (1..=2).for_each(|restarts| kill(&mut stage, restarts));
    stage.apply(&crate::support::objects::pod("shop", "bare", "other").with(oom_killed(1, &stage.now())));
    stage.evict("web-0", true);
    stage.evict("web-1", false);
    assert_eq!(counts(&stage), ["1", "2"]);
}
