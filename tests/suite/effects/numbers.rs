//! What the commands say that the pods request.

use super::*;

/// The template asks for 100m. Both pods run at 600m, under a cap.
fn sized() -> Stage {
    let mut stage = Stage::web(0, "Recreate");
    let bounds = json!({"lowerBound": {"cpu": "300m"}, "target": {"cpu": "600m"}, "upperBound": {"cpu": "600m"}, "uncappedTarget": {"cpu": "900m"}});
    stage.edit(policy(json!({"maxAllowed": {"cpu": "600m"}})).with(recommending(bounds)));
    ["a", "b"].into_iter().for_each(|name| stage.start(name, admitted("600m", "128Mi")));
    stage
}

#[test]
fn why_shows_the_pods_beside_the_template_and_the_caps() {
    let stage = sized();
    for question in ["why vpa web -n shop", "why pod a -n shop"] {
        let shown = stage.run(question);
        assert_eq!(
            row(&shown, &["CONTAINER"])[2..],
            ["REQUEST", "TEMPLATE", "LOWER", "TARGET", "UPPER", "UNCAPPED", "MAX"]
        );
        assert_eq!(row(&shown, &["main", "cpu"])[2..], ["600m", "100m", "300m", "600m", "600m", "900m", "600m"]);
    }
}

#[test]
fn pods_that_differ_give_a_range_and_a_pending_resize_does_not_count() {
    let mut stage = sized();
    let in_force = json!([{"name": "main", "resources": {"requests": amounts("400m", "128Mi")}}]);
    stage.patch("Pod", "a", admitted("64", "128Mi").with(json!({"status": {"containerStatuses": in_force}})));
    assert_eq!(row(&stage.run("why vpa web -n shop"), &["main", "cpu"])[2], "400m to 600m");
}

#[test]
fn a_vpa_that_is_off_shows_its_targets_pods_too() {
    let mut stage = sized();
    stage.edit(mode("Off"));
    assert_eq!(row(&stage.run("why vpa web -n shop"), &["main", "cpu"])[2], "600m");
}

#[test]
fn a_crash_loop_is_shown_as_such() {
    let mut stage = sized();
    let mut crashing = oom_killed(9, &stage.now());
    crashing["status"]["containerStatuses"][0]["state"] = json!({"waiting": {"reason": "CrashLoopBackOff"}});
    stage.patch("Pod", "b", crashing);
    assert_eq!(row(&stage.run("why vpa web -n shop"), &["b"])[1..3], ["CrashLoopBackOff (OOM-killed)", "9"]);
    says(&stage.run("why pod b -n shop").into(), "Its state is CrashLoopBackOff (OOM-killed), after 9 restarts.");
}

#[test]
fn upstreams_conditions_are_shown() {
    let mut stage = sized();
    stage
        .edit(conditions(json!([{"type": "ConfigUnsupported", "status": "True", "message": "Cannot read targetRef"}])));
    assert_eq!(row(&stage.run("why vpa web -n shop"), &["ConfigUnsupported"])[1..], ["True", "Cannot read targetRef"]);
}

#[test]
fn history_and_why_give_the_request_of_the_moment_asked_about() {
    let mut stage = sized();
    let then = stage.seq();
    stage.patch("Deployment", "web", json!({"spec": {"template": resources(json!({"requests": {"cpu": "2"}}))}}));
    ["a", "b"].into_iter().for_each(|name| stage.patch("Pod", name, admitted("300m", "128Mi")));
    for (at, expected) in [(then, ["600m", "100m"]), (stage.seq(), ["300m", "2"])] {
        assert_eq!(row(&stage.run(&format!("history web -n shop --at {at}")), &["main", "cpu"])[6..8], expected);
        assert_eq!(row(&stage.run(&format!("why vpa web -n shop --at {at}")), &["main", "cpu"])[2..4], expected);
    }
}

#[test]
fn a_series_of_a_quiet_period_has_what_held_at_its_start() {
    let mut stage = sized();
    stage.wait(HOUR);
    stage.seal().unwrap();
    let series = stage.ask(&format!("/v1/namespaces/shop/vpas/web/recommendations?since={}", stage.now()));
    let fields = ["/time", "/target/cpu", "/requests/cpu", "/templateRequests/cpu"];
    assert_eq!(
        fields.map(|it| each(&series["containers"][0]["points"], it).join(" ")),
        [&stage.now(), "600m", "600m", "100m"]
    );
}

#[test]
fn the_line_of_a_container_that_leaves_ends() {
    let mut stage = sized();
    stage.edit(recommending(json!({"containerName": "renamed", "target": {"cpu": "1"}})));
    let series = stage.ask("/v1/namespaces/shop/vpas/web/recommendations");
    assert_eq!(each(&series["containers"][0]["ends"], "/time"), [stage.now()]);
    assert_eq!(row(&stage.run("history web -n shop"), &["main", "cpu"])[5], "-");
}

#[test]
fn history_and_the_series_have_the_caps_of_each_moment() {
    let mut stage = Stage::web(2, "Initial");
    stage.recommend(600, 800);
    stage.edit(policy(json!({"maxAllowed": {"memory": "256Mi"}})));
    stage.edit(recommending(json!({"target": amounts("600m", "256Mi"), "uncappedTarget": amounts("600m", "800Mi")})));
    let series = stage.ask("/v1/namespaces/shop/vpas/web/recommendations");
    let caps =
        series["containers"][0]["points"].as_array().unwrap().iter().map(|it| it["maxAllowed"]["memory"].as_str());
    assert_eq!(Vec::from_iter(caps), [None, Some("256Mi"), Some("256Mi")]);
    assert_eq!(row(&stage.run("history web -n shop"), &["main", "memory"])[8..], ["800Mi", "up to 256Mi"]);
}
