//! VPA's own settings: which are read, from whom, and what follows from them.

use super::*;

fn of_updater(stage: &Stage) -> Value {
    stage.ask("/v1/status")["installation"]["components"][1].take()
}

fn min_replicas(stage: &Stage) -> [String; 2] {
    ["/value", "/basis"].map(|field| each(&of_updater(stage)["settings"], field).remove(0))
}

fn install(stage: &mut Stage, namespace: &str, args: &[&str]) {
    stage.apply(&component(namespace, "updater", args));
    stage.apply(&lease(namespace, &stage.now()));
}

#[test]
fn what_is_not_found_is_said_to_be_assumed() {
    let stage = undersized(2, "Recreate");
    assert_eq!(
        (of_updater(&stage)["state"].as_str(), min_replicas(&stage)),
        (Some("NotFound"), ["2".into(), "assumed".into()])
    );
    says(&stage.plan("")["assumed"][0], "is assumed to run with --min-replicas=2");
}

#[test]
fn the_updaters_flags_decide_the_passes() {
    let mut stage = undersized(4, "Recreate");
    install(&mut stage, "kube-system", &["--eviction-tolerance", "0.25", "-min-replicas=1"]);
    assert_eq!(min_replicas(&stage), ["1", "read"]);
    assert_eq!(
        (&stage.plan("")["evictions"], stage.plan("")["assumed"].to_string().contains("updater")),
        (&tally(1, 4, 4), false)
    );
}

#[test]
fn a_flag_of_ours_overrides_what_is_read() {
    let mut stage = Stage::empty(&["--vpa-flag=min-replicas=3"]);
    install(&mut stage, "kube-system", &["--min-replicas=1"]);
    assert_eq!(min_replicas(&stage), ["3", "given"]);
}

#[test]
fn a_value_from_a_variable_is_assumed() {
    let mut stage = Stage::empty(&[]);
    install(&mut stage, "kube-system", &["--min-replicas=$(MIN)"]);
    assert_eq!(min_replicas(&stage), ["2", "assumed"]);
}

#[test]
fn a_tenants_updater_changes_nobodys_answers() {
    let mut stage = undersized(1, "Recreate");
    let before = stage.plan("");
    install(&mut stage, "shop", &["--min-replicas=1"]);
    assert_eq!((stage.plan(""), of_updater(&stage)["state"].as_str()), (before, Some("NotFound")));
}

#[test]
fn the_webhooks_service_or_a_flag_says_where_the_components_are() {
    for flags in [&[][..], &["--vpa-namespace=autoscaling"]] {
        let mut stage = Stage::empty(flags);
        install(&mut stage, "autoscaling", &["--min-replicas=1"]);
        if flags.is_empty() {
            stage.apply(&webhook("autoscaling", json!({})));
        }
        assert_eq!(min_replicas(&stage), ["1", "read"], "{flags:?}");
    }
}

#[test]
fn the_common_charts_and_openshift_are_known() {
    let installations = [
        ("kube-system", "release-vpa-updater", "mirror.test/vpa-updater@sha256:00"),
        ("kube-system", "vertical-pod-autoscaler-updater", "mirror.test/autoscaler:1"),
        (
            "openshift-vertical-pod-autoscaler",
            "vpa-updater-default",
            "mirror.test/ose-vertical-pod-autoscaler-rhel9@sha256:00",
        ),
    ];
    for (namespace, name, image) in installations {
        let (mut stage, mut updater) = (Stage::empty(&[]), component(namespace, "updater", &["--min-replicas=1"]));
        updater["spec"]["template"]["spec"]["containers"][0]["image"] = json!(image);
        stage.apply(&updater.with(json!({"metadata": {"name": name}})));
        assert_eq!(min_replicas(&stage), ["1", "read"], "{name}");
    }
}

#[test]
fn a_recent_gke_is_assumed_to_evict_a_single_replica() {
    for (version, expected) in [("v1.35.2-gke.100", "1"), ("v1.34.9-gke.100", "2"), ("v1.36.0", "2")] {
        let mut stage = Stage::empty(&[]);
        stage.apply(&node("a", "8", "32Gi").with(json!({"status": {"nodeInfo": {"kubeletVersion": version}}})));
        assert_eq!(min_replicas(&stage), [expected, "assumed"], "{version}");
    }
}

#[test]
fn a_lapsed_lease_stops_the_updater_until_it_is_renewed() {
    let mut stage = undersized(2, "Recreate");
    install(&mut stage, "kube-system", &[]);
    stage.wait(5 * MINUTE);
    assert_eq!(
        (stage.next(), &stage.plan("")["verdict"]),
        (["Blocked".into(), "UpdaterIdle".into()], &json!("Unknown"))
    );
    stage.apply(&lease("kube-system", &stage.now()));
    assert_eq!(stage.next()[0], "Evict");
}

#[test]
fn a_lapse_does_not_repeat_the_version_of_the_last_renewal() {
    let mut stage = undersized(2, "Recreate");
    install(&mut stage, "kube-system", &[]);
    stage.wait(5 * MINUTE);
    let versions = each(&stage.ask("/v1/events?kind=Lease")["items"], "/resourceVersion");
    assert!(versions.len() == 2 && versions[0] != versions[1], "{versions:?}");
}

#[test]
fn an_updater_that_is_down_or_ignores_the_namespace_does_nothing() {
    let down = component("kube-system", "updater", &[]).with(json!({"status": {"readyReplicas": null}}));
    for updater in [down, component("kube-system", "updater", &["--ignored-vpa-object-namespaces=a,shop"])] {
        let mut stage = undersized(2, "Recreate");
        install(&mut stage, "kube-system", &[]);
        stage.apply(&updater);
        assert_eq!(stage.next(), ["Blocked", "UpdaterIdle"]);
    }
}

#[test]
fn outside_the_webhooks_scope_the_evictions_would_never_end() {
    let mut stage = undersized(2, "Recreate");
    stage.apply(&webhook("kube-system", leaving_out("shop")));
    let plan = stage.plan("");
    assert_eq!(
        (&plan["nextPod"]["containers"], each(&plan["risks"], "/reason")),
        (&plan["containers"], vec!["EvictsAgain".into()])
    );
}

#[test]
fn a_webhook_that_namespaces_opt_in_to_is_unknown_until_a_pod_shows_it() {
    let mut stage = undersized(2, "Recreate");
    let selecting = |operator: &str| {
        webhook(
            "kube-system",
            json!({"namespaceSelector": {"matchExpressions": [{"key": "vpa", "operator": operator}]}}),
        )
    };
    stage.apply(&selecting("DoesNotExist"));
    assert_eq!(stage.plan("")["verdict"], "Safe");
    stage.apply(&selecting("Exists"));
    assert_eq!(stage.plan("")["verdict"], "Unknown");
    stage.patch("Pod", "web-0", admitted("600m", "800Mi"));
    assert_eq!(stage.plan("")["verdict"], "Safe");
}

#[test]
fn in_place_is_risky_without_its_feature_gate_even_while_no_pod_is_due() {
    for (gates, risks) in [("InPlace=true", &[][..]), ("", &["CannotResize"])] {
        let mut stage = Stage::web(2, "Off");
        stage.recommend(100, 128);
        install(&mut stage, "kube-system", &[&format!("--feature-gates={gates}")]);
        assert_eq!(each(&stage.plan("mode=InPlace")["risks"], "/reason"), risks);
    }
}

#[test]
fn a_check_says_that_it_does_not_judge_a_change_to_the_updaters_flags() {
    let mut stage = undersized(1, "Recreate");
    install(&mut stage, "kube-system", &[]);
    for (flag, is_said) in [("--v=4", false), ("--min-replicas=1", true)] {
        let (_, checked) =
            stage.request("/v1/check", Some(&component("kube-system", "updater", &[flag]).to_string())).unwrap();
        assert_eq!(String::from_utf8(checked).unwrap().contains("which is VPA's own"), is_said);
    }
}
