//! Upstream's rules that the recordings do not show, and what a plan makes of them.

use super::*;

fn risks(plan: &Value) -> Vec<String> {
    each(&plan["risks"], "/reason")
}

#[test]
fn an_off_vpa_does_nothing_until_another_mode_is_assumed() {
    let stage = undersized(4, "Off");
    let (off, on) = (stage.plan(""), stage.plan("mode=Recreate"));
    assert_eq!((&off["evictions"], &off["nextPod"]["containers"]), (&tally(0, 0, 0), &off["containers"]));
    assert_eq!((&on["mode"], &on["evictions"], &on["verdict"]), (&json!("Recreate"), &tally(2, 4, 2), &json!("Safe")));
    assert_eq!(on["nextPod"]["containers"][0]["requests"], amounts("600m", "800Mi"));
    assert_eq!(on["cpu"], json!({"freed": 0, "added": 2}));
}

#[test]
fn initial_sizes_the_next_pod_and_reaches_nothing_now() {
    let plan = undersized(2, "Initial").plan("");
    assert_eq!(plan["nextPod"]["containers"][0]["requests"], amounts("600m", "800Mi"));
    assert_eq!((&plan["evictions"], &plan["cpu"]["added"]), (&tally(0, 0, 0), &json!(0)));
}

#[test]
fn a_mode_in_place_resizes_and_evicts_nothing() {
    let stage = undersized(4, "InPlaceOrRecreate");
    let plan = stage.plan("");
    assert_eq!((&plan["resizes"], &plan["evictions"]), (&tally(2, 4, 2), &tally(0, 0, 0)));
    assert_eq!(stage.next(), ["Resize", "BelowLowerBound"]);
}

#[test]
fn a_resize_that_would_change_the_qos_class_becomes_an_eviction_or_nothing() {
    let mut stage = undersized(2, "Off");
    ["web-0", "web-1"].into_iter().for_each(|pod| stage.patch("Pod", pod, resources(json!({}))));
    let [falling_back, stuck] = ["InPlaceOrRecreate", "InPlace"].map(|mode| stage.plan(&format!("mode={mode}")));
    assert_eq!((&falling_back["evictions"]["total"], risks(&falling_back)), (&json!(2), vec!["CannotResize".into()]));
    assert_eq!(
        (&stuck["resizes"]["total"], each(&stuck["findings"], "/reason")),
        (&json!(0), vec!["UpdateBlocked".into()])
    );
}

#[test]
fn a_deferred_resize_becomes_an_eviction_after_five_minutes() {
    let mut stage = undersized(2, "InPlaceOrRecreate");
    let deferred =
        json!({"type": "PodResizePending", "status": "True", "reason": "Deferred", "lastTransitionTime": stage.now()});
    stage.patch("Pod", "web-0", conditions(json!([deferred])));
    assert_eq!(stage.next(), ["Blocked", "ResizeUnfinished"]);
    stage.wait(5 * MINUTE + 1);
    assert_eq!(stage.next()[0], "Evict");
}

#[test]
fn a_pod_within_the_bounds_is_due_at_twelve_hours() {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(150, 200);
    stage.wait(11 * HOUR);
    assert_eq!(stage.next(), ["Keep", "TooYoung"]);
    stage.wait(HOUR);
    assert_eq!(stage.next(), ["Evict", "Drifted"]);
}

#[test]
fn only_an_oom_kill_soon_after_the_start_makes_a_pod_due() {
    for (started, expected) in
        [("2026-01-01T02:55:00Z", ["Evict", "QuickOom"]), ("2026-01-01T02:45:00Z", ["Keep", "TooYoung"])]
    {
        let (mut stage, mut killed) = (Stage::web(2, "Recreate"), oom_killed(1, "2026-01-01T03:00:00Z"));
        killed["status"]["containerStatuses"][0]["lastState"]["terminated"]["startedAt"] = json!(started);
        stage.recommend(150, 200);
        stage.patch("Pod", "web-0", killed);
        assert_eq!(stage.next(), expected);
    }
}

#[test]
fn a_startup_boost_sizes_the_next_pod_even_when_off() {
    let mut stage = undersized(2, "Off");
    stage.edit(json!({"spec": {"startupBoost": {"cpu": {"type": "Factor", "factor": 3}}}}));
    assert_eq!(stage.plan("")["nextPod"]["containers"][0]["requests"], amounts("300m", "128Mi"));
}

#[test]
fn an_unready_pod_gets_past_a_used_up_budget_only_with_always_allow() {
    for (policy, action) in [("IfHealthyBudget", "Blocked"), ("AlwaysAllow", "Evict")] {
        let mut stage = undersized(2, "Recreate");
        stage.patch("Pod", "web-0", conditions(json!([{"type": "Ready", "status": "False"}])));
        stage.apply(&budget(
            "guard",
            json!({"minAvailable": 2, "unhealthyPodEvictionPolicy": policy}),
            json!({"disruptionsAllowed": 0}),
        ));
        assert_eq!(stage.next()[0], action);
    }
}

#[test]
fn an_only_pod_is_at_risk_even_while_it_is_not_due() {
    let mut stage = Stage::web(1, "Recreate");
    stage.recommend(100, 128);
    assert_eq!(stage.plan("")["verdict"], "Safe");
    stage.edit(json!({"spec": {"updatePolicy": {"minReplicas": 1}}}));
    assert_eq!(risks(&stage.plan("")), ["NoReadyPod"]);
    stage.apply(&budget("guard", json!({"minAvailable": 1}), json!({"disruptionsAllowed": 0})));
    assert_eq!(risks(&stage.plan("")), [""; 0]);
}

#[test]
fn a_quota_lets_only_some_replacements_in_and_only_those_count() {
    let mut stage = undersized(4, "Recreate");
    stage.apply(&quota(json!({"requests.cpu": "1"})));
    let plan = stage.plan("");
    assert_eq!((&plan["cpu"]["added"], &plan["nextPod"]["refused"]), (&json!(0.5), &Value::Null));
    assert_eq!(risks(&plan), ["ReplacementFails"]);
}

#[test]
fn a_workload_whose_missing_pod_is_refused_is_not_safe() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&quota(json!({"requests.cpu": "650m"})));
    stage.remove("Pod", "web-1");
    let plan = stage.plan("");
    says(&plan["nextPod"]["refused"], "asks for 600m, with 100m of 650m in use");
    assert_eq!(plan["verdict"], "Risky");
}

#[test]
fn of_two_vpas_on_a_target_only_the_one_that_acts_counts() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&vpa("younger", &deployment("shop", "web"), "Recreate"));
    let plans = stage.ask("/v1/plan")["items"].take();
    assert_eq!(each(&plans, "/evictions/total"), ["2", "0"]);
    assert_eq!(plans[1]["next"][0]["reason"], "AnotherVpa");
}

#[test]
fn a_vpa_without_a_recommendation_is_not_called_safe_to_turn_on() {
    assert_eq!(Stage::web(2, "Off").plan("mode=Recreate")["verdict"], "Unknown");
}

#[test]
fn a_kind_out_of_sight_makes_the_step_and_the_verdict_unknown() {
    for kind in ["LimitRange", "PodDisruptionBudget"] {
        let mut stage = undersized(2, "Recreate");
        stage.forbid(kind).unwrap();
        assert_eq!((&*stage.next()[0], &stage.plan("")["verdict"]), ("Unknown", &json!("Unknown")), "{kind}");
    }
}

#[test]
fn pods_out_of_sight_are_not_counted_as_none() {
    let mut stage = undersized(2, "Recreate");
    stage.forbid("Pod").unwrap();
    let plan = stage.plan("");
    assert!(["pods", "evictions", "resizes"].iter().all(|field| plan[field].is_null()), "{plan:#}");
}

#[test]
fn a_plan_of_the_past_goes_by_that_moment() {
    let mut stage = undersized(2, "Recreate");
    let then = stage.seq();
    stage.recommend(100, 128);
    assert_eq!([stage.plan(&format!("at={then}")), stage.plan("")].map(|it| it["evictions"]["total"].clone()), [2, 0]);
}

#[test]
fn larger_pods_under_a_quota_with_a_scope_are_not_called_safe() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&quota(json!({"requests.memory": "1Gi"})).with(json!({"spec": {"scopes": ["NotTerminating"]}})));
    assert_eq!(stage.plan("")["verdict"], "Unknown");
    stage.recommend(50, 64);
    assert_eq!(stage.plan("")["verdict"], "Safe");
}

#[test]
fn vpas_on_one_target_each_have_their_own_plan() {
    let mut stage = undersized(2, "Recreate");
    for (name, mode) in [("a", "Off"), ("b", "Recreate"), ("z", "Initial")] {
        stage.apply(&vpa(name, &deployment("shop", "web"), mode));
    }
    let alone = ["a", "b", "web", "z"]
        .map(|name| stage.ask(&format!("/v1/plan?namespace=shop&name={name}"))["items"][0].take());
    let together = stage.ask("/v1/plan?namespace=shop")["items"].take();
    assert_eq!(each(&together, "/evictions/total"), ["0", "0", "2", "0"]);
    assert_eq!(together, json!(alone));
}

#[test]
fn pages_hold_each_plan_once() {
    let mut stage = undersized(2, "Off");
    for (namespace, name) in [("bank", "a"), ("shop", "b"), ("shop", "c"), ("zoo", "d")] {
        stage.apply(&vpa(name, &deployment(namespace, name), "Off"));
    }
    let (mut names, mut token) = (Vec::new(), Some(String::new()));
    while let Some(further) = token {
        let page = stage.ask(&format!("/v1/plan?mode=Recreate&limit=2{further}"));
        names.extend(each(&page["items"], "/vpa/name"));
        token = page["continue"].as_str().map(|token| format!("&continue={token}"));
    }
    assert_eq!(names, ["a", "b", "c", "web", "d"]);
}

#[test]
fn a_later_page_is_of_the_first_one_s_state_whether_or_not_that_is_still_held() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&vpa("a", &deployment("bank", "a"), "Off"));
    let (web, first) = (stage.plan(""), stage.ask("/v1/plan?limit=1"));
    stage.recommend(100, 128);
    assert_ne!(stage.plan(""), web);
    let later = format!("/v1/plan?at={}&continue={}", first["asOf"]["seq"], first["continue"].as_str().unwrap());
    let [held, from_the_log] = [(); 2].map(|()| stage.ask(&later)["items"].take());
    assert_eq!((held, from_the_log), (json!([web]), json!([web])));
}

#[test]
fn a_check_has_only_the_plans_that_it_alters() {
    let stage = undersized(2, "Off");
    assert_eq!(stage.proposing(json!({"metadata": {"labels": {"team": "a"}}}))["plan"], json!([]));
    assert_eq!(each(&stage.proposing(mode("Recreate"))["plan"], "/evictions/total"), ["2"]);
}

#[test]
fn a_proposed_limit_range_alters_the_plans_in_its_namespace() {
    let stage = undersized(2, "Initial");
    let proposal = limit_range(json!({"max": {"cpu": "200m"}, "default": {"cpu": "200m"}})).to_string();
    let checked: Value = serde_json::from_slice(&stage.request("/v1/check", Some(&proposal)).unwrap().1).unwrap();
    assert_eq!(each(&checked["plan"], "/nextPod/containers/0/limits/cpu"), ["200m"]);
}

#[test]
fn a_resize_must_fit_the_pods_own_node() {
    let mut stage = Stage::web(2, "InPlace");
    [node("large", "16", "64Gi"), node("node-1", "500m", "8Gi")].iter().for_each(|node| stage.apply(node));
    stage.recommend(600, 800);
    says(&stage.plan("")["findings"][0]["message"], "more than its own node can allocate");
}

#[test]
fn an_infeasible_resize_is_tried_again_once_less_is_recommended() {
    let mut stage = undersized(2, "InPlace");
    let in_force = json!({"status": {"containerStatuses": [{"name": "main", "resources": {"requests": amounts("100m", "128Mi")}}]}});
    let refused = conditions(json!([{"type": "PodResizePending", "status": "True", "reason": "Infeasible"}]));
    stage.patch("Pod", "web-0", resources(json!({"requests": amounts("600m", "800Mi")})).with(refused).with(in_force));
    assert_eq!(stage.next(), ["Blocked", "ResizeUnfinished"]);
    stage.recommend(500, 800);
    assert_eq!(stage.next()[0], "Resize");
}

#[test]
fn a_daemon_sets_replacement_must_fit_the_node_that_it_is_for() {
    let mut stage = agents(2, "Recreate");
    [node("node-0", "16", "64Gi"), node("node-1", "500m", "64Gi")].iter().for_each(|node| stage.apply(node));
    stage.recommend(600, 800);
    assert_eq!(risks(&stage.plan("")), ["ReplacementFails"]);
}

#[test]
fn larger_pods_are_not_called_safe_where_no_node_is_known() {
    let mut stage = Stage::web(2, "Recreate");
    stage.recommend(20, 20);
    assert_eq!(stage.plan("")["verdict"], "Safe");
    stage.recommend(600, 800);
    assert_eq!(stage.plan("")["verdict"], "Unknown");
}

#[test]
fn the_last_ready_pod_is_at_risk_whichever_it_is() {
    for unready in ["web-0", "web-1"] {
        let mut stage = undersized(2, "Recreate");
        stage.patch("Pod", unready, conditions(json!([{"type": "Ready", "status": "False"}])));
        assert_eq!(risks(&stage.plan("")), ["NoReadyPod"], "{unready}");
    }
}

#[test]
fn an_only_pod_is_at_risk_in_place_if_a_resize_restarts_it() {
    let mut stage = Stage::web(1, "InPlace");
    stage.edit(json!({"spec": {"updatePolicy": {"minReplicas": 1}}}));
    stage.recommend(100, 128);
    assert_eq!(risks(&stage.plan("")), [""; 0]);
    let mut restarting = resources(json!({"requests": amounts("100m", "128Mi")}));
    restarting["spec"]["containers"][0]["resizePolicy"] =
        json!([{"resourceName": "memory", "restartPolicy": "RestartContainer"}]);
    stage.patch("Pod", "web-0", restarting);
    assert_eq!(risks(&stage.plan("")), ["NoReadyPod"]);
}
