//! `plan`, and plans in other commands.

use super::*;
use crate::support::cli;
use crate::support::objects::list;

#[test]
fn the_table_puts_the_safe_apart_from_the_risky_and_adds_up() {
    let mut stage = undersized(4, "Off");
    stage.apply(&vpa("lost", &deployment("shop", "gone"), "Off"));
    let shown = stage.run("plan -n shop --mode Recreate");
    let places = ["Safe: 1 VPA", "\nweb ", "Risky: 1 VPA", "\nlost ", "In all, evictions: 2 at once, 4 in 2 passes."];
    assert!(places.map(|text| shown.find(text).expect(&shown)).is_sorted(), "{shown}");
    assert!(shown.contains("main: cpu 100m → 600m, memory 128Mi → 800Mi"), "{shown}");
}

#[test]
fn a_spreadsheet_gets_plain_numbers() {
    let sheet = undersized(4, "Off").run("plan -n shop --mode Recreate -o csv");
    let mut reader = csv::Reader::from_reader(sheet.as_bytes());
    let row: std::collections::HashMap<String, String> = reader.deserialize().next().unwrap().unwrap();
    assert_eq!(
        ["evictions", "cpuRequestCores", "cpuNextRequestCores", "cpuAddedCores"].map(|it| &*row[it]),
        ["4", "0.1", "0.6", "2"]
    );
}

#[test]
fn why_shows_the_limits_and_what_comes_next() {
    let mut stage = undersized(2, "Recreate");
    stage.patch(
        "Pod",
        "web-0",
        resources(json!({"requests": amounts("100m", "128Mi"), "limits": {"memory": "300Mi"}})),
    );
    stage.patch("Deployment", "web", template(json!({"limits": {"memory": "200Mi"}})));
    let of_pod = stage.run("why pod web-0 -n shop");
    assert_eq!(row(&of_pod, &["main", "memory"])[4], "300Mi (template 200Mi)");
    assert!(of_pod.contains("Next: Evict, since it requests memory 128Mi"), "{of_pod}");
    assert_eq!(row(&stage.run("why vpa web -n shop"), &["web-1"])[4], "Blocked (Tolerance)");
}

#[test]
fn manifests_alone_show_an_only_pods_risk_and_count_nothing() {
    let (file, web) =
        (tempfile::NamedTempFile::new().unwrap(), deployment("shop", "web").with(json!({"spec": {"replicas": 1}})));
    let vpa = vpa("web", &web, "Recreate").with(json!({"spec": {"updatePolicy": {"minReplicas": 1}}}));
    std::fs::write(&file, list(&[web, vpa]).to_string()).unwrap();
    let plan = cli(&["plan", "-A", "-o", "json", "--from", file.path().to_str().unwrap()]).json()["items"][0].take();
    assert_eq!((&plan["evictions"], each(&plan["risks"], "/reason")), (&Value::Null, vec!["NoReadyPod".into()]));
}

#[test]
fn a_dumps_lease_is_judged_by_the_dumps_own_time() {
    for (renewed, lapsed) in [("2020-01-02T00:00:00Z", false), ("2020-01-01T00:00:00Z", true)] {
        let available =
            conditions(json!([{"type": "Available", "status": "True", "lastTransitionTime": "2020-01-02T00:00:00Z"}]));
        let (file, updater) =
            (tempfile::NamedTempFile::new().unwrap(), component("kube-system", "updater", &[]).with(available));
        std::fs::write(&file, list(&[updater, lease("kube-system", renewed)]).to_string()).unwrap();
        let status = cli(&["status", "-o", "json", "--from", file.path().to_str().unwrap()]).json();
        assert_eq!(status["installation"]["components"][1]["leaseLapsed"].is_string(), lapsed);
    }
}

#[test]
fn what_cannot_be_planned_is_refused_with_its_cause() {
    let stage = undersized(2, "Off");
    for (query, status) in [("mode=Sometimes", 400), ("since=2999-01-01", 400), ("namespace=shop&name=wbe", 404)] {
        assert_eq!(stage.get(&format!("/v1/plan?{query}")).unwrap().0, status, "{query}");
    }
    assert!(cli(&["plan", "--since", "30d"]).err.contains("the past needs --server"));
}
